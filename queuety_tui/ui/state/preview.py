"""The selected value beside the tree, on a wide terminal. It shows the start of what `Enter` would open."""

from __future__ import annotations

import textwrap
from functools import cache, partial
from itertools import islice
from typing import Any

from rich.text import Text
from textual.strip import Strip
from textual.widget import Widget

from queuety import QueuetyError, comparing
from queuety.analysis import RecordedTable, tables_made
from queuety.comparing import ABSENT
from queuety.values import format_path
from queuety_tui.common.text import printable
from queuety_tui.session.stack_level import is_quick_to_draw
from queuety_tui.tables.arranging import Arrangement
from queuety_tui.tables.sheet import Sheet, is_tabular
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.pane import REST_SECONDS, StateTree
from queuety_tui.ui.state.tree import Tree, is_small, is_worth_reading
from queuety_tui.ui.table.view import TableRows
from queuety_tui.ui.viewer.document import Row, document_lines, draw_row, wrapped
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.viewer.transcript import conversation_preview
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import to_strip

_CONTEXT = 3  # Rows that show above the first change.
_MOST_ROWS = 2_000  # Of a document, that are looked through for a change.
_LONG_TEXT = 50

_LEAST_WIDTH = 160  # Of the terminal.


def subject_at(tree: Tree, path: Path) -> Subject:
    title = format_path(data_path(path))
    record = tree.snapshot.record
    node = tree.node_at(path)
    when = f"after {record.name} (#{record.number})" if record.is_step else f"at {record.name} (#{record.number})"
    if node is None:
        return Subject.of(title, ABSENT, note=f"not in the state {when}")
    if node.mark == "-" or node.group is Group.EARLIER:
        was_pruned = tree.snapshot.pruned_key(str(path[0]))
        when = f"its last value, before it was {'pruned' if was_pruned else 'removed'}"
    elif node.mark == "+":
        when = f"new {when}"
    read = cache(partial(tree.value, node))
    read_old = cache(partial(tree.old_value, node)) if node.mark == "~" else None
    source = _other_source(tree, path) if node.mark in ("+", "~") else None
    if source:
        read_old = cache(partial(tree.decoded.view, tree.snapshot.timeline.recording, source.name, source.value))
        when += f", from {source.name}"
    subject = Subject(title, read, read_old, when, tree.decoded.matcher, str(path[0]), tree.is_slow_to_read(node))
    if node.old_stored and not source:
        subject.counted = partial(tree.decoded.note_counts, tree.change_of(node))
        subject.appended = (record.details.appended or {}).get(subject.topic)
    return subject


def _other_source(tree: Tree, path: Path) -> RecordedTable | None:
    """Return the table under another key that a top-level one was made from, if the two are worth comparing."""
    for made in tables_made(tree.snapshot.timeline, tree.snapshot.record, is_quick_to_draw) if len(path) == 1 else ():
        if made.old and made.old.name != made.new.name == path[0] and made.is_comparable:
            return made.old
    return None


def glimpse(subject: Subject, width: int, height: int) -> list[Text]:
    if latest := conversation_preview(subject, width, height):
        return latest
    grid = subject.matcher.grid(subject.view) if is_tabular(subject.view) else None
    if grid is None or _is_mostly_text(grid):
        return _of_document(subject, width, height)
    changes = subject.line_up(subject.old, subject.view) if subject.has_changed else None
    compared = Sheet.compared(changes) if changes else None
    return _of_table(compared or Sheet(grid), width, height - 2)


def _is_mostly_text(grid: comparing.Grid) -> bool:
    """A list of long texts reads better as a document."""
    if grid.items is None:
        return False
    rows = comparing.sample_of(range(grid.rows), 10)
    return any(
        isinstance(cell := cells[row], str) and len(cell) > _LONG_TEXT
        for cells in grid.columns.values()
        for row in rows
    )


def _of_table(sheet: Sheet, width: int, height: int) -> list[Text]:
    table = TableRows(sheet, sheet.order, Arrangement())
    position, column = table.first_change()
    top = _top(position, len(table), height)
    table.lay_out(top, height, width, column)
    rows = (table.draw(index, width) for index in range(top, min(len(table), top + height)))
    return [table.heading(width), table.types(width), *rows]


def _of_document(subject: Subject, width: int, height: int) -> list[Text]:
    rows: list[Row] = []
    first = None if subject.has_changed else 0
    for row in islice(wrapped(document_lines(subject.view, subject.old, subject.line_up), width), _MOST_ROWS):
        if first is None and row.mark != " ":
            first = len(rows)
        rows.append(row)
        if first is not None and len(rows) >= first + height:
            break
    top = _top(first or 0, len(rows), height)
    return [draw_row(row, width) for row in rows[top : top + height]]


def _top(first_change: int, count: int, height: int) -> int:
    return 0 if first_change < height // 2 else max(0, min(first_change - _CONTEXT, count - height))


class Preview(Widget):
    DEFAULT_CSS = "Preview { width: 33%; min-width: 52; height: 100%; display: none; }"

    def __init__(self, state: StateTree) -> None:
        super().__init__(id="value", classes="pane")
        self.is_wanted = True
        self.has_room = False
        self._state = state
        self._reading = Background(self, self.refresh, self._fail)
        self._subject: tuple[Any, ...] = ()
        self._lines: list[Text] = []
        state.followers.append(self.follow)

    @property
    def busy(self) -> bool:
        return bool(self._reading.progress)

    def fit_in(self, *, may_show: bool = True) -> None:
        self.has_room = may_show and self.app.size.width >= _LEAST_WIDTH
        self.display = self.has_room and self.is_wanted

    def on_resize(self) -> None:
        self.follow()

    def on_unmount(self) -> None:
        self._reading.stop()

    def on_click(self) -> None:
        self._state.action_choose()

    def follow(self) -> None:
        if not (self.display and self.size.width and len(self._state.rows)):
            return
        tree = self._state.view
        path = self._state.node.path
        if isinstance(path[-1], Group):
            path = path[:-1]
        if self._subject == (tree, path, self.size):
            return
        self._subject = (tree, path, self.size)
        self._reading.stop()
        self.border_title = Text(printable(format_path(data_path(path)))[:200])
        self.border_subtitle = Text.assemble(("Enter", "hotkey"), " opens") if path else None
        self._show([])
        key = tree.node_at(path[:1]) if path else None
        if key is None:
            return
        draw = partial(_glimpse, tree, path, *self.size)
        if key.stored and not is_worth_reading(key.stored):
            self._show([Text(" It is too large to preview.", "dim")])
        elif not is_small(key):
            self._reading.run("Reading", draw, self._show, after=REST_SECONDS)
        else:
            try:
                self._show(draw())
            except QueuetyError as error:
                self._fail(error)

    def render_line(self, y: int) -> Strip:
        lines = [Text(f" {self._reading.progress}…", "faint")] if self._reading.progress else self._lines
        return to_strip(self, lines[y] if y < len(lines) else Text(), self.size.width)

    def _show(self, lines: list[Text]) -> None:
        self._lines = lines
        self.refresh()

    def _fail(self, error: QueuetyError) -> None:
        self._show([Text(line, "warning") for line in textwrap.wrap(printable(str(error)), max(1, self.size.width))])


def _glimpse(tree: Tree, path: Path, width: int, height: int) -> list[Text]:

    return glimpse(subject_at(tree, path), width, height)
