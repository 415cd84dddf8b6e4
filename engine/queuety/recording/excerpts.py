"""What the frames just before a frame say of its state. A screen draws this while the index is on its way there."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from queuety.recording.timeline import Snapshot, Timeline
from queuety.records import FrameRecord

_FRAMES = 200


def excerpt(timeline: Timeline, number: int) -> Snapshot:
    """Return the state after a frame, with only the keys that were written lately. Each of those is as it truly was."""
    return _Excerpt(timeline, number).at(number)


class _Excerpt(Timeline):
    """A timeline whose index begins late. Its frames leave out what they say of the keys from before then."""

    def __init__(self, whole: Timeline, number: int) -> None:
        self._first = first = max(0, number - _FRAMES)
        self._whole = whole
        self._recent = list(_self_contained(whole.records(first, number + 1), number))
        super().__init__(whole.recording, whole.branch, number + 1)
        if first:
            self.indexed = first
            self._state.payload = whole.payload
            self._state.counted = whole[first - 1].counted
            self.counted_frames = [0] * self._state.counted
            self._seen = [0] * first
            self._moves_by_frame = [0] * first

    def records(self, start: int = 0, stop: int | None = None) -> Iterator[FrameRecord]:
        for number in range(start, len(self) if stop is None else min(stop, len(self))):
            yield self._whole[number] if number < self._first else self._recent[number - self._first]


def _self_contained(records: Iterator[FrameRecord], last: int) -> Iterator[FrameRecord]:
    known: set[str] = set()
    for record in records:
        if record.number == last:  # A key whose old value is unknown would be shown as a new one.
            shown = known.union(record.added)
            record = replace(record, written={key: value for key, value in record.written.items() if key in shown})
        known.update(record.details.edit.live_keys if record.details.edit else record.written)
        yield replace(record, pruned=[key for key in record.pruned if key in known])
