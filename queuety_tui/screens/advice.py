"""Advice and what-if: choose a window, and see what it would have done."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widget import Widget

from queuety import QueuetyError
from queuety.forks import describe_pruning
from queuety_tui.debugger import Debugger
from queuety_tui.debugger.trial import Trial
from queuety_tui.screens.full import FullScreen, SelectionList, caught_up, run_title
from queuety_tui.text import printable
from queuety_tui.views.advice import Settings, explain_setting, verdict
from queuety_tui.views.chart import Subject
from queuety_tui.widgets.chart import ChartView
from queuety_tui.widgets.line import Hint, Line
from queuety_tui.widgets.row_list import Reader, RowList

_TALL = 34  # From this height on there is room for the chart.


class _SettingsList(SelectionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "screen.branch", "Branch with this setting", key_display="Enter")
    ]

    def selection_ink(self) -> str | None:
        """The chosen window may lie between those listed."""
        return super().selection_ink() if self.has_class("listed") else None


class AdviceScreen(FullScreen[Trial]):
    """It ends with the trial, if the user wants a branch with its setting."""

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
        self._trial: Trial | None = None
        self._heading = Line()
        self._list = _SettingsList()
        self._box = Vertical(self._heading, self._list, id="settings", classes="pane")
        self._outcome = Reader(id="outcome", classes="pane")
        self._preview = ChartView(id="preview")

    def body(self) -> Iterable[Widget]:
        return self._box, self._outcome, self._preview

    def subject(self) -> tuple[Text, Text]:
        now = f"now: {describe_pruning(self._trial.current)}" if self._trial else ""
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
        if self._trial and isinstance(rows := message.rows.rows, Settings):
            self._trial.window = rows.window(self._list.selected)
            self._draw()

    def action_widen(self, by: int) -> None:
        if self._trial:
            self._trial.widen(by)
            self._draw()

    def action_keep(self) -> None:
        if trial := self._trial:
            if trial.safe(trial.window) == trial.bare(trial.window):
                self.say("This window has no keep list to leave out. ← tries a smaller one.")
            else:
                trial.keeping = not trial.keeping
                self._draw()

    def action_copy(self) -> None:
        if self._trial:
            self.app.copy_to_clipboard(self._trial.line)
            self.say("Copied the line. Paste it into the workflow's definition.", "good")

    def action_branch(self) -> None:
        if not (trial := self._trial):
            return
        try:
            self._debugger.require_program()
        except QueuetyError:
            self.say("This run is read-only, so it cannot branch. y copies the line.")
            return
        if trial.setting == trial.current:
            self.say("The run has this setting already. ← and → change the window.")
        else:
            self.finish(trial)

    def _prepare(self) -> Iterator[str]:
        yield from caught_up(self._debugger)
        old = self._trial
        self._trial = trial = Trial(self._debugger.level)
        if old:
            trial.window, trial.keeping = old.window, old.keeping
        settings = Settings(trial)
        self._box.border_title = Text(printable(verdict(trial)))
        self._heading.show(settings.heading)
        self._list.show(settings)
        self._draw()

    @property
    def _most_rows(self) -> int:
        return max(3, self.app.size.height // 6)

    def _fill_in(self) -> Iterator[str]:
        if isinstance(settings := self._list.rows, Settings):
            for index in range(self._list.top, min(len(settings), self._list.top + self._most_rows)):
                yield "Working out the sizes"
                settings.work_out(index)
                self._list.refresh()

    def _draw(self) -> None:
        if not (trial := self._trial):
            return
        if (self._debugger.level, len(trial.timeline)) != (trial.level, trial.length):
            self.work(self._prepare())  # A step that was under way has ended.
            return
        nested = len(self._debugger.levels) > 1
        hints = [Hint("right", "Window", "←→"), Hint("down", "Setting", "↑↓"), Hint("y", "Copy")]
        hints += [Hint("enter", "Branch", "Enter")] * bool(self._debugger.program)
        self.offer(
            hints + [Hint("space", "Keep list", "Space")] * (trial.safe(trial.window) != trial.bare(trial.window))
        )
        self.say()
        self._list.styles.height = min(len(self._list.rows), self._most_rows)
        self._list.set_class(trial.window is None or trial.window in trial.windows, "listed")
        self._list.select(trial.row)
        window = "pruning were off" if trial.window is None else f"the window were {trial.window:,}"
        self._outcome.border_title = Text(f"What if ‹ {window} ›")
        self._outcome.write(lambda page: explain_setting(page, trial, nested=nested), rewind=True)
        if self._preview.display:
            prediction = trial.predict(trial.setting)
            subject = Subject.predicted(trial.timeline, prediction)
            read = next(iter(prediction.broken), None)
            self._preview.border_title = Text(printable(f"Lifetimes with {describe_pruning(trial.setting)}"))
            self._preview.show(
                subject, *((read.frame, trial.timeline.rank[read.key]) if read else (trial.level.cursor,))
            )
        self.work(self._fill_in())
