"""Which old row each new row is.

Rows that have not moved are paired where they stand. Others are paired by a key column if there is one.
Failing that, they are lined up by the columns that were not rewritten. The same is then done for the rows that
are left, and last a removed row is paired with a similar one that took its place.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import compress, count, islice
from operator import ne
from typing import Any, NamedTuple

from queuety.values.comparing.grids import CLASS, Grid, sample_of
from queuety.values.comparing.matching import (
    UNMATCHED,
    Keys,
    count_paired,
    gaps,
    in_order,
    match,
    moved,
    runs,
    tell_rows_apart,
    unmatched_new,
    unmatched_old,
)
from queuety.values.comparing.moves import is_new_order, restore_moves, undo_doubtful_moves
from queuety.values.comparing.progress import report
from queuety.values.comparing.sides import BothKeys, Sides
from queuety.values.comparing.steady import steady_columns
from queuety.values.equality import equal
from queuety.values.families.tables import INDEX
from queuety.values.paths import Label, Name
from queuety.values.spelling import preview

CONTENT = Label("content")  # In place of a key column, this asks that no column be trusted as the key.
_KEY_NAME = re.compile(r"(?i:(.*[_ ])?(id|uuid|key))|.*[a-z](Id|ID)")
_FEWEST_ROWS = 4  # With fewer, any column is unique by chance.
_MANY_ROWS = 100
_MOST_TRIES = 2
_FEWEST_KEYS = 6  # Rows with fewer different keys line up by chance, unless they have enough different runs.
_FEWEST_RUNS = 10
_LOOK_AHEAD = 30  # Removed rows that an added one is compared with.
_MOST_COMPARISONS = 100_000  # Of cells, in the search for similar rows.
_WORD = re.compile(r"\w+")


class Pairing(NamedTuple):
    """`sources` has each new row's old row, or `UNMATCHED`. `key` is the column that they were paired by."""

    sources: Sequence[int]
    key: Name | None = None
    equal_columns: Sequence[Name] = ()  # Every pair is known to agree on these, except in the new rows `edited`.
    edited: Sequence[int] = ()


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


def is_poor_match(sides: Sides, paired: int) -> bool:
    """Whether so many rows of both sides found no partner that they may be the same rows, changed."""
    return paired < 0.8 * min(sides.old.rows, sides.new.rows)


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
        if sources and count_paired(sources) >= 0.8 * fewest and _mostly_agree(sides, sources):
            _pair_neighbours(sides, sources)
            return Pairing(sources, name)
    return None


def _may_be_key(sides: Sides, name: Name) -> bool:
    """Whether its first cells are distinct texts or whole numbers, which do more than number the rows."""
    first = [sides.new.columns[name][row] for row in range(min(sides.new.rows, 500))]
    if not set(map(type, first)) <= {str, int} or len(set(first)) < len(first):
        return False
    return not sides.numbers_rows(name)


def _mostly_agree(sides: Sides, sources: Sequence[int], least: float = 0.5) -> bool:
    rows = [row for row in sample_of(range(len(sources)), 20) if sources[row] != UNMATCHED]
    return sum(_similarity(sides, sources[row], row) for row in rows) >= least * len(rows)


def _by_content(sides: Sides) -> Pairing:
    names = _without_rewritten(sides, sides.names, range(sides.old.rows), range(sides.new.rows))
    sources = _line_up(sides, sides.row_keys(names)) if names else None
    if sources is None:
        names = sides.names
        sources = match(*sides.row_keys(names))
    doubtful = undo_doubtful_moves(sides, sources)
    if not _has_leftovers(sides, sources):
        return Pairing(sources, equal_columns=names)
    lined_up = sources.copy()
    equal_rows = count_paired(sources) if names == sides.names else 0
    _pair_edited(sides, sources, names)
    equal_rows += restore_moves(sides, sources, doubtful)
    paired = count_paired(sources)
    is_doubtful = paired == equal_rows or is_poor_match(sides, paired)
    if is_doubtful and _has_leftovers(sides, sources) and _is_simpler_in_place(sides, sources):
        return Pairing(range(len(sources)))
    _pair_neighbours(sides, sources)
    edited = [row for row in compress(count(), map(ne, lined_up, sources)) if sources[row] != UNMATCHED]
    return Pairing(sources, equal_columns=names, edited=edited)


def _without_rewritten(sides: Sides, names: list[Name], olds: Sequence[int], news: Sequence[int]) -> list[Name]:
    """The columns that are steady in these rows. There are none to try unless some other column was rewritten."""
    if len(names) < 2 or sides.new.rows < _FEWEST_ROWS:
        return []
    steady = steady_columns(sides, names, olds, news)
    return steady if len(steady) < len(names) else []


def _line_up(sides: Sides, keys: BothKeys) -> list[int] | None:
    """Pair the rows by keys that leave some columns out. None means that they could agree as well by chance."""
    if not _are_varied(keys[0]):
        return match(*keys) if tell_rows_apart(keys[0]) else None
    sources = match(*keys)
    is_convincing = not _has_leftovers(sides, sources) or len(in_order(sources)) >= 0.7 * min(map(len, keys))
    if is_convincing and _mostly_agree(sides, sources, 0.25):
        return sources
    return sources if tell_rows_apart(keys[0]) else None


def _pair_edited(sides: Sides, sources: list[int], names: list[Name]) -> None:
    """Pair the rows that these columns left over, without the columns that were rewritten in just those rows."""
    for _ in range(_MOST_TRIES):
        if not _has_leftovers(sides, sources):
            return
        olds = unmatched_old(sources, sides.old.rows)
        news = unmatched_new(sources)
        names = _without_rewritten(sides, names, olds, news)
        if not names:
            return
        keys = sides.row_keys(names)
        if not (_are_varied(keys[0]) or tell_rows_apart(keys[0])):
            return
        _pair_in_gaps(sources, keys, olds, news)
        if _has_leftovers(sides, sources) and tell_rows_apart(keys[0]):
            _pair_moved(sides, sources, keys)
        # An edited row may have been taken for a twin elsewhere, which makes rows seem to have moved.
        moves = len(moved(sources))
        if moves and (afresh := _line_up(sides, keys)) and len(moved(afresh)) < moves:
            sources[:] = afresh
        if moves:
            undo_doubtful_moves(sides, sources)


def _pair_moved(sides: Sides, sources: list[int], keys: BothKeys) -> None:
    """Pair the leftover rows that have equal keys wherever they stand, if that amounts to a new order."""
    old_keys, new_keys = keys
    olds = unmatched_old(sources, len(old_keys))
    news = unmatched_new(sources)
    trial = sources.copy()
    _add_pairs(trial, olds, news, match([old_keys[row] for row in olds], [new_keys[row] for row in news]))
    if is_new_order(sides, trial, len(moved(trial))):
        sources[:] = trial


def _pair_in_gaps(sources: list[int], keys: BothKeys, olds: list[int], news: list[int]) -> None:
    """Pair those of these rows that have equal keys, and stand between the same two paired rows."""
    old_keys, new_keys = keys
    new_fences = in_order(sources)
    old_fences = [sources[row] for row in new_fences]
    found = match(
        [(bisect_left(old_fences, row), old_keys[row]) for row in olds],
        [(bisect_left(new_fences, row), new_keys[row]) for row in news],
    )
    _add_pairs(sources, olds, news, found)


def _add_pairs(sources: list[int], olds: list[int], news: list[int], found: list[int]) -> None:
    """`found` has, for each of `news`, a position in `olds`."""
    for row, position in zip(news, found, strict=True):
        if position != UNMATCHED:
            sources[row] = olds[position]


def _are_varied(keys: Keys) -> bool:
    """Whether their order says anything. The roles in a chat, which take turns, fit any other chat."""
    if len(set(keys[:_MANY_ROWS])) >= _FEWEST_KEYS:  # The first few usually settle it.
        return True
    return len(set(keys)) >= _FEWEST_KEYS or len(set(runs(keys))) >= _FEWEST_RUNS


def _is_simpler_in_place(sides: Sides, sources: list[int]) -> bool:
    """When every number is doubled, some turn up elsewhere by chance."""
    if sides.old.rows != sides.new.rows:
        return False
    in_place = sum(map(ne, *sides.row_keys(sides.names)))
    edits = 2 * (len(sources) - len(in_order(sources)))
    return in_place < edits or (in_place == edits and _is_numeric(sides))


def _has_leftovers(sides: Sides, sources: list[int]) -> bool:
    """Whether both sides have rows that are not yet paired."""
    added = sources.count(UNMATCHED)
    return added > 0 and len(sources) - added < sides.old.rows


def _is_numeric(sides: Sides) -> bool:
    return all(type(sides.new.columns[name][0]) in (int, float) for name in sides.names)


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
