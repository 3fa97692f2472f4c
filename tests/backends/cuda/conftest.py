"""These run on the plug-in that TOKENMILL_CUDA_LIB names, and else on the emulated one."""

import os

import pytest

from support.paths import BUILD


@pytest.fixture(autouse=True)
def plugin(monkeypatch):
    emulated = BUILD / "tests/libtokenmill-cuda-emulated.so"
    monkeypatch.setenv("TOKENMILL_CUDA_LIB", os.environ.get("TOKENMILL_CUDA_LIB", str(emulated)))
