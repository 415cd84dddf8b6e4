"""A result as the screen shows it, and the pinned expressions with theirs."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rich.cells import cell_len
from rich.text import Text
from textual import events
from textual.strip import Strip
from textual.widget import Widget

from queuety import QueuetyError, values
from queuety_tui.common.text import printable
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.questions import Result
from queuety_tui.ui.state.view import brief
from queuety_tui.ui.widgets.background import listen
from queuety_tui.ui.widgets.line import to_strip
from queuety_tui.ui.widgets.rows import fit

_LONG_STEP_SECONDS = 0.5  # While quicker steps are running, the frames go by too fast to be read.


def one_line(result: Result, width: int) -> Text:
    reply, view = result
    if reply.problem:
        return Text(printable(reply.problem), "error")
    if reply.is_repr:
        line = Text(printable(view[: width * 2]), "value")
    else:
        line = brief(_with_plain_numbers(view, width), width)
    with suppress(QueuetyError):  # Without the `tables` extra, a table's cells cannot be read.
        if cells := _first_cells(view, width):
            line = Text.assemble(line, "  ", cells)
    line.truncate(width, overflow="ellipsis")
    return line


def _with_plain_numbers(view: Any, width: int, depth: int = 3) -> Any:
    """The view with `-86.0` for `np.float64(-86.0)`, as far in as one line can show."""
    if isinstance(view, values.Scalar) and isinstance(view.value, int | float):
        return view.value
    if type(view) not in (list, tuple, dict) or depth == 0 or len(view) > width:
        return view
    if type(view) is dict:
        return {key: _with_plain_numbers(member, width, depth - 1) for key, member in view.items()}
    return type(view)(_with_plain_numbers(item, width, depth - 1) for item in view)


def _first_cells(view: Any, width: int) -> Text:
    """The start of a Series, a table of one column or a flat array, whose shape alone answers few questions."""
    count = width // 3 + 1
    if isinstance(view, values.Array) and view.cell and len(view.shape) == 1:
        cells = [view.cell(index) for index in range(min(count, view.shape[0]))]
        return Text(", ", "dim").join(brief(cell, width) for cell in cells)
    if not isinstance(view, values.Table) or len(view.columns) != 1:
        return Text()
    [column] = view.columns.values()
    shown = [brief(cell, width) for cell in values.cell_values(column.arrow()[:count])]
    if view.index is not None:
        labels = values.cell_values(view.index.arrow()[:count])
        shown = [
            Text.assemble((printable(f"{label}: "), "dim"), cell) for label, cell in zip(labels, shown, strict=True)
        ]
    return Text(", ", "dim").join(shown)


class PinsPane(Widget):
    """It takes no room while nothing is pinned. `edit` is given the expression that is clicked."""

    DEFAULT_CSS = "PinsPane { display: none; height: auto; padding: 0 1; }"

    def __init__(self, debugger: Debugger, edit: Callable[[str], None]) -> None:
        super().__init__(id="pins", classes="pane")
        self.border_title = Text("Pinned")
        self._debugger = debugger
        self._pins = debugger.questions.pins
        self._edit = edit
        self._count = 0

    def on_mount(self) -> None:
        listen(self, self._pins.wakeup, self.refresh)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and offset.y < len(self._pins.texts):
            self._edit(self._pins.texts[offset.y])

    def follow(self) -> None:
        if len(self._pins.texts) != self._count:
            self._count = len(self._pins.texts)
            self.display = self._count > 0
            self.styles.height = self._count + 2
        if self._count:
            execution = self._debugger.link.execution
            if not execution or execution.command.goal != "continue" or execution.seconds > _LONG_STEP_SECONDS:
                self._pins.follow(self._debugger.level.snapshot)
            self.refresh()

    def render_line(self, y: int) -> Strip:
        width = self.size.width
        return to_strip(self, self._row(self._pins.texts[y], width) if y < len(self._pins.texts) else Text(), width)

    def _row(self, text: str, width: int) -> Text:
        name_width = min(max(cell_len(printable(each)) for each in self._pins.texts), width // 2)
        level = self._debugger.level
        result, is_current = self._pins.latest(text, level.timeline, level.cursor)
        value = Text("…", "faint")
        if result:
            line = one_line(result, width - name_width - 4)
            if is_current:
                value = Text(line.plain, "dim") if result.reply.problem else line
            else:  # It is another frame's, and stays so that the row does not flicker.
                value = Text(f"{line.plain} …", "faint")
        return Text.assemble(fit(Text(printable(text), "key"), name_width), "  ", value)
