"""The line under a table: the selected cell in full, and which rows are on show."""

from rich.text import Text

from queuety import QueuetyError, words
from queuety_tui.common.changes import column_name
from queuety_tui.common.text import printable
from queuety_tui.ui.table.pane import TableList
from queuety_tui.ui.table.view import BlankRows, TableRows, draw_cell
from queuety_tui.ui.widgets.rows import fit, spread

MARK_WORDS = {"": "other", "-+~": "changed", "-": "removed", "+": "added", "~": "edited"}


def status_line(pane: TableList, width: int) -> Text:
    table = pane.table
    row = pane.row
    column = pane.column
    if table is None or isinstance(table, BlankRows):
        return Text()
    cell = Text()
    if row is not None and column:
        try:
            value = draw_cell(table.sheet.cell(row, column), in_full=True)
        except QueuetyError:  # The column is damaged, as its rows say.
            value = Text()
        cell = Text.assemble(" ", (printable(column.label)[:40], "title"), " ", value)
    extent = _extent(table)
    return spread(cell, Text.assemble(fit(extent, min(extent.cell_len, width * 3 // 4)), " "), width)


def _extent(table: TableRows) -> Text:
    sheet = table.sheet
    how = table.how
    names = {column.name for column in sheet.columns}
    limits = [printable(str(each)) for each in how.filters if each.column in names]
    if how.marks and sheet.changes:
        limits.insert(0, MARK_WORDS[how.marks])
    if how.rows is not None:
        limits.insert(0, "the finding's")
    if limits:
        return Text.assemble((" and ".join(limits), "hotkey"), (f" · {words.plural(len(table), 'row')}", "dim"))
    said = f"{words.plural(sheet.grid.rows, 'row')} × {len(sheet.grid.columns.keys() & names):,}"
    if sheet.changes and sheet.changes.matched_by is not None:
        said += f" · matched by {printable(column_name(sheet.changes.matched_by))}"
    elif sheet.changes and sheet.changes.is_poorly_matched:
        return Text.assemble((f"{said} · matched by content · ", "dim"), ("u", "hotkey"), (" picks a column", "dim"))
    return Text(said, "dim")
