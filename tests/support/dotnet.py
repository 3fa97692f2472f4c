"""Runs the .NET SDK that `./dev` installs, with no telemetry and nothing left behind."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path

from support.paths import LIBRARY, ROOT
from support.sanitizers import host_variables

DOTNET = Path(sys.prefix) / "lib" / "dotnet" / "dotnet"
TIMEOUT = 600
ASSEMBLY = "Microsoft.ML.OnnxRuntimeGenAI"
# Those that a new console project has, and ours.
NAMESPACES = [
    *("System", "System.Collections.Generic", "System.IO", "System.Linq", "System.Threading"),
    *("System.Threading.Tasks", ASSEMBLY, "Tokenmill"),
]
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


@functools.cache
def built_solution():
    """The folder with a subfolder for each of its projects."""
    with sdk() as dotnet:
        dotnet("build", ROOT / "bindings" / "csharp" / "Tokenmill.sln")
    return ROOT / "build" / "csharp" / "bin"


def compile_program(sources, folder):
    """Builds a program on our assembly and library, with the compiler alone, which is quicker."""
    assembly, program = built_solution() / f"Tokenmill/release/{ASSEMBLY}.dll", folder / "main.dll"
    for file in assembly, *LIBRARY.parent.glob("*.so"):
        (folder / file.name).symlink_to(file)
    usings = folder / "usings.cs"
    usings.write_text("".join(f"global using {name};" for name in NAMESPACES))
    framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
    options = {"framework": framework, "configProperties": {"System.Globalization.Invariant": True}}
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps({"runtimeOptions": options}))
    references = max(DOTNET.parent.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*")).glob("*.dll")
    command = [DOTNET, max(DOTNET.parent.glob("sdk/*/Roslyn/bincore/csc.dll")), f"-out:{program}"]
    command += ["-nullable", "-warnaserror", *(f"-r:{file}" for file in [assembly, *references])]
    result = subprocess.run(
        [*command, usings, *sources], env=VARIABLES, capture_output=True, text=True, timeout=TIMEOUT
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return program


def run_program(assembly, *arguments, piped="", **variables):
    """Runs a built program, with no environment variable set but those given."""
    return subprocess.run(
        [DOTNET, assembly, *arguments],
        input=piped,
        env=host_variables() | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT,
    )


def program_output(assembly, *arguments, **options):
    result = run_program(assembly, *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
