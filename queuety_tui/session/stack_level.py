"""A line of frames and a cursor on it: the run itself, or a sub-workflow that the user has entered."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from typing import TypeVar

from queuety.analysis import Analysis, DataFindings, Derivation, Finding, MayRead, tables_made
from queuety.caching import Cache
from queuety.recording import Snapshot, Timeline
from queuety.records import (
    REST_OF_LOOP,
    AttemptFailed,
    ChildBegan,
    FrameRecord,
    LiveKey,
    PartEnded,
    PartsBegan,
    StepEvent,
    StepSpec,
    WorkflowSpec,
)
from queuety.values import Value
from queuety_tui.common.changes import with_noun

S = TypeVar("S", bound=StepEvent)

_FAR = 3000  # Indexing this many frames takes about as long as a key can wait.
_TABLES_KEPT = 200


def is_quick_to_draw(value: Value) -> bool:
    """Whether the tables in a list, a dict or an object can be found while a key waits."""
    return value.text_size <= (1_000_000 if value.is_plain_list else 50_000)


class StackLevel:
    """`within` is the number of the parent's frame that holds this sub-workflow, or will."""

    def __init__(self, timeline: Timeline, name: str = "", within: int = 0) -> None:
        self.timeline = timeline
        self.name = name
        self.within = within
        self.analysis = Analysis(timeline)
        self.passes = Passes(timeline)
        self.cursor = 0
        self.merged = False  # In slow motion: the cursor's frame has been merged, and not yet pruned.
        self.data_searched = 0  # How many frames `search_data` has been asked for.
        self._data: DataFindings | None = None
        self._tables: Cache[int, list[Derivation]] = Cache(_TABLES_KEPT)
        self._upcoming: Upcoming | None = None

    @property
    def record(self) -> FrameRecord:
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
    def is_ahead(self) -> bool:
        """Whether the cursor is so far ahead of the index that `snapshot` would keep the screen waiting."""
        return self.cursor - self.timeline.indexed > _FAR

    @property
    def spec(self) -> WorkflowSpec:
        """The definition as the newest frame knew it."""
        return self.timeline.recording.spec(self.timeline[-1].spec)

    @property
    def title(self) -> str:
        """What the user knows this level as: a sub-workflow by its step, and a loop or a function by its header."""
        spec = self.timeline.recording.spec(self.record.spec)
        return spec.name if spec.is_script else self.name

    def step_after(self, number: int) -> StepSpec | None:
        """The step of the frame that follows this one, or will."""
        if number >= self.last:
            return self.upcoming.step
        record = self.timeline[number + 1]
        return self.timeline.recording.spec(record.spec).step_of(record)

    @property
    def upcoming(self) -> Upcoming:
        if self._upcoming is None or self._upcoming.number != len(self.timeline):
            self._upcoming = Upcoming(self)
        return self._upcoming

    @property
    def behind(self) -> bool:
        return self.analysis.analysed < len(self.timeline)

    def index_to_cursor(self) -> None:
        self.timeline.index_to(self.cursor + 1)

    def catch_up(self, frames: int) -> None:
        """Index and analyse some more frames."""
        stop = self.analysis.analysed + frames
        self.timeline.index_to(stop)
        self.analysis.advance(stop)

    def tables_made(self, record: FrameRecord) -> list[Derivation]:
        """The tables that a frame made. There are none until it has been indexed."""
        if record.number >= self.timeline.indexed:
            return []

        def find() -> list[Derivation]:
            blobs = self.timeline.recording.values
            return [with_noun(blobs, made) for made in tables_made(self.timeline, record, is_quick_to_draw)]

        return self._tables.get_or_make(record.number, find)

    def search_data(self, stop: int, may_read: MayRead) -> list[Finding]:
        """Return the findings about data before a frame. Another thread may call this, so it has its own timeline."""
        self._data = self._data or DataFindings(Timeline(self.timeline.recording, self.timeline.branch), may_read)
        self._data.timeline.refresh()
        self._data.advance(stop)
        return self._data.all

    def move(self, number: int, *, merged: bool = False) -> None:
        self.cursor = max(0, min(number, self.last))
        self.merged = merged and self.prunes_after_merging()

    def prunes_after_merging(self) -> bool:
        record = self.record
        pruning = self.timeline.recording.pruning(record.pruning)
        return self.timeline.counts(record) and pruning.is_on

    def child(self, number: int) -> StackLevel | None:
        """The sub-workflow of a recorded frame or, one past the last, the one under way.

        A last frame that failed has not ended its sub-workflow, which is still the one under way.
        """
        if number == self.last and self.timeline[number].error and self.upcoming.child:
            number += 1
        if number <= self.last:
            record = self.timeline[number]
            timeline = self.timeline.child(record)
            return None if timeline is None else StackLevel(timeline, record.name, number)
        step = self.upcoming.step
        branch = self.upcoming.child
        return StackLevel(Timeline(self.timeline.recording, branch), step.name, number) if step and branch else None


class Passes:
    """A script's frames by step, cut into the passes of a loop or the calls of functions. Each begins at a header."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._starts = [0]
        self._frames: dict[str, list[int]] = {}
        self._read = 0

    def number(self, frame: int) -> int:
        """How many headers have run by that frame."""
        self._catch_up()
        return bisect_right(self._starts, frame) - 1

    def around(self, frame: int) -> range:
        """The frames of the pass or the call that this frame is in."""
        position = self.number(frame)
        is_last = position == len(self._starts) - 1
        return range(self._starts[position], self._read if is_last else self._starts[position + 1])

    def frames(self, step: str, within: range) -> list[int]:
        numbers = self._frames.get(step, [])
        return numbers[bisect_left(numbers, within.start) : bisect_left(numbers, within.stop)]

    def _catch_up(self) -> None:
        has_headers = self._timeline.branch < 0
        for record in self._timeline.records(self._read) if self._read < len(self._timeline) else ():
            if record.is_step:
                self._frames.setdefault(record.name, []).append(record.number)
                if has_headers and (record.index == 0 or record.name == REST_OF_LOOP):
                    self._starts.append(record.number)
            self._read = record.number + 1


class Upcoming:
    """The step after a level's last frame, and what it has recorded so far."""

    def __init__(self, level: StackLevel) -> None:
        self._timeline = timeline = level.timeline
        self.number = self._since = len(timeline)
        while timeline[self._since - 1].error:
            self._since -= 1
        name = timeline[-1].next
        self.index = None if name is None else level.spec.indexes.get(name)
        self.step: StepSpec | None = None if self.index is None else level.spec.steps[self.index]
        self.plan: PartsBegan | None = None
        self.parts: dict[int, PartEnded] = {}
        self.failed_attempts: list[AttemptFailed] = []
        self.child: int | None = None
        self.child_spec: int | None = None  # The definition under which that has last run.
        self._read: dict[type[StepEvent], int] = {}  # The id of the last event read, of each kind.
        self.refresh()

    def refresh(self) -> None:
        if self.step is None:
            return
        self.failed_attempts += self._new(AttemptFailed, self.number)
        for begun in self._new(ChildBegan, self._since):
            self.child = begun.branch
            self.child_spec = begun.spec
        events: list[PartEnded | PartsBegan] = [*self._new(PartEnded, self._since), *self._new(PartsBegan, self.number)]
        for event in sorted(events, key=lambda event: event.id):
            if isinstance(event, PartEnded):
                self.parts[event.index] = event
            else:  # A new attempt, which runs the failed parts again.
                self.plan = event
                self.parts = {index: part for index, part in self.parts.items() if not part.error}

    def _new(self, kind: type[S], first: int) -> list[S]:
        timeline = self._timeline
        events = timeline.recording.events(timeline.branch, kind, first, self.number, self._read.get(kind, 0))
        if events:
            self._read[kind] = events[-1].id
        return [event for event in events if self.step and event.step == self.step.name]


class LiveKeysAt(Mapping[str, LiveKey]):
    """The keys after a frame, looked up only if a breakpoint asks."""

    def __init__(self, timeline: Timeline, number: int) -> None:
        self._timeline = timeline
        self._number = number

    def __getitem__(self, key: str) -> LiveKey:
        if live_key := self._timeline.at(self._number).live_key(key):
            return live_key
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._timeline.at(self._number).keys())

    def __len__(self) -> int:
        return len(self._timeline.at(self._number).keys())
