"""The secrets inside a view: finding them by the names above them, and masking them."""

from __future__ import annotations

import array
import re
import sys
from bisect import bisect_left, bisect_right
from collections import ChainMap, deque
from collections.abc import Iterator, Mapping
from copy import copy
from itertools import accumulate, chain
from operator import is_
from pathlib import PurePath
from types import NoneType, SimpleNamespace
from typing import Any

from queuety.errors import QueuetyError
from queuety.secrets.known import Secrets
from queuety.secrets.labels import labelled_secrets
from queuety.secrets.names import Secrecy, secrecy_of
from queuety.secrets.shapes import named_beside
from queuety.secrets.sieve import Sieve, is_suspect
from queuety.values import Array, Column, Label, Opaque, Scalar, Table, cell_values, members
from queuety.values.families.arrays import is_installed
from queuety.values.families.pandas_cells import objects_to_arrow
from queuety.values.families.stand_ins import MASK, Described, Masked
from queuety.values.plain import plain_text

SECRET_NODE = "is_secret"  # Marks the node of a masked table or array whose own name is secret.
_NUMBERS = frozenset({int, float, bool, NoneType})
_BATCH = 100
_WORD = re.compile(r"\D{1,15}|\d{1,5}")
_MOST_WORDS = 2  # More of them under the name `token` are the words of a text.
_MOST_FIELDS = 1000  # A longer series is no record.
_SHORTEST_SPREAD = 8  # Neighbouring strings could spell a shorter secret by chance.
_NESTED_COLUMNS = ("struct", "map")


def secrets_in(view: Any, secrecy: Secrecy, sieve: Sieve, *, in_cells: bool = False) -> Iterator[str]:
    """Each string under a secret name, and each that a string labels secret. `in_cells` reads every column.

    A stretch of a long list is passed over if an earlier call with the same sieve has had it.
    """
    words = set()
    pending = [(view, secrecy)]
    while pending:
        view, secrecy = pending.pop()
        if isinstance(view, Scalar):
            view = view.value
        if isinstance(view, bytes | bytearray):
            view = view.decode("latin-1") if secrecy else ""
        if isinstance(view, str):
            if secrecy is Secrecy.TOKEN and _WORD.fullmatch(view):
                words.add(view)
            elif secrecy and secrecy.covers(view):
                yield view
            else:
                yield from labelled_secrets(view)
            continue
        pending += named_beside(view, secrecy)
        if _is_long_list(view) and not secrecy:
            suspects = [batch for batch, text in _batches(view) if text is None or sieve.catches_anew(text)]
            view = list(chain.from_iterable(suspects))
        for name, member in _named_members(view, secrecy, in_cells):
            if type(member) not in _NUMBERS:
                pending.append((member, secrecy_of(name, secrecy)))
    if len(words) <= _MOST_WORDS:
        yield from words


def _is_long_list(view: Any) -> bool:
    return type(view) is list and len(view) > _BATCH


def _batches(items: list[Any]) -> Iterator[tuple[list[Any], bytes | None]]:
    """Some items at a time, with their JSON if they are plain. To search that is far quicker than to walk them."""
    for start in range(0, len(items), _BATCH):
        batch = items[start : start + _BATCH]
        yield batch, plain_text(batch, sys.maxsize)


def _named_members(view: Any, secrecy: Secrecy, in_cells: bool) -> Iterator[tuple[Any, Any]]:
    """A column's or an array's cells are read only if they could hold what is looked for."""
    inside: Any
    if isinstance(view, Column):
        is_nested = any(word in view.dtype.lower() for word in _NESTED_COLUMNS)
        inside = _text_cells(view) if secrecy or is_nested or in_cells else None
    elif isinstance(view, Array):
        inside = members(view) if (secrecy or in_cells) and view.may_hold_text else None
    elif isinstance(view, Table):
        inside = {**view.columns, "attrs": view._node.get("attrs")}
        if view.index is not None:
            inside[_index_name(view)] = view.index
            return chain(((_name_of(name), member) for name, member in inside.items()), _fields_of_series(view))
    elif isinstance(view, Opaque):
        inside = view.fields
    else:
        inside = view if isinstance(view, dict | list) else members(view)
    if isinstance(inside, Mapping):
        return ((_name_of(name), member) for name, member in inside.items())
    return ((None, member) for member in inside or ())


def _fields_of_series(table: Table) -> Iterator[tuple[Any, Any]]:
    """One row of a DataFrame is a series, whose index has the columns' names."""
    if table.type == "pandas.Series" and table.index is not None and table.rows <= _MOST_FIELDS:
        for column in table.columns.values():
            yield from zip(_text_cells(table.index), _text_cells(column), strict=False)


def _text_cells(column: Column) -> list[Any]:
    try:
        if not is_installed("pyarrow"):
            return column.without_arrow()
        cells = column.arrow()
    except QueuetyError:  # Cells that cannot be read are not shown either.
        return []
    return [] if _is_numeric(cells) else cell_values(cells)


def _is_numeric(cells: Any) -> bool:
    import pyarrow

    return bool(pyarrow.types.is_primitive(cells.type) and not pyarrow.types.is_fixed_size_binary(cells.type))


def _name_of(key: Any) -> Any:
    if type(key) is str:
        return key
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return key.text if isinstance(key, Label) else key


def _index_name(table: Table) -> Label:
    return Label(str(table._node["index"].get("names", "")))


def mask_view(view: Any, secrecy: Secrecy, secrets: Secrets) -> Any:
    """The view with its secrets masked. It is left as it is, and the parts that hold none are shared with it."""
    return _Masker(secrets).mask(view, secrecy)


def has_mask(view: Any) -> bool:
    """Whether masking has changed anything in this view, outside its tables and arrays."""
    if isinstance(view, str):
        return MASK in view
    if isinstance(view, bytes | bytearray):
        return MASK.encode() in view
    if isinstance(view, Described):
        return True
    inside = None if isinstance(view, Table | Column | Array) else members(view)
    if isinstance(inside, Mapping):
        return any(has_mask(_name_of(name)) or has_mask(member) for name, member in inside.items())
    return any(map(has_mask, inside or ()))


class _Masker:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._plain_keys: set[str] = set()  # Those with nothing to mask. Records repeat a few.

    def mask(self, view: Any, secrecy: Secrecy) -> Any:
        kind = type(view)
        if kind in _NUMBERS:
            return view
        if kind is str:
            return Masked.of(view) if secrecy and secrecy.covers(view) else self._by_text(view, view)
        if isinstance(view, dict):
            return self._mapping(view, secrecy)
        if isinstance(view, list | tuple | deque | set | frozenset):
            return self._items(view, secrecy)
        if isinstance(view, bytes | bytearray):
            return self._bytes(view, secrecy)
        if isinstance(view, Opaque):
            return self._inert(view, secrecy)
        if isinstance(view, SimpleNamespace | ChainMap):
            fields = self._mapping(vars(view), secrecy)
            if fields is not vars(view):
                view = kind()
                vars(view).update(fields)
            return view
        if isinstance(view, array.array):
            return Masked.of(view.tobytes()) if self._secrets.are_in(view.tobytes(), in_words=False) else view
        if isinstance(view, PurePath) or kind.__name__ == "UUID":
            return self._by_text(view, str(view))
        return view

    def _by_text(self, view: Any, text: str) -> Any:
        shown = self._secrets.mask(text)
        return view if shown is text else Masked.of(text, shown)

    def _bytes(self, view: bytes | bytearray, secrecy: Secrecy) -> Any:
        data = bytes(view)
        if secrecy and secrecy.covers(data.decode("latin-1")):
            return Masked.of(data)
        if not self._secrets.are_in(data):
            return view
        shown = self._secrets.mask_bytes(data)
        if self._secrets.are_in(shown, in_words=False):
            return Masked.of(data)
        return view if shown == data else type(view)(shown)

    def _items(self, view: Any, secrecy: Secrecy) -> Any:
        if type(view) is list and not secrecy:
            view = self._chunks(view)
        if _is_long_list(view) and not secrecy:
            items = [item for batch, text in _batches(view) for item in self._batch(batch, text)]
        else:
            items = [self.mask(item, secrecy) for item in view]
        if all(map(is_, items, view)):
            return view
        if isinstance(view, set | frozenset):
            distinct: set[Any] = set()
            for item in items:
                distinct.add(f"{item} #{len(distinct) + 1}" if item in distinct else item)
            return type(view)(distinct)
        return deque(items, view.maxlen) if isinstance(view, deque) else type(view)(items)

    def _chunks(self, items: list[Any]) -> list[Any]:
        """A stream's chunks are kept as a list, so a secret may be spread over several of them."""
        if not self._secrets or len(items) < 2 or not all(type(item) is str for item in items):
            return items
        ends = list(accumulate(map(len, items)))
        spread: set[int] = set()
        for start, stop in self._secrets.spans("".join(items)):
            first = bisect_right(ends, start)
            last = bisect_left(ends, stop)
            if first < last and stop - start >= _SHORTEST_SPREAD:
                spread.update(range(first, last + 1))
        if not spread:
            return items
        return [Masked.of(item) if index in spread else item for index, item in enumerate(items)]

    def _batch(self, items: list[Any], text: bytes | None) -> list[Any]:
        if text is not None and not is_suspect(text, is_plain=True) and not self._secrets.are_in(text):
            return items
        return [self.mask(item, Secrecy.NONE) for item in items]

    def _mapping(self, view: Any, secrecy: Secrecy) -> Any:
        pairs = []
        is_same = True
        for key, member in view.items():
            shown_key = self._key(key)
            shown = self.mask(member, secrecy_of(_name_of(key), secrecy))
            is_same = is_same and shown_key is key and shown is member
            pairs.append((shown_key, shown))
        if is_same:
            return view
        masked = copy(view)
        masked.clear()
        for key, member in pairs:
            masked[f"{key} #{len(masked) + 1}" if key in masked else key] = member
        return masked

    def _key(self, key: Any) -> Any:
        if isinstance(key, Label):
            text = self._secrets.mask(key.text)
            return key if text is key.text else Label(text)
        if type(key) is str and key in self._plain_keys:
            return key
        shown = self.mask(key, Secrecy.NONE)
        if shown is key and type(key) is str:
            self._plain_keys.add(key)
        return str(shown) if isinstance(shown, Masked) else shown

    def _inert(self, view: Opaque, secrecy: Secrecy) -> Any:
        if isinstance(view, Table):
            return self._table(view, secrecy)
        if isinstance(view, Array):
            return self._array(view, secrecy)
        if isinstance(view, Scalar):
            value = self.mask(view.value, secrecy)
            return view if value is view.value else value
        fields = view.fields
        masked = self._mapping(fields, secrecy)
        if masked is not fields:
            return Described(view.type, masked)  # Its own text would quote the fields.
        text = self._secrets.mask(view._text)
        return view if text is view._text else Described(view.type, fields, text)

    def _table(self, view: Table, secrecy: Secrecy) -> Table:
        columns: dict[Any, Column] = {}
        for name, column in view.columns.items():
            shown = self._key(name)
            if shown in columns:
                shown = f"{shown} #{len(columns) + 1}"
            columns[shown] = self._column(column, secrecy_of(_name_of(name), secrecy))
        index = view.index and self._column(view.index, secrecy_of(_index_name(view).text, secrecy))
        return Table(view.type, _marked(view._node, secrecy), view._text, view.rows, columns, index)

    def _column(self, column: Column, secrecy: Secrecy) -> Column:
        """Its cells are masked when they are first read."""
        dtype = self._secrets.mask(column.dtype)
        return Column(column._node, dtype, column.rows, lambda: self._cells(column.arrow(), secrecy))

    def _cells(self, cells: Any, secrecy: Secrecy) -> Any:
        import pyarrow

        if pyarrow.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if _is_numeric(cells):
            return cells
        if not secrecy and not pyarrow.types.is_nested(cells.type) and not self._is_in_buffers(cells):
            return cells
        true = cell_values(cells)
        shown = self._items(true, secrecy)
        if shown is true and not self._is_in_buffers(cells, in_words=False):
            return cells
        return objects_to_arrow([str(cell) if isinstance(cell, Masked) else cell for cell in shown])

    def _is_in_buffers(self, cells: Any, *, in_words: bool = True) -> bool:
        if not self._secrets:
            return False
        pieces = getattr(cells, "chunks", [cells])
        buffers = (part.to_pybytes() for piece in pieces for part in piece.buffers() if part)
        return any(self._secrets.are_in(data, in_words=in_words) for data in buffers)

    def _array(self, view: Array, secrecy: Secrecy) -> Array:
        cell = view.cell
        if cell is None or not view.may_hold_text:
            return view
        node = _marked(view._node, secrecy)
        return Array(node, view.dtype, view.shape, lambda index: self.mask(cell(index), secrecy))


def _marked(node: dict[str, Any], secrecy: Secrecy) -> dict[str, Any]:
    return {**node, SECRET_NODE: True} if secrecy else node
