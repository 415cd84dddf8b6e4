"""The walk that turns a value that is not plain JSON into a tree of nodes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import xxhash

from queuety.errors import BadValue
from queuety.values.appending import Append
from queuety.values.families.objects import ANY_OBJECT
from queuety.values.inert import Opaque, Reference
from queuety.values.paths import Label, Name
from queuety.values.plain import check_binary_size, plain_text
from queuety.values.registry import TYPE, family_of
from queuety.values.stored import MAX_DEPTH, MAX_FILE_BYTES

Caches = set[tuple[int, str]]  # Cached properties that hold a result, by their owner's id and their name.

_LONG = 100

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

    With `known_caches`, any other cached property is left out. Only an edit `takes_views`: packing an
    inert object from someone else's recording would let a step restore it.
    """

    def __init__(self, *, known_caches: Caches | None = None, takes_views: bool = False) -> None:
        self.runs_code = False
        self.chunks: dict[str, bytes | memoryview] = {}
        self.stored_chunks: dict[str, int] = {}  # The sizes of those that the recording has already.
        self.caches: Caches = set()
        self._known_caches = known_caches
        self._takes_views = takes_views
        self._numbers: dict[int, int] = {}  # By id.
        self._remembered: list[Any] = []  # These are kept alive, so that no id is used again.
        self._classes: set[str] = set()
        self._depth = 0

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
        remembered = len(self._remembered)
        nodes = self.pack_all(members)
        return _in_order(nodes) if len(self._remembered) == remembered else nodes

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
        outer = (self._numbers, self._remembered, self._classes)
        self._numbers = {}
        self._remembered = []
        self._classes = set()
        try:
            yield
        finally:
            self._numbers, self._remembered, self._classes = outer

    def is_new_class(self, name: str) -> bool:
        is_new = name not in self._classes
        self._classes.add(name)
        return is_new

    def hides_cache(self, owner: Any, name: str) -> bool:
        self.caches.add((id(owner), name))
        return self._known_caches is not None and (id(owner), name) not in self._known_caches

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

    def __init__(self, *, keeps_key_order: bool = False) -> None:
        super().__init__(takes_views=True)
        self._keeps_key_order = keeps_key_order

    def pack(self, value: Any) -> Any:
        """A long list or dict of plain JSON is written in one call, which is ten times quicker than the walk."""
        is_long = type(value) in (list, dict) and len(value) > _LONG
        if is_long and (text := plain_text(value, MAX_FILE_BYTES, sort_keys=not self._keeps_key_order)):
            return {TYPE: "plain", "digest": xxhash.xxh3_128_hexdigest(text)}
        return super().pack(value)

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
