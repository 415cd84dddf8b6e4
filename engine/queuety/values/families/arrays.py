"""NumPy's arrays and scalars. An array's elements are one chunk, and its view reads them without NumPy."""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.util import find_spec
from typing import Any, overload

import orjson

from queuety.errors import RecordingError
from queuety.values.families.objects import VerbatimFamily
from queuety.values.inert import Array, Scalar
from queuety.values.plain import check_binary_size
from queuety.values.registry import (
    TYPE,
    Family,
    Members,
    Node,
    Packing,
    Purpose,
    SingleFamily,
    Unpacking,
    register,
    register_library,
)
from queuety.values.spelling import preview
from queuety.values.stored import MAX_BINARY_BYTES

NOT_A_TIME = -(2**63)
_STRUCT_CODES = {
    "b1": "?",
    "i1": "b",
    "i2": "h",
    "i4": "i",
    "i8": "q",
    "u1": "B",
    "u2": "H",
    "u4": "I",
    "u8": "Q",
    "f2": "e",
    "f4": "f",
    "f8": "d",
}
_DTYPE = re.compile(r"([<>|])([a-zA-Z])(\d+)(?:\[(\w+)\])?")
_MICROSECONDS = {"D": 86_400e6, "h": 3600e6, "m": 60e6, "s": 1e6, "ms": 1e3, "us": 1}


@cache
def is_installed(package: str) -> bool:
    return find_spec(package) is not None


def builds(node: Node, unpacking: Unpacking, *packages: str) -> bool:
    """Whether to build a library's value as itself, and not as a view."""
    if unpacking.purpose is Purpose.LOAD:
        return not node.get("has_objects") and all(map(is_installed, packages))
    return unpacking.purpose is not Purpose.VIEW


def pack_apart(packing: Packing, pack: Callable[[], Node]) -> Node:
    """A node that can be read by itself, and says whether restoring it would run code."""
    ran_code = packing.runs_code
    packing.runs_code = False
    with packing.apart():
        node = pack()
    if packing.runs_code:
        node["has_objects"] = True
    packing.runs_code = packing.runs_code or ran_code
    return node


def pack_cells(cells: list[Any], packing: Packing) -> Node:
    return pack_apart(packing, lambda: packing.pack_cells(cells))


def unpack_cells(node: Node, unpacking: Unpacking) -> list[Any]:
    if "json" in node:
        return list(orjson.loads(unpacking.chunk(node["json"])))
    return unpacking.apart().unpack_all(orjson.loads(unpacking.chunk(node["nodes"])))


class _Arrays(Family):
    name = "numpy.ndarray"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        import numpy

        check_binary_size(value.nbytes)  # Before a view of a small array is copied out to its full size.
        dtype = value.dtype
        node: Node = {"dtype": str(dtype), "shape": list(value.shape)}
        if dtype.kind == "O":
            node |= pack_cells(value.ravel().tolist(), packing)
        elif _is_raw(dtype):
            node["layout"] = _layout(dtype)
            if dtype.names:  # The padding between fields holds whatever was in memory.
                padded = value
                value = numpy.zeros(value.shape, dtype)
                for name in dtype.names:
                    value[name] = padded[name]
            node["chunk"] = packing.chunk(
                numpy.ascontiguousarray(value).reshape(-1).view("u1") if value.nbytes else b""
            )
        else:
            return None
        if value.flags.f_contiguous and not value.flags.c_contiguous:
            node["order"] = "F"
        return node

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        if not builds(node, unpacking, "numpy"):
            return array_view(node, unpacking)
        return read_array(node, unpacking).copy(order=node.get("order", "C"))


def read_array(node: Node, unpacking: Unpacking) -> Any:
    """The array that a node stands for. It may be read-only, since it uses the chunk's own memory."""
    import numpy

    if "chunk" in node:
        data = unpacking.chunk(node["chunk"])
        dtype = _dtype(node["layout"])
        flat = numpy.frombuffer(data, dtype) if data else numpy.empty(0, dtype)
    else:
        cells = unpack_cells(node, unpacking)
        flat = numpy.fromiter(cells, object, len(cells))
    return flat.reshape(node["shape"])


class _Scalars(SingleFamily):
    name = "numpy.scalar"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        dtype = value.dtype
        if not _is_raw(dtype) or dtype.names or not dtype.itemsize or _dtype(dtype.str).type is not type(value):
            return None
        return {"class": type(value).__name__, "layout": dtype.str, "hex": value.tobytes().hex()}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        data = bytes.fromhex(node["hex"])
        if builds(node, unpacking, "numpy"):
            import numpy

            return numpy.frombuffer(data, _dtype(node["layout"]))[0]
        read = _cell_reader(node["layout"])
        value = read(data, 0) if read else data
        return Scalar(f"numpy.{node['class']}", node, f"np.{node['class']}({preview(value, 100)})", value)


class _ArrayViews(VerbatimFamily):
    name = "array view"
    types = (Array,)

    def members(self, view: Array) -> Members | None:
        return _Rows(view) if view.cell and view.shape and math.prod(view.shape) else None

    def summary(self, view: Array) -> str:
        return view._text

    def as_json(self, view: Array, packing: Packing) -> Node:  # type: ignore[override]
        node = {TYPE: view.type, "dtype": view.dtype, "shape": list(view.shape)}
        if view.cell:
            node["items"] = packing.pack_all(map(view.cell, range(math.prod(view.shape))))
        return node


class _Rows(Sequence[Any]):
    """An array along its first axis."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __len__(self) -> int:
        return self._array.shape[0]

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        array = self._array
        cell = array.cell
        assert cell
        width = math.prod(array.shape[1:])
        start = range(len(self))[index] * width
        if len(array.shape) == 1:
            return cell(start)
        if len(array.shape) == 2 and width <= 1000:
            return [cell(start + offset) for offset in range(width)]
        node = {**array._node, "shape": array.shape[1:], "start": array._node.get("start", 0) + start}
        return Array(node, array.dtype, array.shape[1:], lambda offset: cell(start + offset))


def array_view(node: Node, unpacking: Unpacking) -> Array:
    shape = tuple(map(int, node["shape"]))
    count = math.prod(shape)
    if min(shape, default=0) < 0 or count > MAX_BINARY_BYTES:
        raise ValueError(f"No array has the shape {shape}.")
    unpacking = unpacking.apart()  # The walk holds the view. If the view held the walk, no element would be freed.
    cell: Callable[[int], Any] | None = None
    if "chunk" not in node:
        cells = _read_once(lambda: unpack_cells(node, unpacking), count)
        cell = lambda index: cells()[index]  # noqa: E731
    elif read := _cell_reader(node["layout"]):
        data = _read_once(lambda: bytes(unpacking.chunk(node["chunk"])), count * _item_size(node["layout"]))
        cell = lambda index: read(data(), index)  # noqa: E731
    return Array(node, str(node["dtype"]) if cell else "records", shape, cell)


def _read_once(read: Callable[[], Any], length: int) -> Callable[[], Any]:
    """A view reads its elements long after it was made, and only then meets any damage in them."""

    @cache
    def checked() -> Any:
        try:
            elements = read()
        except (LookupError, TypeError, ValueError) as error:
            raise RecordingError(f"This array is damaged: {error}.") from None
        if len(elements) != length:
            raise RecordingError("This array is damaged: its elements do not fill its shape.")
        return elements

    return checked


def _item_size(layout: str) -> int:
    size = int(layout[2:].partition("[")[0])
    return 4 * size if layout[1] == "U" else size


def _cell_reader(layout: Any) -> Callable[[bytes, int], Any] | None:
    """A function that reads one element out of a buffer, for the types that have a plain equivalent."""
    found = _DTYPE.fullmatch(layout) if isinstance(layout, str) else None
    if found is None:
        return None
    order, kind, digits, unit = found.groups()
    order = order.replace("|", "<")  # Single bytes have no order.
    size = int(digits)
    if kind + str(size) in _STRUCT_CODES:
        number = struct.Struct(order + _STRUCT_CODES[kind + str(size)])
        return lambda data, index: number.unpack_from(data, index * size)[0]
    if kind == "c" and size <= 16:
        pair = struct.Struct(order + ("2f" if size == 8 else "2d"))
        return lambda data, index: complex(*pair.unpack_from(data, index * size))
    if kind == "S":
        return lambda data, index: data[index * size : (index + 1) * size].rstrip(b"\0")
    if kind == "U":
        encoding = "utf-32-le" if order == "<" else "utf-32-be"
        return lambda data, index: (
            data[index * size * 4 : (index + 1) * size * 4].decode(encoding, "replace").rstrip("\0")
        )
    if kind in "Mm":
        return lambda data, index: _time(kind, struct.unpack_from(f"{order}q", data, index * 8)[0], unit)
    return None


def _time(kind: str, count: int, unit: str | None) -> Any:
    if count == NOT_A_TIME:
        return None
    try:
        microseconds = count // 1000 if unit == "ns" else count * int(_MICROSECONDS[unit or ""])
        span = timedelta(microseconds=microseconds)
        return datetime(1970, 1, 1) + span if kind == "M" else span
    except (KeyError, OverflowError):
        return f"{count} {unit}"


def _is_raw(dtype: Any) -> bool:
    """Whether the type's elements are nothing but their bytes, and `_layout` describes it fully."""
    if dtype.hasobject or dtype.metadata or dtype.kind not in "biufcmMSUV" or dtype.isbuiltin == 2:
        return False
    return all(_is_raw(dtype[name]) and not dtype[name].names and not dtype[name].shape for name in dtype.names or ())


def _layout(dtype: Any) -> Any:
    if not dtype.names:
        return dtype.str
    return {
        "names": list(dtype.names),
        "formats": [dtype[name].str for name in dtype.names],
        "offsets": [dtype.fields[name][1] for name in dtype.names],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
    }


def _dtype(layout: Any) -> Any:
    import numpy

    dtype = numpy.dtype(layout)
    if dtype.hasobject:
        raise ValueError("An array of objects has no raw form.")
    return dtype


_ARRAYS = _Arrays()
_SCALARS = _Scalars()


def _find(kind: type) -> Family | None:
    numpy = sys.modules["numpy"]
    if kind is numpy.ndarray:
        return _ARRAYS
    return _SCALARS if issubclass(kind, numpy.generic) else None


register(_ARRAYS, _SCALARS, _ArrayViews())
register_library("numpy", _find)
