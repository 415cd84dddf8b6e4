"""The lifetimes chart on screen: in full, with a selection, or compact, following something else."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from queuety import QueuetyError
from queuety.analysis import Analysis
from queuety_tui.common.text import printable
from queuety_tui.ui.chart.view import Chart, Subject, events_from, legend
from queuety_tui.ui.widgets.line import to_strip

_FAR = 10**9


class ChartView(Widget):
    @dataclass
    class Chosen(Message):
        """The user clicked a cell, or pressed Enter on it."""

        key: str | None
        frame: int

    def __init__(self, *, id: str, classes: str = "pane") -> None:
        super().__init__(id=id, classes=classes)
        self.chart: Chart | None = None
        self._fitted: bool | None = None  # The user's choice, if they have made one.
        self._style = cache(self._mix)

    def show(self, subject: Subject, frame: int | None = None, row: int | None = None) -> None:
        """With a frame and no row, the row is the key that the frame is about."""
        old = self.chart
        self.chart = chart = Chart(subject, *self.size, compact=not self.can_focus, fitted=self._fitted)
        if old:
            chart.row = old.row
            chart.frame = old.frame
            chart.scroll(old.top, old.left)
        else:
            self.border_subtitle = legend(subject)
        if frame is not None:
            row = subject.row_for(min(frame, subject.length - 1)) if row is None else row
            chart.select(chart.row if row is None else row, frame)
        self.refresh()

    def switch_zoom(self) -> None:
        if self.chart:
            self._fitted = not self.chart.fitted
            self.on_resize()

    def on_resize(self) -> None:
        if chart := self.chart:
            chart.top = chart.left = 0
            self.show(chart.subject, chart.frame, chart.row)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._style.cache_clear()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        try:
            strokes = self.chart.line(y) if self.chart else []
        except QueuetyError as error:  # A damaged recording.
            return to_strip(self, Text(printable(str(error)), "error"), width)
        strip = Strip([Segment(text, self._style(style, behind)) for text, style, behind in strokes])
        return strip.adjust_cell_length(width, self._style("", ""))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if self.chart and offset is not None and (cell := self.chart.at(*offset)):
            self.chart.select(*cell)
            self.action_choose()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(1, sideways=event.shift or event.ctrl)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(-1, sideways=event.shift or event.ctrl)

    def on_mouse_scroll_right(self) -> None:
        self._wheel(1, sideways=True)

    def on_mouse_scroll_left(self) -> None:
        self._wheel(-1, sideways=True)

    def action_choose(self) -> None:
        if chart := self.chart:
            self.post_message(
                self.Chosen(chart.subject.key(chart.row) if chart.subject.key_count else None, chart.frame)
            )

    def _wheel(self, by: int, *, sideways: bool) -> None:
        if chart := self.chart:
            if sideways or chart.subject.key_count <= chart.rows:
                chart.scroll(chart.top, chart.left + 2 * by)
            else:
                chart.scroll(chart.top + 2 * by, chart.left)
            self.refresh()

    def _mix(self, style: str, behind: str) -> Style:
        return Style.chain(self.rich_style, *(self.app.console.get_style(name) for name in (style, behind) if name))


class ChartGlance(ChartView):
    """Beside the debugger's lower pane, where it follows the cursor."""

    def __init__(self, choose: Callable[[ChartView.Chosen], None]) -> None:
        super().__init__(id="glance")
        self.border_title = Text("Lifetimes")
        self._choose = choose
        self._drawn: tuple[object, ...] = ()

    def follow(self, analysis: Analysis, cursor: int) -> None:
        if analysis.analysed and (analysis, analysis.analysed, cursor) != self._drawn:
            self._drawn = (analysis, analysis.analysed, cursor)
            self.show(Subject.recorded(analysis), cursor)

    def on_chart_view_chosen(self, message: ChartView.Chosen) -> None:
        self._choose(message)


class ChartExplorer(ChartView, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1, 0)", "The key above", key_display="↑ k"),
        Binding("down,j", "move(1, 0)", "The key below", key_display="↓ j"),
        Binding("left,h", "move(0, -1)", "The frame before", key_display="← h"),
        Binding("right,l", "move(0, 1)", "The frame after", key_display="→ l"),
        Binding("s", "step(1)", "The next frame, and the key that it wrote"),
        Binding("S", "step(-1)", "The previous frame, and the key that it wrote"),
        Binding("]", "event(1)", "This key's next event", key_display="]"),
        Binding("[", "event(-1)", "This key's previous event", key_display="["),
        Binding("pageup", "page(-1, 0)", "A page up", key_display="PgUp"),
        Binding("pagedown", "page(1, 0)", "A page down", key_display="PgDn"),
        Binding("shift+left,H", "page(0, -1)", "A page to the left", key_display="H"),
        Binding("shift+right,L", "page(0, 1)", "A page to the right", key_display="L"),
        Binding("home,g", f"move({-_FAR}, 0)", "The first key", key_display="g"),
        Binding("end,G", f"move({_FAR}, 0)", "The last key", key_display="G"),
        Binding("<", f"step({-_FAR})", "The first frame", key_display="<"),
        Binding(">", f"step({_FAR})", "The last frame", key_display=">"),
        Binding("enter", "choose", "Go to this frame, with this key selected", key_display="Enter"),
    ]

    class Moved(Message):
        """The selection moved."""

    def select(self, row: int, frame: int) -> None:
        """A key whose life is out of view brings the selection to where that life began."""
        if not (chart := self.chart):
            return
        moved_to_key = frame == chart.frame and row != chart.row
        chart.select(row, frame)
        if moved_to_key and chart.subject.key_count:
            story = chart.subject.story(chart.subject.key(chart.row))
            start = events_from(story, chart.frames.start)
            stop = events_from(story, chart.frames.stop)
            if start == stop and not (start and story[start - 1].present):
                written = (
                    story[index] for index in range(start - 1, -1, -1) if story[index].what in ("written", "edited")
                )
                chart.scroll(chart.top, (frame := next(written, story[0]).frame) - 2)
                chart.select(chart.row, frame)
        self.refresh()
        self.post_message(self.Moved())

    def action_move(self, rows: int, frames: int) -> None:
        if chart := self.chart:
            self.select(chart.row + rows, chart.frame + frames * chart.span)

    def action_page(self, down: int, across: int) -> None:
        if chart := self.chart:
            self.action_move(down * chart.rows, across * chart.columns)

    def action_step(self, frames: int) -> None:
        if chart := self.chart:
            self.show(chart.subject, max(0, chart.frame + frames))
            self.post_message(self.Moved())

    def action_event(self, direction: int) -> None:
        if (chart := self.chart) and chart.subject.key_count:
            story = chart.subject.story(chart.subject.key(chart.row))
            index = events_from(story, chart.frame + 1) if direction > 0 else events_from(story, chart.frame) - 1
            if 0 <= index < len(story):
                self.select(chart.row, story[index].frame)
