"""What-if: the recorded outputs and reads under another pruning setting. No step runs."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from operator import sub
from typing import NamedTuple

from queuety.analysis.stories import KeyEvent, What
from queuety.pruning import RunState, leaves_with_child, safety, steps_left, total_size
from queuety.recording import Life, Lifetimes, Timeline
from queuety.records import Pruning


class BrokenRead(NamedTuple):
    """A read that would find its key pruned. Of the steps that `iterated` past a value, only the first is given."""

    frame: int
    step: str
    key: str
    pruned_after: int  # The frame.
    iterated: bool


class WhatIf:
    """It covers the timeline's first `length` frames. Each part is worked out when it is first asked for."""

    def __init__(self, lifetimes: Lifetimes, length: int, pruning: Pruning, prunes: dict[Life, int]) -> None:
        self.pruning = pruning
        self.length = length
        self._lifetimes = lifetimes
        self._prunes = prunes  # The frame that would prune each value that would go.

    @cached_property
    def sizes(self) -> list[int]:
        """The state's bytes after each frame."""
        return list(map(total_size, self._weights()))

    @cached_property
    def peak_bytes(self) -> int:
        return total_size(max(self._weights()))

    @cached_property
    def final_keys(self) -> list[str]:
        length = self.length
        lives = self._lifetimes.lives
        return sorted(life.key for life in lives if life.start < length <= life.stop and life not in self._prunes)

    @cached_property
    def first_removal(self) -> int:
        """The first frame to prune or delete a key. If none would, it is past the last."""
        return min(self._lifetimes.first_deletion, min(self._prunes.values(), default=self.length))

    def keys_at(self, number: int) -> list[str]:
        """The keys that would be there after a frame, by first appearance."""
        return [key for key in self._lifetimes.by_key if self.holds(key, number)]

    def holds(self, key: str, number: int) -> bool:
        life = self._lifetimes.life_at(key, number)
        return life is not None and number < self._prunes.get(life, self.length)

    def pruned_after(self, key: str, number: int) -> int | None:
        """The frame that would prune the value last written to the key by that frame, if any would."""
        life = self._lifetimes.life_at(key, number)
        return self._prunes.get(life) if life else None

    def gaps(self, life: Life) -> Sequence[int]:
        """As `Life.gaps`, under this setting."""
        return [self._prunes[life]] if life in self._prunes else []

    def pruned_at(self, number: int) -> list[str]:
        """The keys that a frame would prune."""
        return sorted(self._pruned.get(number, ()))

    @cached_property
    def broken(self) -> list[BrokenRead]:
        """The reads that would break, by frame."""
        names = self._lifetimes.names
        iterated = bool(self._lifetimes.iterations)
        return sorted(
            BrokenRead(frame, names[frame], life.key, pruned, only_iterated)
            for life, pruned in self._prunes.items()
            if iterated or (life.reads and life.reads[-1] > pruned)
            for frame, only_iterated in self._late(life, pruned)
            if frame < self.length
        )

    def story(self, key: str) -> list[KeyEvent]:
        """The key's events under this setting. Every write is `written`, and an iteration shows only if it breaks."""
        events: list[tuple[int, What]] = []
        for life in self._lifetimes.by_key.get(key, ()):
            pruned = self._prunes.get(life)
            events.append((life.start, "written"))
            reads = (frame for frame in life.reads if frame not in life.appends)
            events += [(frame, "read") for frame in reads if pruned is None or frame <= pruned]
            if pruned is not None:
                events.append((pruned, "pruned"))
                events += [(frame, "missed") for frame, _ in sorted(self._late(life, pruned))]
            if life.is_deleted:
                events.append((life.stop, "deleted"))
        return [KeyEvent(frame, self._lifetimes.names[frame], what) for frame, what in events if frame < self.length]

    @cached_property
    def unpruned_sizes(self) -> list[int]:
        return list(map(total_size, self._lifetimes.weights[: self.length]))

    def _late(self, life: Life, pruned: int) -> list[tuple[int, bool]]:
        """The frames that would miss a value, and whether each only iterated."""
        asked = life.reads[bisect_right(life.reads, pruned) :]
        late = [(frame, False) for frame in asked]
        for place in self._lifetimes.iterations_in(pruned, life.stop)[:1]:
            if (frame := self._lifetimes.iterations[place]) not in asked:
                late.append((frame, True))
        return late

    @cached_property
    def _pruned(self) -> dict[int, list[str]]:
        pruned: dict[int, list[str]] = {}
        for life, frame in self._prunes.items():
            pruned.setdefault(frame, []).append(life.key)
        return pruned

    def _weights(self) -> Iterator[int]:
        shed = [0] * self.length
        for life, frame in self._prunes.items():
            shed[frame] += life.weight
            if life.stop < self.length:
                shed[life.stop] -= life.weight
        return map(sub, self._lifetimes.weights, accumulate(shed))


def what_if(timeline: Timeline, pruning: Pruning, length: int | None = None) -> WhatIf:
    """What this setting would have done to the run, or to its first frames, under its own engine's rule."""
    length = len(timeline) if length is None else length
    timeline.index_to(length)
    lifetimes = timeline.lifetimes
    rule = timeline.recording.origin.rule
    records = timeline.records(0, length)
    pruned_by_frame: Iterable[Sequence[str]]
    if rule is not None:
        pruned_by_frame = rule.pruned_by_frame(timeline.branch, records, pruning.window)
    elif pruning.auto:
        state = RunState(pruning)
        pruned_by_frame = (state.simulate(record, timeline.recording.spec(record.spec)) for record in records)
    else:
        return _under_window(lifetimes, length, pruning)
    return WhatIf(lifetimes, length, pruning, _listed(lifetimes, pruned_by_frame))


def _under_window(lifetimes: Lifetimes, length: int, pruning: Pruning) -> WhatIf:
    """Work out when a window would prune each value. Replaying the frames through a `RunState` is far slower."""
    prunes = {}
    if (window := pruning.window) is not None:
        frames = lifetimes.counted_frames
        counted = lifetimes.counted[length - 1]
        later_readers = steps_left(written_at=0, window=window, counted=1)  # The steps after a value's writer.
        for life in lifetimes.lives:
            if life.written_at is None or (last_reader := life.written_at + later_readers) >= counted:
                continue
            frame = frames[last_reader]
            # An edit after that frame would have brought the key in afresh, so that no step owns it.
            if life.start < frame < life.stop and safety(life.key, life.written_at, pruning, lifetimes.payload) is None:
                prunes[life] = frame
    if lifetimes.children:
        for life in lifetimes.lives:
            if life.pruned_by_child and life.start < length and leaves_with_child(life.key, pruning, lifetimes.payload):
                prunes[life] = life.start
    return WhatIf(lifetimes, length, pruning, prunes)


def _listed(lifetimes: Lifetimes, pruned_by_frame: Iterable[Sequence[str]]) -> dict[Life, int]:
    prunes: dict[Life, int] = {}
    for number, keys in enumerate(pruned_by_frame):
        for key in keys:
            if life := lifetimes.life_at(key, number):
                prunes.setdefault(life, number)
    return prunes
