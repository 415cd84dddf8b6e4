"""The recipe by which pickle would make an object: taking it from one, and following it to make another."""

from __future__ import annotations

import copyreg
import dataclasses
import functools
from datetime import datetime, time
from enum import Enum
from types import GenericAlias, UnionType
from typing import Any

from queuety import words
from queuety.values.families.code import CannotRestore, Code, dotted, full_name, is_found_at, look_up
from queuety.values.paths import Name
from queuety.values.registry import Packing
from queuety.values.spelling import named

_NEW = copyreg.__newobj__  # type: ignore[attr-defined]
_TEXT_CHARACTERS = 120


@dataclasses.dataclass
class Recipe:
    """How an object is made: `make(*arguments)`, then its items and entries, then its state."""

    class_name: str
    make: Any  # None stands for the class's own `__new__`.
    arguments: list[Any]
    field_names: list[str]  # Those that its class declares, if it is a dataclass or the like.
    text: str = ""
    state: Any = None
    items: list[Any] = dataclasses.field(default_factory=list)
    entries: list[list[Any]] = dataclasses.field(default_factory=list)
    set_state: Any = None

    def field_places(self) -> dict[Name, tuple[Any, Any]]:
        """Where each field lies in the recipe: a list or a dict, and its index or key there."""
        places: dict[Name, tuple[Any, Any]] = {index: (self.items, index) for index in range(len(self.items))}
        for name, entry in named({entry[0]: entry for entry in self.entries}).items():
            places[name] = (entry, 1)
        attributes = _attribute_dicts(self.state)
        for holder in attributes:
            places.update({name: (holder, name) for name in holder})
        if not attributes and self.state is not None:
            if type(self.state) is list and len(self.state) == len(self.field_names):
                places.update({name: (self.state, index) for index, name in enumerate(self.field_names)})
            else:
                places["state"] = (vars(self), "state")
        given = [index for index, argument in enumerate(self.arguments) if not isinstance(argument, Code)]
        if len(given) == len(self.field_names) and self.field_names and self.field_names[0] not in places:
            names = self.field_names
        else:
            names = ["value"] if len(given) == 1 else [f"argument {number}" for number in range(1, len(given) + 1)]
        return {name: (self.arguments, index) for name, index in zip(names, given, strict=True)} | places


# Taking an object apart


def recipe_of(value: Any, reduced: tuple[Any, ...], packing: Packing) -> Recipe:
    padded: tuple[Any, ...] = (*reduced, None, None, None, None)  # The last four of its six parts are optional.
    make, arguments, state, items, entries, set_state = padded[:6]
    kind: type = type(value)
    name = full_name(kind)
    if make is _NEW and arguments[0] is kind and is_found_at(name, kind):
        make, arguments = None, arguments[1:]
    if caches := _cached_properties(kind):
        state = without_attributes(
            state, {cache for cache in caches if _holds(state, cache) and packing.hides_cache(cache)}
        )
    recipe = Recipe(name, make, list(arguments), _declared_fields(kind), state=state, set_state=set_state)
    recipe.items = list(items or ())
    recipe.entries = [list(entry) for entry in entries or ()]
    if isinstance(value, Enum):
        recipe.text = f"{kind.__name__}.{value.name}"
    elif isinstance(value, datetime | time) or _is_pandas_period(kind):  # Its arguments are packed bytes, or a count.
        recipe.text = f"{kind.__name__}({value})"
    elif kind in (GenericAlias, UnionType):  # A type alias reads best as it is written.
        recipe.text = words.storable(repr(value).replace("typing.", ""))
    elif state is None and not recipe.field_names and items is None and entries is None and _are_simple(arguments):
        text = words.storable(repr(value))
        if len(text) <= _TEXT_CHARACTERS and " at 0x" not in text:
            recipe.text = text if kind.__name__ in text else f"{kind.__name__}({text})"
    return recipe


def _is_pandas_period(kind: type) -> bool:
    return kind.__name__ == "Period" and kind.__module__.startswith("pandas")


def _are_simple(arguments: tuple[Any, ...]) -> bool:
    """Whether there are some, and an object made of only these is likely to have a short `repr`."""
    return bool(arguments) and all(isinstance(each, int | float | type | None) or _is_short(each) for each in arguments)


def _is_short(argument: Any) -> bool:
    return isinstance(argument, str | bytes) and len(argument) <= _TEXT_CHARACTERS


@functools.lru_cache(maxsize=1024)
def _declared_fields(kind: type) -> list[str]:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    if attributes := getattr(kind, "__attrs_attrs__", None):
        return [attribute.name for attribute in attributes]
    if issubclass(kind, tuple):
        return list(getattr(kind, "_fields", ()))
    return list(getattr(kind, "__pydantic_fields__", None) or getattr(kind, "__struct_fields__", ()))


@functools.lru_cache(maxsize=1024)
def _cached_properties(kind: type) -> list[str]:
    attributes = [pair for base in kind.__mro__ for pair in vars(base).items()]
    return [name for name, attribute in attributes if type(attribute).__name__ == "cached_property"]


def _attribute_dicts(state: Any) -> list[dict[str, Any]]:
    """The dicts in which a state holds the object's attributes."""
    if type(state) is tuple and len(state) == 2 and type(state[1]) is dict:  # Its `__dict__`, then its slots.
        candidates = list(state)
    elif type(state) is dict and "__dict__" in state:  # A pydantic model.
        candidates = [state["__dict__"], state.get("__pydantic_extra__"), state.get("__pydantic_private__")]
    else:
        candidates = [state]
    return [each for each in candidates if type(each) is dict and all(type(name) is str for name in each)]


def _holds(state: Any, name: str) -> bool:
    return any(name in attributes for attributes in _attribute_dicts(state))


def without_blanks(state: Any, packing: Packing) -> Any:
    """A state to compare, in which it makes no difference whether an object has yet made its empty private dicts.

    Such an attribute counts as a cache, so a change to it is kept though it is no write.
    """
    blanks = set()
    for attributes in _attribute_dicts(state):
        for name, member in attributes.items():
            if name.startswith("_") and _is_blank(member):
                packing.hides_cache(f"{name}={member}")
                blanks.add(name)
    state = without_attributes(state, blanks)
    while type(state) is tuple and state and _is_blank(state[-1]):
        state = state[:-1]
    return None if _is_blank(state) else state


def _is_blank(member: Any) -> bool:
    return member is None or (type(member) is dict and not member)


def without_attributes(state: Any, names: set[str]) -> Any:
    """A copy of a state that lacks these attributes."""
    if names and type(state) is tuple:
        return tuple(without_attributes(part, names) for part in state)
    if not names or type(state) is not dict:
        return state
    if "__dict__" in state:
        return {**state, "__dict__": without_attributes(state["__dict__"], names)}
    return {name: member for name, member in state.items() if name not in names}


# Putting it together again


def make_object(recipe: Recipe) -> Any:
    kind = look_up(recipe.class_name) if recipe.make is None else None
    try:
        if kind is not None:
            return _new(kind, recipe.arguments)
        try:
            return recipe.make(*recipe.arguments)
        except Exception:
            # pickle gives up on an exception whose `__init__` does not take the arguments that it passed on.
            if not (isinstance(recipe.make, type) and issubclass(recipe.make, BaseException)):
                raise
            return _new(recipe.make, recipe.arguments)
    except Exception as error:
        raise _changed(recipe, f"making one raised {error!r}") from error


def _new(kind: Any, arguments: list[Any]) -> Any:
    value = kind.__new__(kind, *arguments)
    if isinstance(value, BaseException) and not value.args:  # An `OSError` leaves this to its `__init__`.
        value.args = tuple(arguments)
    return value


def fill_object(value: Any, recipe: Recipe) -> None:
    kind: type = type(value)
    today = _declared_fields(kind)
    if today != recipe.field_names and not _still_fits(value, recipe, today):
        recorded = words.listing(recipe.field_names) or "none"
        raise _changed(recipe, f"its fields were {recorded}, and are now {words.listing(today) or 'none'}")
    try:
        if recipe.items and hasattr(value, "extend"):
            value.extend(recipe.items)
        else:
            for item in recipe.items:
                value.append(item)
        for key, item in recipe.entries:
            value[key] = item
        if recipe.state is not None:
            _set_state(value, recipe)
    except Exception as error:
        raise _changed(recipe, f"filling one in raised {error!r}") from error


def _still_fits(value: Any, recipe: Recipe, today: list[str]) -> bool:
    """Fields that are stored by name may have been reordered, or joined by ones with a default on the class."""
    if not _attribute_dicts(recipe.state) or not set(recipe.field_names) <= set(today):
        return False
    return all(name in recipe.field_names or hasattr(value, name) for name in today)


def _set_state(value: Any, recipe: Recipe) -> None:
    state = recipe.state
    if recipe.set_state is not None:
        recipe.set_state(value, state)
    elif hasattr(type(value), "__setstate__"):
        value.__setstate__(state)
    else:
        attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
        if attributes:
            vars(value).update(attributes)
        for name, member in (slots or {}).items():
            setattr(value, name, member)


def _changed(recipe: Recipe, how: str) -> CannotRestore:
    name = dotted(recipe.class_name)
    return CannotRestore(
        f"the class {name} does not take the recorded object: {how}. If it has changed, change it back"
    )
