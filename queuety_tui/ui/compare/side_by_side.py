"""A run beside itself under another window. The other side is made of the recorded outputs, so no step runs."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from queuety import words
from queuety.analysis import Comparison, replay_under
from queuety.pruning import describe_pruning
from queuety.records import Pruning, Window
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.what_if import WhatIfChoice
from queuety_tui.ui.compare.screen import ComparisonScreen, Side
from queuety_tui.ui.compare.view import missed_reads
from queuety_tui.ui.dialogs.full import run_title
from queuety_tui.ui.widgets.line import Hint

_FRAMES_IN_SIGHT = 100


class SideBySideScreen(ComparisonScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h,minus", "widen(-1)", "A smaller window for B", key_display="← -"),
        Binding("right,l,plus", "widen(1)", "A larger window for B", key_display="→ +"),
        Binding("U", "unpruned", "B with pruning off, or with a window again"),
        Binding("=", "close"),
    ]

    def __init__(self, debugger: Debugger) -> None:
        timeline = debugger.level.timeline
        super().__init__(
            Side("this run", timeline), Side("", timeline), debugger.masking, goes=True, title="Side by side"
        )
        self.showing_states = True
        self._debugger = debugger
        self._level = debugger.level
        self._current = timeline.recording.pruning(timeline[-1].pruning)
        self._choice: WhatIfChoice | None = None  # It takes the whole run, and "off" does not need it.
        self._window: Window = None  # B's last, for coming back from "off".
        self._peaks = Text()

    def subject(self) -> tuple[Text, Text]:
        return run_title(self._debugger), self._peaks

    def hints(self) -> list[Hint]:
        steps = [Hint("s", "Step"), Hint("S", "Back"), Hint("left", "B's window", "←→"), Hint("U", "Off/on")]
        return [*steps, *self.switch_hint(), Hint("enter", "Go there", "Enter"), Hint("n", "Next difference")]

    def job(self, row: int | None = None) -> Job:
        """The selection always stays where it is."""
        level = self._level
        is_off = self._choice is None and self._current.is_on
        setting = Pruning(None, frozenset(), self._current.strict)
        for progress in self._debugger.navigation.analyse():
            if is_off and self.comparison is None and level.analysis.analysed > level.cursor + _FRAMES_IN_SIGHT:
                self._show_under(setting, level.analysis.analysed)  # These need not wait for the rest of the run.
            yield progress
        if not is_off:
            choice = self._chosen()
            setting = choice.bare(choice.window)
        yield from self.find_differences(self._show_under(setting, len(level.timeline)))

    def _show_under(self, setting: Pruning, length: int) -> Comparison:
        timeline = self._level.timeline
        self.left = Side(f"this run: {describe_pruning(self._current)}", timeline)
        self.right = Side(f"what if: {describe_pruning(setting)}", replay_under(timeline, setting, length))
        if length == len(timeline):
            left, right = (words.size(max(side.timeline.sizes)) for side in (self.left, self.right))
            self._peaks = Text.assemble(("peak A ", "dim"), left, ("  B ", "dim"), right)
        comparison = self.new_comparison()
        comparison.pair_by_number()
        self.show(comparison, self.pairs.selected if self.comparison else self._level.cursor)
        return comparison

    def _chosen(self) -> WhatIfChoice:
        """B's window. It begins as "off" beside a run that prunes, and else as the smallest that is safe."""
        if self._choice is None:
            self._choice = choice = WhatIfChoice(self._level, recommended=False)
            if not self._current.is_on and choice.advice:
                choice.window = choice.advice.smallest_safe_n
            self._window = choice.window
            if self._current.is_on:
                choice.window = None
        return self._choice

    def _can_choose(self) -> bool:
        if self._level.behind:
            self.say("The run is still being read. Press it again in a moment.")
        return not self._level.behind

    def select(self, row: int) -> None:
        super().select(row)
        if not (comparison := self.comparison):
            return
        pair = comparison.pairs[self.pairs.selected]
        if missed := missed_reads(comparison, pair):
            self.say(f"{' '.join(missed)} Both sides show the recorded output, which a real run might not give.")
        elif len(comparison.pairs) == 1 and self._debugger.program:
            self.say(
                Phrase("No step has run yet. `Esc` goes back, `c` runs the workflow, and `=` returns here."), "dim"
            )

    def action_widen(self, by: int) -> None:
        """From "off", a window comes back beside the run's own, not at the far end."""
        if self._can_choose():
            choice = self._chosen()
            if choice.window is None:
                choice.window = self._window
            choice.widen(by)
            if choice.window is not None:
                self._window = choice.window
            self.work(self.job())

    def action_unpruned(self) -> None:
        if self._can_choose():
            choice = self._chosen()
            choice.window = self._window if choice.window is None else None
            self.work(self.job())
