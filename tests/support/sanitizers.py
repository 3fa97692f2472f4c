"""What differs when the tests run on a sanitized build, under `./dev sanitize`."""

import os
import sys
from pathlib import Path

from support.paths import PRESET

_RUNTIME = {"sanitize": "libasan.so", "thread": "libtsan.so"}.get(PRESET)
_OPTIONS = ["ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"]

IS_SANITIZED = _RUNTIME is not None
# For processes that run none of our native code.
PLAIN_PYTHON = f"{sys.prefix}/bin/python" if IS_SANITIZED else sys.executable


def send_reports_to(folder: Path) -> None:
    """Those of processes started from now on, whose output and status a test may never look at."""
    for name in _OPTIONS:
        os.environ[name] = f"{os.environ.get(name, '')}:log_path='{folder / 'report'}'"


def take_reports(folder: Path) -> str:
    reports = ""
    for file in sorted(folder.iterdir()):
        reports += file.read_text(errors="replace")
        file.unlink()
    return reports


def host_variables() -> dict[str, str]:
    """What a program that was not linked to the sanitizer's runtime needs to load our library."""
    if not IS_SANITIZED:
        return {}
    variables = {name: os.environ.get(name, "") for name in _OPTIONS}
    # The host has leaks of its own, and .NET aborts on an exception that nobody catches.
    variables["ASAN_OPTIONS"] += ":detect_leaks=0:handle_abort=0"
    return variables | {"LD_PRELOAD": f"{sys.prefix}/lib/{_RUNTIME}"}
