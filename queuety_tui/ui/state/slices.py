"""Decoding a stored list a slice at a time. The first rows then cost little, and no one call holds up the keys."""

import re
from typing import Any

import orjson

from queuety import values
from queuety.recording import Blobs
from queuety.values import Encoded, Form, Value

_FIRST_ITEMS = 100  # More than a screen has rows.
_FIRST_BYTES = 1_000_000
_LENGTH = re.compile(r"\[([\d,]{1,13}) items\]")


def decode_in_slices(text: bytes) -> list[Any]:
    """`text` is the compact JSON of a list. It raises `ValueError` if it is not."""
    if not text.endswith(b"]") or text.endswith(b",]"):
        raise ValueError("The list is not closed.")
    items = []
    for stop, decoded in values.json_slices(text, 1, len(text) - 1):
        items += decoded
        values.report(f"Reading: {stop / len(text):.0%}")
    return items


def decode_appended(blobs: Blobs, stored: Value) -> list[Any]:
    """The true view of a list that was appended to. It raises `ValueError` if that is damaged."""
    parts = blobs.items(stored)
    if all(part.form is Form.JSON for part in parts):
        return decode_in_slices(b"[%b]" % b",".join([part.text for part in parts]))
    return list(map(blobs.view_part, parts))


def length_of(stored: Value) -> int | None:
    """How many items a large list has, by its recorded summary. None means that it is no such list."""
    found = _LENGTH.fullmatch(stored.text)
    return int(found[1].replace(",", "")) if found else None


def first_items(blobs: Blobs, stored: Value) -> list[Any]:
    """The true views of the first items of a stored list. It raises `ValueError` if that is damaged."""
    if stored.form is Form.APPENDED:
        return list(map(blobs.view_part, blobs.items(stored)[:_FIRST_ITEMS]))
    text = blobs.text(stored)
    if stored.form is Form.JSON:
        return _first_nodes(text, 1, len(text) - 1)
    # The list is followed by the sizes of its chunks. A node refers only to those before it.
    sizes = values.chunk_sizes(text)
    nodes = _first_nodes(text, len(b"[["), text.rindex(b"],{"))
    shortened = orjson.dumps([nodes, sizes])
    return list(blobs.view_part(Encoded(shortened, len(shortened), stored.form)))


def _first_nodes(text: bytes, start: int, end: int) -> list[Any]:
    nodes = []
    for stop, decoded in values.json_slices(text, start, end):
        nodes += decoded
        if len(nodes) >= _FIRST_ITEMS or stop > _FIRST_BYTES:
            break
    return nodes[:_FIRST_ITEMS]
