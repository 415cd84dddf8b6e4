"""An expression's result as the lines that `queuety eval` prints."""

import math
import pprint
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

from queuety import values, words
from queuety_tui.common.changes import column_name
from queuety_tui.common.text import printable, printable_lines, shortened

_ROWS_SHOWN = 50
_CELLS_SHOWN = 1000
_CELL_CHARACTERS = 60
_WHOLE = sys.maxsize - 1  # A length at which `preview` cuts nothing.
_LAID_OUT_BYTES = 100_000  # `pprint` is slow, so a larger value stays on one line.


def result_lines(view: Any) -> list[str]:
    """Text is itself, a table is laid out in columns, and any other value is as Python would write it."""
    if isinstance(view, values.Scalar):
        view = view.value
    if isinstance(view, str):
        return printable_lines(view)
    if isinstance(view, values.Table):
        return list(_table(view))
    if isinstance(view, values.Query):
        columns = (f"  {name}: {dtype}" for name, dtype in view.columns.items())
        return printable_lines("\n".join([values.preview(view, _WHOLE), *columns, view.plan]))
    if isinstance(view, values.Array) and view.cell:
        count = math.prod(view.shape)
        cells = [view.cell(index) for index in range(min(count, _CELLS_SHOWN))]
        for length in reversed(view.shape[1:] if count else ()):
            cells = [cells[start : start + length] for start in range(0, len(cells), length)]
        more = [f"… and {count - _CELLS_SHOWN:,} more"] if count > _CELLS_SHOWN else []
        return [printable(values.preview(each, _WHOLE)) for each in (view, cells)] + more
    text = values.plain_text(view, sys.maxsize)
    if text is None:
        return [printable(values.preview(view, _WHOLE))]
    return printable_lines(pprint.pformat(view, sort_dicts=False) if len(text) < _LAID_OUT_BYTES else repr(view))


def _table(table: values.Table) -> Iterator[str]:
    named = [(column_name(name), column) for name, column in table.columns.items()]
    if table.type.endswith("Series") and named[0][0] == "None":  # It has no name.
        named = [("", named[0][1])]
    if table.index is not None:
        named.insert(0, (table.index.name, table.index))
    columns = [[printable(name), *map(_cell, _first_cells(column))] for name, column in named]
    widths = [max(map(cell_len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        yield "  ".join(map(set_cell_size, row, widths)).rstrip()
    if table.rows > _ROWS_SHOWN:
        yield f"… and {words.plural(table.rows - _ROWS_SHOWN, 'more row')}"


def _first_cells(column: values.Column) -> Sequence[Any]:
    return values.cell_values(column.arrow()[:_ROWS_SHOWN])


def _cell(cell: Any) -> str:
    return shortened(printable(str(cell.value if isinstance(cell, values.Scalar) else cell)), _CELL_CHARACTERS)
