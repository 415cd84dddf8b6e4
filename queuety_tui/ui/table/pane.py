"""A table's widgets: the rows, with a selected cell, under a header that stays."""

from __future__ import annotations

from contextlib import suppress
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region
from textual.strip import Strip

from queuety import QueuetyError, words
from queuety_tui.common.changes import column_name
from queuety_tui.common.text import printable
from queuety_tui.tables.sheet import Column
from queuety_tui.ui.table.view import BlankRows, TableRows, draw_cell
from queuety_tui.ui.widgets.line import Line
from queuety_tui.ui.widgets.row_list import SelectionList
from queuety_tui.ui.widgets.rows import FAR, Page, fit, spread

MARK_WORDS = {"": "other", "-+~": "changed", "-": "removed", "+": "added", "~": "edited"}


class TableList(SelectionList):
    """Its owner puts the `header` lines above it."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "column(-1)", "The column to the left", key_display="← h"),
        Binding("right,l", "column(1)", "The column to the right", key_display="→ l"),
        Binding("0,circumflex_accent", f"column({-FAR})", "The first column", key_display="0"),
        Binding("dollar_sign", f"column({FAR})", "The last column", key_display="$"),
        Binding("enter", "choose", "Open the row, with its texts in full", key_display="Enter"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table: TableRows | None = None
        self.column_index = 0
        self.header = Line(self._draw_heading, classes="heading"), Line(self._draw_types, classes="heading")
        self._laid_out: tuple[object, ...] = ()

    @property
    def column(self) -> Column | None:
        columns = self.table.sheet.columns if self.table is not None else []
        return columns[self.column_index] if columns else None

    @property
    def row(self) -> int | None:
        """The selected row, by its number in the sheet."""
        return self.table.rows[self.selected] if self.table else None

    def show_table(self, table: TableRows) -> None:
        """The selected column stays selected, if the table still has it."""
        names = [column.name for column in table.sheet.columns]
        if self.column and self.column.name in names:
            self.column_index = names.index(self.column.name)
        self.column_index = max(0, min(self.column_index, len(names) - 1))
        if self.table is not None:
            table.left = self.table.left
        position = self._position_in(table)
        self.table = table
        self.show(table, position, self.top + position - self.selected)
        self._refresh_header()

    def show_page(self, page: Page) -> None:
        """Show some words in place of a table."""
        self.table = None
        self.show(page)
        self._refresh_header()

    def show_first_change(self) -> None:
        if self.table is not None:
            position, self.column_index = self.table.first_change()
            # The list's own height is not used, since quick rows arrive before it has one.
            height = self.app.size.height // 2
            self.show(self.table, position, 0 if position < height - 1 else position - height // 3)
            self.select(position)
            self._refresh_header()

    def action_column(self, by: int) -> None:
        if self.table is not None:
            self.column_index = max(0, min(self.column_index + by, len(self.table.sheet.columns) - 1))
            self.refresh()
            self._refresh_header()
            self.moved()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and self.table is not None and (index := self.table.column_at(offset.x)) is not None:
            self.action_column(index - self.column_index)

    def selected_row_style(self) -> str | None:
        return "selected.blurred" if self.table is not None else None

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._refresh_header()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._lay_out()
        return super().render_lines(crop)

    def _position_in(self, table: TableRows) -> int:
        """Where the selection goes. It stays with its row when the removed rows come in between the others."""
        shown = self.table
        row = self.row
        is_same = shown is not None and shown.sheet.grid is table.sheet.grid and shown.how == table.how
        if is_same and row is not None and row < table.sheet.grid.rows:
            with suppress(ValueError):  # Only the changed rows are on show, and it is not one.
                return table.rows.index(row)
        return self.selected

    def _lay_out(self) -> TableRows | None:
        table = self.table
        if table is None:
            return None
        table.cursor = (self.selected, self.column_index)
        size = self.scrollable_content_region.size
        if self._laid_out != (table, self.top, self.column_index, size):
            self._laid_out = (table, self.top, self.column_index, size)
            try:
                table.lay_out(self.top, size.height, size.width, self.column_index)
            except QueuetyError:  # A column is damaged, which each row will say.
                table.layout = [(self.column_index, size.width // 2)]
        return table

    def _refresh_header(self) -> None:
        for line in self.header:
            line.refresh()

    def _draw_heading(self, width: int) -> Text:
        table = self._lay_out()
        return Text() if table is None else table.heading(width)

    def _draw_types(self, width: int) -> Text:
        table = self._lay_out()
        return Text() if table is None else table.types(width)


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
        limits.insert(0, "in the finding")
    if limits:
        return Text.assemble((" and ".join(limits), "hotkey"), (f" · {words.plural(len(table), 'row')}", "dim"))
    said = f"{words.plural(sheet.grid.rows, 'row')} × {len(sheet.grid.columns.keys() & names):,}"
    if sheet.changes and sheet.changes.matched_by is not None:
        said += f" · matched by {printable(column_name(sheet.changes.matched_by))}"
    elif sheet.changes and sheet.changes.is_poorly_matched:
        return Text.assemble((f"{said} · matched by content · ", "dim"), ("u", "hotkey"), (" picks a column", "dim"))
    return Text(said, "dim")
