"""Sorting, filtering and searching a sheet. Arrow does the work where it holds the column."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any

from queuety import comparing
from queuety.comparing import Cells
from queuety.values import Name
from queuety_tui.ui.table.cells import NUMBERS, cell_text, missing_flags, plain
from queuety_tui.ui.table.filters import CONTAINS, ORDERINGS, Filter
from queuety_tui.ui.table.sheet import Column, Sheet
from queuety_tui.ui.table.text_numbers import as_numbers, mostly_numbers, read_number

_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {  # In Python, and by its name in Arrow.
    "=": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}


@dataclass(frozen=True)
class Arrangement:
    """`marks` limits the rows to those with one of these marks. A column that a frame lacks is passed over there."""

    sort: Name | None = None
    descending: bool = False
    filters: tuple[Filter, ...] = ()
    marks: str = ""

    @property
    def keeps_rows(self) -> bool:
        """Whether every row is on show, in its own place."""
        return self.sort is None and not self.filters and not self.marks


def arrange(sheet: Sheet, how: Arrangement) -> Sequence[int]:
    """The rows to show, in order."""
    columns = {column.name: column for column in sheet.columns}
    rows = sheet.order
    if how.sort in columns:
        cells = sheet.all_cells(columns[how.sort])
        rows = _sorted_rows(mostly_numbers(cells) or cells, descending=how.descending)
    if how.marks and sheet.changes:
        rows = _among(rows, [row for mark in how.marks for row in sheet.rows_marked(mark)])
    for each in how.filters:
        if each.column in columns:
            rows = _among(rows, _passing(_to_compare(sheet.all_cells(columns[each.column]), each), each))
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
        found.update(_passing(sheet.all_cells(column), Filter(column.name, CONTAINS, text)))
    return list(compress(count(), map(found.__contains__, rows)))


def _among(rows: Sequence[int], wanted: list[int]) -> list[int]:
    return sorted(wanted) if isinstance(rows, range) else list(filter(set(wanted).__contains__, rows))


def _to_compare(cells: Cells, condition: Filter) -> Cells:
    """Against a number, texts are in the order of their numbers. One such as NA then counts as missing."""
    if condition.operator not in ORDERINGS or condition.is_quoted or _number(condition.text or "") is None:
        return cells
    return as_numbers(cells) or cells


def _sorted_rows(cells: Cells, *, descending: bool) -> list[int]:
    """Missing cells come last either way."""
    if cells.arrow is not None:
        import pyarrow.compute

        order = "descending" if descending else "ascending"
        return comparing.python_rows(pyarrow.compute.array_sort_indices(cells.arrow, order=order))
    keys = cells.values
    kinds = set(map(type, keys))
    missing = []
    present: Sequence[int] = range(len(keys))
    if not (kinds <= {int, bool} or kinds == {str}):
        missing = list(compress(count(), missing_flags(keys)))
        present = sorted(set(present).difference(missing)) if missing else present
        kinds -= {type(None), object}
    if not (kinds <= {int, bool, float} or kinds == {str}):
        keys = list(map(_mixed_key, keys))
    return sorted(present, key=keys.__getitem__, reverse=descending) + missing


def _mixed_key(cell: Any) -> tuple[int, Any]:
    """Numbers come first, and all else goes by its text."""
    cell = plain(cell)
    if type(cell) in NUMBERS and not comparing.is_missing(cell):
        return 0, cell
    return (1, cell) if type(cell).__name__ == "timedelta" else (2, cell_text(cell))


def _passing(cells: Cells, condition: Filter) -> list[int]:
    """The rows that pass. Numbers are compared as numbers, and all else as text. A missing cell is not compared."""
    if cells.arrow is not None:
        import pyarrow.compute

        if not pyarrow.types.is_duration(cells.arrow.type):  # Arrow writes a duration as a bare count.
            return comparing.python_rows(pyarrow.compute.indices_nonzero(_arrow_flags(cells.arrow, condition)))
    missing = missing_flags(cells.values)
    if condition.text is None:
        return [row for row, is_missing in enumerate(missing) if is_missing == (condition.operator == "=")]
    passes = _test(condition.operator, condition.text)
    return [row for row, cell in enumerate(cells.values) if not missing[row] and passes(cell)]


def _test(operator: str, text: str) -> Callable[[Any], Any]:
    if operator == CONTAINS:
        wanted = text.casefold()
        return lambda cell: wanted in (cell if type(cell) is str else cell_text(cell)).casefold()
    compare, _ = _OPERATORS[operator]
    number = _number(text)

    def passes(cell: Any) -> Any:
        if isinstance(cell, str):
            return compare(cell, text)
        if number is not None and (type(cell) is int or type(cell) is float):
            return compare(cell, number)
        cell = plain(cell)
        if number is not None and type(cell) in NUMBERS:
            return compare(float(cell) if type(number) is float else cell, number)
        if type(cell) is bool:
            return compare(str(cell).lower(), text.lower())
        return compare(cell_text(cell), text)

    return passes


def _arrow_flags(cells: Any, condition: Filter) -> Any:
    import pyarrow
    import pyarrow.compute

    text = condition.text
    types = pyarrow.types
    if text is None:
        return cells.is_null() if condition.operator == "=" else cells.is_valid()
    if condition.operator == CONTAINS:
        return pyarrow.compute.match_substring(_arrow_texts(cells), text, ignore_case=True)
    _, function = _OPERATORS[condition.operator]
    number = _number(text)
    if number is not None and (types.is_integer(cells.type) or types.is_floating(cells.type)):
        if type(number) is int and types.is_signed_integer(cells.type) and abs(number) < 2**63:
            return pyarrow.compute.call_function(function, [cells, pyarrow.scalar(number)])
        return pyarrow.compute.call_function(
            function, [cells.cast("float64", safe=False), pyarrow.scalar(float(number))]
        )
    wanted = pyarrow.scalar(text.lower() if types.is_boolean(cells.type) else text, pyarrow.large_string())
    return pyarrow.compute.call_function(function, [_arrow_texts(cells), wanted])


def _arrow_texts(cells: Any) -> Any:
    """The cells as text. A time is written as the table shows it, which is as Python writes it."""
    import pyarrow
    import pyarrow.compute

    if not pyarrow.types.is_timestamp(cells.type):
        return cells.cast(pyarrow.large_string())
    zone = cells.type.tz
    texts = cells.cast(pyarrow.timestamp("us", zone), safe=False).cast(pyarrow.large_string())
    texts = pyarrow.compute.replace_substring(texts, ".000000", "")
    if zone is None:
        return texts
    texts = pyarrow.compute.replace_substring(texts, "Z", "+0000")
    return pyarrow.compute.utf8_replace_slice(texts, -2, -2, ":")


def _number(text: str) -> int | float | None:
    """A whole number is an int, so that it is compared exactly."""
    number = read_number(text)
    return int(number) if type(number) is float and text.lstrip("+-").isdigit() and number.is_integer() else number
