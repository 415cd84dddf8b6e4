"""The standard library's single values, and those numbers and strings that JSON cannot hold."""

import base64
import json
import pathlib
import sys
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any

from queuety import words
from queuety.values.registry import (
    TYPE,
    Family,
    Node,
    Packing,
    SingleFamily,
    Spell,
    Unpacking,
    register,
    register_library,
)

_INLINE_BYTES = 256
_LONGEST_INT_BITS = 10_000  # Python refuses to write out an int that is much longer.


class _Text(SingleFamily):
    """A value that is stored as one string. `shown` gives its text on screen."""

    def __init__(
        self,
        name: str,
        types: list[type],
        store: Callable[[Any], Any],
        build: Callable[[Any], Any],
        shown: Callable[[Any], str] = repr,
    ) -> None:
        self.name = name
        self.types = types
        self._store = store
        self._build = build
        self._shown = shown

    def pack(self, value: Any, packing: Packing) -> Node:
        return {"value": self._store(value)}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return self._build(node["value"])

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        yield self._shown(view)


class _Bytes(Family):
    def __init__(self, kind: type[bytes] | type[bytearray]) -> None:
        self.name = kind.__name__
        self.types = [kind]

    def is_single(self, value: Any) -> bool:
        return type(value) is bytes

    def pack(self, value: Any, packing: Packing) -> Node:
        if len(value) > _INLINE_BYTES:
            return {"chunk": packing.chunk(bytes(value))}
        return {"base64": base64.b64encode(value).decode()}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return self.types[0](unpacking.chunk(node["chunk"]) if "chunk" in node else base64.b64decode(node["base64"]))

    def summary(self, view: Any) -> str:
        return f"{self.name} ({words.size(len(view))})"

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        yield repr(view) if len(view) <= _INLINE_BYTES else self.summary(view)

    def as_json(self, view: Any, packing: Packing) -> Node:
        return {TYPE: self.name, "base64": base64.b64encode(view).decode()}


class _Moment(SingleFamily):
    """A datetime or a time. One with another library's kind of zone goes as any object."""

    def __init__(self, kind: type[datetime] | type[time]) -> None:
        self.name = kind.__name__
        self.types = [kind]
        self._kind = kind

    def pack(self, value: Any, packing: Packing) -> Node | None:
        node: Node = {"value": value.isoformat()}
        if value.tzinfo is not None:
            if not is_standard_zone(value.tzinfo):
                return None
            node["zone"] = packing.pack(value.tzinfo)
        if value.fold:
            node["fold"] = 1
        return node

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        zone = unpacking.unpack(node.get("zone"))
        return self._kind.fromisoformat(node["value"]).replace(tzinfo=zone, fold=node.get("fold", 0))

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        zone = getattr(view.tzinfo, "key", "")
        yield f"{self.name}({' '.join(filter(None, [str(view), zone]))})"


class _FixedZone(SingleFamily):
    name = "timezone"
    types = (timezone,)

    def pack(self, value: timezone, packing: Packing) -> Node:
        offset = value.utcoffset(None)
        node: Node = {"seconds": offset.total_seconds()}
        if repr(value) != repr(timezone(offset)):
            node["name"] = value.tzname(None)
        return node

    def unpack(self, node: Node, unpacking: Unpacking) -> timezone:
        offset = timedelta(seconds=node["seconds"])
        return timezone(offset, node["name"]) if "name" in node else timezone(offset)


class _NamedZone(SingleFamily):
    name = "ZoneInfo"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        return {"value": value.key} if value.key else None

    def unpack(self, node: Node, unpacking: Unpacking) -> tzinfo:
        from zoneinfo import ZoneInfo

        return ZoneInfo(node["value"])

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        yield f"ZoneInfo({view.key!r})"


def is_standard_zone(zone: Any) -> bool:
    zoneinfo = sys.modules.get("zoneinfo")
    return type(zone) is timezone or (zoneinfo is not None and type(zone) is zoneinfo.ZoneInfo and bool(zone.key))


def _path_family(kind: type[pathlib.PurePath], pure: type[pathlib.PurePath]) -> Family:
    """A path from another system cannot be opened here, so it comes back as a pure one."""
    built = kind if kind is type(pathlib.Path()) else pure
    return _Text(kind.__name__, [kind], _store_text, lambda stored: built(_build_text(stored)))


def _store_text(value: object) -> str:
    """Any text as ASCII, since a lone surrogate has no place in UTF-8."""
    return str(value).encode("unicode_escape").decode()


def _build_text(stored: str) -> str:
    return stored.encode().decode("unicode_escape")


def _show_int(value: int) -> str:
    return repr(value) if value.bit_length() < _LONGEST_INT_BITS else hex(value)


def _store_fraction(value: Any) -> str:
    return f"{value.numerator:x}/{value.denominator:x}"


def _build_fraction(stored: str) -> Any:
    from fractions import Fraction

    numerator, denominator = stored.split("/")
    return Fraction(int(numerator, 16), int(denominator, 16))


def _build_uuid(stored: str) -> Any:
    from uuid import UUID

    return UUID(stored)


def _address_family(name: str) -> Family:
    def build(stored: str) -> Any:
        import ipaddress

        return getattr(ipaddress, name)(stored)

    return _Text(name, [], str, build)


# These modules are slow to import, so each is left alone until one of its values turns up.
_BY_MODULE: dict[str, list[Family]] = {
    "zoneinfo": [_NamedZone()],
    "fractions": [_Text("Fraction", [], _store_fraction, _build_fraction)],
    "uuid": [_Text("UUID", [], str, _build_uuid)],
    "ipaddress": [
        _address_family(f"IPv{version}{kind}") for version in "46" for kind in ("Address", "Network", "Interface")
    ],
}


def _find(kind: type) -> Family | None:
    families = _BY_MODULE.get(kind.__module__, ())
    return next((family for family in families if family.name == kind.__qualname__), None)


register(
    _Text("str", [str], _store_text, _build_text, lambda text: json.dumps(text, ensure_ascii=False)),
    _Text("int", [int], _show_int, lambda stored: int(stored, 0), _show_int),
    _Text("float", [float], repr, float),
    _Text("complex", [complex], repr, complex),
    _Text("Decimal", [Decimal], str, Decimal),
    _Text(
        "range",
        [range],
        lambda value: [hex(value.start), hex(value.stop), hex(value.step)],
        lambda stored: range(*(int(each, 16) for each in stored)),
    ),
    _Text("date", [date], date.isoformat, date.fromisoformat, lambda value: f"date({value})"),
    _Text(
        "timedelta",
        [timedelta],
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda stored: timedelta(*stored),
        lambda value: f"timedelta({value})",
    ),
    _Moment(datetime),
    _Moment(time),
    _FixedZone(),
    _Bytes(bytes),
    _Bytes(bytearray),
    _path_family(pathlib.PosixPath, pathlib.PurePosixPath),
    _path_family(pathlib.PurePosixPath, pathlib.PurePosixPath),
    _path_family(pathlib.WindowsPath, pathlib.PureWindowsPath),
    _path_family(pathlib.PureWindowsPath, pathlib.PureWindowsPath),
)
for _module, _families in _BY_MODULE.items():
    register(*_families)
    register_library(_module, _find)
