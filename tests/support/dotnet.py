"""Runs the .NET SDK that `./dev` installs, with no telemetry and nothing left behind."""

import contextlib
import os
import subprocess
import sys
import uuid
from pathlib import Path

from support.paths import ROOT

DOTNET = Path(sys.prefix) / "lib" / "dotnet" / "dotnet"
TIMEOUT = 600
VARIABLES = {
    "DOTNET_CLI_HOME": str(ROOT / ".cache" / "dotnet"),
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_NOLOGO": "1",
    # The tools live for seconds, too short to repay instrumenting them.
    "DOTNET_TieredPGO": "0",
    "MSBUILDDISABLENODEREUSE": "1",
}


@contextlib.contextmanager
def sdk():
    """Gives a function that runs `dotnet build` or the like, and fails with its output.

    A compiler takes seconds to start, so the calls share one, which has a name to end it by.
    """
    environment, pipe = os.environ | VARIABLES, uuid.uuid4().hex
    compiler = max(DOTNET.parent.glob("sdk/*/Roslyn/bincore/VBCSCompiler.dll"))
    shared = ["-p:UseSharedCompilation=true", f"-p:SharedCompilationId={pipe}"]

    def run(*arguments):
        # Analysers are for `./dev lint`.
        command = [DOTNET, *arguments, "-m:1", "-p:RunAnalyzers=false", *shared]
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=TIMEOUT
        )
        assert result.returncode == 0, result.stdout + result.stderr

    try:
        yield run
    finally:
        subprocess.run([DOTNET, compiler, f"-pipename:{pipe}", "-shutdown"], env=environment)


def run_program(assembly, *arguments, piped="", **variables):
    """Runs a built program, with no environment variable set but those given."""
    return subprocess.run(
        [DOTNET, assembly, *arguments],
        input=piped,
        env=variables,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
    )


def program_output(assembly, *arguments, **options):
    result = run_program(assembly, *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
