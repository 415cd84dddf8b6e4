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
from queuety_tui.ui.chart.layout import Chart, Subject, first_event_from
from queuety_tui.ui.chart.view import ChartLines, legend
from queuety_tui.ui.widgets.line import to_strip
from queuety_tui.ui.widgets.rows import FAR


class ChartView(Widget):
    @dataclass
    class Chosen(Message):
        """The user clicked a cell, or pressed Enter on it."""

        key: str | None
        frame: int

    def __init__(self, *, id: str, classes: str = "pane") -> None:
        super().__init__(id=id, classes=classes)
        self.chart: Chart | None = None
        self._lines: ChartLines | None = None
        self._fitted: bool | None = None  # The user's choice, if they have made one.
        self._style = cache(self._mix)

    def show(self, subject: Subject, frame: int | None = None, row: int | None = None) -> None:
        """Show a subject. If a frame is given and no row, the key that the frame is about is selected."""
        old = self.chart
        self.chart = chart = Chart(subject, *self.size, compact=not self.can_focus, fitted=self._fitted)
        self._lines = ChartLines(chart)
        if old:
            chart.row = old.row
            chart.frame = old.frame
            chart.scroll(old.top, old.left)
        self.border_subtitle = legend(subject)
        if frame is not None:
            if row is None:
                row = subject.row_for(min(frame, subject.length - 1))
            chart.select(chart.row if row is None else row, frame)
        self.refresh()

    def switch_zoom(self) -> None:
        if self.chart:
            self._fitted = not self.chart.fitted
            self.on_resize()

    def on_resize(self) -> None:
        if chart := self.chart:
            chart.scroll(0, 0)
            self.show(chart.subject, chart.frame, chart.row)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._style.cache_clear()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        try:
            strokes = self._lines.line(y) if self._lines else []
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
            key = chart.subject.key(chart.row) if chart.subject.key_count else None
            self.post_message(self.Chosen(key, chart.frame))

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
    """The compact chart beside the debugger's lower pane. It follows the cursor."""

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
        Binding("up,k", "move(-1, 0)", "The row above", key_display="↑ k"),
        Binding("down,j", "move(1, 0)", "The row below", key_display="↓ j"),
        Binding("left,h", "move(0, -1)", "The step before", key_display="← h"),
        Binding("right,l", "move(0, 1)", "The step after", key_display="→ l"),
        Binding("s", "step(1)", "The next step, and what it wrote"),
        Binding("S", "step(-1)", "The previous step, and what it wrote"),
        Binding("]", "event(1)", "This row's next event", key_display="]"),
        Binding("[", "event(-1)", "This row's previous event", key_display="["),
        Binding("pageup", "page(-1, 0)", "A page up", key_display="PgUp"),
        Binding("pagedown", "page(1, 0)", "A page down", key_display="PgDn"),
        Binding("shift+left,H", "page(0, -1)", "A page to the left", key_display="H"),
        Binding("shift+right,L", "page(0, 1)", "A page to the right", key_display="L"),
        Binding("home,g", f"move({-FAR}, 0)", "The first row", key_display="g"),
        Binding("end,G", f"move({FAR}, 0)", "The last row", key_display="G"),
        Binding("<", f"step({-FAR})", "The start", key_display="<"),
        Binding(">", f"step({FAR})", "The last step", key_display=">"),
        Binding("enter", "choose", "Go to this step, with this value selected", key_display="Enter"),
    ]

    class Moved(Message):
        """The selection moved."""

    def select(self, row: int, frame: int) -> None:
        if not (chart := self.chart):
            return
        moved_to_key = frame == chart.frame and row != chart.row
        chart.select(row, frame)
        if moved_to_key and chart.subject.key_count:
            _bring_life_into_view(chart)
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
            if direction > 0:
                index = first_event_from(story, chart.frame + 1)
            else:
                index = first_event_from(story, chart.frame) - 1
            if 0 <= index < len(story):
                self.select(chart.row, story[index].frame)


def _bring_life_into_view(chart: Chart) -> None:
    """If nothing of the selected key's life is on show, go to where that life began."""
    story = chart.subject.story(chart.subject.key(chart.row))
    start = first_event_from(story, chart.frames.start)
    has_events = start < first_event_from(story, chart.frames.stop)
    was_alive = start > 0 and story[start - 1].present
    if has_events or was_alive:
        return
    earlier = (story[index] for index in reversed(range(start)))
    birth = next((event for event in earlier if event.what in ("written", "edited")), story[0])
    chart.scroll(chart.top, birth.frame - 2)
    chart.select(chart.row, birth.frame)
