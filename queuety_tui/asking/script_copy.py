"""The script's globals in a helper that is not a fork of the worker. Each is copied when it is first used.

cloudpickle would send a function with every global that it names, and a class with those of all its methods, so one
open connection would spoil them all. Here the script's functions travel alone, and look their globals up as they run.
"""

import functools
import io
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NewType

import cloudpickle

from queuety import QueuetyError

_CACHED_FUNCTION = type(functools.cache(len))
_FUNCTION_ATTRIBUTES = ("__name__", "__qualname__", "__doc__", "__defaults__", "__kwdefaults__", "__dict__")

# In the worker


def copy_global(variables: dict[str, Any], name: str) -> bytes:
    file = io.BytesIO()
    _Pickler(file, variables).dump(variables[name])
    return file.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, variables: dict[str, Any]) -> None:
        super().__init__(file)
        self._variables = variables

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__globals__ is self._variables:
            # The rest comes as its state, since a closure or a default may lead back to the function.
            return _make_function, (value.__code__,), _function_state(value), None, None, _fill_function
        # These two would be sent as their names in the script, which is what the helper is asking about.
        if isinstance(value, _CACHED_FUNCTION) and value.__module__ == "__main__":
            return _make_cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, NewType) and value.__module__ == "__main__":
            return NewType, (value.__name__, value.__supertype__)
        if type(value) is functools.cached_property:  # On Python 3.11 it holds a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        return super().reducer_override(value)


def _function_state(function: FunctionType) -> tuple[dict[str, Any], dict[int, Any], list[ModuleType]]:
    """Return its attributes, its closure's values by position, and the submodules that it may reach by attribute."""
    attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
    closure = {}
    for position, cell in enumerate(function.__closure__ or ()):
        with suppress(ValueError):  # The cell is empty.
            closure[position] = cell.cell_contents
    names = set(_names_in(function.__code__))
    modules = [module for name, module in sys.modules.copy().items() if "." in name and names >= {*name.split(".")}]
    return attributes, closure, modules


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


# In the helper


class CopiedScript(ModuleType):
    """Stands in for the worker's `__main__`. Making one puts it in that module's place."""

    def __init__(self, worker: Connection) -> None:
        super().__init__("__main__")
        worker.send(None)
        sys.path[:], names = worker.recv()
        self.__variables__ = _CopiedGlobals(worker, names)
        sys.modules["__main__"] = self

    def __dir__(self) -> list[str]:
        return list(self.__variables__.names)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self.__variables__.names:
            raise AttributeError(name)
        return self.__variables__[name]


class _CopiedGlobals(dict[str, Any]):
    def __init__(self, worker: Connection, names: list[str]) -> None:
        super().__init__(__name__="__main__", __builtins__=sys.modules["builtins"])
        self.names = names
        self._worker = worker
        self._loading: set[str] = set()

    def __missing__(self, name: str) -> Any:
        if name not in self.names:
            raise KeyError(name)
        if name in self._loading:
            raise QueuetyError(f"The script's {name} cannot be copied for an expression (it pickles as its own name).")
        self._worker.send(name)
        copy = self._worker.recv()
        if isinstance(copy, str):
            raise QueuetyError(copy)
        self._loading.add(name)
        try:
            self[name] = pickle.loads(copy)
        finally:
            self._loading.remove(name)
        return self[name]


def _make_function(code: CodeType) -> FunctionType:
    closure = tuple(CellType() for _ in code.co_freevars)
    return FunctionType(code, sys.modules["__main__"].__variables__, closure=closure)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[int, Any], list[ModuleType]]) -> None:
    attributes, closure, _ = state  # Unpickling the modules has imported them.
    for name, value in attributes.items():
        setattr(function, name, value)
    for position, cell in enumerate(function.__closure__ or ()):
        if position in closure:
            cell.cell_contents = closure[position]


def _make_cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
