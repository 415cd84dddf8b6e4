"""The one registry of families. A family of types says how it is stored, built again, previewed and unfolded.

A value that is not plain JSON is stored as a tree of JSON nodes. Plain parts stand for themselves, and
every other node is an object whose `$type` names its family. One tree serves every purpose that
`Purpose` lists. Equality needs no method here, since two values are equal when their trees are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from enum import Enum
from typing import Any, ClassVar, Protocol

from queuety import words
from queuety.errors import QueuetyError
from queuety.values.paths import Name

TYPE = "$type"
ID = "$id"  # A node has this if a later one stands for the same value.

Node = dict[str, Any]
Members = Mapping[Name, Any] | Sequence[Any]
Spell = Callable[[Any], Iterator[str]]  # Gives any value's text, a piece at a time.

REMOVED: Any = object()  # In an edit, this in place of a value takes the member out.


class Purpose(Enum):
    RESTORE = "Every value as itself. This imports and calls what the tree names."
    BUILD = "Data types, arrays and typed tables as themselves. The tree has no seal, so it may name no code."
    LOAD = "The same where their libraries are installed, and any other object inert."
    VIEW = "The standard library's data types as themselves, and all else inert. This imports no library."


class Packing(Protocol):
    """What a family may ask of the walk that turns a value into nodes."""

    runs_code: bool  # Whether restoring what has been packed so far would run code. A family sets it.
    compares: bool  # Whether the nodes serve only to tell if a step has changed the value.

    def pack(self, value: Any) -> Any: ...

    def pack_all(self, items: Iterable[Any]) -> list[Any]: ...

    def pack_pairs(self, pairs: Iterable[tuple[Any, Any]], *, ordered: bool = False) -> list[Any]: ...

    def pack_set(self, members: Iterable[Any]) -> list[Any]: ...

    def pack_cells(self, cells: list[Any]) -> Node:
        """Store a column's Python objects as a chunk of their own, which is stored once if they do not change."""

    def remember(self, value: Any, *, is_object: bool = False) -> None:
        """Call this before packing a mutable value's members, so that a second mention can point back here."""

    def chunk(self, data: Any) -> Any:
        """Store a buffer beside the text, once however many values hold it, and return its node."""

    def apart(self) -> AbstractContextManager[None]:
        """Nodes packed inside point at nothing outside, so they can be read by themselves."""

    def is_new_class(self, name: str) -> bool:
        """Whether this class has yet to be described in this tree."""

    def hides_cache(self, name: str) -> bool:
        """Whether to leave out a cached property of the object that is about to be remembered."""


class Unpacking(Protocol):
    """What a family may ask of the walk back. It must mirror its own calls to `Packing`, in order."""

    purpose: Purpose
    field_names: dict[str, list[str]]  # Of each class that has been described.

    def unpack(self, node: Any) -> Any: ...

    def unpack_all(self, nodes: Iterable[Any]) -> list[Any]: ...

    def remember(self, value: Any) -> None: ...

    def chunk(self, node: Any) -> bytes | memoryview: ...

    def apart(self) -> Unpacking: ...


class Family:
    """The defaults suit a value with no members, whose `repr` is the way to write it."""

    name: str  # Its `$type`.
    types: Sequence[type] = ()  # The exact types that it packs or gives as views.
    member_nouns: ClassVar[tuple[str, str]] = ("item", "items")

    def pack(self, value: Any, packing: Packing) -> Node | None:
        """The node's fields. None declines this value, before anything is packed, and it goes as any object."""
        raise NotImplementedError

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        raise NotImplementedError

    def is_single(self, value: Any) -> bool:
        """Whether it has no parts and never changes, so that each mention of it may as well be a copy."""
        return False

    def members(self, view: Any) -> Members | None:
        """What the tree shows inside a view."""
        return None

    def unfolds(self, view: Any) -> bool:
        return bool(self.members(view))

    def with_member(self, view: Any, name: Name, member: Any) -> Any:
        """The view with one member set, added or `REMOVED`. It may be changed in place."""
        raise QueuetyError(f"The inside of a {self.type_name(view)} cannot be edited here. Replace it as a whole.")

    def type_name(self, view: Any) -> str:
        return type(view).__name__

    def summary(self, view: Any) -> str | None:
        """A few words that stand for a view that is too long to write out."""
        members = self.members(view)
        if members is None:
            return None
        return f"{self.type_name(view)} ({words.plural(len(members), *self.member_nouns)})"

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        """The view as Python would write it."""
        yield repr(view)

    def as_json(self, view: Any, packing: Packing) -> Node:
        """The object that `--json` prints."""
        return {TYPE: self.name, **(self.pack(view, packing) or {})}


class SingleFamily(Family):
    """A family of single values, such as dates."""

    def is_single(self, value: Any) -> bool:
        return True


_BY_NAME: dict[str, Family] = {}
_BY_TYPE: dict[type, Family] = {}
_FINDERS: dict[str, Callable[[type], Family | None]] = {}


def register(*families: Family) -> None:
    for family in families:
        _BY_NAME[family.name] = family
        _BY_TYPE.update(dict.fromkeys(family.types, family))


def register_library(package: str, find: Callable[[type], Family | None]) -> None:
    """`find` is asked about a type from that package. So a library is not imported until its values turn up."""
    _FINDERS[package] = find


def family_named(name: str) -> Family:
    return _BY_NAME[name]


def family_of(kind: type) -> Family | None:
    if family := _BY_TYPE.get(kind):
        return family
    find = _FINDERS.get(str(kind.__module__).partition(".")[0])
    return find(kind) if find else None


def spell_all(opening: str, items: Iterable[Any], closing: str, spell: Spell) -> Iterator[str]:
    yield opening
    for position, item in enumerate(items):
        if position:
            yield ", "
        yield from spell(item)
    yield closing


def spell_pairs(opening: str, mapping: Mapping[Any, Any], closing: str, spell: Spell) -> Iterator[str]:
    def spell_pair(key: Any) -> Iterator[str]:
        yield from spell(key)
        yield ": "
        yield from spell(mapping[key])

    return spell_all(opening, mapping, closing, spell_pair)
