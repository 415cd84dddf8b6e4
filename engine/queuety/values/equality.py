"""The one definition of equal values: the same types and the same contents, at every depth.

So `1`, `1.0` and `True` all differ, and the order of a dict's keys does not matter.
"""

from typing import Any

import orjson


def equal(one: Any, other: Any) -> bool:
    if one is other:
        return True
    # Python's own test is quick to say no. It cannot say yes, because it takes 1 for True.
    return bool(one == other) and _canonical(one) == _canonical(other)


def equal_texts(one: bytes, other: bytes) -> bool:
    """The same test on two values' stored JSON, which is decoded only if keys could be in another order."""
    if one == other:
        return True
    return len(one) == len(other) and b"{" in one and equal(orjson.loads(one), orjson.loads(other))


def _canonical(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
