"""The steps list: what ran, then what is still to come."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct
from rich.cells import cell_len
from rich.text import Text

from queuety import Frame, words
from queuety.api import Attempt
from queuety.records import Failure, FrameRecord, PartEnded, StepSpec, Undo
from queuety_tui.common.kind_views import view_of
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import frame_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.widgets.rows import spread

_ROOM_FOR_COLUMNS = 44  # From this width on, every row has its duration and the state's size.
_DURATION_CELLS = 7


class Row(Struct, frozen=True):
    """`number` is the frame that the row is or belongs to: one past the last, for what is to come.

    `index` is in the definition, or among the frame's parts or attempts. A "line" is one of a script's that
    is no step here, such as a comment or a function's, and its `index` is its number.
    """

    what: Literal["frame", "attempt", "part", "skipped", "upcoming", "line"]
    number: int
    index: int = 0


class Contents(NamedTuple):
    """What a step unfolds into. A part that is missing from `parts` has not ended."""

    attempts: Sequence[Attempt]
    total: int
    parts: dict[int, PartEnded]
    labels: Sequence[str] | None = None

    @classmethod
    def of(cls, frame: Frame) -> Contents:
        parts = {part.index: part for part in frame.timeline.parts(frame.record)}
        attempts = frame.attempts if frame.record.details.attempts else []
        return cls(attempts, max(frame.record.details.parts or 0, max(parts, default=-1) + 1), parts)

    @property
    def height(self) -> int:
        return len(self.attempts) + self.total

    def label(self, index: int) -> str:
        if index in self.parts:
            return self.parts[index].label
        return self.labels[index] if self.labels else f"item {index}"


def unfolds(record: FrameRecord) -> bool:
    details = record.details
    return bool(details.attempts or details.parts)


class StepRows:
    """`unfolded` holds the contents of the frames that the user has unfolded, by number."""

    title = "Steps"

    def __init__(self, debugger: Debugger, unfolded: dict[int, Contents], traced: Collection[int] = ()) -> None:
        self._traced = traced
        self._debugger = debugger
        self.level = level = debugger.level
        self._timeline = level.timeline
        self._unfolded = unfolded
        if not level.is_ahead:
            level.index_to_cursor()
        self._frames = len(level.timeline)
        self._skipped = level.timeline.skipped
        self._indexed = level.timeline.indexed
        self._upcoming = level.upcoming
        self._steps = level.spec.steps
        self._first_upcoming = len(self._steps) if self._upcoming.index is None else self._upcoming.index
        self._breaks = {point.target for point in debugger.breakpoints.points if point.when == "step" and point.enabled}
        self._running = debugger.link.running_in(level)

    def __len__(self) -> int:
        return self.row_of(self._frames) + len(self._steps) - self._first_upcoming + self.contents(self._frames).height

    def row_of(self, number: int) -> int:
        """The row of a frame."""
        skipped = self._skipped[min(number, self._indexed) - 1] if number else 0
        return number + skipped + sum(each.height for frame, each in self._unfolded.items() if frame < number)

    def index(self, row: Row) -> int:
        """Where a row is now, or the nearest that still exists."""
        start = self.row_of(min(row.number, self._frames))
        if row.what == "upcoming":
            ahead = row.index - self._first_upcoming
            return self.row_of(self._frames) + (ahead + self.contents(self._frames).height if ahead > 0 else 0)
        contents = self.contents(row.number)
        if row.what == "skipped":
            jumped_over = self._timeline.jumped_over(self._timeline[row.number])
            return start + 1 + contents.height + row.index - jumped_over.start
        offset = {"frame": 0, "attempt": 1 + row.index, "part": 1 + len(contents.attempts) + row.index}[row.what]
        return start + min(offset, contents.height)

    def row(self, index: int) -> Row:
        number = bisect_right(range(self._frames + 1), index, key=self.row_of) - 1
        offset = index - self.row_of(number) - 1
        contents = self.contents(number)
        if 0 <= offset < contents.height:
            attempts = len(contents.attempts)
            return Row("attempt", number, offset) if offset < attempts else Row("part", number, offset - attempts)
        if number == self._frames:
            return Row("upcoming", number, self._first_upcoming + max(0, offset + 1 - contents.height))
        if offset < 0:
            return Row("frame", number)
        return Row("skipped", number, self._timeline.jumped_over(self._timeline[number])[offset - contents.height])

    def nearest(self, row: Row, selected: int | None) -> tuple[Row, int]:
        """What to select now, and its index, given the row and the index that were selected."""
        index = self.index(row)
        return self.row(index), index

    def next_index(self) -> int | None:
        """A row to keep in view besides the cursor's."""
        return None

    def reveal(self, row: Row) -> None:
        """Open any fold that hides a row."""

    def folds_on_click(self, row: Row, index: int) -> bool:
        return row == Row("frame", self.level.cursor)

    def fold(self, row: Row, index: int, unfolded: bool | None) -> Row | None:
        """Open or close what a row belongs to, and return the row to select. With None it toggles."""
        number = row.number
        if number >= self._frames or not unfolds(self._timeline[number]):
            return None
        if number not in self._unfolded if unfolded is None else unfolded:
            self._unfolded[number] = Contents.of(Frame(self._timeline, self._timeline[number]))
        else:
            self._unfolded.pop(number, None)
        return Row("frame", number)

    def break_target(self, row: Row) -> str | None:
        """What a breakpoint before this row names."""
        step = self.step(row)
        return step.name if step else self._timeline[row.number].next

    def contents(self, number: int) -> Contents:
        return self._live if number >= self._frames else self._unfolded.get(number) or Contents((), 0, {})

    def step(self, row: Row) -> StepSpec | None:
        """The step of the definition that a row is about."""
        if row.number >= self._frames:
            return self._steps[row.index] if row.what == "upcoming" else self._upcoming.step
        record = self._timeline[row.number]
        index = row.index if row.what == "skipped" else record.index
        steps = self._timeline.recording.spec(record.spec).steps
        return None if index is None or index >= len(steps) else steps[index]

    def draw(self, index: int, width: int) -> Text:
        row = self.row(index)
        digits = len(str(self._frames))
        if row.what in ("attempt", "part"):
            label, tail = self._attempt(row) if row.what == "attempt" else self._part(row)
            return spread(Text.assemble(" " * (digits + 7), label), tail, width)
        step = self.step(row)
        gutter = Text("●", "error") if step and step.name in self._breaks else Text(" ")
        edited = Text("*", "changed") if step and self._debugger.is_marked(row.number, step.name) else Text()
        if row.what == "frame":
            record = self._timeline[row.number]
            here = row.number == self.level.cursor
            fold = " "
            if unfolds(record):
                fold = "▾" if row.number in self._unfolded else "▸"
            style = name_style(self.level, record)
            name = frame_name(self._timeline.recording, record)
            if row.number in self._traced and not (here or record.error):
                style = "string"
            left = Text.assemble(gutter, ("▶" if here else " ", "cursor"), window_bar(self.level, record))
            left.append("»" if row.number in self._traced else " ", "string")
            left += Text.assemble((f"{row.number:>{digits}}", "dim"), (fold, "dim"), (printable(name), style), edited)
            return spread(left, self._tail(record, width, left.cell_len), width)
        assert step
        is_next = row.what == "upcoming" and row.index == self._first_upcoming
        style = "running" if is_next and self._running else "faint"
        if row.what == "skipped":
            style = "skipped"
        left = Text.assemble(gutter, " " * (digits + 4), (printable(step.name), style), edited)
        hint = Text("skipped" if row.what == "skipped" else view_of(step.kind).hint, "faint")
        return spread(left, (self._progress() if is_next else None) or hint, width)

    @cached_property
    def _live(self) -> Contents:
        """The step that is running shows its attempts and parts as they end."""
        upcoming = self._upcoming
        if not self._running:
            return Contents((), 0, {})
        attempts = [Attempt(failed.duration, failed.error) for failed in upcoming.failed_attempts]
        plan = upcoming.plan
        return Contents(attempts, plan.total if plan else 0, upcoming.parts, plan.labels if plan else None)

    @cached_property
    def undos(self) -> dict[tuple[int, int], list[Undo]]:
        """By the branch and number of the frame that they undid. A for-each can have one for each item."""
        by_frame: dict[tuple[int, int], list[Undo]] = {}
        for undo in self._debugger.root.timeline.undos():
            by_frame.setdefault((undo.branch, undo.number), []).append(undo)
        return by_frame

    def _tail(self, record: FrameRecord, width: int, taken: int) -> Text:
        details = record.details
        parts: list[tuple[str, str]] = []
        if severity := self.level.analysis.severity_at(record.number):
            parts.append(("!", severity))
        if record.error:
            parts.append(("✗", "error"))
        elif details.passes is not None:
            parts.append((f"{'✓' if details.jump is None else '↻'} {details.passes:,}", "accent"))
        elif details.jump is not None:
            parts.append((f"→{printable(details.jump)[: max(4, width // 5)]}", "accent"))
        elif kind_mark := view_of(record.kind).mark(record):
            parts.append(kind_mark)
        if undos := self.undos.get((record.branch, record.number)):
            return Text("undone", "accent") if all(undo.has_worked for undo in undos) else Text("undo ✗", "error")
        if details.reused:
            parts.append(("stale", "warning") if details.reused.is_stale else ("reused", "accent"))
        if details.attempts:
            parts.append((f"×{details.attempts}", "warning"))
        if record.inferred:
            parts.append(("?", "dim"))
        unpruned = self.level.merged and record.number == self.level.cursor
        added = len(record.added) + len(record.restored)
        gone = 0 if unpruned else len(record.pruned) + len(record.deleted)
        counts = [("+", added, "added"), ("-", gone, "pruned")]
        changes = [(f"{mark}{count}", style) for mark, count, style in counts if count]
        columns = 2 * _DURATION_CELLS if width >= _ROOM_FOR_COLUMNS else 0
        room = width - taken - columns - _joined([*parts, *changes]).cell_len - 2
        if rows := self._table_change(record, room):
            changes.insert(0, (rows, "accent"))
        elif record.changed:
            changes.insert(0, (changed_keys(record.changed, room), "changed"))
        marks = _joined([*parts, *changes])
        took = duration_text(self.level, record) if record.is_timed else Text()
        if width >= _ROOM_FOR_COLUMNS:
            took.align("right", max(_DURATION_CELLS, took.cell_len + 1))
            return Text.assemble(marks, took, (f"{words.size(record.size):>7}", "dim"))
        # A narrow pane gives a duration where there is room. That of a slow step takes the place of its counts.
        if took and not took.plain.startswith("<") and taken + took.cell_len + marks.cell_len + 2 <= width:
            return _joined([(took.plain, str(took.style)), *parts, *changes])
        if self.level.analysis.runs.pace.is_slow(record):
            return _joined([(took.plain, str(took.style)), *parts])
        return marks

    def _table_change(self, record: FrameRecord, room: int) -> str:
        """Return what a step did to the shape of its first table, in as many words as there is room for."""
        for made in self.level.tables_made(record):
            if made.old and made.change:
                forms = [f"{key_name(made.new.name)} {made.change}", made.change]
                if made.old.rows != made.new.rows:
                    noun = made.new.noun
                    rows = f"{made.old.rows:,}→{made.new.rows:,}"
                    forms += [f"{rows} {noun}s", rows, f"{made.new.rows - made.old.rows:+,} {noun}s"]
                return next((form for form in forms if cell_len(form) <= room), "")
        return ""

    def _progress(self) -> Text | None:
        execution = self._debugger.link.execution
        if not self._running or execution is None:
            is_waiting = self._debugger.root.timeline.waiting_for() is not None
            if is_waiting and self._debugger.navigation.is_live(self.level):
                return Text("waiting", "warning")
            return Text("begun", "dim") if self._upcoming.child else None
        if execution.sleep:
            return Text(f"{countdown(execution.sleep[0])} left", "warning")
        if self._live.total:
            return Text(f"{len(self._live.parts):,}/{self._live.total:,}", "running")
        return Text(words.duration(round(execution.seconds, 1)) if execution.seconds >= 1 else "…", "running")

    def _attempt(self, row: Row) -> tuple[Text, Text]:
        attempt = self.contents(row.number).attempts[row.index]
        return Text(f"attempt {row.index + 1}", "dim"), _outcome(attempt.error)

    def _part(self, row: Row) -> tuple[Text, Text]:
        contents = self.contents(row.number)
        name = printable(contents.label(row.index))
        if part := contents.parts.get(row.index):
            return Text(name), _outcome(part.error)
        plan = self._upcoming.plan
        # Parts start in order, so those that are running are the first few that have not ended.
        if row.number >= self._frames and plan and row.index < len(contents.parts) + plan.concurrency:
            return Text(name, "running"), Text("…", "running")
        return Text(name, "faint"), Text("" if row.number >= self._frames else "not run", "faint")


def changed_keys(keys: Sequence[str], room: int) -> str:
    """Name the key that a step changed, or else count the keys, or else only mark the step."""
    forms = [f"~{key_name(keys[0])}"] if len(keys) == 1 else []
    forms.append(f"{len(keys):,} changed")
    return next((form for form in forms if cell_len(form) <= room), "~")


def window_bar(level: StackLevel, record: FrameRecord) -> Text:
    """The window, at the cursor: the steps whose outputs are kept."""
    timeline = level.timeline
    now = level.record
    window = timeline.recording.pruning(now.pruning).window
    if window is None or record.number > now.number or timeline.recording.origin.rule:
        return Text(" ")
    steps_ago = now.counted - record.counted
    counts = timeline.counts(record)
    if counts and steps_ago == window and level.merged:
        return Text("┃", "pruned")
    if steps_ago < window and record.counted:
        return Text("┃" if counts else "╎", "window")
    return Text(" ", "window")


def name_style(level: StackLevel, record: FrameRecord) -> str:
    """Return the style of a frame's name, which says whether it failed and where it stands from the cursor."""
    if record.error:
        return "error"
    if record.number == level.cursor:
        return "cursor"
    return "dim" if record.number > level.cursor else ""


def duration_text(level: StackLevel, record: FrameRecord) -> Text:
    return Text(words.duration(record.duration), "slow" if level.analysis.runs.pace.is_slow(record) else "dim")


def countdown(until: float) -> str:
    return words.duration(max(0.1, round(until - time.monotonic(), 1)))


def _outcome(error: Failure | None) -> Text:
    return Text("✗", "error") if error else Text("✓", "added")


def _joined(parts: Sequence[tuple[str, str]]) -> Text:
    return Text(" ").join(Text(*part) for part in parts)
