"""Parsing a long JSON list a slice at a time, since no other thread can run during one call of `orjson.loads`."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

_SLICE_BYTES = 16_000
_OPENING = re.compile(rb'\{"[^"]{0,80}"|["\[{]?')  # How an item begins, up to its first field's name.


def json_slices(text: bytes, start: int, end: int) -> Iterator[tuple[int, list[Any]]]:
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
