"""Decoding one long list after another. A step seldom changes all of one, so the items at each end are shared."""

from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from queuety_tui.ui.state.slices import decode_in_slices

_BLOCKS = (32_768, 1024, 32, 1)  # The bytes that are compared at a time, as the first difference comes nearer.
_split_items = msgspec.json.Decoder(list[msgspec.Raw]).decode


class LongList(NamedTuple):
    """`lengths` has the bytes of each item, with the comma or the bracket that follows it."""

    text: bytes
    lengths: list[int]
    items: list[Any]


def decode_list(text: bytes, known: LongList | None) -> LongList:
    """`text` is the compact JSON of a list that is not empty. It raises `ValueError` if it is not."""
    if known is None:
        return LongList(text, [len(item) + 1 for item in _split_items(text)], decode_in_slices(text))
    # The known items from `first` up to `stop` take in every byte that differs, and only their place is decoded.
    starts = list(accumulate(known.lengths, initial=1))
    first = min(bisect_right(starts, max(1, _shared_start(known.text, text))), len(known.items)) - 1
    shared_end = _shared_end(known.text, text, min(len(known.text), len(text)) - starts[first] - 1)
    stop = min(max(first + 1, bisect_left(starts, len(known.text) - shared_end + 1)), len(known.items))
    tail = len(known.text) - starts[stop] + 1  # From the comma or the bracket before that item.
    middle = decode_list(b"[%b]" % text[starts[first] : len(text) - tail], None)
    lengths = known.lengths.copy()
    lengths[first:stop] = middle.lengths
    items = known.items.copy()
    items[first:stop] = middle.items
    return LongList(text, lengths, items)


def _shared_start(one: bytes, other: bytes) -> int:
    """How many bytes they begin with in common."""
    shared = 0
    most = min(len(one), len(other))
    for block in _BLOCKS:
        while shared + block <= most and one[shared : shared + block] == other[shared : shared + block]:
            shared += block
    return shared


def _shared_end(one: bytes, other: bytes, most: int) -> int:
    """How many bytes they end with in common, up to `most`."""
    shared = 0
    for block in _BLOCKS:
        while shared + block <= most and _block_before(one, shared, block) == _block_before(other, shared, block):
            shared += block
    return shared


def _block_before(text: bytes, last: int, length: int) -> bytes:
    """The bytes that come just before the `last` ones."""
    end = len(text) - last
    return text[end - length : end]
