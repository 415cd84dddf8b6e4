"""The part of the screen between its bars: the view on show, with the lower pane below it or beside it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from textual.containers import Container, Horizontal
from textual.widget import Widget

from queuety import RecordingError
from queuety.analysis import flow_of, known_flow
from queuety.recording import Timeline
from queuety_tui.common.jobs import Job, run_slice
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.map.trace import Stop, TraceList
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.state.preview import Preview
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.widgets.view_bar import View

if TYPE_CHECKING:
    from queuety_tui.ui.map.pane import MapView
    from queuety_tui.ui.time.pane import TimeView

_VERY_WIDE = 160  # From this width on there is room for a third pane beside the steps and the state.


class Stage(Container):
    """A view is made when it is first shown. While it is not on show, nothing is drawn or worked out for it."""

    def __init__(
        self,
        debugger: Debugger,
        steps: StepsList,
        state: StateTree,
        lower: Sequence[Widget],
        go: Callable[[Stop], None],
    ) -> None:
        self.view: View = "State"
        self.trace = TraceList(go)
        self._debugger = debugger
        self._steps = steps
        self._state = state
        self._damaged: Timeline | None = None  # The map shows as much of this as could be read.
        self.wants_preview = True
        self._preview = Preview(state, id="value")
        self._lower_preview = Preview(state, id="lower-value")
        self._lower = Horizontal(self.trace, *lower, self._lower_preview, id="lower")
        super().__init__(Horizontal(steps, state, self._preview, id="panes"), self._lower)

    @cached_property
    def _map(self) -> MapView:
        from queuety_tui.ui.map.pane import MapView

        view = MapView(self._debugger, self._steps)
        self.mount(view, before=0)
        return view

    @cached_property
    def _time(self) -> TimeView:
        from queuety_tui.ui.time.pane import TimeView

        view = TimeView(self._debugger, self._steps)
        self.mount(view, before=0)
        view.mount(view.list.axis, view.list)  # Children that were composed could not take the focus until later.
        self._lower.mount(view.totals)
        return view

    @property
    def main_pane(self) -> Widget:
        """The pane of the view on show that the keys go to at first."""
        if self.view == "Map":
            return self._map
        return self._time.list if self.view == "Time" else self._state

    @property
    def busy(self) -> bool:
        timeline = self._debugger.level.timeline
        trace = self.trace.trace
        if trace is not None and trace.links is None:
            return True
        return self.view == "Map" and timeline is not self._damaged and len(known_flow(timeline)) < len(timeline)

    def turn_to(self, view: View) -> None:
        self.view = view
        self.set_class(view == "Map", "map")
        self.set_class(view == "Time", "time")
        self.fit_previews()

    def on_resize(self) -> None:
        self.fit_previews()

    @property
    def has_preview(self) -> bool:
        return self._preview.display or self._lower_preview.display

    def fit_previews(self) -> None:
        """The preview stands beside the state if there is room, and otherwise where a chart of pruning would."""
        is_wanted = self.wants_preview and self.view == "State"
        is_very_wide = self.app.size.width >= _VERY_WIDE
        has_room_below = self.has_class("wide") and not self.has_class("pruning")
        self._preview.display = is_wanted and is_very_wide
        self._lower_preview.display = is_wanted and has_room_below and not is_very_wide

    def close_trace(self) -> None:
        self.trace.trace = None
        if self.trace.has_focus:
            self.screen.set_focus(self.main_pane)

    def prepare(self) -> None:
        """Do a slice of the analysis that the view needs, before the panes are drawn."""
        if self.trace.trace and self.trace.trace.level is not self._debugger.level:
            self.close_trace()
        if self.busy:
            try:
                run_slice(self._analyse())
            except RecordingError as error:
                self._damaged = self._debugger.level.timeline
                self._debugger.notices.say(error, "error")
                self.close_trace()
        trace = self.trace.trace
        self.set_class(trace is not None, "tracing")
        # A trace hides the lower pane, but not while that has something to say.
        self.set_class(trace is not None and self._debugger.notices.latest is None, "quiet")
        self._steps.traced = trace.frames if trace else ()

    def follow(self) -> None:
        self.set_class(self._debugger.shows_pruning, "pruning")
        self.fit_previews()
        trace = self.trace.trace
        self.trace.follow()
        if self.view == "Map":
            self._map.follow(trace.links if trace else None)
        elif self.view == "Time":
            self._time.follow()

    def _analyse(self) -> Job:
        trace = self.trace.trace
        for _ in trace.work if trace and trace.links is None else flow_of(self._debugger.level.timeline):
            yield "Following the reads"
