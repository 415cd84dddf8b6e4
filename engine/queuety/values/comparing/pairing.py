"""Which old row each new row is.

Rows that have not moved are paired where they stand. Others are paired by a key column if there is one.
Failing that, equal rows are paired first, then rows that agree on the columns that tell rows apart, and
last a removed row with a similar one that took its place.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import ne
from typing import Any, NamedTuple

from queuety.values.comparing.grids import CLASS, Grid, sample_of
from queuety.values.comparing.matching import (
    UNMATCHED,
    gaps,
    in_order,
    match,
    unmatched_new,
    unmatched_old,
)
from queuety.values.comparing.progress import report
from queuety.values.comparing.sides import Sides
from queuety.values.equality import equal
from queuety.values.families.tables import INDEX
from queuety.values.paths import Label, Name
from queuety.values.spelling import preview

CONTENT = Label("content")  # In place of a key column, this asks that no column be trusted as the key.
_KEY_NAME = re.compile(r"(?i:(.*[_ ])?(id|uuid|key))|.*[a-z](Id|ID)")
_FEWEST_ROWS = 4  # With fewer, any column is unique by chance.
_MANY_ROWS = 100
_MOST_TRIES = 2
_LOOK_AHEAD = 30  # Removed rows that an added one is compared with.
_MOST_COMPARISONS = 100_000  # Of cells, in the search for similar rows.
_WORD = re.compile(r"\w+")


class Pairing(NamedTuple):
    """`sources` has each new row's old row, or `UNMATCHED`. `key` is the column that they were paired by."""

    sources: Sequence[int]
    key: Name | None = None


def pair_rows(sides: Sides, key: Name | None) -> Pairing:
    """`key` is the user's choice. It is passed over unless both sides have it, and it is unique in both."""
    old, new = sides.old, sides.new
    if not old.rows or not new.rows:
        return Pairing([UNMATCHED] * new.rows)
    has_key = key in sides.names or (key == INDEX and new.kind == "table")
    if key is not None and has_key and (sources := sides.match_unique(key)) is not None:
        return Pairing(sources, key)
    if sides.share_no_column:  # As after a pivot. Only their labels could say that these are the same rows.
        has_same_labels = old.index and new.index and sides.is_identical(INDEX)
        return Pairing(range(new.rows) if has_same_labels else [UNMATCHED] * new.rows)
    if old.rows == new.rows and _stand_still(sides):
        return Pairing(range(new.rows))
    if key != CONTENT and (pairing := _by_key(sides) or _by_unique_column(sides)):
        return pairing
    return _by_content(sides)


def _stand_still(sides: Sides) -> bool:
    """Whether most of the columns that vary are as they were, and the rest were not just shuffled."""
    changed = [name for name in sides.names if not sides.is_identical(name)]
    if not changed:
        return True
    steady = sum(_varies(sides.new, name) for name in sides.names if name not in changed)
    return steady > len(changed) and not all(map(sides.is_permuted, changed))


def _varies(grid: Grid, name: Name) -> bool:
    cells = grid.columns[name]
    return any(not equal(cells[row], cells[0]) for row in sample_of(range(grid.rows), 12))


def _by_key(sides: Sides) -> Pairing | None:
    """By the row labels that pandas kept, or by a column that is named as a key."""
    names: list[Name] = [INDEX] if sides.new.index else []
    names += [name for name in sides.names if isinstance(name, str) and _KEY_NAME.fullmatch(name)]
    for name in names:
        report("Matching the rows")
        sources = sides.match_unique(name)
        if sources is None or max(sources) == UNMATCHED:
            continue
        if name == INDEX and not _mostly_agree(sides, sources):  # Labels can be given out afresh.
            continue
        if sides.old.rows == sides.new.rows and len(lost := unmatched_new(sources)) == 1:
            others = (source == row for row, source in enumerate(sources) if row != lost[0])
            if all(others):  # One row's key was edited.
                return Pairing(range(sides.new.rows))
        return Pairing(sources, name)
    return None


def _by_unique_column(sides: Sides) -> Pairing | None:
    """Among many rows, a column that is unique is a key, whatever its name. This spares reading all the others."""
    fewest = min(sides.old.rows, sides.new.rows)
    if fewest < _MANY_ROWS or len(sides.names) < 2:
        return None
    for name in islice((name for name in sides.names if _may_be_key(sides, name)), _MOST_TRIES):
        report("Matching the rows")
        sources = sides.match_unique(name)
        if sources and len(sources) - sources.count(UNMATCHED) >= 0.8 * fewest and _mostly_agree(sides, sources):
            _pair_neighbours(sides, sources)
            return Pairing(sources, name)
    return None


def _may_be_key(sides: Sides, name: Name) -> bool:
    """Whether its first cells are distinct texts or whole numbers, which do more than number the rows."""
    first = [sides.new.columns[name][row] for row in range(min(sides.new.rows, 500))]
    if not set(map(type, first)) <= {str, int} or len(set(first)) < len(first):
        return False
    return not (_numbers_rows(sides.old, name) and _numbers_rows(sides.new, name))


def _mostly_agree(sides: Sides, sources: Sequence[int]) -> bool:
    rows = [row for row in sample_of(range(len(sources)), 20) if sources[row] != UNMATCHED]
    return sum(_similarity(sides, sources[row], row) for row in rows) >= len(rows) / 2


def _by_content(sides: Sides) -> Pairing:
    old_keys, new_keys = sides.row_keys(sides.names)
    sources = match(old_keys, new_keys)
    if _has_leftovers(sides, sources) and len(sides.names) > 1 and len(sources) >= _FEWEST_ROWS:
        report("Matching the changed rows")
        matched = len(sources) - sources.count(UNMATCHED)
        _pair_by_identity(sides, sources)
        if len(sources) - sources.count(UNMATCHED) > matched:
            _pair_neighbours(sides, sources)
            return Pairing(sources)
    if not _has_leftovers(sides, sources):
        return Pairing(sources)
    if len(old_keys) == len(new_keys):
        # When every number is doubled, some turn up elsewhere by chance.
        in_place = sum(map(ne, old_keys, new_keys))
        edits = 2 * (len(sources) - len(in_order(sources)))
        if in_place < edits or (in_place == edits and _is_numeric(sides)):
            return Pairing(range(len(sources)))
    _pair_neighbours(sides, sources)
    return Pairing(sources)


def _has_leftovers(sides: Sides, sources: list[int]) -> bool:
    """Whether both sides have rows that are not yet paired."""
    added = sources.count(UNMATCHED)
    return added > 0 and len(sources) - added < sides.old.rows


def _is_numeric(sides: Sides) -> bool:
    return all(type(sides.new.columns[name][0]) in (int, float) for name in sides.names)


def _pair_by_identity(sides: Sides, sources: list[int]) -> None:
    """Pair the rows that are left by the columns whose cells survive, if those are enough to tell rows apart."""
    olds = unmatched_old(sources, sides.old.rows)
    news = unmatched_new(sources)
    surviving = [name for name in sides.names if _survives(sides, name, olds, news)]
    choices = [[name] for name in surviving if _is_unique(sides, name)][:1]
    if 0 < len(surviving) < len(sides.names):
        choices.append(surviving)
    for names in choices:
        old_keys, new_keys = sides.row_keys(names)
        if len(set(old_keys)) >= 0.9 * len(old_keys):
            found = match([old_keys[row] for row in olds], [new_keys[row] for row in news])
            for row, source in zip(news, found, strict=True):
                if source != UNMATCHED:
                    sources[row] = olds[source]
            return


def _survives(sides: Sides, name: Name, olds: list[int], news: list[int]) -> bool:
    """Whether most of the cells of the side with fewer rows left are among the other side's."""
    old_keys, new_keys = sides.keys(name)
    if len(olds) < len(news):
        olds, news = news, olds
        old_keys, new_keys = new_keys, old_keys
    known = set(map(old_keys.__getitem__, olds))
    sample = sample_of(news)
    return sum(new_keys[row] in known for row in sample) >= 0.8 * len(sample)


def _is_unique(sides: Sides, name: Name) -> bool:
    """A column that merely numbers the rows on both sides does not count."""
    if any(len(set(keys[:100])) < len(keys[:100]) or len(set(keys)) < len(keys) for keys in sides.keys(name)):
        return False
    return not (_numbers_rows(sides.old, name) and _numbers_rows(sides.new, name))


def _numbers_rows(grid: Grid, name: Name) -> bool:
    cells = grid.columns[name]
    return (
        type(cells[0]) is int
        and cells[0] in (0, 1)
        and all(cells[row] == cells[0] + row for row in sample_of(range(grid.rows), 20))
    )


def _pair_neighbours(sides: Sides, sources: list[int]) -> None:
    """Where rows were removed and others added in the same place, take them for edits."""
    if not _has_leftovers(sides, sources):
        return
    left = set(unmatched_old(sources, sides.old.rows))
    comparisons = _MOST_COMPARISONS
    for old_gap, new_gap in list(gaps(sources, sides.old.rows)):
        olds = [row for row in old_gap if row in left]
        news = [row for row in new_gap if sources[row] == UNMATCHED]
        if len(olds) == len(news):
            for source, row in zip(olds, news, strict=True):
                sources[row] = source
            continue
        start = 0
        for position, row in enumerate(news):
            candidates = olds[start : start + _LOOK_AHEAD]
            comparisons -= 2 * len(candidates) * len(sides.names)
            if not candidates or comparisons < 0:
                break
            scores = [_similarity(sides, source, row) for source in candidates]
            best = scores.index(max(scores))
            rivals = news[position + 1 : position + 1 + _LOOK_AHEAD]
            if scores[best] > 0.5 and all(
                _similarity(sides, candidates[best], rival) <= scores[best] for rival in rivals
            ):
                sources[row] = candidates[best]
                start += best + 1


def _similarity(sides: Sides, source: int, row: int) -> float:
    """From 0 to 1. A long cell weighs more, since a message is its text much more than its role."""
    total = 0.0
    shared = 0.0
    for name in islice((name for name in sides.names if name != CLASS), 50):
        old, new = sides.old.columns[name][source], sides.new.columns[name][row]
        before, after = set(_words(old)), set(_words(new))
        weight = max(1, len(before), len(after))
        total += weight
        shared += weight if equal(old, new) else len(before & after)
    return shared / total if total else 0.0


def _words(cell: Any) -> Iterator[str]:
    if type(cell) in (int, float, bool):
        return iter([repr(cell)])
    text = cell[:2000] if type(cell) is str else preview(cell, 2000)
    return iter(_WORD.findall(text.casefold()))
