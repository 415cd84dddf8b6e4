"""Checking an export's fields, so that a wrong one is reported with its place."""

from itertools import repeat
from types import EllipsisType, NoneType
from typing import Any

from queuety import values, words

Members = dict[str, Any]

TEXT: tuple[type, ...] = (str,)
INT: tuple[type, ...] = (int,)
LIST: tuple[type, ...] = (list,)
OBJECT: tuple[type, ...] = (dict,)
MAP: tuple[type, ...] = (dict, list)  # PHP writes an empty map, or one keyed 0 to n-1, as a list.
NULL: tuple[type, ...] = (NoneType,)
OPTIONAL: tuple[type, ...] = (NoneType, EllipsisType)  # An absent field is read as `...`.

_NAMES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "a whole number",
    float: "a decimal number",
    bool: "true or false",
    NoneType: "null",
}


class Damaged(Exception):
    """What is wrong with an export, and where."""

    def __init__(self, place: values.Path, problem: str) -> None:
        super().__init__(f"{values.format_path(place) or 'the JSON'} {problem}")


class Shape:
    """The fields that we use of one kind of object, and the types that each may have."""

    def __init__(self, **fields: tuple[type, ...]) -> None:
        self._fields = fields
        # An export can have 100,000 rows, and only a few combinations of types.
        self._passed: set[tuple[type, ...]] = set()

    def read(self, record: Any, *place: str | int) -> list[Any]:
        """The fields' values, in order, with None for an optional one that is absent."""
        if type(record) is not dict:
            expect(record, OBJECT, *place)
        types = tuple(map(type, map(record.get, self._fields, repeat(...))))
        if types not in self._passed:
            for name, allowed in self._fields.items():
                expect(record.get(name, ...), allowed, *place, name)
            self._passed.add(types)
        return list(map(record.get, self._fields))


def expect(value: Any, allowed: tuple[type, ...], *place: str | int) -> None:
    if type(value) in allowed:
        return
    if value is ...:
        raise Damaged(place, "is missing")
    raise Damaged(place, f"is {_NAMES[type(value)]}, where Queuety writes {_NAMES[allowed[0]]}")


def as_map(value: Members | list[Any] | None) -> Members:
    if isinstance(value, dict):
        return value
    return {str(place): item for place, item in enumerate(value or ())}


def public(members: Members) -> Members:
    return {key: value for key, value in members.items() if not key.startswith("_")}


def text(value: str | None) -> str:
    return words.storable(value) if value else ""
