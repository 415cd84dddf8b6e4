"""How two views differ, by content.

`matching` pairs the equal keys of two sequences, `grids` gives any list, table or array rows and columns,
`pairing` decides which old row each new row is, and `differences` walks two whole values.
"""

from queuety.comparing.differences import (
    MARKS,
    Change,
    Difference,
    Rules,
    are_alike,
    changes,
    count_changes,
    differences,
    flatten,
)
from queuety.comparing.grids import (
    ABSENT,
    CLASS,
    Cells,
    ColumnCells,
    Grid,
    grid_of,
    is_missing,
    is_record,
    sample_of,
)
from queuety.comparing.matching import common_ends
from queuety.comparing.pairing import CONTENT
from queuety.comparing.rows import Alignment, Count, RowChanges, row_changes
from queuety.comparing.sides import Sides, arrow_rows, content_keys, python_rows, report, reporting_to
from queuety.comparing.texts import Piece, text_changes

__all__ = [
    "ABSENT",
    "CLASS",
    "CONTENT",
    "MARKS",
    "Alignment",
    "Cells",
    "Change",
    "ColumnCells",
    "Count",
    "Difference",
    "Grid",
    "Piece",
    "RowChanges",
    "Rules",
    "Sides",
    "are_alike",
    "arrow_rows",
    "changes",
    "common_ends",
    "content_keys",
    "count_changes",
    "differences",
    "flatten",
    "grid_of",
    "is_missing",
    "is_record",
    "python_rows",
    "report",
    "reporting_to",
    "row_changes",
    "sample_of",
    "text_changes",
]
