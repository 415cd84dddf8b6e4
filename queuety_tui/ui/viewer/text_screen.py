"""The viewer of a text, and of any other value that is no table."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from queuety import QueuetyError
from queuety.comparing import ABSENT, Count
from queuety.secrets import MASK
from queuety_tui.common.jobs import Job
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.positions import Occurrence, next_index
from queuety_tui.ui.viewer import exporting
from queuety_tui.ui.viewer.document import Line, Row, document_lines, draw_row, wrapped
from queuety_tui.ui.viewer.screen import Viewer
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.row_list import RowList, Scroller
from queuety_tui.ui.widgets.rows import Page

_CONTEXT = 3  # Rows that stay in view above a match or a change.
_WIDEST = 120  # Longer lines are hard to read.


class DocumentRows:
    def __init__(self, shown_in: RowList) -> None:
        self._list = shown_in
        self.rows: list[Row] = []
        self.pattern: re.Pattern[str] | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def found(self, row: Row) -> list[tuple[int, int]]:
        """The matches that touch a row. One may begin on the row before."""
        if self.pattern is None:
            return []
        reach = len(self.pattern.pattern)
        matches = self.pattern.finditer(row.line.text, max(0, row.start - reach), row.stop + reach)
        return [match.span() for match in matches]

    def count_present(self, row: Row) -> int:
        """How many matches begin on a row, other than in what the step removed."""
        starts = (start for start, _ in self.found(row) if row.start <= start < row.stop)
        return sum(not row.line.is_old_at(start) for start in starts)

    def has_masks(self) -> bool:
        return any(MASK in row.line.text for row in self.rows if row.start == 0)

    def draw(self, index: int, width: int) -> Text:
        is_selected = index == self._list.selected and self._list.selected_row_style() is not None
        return draw_row(self.rows[index], width, self.found(self.rows[index]), is_selected=is_selected)


class DocumentList(Scroller):
    """It has a class of its own for the sake of its style."""


class TextViewer(Viewer):
    DEFAULT_CSS = "TextViewer DocumentList { height: 1fr; padding: 0 0 0 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("D", "switch_changes", "Hide the changes, or mark them again"),
        Binding("y", "copy", "Copy the value"),
        Binding("W", "save", "Write the value to a file"),
    ]

    def __init__(self, shown: Subject, source: Source | None = None, title: str = "Value") -> None:
        super().__init__("Text" if isinstance(shown.view, str) else title, shown, source)
        self.list: RowList = DocumentList()
        self.document = DocumentRows(self.list)
        self.reading = self.background()
        self.marks_changes = True
        self._changes: list[int] = []  # The first row of each run of marked rows.
        self._matches: list[int] = []
        self._visited = (-1, -1)  # The row last gone to, and the top row that this gave.
        self._width = 0

    def body(self) -> Iterable[Widget]:
        return [self.list]

    def on_resize(self) -> None:
        if self._width != min(self.size.width - 2, _WIDEST):
            self.load()

    def load(self) -> None:
        self._width = min(self.size.width - 2, _WIDEST)
        self.offer(self.hints())
        self.read()

    def hints(self) -> list[Hint]:
        changes = [Hint("]", "Next change"), Hint("D", "Hide changes" if self.marks_changes else "Show changes")]
        edit = [Hint("e", "Edit")] if self.check_action("edit", ()) else []
        more = [*self.step_hints(), *edit, Hint("y", "Copy"), Hint("W", "Save")]
        return [Hint("/", "Find"), *(changes if self.shown.has_changed else []), *more]

    def read(self) -> None:
        """Count the subject's changes, and lay it out."""
        if self.shown.has_changed and not isinstance(self.shown.view, str):
            self.reading.run("Comparing", self.shown.counts, self._show_counts)
        self.lay_out()

    def lines(self) -> Iterator[Line] | None:
        """The document's lines. None means that they are not ready, and `lay_out` will be called again."""
        shown = self.shown
        if shown.view is ABSENT:
            return iter(())
        return document_lines(shown.view, shown.old if self.marks_changes else ABSENT, shown.line_up)

    def show_start(self, changes: list[int]) -> None:
        """Go to the first change, unless that is in view or the user has scrolled."""
        if changes and not self.list.top and changes[0] >= self.size.height - 2 - _CONTEXT:
            self.go_to_row(changes[0])

    def go_to_row(self, row: int) -> None:
        self.list.show(self.document, selected=row, top=row - _CONTEXT)
        self._visited = (row, max(0, min(row - _CONTEXT, len(self.document) - self.list.size.height)))

    def lay_out(self) -> None:
        self.work(self._lay_out())
        if self.list.rows is not self.document:  # The rows on show may be another frame's. Blanks keep the place.
            blank = Page(self._width)
            blank.rows(len(self.list.rows), lambda index: Text())
            self.list.show(blank)

    def search(self) -> None:
        self.work(self._lay_out(to_match=True))

    def current_match(self) -> Occurrence | None:
        """It is the one last gone to, unless the user has scrolled from that to another."""
        document = self.document
        if document.pattern is None or not self._matches:
            return None
        index, _ = self._visited
        in_view = [each for each in self._matches if 0 <= each - self.list.top < self.list.size.height]
        if in_view and index not in in_view:
            index = in_view[0]
        earlier = sum(document.count_present(document.rows[each]) for each in self._matches if each < index)
        return Occurrence(document.pattern, earlier)

    def action_match(self, direction: int) -> None:
        position = self._go_to_next(self._matches, direction)
        has_masks = not self._matches and self.document.has_masks()
        self.say_match(position, len(self._matches), has_masks=has_masks)

    def action_change(self, direction: int) -> None:
        position = self._go_to_next(self._changes, direction)
        if self._changes:
            self.say(f"Change {position + 1:,} of {len(self._changes):,}.", "dim")
        else:
            self.say("No change is marked here.")

    def action_switch_changes(self) -> None:
        self.marks_changes = not self.marks_changes
        self.load()

    def action_copy(self) -> None:
        if self.shown.view is not ABSENT:
            try:
                self.say(exporting.copy(self.app, self.shown.title, self.shown.view), "good")
            except QueuetyError as error:
                self.say(error)

    def action_save(self) -> None:
        if self.shown.view is not ABSENT:
            exporting.save_value(self.app, self.shown.title, self.shown.view, self.say)

    def _show_counts(self, counts: list[Count]) -> None:
        self.counts = counts

    def _lay_out(self, *, to_match: bool = False) -> Job:
        """The first rows show while the rest are made. At first it opens on the first change."""
        shown = self.shown
        top = self.list.top
        document = self.document = DocumentRows(self.list)
        document.pattern = re.compile(re.escape(self.sought), re.IGNORECASE) if self.sought else None
        changes = self._changes = []
        matches = self._matches = []
        lines = self.lines()
        if lines is None:
            return
        for index, row in enumerate(wrapped(lines, self._width)):
            if row.mark != " " and (not index or document.rows[-1].mark == " "):
                changes.append(index)
            if any(row.start <= start < row.stop for start, _ in document.found(row)):
                matches.append(index)
            document.rows.append(row)
            if index % 500 == 499:
                if index > top:
                    self.list.show(document)
                yield f"Laying out: {index:,} rows"
        self.list.show(document, top=None if self.list.rows is document else top)
        if to_match and self.sought:
            self._visited = (-1, -1)
            self.action_match(1)
        elif isinstance(shown.view, str) and not shown.view:
            self.say(Phrase("The text is empty."), "dim")
        else:
            self.show_start(changes)

    def _go_to_next(self, rows: list[int], direction: int) -> int:
        """Scroll to the next of these rows, going round at the end, and return which it is."""
        if not rows:
            return 0
        visited, top = self._visited
        here = visited if top == self.list.top else self.list.top - 1
        position = next_index(rows, here, direction)
        self.go_to_row(rows[position])
        return position
