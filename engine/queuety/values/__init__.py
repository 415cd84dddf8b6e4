"""A Python value to stored bytes and back, with its view, its preview, its equality and its differences.

`registry` explains the design, and `encoding` is the way in.
"""

from queuety.values.appending import Append, append, combine, not_a_list
from queuety.values.comparing.differences import (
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
from queuety.values.comparing.grids import (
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
from queuety.values.comparing.matching import common_ends
from queuety.values.comparing.pairing import CONTENT
from queuety.values.comparing.progress import report, reporting_to
from queuety.values.comparing.rows import Alignment, Count, RowChanges, row_changes
from queuety.values.comparing.sides import arrow_rows, content_keys, python_rows
from queuety.values.comparing.texts import Piece, text_changes
from queuety.values.copies import WorkingCopy
from queuety.values.editing import parse_value, text_to_edit, with_member
from queuety.values.encoding import (
    ENGINE_KEYS,
    INLINE_BYTES,
    NEXT_STEP,
    are_separate,
    check_total,
    chunk_sizes,
    decode,
    describe,
    encode,
    encode_all,
    encode_edit,
    encode_input,
    encode_signal,
)
from queuety.values.equality import canonical, canonical_in_order, equal, equal_texts
from queuety.values.families.code import CannotRestore
from queuety.values.families.stand_ins import Masked
from queuety.values.families.tables import INDEX, cell_values, find_cells
from queuety.values.inert import Array, Column, Opaque, Reference, Scalar, Table
from queuety.values.json_form import as_json
from queuety.values.jsonfile import parse_json, parse_typed, read_json
from queuety.values.packing import Packer
from queuety.values.paths import Label, Name, Path, format_path
from queuety.values.plain import check_size, plain_text
from queuety.values.registry import REMOVED, Members, Purpose
from queuety.values.spelling import members, preview, summary, type_name, unfolds
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Encoded, Form, Value

__all__ = [
    "ABSENT",
    "CLASS",
    "CONTENT",
    "ENGINE_KEYS",
    "INDEX",
    "INLINE_BYTES",
    "MARKS",
    "MAX_DEPTH",
    "MAX_FILE_BYTES",
    "MAX_OUTPUT_BYTES",
    "NEXT_STEP",
    "REMOVED",
    "Alignment",
    "Append",
    "Array",
    "CannotRestore",
    "Cells",
    "Change",
    "Column",
    "ColumnCells",
    "Count",
    "Difference",
    "Encoded",
    "Form",
    "Grid",
    "Label",
    "Masked",
    "Members",
    "Name",
    "Opaque",
    "Packer",
    "Path",
    "Piece",
    "Purpose",
    "Reference",
    "RowChanges",
    "Rules",
    "Scalar",
    "Table",
    "Value",
    "WorkingCopy",
    "append",
    "are_alike",
    "are_separate",
    "arrow_rows",
    "as_json",
    "canonical",
    "canonical_in_order",
    "cell_values",
    "changes",
    "check_size",
    "check_total",
    "chunk_sizes",
    "combine",
    "common_ends",
    "content_keys",
    "count_changes",
    "decode",
    "describe",
    "differences",
    "encode",
    "encode_all",
    "encode_edit",
    "encode_input",
    "encode_signal",
    "equal",
    "equal_texts",
    "find_cells",
    "flatten",
    "format_path",
    "grid_of",
    "is_missing",
    "is_record",
    "members",
    "not_a_list",
    "parse_json",
    "parse_typed",
    "parse_value",
    "plain_text",
    "preview",
    "python_rows",
    "read_json",
    "report",
    "reporting_to",
    "row_changes",
    "sample_of",
    "summary",
    "text_changes",
    "text_to_edit",
    "type_name",
    "unfolds",
    "with_member",
]
