"""Putting a subject into a table: first its rows, and then the same rows with their changes."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from queuety import QueuetyError, comparing, values
from queuety.comparing import ABSENT, Grid
from queuety_tui.common.changes import column_name
from queuety_tui.common.text import printable
from queuety_tui.tables.arranging import Arrangement
from queuety_tui.tables.sheet import Sheet
from queuety_tui.ui.table.pane import TableList
from queuety_tui.ui.table.view import BlankRows, TableRows
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.rows import Page

_FIRST_COLUMNS = 12  # These are read in the background. Any other is read as it comes into view.
_STEP_SECONDS = 0.06  # Rows that are read so soon follow the last frame's with no blank between them.


def load_table(
    subject: Subject,
    table: TableList,
    background: Background,
    how: Callable[[], Arrangement],
    show: Callable[[TableRows], object],
) -> None:
    def read() -> TableRows | str:
        grid = read_table(subject)
        if isinstance(grid, str):
            return grid
        if not how().keeps_rows:
            comparing.report("Arranging")
        return TableRows.arranged(Sheet(grid), how())

    def compare() -> TableRows | None:
        with comparing.reporting_to(lambda doing: background.report(f"Earlier rows · {doing}")):
            old = subject.old
        comparing.report("Comparing")
        sheet = _compared(subject, old)
        return TableRows.arranged(sheet, how()) if sheet else None

    def was_read(rows: TableRows | str) -> None:
        if isinstance(rows, str):
            page = Page(max(20, table.size.width or table.app.size.width) - 2)
            page.say(printable(rows), style="dim")
            table.show_page(page)
            return
        show(rows)
        if subject.has_changed:
            background.run("Comparing", compare, was_compared)

    def was_compared(rows: TableRows | None) -> None:
        if rows is not None:
            subject.counted(rows.sheet.counts)
            show(rows)

    if table.table is None:
        table.show_page(Page(1))
        background.run("Reading", read, was_read)
    else:
        last = table.table
        background.run("Reading", read, was_read, patience=_STEP_SECONDS)
        if table.table is last:  # These rows belong to another frame, or to the other side of `*`.
            show(BlankRows(last))


def read_table(subject: Subject) -> Grid | str:
    """The subject's grid, with its first columns read, or else the reason why there is none."""
    try:
        view = subject.view
    except QueuetyError as error:  # The recording is damaged here.
        return str(error)
    comparing.report("Finding the columns")
    grid = subject.matcher.grid(view)
    if grid is None:
        return "" if view is ABSENT else f"Here it is no table, but {values.preview(view, 200)}"
    try:
        for cells in islice(grid.columns.values(), _FIRST_COLUMNS if grid.rows else 0):
            cells[0]
    except QueuetyError as error:  # Such as that pyarrow is not installed.
        columns = ", ".join(f"{column_name(name)} ({cells.dtype})" for name, cells in grid.columns.items())
        return f"{error} {values.summary(view)} has the columns {columns}."
    return grid


def whole_sheet(subject: Subject) -> Sheet:
    """The sheet that loading ends with."""
    grid = read_table(subject)
    if isinstance(grid, str):
        raise QueuetyError(grid)
    return _compared(subject, subject.old) or Sheet(grid)


def _compared(subject: Subject, old: Any) -> Sheet | None:
    changes = subject.line_up(old, subject.view) if subject.has_changed else None
    return Sheet.compared(changes) if changes else None
