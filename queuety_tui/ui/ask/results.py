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
