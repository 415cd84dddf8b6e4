"""The one index of each key's history: every value that it held, who asked for it, and when it was pruned.

A timeline keeps one as it indexes its frames. The state at a frame, a key's story, the data flow, advice and what-if
are all worked out from it. It only grows, so what it has said of earlier frames stays true.
"""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import attrgetter, itemgetter
from typing import Literal, TypeVar

from msgspec import Struct

from queuety.pruning import RunState, weigh
from queuety.records import ChildFrames, FrameRecord, LiveKey, PrunedKey

T = TypeVar("T")

# `written` added the key, `changed` gave it another value, and `rewritten` an equal one. `earlier` means that the key
# was there when an export's events begin, and its writer is unknown.
Birth = Literal["payload", "earlier", "written", "rewritten", "changed", "edited"]

_START = attrgetter("start")
_FRAME = itemgetter(0)
_LONGEST_TUPLE = 16


class Life(Struct, eq=False, gc=False):
    """One value of a key, from the frame that wrote it to the one that replaced or deleted it, pruned or not."""

    key: str
    birth: Birth
    written_at: int | None  # As in `LiveKey`.
    weight: int
    start: int
    stop: int = sys.maxsize
    states: Sequence[tuple[int, LiveKey | PrunedKey]] = ()  # How the key stands in the state, from each frame on.
    reads: Sequence[int] = ()  # The frames that asked for it by name, whether or not they found it.
    appends: Sequence[int] = ()  # Those of the reads that only appended to it. They need it just as much.
    is_deleted: bool = False  # Whether it ended by being deleted.
    reads_after: Sequence[int] = ()  # The frames that then asked for the key in vain.
    pruned_by_child: bool = False  # The sub-workflow that wrote it had pruned it by its end.

    def state_at(self, number: int) -> LiveKey | PrunedKey:
        return self.states[bisect_right(self.states, number, key=_FRAME) - 1][1]

    def gaps(self) -> Sequence[int]:
        """The frames at which it was pruned and restored, in turn."""
        frames: list[int] = []
        for frame, state in self.states:
            if isinstance(state, PrunedKey) != bool(len(frames) % 2):
                frames.append(frame)
        return frames


class Lifetimes:
    """The lives of every key, over the frames given to `take`."""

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
        self.weights: list[int] = []  # As if nothing were pruned. A forged size may not fit in an array.

        self._weight = 0
        self._has_pruned_keys = False

    def __len__(self) -> int:
        return len(self.names)

    def take(self, record: FrameRecord, state: RunState) -> None:
        """Take in the next frame. `state` is the state after it."""
        number = record.number
        self._note_reads(record)
        self._has_pruned_keys = record.size < record.unpruned_size
        if child := record.details.child:
            self.children[child.branch] = (number, child)
        if record.details.jump:
            self.jumps.add((record.name, record.details.jump))
        if record.is_start:
            self.payload = frozenset(record.written)
        if record.counted > len(self.counted_frames):
            self.counted_frames.append(number)

        for key in record.deleted:
            if life := self._end(key, number):
                life.is_deleted = True
            self.first_deletion = min(self.first_deletion, number)
        self._note_writes(record)
        for key in record.details.child_pruned or ():
            self.by_key[key][-1].pruned_by_child = True
        self._note_states(record.keys_affected, state, number)

        self.names.append(sys.intern(record.name))
        self.counted.append(record.counted)
        self.weights.append(self._weight)

    def last_life(self, key: str, number: int) -> Life | None:
        """The last value to be written to the key by that frame, even if it has since been deleted."""
        lives = self.by_key.get(key, ())
        position = bisect_right(lives, number, key=_START)
        return lives[position - 1] if position else None

    def life_at(self, key: str, number: int) -> Life | None:
        """The key's value after that frame, if nothing were pruned."""
        life = self.last_life(key, number)
        return life if life and number < life.stop else None

    def lives_from(self, key: str, number: int) -> Sequence[Life]:
        """The key's lives that anything may have happened to at that frame or later."""
        lives = self.by_key.get(key, ())
        return lives[max(0, bisect_left(lives, number, key=_START) - 1) :]

    def written_by(self, number: int) -> list[Life]:
        return self.lives[bisect_left(self.lives, number, key=_START) : bisect_right(self.lives, number, key=_START)]

    def iterations_in(self, start: int, stop: int) -> range:
        """The places in `iterations` of the frames after `start`, up to and with `stop`."""
        return range(bisect_right(self.iterations, start), bisect_right(self.iterations, stop))

    def last_read(self, life: Life) -> int:
        """The last frame to read this value, by name or with the whole state. It is 0 if none did."""
        asked = life.reads[-1] if life.reads else 0
        places = self.iterations_in(life.start, life.stop) if self.iterations else ()
        return max(asked, self.iterations[places[-1]]) if places else asked

    def _note_reads(self, record: FrameRecord) -> None:
        number = record.number
        reads = record.reads
        asked = reads.asked
        if given := record.imported_findings:  # These are all that is known of an export's reads.
            asked += tuple({each.key: None for each in given if each.code == "pruned-read"})
        for key in asked:
            life = self.by_key[key][-1] if key in self.by_key else None
            if life and life.is_deleted:
                life.reads_after = _extended(life.reads_after, number)
            elif life:
                life.reads = _extended(life.reads, number)
                if key in reads.only_appended:
                    life.appends = _extended(life.appends, number)
        if reads.iterated:
            self.iterations.append(number)
            if self._has_pruned_keys and self.blind_read is None:
                self.blind_read = number
        if reads.missed:
            self.missed = True

    def _note_writes(self, record: FrameRecord) -> None:
        number = record.number
        births = _births(record)
        for key, value in record.written.items():
            old = self._end(key, number)
            written_at = old.written_at if old else None
            if record.is_step:
                written_at = record.counted - 1
            life = Life(key, births.get(key, "rewritten"), written_at, weigh(key, value), number)
            self.lives.append(life)
            self.by_key[key] = _extended(self.by_key.get(key, ()), life)
            self._weight += life.weight

    def _note_states(self, keys: Iterable[str], state: RunState, number: int) -> None:
        for key in keys:
            found = state.live_keys.get(key) or state.pruned_keys.get(key)
            if found and key in self.by_key:
                life = self.by_key[key][-1]
                life.states = _extended(life.states, (number, found))

    def _end(self, key: str, number: int) -> Life | None:
        life = self.by_key[key][-1] if key in self.by_key else None
        if life is None or life.is_deleted:
            return None
        life.stop = number
        self._weight -= life.weight
        return life


def _births(record: FrameRecord) -> dict[str, Birth]:
    """How each written key came by its value. Those that were only rewritten are left out."""
    if record.is_start:
        return dict.fromkeys(record.written, "payload" if record.is_payload else "earlier")
    if not record.is_step:
        return dict.fromkeys(record.written, "edited")
    births: dict[str, Birth] = dict.fromkeys(record.added, "written")
    for key in record.changed:
        births[key] = "changed"
    return births


def _extended(history: Sequence[T], item: T) -> Sequence[T]:
    """The history with the item at its end. Keep the result in place of the history that was given.

    A long run has several for each key, and nearly all are short. The cycle collector walks every list again as the
    run grows, but soon forgets a tuple of plain items. So a history is a tuple for as long as that is cheap to copy.
    """
    if isinstance(history, list):
        history.append(item)
        return history
    return (*history, item) if len(history) < _LONGEST_TUPLE else [*history, item]
