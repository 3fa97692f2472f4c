"""Makes packages of what is built in build/release. `./dev package` builds, then runs this."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from bundle import COMPILED_IN, ENVIRONMENT, LICENCES, copy_licences, set_rpath

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build" / "release"
PYTHON_311 = ENVIRONMENT / "envs/python311/bin/python"


def run(*command: str | Path, **variables: str) -> None:
    """Prints nothing unless the command fails."""
    result = subprocess.run(
        command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True
    )
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")


def version() -> str:
    found = re.search(r"project\(tokenmill VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    assert found
    return found[1]


def install(prefix: Path, *components: str, build: Path = BUILD) -> None:
    for component in components:
        run("cmake", "--install", build, "--strip", "--prefix", prefix, "--component", component)


def make_archive(scratch: Path, out: Path) -> None:
    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    name = f"tokenmill-{version()}-linux-{platform.machine()}"
    install(scratch, "library", "command", "onnxruntime", "development")
    scratch.chmod(0o755)
    with tarfile.open(out / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(scratch, name, filter=without_owner)


def make_nuget(scratch: Path, out: Path) -> None:
    install(scratch, "library", "onnxruntime")
    native = scratch / "lib"
    (scratch / LICENCES).rename(native / "licenses")
    dotnet = ENVIRONMENT / "lib/dotnet/dotnet"
    for project in "Tokenmill", "Tokenmill.Native":
        run(dotnet, "pack", f"bindings/csharp/{project}", f"-p:TokenmillNative={native}", "-o", out)


def build_python_module(python: Path) -> Path:
    """Builds the binding alone, for another interpreter, and returns its build folder."""
    query = [str(python), "-c", "import sysconfig; print(sysconfig.get_config_var('SOABI'))"]
    build = ROOT / "build" / subprocess.check_output(query, text=True).strip()
    nanobind = subprocess.check_output([sys.executable, "-m", "nanobind", "--cmake_dir"], text=True)
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "Python_EXECUTABLE": python,
        "nanobind_DIR": nanobind.strip(),
        "tokenmill_DIR": BUILD,
    }
    options = [f"-D{name}={value}" for name, value in settings.items()]
    run("cmake", "-S", "bindings/python", "-B", build, "-G", "Ninja", *options)
    run("cmake", "--build", build)
    return build


def lay_out_wheel(folder: Path, module_builds: list[Path]) -> None:
    package = folder / "tokenmill"
    for build in module_builds:
        install(folder, "python", build=build)
    for module in package.glob("*.so"):
        set_rpath(module, "$ORIGIN/lib")
    install(package, "library", "command")
    copy_licences(COMPILED_IN["python"], package)


def make_wheels(scratch: Path, out: Path) -> None:
    # nanobind has the stable ABI from 3.12. Python 3.11 prefers the module that bears its own name.
    lay_out_wheel(scratch, [BUILD, build_python_module(PYTHON_311)])
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={out}"]
    tag = f"cp311-abi3-manylinux_2_28_{platform.machine()}"
    run(*build, TOKENMILL_WHEEL_FILES=str(scratch), TOKENMILL_WHEEL_TAG=tag)
    run("env", "--chdir=bindings/python/genai", *build)


def main() -> None:
    makers = {"archive": make_archive, "nuget": make_nuget, "wheels": make_wheels}
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("kinds", nargs="*", choices=makers, help="all, if none is named")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="dist, if not given")
    parser.add_argument("--wheel-files-for", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    if arguments.wheel_files_for:
        lay_out_wheel(out, [build_python_module(arguments.wheel_files_for)])
        return
    for kind in arguments.kinds or makers:
        with tempfile.TemporaryDirectory() as scratch:
            makers[kind](Path(scratch), out)


if __name__ == "__main__":
    main()
