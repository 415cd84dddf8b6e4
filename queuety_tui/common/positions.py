"""Looking things up in sorted sequences."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T", int, str)


def holds(items: Sequence[T], item: T) -> bool:
    index = bisect_left(items, item)
    return index < len(items) and items[index] == item


def next_index(rows: Sequence[int], here: int, direction: int) -> int:
    """Return the index of the row that comes after `here`, or before it, going round at the end.

    With a direction of 0, `here` itself counts as the next.
    """
    index = bisect_right(rows, here) if direction > 0 else bisect_left(rows, here) + direction
    return index % max(1, len(rows))
