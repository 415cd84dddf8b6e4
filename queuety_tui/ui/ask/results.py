"""A result on its way to the screen."""

from contextlib import suppress
from typing import Any

from rich.text import Text

from queuety import QueuetyError, values
from queuety_tui.common.text import printable
from queuety_tui.session.questions import Result
from queuety_tui.ui.state.view import brief


def one_line(result: Result, width: int) -> Text:
    reply, view = result
    if reply.problem:
        return Text(printable(reply.problem), "error")
    line = Text(printable(view[: width * 2]), "value") if reply.is_repr else brief(view, width)
    with suppress(QueuetyError):  # Without the `tables` extra, a table's cells cannot be read.
        if cells := _first_cells(view, width):
            line = Text.assemble(line, "  ", cells)
    line.truncate(width, overflow="ellipsis")
    return line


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
