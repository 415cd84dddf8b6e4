"""The preview of the selected value: the start of what `Enter` would open, in a pane of its own or in the lower one."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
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
from queuety_tui.common.wording import line_name
from queuety_tui.session.stack_level import is_quick_to_draw
from queuety_tui.tables.arranging import Arrangement
from queuety_tui.tables.sheet import Sheet, is_tabular
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.pane import REST_SECONDS, StateTree
from queuety_tui.ui.state.tree import Tree, is_small, is_worth_reading
from queuety_tui.ui.viewer.document import Row, document_lines, draw_row, wrapped
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.viewer.transcript import conversation_preview
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.line import to_strip

_CONTEXT = 3  # Rows that show above the first change.
_MOST_ROWS = 2_000  # Of a document, that are looked through for a change.
_LONG_TEXT = 50


def subject_at(tree: Tree, path: Path) -> Subject:
    title = format_path(data_path(path))
    record = tree.snapshot.record
    node = tree.node_at(path)
    name = line_name(tree.snapshot.timeline.recording, record)
    when = f"{'after' if record.is_step else 'at'} {name} (#{record.number})"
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
        read_old = cache(partial(_view_of, tree, source))
        when += f", from {source.name}"
    subject = Subject(title, read, read_old, when, tree.decoded.matcher, str(path[0]), tree.is_slow_to_read(node))
    if node.old_stored and not source:
        subject.counted = partial(tree.decoded.note_counts, tree.change_of(node))
        subject.appended = (record.details.appended or {}).get(subject.topic)
    return subject


def _other_source(tree: Tree, path: Path) -> RecordedTable | None:
    """Return the table in another place that this one was made from, if the two are worth comparing."""
    for made in tables_made(tree.snapshot.timeline, tree.snapshot.record, is_quick_to_draw):
        is_here = (made.new.key, *made.new.path) == data_path(path)
        if is_here and made.old and made.old.name != made.new.name and made.is_comparable:
            return made.old
    return None


def _view_of(tree: Tree, table: RecordedTable) -> Any:
    return table.view_in(tree.decoded.view(tree.snapshot.timeline.recording, table.key, table.value))


def draw_preview(subject: Subject, width: int, height: int) -> list[Text]:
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
    from queuety_tui.ui.table.view import TableRows  # The first frame needs no table.

    table = TableRows(sheet, sheet.order, Arrangement(), shows_nulls=True)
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
    return 0 if first_change < height // 2 else max(0, min(first_change - min(_CONTEXT, height // 3), count - height))


class PreviewLines:
    """The preview of one value at a time. A large one is read in the background, and then `changed` is called."""

    def __init__(self, owner: Widget, changed: Callable[[], object]) -> None:
        self._reading = Background(owner, changed, self._fail)
        self._subject: tuple[Any, ...] = ()
        self._lines: list[Text] = []
        self._width = 1

    @property
    def busy(self) -> bool:
        return bool(self._reading.progress)

    @property
    def lines(self) -> list[Text]:
        return [Text(f" {self._reading.progress}…", "faint")] if self.busy else self._lines

    def follow(self, tree: Tree, path: Path, width: int, height: int) -> None:
        if self._subject == (tree, path, width, height):
            return
        self.stop()
        self._subject = (tree, path, width, height)
        self._width = max(1, width)
        key = tree.node_at(path[:1]) if path else None
        if key is None:
            return

        def draw() -> list[Text]:
            return draw_preview(subject_at(tree, path), width, height)

        if key.stored and not is_worth_reading(key.stored):
            self._keep([Text(" It is too large to preview.", "dim")])
        elif not is_small(key):
            self._reading.run("Reading", draw, self._keep, after=REST_SECONDS)
        else:
            try:
                self._keep(draw())
            except QueuetyError as error:
                self._fail(error)

    def stop(self) -> None:
        self._reading.stop()
        self._subject = ()
        self._lines = []

    def _keep(self, lines: list[Text]) -> None:
        self._lines = lines

    def _fail(self, error: QueuetyError) -> None:
        self._keep([Text(line, "warning") for line in textwrap.wrap(printable(str(error)), self._width)])


def selected_path(state: StateTree) -> Path:
    """The path of the selected value. A row that stands for others leads to what holds them."""
    path = state.node.path
    return path[:-1] if isinstance(path[-1], Group) else path


class Preview(Widget):
    """A pane that holds nothing but the preview, on a wide terminal."""

    DEFAULT_CSS = "Preview { width: 33%; min-width: 52; height: 100%; display: none; }"

    def __init__(self, state: StateTree, *, id: str) -> None:
        super().__init__(id=id, classes="pane")
        self._state = state
        self._preview = PreviewLines(self, self.refresh)
        state.followers.append(self.follow)

    @property
    def busy(self) -> bool:
        return self._preview.busy

    def on_resize(self) -> None:
        self.follow()

    def on_show(self) -> None:
        self.follow()

    def on_unmount(self) -> None:
        self._preview.stop()

    def on_click(self) -> None:
        self._state.action_choose()

    def follow(self) -> None:
        if not (self.display and self.size.width and len(self._state.rows)):
            return
        path = selected_path(self._state)
        self.border_title = Text(printable(format_path(data_path(path)))[:200])
        self.border_subtitle = Text.assemble(("Enter", "hotkey"), " opens") if path else None
        self._preview.follow(self._state.view, path, *self.size)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        lines = self._preview.lines
        return to_strip(self, lines[y] if y < len(lines) else Text(), self.size.width)
