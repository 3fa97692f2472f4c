"""Generating through C# and Python, beside the command, which is a C++ program."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from timing import WORKER, Setup, print_rates, worker

from harness import Figures, in_turns, python
from support.dotnet import DOTNET, sdk
from support.paths import BUILD, COMMAND, ROOT


def through_cpp(setup: Setup) -> Figures:
    command = [str(COMMAND), "bench", "-m", str(setup.folder), "--json", "--repeats", "1"]
    command += ["--prompt-tokens", str(setup.prompt), "--new-tokens", str(setup.new)]
    command += ["--threads", str(setup.threads)]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    return {phase: report[f"{phase}_tokens_per_second"] for phase in ("prefill", "decode")}


def through(setup: Setup, program: Sequence[str | Path], *more: str, seed: int) -> Figures:
    """As with the command, each round has a new process, and the run that counts is its second."""
    with worker("Tokenmill", setup, program, *more) as measure:
        measure(**setup.random_tokens(2 * seed), options={})
        return measure(**setup.random_tokens(2 * seed + 1), options={})


def languages(setup: Setup) -> None:
    built = BUILD / "bench"
    with sdk() as dotnet:
        dotnet("build", ROOT / "bench" / "csharp", "-c", "Release", "-o", built)
    os.environ["PYTHONPATH"] += f"{os.pathsep}{BUILD / 'python'}"
    rounds = in_turns(
        setup.rounds,
        lambda _: through_cpp(setup),
        lambda seed: through(setup, [DOTNET, built / "Worker.dll"], seed=seed),
        lambda seed: through(setup, python(WORKER), "tokenmill", seed=seed),
    )
    for column, language in enumerate(("C#", "Python"), start=1):
        pairs = [[figures[0], figures[column]] for figures in rounds]
        print_rates(("C++", language), ["prefill", "decode"], pairs)
