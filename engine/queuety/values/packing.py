"""The walk that turns a value that is not plain JSON into a tree of nodes.

A part that is mentioned twice is written once, as in a pickle. A container or an object is numbered before its
members are packed, and a `ref` node points back at it, even from inside. Anything else that is not a single value,
such as a tuple, an array or a table, is given an id when it is met again, and a `same` node names that id.

That leaves two cases in which there is nothing to point at: a value that is met while it is still being made, and a
table's cell that is also held elsewhere. The walk then says that it `lost_sharing`, and the value is pickled.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from enum import Enum
from typing import Any

import msgspec
import xxhash

from queuety.errors import BadValue
from queuety.values.appending import Append
from queuety.values.families.objects import ANY_OBJECT
from queuety.values.inert import Opaque, Reference
from queuety.values.paths import Label, Name
from queuety.values.plain import check_binary_size, containers_in, plain_text
from queuety.values.registry import ID, TYPE, Family, Node, family_of
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES

Caches = set[
    tuple[int, str]
]  # Cached properties that hold a result, by their owner's place in the walk and their name.

_LONG = 100
_UNCHANGING = (Enum, tzinfo, type)  # A copy of one of these serves as well as the same object.

node_text = msgspec.json.Encoder().encode


class Unstorable(Exception):
    """A value that cannot be packed. `path` leads to it, and grows as the walk unwinds."""

    def __init__(self, value: Any, cause: BaseException | None) -> None:
        self.value = value
        self.cause = cause
        self.path: list[Name] = []


class TooDeep(Unstorable):
    pass


class Packer:
    """One walk over one value. See `registry.Packing` for what the families ask of it.

    A walk that `compares` leaves out what merely using an object changes, and with `known_caches` also every other
    cached property. Only an edit `takes_views`: packing an inert object from someone else's recording would let a
    step restore it.
    """

    keeps_sharing = True  # Otherwise a tuple, an array or a table is written out at each mention.

    def __init__(
        self, *, compares: bool = False, known_caches: Caches | None = None, takes_views: bool = False
    ) -> None:
        self.compares = compares
        self.runs_code = False
        self.chunks: dict[str, bytes | memoryview] = {}
        self.stored_chunks: dict[str, int] = {}  # The sizes of those that the recording has already.
        self.caches: Caches = set()
        self._known_caches = known_caches
        self._takes_views = takes_views
        self._numbers: dict[int, int] = {}  # By id.
        self._remembered: list[Any] = []  # These are kept alive, so that no id is used again.
        self._finished: dict[int, tuple[Any, Node]] = {}  # The values that have no number, each with its node.
        self._ids_given = 0
        self._unfinished: dict[int, None] = {}
        self._met_unfinished = False
        self._in_cells: list[Any] = []  # The parts of every column's cells.
        self._classes: set[str] = set()
        self._depth = 0

    @property
    def lost_sharing(self) -> bool:
        """Whether the nodes so far would give two objects where the value has one."""
        if self._met_unfinished or not self._in_cells:
            return self._met_unfinished
        parts = [part for part in (*self._in_cells, *self._parts()) if not isinstance(part, _UNCHANGING)]
        return len(set(map(id, parts))) < len(parts)

    def pack(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            if value.isascii() or _is_unicode(value):
                return value
        elif kind is int:
            if -(2**63) <= value < 2**64:
                return value
        elif value is None or kind is bool or (kind is float and math.isfinite(value)):
            return value
        elif id(value) in self._numbers:
            return {TYPE: "ref", "to": self._numbers[id(value)]}
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise TooDeep(value, None)
            if kind is list:
                self.remember(value)
                return self.pack_all(value)
            if kind is dict and _has_plain_keys(value):
                return self._pack_dict(value)
            return self._pack_other(value)
        finally:
            self._depth -= 1

    def pack_all(self, items: Iterable[Any]) -> list[Any]:
        nodes = []
        try:
            for item in items:
                nodes.append(self.pack(item))
        except Unstorable as error:
            error.path.insert(0, len(nodes))
            raise
        return nodes

    def pack_pairs(self, pairs: Iterable[tuple[Any, Any]], *, ordered: bool = False) -> list[Any]:
        nodes = []
        for key, item in pairs:
            try:
                nodes.append([self.pack(key), self.pack(item)])
            except Unstorable as error:
                error.path.insert(0, key if type(key) in (str, int) else Label(repr(key)[:60]))
                raise
        return nodes

    def pack_set(self, members: Iterable[Any]) -> list[Any]:
        """A set's order changes from process to process, so it is sorted, unless that would upset the numbering."""
        before = (len(self._remembered), self._ids_given)
        nodes = self.pack_all(members)
        return _in_order(nodes) if (len(self._remembered), self._ids_given) == before else nodes

    def pack_cells(self, cells: list[Any]) -> Node:
        with self.apart():
            if (text := plain_text(cells, sys.maxsize)) is not None:
                self._in_cells += containers_in(cells) or ()
                return {"json": self.chunk(text)}
            nodes = self.pack_all(cells)
            self._in_cells += self._parts()
            return {"nodes": self.chunk(node_text(nodes))}

    def remember(self, value: Any, *, is_object: bool = False) -> None:
        self._numbers[id(value)] = len(self._remembered)
        self._remembered.append(value)

    def chunk(self, data: Any) -> Any:
        buffer = data if type(data) is bytes else memoryview(data).cast("B")
        check_binary_size(len(buffer))
        digest = xxhash.xxh3_128_hexdigest(buffer)
        self.chunks[digest] = buffer
        return digest

    @contextmanager
    def apart(self) -> Iterator[None]:
        outer = (self._numbers, self._remembered, self._finished, self._ids_given, self._classes)
        self._numbers = {}
        self._remembered = []
        self._finished = {}
        self._ids_given = 0
        self._classes = set()
        try:
            yield
        finally:
            self._numbers, self._remembered, self._finished, self._ids_given, self._classes = outer

    def is_new_class(self, name: str) -> bool:
        is_new = name not in self._classes
        self._classes.add(name)
        return is_new

    def hides_cache(self, name: str) -> bool:
        cache = (len(self._remembered), name)
        self.caches.add(cache)
        return self._known_caches is not None and cache not in self._known_caches

    def _parts(self) -> list[Any]:
        return [*self._remembered, *(value for value, _ in self._finished.values())]

    def _pack_dict(self, value: dict[str, Any]) -> dict[str, Any]:
        self.remember(value)
        node = {}
        for key, item in value.items():
            try:
                node[key] = self.pack(item)
            except Unstorable as error:
                error.path.insert(0, key)
                raise
        return node

    def _pack_other(self, value: Any) -> Any:
        kind = type(value)
        if kind is Reference:
            return self._pack_reference(value)
        if kind is Append or (issubclass(kind, Opaque) and not self._takes_views):
            raise Unstorable(value, None)
        family = family_of(kind)
        if family and family.is_single(value):
            return self._pack_in_family(value, family)

        identity = id(value)
        if identity in self._finished:
            return self._point_at(self._finished[identity][1])
        if identity in self._unfinished:
            self._met_unfinished = True
            return {TYPE: "cycle", "class": kind.__name__}
        self._unfinished[identity] = None
        node = self._pack_in_family(value, family)
        del self._unfinished[identity]
        if self.keeps_sharing and identity not in self._numbers and node.get(TYPE, "name") != "name":
            self._finished[identity] = (value, node)
        return node

    def _point_at(self, first: Node) -> Node:
        self._ids_given += 1
        return {TYPE: "same", "as": first.setdefault(ID, self._ids_given)}

    def _pack_in_family(self, value: Any, family: Family | None) -> Any:
        try:
            if family and (fields := family.pack(value, self)) is not None:
                return {TYPE: family.name, **fields}
            return ANY_OBJECT.pack_any(value, self)
        except (Unstorable, BadValue, RecursionError, MemoryError):
            raise
        except Exception as error:
            raise Unstorable(value, error) from None

    def _pack_reference(self, reference: Reference) -> Any:
        return self.pack(reference.target)


class CanonicalPacker(Packer):
    """Gives equal values the same nodes. Those cannot be unpacked, and their objects' keys must still be sorted."""

    keeps_sharing = False

    def __init__(self, *, keeps_key_order: bool = False) -> None:
        super().__init__(takes_views=True)
        self._keeps_key_order = keeps_key_order

    def pack(self, value: Any) -> Any:
        """A long list or dict of plain JSON is written in one call, which is ten times quicker than the walk."""
        is_long = type(value) in (list, dict) and len(value) > _LONG
        if is_long and (text := plain_text(value, MAX_FILE_BYTES, sort_keys=not self._keeps_key_order)):
            return {TYPE: "plain", "digest": xxhash.xxh3_128_hexdigest(text)}
        node = super().pack(value)
        if type(node) is dict and node.get(TYPE) == "object":
            node.pop("text", None)  # It only shows the object, and another release or library may spell it otherwise.
        return node

    def pack_pairs(self, pairs: Iterable[tuple[Any, Any]], *, ordered: bool = False) -> list[Any]:
        nodes = super().pack_pairs(pairs)
        return nodes if ordered or self._keeps_key_order else sorted(nodes, key=canonical_text)

    def pack_set(self, members: Iterable[Any]) -> list[Any]:
        return sorted(self.pack_all(members), key=canonical_text)

    def remember(self, value: Any, *, is_object: bool = False) -> None:
        """Whether two lists are one and the same makes no difference to what they hold."""
        if is_object:
            super().remember(value)

    def is_new_class(self, name: str) -> bool:
        return False

    def _pack_reference(self, reference: Reference) -> Any:
        return {TYPE: "ref", "to": reference.number}


def canonical_text(node: Any) -> bytes:
    return msgspec.json.encode(node, order="sorted")


def _in_order(nodes: list[Any]) -> list[Any]:
    if set(map(type, nodes)) in ({int}, {str}, {float}):
        return sorted(nodes)
    return sorted(nodes, key=node_text)


def _has_plain_keys(mapping: dict[Any, Any]) -> bool:
    """Whether the dict can stand for itself. One with a `$type` of its own cannot."""
    for key in mapping:
        if type(key) is not str or not (key.isascii() or _is_unicode(key)):
            return False
    return TYPE not in mapping


def _is_unicode(text: str) -> bool:
    """False means that it has a lone surrogate, which UTF-8 cannot hold."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
