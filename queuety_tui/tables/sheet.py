"""A grid with its changes laid over it. The new rows keep their numbers, and the removed ones are numbered on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from queuety import comparing, values
from queuety.analysis import explain_rows
from queuety.comparing import ABSENT, Cells, Grid, RowChanges
from queuety.values import Masked, Name
from queuety_tui.common.changes import column_name, differ_in_secret
from queuety_tui.common.members import Mark
from queuety_tui.common.positions import holds
from queuety_tui.tables.columns import ColumnValues, values_of

_SAMPLE = 50


class Column(NamedTuple):
    """`changed` has the rows whose cell has changed, in order."""

    name: Name
    mark: Mark
    new: Cells | None
    old: Cells | None
    changed: Sequence[int] = ()
    old_name: Name | None = None  # If it was renamed.

    @property
    def label(self) -> str:
        cells = self.new or self.old
        if isinstance(cells, comparing.ColumnCells) and cells.column.name:
            return cells.column.name
        return column_name(self.name)

    @property
    def cells(self) -> Cells:
        cells = self.new or self.old
        assert cells
        return cells


class Cell(NamedTuple):
    """A removed cell's value is its last."""

    mark: Mark
    value: Any
    old: Any = ABSENT


def is_tabular(view: Any) -> bool:
    """Whether a view opens as a table. Of a long list, only a sample is looked at."""
    if type(view) in (list, tuple):
        view = view[:: 1 + len(view) // _SAMPLE]
    grid = comparing.grid_of(view)
    return grid is not None and grid.kind != "items"


class Sheet:
    def __init__(self, grid: Grid, changes: RowChanges | None = None) -> None:
        self.grid = grid
        self.changes = changes
        # A reshaped table is shown by itself, since the old one has no place in its rows or its columns.
        self._old = changes.sides.old if changes and not changes.is_reshaped else None
        self.removed: Sequence[int] = changes.alignment.removed if changes and self._old else ()
        self.order: Sequence[int] = range(grid.rows)  # Every row, with the removed ones where they stood.
        if changes and self.removed:
            self.order = changes.alignment.by_place(self.order, range(grid.rows, grid.rows + len(self.removed)))
        self.counts = changes.counts if changes else []
        if changes:
            comparing.report("Marking the changes")
        self.columns = self._columns()
        self._has_masks: dict[Name, bool] = {}
        self.changed_rows = frozenset[int]().union(*map(self.rows_marked, "-+~"))
        # The column that best explains the removed or repeated rows, such as a join's key.
        self.explanation = explain_rows(changes) if changes and self._old else None
        names = [column.name for column in self.columns]
        self.telling_column = (
            names.index(self.explanation.column) if self.explanation and self.explanation.column in names else None
        )

    @classmethod
    def compared(cls, changes: RowChanges) -> Sheet | None:
        """This does the whole comparison. None means that one side has records and the other has not."""
        if changes.sides.new.kind == "items":
            return None
        return cls(changes.sides.new, changes)

    def mark(self, row: int) -> Mark:
        if self.changes is None:
            return " "
        if row >= self.grid.rows:
            return "-"
        if self.old_row(row) is None:
            return "+"
        return "~" if row in self.changed_rows else " "

    def old_row(self, row: int) -> int | None:
        if row >= self.grid.rows:
            return self.removed[row - self.grid.rows]
        source = self.changes.alignment.sources[row] if self.changes else -1
        return source if source >= 0 else None

    def cell(self, row: int, column: Column) -> Cell:
        source = self.old_row(row)
        if row >= self.grid.rows or column.mark == "-":
            return Cell("-", ABSENT if column.old is None or source is None else column.old[source])
        value = column.new[row] if column.new else ABSENT
        if self.changes and (source is None or column.mark == "+"):
            return Cell("+", value)
        if source is not None and holds(column.changed, row):
            return Cell("~", value, column.old[source] if column.old else ABSENT)
        return Cell(" ", value)

    def record(self, row: int) -> tuple[Any, Any]:
        """A row as one value, and its old self."""
        source = self.old_row(row)
        old = self.changes.sides.old.row(source) if self.changes and source is not None else ABSENT
        if row >= self.grid.rows:
            return old, ABSENT
        if self.grid.kind == "table":  # Its masks are plain text, which would pass for unchanged.
            for column in self.columns:
                cell = self.cell(row, column)
                if cell.mark == "~" and differ_in_secret(cell.old, cell.value):
                    old[getattr(column.name, "text", column.name)] = Masked.of(cell.mark, cell.old)
        return self.grid.row(row), old

    def rows_marked(self, mark: str) -> Sequence[int]:
        if self.changes is None:
            return ()
        if mark == "-":
            return range(self.grid.rows, len(self.order))
        return self.changes.alignment.added if mark == "+" else self.changes.changed_rows

    def all_cells(self, column: Column) -> ColumnValues:
        """The column's cells in every row, the removed rows too."""
        if column.new is None:
            return ColumnValues([self.cell(row, column).value for row in range(len(self.order))])
        if not self.removed:
            return values_of(column.new)
        removed = values_of(column.old, self.removed) if column.old else ColumnValues([ABSENT] * len(self.removed))
        return values_of(column.new).followed_by(removed)

    def has_masks(self, column: Column) -> bool:
        if column.name not in self._has_masks:
            self._has_masks[column.name] = self.all_cells(column).has_masks()
        return self._has_masks[column.name]

    def _columns(self) -> list[Column]:
        grid = self.grid
        changes = self.changes
        old = self._old
        columns = (
            [Column(values.INDEX, " ", grid.index, old.cells(values.INDEX) if old else None)] if grid.index else []
        )
        for name in _merged(list(grid.columns), list(old.columns) if old else []):
            column = Column(name, " ", grid.columns.get(name), old.columns.get(name) if old else None)
            if changes:
                column = column._replace(
                    mark=_column_mark(changes, name),
                    changed=changes.changed_cells.get(name, ()),
                    old_name=changes.renamed_columns.get(name),
                )
            if name != comparing.CLASS or column.changed or _has_several_classes(column):
                columns.append(column)
        return columns


def _merged(new: list[Name], old: list[Name]) -> list[Name]:
    """The new names, with each that is gone after the name that it followed."""
    kept = set(new)
    following: dict[Name | None, list[Name]] = {}
    last = None
    for name in old:
        if name in kept:
            last = name
        else:
            following.setdefault(last, []).append(name)
    return [*following.get(None, ()), *(each for name in new for each in (name, *following.get(name, ())))]


def _column_mark(changes: RowChanges, name: Name) -> Mark:
    if name in changes.added_columns:
        return "+"
    if name in changes.removed_columns:
        return "-"
    is_changed = name in changes.changed_cells or name in changes.retyped_columns or name in changes.renamed_columns
    return "~" if is_changed else " "


def _has_several_classes(column: Column) -> bool:
    return len({name for cells in (column.new, column.old) if cells for name in cells.values}) > 1
