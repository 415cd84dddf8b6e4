"""Classes and functions. One that can be imported is stored by its name, so that a later fix to it applies.

Any other, such as a lambda or a local class, is stored by value with cloudpickle.
"""

import importlib
import io
import pickle
import sys
import types
import weakref
from typing import Any

import xxhash

from queuety.values.inert import Verbatim
from queuety.values.registry import TYPE, Family, Node, Packing, Purpose, Unpacking, register

# A class that has been stored by value comes back in this process as the very same class.
_classes: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_pickles: weakref.WeakKeyDictionary[type, bytes] = weakref.WeakKeyDictionary()


class CannotRestore(Exception):
    """What became of a class or a function that a recorded value needs, as the end of a sentence."""


def full_name(thing: Any) -> str:
    """`module:qualified.name`, whether or not that leads to it."""
    return f"{getattr(thing, '__module__', None)}:{getattr(thing, '__qualname__', type(thing).__name__)}"


def dotted(name: str) -> str:
    return name.removeprefix("builtins:").replace(":", ".")


def is_found_at(name: str, thing: Any) -> bool:
    module, _, path = name.partition(":")
    found = sys.modules.get(module)
    for attribute in path.split("."):
        found = getattr(found, attribute, None)
    return found is thing


def look_up(name: str) -> Any:
    module, _, path = name.partition(":")
    try:
        found = sys.modules.get(module) or importlib.import_module(module)
        for attribute in path.split("."):
            found = getattr(found, attribute)
    except (ImportError, AttributeError) as error:
        raise CannotRestore(
            f"it needs {dotted(name)}, which has moved or is gone ({error}). Make it importable under that name again"
        ) from error
    return found


def restores(unpacking: Unpacking) -> bool:
    """Whether a node that names code is to be followed, or left inert."""
    if unpacking.purpose is Purpose.BUILD:
        raise ValueError("a value that has no seal names code")
    return unpacking.purpose is Purpose.RESTORE


def pack_name(name: str, packing: Packing) -> Node:
    packing.runs_code = True
    return {TYPE: "name", "value": name}


def pack_code(thing: Any, packing: Packing) -> Node:
    name = full_name(thing)
    return pack_name(name, packing) if is_found_at(name, thing) else pack_pickle(thing, name, packing)


def pack_pickle(thing: Any, name: str, packing: Packing) -> Node:
    packing.runs_code = True
    data = _pickles.get(thing) if isinstance(thing, type) else None
    if data is None:
        data = _dumps(thing)
        _note_class(thing, data)
    return {TYPE: "pickle", "name": name, "chunk": packing.chunk(data)}


def _dumps(thing: Any) -> bytes:
    """cloudpickle would store a script's own class by value, and loading that overwrites the class's methods."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, type | types.FunctionType) and is_found_at(full_name(part), part):
                return NotImplemented  # pickle then stores its name.
            return super().reducer_override(part)

        def persistent_id(self, part: Any) -> bytes | None:
            return _pickles.get(part) if isinstance(part, type) else None

    data = io.BytesIO()
    Pickler(data).dump(thing)
    return data.getvalue()


def _loads(data: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, class_pickle: bytes) -> Any:
            return _loads(class_pickle)

    if (known := _classes.get(xxhash.xxh3_128_hexdigest(data))) is not None:
        return known
    thing = Unpickler(io.BytesIO(data)).load()
    _note_class(thing, data)
    return thing


def _note_class(thing: Any, data: bytes) -> None:
    if isinstance(thing, type):
        _pickles[thing] = data
        _classes[xxhash.xxh3_128_hexdigest(data)] = thing


class Code(Verbatim):
    """The view of a class or a function."""


class _Name(Family):
    name = "name"

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        if restores(unpacking):
            return look_up(node["value"])
        return Code(dotted(node["value"]), node, dotted(node["value"]))


class _Pickle(Family):
    """A pickle is never read but to restore it. One that holds a whole value may have a tree beside it, to show."""

    name = "pickle"

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        if not restores(unpacking):
            if "view" in node:
                return unpacking.unpack(node["view"])
            return Code(dotted(node["name"]), node, dotted(node["name"]))
        data = bytes(unpacking.chunk(node["chunk"]))
        try:
            return _loads(data)
        except Exception as error:
            raise CannotRestore(f"unpickling its {dotted(node['name'])} raised {error!r}") from error


class _Cycle(Family):
    """In the tree beside a pickle, the mention of a value inside itself."""

    name = "cycle"

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return Verbatim(str(node["class"]), node, f"(the {node['class']} above)")


register(_Name(), _Pickle(), _Cycle())
