"""What an expression's names mean: a key first, then the script's global, a builtin, and a standard module."""

from __future__ import annotations

import builtins
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import ModuleType
from typing import Any

import orjson

from queuety import QueuetyError, values
from queuety.values import Encoded, Form, Purpose
from queuety_tui.asking.expression import PLAIN_TYPES, SHORT_NAMES, Expression
from queuety_tui.asking.messages import Keys, Message, Missing, Parcel, Question, Want

Fetch = Callable[[Want], Message]

_NOTHING: Any = object()
_JOKES = ("antigravity", "this")  # Importing these does something.


class AbsentKey(KeyError):
    def __init__(self, key: str, missing: Missing) -> None:
        super().__init__(key)
        self.key = key
        self.missing = missing


class Namespace:
    """`variables` is what the expression runs in. `script` is the workflow file's module, if there is one."""

    def __init__(self, expression: Expression, question: Question, fetch: Fetch, script: ModuleType | None) -> None:
        self.originals: list[Encoded] = []  # What has been built so far.
        self.uses_script = False
        self.absent: dict[str, Missing] = {}
        self._expression = expression
        self._question = question
        self._script = script
        self.state = _State(self, fetch, is_before=False)
        self.variables: dict[str, Any] = {"state": self.state, "before": _State(self, fetch, is_before=True)}

    def fill(self) -> None:
        """Give each name its value. One that has none is left out, since the expression may never come to it."""
        for name in sorted(self._expression.names):
            entry = self._question.named.get(name)
            if isinstance(entry, Parcel):
                self.variables[name] = self.build(name, entry)
            elif name not in self.variables:
                outer = self._outer(name)
                if entry and not self._is_used_as_code(name, outer):
                    self.absent[name] = entry
                elif outer is not _NOTHING and self._can_mean(name, outer):
                    self.variables[name] = outer
        hidden = self._expression.names - self.variables.keys()
        self.variables["__builtins__"] = {name: each for name, each in vars(builtins).items() if name not in hidden}

    def unknown(self) -> list[str]:
        return sorted(self._expression.free - self.variables.keys() - self.absent.keys())

    def visible(self) -> list[str]:
        """Every name that could be typed."""
        return [*self.state, "state", "before", *(dir(self._script) if self._script else ()), *vars(builtins)]

    def build(self, key: str, parcel: Parcel) -> Any:
        """A fresh copy of a stored value."""
        items = []
        for part in parcel.parts:
            if part.form is Form.JSON:
                items.append(orjson.loads(part.text))
                continue
            purpose = Purpose.LOAD
            if self._question.restores:  # Only objects have a seal, so nothing else may name code.
                purpose = Purpose.RESTORE if part.form is Form.OBJECTS else Purpose.BUILD
            self.originals.append(Encoded(part.text, len(part.text), part.form))
            try:
                items.append(values.decode(part.text, purpose, parcel.chunks.__getitem__))
            except values.CannotRestore as error:
                raise QueuetyError(f"The recorded {key!r} cannot be restored: {error}.") from None
        return items if parcel.is_list else items[0]

    def _outer(self, name: str) -> Any:
        """What a name means outside the state."""
        value = getattr(self._script, name, _NOTHING) if self._script else _NOTHING
        if value is not _NOTHING:
            self.uses_script = self.uses_script or not _is_constant(value)
            return value
        if name in vars(builtins):
            return vars(builtins)[name]
        attribute = self._expression.attributes.get(name, "__name__" if self._question.goal == "names" else None)
        if attribute and name not in _JOKES and (name in sys.stdlib_module_names or name in SHORT_NAMES):
            with suppress(ImportError):
                module = importlib.import_module(SHORT_NAMES.get(name, name))
                if not hasattr(module, attribute):
                    importlib.import_module(f"{module.__name__}.{attribute}")
                return module
        return _NOTHING

    def _can_mean(self, name: str, outer: Any) -> bool:
        """A condition may wait for a key that is named like a function or a module, as `sum` and `time` are."""
        if self._question.goal != "truth" or not (callable(outer) or isinstance(outer, ModuleType)):
            return True
        is_own_class = isinstance(outer, type) and outer.__module__ != "builtins"
        return is_own_class or any(outer is kind for kind in PLAIN_TYPES) or self._is_used_as_code(name, outer)

    def _is_used_as_code(self, name: str, outer: Any) -> bool:
        expression = self._expression
        if callable(outer) and (name in expression.called or name in expression.passed):
            return True
        attribute = expression.attributes.get(name)
        return attribute is not None and isinstance(outer, type | ModuleType) and hasattr(outer, attribute)


def _is_constant(value: Any) -> bool:
    """Whether a global stays as it is for as long as its name is not bound again."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] in (*sys.stdlib_module_names, *SHORT_NAMES.values())
    return value is None or type(value) in (int, float, bool, str, bytes)


class _State(Mapping[str, Any]):
    """`state` or `before`. A key can also be read as an attribute, and is built when it is first asked for."""

    def __init__(self, namespace: Namespace, fetch: Fetch, *, is_before: bool) -> None:
        self.__namespace = namespace
        self.__fetch = fetch
        self.__is_before = is_before
        self.__built: dict[str, Any] = {}
        self.__keys: dict[str, None] | None = None

    def __getitem__(self, key: str) -> Any:
        if not isinstance(key, str):
            raise KeyError(key)
        if key not in self.__built:
            entry = self.__fetch(Want(self.__is_before, key))
            if isinstance(entry, Missing):
                raise AbsentKey(key, entry)
            assert isinstance(entry, Parcel)
            self.__built[key] = self.__namespace.build(key, entry)
        return self.__built[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __contains__(self, key: object) -> bool:
        return key in self.__names()

    def __iter__(self) -> Iterator[str]:
        return iter(self.__names())

    def __len__(self) -> int:
        return len(self.__names())

    def __dir__(self) -> list[str]:
        return list(self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def __names(self) -> dict[str, None]:
        if self.__keys is None:
            keys = self.__fetch(Want(self.__is_before, None))
            assert isinstance(keys, Keys)
            self.__keys = dict.fromkeys(keys.names)
        return self.__keys
