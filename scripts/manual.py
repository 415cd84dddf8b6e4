"""The manual's pages and their examples, for the tests and the pictures that are made from them.

A block with `title="NAME"` after its language is a file of that name. A `diff` block changes that file.
"""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"

FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    language: str
    file: str
    text: str

    def save(self, folder: Path) -> None:
        path = folder / self.file
        text = self._apply(path.read_text(encoding="utf-8")) if self.language == "diff" else self.text
        path.write_text(text, encoding="utf-8")

    def _apply(self, source: str) -> str:
        lines = self.text.splitlines(keepends=True)
        old = "".join(line[1:] for line in lines if not line.startswith("+"))
        new = "".join(line[1:] for line in lines if not line.startswith("-"))
        if source.count(old) != 1:
            raise ValueError(f"{self.file} does not have these lines exactly once:\n{old}")
        return source.replace(old, new)


def blocks(page: Path) -> list[Block]:
    return [Block(*found) for found in FENCE.findall(page.read_text(encoding="utf-8"))]


def set_up_tutorial(folder: Path) -> Block:
    """Write the tutorial's files as they are when the debugger opens, and return the fix that is still to be made."""
    *files, fix = [block for block in blocks(TUTORIAL) if block.file]
    for block in files:
        block.save(folder)
    return fix
