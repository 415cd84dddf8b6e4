"""One step on the map, as it stands at the cursor: its name and marks, what is inside it, and its box."""

from __future__ import annotations

from functools import cached_property, lru_cache
from itertools import islice

from rich.text import Text

from queuety import words
from queuety.recording import Timeline
from queuety.records import Failure, FrameRecord, PartEnded
from queuety_tui.common.kind_views import view_of
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import frame_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.map.layout import MOST_MEMBERS, Layout
from queuety_tui.ui.steps.view import duration_text, window_bar
from queuety_tui.ui.widgets.rows import fit, spread

_MOST_ITEM_MARKS = 12


class Node:
    """`number` is the frame that speaks for the step, if it has run. A `muted` step has no part in a trace."""

    def __init__(
        self, debugger: Debugger, layout: Layout, node: int, number: int | None, *, selected: bool, muted: bool
    ) -> None:
        self._debugger = debugger
        self._level = level = debugger.level
        self._layout = layout
        self._node = node
        self._step = layout.step(node)
        self._selected = selected
        self._muted = muted
        self._record = None if number is None else level.timeline[number]
        self._has_run = number is not None and number <= level.cursor
        self._is_next = level.upcoming.index == node - 1
        self._is_running = self._is_next and bool(debugger.link.running_in(level))
        self._members = layout.members[node]

    def draw(self, line: int, width: int) -> Text:
        layout = self._layout
        offset = line - layout.title_line(self._node)
        is_last = self._node == layout.node_count - 1
        rail = "window" if self._has_run and not self._muted else "faint"
        foot = min(len(self._members), MOST_MEMBERS) + 1
        if layout.boxed and offset in (-1, foot):
            return self._border(width, top=offset < 0)
        if offset >= foot:
            return fit(Text("  │", self._border_style if layout.boxed else rail), width)
        room = width - 4 if layout.boxed else width - 3
        if offset == 0:
            body = self._title(room)
        else:
            stem = " " if layout.boxed or is_last else "│"
            body = Text.assemble((stem, rail), " ", self._member(offset - 1, room - 2))
        body = Text.assemble(" ", body, " ")
        if self._muted:
            body = Text(body.plain, "faint")
        if self._selected and offset == 0:
            body.stylize("selected")
        bar = window_bar(self._level, self._record) if self._record else Text(" ")
        if not layout.boxed:
            return bar + body
        edge = Text("│", self._border_style)
        return Text.assemble(bar if bar.plain == "┃" else edge, body, edge)

    @property
    def _border_style(self) -> str:
        if self._has_run and self._record and self._record.error:
            return "error"
        if self._selected:
            return "cursor"
        return "dim" if self._has_run and not self._muted else "faint"

    def _border(self, width: int, *, top: bool) -> Text:
        style = self._border_style
        if top:
            return Text(f"╭─{'▼' if self._node else '─'}{'─' * (width - 4)}╮", style)
        label = self._written(width - 8)
        start = "╰──" if self._node == self._layout.node_count - 1 else "╰─┬"
        return Text.assemble((start + "─" * (width - label.cell_len - 5), style), label, ("─╯", style))

    def _written(self, width: int) -> Text:
        """The keys that the step wrote, for the foot of its box."""
        if not (self._has_run and self._record and self._record.written) or width < 4:
            return Text()
        label = Text(", ".join(key_name(key)[:80] for key in islice(self._record.written, 20)))
        label.truncate(width, overflow="ellipsis")
        return Text(f" {label.plain} ", "faint" if self._muted else "dim")

    def _title(self, width: int) -> Text:
        record = self._record
        step = self._step
        debugger = self._debugger
        name = printable(step.name if step else frame_name(debugger.recording, self._level.timeline[0]))
        if record and record.number == self._level.cursor:
            style = "error" if record.error else "cursor"
            left = Text(f"▶ {name}", style)
        elif self._is_running:
            left = Text(f"◈ {name}", "running")
        elif self._has_run and record:
            left = Text(f"✗ {name}", "error") if record.error else Text.assemble(("◆ ", "window"), name)
        else:
            left = Text.assemble(("◇ ", "faint"), (name, "skipped" if self._is_skipped else "dim"))
        marks = []
        if step and step.name in debugger.changed_steps:
            marks.append(Text("*", "changed"))
        points = debugger.breakpoints.points
        if step and any(point.enabled and (point.when, point.target) == ("step", step.name) for point in points):
            marks.append(Text("●", "error"))
        if record and self._has_run:
            marks += self._outcome(record)
        if remark := self._remark():
            marks.append(remark)
        if record and record.is_timed and self._has_run:
            marks.append(duration_text(self._level, record))
        return spread(left, Text(" ").join(marks), width)

    @property
    def _is_skipped(self) -> bool:
        """Whether a jump has gone over this step, by the cursor's frame."""
        indexes = self._layout.spec.indexes
        index = self._node - 1
        return any(
            number <= self._level.cursor and indexes.get(source, index) < index < indexes.get(target, index)
            for (source, target), number in self._level.analysis.runs.jumps.items()
        )

    def _outcome(self, record: FrameRecord) -> list[Text]:
        marks = []
        if severity := self._level.analysis.severity_at(record.number):
            marks.append(Text("!", severity))
        if record.error and record.number == self._level.cursor:
            marks.append(Text("✗", "error"))
        if record.details.attempts:
            marks.append(Text(f"×{record.details.attempts}", "warning"))
        return marks

    def _remark(self) -> Text:
        step = self._step
        record = self._record
        runs = self._level.analysis.runs
        if step is None:
            return Text()
        if self._is_running:
            return Text("running", "running")
        if self._is_next and self._level.timeline.waiting_for() is not None:
            return Text("waiting", "warning")
        if not (record and self._has_run):
            return Text("skipped" if self._is_skipped else view_of(step.kind).hint, "faint")
        total = len(runs.frames(step.name))
        which = f"{runs.count(step.name, record.number):,}/{total:,}"
        if step.kind == "repeat":
            return Text(f"↻ {which}", "accent")
        if record.details.jump is not None:
            return Text(f"→{printable(record.details.jump)[:9]}", "accent")
        return Text(which, "accent") if total > 1 else Text(view_of(step.kind).hint, "faint")

    def _member(self, index: int, width: int) -> Text:
        assert self._step
        if self._step.kind == "for_each":
            return self._items(width)
        count = len(self._members)
        is_end = index == min(count, MOST_MEMBERS) - 1
        is_child = self._step.child is not None
        stem = Text("╚═" if is_end else "╠═", "accent")
        if is_child:
            stem = Text("↳ " if index == 0 else "  ", "accent")
        if is_end and count > MOST_MEMBERS:
            return fit(stem + Text(f" {count - index:,} more", "dim"), width)
        name = self._members[index]
        ended = self._child_frames.get(name) if is_child else self._parts.get(index)
        if ended is None:
            return fit(stem + Text.assemble(("◇ ", "faint"), (printable(name), "dim")), width)
        left = Text.assemble(stem, _mark(ended.error), " ", printable(name))
        if isinstance(ended, FrameRecord) and not ended.is_timed:
            return fit(left, width)
        return spread(left, Text(words.duration(ended.duration), "dim"), width)

    def _items(self, width: int) -> Text:
        """A fan-out is one line, with a mark for each item or, if there are many, for each share of them."""
        source = key_name(self._members[0])[:80]
        plan = self._level.upcoming.plan if self._is_running else None
        total = self._record.details.parts if self._record and self._has_run else None
        if plan:
            total = plan.total
        if total is None:
            return fit(Text.assemble(("╚═", "accent"), ("◇◇◇ ", "faint"), (f"each of {source}", "dim")), width)
        parts = self._parts
        said = f" {len(parts):,}/{total:,} × {source}" if len(parts) < total else f" {total:,} × {source}"
        shown = min(total, _MOST_ITEM_MARKS, max(3, width - len(said) - 2))
        failures = {index * shown // total: part.error for index, part in parts.items() if part.error}
        marks = [
            _mark(failures.get(place)) if place in failures or place * total // shown in parts else Text("◇", "faint")
            for place in range(shown)
        ]
        return fit(Text.assemble(("╚═", "accent"), *marks, (said, "dim")), width)

    @cached_property
    def _parts(self) -> dict[int, PartEnded]:
        if self._is_running:
            return self._level.upcoming.parts
        return _parts_of(self._level.timeline, self._record.number) if self._record and self._has_run else {}

    @cached_property
    def _child_frames(self) -> dict[str, FrameRecord]:
        """The latest frame of each of the child's steps, among its first few dozen frames."""
        child = None
        if self._record and self._has_run:
            child = self._level.child(self._record.number)
        elif self._is_next:
            child = self._level.child(self._level.last + 1)
        return {record.name: record for record in child.timeline.records(1, 8 * MOST_MEMBERS)} if child else {}


@lru_cache(16)
def _parts_of(timeline: Timeline, number: int) -> dict[int, PartEnded]:
    """They are kept, since a step can have very many and the map is drawn at every key press."""
    return {part.index: part for part in timeline.parts(timeline[number])}


def _mark(error: Failure | None) -> Text:
    return Text("✗", "error") if error else Text("◆", "window")
