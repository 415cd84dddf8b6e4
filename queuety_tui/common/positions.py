"""Looking things up in sorted sequences, and in texts."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

T = TypeVar("T", int, str)


class Occurrence(NamedTuple):
    """One match of a search, by how many come before it, so that another spelling of the value can find it too."""

    pattern: re.Pattern[str]
    earlier: int

    def start_in(self, text: str) -> int | None:
        """Where it begins in a text. If that has too few matches, the last one stands in."""
        starts = [found.start() for found in islice(self.pattern.finditer(text), self.earlier + 1)]
        return starts[-1] if starts else None


def holds(items: Sequence[T], item: T) -> bool:
    index = bisect_left(items, item)
    return index < len(items) and items[index] == item


def next_index(rows: Sequence[int], here: int, direction: int) -> int:
    """Return the index of the row that comes after `here`, or before it, going round at the end.

    With a direction of 0, `here` itself counts as the next.
    """
    index = bisect_right(rows, here) if direction > 0 else bisect_left(rows, here) + direction
    return index % max(1, len(rows))
