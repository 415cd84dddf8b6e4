"""The lifetimes chart: keys down, frames across, and the state's size beneath. Only visible cells are worked out."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from operator import itemgetter
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from queuety import words
from queuety.analysis import Analysis, KeyEvent, WhatIf
from queuety.recording import Timeline
from queuety_tui.common.text import key_name, printable

# Some text, its ink, and the ink behind it. Rich's Text costs too much for a chart that is drawn at every step.
Stroke = tuple[str, str, str]

_FRAME = itemgetter(0)
_WHAT = itemgetter(2)
_RANKS = {"missed": 0, "pruned": 2, "deleted": 2, "read": 3}  # Any kind of write comes second.
_MARKS = {
    "payload": ("●", "window"),
    "earlier": ("●", "dim"),
    "written": ("●", "added"),
    "changed": ("●", "changed"),
    "rewritten": ("●", "dim"),
    "edited": ("●", "accent"),
    "restored": ("●", "accent"),
    "read": ("○", "value"),
    "pruned": ("×", "pruned"),
    "deleted": ("×", "accent"),
    "missed": ("!", "badge.error"),
}
_ALIVE, _AWAITED, _NOTHING = ("━", "window"), ("┄", "pruned"), (" ", "")
_EIGHTHS = " ▁▂▃▄▅▆▇█"


class Subject(NamedTuple):
    """What a chart is of: the first `length` frames of a run, as they were or as they would have been."""

    timeline: Timeline
    length: int
    story: Callable[[str], Sequence[KeyEvent]]
    sizes: Sequence[int]
    unpruned_sizes: Sequence[int]

    @classmethod
    def recorded(cls, analysis: Analysis) -> Subject:
        timeline = analysis.timeline
        timeline.index_to(analysis.analysed)
        return cls(timeline, analysis.analysed, analysis.story, timeline.sizes, timeline.unpruned_sizes)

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
        """The key that a frame is most about."""
        record, rank = self.timeline[frame], self.timeline.rank
        keys = (key for keys in (record.reads.missed, record.written, record.pruned) for key in keys)
        return next((rank[key] for key in keys if rank.get(key, self.key_count) < self.key_count), None)


def events_from(story: Sequence[KeyEvent], frame: int) -> int:
    """The place of a story's first event at or after a frame."""
    return bisect_left(story, frame, key=_FRAME)


def legend(subject: Subject) -> Text:
    known = subject.timeline.recording.origin.reads_known
    marks = [(_MARKS["written"], "written"), (_ALIVE, "alive"), *[(_MARKS["read"], "read")] * known]
    marks += [(_MARKS["pruned"], "pruned"), (_MARKS["missed"], "asked for too late")]
    parts = [Text.assemble(mark, f" {meaning}") for mark, meaning in marks]
    return Text("  ").join(parts if known else [*parts, Text("reads unknown", "dim")])


class Chart:
    """A subject laid out in a box, from the key `top` and the frame `left`. `row` and `frame` are the selection.

    A `fitted` chart shows the whole run, with `span` frames in each column. Unless told, a chart is fitted
    if each frame can still have a column of its own.
    """

    def __init__(self, subject: Subject, width: int, height: int, *, compact: bool, fitted: bool | None = None) -> None:
        self.subject = subject
        self.compact = compact
        self._sizes: dict[int, tuple[int, int]] = {}
        self.top = self.left = self.row = self.frame = 0
        timeline, keys = subject.timeline, subject.key_count
        steps = timeline.recording.spec(timeline[0].spec).steps
        # Samples, so that the layout neither costs much nor changes with the scroll.
        longest_key = max(
            map(len, timeline.order[: min(keys, 50)] + timeline.order[max(0, keys - 5) : keys]), default=0
        )
        longest_step = min(22, max([7, *(len(step.name) for step in steps[:50])]))
        self.margin = min(max(longest_key + 2, 12), max(12, width // 4))
        self._room = room = max(1, width - self.margin)
        self.cell = max(3 if compact else 4, min(room // max(subject.length, len(steps) + 1), longest_step + 2, 18))
        self.fitted = subject.length <= room if fitted is None else fitted
        self.span = -(-subject.length // room) if self.fitted else 1
        if self.fitted:
            self.cell = max(1, min(self.cell, room // subject.length))
        self.columns = max(1, room // self.cell)
        self._name_lines = 0 if compact or height < 12 or self.cell < 3 else min(3, -(-(longest_step + 1) // self.cell))
        body = height - self._name_lines - 2
        least = max(2 if compact else 3, min(body // 4, 8))
        self._pitch = 2 if not compact and keys * 2 <= body - least else 1
        self._graph_lines = 0 if body < 5 else max(least, min(body - keys * self._pitch, body // 2, 14))
        self._key_lines = max(1, body - self._graph_lines + (self._graph_lines == 0))
        self.rows = self._key_lines // self._pitch

    def scroll(self, top: int, left: int) -> None:
        self.top = max(0, min(top, self.subject.key_count - self.rows))
        self.left = 0 if self.fitted else max(0, min(left, self.subject.length - self.columns))
        self.__dict__.pop("_peak", None)

    def select(self, row: int, frame: int) -> None:
        """Move the selection, and scroll to keep it in view with a little around it."""
        self.row = row = max(0, min(row, self.subject.key_count - 1))
        self.frame = frame = max(0, min(frame, self.subject.length - 1))
        self.scroll(_reveal(self.top, row, self.rows), _reveal(self.left, frame, self.columns))

    def at(self, x: int, y: int) -> tuple[int, int] | None:
        """The row and frame at a point. Beside the cells, that is the selected row or frame."""
        line = y - self._name_lines - 1
        row = self.top + line // self._pitch
        frame = self.frame if x < self.margin else self.left + (x - self.margin) // self.cell * self.span
        on_key = 0 <= line < self._key_lines and row < self.subject.key_count
        return (row if on_key else self.row, frame) if frame in self.frames or x < self.margin else None

    @property
    def frames(self) -> range:
        """The first frame of each column on show."""
        return range(self.left, min(self.left + self.columns * self.span, self.subject.length), self.span)

    def line(self, y: int) -> list[Stroke]:
        if y < self._name_lines:
            return self._names(y)
        y -= self._name_lines + 1
        if y < 0:
            return self._numbers()
        if y < self._key_lines:
            row, between = divmod(y, self._pitch)
            if between or self.top + row >= self.subject.key_count:
                return [(" " * self.margin, "", ""), *((" " * self.cell, "", self._band(n)) for n in self.frames)]
            return self._key(self.top + row)
        y -= self._key_lines + 1
        return self._rule() if y < 0 else self._graph(y) if y < self._graph_lines else []

    def _is_here(self, frame: int) -> bool:
        """Whether the selected frame is in the column that begins with this one."""
        return frame <= self.frame < frame + self.span

    def _band(self, frame: int) -> str:
        return "band" if self._is_here(frame) else ""

    def _names(self, line: int) -> list[Stroke]:
        """Names are staggered over the lines, so that each has the width of several cells."""
        strokes, x = [(" " * self.margin, "", "")], 0
        for frame in self.frames:
            if frame % self._name_lines == line:
                start = (frame - self.left) * self.cell
                width = min(self.cell * self._name_lines - 1, self._room - start)
                record = self.subject.timeline[frame]
                style = "error" if record.error else "cursor" if frame == self.frame else "dim"
                strokes += [(" " * (start - x), "", ""), (_cut(printable(record.name[:80]), width), style, "")]
                x = start + width
        return strokes

    def _numbers(self) -> list[Stroke]:
        needed = -(-(len(str(self.subject.length - 1)) + 2) // self.cell)
        every = needed if needed <= 2 else 5 if needed <= 5 else 10
        selected = (self.frame - self.left) // self.span
        strokes, x = [(_cut(f" ↑ {self.top:,}" if self.top else "", self.margin), "faint", "")], 0
        for column, frame in enumerate(self.frames):
            start, here = column * self.cell, column == selected
            label = f"▼{self.frame}" if here else str(frame)
            fits = start + len(label) <= self._room
            if here and not fits:
                label = f"{self.frame}▼"
                start = max(x, start + 1 - len(label))
            if here or (fits and abs(column - selected) >= every and frame // self.span % every == 0):
                strokes += [(" " * (start - x), "", ""), (label, "cursor" if here else "faint", "")]
                x = start + len(label)
        return strokes

    def _key(self, row: int) -> list[Stroke]:
        key, chosen = self.subject.key(row), row == self.row and not self.compact
        story, frames = self.subject.story(key), self.frames
        index, count = events_from(story, frames.start), len(story)
        before, fill = index, _fill(story, index)
        strokes: list[Stroke] = []
        alive, empty = False, fill is _NOTHING
        for frame in frames:
            here = self._is_here(frame)
            behind = ("selected" if here else "band") if chosen else self._band(frame)
            first, index = index, events_from(story, frame + self.span)
            marks = _most_telling(story[first:index], max(1, self.cell - 1))
            if marks:
                fill, empty = _fill(story, index), False
                strokes += [(*_MARKS[what], "" if what == "missed" else behind) for what in marks]
            strokes.append((fill[0] * (self.cell - len(marks)), fill[1], behind))
            alive = alive or (here and fill is _ALIVE)
        if empty and count:  # Its life is out of view: say which way.
            way = f"‹ #{story[before - 1].frame}" if before else f"#{story[0].frame} ›"
            end = 0 if before else -1
            strokes[end] = ((way if len(way) < self.cell else way[end]).ljust(self.cell), "faint", strokes[end][2])
        style = "cursor" if chosen else "key" if alive else "dim"
        label = _cut(("▶" if chosen else " ") + key_name(key[:200]), self.margin - 1) + " "
        return [(label, style, "band" if chosen else ""), *strokes]

    def _rule(self) -> list[Stroke]:
        """Between the keys and the sizes. It shows how far along the run the visible frames are."""
        length, room = self.subject.length, self._room
        below = self.subject.key_count - self.top - self.rows
        label = _cut(f" ↓ {below:,}" if below > 0 else "", self.margin)
        thumb = max(2, room * self.columns // length) if length > self.columns * self.span else 0
        start = (room - thumb) * self.left // max(1, length - self.columns)
        return [
            (label + "─" * start, "faint", ""),
            ("═" * thumb, "dim", ""),
            ("─" * (room - start - thumb), "faint", ""),
        ]

    @cached_property
    def _peak(self) -> int:
        return max(1, *self.subject.unpruned_sizes[self.frames.start : self.frames.stop])

    def _graph(self, line: int) -> list[Stroke]:
        lines, peak = self._graph_lines, self._peak
        labels = {0: [(f"{words.size(peak)} ┐".rjust(self.margin - 1) + " ", "faint", "")]} if lines > 2 else {}
        labels[lines - 2] = [
            (" ", "", ""),
            ("░", "shade", "shade.under"),
            (" unpruned".ljust(self.margin - 2), "dim", ""),
        ]
        labels[lines - 1] = [(" █", "window", ""), (" size".ljust(self.margin - 2), "dim", "")]
        strokes = labels.get(line, [(" " * self.margin, "", "")])
        floor, bar = (lines - 1 - line) * 8, self.cell - 1 if self.cell > 2 else self.cell
        for frame in self.frames:
            size, unpruned = (
                min(8, max(0, max(1, round(largest * lines * 8 / peak)) - floor)) for largest in self._largest(frame)
            )
            under = "shade.under" if unpruned - size > (8 - size) // 2 else ""
            if size:
                stroke = (_EIGHTHS[size] * bar, "accent" if self._is_here(frame) else "window", under)
            elif unpruned == 8:
                stroke = ("░" * bar, "shade", under)
            else:
                stroke = (_EIGHTHS[unpruned] * bar, "shade", "")
            strokes += [stroke, (" " * (self.cell - bar), "", "")]
        return strokes

    def _largest(self, frame: int) -> tuple[int, int]:
        """The largest that the state was in a column, and would have been unpruned."""
        if frame not in self._sizes:
            column = slice(frame, min(frame + self.span, self.subject.length))
            self._sizes[frame] = (max(self.subject.sizes[column]), max(self.subject.unpruned_sizes[column]))
        return self._sizes[frame]


def _most_telling(events: Sequence[KeyEvent], most: int) -> list[str]:
    """What a cell shows of its events: all of them if they fit, or else those that matter most."""
    if len(events) <= most:
        return [event.what for event in events]
    happened = dict.fromkeys(map(_WHAT, events))
    kept = sorted(happened, key=lambda what: _RANKS.get(what, 1))[:most]
    return [what for what in happened if what in kept]


def _fill(story: Sequence[KeyEvent], index: int) -> tuple[str, str]:
    """What lies between the event before this place and the one at it."""
    if index and story[index - 1].present:
        return _ALIVE
    return _AWAITED if index < len(story) and story[index].what == "missed" else _NOTHING


def _reveal(start: int, index: int, count: int) -> int:
    margin = min(2, (count - 1) // 3)
    return min(max(start, index + margin + 1 - count), index - margin)


def _cut(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"
