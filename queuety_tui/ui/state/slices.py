"""Decoding a stored list a slice at a time. The first rows then cost little, and no one call holds up the keys."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from queuety import values
from queuety.recording import Blobs
from queuety.values import Encoded, Form, Value

_SLICE_BYTES = 16_000
_FIRST_ITEMS = 100  # More than a screen has rows.
_FIRST_BYTES = 1_000_000
_OPENING = re.compile(rb'\{"[^"]{0,80}"|["\[{]?')  # How an item begins, up to its first field's name.
_LENGTH = re.compile(r"\[([\d,]{1,13}) items\]")


def decode_in_slices(text: bytes) -> list[Any]:
    """`text` is the compact JSON of a list. It raises `ValueError` if it is not."""
    if not text.endswith(b"]") or text.endswith(b",]"):
        raise ValueError("The list is not closed.")
    items = []
    for stop, decoded in _slices(text, 1, len(text) - 1):
        items += decoded
        values.report(f"Reading: {stop / len(text):.0%}")
    return items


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
    for stop, decoded in _slices(text, start, end):
        nodes += decoded
        if len(nodes) >= _FIRST_ITEMS or stop > _FIRST_BYTES:
            break
    return nodes[:_FIRST_ITEMS]


def _slices(text: bytes, start: int, end: int) -> Iterator[tuple[int, list[Any]]]:
    """The items between two offsets, a few at a time, each time with the offset at which they end.

    A slice is cut where the next item seems to begin. If that is inside an item, the slice is not valid JSON, and a
    longer one is tried.
    """
    least = _SLICE_BYTES
    while start < end:
        opening = _OPENING.match(text, start)
        assert opening
        stop = text.find(b"," + opening[0], start + least, end)
        if stop < 0:
            stop = end
        try:
            decoded = orjson.loads(b"[%b]" % text[start:stop])
        except orjson.JSONDecodeError:
            if stop == end:
                raise
            least = (stop - start) * 5 // 4
            continue
        yield stop, decoded
        start = stop + 1
        least = _SLICE_BYTES
