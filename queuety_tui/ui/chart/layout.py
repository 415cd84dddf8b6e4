"""What the lifetimes chart shows, where each thing stands in it, and which of its cells is selected."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from queuety.analysis import Analysis, KeyEvent, WhatIf
from queuety.recording import Timeline
from queuety_tui.common.wording import Nouns, nouns_for
from queuety_tui.ui.widgets.rows import scroll_to_show

_FRAME = attrgetter("frame")

_LEAST_MARGIN = 12
_LONGEST_STEP_NAME = 22
_WIDEST_COLUMN = 18
_MOST_NAME_LINES = 3
_MOST_GRAPH_LINES = 14
_SAMPLE = 50  # Only so many names are measured, so that the layout is cheap and does not change with the scroll.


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
    def nouns(self) -> Nouns:
        return nouns_for(self.timeline.recording.spec(self.timeline[0].spec))

    @property
    def has_pruning(self) -> bool:
        """Whether pruning is on at its end, or has made any difference."""
        last = self.length - 1
        is_on = self.timeline.recording.pruning(self.timeline[last].pruning).is_on
        return is_on or self.sizes[last] < self.unpruned_sizes[last]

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


class Chart:
    """A subject laid out in a box, scrolled to the key `top` and the frame `left`. `row` and `frame` are selected.

    A `fitted` chart shows the whole run, with `span` frames in each column. By default a chart is fitted
    if each frame can still have a column of its own.
    """

    def __init__(self, subject: Subject, width: int, height: int, *, compact: bool, fitted: bool | None = None) -> None:
        self.subject = subject
        self.compact = compact
        self.top = 0
        self.left = 0
        self.row = 0
        self.frame = 0

        # Across: the margin with the keys' names, and then the columns.
        self.margin = max(_LEAST_MARGIN, min(_longest_key(subject) + 2, width // 4))
        self.room = max(1, width - self.margin)
        self.fitted = subject.length <= self.room if fitted is None else fitted
        self.span = math.ceil(subject.length / self.room) if self.fitted else 1
        steps = subject.timeline.recording.spec(subject.timeline[0].spec).steps
        longest_step = max([len("payload"), *(len(step.name) for step in steps[:_SAMPLE])])
        longest_step = min(longest_step, _LONGEST_STEP_NAME)
        self.column_width = self._column_width(len(steps), longest_step)
        self.columns = max(1, self.room // self.column_width)

        # Down. The numbers and the rule take a line each.
        self.name_lines = 0
        if not compact and height >= 12 and self.column_width >= 3:
            self.name_lines = min(_MOST_NAME_LINES, math.ceil((longest_step + 1) / self.column_width))
        body = height - self.name_lines - 2
        least_graph = max(2 if compact else 3, min(body // 4, 8))
        self.lines_per_key = 2 if not compact and subject.key_count * 2 <= body - least_graph else 1
        if body < 5:  # There is no room for the graph, and so no need of the rule.
            self.graph_lines = 0
            self.key_lines = max(1, body + 1)
        else:
            spare = body - subject.key_count * self.lines_per_key
            self.graph_lines = max(least_graph, min(spare, body // 2, _MOST_GRAPH_LINES))
            self.key_lines = max(1, body - self.graph_lines)
        self.rows = self.key_lines // self.lines_per_key

    @property
    def frames(self) -> range:
        """The first frame of each column on show."""
        return range(self.left, min(self.left + self.columns * self.span, self.subject.length), self.span)

    def is_selected(self, frame: int) -> bool:
        """Whether the selected frame is in the column that begins with this one."""
        return frame <= self.frame < frame + self.span

    def scroll(self, top: int, left: int) -> None:
        self.top = max(0, min(top, self.subject.key_count - self.rows))
        self.left = 0 if self.fitted else max(0, min(left, self.subject.length - self.columns))

    def select(self, row: int, frame: int) -> None:
        """Move the selection, and scroll to keep it in view."""
        self.row = max(0, min(row, self.subject.key_count - 1))
        self.frame = max(0, min(frame, self.subject.length - 1))
        self.scroll(scroll_to_show(self.top, self.row, self.rows), scroll_to_show(self.left, self.frame, self.columns))

    def at(self, x: int, y: int) -> tuple[int, int] | None:
        """Return the row and the frame at a point. Outside the grid, the selected row or frame stands in."""
        line = y - self.name_lines - 1
        row = self.top + line // self.lines_per_key
        if not (0 <= line < self.key_lines and row < self.subject.key_count):
            row = self.row
        if x < self.margin:
            return row, self.frame
        frame = self.left + (x - self.margin) // self.column_width * self.span
        return (row, frame) if frame in self.frames else None

    def _column_width(self, step_count: int, longest_step: int) -> int:
        """There is room for the steps that have yet to run, so that the columns stay put as the run goes on."""
        expected_frames = max(self.subject.length, step_count + 1)
        width = min(self.room // expected_frames, longest_step + 2, _WIDEST_COLUMN)
        width = max(width, 3 if self.compact else 4)
        if self.fitted:
            return max(1, min(width, self.room // self.subject.length))
        return width


def _longest_key(subject: Subject) -> int:
    keys = subject.timeline.order
    count = subject.key_count
    first = keys[: min(count, _SAMPLE)]
    last = keys[max(0, count - 5) : count]
    return max(map(len, first + last), default=0)
