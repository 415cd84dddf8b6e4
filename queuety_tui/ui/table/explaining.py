"""Which column explains why rows were removed, such as the key that a join did not find."""

import math
import random
from collections.abc import Sequence

from queuety import comparing
from queuety.comparing import Cells

_FEWEST_REMOVED = 4  # Fewer rows have something in common by chance.
_LEAST_REPEATS = 0.1  # A column in which a smaller share of the rows repeat a value is nearly unique.
_MOST_CHANCE = 1 / 16


def count_lost_values(old: Cells, new: Cells, removed: Sequence[int], kept: Sequence[int]) -> int | None:
    """How many values the removed rows have here, if no row that stays has one and that is no accident.

    `removed` and `kept` are old rows. None means that the column explains nothing.
    """
    if len(removed) < _FEWEST_REMOVED or not kept:
        return None
    # Samples rule out most columns, which spares reading the whole of each.
    some_removed = _sample(removed)
    some_kept = _sample(kept)
    if not _are_apart(old, some_removed, some_kept):
        return None
    if _distinct(old, some_removed) == len(some_removed) and _distinct(old, some_kept) == len(some_kept):
        return None
    lost = _distinct(old, removed)
    left = _distinct(old, kept)
    repeats = max(1 - lost / len(removed), 1 - left / len(kept))
    chance = (1 - repeats) ** len(removed)  # That rows which are picked at random share no value with the rest.
    if repeats < _LEAST_REPEATS or chance > _MOST_CHANCE or lost + left != _distinct(old, [*removed, *kept]):
        return None
    return None if _has_any(new, old, removed) else lost


def _sample(rows: Sequence[int]) -> Sequence[int]:
    """If a tenth of the rows were repeats, a sample of this size would have about ten."""
    most = 10 * math.isqrt(len(rows))
    return rows if len(rows) <= most else random.Random(0).sample(rows, most)


def _are_apart(cells: Cells, some: Sequence[int], others: Sequence[int]) -> bool:
    return _distinct(cells, some) + _distinct(cells, others) == _distinct(cells, [*some, *others])


def _distinct(cells: Cells, rows: Sequence[int]) -> int:
    if cells.arrow is not None:
        return len(cells.arrow.take(comparing.arrow_rows(rows)).unique())
    return len(set(comparing.content_keys(cells.take(rows))))


def _has_any(new: Cells, old: Cells, rows: Sequence[int]) -> bool:
    """Whether a new cell has the value of one of these old rows, as an added or an edited one may."""
    if old.arrow is not None and new.arrow is not None and old.arrow.type == new.arrow.type:
        import pyarrow.compute

        return bool(pyarrow.compute.is_in(new.arrow, old.arrow.take(comparing.arrow_rows(rows))).true_count)
    keys = comparing.content_keys(old.take(rows) + new.values)
    return not set(keys[: len(rows)]).isdisjoint(keys[len(rows) :])
