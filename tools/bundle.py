"""Makes one installed component independent of the conda environment that it was built in.

Usage: bundle.py library|command|onnxruntime PREFIX

`cmake --install` runs this with that environment's Python. It copies in the shared libraries that
the component needs, and the licences of those and of all that was compiled into it.
"""

import functools
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ENVIRONMENT = Path(sys.prefix)
LICENCES = Path("share/licenses/tokenmill")

# What is in our own files, through headers and static libraries.
COMPILED_IN = {
    "library": [
        "flatbuffers",
        "libstdcxx",
        "nlohmann_json",
        "pcre2",
        "simdjson",
        "xgrammar",
        "xxhash",
    ],
    "command": ["cli11", "cpp-httplib", "libstdcxx", "nlohmann_json"],
    "python": ["libstdcxx", "nanobind"],
}
# Packages whose records in conda's cache lack the text.
INSTALLED_LICENCES = {
    "libgomp": ["share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION.gomp_copy"],
    "libstdcxx": ["share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"],
    "pcre2": ["share/doc/pcre2/LICENCE.md"],
    # picojson, which it compiles in, has its licence only at the top of its source.
    "xgrammar": [
        f"src/xgrammar/{name}" for name in ("LICENSE", "NOTICE", "3rdparty/picojson/picojson.h")
    ],
}
# soxr needs OpenMP for its locks. PyTorch turns this name into a link to LLVM's runtime, which
# aborts the process if it finds another copy of itself there.
REAL_FILES = {"libgomp.so.1": "libgomp.so.1.0.0"}


def run(tool: str, *arguments: str | Path) -> str:
    return subprocess.check_output([ENVIRONMENT / "bin" / tool, *arguments], text=True)


def set_rpath(binary: Path, rpath: str) -> None:
    # An RPATH, unlike a RUNPATH, comes before whatever LD_LIBRARY_PATH has under the same names.
    run("patchelf", "--force-rpath", "--set-rpath", rpath, binary)


@functools.cache
def conda_packages() -> dict[str, Any]:
    records = (json.loads(file.read_bytes()) for file in ENVIRONMENT.glob("conda-meta/*.json"))
    return {record["name"]: record for record in records}


def file_of(library: str) -> Path:
    return ENVIRONMENT / "lib" / REAL_FILES.get(library, library)


def package_of(library: str) -> str:
    path = f"lib/{file_of(library).name}"
    return next(name for name, record in conda_packages().items() if path in record["files"])


def licence_folder(package: str) -> Path:
    # simdjson's source comes without the text of Apache 2.0, which is all that OpenSSL's file has.
    record = conda_packages()["openssl" if package == "simdjson" else package]
    folder = Path(record["extracted_package_dir"]) / "info/licenses"
    if not folder.is_dir():
        sys.exit(f"The licence of {package} has left conda's cache, {folder}. Make the environment "
                 f"again: remove {ENVIRONMENT} and run ./dev.")  # fmt: skip
    return folder


def copy_licences(packages: Iterable[str], prefix: Path) -> None:
    for package in packages:
        folder = prefix / LICENCES / package
        if package in INSTALLED_LICENCES:
            folder.mkdir(parents=True, exist_ok=True)
            for file in INSTALLED_LICENCES[package]:
                shutil.copy(ENVIRONMENT / file, folder)
        else:
            shutil.copytree(licence_folder(package), folder, dirs_exist_ok=True)


def needed_libraries(binary: Path) -> set[str]:
    """Those of the environment that `binary` loads, directly or not. The C library is not one."""
    names = run("patchelf", "--print-needed", binary).split()
    direct = {name for name in names if file_of(name).exists()}
    return direct.union(*(needed_libraries(file_of(name)) for name in direct))


def copy_library(name: str, destination: Path, prefix: Path) -> None:
    # Conda writes the environment's path into libraries, which read settings and plug-ins there.
    # On another machine anyone might own that path, while nobody can make files in /proc.
    contents = file_of(name).read_bytes()
    for path in bytes(ENVIRONMENT.resolve()), bytes(ENVIRONMENT):
        contents = contents.replace(path, b"/proc".ljust(len(path), b"/"))
    destination.parent.mkdir(exist_ok=True)
    destination.unlink(missing_ok=True)
    destination.write_bytes(contents)
    destination.chmod(0o755)
    run("strip", "--strip-unneeded", destination)
    set_rpath(destination, "$ORIGIN")
    copy_licences([package_of(name)], prefix)


def bundle_privately(owner: Path, prefix: Path) -> None:
    """The host may have loaded other versions, so our copies get their own names and symbols."""
    names = {
        name: f"{owner.stem}-{name.removeprefix('lib').split('.')[0].lower()}.so"
        for name in needed_libraries(owner)
    }
    set_rpath(owner, "$ORIGIN")
    copies = [owner.with_name(private) for private in names.values()]
    listing = ["-D", "--defined-only", "--format=just-symbols", "--without-symbol-versions"]
    replacements = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    with tempfile.NamedTemporaryFile("w") as renamed:
        for name, copy in zip(names, copies, strict=True):
            copy_library(name, copy, prefix)
            run("patchelf", "--set-soname", copy.name, copy)
        symbols = {symbol for copy in copies for symbol in run("nm", *listing, copy).split()}
        for symbol in sorted(symbols):
            print(symbol, f"tokenmill_{symbol}", file=renamed, flush=True)
        for binary in [owner, *copies] if copies else []:
            run("patchelf", "--rename-dynamic-symbols", renamed.name, binary)
            run("patchelf", *replacements, binary)


def bundle_library(prefix: Path) -> None:
    bundle_privately(prefix / "lib/libtokenmill.so", prefix)
    if (plugin := prefix / "lib/libtokenmill-media.so").exists():
        run("patchelf", "--set-soname", plugin.name, plugin)
        bundle_privately(plugin, prefix)
    copy_licences(COMPILED_IN["library"], prefix)
    if (plugin := prefix / "lib/libtokenmill-cuda.so").exists():
        # cuBLASLt is the host's, so here LD_LIBRARY_PATH comes first.
        run("patchelf", "--set-soname", plugin.name, "--set-rpath", "/usr/local/cuda/lib64", plugin)


def bundle_command(prefix: Path) -> None:
    """It has a process to itself, so a folder that nothing else searches is private enough."""
    command = prefix / "bin/tokenmill"
    for name in needed_libraries(command):
        copy_library(name, prefix / "lib/tokenmill" / name, prefix)
    set_rpath(command, "$ORIGIN/../lib/tokenmill:$ORIGIN/../lib")
    copy_licences(COMPILED_IN["command"], prefix)


def bundle_onnxruntime(prefix: Path) -> None:
    """Under its own soname, the loader would hand our copy to a host that asks for another."""
    package = Path(sysconfig.get_path("platlib")) / "onnxruntime"
    [original] = package.glob("capi/libonnxruntime.so.*")
    copy = prefix / "lib/libtokenmill-onnxruntime.so"
    licences = prefix / LICENCES / "onnxruntime"
    for folder in copy.parent, licences:
        folder.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    run("patchelf", "--set-soname", copy.name, "--output", copy, original)
    for name in "LICENSE", "ThirdPartyNotices.txt":
        shutil.copy(package / name, licences)


if __name__ == "__main__":
    if not conda_packages():
        sys.exit(f"{ENVIRONMENT} is not a conda environment. Set TOKENMILL_BUNDLE to OFF.")
    steps = {
        "library": bundle_library,
        "command": bundle_command,
        "onnxruntime": bundle_onnxruntime,
    }
    steps[sys.argv[1]](Path(sys.argv[2]))
