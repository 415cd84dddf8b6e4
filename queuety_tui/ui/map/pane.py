"""The map on screen. Its selection is the Steps pane's, so every command on a step works from here too."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType

from queuety import words
from queuety.analysis import known_flow
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.map.layout import Layout
from queuety_tui.ui.map.trace import Links, links_of
from queuety_tui.ui.map.view import MapRows
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.widgets.row_list import RowList


class MapView(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("left,h", "turn(-1)"), Binding("right,l", "turn(1)")]

    def __init__(self, debugger: Debugger, steps: StepsList) -> None:
        super().__init__(id="map", classes="pane")
        self._debugger = debugger
        self._steps = steps
        self._traced: Links | None = None
        self._node = 0
        self._layout = Layout(debugger.level.spec, (), 0)
        self._laid_out_for: tuple[object, ...] = ()
        self._links: Links | None = None
        self._linked_for: tuple[object, ...] = ()

    def follow(self, traced: Links | None) -> None:
        """Draw the run as it now stands, with the arrows of a trace or else those of the selected step."""
        level = self._debugger.level
        jumps = level.analysis.runs.jumps
        subject = (level, id(level.spec), len(jumps), self.size.height)
        moved = subject != self._laid_out_for
        if moved:
            self._laid_out_for = subject
            self._layout = Layout(level.spec, jumps, self.size.height)
        node, number = self._chosen()
        moved = moved or node != self._node
        self._node = node
        self._traced = traced
        links = traced or self._links_at(number)
        rows = MapRows(self._debugger, self._layout, (node, number), links, self._visible, tracing=traced is not None)
        self.show(rows, self._layout.title_line(node))
        if moved:
            self.select(self._layout.lines(node)[-1])
            self.select(self._layout.title_line(node))
        self._label()

    def on_resize(self) -> None:
        self.follow(self._traced)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        offset = event.get_content_offset(self)
        if offset and self.top + offset.y < self._layout.height:
            self.action_move(self._layout.node_at(self.top + offset.y) - self._node)
            if event.chain > 1:
                self.action_choose()

    def selected_row_style(self) -> str | None:
        return None

    def action_move(self, rows: int) -> None:
        """A step that the Steps pane has no row for, such as one that was added too late to run, is passed over."""
        start = max(0, min(self._node + rows, self._layout.node_count - 1))
        onward = range(start, self._layout.node_count) if rows > 0 else range(start, -1, -1)
        if row := next(filter(None, map(self._row_of, onward)), None):
            self._select_row(row)

    def action_turn(self, by: int) -> None:
        """Select another pass of the same step."""
        runs = self._debugger.level.analysis.runs
        row = self._steps.row
        if step := self._layout.step(self._node):
            frames = runs.frames(step.name)
            position = runs.count(step.name, row.number) - 1 + by
            if 0 <= position < len(frames):
                self._select_row(Row("frame", frames[position]))

    def _select_row(self, row: Row) -> None:
        self._steps.go_to(row)
        self.follow(self._traced)

    def _visible(self) -> range:
        return range(self.top, self.top + self.size.height)

    def _chosen(self) -> tuple[int, int | None]:
        """The selected node, and its frame if it has one. An edit is shown at the step that it follows."""
        level = self._debugger.level
        row = self._steps.row
        if row.what == "skipped" or row.number > level.last:
            step = self._steps.view.step(row)
            node = self._layout.node_named(step.name) if step else None
            return (node, level.analysis.runs.nearest(step.name, level.cursor)) if step and node else (0, 0)
        number = row.number
        while number and not level.timeline[number].is_step:
            number -= 1
        node = self._layout.node_named(level.timeline[number].name) if number else None
        return (node, number) if node else (0, 0)

    def _row_of(self, node: int) -> Row | None:
        level = self._debugger.level
        step = self._layout.step(node)
        runs = level.analysis.runs
        index = node - 1
        number = runs.nearest(step.name, level.cursor) if step else 0
        if number is not None:
            return Row("frame", number)
        if level.upcoming.index is not None and index >= level.upcoming.index:
            return Row("upcoming", level.last + 1, index)
        jumps = (each for each in runs.jumps.values() if index in level.timeline.jumped_over(level.timeline[each]))
        return next((Row("skipped", each, index) for each in jumps), None)

    def _links_at(self, number: int | None) -> Links | None:
        timeline = self._debugger.level.timeline
        flow = known_flow(timeline)
        if (flow, len(flow), number) != self._linked_for:
            self._linked_for = (flow, len(flow), number)
            self._links = links_of(flow, timeline, number) if number is not None and number < len(flow) else None
        return self._links

    def _label(self) -> None:
        self.border_title = Text(f"Map of {words.plural(self._layout.node_count - 1, self._debugger.nouns.step)}")
        if not self._debugger.recording.origin.reads_known:
            self.border_subtitle = Text("An export does not say what its steps read", "dim")
            return
        legend = Text.assemble(("──▶", "string"), " what it read  ", ("◀──", "added"), " who read it")
        if self._debugger.shows_pruning:
            legend += Text.assemble("  ", ("╌✗╌", "pruned"), " read after pruning")
        self.border_subtitle = legend
