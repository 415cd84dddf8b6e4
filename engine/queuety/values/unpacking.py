"""The walk from a tree of nodes back to a value, or to an inert view of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from queuety.values.inert import Reference
from queuety.values.registry import TYPE, Purpose, family_named


class Unpacker:
    """One walk over one tree. See `registry.Unpacking` for what the families ask of it."""

    def __init__(self, purpose: Purpose, read_chunk: Callable[[str], bytes]) -> None:
        self.purpose = purpose
        self.field_names: dict[str, list[str]] = {}
        self._read_chunk = read_chunk
        self._remembered: list[Any] = []
        self._references = 0
        self._repeatable: set[int] = set()  # The ids of the finished values that hold no reference.

    def unpack(self, node: Any) -> Any:
        kind = type(node)
        if kind is not list and kind is not dict:
            return node
        references = self._references
        value: Any
        if kind is list:
            value = []
            self._remembered.append(value)
            value += map(self.unpack, node)
        elif TYPE not in node:
            value = {}
            self._remembered.append(value)
            for key, item in node.items():
                value[key] = self.unpack(item)
        elif node[TYPE] == "ref":
            return self._follow(node["to"])
        else:
            value = family_named(node[TYPE]).unpack(node, self)
        if self.purpose is Purpose.VIEW and references == self._references:
            self._repeatable.add(id(value))
        return value

    def unpack_all(self, nodes: Iterable[Any]) -> list[Any]:
        return list(map(self.unpack, nodes))

    def remember(self, value: Any) -> None:
        self._remembered.append(value)

    def chunk(self, node: Any) -> bytes:
        return self._read_chunk(node)

    def apart(self) -> Unpacker:
        return Unpacker(self.purpose, self._read_chunk)

    def _follow(self, number: int) -> Any:
        """A view shows a value again only if that cannot go on for ever, or double at every level."""
        self._references += 1
        target = self._remembered[number]
        if self.purpose is Purpose.VIEW and id(target) not in self._repeatable:
            return Reference(number, target)
        return target
