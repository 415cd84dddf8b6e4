"""What a handler is, as digests: its code, the values bound to it, and the user's code that it names.

The digests are keyed with the user's secret, so a recording gives away nothing of an argument.
"""

from __future__ import annotations

import functools
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from queuety import values
from queuety.recording import make_user_key, user_key
from queuety.records import Work
from queuety.runtime.code.index import CodeIndex
from queuety.runtime.failures import is_users_file

_SCALARS = frozenset({str, int, float, bool, bytes, complex, type(None)})
_MOST_ITEMS = 100  # A longer collection is data, and is not searched for functions and connections.
_MOST_DEPTH = 8
_MOST_PARTS = 2000  # Once a handler has this many, each further collection is data too.


class Identifier:
    """Makes the digests of one definition's handlers, which share most of their code."""

    def __init__(self) -> None:
        make_user_key()
        self._key = user_key()
        self._index_of = functools.cache(lambda file: CodeIndex(file, {}))
        self._helpers: dict[tuple[CodeType, int], str] = {}
        # The two digests of some functions' code, with the functions so that the ids stay their own.
        self._code: dict[tuple[tuple[int, int], ...], tuple[str, str, list[FunctionType]]] = {}
        self._data: dict[int, tuple[object, str]] = {}  # By id, with the object so that the id stays its own.
        # Digests can be compared only if this is equal. Bytecode changes from one Python to the next.
        self.stamp = self.digest([sys.implementation.cache_tag]) if self._key else ""

    def digest(self, parts: list[str]) -> str:
        if not parts:
            return ""
        text = "\0".join(parts).encode(errors="backslashreplace")
        return hashlib.blake2b(text, digest_size=8, key=self._key).hexdigest()

    def work(self, bound: Bound) -> Work:
        key = tuple([(id(function.__code__), id(function.__globals__)) for function in bound.functions])
        if key not in self._code:
            own = [code_digest(function.__code__) for function in bound.functions]
            helpers = [self._helpers_of(function) for function in bound.functions]
            self._code[key] = (self.digest(own[:1]), self.digest(helpers + own[1:]), bound.functions)
        code, helpers_digest, _ = self._code[key]
        return Work(code, bound.arguments, bound.contents, helpers_digest)

    def data(self, value: object) -> str:
        """A digest of any value. For one that cannot be stored, such as a connection, its type must do."""
        if id(value) not in self._data:
            try:
                text = hashlib.blake2b(values.canonical(value)).hexdigest()
            except Exception:
                text = type(value).__qualname__
            self._data[id(value)] = (value, text)
        return self._data[id(value)][1]

    def _helpers_of(self, function: FunctionType) -> str:
        key = (function.__code__, id(function.__globals__))
        if key not in self._helpers:
            file = function.__code__.co_filename
            helpers = self._index_of(Path(file)).helpers(function.__code__) if is_users_file(file) else []
            self._helpers[key] = self.digest(_named_code(function) if helpers is None else helpers)
        return self._helpers[key]


class Bound:
    """The values that a handler carries, as they were when this was made, and the functions that it is made of.

    `arguments` covers its name and the values that cannot change. `contents` covers what its lists, dicts
    and objects hold, which a run may add to.
    """

    def __init__(self, target: object, identifier: Identifier | None = None) -> None:
        self.functions: list[FunctionType] = []  # The handler's own comes first.
        self.carries_values = False
        self._identifier = identifier
        self._seen: set[int] = set()
        arguments: list[str] = []
        self._contents: list[str] = []
        self._add(target, arguments, 0)
        self.arguments = identifier.digest(arguments) if identifier else ""
        self.contents = identifier.digest(self._contents) if identifier else ""
        self._identifier = None
        self._contents.clear()
        self._seen.clear()

    def _add(self, value: Any, parts: list[str], depth: int) -> None:
        kind = type(value)
        if kind in _SCALARS:
            self.carries_values = True
            parts.append(hex(value) if kind is int else repr(value))
        elif kind is tuple and len(value) <= _MOST_ITEMS and depth <= _MOST_DEPTH:
            self._add_named(enumerate(value), parts, depth)
        elif id(value) in self._seen or depth > _MOST_DEPTH:
            parts.append(kind.__qualname__)
        else:
            self._seen.add(id(value))
            self._add_object(value, parts, depth)

    def _add_object(self, value: Any, parts: list[str], depth: int) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._add_function(value, parts, depth)
        elif kind is MethodType:
            self._add(value.__func__, parts, depth)
            self._add(value.__self__, parts, depth + 1)
        elif issubclass(kind, functools.partial):
            self._add(value.func, parts, depth)
            self._add_named([*enumerate(value.args), *sorted(value.keywords.items())], parts, depth)
        elif issubclass(kind, type | ModuleType):
            parts.append(value.__name__)
            if issubclass(kind, type):
                self.functions += _methods(value)
        elif kind in (list, dict, set) and not value:
            parts.append(kind.__name__)
        elif kind in (list, dict) and len(value) <= _MOST_ITEMS and len(self._contents) < _MOST_PARTS:
            parts.append(kind.__name__)
            self._add_named(value.items() if kind is dict else enumerate(value), self._contents, depth)
        elif (methods := _methods(kind)) and hasattr(value, "__dict__") and kind.__base__ is object:
            parts.append(kind.__qualname__)
            self.functions += methods
            self._add_named(vars(value).items(), self._contents, depth)
        else:
            self.carries_values = True
            self.functions += _methods(kind)
            parts.append(kind.__name__)
            if self._identifier:
                self._contents.append(self._identifier.data(value))
            if callable(value) and (wrapped := inspect.getattr_static(value, "__wrapped__", None)):
                self._add(wrapped, parts, depth + 1)

    def _add_function(self, function: FunctionType, parts: list[str], depth: int) -> None:
        if "_adapts" in function.__dict__:  # Made by `queuety.step`.
            self._add(function.__dict__["_adapts"], parts, depth)
            parts.append(repr(function.__dict__["_output"]))
            return
        code = function.__code__
        if function.__name__ != "<lambda>":
            parts.append(function.__name__)
        elif self.functions:  # A lambda that is an argument has only its code to be known by.
            parts.append(code_digest(code))
        self.functions.append(function)
        if function.__defaults__:
            self._add_named(enumerate(function.__defaults__), parts, depth)
        if function.__kwdefaults__:
            self._add_named(function.__kwdefaults__.items(), parts, depth)
        for place, cell in enumerate(function.__closure__ or ()):
            try:
                member = cell.cell_contents
            except ValueError:  # The variable has no value yet.
                continue
            parts.append(f"{code.co_freevars[place]}=")
            self._add(member, parts, depth + 1)

    def _add_named(self, members: Iterable[tuple[object, object]], parts: list[str], depth: int) -> None:
        for name, member in list(members):
            if type(name) in (str, int):
                parts.append(f"{name}=")
            else:
                self._add(name, parts, depth + 1)
            self._add(member, parts, depth + 1)


def _methods(kind: type) -> list[FunctionType]:
    """The functions that the user wrote for a class, beginning with the one that a step would call."""
    found: dict[str, FunctionType] = {}
    for base in reversed(kind.__mro__[:-1]):
        for name, member in vars(base).items():
            function = member
            if type(member) in (staticmethod, classmethod):
                function = member.__func__
            elif type(member) is property:
                function = member.fget
            if type(function) is FunctionType and is_users_file(function.__code__.co_filename):
                found[name] = function
    return [found[name] for name in sorted(found, key=lambda name: (name != "handle", name != "__call__", name))]


@functools.lru_cache(maxsize=1024)
def code_digest(code: CodeType) -> str:
    """A digest that leaves out comments, line numbers and the function's name. It is not keyed, so never store it."""
    parts = (code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames[: code.co_argcount])
    return hashlib.blake2b(repr((parts, [*map(_constant_text, code.co_consts)])).encode()).hexdigest()


def _constant_text(value: object) -> str:
    if isinstance(value, CodeType):
        return code_digest(value)
    if isinstance(value, frozenset):  # Its order changes from process to process.
        return ascii(sorted(map(_constant_text, value)))
    return hex(value) if type(value) is int else ascii(value)


def _named_code(function: FunctionType) -> list[str]:
    """The functions and constants that a function names, for one that is in no file, as in a notebook."""
    found = []
    functions = [function]
    for current in functions:  # The list grows as functions are found.
        names = {name for code in (current.__code__, *codes_in(current.__code__)) for name in code.co_names}
        for name in sorted(names & current.__globals__.keys()):
            value = current.__globals__[name]
            if type(value) in _SCALARS and name.isupper():
                found.append(f"{name} {_constant_text(value)}")
            for each in Bound(value).functions if callable(value) or _methods(type(value)) else ():
                if each not in functions and is_users_file(each.__code__.co_filename):
                    functions.append(each)
                    found.append(f"{name} {code_digest(each.__code__)}")
    return found


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """The code of every function and class in some code, at any depth."""
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from codes_in(constant)
