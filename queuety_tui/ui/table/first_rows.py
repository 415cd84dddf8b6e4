"""The first rows of a long list, which stand in for it until the whole has been read."""

from functools import partial
from typing import Any

from queuety import values
from queuety.values import ABSENT, Cells, Grid
from queuety_tui.ui.table.sheet import Sheet

_UNKNOWN_TYPE = "…"


def first_sheet(items: list[Any], length: int, *, is_blank: bool = False) -> Sheet | None:
    """A sheet as long as the whole list, whose later rows are blank. None means that the items are no records."""
    first = values.grid_of(items)
    if first is None or not first.has_records:
        return None
    rows_read = 0 if is_blank else first.rows

    def read(cells: Cells, row: int) -> Any:
        return cells[row] if row < rows_read else ABSENT

    columns = {
        name: Cells(length, partial(read, cells), _UNKNOWN_TYPE)
        for name, cells in first.columns.items()
        if name != values.CLASS  # Whether the records have several classes is not known yet.
    }
    return Sheet(Grid(first.kind, length, columns, items), rows_read=rows_read)
