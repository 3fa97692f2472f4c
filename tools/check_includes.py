"""Checks that a folder includes only what it may, and that system headers stay in src/base/os."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# A folder may include those on earlier lines, and not its neighbours on the same one.
LEVELS = [
    ["base"],
    ["text"],
    ["media"],
    ["model"],
    ["formats"],
    ["backends/cpu", "backends/cuda", "backends/ort"],
    ["decode"],
    ["engine"],
    ["tasks"],
    ["capi"],
]
PUBLIC_HEADERS = {header.name for header in (ROOT / "include").iterdir()}
SYSTEM_HEADER = re.compile(
    r"(sys|linux|arpa|netinet)/.*|(dirent|dlfcn|fcntl|poll|pthread|pwd|sched|signal|termios|unistd"
    r"|windows)\.h"
)
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)', re.MULTILINE)


def folder_of(path: str) -> str | None:
    return next((name for level in LEVELS for name in level if path.startswith(name + "/")), None)


def allowed_folders(path: str) -> set[str] | None:
    """The folders of src that a file may include, or None if it has no place in the order."""
    if not path.startswith("src/"):
        # Clients see the public headers alone, but the command's system calls also live in base.
        return {"base"} if path.startswith("apps/") else set()
    own = folder_of(path.removeprefix("src/"))
    if own is None:
        return None
    depth = next(index for index, level in enumerate(LEVELS) if own in level)
    return {own, *(name for level in LEVELS[:depth] for name in level)}


def faults(file: Path) -> Iterator[str]:
    path = file.relative_to(ROOT).as_posix()
    allowed = allowed_folders(path)
    if allowed is None:
        yield f"{path}: its folder is not in LEVELS"
        return
    for bracket, header in INCLUDE.findall(file.read_text(encoding="utf-8")):
        folder = folder_of(header) if bracket == '"' else None
        if ".." in header.split("/") or (folder is not None and folder not in allowed):
            yield f"{path}: may not include {header}"
        elif header in PUBLIC_HEADERS and path.startswith("src/") and "capi" not in allowed:
            yield f"{path}: in src, only capi may include {header}"
        elif SYSTEM_HEADER.fullmatch(header) and not path.startswith("src/base/os/"):
            yield f"{path}: <{header}> belongs in src/base/os"


def main() -> int:
    tops = [ROOT / name for name in ("include", "src", "apps", "examples")]
    files = sorted(file for top in tops for file in top.rglob("*") if file.suffix in (".h", ".cc"))
    found = [fault for file in files for fault in faults(file)]
    for fault in found:
        print(fault, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
