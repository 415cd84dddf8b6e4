"""A value as JSON, as a Python literal or as plain text, checked as it is typed, here or in the user's own editor."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import TextArea
from textual.widgets.text_area import Selection

from queuety import QueuetyError
from queuety_tui.common import editor
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.positions import Occurrence
from queuety_tui.common.text import printable_json
from queuety_tui.ui.dialogs.dialog import Answer, Asking
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.workspace import Workspace

_MOST_CHARACTERS = 100_000  # Beyond this, typing in a `TextArea` lags.
_FEW_LINES = 8


class ValueEditor(Asking[Any]):
    """A text too long to type in is only ever shown by the user's editor.

    With `as_literal`, what is edited is a string's own text. Ctrl-T then closes this, and calls that with the text.
    With `at`, the cursor begins at that match.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "submit", priority=True),
        Binding("enter", "enter", priority=True),
        Binding("ctrl+o", "hand_over", priority=True),
        Binding("ctrl+j", "new_line", priority=True),
        Binding("ctrl+t", "as_literal", priority=True),
    ]

    def __init__(
        self,
        under: Workspace,
        title: str,
        intro: str,
        read: Callable[[str], Answer[Any]],
        text: str,
        as_literal: Callable[[str], None] | None = None,
        at: Occurrence | None = None,
    ) -> None:
        is_small = len(text) > _MOST_CHARACTERS or (text.count("\n") < _FEW_LINES and len(text) < 300)
        super().__init__(title, intro, read, [], large=not is_small)
        self._under = under
        self._as_literal = as_literal
        self._area = TextArea(tab_behavior="focus", highlight_cursor_line=False, show_line_numbers=not is_small)
        self._area.cursor_blink = False
        self._area.styles.height = _FEW_LINES if is_small else None
        self._long_text: str | None = None
        self._put(text)
        self._start = at.start_in(self.text) if at else None

    @property
    def text(self) -> str:
        return self._area.text if self._long_text is None else self._long_text

    def field(self) -> Widget:
        return self._area

    def on_mount(self) -> None:
        if self._long_text is not None:
            self.call_after_refresh(self.action_hand_over)
        elif self._start is not None:
            self._area.move_cursor(self._location(self._start))
            self.call_after_refresh(self._area.scroll_cursor_visible, center=True)
        elif "\n" not in self.text and len(self.text) < 300:  # Typing replaces it, but for a string's quotes.
            is_quoted = self.text.startswith('"') and self._as_literal is None
            margin = 1 if is_quoted else 0
            self._area.selection = Selection((0, margin), (0, len(self.text) - margin))

    def on_text_area_changed(self) -> None:
        if self._long_text is None:
            self.check(self.text, quietly=not self.text)
            self._name_keys()

    def action_submit(self) -> None:
        self.submit(self.text)

    def action_enter(self) -> None:
        """One line that is whole needs no second."""
        if self._long_text is not None:
            self.action_hand_over()
        elif "\n" not in self.text and (answer := self.check(self.text)):
            self.finish(answer)
        elif self.text:
            self.action_new_line()

    def action_new_line(self) -> None:
        line = self._area.document.get_line(self._area.cursor_location[0])
        indent = "" if self._as_literal else " " * (len(line) - len(line.lstrip()))
        self._area.replace(f"\n{indent}", *self._area.selection, maintain_selection_offset=False)

    def action_as_literal(self) -> None:
        if self._as_literal:
            self.finish(None)
            self._under.call_later(self._as_literal, self.text)

    def action_hand_over(self) -> None:
        before = self.text
        try:
            with tempfile.TemporaryDirectory(prefix="queuety-") as folder:  # Only its owner can enter it.
                file = Path(folder, "value.txt" if self._as_literal else "value.json").absolute()
                file.touch(0o600)
                file.write_text(f"{before}\n", "utf-8", "backslashreplace")
                status = self._under.run_editor(editor.command(file, self._line()))
                after = file.read_text("utf-8-sig", "surrogateescape").removesuffix("\n")
        except (QueuetyError, OSError) as error:
            self._complain(str(error))
            return
        with self._area.prevent(TextArea.Changed):
            self._put(after)
        if status:
            self._complain(
                Phrase("Your editor ended with status {}, so nothing was applied. `Ctrl-S` applies its text.", status)
            )
        elif after == before:
            self._complain("The text came back unchanged. An editor with a window of its own needs --wait in $EDITOR.")
        else:
            self.submit(after)

    def _line(self) -> int:
        """The line at which the user's editor opens."""
        row, _ = self._area.cursor_location
        if self._long_text is not None and self._start is not None:
            row, _ = self._location(self._start)
        return row + 1

    def _location(self, offset: int) -> tuple[int, int]:
        """The row and the column of a character of the text."""
        before = self.text[:offset]
        return before.count("\n"), len(before.rpartition("\n")[2])

    def _put(self, text: str) -> None:
        self._long_text = text if len(text) > _MOST_CHARACTERS else None
        self._area.display = self._long_text is None
        if self._long_text is not None:
            self._area.text = ""
        elif self._as_literal:
            self._area.text = "\t".join(map(printable_json, text.split("\t")))
        else:
            self._area.text = printable_json(text.replace("\t", "  "))
        if self.is_mounted and self._long_text is None:
            self._area.focus()
        self._name_keys()

    def _name_keys(self) -> None:
        apply = Hint("enter", "Apply", "Enter") if "\n" not in self.text else Hint("ctrl+s", "Apply", "Ctrl-S")
        hints = [apply] if self._long_text is None else []
        hints.append(Hint("ctrl+o", "$EDITOR" if self._as_literal else "Open in $EDITOR", "Ctrl-O"))
        if self._as_literal:
            hints += [Hint("ctrl+t", "As JSON", "Ctrl-T"), Hint("ctrl+j", "New line", "Ctrl-J")]
        self.keys.offer([*hints, Hint("escape", "Discard", "Esc")])

    def _complain(self, text: str | Phrase) -> None:
        self._verdict.show(lambda page: page.say(Phrase.of(text), style="warning"))
