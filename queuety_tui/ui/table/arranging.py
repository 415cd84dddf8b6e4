"""Sorting, filtering and searching a sheet. Arrow does the work where it holds the column."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import Any, NamedTuple

from queuety import QueuetyError, values
from queuety.values import Cells, Name
from queuety_tui.common.changes import column_name
from queuety_tui.ui.table.cells import NUMBERS, cell_text, missing_flags, plain
from queuety_tui.ui.table.sheet import Column, Sheet

CONTAINS = "~"
_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {  # In Python, and by its name in Arrow.
    "=": (operator.eq, "equal"),
    "!=": (operator.ne, "not_equal"),
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
_CONDITION = re.compile(r"(.*?)\s*(!=|<=|>=|==?|<|>|~)\s*(.*)", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class Filter(NamedTuple):
    """A text of None stands for a missing cell."""

    column: Name
    operator: str
    text: str | None

    def __str__(self) -> str:
        operator = "has" if self.operator == CONTAINS else self.operator
        return f"{column_name(self.column)} {operator} {'null' if self.text is None else self.text}"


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


def parse_filter(typed: str, selected: Column, columns: Sequence[Column]) -> Filter:
    """Such as `> 100`, `dest = BQN`, `!= null`, or any text that the selected column's cell must hold."""
    found = _CONDITION.fullmatch(typed.strip())
    if found is None:
        is_null = typed.strip() == "null"
        return Filter(selected.name, "=", None) if is_null else Filter(selected.name, CONTAINS, typed.strip())
    label, operator, text = found.groups()
    column = next((each for each in columns if each.label == label), None) if label else selected
    if column is None:
        raise QueuetyError(f"There is no column {label!r}. To look for this very text, put ~ before it.")
    if not text:
        raise QueuetyError(f"Give a value after {operator}.")
    operator = operator.replace("==", "=")
    if text == "null" and operator in ("=", "!="):
        return Filter(column.name, operator, None)
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return Filter(column.name, operator, text[1:-1] if is_quoted else text)


def arrange(sheet: Sheet, how: Arrangement) -> Sequence[int]:
    """The rows to show, in order."""
    columns = {column.name: column for column in sheet.columns}
    rows = sheet.order
    if how.sort in columns:
        rows = _sorted_rows(sheet.all_cells(columns[how.sort]), descending=how.descending)
    if how.marks and sheet.changes:
        rows = _among(rows, [row for mark in how.marks for row in sheet.rows_marked(mark)])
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
        found.update(_passing(sheet.all_cells(column), Filter(column.name, CONTAINS, text)))
    return list(compress(count(), map(found.__contains__, rows)))


def _among(rows: Sequence[int], wanted: list[int]) -> list[int]:
    return sorted(wanted) if isinstance(rows, range) else list(filter(set(wanted).__contains__, rows))


def _sorted_rows(cells: Cells, *, descending: bool) -> list[int]:
    """Missing cells come last either way."""
    if cells.arrow is not None:
        import pyarrow.compute

        order = "descending" if descending else "ascending"
        return values.python_rows(pyarrow.compute.array_sort_indices(cells.arrow, order=order))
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
    if type(cell) in NUMBERS and cell == cell:
        return 0, cell
    return (1, cell) if type(cell).__name__ == "timedelta" else (2, cell_text(cell))


def _passing(cells: Cells, condition: Filter) -> list[int]:
    """The rows that pass. Numbers are compared as numbers, and all else as text. A missing cell is not compared."""
    if cells.arrow is not None:
        import pyarrow.compute

        return values.python_rows(pyarrow.compute.indices_nonzero(_arrow_flags(cells.arrow, condition)))
    missing = missing_flags(cells.values)
    if condition.text is None:
        return [row for row, is_missing in enumerate(missing) if is_missing == (condition.operator == "=")]
    passes = _test(condition.operator, condition.text)
    return [row for row, cell in enumerate(cells.values) if not missing[row] and passes(cell)]


def _test(operator: str, text: str) -> Callable[[Any], Any]:
    if operator == CONTAINS:
        wanted = text.casefold()
        return lambda cell: wanted in (str(cell) if type(cell) in (str, int, float) else cell_text(cell)).casefold()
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
        return pyarrow.compute.match_substring(cells.cast(pyarrow.large_string()), text, ignore_case=True)
    _, function = _OPERATORS[condition.operator]
    number = _number(text)
    if number is not None and (types.is_integer(cells.type) or types.is_floating(cells.type)):
        if type(number) is int and types.is_signed_integer(cells.type) and abs(number) < 2**63:
            return pyarrow.compute.call_function(function, [cells, pyarrow.scalar(number)])
        return pyarrow.compute.call_function(function, [cells.cast("float64", safe=False), pyarrow.scalar(float(text))])
    if types.is_timestamp(cells.type):  # Without its fraction of a second, as it is shown.
        cells = cells.cast(pyarrow.timestamp("s", cells.type.tz), safe=False)
    wanted = pyarrow.scalar(text.lower() if types.is_boolean(cells.type) else text, pyarrow.large_string())
    return pyarrow.compute.call_function(function, [cells.cast(pyarrow.large_string()), wanted])


def _number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text) or len(text) > 300:
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)
