"""Measures Tokenmill beside ONNX Runtime GenAI: one int4 folder, one script, equal threads."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from support.fixtures import genai_folder, hub_checkpoint
from support.paths import COMMAND, LIBRARY

ENGINES = ("GenAI", "Tokenmill")
Figures = dict[str, float]
Measure = Callable[[int, int, int, int], Figures]


@contextlib.contextmanager
def worker(engine: str, folder: Path, threads: int) -> Iterator[Measure]:
    """A process that holds the model, as a function of worker.measure's arguments."""
    ours = engine == "Tokenmill"
    environment = {**os.environ, "LD_LIBRARY_PATH": str(LIBRARY.parent) if ours else ""}
    command = [
        sys.executable,
        str(Path(__file__).with_name("worker.py")),
        str(folder),
        str(threads),
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, text=True
    ) as process:
        requests, replies = process.stdin, process.stdout
        assert requests and replies
        if json.loads(replies.readline()) != ours:
            raise RuntimeError(f"the {engine} worker loaded the other library")

        def measure(prompt_tokens: int, new_tokens: int, max_length: int, seed: int) -> Figures:
            time.sleep(0.5)  # until the other engine's threads have stopped spinning
            request = {
                "prompt_tokens": prompt_tokens,
                "new_tokens": new_tokens,
                "max_length": max_length,
                "seed": seed,
            }
            print(json.dumps(request), file=requests, flush=True)
            figures: Figures = json.loads(replies.readline())
            return figures

        yield measure


def int4_folder(size: str) -> Path:
    return genai_folder(hub_checkpoint(f"HuggingFaceTB/SmolLM2-{size}-Instruct"), "int4")


def spread(values: list[float], digits: int) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def compare_speed(folder: Path, threads: int, prompt: int, new: int, rounds: int) -> None:
    runs: dict[str, list[Figures]] = {engine: [] for engine in ENGINES}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(worker(name, folder, threads)) for name in ENGINES}
        for seed in range(rounds + 1):
            for engine, measure in workers.items():
                figures = measure(prompt, new, prompt + new + 1, seed)
                if seed > 0:  # the first round warms up
                    runs[engine].append(figures)
    print(f"\nA prompt of {prompt} tokens, then {new}; median (range) of {rounds} rounds\n")
    print("| Tokens/s | GenAI | Tokenmill | Ratio |\n|---|---|---|---|")
    for phase in ("prefill", "decode"):
        theirs, ours = ([run[phase] for run in runs[engine]] for engine in ENGINES)
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        print(f"| {phase} | {spread(theirs, 1)} | {spread(ours, 1)} | {spread(ratios, 2)} |")


def compare_memory(folder: Path, threads: int, context: int) -> None:
    print("\nPeak resident memory, Python's included, and seconds; a new process for each\n")
    print("| Prompt, then 32 tokens | max_length | GenAI | Tokenmill |\n|---|---|---|---|")
    for prompt, max_length in ((40, 128), (40, context), (1024, context)):
        cells = []
        for engine in ENGINES:
            with worker(engine, folder, threads) as measure:
                figures = measure(prompt, 32, max_length, 0)
            cells.append(f"{figures['peak_bytes'] / 1e9:.2f} GB, {figures['seconds']:.2f} s")
        print(f"| {prompt} | {max_length} | {' | '.join(cells)} |", flush=True)


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    return f"{fields.get('model name')} (family {fields.get('cpu family')})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B"])
    parser.add_argument("--prompt", type=int, default=512, help="prompt tokens")
    parser.add_argument("--new", type=int, default=48, help="tokens to decode")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, help="default: Tokenmill's, for both")
    parser.add_argument("--memory", action="store_true", help="measure memory instead of speed")
    arguments = parser.parse_args()

    folder = int4_folder(arguments.model)
    report = json.loads(subprocess.check_output([COMMAND, "inspect", folder, "--json"]))
    threads = arguments.threads or report["threads"]
    print(f"SmolLM2-{arguments.model}, int4; {processor()}")
    print(f"{threads} threads; our kernels: {report['instruction_set']}", flush=True)
    if arguments.memory:
        compare_memory(folder, threads, report["context_length"])
    else:
        compare_speed(folder, threads, arguments.prompt, arguments.new, arguments.rounds)


if __name__ == "__main__":
    main()
