"""Runs clang-tidy on C++ files, once for each way in which build/release compiles them.

Usage: tidy.py FILE...

Left alone, clang-tidy spends most of its time on other people's headers, where it reports nothing.
So those are precompiled, and most of them without the bodies of their functions, as clangd does.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_includes import INCLUDE, ROOT

BUILD = ROOT / "build" / "release"
# Checks follow our arguments and generic lambdas into these, so they keep their bodies.
WHOLE_HEADERS = ["algorithm", "functional", "map", "memory", "optional", "set", "thread", "vector"]
SKIMMED_HEADERS = ["cmath", "filesystem", "format", "fstream", "mutex", "span"]
# Precompiled only for the files that use them, because some checks visit every declaration.
LARGE_HEADERS = {"CLI/CLI.hpp", "gtest/gtest.h", "nlohmann/json.hpp", "simdjson.h"}
# Warnings are for GCC to refuse, and the rest is for GCC alone.
NOT_FOR_CLANG = re.compile(r"-Werror|-fvect-cost-model=.*|-include.*/cmake_pch\.hxx")


@functools.cache
def large_headers(file: Path) -> frozenset[str]:
    """Those that a file includes, itself or through headers of ours."""
    found: set[str] = set()
    for _, name in INCLUDE.findall(file.read_text(encoding="utf-8")):
        found |= LARGE_HEADERS & {name}
        for folder in file.parent, ROOT / "src", ROOT / "apps", ROOT / "tests":
            if (folder / name).is_file():
                found |= large_headers(folder / name)
    return frozenset(found)


@dataclass
class Unit:
    file: Path
    flags: list[str]

    def preamble(self) -> tuple[str, ...]:
        """Its language, its processor and its large headers: all that tells preambles apart."""
        target = [flag for flag in self.flags if flag.startswith(("-std=", "-march="))]
        return (*target, *sorted(large_headers(self.file)))


def flags_of(command: str) -> list[str]:
    _, *words = shlex.split(command.replace(" -include ", " -include"))
    return [word for word in words[: words.index("-o")] if not NOT_FOR_CLANG.fullmatch(word)]


def read_units(files: list[Path]) -> list[Unit]:
    units = [
        Unit(Path(entry["file"]).resolve(), flags_of(entry["command"]))
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    ]
    for file in set(files) - {unit.file for unit in units}:
        sys.exit(f"{file} is not part of the build in {BUILD}")
    return [unit for unit in units if unit.file in files]


def precompile(unit: Unit, output: Path) -> None:
    flags = [flag for flag in unit.flags if not flag.startswith(("-DTOKENMILL", "-include"))]
    compiler = ["clang++-22", *flags, f"-isystem{sys.prefix}/include"]

    def compile_headers(headers: list[str], result: Path, *options: str | Path) -> None:
        source = result.with_suffix(".h")
        source.write_text("".join(f"#include <{header}>\n" for header in headers))
        options += ("-fpch-instantiate-templates", "-x", "c++-header", source, "-o", result)
        subprocess.run([*compiler, *options], check=True)

    skimmed = SKIMMED_HEADERS + sorted(large_headers(unit.file))
    if any(flag.startswith("-march=") for flag in flags):
        skimmed.append("immintrin.h")
    whole = output.with_stem(f"{output.stem}-whole")
    compile_headers(WHOLE_HEADERS, whole)
    compile_headers(skimmed, output, "-include-pch", whole, "-Xclang", "-skip-function-bodies")


def check(unit: Unit, preamble: Path) -> bool:
    # Validation would refuse flags that differ in no way that matters here, such as -O0 and -fPIE.
    flags = [*unit.flags, "-include-pch", str(preamble), "-Xclang", "-fno-validate-pch"]
    command = ["clang-tidy", "--quiet", str(unit.file), "--", *flags]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", file=sys.stderr)
    return result.returncode == 0


def main() -> int:
    units = read_units([Path(name).resolve() for name in sys.argv[1:]])
    examples = {unit.preamble(): unit for unit in units}
    workers = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as pool:
        preambles = {key: Path(scratch, f"{index}.pch") for index, key in enumerate(examples)}
        list(pool.map(precompile, examples.values(), preambles.values()))
        passed = list(pool.map(lambda unit: check(unit, preambles[unit.preamble()]), units))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
