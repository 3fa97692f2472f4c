"""The Markdown pages, and their blocks of code."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str

    @property
    def name(self) -> str:
        """An identifier, such as `c_api_17`."""
        return f"{self.page.stem}_{self.line}".replace("-", "_")


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text()
    found = list(FENCED.finditer(text))
    assert text.count("```") == 2 * len(found), f"{page} has a block that cannot be read"
    return [
        Block(page, text.count("\n", 0, block.start(3)) + 1, block[2], textwrap.dedent(block[3]))
        for block in found
    ]


def blocks_in(language: str) -> list[Block]:
    return [block for page in PAGES for block in blocks_of(page) if block.language == language]


def prose_of(page: Path) -> str:
    return FENCED.sub("", page.read_text())
