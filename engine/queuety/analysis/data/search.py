"""The pass over a branch's frames that finds the steps which damaged a table. A false alarm costs more than a miss."""

from __future__ import annotations

import ast
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from queuety import words
from queuety.analysis.data.cells import CellChanges
from queuety.analysis.data.columns import Columns, Damage
from queuety.analysis.data.joins import Join, find_join, unseen_join
from queuety.analysis.findings import Evidence, Finding
from queuety.analysis.lineage import Derivation, MayRead, RecordedTable, link_made, tables_made
from queuety.caching import Cache
from queuety.comparing import report
from queuety.errors import QueuetyError
from queuety.recording import Timeline
from queuety.records import STATEMENT, FrameRecord
from queuety.values import INDEX, Name, Value

_MOST_PASSES = 50  # Of each step. Later ones are not looked at, so that a long loop costs no more than a short one.
_TABLES_KEPT = 4
_JOINS = re.compile(r"\bmerge\(|\w\.join\(")
_FILLS_NULLS = re.compile(r"\b(fillna|fill_null|coalesce|combine_first)\(")
# A table of what is wrong is meant to be empty, and so is a queue that has been worked off.
_NAMES_PROBLEMS = re.compile(
    r"(?i)bad|invalid|err|fail|miss|dup|reject|unmatch|unknown|orphan|outlier|problem|issue|violat|mismatch|null"
    r"|empty|negative|anomal|suspic|pending|queue|todo|remaining|buffer|batch|diff|conflict|wrong|broken"
)
_ASKS_FOR_NO_ROWS = re.compile(
    r"\b(isna|isnull|is_null|duplicated|is_duplicated|clear|pop|popleft)\(|\(0\)|\[0?:0\]|\[\w+:\]|[=:] ?\[\]|anti\b"
)
# These return a changed copy, and are easily taken for methods that change the table itself.
_COPYING_METHODS = frozenset(
    "assign astype bfill cast clip drop drop_columns drop_duplicates drop_nans drop_nulls dropna ffill fill_nan "  # noqa: SIM905
    "fill_null fillna filter interpolate join merge query rename rename_columns replace reset_index round set_index "
    "sort sort_by sort_index sort_values append_column with_columns".split()
)


class DataFindings:
    """The findings about data in the first `searched` frames of a branch, and in the frames inside those.

    A table is passed over unless it `may_read` that.
    """

    def __init__(self, timeline: Timeline, may_read: MayRead = lambda value: True) -> None:
        self.timeline = timeline
        self._may_read = may_read
        self.searched = 0
        self.all: list[Finding] = []  # Each once, at its first frame. The list is replaced, and never changed.
        self._values = timeline.recording.values
        self._found: dict[tuple[str, str, str, str], Finding] = {}
        self._passes: Counter[str] = Counter()
        self._with_rows: set[tuple[str, str]] = set()  # Each step and key that has had rows on some pass.
        self._origins: dict[Value, RecordedTable] = {}  # The first table that each was picked or summed up from.
        self._tables: Cache[tuple[str, Value], Columns] = Cache(_TABLES_KEPT)

    def advance(self, stop: int) -> None:
        """Search the frames before `stop`. A run without history no longer has the tables to compare."""
        if not self.timeline.recording.keeps_history:
            self.searched = stop
            return
        for record in self.timeline.records(self.searched, stop):
            for step, damage, evidence in self._search(self.timeline, record, record.name):
                self._add(record, step, damage, evidence)
            self.searched += 1
        self._tables.clear()
        # A pass of a loop that finds no rows is normal, if another pass finds some.
        self.all = [
            finding
            for finding in self._found.values()
            if finding.code != "emptied" or finding.column or (finding.step, finding.key) not in self._with_rows
        ]

    def _add(self, record: FrameRecord, step: str, damage: Damage, evidence: Evidence) -> None:
        key = evidence.made.new.name
        identity = (damage.code, key, damage.column, step)
        if first := self._found.get(identity):
            self._found[identity] = replace(first, count=first.count + 1)
        else:
            self._found[identity] = Finding(
                damage.code,
                "warning",
                key,
                record.number,
                step,
                damage.message,
                column=damage.column,
                examples=tuple(damage.examples),
                evidence=evidence,
            )

    def _search(self, timeline: Timeline, record: FrameRecord, step: str) -> Iterator[tuple[str, Damage, Evidence]]:
        self._passes[step] += 1
        if not record.is_step or self._passes[step] > _MOST_PASSES:
            return
        if child := timeline.child(record):
            for inner in child.records():
                yield from self._search(child, inner, f"{step} › {inner.name}")
            return
        seen: set[tuple[str, object]] = set()
        for made, damage in self._damage_in(timeline, record, step):
            marks = {(damage.code, damage.column), (damage.code, tuple(damage.examples))}
            if made.new.name in record.written or seen.isdisjoint(marks):  # A link may repeat what the result shows.
                seen |= marks
                yield step, damage, Evidence(made, damage.table, damage.rows)

    def _damage_in(self, timeline: Timeline, record: FrameRecord, step: str) -> Iterator[tuple[Derivation, Damage]]:
        results = tables_made(timeline, record, self._may_read)
        parts = timeline.parts(record) if record.kind == STATEMENT else []
        links = [made for part in parts if (made := link_made(self._values, part, self._may_read))]
        if not results and not links:
            return
        report(f"Looking at the tables of {record.name}")
        code, discards = _code_of(timeline, record)
        self._with_rows.update((step, made.new.name) for made in results if made.new.rows)
        if discards and links and not results and (damage := _discarded(code, links)):
            yield links[-1], damage
        for made in (*links, *results):
            if made.old and made.new.rows <= made.old.rows:
                self._origins.setdefault(made.new.value, self._origins.get(made.old.value, made.old))
        for made in (*results, *links):
            if (
                made.old is None
                or not made.old.rows
                or not (self._may_read(made.old.value) and self._may_read(made.new.value))
            ):
                continue
            try:
                found = list(self._damage_to(made, made.old, code))
            except QueuetyError:  # Its cells cannot be read, as without pyarrow. Whatever shows them says so.
                found = []
            if not found and not made.new.rows and made in results:
                found = _emptied(made.old, made.new, code)
            yield from ((made, damage) for damage in found)

    def _damage_to(self, made: Derivation, source: RecordedTable, code: str) -> Iterator[Damage]:
        old, new = self._columns(source), self._columns(made.new)
        others = [self._columns(table) for table in made.others if table.rows]
        brought: list[Name] = []
        for other in others:
            if join := find_join(old, other, new):
                brought += [*join.brought, *join.lookup_key]
                unmatched = join.unmatched(is_expected=lambda join: self._is_expected(join, code))
                yield from filter(None, (join.multiplied(), unmatched))
        if not others and made.is_comparable and _JOINS.search(code) and (damage := unseen_join(old, new)):
            yield damage
        if new.rows and (old.grid.kind == "table") == (new.grid.kind == "table"):
            yield from CellChanges(old, new, others, code).damage(brought)

    def _is_expected(self, join: Join, code: str) -> bool:
        """Whether the step fills the nulls in, or the program itself made a lookup table that lacks the keys."""
        if _FILLS_NULLS.search(code):
            return True
        origin = self._columns(self._origins.get(join.lookup.table.value, join.lookup.table))
        if not all(name == INDEX or name in origin for name in join.lookup_key):
            return False
        keys = origin.keys(join.lookup_key)
        is_summary = origin.rows > 2 * join.lookup.rows and len(set(keys)) == join.lookup.rows  # A row for each group.
        return is_summary or set(join.missing) <= set(keys)

    def _columns(self, table: RecordedTable) -> Columns:
        return self._tables.get_or_make((table.name, table.value), lambda: Columns(self._values, table))


def _code_of(timeline: Timeline, record: FrameRecord) -> tuple[str, bool]:
    """Return a step's source, and whether it is a script's statement whose value is thrown away."""
    assert record.index is not None
    spec = timeline.recording.spec(record.spec)
    step = spec.steps[record.index]
    if record.kind != STATEMENT:
        return "\n".join(spec.sources[index].text for index in step.sources), False
    source = spec.sources[0]  # The file, or the function that the statement is in.
    lines = source.text.split("\n")[step.options["line"] - source.line : step.options["end_line"] - source.line + 1]
    return textwrap.dedent("\n".join(lines)), bool(step.options.get("discards"))


def _emptied(old: RecordedTable, new: RecordedTable, code: str) -> list[Damage]:
    if _NAMES_PROBLEMS.search(new.name) or _ASKS_FOR_NO_ROWS.search(code):
        return []
    origin = "It" if old.name == new.name else f"It came from {old.name}, which"
    message = f"{new.name} has no rows. {origin} had {words.plural(old.rows, 'row')}."
    return [Damage("emptied", message, old)]


def _discarded(code: str, links: list[Derivation]) -> Damage | None:
    """A bare `df.head()` is someone looking, and a call of any other function may be made for its effects."""
    try:
        [statement] = ast.parse(code).body
    except (SyntaxError, ValueError):  # It shares its line with another.
        return None
    methods = []
    node = statement.value if isinstance(statement, ast.Expr) else None
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr not in _COPYING_METHODS or any(keyword.arg == "inplace" for keyword in node.keywords):
            return None
        methods.append(node.func.attr)
        node = node.func.value
    if not methods or not isinstance(node, ast.Name | ast.Subscript | ast.Attribute):
        return None
    target = ast.unparse(node)
    message = (
        f"{methods[0]}() returns a new table, which is thrown away, and {target} stays as it was. "
        f"To keep it, write {target} = {target}.{methods[-1]}(…)."
    )
    return Damage("result-discarded", message, links[-1].new)
