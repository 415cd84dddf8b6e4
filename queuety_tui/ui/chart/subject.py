"""What a lifetimes chart shows: each key's story, and the state's size at each frame."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from queuety.analysis import Analysis, KeyEvent, WhatIf
from queuety.recording import Timeline

_FRAME = attrgetter("frame")


class Subject(NamedTuple):
    """The first `length` frames of a run, as they were or as they would have been under another window."""

    timeline: Timeline
    length: int
    story: Callable[[str], Sequence[KeyEvent]]
    sizes: Sequence[int]
    unpruned_sizes: Sequence[int]
    memory: Sequence[int] = ()  # The process's, which only a real run has.

    @classmethod
    def recorded(cls, analysis: Analysis) -> Subject:
        timeline = analysis.timeline
        timeline.index_to(analysis.analysed)
        return cls(
            timeline, analysis.analysed, analysis.story, timeline.sizes, timeline.unpruned_sizes, timeline.memory
        )

    @classmethod
    def predicted(cls, timeline: Timeline, prediction: WhatIf) -> Subject:
        timeline.index_to(prediction.length)
        return cls(timeline, prediction.length, cache(prediction.story), prediction.sizes, prediction.unpruned_sizes)

    @property
    def key_count(self) -> int:
        return self.timeline.seen(self.length - 1)

    def key(self, row: int) -> str:
        return self.timeline.order[row]

    def row_for(self, frame: int) -> int | None:
        """Return the row of the first key that a frame missed, or else wrote, or else pruned."""
        record = self.timeline[frame]
        for keys in (record.reads.missed, record.written, record.pruned):
            for key in keys:
                row = self.timeline.rank.get(key)
                if row is not None and row < self.key_count:
                    return row
        return None


def first_event_from(story: Sequence[KeyEvent], frame: int) -> int:
    """Return the index of a story's first event at or after a frame."""
    return bisect_left(story, frame, key=_FRAME)
