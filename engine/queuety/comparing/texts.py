"""Which words of a text have changed."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from queuety.comparing.matching import in_order, match

# A number is one word with its fraction. A longer run of letters is a digest, or a script with no spaces.
_TOKEN = re.compile(r"\d{1,24}\.\d{1,24}|\w{1,24}|\s+|.")
_MOST_CHARACTERS = 400_000  # A longer run of changed lines is not compared word by word.


class Piece(NamedTuple):
    """Some text that both sides have, or that was added or removed."""

    mark: Literal[" ", "+", "-"]
    text: str


def text_changes(old: str, new: str) -> list[Piece]:
    """Both texts as one. Without its added pieces it is the old text, and without its removed ones the new."""
    stretches: list[tuple[str, str]] = []
    for before, after in _stretches(old.splitlines(keepends=True), new.splitlines(keepends=True)):
        if before == after or len(before) + len(after) > _MOST_CHARACTERS:
            stretches.append((before, after))
        else:
            stretches += _joined(list(_stretches(_TOKEN.findall(before), _TOKEN.findall(after))))
    pieces = []
    for is_same, group in groupby(stretches, lambda stretch: stretch[0] == stretch[1]):
        before, after = map("".join, zip(*group, strict=True))
        pieces += [Piece(" ", before)] if is_same else [Piece("-", before), Piece("+", after)]
    return [piece for piece in pieces if piece.text]


def _stretches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each token that both have, and what each has in between."""
    sources = match(old, new)
    old_start = new_start = 0
    for position in in_order(sources):
        source = sources[position]
        if source > old_start or position > new_start:
            yield "".join(old[old_start:source]), "".join(new[new_start:position])
        yield old[source], new[position]
        old_start = source + 1
        new_start = position + 1
    yield "".join(old[old_start:]), "".join(new[new_start:])


def _joined(stretches: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Changed words with only a space between them read best as one change."""
    for position, (before, after) in enumerate(stretches):
        neighbours = stretches[max(0, position - 1) : position + 2 : 2]
        if position and before == after == " " and all(one != other for one, other in neighbours):
            yield before, ""
            yield "", after
        else:
            yield before, after
