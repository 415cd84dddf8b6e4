"""The stored cells of a pandas column as an Arrow array, for the screen. This needs neither pandas nor NumPy."""

from contextlib import suppress
from typing import Any

from queuety import words
from queuety.values.families.arrays import NOT_A_TIME, array_view, unpack_cells
from queuety.values.families.tables import unpack_arrow
from queuety.values.registry import Node, Unpacking
from queuety.values.spelling import preview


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
