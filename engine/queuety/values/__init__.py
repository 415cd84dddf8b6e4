"""A Python value to stored bytes and back, with its equality and its differences."""

from queuety.values.difference import ABSENT, Difference, differences
from queuety.values.encoding import (
    ENGINE_KEYS,
    MAX_DEPTH,
    MAX_FILE_BYTES,
    MAX_OUTPUT_BYTES,
    NEXT_STEP,
    Encoded,
    check_size,
    encode,
    encode_all,
    encode_input,
    encode_signal,
)
from queuety.values.equality import equal, equal_texts
from queuety.values.jsonfile import parse_json, parse_typed, read_json
from queuety.values.paths import Path, format_path

__all__ = [
    "ABSENT",
    "ENGINE_KEYS",
    "MAX_DEPTH",
    "MAX_FILE_BYTES",
    "MAX_OUTPUT_BYTES",
    "NEXT_STEP",
    "Difference",
    "Encoded",
    "Path",
    "check_size",
    "differences",
    "encode",
    "encode_all",
    "encode_input",
    "encode_signal",
    "equal",
    "equal_texts",
    "format_path",
    "parse_json",
    "parse_typed",
    "read_json",
]
