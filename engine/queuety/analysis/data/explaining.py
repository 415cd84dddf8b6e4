"""Which column explains why rows went or were repeated, such as the key of a join. It needs only the two tables."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from queuety.comparing import RowChanges, Sides
from queuety.values import INDEX, Name

_FEWEST_REMOVED = 4  # Fewer rows have something in common by chance.
_LEAST_REPEATS = 0.1  # A column in which a smaller share of the rows repeat a value is nearly unique.
_MOST_CHANCE = 1 / 16


class Explanation(NamedTuple):
    """Every old row with certain values in this column was removed, or else repeated. `rows` has one for each value."""

    column: Name
    rows: Sequence[int]
    is_repeated: bool


def explain_rows(changes: RowChanges) -> Explanation | None:
    """Of the columns that explain the change, return the one that does so with the fewest values."""
    sides = changes.sides
    alignment = changes.alignment
    found = []
    for name in [INDEX, *sides.names] if sides.new.index else sides.names:
        if rows := _lost_values(sides, name, alignment.removed, alignment.kept_old):
            found.append(Explanation(name, rows, is_repeated=False))
        elif alignment.added and changes.added_columns and (rows := _repeated_values(sides, name)):
            found.append(Explanation(name, rows, is_repeated=True))
        sides.forget_keys()
    return min(found, key=lambda each: len(each.rows), default=None)


def _repeated_values(sides: Sides, name: Name) -> list[int]:
    """Return an old row for each value whose rows were all repeated, if no other value has gained a row."""
    old_keys, new_keys = sides.keys(name)
    before, after = Counter(old_keys), Counter(new_keys)
    repeated = after - before
    if not all(before[key] and extra % before[key] == 0 for key, extra in repeated.items()):
        return []
    return list({key: row for row, key in enumerate(old_keys) if key in repeated}.values())


def _lost_values(sides: Sides, name: Name, removed: Sequence[int], kept: Sequence[int]) -> list[int]:
    """Return a removed row for each of their values, if no row that stays has one and that is no accident."""
    if len(removed) < _FEWEST_REMOVED or not kept:
        return []
    # Samples rule out most columns, which spares reading the whole of each.
    some_removed, some_kept = _sample(removed), _sample(kept)
    some, _ = sides.keys_at(name, [*some_removed, *some_kept], ())
    if len(set(some)) == len(some) or not set(some[: len(some_removed)]).isdisjoint(some[len(some_removed) :]):
        return []
    old_keys, new_keys = sides.keys(name)
    lost = {old_keys[row]: row for row in removed}
    left = {old_keys[row] for row in kept}
    repeats = max(1 - len(lost) / len(removed), 1 - len(left) / len(kept))
    chance = (1 - repeats) ** len(removed)  # That rows which are picked at random share no value with the rest.
    if repeats < _LEAST_REPEATS or chance > _MOST_CHANCE:
        return []
    return list(lost.values()) if left.isdisjoint(lost) and lost.keys().isdisjoint(new_keys) else []


def _sample(rows: Sequence[int]) -> Sequence[int]:
    """If a tenth of the rows were repeats, a sample of this size would have about ten."""
    most = 10 * math.isqrt(len(rows))
    return rows if len(rows) <= most else random.Random(0).sample(rows, most)
