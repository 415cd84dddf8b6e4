"""The viewer of a conversation. It is the text viewer with a cursor, which picks the message to open or edit."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from queuety import values
from queuety_tui.common.members import Removed
from queuety_tui.common.phrases import Phrase
from queuety_tui.ui.viewer import document
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.viewer.table_screen import TableViewer
from queuety_tui.ui.viewer.text_screen import TextViewer
from queuety_tui.ui.viewer.transcript import Transcript
from queuety_tui.ui.widgets.colours import summed_up
from queuety_tui.ui.widgets.line import Hint, Line
from queuety_tui.ui.widgets.row_list import SelectionList

_STEP_SECONDS = 0.06  # A transcript that is read so soon follows the last frame's with no blank between them.


class MessageList(SelectionList):
    """It has a class of its own for the sake of its style."""


class TranscriptViewer(TextViewer):
    DEFAULT_CSS = """
    TranscriptViewer MessageList { height: 1fr; padding: 0 0 0 1; }
    TranscriptViewer .status { background: $surface; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("e", "edit", "Edit the text or the result at the cursor, on a new branch"),
        Binding("v", "as_table", "Show the messages as a table"),
    ]

    def __init__(self, shown: Subject, source: Source | None = None) -> None:
        super().__init__(shown, source, "Conversation")
        self.list = MessageList()
        self._transcript: Transcript | None = None  # None while it is being read.
        self._status = Line(self._draw_status, classes="status")

    def body(self) -> Iterable[Widget]:
        return self.list, self._status

    def hints(self) -> list[Hint]:
        changes = [Hint("]", "Next change")] if self.shown.has_changed else []
        edit = [Hint("e", "Edit")] if self.check_action("edit", ()) else []
        more = [Hint("v", "Table"), *changes, Hint("enter", "All fields", "Enter")]
        return [Hint("/", "Find"), *self.step_hints(), *edit, *more]

    def read(self) -> None:
        shown = self.shown
        marks_changes = self.marks_changes

        def was_read(transcript: Transcript) -> None:
            self._transcript = transcript
            self.counts = transcript.counts()
            self._status.refresh()
            self.lay_out()

        self._transcript = None
        self._status.refresh()
        self.reading.run(
            "Reading", lambda: Transcript(shown, marks_changes=marks_changes), was_read, patience=_STEP_SECONDS
        )
        if self._transcript is None:
            self.lay_out()

    def lines(self) -> Iterator[document.Line] | None:
        if self._transcript is None:
            return None
        if not self._transcript.conversation.messages:  # At this frame it is empty, or something else.
            return super().lines()
        return self._transcript.lines(whole=bool(self.sought))

    def show_start(self, changes: list[int]) -> None:
        """Go to what the step added, which is at the end, though it may also have trimmed the start."""
        if changes:
            self.go_to_row(changes[-1])

    def on_row_list_chosen(self) -> None:
        if path := self._selected_path():
            name = path[0]
            is_trimmed = isinstance(name, Removed)
            index: Any = name.index if isinstance(name, Removed) else name
            message = (self.shown.old if is_trimmed else self.shown.view)[index]
            title = f"{self.shown.title}[{index}]"
            self.app.push_screen(TextViewer(Subject.of(title, message, note="removed" if is_trimmed else "")))

    def action_edit(self) -> None:
        path = self._selected_path()
        if not path:
            self.say("There is no message here to edit.")
        elif isinstance(path[0], Removed):
            self.edit(path[:1])  # This puts it back.
        else:
            self.edit(path)

    def action_as_table(self) -> None:
        if self._transcript and self._transcript.conversation.messages:
            self.app.push_screen(TableViewer(self.shown))
        else:
            self.say(Phrase("There are no messages here to show."))

    def _selected_path(self) -> tuple[values.Name | Removed, ...]:
        rows = self.document.rows
        is_on_show = self.list.rows is self.document and self.list.selected < len(rows)
        return rows[self.list.selected].line.path if is_on_show else ()

    def _draw_status(self, width: int) -> Text:
        return Text.assemble(" ", summed_up(self._transcript.conversation, width - 1)) if self._transcript else Text()
