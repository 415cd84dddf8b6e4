"""The Steps pane. Its selection follows the cursor, until the user moves it."""

from __future__ import annotations

from collections.abc import Collection
from typing import ClassVar

from textual.binding import Binding, BindingType

from queuety import Frame
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.view import Contents, Row, StepRows, unfolds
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
        self.view = StepRows(debugger, self._unfolded, self.traced)
        self.row = Row("frame", debugger.level.cursor)
        self._cursor = -1

    def display_steps(self) -> None:
        level = self._debugger.level
        if level is not self.view.level:
            self._unfolded = {}
            self._cursor = -1
        self.view = view = StepRows(self._debugger, self._unfolded, self.traced)
        follows = level.cursor != self._cursor
        if follows:
            self._cursor = level.cursor
            self.row = Row("frame", level.cursor)
        self.show(view, view.index(self.row))
        self.row = view.row(self.selected)
        if follows:
            self.select(self.selected)

    def go_to(self, row: Row) -> None:
        self.select(self.view.index(row))
        self.moved()

    def moved(self) -> None:
        self.row = self.view.row(self.selected)
        super().moved()

    def clicked(self, times: int) -> None:
        if self.row == Row("frame", self._cursor):
            self.action_fold()
        else:
            self.action_choose()

    def selected_row_style(self) -> str | None:
        return super().selected_row_style() if self.has_focus or self.row != Row("frame", self._cursor) else None

    def action_fold(self, unfolded: bool | None = None) -> None:
        timeline = self.view.level.timeline
        number = self.row.number
        if number < len(timeline) and unfolds(timeline[number]):
            if unfolded is None:
                unfolded = number not in self._unfolded
            if unfolded:
                self._unfolded[number] = Contents.of(Frame(timeline, timeline[number]))
            else:
                self._unfolded.pop(number, None)
            self.row = Row("frame", number)
            self.display_steps()
            self.moved()
