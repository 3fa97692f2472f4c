"""Points the library at the ONNX Runtime of an installed `onnxruntime`, without importing that."""

import importlib.util
import os
import sys
from pathlib import Path


def _package_folders() -> list[str]:
    if "onnxruntime" in sys.modules:
        return list(getattr(sys.modules["onnxruntime"], "__path__", []))
    spec = importlib.util.find_spec("onnxruntime")
    return list(spec.submodule_search_locations or []) if spec else []


def use_installed_library() -> None:
    for folder in _package_folders():
        libraries = Path(folder, "capi").glob("libonnxruntime.so*")
        if library := max(libraries, default=None):
            os.environ.setdefault("ORT_LIB_PATH", str(library))
