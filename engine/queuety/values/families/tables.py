"""polars' and Arrow's tables, and what all tables share: a column is stored by itself, and shown through Arrow."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, overload

from queuety.errors import QueuetyError
from queuety.values.families.arrays import builds, is_installed, pack_apart, unpack_cells
from queuety.values.families.code import restores
from queuety.values.families.objects import ANY_OBJECT, VerbatimFamily
from queuety.values.inert import Column, ColumnNode, Query, Scalar, Table
from queuety.values.paths import Label
from queuety.values.registry import TYPE, Family, Members, Node, Packing, Spell, Unpacking, register, register_library
from queuety.values.spelling import named, preview
from queuety.values.stored import MAX_BINARY_BYTES

NEEDS_ARROW = "Install the extra queuety-tui[tables], which is pyarrow, to see the cells."
INDEX = Label("index")
_SECONDS = re.compile(r"(:\d\d:\d\d)(\.\d+)?")


def _stored_arrow(cells: Node, unpacking: Unpacking) -> Any:
    return unpack_arrow(cells.get("shown") or cells["arrow"], unpacking)


def table_view(node: Node, unpacking: Unpacking, to_arrow: Callable[[Node, Unpacking], Any] = _stored_arrow) -> Table:
    """The view of a node with `rows` and `columns`. Each column has its `name`, `dtype` and `cells`."""
    rows = int(node["rows"])
    if rows < 0 or (node["columns"] and rows > 8 * MAX_BINARY_BYTES):  # A cell takes at least a bit.
        raise ValueError(f"No table has {rows} rows.")

    unpacking = unpacking.apart()  # The walk holds the view. If the view held the walk, no cell would be freed.

    def column(stored: Node, name: str = "") -> Column:
        read = cache(partial(_checked, partial(to_arrow, stored["cells"], unpacking), rows))
        read_text = partial(_text_without_arrow, stored["cells"], unpacking)
        column_node = ColumnNode({TYPE: "column", "cells": stored["cells"]}, read, read_text, name)
        return Column(column_node, str(stored["dtype"]), rows, read, read_text)

    columns: dict[Any, Column] = {}
    for position, stored in enumerate(node["columns"]):
        [name] = named({unpacking.apart().unpack(stored["name"]): None})
        columns[Label(f"{preview(name, 100)} #{position}") if name in columns else name] = column(stored)
    kind = node[TYPE].rpartition(".")[2]
    text = f"{kind} {rows:,} × {len(columns):,}"
    if kind == "Series":
        text = f"Series {rows:,} {node['columns'][0]['dtype']}"
    index = column(node["index"], _index_name(node["index"], unpacking)) if "cells" in node.get("index", ()) else None
    return Table(node[TYPE], node, text, rows, columns, index)


def _index_name(index: Node, unpacking: Unpacking) -> str:
    """The levels' names are joined as their cells are."""
    names = unpacking.apart().unpack(index.get("names", []))
    if all(name is None for name in names):
        return ""
    return ", ".join(name if isinstance(name, str) else preview(name, 100) for name in names)


def _text_without_arrow(cells: Node, unpacking: Unpacking) -> list[Any]:
    """A column's cells that can hold text. They cannot be shown without pyarrow, but its secrets must be known."""
    try:
        cells = cells["categories"]["cells"] if "codes" in cells else cells
        cells = cells.get("numpy", cells)
        if "json" in cells or "nodes" in cells:
            return unpack_cells(cells, unpacking)
        if "arrow" in cells and is_installed("polars"):
            import polars

            return list(polars.read_ipc_stream(io.BytesIO(unpacking.chunk(cells["arrow"]))).to_series().to_list())
    except Exception as error:
        raise QueuetyError(f"This column's cells cannot be read: {error}") from None
    return []


def cell_values(cells: Any) -> list[Any]:
    """An Arrow array's cells as Python values. A time that is finer than Python's microseconds is a `Scalar`."""
    import pyarrow

    if getattr(cells.type, "unit", None) == "ns":
        return _exact_times(cells)
    if pyarrow.types.is_float32(cells.type):
        cells = as_float64(cells)
    try:
        return list(cells.to_pylist())
    except (ValueError, OverflowError, KeyError):  # A date that Python cannot hold, say.
        return [each if each is None else str(each) for each in cells.cast(pyarrow.string(), safe=False).to_pylist()]


def as_float64(cells: Any) -> Any:
    """Widen floats. A float32 keeps its own shortest digits, so that 19.99 does not become 19.989999771118164."""
    return (cells.cast("string") if str(cells.type) == "float" else cells).cast("float64")


def _exact_times(cells: Any) -> list[Any]:
    import pyarrow

    if pyarrow.types.is_timestamp(cells.type):
        coarse = pyarrow.timestamp("us", cells.type.tz)
    else:
        coarse = pyarrow.duration("us") if pyarrow.types.is_duration(cells.type) else pyarrow.time64("us")
    with suppress(pyarrow.ArrowInvalid):  # The cast refuses to lose anything.
        return cell_values(cells.cast(coarse))
    counts = cells.cast(pyarrow.int64()).to_pylist()
    microseconds = pyarrow.array([None if count is None else count // 1000 for count in counts], pyarrow.int64())
    times = cell_values(microseconds.cast(coarse))
    for row, count in enumerate(counts):
        if count and count % 1000:
            text = _with_nanoseconds(str(times[row]), count % 1_000_000_000)
            times[row] = Scalar("time", {TYPE: "pandas.scalar", "class": "time", "text": text}, text, text)
    return times


def _with_nanoseconds(time: str, nanoseconds: int) -> str:
    return _SECONDS.sub(rf"\1.{nanoseconds:09}", time, count=1)


def find_cells(column: Column, text: str) -> list[int]:
    """The rows whose cell holds this text, whatever its case. There are none where the cells cannot be shown."""
    if not is_installed("pyarrow"):
        return []
    import pyarrow
    import pyarrow.compute

    try:
        found = pyarrow.compute.match_substring(column.arrow().cast(pyarrow.large_string()), text, ignore_case=True)
    except pyarrow.ArrowException:  # Lists and the like have no text.
        return []
    return list(pyarrow.compute.indices_nonzero(found).to_pylist())


def pack_arrow(cells: Any, packing: Packing) -> str:
    """An Arrow array as a chunk. Its pieces are joined where they can be, so the bytes do not depend on the cuts."""
    import pyarrow

    pieces = cells.chunks if isinstance(cells, pyarrow.ChunkedArray) else [cells]
    try:
        joined = [pyarrow.concat_arrays(pieces)] if pieces else []
    except pyarrow.ArrowException:  # They hold over 2 GB of text, or their dictionaries do not go together.
        joined = [pyarrow.concat_arrays([piece]) for piece in pieces]
    table = pyarrow.table({"cells": pyarrow.chunked_array(joined, cells.type)})
    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return str(packing.chunk(sink.getvalue()))


def unpack_arrow(chunk: str, unpacking: Unpacking, *, checked: bool = True) -> Any:
    import pyarrow

    cells = pyarrow.ipc.open_stream(unpacking.chunk(chunk)).read_all().column(0)
    if checked:  # Arrow believes the offsets in a file, and would read outside it.
        cells.validate(full=True)
    return cells


def _checked(read: Callable[[], Any], rows: int) -> Any:
    if not is_installed("pyarrow"):
        raise QueuetyError(NEEDS_ARROW)
    import pyarrow

    try:
        cells = read()
    except (
        pyarrow.ArrowException,
        AttributeError,
        LookupError,
        OSError,
        OverflowError,
        TypeError,
        ValueError,
    ) as error:
        raise QueuetyError(f"This column's cells cannot be read: {error}") from None
    if len(cells) != rows:
        raise QueuetyError("This column is damaged: it does not have its table's number of rows.")
    return cells


class _Polars(Family):
    def __init__(self, kind: str) -> None:
        self.name = f"polars.{kind}"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        polars = sys.modules["polars"]
        columns = [value] if isinstance(value, polars.Series) else value.get_columns()
        is_too_old = not hasattr(polars, "CompatLevel")  # That came with polars 1.1.
        if is_too_old or not columns or any(column.dtype == polars.Object for column in columns):
            return None
        return {"rows": len(value), "columns": [self._pack_column(column, packing) for column in columns]}

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        if not builds(node, unpacking, "polars"):
            return table_view(node, unpacking)
        import polars

        columns = []
        for stored in node["columns"]:
            table = polars.read_ipc_stream(io.BytesIO(unpacking.chunk(stored["cells"]["arrow"])))
            columns.append(table.to_series().alias(stored["name"]))
        return columns[0] if self.name == "polars.Series" else polars.DataFrame({each.name: each for each in columns})

    def _pack_column(self, column: Any, packing: Packing) -> Node:
        polars = sys.modules["polars"]
        cells = {"arrow": self._pack_cells(column, packing)}
        if "Int128" in str(column.dtype):  # pyarrow cannot read these, so the screen is given their text.
            texts = [None if cell is None else str(cell) for cell in column.to_list()]
            cells["shown"] = self._pack_cells(polars.Series(texts, dtype=polars.String), packing)
        return {"name": column.name, "dtype": str(column.dtype), "cells": cells}

    def _pack_cells(self, column: Any, packing: Packing) -> Any:
        stream = io.BytesIO()
        oldest = sys.modules["polars"].CompatLevel.oldest()  # Its newer strings drag along rows that were filtered out.
        column.rechunk().to_frame("cells").write_ipc_stream(stream, compat_level=oldest)
        return packing.chunk(stream.getvalue())


def query_view(class_name: str, columns: Iterable[tuple[str, Any]], plan: str) -> Query:
    """Return what is recorded of a lazy table, from its columns' names and types, and its plan."""
    listed = [[name, str(dtype)] for name, dtype in columns]
    return Query({TYPE: _Queries.name, "class": class_name, "columns": listed, "plan": plan})


class _Queries(VerbatimFamily):
    """A LazyFrame is stored as any object is, beside what the screen shows of it. Its query is never run."""

    name = "query"
    types = (Query,)

    def pack(self, value: Any, packing: Packing) -> Node:
        if isinstance(value, Query):
            return value._node
        node = pack_apart(packing, lambda: {"object": ANY_OBJECT.pack_any(value, packing)})
        if packing.compares:  # The columns and the plan may depend on files, which are no part of the value.
            return node
        try:
            columns, plan = value.collect_schema().items(), value.explain(optimized=False)
        except Exception as error:  # The step that collects it will fail, as it would without a recording.
            columns, plan = (), f"polars cannot plan this query: {error}"
        return query_view("polars.LazyFrame", columns, plan)._node | node

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        return unpacking.apart().unpack(node["object"]) if "object" in node and restores(unpacking) else Query(node)

    def members(self, view: Query) -> Members:
        return view.fields

    def summary(self, view: Query) -> str:
        return view._text

    def as_json(self, view: Query, packing: Packing) -> Node:  # type: ignore[override]
        return {TYPE: view.type, **view.fields}


class _ArrowTables(Family):
    name = "pyarrow.Table"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        if not value.num_columns:
            return None

        def pack() -> Node:
            columns = [
                {"name": field.name, "dtype": str(field.type), "cells": {"arrow": pack_arrow(cells, packing)}}
                for field, cells in zip(value.schema, value.columns, strict=True)
            ]
            return {"rows": value.num_rows, "columns": columns, "schema": packing.chunk(value.schema.serialize())}

        return pack_apart(packing, pack)

    def unpack(self, node: Node, unpacking: Unpacking) -> Any:
        if not builds(node, unpacking, "pyarrow"):
            return table_view(node, unpacking)
        import pyarrow

        schema = pyarrow.ipc.read_schema(pyarrow.py_buffer(unpacking.chunk(node["schema"])))
        columns = [unpack_arrow(stored["cells"]["arrow"], unpacking) for stored in node["columns"]]
        return pyarrow.Table.from_arrays(columns, schema=schema)


class _TableViews(VerbatimFamily):
    name = "table view"
    types = (Table,)

    def members(self, view: Table) -> Members:
        return view.columns if view.index is None else {INDEX: view.index, **view.columns}

    def summary(self, view: Table) -> str:
        return view._text

    def as_json(self, view: Table, packing: Packing) -> Node:  # type: ignore[override]
        columns = [
            {"name": getattr(name, "text", name), **_column_json(column, packing)}
            for name, column in view.columns.items()
        ]
        index = {"index": _column_json(view.index, packing)} if view.index else {}
        return {TYPE: view.type, "rows": view.rows, **index, "columns": columns}


class _ColumnViews(VerbatimFamily):
    name = "column"
    types = (Column,)

    def members(self, view: Column) -> Members | None:
        return _Cells(view) if is_installed("pyarrow") else None

    def summary(self, view: Column) -> str:
        return view.dtype

    def spell(self, view: Column, spell: Spell) -> Iterator[str]:  # type: ignore[override]
        yield view.dtype if is_installed("pyarrow") else f"{view.dtype}  (queuety-tui[tables] shows the cells)"

    def as_json(self, view: Column, packing: Packing) -> Node:  # type: ignore[override]
        return {TYPE: "column", **_column_json(view, packing)}


class _Cells(Sequence[Any]):
    """A column's cells. They become Python values only as they are asked for."""

    def __init__(self, column: Column) -> None:
        self._column = column

    def __len__(self) -> int:
        return self._column.rows

    def __iter__(self) -> Iterator[Any]:
        for start in range(0, len(self), 1000):
            yield from self[start : start + 1000]

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return cell_values(self._column.arrow()[index])
        return cell_values(self._column.arrow().slice(range(len(self))[index], 1))[0]


def _column_json(column: Column, packing: Packing) -> Node:
    cells = {"items": packing.pack_all(_Cells(column))} if is_installed("pyarrow") else {}
    return {"dtype": column.dtype, **cells}


_POLARS = {"DataFrame": _Polars("DataFrame"), "Series": _Polars("Series"), "LazyFrame": _Queries()}
_ARROW_TABLES = _ArrowTables()

register(*_POLARS.values(), _ARROW_TABLES, _TableViews(), _ColumnViews())
register_library("polars", lambda kind: _POLARS.get(kind.__qualname__))
register_library("pyarrow", lambda kind: _ARROW_TABLES if kind.__qualname__ == "Table" else None)
