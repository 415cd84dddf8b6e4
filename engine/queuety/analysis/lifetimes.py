"""Every value that a key ever held, as if nothing were pruned. Advice and what-if are worked out from this."""

from __future__ import annotations

import sys
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter
from weakref import WeakKeyDictionary

from queuety.pruning import weigh
from queuety.recording import Timeline
from queuety.records import ChildFrames, FrameRecord

_START = attrgetter("start")


@dataclass(eq=False, slots=True)
class Life:
    """One value of a key, from the frame that wrote it to the one that replaced or deleted it."""

    key: str
    written_at: int | None  # As in `LiveKey`.
    weight: int
    start: int
    stop: int = sys.maxsize
    reads: list[int] | None = None  # The frames that asked for it by name, whether or not they found it.
    gaps: tuple[int, ...] = ()  # The frames at which the recorded run pruned it and restored it, in turn.
    pruned_by_child: bool = False  # The sub-workflow that wrote it had pruned it by its end.


class Lifetimes:
    """It only grows, so what was worked out for its first frames stays true."""

    def __init__(self) -> None:
        self.lives: list[Life] = []  # By their start.
        self.by_key: dict[str, list[Life]] = {}
        self.payload: frozenset[str] = frozenset()
        self.iterations: list[int] = []  # The frames that read every key present.
        self.counted_frames: list[int] = []  # The frame of each step that counts, by its count.
        self.missed = False
        self.children: dict[int, ChildFrames] = {}  # Each sub-workflow at its longest, by its branch.
        # By frame:
        self.names: list[str] = []
        self.counted: list[int] = []
        self.weights: list[int] = []
        self._current: dict[str, Life] = {}
        self._weight = 0

    def __len__(self) -> int:
        return len(self.names)

    def take(self, record: FrameRecord) -> None:
        number = record.number
        current = self._current
        for key in (*record.reads.found, *record.reads.missed):
            if life := current.get(key):
                life.reads = life.reads or []
                life.reads.append(number)
        if record.reads.iterated:
            self.iterations.append(number)
        if record.reads.missed:
            self.missed = True
        if child := record.details.child:
            self.children[child.branch] = child
        if record.is_start:
            self.payload = frozenset(record.written)
        if record.counted > len(self.counted_frames):
            self.counted_frames.append(number)
        for key in record.restored:
            current[key].gaps += (number,)
        for key in record.deleted:
            self._end(key, number)
        for key, value in record.written.items():
            old = self._end(key, number)
            written_at = old.written_at if old else None
            if record.is_step:
                written_at = record.counted - 1
            life = current[key] = Life(key, written_at, weigh(key, value), number)
            self.lives.append(life)
            self.by_key.setdefault(key, []).append(life)
            self._weight += life.weight
        for key in record.details.child_pruned or ():
            current[key].pruned_by_child = True
        for key in record.pruned:
            current[key].gaps += (number,)
        self.names.append(record.name)
        self.counted.append(record.counted)
        self.weights.append(self._weight)

    def life_at(self, key: str, number: int) -> Life | None:
        """The key's value after that frame, if nothing were pruned."""
        lives = self.by_key.get(key, ())
        position = bisect_right(lives, number, key=_START)
        return lives[position - 1] if position and number < lives[position - 1].stop else None

    def iterations_over(self, life: Life, after: int = 0) -> Iterator[tuple[int, int]]:
        """The first and last frame past `after` to iterate, for each stretch in which the run held this value."""
        bounds = (life.start, *life.gaps, life.stop)
        for start, stop in zip(bounds[::2], bounds[1::2], strict=False):
            low = bisect_right(self.iterations, max(start, after))
            high = bisect_right(self.iterations, stop)
            if low < high:
                yield self.iterations[low], self.iterations[high - 1]

    def _end(self, key: str, number: int) -> Life | None:
        if life := self._current.pop(key, None):
            life.stop = number
            self._weight -= life.weight
        return life


_known: WeakKeyDictionary[Timeline, Lifetimes] = WeakKeyDictionary()


def lifetimes_of(timeline: Timeline, stop: int | None = None) -> Lifetimes:
    """The timeline's one `Lifetimes`, over at least the frames before `stop`, so that no frame is read twice."""
    lifetimes = _known.get(timeline)
    if lifetimes is None:
        lifetimes = _known[timeline] = Lifetimes()
    for record in timeline.records(len(lifetimes), stop):
        lifetimes.take(record)
    return lifetimes
