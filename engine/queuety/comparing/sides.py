"""Two grids' cells as keys, which are equal where the cells are. A table's are worked out by Arrow."""

from __future__ import annotations

import math
import sys
from array import array
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import compress
from operator import ne
from types import NoneType
from typing import Any

import msgspec

from queuety.comparing.grids import CLASS, RECORDS_AT_ONCE, Cells, ColumnCells, Grid, is_missing, sample_of
from queuety.comparing.matching import UNMATCHED, match_unique
from queuety.values.equality import canonical, equal
from queuety.values.packing import Unstorable
from queuety.values.paths import Name
from queuety.values.plain import plain_text

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)

BothKeys = tuple[Sequence[Hashable], Sequence[Hashable]]
_OWN_KEYS = frozenset({str, NoneType, object})  # With either int or bool, since 1 == True.
_sorted_text = msgspec.json.Encoder(order="sorted").encode


@contextmanager
def reporting_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Tell the listener what this thread's comparisons are doing. It may raise, to stop them."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(doing: str) -> None:
    if listener := _listener.get():
        listener(doing)


class Sides:
    """`names` are the columns that both grids have."""

    def __init__(self, old: Grid, new: Grid) -> None:
        self.old = old
        self.new = new
        self.names = [name for name in new.columns if name in old.columns]
        self._keys: dict[Name, BothKeys] = {}

    @property
    def share_no_column(self) -> bool:
        return all(name == CLASS for name in self.names)

    def keys(self, name: Name) -> BothKeys:
        if (keys := self._keys.get(name)) is None:
            old, new = self._cells(name)
            both: Sequence[Hashable]
            if arrays := _arrow_pair(old, new):
                both = _as_list(_codes(_joined(arrays))[0])
            else:
                both = self._python_keys(old.values + new.values)
            keys = self._keys[name] = self._split(both)
        return keys

    def keys_at(self, name: Name, olds: Sequence[int], news: Sequence[int]) -> BothKeys:
        """The keys of these rows, which are given in order. They cannot be compared with those of another call."""
        if len(olds) == self.old.rows and len(news) == self.new.rows:
            return self.keys(name)
        if arrays := _arrow_pair(*self._cells(name)):
            taken = arrays[0].take(arrow_rows(olds)), arrays[1].take(arrow_rows(news))
            both = _as_list(_codes(_joined(taken))[0])
            return both[: len(olds)], both[len(olds) :]
        old_keys, new_keys = self.keys(name)
        return [old_keys[row] for row in olds], [new_keys[row] for row in news]

    def row_keys(self, names: Sequence[Name]) -> BothKeys:
        """A key for each row, made of these columns."""
        if len(names) == 1:
            return self.keys(names[0])
        arrays = []
        others = []
        for done, name in enumerate(names):
            report(f"Reading the columns: {done / len(names):.0%}")
            if pair := _arrow_pair(*self._cells(name)):
                arrays.append(_codes(_joined(pair)))
            else:
                others.append(self.keys(name))
        report("Matching the rows")
        if arrays:
            others.append(self._split(_as_list(_combined(arrays))))
        if len(others) == 1:
            return others[0]
        return list(zip(*(old for old, _ in others), strict=True)), list(zip(*(new for _, new in others), strict=True))

    def match_unique(self, name: Name) -> list[int] | None:
        """Each new row's old row by this column, or None if either side has a cell twice."""
        arrays = _arrow_pair(*self._cells(name))
        if arrays is None:
            return match_unique(*self.keys(name))
        import pyarrow.compute

        if any(len(cells.unique()) < len(cells) for cells in arrays):
            return None
        sources = pyarrow.compute.index_in(arrays[1], arrays[0]).cast(pyarrow.int64())
        return _as_list(pyarrow.compute.coalesce(sources, arrow_rows([UNMATCHED])[0]))

    def is_identical(self, name: Name) -> bool:
        old, new = self._cells(name)
        if isinstance(old, ColumnCells) and isinstance(new, ColumnCells) and equal(old.column, new.column):
            return True
        if arrays := _arrow_pair(old, new):
            return bool(arrays[0].equals(arrays[1]))
        old_keys, new_keys = self.keys(name)
        return old_keys == new_keys

    def is_permuted(self, name: Name) -> bool:
        """Whether the column seems to hold the same cells as before, in whatever order."""
        old_keys, new_keys = self.keys(name)
        return sum(hash((key,)) for key in old_keys) == sum(hash((key,)) for key in new_keys)

    def numbers_rows(self, name: Name) -> bool:
        """Whether the column merely numbers the rows, on both sides."""
        return _counts_up(self.old.columns[name]) and _counts_up(self.new.columns[name])

    def changed_rows(self, names: Sequence[Name], olds: Sequence[int], news: Sequence[int]) -> dict[Name, list[int]]:
        """For each column that has any, the new rows whose cell differs from that of their old row."""
        in_place = isinstance(olds, range) and len(olds) == self.old.rows == self.new.rows
        changed = {}
        if self.new.has_records:
            changed = self._changed_records([name for name in names if name not in self._keys], olds, news)
            names = [name for name in names if name in self._keys]
        places = None
        for done, name in enumerate(names):
            report(f"Comparing the cells: {done / len(names):.0%}")
            if in_place and self.is_identical(name):
                continue
            if arrays := _arrow_pair(*self._cells(name)):
                places = places or (arrow_rows(olds), arrow_rows(news))
                rows = _changed_in_arrow(arrays[0].take(places[0]), arrays[1].take(places[1]), places[1])
            else:
                old_keys, new_keys = self.keys(name)
                differ = map(ne, map(old_keys.__getitem__, olds), map(new_keys.__getitem__, news))
                rows = list(compress(news, differ))
            if rows:
                changed[name] = rows
        return changed

    def forget_keys(self) -> None:
        """They take more memory than the cells do."""
        self._keys = {}

    def _cells(self, name: Name) -> tuple[Cells, Cells]:
        return self.old.cells(name).unmasked(), self.new.cells(name).unmasked()

    def _changed_records(self, names: list[Name], olds: Sequence[int], news: Sequence[int]) -> dict[Name, list[int]]:
        """Records lie in memory row by row, so they are compared a block of rows at a time."""
        changed: dict[Name, list[int]] = {name: [] for name in names}
        for start in range(0, len(news), RECORDS_AT_ONCE):
            report(f"Comparing the cells: {start / len(news):.0%}")
            sources = olds[start : start + RECORDS_AT_ONCE]
            rows = news[start : start + RECORDS_AT_ONCE]
            for name in names:
                keys = content_keys(self.old.columns[name].take(sources) + self.new.columns[name].take(rows))
                before, after = keys[: len(rows)], keys[len(rows) :]
                if before != after:
                    changed[name] += compress(rows, map(ne, before, after))
        return {name: rows for name, rows in changed.items() if rows}

    def _python_keys(self, cells: list[Any]) -> Sequence[Hashable]:
        is_typed = self.new.kind in ("table", "array")
        return content_keys(list(map(_by_value, cells)) if is_typed else cells)

    def _split(self, both: Sequence[Hashable]) -> BothKeys:
        return both[: self.old.rows], both[self.old.rows :]


def content_keys(views: list[Any]) -> Sequence[Hashable]:
    """Keys from separate calls cannot be compared with each other."""
    types = set(map(type, views))
    kinds = types - _OWN_KEYS
    if kinds in (set(), {int}, {bool}):
        return views
    if types == {float} and all(views) and not math.isnan(sum(views)):  # There is no zero and no NaN.
        return views
    if kinds == {float}:  # NaN must equal itself, and the two zeros must differ.
        return [view if view and view == view else (repr(view),) for view in views]
    if plain_text(views, sys.maxsize) is not None:
        return list(map(_sorted_text, views))
    return list(map(_content_key, views))


def arrow_rows(rows: Sequence[int]) -> Any:
    """Row numbers as an Arrow array. This is many times quicker than `pyarrow.array`."""
    import pyarrow

    return pyarrow.Array.from_buffers(pyarrow.int64(), len(rows), [None, pyarrow.py_buffer(array("q", rows))])


def python_rows(rows: Any) -> list[int]:
    """An Arrow array of row numbers as a list."""
    import pyarrow

    return _as_list(rows.cast(pyarrow.int64()))


def _counts_up(cells: Cells) -> bool:
    if type(cells[0]) is not int or cells[0] not in (0, 1):
        return False
    return all(equal(cells[row], cells[0] + row) for row in sample_of(range(cells.rows), 20))


def _content_key(view: Any) -> Hashable:
    if type(view) in _OWN_KEYS or type(view) is int:
        return view  # type: ignore[no-any-return]
    if type(view) is float:
        return (repr(view),)
    try:
        return canonical(view)
    except (Unstorable, RecursionError):
        return object()


def _by_value(cell: Any) -> Any:
    """A typed column says what its cells are, so a cell is the same if it is the same number."""
    if is_missing(cell):
        return None
    return int(cell) if type(cell) is float and cell.is_integer() else cell


def _arrow_pair(old: Cells, new: Cells) -> tuple[Any, Any] | None:
    """Both columns as Arrow arrays of one type, if they can be."""
    if old.arrow is None or new.arrow is None:
        return None
    import pyarrow

    if isinstance(old, ColumnCells) and isinstance(new, ColumnCells) and _tell_nan_from_null(old, new):
        return _float_bits(old), _float_bits(new)
    if old.arrow.type == new.arrow.type:
        return old.arrow, new.arrow
    kinds = old.arrow.type, new.arrow.type
    if all(pyarrow.types.is_integer(kind) or pyarrow.types.is_floating(kind) for kind in kinds):
        try:
            return old.arrow.cast(pyarrow.float64()), new.arrow.cast(pyarrow.float64())
        except pyarrow.ArrowInvalid:  # An integer is too large for a float.
            return None
    return None


def _tell_nan_from_null(old: ColumnCells, new: ColumnCells) -> bool:
    """Whether these are floats of one type that has both NaN and null, as polars' have."""
    if old.dtype != new.dtype or not str(old.arrow.type) == str(new.arrow.type) == "double":
        return False
    nulls = old.column.arrow().null_count + new.column.arrow().null_count
    return bool(0 < nulls < old.arrow.null_count + new.arrow.null_count)


def _float_bits(cells: ColumnCells) -> Any:
    """Floats as whole numbers, so that NaN equals itself and differs from null."""
    import pyarrow.compute

    numbers = pyarrow.compute.add(cells.arrow, 0.0).fill_null(math.nan)  # The sum makes one zero of the two.
    is_valid = pyarrow.chunked_array(cells.column.arrow().is_valid()).combine_chunks()
    return pyarrow.compute.if_else(is_valid, numbers.view(pyarrow.int64()), None)


def _joined(arrays: tuple[Any, Any]) -> Any:
    import pyarrow

    return pyarrow.concat_arrays(arrays)


def _codes(cells: Any) -> tuple[Any, int]:
    """A number for each cell, which equal cells share, and how many such numbers there are."""
    import pyarrow

    encoded = cells.dictionary_encode(null_encoding="encode")
    return encoded.indices.cast(pyarrow.int64()), max(1, len(encoded.dictionary))


def _combined(columns: list[tuple[Any, int]]) -> Any:
    """One number for each row, with a digit for each column."""
    import pyarrow.compute

    codes, limit = columns[0]
    for digits, base in columns[1:]:
        if limit * base >= 2**60:
            codes, limit = _codes(codes)
        codes = pyarrow.compute.add(pyarrow.compute.multiply(codes, arrow_rows([base])[0]), digits)
        limit *= base
    return codes


def _as_list(numbers: Any) -> list[int]:
    if not len(numbers):
        return []
    data = memoryview(numbers.buffers()[1]).cast("B")
    return data[numbers.offset * 8 : (numbers.offset + len(numbers)) * 8].cast("q").tolist()


def _changed_in_arrow(old: Any, new: Any, rows: Any) -> list[int]:
    import pyarrow.compute

    one_is_null = pyarrow.compute.xor(old.is_null(), new.is_null())
    return _as_list(rows.filter(pyarrow.compute.or_kleene(pyarrow.compute.not_equal(old, new), one_is_null)))
