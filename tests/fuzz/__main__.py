"""Fuzzes each target for some time, going on from the inputs that earlier runs have kept."""

import argparse
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fuzz.targets import TARGETS

from support.paths import ROOT

BUILD = ROOT / "build" / "fuzz"
KEPT = ROOT / ".cache" / "fuzz"


def processor_seconds(process: "subprocess.Popen[bytes]") -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def fuzz(name: str, command: list[str], seconds: float) -> bool:
    """Whether it found nothing. libFuzzer's own limit counts time that other programs take."""
    folder = KEPT / name
    command = [*command, "-print_funcs=0", str(folder / "corpus")]
    (folder / "corpus").mkdir(exist_ok=True)
    spent = 0.0
    with (
        (folder / "log.txt").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stderr=log) as process,
    ):
        while process.poll() is None and (spent := processor_seconds(process)) < seconds:
            time.sleep(0.5)
        process.send_signal(signal.SIGUSR1)  # which asks it to finish
    report = (folder / "log.txt").read_text(errors="replace")
    progress = list(re.finditer(r"^#(\d+)\s+\w+\s+cov: (\d+).*\n", report, re.MULTILINE))
    if progress:
        runs, edges = progress[-1].groups()
        print(f"{name}: {spent:.0f} s, {runs} inputs, {edges} edges", flush=True)
    if process.returncode != 0:
        print(report[progress[-1].end() if progress else 0 :], flush=True)
    return process.returncode == 0


def main() -> int:
    targets = {target.name: target for target in TARGETS}
    parser = argparse.ArgumentParser("./dev fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", choices=targets, help="%(choices)s")
    parser.add_argument("--seconds", type=float, default=600, help="of processor time for each")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=int, default=cores, help="targets to run at once")
    arguments = parser.parse_args()
    names = arguments.names or list(targets)
    programs = [f"fuzz_{name}" for name in names]
    subprocess.run(["cmake", "--build", BUILD, "--target", *programs], check=True)
    commands = {name: targets[name].command(BUILD, KEPT / name) for name in names}
    # Its usual quarantine and deep stacks would take much of the time.
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=16:malloc_context_size=4")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = {name: pool.submit(fuzz, name, commands[name], arguments.seconds) for name in names}
    failed = [name for name, run in runs.items() if not run.result()]
    if failed:
        print("Findings in", ", ".join(failed))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
