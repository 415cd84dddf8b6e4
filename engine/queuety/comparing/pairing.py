"""Which old row each new row is, and which old column a renamed one is.

Rows that have not moved are paired where they stand, and others by a key column if there is one. Failing that, there
are three steps: choose the columns that were not rewritten, match the rows by those, and pair what is left in each gap.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import compress, count, islice
from operator import ne
from typing import Any, NamedTuple

from queuety.comparing.grids import CLASS, Cells, Grid, sample_of
from queuety.comparing.matching import (
    UNMATCHED,
    Keys,
    are_distinct,
    count_paired,
    gaps,
    in_order,
    match,
    moved,
    runs,
    unmatched_new,
    unmatched_old,
)
from queuety.comparing.sides import Sides, report
from queuety.values.equality import equal
from queuety.values.families.tables import INDEX
from queuety.values.paths import Label, Name
from queuety.values.spelling import preview

CONTENT = Label("content")  # In place of a key column, this asks that no column be trusted as the key.
_KEY_NAME = re.compile(r"(?i:(.*[_ ])?(id|uuid|key))|.*[a-z](Id|ID)")
_FEWEST_ROWS = 4  # With fewer, any column is unique by chance.
_MANY_ROWS = 100
_MOST_KEYS_TRIED = 2
_MOST_FIRST_COLUMNS = 3
_SAMPLE_ROWS = 2000
_FEW_LEFT_SHARE = 0.002  # So few unpaired rows are not worth a second match. Their neighbours place them.
_NEW_ORDER_SHARE = 0.3  # If so many of the paired rows have moved, that is no accident.
_NEW_ORDER_ROWS = 4  # Nor is it for this many, if no row is left over.
_FEWEST_KEYS = 6  # Rows with fewer different keys line up by chance, unless they have enough different runs.
_FEWEST_RUNS = 10
_LOOK_AHEAD = 30  # Removed rows that an added one is compared with.
_MOST_COMPARISONS = 100_000  # Of cells, in the search for similar rows.
_NOT_SPELLING = re.compile(r"[\s_.-]")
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
    if old.rows == new.rows and _rows_kept_their_positions(sides):
        return Pairing(range(new.rows))
    if key != CONTENT and (pairing := _by_key(sides) or _by_unique_column(sides)):
        return pairing
    return _by_content(sides)


def pair_by_sorting(sides: Sides, names: list[Name]) -> list[int]:
    """Pair as many rows of each side in the order of these columns. Floats count last, since they may be inexact."""
    floats = [name for name in names if _holds_floats(sides.old.cells(name)) and _holds_floats(sides.new.cells(name))]
    exact = [name for name in names if name not in floats]
    ranks: dict[Hashable, int] = {}
    orders = []
    for side, grid in enumerate((sides.old, sides.new)):
        columns = [
            [cell if type(cell) is float and cell == cell else math.inf for cell in grid.cells(name).values]
            for name in floats
        ]
        if exact:
            columns.insert(0, [ranks.setdefault(key, len(ranks)) for key in sides.row_keys(exact)[side]])
        rows = list(zip(*columns, strict=True))
        orders.append(sorted(range(grid.rows), key=rows.__getitem__))
    return [source for _, source in sorted(zip(orders[1], orders[0], strict=True))]


def _holds_floats(cells: Cells) -> bool:
    return any(type(cell) is float for cell in cells.take(sample_of(range(cells.rows))))


def find_renames(old: Grid, new: Grid) -> dict[Name, Name]:
    """Return each renamed column's old name, by its new one.

    It has the same cells, or a name that is only spelled otherwise, or the same place among columns that were renamed.
    """
    gone = [name for name in old.columns if name not in new.columns]
    come = [name for name in new.columns if name not in old.columns]
    if not gone or not come or new.kind not in ("table", "dicts") or not _have_whole_columns(old, new):
        return {}
    renames: dict[Name, Name] = {}

    def pair_by(mark: Callable[[Grid, Name], Hashable], confirm: Callable[[Name, Name], bool]) -> None:
        waiting: dict[Hashable, list[Name]] = {}
        for name in gone:
            waiting.setdefault(mark(old, name), []).append(name)
        for name in come.copy():
            for source in waiting.get(mark(new, name), ()):
                if source in gone and confirm(source, name):
                    renames[name] = source
                    gone.remove(source)
                    come.remove(name)
                    break

    def is_identical(source: Name, name: Name) -> bool:
        return Sides(replace(old, columns={name: old.columns[source]}), new).is_identical(name)

    pair_by(lambda _, name: _NOT_SPELLING.sub("", str(name)).casefold(), lambda *_: True)
    if old.rows == new.rows > 0:
        rows = sample_of(range(new.rows), 5)
        pair_by(lambda grid, name: preview(grid.columns[name].unmasked().take(rows), 200), is_identical)
        if len(old.columns) == len(new.columns) and len(renames) > len(come):
            pair_by(lambda grid, name: list(grid.columns).index(name), lambda *_: True)
    return {name: renames[name] for name in new.columns if name in renames}


def _have_whole_columns(old: Grid, new: Grid) -> bool:
    """Whether each list has several records, all with the same fields as far as a sample shows."""
    return all(
        grid.rows > 1 and len(grid.items[row]) == len(grid.columns)
        for grid in (old, new)
        if grid.items is not None
        for row in sample_of(range(grid.rows))
    )


def is_poor_match(sides: Sides, paired: int) -> bool:
    """Whether so many rows of both sides found no partner that they may be the same rows, changed."""
    return paired < 0.8 * min(sides.old.rows, sides.new.rows)


def _rows_kept_their_positions(sides: Sides) -> bool:
    """Whether most of the columns that vary are as they were, and the rest were not just shuffled."""
    changed = [name for name in sides.names if not sides.is_identical(name)]
    if not changed:
        return True
    unchanged = sum(_varies(sides.new, name) for name in sides.names if name not in changed)
    return unchanged > len(changed) and not all(map(sides.is_permuted, changed))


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
        if name != INDEX and sides.numbers_rows(name) and (pairing := _despite_renumbering(sides, sources)):
            return pairing
        if sides.old.rows == sides.new.rows and len(lost := unmatched_new(sources)) == 1:
            others = (source == row for row, source in enumerate(sources) if row != lost[0])
            if all(others):  # One row's key was edited.
                return Pairing(range(sides.new.rows))
        return Pairing(sources, name)
    return None


def _despite_renumbering(sides: Sides, by_number: list[int]) -> Pairing | None:
    """Numbers can be given out afresh. A unique text that finds every row, and finds it elsewhere, shows that."""
    texts = (name for name in sides.names if type(sides.new.columns[name][0]) is str and _may_be_key(sides, name))
    for name in islice(texts, _MOST_KEYS_TRIED):
        sources = sides.match_unique(name)
        if sources and count_paired(sources) == min(sides.old.rows, sides.new.rows):
            return None if sources == by_number else Pairing(sources, name)
    return None


def _by_unique_column(sides: Sides) -> Pairing | None:
    """Among many rows, a column that is unique is a key, whatever its name. This spares reading all the others."""
    fewest = min(sides.old.rows, sides.new.rows)
    if fewest < _MANY_ROWS or len(sides.names) < 2:
        return None
    for name in islice((name for name in sides.names if _may_be_key(sides, name)), _MOST_KEYS_TRIED):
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
    all_olds, all_news = range(sides.old.rows), range(sides.new.rows)
    names = _unchanged_columns(sides, sides.names, all_olds, all_news)
    sources = match(*sides.row_keys(names))
    if names != sides.names and not _is_convincing(sides, sources, names):
        names = sides.names
        sources = match(*sides.row_keys(names))
    doubtful = _unpair_doubtful_moves(sides, sources)
    if not _has_leftovers(sides, sources):
        return Pairing(sources, equal_columns=names)

    matched = sources.copy()
    equal_rows = count_paired(sources) if names == sides.names else 0
    _pair_edited(sides, sources, names)
    equal_rows += _pair_equal_moves(sides, sources, doubtful)
    paired = count_paired(sources)
    is_doubtful = paired == equal_rows or is_poor_match(sides, paired)
    if is_doubtful and _has_leftovers(sides, sources) and _is_simpler_in_place(sides, sources):
        return Pairing(all_news)
    _pair_neighbours(sides, sources)
    edited = [row for row in compress(count(), map(ne, matched, sources)) if sources[row] != UNMATCHED]
    return Pairing(sources, equal_columns=names, edited=edited)


# Choosing the columns


def _unchanged_columns(sides: Sides, names: list[Name], olds: Sequence[int], news: Sequence[int]) -> list[Name]:
    """The columns on which most of these rows agree with some row of the other side. With none, it is all of them.

    A rewritten column can hold much the same values as before, and would shut the others out. So a few are each
    tried as the first.
    """
    if len(names) < 2 or sides.new.rows < _FEWEST_ROWS:
        return names
    report("Looking for rewritten columns")
    is_sample = max(len(olds), len(news)) > _SAMPLE_ROWS
    if is_sample:
        olds, news = _comparable_samples(sides, names, olds, news)
    keys = {name: sides.keys_at(name, olds, news) for name in names}

    def agreement(chosen: list[Name]) -> float:
        before, after = (Counter(zip(*(keys[name][side] for name in chosen), strict=True)) for side in (0, 1))
        return (before & after).total() / max(1, min(len(olds), len(news)))

    candidates = [name for name in names if agreement([name]) >= 0.5]
    # A column that merely numbers the rows tells nothing about them.
    candidates.sort(key=lambda name: 0 if sides.numbers_rows(name) else -min(map(len, map(set, keys[name]))))
    choices = []
    for first in candidates[:_MOST_FIRST_COLUMNS]:
        chosen = [first]
        for name in candidates:
            if name != first and agreement([*chosen, name]) >= 0.5:
                chosen.append(name)
        choices.append(chosen)
        if len(chosen) == len(candidates):
            break
    best = max(choices, key=lambda chosen: agreement(chosen) * len(chosen), default=names)
    if is_sample and len(best) > 2 and agreement(best) < 0.99:
        # Many rows match far sooner without a column that was rewritten in part, if it alone keeps them from agreeing.
        without_one = ([name for name in best if name != other] for other in reversed(best))
        best = next((chosen for chosen in without_one if agreement(chosen) == 1), best)
    return [name for name in names if name in best]


def _comparable_samples(
    sides: Sides, names: list[Name], olds: Sequence[int], news: Sequence[int]
) -> tuple[Sequence[int], Sequence[int]]:
    """Some rows of each side, such that a row's counterpart is likely to be among them too.

    They are the rows that have certain cells in the most varied column that both sides still share.
    """

    def shared_cells(name: Name) -> int:
        before, after = sides.keys_at(name, sample_of(olds, _SAMPLE_ROWS), sample_of(news, _SAMPLE_ROWS))
        return 0 if sides.numbers_rows(name) else len(set(before) & set(after))

    before, after = sides.keys_at(max(names, key=shared_cells), olds, news)
    every = max(len(olds), len(news)) // _SAMPLE_ROWS
    wanted = set(list(dict.fromkeys(before))[::every])
    return list(compress(olds, map(wanted.__contains__, before))), list(compress(news, map(wanted.__contains__, after)))


def _is_convincing(sides: Sides, sources: list[int], names: list[Name]) -> bool:
    """Whether a match by only some of the columns is better than chance would give."""
    old_keys, new_keys = sides.row_keys(names)
    if are_distinct(old_keys):
        return True
    keeps_order = len(in_order(sources)) >= 0.7 * min(len(old_keys), len(new_keys))
    fits = keeps_order or not _has_leftovers(sides, sources)
    return fits and _are_varied(old_keys) and _mostly_agree(sides, sources, 0.25)


def _are_varied(keys: Keys) -> bool:
    """Whether their order says anything. The roles in a chat, which take turns, fit any other chat."""
    return len(set(keys)) >= _FEWEST_KEYS or len(set(runs(keys))) >= _FEWEST_RUNS


# Rows that seem to have moved. An inserted row may well resemble one that was dropped elsewhere, so a few rows count
# as moved only on good evidence, and otherwise as removed in one place and added in another, which is true either way.


def _unpair_doubtful_moves(sides: Sides, sources: list[int]) -> dict[int, int]:
    """Unpair the rows that seem to have moved, unless they make a new order. Returns the old row that each had."""
    rows = moved(sources)
    paired = count_paired(sources)
    is_all_paired = paired == sides.old.rows == sides.new.rows
    if len(rows) >= _NEW_ORDER_SHARE * paired or (is_all_paired and len(rows) >= _NEW_ORDER_ROWS):
        return {}
    unpaired = {row: sources[row] for row in rows}
    for row in rows:
        sources[row] = UNMATCHED
    return unpaired


def _pair_equal_moves(sides: Sides, sources: list[int], doubtful: dict[int, int]) -> int:
    """Pair again those that found no other partner, and are equal in every column. Returns how many there are.

    They stay unpaired if other rows were removed and equal rows are common, since they may then be equal by chance.
    """
    if not doubtful:
        return 0
    left = set(unmatched_old(sources, sides.old.rows))
    rows = [row for row, source in doubtful.items() if sources[row] == UNMATCHED and source in left]
    changed = set().union(*sides.changed_rows(sides.names, [doubtful[row] for row in rows], rows).values())
    rows = [row for row in rows if row not in changed]
    if rows and len(rows) < len(left) and not are_distinct(sides.row_keys(sides.names)[0]):
        return 0
    for row in rows:
        sources[row] = doubtful[row]
    return len(rows)


# Pairing what is left


def _pair_edited(sides: Sides, sources: list[int], names: list[Name]) -> None:
    """Match again without the columns that were rewritten in just the rows that are left, if that pairs more rows."""
    olds, news = unmatched_old(sources, sides.old.rows), unmatched_new(sources)
    if min(len(olds), len(news)) < _FEW_LEFT_SHARE * len(sources):
        return
    fewer = _unchanged_columns(sides, names, olds, news)
    if fewer == names:
        return
    again = match(*sides.row_keys(fewer))
    if _is_convincing(sides, again, fewer):
        _unpair_doubtful_moves(sides, again)
        # Few columns can pair every row with a stranger, at the cost of the pairs that more of them have made.
        broken = sum(source not in (UNMATCHED, other) for source, other in zip(sources, again, strict=True))
        gained = count_paired(again) - count_paired(sources)
        if gained > 0 and (gained >= broken or broken < count_paired(sources) / 2):
            sources[:] = again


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
