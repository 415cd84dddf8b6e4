"""Dialogs that ask for text, and check it as it is typed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from queuety import QueuetyError
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.ui.dialogs.dialog import Dialog
from queuety_tui.ui.widgets.line import Hint, Paragraphs
from queuety_tui.ui.widgets.phrases import phrase_text

T = TypeVar("T")


class Answer(NamedTuple, Generic[T]):
    """What the text meant, and how to tell the user so. Being a wrapper, it can hold None."""

    value: T
    meaning: str = ""


class Asking(Dialog[Answer[T]]):
    """`read` turns the text into an answer, or raises `QueuetyError` to say what is wrong with it."""

    def __init__(
        self,
        title: str,
        intro: str | Phrase,
        read: Callable[[str], Answer[T]],
        hints: Sequence[Hint],
        *,
        large: bool = False,
    ) -> None:
        super().__init__(title, hints, large=large)
        self._read = read
        self._intro = Paragraphs(lambda page: page.say(Phrase.of(intro)))
        self._verdict = Paragraphs(id="verdict")

    def field(self) -> Widget:
        raise NotImplementedError

    def body(self) -> Iterable[Widget]:
        return self._intro, self.field(), self._verdict

    def check(self, text: str, *, quietly: bool = False) -> Answer[T] | None:
        try:
            answer = self._read(text)
        except QueuetyError as error:
            self._judge(Phrase() if quietly else Phrase("✗ {}", Phrase.of(error)), "error")
            return None
        self._judge(Phrase("✓ {}", answer.meaning) if answer.meaning else Phrase(), "good")
        return answer

    def _judge(self, verdict: Phrase, style: str) -> None:
        self._verdict.show(lambda page: page.say(phrase_text(verdict)[:300], style=style))

    def submit(self, text: str) -> None:
        if answer := self.check(text):
            self.finish(answer)


class Prompt(Asking[T]):
    """Asks for one line of text."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "submit")]

    def __init__(
        self, title: str, intro: str | Phrase, read: Callable[[str], Answer[T]], verb: str, text: str = ""
    ) -> None:
        from textual.widgets import Input  # It is slow to import, and the first frame needs none.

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
