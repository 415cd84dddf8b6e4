"""The lines of the lifetimes chart: keys down, frames across, and the state's size beneath.

Only the visible cells are worked out.
"""

import math
from collections.abc import Sequence
from operator import attrgetter

from rich.text import Text

from queuety import words
from queuety.analysis import KeyEvent
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import frame_name
from queuety_tui.ui.chart.layout import Chart, Subject, first_event_from
from queuety_tui.ui.widgets.rows import fit_cells

# A text, its style and its background's style. Rich's Text costs too much for a chart that is drawn at every step.
Stroke = tuple[str, str, str]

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
# Where a cell has no room for all of its events, the lowest ranks are shown.
_RANKS = {"missed": 0, "pruned": 2, "deleted": 2, "read": 3}
_RANK_OF_A_WRITE = 1
# What fills a key's line between its events.
_ALIVE = ("━", "window")
_AWAITED = ("┄", "pruned")
_NOTHING = (" ", "")
_EIGHTHS = " ▁▂▃▄▅▆▇█"


def legend(subject: Subject) -> Text:
    reads_known = subject.timeline.recording.origin.reads_known
    marks = [(_MARKS["written"], "written"), (_ALIVE, "alive")]
    if reads_known:
        marks.append((_MARKS["read"], "read"))
    if subject.has_pruning:
        marks += [(_MARKS["pruned"], "pruned"), (_MARKS["missed"], "read after pruning")]
    parts = [Text.assemble(mark, f" {meaning}") for mark, meaning in marks]
    if not reads_known:
        parts.append(Text("reads unknown", "dim"))
    return Text("  ").join(parts)


class ChartLines:
    def __init__(self, chart: Chart) -> None:
        self._chart = chart
        self._subject = chart.subject
        self._sizes: dict[int, tuple[int, int]] = {}  # What `_largest` has found, by the column's first frame.

    def line(self, y: int) -> list[Stroke]:
        chart = self._chart
        first_key_line = chart.name_lines + 1
        rule_line = first_key_line + chart.key_lines
        if y < chart.name_lines:
            return self._names(y)
        if y < first_key_line:
            return self._numbers()
        if y < rule_line:
            offset, is_gap = divmod(y - first_key_line, chart.lines_per_key)
            if is_gap or chart.top + offset >= self._subject.key_count:
                return self._gap()
            return self._key(chart.top + offset)
        if y == rule_line:
            return self._rule()
        if y <= rule_line + chart.graph_lines:
            return self._graph(y - rule_line - 1)
        return []

    def _names(self, line: int) -> list[Stroke]:
        """The names are staggered over several lines, so that each has the width of several columns."""
        chart = self._chart
        strokes = [_blank(chart.margin)]
        x = 0
        for frame in chart.frames:
            if frame % chart.name_lines != line:
                continue
            start = (frame - chart.left) * chart.column_width
            width = min(chart.column_width * chart.name_lines - 1, chart.room - start)
            record = self._subject.timeline[frame]
            name = frame_name(self._subject.timeline.recording, record)
            style = "cursor" if frame == chart.frame else "dim"
            if record.error:
                style = "error"
            strokes += [_blank(start - x), (fit_cells(printable(name)[:80], width), style, "")]
            x = start + width
        return strokes

    def _numbers(self) -> list[Stroke]:
        """The selected frame always has its number. The others have theirs at a round interval."""
        chart = self._chart
        interval = self._columns_between_numbers()
        selected = (chart.frame - chart.left) // chart.span
        keys_above = f" ↑ {chart.top:,}" if chart.top else ""
        strokes = [(fit_cells(keys_above, chart.margin), "faint", "")]
        x = 0
        for column, frame in enumerate(chart.frames):
            start = column * chart.column_width
            if column == selected:
                label = f"▼{chart.frame}"
                if start + len(label) > chart.room:
                    label = f"{chart.frame}▼"
                    start = max(x, start + 1 - len(label))
            else:
                label = str(frame)
                is_round = frame // chart.span % interval == 0
                if not is_round or abs(column - selected) < interval or start + len(label) > chart.room:
                    continue
            strokes += [_blank(start - x), (label, "cursor" if column == selected else "faint", "")]
            x = start + len(label)
        return strokes

    def _columns_between_numbers(self) -> int:
        widest = len(f"▼{self._subject.length - 1} ")
        needed = math.ceil(widest / self._chart.column_width)
        if needed <= 2:
            return needed
        return 5 if needed <= 5 else 10

    def _gap(self) -> list[Stroke]:
        chart = self._chart
        cells = [
            (" " * chart.column_width, "", self._background(frame, in_selected_row=False)) for frame in chart.frames
        ]
        return [_blank(chart.margin), *cells]

    def _key(self, row: int) -> list[Stroke]:
        chart = self._chart
        key = self._subject.key(row)
        story = self._subject.story(key)
        is_selected = row == chart.row and not chart.compact
        first_in_view = first_event_from(story, chart.frames.start)
        index = first_in_view
        fill = _fill(story, index)
        is_blank = fill is _NOTHING
        is_alive = False  # At the selected frame.
        strokes: list[Stroke] = []
        for frame in chart.frames:
            behind = self._background(frame, in_selected_row=is_selected)
            stop = first_event_from(story, frame + chart.span)
            happened = _most_telling(story[index:stop], max(1, chart.column_width - 1))
            index = stop
            if happened:
                fill = _fill(story, index)
                is_blank = False
                strokes += [(*_MARKS[what], "" if what == "missed" else behind) for what in happened]
            character, style = fill
            strokes.append((character * (chart.column_width - len(happened)), style, behind))
            if fill is _ALIVE and chart.is_selected(frame):
                is_alive = True
        if is_blank and story:  # The key's life is out of view, so a signpost points the way to it.
            if first_in_view:
                strokes[0] = self._signpost(f"‹ #{story[first_in_view - 1].frame}", "‹", strokes[0])
            else:
                strokes[-1] = self._signpost(f"#{story[0].frame} ›", "›", strokes[-1])
        return [self._key_label(key, is_selected=is_selected, is_alive=is_alive), *strokes]

    def _key_label(self, key: str, *, is_selected: bool, is_alive: bool) -> Stroke:
        pointer = "▶" if is_selected else " "
        label = fit_cells(pointer + key_name(key)[:200], self._chart.margin - 1) + " "
        if is_selected:
            return label, "cursor", "band"
        return label, "key" if is_alive else "dim", ""

    def _signpost(self, text: str, shorter: str, replaced: Stroke) -> Stroke:
        width = self._chart.column_width
        _, _, behind = replaced
        return (text if len(text) < width else shorter).ljust(width), "faint", behind

    def _background(self, frame: int, *, in_selected_row: bool) -> str:
        """The selected row and column each have a band, and the cell where they cross stands out."""
        in_selected_column = self._chart.is_selected(frame)
        if in_selected_row and in_selected_column:
            return "selected"
        return "band" if in_selected_row or in_selected_column else ""

    def _rule(self) -> list[Stroke]:
        """The rule is also a scrollbar, which shows how far along the run the visible frames are."""
        chart = self._chart
        length = self._subject.length
        keys_below = self._subject.key_count - chart.top - chart.rows
        label = fit_cells(f" ↓ {keys_below:,}" if keys_below > 0 else "", chart.margin)
        thumb = max(2, chart.room * chart.columns // length) if length > chart.columns * chart.span else 0
        start = (chart.room - thumb) * chart.left // max(1, length - chart.columns)
        return [
            (label + "─" * start, "faint", ""),
            ("═" * thumb, "dim", ""),
            ("─" * (chart.room - start - thumb), "faint", ""),
        ]

    def _graph(self, line: int) -> list[Stroke]:
        """Each column has a bar for the state's size, in front of a shaded one for its size without pruning."""
        chart = self._chart
        largest = {frame: self._largest(frame) for frame in chart.frames}
        peak = max([1, *(unpruned for _, unpruned in largest.values())])
        eighths_below = (chart.graph_lines - 1 - line) * 8
        bar_width = chart.column_width - 1 if chart.column_width > 2 else chart.column_width

        def eighths_in_line(size: int) -> int:
            height = max(1, round(size * chart.graph_lines * 8 / peak))
            return max(0, min(height - eighths_below, 8))

        strokes = self._graph_label(line, peak)
        for frame, sizes in largest.items():
            size, unpruned = map(eighths_in_line, sizes)
            # A cell has one background, so it is shaded if the shaded bar fills most of what the other leaves.
            behind = "shade.under" if unpruned - size > (8 - size) // 2 else ""
            if size:
                stroke = (_EIGHTHS[size] * bar_width, "accent" if chart.is_selected(frame) else "window", behind)
            elif unpruned == 8:
                stroke = ("░" * bar_width, "shade", behind)
            else:
                stroke = (_EIGHTHS[unpruned] * bar_width, "shade", "")
            strokes += [stroke, _blank(chart.column_width - bar_width)]
        return strokes

    def _graph_label(self, line: int, peak: int) -> list[Stroke]:
        """The graph's margin has the peak at the top, and a legend at the bottom."""
        margin = self._chart.margin
        last = self._chart.graph_lines - 1
        if line == last:
            return [(" █", "window", ""), (f" {self._subject.nouns.state}".ljust(margin - 2), "dim", "")]
        if line == last - 1 and self._subject.has_pruning:
            return [_blank(1), ("░", "shade", "shade.under"), (" unpruned".ljust(margin - 2), "dim", "")]
        if line == 0:
            return [(f"{words.size(peak)} ┐ ".rjust(margin), "faint", "")]
        return [_blank(margin)]

    def _largest(self, frame: int) -> tuple[int, int]:
        """Return the largest size of the state in a column, with pruning and without."""
        if frame not in self._sizes:
            column = slice(frame, min(frame + self._chart.span, self._subject.length))
            self._sizes[frame] = (max(self._subject.sizes[column]), max(self._subject.unpruned_sizes[column]))
        return self._sizes[frame]


def _blank(width: int) -> Stroke:
    return " " * width, "", ""


def _most_telling(events: Sequence[KeyEvent], most: int) -> list[str]:
    """Return what a cell shows of its events: all of them if they fit, or else those that matter most."""
    if len(events) <= most:
        return [event.what for event in events]
    happened = dict.fromkeys(map(attrgetter("what"), events))
    kept = sorted(happened, key=lambda what: _RANKS.get(what, _RANK_OF_A_WRITE))[:most]
    return [what for what in happened if what in kept]


def _fill(story: Sequence[KeyEvent], index: int) -> tuple[str, str]:
    """Return what fills a key's line just before the event with this index."""
    if index and story[index - 1].present:
        return _ALIVE
    return _AWAITED if index < len(story) and story[index].what == "missed" else _NOTHING
