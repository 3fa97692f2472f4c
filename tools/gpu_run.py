"""Runs the CUDA backend's tests and benchmark, from a bundle that `./dev gpu-bundle` has made.

Stages run in the order given, and one that fails does not stop the next. Quote a stage to give it
arguments, or NAME=VALUE variables before its name. SECONDS=N sets its time limit.

  info      the card, its driver and the libraries that are found
  cpp       the C++ tests; takes GoogleTest's arguments
  python    the Python tests; takes pytest's
  memory    those that fill the card's memory, alone
  sanitize  compute-sanitizer's four tools on some of both; takes the names of tools
  bench     bench/cuda.py; takes its arguments, such as "bench --engines tokenmill --models 1B"
"""

import argparse
import contextlib
import gzip
import os
import re
import shlex
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
# Processes take turns on a card, and are slow to start there, so more would gain nothing.
PROCESSES = min(8, os.cpu_count() or 1)
CUDA_TEST = ["build/release/tests/cuda_test", "--gtest_brief=1"]
PYTEST = [sys.executable, "-m", "pytest", "tests/backends/cuda", "-q", "--tb=short", "-rfE"]
# Races in cuBLASLt's kernels are not ours to judge. The other tools must see what those write.
OUR_KERNELS = ["--kernel-name", "kns=tokenmill"]
SANITIZERS = {"memcheck": [], "racecheck": OUR_KERNELS, "synccheck": OUR_KERNELS, "initcheck": []}


@dataclass
class Command:
    title: str
    words: list[str]
    variables: dict[str, str] = field(default_factory=dict)


def info(arguments: list[str], emulated: bool) -> list[Command]:
    query = "--query-gpu=name,driver_version,memory.total,memory.used"
    script = 'ldd "$TOKENMILL_CUDA_LIB" | grep -E "cu|not found"; df -h /dev/shm /tmp; free -g'
    card = [] if emulated else [Command("card", ["nvidia-smi", query, "--format=csv,noheader"])]
    return [*card, Command("machine", ["sh", "-c", script])]


def cpp(arguments: list[str], emulated: bool) -> list[Command]:
    """In several processes, since a fault on the card fails all later tests of its process."""
    shards = {"GTEST_TOTAL_SHARDS": str(PROCESSES)}
    return [
        Command(f"shard {n}", CUDA_TEST + arguments, shards | {"GTEST_SHARD_INDEX": str(n)})
        for n in range(PROCESSES)
    ]


def python(arguments: list[str], emulated: bool) -> list[Command]:
    marks = "not card and not plugin" if emulated else "not whole_card"
    return [Command("pytest", [*PYTEST, "-m", marks, f"-n{PROCESSES}", *arguments])]


def memory(arguments: list[str], emulated: bool) -> list[Command]:
    return [Command("pytest", [*PYTEST, "-m", "whole_card", *arguments])]


def sanitize(arguments: list[str], emulated: bool) -> list[Command]:
    """GTEST_FILTER narrows the C++ tests. The Python ones are those that CI runs on the host."""
    programs = {"cpp": CUDA_TEST, "python": [*PYTEST, "-m", "not card and not plugin"]}
    # Tests provoke errors of the API on purpose.
    common = ["--error-exitcode", "9", "--report-api-errors", "no", "--print-limit", "5"]
    return [
        Command(f"{tool} {name}", ["compute-sanitizer", "--tool", tool, *options, *words])
        for tool in arguments or SANITIZERS
        for options in [common + SANITIZERS[tool]]
        for name, words in programs.items()
    ]


def bench(arguments: list[str], emulated: bool) -> list[Command]:
    toy = "--models toy --torch-device cpu --prompt 4 --new 3 --batch 2 --prefill 24 --rounds 1"
    defaults = toy.split() if emulated else []
    return [Command("cuda.py", [sys.executable, "bench/cuda.py", *defaults, *arguments])]


@dataclass
class Stage:
    commands: Callable[[list[str], bool], list[Command]]  # which run side by side
    seconds: float
    telling: str  # a pattern for the lines of its output that are shown, and not only logged
    characters: int = 2500  # that are shown


STAGES = {
    "info": Stage(info, 20, "."),
    "cpp": Stage(cpp, 60, r"^(?!\[=+\]|Running main|Note: |$)"),
    "python": Stage(python, 90, r"^(FAILED|ERROR|Fatal|E  |\S*: error)| in [\d.]+s|\d+%\]"),
    "memory": Stage(memory, 45, r"^(FAILED|ERROR|Fatal|E  )| in [\d.]+s"),
    "sanitize": Stage(sanitize, 60, r"^=+ (\S|    at )|^FAILED|^\[  [FP]| in [\d.]+s", 4000),
    "bench": Stage(bench, 400, ".", 9000),
}


def unpack(tree: Path, folder: Path) -> None:
    for file in filter(Path.is_file, tree.rglob("*")):
        target = folder / str(file.relative_to(tree)).removesuffix(".gz")
        target.parent.mkdir(parents=True, exist_ok=True)
        contents = file.read_bytes()
        target.write_bytes(gzip.decompress(contents) if file.suffix == ".gz" else contents)
        target.chmod(0o755)


def environment(folder: Path, emulated: bool) -> dict[str, str]:
    def extended(name: str, *more: Path) -> str:
        return ":".join(filter(None, [os.environ.get(name), *map(str, more)]))

    build = folder / "build/release"
    plugin = "tests/libtokenmill-cuda-emulated.so" if emulated else "lib/libtokenmill-cuda.so"
    # PyTorch's cuBLAS comes before the toolkit's, or PyTorch would get half of each.
    wheels = Path(sysconfig.get_path("purelib"), "nvidia/cu13/lib")
    libraries = [wheels, CUDA / "lib64", Path("/usr/local/nvidia/lib64")]
    return {
        "TOKENMILL_CUDA_LIB": str(build / plugin),
        **os.environ,
        "LD_LIBRARY_PATH": extended("LD_LIBRARY_PATH", *libraries),
        "PATH": extended("PATH", CUDA / "bin"),
        "PYTHONPATH": extended("PYTHONPATH", build / "python", folder / "tests"),
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        "COLUMNS": "200",  # at which pytest cuts the reason for a failure
    }


def run(command: Command, folder: Path, variables: dict[str, str], limit: float) -> tuple[str, str]:
    """What went wrong, if anything, and the output."""
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                command.words,
                cwd=folder,
                env=variables | command.variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        except OSError as error:
            return str(error), ""
        try:
            problem = f"status {process.returncode}" if process.wait(limit) else ""
        except subprocess.TimeoutExpired:
            problem = f"stopped after {limit:.0f} s"
            os.killpg(process.pid, signal.SIGINT)  # on which pytest reports what it has found
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(3)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return problem, output.read().decode(errors="replace")


def excerpt(output: str, pattern: str, characters: int, failed: bool) -> str:
    lines = [line[:200] for line in output.splitlines()]
    telling = [line for line in lines if re.search(pattern, line)]
    text = "\n".join(telling or (lines[-8:] if failed else []))
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]}\n[...]\n{text[-half:]}"


def parse(request: str) -> tuple[dict[str, str], str, list[str]]:
    words, variables = shlex.split(request), {}
    while words and "=" in words[0]:
        name, _, variables[name] = words.pop(0).partition("=")
    if not words or words[0] not in STAGES:
        sys.exit(f'"{request}" names none of the stages, {", ".join(STAGES)}')
    if words[0] == "sanitize" and not set(words[1:]) <= set(SANITIZERS):
        sys.exit(f'"{request}" names a tool other than {", ".join(SANITIZERS)}')
    return variables, words[0], words[1:]


def run_stage(request: str, folder: Path, options: argparse.Namespace, left: float) -> list[str]:
    """Prints and logs its output, and lists what went wrong."""
    own, name, arguments = parse(request)
    stage = STAGES[name]
    limit = min(float(own.pop("SECONDS", stage.seconds)), left)
    variables = environment(folder, options.emulated) | own
    commands = stage.commands(arguments, options.emulated)
    print(f"\n== {request}", flush=True)
    with ThreadPoolExecutor(len(commands)) as pool:
        results = list(pool.map(lambda command: run(command, folder, variables, limit), commands))
    problems = []
    failures = sum(bool(problem) for problem, _ in results)
    with (options.logs / f"{name}.log").open("a") as log:
        for command, (problem, output) in zip(commands, results, strict=True):
            print(f"== {request}: {command.title}: {problem or 'passed'}\n{output}", file=log)
            share = stage.characters // (failures if problem else len(commands))
            text = excerpt(output, stage.telling, share, bool(problem))
            print(f"{command.title}: {text}" if len(commands) > 1 else text, flush=True)
            if problem:
                problems.append(f"{command.title}: {problem}")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("stages", nargs="*", default=list(STAGES), help="all, if none is named")
    parser.add_argument("--logs", type=Path, default=Path("gpu-logs"), help="a file for each stage")
    parser.add_argument("--seconds", type=float, default=570, help="for all stages together")
    parser.add_argument("--emulated", action="store_true", help="try the bundle without a card")
    options = parser.parse_intermixed_args()
    for request in options.stages:
        parse(request)
    options.logs.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + options.seconds
    summary, failed = [], False
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(__file__).with_name("tree"), Path(scratch))
        for request in options.stages:
            start = time.monotonic()
            problems = ["no time was left"]
            if start < deadline:
                problems = run_stage(request, Path(scratch), options, deadline - start)
            failed |= bool(problems)
            verdict = f"FAILED ({'; '.join(problems)})" if problems else "passed"
            summary.append(f"{time.monotonic() - start:4.0f} s  {request}: {verdict}")
    print("\n== Summary", *summary, sep="\n")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
