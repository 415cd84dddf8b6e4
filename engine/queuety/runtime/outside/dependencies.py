"""What a workflow's step depends on in its process, found from the live objects.

That is what reading the source cannot tell: the values of globals, and the code that a value holds.
"""

from __future__ import annotations

import dis
import gc
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import suppress
from functools import cached_property, partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from queuety import values
from queuety.runtime.code.identity import code_digest, codes_in
from queuety.runtime.code.module import MUTATORS, fingerprint
from queuety.runtime.outside.hidden_state import Slot, is_definition, is_users, own_slots, slots_inside, words_of
from queuety.runtime.outside.reach import functions_of, reach_of
from queuety.values import identity_of

_ENVIRONMENT_NAMES = frozenset({"environ", "getenv"})
_OUR_PACKAGES = ("queuety.", "queuety_tui.")  # In an editable install, their files look like the user's.


class Dependencies:
    """The user's functions that some values lead to, with the names, the strings and the modules in their code.

    `holders` has the labels of those of the `held` values that they lead to.
    """

    def __init__(self, roots: Iterable[Any], held: HeldValues | None = None) -> None:
        self.holders: set[str] = set()
        self._labels = held.labels if held else {}
        self.functions: list[FunctionType] = []
        self.names: set[str] = set()
        self.texts: set[str] = set()
        self.modules: dict[str, ModuleType] = {}
        self._met: dict[int, Any] = {}
        self._met_code: set[int] = set()
        self._classes: dict[str, list[type]] = {}  # The user's, in each module.
        pending = list(roots)
        while pending:
            self._follow(pending)
            pending = [each for each in self._named_values() if id(each) not in self._met]

    def slots(self, held: HeldValues) -> dict[str, Slot]:
        """The slots that the code can name, with those that the handlers hold."""
        slots = own_slots(self.modules.values(), globals_of_main=True) | held.slots()
        return {name: slot for name, slot in slots.items() if self.can_name(name) and held.is_data(slot.value)}

    def can_name(self, slot: str) -> bool:
        return not self.names.isdisjoint(words_of(slot))

    def names_that_may_change(self) -> set[str]:
        """The names that the code assigns, and all those in a function that adds to anything."""
        names: set[str] = set()
        for function in self.functions:
            for code in (function.__code__, *codes_in(function.__code__)):
                instructions = list(dis.get_instructions(code))
                names.update(each.argval for each in instructions if each.opname in ("STORE_GLOBAL", "STORE_ATTR"))
                if MUTATORS.intersection(code.co_names) or any(each.opname == "STORE_SUBSCR" for each in instructions):
                    names.update(code.co_names, [code.co_name])
        return names

    @cached_property
    def reads_standard_input(self) -> bool:
        if id(sys.stdin) in self._met:
            return True
        codes = (code for function in self.functions for code in (function.__code__, *codes_in(function.__code__)))
        for code in codes if self.names & {"stdin", "input"} else ():
            loaded = {each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"}
            if loaded & {"input", "fileinput"} or {"sys", "stdin"} <= set(code.co_names):
                return True
        return False

    def digests(self, held: HeldValues) -> dict[str, str]:
        """A keyed digest of each function, slot and environment variable."""
        found = {name: fingerprint(_text_of(slot.value)) for name, slot in self.slots(held).items()}
        codes: dict[str, set[str]] = {}
        for function in self.functions:
            codes.setdefault(function.__code__.co_qualname, set()).add(code_digest(function.__code__))
        found |= {f"{name}()": fingerprint(" ".join(sorted(each)).encode()) for name, each in codes.items()}
        for name in self.texts if self.names & _ENVIRONMENT_NAMES else ():
            if name.isidentifier() and name.isupper():
                found[f"${name}"] = fingerprint(ascii(os.environ.get(name)).encode())
        return found

    def _follow(self, pending: list[Any]) -> None:
        for value in pending:  # The list grows as closures are found.
            if id(value) in self._met or _is_ours(value):
                self._met[id(value)] = value
                continue
            self._met[id(value)] = value
            if type(value) is FunctionType and "_adapts" in vars(value):
                pending.append(vars(value)["_adapts"])
            reach = reach_of(value)
            reached = {*map(identity_of, [value, *reach.definitions]), *(self._labels.keys() & reach.objects.keys())}
            self.holders.update(self._labels[each] for each in reached if each in self._labels)
            for definition in [value] * is_definition(value) + reach.definitions:
                if str(getattr(definition, "__module__", "")).startswith(_OUR_PACKAGES):
                    continue
                if isinstance(definition, ModuleType):
                    self._add_module(definition)
                    continue
                if isinstance(definition, type) and is_users(definition):
                    self.names.update(base.__name__ for base in definition.__mro__)
                    self._add_module(sys.modules.get(definition.__module__))
                    pending += [each for each in vars(definition).values() if type(each) in (dict, list, tuple)]
                for function in functions_of(definition, self._met_code):
                    self._add_function(function)
                    pending += [*gc.get_referents(*function.__closure__ or ()), *(function.__defaults__ or ())]

    def _add_function(self, function: FunctionType) -> None:
        self.functions.append(function)
        if label := self._labels.get(identity_of(function)):
            self.holders.add(label)
        self.names.update(function.__code__.co_qualname.split(".")[-1:], function.__code__.co_freevars)
        self._add_module(sys.modules.get(function.__globals__.get("__name__", "")))
        for code in (function.__code__, *codes_in(function.__code__)):
            self.names.update(code.co_names)
            self.texts.update(constant for constant in code.co_consts if isinstance(constant, str))

    def _add_module(self, module: ModuleType | None) -> None:
        if isinstance(module, ModuleType) and is_users(module) and not f"{module.__name__}.".startswith(_OUR_PACKAGES):
            self.modules[module.__name__] = module

    def _named_values(self) -> Iterator[Any]:
        """What the names stand for. An object from the state may be of any class that has a method of such a name."""
        for name in self.names & sys.modules.keys():
            self._add_module(sys.modules[name])
        for name, module in list(self.modules.items()):
            if name not in self._classes:
                classes = [each for each in list(vars(module).values()) if isinstance(each, type)]
                self._classes[name] = list(filter(is_users, classes))
            for members in map(vars, [module, *self._classes[name]]):
                yield from (members[each] for each in self.names & members.keys() if not each.startswith("__"))


class HeldValues:
    """The values that handlers carry: the attributes of bound objects, closures, and partials' arguments."""

    def __init__(self, targets: Sequence[Any]) -> None:
        self.objects: dict[str, Any] = {}  # Each must stay the very object, so its attributes are the slots.
        self._others: dict[str, Any] = {}
        self.labels: dict[int, str] = {}  # By the identity of each holder.
        self._counts: Counter[str] = Counter()
        self._met: set[int] = set()
        for target in targets:
            self._add(target)

    def slots(self, labels: Set[str] | None = None) -> dict[str, Slot]:
        """The slots of the holders that have these labels, or of all."""
        slots = {}
        for label in self.labels.values() if labels is None else sorted(labels):
            if (owner := self.objects.get(label)) is not None:
                for name, value in list(vars(owner).items()):
                    slots[f"{label}:{name}"] = Slot(value, partial(vars(owner).__setitem__, name))
            elif isinstance(holder := self._others.get(label), partial):
                arguments: list[tuple[int | str, Any]] = [*enumerate(holder.args), *holder.keywords.items()]
                for place, value in arguments:
                    function = getattr(holder.func, "__name__", "__call__")
                    slots[f"{label}:{function}.{place}"] = Slot(value, partial(_put_argument, holder, place))
            elif holder is not None:
                slots.update(slots_inside(f"{label}:{holder.__name__}", holder))
        return slots

    def is_data(self, value: Any) -> bool:
        return not (id(value) in self._met or _is_ours(value) or is_definition(value) or type(value) is MethodType)

    def _add(self, target: Any) -> None:
        if id(target) in self._met:
            return
        self._met.add(id(target))
        if type(target) is MethodType:
            self._add(target.__self__)
        elif type(target) is FunctionType and "_adapts" in vars(target):
            self._add(vars(target)["_adapts"])
        elif isinstance(target, partial):
            self._label(self._others, target, "partial")
            self._add(target.func)
        elif is_definition(target):
            if "<" in getattr(getattr(target, "__code__", target), "co_qualname", getattr(target, "__qualname__", "")):
                self._label(self._others, target, target.__name__)  # No module has it, so nothing else finds it.
        elif hasattr(target, "__dict__") and is_users(type(target)):
            self._label(self.objects, target, type(target).__name__)
            self._add(type(target))
        else:
            self._met.remove(id(target))

    def _label(self, place: dict[str, Any], holder: Any, name: str) -> None:
        """Holders of one name are counted in the order of their steps."""
        self._counts[name] += 1
        label = self.labels[identity_of(holder)] = f"<{name} {self._counts[name]}>"
        place[label] = holder


def _put_argument(function: partial[Any], place: int | str, value: Any) -> None:
    if isinstance(place, str):
        function.keywords[place] = value
    else:
        arguments = (*function.args[:place], value, *function.args[place + 1 :])
        function.__setstate__((function.func, arguments, function.keywords, vars(function)))  # type: ignore[attr-defined]


def _is_ours(value: Any) -> bool:
    """A workflow or a run leads to every step, and is no step's input."""
    return str(type(value).__module__).startswith(_OUR_PACKAGES)


def _text_of(value: Any) -> bytes:
    with suppress(Exception):
        return values.canonical_in_order(value)
    return values.observe(value, compares=True).encoded.text  # It holds a connection or a lambda, say.
