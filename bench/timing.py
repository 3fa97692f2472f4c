"""Workers that time a model's generation, and the table of their rates."""

import contextlib
import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from models import Model

from harness import Figures, python, spread, started
from support.paths import BUILD, COMMAND

WORKER = Path(__file__).with_name("worker.py")
Run = Callable[[int], Figures]  # takes a seed


@dataclass
class Setup:
    model: Model
    folder: Path
    threads: int
    context: int
    prompt: int
    new: int
    rounds: int

    def random_tokens(self, seed: int) -> dict[str, int]:
        return {"prompt": self.prompt, "new": self.new, "seed": seed}


class Measure(Protocol):
    def __call__(self, **request: object) -> Figures: ...


@contextlib.contextmanager
def worker(
    engine: str, setup: Setup, program: Sequence[str | Path] = python(WORKER), *more: str
) -> Iterator[Measure]:
    """A process that holds the model. A request has the arguments of a job in worker.py."""
    with started(engine, [*program, setup.folder, str(setup.threads), *more]) as ask:
        yield lambda **request: ask(request)


@contextlib.contextmanager
def probe(threads: int) -> Iterator[Run]:
    """Gives the machine's `bandwidth` in bytes a second, and `int8_peak` in operations a second."""
    with started("probe", [BUILD / "bin" / "probe", str(threads)]) as ask:
        yield ask


def on_random_tokens(measure: Measure, setup: Setup) -> Run:
    def run(seed: int) -> Figures:
        time.sleep(0.3)  # until the last engine's threads have stopped spinning
        return measure(**setup.random_tokens(seed))

    return run


def inspected(folder: Path) -> Any:
    return json.loads(subprocess.check_output([COMMAND, "inspect", folder, "--json"]))


def print_rates(titles: tuple[str, str], phases: list[str], rounds: list[list[Figures]]) -> None:
    print(f"\n| Tokens/s, median (range) of {len(rounds)} | {' | '.join(titles)} | Ratio |")
    print("|---|---|---|---|")
    for phase in phases:
        cells = [spread((pair[side][phase] for pair in rounds), 1) for side in (0, 1)]
        ratios = spread((second[phase] / first[phase] for first, second in rounds), 2)
        print(f"| {phase} | {' | '.join(cells)} | {ratios} |", flush=True)
