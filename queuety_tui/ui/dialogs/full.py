"""A screen that covers the debugger: a header, some panes, a message and a row of keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer

from queuety import QueuetyError
from queuety_tui.common.jobs import Job, run_slice
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.common.wording import branch_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.dialogs.dialog import Dialog, Reading
from queuety_tui.ui.widgets.line import Hint, Line, Paragraphs
from queuety_tui.ui.widgets.rows import Page, spread

T = TypeVar("T")


class FullScreen(Dialog[T]):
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
        self._said = Phrase()
        self._job: Job | None = None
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

    def say(self, message: str | Phrase | BaseException = "", style: str = "warning") -> None:
        """Show a message above the keys. With none, it goes."""
        phrase = Phrase.of(message)
        if phrase != self._said:
            self._said = phrase
            self._message.show(lambda page: page.say(phrase, style=style) if phrase else None)
        self._header.refresh()

    def work(self, job: Job) -> None:
        """Do a long job in slices, in place of any earlier one."""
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
        job = self._job
        progress = None
        try:
            progress = run_slice(job) if job else None
        except QueuetyError as error:  # A damaged recording.
            self.say(error, "error")
        if self._job is job:  # A job may end by starting another.
            self.progress = progress or ""
            if progress is None:
                self._job = None
            else:
                self._timer = self.set_timer(0.002, self._slice)
        self._header.refresh()

    def _draw_header(self, width: int) -> Text:
        left, right = self.subject()
        if self.progress:
            right = Text(f"{self.progress}…", "running")
        badge = (f" {self._title.upper()} ", "badge.plain")
        return spread(Text.assemble(" ", badge, " ", left), Text.assemble(right, " "), width)


def run_title(debugger: Debugger) -> Text:
    return Text.assemble((printable(debugger.navigation.trail), "title"), (f" · {branch_name(debugger.branch)}", "dim"))
