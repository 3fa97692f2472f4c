"""How speed follows the number of threads, and how soon a new process has its first token."""

import contextlib
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

from timing import Setup, on_random_tokens, print_rates, probe, worker

from harness import Figures, in_turns, spread

PHASES = ["prefill", "decode"]


def compare_threads(setup: Setup, base: int, *others: int) -> None:
    with contextlib.ExitStack() as stack:
        runs = [
            on_random_tokens(
                stack.enter_context(worker("Tokenmill", replace(setup, threads=count))), setup
            )
            for count in (base, *others)
        ]
        rounds = in_turns(setup.rounds, *runs)
    for column, count in enumerate(others, start=1):
        pairs = [[figures[0], figures[column]] for figures in rounds]
        print_rates((f"Threads: {base}", f"Threads: {count}"), PHASES, pairs)


def threads(setup: Setup) -> None:
    compare_threads(setup, 1, setup.threads)
    # The cores of a virtual machine may be halves of one, and then nothing scales.
    with probe(1) as one, probe(setup.threads) as many:
        rounds = in_turns(setup.rounds, one, many)
    for limit in ("int8_peak", "bandwidth"):
        gain = spread((after[limit] / before[limit] for before, after in rounds), 2)
        print(f"The probe's {limit} grows {gain} times")


@contextlib.contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def crowding(setup: Setup) -> None:
    cores = setup.threads
    print("\nMore threads than cores")
    compare_threads(setup, cores, 2 * cores, 8 * cores)
    print("\nWhile another process keeps one core busy")
    with busy_process():
        compare_threads(setup, max(cores - 1, 1), cores, 2 * cores)


def startup(setup: Setup) -> None:
    # GenAI fills KV for all of max_length before it starts, so the default would count against it.
    prompt, max_length = 16, 128
    print(f"A new process, the files in the page cache, a prompt of {prompt} tokens")

    def first_token(engine: str, seed: int) -> Figures:
        start = time.perf_counter()
        with worker(engine, setup) as measure:
            figures = measure(prompt=prompt, new=0, seed=seed, options={"max_length": max_length})
            return {**figures, "since_start": time.perf_counter() - start}

    rounds = in_turns(
        setup.rounds,
        lambda seed: first_token("GenAI", seed),
        lambda seed: first_token("Tokenmill", seed),
    )
    print("\n| Seconds to the first token | GenAI | Tokenmill | Times sooner |\n|---|---|---|---|")
    clocks = {"since_opening": "From opening the model", "since_start": "From starting Python"}
    for clock, title in clocks.items():
        cells = [spread((pair[side][clock] for pair in rounds), 2) for side in (0, 1)]
        gain = spread((theirs[clock] / ours[clock] for theirs, ours in rounds), 1)
        print(f"| {title} | {' | '.join(cells)} | {gain} |")
