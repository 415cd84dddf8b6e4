"""The lifetimes chart, with the selected cell explained and the largest keys."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget

from queuety import QueuetyError, words
from queuety.pruning import describe_pruning
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.chart.notes import explain_cell, list_largest
from queuety_tui.ui.chart.pane import ChartExplorer, ChartView
from queuety_tui.ui.chart.subject import Subject
from queuety_tui.ui.dialogs.full import FullScreen, run_title
from queuety_tui.ui.dialogs.prompt import Answer, Prompt
from queuety_tui.ui.widgets.line import Hint, Paragraphs
from queuety_tui.ui.widgets.view_bar import View, ViewBar, view_after

_FOLLOW_SECONDS = 0.2
_HINTS = [
    Hint("right", "Move", "←↑↓→"),
    Hint("enter", "Go there", "Enter"),
    Hint("s", "Step"),
    Hint("z", "Zoom"),
    Hint("]", "Next event"),
    Hint("/", "Find"),
    Hint("L", "Page right"),
    Hint("<", "First frame"),
    Hint(">", "Last frame"),
]


class ChartScreen(FullScreen[ChartView.Chosen | View]):
    """It closes with the cell to go to, or the view to turn to."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("/", "find", "Find a key", key_display="/"),
        Binding("z", "fit", "Fit the whole run, or zoom in again"),
        Binding("v", "turn(1)", "The next view"),
        Binding("V", "turn(-1)", "The previous view"),
        Binding("M", "map", "The map"),
    ]

    def __init__(self, debugger: Debugger, key: str | None) -> None:
        super().__init__("Lifetimes", _HINTS)
        self._debugger = debugger
        self._key = key
        self._view = ChartExplorer(id="chart")
        self._views = ViewBar("Lifetimes")
        self._cell = Paragraphs(id="cell").add_class("pane")
        self._largest = Paragraphs(id="largest").add_class("pane")

    def body(self) -> Iterable[Widget]:
        return self._views, self._view, Horizontal(self._cell, self._largest, id="notes")

    def subject(self) -> tuple[Text, Text]:
        pruning = self._debugger.recording.pruning(self._debugger.level.record.pruning)
        is_worth_saying = pruning.is_on or not self._debugger.navigation.is_script
        return run_title(self._debugger), Text(printable(describe_pruning(pruning)) if is_worth_saying else "", "dim")

    def on_mount(self) -> None:
        self._largest.border_title = Text("Largest keys")
        self._follow()

    def on_chart_explorer_moved(self) -> None:
        self._explain()

    def on_chart_view_chosen(self, message: ChartView.Chosen) -> None:
        self.finish(message)

    def on_view_bar_chosen(self, message: ViewBar.Chosen) -> None:
        if message.view != "Lifetimes":
            self.finish(message.view)

    def on_view_bar_sought(self, message: ViewBar.Sought) -> None:
        if chart := self._view.chart:
            self._view.action_step(message.frame - chart.frame)

    def action_turn(self, by: int) -> None:
        self.finish(view_after("Lifetimes", by))

    def action_map(self) -> None:
        self.finish("Map")

    def action_fit(self) -> None:
        self._view.switch_zoom()

    def action_find(self) -> None:
        if not (chart := self._view.chart):
            return

        def read(text: str) -> Answer[int]:
            keys = chart.subject.timeline.order[: chart.subject.key_count]
            alike = (key for key in keys if text.casefold() in key.casefold())
            found = text if text in keys else next(alike, None)
            if found is None:
                raise QueuetyError("No key has that in its name.")
            return Answer(keys.index(found), key_name(found))

        def answered(answer: Answer[int] | None) -> None:
            if answer:
                self._view.select(answer.value, chart.frame)

        self.app.push_screen(Prompt("Find a key", "Part of its name:", read, "Find"), answered)

    def _follow(self) -> None:
        """The run goes on beneath, and the chart grows with it."""
        if not self.busy:
            self.work(self._draw())

    def _draw(self) -> Job:
        debugger = self._debugger
        old = self._view.chart
        yield from debugger.navigation.analyse()
        level = debugger.level
        subject = Subject.recorded(level.analysis)
        if old is None or old.subject.timeline is not level.timeline:
            row = None if self._key is None else level.timeline.rank.get(self._key)
            self._view.show(subject, level.cursor, row)
        else:
            was_at_end = old.frame == old.subject.length - 1
            self._view.show(subject, level.last if was_at_end and level.last > old.frame else None)
        largest = level.analysis.largest_keys
        self._largest.show(lambda page: list_largest(page, largest))
        self._view.border_title = Text(
            f"{words.plural(subject.key_count, 'key')} over {words.plural(subject.length, 'frame')}"
        )
        self._explain()
        if debugger.busy or debugger.written_elsewhere():
            self.set_timer(_FOLLOW_SECONDS, self._follow)
        elif level.last == 0 and debugger.program:
            self.say(Phrase("No step has run yet. `Esc` goes back, and `c` runs the workflow."), "dim")

    def _explain(self) -> None:
        if chart := self._view.chart:
            self._views.follow("Lifetimes", chart.frame, chart.subject.length - 1)
            self._cell.border_title = Text(printable(f"At {chart.subject.timeline[chart.frame].name} (#{chart.frame})"))
            self._cell.show(lambda page: explain_cell(page, chart.subject, chart.row, chart.frame))
