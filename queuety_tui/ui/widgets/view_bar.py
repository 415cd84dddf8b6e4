"""The row of tabs that names the views, with a track beside it that shows how far along the run the cursor is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from rich.text import Text
from textual import events
from textual.message import Message

from queuety_tui.ui.widgets.line import Line

View = Literal["State", "Lifetimes", "Map", "Time"]
VIEWS: tuple[View, ...] = ("State", "Lifetimes", "Map", "Time")

_SHORTEST_TRACK = 8
_LONGEST_TRACK = 60


def view_after(view: View, by: int) -> View:
    return VIEWS[(VIEWS.index(view) + by) % len(VIEWS)]


class ViewBar(Line):
    @dataclass
    class Chosen(Message):
        """The user clicked a view's tab."""

        view: View

    @dataclass
    class Sought(Message):
        """The user clicked the track."""

        frame: int

    def __init__(self, view: View) -> None:
        super().__init__(self._lay_out)
        self._view = view
        self._cursor = 0
        self._last = 0
        self._tabs: dict[View, range] = {}
        self._track = range(0)

    def follow(self, view: View, cursor: int, last: int) -> None:
        if (view, cursor, last) != (self._view, self._cursor, self._last):
            self._view = view
            self._cursor = cursor
            self._last = last
            self.refresh()

    def on_click(self, event: events.Click) -> None:
        for view, cells in self._tabs.items():
            if event.x in cells:
                self.post_message(self.Chosen(view))
        if event.x in self._track:
            self.post_message(self.Sought(round(self._track.index(event.x) * self._last / (len(self._track) - 1))))

    def _lay_out(self, width: int) -> Text:
        line = Text(" ")
        for view in VIEWS:
            start = line.cell_len
            line.append(f" {view} ", "badge.plain" if view == self._view else "tab")
            self._tabs[view] = range(start, line.cell_len)
        line += Text.assemble("  ", ("v", "hotkey"), (" next view", "faint"))
        count = f" {self._cursor:>{len(f'{self._last:,}')},}/{self._last:,} "
        length = min(width - line.cell_len - len(count) - 3, _LONGEST_TRACK)
        self._track = range(0)
        if self._last == 0 or length < _SHORTEST_TRACK:
            return line
        self._track = range(width - len(count) - length, width - len(count))
        done = round((length - 1) * self._cursor / self._last)
        track = Text.assemble(("━" * done, "window"), ("◆", "cursor"), ("─" * (length - done - 1), "grid"))
        return Text.assemble(line, " " * (self._track.start - line.cell_len), track, (count, "dim"))
