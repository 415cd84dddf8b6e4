"""The waterfall: a row for each frame and for what happened inside it, with a bar on the run's clock."""

from __future__ import annotations

import math
from bisect import bisect_right
from functools import lru_cache
from heapq import heapreplace, nlargest
from typing import Literal, NamedTuple

from rich.cells import cell_len
from rich.text import Text

from queuety import words
from queuety.analysis import StepRuns
from queuety.recording import Timeline
from queuety.records import AttemptFailed, FrameRecord, PartEnded, PartsBegan
from queuety_tui.common.text import printable
from queuety_tui.common.wording import frame_name
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.steps.view import duration_text, name_style
from queuety_tui.ui.widgets.rows import Page, fit

Tone = Literal["work", "slow", "failed", "wait"]

_OPEN_UP_TO = 12  # A frame with more than this inside it starts folded.
_WHOLE_RUN_UP_TO = 60  # With more rows than this, the clock is fitted to those on show.
_STYLES = {"work": "window", "slow": "warning", "failed": "error", "wait": "dim"}
_EIGHTHS = "▏▎▍▌▋▊▉"
_FIGURES = 15  # The cells of a row's duration and its share of the run.
_TICK_CELLS = 8
_MOST_TOTALS = 40
_UNTIMED = "untimed"  # In place of the duration of a wait for a signal.


class Span(NamedTuple):
    start: float  # In seconds from the start of the step.
    seconds: float
    tone: Tone


class Track(NamedTuple):
    """One row of the waterfall. It has no span if its work was done in an earlier frame, or not at all."""

    label: str
    spans: list[Span]
    is_timed: bool = True


def tone_of(record: FrameRecord) -> Tone:
    if record.error:
        return "failed"
    return "wait" if record.kind in ("delay", "signal") else "work"


def tracks_in(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """As many as `StepRuns.nested` counts for the frame."""
    return [*_attempts(timeline, record), *_parts(timeline, record), *_child_steps(timeline, record)]


def _attempts(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """Each attempt, with the backoff that followed it. Where no start was recorded, the backoffs are equal."""
    attempts = record.details.attempts
    if attempts is None:
        return []
    events = timeline.recording.events(record.branch, AttemptFailed, record.number, record.number)
    failures = [event for event in events if event.step == record.name][1 - attempts :]
    # An export may count attempts of which it says nothing more.
    tracks = [Track(f"attempt {number}", []) for number in range(1, attempts - len(failures))]
    clock = 0.0
    backoff_left = record.details.backoff
    for position, failure in enumerate(failures):
        ended = clock + failure.duration
        following = failures[position + 1].started if position + 1 < len(failures) else None
        backoff = backoff_left / (len(failures) - position) if following is None else max(0.0, following - ended)
        spans = [Span(ended, backoff, "wait")] if record.details.backoff else []
        tracks.append(Track(f"attempt {len(tracks) + 1}", [*spans, Span(clock, failure.duration, "failed")]))
        backoff_left = max(0.0, backoff_left - backoff)
        clock = ended + backoff
    last = Span(clock, max(0.0, record.duration - clock), tone_of(record))
    return [*tracks, Track(f"attempt {attempts}", [last])]


def _parts(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """Where no start was recorded, each part is taken to begin as soon as a place was free for it."""
    count = record.details.parts
    if count is None:
        return []
    recording = timeline.recording
    number = record.number
    plans = recording.events(record.branch, PartsBegan, number, number)
    labels = plans[-1].labels if plans else None
    tracks = [Track(labels[index] if labels else f"item {index}", []) for index in range(count)]
    free_at = [0.0] * max(1, min(plans[-1].concurrency if plans else 1, count))
    ended = recording.events(record.branch, PartEnded, number, number)
    for part in sorted(ended, key=lambda part: part.index):
        if part.step == record.name and part.index < count:
            start = free_at[0] if part.started is None else part.started
            heapreplace(free_at, start + part.duration)
            span = Span(start, part.duration, "failed" if part.error else "work")
            tracks[part.index] = Track(part.label, [*tracks[part.index].spans, span])
    return tracks


def _child_steps(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """They are laid back from the end of the step. Those that do not fit ran in an earlier frame, which failed."""
    child = timeline.child(record)
    if child is None:
        return []
    tracks = []
    clock = record.duration
    for each in reversed(list(child.records(1))):
        seconds = each.duration if each.is_timed else 0.0
        clock -= seconds
        span = Span(max(0.0, clock), seconds, tone_of(each))
        tracks.append(Track(each.name, [span], is_timed=each.kind != "signal"))
    return tracks[::-1]


class Place(NamedTuple):
    frame: int
    track: int | None = None  # None is the frame's own row.


class _Row(NamedTuple):
    label: Text
    took: Text
    spans: list[Span]
    share: str = ""


class Scale(NamedTuple):
    """The stretch of the clock that is drawn over `cells`, and the seconds between two marks of the axis."""

    start: float
    seconds: float
    cells: int

    def cell(self, clock: float) -> float:
        return (clock - self.start) / self.seconds * self.cells

    def ticks(self) -> list[float]:
        least = self.seconds * _TICK_CELLS / max(1, self.cells)
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        first = math.ceil(self.start / step)
        ticks = ((first + count) * step for count in range(self.cells // _TICK_CELLS + 1))
        return [tick for tick in ticks if self.cell(tick) < self.cells]


class Waterfall:
    """It grows with the level's analysis. Frame 0 takes no time, but has a row so that the cursor always shows."""

    def __init__(self, level: StackLevel) -> None:
        self.level = level
        self.visible = range(0)
        self._runs = level.analysis.runs
        self._folds: dict[int, bool] = {}  # The user's choices.
        self._sizes: dict[int, int] = {}  # Of each frame that has something inside it.
        self._open: list[int] = []  # The frames that are unfolded.
        self._added = [0]  # How many rows come from the unfolded frames before each of those.
        self._tracks = lru_cache(64)(lambda number: tracks_in(level.timeline, level.timeline[number]))
        self._longest = max([12, *(cell_len(step.name[:40]) for step in level.spec.steps[:1000])])

    def __len__(self) -> int:
        return len(self._runs) + self._added[-1]

    def catch_up(self) -> None:
        for number, size in self._runs.nested[len(self._sizes) :]:
            self._sizes[number] = size
            if self._folds.get(number, size <= _OPEN_UP_TO):
                self._open.append(number)
                self._added.append(self._added[-1] + size)

    def fold(self, number: int, unfolded: bool | None) -> None:
        self._folds[number] = not self._is_open(number) if unfolded is None else unfolded
        self._sizes = {}
        self._open = []
        self._added = [0]
        self.catch_up()

    def index(self, number: int) -> int:
        return number + self._added[bisect_right(self._open, number - 1)]

    def place(self, index: int) -> Place:
        number = max(0, bisect_right(range(len(self._runs)), index, key=self.index) - 1)
        offset = index - self.index(number)
        return Place(number, offset - 1 if offset else None)

    def axis(self, width: int) -> Text:
        scale = self._scale(width)
        line = ""
        for tick in scale.ticks():
            label = f"╷{_clock(tick)}"
            cell = int(scale.cell(tick))
            if len(line) <= cell <= scale.cells - len(label):
                line = line.ljust(cell) + label
        return Text(" " * (width - scale.cells - 1) + line, "dim")

    def draw(self, index: int, width: int) -> Text:
        number, track = self.place(index)
        row = self._frame_row(number) if track is None else self._track_row(number, track)
        took = row.took
        if any(span.tone == "failed" for span in row.spans):
            took = Text.assemble(("✗ ", "error"), took)
        took.align("right", _FIGURES - 5)
        scale = self._scale(width)
        label = fit(row.label, width - scale.cells - _FIGURES - 2)
        bars = _bars(row.spans, self._runs.start(number), scale, thin=track is not None)
        return Text.assemble(label, took, (f"{row.share:>5} ", "faint"), bars)

    def _frame_row(self, number: int) -> _Row:
        record = self.level.timeline[number]
        pointer = "▶" if number == self.level.cursor else " "
        fold = " "
        if number in self._sizes:
            fold = "▾" if self._is_open(number) else "▸"
        label = Text.assemble((pointer, "cursor"), (f"{number:>{self._digits}}{fold}", "dim"))
        label.append(printable(frame_name(self.level.timeline.recording, record)), name_style(self.level, record))
        if not record.is_step:
            return _Row(label, Text(), [])
        if not record.is_timed:
            return _Row(label, Text(_UNTIMED, "dim"), [Span(0, 0, tone_of(record))])
        is_slow = not record.error and self._runs.pace.is_slow(record)
        span = Span(0, record.duration, "slow" if is_slow else tone_of(record))
        share = f"{record.duration / self._runs.total:.0%}" if self._runs.total else ""
        return _Row(label, duration_text(self.level, record), [span], share)

    def _track_row(self, number: int, position: int) -> _Row:
        tracks = self._tracks(number)
        track = tracks[position] if position < len(tracks) else Track("", [])
        stem = "╰ " if position == self._sizes[number] - 1 else "├ "
        label = Text.assemble(" " * (self._digits + 2), (stem, "faint"), (printable(track.label), "dim"))
        if not track.is_timed:
            took = _UNTIMED
        elif track.spans:
            worked = [span for span in track.spans if span.tone != "wait"] or track.spans
            took = words.duration(sum(span.seconds for span in worked))
        else:
            took = "–"
        return _Row(label, Text(took, "dim"), track.spans)

    @property
    def _digits(self) -> int:
        return len(str(len(self._runs)))

    def _is_open(self, number: int) -> bool:
        position = bisect_right(self._open, number)
        return position > 0 and self._open[position - 1] == number

    def _scale(self, width: int) -> Scale:
        first = 0
        last = len(self._runs) - 1
        if len(self) > _WHOLE_RUN_UP_TO and self.visible:
            first = self.place(self.visible[0]).frame
            last = self.place(self.visible[-1]).frame
        start = self._runs.start(first)
        labels = min(self._longest + self._digits + 4, width // 3)
        return Scale(start, max(1e-6, self._runs.start(last + 1) - start), max(1, width - labels - _FIGURES - 2))


def _bars(spans: list[Span], origin: float, scale: Scale, *, thin: bool) -> Text:
    """However short a span is, it leaves a mark. The axis's marks go on behind."""
    cells = [(" ", "")] * scale.cells
    for tick in scale.ticks():
        cells[max(0, int(scale.cell(tick)))] = ("┊", "grid")
    for span in spans:
        start = scale.cell(origin + span.start)
        stop = scale.cell(origin + span.start + span.seconds)
        first = max(0, min(round(start), scale.cells - 1))
        count = max(1, min(round(stop), scale.cells) - first)
        if span.tone == "wait":
            bar = "╌" * count
        elif stop - start >= 1:
            bar = ("━" if thin else "▇") * count
        else:
            bar = "╸" if thin else _EIGHTHS[int((stop - start) * len(_EIGHTHS))]
        cells[first : first + len(bar)] = [(mark, _STYLES[span.tone]) for mark in bar]
    return Text.assemble(*cells)


def _clock(seconds: float) -> str:
    """A mark of the axis, which needs more digits than a duration does when the rows on show are far into the run."""
    if seconds == 0:
        return "0"
    return f"{seconds * 1000:g} ms" if seconds < 1 else f"{seconds:,.7g} s"


def list_totals(page: Page, runs: StepRuns) -> None:
    """The steps that took longest, each over all of its frames."""
    names = nlargest(_MOST_TOTALS, runs.seconds, key=runs.seconds.__getitem__) if runs.total else []
    bar = max(1, page.width // 3)

    def draw(index: int) -> Text:
        name = names[index]
        seconds = runs.seconds[name]
        count = len(runs.frames(name))
        label = Text.assemble(printable(name), (f"  {count:,} times" if count > 1 else "", "dim"))
        filled = "━" * round(bar * seconds / runs.seconds[names[0]]) or "╸"
        figures = f"{words.duration(seconds):>11}{seconds / runs.total:>5.0%}"
        return Text.assemble(
            fit(label, page.width - bar - len(figures)), (filled.ljust(bar), "window"), (figures, "dim")
        )

    page.rows(len(names), draw)
