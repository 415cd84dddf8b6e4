"""The steps list: what ran, then what is still to come."""

from __future__ import annotations

import time
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from rich.text import Text

from queuety import Frame, rule, words
from queuety.frames import Attempt
from queuety.outline import StepOutline
from queuety.records import Entry, Failure, Part
from queuety_tui.debugger import Debugger
from queuety_tui.text import printable
from queuety_tui.views.rows import spread

_HINTS = {
    "parallel": "parallel",
    "for_each": "each",
    "repeat": "↻",
    "delay": "delay",
    "signal": "signal",
    "workflow": "child",
}


class Row(NamedTuple):
    """`number` is the frame that the row is or belongs to: one past the last, for what is to come.

    `place` is in the definition, or among the frame's parts or attempts.
    """

    what: Literal["frame", "attempt", "part", "skipped", "upcoming"]
    number: int
    place: int = 0


class Contents(NamedTuple):
    """What a step unfolds into. A part that is missing from `parts` has not ended."""

    attempts: Sequence[Attempt]
    total: int
    parts: dict[int, Part]
    labels: Sequence[str] | None = None

    @classmethod
    def of(cls, frame: Frame) -> Contents:
        parts = {part.place: part for part in frame.timeline.parts(frame.entry)}
        attempts = frame.attempts if "attempts" in frame.entry.facts else []
        return cls(attempts, max(frame.entry.facts.get("parts", 0), max(parts, default=-1) + 1), parts)

    @property
    def height(self) -> int:
        return len(self.attempts) + self.total

    def label(self, place: int) -> str:
        return (
            self.parts[place].label if place in self.parts else self.labels[place] if self.labels else f"item {place}"
        )


def unfolds(entry: Entry) -> bool:
    return bool(entry.facts.get("parts") or entry.facts.get("attempts"))


class StepRows:
    """`unfolded` holds the contents of the frames that the user has unfolded, by number."""

    def __init__(self, debugger: Debugger, unfolded: dict[int, Contents]) -> None:
        self._debugger = debugger
        self.level = level = debugger.level
        self._timeline = level.timeline
        self._unfolded = unfolded
        self._snapshot = level.snapshot
        self._frames = len(level.timeline)
        self._skipped = level.timeline.skipped
        self._indexed = level.timeline.indexed
        self._upcoming = level.upcoming
        self._steps = level.outline.steps
        self._first_upcoming = len(self._steps) if self._upcoming.place is None else self._upcoming.place
        self._breaks = {point.target for point in debugger.breakpoints if point.when == "step" and point.enabled}
        self._running = debugger.running_in(level)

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
            ahead = row.place - self._first_upcoming
            return self.row_of(self._frames) + (ahead + self.contents(self._frames).height if ahead > 0 else 0)
        contents = self.contents(row.number)
        if row.what == "skipped":
            return (
                start + 1 + contents.height + row.place - self._timeline.jumped_over(self._timeline[row.number]).start
            )
        offset = {"frame": 0, "attempt": 1 + row.place, "part": 1 + len(contents.attempts) + row.place}[row.what]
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

    def contents(self, number: int) -> Contents:
        return self._live if number >= self._frames else self._unfolded.get(number) or Contents((), 0, {})

    def step(self, row: Row) -> StepOutline | None:
        """The step of the definition that a row is about."""
        if row.number >= self._frames:
            return self._steps[row.place] if row.what == "upcoming" else self._upcoming.step
        entry = self._timeline[row.number]
        place = row.place if row.what == "skipped" else entry.place
        steps = self._timeline.recording.outline(entry.outline).steps
        return None if place is None or place >= len(steps) else steps[place]

    def draw(self, index: int, width: int) -> Text:
        row = self.row(index)
        digits = len(str(self._frames))
        if row.what in ("attempt", "part"):
            name, tail = self._attempt(row) if row.what == "attempt" else self._part(row)
            return spread(Text.assemble(" " * (digits + 7), name), tail, width)
        step = self.step(row)
        gutter = Text("●", "error") if step and step.name in self._breaks else Text(" ")
        edited = Text("*", "changed") if step and step.name in self._debugger.changed_steps else Text()
        if row.what == "frame":
            entry = self._timeline[row.number]
            here = row.number == self.level.cursor
            later = row.number > self.level.cursor
            fold = ("▾" if row.number in self._unfolded else "▸") if unfolds(entry) else " "
            ink = "error" if entry.error else "cursor" if here else "dim" if later else ""
            left = Text.assemble(gutter, ("▶" if here else " ", "cursor"), self._bar(entry), " ")
            left += Text.assemble(
                (f"{row.number:>{digits}}", "dim"), (fold, "dim"), (printable(entry.name), ink), edited
            )
            return spread(left, self._tail(entry, width), width)
        assert step
        is_next = row.what == "upcoming" and row.place == self._first_upcoming
        ink = "skipped" if row.what == "skipped" else "running" if is_next and self._running else "faint"
        left = Text.assemble(gutter, " " * (digits + 4), (printable(step.name), ink), edited)
        hint = Text("skipped" if row.what == "skipped" else _HINTS.get(step.kind, ""), "faint")
        return spread(left, (self._progress() if is_next else None) or hint, width)

    @cached_property
    def _live(self) -> Contents:
        """The step that is running shows its attempts and parts as they end."""
        upcoming = self._upcoming
        if not self._running:
            return Contents((), 0, {})
        attempts = [Attempt(note.body["duration"], Failure(*note.body["error"])) for note in upcoming.failed_attempts]
        plan = upcoming.plan.body if upcoming.plan else {}
        return Contents(attempts, plan.get("total", 0), upcoming.parts, plan.get("labels"))

    def _bar(self, entry: Entry) -> Text:
        """The window, at the cursor: the steps whose outputs are kept."""
        window, now = self._snapshot.pruning.window, self._snapshot.entry
        if window is None or entry.number > now.number or self._snapshot.outline.origin:
            return Text(" ")
        age = now.counted - entry.counted
        counts = entry.kind in rule.COUNTED_KINDS and not entry.error
        if counts and age == window and self.level.merged:
            return Text("┃", "pruned")
        return Text(("┃" if counts else "╎") if age < window and entry.counted else " ", "window")

    def _tail(self, entry: Entry, width: int) -> Text:
        facts = entry.facts
        parts: list[tuple[str, str]] = []
        if severity := self.level.analysis.severity_at(entry.number):
            parts.append(("!", severity))
        if entry.error:
            parts.append(("✗", "error"))
        elif "passes" in facts:
            parts.append((f"↻ {facts['passes']:,}" if "jump" in facts else f"✓ {facts['passes']:,}", "accent"))
        elif "jump" in facts:
            parts.append((f"→{printable(facts['jump'])[: max(4, width // 5)]}", "accent"))
        elif entry.kind == "delay":
            parts.append(("skipped" if facts.get("skipped") else words.duration(entry.duration), "dim"))
        elif entry.kind == "workflow":
            parts.append(("↳", "accent"))
        if "attempts" in facts:
            parts.append((f"×{facts['attempts']}", "warning"))
        if "inferred" in facts:
            parts.append(("?", "dim"))
        unpruned = self.level.merged and entry.number == self.level.cursor
        added = len(entry.added) + len(facts.get("restored", ()))
        gone = 0 if unpruned else len(entry.pruned) + len(facts.get("deleted", ()))
        counts = [("+", added, "added"), ("~", len(entry.changed), "changed"), ("-", gone, "pruned")]
        parts += [(f"{mark}{count}", ink) for mark, count, ink in counts if count]
        if width >= 40:
            parts.append((f"{words.size(entry.size):>7}", "dim"))
        return Text(" ").join(Text(*part) for part in parts)

    def _progress(self) -> Text | None:
        execution = self._debugger.execution
        if not self._running or execution is None:
            waiting = self._debugger.root.timeline.waiting_for() is not None and self._debugger.is_live(self.level)
            return Text("waiting", "warning") if waiting else Text("begun", "dim") if self._upcoming.child else None
        if execution.sleep:
            return Text(f"{countdown(execution.sleep[0])} left", "warning")
        if self._live.total:
            return Text(f"{len(self._live.parts):,}/{self._live.total:,}", "running")
        return Text(words.duration(round(execution.seconds, 1)) if execution.seconds >= 1 else "…", "running")

    def _attempt(self, row: Row) -> tuple[Text, Text]:
        attempt = self.contents(row.number).attempts[row.place]
        return Text(f"attempt {row.place + 1}", "dim"), _outcome(attempt.error)

    def _part(self, row: Row) -> tuple[Text, Text]:
        contents = self.contents(row.number)
        name = printable(contents.label(row.place))
        if part := contents.parts.get(row.place):
            return Text(name), _outcome(part.error)
        plan = self._upcoming.plan
        # Parts start in order, so those that are running are the first few that have not ended.
        if row.number >= self._frames and plan and row.place < len(contents.parts) + plan.body["concurrency"]:
            return Text(name, "running"), Text("…", "running")
        return Text(name, "faint"), Text("" if row.number >= self._frames else "not run", "faint")


def countdown(until: float) -> str:
    return words.duration(max(0.1, round(until - time.monotonic(), 1)))


def _outcome(error: Failure | None) -> Text:
    return Text("✗", "error") if error else Text("✓", "added")
