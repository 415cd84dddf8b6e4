"""Which tables a frame made, and from which. No cell of a DataFrame is read to find that out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from queuety import words
from queuety.comparing import CLASS, grid_of
from queuety.errors import QueuetyError
from queuety.recording import Blobs, Timeline
from queuety.records import FrameRecord, PartEnded
from queuety.values import Form, Name, Query, Table, Value

_TABLE_SUMMARIES = ("DataFrame ", "Series ", "Table ")
_QUICK_BYTES = 200_000  # A list that is not plain JSON must be decoded whole, and one of this size takes about 10 ms.
_MOST_KEYS_READ = 50
_FEW_ROWS = 1000
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode

MayRead = Callable[[Value], bool]


class RecordedTable(NamedTuple):
    """A DataFrame, a Series or a list of records. `name` is its key, or the text of the call that gave it."""

    name: str
    value: Value
    rows: int
    columns: Sequence[Name]
    is_series: bool = False


class Derivation(NamedTuple):
    """A table that a frame made. `old` is the one that it came from, and `others` are the rest that were read."""

    new: RecordedTable
    old: RecordedTable | None
    others: Sequence[RecordedTable] = ()

    @property
    def is_comparable(self) -> bool:
        """Whether the new table is much like the old. A summary or a sample would be lost among the removed rows."""
        old, new = self.old, self.new
        if old is None or old.is_series != new.is_series or new.rows < min(old.rows / 2, old.rows - _FEW_ROWS):
            return False
        may_be_renamed = (old.rows, len(old.columns)) == (new.rows, len(new.columns))
        return may_be_renamed or 2 * len(set(old.columns) & set(new.columns)) > len(old.columns)

    @property
    def change(self) -> str:
        """The change of shape, such as `8 → 6 rows  +1 column`. It is empty if there is none."""
        old, new = self.old, self.new
        rows = words.plural(new.rows, "row")
        if old is None:
            return rows
        parts = [f"{old.rows:,} → {rows}"] if old.rows != new.rows else []
        more = len(new.columns) - len(old.columns)
        if more and new.columns and not new.is_series:
            parts.append(("+" if more > 0 else "-") + words.plural(abs(more), "column"))
        return "  ".join(parts)


def _is_quick_to_read(value: Value) -> bool:
    return value.form is Form.JSON or value.size <= _QUICK_BYTES


def tables_made(timeline: Timeline, record: FrameRecord, may_read: MayRead = _is_quick_to_read) -> list[Derivation]:
    """Return each table that a step added or changed. A list counts only if it `may_read` that."""
    if not record.is_step:
        return []
    values = timeline.recording.values
    written = ((key, record.written[key]) for key in (*record.added, *record.changed) if key in record.written)
    made = _tables(values, written, may_read)
    if not made:
        return []
    before = timeline.at(record.number - 1)
    keys = before.keys() if record.reads.iterated else record.reads.found
    held = ((key, live_key.value) for key in keys[:_MOST_KEYS_READ] if (live_key := before.live_key(key)))
    read = [table for table in _tables(values, held, may_read) if table.columns]
    derivations = [_derivation(table, read) for table in made]
    return [each for each in derivations if each.new.columns or each.old]


def link_made(values: Blobs, link: PartEnded, may_read: MayRead = _is_quick_to_read) -> Derivation | None:
    """Return the table that one call in a script's statement gave. It came from the first that went in."""
    made = _tables(values, [(link.label, value) for value in link.written.values()], may_read)
    inputs = _tables(values, link.inputs.items(), may_read)
    return Derivation(made[0], inputs[0] if inputs else None, inputs[1:]) if made else None


def is_query(values: Blobs, value: Value) -> bool:
    """Whether a stored value is a lazy table, whose rows were not recorded."""
    return value.form in (Form.DATA, Form.OBJECTS) and values.summary(value).endswith(Query.LABEL)


def _derivation(new: RecordedTable, read: list[RecordedTable]) -> Derivation:
    """A table comes from its own last value, or else from one that has its columns. A join puts those first."""
    columns = set(new.columns)

    def likeness(old: RecordedTable) -> tuple[bool, bool, int, bool]:
        shared = len(columns.intersection(old.columns))
        return old.name == new.name, old.columns[0] in new.columns[:1], shared, old.rows == new.rows

    old = max(read, key=likeness, default=None)
    if old and old.name != new.name and columns.isdisjoint(old.columns):
        # With no column in common, it is known to be a pivot or a renaming only if nothing else could have made it.
        is_list = not new.columns or new.value.text.startswith("[")
        old = old if len(read) == 1 and not is_list else None
    return Derivation(new, old, [table for table in read if table is not old])


def _tables(values: Blobs, named: Iterable[tuple[str, Value]], may_read: MayRead) -> list[RecordedTable]:
    tables = []
    for name, value in named:
        with suppress(QueuetyError):  # It is damaged, or the run keeps no history. Whatever shows it will say so.
            if table := _table(values, name, value, may_read):
                tables.append(table)
    return tables


def _table(values: Blobs, name: str, value: Value, may_read: MayRead) -> RecordedTable | None:
    """An empty list counts as a table with no columns. One that is only appended to is a log, and no table."""
    may_be_records = value.text.startswith("[") and may_read(value)
    if value.form is Form.JSON:
        return _plain_records(values, name, value) if may_be_records else None
    may_be_table = not value.blob or value.text.startswith(_TABLE_SUMMARIES)
    if value.form is Form.APPENDED or not (may_be_table or may_be_records):
        return None
    view = values.view(value)
    if isinstance(view, Table):
        return RecordedTable(name, value, view.rows, list(view.columns), view.type.endswith("Series"))
    grid = grid_of(view) if type(view) is list else None
    if grid is None or not grid.has_records:
        return None
    return RecordedTable(name, value, grid.rows, [column for column in grid.columns if column != CLASS])


def _plain_records(values: Blobs, name: str, value: Value) -> RecordedTable | None:
    """Only the first record is decoded, and its fields are taken for the columns."""
    text = values.text(value)
    if text == b"[]":
        return RecordedTable(name, value, 0, ())
    if not text.startswith(b'[{"'):
        return None
    try:
        records = _split_list(text)
    except msgspec.DecodeError:  # Whatever shows the value will report the damage.
        return None
    return RecordedTable(name, value, len(records), list(msgspec.json.decode(records[0], type=dict[str, msgspec.Raw])))
