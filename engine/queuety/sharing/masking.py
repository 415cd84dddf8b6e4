"""Masking that fails closed: it also takes out what only looks like a credential, and what it cannot search."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import is_
from typing import Any

from queuety.errors import QueuetyError
from queuety.secrets import Secrecy, Secrets, ViewMasker, credential_spans
from queuety.secrets.masking import NUMBERED_MASK
from queuety.secrets.views import cells_as_arrow
from queuety.values import Array, Column, Table
from queuety.values.families.stand_ins import Dropped


@dataclass
class Tally:
    """What a shared copy lacks, and what it still holds."""

    # These have the numbers of the placeholders in each key's values, and in each kind of text.
    masked_keys: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    masked_texts: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    unsearchable: Counter[str] = field(default_factory=Counter)  # How many pieces of binary data each key has lost.
    dropped: Counter[str] = field(default_factory=Counter)  # How many values each dropped key had.
    classes: set[str] = field(default_factory=set)  # Those of the objects that are now inert.
    kept_keys: set[str] = field(default_factory=set)
    kept_types: set[str] = field(default_factory=set)
    kept_texts: set[str] = field(default_factory=set)


class NumberedSecrets(Secrets):
    """Masks each secret with a number of its own, so that equal strings stay equal and others stay apart."""

    def __init__(self) -> None:
        super().__init__()
        self.masks_by_form = True
        self.used: set[int] = set()  # Each placeholder's number is added to this, which the caller may replace.
        self._numbers: dict[str, int] = {}

    def placeholder(self, secret: str) -> str:
        number = self._numbers.setdefault(secret, len(self._numbers) + 1)
        self.used.add(number)
        return f"[masked {number}]"

    def find(self, text: str, *, labelled: bool) -> Iterator[tuple[int, int]]:
        yield from super().find(text, labelled=labelled)
        if labelled and self.masks_by_form:
            yield from credential_spans(text)
        if "[masked " in text:  # A copy that is shared again is numbered afresh, or two secrets could get one number.
            yield from (found.span() for found in NUMBERED_MASK.finditer(text))


class StrictMasker(ViewMasker):
    """Masks the values of one key. It reads every cell at once, and returns a table or an array as it is if it may."""

    def __init__(self, secrets: NumberedSecrets) -> None:
        super().__init__(secrets)
        self.left_out = 0
        self._columns: dict[tuple[str, Secrecy], Column | None] = {}  # Most stay the same from step to step.

    def may_change(self, data: bytes) -> bool:
        return True

    def leave_out(self) -> Dropped:
        self.left_out += 1
        return Dropped(0)

    def mask_binary(self, view: Any, data: bytes, secrecy: Secrecy) -> Any:
        return self.leave_out()

    def mask_array(self, view: Array, secrecy: Secrecy) -> Any:
        is_raw_bytes = view.dtype in ("uint8", "int8") and len(view.shape) == 1
        if view.cell is None or is_raw_bytes or (secrecy is Secrecy.TELLING and not view.may_hold_text):
            return self.leave_out()
        if not view.may_hold_text:
            return view
        cells = [view.cell(index) for index in range(math.prod(view.shape))]
        width = max(1, view.shape[-1] if view.shape else 1)
        rows = self.mask([cells[start : start + width] for start in range(0, len(cells), width)], secrecy)
        shown = [cell for row in rows for cell in row]
        return view if all(map(is_, shown, cells)) else Array({}, view.dtype, view.shape, shown.__getitem__)

    def mask_table(self, view: Table, around: Secrecy) -> Any:
        try:
            table = super().mask_table(view, around)
        except QueuetyError:
            return self.leave_out()
        is_same = list(table.columns) == list(view.columns) and table.index is view.index
        if is_same and all(map(is_, table.columns.values(), view.columns.values())):
            return view
        return Table(table.type, {}, table._text, table.rows, table.columns, table.index)

    def mask_column(self, column: Column, secrecy: Secrecy, names: Column | None) -> Column:
        known_as = (repr([column._node, column.dtype, names and names._node]), secrecy)
        if known_as not in self._columns:
            dtype = self.secrets.mask(column.dtype, labelled=True)
            shown = self.mask_cells(column, secrecy, names)
            if shown is None and dtype is column.dtype:
                self._columns[known_as] = None
            else:
                cells = column.arrow() if shown is None else cells_as_arrow(shown)
                self._columns[known_as] = Column({}, dtype, column.rows, lambda: cells)
        return self._columns[known_as] or column
