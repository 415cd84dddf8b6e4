"""A Python value to stored bytes and back, with its view, its preview and its equality.

`registry` explains the design, and `encoding` is the way in.
"""

from queuety.values.appending import Append, append, combine, not_a_list
from queuety.values.copies import WorkingCopy
from queuety.values.describing import is_figure, is_unnamed_code, observe
from queuety.values.editing import parse_value, text_to_edit, with_member
from queuety.values.encoding import (
    ENGINE_KEYS,
    INLINE_BYTES,
    NEXT_STEP,
    are_separate,
    as_json,
    check_total,
    chunk_sizes,
    decode,
    describe,
    encode,
    encode_all,
    encode_edit,
    encode_input,
    encode_signal,
    quick_pickle,
)
from queuety.values.equality import canonical, canonical_in_order, equal, equal_texts, fingerprint
from queuety.values.families.code import CannotRestore
from queuety.values.families.objects import minor_fields
from queuety.values.families.stand_ins import Masked
from queuety.values.families.tables import INDEX, cell_values, find_cells
from queuety.values.inert import Array, Column, Opaque, Query, Reference, Scalar, Table
from queuety.values.jsonfile import parse_json, parse_typed, read_json
from queuety.values.packing import Packer
from queuety.values.paths import Label, Name, Path, format_path
from queuety.values.plain import check_size, identity_of, plain_text
from queuety.values.registry import REMOVED, Members, Purpose
from queuety.values.spelling import members, preview, summary, type_name, unfolds
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES, MAX_OUTPUT_BYTES, Encoded, Form, Value

__all__ = [
    "ENGINE_KEYS",
    "INDEX",
    "INLINE_BYTES",
    "MAX_DEPTH",
    "MAX_FILE_BYTES",
    "MAX_OUTPUT_BYTES",
    "NEXT_STEP",
    "REMOVED",
    "Append",
    "Array",
    "CannotRestore",
    "Column",
    "Encoded",
    "Form",
    "Label",
    "Masked",
    "Members",
    "Name",
    "Opaque",
    "Packer",
    "Path",
    "Purpose",
    "Query",
    "Reference",
    "Scalar",
    "Table",
    "Value",
    "WorkingCopy",
    "append",
    "are_separate",
    "as_json",
    "canonical",
    "canonical_in_order",
    "cell_values",
    "check_size",
    "check_total",
    "chunk_sizes",
    "combine",
    "decode",
    "describe",
    "encode",
    "encode_all",
    "encode_edit",
    "encode_input",
    "encode_signal",
    "equal",
    "equal_texts",
    "find_cells",
    "fingerprint",
    "format_path",
    "identity_of",
    "is_figure",
    "is_unnamed_code",
    "members",
    "minor_fields",
    "not_a_list",
    "observe",
    "parse_json",
    "parse_typed",
    "parse_value",
    "plain_text",
    "preview",
    "quick_pickle",
    "read_json",
    "summary",
    "text_to_edit",
    "type_name",
    "unfolds",
    "with_member",
]
