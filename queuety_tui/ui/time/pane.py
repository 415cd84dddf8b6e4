"""The waterfall on screen. Its selection is the Steps pane's, so every command on a step works from here too."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Vertical

from queuety import words
from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.time.view import Waterfall, list_totals
from queuety_tui.ui.widgets.line import Line, Paragraphs
from queuety_tui.ui.widgets.row_list import SelectionList


class WaterfallList(SelectionList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "fold"),
        Binding("right,l", "fold(True)"),
        Binding("left,h", "fold(False)"),
    ]

    def __init__(self, debugger: Debugger, steps: StepsList) -> None:
        super().__init__(id="waterfall")
        self.waterfall = Waterfall(debugger.level)
        self.axis = Line(lambda width: self.waterfall.axis(self.scrollable_content_region.width))
        self._debugger = debugger
        self._steps = steps

    def follow(self) -> None:
        if self.waterfall.level is not self._debugger.level:
            self.waterfall = Waterfall(self._debugger.level)
        waterfall = self.waterfall
        waterfall.catch_up()
        self.show(waterfall)
        if waterfall.place(self.selected).frame != self._steps.row.number:
            self.select(waterfall.index(self._steps.row.number))
        self._fit_clock()

    def moved(self) -> None:
        self._steps.go_to(Row("frame", self.waterfall.place(self.selected).frame))

    def on_resize(self) -> None:
        self._fit_clock()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._fit_clock()

    def action_fold(self, unfolded: bool | None = None) -> None:
        number = self.waterfall.place(self.selected).frame
        self.waterfall.fold(number, unfolded)
        self.show(self.waterfall, self.waterfall.index(number))
        self._fit_clock()

    def _fit_clock(self) -> None:
        self.waterfall.visible = range(self.top, min(self.top + self.size.height, len(self.waterfall)))
        self.axis.refresh()


class TimeView(Vertical):
    """`totals` stands beside the lower pane, on a wide terminal."""

    def __init__(self, debugger: Debugger, steps: StepsList) -> None:
        self.list = WaterfallList(debugger, steps)
        super().__init__(id="time", classes="pane")
        self.totals = Paragraphs(id="totals").add_class("pane")
        self.totals.border_title = Text(f"Time by {debugger.nouns.step}")
        self._debugger = debugger

    def follow(self) -> None:
        self.list.follow()
        runs = self._debugger.level.analysis.runs
        self.totals.show(lambda page: list_totals(page, runs))
        if not runs.total:
            known = "No step has run yet" if len(runs) <= 1 else "These steps have no durations"
            self.border_title = Text(known)
            self.border_subtitle = None
            return
        name = max(runs.seconds, key=runs.seconds.__getitem__)
        share = runs.seconds[name] / runs.total
        self.border_title = Text(f"{words.duration(runs.total)} in steps · {share:.0%} in {printable(name)[:40]}")
        legend = Text.assemble(
            ("▇", "window"), " work  ", ("▇", "warning"), " slow  ", ("✗", "error"), " failed  ", ("╌╌", "dim"), " wait"
        )
        if self._debugger.program:
            legend = Text.assemble(("Ctrl-P", "hotkey"), " Profile   ", legend)
        self.border_subtitle = legend
