"""The JSON boundary: every value in a payload or an output passes through `encode`.

What comes out is exactly what the next step will see, live or reopened. A value that would
come back as something that behaves differently is refused, with its path and its conversion.
"""

import dataclasses
import math
import sys
from collections.abc import Mapping
from enum import Enum
from itertools import islice
from typing import Any, NamedTuple

import orjson

from queuety import words
from queuety.errors import BadValue
from queuety.values.paths import Path, format_path

MAX_DEPTH = 200
MAX_OUTPUT_BYTES = 256_000_000
MAX_FILE_BYTES = 512_000_000

ENGINE_KEYS = frozenset(
    {"_steps", "_queue", "_priority", "_max_attempts", "_on_cancel", "_prune_state_after", "_step_outputs"}
)
NEXT_STEP = "_next_step"

_STRICT = orjson.OPT_PASSTHROUGH_SUBCLASS | orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME
# orjson gives up at about 255 levels. Inside this many lists, a value near our own limit is sent
# to the exact walk, and no other value pays for having its depth measured.
_PADDING = 60
_SAMPLE = 64
_CONTAINERS = (dict, list, tuple)

_CONVERSIONS = {
    "date": "value.isoformat()",
    "time": "value.isoformat()",
    "timedelta": "value.total_seconds()",
    "datetime64": "str(value)",
    "Decimal": "str(value), or float(value) where rounding is harmless",
    "UUID": "str(value)",
    "PurePath": "str(value)",
    "set": "sorted(value)",
    "frozenset": "sorted(value)",
    "bytes": "value.decode(), or base64.b64encode(value).decode() for binary data",
    "bytearray": "value.decode(), or base64.b64encode(value).decode() for binary data",
    "ndarray": "value.tolist()",
    "array": "value.tolist()",
    **dict.fromkeys(("Series", "Index", "ExtensionArray"), "value.tolist()"),
    **dict.fromkeys(("NAType", "NaTType"), "None if pandas.isna(value) else value"),
    "DataFrame": 'value.to_dict("records"), or save it to a file and pass the path',
    "BaseModel": 'value.model_dump(mode="json")',
    "float": "float(value)",
    **dict.fromkeys(
        ("generator", "range", "map", "filter", "zip", "deque", "dict_keys", "dict_values", "dict_items"),
        "list(value)",
    ),
}


class Encoded(NamedTuple):
    """A checked value: its compact JSON, and a plain copy that nobody else holds."""

    text: bytes
    copy: Any


def encode(path: Path, value: Any, limit: int = MAX_OUTPUT_BYTES) -> Encoded:
    """Check and encode the value at that path in the state."""
    kind = type(value)
    try:
        if kind is str or kind is int or kind is bool or value is None:
            if kind is str and len(value) > limit:
                check_size(len(value), limit)
            # The copy drops the spare room, many times the text, that orjson's result holds.
            return Encoded(bytes(memoryview(orjson.dumps(value))), value)
        # Shared references can make a value that is small in memory far too large to write out.
        if _estimate(value, _SAMPLE, 0) > limit:
            check_size(_least_size(value, {}, 0), limit)
        padded = value
        for _ in range(_PADDING):
            padded = [padded]
        text = orjson.dumps(padded, option=_STRICT)[_PADDING:-_PADDING]
        check_size(len(text), limit)
        # orjson silently writes NaN as null and converts UUIDs, enums and tuples: a round trip tells.
        copy = orjson.loads(text)
        if copy == value:
            return Encoded(text, copy)
    except BadValue:  # orjson's own error is `TypeError` itself, which would catch ours too.
        raise
    except (orjson.JSONEncodeError, orjson.JSONDecodeError):
        pass
    copy = _plain(value, list(path), set())
    return Encoded(bytes(memoryview(orjson.dumps(copy))), copy)


def encode_all(mapping: Mapping[Any, Any], limit: int = MAX_OUTPUT_BYTES) -> dict[str, Encoded]:
    """Check and encode a payload or an output."""
    encoded = {}
    total = 0
    for key, value in mapping.items():
        if type(key) is not str or not key.isascii():
            key = _plain_key(key, [])
        if key in ENGINE_KEYS:
            raise BadValue(f"{key!r} is one of the engine's own keys. Give yours another name.")
        encoded[key] = one = encode((key,), value, limit)
        total += len(one.text)
        if total > limit:
            check_size(total, limit)
    return encoded


def encode_input(mapping: object, what: str) -> dict[str, Encoded]:
    """Check and encode a payload, or the values of an edit."""
    if mapping is None:
        return {}
    if not isinstance(mapping, Mapping):
        raise BadValue(f"{what} must be a mapping of key names to values, not of type {type(mapping).__name__}.")
    if NEXT_STEP in mapping:
        raise BadValue(f"{NEXT_STEP!r} is for a step's output, where it makes a jump. It is never stored.")
    return encode_all(mapping, MAX_FILE_BYTES)


def encode_signal(signal: str, data: object, result_key: str | None) -> dict[str, Encoded]:
    """Check and encode the output that a signal's data makes."""
    if result_key is not None:
        return encode_all({result_key: data})
    if data is not None and not isinstance(data, dict):
        raise BadValue(
            f"The data of the signal {signal!r} is of type {type(data).__name__}. Send a mapping, "
            "or give wait_for_signal a result_key to store it under."
        )
    return encode_all(data or {})


def check_size(total: int, limit: int = MAX_OUTPUT_BYTES) -> None:
    if total > limit:
        raise BadValue(
            f"The data is at least {total:,} bytes of JSON, over the limit of {words.size(limit)}. "
            "Save the data to a file and pass its path."
        )


def _estimate(value: Any, breadth: int, depth: int) -> int:
    """A rough size from a few paths through the value, so its cost does not grow with the value."""
    if isinstance(value, str):
        return len(value)
    if not isinstance(value, _CONTAINERS) or not value or depth > MAX_DEPTH:
        return 1
    if not isinstance(value, dict):  # A list's items tend to be alike, and a dict's do not.
        return len(value) * _estimate(value[len(value) // 2], breadth, depth + 1)
    count = min(len(value), breadth)
    total = 0
    for item in islice(value.values(), count):
        total += _estimate(item, breadth // count, depth + 1)
    return total * len(value) // count


def _least_size(value: Any, known: dict[int, int], depth: int) -> int:
    """A size that the value's JSON must reach. Each container is walked once, however often it appears."""
    if isinstance(value, str):
        return len(value) + 2
    if not isinstance(value, _CONTAINERS) or depth > MAX_DEPTH:
        return 1
    if id(value) not in known:
        known[id(value)] = total = 1  # A cycle ends here, and is reported later.
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            total += _least_size(item, known, depth + 1) + 1
        known[id(value)] = total
    return known[id(value)]


def _plain(value: Any, path: list[str | int], within: set[int]) -> Any:
    """The value's plain form, by a walk that knows where it is when it meets a bad one."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _plain_text(value, path)
    if isinstance(value, int):
        number = int.__index__(value)
        if not -(2**63) <= number < 2**64:
            raise _refusal(path, "an int beyond 64 bits", "str(value)")
        return number
    if type(value) is float:
        if not math.isfinite(value):
            name = "NaN" if math.isnan(value) else "infinity"
            raise _refusal(path, f"the float {name}", "None if not math.isfinite(value) else value")
        return value
    if isinstance(value, _CONTAINERS):
        return _plain_container(value, path, within)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf":
        return _plain(float(value) if value.dtype.kind == "f" else value.item(), path, within)
    raise _refusal(path, f"of type {type(value).__name__}", _conversion(value))


def _plain_container(value: Any, path: list[str | int], within: set[int]) -> Any:
    if id(value) in within:
        raise _refusal(path, f"a {type(value).__name__} that contains itself (a cycle)", None)
    if len(path) > MAX_DEPTH:
        raise BadValue(f"{format_path(tuple(path[:4]))}… is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    within.add(id(value))
    is_dict = isinstance(value, dict)
    plain: dict[str | int, Any] = {}
    for key, item in value.items() if is_dict else enumerate(value):
        name = _plain_key(key, path) if is_dict else key
        path.append(name)
        plain[name] = _plain(item, path, within)
        path.pop()
    within.remove(id(value))
    return plain if is_dict else list(plain.values())


def _plain_key(key: object, path: list[str | int]) -> str:
    if not isinstance(key, str):
        where = f" in {format_path(tuple(path))}" if path else ""
        raise BadValue(
            f"The key {key!r}{where} is of type {type(key).__name__}, and JSON's keys are strings. "
            "Convert it with str(key)."
        )
    return _plain_text(key, [*path, key])


def _plain_text(text: str, path: list[str | int]) -> str:
    try:
        return str.encode(text).decode()
    except UnicodeEncodeError:
        raise _refusal(path, "a str with a lone surrogate", 'value.encode(errors="replace").decode()') from None


def _conversion(value: object) -> str | None:
    if isinstance(value, Enum):
        return "value.value"
    if isinstance(value, Mapping):
        return "dict(value)"
    if dataclasses.is_dataclass(value):
        return "dataclasses.asdict(value)"
    return next((_CONVERSIONS[c.__name__] for c in type(value).__mro__ if c.__name__ in _CONVERSIONS), None)


def _refusal(path: list[str | int], what: str, conversion: str | None) -> BadValue:
    fix = f"Convert it with {conversion}." if conversion else "Store plain data, and keep objects in a closure."
    return BadValue(f"{format_path(tuple(path))} is {what}, which JSON cannot hold. {fix}")
