"""The Steps pane. Its selection follows the cursor, until the user moves it."""

from __future__ import annotations

from collections.abc import Collection
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.source import SourceMemory, SourceRows
from queuety_tui.ui.steps.view import Contents, Row, StepRows
from queuety_tui.ui.widgets.row_list import RowList


class StepsList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "fold"),
        Binding("right,l", "fold(True)"),
        Binding("left,h", "fold(False)"),
    ]

    def __init__(self, debugger: Debugger, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self._debugger = debugger
        self._unfolded: dict[int, Contents] = {}
        self.traced: Collection[int] = ()  # The frames in the trace of a key.
        self._source = SourceMemory()
        self.view = self._make_rows()
        self.row = Row("frame", debugger.level.cursor)
        self._cursor = -1
        self.set_class(debugger.navigation.is_script, "source")

    def _make_rows(self) -> StepRows:
        if self._debugger.navigation.is_script:
            return SourceRows(self._debugger, self._source, self.traced)
        return StepRows(self._debugger, self._unfolded, self.traced)

    def display_steps(self) -> None:
        level = self._debugger.level
        if level is not self.view.level:
            self._unfolded = {}
            self._source = self._source.for_another_level()
            self._cursor = -1
        self.view = view = self._make_rows()
        self.border_title = Text(printable(view.title))
        follows = level.cursor != self._cursor
        if follows:
            self._cursor = level.cursor
            self.row = Row("frame", level.cursor)
        self.row, index = view.nearest(self.row, None if follows else self.selected)
        self.show(view, index)
        if follows:
            self._show_cursor()

    def _show_cursor(self) -> None:
        """Scroll to the selection. If that is the cursor, the next line matters more, should both not fit."""
        selected = self.selected
        self.select(selected)
        if self.row == Row("frame", self._cursor) and (following := self.view.next_index()) is not None:
            self.select(following)
            self.selected = selected

    def on_resize(self, event: events.Resize) -> None:  # type: ignore[override]
        event.prevent_default()
        self._show_cursor()

    def go_to(self, row: Row) -> None:
        self.view.reveal(row)
        self.view = self._make_rows()
        self.row, index = self.view.nearest(row, None)
        self.show(self.view)
        self.select(index)
        super().moved()

    def moved(self) -> None:
        self.row = self.view.row(self.selected)
        super().moved()

    def clicked(self, times: int) -> None:
        if self.view.folds_on_click(self.row, self.selected):
            self.action_fold()
        else:
            self.action_choose()

    def selected_row_style(self) -> str | None:
        return super().selected_row_style() if self.has_focus or self.row != Row("frame", self._cursor) else None

    def action_fold(self, unfolded: bool | None = None) -> None:
        if row := self.view.fold(self.row, self.selected, unfolded):
            self.go_to(row)
