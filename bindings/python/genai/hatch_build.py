"""Gives this package Tokenmill's version, and makes it need exactly that one."""

import re
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class VersionOfTokenmill(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        project = Path(self.root, "../../../CMakeLists.txt").read_text(encoding="utf-8")
        (version,) = re.findall(r"project\(tokenmill VERSION ([0-9.]+)", project)
        metadata.update(version=version, dependencies=[f"tokenmill=={version}"])
