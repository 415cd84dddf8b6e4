"""Advice and what-if: choose a window, and see what it would have done."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from queuety import QueuetyError
from queuety.pruning import describe_pruning
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.what_if import WhatIfChoice
from queuety_tui.ui.advice.view import Settings, explain_setting, verdict, window_name
from queuety_tui.ui.chart.layout import Subject
from queuety_tui.ui.chart.pane import ChartView
from queuety_tui.ui.dialogs.full import FullScreen, run_title
from queuety_tui.ui.widgets.line import Hint, Line
from queuety_tui.ui.widgets.row_list import Reader, RowList, SelectionList

_TALL = 34  # From this height on there is room for the chart.


class _SettingsList(SelectionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.branch", "Branch with this setting", key_display="Enter")
    ]

    def selected_row_style(self) -> str | None:
        """The chosen window may lie between those listed."""
        return super().selected_row_style() if self.has_class("listed") else None


class AdviceScreen(FullScreen[WhatIfChoice]):
    """Its result is the what-if, if the user wants a branch with its setting."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "widen(-1)", "A smaller window", key_display="← h"),
        Binding("right,l", "widen(1)", "A larger window, and in the end pruning off", key_display="→ l"),
        Binding("space", "keep", "With or without the keep list", key_display="Space"),
        Binding("y", "copy", "Copy the builder line"),
        Binding("tab", "app.focus_next", "Move to the other pane, to scroll it", key_display="Tab"),
        Binding("enter", "branch"),
        Binding("a", "close"),
    ]

    def __init__(self, debugger: Debugger) -> None:
        super().__init__("Advice", [])
        self._debugger = debugger
        self._choice: WhatIfChoice | None = None
        self._heading = Line()
        self._list = _SettingsList()
        self._box = Vertical(self._heading, self._list, id="settings", classes="pane")
        self._outcome = Reader(id="outcome", classes="pane")
        self._preview = ChartView(id="preview")

    def body(self) -> Iterable[Widget]:
        return self._box, self._outcome, self._preview

    def subject(self) -> tuple[Text, Text]:
        now = f"now: {describe_pruning(self._choice.current)}" if self._choice else ""
        return run_title(self._debugger), Text(printable(now), "dim")

    def on_mount(self) -> None:
        self._list.styles.height = 1
        self._preview.display = self.app.size.height >= _TALL
        self.watch(self._list, "scroll_y", lambda: self.work(self._fill_in()), init=False)
        self.work(self._prepare())

    def on_resize(self) -> None:
        self._preview.display = self.size.height >= _TALL
        self._draw()

    def on_row_list_moved(self, message: RowList.Moved) -> None:
        if self._choice and isinstance(rows := message.rows.rows, Settings):
            self._choice.window = rows.window(self._list.selected)
            self._draw()

    def action_widen(self, by: int) -> None:
        if self._choice:
            self._choice.widen(by)
            self._draw()

    def action_keep(self) -> None:
        if choice := self._choice:
            if choice.safe(choice.window) == choice.bare(choice.window):
                self.say(Phrase("This window has no keep list to leave out. `←` tries a smaller one."))
            else:
                choice.keeping = not choice.keeping
                self._draw()

    def action_copy(self) -> None:
        if self._choice:
            try:
                self.app.copy_to_clipboard(self._choice.line)
            except QueuetyError as error:
                self.say(str(error), "warning")
                return
            self.say("Copied the line. Paste it into the workflow's definition.", "good")

    def action_branch(self) -> None:
        if not (choice := self._choice):
            return
        try:
            self._debugger.link.require_program()
        except QueuetyError:
            self.say(Phrase("This run is read-only, so it cannot branch. `y` copies the line."))
            return
        if choice.setting == choice.current:
            self.say(Phrase("The run has this setting already. `←` and `→` change the window."))
        else:
            self.finish(choice)

    def _prepare(self) -> Job:
        yield from self._debugger.navigation.analyse()
        old = self._choice
        self._choice = choice = WhatIfChoice(self._debugger.level)
        if old:
            choice.window = old.window
            choice.keeping = old.keeping
        settings = Settings(choice)
        self._box.border_title = Text(printable(verdict(choice)))
        self._heading.show(settings.heading)
        self._list.show(settings)
        self._draw()

    @property
    def _most_rows(self) -> int:
        return max(3, self.app.size.height // 6)

    def _fill_in(self) -> Job:
        if isinstance(settings := self._list.rows, Settings):
            for index in range(self._list.top, min(len(settings), self._list.top + self._most_rows)):
                yield "Working out the sizes"
                settings.work_out(index)
                self._list.refresh()

    def _draw(self) -> None:
        if not (choice := self._choice):
            return
        if (self._debugger.level, len(choice.timeline)) != (choice.level, choice.length):
            self.work(self._prepare())  # A step that was under way has ended.
            return
        nested = self._debugger.navigation.depth > 0
        hints = [Hint("right", "Window", "←→"), Hint("down", "Setting", "↑↓"), Hint("y", "Copy")]
        if self._debugger.program:
            hints.append(Hint("enter", "Branch", "Enter"))
        if choice.safe(choice.window) != choice.bare(choice.window):
            hints.append(Hint("space", "Keep list", "Space"))
        self.offer(hints)
        self.say()
        self._list.styles.height = min(len(self._list.rows), self._most_rows)
        self._list.set_class(choice.window is None or choice.window in choice.windows, "listed")
        self._list.select(choice.row)
        what = "the window" if isinstance(choice.window, int) else "pruning"
        self._outcome.border_title = Text(f"What if ‹ {what} were {window_name(choice.window)} ›")
        self._outcome.write(lambda page: explain_setting(page, choice, nested=nested), rewind=True)
        if self._preview.display:
            prediction = choice.predict(choice.setting)
            subject = Subject.predicted(choice.timeline, prediction)
            self._preview.border_title = Text(printable(f"Lifetimes with {describe_pruning(choice.setting)}"))
            if prediction.broken:
                read = prediction.broken[0]
                self._preview.show(subject, read.frame, choice.timeline.rank[read.key])
            else:
                self._preview.show(subject, choice.level.cursor)
        self.work(self._fill_in())
