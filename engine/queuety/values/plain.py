"""Plain JSON, which is its own stored form. Most values are plain, so this path has no loop in Python."""

import gc
import math
from itertools import islice
from types import NoneType
from typing import Any

import orjson

from queuety import words
from queuety.errors import BadValue
from queuety.values.stored import MAX_BINARY_BYTES, MAX_DEPTH, MAX_OUTPUT_BYTES

_LEAVES = frozenset({str, int, float, bool, NoneType})
_PLAIN = _LEAVES | {list, dict}
_CONTAINERS = (dict, list, tuple)
_STRICT = orjson.OPT_PASSTHROUGH_SUBCLASS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
_SAMPLE = 64


def plain_text(value: Any, limit: int = MAX_OUTPUT_BYTES, *, sort_keys: bool = False) -> bytes | None:
    """The value's compact JSON, or None if JSON would not give back an equal value of the same types."""
    kind = type(value)
    if kind is int and -(2**63) <= value < 2**64:
        return b"%d" % value
    if kind is str and len(value) > limit:
        check_size(len(value), limit)
    # Shared references can make a value that is small in memory far too large to write out.
    if kind in _CONTAINERS and _estimate(value, _SAMPLE, 0) > limit:
        check_size(_least_size(value, {}, 0), limit)
    if kind not in _PLAIN:
        return None
    try:
        text = orjson.dumps(value, option=_STRICT | orjson.OPT_SORT_KEYS if sort_keys else _STRICT)
    except orjson.JSONEncodeError:
        return None
    if kind in _LEAVES:
        # The copy drops the spare room, many times the text, that orjson's result holds.
        return None if kind is float and text == b"null" else bytes(memoryview(text))
    check_size(len(text), limit)
    return bytes(memoryview(text)) if _has_only_plain_types(value, text) else None


def check_size(total: int, limit: int = MAX_OUTPUT_BYTES) -> None:
    if total > limit:
        raise BadValue(
            f"The data is at least {total:,} bytes of JSON, over the limit of {words.size(limit)}. "
            "Hold it in a table or an array, or save it to a file and pass its path."
        )


def check_binary_size(total: int) -> None:
    if total > MAX_BINARY_BYTES:
        raise BadValue(
            f"The data is {total:,} bytes, over the limit of {words.size(MAX_BINARY_BYTES)} for tables and arrays. "
            "Save it to a file and pass its path."
        )


def _has_only_plain_types(value: Any, text: bytes) -> bool:
    """orjson silently converts tuples, enums and UUIDs, and writes NaN as null, so each level is looked at.

    `get_referents` lists the members of a whole level's lists and dicts in one call.
    """
    level = [value]
    for _ in range(MAX_DEPTH):
        level = gc.get_referents(*level)
        kinds = set(map(type, level))
        if not kinds <= _PLAIN:
            return False
        if float in kinds and b"null" in text:
            floats = [member for member in level if type(member) is float]
            if not all(map(math.isfinite, floats)):
                return False
        if kinds <= _LEAVES:
            return True
    return False


def _estimate(value: Any, breadth: int, depth: int) -> int:
    """A rough size from a few paths through the value, so its cost does not grow with the value."""
    if type(value) is str:
        return len(value)
    if type(value) not in _CONTAINERS or not value or depth > MAX_DEPTH:
        return 1
    if type(value) is not dict:  # A list's items tend to be alike, and a dict's do not.
        return len(value) * _estimate(value[len(value) // 2], breadth, depth + 1)
    count = min(len(value), breadth)
    total = 0
    for item in islice(value.values(), count):
        total += _estimate(item, breadth // count, depth + 1)
    return total * len(value) // count


def _least_size(value: Any, known: dict[int, int], depth: int) -> int:
    """A size that the value's JSON must reach. Each container is walked once, however often it appears."""
    if type(value) is str:
        return len(value) + 2
    if type(value) not in _CONTAINERS or depth > MAX_DEPTH:
        return 1
    if id(value) not in known:
        known[id(value)] = 1  # A cycle ends here.
        items = (*value, *value.values()) if type(value) is dict else value
        total = 1
        for item in items:
            total += _least_size(item, known, depth + 1) + 1
        known[id(value)] = total
    return known[id(value)]
