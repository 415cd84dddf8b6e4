"""Every value that a key ever held, as if nothing were pruned. Advice and what-if are worked out from this."""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from weakref import WeakKeyDictionary

from msgspec import Struct

from queuety.analysis.histories import extended
from queuety.pruning import weigh
from queuety.recording import Timeline
from queuety.records import ChildFrames, FrameRecord

_START = attrgetter("start")


class Life(Struct, eq=False, gc=False):
    """One value of a key, from the frame that wrote it to the one that replaced or deleted it."""

    key: str
    written_at: int | None  # As in `LiveKey`.
    weight: int
    start: int
    stop: int = sys.maxsize
    reads: Sequence[int] = ()  # The frames that asked for it by name, whether or not they found it.
    appends: Sequence[int] = ()  # Those of the reads that only appended to it. They need it just as much.
    pruned_by_child: bool = False  # The sub-workflow that wrote it had pruned it by its end.


class Lifetimes:
    """The values of every key, over the frames given to `take`. It only grows, so earlier results stay true."""

    def __init__(self) -> None:
        self.lives: list[Life] = []  # By their start.
        self.by_key: dict[str, Sequence[Life]] = {}
        self.payload: frozenset[str] = frozenset()
        self.iterations: list[int] = []  # The frames that read the whole state, which counts as reading every key.
        self.counted_frames = array("q")  # The frame of each step that counts, by its count.
        self.missed = False
        self.first_deletion = sys.maxsize
        self.blind_read: int | None = None  # The first of the iterations to come after a prune.
        self.children: dict[int, tuple[int, ChildFrames]] = {}  # Each sub-workflow's last frame here, by its branch.
        self.jumps: set[tuple[str, str]] = set()  # The steps that jumped, each with the step that it went to.
        # By frame. Arrays and shared names leave the cycle collector little to walk.
        self.names: list[str] = []
        self.counted = array("q")
        self.weights: list[int] = []  # A forged size may not fit in an array.
        self._current: dict[str, Life] = {}
        self._weight = 0
        self._has_pruned_keys = False

    def __len__(self) -> int:
        return len(self.names)

    def take(self, record: FrameRecord) -> None:
        number = record.number
        current = self._current
        for key in (*record.reads.found, *record.reads.missed):
            if life := current.get(key):
                life.reads = extended(life.reads, number)
                if key in record.reads.only_appended:
                    life.appends = extended(life.appends, number)
        if record.reads.iterated:
            self.iterations.append(number)
            if self._has_pruned_keys and self.blind_read is None:
                self.blind_read = number
        self._has_pruned_keys = record.size < record.unpruned_size
        if record.reads.missed:
            self.missed = True
        if child := record.details.child:
            self.children[child.branch] = (number, child)
        if record.details.jump:
            self.jumps.add((record.name, record.details.jump))
        if record.is_start:
            self.payload = frozenset(record.written)
        if record.counted > len(self.counted_frames):
            self.counted_frames.append(number)
        for key in record.deleted:
            self._end(key, number)
            self.first_deletion = min(self.first_deletion, number)
        for key, value in record.written.items():
            old = self._end(key, number)
            written_at = old.written_at if old else None
            if record.is_step:
                written_at = record.counted - 1
            life = current[key] = Life(key, written_at, weigh(key, value), number)
            self.lives.append(life)
            self.by_key[key] = extended(self.by_key.get(key, ()), life)
            self._weight += life.weight
        for key in record.details.child_pruned or ():
            current[key].pruned_by_child = True
        self.names.append(sys.intern(record.name))
        self.counted.append(record.counted)
        self.weights.append(self._weight)

    def life_at(self, key: str, number: int) -> Life | None:
        """The key's value after that frame, if nothing were pruned."""
        lives = self.by_key.get(key, ())
        position = bisect_right(lives, number, key=_START)
        return lives[position - 1] if position and number < lives[position - 1].stop else None

    def written_by(self, number: int) -> list[Life]:
        return self.lives[bisect_left(self.lives, number, key=_START) : bisect_right(self.lives, number, key=_START)]

    def next_iteration(self, life: Life, after: int) -> int | None:
        """The first frame past `after` to read the whole state while the key had this value."""
        position = bisect_right(self.iterations, after)
        if position < len(self.iterations) and self.iterations[position] <= life.stop:
            return self.iterations[position]
        return None

    def last_read(self, life: Life) -> int:
        """The last frame to read this value, by name or with the whole state. It is 0 if none did."""
        asked = life.reads[-1] if life.reads else 0
        position = bisect_right(self.iterations, life.stop)
        if position and self.iterations[position - 1] > life.start:
            return max(asked, self.iterations[position - 1])
        return asked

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
