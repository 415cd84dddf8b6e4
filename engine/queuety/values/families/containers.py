"""The standard library's containers."""

import array
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from queuety import words
from queuety.errors import QueuetyError
from queuety.values.paths import Name
from queuety.values.registry import (
    REMOVED,
    Family,
    Members,
    Node,
    Packing,
    Spell,
    Unpacking,
    register,
    spell_all,
    spell_pairs,
)
from queuety.values.spelling import named

_FACTORIES = {kind.__name__: kind for kind in (bool, int, float, str, list, dict, set, tuple, Counter, deque)}


def set_item(items: Any, index: Name, member: Any) -> None:
    """Set, add or remove an item of a list or a deque."""
    if not isinstance(index, int) or index > len(items):
        raise QueuetyError("That item's place is gone from the list. Edit the list as a whole.")
    if member is REMOVED:
        del items[index]
    elif index == len(items):
        items.append(member)
    else:
        items[index] = member


def set_entry(mapping: Any, name: Name, member: Any) -> None:
    """Set, add or remove the entry that `named` gives this name."""
    key = dict(zip(named(mapping), mapping, strict=True)).get(name, name)
    if key is name and not isinstance(name, str | int):
        raise QueuetyError("That key is gone from the dict. Edit the dict as a whole.")
    if member is REMOVED:
        del mapping[key]
    else:
        mapping[key] = member


class _List(Family):
    """A list stands for itself in a tree, so this only says how it looks."""

    name = "list"
    types = (list,)

    def members(self, view: list[Any]) -> Members:
        return view

    def with_member(self, view: list[Any], name: Name, member: Any) -> Any:
        set_item(view, name, member)
        return view

    def summary(self, view: list[Any]) -> str:
        return f"[{words.plural(len(view), 'item')}]"

    def spell(self, view: list[Any], spell: Spell) -> Iterator[str]:
        return spell_all("[", view, "]", spell)


class _Tuple(Family):
    name = "tuple"
    types = (tuple,)

    def is_single(self, value: tuple[Any, ...]) -> bool:
        return not value

    def pack(self, value: tuple[Any, ...], packing: Packing) -> Node:
        return {"items": packing.pack_all(value)}

    def unpack(self, node: Node, unpacking: Unpacking) -> tuple[Any, ...]:
        return tuple(unpacking.unpack_all(node["items"]))

    def members(self, view: tuple[Any, ...]) -> Members:
        return view

    def with_member(self, view: tuple[Any, ...], name: Name, member: Any) -> Any:
        items = list(view)
        set_item(items, name, member)
        return tuple(items)

    def spell(self, view: tuple[Any, ...], spell: Spell) -> Iterator[str]:
        return spell_all("(", view, ",)" if len(view) == 1 else ")", spell)


class _Deque(Family):
    name = "deque"
    types = (deque,)

    def pack(self, value: deque[Any], packing: Packing) -> Node:
        packing.remember(value)
        return {"items": packing.pack_all(value), "maxlen": value.maxlen}

    def unpack(self, node: Node, unpacking: Unpacking) -> deque[Any]:
        value: deque[Any] = deque(maxlen=node["maxlen"])
        unpacking.remember(value)
        value.extend(unpacking.unpack_all(node["items"]))
        return value

    def members(self, view: deque[Any]) -> Members:
        return list(view)

    def with_member(self, view: deque[Any], name: Name, member: Any) -> Any:
        set_item(view, name, member)
        return view

    def spell(self, view: deque[Any], spell: Spell) -> Iterator[str]:
        return spell_all("deque([", view, "])" if view.maxlen is None else f"], maxlen={view.maxlen})", spell)


class _Set(Family):
    name = "set"
    types = (set,)

    def pack(self, value: set[Any], packing: Packing) -> Node:
        packing.remember(value)
        return {"items": packing.pack_set(value)}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        value: set[Any] = set()
        unpacking.remember(value)
        value.update(unpacking.unpack_all(node["items"]))
        return value

    def members(self, view: Any) -> Mapping[Name, Any]:
        """Each is named by its own text, so that two sets line up by what they hold."""
        return named({member: member for member in _in_order(view)}, labels_only=True)

    def unfolds(self, view: Any) -> bool:
        return bool(view)

    def summary(self, view: Any) -> str:
        return f"{self.name} ({words.plural(len(view), 'item')})"

    def with_member(self, view: Any, name: Name, member: Any) -> Any:
        kept = [each for label, each in self.members(view).items() if label != name]
        try:
            return type(view)(kept if member is REMOVED else [*kept, member])
        except TypeError:
            raise QueuetyError(f"A set cannot hold a {type(member).__name__}. Use a tuple.") from None

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        return spell_all("{", _in_order(view), "}", spell) if view else iter(["set()"])


class _FrozenSet(_Set):
    name = "frozenset"
    types = (frozenset,)  # type: ignore[assignment]

    def pack(self, value: Any, packing: Packing) -> Node:
        return {"items": packing.pack_set(value)}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return frozenset(unpacking.unpack_all(node["items"]))

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        return spell_all("frozenset({", _in_order(view), "})", spell) if view else iter(["frozenset()"])


class _Dict(Family):
    """A dict with only plain keys stands for itself in a tree. Any other is a list of pairs."""

    member_nouns = ("key", "keys")

    def __init__(self, kind: type[dict[Any, Any]]) -> None:
        self.name = kind.__name__
        self.types = [kind]

    def pack(self, value: Any, packing: Packing) -> Node | None:
        if getattr(value, "__dict__", None):  # Someone has given it attributes.
            return None
        packing.remember(value)
        return {"entries": packing.pack_pairs(value.items(), ordered=type(value) is OrderedDict)}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        value = self.types[0]()
        unpacking.remember(value)
        for pair in node["entries"]:
            key, item = unpacking.unpack_all(pair)
            value[key] = item
        return value

    def members(self, view: Any) -> Members:
        return named(view)

    def unfolds(self, view: Any) -> bool:
        return bool(view)

    def with_member(self, view: Any, name: Name, member: Any) -> Any:
        set_entry(view, name, member)
        return view

    def summary(self, view: Any) -> str | None:
        return f"{{{words.plural(len(view), 'key')}}}" if type(view) is dict else super().summary(view)

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        if type(view) is dict:
            return spell_pairs("{", view, "}", spell)
        return spell_pairs(f"{self.name}({{", view, "})", spell)


class _DefaultDict(_Dict):
    """One whose factory is the user's own code goes as any object."""

    def pack(self, value: Any, packing: Packing) -> Node | None:
        factory = getattr(value.default_factory, "__name__", None)
        if _FACTORIES.get(factory or "") is not value.default_factory:
            return None
        return {"factory": factory, **(super().pack(value, packing) or {})}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        value = super().unpack(node, unpacking)
        value.default_factory = _FACTORIES[node["factory"]] if node["factory"] else None
        return value

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        return spell_pairs(f"defaultdict({getattr(view.default_factory, '__name__', None)}, {{", view, "})", spell)


class _Attributes(Family):
    """A class whose instances are nothing but their attributes."""

    member_nouns = ("field", "fields")

    def __init__(self, kind: type) -> None:
        self.name = kind.__name__
        self.types = [kind]

    def pack(self, value: Any, packing: Packing) -> Node:
        packing.remember(value)
        return {"fields": packing.pack(dict(vars(value)))}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        value = self.types[0]()
        unpacking.remember(value)
        vars(value).update(unpacking.unpack(node["fields"]))
        return value

    def members(self, view: Any) -> Members:
        return named(vars(view))

    def with_member(self, view: Any, name: Name, member: Any) -> Any:
        set_entry(vars(view), name, member)
        return view

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        return spell_fields(self.name, vars(view), spell)


class _TypedArray(Family):
    name = "array"
    types = (array.array,)

    def pack(self, value: Any, packing: Packing) -> Node:
        return {"typecode": value.typecode, "data": packing.pack(value.tobytes())}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return array.array(node["typecode"], unpacking.unpack(node["data"]))

    def members(self, view: Any) -> Members:
        return list(view)

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        return spell_all(f"array({view.typecode!r}, [", view, "])", spell)


def spell_fields(type_name: str, fields: Mapping[Any, Any], spell: Spell) -> Iterator[str]:
    def spell_field(name: Any) -> Iterator[str]:
        if isinstance(name, str):
            yield f"{name}="
        yield from spell(fields[name])

    return spell_all(f"{type_name}(", fields, ")", spell_field)


def _in_order(members: Any) -> list[Any]:
    try:
        return sorted(members)
    except (TypeError, ArithmeticError):
        return sorted(members, key=repr)


register(
    _List(),
    _Tuple(),
    _Deque(),
    _Set(),
    _FrozenSet(),
    _Dict(dict),
    _Dict(OrderedDict),
    _Dict(Counter),
    _DefaultDict(defaultdict),
    _Attributes(SimpleNamespace),
    _Attributes(ChainMap),
    _TypedArray(),
)
