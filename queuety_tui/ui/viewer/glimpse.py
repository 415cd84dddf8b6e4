"""A few lines of a value as its viewer would show it, from its first change on."""

from itertools import islice

from rich.text import Text

from queuety import comparing
from queuety_tui.tables.arranging import Arrangement
from queuety_tui.tables.sheet import Sheet, is_tabular
from queuety_tui.ui.table.view import TableRows
from queuety_tui.ui.viewer.document import Row, document_lines, draw_row, wrapped
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.viewer.transcript import conversation_preview

_CONTEXT = 3  # Rows that show above the first change.
_MOST_ROWS = 2_000  # Of a document, that are looked through for a change.
_LONG_TEXT = 50


def glimpse(subject: Subject, width: int, height: int) -> list[Text]:
    if latest := conversation_preview(subject, width, height):
        return latest
    grid = subject.matcher.grid(subject.view) if is_tabular(subject.view) else None
    if grid is None or _is_mostly_text(grid):
        return _of_document(subject, width, height)
    changes = subject.line_up(subject.old, subject.view) if subject.has_changed else None
    compared = Sheet.compared(changes) if changes else None
    return _of_table(compared or Sheet(grid), width, height - 2)


def _is_mostly_text(grid: comparing.Grid) -> bool:
    """A list of long texts reads better as a document."""
    if grid.items is None:
        return False
    rows = comparing.sample_of(range(grid.rows), 10)
    return any(
        isinstance(cell := cells[row], str) and len(cell) > _LONG_TEXT
        for cells in grid.columns.values()
        for row in rows
    )


def _of_table(sheet: Sheet, width: int, height: int) -> list[Text]:
    table = TableRows(sheet, sheet.order, Arrangement())
    position, column = table.first_change()
    top = _top(position, len(table), height)
    table.lay_out(top, height, width, column)
    rows = (table.draw(index, width) for index in range(top, min(len(table), top + height)))
    return [table.heading(width), table.types(width), *rows]


def _of_document(subject: Subject, width: int, height: int) -> list[Text]:
    rows: list[Row] = []
    first = None if subject.has_changed else 0
    for row in islice(wrapped(document_lines(subject.view, subject.old, subject.line_up), width), _MOST_ROWS):
        if first is None and row.mark != " ":
            first = len(rows)
        rows.append(row)
        if first is not None and len(rows) >= first + height:
            break
    top = _top(first or 0, len(rows), height)
    return [draw_row(row, width) for row in rows[top : top + height]]


def _top(first_change: int, count: int, height: int) -> int:
    return 0 if first_change < height // 2 else max(0, min(first_change - _CONTEXT, count - height))
