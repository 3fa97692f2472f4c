"""Runs Python in a new process, which imports `tokenmill` from the build tree."""

import subprocess
import sys
import textwrap

from support.command import TIMEOUT, environment
from support.paths import BUILD

PACKAGES = BUILD / "python"


def python(*arguments, piped="", cwd=None, **variables):
    env = environment(**{"PYTHONPATH": PACKAGES, "PYTHONUTF8": 1, **variables})
    if "ORT_LIB_PATH" not in variables:
        env.pop("ORT_LIB_PATH", None)  # which importing GenAI or tokenmill here has set
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, input=piped, capture_output=True, text=True, env=env, cwd=cwd, timeout=TIMEOUT
    )


def printed_by(script, *arguments, **options):
    """The output of a script that ends cleanly, with nothing on standard error."""
    result = python("-c", textwrap.dedent(script), *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
