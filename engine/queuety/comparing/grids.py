"""Any list, table or array as rows and columns."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from itertools import chain, product
from types import SimpleNamespace
from typing import Any, Literal

from queuety.caching import Cache
from queuety.values.families.tables import INDEX, as_float64, cell_values
from queuety.values.inert import Array, Column, Opaque, Scalar, Table, Verbatim
from queuety.values.paths import Label, Name
from queuety.values.spelling import members, type_name

ABSENT: Any = object()  # Stands for a key or an item that one side does not have, which null cannot.
VALUE = Label("value")  # The one column of a list that holds no records, or of a flat array.
CLASS = Label("class")  # The column that says what each record is, where records are objects.
LISTS = (list, tuple, deque)
ORM_STATE = "_sa_instance_state"  # SQLAlchemy's notes on an object, which change with any of its fields.
_PANDAS_NULLS = ("pandas.NAType", "pandas.NaTType")
_MOST_SPARSE = 8  # Records with this many times more columns than fields have little in common.
_MOST_ARRAY_COLUMNS = 20_000
_BLOCK = 64  # Cells that are read from Arrow together.
_BLOCKS_KEPT = 200
RECORDS_AT_ONCE = 1000  # So many stay in the processor's cache while each of their fields is read.


class Cells:
    """A column of Python values, which are read when they are first needed. A missing field is `ABSENT`."""

    def __init__(self, rows: int, cell: Callable[[int], Any], dtype: str = "") -> None:
        self.rows = rows
        self._cell = cell
        self._dtype = dtype

    def __getitem__(self, row: int) -> Any:
        return self._cell(row)

    def take(self, rows: Iterable[int]) -> list[Any]:
        return list(map(self._cell, rows))

    @cached_property
    def values(self) -> list[Any]:
        return self.take(range(self.rows))

    @cached_property
    def arrow(self) -> Any:
        """The cells as an Arrow array that can be sorted and compared, with NaN as null, or else None."""
        return None

    def unmasked(self) -> Cells:
        """The cells to compare. A masked Python value remembers what it was, so these are the same."""
        return self

    def whole(self, row: int) -> Any:
        """A cell to quote in a difference."""
        return self[row]

    @cached_property
    def dtype(self) -> str:
        """The declared type, or else the types of a sample of the cells."""
        if self._dtype:
            return self._dtype
        sample = (self[row] for row in sample_of(range(self.rows)))
        names = dict.fromkeys(type_name(cell) for cell in sample if cell is not None and cell is not ABSENT)
        return "mixed" if len(names) > 2 else "|".join(names) or "null"


class _FieldCells(Cells):
    def __init__(self, records: Sequence[Mapping[Any, Any]], name: Name) -> None:
        super().__init__(len(records), lambda row: records[row].get(name, ABSENT))
        self._records = records
        self._name = name

    def take(self, rows: Iterable[int]) -> list[Any]:
        records = self._records
        name = self._name
        return [records[row].get(name, ABSENT) for row in rows]

    @cached_property
    def values(self) -> list[Any]:
        name = self._name
        try:
            return [record[name] for record in self._records]  # This takes half the time of `get`.
        except KeyError:
            return [record.get(name, ABSENT) for record in self._records]


class ColumnCells(Cells):
    """A table's column. Reading it needs pyarrow."""

    def __init__(self, column: Column) -> None:
        # A method in place of this function would make a cycle, and the cells would wait for the collector.
        super().__init__(column.rows, partial(_read_cell, column, Cache(_BLOCKS_KEPT)), column.dtype)
        self.column = column
        true = column.unmasked()
        self._unmasked = None if true is column else ColumnCells(true)

    @cached_property
    def values(self) -> list[Any]:
        return cell_values(self.column.arrow())

    @cached_property
    def arrow(self) -> Any:
        import pyarrow
        import pyarrow.compute

        types = pyarrow.types
        cells = self.column.arrow()
        if types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if types.is_string_view(cells.type):  # pyarrow 17 can neither join nor cast these.
            cells = pyarrow.array(cells.to_pylist(), pyarrow.large_string())
        if isinstance(cells, pyarrow.ChunkedArray):
            cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
        kind = cells.type
        if types.is_floating(kind):
            cells = as_float64(cells)
            is_nan = pyarrow.compute.is_nan(cells)
            if not is_nan.true_count:
                return cells
            return pyarrow.compute.if_else(is_nan, pyarrow.nulls(len(cells), cells.type), cells)
        if types.is_string(kind) or types.is_large_string(kind):
            return cells.cast(pyarrow.large_string())
        simple = (types.is_integer, types.is_boolean, types.is_timestamp, types.is_date, types.is_duration)
        return cells if any(is_kind(kind) for is_kind in simple) else None

    def unmasked(self) -> Cells:
        true = self._unmasked or self
        return true._objects or true

    def whole(self, row: int) -> Any:
        true = self._unmasked or self
        has_masks = self.column.arrow() is not true.column.arrow()
        return self[row] if has_masks or true._objects is None else true._objects[row]

    @cached_property
    def _objects(self) -> Cells | None:
        """The cells of a pandas column of lists or of mixed types, for which Arrow has only the start of their text."""
        if self.dtype != "object" or str(self.column.arrow().type) != "string":
            return None
        objects = self.column.without_arrow()
        if len(objects) != self.rows or all(type(cell) is str or is_missing(cell) for cell in objects):
            return None
        return Cells(self.rows, objects.__getitem__)


def _read_cell(column: Column, blocks: Cache[int, list[Any]], row: int) -> Any:
    block, offset = divmod(row, _BLOCK)
    cells = blocks.get_or_make(block, lambda: cell_values(column.arrow().slice(block * _BLOCK, _BLOCK)))
    return cells[offset]


@dataclass
class Grid:
    """`items` is the list that the rows come from, if they do. `index` holds a pandas table's row labels."""

    kind: Literal["items", "dicts", "objects", "table", "array"]
    rows: int
    columns: dict[Name, Cells]
    items: Sequence[Any] | None = None
    index: Cells | None = None

    @property
    def has_records(self) -> bool:
        return self.kind in ("dicts", "objects")

    def cells(self, name: Name) -> Cells:
        """A column, or the row labels. Without labels of their own, rows are numbered."""
        if name == INDEX:
            return self.index or Cells(self.rows, int, "int64")
        return self.columns[name]

    def row(self, row: int) -> Any:
        """The row as one value."""
        if self.items is not None:
            return self.items[row]
        if self.kind == "array":
            cells = [cells[row] for cells in self.columns.values()]
            return cells[0] if VALUE in self.columns else cells
        return {getattr(name, "text", name): cells[row] for name, cells in self.columns.items()}


def grid_of(view: Any) -> Grid | None:
    """None means that the view has no rows."""
    if isinstance(view, Table):
        columns: dict[Name, Cells] = {name: ColumnCells(column) for name, column in view.columns.items()}
        return Grid("table", view.rows, columns, index=ColumnCells(view.index) if view.index else None)
    if isinstance(view, Column):
        return Grid("table", view.rows, {VALUE: ColumnCells(view)})
    if isinstance(view, Array):
        return _array_grid(view)
    if type(view) in LISTS:
        items = list(view) if type(view) is deque else view
        return _record_grid(items) or item_grid(items)
    return None


def item_grid(items: Sequence[Any]) -> Grid:
    cells = Cells(len(items), items.__getitem__)
    cells.values = list(items)
    return Grid("items", len(items), {VALUE: cells}, items)


def is_record(view: Any) -> bool:
    if type(view) is dict or type(view) is SimpleNamespace:
        return True
    return isinstance(view, Opaque) and not isinstance(view, Verbatim) and bool(members(view))


def is_missing(cell: Any) -> bool:
    """Whether a cell is null, absent, NaN, or one of pandas' own marks for these."""
    if type(cell) is Scalar:
        return cell.type in _PANDAS_NULLS or is_missing(cell.value)
    if type(cell) is Decimal:
        return cell.is_nan()
    return cell is None or cell is ABSENT or (type(cell) is float and math.isnan(cell))


def sample_of(rows: Sequence[int], most: int = 100) -> Sequence[int]:
    """At most that many rows, spread evenly."""
    return rows[:: max(1, math.ceil(len(rows) / most))]


def _record_grid(items: Sequence[Any]) -> Grid | None:
    kinds = set(map(type, items))
    records: Sequence[Any] = items
    if kinds != {dict}:
        if not items or dict in kinds or not all(map(is_record, items)):
            return None
        records = [members(item) for item in items]
    names = _field_names(records)
    names.pop(ORM_STATE, None)
    if not names or not set(map(type, names)) <= {str, int}:
        return None
    if len(names) * len(records) > _MOST_SPARSE * sum(map(len, records)):
        return None
    columns: dict[Name, Cells] = {name: _FieldCells(records, name) for name in names}
    if kinds == {dict}:
        return Grid("dicts", len(items), columns, items)
    classes = Cells(len(items), lambda row: type_name(items[row]), "class")
    return Grid("objects", len(items), {CLASS: classes, **columns}, items)


def _field_names(records: Sequence[Mapping[Any, Any]]) -> dict[Any, None]:
    """Every field's name, in the order in which they first appear. A set finds out sooner whether any is new."""
    names: dict[Any, None] = {}
    for start in range(0, len(records), RECORDS_AT_ONCE):
        block = records[start : start + RECORDS_AT_ONCE]
        if not set().union(*block) <= names.keys():
            names |= dict.fromkeys(chain.from_iterable(block))
    return names


def _array_grid(array: Array) -> Grid | None:
    """The first axis is the rows, and each place along the others is a column."""
    cell = array.cell
    width = math.prod(array.shape[1:])
    if cell is None or not array.shape or not 0 < width <= _MOST_ARRAY_COLUMNS:
        return None
    names: Sequence[Name] = range(width)
    if len(array.shape) == 1:
        names = [VALUE]
    elif len(array.shape) > 2:
        names = [Label(", ".join(map(str, place))) for place in product(*map(range, array.shape[1:]))]

    def read(column: int, row: int) -> Any:
        return cell(row * width + column)

    rows = array.shape[0]
    columns = {name: Cells(rows, partial(read, column), array.dtype) for column, name in enumerate(names)}
    return Grid("array", rows, columns)
