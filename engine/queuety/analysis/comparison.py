"""Where two runs differ. A value is decoded only if its stored text is not the same on both sides."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

from queuety.analysis.alignment import Pair, line_up
from queuety.caching import Cache
from queuety.comparing import ABSENT, Change, Difference, Rules, changes, flatten
from queuety.recording import GONE, Recording, Snapshot, Timeline
from queuety.records import FrameRecord
from queuety.values import Name, Path, Value, format_path

_SLICE = 200  # Frames between two reports of progress.
_ROWS_KEPT = 2  # Each holds both sides of a list or a table in memory.
Viewer = Callable[[Recording, str, Value], Any]


class _Held(NamedTuple):
    """A value, and the recording in which it has meaning."""

    recording: Recording
    value: Value


class _SameFrames(Sequence[Pair]):
    def __init__(self, timeline: Timeline, length: int) -> None:
        self._timeline = timeline
        self._numbers = range(length)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, row: Any) -> Any:
        number = self._numbers[row]
        return Pair(self._timeline[number].name, number, number)


class Comparison:
    """Each part is worked out when it is asked for. In a `Difference`, `old` is the left and `new` the right."""

    def __init__(self, left: Timeline, right: Timeline, ignore: Iterable[str], rules: Rules, view: Viewer) -> None:
        self.left = left
        self.right = right
        self.ignore = frozenset(ignore)
        self._view = view
        self.rules = replace(rules, skip=self._ignored if self.ignore else None)
        self._same_blobs: dict[tuple[_Held, _Held], bool] = {}
        self._differing: set[Pair] = set()  # Finding that out can take seconds, for a large table.
        self._latest_rows: Cache[tuple[str, _Held | None, _Held | None], Change] = Cache(_ROWS_KEPT)
        self._pairs: Sequence[Pair] = []

    @property
    def pairs(self) -> Sequence[Pair]:
        """Every frame of both sides, lined up."""
        if not self._pairs:
            for _ in self._line_up():
                pass
        return self._pairs

    def pair_by_number(self) -> None:
        """Pair the frames by their numbers. This suits a right side that replays the left, or its first frames."""
        self._pairs = _SameFrames(self.left, len(self.right))

    def prepare(self) -> Iterator[float]:
        """Line the steps up and index both sides, a little at a time. It yields the fraction that is done."""
        yield from (done / 2 for done in self._line_up())
        for done_before, side in ((0.5, self.left), (0.75, self.right)):
            for stop in range(side.indexed, len(side), _SLICE):
                side.index_to(stop + _SLICE)
                yield done_before + 0.25 * stop / len(side)

    def frames_at(self, row: int) -> tuple[int, int]:
        """Where each side stands at one of the `pairs`. A side that lacks the step is still at its frame before."""
        return self._frame_at(row, attrgetter("left")), self._frame_at(row, attrgetter("right"))

    def _frame_at(self, row: int, frame_of: Callable[[Pair], int | None]) -> int:
        for earlier in range(row, -1, -1):
            number = frame_of(self.pairs[earlier])
            if number is not None:
                return number
        return 0  # The two sides start differently, and this one's start is in a later row.

    @cached_property
    def first(self) -> Pair | None:
        """The first pair that differs."""
        return next(self.differing(), None)

    @property
    def same(self) -> bool:
        return self.first is None and self.left.status() == self.right.status()

    def differing(self) -> Iterator[Pair]:
        return filter(self.differs, self.pairs)

    def differs(self, pair: Pair) -> bool:
        """Whether one side alone ran the step, or it ended otherwise, or it left other values."""
        if self.ends_differ(pair):
            return True
        if pair not in self._differing and any(self.differences(pair)):
            self._differing.add(pair)
        return pair in self._differing

    def ends_differ(self, pair: Pair) -> bool:
        """The part of `differs` that reads no value."""
        left_error, right_error = self.errors(pair)
        return pair.left is None or pair.right is None or left_error != right_error

    def errors(self, pair: Pair) -> tuple[str | None, str | None]:
        return _error(self.left, pair.left), _error(self.right, pair.right)

    def differences(self, pair: Pair) -> Iterator[Difference]:
        return flatten(self.changes(pair))

    def changes(self, pair: Pair) -> Iterator[Change]:
        """How the keys that either frame wrote or removed differ after it. Older differences are not repeated.

        For a step that one side alone ran, the other side is the state before that step. A script's statement that
        writes nothing, such as `report(path)`, is compared by the variables of the functions that it called.
        """
        if pair.left is None:
            assert pair.right is not None
            after = self.right.at(pair.right)
            return self._between(_before(after), after, after.record.keys_affected)
        if pair.right is None:
            after = self.left.at(pair.left)
            return self._between(after, _before(after), after.record.keys_affected)
        left = self.left[pair.left]
        right = self.right[pair.right]
        if self._is_script and not left.keys_affected and not right.keys_affected:
            return self._inside(left, right)
        if not left.is_edit and _remove_the_same_keys(left, right) and self._same_output(left, right):
            return iter(())  # Neither side needs its index for this.
        return self._between(
            self.left.at(pair.left), self.right.at(pair.right), left.keys_affected | right.keys_affected
        )

    def final(self) -> Iterator[Difference]:
        return flatten(self.final_changes())

    def final_changes(self) -> Iterator[Change]:
        """How the whole states differ at the end, the engine's keys aside."""
        old = self.left.at(-1)
        new = self.right.at(-1)
        return self._between(old, new, {*old.keys(), *new.keys()})

    @cached_property
    def _is_script(self) -> bool:
        return self.left.recording.spec(self.left[0].spec).is_script

    def _inside(self, left: FrameRecord, right: FrameRecord) -> Iterator[Change]:
        """How the variables that were written inside two statements differ at the end, at any depth."""
        ours = self.left.child(left)
        theirs = self.right.child(right)
        if ours is None or theirs is None:
            return iter(())
        inner = Comparison(ours, theirs, self.ignore, self.rules, self._view)
        steps = [record for side in (ours, theirs) for record in side.records() if record.is_step]
        found = [self._between(ours.at(-1), theirs.at(-1), {key for step in steps for key in step.written})]
        for _, i, j in inner.pairs:
            if i is not None and j is not None and not ours[i].keys_affected and not theirs[j].keys_affected:
                found.append(inner._inside(ours[i], theirs[j]))
        return chain.from_iterable(found)

    def _line_up(self) -> Iterator[float]:
        self._pairs = yield from line_up(self.left, self.right, is_script=self._is_script)

    def _between(self, old: Snapshot | None, new: Snapshot | None, keys: set[str]) -> Iterator[Change]:
        """The keys are looked up at once, so that another thread can take the changes without touching an index."""
        found = [(key, _held(old, key), _held(new, key)) for key in sorted(keys - self.ignore)]

        def compare_values() -> Iterator[Change]:
            for key, before, after in found:
                if not before and not after:
                    continue
                if before and after and self._same(before, after):
                    continue
                yield from self._key_changes(key, before, after)

        return compare_values()

    def _key_changes(self, key: str, old: _Held | None, new: _Held | None) -> Iterator[Change]:
        """The latest tables are remembered, since lining one up can take seconds and callers ask more than once."""
        question = (key, old, new)
        if answer := self._latest_rows.get(question):
            yield answer
            return
        before = self._view_of(key, old)
        after = self._view_of(key, new)
        for change in changes(before, after, (key,), self.rules):
            if not isinstance(change, Difference) and change.path == (key,):
                self._latest_rows.put(question, change)
            yield change

    def _view_of(self, key: str, held: _Held | None) -> Any:
        if held is None:
            return ABSENT
        if not held.recording.values.has(held.value):
            return f"{GONE} {held.value.size:,} bytes"
        return self._view(held.recording, key, held.value)

    def _same_output(self, left: FrameRecord, right: FrameRecord) -> bool:
        ours = self.left.recording
        theirs = self.right.recording
        return left.written.keys() == right.written.keys() and all(
            key in self.ignore or self._same(_Held(ours, value), _Held(theirs, right.written[key]))
            for key, value in left.written.items()
        )

    def _same(self, one: _Held, other: _Held) -> bool:
        ours = one.recording.values
        theirs = other.recording.values
        if not (ours.has(one.value) and theirs.has(other.value)):  # Without history, only the sizes are known.
            return one.value.size == other.value.size
        if not one.value.blob:
            return ours.equal(one.value, other.value, theirs)
        if (one, other) not in self._same_blobs:
            self._same_blobs[one, other] = ours.equal(one.value, other.value, theirs)
        return self._same_blobs[one, other]

    def _ignored(self, path: Path) -> bool:
        dotted = ".".join(part for part in path if isinstance(part, str))
        return not self.ignore.isdisjoint((path[-1], dotted, format_path(path)))


def _true_view(recording: Recording, key: str, value: Value) -> Any:
    return recording.values.view(value)


def compare(
    left: Timeline,
    right: Timeline,
    ignore: Iterable[str] = (),
    key: Name | None = None,
    view: Viewer = _true_view,
    *,
    unordered: bool = False,
    tolerance: float = 0.0,
) -> Comparison:
    """`ignore` holds keys, which match at any depth, and paths such as `meta.at`, `rows.at` or `rows[3].at`.

    `key` names the column that rows are matched by, wherever both sides have it and it is unique. `view` gives
    the values that differences quote, and may mask them. With `unordered` the order of rows is ignored, and
    `tolerance` is the relative difference between two floats that is.
    """
    return Comparison(left, right, ignore, Rules(None, key, unordered, tolerance), view)


def _before(snapshot: Snapshot) -> Snapshot | None:
    """The state before a frame. Frame 0 has none."""
    return None if snapshot.record.is_start else snapshot.timeline.at(snapshot.record.number - 1)


def _held(snapshot: Snapshot | None, key: str) -> _Held | None:
    if snapshot and (live_key := snapshot.live_key(key)):
        return _Held(snapshot.timeline.recording, live_key.value)
    return None


def _remove_the_same_keys(left: FrameRecord, right: FrameRecord) -> bool:
    return list(left.pruned) == list(right.pruned) and list(left.deleted) == list(right.deleted)


def _error(timeline: Timeline, number: int | None) -> str | None:
    error = None if number is None else timeline[number].error
    return str(error) if error else None
