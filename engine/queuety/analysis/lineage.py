"""Which tables a frame made, and from which. No cell of a DataFrame is read to find that out."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from queuety import words
from queuety.comparing import CLASS, grid_of, is_record
from queuety.errors import QueuetyError
from queuety.recording import Blobs, Timeline
from queuety.records import STATEMENT, FrameRecord, PartEnded
from queuety.values import Form, Name, Path, Query, Table, Value, fingerprint, format_path, members

_TABLE_SUMMARIES = ("DataFrame ", "Series ", "Table ")
# A stored text with no such list holds no table, since a DataFrame's columns are stored as one too.
_LIST_OF_RECORDS = re.compile(rb"[:,\[]\[[{\]]")
_QUICK_BYTES = 200_000  # Any value but a plain list must be decoded whole, and one of this size takes about 10 ms.
_MOST_READ = 50  # Of the keys that a step read, and of the tables in them.
_DEEPEST = 3  # As in `self.data.tables["orders"]`.
_MOST_MEMBERS = 1000  # A dict or a list with more is data itself, and no collection of tables.
_FEW_ROWS = 1000
_split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode

MayRead = Callable[[Value], bool]


class RecordedTable(NamedTuple):
    """A DataFrame, a Series or a list of records, which is the `value` or lies at `path` inside it.

    `key` is the value's key, or the text of the call that gave it. Equal tables have the same `content`.
    """

    key: str
    path: Path
    value: Value
    content: int
    rows: int
    columns: Sequence[Name]
    is_list: bool = False
    is_series: bool = False
    noun: str = "row"  # What a sentence calls its rows.

    @property
    def name(self) -> str:
        return format_path((self.key, *self.path)) if self.path else self.key

    def view_in(self, view: Any) -> Any:
        """Return the table's view, given that of its value. Where masking has hidden the way, this is what hides it."""
        for name in self.path:
            inside: Any = members(view)
            try:
                view = inside[name]
            except (LookupError, TypeError):
                break
        return view

    def position_in(self, code: str) -> int:
        """Where some code first has the name of the key, field or entry that holds the table, or else its length."""
        name = self.path[-1] if self.path else self.key
        found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code) if isinstance(name, str) else None
        return found.start() if found else len(code)

    def is_named_in(self, code: str) -> bool:
        return self.position_in(code) < len(code)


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
        rows = words.plural(new.rows, new.noun)
        if old is None:
            return rows
        parts = [f"{old.rows:,} → {rows}"] if old.rows != new.rows else []
        more = len(new.columns) - len(old.columns)
        if more and new.columns and not new.is_series:
            parts.append(("+" if more > 0 else "-") + words.plural(abs(more), "column"))
        return "  ".join(parts)


def _is_quick_to_read(value: Value) -> bool:
    return value.is_plain_list or value.text_size <= _QUICK_BYTES


def tables_made(timeline: Timeline, record: FrameRecord, may_read: MayRead = _is_quick_to_read) -> list[Derivation]:
    """Return each table that a step added or changed. A list or a nested table counts if it `may_read` the value."""
    if not record.is_step:
        return []
    written = ((key, record.written[key]) for key in (*record.added, *record.changed) if key in record.written)
    made = _tables(timeline.recording.values, written, may_read)
    if not made:
        return []
    read = _tables_read(timeline, record, may_read)
    code = code_of(timeline, record)
    known = {table.content for table in read}
    earlier = {(table.key, table.path): table for table in read}
    sources = sorted(read, key=lambda table: table.position_in(code))[:_MOST_READ]
    derivations = []
    for new in made:
        if new.path and new.content in known:  # It was there already, or has only been put there.
            continue
        own = earlier.get((new.key, new.path))
        old = own or _source_of(new, sources, code)
        derivation = Derivation(new, old, [table for table in sources if table is not old])
        if own or _is_worth_telling(derivation, code):
            derivations.append(derivation)
    return derivations


def link_made(values: Blobs, link: PartEnded, may_read: MayRead = _is_quick_to_read) -> Derivation | None:
    """Return the table that one call in a script's statement gave. It came from the first that went in."""
    made = _tables(values, [(link.label, value) for value in link.written.values()], may_read)
    inputs = [table for table in _tables(values, link.inputs.items(), may_read) if not table.path]
    return _from_first(made[0], inputs) if made and not made[0].path else None


def links_made(timeline: Timeline, record: FrameRecord, may_read: MayRead) -> list[Derivation]:
    """Return the tables of all the calls in a statement.

    A link's recorded inputs are whole variables and other links. One such as `self.df` is found here, in the code.
    """
    parts = timeline.parts(record) if record.kind == STATEMENT else []
    links = [made for part in parts if (made := link_made(timeline.recording.values, part, may_read))]
    if not links:
        return []
    code = code_of(timeline, record)
    nested = [table for table in _tables_read(timeline, record, may_read) if table.path and table.is_named_in(code)]
    completed = []
    for new, old, others in links:
        method = re.escape(new.key.partition("(")[0])
        call = rf"\s*\.{method}\("
        receivers = [table for table in nested if re.search(_spelling(table) + call, code)][:1]
        if receivers:  # The next call of this method is further along the chain.
            code = re.sub(_spelling(receivers[0]) + call, "", code, count=1)
        arguments = [table for table in nested if re.search(rf"{_spelling(table)}[,)]", new.key)]
        completed.append(_from_first(new, [*receivers, *filter(None, [old]), *others, *arguments]))
    return completed


def code_of(timeline: Timeline, record: FrameRecord) -> str:
    """Return the source of a frame's step."""
    assert record.index is not None
    spec = timeline.recording.spec(record.spec)
    step = spec.steps[record.index]
    if record.kind != STATEMENT:
        return "\n".join(spec.sources[index].text for index in step.sources)
    source = spec.sources[0]  # The file, or the function that the statement is in.
    lines = source.text.split("\n")[step.options["line"] - source.line : step.options["end_line"] - source.line + 1]
    return textwrap.dedent("\n".join(lines))


def is_query(values: Blobs, value: Value) -> bool:
    """Whether a stored value is a lazy table, whose rows were not recorded."""
    return value.form in (Form.DATA, Form.OBJECTS) and values.summary(value).endswith(Query.LABEL)


def _from_first(new: RecordedTable, inputs: Sequence[RecordedTable]) -> Derivation:
    return Derivation(new, inputs[0] if inputs else None, inputs[1:])


def _spelling(table: RecordedTable) -> str:
    """A pattern for the code that reaches a table, by attributes or by subscripts."""
    names = (re.escape(str(name)) for name in table.path)
    return rf"\b{re.escape(table.key)}" + "".join(rf"""(?:\.{name}|\[["']{name}["']\])""" for name in names)


def _source_of(new: RecordedTable, read: list[RecordedTable], code: str) -> RecordedTable | None:
    """A table in a new place comes from one with its columns, which a join puts first. A tie goes by order."""
    columns = set(new.columns)

    def likeness(old: RecordedTable) -> tuple[bool, bool, int, bool, bool]:
        is_counterpart = bool(new.path) and old.path == new.path
        shared = len(columns.intersection(old.columns))
        is_named = not old.path or old.is_named_in(code)
        return is_counterpart, old.columns[0] in new.columns[:1], shared, is_named, old.rows == new.rows

    old = max(read, key=likeness, default=None)
    if old is None:
        return None
    if old.path and any(other.content != old.content and likeness(other) == likeness(old) for other in read):
        return None  # As in `months[name].dropna()`, which may be any of them.
    if columns.isdisjoint(old.columns):
        # With no column in common, it is known to be a pivot or a renaming only if nothing else could have made it.
        return old if len(read) == 1 and new.columns and not new.is_list else None
    return old


def _is_worth_telling(made: Derivation, code: str) -> bool:
    """Whether a table in a new place is the program's own. Any reply has lists in it, and a fitted model has tables."""
    new = made.new
    if not new.path:
        return bool(new.columns)
    if new.is_list:
        return len(new.path) == 1 and made.is_comparable
    return len(new.path) == 1 or new.is_named_in(code)


def _tables_read(timeline: Timeline, record: FrameRecord, may_read: MayRead) -> list[RecordedTable]:
    before = timeline.at(record.number - 1)
    keys = before.keys() if record.reads.iterated else record.reads.found
    held = ((key, live_key.value) for key in keys[:_MOST_READ] if (live_key := before.live_key(key)))
    return [table for table in _tables(timeline.recording.values, held, may_read) if table.columns]


def _tables(values: Blobs, named: Iterable[tuple[str, Value]], may_read: MayRead) -> list[RecordedTable]:
    tables: list[RecordedTable] = []
    for key, value in named:
        with suppress(QueuetyError):  # It is damaged, or the run keeps no history. Whatever shows it will say so.
            tables += _tables_in(values, key, value, may_read)
    return tables


def _tables_in(values: Blobs, key: str, value: Value, may_read: MayRead) -> Iterable[RecordedTable]:
    """An empty list counts as a table with no columns. One that is only appended to is a log, and no table."""
    if value.is_plain_list:
        return _plain_records(values, key, value) if may_read(value) else ()
    if value.form is Form.APPENDED or (value.form is Form.JSON and not value.unfolds):
        return ()
    is_table = value.text.startswith(_TABLE_SUMMARIES)
    if is_table or (may_read(value) and _LIST_OF_RECORDS.search(values.text(value))):
        return _search_view(key, (), value, values.view(value))
    return ()


def _search_view(key: str, path: Path, value: Value, view: Any) -> Iterator[RecordedTable]:
    if isinstance(view, Table):
        is_series = view.type.endswith("Series")
        yield RecordedTable(key, path, value, fingerprint(view), view.rows, list(view.columns), is_series=is_series)
        return
    if type(view) is list and (not view or is_record(view[0])):
        grid = grid_of(view)
        if grid and (grid.has_records or not view):
            columns = [column for column in grid.columns if column != CLASS] if view else []
            content = fingerprint(view) if path else hash(value)
            yield RecordedTable(key, path, value, content, grid.rows, columns, is_list=True)
        return
    is_holder = isinstance(view, list | tuple | dict) or is_record(view)
    inside = members(view) if is_holder and len(path) < _DEEPEST else None
    if inside and len(inside) <= _MOST_MEMBERS:
        for name, member in inside.items() if isinstance(inside, Mapping) else enumerate(inside):
            yield from _search_view(key, (*path, name), value, member)


def _plain_records(values: Blobs, key: str, value: Value) -> Iterator[RecordedTable]:
    """Only the first record is decoded, and its fields are taken for the columns."""
    text = values.text(value)
    if text == b"[]" or text.startswith(b'[{"'):
        with suppress(msgspec.DecodeError):  # Whatever shows the value will report the damage.
            records = _split_list(text)
            columns = list(msgspec.json.decode(records[0], type=dict[str, msgspec.Raw])) if records else []
            yield RecordedTable(key, (), value, hash(text), len(records), columns, is_list=True)
