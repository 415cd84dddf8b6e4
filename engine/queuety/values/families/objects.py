"""Any other object that pickles.

It is asked for the recipe that pickle would use, and that recipe is stored as nodes, not as pickle's
bytes. So one tree restores the object, shows its fields without its class, and lets a field be edited.
"""

from __future__ import annotations

import copyreg
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from queuety import words
from queuety.errors import QueuetyError
from queuety.values.families.code import (
    Code,
    dotted,
    full_name,
    is_found_at,
    pack_code,
    pack_name,
    pack_pickle,
    restores,
)
from queuety.values.families.containers import set_entry, set_item, spell_fields
from queuety.values.families.recipes import (
    Recipe,
    fill_object,
    make_object,
    recipe_of,
    without_attributes,
    without_blanks,
)
from queuety.values.inert import Opaque, Scalar, Verbatim
from queuety.values.paths import Name
from queuety.values.registry import (
    REMOVED,
    TYPE,
    Family,
    Members,
    Node,
    Packing,
    Spell,
    Unpacking,
    register,
    register_library,
    spell_all,
    spell_pairs,
)

_PROTOCOL = 4  # The next one hands out buffers that stay the object's own.
# pickle refuses these, and cloudpickle gives them back with their types.
_ONLY_CLOUDPICKLE: tuple[type, ...] = (
    types.ModuleType,
    types.MappingProxyType,
    type({}.keys()),
    type({}.values()),
    type({}.items()),
)

_MAY_BE_EMPTY = frozenset({type(None), str, bytes, list, tuple, dict, set, frozenset})
_SPARSE_FLAGS = {"_has_canonical_format", "_has_sorted_indices"}
_TREE_COUNTERS = slice(7, 11)  # Where a search tree's state counts the queries that it has answered.


class Instance(Opaque):
    """The view of an object."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(dotted(recipe.class_name), self._read_fields, recipe.text)
        self._recipe = recipe

    def _read_fields(self) -> Mapping[Any, Any]:
        return {name: holder[key] for name, (holder, key) in self._recipe.field_places().items()}


def minor_fields(view: Any) -> list[Name]:
    """The names of an object's private or empty fields, which are shown after the others.

    Private fields are all that some objects have, and then only the empty ones are minor.
    """
    if not isinstance(view, Instance) or view._text or view._recipe.items or view._recipe.entries:
        return []
    fields = view.fields
    filled = {name for name, member in fields.items() if type(member) not in _MAY_BE_EMPTY or member}
    major = {name for name in filled if not str(name).startswith("_")} or filled
    return [name for name in fields if name not in major] if major else []


class FieldsFamily(Family):
    """Views of objects. Each shows its own text if it has one, and otherwise its fields."""

    member_nouns = ("field", "fields")

    def members(self, view: Opaque) -> Members | None:
        return None if view._text else view.fields

    def type_name(self, view: Opaque) -> str:
        return view.type.rpartition(".")[2]

    def spell(self, view: Any, spell: Spell) -> Iterator[str]:
        if view._text:
            return iter([view._text])
        fields = dict(view.fields)
        for name in minor_fields(view):
            fields[name] = fields.pop(name)  # This moves it to the end.
        return spell_fields(self.type_name(view), fields, spell)

    def as_json(self, view: Opaque, packing: Packing) -> Node:
        fields = {getattr(name, "text", str(name)): member for name, member in view.fields.items()}
        text = {"text": view._text} if view._text else {}
        return {TYPE: view.type, **text, "fields": packing.pack(fields)}


class _Objects(FieldsFamily):
    name = "object"
    types = (Instance,)

    def pack_any(self, value: Any, packing: Packing, tidy: Callable[[Any], Any] | None = None) -> Any:
        """The whole node of a value that no other family takes. `tidy` takes scratch data out of its state."""
        kind = type(value)
        if kind is types.FunctionType or issubclass(kind, type):
            return pack_code(value, packing)
        if kind in _ONLY_CLOUDPICKLE:
            return pack_pickle(value, full_name(kind), packing)
        reduce = copyreg.dispatch_table.get(kind)
        reduced = reduce(value) if reduce else value.__reduce_ex__(_PROTOCOL)
        if isinstance(reduced, str):  # It is a module's own constant.
            name = f"{getattr(value, '__module__', None) or kind.__module__}:{reduced}"
            return pack_name(name, packing) if is_found_at(name, value) else pack_pickle(value, name, packing)
        if reduced[0] is dict and len(reduced) == 2:  # It wants to come back as a plain dict, as the state does.
            return packing.pack(dict(*reduced[1]))
        recipe = recipe_of(value, reduced, packing)
        if tidy:
            recipe.state = tidy(recipe.state)
        if packing.compares:
            recipe.state = without_blanks(recipe.state, packing)
            recipe.text = ""
        return {TYPE: self.name, **_pack_recipe(value, recipe, packing)}

    def pack(self, value: Instance, packing: Packing) -> Node:
        return _pack_recipe(value, value._recipe, packing)

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        name = msgspec.convert(node["class"], str)
        if "names" in node:
            unpacking.field_names[name] = msgspec.convert(node["names"], list[str])
        recipe = Recipe(
            class_name=name,
            make=unpacking.unpack(node.get("make")),
            arguments=unpacking.unpack_all(node.get("arguments", ())),
            field_names=unpacking.field_names.get(name, []),
            text=str(node.get("text", "")),
        )
        is_real = restores(unpacking)
        value = make_object(recipe) if is_real else Instance(recipe)
        unpacking.remember(value)
        recipe.items = unpacking.unpack_all(node.get("items", ()))
        recipe.entries = [unpacking.unpack_all(entry) for entry in node.get("entries", ())]
        recipe.state = unpacking.unpack(node.get("state"))
        recipe.set_state = unpacking.unpack(node.get("set_state"))
        if is_real:
            fill_object(value, recipe)
        return value

    def with_member(self, view: Instance, name: Name, member: Any) -> Any:
        recipe = view._recipe
        holder, key = recipe.field_places().get(name, (None, None))
        if holder is recipe.items:
            set_item(holder, key, member)
        elif holder is not None and member is not REMOVED:
            holder[key] = member
        elif type(holder) is dict and holder is not vars(recipe) and name not in recipe.field_names:
            set_entry(holder, key, member)
        else:
            raise QueuetyError(f"The fields of a {self.type_name(view)} can be changed, but not added or deleted.")
        return view

    def summary(self, view: Instance) -> str | None:
        if count := len(view._recipe.items) + len(view._recipe.entries):
            return f"{self.type_name(view)} ({words.plural(count, 'item')})"
        return super().summary(view)

    def spell(self, view: Instance, spell: Spell) -> Iterator[str]:
        recipe = view._recipe
        name = self.type_name(view)
        if recipe.entries and not view._text:
            return spell_pairs(f"{name}({{", dict(map(tuple, recipe.entries)), "})", spell)
        if recipe.items and not view._text:
            return spell_all(f"{name}([", recipe.items, "])", spell)
        return super().spell(view, spell)


class VerbatimFamily(Family):
    """Views that keep their node."""

    name = "verbatim"
    types: tuple[type, ...] = (Code, Scalar, Verbatim)

    def pack(self, value: Verbatim, packing: Packing) -> Node:
        return value._node

    def type_name(self, view: Verbatim) -> str:
        return view.type.rpartition(".")[2]

    def spell(self, view: Verbatim, spell: Spell) -> Iterator[str]:
        yield view._text

    def as_json(self, view: Verbatim, packing: Packing) -> Node:
        if isinstance(view, Scalar):
            return {TYPE: view.type, "value": packing.pack(view.value)}
        return {TYPE: "code", "name": view.type} if isinstance(view, Code) else {TYPE: view.type, "text": view._text}


def _pack_recipe(value: Any, recipe: Recipe, packing: Packing) -> Node:
    packing.runs_code = True
    node: Node = {"class": recipe.class_name}
    if recipe.field_names and packing.is_new_class(recipe.class_name):
        node["names"] = recipe.field_names
    if recipe.text:
        node["text"] = recipe.text
    if recipe.make is not None:
        node["make"] = packing.pack(recipe.make)
    if recipe.arguments:
        node["arguments"] = packing.pack_all(recipe.arguments)
    packing.remember(value, is_object=True)
    if recipe.items:
        node["items"] = packing.pack_all(recipe.items)
    if recipe.entries:
        node["entries"] = packing.pack_pairs(((key, item) for key, item in recipe.entries), ordered=True)
    if recipe.state is not None:
        node["state"] = packing.pack(recipe.state)
    if recipe.set_state is not None:
        node["set_state"] = packing.pack(recipe.set_state)
    return node


ANY_OBJECT = _Objects()
register(ANY_OBJECT, VerbatimFamily())


class WithoutScratch(Family):
    """Packs a value as any object, with its state passed through `tidy`."""

    name = "object"

    def __init__(self, tidy: Callable[[Any], Any]) -> None:
        self._tidy = tidy

    def pack(self, value: Any, packing: Packing) -> Node:
        return dict(ANY_OBJECT.pack_any(value, packing, self._tidy))


def _without_counters(state: Any) -> Any:
    items = list(state)
    if all(type(counter) is int for counter in items[_TREE_COUNTERS]):
        items[_TREE_COUNTERS] = [0, 0, 0, 0]
    return tuple(items)


PANDAS_OBJECTS = WithoutScratch(lambda state: without_attributes(state, {"_cache"}))
_VECTORIZERS = WithoutScratch(lambda state: without_attributes(state, {"_stop_words_id"}))
_SEARCH_TREES = WithoutScratch(_without_counters)


def _find_in_scikit_learn(kind: type) -> Family | None:
    if kind.__name__.startswith(("KDTree", "BallTree")):
        return _SEARCH_TREES
    return _VECTORIZERS if kind.__name__.endswith("Vectorizer") else None


class _SparseMatrices(Family):
    """Looking at a sparse matrix can sort it, add up its duplicates and note that it has done so."""

    name = "object"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        if not packing.compares:
            return None
        settled = value.copy()
        settled.sum_duplicates()
        return dict(ANY_OBJECT.pack_any(settled, packing, lambda state: without_attributes(state, _SPARSE_FLAGS)))


_SPARSE_MATRICES = _SparseMatrices()

register_library("scipy", lambda kind: _SPARSE_MATRICES if hasattr(kind, "sum_duplicates") else None)
register_library("sklearn", _find_in_scikit_learn)
