"""Puts GenAI's Python module on our library: here, `import onnxruntime_genai` is Tokenmill.

Symbols that are loaded globally come before those of the library that the module names. GenAI
itself is reached through `support.genai`, in another process.
"""

import ctypes
import os

import pytest

from support.paths import LIBRARY, ROOT

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
ctypes.CDLL(str(LIBRARY), mode=ctypes.RTLD_GLOBAL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, a folder stays in one process, so that its fixtures are made once."""
    for item in items:
        folder = item.path.relative_to(ROOT / "tests").parts[0]
        # These two both write to build/csharp.
        item.add_marker(pytest.mark.xdist_group("packages" if folder == "csharp" else folder))
