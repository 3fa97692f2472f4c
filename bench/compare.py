"""Measures Tokenmill beside ONNX Runtime GenAI: one int4 folder, one script, equal threads."""

import argparse
import contextlib
import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from harness import Figures, in_turns, processor, spread, started
from support.fixtures import genai_folder, hub_checkpoint
from support.paths import COMMAND
from text import measure_text

ENGINES = ("GenAI", "Tokenmill")
WORKER = Path(__file__).with_name("worker.py")


@dataclass
class Setup:
    folder: Path
    threads: int
    context: int
    prompt: int
    new: int
    rounds: int


class Measure(Protocol):
    def __call__(self, prompt: int, new: int, seed: int, **options: float) -> Figures: ...


@contextlib.contextmanager
def worker(engine: str, setup: Setup) -> Iterator[Measure]:
    """A process that holds the model. `options` are search options."""
    with started(engine, WORKER, str(setup.folder), str(setup.threads)) as ask:

        def measure(prompt: int, new: int, seed: int, **options: float) -> Figures:
            time.sleep(0.5)  # until the other engine's threads have stopped spinning
            return ask({"prompt": prompt, "new": new, "seed": seed, "options": options})

        yield measure


def print_rates(titles: tuple[str, str], phases: list[str], rounds: list[list[Figures]]) -> None:
    print(f"\n| Tokens/s, median (range) of {len(rounds)} | {' | '.join(titles)} | Ratio |")
    print("|---|---|---|---|")
    for phase in phases:
        cells = [spread((pair[side][phase] for pair in rounds), 1) for side in (0, 1)]
        ratios = spread((second[phase] / first[phase] for first, second in rounds), 2)
        print(f"| {phase} | {' | '.join(cells)} | {ratios} |")


def speed(setup: Setup) -> None:
    print(f"A prompt of {setup.prompt} tokens, then {setup.new}")
    with worker("GenAI", setup) as theirs, worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds,
            lambda seed: theirs(setup.prompt, setup.new, seed),
            lambda seed: ours(setup.prompt, setup.new, seed),
        )
    print_rates(ENGINES, ["prefill", "decode"], rounds)


def batch(setup: Setup) -> None:
    print(f"Tokenmill alone; prompts of {setup.prompt} tokens, then {setup.new}")
    with worker("Tokenmill", setup) as ours:
        rounds = in_turns(
            setup.rounds,
            lambda seed: ours(setup.prompt, setup.new, seed),
            lambda seed: ours(setup.prompt, setup.new, seed, batch_size=8),
        )
    print_rates(("One row", "Eight rows"), ["decode"], rounds)


def sampling(setup: Setup) -> None:
    options = {"do_sample": True, "top_k": 50, "top_p": 0.9}
    with worker("Tokenmill", setup) as ours:
        rounds = in_turns(setup.rounds, lambda seed: ours(setup.prompt, setup.new, seed, **options))
    shares = (100 * run["pick_seconds"] * run["decode"] for (run,) in rounds)
    print(f"Sampling with top-k 50 and top-p 0.9 takes {spread(shares, 2)}% of a token's time")


def memory(setup: Setup) -> None:
    print("Peak resident memory, Python's included, and time; a new process for each\n")
    print("| Prompt, then 32 tokens | max_length | Beams | GenAI | Tokenmill |")
    print("|---|---|---|---|---|")
    full = setup.context
    for prompt, max_length, beams in ((40, 128, 1), (40, full, 1), (512, full, 1), (512, full, 4)):
        cells = []
        for engine in ENGINES:
            with worker(engine, setup) as measure:
                figures = measure(prompt, 32, 0, max_length=max_length, num_beams=beams)
            cells.append(f"{figures['peak_bytes'] / 1e9:.2f} GB, {figures['seconds']:.2f} s")
        print(f"| {prompt} | {max_length} | {beams} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    measurements = {function.__name__: function for function in (speed, batch, sampling, memory)}
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("what", nargs="?", default="speed", choices=[*measurements, "text"])
    parser.add_argument("--model", default="360M", choices=["135M", "360M", "1.7B"])
    parser.add_argument("--prompt", type=int, default=512, help="prompt tokens")
    parser.add_argument("--new", type=int, default=48, help="tokens to decode")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--threads", type=int, help="for both; by default, Tokenmill's choice")
    given = parser.parse_args()
    if given.what == "text":
        measure_text(given.rounds)
        return

    folder = genai_folder(hub_checkpoint(f"HuggingFaceTB/SmolLM2-{given.model}-Instruct"), "int4")
    report = json.loads(subprocess.check_output([COMMAND, "inspect", folder, "--json"]))
    threads = given.threads or report["threads"]
    print(f"SmolLM2-{given.model}, int4; {processor()}; {threads} threads")
    print(f"Our backend: {report['backend']} {report.get('instruction_set', '')}", flush=True)
    context = report["context_length"]
    measurements[given.what](Setup(folder, threads, context, given.prompt, given.new, given.rounds))


if __name__ == "__main__":
    main()
