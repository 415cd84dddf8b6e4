"""Dialogs: a box with a title and a row of keys, which may ask for a choice or for text. Esc closes one, with None."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widget import Widget

from queuety import QueuetyError
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.ui.widgets.line import Hint, KeyBar, Paragraphs
from queuety_tui.ui.widgets.row_list import Reader, RowList
from queuety_tui.ui.widgets.rows import Items, Page, phrase_text

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """With `large`, the box fills most of the terminal. `escape` is the label of the key that closes it."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]

    def __init__(self, title: str, hints: Sequence[Hint] = (), *, large: bool = False, escape: str = "Close") -> None:
        super().__init__(classes="large" if large else "")
        self._title = title
        self.keys = KeyBar([*hints, Hint("escape", escape, "Esc")])

    def body(self) -> Iterable[Widget]:
        return ()

    def compose(self) -> ComposeResult:
        box = Vertical(*self.body(), self.keys, id="box", classes="pane")
        box.border_title = Text(printable(self._title))
        yield box

    def action_close(self) -> None:
        self.finish(None)

    def finish(self, result: T | None) -> None:
        if self.is_current:  # Two quick presses must not close the screen beneath as well.
            self.dismiss(result)


class Reading(Dialog[None]):
    """A page to scroll through."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "close")]

    def __init__(self, title: str, write: Callable[[Page], None], hints: Sequence[Hint] = ()) -> None:
        super().__init__(title, [Hint("down", "Scroll", "↑↓"), *hints], large=True)
        self._write = write

    def body(self) -> Iterable[Widget]:
        yield Reader(self._write)


class Confirm(Dialog[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter,y", "confirm"), Binding("n", "close")]

    def __init__(self, title: str, question: str, verb: str) -> None:
        super().__init__(title, [Hint("enter", verb, "Enter")])
        self._question = question

    def body(self) -> Iterable[Widget]:
        yield Paragraphs(lambda page: page.say(printable(self._question), "\n"))

    def action_confirm(self) -> None:
        self.finish(True)


class Menu(Dialog[T]):
    """A list to choose from. `draw` gives an item's row at a width."""

    def __init__(
        self,
        title: str,
        items: Sequence[T],
        draw: Callable[[T, int], Text],
        hints: Sequence[Hint],
        *,
        intro: str | Phrase = "",
        selected: int = 0,
        escape: str = "Close",
    ) -> None:
        super().__init__(title, hints, escape=escape)
        self.intro = Paragraphs(lambda page: page.say(Phrase.of(intro), "\n") if intro else None)
        self.list = RowList(id="menu")
        self._draw = draw
        self.offer(items)
        self.list.selected = selected

    def offer(self, items: Sequence[T]) -> None:
        self.items = items
        self.list.styles.height = min(max(1, len(items)), 12)
        self.list.show(Items(items, self._draw))

    def body(self) -> Iterable[Widget]:
        return self.intro, self.list

    def on_row_list_chosen(self) -> None:
        self.finish(self.items[self.list.selected])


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
