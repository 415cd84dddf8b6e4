"""What stands for a recorded value that has not been restored. Making one imports and runs nothing."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from reprlib import recursive_repr
from typing import Any


class Opaque:
    """A recorded object, as inert data. `type` is its class's full name, and `fields` holds its contents.

    A field can also be read as an attribute, as in `order.total`, or as an item.
    """

    def __init__(self, type: str, fields: Callable[[], Mapping[Any, Any]] = dict, text: str = "") -> None:
        self.type = type
        self._fields = fields
        self._text = text  # How the object writes itself, where its fields would say less.

    @property
    def fields(self) -> Mapping[Any, Any]:
        return self._fields()

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__") and "_fields" in vars(self) and name in self.fields:
            return self.fields[name]
        raise AttributeError(f"The recorded object has no field {name!r}. Its methods need load(path, trust=True).")

    def __getitem__(self, name: Any) -> Any:
        return self.fields[name]

    __iter__ = None  # `__getitem__` would otherwise make it look iterable.

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and repr(self) == repr(other)

    def __hash__(self) -> int:
        """By identity, so that a recorded set keeps every member, however alike they look."""
        return id(self)

    @recursive_repr()
    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.fields.items())
        return f"<Opaque {self.type} {self._text}>" if self._text else f"<Opaque {self.type}({fields})>"


class Verbatim(Opaque):
    """A view that is stored again as the very node that it came from. Only the whole can be replaced."""

    def __init__(
        self, type: str, node: dict[str, Any], text: str, fields: Callable[[], Mapping[Any, Any]] = dict
    ) -> None:
        super().__init__(type, fields, text)
        self._node = node

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Verbatim) and self._node == other._node

    __hash__ = Opaque.__hash__


class Scalar(Verbatim):
    """A library's single value, such as a NumPy float. `value` is the nearest plain one."""

    def __init__(self, type: str, node: dict[str, Any], text: str, value: Any) -> None:
        super().__init__(type, node, text)
        self.value = value


class ColumnNode(dict[str, Any]):
    """A column's node, with the way to read the cells that it stands for. A masked column keeps the true one's."""

    def __init__(
        self, node: dict[str, Any], arrow: Callable[[], Any], without_arrow: Callable[[], list[Any]], name: str = ""
    ) -> None:
        super().__init__(node)
        self.arrow = arrow
        self.without_arrow = without_arrow
        self.name = name


class Column(Verbatim):
    """A table's column. `arrow()` gives its cells, and needs pyarrow. `without_arrow()` gives those that hold text."""

    def __init__(
        self,
        node: dict[str, Any],
        dtype: str,
        rows: int,
        arrow: Callable[[], Any],
        without_arrow: Callable[[], list[Any]] = list,
    ) -> None:
        super().__init__("column", node, dtype)
        self.dtype = dtype
        self.rows = rows
        self.without_arrow = without_arrow
        self._arrow = arrow

    @property
    def name(self) -> str:
        """The name of an index that has one, which is not masked. Any other column is named by its table."""
        return self._node.name if isinstance(self._node, ColumnNode) else ""

    def arrow(self) -> Any:
        return self._cells

    def unmasked(self) -> Column:
        """The column with its true cells, which serve to find what has changed and are never to be shown."""
        node = self._node
        if isinstance(node, ColumnNode) and node.arrow is not self._arrow:
            return Column(node, self.dtype, self.rows, node.arrow, node.without_arrow)
        return self

    @cached_property
    def _cells(self) -> Any:
        return self._arrow()


class Table(Verbatim):
    """A DataFrame or a Series. `index` is None where the rows are simply numbered from 0."""

    def __init__(
        self, type: str, node: dict[str, Any], text: str, rows: int, columns: dict[Any, Column], index: Column | None
    ) -> None:
        super().__init__(type, node, text, lambda: columns)
        self.rows = rows
        self.columns = columns
        self.index = index


class Query(Verbatim):
    """A lazy table, of which only the columns' types and the plan are known. Its rows were never worked out."""

    LABEL = "(a query: rows not recorded)"

    def __init__(self, node: dict[str, Any]) -> None:
        self.columns = {str(name): str(dtype) for name, dtype in node["columns"]}
        fields = {"rows": "not recorded", "columns": self.columns, "plan": str(node["plan"])}
        kind = str(node["class"])
        super().__init__(kind, node, f"{kind.rpartition('.')[2]} {self.LABEL}", lambda: fields)


class Array(Verbatim):
    """A NumPy array. `cell(n)` is its nth element, counted row by row."""

    def __init__(
        self, node: dict[str, Any], dtype: str, shape: tuple[int, ...], cell: Callable[[int], Any] | None
    ) -> None:
        extent = " × ".join(f"{length:,}" for length in shape)
        super().__init__("numpy.ndarray", node, " ".join(filter(None, ["ndarray", extent, dtype])))
        self.dtype = dtype
        self.shape = shape
        self.cell = cell  # None where the elements cannot be shown.

    @property
    def may_hold_text(self) -> bool:
        return self.dtype.startswith(("object", "<U", ">U", "|S"))


class Reference:
    """A later mention of a value, in a view that would otherwise have no end."""

    def __init__(self, number: int, target: Any) -> None:
        self.number = number
        self.target = target
