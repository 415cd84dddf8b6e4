"""One walk over a view, which brings each string together with the name beside it. It masks, or it only finds."""

from __future__ import annotations

import array
import re
import sys
from bisect import bisect_left, bisect_right
from collections import ChainMap, deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from itertools import accumulate
from operator import is_
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any

from queuety.errors import QueuetyError
from queuety.secrets.finding import name_of, named_columns, named_items, naming_field, secrecy_of_cell
from queuety.secrets.masking import Secrets, labelled_secrets
from queuety.secrets.rules import Secrecy, may_name_secret, secrecy_of
from queuety.values import Array, Column, Label, Opaque, Scalar, Table, cell_values, members, plain_text
from queuety.values.families.arrays import is_installed
from queuety.values.families.pandas_tables import objects_to_arrow
from queuety.values.families.stand_ins import MASK, Described, Masked
from queuety.values.families.tables import NEEDS_ARROW

_BATCH = 100
_LONGEST_REMEMBERED = 40
_SHORTEST_SPREAD = 8  # Neighbouring strings could spell a shorter secret by chance.
_WHOLE_NUMBERS = re.compile(r"(?i)u?int\d")
_NO_TEXT = re.compile(r"(?i)u?int\d|float|double|bool|date|time|duration|decimal|complex|null")  # A column's type.


class ViewMasker:
    """Returns a view with its secrets masked. The view is left as it is, and shares the parts that hold none."""

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets
        self._plain: set[str] = set()  # Short strings with nothing to mask. Keys and cells repeat a few of them.

    def mask(self, view: Any, secrecy: Secrecy = Secrecy.NONE) -> Any:
        kind = type(view)
        if kind is str:
            if not secrecy and view in self._plain:
                return view
            shown = self.mask_string(view, secrecy)
            if shown is view and len(view) <= _LONGEST_REMEMBERED:
                self._plain.add(view)
            return shown
        if kind is int:
            is_secret = secrecy >= Secrecy.LIKELY and 1000 <= view < 10**40 and secrecy.spreads(str(view))
            return self._as_string(view, str(view), secrecy) if is_secret else view
        if view is None or kind is float or kind is bool:
            return view
        if isinstance(view, dict):
            return self._mapping(view, secrecy)
        if isinstance(view, list | tuple | deque | set | frozenset):
            return self._collection(view, secrecy)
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
        if isinstance(view, array.array) and view.typecode in "bBuw":
            return self.mask_binary(view, view.tobytes(), secrecy)
        if isinstance(view, PurePath) or kind.__name__ == "UUID":
            return self._as_string(view, str(view), secrecy)
        return view

    def mask_string(self, text: str, secrecy: Secrecy) -> str:
        if secrecy and secrecy.covers(text):
            return Masked.of(text, self.secrets.placeholder(text))
        shown = self.secrets.mask(text, labelled=True)
        return text if shown is text else Masked.of(text, shown)

    def mask_binary(self, view: Any, data: bytes, secrecy: Secrecy) -> Any:
        """Mask bytes that are not text."""
        return Masked.of(data) if secrecy >= Secrecy.AMBIGUOUS or self.secrets.may_be_in(data) else view

    def may_change(self, data: bytes) -> bool:
        """Whether what is stored as these bytes could have something to mask. To ask is far quicker than to walk."""
        return may_name_secret(data) or self.secrets.may_be_in(data)

    def _as_string(self, view: Any, text: str, secrecy: Secrecy) -> Any:
        shown = self.mask_string(text, secrecy)
        return view if shown is text else shown

    def _bytes(self, view: bytes | bytearray, secrecy: Secrecy) -> Any:
        try:
            text = view.decode()
        except UnicodeDecodeError:
            return self.mask_binary(view, bytes(view), secrecy)
        if "\0" in text:
            return self.mask_binary(view, bytes(view), secrecy)
        shown = self.mask_string(text, secrecy)
        if shown is text:
            return view
        return shown if secrecy.covers(text) else type(view)(shown.encode())

    def _mapping(self, view: Any, around: Secrecy) -> Any:
        # In a vocabulary or a count of words, "password" is only a word.
        are_counts = len(view) > 3 and all(type(member) is int for member in view.values())
        pairs = []
        is_same = True
        for key, member in view.items():
            secrecy = secrecy_of(name_of(key), around)
            if field := naming_field(key, view):
                secrecy = max(secrecy, secrecy_of_cell(view[field]))
            shown_key = self._key(key)
            shown = member if are_counts else self.mask(member, secrecy)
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
            text = self.mask_string(key.text, Secrecy.NONE)
            return key if text is key.text else Label(str(text))
        shown = self.mask(key)
        return str(shown) if isinstance(shown, Masked) else shown

    def _collection(self, view: Any, secrecy: Secrecy, named: Mapping[int, Secrecy] | None = None) -> Any:
        """Mask a list, a tuple, a deque or a set. For a row, `named` has the columns that have secret headings."""
        true = view if isinstance(view, list | tuple) else list(view)
        items = self._items(true, secrecy, {**named_items(true, secrecy, is_row=named is not None), **(named or {})})
        if all(map(is_, items, true)):
            return view
        if isinstance(view, set | frozenset):
            distinct: set[Any] = set()
            for item in items:
                distinct.add(f"{item} #{len(distinct) + 1}" if item in distinct else item)
            return type(view)(distinct)
        return deque(items, view.maxlen) if isinstance(view, deque) else type(view)(items)

    def _items(self, items: Sequence[Any], around: Secrecy, named: Mapping[int, Secrecy]) -> list[Any]:
        """Mask a sequence's items, of which those at the `named` positions have a name of their own."""
        columns = named_columns(items)
        may_skip = len(items) > _BATCH and not (around or named or columns)
        shown = self._without_spread_secrets(items)
        for start in range(0, len(items), _BATCH):
            batch = shown[start : start + _BATCH]
            if may_skip and (text := plain_text(batch, sys.maxsize)) and not self.may_change(text):
                continue
            for position, item in enumerate(batch, start):
                secrecy = max(around, named[position]) if position in named else around
                if type(item) in (list, tuple):
                    shown[position] = self._collection(item, secrecy, columns if position else {})
                else:
                    shown[position] = self.mask(item, secrecy)
        return shown

    def _without_spread_secrets(self, items: Sequence[Any]) -> list[Any]:
        """A stream's chunks are kept as a list, so a secret may be spread over several of them."""
        shown = list(items)
        if self.secrets and len(items) > 1 and all(type(item) is str for item in items):
            ends = list(accumulate(map(len, items)))
            for start, stop in self.secrets.spans("".join(items)):
                first, last = bisect_right(ends, start), bisect_left(ends, stop)
                if first < last and stop - start >= _SHORTEST_SPREAD:
                    for position in range(first, last + 1):
                        shown[position] = Masked.of(items[position], self.secrets.placeholder(items[position]))
        return shown

    def _inert(self, view: Opaque, secrecy: Secrecy) -> Any:
        if isinstance(view, Table):
            return self.mask_table(view, secrecy)
        if isinstance(view, Array):
            return self.mask_array(view, secrecy)
        if isinstance(view, Scalar):
            value = self.mask(view.value, secrecy)
            return view if value is view.value else value
        fields = view.fields
        masked = self._mapping(fields, secrecy)
        if masked is not fields:
            return Described(view.type, masked)  # Its own text would quote the fields.
        text = self.mask_string(view._text, Secrecy.NONE)
        return view if text is view._text else Described(view.type, fields, str(text))

    def mask_array(self, view: Array, secrecy: Secrecy) -> Any:
        cell = view.cell
        if cell is None or not view.may_hold_text:
            return view
        return Array(view._node, view.dtype, view.shape, lambda index: self.mask(cell(index), secrecy))

    def mask_table(self, view: Table, around: Secrecy) -> Any:
        columns: dict[Any, Column] = {}
        for name, column in view.columns.items():
            shown = self._key(name)
            if shown in columns:
                shown = f"{shown} #{len(columns) + 1}"
            columns[shown] = self.mask_column(column, secrecy_of(name_of(name), around), _names_beside(view, name))
        index = view.index and self.mask_column(view.index, secrecy_of(view.index.name, around), None)
        return Table(view.type, view._node, view._text, view.rows, columns, index)

    def mask_column(self, column: Column, secrecy: Secrecy, names: Column | None) -> Column:
        """Return a column whose cells are masked when they are first read. `names` may name each of its cells."""

        def read() -> Any:
            shown = self.mask_cells(column, secrecy, names)
            return column.arrow() if shown is None else cells_as_arrow(shown)

        return Column(column._node, self.secrets.mask(column.dtype, labelled=True), column.rows, read)

    def mask_cells(self, column: Column, secrecy: Secrecy, names: Column | None) -> list[Any] | None:
        """Return a column's masked cells, or None if it has nothing to mask."""
        if _NO_TEXT.match(column.dtype) and not (secrecy is Secrecy.TELLING and _WHOLE_NUMBERS.match(column.dtype)):
            return None
        named = {}
        if names and not _NO_TEXT.match(names.dtype) and _in_buffers(names, may_name_secret):
            secrecies = enumerate(map(secrecy_of_cell, _cells(names)))
            named = {row: min(each, Secrecy.LIKELY) if names.rows > _BATCH else each for row, each in secrecies if each}
        if not secrecy and not named and not _in_buffers(column, self.may_change):
            return None
        cells = _cells(column)
        shown = self._items(cells, secrecy, named)
        return None if all(map(is_, shown, cells)) else shown


def _names_beside(table: Table, column: Any) -> Column | None:
    """Return the column that may name another's cells, as in a table of settings or one row of a DataFrame."""
    names = list(table.columns)
    if field := naming_field(column, names):
        return table.columns[field]
    if len(names) == 2 and column == names[1]:
        return table.columns[names[0]]
    return table.index if len(names) == 1 else None


def _cells(column: Column) -> list[Any]:
    """Return a column's cells as views. Arrow would give an object as its text, cut short."""
    if column.dtype == "object" or not is_installed("pyarrow"):
        return column.without_arrow() or cell_values(column.arrow())
    return cell_values(column.arrow())


def _in_buffers(column: Column, test: Callable[[bytes], bool]) -> bool:
    """Whether the test holds for the bytes of a column of strings. It is taken to hold for any other column."""
    if not is_installed("pyarrow") or column.dtype == "object" or not _holds_strings(column):
        return True
    return any(test(buffer.to_pybytes()) for buffer in column.arrow().unique().buffers()[2:] if buffer)


def _holds_strings(column: Column) -> bool:
    return str(column.arrow().type).endswith("string")


def cells_as_arrow(cells: list[Any]) -> Any:
    if not is_installed("pyarrow"):
        raise QueuetyError(NEEDS_ARROW)
    return objects_to_arrow([str(cell) if isinstance(cell, Masked) else cell for cell in cells])


class ViewSearch(ViewMasker):
    """Walks a view as masking does, and changes nothing: it gathers in `found` what is to be masked elsewhere too.

    It reads a column or an array only if `is_worth_reading` says so, or a secret name stands over it.
    """

    def __init__(self, is_worth_reading: Callable[[Column | Array], bool]) -> None:
        super().__init__(Secrets())
        self.found: set[str] = set()
        self._is_worth_reading = is_worth_reading

    def mask_string(self, text: str, secrecy: Secrecy) -> str:
        self.found |= {text} if secrecy and secrecy.spreads(text) else labelled_secrets(text)
        return text

    def mask_binary(self, view: Any, data: bytes, secrecy: Secrecy) -> Any:
        return view

    def mask_array(self, view: Array, secrecy: Secrecy) -> Any:
        if view.may_hold_text and (secrecy or self._is_worth_reading(view)):
            self._items(list(members(view) or ()), secrecy, {})
        return view

    def mask_table(self, view: Table, around: Secrecy) -> Any:
        super().mask_table(view, around)
        self.mask(view._node.get("attrs"), around)
        return view

    def mask_column(self, column: Column, secrecy: Secrecy, names: Column | None) -> Column:
        texts = [each for each in (column, names) if each and not _NO_TEXT.match(each.dtype)]
        if secrecy or any(map(self._is_worth_reading, texts)):
            with suppress(QueuetyError):  # Cells that cannot be read are not shown or shared either.
                self._search_cells(column, secrecy, names)
        return column

    def _search_cells(self, column: Column, secrecy: Secrecy, names: Column | None) -> None:
        """Each distinct string is searched once, unless another column may say which cells are secret."""
        if names or column.dtype == "object" or not is_installed("pyarrow") or not _holds_strings(column):
            self.mask_cells(column, secrecy, names)
        elif secrecy or _in_buffers(column, self.may_change):
            self._items(cell_values(column.arrow().unique()), secrecy, {})


def mask_view(view: Any, secrecy: Secrecy, secrets: Secrets) -> Any:
    """Return the view with its secrets masked. `secrecy` is that of the name that it stands under."""
    return ViewMasker(secrets).mask(view, secrecy)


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
        return any(has_mask(name_of(name)) or has_mask(member) for name, member in inside.items())
    return any(map(has_mask, inside or ()))
