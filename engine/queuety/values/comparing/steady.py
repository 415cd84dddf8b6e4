"""Which columns are steady, and which were rewritten.

Columns are steady if most rows of the shorter side have a counterpart with the same cells in all of them, wherever
it stands. That is measured on a sample of those rows, and each column narrows the rows that are read for the next.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import compress, count
from typing import NamedTuple

from queuety.values.comparing.grids import sample_of
from queuety.values.comparing.progress import report
from queuety.values.comparing.sides import Sides
from queuety.values.paths import Name

_SAMPLE = 200
_MOST = 0.5
_NEARLY_ALL = 0.95
_MOST_STARTS = 3


class _Grouped(NamedTuple):
    """Rows of one side, in order. Those with the same group number agree on the columns that were read so far."""

    rows: Sequence[int]
    groups: Sequence[int]

    def regrouped(self, cells: Sequence[Hashable], numbers: dict[tuple[int, Hashable], int]) -> _Grouped:
        """`numbers` has the new group for an old group and a cell. Rows that get none are left out."""
        groups = list(map(numbers.get, zip(self.groups, cells, strict=True)))
        return _Grouped(list(compress(self.rows, groups)), list(filter(None, groups)))


class _Choice(NamedTuple):
    """Some columns, the rows that agree on them with a sampled row, and the share of the sample with a counterpart."""

    names: list[Name]
    old: _Grouped
    new: _Grouped
    share: float

    @property
    def score(self) -> float:
        return self.share * len(self.names)


class _Sample:
    """Rows of the side that has fewer."""

    def __init__(self, sides: Sides, olds: Sequence[int], news: Sequence[int]) -> None:
        self._sides = sides
        self._is_old = len(olds) < len(news)
        self._rows = sample_of(olds if self._is_old else news, _SAMPLE)
        self.no_columns = _Choice([], _Grouped(olds, [1] * len(olds)), _Grouped(news, [1] * len(news)), 1.0)

    def with_column(self, choice: _Choice, name: Name) -> _Choice:
        old_cells, new_cells = self._sides.keys_at(name, choice.old.rows, choice.new.rows)
        own, cells = (choice.old, old_cells) if self._is_old else (choice.new, new_cells)
        places = [bisect_left(own.rows, row) for row in self._rows]
        sampled = [(own.groups[place], cells[place]) for place in places]
        numbers = dict(zip(sampled, count(1)))
        old = choice.old.regrouped(old_cells, numbers)
        new = choice.new.regrouped(new_cells, numbers)
        here = Counter(old.groups if self._is_old else new.groups)
        there = Counter(new.groups if self._is_old else old.groups)
        found = sum(min(1, there[numbers[key]] / here[numbers[key]]) for key in sampled)
        return _Choice([*choice.names, name], old, new, found / len(sampled))


def steady_columns(sides: Sides, names: Sequence[Name], olds: Sequence[int], news: Sequence[int]) -> list[Name]:
    """Those of the columns that are steady between these old and new rows, which are given in order."""
    report("Looking for rewritten columns")
    ranked = sorted(names, key=lambda name: _variety(sides, name, olds, news), reverse=True)
    sample = _Sample(sides, olds, news)
    rewritten = set()
    choices = []
    for first in ranked:
        choice = sample.with_column(sample.no_columns, first)
        if choice.share < _MOST:
            rewritten.add(first)
            continue
        for name in ranked:
            if name != first and name not in rewritten and (wider := sample.with_column(choice, name)).share >= _MOST:
                choice = wider
        choices.append(choice)
        # A rewritten column can hold much the same values as before, and starting from it shuts the steady ones out.
        is_clear = choice.share >= _NEARLY_ALL and 2 * len(choice.names) > len(names)
        is_best = choice.score > len(names) - 1  # No choice of fewer columns could score more.
        if is_clear or is_best or len(choices) == _MOST_STARTS:
            break
    if not choices:
        return []
    steady = set(max(choices, key=lambda choice: choice.score).names)
    return [name for name in names if name in steady]


def _variety(sides: Sides, name: Name, olds: Sequence[int], news: Sequence[int]) -> int:
    """How many different cells a sample has. A column that merely numbers the rows tells nothing about them."""
    if sides.numbers_rows(name):
        return 0
    old_keys, new_keys = sides.keys_at(name, sample_of(olds, _SAMPLE), sample_of(news, _SAMPLE))
    return min(len(set(old_keys)), len(set(new_keys)))
