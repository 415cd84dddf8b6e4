"""Several values stored as one, so that those that shared an object or an array's memory share it again.

It is one pickle, with three kinds of part left out. A table or an array stands beside the pickle, so that the
recording holds its data only once. A handle is named by its type, and is the live one or None when it comes back.
A function with no name is stored as its code, and comes back with its module's live globals.
"""

from __future__ import annotations

import io
import marshal
import pickle
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib.util import MAGIC_NUMBER
from types import CellType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from queuety import values
from queuety.runtime.outside.reach import memory_owner

_TABLES = ("DataFrame", "Series", "Table")
_GENERATORS = (("random", "_inst"), ("numpy.random.mtrand", "_rand"))  # Each is a library setting, and never copied.


def encode_together(named: Mapping[str, Any], handles: Iterable[Any]) -> values.Encoded | None:
    """None means that they cannot be stored."""
    data = io.BytesIO()
    pickler = _Pickler(data, handles)
    try:
        pickler.dump(dict(named))
        return values.encode(("",), [_Pickle(data.getvalue()), pickler.beside])
    except Exception:
        return None


def restore_together(loaded: list[Any], handles: Iterable[Any]) -> dict[str, Any]:
    """`loaded` is what `encode_together` gave, as a recording loads it. `handles` are those that are still alive."""
    data, beside = loaded
    alive = {token: handle for handle, token in _with_tokens(handles)}

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) == (__name__, _left_out.__name__):
                return lambda key: beside[key] if isinstance(key, int) else alive.get(key)
            return super().find_class(module, name)

    return dict(Unpickler(io.BytesIO(data)).load())


def holds_generator(objects: Mapping[int, Any]) -> bool:
    """Whether one of these is a library's global random generator, as in a SciPy distribution."""
    return any(values.identity_of(_module_member(*place)) in objects for place in _generators().values())


def _generators() -> dict[int, tuple[str, str]]:
    imported = [(module, name) for module, name in _GENERATORS if hasattr(sys.modules.get(module), name)]
    return {id(_module_member(*place)): place for place in imported}


class _Pickle:
    """It is stored as an object, so that it needs a seal before anyone can load it."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def __reduce__(self) -> tuple[Any, ...]:
        return _sealed, (self._data,)


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, handles: Iterable[Any]) -> None:
        super().__init__(file)
        self.beside: list[Any] = []
        self._tokens = {id(handle): token for handle, token in _with_tokens(handles)}
        self._generators = _generators()

    def reducer_override(self, part: Any) -> Any:
        kind = type(part)
        if id(part) in self._tokens:
            return _left_out, (self._tokens[id(part)],)
        if id(part) in self._generators:
            return _module_member, self._generators[id(part)]
        if kind is FunctionType and values.is_unnamed_code(part):
            if _shares_variables_with_running_code(part):
                raise pickle.PicklingError("a copy would not see them change")
            code = (MAGIC_NUMBER, marshal.dumps(part.__code__))
            state = {"__defaults__": part.__defaults__, "__kwdefaults__": part.__kwdefaults__, **vars(part)}
            return _function, (part.__globals__["__name__"], *code, part.__closure__), (None, state)
        if kind is CellType:
            return _cell, (), (None, {"cell_contents": part.cell_contents})
        if kind is ModuleType:
            return _module_member, (part.__name__, "")
        if kind is MappingProxyType:
            return _proxy, (dict(part),)
        if kind.__module__.partition(".")[0] not in ("numpy", "pandas", "polars", "pyarrow"):
            return NotImplemented
        is_array = kind.__name__ == "ndarray" and not part.dtype.hasobject
        if is_array and (owner := memory_owner(part)) is not part and owner.flags.forc and part.size:
            offset = part.__array_interface__["data"][0] - owner.__array_interface__["data"][0]
            return kind, (part.shape, part.dtype, owner, offset, part.strides)
        if is_array or kind.__name__ in _TABLES:
            self.beside.append(part)
            return _left_out, (len(self.beside) - 1,)
        return NotImplemented


def _shares_variables_with_running_code(function: FunctionType) -> bool:
    maker = function.__code__.co_qualname.partition(".<locals>.")[0]
    codes = (frame.f_code for frame, _ in traceback.walk_stack(None))
    running = (code for code in codes if (code.co_filename, code.co_qualname) == (function.__code__.co_filename, maker))
    return any(set(code.co_cellvars) & set(function.__code__.co_freevars) for code in running)


def _with_tokens(handles: Iterable[Any]) -> list[tuple[Any, str]]:
    """Each handle, with its type's name and how many of that type came before it."""
    counts: Counter[str] = Counter()
    tokens = []
    for handle in {id(each): each for each in handles}.values():
        name = type(handle).__name__
        counts[name] += 1
        tokens.append((handle, f"{name} {counts[name]}"))
    return tokens


# Recordings name the functions below, so each must keep its name and its place.


def _sealed(data: bytes) -> bytes:
    return data


def _left_out(key: int | str) -> None:
    """`restore_together` puts another function in its place."""


def _module_member(module: str, name: str) -> Any:
    __import__(module)
    return getattr(sys.modules[module], name) if name else sys.modules[module]


def _function(module: str, magic: bytes, code: bytes, closure: tuple[CellType, ...] | None) -> FunctionType:
    if magic != MAGIC_NUMBER:
        raise values.CannotRestore("it holds a function that another version of Python compiled. Use that version")
    return FunctionType(marshal.loads(code), vars(_module_member(module, "")), closure=closure)


def _cell() -> CellType:
    return CellType()


def _proxy(mapping: dict[Any, Any]) -> Mapping[Any, Any]:
    return MappingProxyType(mapping)
