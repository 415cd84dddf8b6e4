"""A run beside itself under another window. The other side is made of the recorded outputs, so no step runs."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from queuety import words
from queuety.analysis import replay_under
from queuety.pruning import describe_pruning
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.what_if import WhatIfChoice
from queuety_tui.ui.compare.screen import ComparisonScreen, Side
from queuety_tui.ui.compare.view import missed_reads
from queuety_tui.ui.dialogs.full import run_title
from queuety_tui.ui.widgets.line import Hint


class SideBySideScreen(ComparisonScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h,minus", "widen(-1)", "A smaller window for B", key_display="← -"),
        Binding("right,l,plus", "widen(1)", "A larger window for B", key_display="→ +"),
        Binding("u", "unpruned", "B with pruning off, or with a window again"),
        Binding("=", "close"),
    ]

    def __init__(self, debugger: Debugger) -> None:
        timeline = debugger.level.timeline
        super().__init__(Side("this run", timeline), Side("", timeline), goes=True, title="Side by side")
        self.showing_states = True
        self._debugger = debugger
        self._choice: WhatIfChoice | None = None
        self._window: int | None = None  # B's last, for coming back from "off".

    def subject(self) -> tuple[Text, Text]:
        if not (comparison := self.comparison):
            return run_title(self._debugger), Text()
        left, right = (words.size(max(side.sizes)) for side in (comparison.left, comparison.right))
        return run_title(self._debugger), Text.assemble(("peak A ", "dim"), left, ("  B ", "dim"), right)

    def hints(self) -> list[Hint]:
        steps = [Hint("s", "Step"), Hint("S", "Back"), Hint("left", "B's window", "←→"), Hint("u", "Off/on")]
        return [*steps, *self.switch_hint(), Hint("enter", "Go there", "Enter"), Hint("n", "Next difference")]

    def job(self) -> Job:
        yield from self._debugger.navigation.analyse()
        if (choice := self._choice) is None:
            self._choice = choice = WhatIfChoice(self._debugger.level)
            if choice.advice:  # B has no keep list, which the recommended window may need.
                choice.window = choice.advice.smallest_safe_n
            self._window = choice.window if choice.current.window is None else max(1, choice.current.window)
            choice.window = self._window if choice.current.window is None else None
        setting = choice.bare(choice.window)
        self.left = Side(f"this run: {describe_pruning(choice.current)}", choice.timeline)
        self.right = Side(f"what if: {describe_pruning(setting)}", replay_under(choice.timeline, setting))
        yield from self.compare(self.pairs.selected if self.comparison else choice.level.cursor)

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
        if choice := self._choice:
            choice.window = self._window if choice.window is None else choice.window
            choice.widen(by)
            self._window = self._window if choice.window is None else choice.window
            self.work(self.job())

    def action_unpruned(self) -> None:
        if choice := self._choice:
            choice.window = self._window if choice.window is None else None
            self.work(self.job())
