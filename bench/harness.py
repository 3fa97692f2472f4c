"""What the benchmarks share: worker processes, taking turns, and printing figures."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from support.paths import LIBRARY

Figures = dict[str, float]
Ask = Callable[[object], Figures]


def python(script: Path) -> tuple[str | Path, ...]:
    return sys.executable, script


@contextlib.contextmanager
def started(
    engine: str, command: Sequence[str | Path], environment: Mapping[str, str] = os.environ
) -> Iterator[Ask]:
    """A program that answers lines of JSON. It loads our library if the engine is Tokenmill."""
    ours = engine == "Tokenmill"
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**environment, "LD_LIBRARY_PATH": str(LIBRARY.parent) if ours else ""},
        text=True,
    ) as process:
        requests, replies = process.stdin, process.stdout
        assert requests and replies
        if json.loads(replies.readline()) != ours:
            raise RuntimeError(f"the {engine} worker loaded the other library")

        def ask(request: object) -> Figures:
            print(json.dumps(request), file=requests, flush=True)
            figures: Figures = json.loads(replies.readline())
            return figures

        yield ask


def random_tokens(seed: int | str, count: int) -> list[int]:
    return random.Random(seed).choices(range(100, 30000), k=count)


def in_turns(rounds: int, *runs: Callable[[int], Figures]) -> list[list[Figures]]:
    """Each round's figures for each of `runs`, which take a seed. An extra first round warms up."""
    return [[run(seed) for run in runs] for seed in range(rounds + 1)][1:]


def spread(values: Iterable[float], digits: int) -> str:
    ordered = sorted(values)
    low, middle, high = ordered[0], statistics.median(ordered), ordered[-1]
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    fields = {key.strip(): value.strip() for key, _, value in (s.partition(":") for s in lines)}
    return f"{fields.get('model name')} (family {fields.get('cpu family')})"
