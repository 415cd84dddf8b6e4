"""pandas' tables, series and scalars.

A column is stored in the form that pandas holds it in, so none is converted: NumPy's as their bytes, and
Arrow's as Arrow. Arrow alone would not give every table back as it was. A kind of column or index that is
not listed here goes as any object, with its cells' text beside it for the screen.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import cache
from typing import Any

from queuety import words
from queuety.values.families.arrays import (
    NOT_A_TIME,
    array_view,
    builds,
    is_installed,
    pack_apart,
    pack_cells,
    read_array,
    unpack_cells,
)
from queuety.values.families.objects import PANDAS_OBJECTS
from queuety.values.families.scalars import is_standard_zone
from queuety.values.families.tables import pack_arrow, table_view, unpack_arrow
from queuety.values.inert import Scalar
from queuety.values.registry import (
    TYPE,
    Family,
    Node,
    Packing,
    Purpose,
    SingleFamily,
    Unpacking,
    register,
    register_library,
)
from queuety.values.spelling import preview

_MASKED_ARRAYS = ("IntegerArray", "FloatingArray", "BooleanArray")


class _Tables(Family):
    def __init__(self, kind: str) -> None:
        self.name = f"pandas.{kind}"
        self._is_series = kind == "Series"

    def pack(self, value: Any, packing: Packing) -> Node:
        def pack() -> Node:
            columns = [(value.name, value)] if self._is_series else value.items()
            node: Node = {
                "rows": len(value),
                "columns": [_pack_column(name, column, packing) for name, column in columns],
                "index": _pack_index(value.index, packing),
            }
            if not self._is_series:
                node["labels"] = _pack_index(value.columns, packing)
            if value.attrs:
                node["attrs"] = _pack_alone(value.attrs, packing)
            if not value.flags.allows_duplicate_labels:
                node["unique_labels"] = True
            if any("arrow" in column["cells"] for column in node["columns"]):
                node["needs"] = ["pyarrow"]
            return node

        return pack_apart(packing, pack)

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        needs_arrow = "needs" in node or (not is_installed("pyarrow") and _has_arrow(node))
        packages = ["pandas", "pyarrow"] if needs_arrow else ["pandas"]
        if not builds(node, unpacking, *packages):
            return table_view(node, unpacking, to_arrow)
        import pandas

        series = [_unpack_column(column["cells"], unpacking) for column in node["columns"]]
        if self._is_series:
            value = series[0].copy()
            value.name = unpacking.apart().unpack(node["columns"][0]["name"])
        else:
            # Copying joins the columns of each type in one block, without which a wide table is slow.
            value = pandas.DataFrame(dict(enumerate(series)), index=pandas.RangeIndex(node["rows"]), copy=True)
            value.columns = _unpack_index(node["labels"], unpacking)
        value.index = _unpack_index(node["index"], unpacking)
        value.attrs = unpacking.apart().unpack(node.get("attrs", {}))
        value.flags.allows_duplicate_labels = "unique_labels" not in node
        return value


class _Scalars(SingleFamily):
    name = "pandas.scalar"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        node: Node = {"class": type(value).__name__, "text": str(value)}
        if node["class"] in ("Timestamp", "Timedelta"):
            zone = None
            if getattr(value, "tzinfo", None) is not None and not (zone := _pack_zone(value.tzinfo, packing)):
                return None
            node |= {"count": int(value.asm8.view("i8")), "unit": value.unit, "zone": zone}
        return node

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        kind, text = node["class"], str(node["text"])
        if not builds(node, unpacking, "pandas"):
            return Scalar(f"pandas.{kind}", node, f"{kind}({text})" if "count" in node else text, text)
        import numpy
        import pandas

        if kind == "Timedelta":
            return pandas.Timedelta(numpy.timedelta64(node["count"], node["unit"]))
        if kind == "Timestamp":
            moment = pandas.Timestamp(numpy.datetime64(node["count"], node["unit"]))
            zone = unpacking.unpack(node["zone"])
            return moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)
        return pandas.NA if kind == "NAType" else pandas.NaT


class _LibraryZones(SingleFamily):
    """The zone of a pandas time, where it is pytz's or dateutil's. It is stored by the name that pandas gives it."""

    name = "pandas.zone"

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        from zoneinfo import ZoneInfo

        zone = ZoneInfo(node["key"])  # This refuses a key that is no zone's name, such as a path.
        if node["library"] == "pytz" and builds(node, unpacking) and is_installed("pytz"):
            import pytz

            return pytz.timezone(zone.key)
        if node["library"] == "dateutil" and builds(node, unpacking):
            from dateutil import tz

            return tz.gettz(zone.key) if node["is_file"] else tz.tzutc()
        return zone


def _pack_zone(zone: Any, packing: Packing) -> Any:
    """The node of a zone that can be made again without running code, or None."""
    if is_standard_zone(zone):
        return packing.pack(zone)
    library = type(zone).__module__.partition(".")[0]
    node: Node = {TYPE: _LibraryZones.name, "library": library}
    if library == "pytz":
        node["key"] = getattr(zone, "zone", None)
    elif library == "dateutil" and type(zone).__name__ == "tzutc":
        node |= {"key": "UTC", "is_file": False}
    elif library == "dateutil":
        node |= {"key": getattr(zone, "_filename", "").rpartition("zoneinfo/")[2], "is_file": True}
    return node if node.get("key") and _is_zone_name(node["key"]) else None


@cache
def _is_zone_name(key: str) -> bool:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(key)
    except (KeyError, ValueError, OSError):
        return False
    return True


def _has_arrow(node: Any) -> bool:
    """Whether any part is stored as Arrow. Even a table of numbers may have its columns' names in that form."""
    if type(node) is dict:
        return "arrow" in node or any(map(_has_arrow, node.values()))
    return type(node) is list and any(map(_has_arrow, node))


def _pack_alone(value: Any, packing: Packing) -> Any:
    with packing.apart():
        return packing.pack(value)


def _pack_column(name: Any, column: Any, packing: Packing) -> Node:
    return {"name": _pack_alone(name, packing), "dtype": str(column.dtype), "cells": _pack_cells(column, packing)}


def _pack_cells(column: Any, packing: Packing) -> Node:
    """The cells of a series or an index."""
    pandas, numpy = sys.modules["pandas"], sys.modules["numpy"]
    dtype = column.dtype
    if isinstance(dtype, numpy.dtype):
        return {"numpy": _pack_alone(column.to_numpy(), packing)}
    cells = column.array
    if type(dtype) is pandas.CategoricalDtype:
        categories = _pack_index(dtype.categories, packing, with_cells=True)
        return {"codes": _pack_alone(cells.codes, packing), "categories": categories, "ordered": bool(dtype.ordered)}
    if type(dtype) is pandas.DatetimeTZDtype and (zone := _pack_zone(dtype.tz, packing)):
        return {"utc": _pack_alone(cells.tz_convert(None).to_numpy(), packing), "zone": zone}
    if type(cells).__name__ in _MASKED_ARRAYS:
        filled = cells.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return {
            "masked": type(cells).__name__,
            "filled": _pack_alone(filled, packing),
            "mask": _pack_alone(cells.isna(), packing),
        }
    if type(dtype) is pandas.ArrowDtype:
        return {"arrow": pack_arrow(cells.__arrow_array__(), packing)}
    if type(dtype) is pandas.StringDtype:
        node: Node = {"strings": dtype.storage, "missing": "NA" if dtype.na_value is pandas.NA else "nan"}
        if dtype.storage == "python":
            return node | pack_cells(cells.to_numpy(object, na_value=None).tolist(), packing)
        return node | {"arrow": pack_arrow(cells.__arrow_array__(), packing)}
    return {"object": _pack_alone(cells, packing), **pack_cells(list(map(str, cells)), packing)}


def _unpack_column(node: Node, unpacking: Unpacking) -> Any:
    """A series that may be read-only."""
    import pandas

    is_array = node.get("numpy", {}).get(TYPE) == "numpy.ndarray"
    cells = read_array(node["numpy"], unpacking) if is_array else _unpack_cells(node, unpacking)
    return pandas.Series(cells, dtype=cells.dtype, copy=False)


def _unpack_cells(node: Node, unpacking: Unpacking) -> Any:
    import pandas

    unpack = unpacking.apart().unpack
    if "numpy" in node:
        return unpack(node["numpy"])
    if "codes" in node:
        categories = _unpack_index(node["categories"], unpacking)
        return pandas.Categorical.from_codes(unpack(node["codes"]), categories, ordered=node["ordered"])
    if "utc" in node:
        return pandas.array(unpack(node["utc"])).tz_localize("UTC").tz_convert(unpack(node["zone"]))
    if node.get("masked") in _MASKED_ARRAYS:
        return getattr(pandas.arrays, node["masked"])(unpack(node["filled"]), unpack(node["mask"]))
    if "object" in node:
        return unpack(node["object"])
    arrow = None
    if "arrow" in node:
        arrow = unpack_arrow(node["arrow"], unpacking, checked=unpacking.purpose is not Purpose.RESTORE)
    if "strings" not in node:
        return pandas.arrays.ArrowExtensionArray(arrow)
    missing = {} if node["missing"] == "NA" else {"na_value": float("nan")}
    dtype = pandas.StringDtype(node["strings"], **missing)
    return pandas.array(unpack_cells(node, unpacking), dtype) if arrow is None else dtype.__from_arrow__(arrow)


def _pack_index(index: Any, packing: Packing, *, with_cells: bool = False) -> Node:
    """An index that merely numbers the rows has no cells, unless they are asked for."""
    pandas = sys.modules["pandas"]
    node: Node = {"names": _pack_alone(list(index.names), packing), "dtype": str(index.dtype)}
    if type(index) is pandas.RangeIndex:
        node["range"] = [index.start, index.stop, index.step]
        if (index.start, index.step) == (0, 1) and not with_cells:
            return node
    if type(index) is pandas.MultiIndex:
        levels = [_pack_index(level, packing, with_cells=True) for level in index.levels]
        node["cells"] = {"levels": levels, "level_codes": [_pack_alone(codes, packing) for codes in index.codes]}
        return node
    node["cells"] = _pack_cells(index, packing)
    if type(index) in (pandas.DatetimeIndex, pandas.TimedeltaIndex) and index.freq is not None:
        is_named = _frequency(index.freqstr) == index.freq
        node["frequency"] = index.freqstr if is_named else _pack_alone(index.freq, packing)
    return node


def _unpack_index(node: Node, unpacking: Unpacking) -> Any:
    import pandas

    names = unpacking.apart().unpack(node["names"])
    if "range" in node:
        return pandas.RangeIndex(*node["range"], name=names[0])
    if "levels" in node["cells"]:
        levels = [_unpack_index(level, unpacking) for level in node["cells"]["levels"]]
        return pandas.MultiIndex(levels, unpacking.apart().unpack_all(node["cells"]["level_codes"]), names=names)
    cells = _unpack_cells(node["cells"], unpacking)
    index = pandas.Index(cells, dtype=cells.dtype, name=names[0], tupleize_cols=False)
    if "frequency" in node:
        frequency = unpacking.apart().unpack(node["frequency"])
        # pandas renames its frequencies, as from "H" to "h". The times themselves then tell which it was.
        index.freq = (_frequency(frequency) or index.inferred_freq) if type(frequency) is str else frequency
    return index


def _frequency(name: str) -> Any:
    try:
        return sys.modules["pandas"].tseries.frequencies.to_offset(name)
    except ValueError:
        return None


_SCALARS = _Scalars()
_FAMILIES: dict[str, Family] = {
    "DataFrame": _Tables("DataFrame"),
    "Series": _Tables("Series"),
    **dict.fromkeys(("Timestamp", "Timedelta", "NAType", "NaTType"), _SCALARS),
}

register(*_FAMILIES.values(), _LibraryZones())
register_library("pandas", lambda kind: _FAMILIES.get(kind.__qualname__, PANDAS_OBJECTS))


def to_arrow(node: Node, unpacking: Unpacking) -> Any:
    import pyarrow
    import pyarrow.compute

    if "arrow" in node:
        return unpack_arrow(node["arrow"], unpacking)
    if "numpy" in node:
        return _numpy_to_arrow(node["numpy"], unpacking)
    if "codes" in node:
        return _decoded(node["codes"], node["categories"], unpacking)
    if "levels" in node:
        pairs = zip(node["level_codes"], node["levels"], strict=True)
        levels = [_decoded(codes, level, unpacking).cast(pyarrow.string()) for codes, level in pairs]
        return pyarrow.compute.binary_join_element_wise(*levels, ", ", null_handling="replace")
    if "utc" in node:
        moments = _numpy_to_arrow(node["utc"], unpacking)
        return moments.cast(pyarrow.timestamp(moments.type.unit, unpacking.apart().unpack(node["zone"])))
    if "masked" in node:
        mask, filled = _numpy_to_arrow(node["mask"], unpacking), _numpy_to_arrow(node["filled"], unpacking)
        return pyarrow.compute.if_else(mask, None, filled)
    return objects_to_arrow(unpack_cells(node, unpacking))


def _decoded(codes: Node, categories: Node, unpacking: Unpacking) -> Any:
    import pyarrow.compute

    positions = _numpy_to_arrow(codes, unpacking)
    positions = pyarrow.compute.if_else(pyarrow.compute.less(positions, 0), None, positions)
    return to_arrow(categories["cells"], unpacking).take(positions)


def _numpy_to_arrow(node: Node, unpacking: Unpacking) -> Any:
    import pyarrow
    import pyarrow.compute

    if "chunk" not in node:
        return objects_to_arrow(unpack_cells(node, unpacking))
    [length] = node["shape"]
    layout = str(node["layout"])
    kind = layout[1]
    if layout[0] == ">" or kind not in "biufMm":
        cell = array_view(node, unpacking).cell
        return objects_to_arrow([cell(index) if cell else None for index in range(length)])
    stored = {"b": "uint8", "M": "int64", "m": "int64"}.get(kind, node["dtype"])
    data = pyarrow.py_buffer(unpacking.chunk(node["chunk"]))
    cells = pyarrow.Array.from_buffers(pyarrow.type_for_alias(stored), length, [None, data])
    if kind == "b":
        return cells.cast(pyarrow.bool_())
    if kind in "Mm":
        unit = layout.partition("[")[2].rstrip("]")
        cells = pyarrow.compute.if_else(pyarrow.compute.equal(cells, NOT_A_TIME), None, cells)
        return cells.cast(pyarrow.timestamp(unit) if kind == "M" else pyarrow.duration(unit))
    return cells


def objects_to_arrow(cells: list[Any]) -> Any:
    """Cells of one simple type keep it. Any others become their text."""
    import pyarrow

    cells = [None if type(cell) is float and cell != cell else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if len(kinds) == 1 and kinds.pop().__name__ in ("str", "bytes", "int", "float", "bool", "date", "Decimal"):
        with suppress(pyarrow.ArrowException, OverflowError, UnicodeError, TypeError):
            return pyarrow.array(cells)
    texts = [
        cell if cell is None else words.storable(cell if type(cell) is str else preview(cell, 1000)) for cell in cells
    ]
    return pyarrow.array(texts, pyarrow.string())
