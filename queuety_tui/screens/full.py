"""A screen that covers the debugger: a header, some panes, a message and a row of keys."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer

from queuety import QueuetyError
from queuety_tui.app import QueuetyApp
from queuety_tui.debugger import Debugger
from queuety_tui.screens.dialog import Dialog, Reading
from queuety_tui.text import printable
from queuety_tui.views.header import branch_name
from queuety_tui.views.rows import Page, spread
from queuety_tui.widgets.line import Hint, Line, Paragraphs
from queuety_tui.widgets.row_list import RowList

T = TypeVar("T")
_SLICE_SECONDS = 0.04  # The most that a job holds up a key press.


class SelectionList(RowList):
    """A list whose selection is explained beside it, so a click only selects."""

    def clicked(self, times: int) -> None:
        if times > 1:
            self.action_choose()


class FullScreen(Dialog[T]):
    CSS_PATH = "full.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("T", "theme"),
        Binding("?", "help"),
        Binding("q,ctrl+c", "close"),
    ]

    def __init__(self, title: str, hints: Sequence[Hint]) -> None:
        super().__init__(title)
        self.keys.add_class("bar")
        self.offer(hints)
        self.progress = ""  # What the job under way last said.
        self._header = Line(self._draw_header, classes="bar")
        self._message = Paragraphs(id="message")
        self._said = ""
        self._job: Iterator[str] | None = None
        self._timer: Timer | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def subject(self) -> tuple[Text, Text]:
        """The header's left and right."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self._header
        yield from self.body()
        yield self._message
        yield self.keys

    def offer(self, hints: Sequence[Hint]) -> None:
        self.keys.offer([Hint("?", "Help"), *hints, Hint("escape", "Close", "Esc")])

    def say(self, text: str = "", ink: str = "warning") -> None:
        """A message above the keys. With no text, it goes."""
        if text != self._said:
            self._said = text
            self._message.show(lambda page: page.say(printable(text), style=ink) if text else None)
        self._header.refresh()

    def work(self, job: Iterator[str]) -> None:
        """Do a long job in slices, in place of any earlier one. It yields often, saying how far it is."""
        self._job = job
        self._slice()

    def finish(self, result: T | None) -> None:
        if len(self.app.screen_stack) == 1:
            self.app.exit()
        else:
            super().finish(result)

    def action_theme(self) -> None:
        assert isinstance(self.app, QueuetyApp)
        try:
            self.app.switch_theme()
        except QueuetyError as error:
            self.say(str(error))

    def action_help(self) -> None:
        keys = {
            binding.key_display or binding.key: binding.description
            for node, binding, *_ in sorted(self.active_bindings.values(), key=lambda each: each.node is not self)
            if binding.description and binding.show and node is not self.app and binding.key != "escape"
        } | {"T": "Switch between light and dark", "Esc": "Close"}

        def write(page: Page) -> None:
            for key, meaning in keys.items():
                page.say((f"{key:>7}  ", "hotkey"), meaning)

        self.app.push_screen(Reading(f"Help: {self._title}", write))

    def _slice(self) -> None:
        if self._timer:
            self._timer.stop()
        job, deadline = self._job, time.monotonic() + _SLICE_SECONDS
        try:
            for progress in job or ():
                self.progress = progress
                if time.monotonic() > deadline:
                    self._timer = self.set_timer(0.002, self._slice)
                    self._header.refresh()
                    return
        except QueuetyError as error:  # A damaged recording.
            self.say(str(error), "error")
        if self._job is job:  # A job may end by starting another.
            self._job, self.progress = None, ""
        self._header.refresh()

    def _draw_header(self, width: int) -> Text:
        left, right = self.subject()
        if self.progress:
            right = Text(f"{self.progress}…", "running")
        badge = (f" {self._title.upper()} ", "badge.plain")
        return spread(Text.assemble(" ", badge, " ", left), Text.assemble(right, " "), width)


def run_title(debugger: Debugger) -> Text:
    crumbs = " › ".join([debugger.root.outline.name, *(level.name for level in debugger.levels[1:])])
    return Text.assemble((printable(crumbs), "title"), (f" · {branch_name(debugger.branch)}", "dim"))


def caught_up(debugger: Debugger) -> Iterator[str]:
    """The start of a job that needs every frame analysed."""
    while (level := debugger.level).behind:
        level.catch_up(200)
        yield f"Reading the frames: {level.analysis.analysed / len(level.timeline):.0%}"
