"""The pane that sums up the selected column."""

from __future__ import annotations

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from queuety.values import Name
from queuety_tui.common.text import printable
from queuety_tui.tables.sheet import Column, Sheet
from queuety_tui.tables.summary import ColumnSummary, summarise
from queuety_tui.ui.table.summary_view import summary_lines
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import to_strip

_REST_SECONDS = 0.1
_MANY_ROWS = 50_000  # With more, a summary waits for the selection to rest.


class SummaryPane(Widget):
    def __init__(self, background: Background) -> None:
        super().__init__(classes="pane")
        self._background = background
        self._subject: tuple[Sheet, Name] | None = None
        self._known: dict[Name, ColumnSummary] = {}  # Of the sheet's columns.
        self._label = ""
        self._summary: ColumnSummary | None = None
        self._lines: tuple[int, list[Text]] = 0, []  # At a width.

    def follow(self, sheet: Sheet | None, column: Column | None) -> None:
        subject = (sheet, column.name) if sheet and column and self.display else None
        if subject == self._subject:
            return
        if subject is None or self._subject is None or subject[0] is not self._subject[0]:
            self._known = {}
        self._subject = subject
        self._background.stop()
        self._label = printable(column.label)[:60] if column else ""
        self._show(self._known.get(column.name) if column else None)
        if subject and sheet and column and self._summary is None:
            rest = _REST_SECONDS if sheet.grid.rows > _MANY_ROWS else 0
            self._background.run("Summing up", lambda: summarise(sheet, column), self._show, after=rest)

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        if self._summary and self._lines[0] != width:
            self._lines = width, summary_lines(self._summary, width)
        lines = self._lines[1]
        return to_strip(self, lines[y] if y < len(lines) else Text(), width)

    def _show(self, summary: ColumnSummary | None) -> None:
        self._summary = summary
        self._lines = 0, []
        if summary:
            self._known[summary.column.name] = summary
        remark = f" · {printable(summary.remark)}" if summary and summary.remark else ""
        self.border_title = Text.assemble((self._label, "title"), (remark, "changed"))
        self.refresh()
