"""The walk from a tree of nodes back to a value, or to an inert view of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from queuety.values.inert import Reference
from queuety.values.registry import ID, TYPE, Purpose, family_named
from queuety.values.stored import ReadChunk

# Whoever reads a view walks a shared part once for each mention, which can double the work at every level.
_MOST_MEMBERS_REPEATED = 10_000_000
_CHARACTERS_A_MEMBER = 20  # A long string counts as several members.


class Unpacker:
    """One walk over one tree. See `registry.Unpacking` for what the families ask of it."""

    def __init__(self, purpose: Purpose, read_chunk: ReadChunk) -> None:
        self.purpose = purpose
        self.field_names: dict[str, list[str]] = {}
        self._read_chunk = read_chunk
        self._remembered: list[Any] = []
        self._by_id: dict[int, Any] = {}
        # The rest is kept only for a view.
        self._members = 0  # How many have been made or repeated so far.
        self._members_repeated = 0
        self._references = 0
        self._repeatable: dict[int, tuple[Any, int]] = {}  # Each finished value that has no cycle, with its members.

    def unpack(self, node: Any) -> Any:
        kind = type(node)
        if kind is not list and kind is not dict:
            if kind is str:
                self._members += len(node) // _CHARACTERS_A_MEMBER
            return node
        if self.purpose is not Purpose.VIEW:
            return self._build(node)
        members, references = self._members, self._references
        self._members += len(node)
        value = self._build(node)
        if references == self._references:
            self._repeatable.setdefault(id(value), (value, self._members - members))
        return value

    def unpack_all(self, nodes: Iterable[Any]) -> list[Any]:
        values = list(map(self.unpack, nodes))
        self._members += len(values)
        return values

    def remember(self, value: Any) -> None:
        self._remembered.append(value)

    def chunk(self, node: Any) -> bytes | memoryview:
        return self._read_chunk(node)

    def apart(self) -> Unpacker:
        return Unpacker(self.purpose, self._read_chunk)

    def _build(self, node: Any) -> Any:
        value: Any
        if type(node) is list:
            value = []
            self._remembered.append(value)
            value += map(self.unpack, node)
        elif TYPE not in node:
            value = {}
            self._remembered.append(value)
            for key, item in node.items():
                value[key] = self.unpack(item)
        elif node[TYPE] == "ref":
            value = self._repeat(self._remembered[node["to"]], node["to"])
        elif node[TYPE] == "same":
            value = self._repeat(self._by_id[node["as"]], ~node["as"])  # Negative, to differ from every `ref`.
        elif ID in node:
            value = self._build({name: field for name, field in node.items() if name != ID})
            self._by_id[node[ID]] = value
        else:
            value = family_named(node[TYPE]).unpack(node, self)
        return value

    def _repeat(self, target: Any, number: int) -> Any:
        """A later mention of a value. A view shows the value again only if that comes to an end soon enough."""
        if self.purpose is not Purpose.VIEW:
            return target
        if id(target) in self._repeatable:
            _, members = self._repeatable[id(target)]
            if self._members_repeated + members <= _MOST_MEMBERS_REPEATED:
                self._members_repeated += members
                self._members += members
                return target
        self._references += 1
        return Reference(number, target)
