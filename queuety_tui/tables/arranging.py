"""Sorting, filtering and searching a sheet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count

from queuety.values import Name
from queuety_tui.tables.cells import read_number
from queuety_tui.tables.columns import CONTAINS, ColumnValues
from queuety_tui.tables.filters import ORDERINGS, Filter
from queuety_tui.tables.sheet import Column, Sheet


@dataclass(frozen=True)
class Arrangement:
    """`marks` limits the rows to those with one of these marks. A column that a frame lacks is passed over there.

    `rows` limits them to those that a finding is about.
    """

    sort: Name | None = None
    descending: bool = False
    filters: tuple[Filter, ...] = ()
    marks: str = ""
    rows: Sequence[int] | None = None

    @property
    def keeps_rows(self) -> bool:
        """Whether every row is on show, in its own place."""
        return self.sort is None and not self.filters and not self.marks and self.rows is None


def arrange(sheet: Sheet, how: Arrangement) -> Sequence[int]:
    """The rows to show, in order."""
    columns = {column.name: column for column in sheet.columns}
    rows = sheet.order
    if how.sort in columns:
        cells = sheet.all_cells(columns[how.sort])
        rows = (cells.mostly_numbers() or cells).sorted_rows(descending=how.descending)
    if how.marks and sheet.changes:
        rows = _among(rows, [row for mark in how.marks for row in sheet.rows_marked(mark)])
    if how.rows is not None:
        rows = _among(rows, list(how.rows))
    for each in how.filters:
        if each.column in columns:
            rows = _among(rows, _passing(sheet.all_cells(columns[each.column]), each))
    return rows


def masked_column(sheet: Sheet, how: Arrangement) -> Column | None:
    """The first column that the rows are sorted or filtered by, though not all of its text shows."""
    names = {how.sort, *(each.column for each in how.filters if each.text is not None)}
    return next((column for column in sheet.columns if column.name in names and sheet.has_masks(column)), None)


def search(sheet: Sheet, rows: Sequence[int], text: str, report: Callable[[str], None]) -> list[int]:
    """The positions, among these rows, of those that hold the text in any cell."""
    found: set[int] = set()
    for done, column in enumerate(sheet.columns):
        report(f"Searching: {done / len(sheet.columns):.0%}")
        found.update(sheet.all_cells(column).passing(CONTAINS, text))
    return list(compress(count(), map(found.__contains__, rows)))


def _among(rows: Sequence[int], wanted: list[int]) -> list[int]:
    return sorted(wanted) if isinstance(rows, range) else list(filter(set(wanted).__contains__, rows))


def _passing(cells: ColumnValues, condition: Filter) -> list[int]:
    """Against a number, texts are in the order of their numbers. One such as NA then counts as missing."""
    is_number = not condition.is_quoted and read_number(condition.text or "") is not None
    if condition.operator in ORDERINGS and is_number:
        cells = cells.as_numbers() or cells
    return cells.passing(condition.operator, condition.text)
