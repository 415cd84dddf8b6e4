"""The pass over a branch's frames that finds the steps which damaged a table. A false alarm costs more than a miss."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from queuety import words
from queuety.analysis.data.cells import CellChanges, handles_nulls
from queuety.analysis.data.columns import Columns, Damage
from queuety.analysis.data.joins import Join, find_join, unseen_join
from queuety.analysis.findings import Evidence, Finding
from queuety.analysis.lineage import Derivation, MayRead, RecordedTable, code_of, links_made, tables_made
from queuety.comparing import report
from queuety.errors import QueuetyError
from queuety.recording import Timeline
from queuety.records import STATEMENT, FrameRecord, WorkflowSpec
from queuety.values import INDEX, Name, Value

_JOINS = re.compile(r"\bmerge\(|\w\.join\(")
_FILLS_NULLS = re.compile(r"\b(fillna|fill_null|coalesce|combine_first)\(")
_CALLED = re.compile(r"(\w+)[(),]")  # The last two are for a function that is handed on, as to `pipe`.
_FEWEST_TO_EMPTY = 3  # Any edit can leave a shorter list with no items.
_MOST_COLUMNS_TOLD = 2  # Where one step damages more in the same way, the first stands for them all.
# A table of what is wrong is meant to be empty, and so is a queue that has been worked off.
_NAMES_PROBLEMS = re.compile(
    r"(?i)bad|invalid|err|fail|miss|dup|reject|unmatch|unknown|orphan|outlier|problem|issue|violat|mismatch|null"
    r"|empty|negative|anomal|suspic|pending|queue|todo|remaining|buffer|batch|diff|conflict|wrong|broken|overlap|leak"
)
_ASKS_FOR_NO_ROWS = re.compile(
    r"\b(isna|isnull|is_null|duplicated|is_duplicated|clear|pop|popleft)\(|\(0\)|\[0?:0\]|\[\w+:\]|[=:] ?\[\]|anti\b"
    r"|DataFrame\((\)|columns=|schema=)"
)
# These return a changed copy, and are easily taken for methods that change the table itself.
_COPYING_METHODS = frozenset(
    "assign astype bfill cast clip drop drop_columns drop_duplicates drop_nans drop_nulls dropna ffill fill_nan "  # noqa: SIM905
    "fill_null fillna filter interpolate join merge query rename rename_columns replace reset_index round set_index "
    "sort sort_by sort_index sort_values append_column with_columns lower upper strip concat to_datetime "
    "to_numeric".split()
)
_LIBRARIES = ("pd", "pandas", "pl", "polars")


@dataclass
class _Judged:
    """What has been searched inside a script's statement, in its loops and functions, and is not reported again."""

    contents: set[int] = field(default_factory=set)
    marks: set[tuple[str, object]] = field(default_factory=set)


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
        self._functions: dict[str, str] = {}  # The code of each of a script's functions that has been met, by name.
        self._with_rows: set[tuple[str, str]] = set()  # Each step and key that has had rows on some pass.
        self._origins: dict[int, RecordedTable] = {}  # By content, the first table that each was picked or summed from.
        # These two hold only what the comparison under way needs, since they keep every cell that has been read.
        self._views: dict[Value, Any] = {}
        self._tables: dict[tuple[Value, str], Columns] = {}

    def advance(self, stop: int) -> None:
        """Search the frames before `stop`. A run without history no longer has the tables to compare."""
        if not self.timeline.recording.keeps_history:
            self.searched = stop
            return
        for record in self.timeline.records(self.searched, stop):
            for step, line, damage, evidence in self._search(self.timeline, record, record.name, _Judged()):
                self._add(record, step, line, damage, evidence)
            self.searched += 1
        self._release_all_but([])
        # A pass of a loop that finds no rows is normal, if another pass finds some.
        self.all = [
            finding
            for finding in self._found.values()
            if finding.code != "emptied" or finding.column or (finding.step, finding.key) not in self._with_rows
        ]

    def _add(self, record: FrameRecord, step: str, line: int, damage: Damage, evidence: Evidence) -> None:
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
                line=line,
                evidence=evidence,
            )

    def _search(
        self, timeline: Timeline, record: FrameRecord, step: str, outer: _Judged
    ) -> Iterator[tuple[str, int, Damage, Evidence]]:
        """Search the frames inside a step, and then what a statement did besides, as in `load().merge(shops)`."""
        if not record.is_step:
            return
        judged = _Judged()
        if child := timeline.child(record):
            for inner in child.records():
                yield from self._search(child, inner, f"{step} › {inner.name}", judged)
            if record.kind != STATEMENT:
                return
        seen_inside = judged.marks.copy()
        for made, damage in self._damage_in(timeline, record, step, judged):
            marks = _marks_of(damage)
            # A link may repeat what the result shows, and a dict of many like tables would repeat itself.
            if marks.isdisjoint(seen_inside if made.new.name in record.written else judged.marks):
                judged.marks |= marks
                yield step, _line_of(timeline, record), damage, Evidence(made, damage.table, damage.rows)
        outer.contents |= judged.contents
        outer.marks |= judged.marks

    def _damage_in(
        self, timeline: Timeline, record: FrameRecord, step: str, judged: _Judged
    ) -> Iterator[tuple[Derivation, Damage]]:
        spec = timeline.recording.spec(record.spec)
        if record.kind == STATEMENT and (function := spec.sources[0]).name not in (*self._functions, "<module>"):
            self._functions[function.name] = function.text
        results = tables_made(timeline, record, self._may_read)
        links = links_made(timeline, record, self._may_read)
        if not results and not links:
            return
        report(f"Looking at the tables of {record.name}")
        own_code = code_of(timeline, record)
        code = self._with_functions(own_code)
        program = "\n".join(source.text for source in spec.sources)
        self._with_rows.update((step, made.new.name) for made in results if made.new.rows)
        if not results and _discards(spec, record) and (damage := _discarded(own_code, links)):
            yield links[-1], damage
        for made in (*links, *results):
            if made.old and made.new.rows <= made.old.rows:
                self._origins.setdefault(made.new.content, self._origins.get(made.old.content, made.old))
        unjudged = [made for made in (*results, *links) if made.old and made.new.content not in judged.contents]
        judged.contents.update(made.new.content for made in unjudged)
        for made in unjudged:
            old, new = made.old, made.new
            assert old
            if not old.rows or not (self._may_read(old.value) and self._may_read(new.value)):
                continue
            try:
                found = list(self._damage_to(made, old, code, program))
            except QueuetyError:  # Its cells cannot be read, as without pyarrow. Whatever shows them says so.
                found = []
            if not found and not new.rows and made in results:
                found = _emptied(old, new, code, program)
            yield from ((made, damage) for damage in found)

    def _with_functions(self, code: str) -> str:
        """Return a statement with the functions that it reaches, since those say what it is meant to do."""
        texts = [code]
        for text in texts:
            for name in _CALLED.findall(text):
                if name in self._functions and self._functions[name] not in texts:
                    texts.append(self._functions[name])
        return "\n".join(texts)

    def _damage_to(self, made: Derivation, source: RecordedTable, code: str, program: str) -> Iterator[Damage]:
        self._release_all_but([source, made.new, *made.others])
        old, new = self._columns(source), self._columns(made.new)
        others = [self._columns(table) for table in made.others if table.rows]
        brought: list[Name] = []
        for other in others:
            if join := find_join(old, other, new):
                brought += [*join.brought, *join.lookup_key]
                unmatched = join.unmatched(is_expected=lambda join: self._is_expected(join, code, program))
                yield from filter(None, (join.multiplied(), unmatched))
        if not others and made.is_comparable and _JOINS.search(code) and (damage := unseen_join(old, new)):
            yield damage
        if new.rows and old.table.is_list == new.table.is_list:
            yield from _summed_up(list(CellChanges(old, new, others, code, program).damage(brought)))

    def _is_expected(self, join: Join, code: str, program: str) -> bool:
        """Whether the program fills the nulls in, or itself made a lookup table that lacks the keys."""
        if _FILLS_NULLS.search(code) or (join.keeps_unmatched and handles_nulls(program, join.brought)):
            return True
        origin = self._columns(self._origins.get(join.lookup.table.content, join.lookup.table))
        if not all(name == INDEX or name in origin for name in join.lookup_key):
            return False
        keys = origin.keys(join.lookup_key)
        is_summary = origin.rows > 2 * join.lookup.rows and len(set(keys)) == join.lookup.rows  # A row for each group.
        return is_summary or set(join.missing) <= set(keys)

    def _columns(self, table: RecordedTable) -> Columns:
        identity = (table.value, table.name)
        if identity not in self._tables:
            if table.value not in self._views:
                self._views[table.value] = self._values.view(table.value)
            self._tables[identity] = Columns(table, table.view_in(self._views[table.value]))
        return self._tables[identity]

    def _release_all_but(self, needed: list[RecordedTable]) -> None:
        identities = {(table.value, table.name) for table in needed}
        values = {table.value for table in needed}
        self._tables = {identity: table for identity, table in self._tables.items() if identity in identities}
        self._views = {value: view for value, view in self._views.items() if value in values}


def _line_of(timeline: Timeline, record: FrameRecord) -> int:
    """A statement's line, or 0 for a workflow's step, or for a statement in another file than the script."""
    spec = timeline.recording.spec(record.spec)
    step = spec.step_of(record)
    script = timeline.recording.spec(timeline.recording.record(0, 0).spec)
    is_in_script = step is not None and record.kind == STATEMENT and spec.sources[0].file == script.sources[0].file
    return int(step.options["line"]) if step and is_in_script else 0


def _marks_of(damage: Damage) -> set[tuple[str, object]]:
    """Two reports of the same damage share one of these, though the table or the column may have another name."""
    return {(damage.code, damage.column), (damage.code, tuple(damage.examples) or damage.column)}


def _summed_up(found: list[Damage]) -> Iterator[Damage]:
    for code in dict.fromkeys(damage.code for damage in found):
        first, *rest = (damage for damage in found if damage.code == code)
        if len(rest) < _MOST_COLUMNS_TOLD:
            yield from (first, *rest)
        else:
            columns = words.listing([damage.column for damage in rest], 3)
            yield first._replace(message=f"{first.message} The same happened to {columns}.")


def _discards(spec: WorkflowSpec, record: FrameRecord) -> bool:
    """Whether a frame's step is a script's statement that calls only libraries, and throws its value away."""
    step = spec.step_of(record)
    return step is not None and bool(step.options.get("discards")) and not record.details.child


def _may_be_empty(table: RecordedTable, program: str) -> bool:
    """Whether the program asks if the table has rows, or asserts that it has none."""
    name = rf"""[\w.]*(\b|\[["']){re.escape(str(table.path[-1] if table.path else table.key))}(\b|["']\])"""
    has_rows = rf"(len\({name}\)|{name}\.(empty|is_empty|height|num_rows|shape)\b|{name}( and| or| else|:))"
    has_none = rf"({name}\.(empty|is_empty)\b|not (len\()?{name}(?!\.)|(len\({name}\)|{name}\.\S+) == 0)"
    return bool(re.search(rf"\b(if|elif|while|and|or) (not )?{has_rows}|\bassert {has_none}", program))


def _emptied(old: RecordedTable, new: RecordedTable, code: str, program: str) -> list[Damage]:
    if old.rows < _FEWEST_TO_EMPTY or _NAMES_PROBLEMS.search(new.name) or _ASKS_FOR_NO_ROWS.search(code):
        return []
    if new.path and not new.is_named_in(code):  # The step has replaced the whole value, or other code emptied it.
        return []
    if _may_be_empty(new, program):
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
    message = f"{methods[0]}() returns a new table, which is thrown away"
    receiver = ast.unparse(node)
    if receiver in _LIBRARIES:
        message += ". To keep it, assign it to a variable or a column."
    else:
        target = receiver.removesuffix(".str")
        message += f", and {target} stays as it was. To keep it, write {target} = {receiver}.{methods[-1]}(…)."
    return Damage("result-discarded", message, links[-1].new)
