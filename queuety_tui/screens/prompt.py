"""Dialogs that ask for text, and check it as it is typed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input

from queuety import QueuetyError
from queuety_tui.screens.dialog import Dialog
from queuety_tui.text import printable
from queuety_tui.widgets.line import Hint, Paragraphs

T = TypeVar("T")


class Answer(NamedTuple, Generic[T]):
    """What the text meant, and how to tell the user so. Being a wrapper, it can hold None."""

    value: T
    meaning: str = ""


class Asking(Dialog[Answer[T]]):
    """`read` turns the text into an answer, or raises `QueuetyError` to say what is wrong with it."""

    def __init__(
        self, title: str, intro: str, read: Callable[[str], Answer[T]], hints: Sequence[Hint], *, large: bool = False
    ) -> None:
        super().__init__(title, hints, large=large)
        self._read = read
        self._intro = Paragraphs(lambda page: page.say(printable(intro)))
        self._verdict = Paragraphs(id="verdict")

    def field(self) -> Widget:
        raise NotImplementedError

    def body(self) -> Iterable[Widget]:
        return self._intro, self.field(), self._verdict

    def check(self, text: str, *, quietly: bool = False) -> Answer[T] | None:
        answer = None
        try:
            answer = self._read(text)
            said, ink = f"✓ {answer.meaning}" if answer.meaning else "", "good"
        except QueuetyError as error:
            said, ink = "" if quietly else f"✗ {error}", "error"
        self._verdict.show(lambda page: page.say(printable(said[:300]), style=ink))
        return answer

    def submit(self, text: str) -> None:
        if answer := self.check(text):
            self.finish(answer)


class Prompt(Asking[T]):
    """One line."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit")]

    def __init__(self, title: str, intro: str, read: Callable[[str], Answer[T]], verb: str, text: str = "") -> None:
        super().__init__(title, intro, read, [Hint("enter", verb, "Enter")])
        self._input = Input(printable(text))
        self._input.cursor_blink = False

    def field(self) -> Widget:
        return self._input

    def on_input_changed(self, event: Any) -> None:
        self.check(event.value, quietly=not event.value)

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        self.submit(self._input.value)
