"""The packages, made from build/release as `./dev package` makes them, outside the checkout."""

import atexit
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support.paths import ROOT


@functools.cache
def packages(kind: str) -> Path:
    """A folder with those of one kind: "archive", "nuget" or "wheels"."""
    folder = Path(tempfile.mkdtemp(prefix=f"tokenmill-{kind}-"))
    atexit.register(shutil.rmtree, folder)
    subprocess.run([sys.executable, ROOT / "tools/package.py", "--out", folder, kind], check=True)
    return folder
