"""A lesson's card: its text, its question with a picker, and the verdict on the answer."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import ClassVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message

from queuety import words
from queuety_tui.common.text import key_name, printable, shortened
from queuety_tui.tour.walk import Verdict, Walk
from queuety_tui.ui.widgets.row_list import Reader
from queuety_tui.ui.widgets.rows import Page

_LONGEST_NAME = 30


def show_prose(page: Page, paragraphs: Sequence[str]) -> None:
    """What stands between backticks is code."""
    for paragraph in paragraphs:
        pieces = printable(paragraph).split("`")
        if len(pieces) % 2 == 0:  # The last backtick has no partner, so it is shown as it is.
            pieces[-2:] = ["`".join(pieces[-2:])]
        page.gap()
        page.say(*((piece, "string" if index % 2 else "") for index, piece in enumerate(pieces)))


def show_picker(page: Page, choices: Sequence[str], picks: Collection[int], selected: int | None) -> list[int]:
    """Show the keys and then "none", and return the row of each. A choice's text has its index as meta."""
    page.gap()
    page.say("Which keys will be pruned next?", style="title")
    lines = [Text()]
    rows = []
    for number, label in enumerate([*(Text(_name(key)) for key in choices), Text("none", "italic")]):
        box = Text.assemble("[x] " if number in picks else "[ ] ", label, style="hotkey" if number in picks else "")
        choice = Text.assemble(("▶" if number == selected else " ", "cursor"), box, " ")
        if number == selected:
            choice.stylize("selected")
        choice.stylize(Style(meta={"choice": number}))
        if lines[-1] and lines[-1].cell_len + choice.cell_len > page.width:
            lines.append(Text())
        lines[-1] += choice + " "
        rows.append(len(page) + len(lines) - 1)
    page.rows(len(lines), lambda index: lines[index][:-1])
    return rows


def show_verdict(page: Page, verdict: Verdict) -> None:
    went = f"{names(verdict.went) or 'Nothing'} went."
    if verdict.right:
        page.say((" Right ", "badge.good"), " ", went)
    else:
        page.say((" Not quite ", "badge.warning"), " ", went, f" You picked {names(verdict.picked) or 'none'}.")
    for reason in verdict.reasons:
        mark = ("✓ ", "good") if reason.foreseen else ("✗ ", "error")
        keys = (names(reason.keys), "pruned" if reason.went else "key")
        page.say(mark, keys, f" {'went' if reason.went else 'stayed'}: {printable(reason.why)}.")


def _name(key: str) -> str:
    return shortened(key_name(key), _LONGEST_NAME)


def names(keys: Sequence[str], most: int = 8) -> str:
    return words.listing([_name(key) for key in keys], most)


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
