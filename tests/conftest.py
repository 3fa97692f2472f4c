"""Puts GenAI's Python module on our library: here, `import onnxruntime_genai` is Tokenmill.

Symbols that are loaded globally come before those of the library that the module names. GenAI
itself is reached through `support.genai`, in another process.
"""

import ctypes
import os
import sys

import pytest

from support.paths import BUILD, LIBRARY, ROOT
from support.sanitizers import IS_SANITIZED, send_reports_to, take_reports

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(BUILD / "python"))
ctypes.CDLL(str(LIBRARY), mode=ctypes.RTLD_GLOBAL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, a folder stays in one process, so that its fixtures are made once."""
    for item in items:
        folder = item.path.relative_to(ROOT / "tests").parts[0]
        # These share the packages, and all write to build/csharp.
        group = "packages" if folder in ("api", "csharp", "docs") else folder
        item.add_marker(pytest.mark.xdist_group(group))
        if folder in ("docs", "packages"):
            item.add_marker(pytest.mark.unsanitized("packages are made of the release build"))


def pytest_runtest_setup(item):
    if IS_SANITIZED and (marker := item.get_closest_marker("unsanitized")):
        pytest.skip(*marker.args)


@pytest.fixture(scope="session", autouse=IS_SANITIZED)
def sanitizer_reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    send_reports_to(folder)
    yield folder
    fail_on_reports(folder)


@pytest.fixture(autouse=IS_SANITIZED)
def no_sanitizer_report(sanitizer_reports):
    yield
    fail_on_reports(sanitizer_reports)


def fail_on_reports(folder):
    if reports := take_reports(folder):
        pytest.fail(reports, pytrace=False)
