"""A sheet's rows as text. Only the cells in view are read, and a column widens to the widest that has been seen."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.text import Text

from queuety import comparing, values, words
from queuety.comparing import ABSENT, Cells, Grid
from queuety_tui.common.changes import (
    SECRET_CHANGED,
    around_mask,
    column_name,
    differ_in_masked_part,
    differ_in_words,
    words_in_context,
)
from queuety_tui.common.text import printable
from queuety_tui.tables.arranging import Arrangement, arrange, masked_column
from queuety_tui.tables.cells import NUMBERS, cell_text, plain, short_text
from queuety_tui.tables.columns import count_missing
from queuety_tui.tables.sheet import Cell, Column, Sheet
from queuety_tui.ui.theme import MARK_STYLES, ROW_TINTS
from queuety_tui.ui.widgets.colours import highlighted, marked_words
from queuety_tui.ui.widgets.rows import fit

_ZONE = re.compile(r"(?i)(?:datetime64|datetime|timestamp)\W.*?, (?:tz=|time_zone=')?([^]'=]+)[]']")
_WIDEST = 40  # Of a column, unless the others leave it more.
_LONGEST = 300  # Characters of a cell that are ever drawn.
_CELL_STYLES = {str: "", bool: "constant", int: "number", float: "number"}


class TableRows:
    """`rows` are those of the sheet that are on show, in order."""

    def __init__(self, sheet: Sheet, rows: Sequence[int], how: Arrangement, *, shows_nulls: bool = False) -> None:
        self.sheet = sheet
        self.rows = rows
        self.how = how
        self.masked_column = masked_column(sheet, how)
        self.left = 0  # The first column in view.
        self.cursor: tuple[int, int] | None = None  # The selected position among the rows, and column.
        self.sought = ""
        self.layout: list[tuple[int, int]] = []  # Each column in view, and its width.
        self._shows_nulls = shows_nulls
        self._types: dict[int, Text] = {}
        self._gutter = len(f"{max(len(sheet.order) - 1, 0)}") + 3
        self._widths: dict[int, int] = {}
        self._is_numeric: dict[int, bool] = {}
        self._texts: dict[tuple[int, int], Text] = {}

    @classmethod
    def arranged(cls, sheet: Sheet, how: Arrangement) -> TableRows:
        return cls(sheet, arrange(sheet, how), how)

    def __len__(self) -> int:
        return len(self.rows)

    def lay_out(self, top: int, height: int, width: int, selected: int) -> None:
        """Choose the columns in view, so that the selected one is among them."""
        if len(self._texts) > 20_000:
            self._texts.clear()
        in_view = self.rows[top : top + height]
        room = width - self._gutter
        widest = max(1, min(_WIDEST, room - 2))
        count = len(self.sheet.columns)

        def wanted(index: int) -> int:
            return min(self._measure(index, in_view), widest) + 2

        first = selected
        used = wanted(selected) if count else 0
        if selected + 1 < count and used + wanted(selected + 1) < room // 2:  # The next column shows too.
            used += wanted(selected + 1)
        while first > min(self.left, selected) and used + wanted(first - 1) <= room:
            first -= 1
            used += wanted(first)
        self.left = first
        self.layout = []
        for index in range(first, count):
            taken = min(wanted(index), room)
            is_cut = taken < wanted(index)
            if is_cut and (taken < 8 or self._is_numeric.get(index)):  # Part of a number would read as another.
                break
            self.layout.append((index, taken - 2))
            room -= taken
        for position, (index, shown) in enumerate(self.layout):
            if len(self.layout) == count and (more := min(room, self._widths[index] - shown)) > 0:
                self.layout[position] = index, shown + more
                room -= more

    def column_at(self, x: int) -> int | None:
        end = self._gutter
        for index, width in self.layout:
            end += width + 2
            if x < end:
                return index
        return None

    def next_change(self, position: int, direction: int) -> int | None:
        """The position of the next row that has a mark, going round at the end."""
        changed = self.sheet.changed_rows
        rows = self.rows
        if not changed:
            return None
        ahead = ((position + direction * distance) % len(rows) for distance in range(1, len(rows) + 1))
        return next((each for each in ahead if rows[each] in changed), None)

    def first_change(self) -> tuple[int, int]:
        """The position and column of the first changed cell, or else of the first row or column to come or go."""
        sheet = self.sheet
        position = self.next_change(-1, 1)
        if position is None:
            return 0, next((index for index, column in enumerate(sheet.columns) if column.mark != " "), 0)
        row = self.rows[position]
        changed = (
            index
            for index, column in enumerate(sheet.columns)
            if column.changed and sheet.cell(row, column).mark == "~"
        )
        return position, next(changed, sheet.telling_column or 0)

    def heading(self, width: int) -> Text:
        line = Text(" ‹" if self.left else "", "hotkey")
        line = Text.assemble(fit(line, self._gutter))
        for index, shown in self.layout:
            label = self._padded(self._label(self.sheet.columns[index]), index, shown)
            if self.cursor and self.cursor[1] == index:
                label.stylize_before("selected")
            line.append(label)
        if self.layout and self.layout[-1][0] + 1 < len(self.sheet.columns):
            line.rstrip()
            return Text.assemble(fit(line, width - 1), ("›", "hotkey"))
        return line

    def types(self, width: int) -> Text:
        cells = (self._padded(self._under_label(index), index, shown) for index, shown in self.layout)
        return Text.assemble(" " * self._gutter, *cells)

    def draw(self, index: int, width: int) -> Text:
        row = self.rows[index]
        mark = self.sheet.mark(row)
        number = self.sheet.old_row(row) if mark == "-" else row
        is_selected = self.cursor is not None and self.cursor[0] == index
        line = Text.assemble((mark, MARK_STYLES[mark]), (f"{number:>{self._gutter - 2}} ", "faint"))
        for column, shown in self.layout:
            cell = self._padded(self._text(row, column), column, shown)
            if (index, column) == self.cursor:
                cell.stylize("cell.selected")
            if self.sought:
                cell.highlight_words([self.sought], "match", case_sensitive=False)
            line.append(cell)
        if mark in ROW_TINTS and not is_selected:
            line = fit(line, width)
            line.stylize_before(ROW_TINTS[mark])
        return line

    def _measure(self, index: int, rows: Sequence[int]) -> int:
        column = self.sheet.columns[index]
        if index not in self._widths:
            self._widths[index] = max(self._label(column).cell_len, self._under_label(index).cell_len)
        widest = max((self._text(row, index).cell_len for row in rows), default=0)
        self._widths[index] = max(self._widths[index], widest)
        return self._widths[index]

    def _under_label(self, index: int) -> Text:
        if index not in self._types:
            column = self.sheet.columns[index]
            self._types[index] = _type(column)
            if self._shows_nulls and (nulls := count_missing(column.cells)):
                self._types[index].append(f" {words.plural(nulls, 'null')}", "warning")
        return self._types[index]

    def _label(self, column: Column) -> Text:
        arrow = ""
        if self.how.sort == column.name:
            arrow = " ↓" if self.how.descending else " ↑"
        label = Text.assemble((column.mark.strip() + printable(column.label)[:_WIDEST], "title"), (arrow, "hotkey"))
        label.stylize_before(MARK_STYLES[column.mark])
        return label

    def _text(self, row: int, index: int) -> Text:
        if (text := self._texts.get((row, index))) is None:
            cell = self.sheet.cell(row, self.sheet.columns[index])
            if index not in self._is_numeric and not comparing.is_missing(cell.value):
                self._is_numeric[index] = type(plain(cell.value)) in NUMBERS
            text = self._texts[row, index] = draw_cell(cell)
        return text

    def _padded(self, text: Text, index: int, width: int) -> Text:
        spare = width - text.cell_len
        if spare < 0:
            return Text.assemble(" ", fit(text, width), " ")
        if self._is_numeric.get(index):
            return Text.assemble(" " * (spare + 1), text, " ")
        return Text.assemble(" ", text, " " * (spare + 1))


class BlankRows(TableRows):
    """Stands in for a table that is still being read. It shows nothing, and keeps the user's place in the last one."""

    def __init__(self, last: TableRows) -> None:
        columns = {column.name: Cells(len(last), lambda row: ABSENT) for column in last.sheet.columns}
        sheet = Sheet(Grid("table", len(last), columns))
        super().__init__(sheet, sheet.order, Arrangement())

    def lay_out(self, top: int, height: int, width: int, selected: int) -> None:
        self.layout = []

    def heading(self, width: int) -> Text:
        return Text()

    def draw(self, index: int, width: int) -> Text:
        return Text()


def draw_cell(cell: Cell, *, in_full: bool = False) -> Text:
    """Unless it is shown in full, a long float is rounded."""
    write = cell_text if in_full else short_text
    text = _one_line(write(cell.value, _LONGEST))
    if cell.mark == "~":
        if differ_in_masked_part(cell.old, cell.value):
            excerpt = _one_line(around_mask(cell.value, _WIDEST))
            return Text.assemble((SECRET_CHANGED, "cell.changed"), ": ", excerpt)
        if differ_in_words(cell.old, cell.value) and len(cell.old) + len(cell.value) > _WIDEST:
            return marked_words(words_in_context(cell.old, cell.value, 2 * _WIDEST if in_full else _WIDEST))
        was = _one_line(write(cell.old, _LONGEST))
        if was == text:  # They differ in their type, or in a digit that was rounded away.
            was, text = (printable(values.preview(each, _LONGEST)) for each in (cell.old, cell.value))
        return Text.assemble((f"{was or '∅'} → ", "dim"), (text or "∅", "cell.changed"))
    if cell.mark != " ":
        return Text(text, "struck" if cell.mark == "-" else "added")
    if comparing.is_missing(cell.value):
        return Text(text, "faint")
    if values.unfolds(cell.value):
        return highlighted(text)
    return Text(text, _CELL_STYLES.get(type(plain(cell.value)), "string"))


def _one_line(text: str) -> str:
    return printable(text.replace("\n", "↵"))


def _short_type(dtype: str) -> str:
    """A long type loses its parameters, but for a time's zone."""
    short = dtype if len(dtype) <= 16 else dtype.partition("[")[0].partition("(")[0][:16]
    zone = _ZONE.match(dtype)
    return printable(f"{short} {zone[1]}" if zone else short)


def _type(column: Column) -> Text:
    text = Text(_short_type(column.cells.dtype), "faint")
    if column.new and column.old and column.old.rows and column.new.rows and column.old.dtype != column.new.dtype:
        old, new = _short_type(column.old.dtype), _short_type(column.new.dtype)
        text = Text(
            f"{old} → {new}" if old != new else printable(f"{column.old.dtype} → {column.new.dtype}"), "changed"
        )
    if column.old_name is not None:
        text.append(printable(f" was {column_name(column.old_name)}"), "changed")
    if column.changed:
        text.append(f" {len(column.changed):,} changed", "changed")
    return text
