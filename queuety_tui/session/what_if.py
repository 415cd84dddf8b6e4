"""Trying windows on a recorded run: the settings worth listing, and what the chosen one would do. No step runs."""

from __future__ import annotations

from bisect import bisect_left
from functools import lru_cache

from queuety.analysis import WhatIf, advise, builder_line, what_if
from queuety.records import Pruning, Window
from queuety_tui.session.stack_level import StackLevel

_USUAL_WINDOW = 2


class WhatIfChoice:
    """A `window` of None is pruning off, and "auto" comes before 1.

    An export has no advice, so it lists every window, and has no keep lists.
    No window is below 1, even if an export's was: Queuety can take 0 for off.
    """

    def __init__(self, level: StackLevel, *, recommended: bool = True) -> None:
        self.level = level
        self.timeline = timeline = level.timeline
        self.length = len(timeline)
        self.origin = timeline.recording.origin
        self.current = timeline.recording.pruning(timeline[-1].pruning)
        self.advice = advise(timeline)
        self.predict = lru_cache(maxsize=4)(self._predict)
        now = self.current.window
        listed = range(1, len(level.spec.steps) + 1) if self.advice is None else self.advice.windows
        numbers = sorted({*listed, *([] if now is None or now < 1 else [now])}) or [1]
        self._has_auto = self.current.auto or bool(self.advice and self.advice.auto)
        self.windows: list[Window] = ["auto", *numbers] if self._has_auto else [*numbers]
        # A window as long as the run prunes nothing, so past it comes "off".
        self._largest = max(numbers[-1], timeline[-1].counted if self.advice else 0, _USUAL_WINDOW)
        self.window: Window = _USUAL_WINDOW if now is None else max(1, now)
        if self.advice and recommended:
            self.window = self.advice.recommended.n
        self.keeping = True  # Whether the chosen setting has the keep list that makes it safe.

    @property
    def setting(self) -> Pruning:
        return self.safe(self.window) if self.keeping else self.bare(self.window)

    @property
    def row(self) -> int:
        """The index in `windows` of the chosen one, or of the next larger. One past the last is "off"."""
        return bisect_left(self.windows, self._place(self.window), key=self._place)

    @property
    def line(self) -> str:
        """What to paste into the workflow's definition."""
        if rule := self.origin.rule:
            return rule.builder_line(self.setting.window)
        return builder_line(self.setting)

    def bare(self, window: Window) -> Pruning:
        """A window, with only the keys that the run keeps already."""
        return Pruning(strict=self.current.strict) if window is None else self.current.with_window(window)

    def safe(self, window: Window) -> Pruning:
        return self.advice.option_at(window).pruning if self.advice and window else self.bare(window)

    def widen(self, by: int) -> None:
        place = self._place(self.window) + by
        if place < 1:
            self.window = "auto" if self._has_auto else 1
        else:
            self.window = None if place > self._largest else place

    def first_affected(self) -> int | None:
        """The first frame that went without a pruned key, or that would under the chosen setting."""
        missed = [
            finding.frame
            for finding in self.level.analysis.findings
            if finding.code == "pruned-read" and self.timeline[finding.frame].reads.missed
        ]
        blind = [finding.frame for finding in self.level.analysis.findings if finding.code == "whole-state-read"]
        broken = [read.frame for read in self.predict(self.setting).broken[:1]]
        return min([*missed, *blind, *broken], default=None)

    def _place(self, window: Window) -> int:
        """Where a setting stands on the line from "auto", through the windows, to off."""
        return 0 if window == "auto" else window or self._largest + 1

    def _predict(self, pruning: Pruning) -> WhatIf:
        return what_if(self.timeline, pruning)
