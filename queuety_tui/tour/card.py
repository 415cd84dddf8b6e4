"""A lesson's card, with the picker of its question."""

from __future__ import annotations

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from queuety_tui.tour.lesson_page import show_picker, show_prose, show_verdict
from queuety_tui.tour.walk import Walk
from queuety_tui.ui.widgets.row_list import Reader
from queuety_tui.ui.widgets.rows import Page


class CardView(Reader):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,h", "point(-1)"),
        Binding("right,l", "point(1)"),
        Binding("space", "pick"),
        Binding("enter", "screen.proceed"),
    ]

    class Resized(Message):
        """What fits may have changed."""

    def __init__(self, walk: Walk, *, id: str) -> None:
        super().__init__(id=id)
        self._walk = walk
        self._subject: tuple[object, ...] = ()
        self._choices: list[str] = []
        self._rows: list[int] = []  # The row of each choice, and last the row of "none".
        self._pointed = 0
        self._picked: set[int] = set()

    @property
    def picks(self) -> frozenset[str]:
        """With nothing ticked, the choice under the pointer is the answer."""
        indexes = self._picked or {self._pointed}
        return frozenset(key for index, key in enumerate(self._choices) if index in indexes)

    def update(self) -> None:
        walk = self._walk
        subject = (walk.number, walk.verdict)
        is_new = subject != self._subject
        if is_new:
            self._subject = subject
            self._pointed = 0
            self._picked = set()
        self._choices = walk.choices if walk.asking else []
        self.write(self._fill, rewind=is_new)

    def action_point(self, by: int) -> None:
        if self._rows:
            self._pointed = (self._pointed + by) % len(self._rows)
            self.update()
            row = self._rows[self._pointed]
            bottom = self.top + self.size.height - 1
            if row < self.top:
                self.action_move(row - self.top)
            elif row > bottom:
                self.action_move(row - bottom)
            self.moved()

    def action_pick(self) -> None:
        """Tick the choice under the pointer, or untick it. "none" cannot be ticked together with a key."""
        if not self._rows or self._walk.exploring:
            return
        none = len(self._choices)
        if self._pointed in self._picked:
            self._picked.remove(self._pointed)
        elif self._pointed == none or none in self._picked:
            self._picked = {self._pointed}
        else:
            self._picked.add(self._pointed)
        self.action_point(0)

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if self._rows and "choice" in event.style.meta:
            self._pointed = event.style.meta["choice"]
            self.action_pick()

    def _fill(self, page: Page) -> None:
        walk = self._walk
        self._rows = []
        if (notice := walk.debugger.notices.latest) and not walk.exploring:
            page.say(notice.phrase, style=notice.tone)
        if walk.verdict:
            show_verdict(page, walk.verdict)
            return
        show_prose(page, walk.card.paragraphs)
        if walk.asking:
            self._rows = show_picker(page, self._choices, self._picked, self._pointed)
