"""Sequences that only grow, of which a long run has one or more for each key, and nearly all are short.

The cycle collector walks every list again as the run grows, but it soon forgets a tuple of plain items.
So a history is a tuple for as long as that is cheap to copy.
"""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")

_LONGEST_TUPLE = 16


def extended(history: Sequence[T], item: T) -> Sequence[T]:
    """Return the history with the item at its end. Keep the result in place of the history that was given."""
    if isinstance(history, list):
        history.append(item)
        return history
    return (*history, item) if len(history) < _LONGEST_TUPLE else [*history, item]
