"""Completing what is typed at the prompt. Only a plain path such as `order.lines[0]` is ever evaluated for it."""

from __future__ import annotations

import json
import keyword
import os
import re
from collections.abc import Iterable
from typing import NamedTuple

_PATH = r"""(?<![\w.)\]"'])[^\W\d]\w*(?:\.[^\W\d]\w*|\[(?:-?\d+|"[^"\\]*"|'[^'\\]*')\])*"""
_ITEM = re.compile(rf"""({_PATH})\[(["'])([^"']*)$""")
_ATTRIBUTE = re.compile(rf"({_PATH})\.(\w*)$")
_NAME = re.compile(r"""(?<![\w.)\]"'])(?:[^\W\d]\w*)?$""")
_LONGEST = 300  # Only so much of the text before the cursor is looked at.


class Gap(NamedTuple):
    """The unfinished word before the cursor. `owner` is the path that it belongs to, if any."""

    typed: str
    owner: str = ""
    quote: str = ""  # If the word is a key between brackets.

    def matches(self, names: Iterable[str]) -> list[str]:
        shows_private = bool(self.quote) or self.typed.startswith("_")
        found = (name for name in names if name.startswith(self.typed) and (shows_private or name[:1] != "_"))
        return list(dict.fromkeys(name for name in found if self.quote or not self.owner or name.isidentifier()))

    def filled(self, matches: list[str]) -> str:
        """What to put in place of the word: the one match, or as much as several have in common."""
        common = os.path.commonprefix(matches)  # noqa: RUF071
        if self.quote:
            escaped = json.dumps(common, ensure_ascii=False)[1:-1]
            if self.quote == "'":
                escaped = escaped.replace("'", "\\'")
            return f"{escaped}{self.quote}]" if len(matches) == 1 else escaped
        if len(matches) == 1 and (not common.isidentifier() or keyword.iskeyword(common)):
            return f"state[{json.dumps(common, ensure_ascii=False)}]"
        return common if common.isidentifier() else self.typed


def gap_in(text: str) -> Gap | None:
    """What can be completed at the end of this text."""
    text = text[-_LONGEST:]
    if found := _ITEM.search(text):
        return Gap(found[3], found[1], found[2])
    if found := _ATTRIBUTE.search(text):
        return Gap(found[2], found[1])
    found = _NAME.search(text)
    return Gap(found[0]) if found else None
