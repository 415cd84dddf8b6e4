"""The prompt that asks the frame on show a question."""

from __future__ import annotations

import json
import keyword
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from queuety import QueuetyError, values
from queuety_tui.asking.expression import parse
from queuety_tui.asking.messages import Goal
from queuety_tui.asking.source import Source
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, output_lines, printable, printable_block
from queuety_tui.common.wording import line_name
from queuety_tui.session.questions import Result, Task
from queuety_tui.ui.ask.results import one_line
from queuety_tui.ui.dialogs.dialog import Dialog
from queuety_tui.ui.viewer.opening import open_viewer
from queuety_tui.ui.widgets.line import Hint, Line, Paragraphs
from queuety_tui.ui.widgets.rows import Page
from queuety_tui.ui.workspace import Workspace

_PATH = r"""(?<![\w.)\]"'])[^\W\d]\w*(?:\.[^\W\d]\w*|\[(?:-?\d+|"[^"\\]*"|'[^'\\]*')\])*"""
_ITEM = re.compile(rf"""({_PATH})\[(["'])([^"']*)$""")
_ATTRIBUTE = re.compile(rf"({_PATH})\.(\w*)$")
_NAME = re.compile(r"""(?<![\w.)\]"'])(?:[^\W\d]\w*)?$""")
_LONGEST = 300  # Only so much of the text before the cursor is looked at.

_INTRO = 'Python, with {}s as names: len(before["rows"]) - len(rows)'
_FITS = 68  # A longer result opens in a viewer.
_PRINTED_LINES = 4
_PROBLEM_CHARACTERS = 400
_MATCHES_SHOWN = 40
_QUIET_SECONDS = 0.15  # A quicker answer needs no word that it is on its way.


class Gap(NamedTuple):
    """The unfinished word before the cursor. `owner` is the path that it belongs to, if any."""

    typed: str
    owner: str = ""
    quote: str = ""  # If the word is a key between brackets.

    def matches(self, names: Iterable[str]) -> list[str]:
        shows_private = bool(self.quote) or self.typed.startswith("_")
        found = (name for name in names if name.startswith(self.typed) and (shows_private or name[:1] != "_"))
        return list(dict.fromkeys(name for name in found if self.quote or not self.owner or name.isidentifier()))

    def filled(self, matches: list[str]) -> str:
        """What to put in place of the word: the one match, or as much as several have in common."""
        common = os.path.commonprefix(matches)  # noqa: RUF071
        if self.quote:
            escaped = json.dumps(common, ensure_ascii=False)[1:-1]
            if self.quote == "'":
                escaped = escaped.replace("'", "\\'")
            return f"{escaped}{self.quote}]" if len(matches) == 1 else escaped
        if len(matches) == 1 and (not common.isidentifier() or keyword.iskeyword(common)):
            return f"state[{json.dumps(common, ensure_ascii=False)}]"
        return common if common.isidentifier() else self.typed


def gap_in(text: str) -> Gap | None:
    """What can be completed at the end of this text."""
    text = text[-_LONGEST:]
    if found := _ITEM.search(text):
        return Gap(found[3], found[1], found[2])
    if found := _ATTRIBUTE.search(text):
        return Gap(found[2], found[1])
    found = _NAME.search(text)
    return Gap(found[0]) if found else None


class AskPrompt(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "ask", priority=True),
        Binding("tab", "complete", priority=True),
        Binding("up", "recall(-1)", priority=True),
        Binding("down", "recall(1)", priority=True),
        Binding("ctrl+t", "pin", priority=True),
        Binding("ctrl+c", "interrupt", priority=True),
    ]

    class Answered(Message):
        """The task under way may have ended."""

    def __init__(self, screen: Workspace, text: str = "") -> None:
        self._under = screen
        self._questions = screen.debugger.questions
        self._snapshot = screen.debugger.level.snapshot  # A run may go on beneath, and the question stays here.
        record = self._snapshot.record
        super().__init__(f"Ask #{record.number} {line_name(screen.debugger.recording, record)}")
        self._keys = self._snapshot.keys()
        self._input = Input(printable(text), select_on_focus=False)
        self._input.cursor_blink = False
        self._matches = Line()
        self._answer = Paragraphs(id="answer")
        self._answer.styles.min_height = 2  # So that the box does not jump when an answer comes.
        self._pending: tuple[Task[Result], Callable[[Result], None]] | None = None
        self._recalled = len(self._questions.history)
        self._draft = text
        self._offered_for: str | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def body(self) -> Iterable[Widget]:
        intro = _INTRO.format(self._under.debugger.nouns.key)
        return Paragraphs(lambda page: page.say(intro, style="dim")), self._input, self._matches, self._answer

    def on_mount(self) -> None:
        self.on_input_changed()
        with suppress(QueuetyError):  # The text that it opens with may be no expression yet.
            if caveat := self._caveat(self._input.value):
                self._say(caveat, "warning")

    def on_unmount(self) -> None:
        self._cancel()

    def on_input_changed(self) -> None:
        if self._input.value != self._offered_for:
            gap = gap_in(self._input.value[: self._input.cursor_position])
            is_name = gap is not None and not gap.owner
            self._offer(gap.matches(self._keys) if gap and is_name else [])
        self._show_keys()

    # Asking

    def action_ask(self) -> None:
        if text := self._checked():
            self._start(text, "value", lambda result: self._show(text, result))

    def action_interrupt(self) -> None:
        if self._pending:
            self._cancel()
            self._say("Interrupted. Nothing else is lost.", "warning")
        else:
            self.action_close()

    def action_pin(self) -> None:
        if text := self._checked():
            with self._under.acting():
                self._questions.pins.toggle(text)
            self.finish(None)

    def on_ask_prompt_answered(self) -> None:
        if self._pending and self._pending[0].future.done():
            task, take = self._pending
            self._pending = None
            self._show_keys()
            try:
                take(task.future.result())
            except QueuetyError as error:
                self._say(f"✗ {error}", "error")

    def _checked(self) -> str:
        """The expression, if it is one. It then goes into the history."""
        text = self._input.value.strip()
        try:
            if text:
                parse(text)
                self._questions.remember(text)
                self._recalled = len(self._questions.history) - 1
                self._draft = ""
        except QueuetyError as error:
            self._say(f"✗ {error}", "error")
            return ""
        return text

    def _start(self, text: str, goal: Goal, take: Callable[[Result], None]) -> None:
        self._cancel()
        task = self._questions.ask(text, self._snapshot, goal)
        self._pending = (task, take)
        task.future.add_done_callback(lambda _: self.post_message(self.Answered()))
        self._answer.show(lambda page: None)
        self.set_timer(_QUIET_SECONDS, self._say_working)

    def _say_working(self) -> None:
        if self._pending:
            self._answer.show(lambda page: page.say(Phrase("Working… `Ctrl-C` interrupts it."), style="running"))
            self._show_keys()

    def _cancel(self) -> None:
        if self._pending:
            self._pending[0].cancel()
            self._pending = None
            self._show_keys()

    def _show(self, text: str, result: Result) -> None:
        reply, view = result

        def write(page: Page) -> None:
            for line in output_lines(reply.printed)[-_PRINTED_LINES:] if reply.printed else ():
                page.say(line[: page.width], style="dim")
            if reply.problem:
                page.say(printable_block(f"✗ {reply.problem}")[:_PROBLEM_CHARACTERS], style="error")
            else:
                page.say(("= ", "dim"), one_line(result, page.width - 2))

        self._answer.show(write)
        if not reply.problem:
            self._input.select_all()  # Typing begins the next question, and an arrow key edits this one.
            if _needs_viewer(view):
                open_viewer(self, text, view, "as of now" if self._caveat(text) else "")

    def _caveat(self, text: str) -> str:
        return Source(self._snapshot).caveat(parse(text))

    def _say(self, message: str, style: str) -> None:
        self._answer.show(lambda page: page.say(printable(message), style=style))

    def _show_keys(self) -> None:
        is_pinned = self._input.value.strip() in self._questions.pins.texts
        hints = [
            Hint("ctrl+c", "Interrupt", "Ctrl-C") if self._pending else Hint("enter", "Ask", "Enter"),
            Hint("tab", "Complete", "Tab"),
            Hint("ctrl+t", "Unpin" if is_pinned else "Pin", "Ctrl-T"),
            Hint("up", "History", "↑↓"),
        ]
        self.keys.offer([*hints, Hint("escape", "Close", "Esc")])

    # History and completion

    def action_recall(self, by: int) -> None:
        history = self._questions.history
        if self._recalled == len(history):
            self._draft = self._input.value
        self._recalled = max(0, min(self._recalled + by, len(history)))
        self._input.value = [*history, self._draft][self._recalled]
        self._input.cursor_position = len(self._input.value)

    def action_complete(self) -> None:
        typed = self._input.value
        gap = gap_in(typed[: self._input.cursor_position])
        if gap is None:
            return

        def take(result: Result) -> None:
            self._answer.show(lambda page: None)
            if self._input.value == typed:
                reply = result.reply
                self._fill(gap, gap.matches(reply.items if gap.quote else reply.names))

        if not gap.owner and (keys := gap.matches(self._keys)):
            self._fill(gap, keys)
        else:
            self._start(gap.owner or "...", "names", take)

    def _fill(self, gap: Gap, matches: list[str]) -> None:
        if matches:
            end = self._input.cursor_position
            self._input.replace(printable(gap.filled(matches)), end - len(gap.typed), end)
        self._offered_for = self._input.value
        self._offer(matches if len(matches) > 1 else [])

    def _offer(self, matches: list[str]) -> None:
        line = Text("  ".join(map(key_name, matches[:_MATCHES_SHOWN])), "dim")
        self._matches.show(lambda width: line)


def _needs_viewer(view: object) -> bool:
    if isinstance(view, values.Table | values.Array) or (isinstance(view, str) and "\n" in view):
        return True
    return len(values.preview(view, _FITS + 1)) > _FITS
