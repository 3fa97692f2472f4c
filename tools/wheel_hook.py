"""Gives hatchling the files of the tokenmill wheel.

`./dev package` has made them already. For `pip install`, `./dev` fetches the tools and builds them.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def build_files(root: Path) -> Path:
    files = root / "build" / "wheel"
    shutil.rmtree(files, ignore_errors=True)
    # pip isolates a build through these, which would hide the environment's own packages.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    subprocess.run([root / "dev", "wheel-files", sys.executable, files], env=variables, check=True)
    return files


class NativeFiles(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("Tokenmill has no editable install. See docs/packages.md.")
        if files := os.environ.get("TOKENMILL_WHEEL_FILES"):
            build_data["tag"] = os.environ["TOKENMILL_WHEEL_TAG"]
        else:
            files = str(build_files(Path(self.root)))
            build_data["infer_tag"] = True
        build_data["pure_python"] = False
        build_data["force_include"][str(Path(files, "tokenmill"))] = "tokenmill"
