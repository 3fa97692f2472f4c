"""Gathers what the CUDA backend's tests and benchmark need on a machine that has only a card.

`./dev gpu-bundle` builds, then runs this. The bundle is gpu_run.py and a copy of part of the
checkout, whose binaries and models are compressed. Only what has changed is written again.
"""

import argparse
import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from bundle import ENVIRONMENT, needed_libraries, run, set_rpath

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ["pyproject.toml", "bench/cuda*.py", "tests/conftest.py", "tests/support/*.py"]
SOURCES += ["tests/backends/cuda/*.py"]
BINARIES = [
    "bin/tokenmill",
    "lib/libtokenmill.so",
    "lib/libtokenmill-cuda.so",
    "python/tokenmill/_core.abi3.so",
    "tests/cuda_test",
    "tests/libtokenmill-cuda-emulated.so",
]
BUILD = Path("build/release")
# For the tests' helpers, which import GenAI's module.
GENAI_MODULES = ROOT / "bindings/python/genai/tokenmill_genai/modules"


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.tree = folder / "tree"
        self.files: set[Path] = set()

    def add(self, source: Path, name: Path, *, compress: bool = False, strip: bool = False) -> None:
        """A copy bears the time of its source, which shows whether it is up to date."""
        target = self.tree / (f"{name}.gz" if compress or strip else name)
        self.files.add(target)
        time = source.stat().st_mtime_ns
        if target.exists() and target.stat().st_mtime_ns == time:
            return
        contents = stripped(source, name) if strip else source.read_bytes()
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(gzip.compress(contents, 4) if compress or strip else contents)
        os.utime(target, ns=(time, time))

    def remove_the_rest(self) -> None:
        for file in set(filter(Path.is_file, self.tree.rglob("*"))) - self.files:
            file.unlink()


def stripped(binary: Path, name: Path) -> bytes:
    libraries = os.path.relpath(BUILD / "lib", name.parent)
    with tempfile.NamedTemporaryFile() as scratch:
        copy = Path(scratch.name)
        run("strip", "-o", copy, binary)
        set_rpath(copy, f"$ORIGIN/{libraries}")
        return copy.read_bytes()


def fixture_files() -> Iterator[Path]:
    """They are made here, since the other machine lacks the model builder and the network."""
    sys.path.insert(0, str(ROOT / "tests"))
    from support import cuda_models, fixtures

    cuda_models.make_all()
    for folder in fixtures.ASKED_FOR:
        yield from filter(Path.is_file, folder.rglob("*"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build/gpu-bundle")
    parser.add_argument("--build", type=Path, default=ROOT / BUILD, help="where the binaries are")
    options = parser.parse_args()
    folder, build = options.folder, options.build
    if missing := [name for name in BINARIES if not (build / name).exists()]:
        sys.exit(f"{build} lacks {', '.join(missing)}. `./dev gpu-bundle` builds them.")
    if any(folder.glob("*")) and not (folder / "gpu_run.py").exists():
        sys.exit(f"{folder} is neither empty nor an earlier bundle")
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tools/gpu_run.py", folder)

    bundle = Bundle(folder)
    for name in BINARIES:
        bundle.add(build / name, BUILD / name, strip=True)
    for name in set().union(*(needed_libraries(build / name) for name in BINARIES)):
        bundle.add(ENVIRONMENT / "lib" / name, BUILD / "lib" / name, strip=True)
    for file in (file for pattern in SOURCES for file in ROOT.glob(pattern)):
        bundle.add(file, file.relative_to(ROOT))
    for package in build / "python/tokenmill", GENAI_MODULES / "onnxruntime_genai":
        for file in package.glob("*.py"):
            bundle.add(file, BUILD / "python" / package.name / file.name)
    for file in fixture_files():
        bundle.add(file, file.relative_to(ROOT), compress=True)
    bundle.remove_the_rest()
    print(f"{folder}: {sum(file.stat().st_size for file in bundle.files) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
