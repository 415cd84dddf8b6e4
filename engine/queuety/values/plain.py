"""Plain JSON, which is its own stored form. Most values are plain, so this path has no loop in Python."""

import gc
import math
from itertools import compress, islice
from types import NoneType
from typing import Any

import orjson

from queuety import words
from queuety.errors import BadValue
from queuety.values.stored import MAX_BINARY_BYTES, MAX_DEPTH, MAX_OUTPUT_BYTES

_LEAVES = frozenset({str, int, float, bool, NoneType})
_HOLDERS = frozenset({list, dict})
_PLAIN = _LEAVES | _HOLDERS
_CONTAINERS = (dict, list, tuple)
_STRICT = orjson.OPT_PASSTHROUGH_SUBCLASS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
_SAMPLE = 64

# This tells live objects apart as `id` does, but `id` also calls every audit hook, which is slow for a long list.
identity_of = object.__hash__


def plain_text(value: Any, limit: int = MAX_OUTPUT_BYTES, *, sort_keys: bool = False) -> bytes | None:
    """The value's compact JSON, or None if JSON would not give back what pickle does.

    That is an equal value of the same types, in which a list or a dict that is held twice is still one object.
    """
    kind = type(value)
    if kind is int and -(2**63) <= value < 2**64:
        return b"%d" % value
    if kind is str and len(value) > limit:
        check_size(len(value), limit)
    # A long string that is held many times can make a value that is small in memory far too large to write out.
    if kind in _CONTAINERS and _estimate(value, _SAMPLE, 0) > limit:
        check_size(_least_size(value, set(), 0), limit)
    with_floats: list[list[Any]] = [[value]] if kind is float else []
    if kind not in _PLAIN or (kind in _HOLDERS and containers_in(value, with_floats) is None):
        return None
    try:
        text = orjson.dumps(value, option=_STRICT | orjson.OPT_SORT_KEYS if sort_keys else _STRICT)
    except orjson.JSONEncodeError:
        return None
    if with_floats and b"null" in text:  # That is how orjson writes NaN and the infinities.
        floats = [member for level in with_floats for member in level if type(member) is float]
        if not all(map(math.isfinite, floats)):
            return None
    if kind in _HOLDERS:
        check_size(len(text), limit)
    return bytes(memoryview(text))  # The copy drops the spare room, many times the text, that orjson's result holds.


def containers_in(value: Any, with_floats: list[list[Any]] | None = None) -> list[Any] | None:
    """The lists and dicts inside a value. None means that one is held twice, or that a type is not JSON's own.

    orjson silently converts tuples, enums and UUIDs, so each level is looked at. `get_referents` lists the members of
    a whole level in one call. The levels that hold a float are added to `with_floats`.
    """
    containers: list[Any] = []
    ids = {identity_of(value)}
    holders = [value]
    for _ in range(MAX_DEPTH):
        level = gc.get_referents(*holders)
        kinds = set(map(type, level))
        if not kinds <= _PLAIN:
            return None
        if with_floats is not None and float in kinds:
            with_floats.append(level)
        if kinds <= _LEAVES:
            return containers
        holders = level if kinds <= _HOLDERS else list(compress(level, map(_HOLDERS.__contains__, map(type, level))))
        containers += holders
        ids.update(map(identity_of, holders))
        if len(ids) <= len(containers):
            return None
    return None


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


def _least_size(value: Any, counted: set[int], depth: int) -> int:
    """A size that the value's text must reach. A container is written once, however often it appears."""
    if type(value) is str:
        return len(value) + 2
    if type(value) not in _CONTAINERS or depth > MAX_DEPTH or id(value) in counted:
        return 1
    counted.add(id(value))
    items = (*value, *value.values()) if type(value) is dict else value
    return 1 + sum(_least_size(item, counted, depth + 1) + 1 for item in items)
