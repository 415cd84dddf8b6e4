"""A view as a document: an outline in colour, in which every text has its own lines and wraps at words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len, chop_cells
from rich.text import Text

from queuety import comparing, values
from queuety.comparing import ABSENT, Piece
from queuety_tui.common.changes import SECRET_CHANGED, column_name, differ_in_masked_part, differ_in_secret
from queuety_tui.common.members import LineUp, Mark, Members, Removed
from queuety_tui.common.text import key_name, printable, printable_json
from queuety_tui.ui.theme import MARK_STYLES, ROW_TINTS
from queuety_tui.ui.widgets.colours import WORD_STYLES, highlighted

_INLINE = 60  # A value with more characters than this gets lines of its own.
_INLINE_RECORD = 36
_LONGEST_CODE = 5_000
_FORMER_STYLE = "dim"  # Of the old value in `old → new`.
_LINE_BREAK = re.compile(r"\r?\n")

Span = tuple[int, int, str]


class Line(NamedTuple):
    """Printable text. From `code` on it gets syntax colour. A line of one of the user's texts `is_prose`."""

    mark: Mark
    depth: int
    text: str
    spans: Sequence[Span] = ()
    code: int | None = None
    is_prose: bool = False
    path: tuple[values.Name | Removed, ...] = ()  # In a transcript, what the line shows of the list.

    def is_old_at(self, position: int) -> bool:
        """Whether the text there is only the old value's."""
        styles = {style for start, stop, style in self.spans if start <= position < stop}
        return self.mark == "-" or WORD_STYLES["-"] in styles or _FORMER_STYLE in styles


class Row(NamedTuple):
    """The part of a line that fits on one row of the screen."""

    line: Line
    start: int
    stop: int

    @property
    def mark(self) -> Mark:
        """Of a long line with some changed words, only the rows that have them are marked."""
        line = self.line
        if line.is_prose and line.mark == "~":
            return "~" if any(start < self.stop and stop > self.start for start, stop, _ in line.spans) else " "
        return line.mark


def document_lines(view: Any, old: Any, line_up: LineUp) -> Iterator[Line]:
    """`old` is `ABSENT` where there are no changes to mark."""
    if old is ABSENT:
        old = view
    mark: Mark = " " if old is view else "~"
    if isinstance(view, str) and isinstance(old, str):
        return prose_lines(mark, 0, view, old)
    if values.unfolds(view) and comparing.are_alike(old, view):
        return _member_lines(Members(view, old, line_up), 0, None)
    return _value_lines(Members(None, None, line_up), "", mark, 0, view, old)


def wrapped(lines: Iterable[Line], width: int) -> Iterator[Row]:
    for line in lines:
        room = max(2, width - len(_margin(line, width)) - 2)
        text = line.text
        start = 0
        while len(piece := text[start : start + room + 1]) > room or not (piece.isascii() or cell_len(piece) <= room):
            fits = room if piece.isascii() else max(1, len(chop_cells(piece, room)[0]))
            length = piece.rfind(" ", 0, fits + 1) + 1 or fits
            yield Row(line, start, start + length)
            start += length
        if start < len(text) or not text:
            yield Row(line, start, len(text))


def draw_row(row: Row, width: int, found: Iterable[tuple[int, int]] = (), *, is_selected: bool = False) -> Text:
    """`found` has the stretches of the row's line that match a search."""
    line, start, stop = row
    text = Text(line.text[start:stop])
    spans = list(line.spans)
    if line.code is not None:
        tokens = highlighted(line.text[line.code :]).spans
        spans += [(line.code + token.start, line.code + token.end, str(token.style)) for token in tokens]
    if line.mark == "-":
        spans = [(start, stop, "struck")]
    for first, last, style in [*spans, *((first, last, "match") for first, last in found)]:
        if first < stop and last > start:
            text.stylize(style, max(0, first - start), last - start)
    drawn = Text.assemble((row.mark, MARK_STYLES[row.mark]), " ", (_margin(line, width), "faint"), text)
    drawn.truncate(width, overflow="crop", pad=True)
    if line.mark in ROW_TINTS and not is_selected:  # The tint would hide the cursor.
        drawn.stylize_before(ROW_TINTS[line.mark])
    return drawn


def _margin(line: Line, width: int) -> str:
    indent = " " * min(2 * line.depth, width // 3)
    return f"{indent}│ " if line.is_prose and line.depth else indent


def _member_lines(members: Members, depth: int, forced: Mark | None) -> Iterator[Line]:
    """All that is inside an added or a removed value has that mark too."""
    for place in range(len(members)):
        name, mark, value, old = members.at(place)
        yield from _value_lines(members, _label(name), forced or mark, depth, value, old)


def _value_lines(holder: Members, label: str, mark: Mark, depth: int, value: Any, old: Any) -> Iterator[Line]:
    head = f"{label} " if label else ""
    spans = [(0, len(label), "faint" if label.startswith("[") else "field")]

    def code(text: str, was: str = "") -> Line:
        faded = (len(head), len(head) + len(was), _FORMER_STYLE)
        return Line(mark, depth, head + printable_json(was + text), [*spans, faded], len(head + printable_json(was)))

    if mark != "~":
        old = value
    if (
        isinstance(value, str)
        and isinstance(old, str)
        and any(len(each) > _INLINE or "\n" in each for each in (value, old))
    ):
        yield Line(mark, depth, label, spans)
        yield from prose_lines(mark, depth + 1, value, old)
    elif mark == "~" and differ_in_masked_part(old, value):
        yield code(values.preview(value, _LONGEST_CODE), f"{SECRET_CHANGED}: ")
    elif not values.unfolds(value) or isinstance(value, values.Table | values.Column | values.Array):
        yield code(values.preview(value, _LONGEST_CODE), f"{values.preview(old, _INLINE)} → " if mark == "~" else "")
    elif mark != "~" and (whole := _in_one_line(value)):
        yield code(whole)
    else:
        is_replaced = mark == "~" and not comparing.are_alike(old, value)
        was = f"{values.preview(old, _INLINE)} → " if is_replaced else ""
        text = head + printable_json(was + (values.summary(value) or values.type_name(value)))
        yield Line(mark, depth, text, [*spans, (len(head), len(text), "faint")])
        yield from _member_lines(holder.inside(value, old), depth + 1, mark if mark in ("+", "-") else None)


def _in_one_line(view: Any) -> str | None:
    most = _INLINE_RECORD if comparing.is_record(view) else _INLINE
    whole = values.preview(view, most + 1)
    return whole if len(whole) <= most and "\\n" not in whole else None


def _label(name: values.Name | Removed) -> str:
    if isinstance(name, int | Removed):
        return f"[{name if isinstance(name, int) else name.index}]"
    return f"{key_name(column_name(name))[:_LONGEST_CODE]}:"


def prose_lines(mark: Mark, depth: int, text: str, old: str) -> Iterator[Line]:
    """The lines of one of the user's texts. If it changed, the words that differ from `old` are marked."""
    if mark == "~" and differ_in_secret(old, text) and not values.equal(old, text):
        yield Line(mark, depth, f"{SECRET_CHANGED}:", [(0, len(SECRET_CHANGED) + 1, "changed")])
        mark = " "
    if mark != "~":
        for line in _LINE_BREAK.split(text):
            yield Line(mark, depth, printable(line.expandtabs(4)), is_prose=True)
        return
    for pieces in _by_line(comparing.text_changes(old, text)):
        line = ""
        spans = []
        for each, words in pieces:
            start = len(line)
            line += printable(words.replace("\t", "    "))
            if each != " ":
                spans.append((start, len(line), WORD_STYLES[each]))
        yield Line(_mark_of(pieces), depth, line, spans, is_prose=True)


def _mark_of(pieces: Iterable[Piece]) -> Mark:
    """A line has the mark that all its pieces share, or else counts as changed."""
    marks = {piece.mark for piece in pieces} or {" "}
    return marks.pop() if len(marks) == 1 else "~"


def _by_line(pieces: Iterable[Piece]) -> Iterator[list[Piece]]:
    """A line break that was itself added or removed shows as ↵."""
    line: list[Piece] = []
    for mark, text in pieces:
        *ended, rest = _LINE_BREAK.split(text)
        for words in ended:
            is_seen = mark == " " or (words and not line)
            yield [*line, Piece(mark, words if is_seen else f"{words}↵")] if words or mark != " " else line
            line = []
        if rest:
            line.append(Piece(mark, rest))
    yield line
