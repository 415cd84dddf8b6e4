"""A line of frames and a cursor on it: the run itself, or a sub-workflow that the user has entered."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from queuety import rule
from queuety.analysis import Analysis
from queuety.outline import Outline, StepOutline
from queuety.recording import Snapshot, Timeline
from queuety.records import Entry, Note, NoteKind, Part
from queuety.rule import Slot


class Level:
    """`within` is the number of the parent's frame that holds this sub-workflow, or will."""

    def __init__(self, timeline: Timeline, name: str = "", within: int = 0) -> None:
        self.timeline = timeline
        self.name = name
        self.within = within
        self.analysis = Analysis(timeline)
        self.cursor = 0
        self.merged = False  # In slow motion: the cursor's frame has been merged, and not yet pruned.
        self._upcoming: Upcoming | None = None

    @property
    def entry(self) -> Entry:
        return self.timeline[self.cursor]

    @property
    def last(self) -> int:
        return len(self.timeline) - 1

    @property
    def at_end(self) -> bool:
        return self.cursor == self.last and not self.merged

    @property
    def snapshot(self) -> Snapshot:
        return self.timeline.at(self.cursor)

    @property
    def outline(self) -> Outline:
        """The definition as the newest frame knew it."""
        return self.timeline.recording.outline(self.timeline[-1].outline)

    @property
    def upcoming(self) -> Upcoming:
        if self._upcoming is None or self._upcoming.number != len(self.timeline):
            self._upcoming = Upcoming(self)
        return self._upcoming

    @property
    def behind(self) -> bool:
        return self.analysis.analysed < len(self.timeline)

    def catch_up(self, frames: int) -> None:
        """Index and analyse some more frames."""
        stop = self.analysis.analysed + frames
        self.timeline.index_to(stop)
        self.analysis.advance(stop)

    def move(self, number: int, *, merged: bool = False) -> None:
        self.cursor = max(0, min(number, self.last))
        self.merged = merged and self.has_two_beats()

    def has_two_beats(self) -> bool:
        entry = self.entry
        pruning = self.timeline.recording.pruning(entry.pruning)
        return entry.kind in rule.COUNTED_KINDS and not entry.error and pruning.window is not None

    def child(self, number: int) -> Level | None:
        """The sub-workflow of a recorded frame or, one past the last, the one under way.

        A last frame that failed has not ended its sub-workflow, which is still the one under way.
        """
        if number == self.last and self.timeline[number].error and self.upcoming.child:
            number += 1
        if number <= self.last:
            entry = self.timeline[number]
            timeline = self.timeline.child(entry)
            return None if timeline is None else Level(timeline, entry.name, number)
        step, branch = self.upcoming.step, self.upcoming.child
        return Level(Timeline(self.timeline.recording, branch), step.name, number) if step and branch else None


class Upcoming:
    """The step after a level's last frame, and what it has recorded so far."""

    def __init__(self, level: Level) -> None:
        self._timeline = timeline = level.timeline
        self.number = self._since = len(timeline)
        while timeline[self._since - 1].error:
            self._since -= 1
        name = timeline[-1].next
        self.place = None if name is None else level.outline.places.get(name)
        self.step: StepOutline | None = None if self.place is None else level.outline.steps[self.place]
        self.plan: Note | None = None  # Its `parts` note.
        self.parts: dict[int, Part] = {}
        self.failed_attempts: list[Note] = []
        self.child: int | None = None
        self.child_outline: int | None = None  # The definition under which that has last run.
        self._read: dict[NoteKind, int] = {}
        self.refresh()

    def refresh(self) -> None:
        if self.step is None:
            return
        self.failed_attempts += self._new("attempt", self.number)
        if self.step.kind == "workflow":
            for note in self._new("child", self._since):
                self.child, self.child_outline = note.body["branch"], note.body["outline"]
        elif self.step.kind in ("parallel", "for_each"):
            for note in sorted(self._new("part", self._since) + self._new("parts", self.number)):
                if note.kind == "part":
                    self.parts[note.body["place"]] = Part.of(note.body)
                else:  # A new attempt, which runs the failed parts again.
                    self.plan = note
                    self.parts = {place: part for place, part in self.parts.items() if not part.error}

    def _new(self, kind: NoteKind, first: int) -> list[Note]:
        timeline = self._timeline
        notes = timeline.recording.notes(timeline.branch, kind, first, self.number, self._read.get(kind, 0))
        if notes:
            self._read[kind] = notes[-1].id
        return [note for note in notes if self.step and note.body["step"] == self.step.name]


class SlotsAt(Mapping[str, Slot]):
    """The keys after a frame, looked up only if a breakpoint asks."""

    def __init__(self, timeline: Timeline, number: int) -> None:
        self._timeline = timeline
        self._number = number

    def __getitem__(self, key: str) -> Slot:
        if slot := self._timeline.at(self._number).slot(key):
            return slot
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._timeline.at(self._number).keys())

    def __len__(self) -> int:
        return len(self._timeline.at(self._number).keys())
