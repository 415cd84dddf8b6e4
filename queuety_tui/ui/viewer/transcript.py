"""A conversation as a document: each role, what it said, and each tool call with its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rich.text import Text

from queuety import values
from queuety.comparing import Count
from queuety_tui.common.conversations import Conversation, Part, is_conversation, read_message
from queuety_tui.common.members import Mark, Members, Removed
from queuety_tui.common.text import printable, shortened
from queuety_tui.ui.viewer.document import Line, Row, draw_row, prose_lines, wrapped
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.colours import ROLE_STYLES

_INLINE_RESULT = 60  # A longer result goes below its call.
# Tools' arguments and results are cut to this, or they would bury what was said.
_MOST_CHARACTERS = 1_000
_MOST_LINES = 12


class _Entry(NamedTuple):
    """A message in its place. A trimmed one belongs to a conversation of the trimmed messages."""

    name: int | Removed
    mark: Mark
    conversation: Conversation
    position: int  # In that conversation.


class Transcript:
    """The subject's messages, among which those that the step trimmed stand where they stood.

    Making one reads and compares the whole list, so a large one is made in the background.
    """

    def __init__(self, subject: Subject, *, marks_changes: bool = True) -> None:
        self.conversation = subject.matcher.conversation(subject.view) or Conversation([])
        self._marks: dict[int, Mark] = {}  # By the index of each added or changed message.
        self._old_texts: dict[Part, str] = {}
        names: Sequence[int | Removed] = range(len(self.conversation.messages))
        if marks_changes and subject.has_changed and names:
            names = self._compare(subject)
        trimmed = [name for name in names if isinstance(name, Removed)]
        gone = Conversation([subject.old[name.index] for name in trimmed])
        positions = {name: position for position, name in enumerate(trimmed)}
        self._entries = [
            _Entry(name, "-", gone, positions[name])
            if isinstance(name, Removed)
            else _Entry(name, self._marks.get(name, " "), self.conversation, name)
            for name in names
        ]

    def counts(self) -> list[Count]:
        marks = Counter(entry.mark for entry in self._entries)
        return [Count(mark, marks[mark], "message") for mark in ("+", "-", "~") if marks[mark]]

    def lines(self, *, whole: bool = False) -> Iterator[Line]:
        """With `whole`, no tool's arguments or result are cut."""
        for entry in self._entries:
            yield from self._message_lines(entry, whole)

    def last_rows(self, width: int, height: int) -> list[Row]:
        """The latest messages that fit. The earliest of them may lose its end, but never its role."""
        rows: list[Row] = []
        for entry in reversed(self._entries):
            room = height - len(rows)
            if room < (2 if rows else 1):
                break
            rows[:0] = islice(wrapped(self._message_lines(entry, False), width), room)
        return rows

    def _compare(self, subject: Subject) -> Sequence[int | Removed]:
        """Mark the messages, and return the names of the present and the trimmed ones, in order."""
        count = len(self.conversation.messages)
        if subject.appended:  # Equal messages are common, so only the recording can tell which of them is new.
            kept = max(0, count - subject.appended.added)
            self._marks = dict.fromkeys(range(kept, count), "+")
            trimmed = len(subject.old) - kept if subject.appended.fell_off else 0
            return [*map(Removed, range(trimmed)), *range(count)]
        members = Members(subject.view, subject.old, subject.line_up)
        names = []
        for name, mark, _, old in map(members.at, range(len(members))):
            assert isinstance(name, int | Removed)
            names.append(name)
            if isinstance(name, int) and mark != " ":
                self._marks[name] = mark
            if isinstance(name, int) and mark == "~":
                was = read_message(old)
                texts = {part.path: part.text for part in was.parts} if was else {}
                self._old_texts |= {part: texts.get(part.path, "") for part in self.conversation.messages[name].parts}
        return names

    def _message_lines(self, entry: _Entry, whole: bool) -> Iterator[Line]:
        """A result stands by its call, so a message that holds only such results has no lines."""
        conversation = entry.conversation
        message = conversation.messages[entry.position]
        role = None
        for position, part in enumerate(message.parts):
            if part in conversation.answers:
                continue
            path = (entry.name, *part.path)
            if part.role != role:
                edited = next((each for each in message.parts[position:] if each.kind != "attachment"), part)
                yield _heading(entry, part.role, is_first=role is None)._replace(path=(entry.name, *edited.path))
                role = part.role
            if part.kind == "call":
                yield from self._call_lines(entry, part, whole)
                continue
            if part.kind == "result":
                lines = self._result_lines(entry.mark, part, whole)
            elif part.kind == "attachment":
                lines = iter([_styled(self._mark_of(entry.mark, part), printable(part.text), "faint")])
            else:
                lines = self._text_lines(entry.mark, part, whole=True)
            yield from (line._replace(path=path) for line in lines)
            if part in self.conversation.without_call:
                warning = f"! This result's call is missing: {printable(shortened(part.call_id, 60))}"
                yield _styled(entry.mark, warning, "warning")._replace(path=path)

    def _call_lines(self, entry: _Entry, call: Part, whole: bool) -> Iterator[Line]:
        text = printable(call.text if whole else shortened(call.text, _MOST_CHARACTERS))
        spans = [(0, len(printable(call.name)), "type")]
        line = Line(self._mark_of(entry.mark, call), 1, text, spans, path=(entry.name, *call.path))
        if call not in entry.conversation.results:
            yield line
            if call in self.conversation.without_result:
                yield _styled(entry.mark, "! This call has no result.", "warning")._replace(path=line.path)
            return
        position, result = entry.conversation.results[call]
        mark: Mark = "-" if entry.mark == "-" else self._marks.get(position, " ")
        path = line.path if mark == "-" else (position, *result.path)
        first, *rest = islice(self._result_lines(mark, result, whole), 2)
        if not rest and first.mark == line.mark and len(text) + len(first.text) <= 2 * _INLINE_RESULT:
            shift = len(text) + 1
            spans += [(start + shift, stop + shift, style) for start, stop, style in first.spans]
            yield Line(line.mark, 1, f"{text} {first.text}", spans, path=path)
        else:
            yield line
            yield from (each._replace(depth=2, path=path) for each in self._result_lines(mark, result, whole))

    def _result_lines(self, mark: Mark, result: Part, whole: bool) -> Iterator[Line]:
        arrow, style = ("→ error:", "error") if result.is_error else ("→", "string")
        text = result.text
        mark = self._mark_of(mark, result)
        if mark != "~" and len(text) <= _INLINE_RESULT and "\n" not in text:
            yield _styled(mark, f"{arrow} {printable(text) or '(empty)'}", style)
        else:
            yield _styled(mark, arrow, style)
            yield from self._text_lines(mark, result, whole=whole)

    def _text_lines(self, mark: Mark, part: Part, *, whole: bool) -> Iterator[Line]:
        text = part.text
        mark = self._mark_of(mark, part)
        shown = text
        if not whole and mark != "~":
            shown = "\n".join(text[:_MOST_CHARACTERS].split("\n")[:_MOST_LINES])
        if not text and mark != "~":
            yield _styled(mark, "(empty)", "faint")
            return
        yield from prose_lines(mark, 1, shown, self._old_texts.get(part, shown))
        if len(shown) < len(text):
            yield _styled(mark, f"… {len(text) - len(shown):,} more characters", "faint")

    def _mark_of(self, mark: Mark, part: Part) -> Mark:
        """A part has its message's mark, unless it is an unchanged part of a changed message."""
        return " " if mark == "~" and values.equal(self._old_texts[part], part.text) else mark


def conversation_preview(subject: Subject, width: int, height: int) -> list[Text] | None:
    """The latest messages, in at most that many rows. None means that the subject is no conversation."""
    if not is_conversation(subject.view):
        return None
    return [draw_row(row, width) for row in Transcript(subject).last_rows(width, height)]


def _heading(entry: _Entry, role: str, *, is_first: bool) -> Line:
    message = entry.conversation.messages[entry.position]
    notes = [f"[{entry.name.index if isinstance(entry.name, Removed) else entry.name}]"]
    if message.author:
        notes.append(printable(shortened(message.author, 60)))
    if is_first and any(message.tokens):
        notes.append(str(message.tokens))
    name = printable(shortened(role, 60))
    text = f"{name}  {' · '.join(notes)}"
    spans = [(0, len(name), "title"), (0, len(name), ROLE_STYLES.get(role, "dim")), (len(name), len(text), "faint")]
    return Line(entry.mark, 0, text, spans)


def _styled(mark: Mark, text: str, style: str) -> Line:
    return Line(mark, 1, text, [(0, len(text), style)])
