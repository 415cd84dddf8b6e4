"""The one definition of equal values: the same types and the same contents, at every depth.

So `1`, `1.0` and `True` all differ, NaN equals NaN, and the order of a set or of a dict's keys does not
matter. It holds for values and for their views alike.
"""

import sys
import zlib
from typing import Any

import orjson

from queuety.values.packing import CanonicalPacker, Unstorable, canonical_text, node_text
from queuety.values.plain import plain_text

_EXACT = (str, int, bool, bytes)


def equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    kind = type(one)
    if kind is not type(other):
        return False
    if kind in _EXACT:
        return bool(one == other)
    if (kind is list or kind is dict) and len(one) != len(other):
        return False
    texts = plain_text(one, sys.maxsize), plain_text(other, sys.maxsize)
    if texts[0] is not None and texts[1] is not None:
        return equal_texts(texts[0], texts[1])
    try:
        return canonical(one) == canonical(other)
    except (Unstorable, RecursionError):
        return False


def equal_texts(one: bytes, other: bytes) -> bool:
    """Whether two JSON texts hold equal values. They are decoded only if keys could be in another order."""
    if one == other:
        return True
    if len(one) != len(other) or b"{" not in one:
        return False
    return _sum_of_bytes(one) == _sum_of_bytes(other) and _sorted(one) == _sorted(other)


def canonical(value: Any) -> bytes:
    """A text that equal values share, and no others. It serves to look values up by their contents."""
    return canonical_text(CanonicalPacker().pack(value))


def canonical_in_order(value: Any) -> bytes:
    """Bytes that two values share only if they are equal and their dicts' keys are in the same order."""
    return node_text(CanonicalPacker(keeps_key_order=True).pack(value))


def fingerprint(view: Any) -> int:
    """A number that an unchanged view keeps, in this process. For plain JSON it is the hash of its stored text."""
    try:
        return hash(plain_text(view, sys.maxsize) or canonical(view))
    except (Unstorable, RecursionError):
        return 0


def _sum_of_bytes(text: bytes) -> int:
    """Moving keys around does not change this. The low half of an Adler-32 checksum is a quick way to get it."""
    return zlib.adler32(text) & 0xFFFF


def _sorted(text: bytes) -> bytes:
    return orjson.dumps(orjson.loads(text), option=orjson.OPT_SORT_KEYS)
