"""Fetches and builds llama.cpp and OpenVINO GenAI on first use, and makes their model files."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from harness import processor, python
from support.fixtures import cached
from support.paths import FIXTURES

PEER_WORKER = Path(__file__).with_name("peer_worker.py")
# Its source package holds all of llama.cpp, with the converter and ctypes declarations.
LLAMA_CPP = "llama-cpp-python==0.3.38"
LLAMA_CPP_OPTIONS = [
    "-DCMAKE_BUILD_TYPE=Release",
    "-DGGML_NATIVE=ON",
    "-DBUILD_SHARED_LIBS=ON",
    "-DCMAKE_BUILD_RPATH_USE_ORIGIN=ON",
    "-DLLAMA_BUILD_COMMON=OFF",
    "-DLLAMA_BUILD_APP=OFF",
]
# Installed without their dependencies, which leaves out OpenVINO's telemetry.
WHEELS = [
    "openvino==2026.4.1",
    "openvino-genai==2026.4.1.0",
    "openvino-tokenizers==2026.4.1.0",
    "diskcache==5.6.3",  # this and the next for llama.cpp's Python files
    "sentencepiece==0.2.3",
]


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    """Quietly, unless it fails."""
    done = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode != 0:
        sys.exit(f"{done.stdout.decode()}\nThis failed: {' '.join(map(str, command))}")


def pip(verb: str, *arguments: str | Path) -> None:
    run(sys.executable, "-m", "pip", verb, "--no-deps", *arguments)


def build_llama_cpp(folder: Path) -> None:
    print("Building llama.cpp for this processor, which takes some minutes", file=sys.stderr)
    scratch = folder.parent
    pip("download", "--no-binary", "llama-cpp-python", "--dest", scratch, LLAMA_CPP)
    (archive,) = scratch.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(scratch, filter="data")
    (scratch / archive.name.removesuffix(".tar.gz")).rename(folder)
    source, build = folder / "vendor" / "llama.cpp", scratch / "build"
    run("cmake", "-S", source, "-B", build, "-G", "Ninja", *LLAMA_CPP_OPTIONS)
    run("cmake", "--build", build, "--target", "llama")
    shutil.move(build / "bin", folder / "llama_cpp" / "lib")  # where its Python package looks


def llama_cpp() -> Path:
    (FIXTURES / "peers").mkdir(parents=True, exist_ok=True)
    return cached("peers/llama.cpp", [LLAMA_CPP, LLAMA_CPP_OPTIONS, processor()], build_llama_cpp)


def peer_environment() -> dict[str, str]:
    """In which Python finds both peers."""
    paths = [
        llama_cpp(),
        cached("peers/wheels", WHEELS, lambda folder: pip("install", "--target", folder, *WHEELS)),
        os.environ["PYTHONPATH"],
    ]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}


def gguf(checkpoint: Path) -> Path:
    """Every matrix in Q4_0: symmetric 4 bits in blocks of 32, as in GenAI's folder."""
    environment = peer_environment()

    def make(folder: Path) -> None:
        print("Converting the model for llama.cpp and OpenVINO", file=sys.stderr)
        folder.mkdir()
        whole = folder.parent / "whole.gguf"
        converter = llama_cpp() / "vendor" / "llama.cpp" / "convert_hf_to_gguf.py"
        run(*python(converter), checkpoint, "--outtype=bf16", "--outfile", whole, env=environment)
        run(*python(PEER_WORKER), "quantise", whole, folder / "model.gguf", env=environment)

    return cached("peers/q4_0", [checkpoint.name, LLAMA_CPP], make) / "model.gguf"
