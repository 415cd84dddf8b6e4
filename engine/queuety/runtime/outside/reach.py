"""What a live value leads to: the objects that it holds, and the names that its functions mention."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from logging import Logger
from types import (
    BuiltinMethodType,
    CodeType,
    FrameType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    NoneType,
    TracebackType,
)
from typing import Any, Literal

from queuety.runtime.code.identity import codes_in
from queuety.runtime.failures import is_users_file
from queuety.runtime.outside.hidden_state import is_users
from queuety.values import identity_of, is_figure, is_unnamed_code

# Only an "object" or a "leaf" can change, so only those matter when two values both hold them.
_Role = Literal["atom", "definition", "wrapper", "object", "leaf"]

_ATOMS = (NoneType, FrameType, TracebackType, Logger, type(...), type(NotImplemented), property)
_WRAPPERS = (tuple, frozenset, MethodType, BuiltinMethodType, MappingProxyType, classmethod, staticmethod)
_TABLES = frozenset({"DataFrame", "Series", "LazyFrame", "Table", "Index", "RangeIndex", "MultiIndex"})


@dataclass
class Reach:
    objects: dict[int, Any] = field(default_factory=dict)  # Those that can change, by `identity_of`.
    table_memory: set[int] = field(default_factory=set)  # Likewise, the arrays that hold pandas tables' columns.
    definitions: list[Any] = field(default_factory=list)  # The user's own functions, classes and modules.

    def is_view_of(self, other: Reach) -> bool:
        """Whether a write to one shows in the other, through a pandas table's memory. From 3.0, pandas copies first."""
        if not (self.table_memory or other.table_memory):
            return False
        if self.table_memory & other.objects.keys() or other.table_memory & self.objects.keys():
            return True
        return int(sys.modules["pandas"].__version__.partition(".")[0]) < 3 and bool(
            self.table_memory & other.table_memory
        )


def reach_of(value: Any) -> Reach:
    """The walk takes a level at a time, so that the strings and numbers in it cost no line of Python."""
    reach = Reach()
    met: dict[int, Any] = {}
    level = [value]
    while level:
        try:
            roles = {kind: role for kind in set(map(type, level)) if (role := _role_of(kind)) != "atom"}
        except TypeError:  # A metaclass has made some class unhashable.
            break
        parts = list(compress(level, map(roles.__contains__, map(type, level))))
        new = dict(zip(map(identity_of, parts), parts, strict=True))
        for identity in new.keys() & met.keys():
            del new[identity]
        met |= new
        level = []
        for role in dict.fromkeys(roles.values()):
            found = {identity: part for identity, part in new.items() if roles[type(part)] == role}
            if role in ("object", "leaf"):
                reach.objects |= found
            if role in ("object", "wrapper"):
                level += gc.get_referents(*found.values())
            else:
                follow = _note_definition if role == "definition" else _owners_of
                level += (inner for part in found.values() for inner in follow(part, reach))
    return reach


def groups_of(reaches: Mapping[str, Reach]) -> list[frozenset[str]]:
    """Sort names into groups whose values share objects, directly or through another name's."""
    group_of = {name: {name} for name in reaches}
    holders: dict[int, str] = {}
    with_tables = [name for name, reach in reaches.items() if reach.table_memory]
    for name, reach in reaches.items():
        partners = {holders[identity] for identity in holders.keys() & reach.objects.keys()}
        partners.update(other for other in with_tables if reach.is_view_of(reaches[other]))
        holders.update(dict.fromkeys(reach.objects, name))
        for partner in partners:
            smaller, larger = sorted((group_of[name], group_of[partner]), key=len)
            if smaller is not larger:
                larger |= smaller
                group_of.update(dict.fromkeys(smaller, larger))
    return [frozenset(group) for group in {id(group): group for group in group_of.values()}.values()]


def memory_owner(array: Any) -> Any:
    """The NumPy array whose memory this one is a view of, or itself."""
    while isinstance(array.base, sys.modules["numpy"].ndarray):
        array = array.base
    return array


@lru_cache(4096)
def _role_of(kind: type) -> _Role:
    if issubclass(kind, _ATOMS):
        return "atom"
    if issubclass(kind, ModuleType | type | FunctionType):
        return "definition"
    if issubclass(kind, _WRAPPERS):
        return "wrapper"
    package = str(kind.__module__).partition(".")[0]
    if package in ("pandas", "polars", "pyarrow") and kind.__name__ in _TABLES:
        return "leaf"
    if package in ("matplotlib", "mpl_toolkits") or any(base.__name__ == "ndarray" for base in kind.__mro__):
        return "leaf"
    is_hashed_by_value = kind.__hash__ is not None and kind.__hash__ is not object.__hash__
    return "atom" if is_hashed_by_value and not is_users(kind) else "object"


def _note_definition(definition: Any, reach: Reach) -> list[Any]:
    """Return what a function that has no name carries with it. A named one's defaults and closure are slots."""
    if not is_users(definition):
        return []
    reach.definitions.append(definition)
    if type(definition) is FunctionType and is_unnamed_code(definition):
        return [definition.__closure__, definition.__defaults__]
    return []


def _owners_of(leaf: Any, reach: Reach) -> list[Any]:
    """Return the figure of a part of a plot, or the array of a view."""
    if is_figure(leaf):
        return [leaf.figure]
    kind = type(leaf)
    if hasattr(kind, "base") and hasattr(kind, "strides"):
        return [memory_owner(leaf)]
    if kind.__module__.startswith("pandas"):
        blocks = getattr(vars(leaf).get("_mgr"), "blocks", ())
        arrays = (block.values for block in blocks if type(block.values).__name__ == "ndarray")
        reach.table_memory.update(identity_of(memory_owner(array)) for array in arrays)
    return []


def code_of(definition: Any, met: set[int]) -> Iterator[CodeType]:
    """The user's code that using a function or a class can run, as far as it holds that code itself."""
    for function in functions_of(definition, met):
        yield function.__code__
        yield from codes_in(function.__code__)


def functions_of(definition: Any, met: set[int]) -> Iterator[FunctionType]:
    """The user's functions that a function or a class holds, itself included."""
    if id(definition) in met:
        return
    met.add(id(definition))
    inner: list[Any] = []
    if isinstance(definition, type):
        inner = [member for base in definition.__mro__ if is_users(base) for member in vars(base).values()]
    elif isinstance(definition, property):
        inner = [definition.fget, definition.fset]
    elif type(definition) is FunctionType:
        if is_users_file(definition.__code__.co_filename):
            yield definition
        inner = [*gc.get_referents(*(definition.__closure__ or ())), *vars(definition).get("registry", {}).values()]
    elif callable(definition) or hasattr(type(definition), "__get__"):  # A decorator's wrapper holds its function.
        inner = [*gc.get_referents(definition), *getattr(definition, "__dict__", {}).values()]
        inner = [each for each in inner if type(each) is FunctionType]
    for each in inner:
        yield from functions_of(each, met)
