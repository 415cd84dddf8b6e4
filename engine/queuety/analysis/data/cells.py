"""What a step did to the cells of a table: values that became null, and changes of type that lost something.

Most nulls are meant, such as those of a shift or of a sum with a missing term. So one is reported only where its
cause can be named: a conversion, a mapping or an assignment by labels.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from queuety import words
from queuety.analysis.data.columns import Columns, Damage, some_of
from queuety.comparing import RowChanges, Sides, sample_of
from queuety.values import INDEX, Name

# Code that has one of these makes nulls, or drops a fraction, on purpose.
_ASKS_FOR_NULLS = re.compile(
    r"\b(shift|diff|pct_change|rolling\w*|ewm\w*|expanding|where|mask|when|reindex\w*|resample|asfreq|transform|over"
    r"|extract\w*|split\w*|explode|unstack|pivot\w*|concat|align|fillna|fill_null)\("
    r"|(?<!is )(?<!is not )(?<!-> )\b(None|nan|NaN|NA|NaT)\b"
)
_HANDLES_NULLS = re.compile(r"\b(fillna|fill_null|[fb]fill|coalesce|combine_first|(is|not|is_not)_?(na|null))\(")
_ASKS_FOR_ROUNDING = re.compile(r"\b(round|floor|ceil|trunc)\(|//")
_PICKS_OUT_DIGITS = re.compile(r"\b(extract|split|slice|strftime)\(|\.str\[")  # Their zeros are only padding.
_ASSIGNED = re.compile(r"""(\w+)["'\]]* = """)
_PLACEHOLDER = re.compile(r"(?i)\W*(n/?a|n\.a|nan|nat|null|none|nil|missing|unknown|\\N)?\W*")
_PADDED_NUMBER = re.compile(r"0\d{2,}")  # With fewer digits it is a month or an hour, and no code.
_DIGITS = re.compile(r"\d+")
_NUMBERS = (int, float, Decimal)
_EXACT_FLOATS = 2**24  # A narrow float holds every whole number up to this.


class CellChanges:
    """One table before and after a step.

    `others` are the other tables that the step read, `code` is its source, and `program` the source around that.
    """

    def __init__(self, old: Columns, new: Columns, others: Sequence[Columns], code: str, program: str) -> None:
        self._old = old
        self._new = new
        self._others = others
        self._code = code
        self._program = program
        self._asks_for_nulls = bool(_ASKS_FOR_NULLS.search(code))

    def damage(self, skipped: Sequence[Name]) -> Iterator[Damage]:
        """`skipped` are the columns that a join brought, whose nulls are the join's."""
        old, new = self._old, self._new
        for name in new.names:
            if name in skipped or self._is_untouched(name):
                continue
            if name in old:
                found = self._nulls_in_place(name) or self._lost_in_conversion(name)
            else:
                is_copied = any(name in other and not other.table.is_series for other in self._others)
                found = None if is_copied else self._nulls_in_new_column(name)
            if found:
                yield found

    def _is_untouched(self, name: Name) -> bool:
        """Whether a column is stored as it was, or has its old type after rows were only picked or repeated."""
        old, new = self._old, self._new
        if name not in old or new.grid.kind != "table":
            return False
        before, after = old.view.columns[name], new.view.columns[name]
        return bool(before == after or (old.rows != new.rows and before.dtype == after.dtype))

    @cached_property
    def _sources(self) -> Sequence[int] | None:
        """Each new row's old row, or None unless every one is known."""
        old, new = self._old, self._new
        sides = Sides(old.grid, new.grid)
        if old.rows == new.rows and (
            len(sides.names) == 1 or sum(map(sides.is_identical, sides.names)) > len(sides.names) / 2
        ):
            return range(new.rows)
        changes = RowChanges(old.view, new.view)
        return None if changes.alignment.added or changes.is_poorly_matched else changes.alignment.sources

    def _old_cells(self, name: Name) -> list[Any] | None:
        """The cell that each new row had in a column."""
        return None if self._sources is None else list(map(self._old[name].__getitem__, self._sources))

    # Nulls

    def _shows_making_of(self, name: Name) -> bool:
        """Whether the code seems to set a column itself. A helper that was not recorded may ask for its nulls."""
        return ".map(" in self._code or _mentions(self._code, name)

    def _nulls_in_place(self, name: Name) -> Damage | None:
        old, new = self._old, self._new
        nulls = new.null_count(name)
        if not nulls or (old.rows == new.rows and nulls <= old.null_count(name)):
            return None
        is_converted = _is_conversion(old.last(name), new.last(name))
        if (self._asks_for_nulls and not is_converted) or (before := self._old_cells(name)) is None:
            return None
        rows = [row for row in new.null_rows(name) if not _is_blank(before[row])]
        if not rows:
            return None
        if nulls == new.rows:
            return self._all_null(name, before, rows)
        if misaligned := self._misaligned(name):
            return misaligned
        targets = _ASSIGNED.findall(self._code) if new.table.is_series else []  # A Series keeps its source's name.
        if not is_converted and (handles_nulls(self._program, [name, *targets]) or not self._shows_making_of(name)):
            return None
        # Where the other cells are as they were, or have only moved, these were blanked on purpose.
        is_mapped = not set(new[name]) - {None} <= set(before) and _is_mapping(before, new[name], may_be_unique=True)
        return self._no_result(name, name, before, rows) if is_converted or is_mapped else None

    def _nulls_in_new_column(self, name: Name) -> Damage | None:
        old, new = self._old, self._new
        if old.rows != new.rows or new.table.is_series or not all(each in new for each in old.names):
            return None
        rows = new.null_rows(name)
        if not rows:
            return None
        if len(rows) == new.rows:
            is_explained = self._asks_for_nulls or any(new.null_count(each) == new.rows for each in old.names)
            return self._all_null(name, (), rows) if self._shows_making_of(name) and not is_explained else None
        if not self._asks_for_nulls and (misaligned := self._misaligned(name)):
            return misaligned
        if not set(rows).difference(*map(new.null_rows, old.names)):  # They come from nulls that were there.
            return None
        source = self._source_of(name, rows)
        if source is None:
            return None
        rows = [row for row in rows if not _is_blank(new[source][row])]
        return self._no_result(name, source, new[source], rows) if rows else None

    def _source_of(self, name: Name, null_rows: list[int]) -> Name | None:
        """The column that a new one was converted or mapped from."""
        new = self._new
        rows = sorted({*sample_of(range(new.rows), 300), *sample_of(null_rows)})
        results = new.take(name, rows)
        named = [each for each in self._old.names if _mentions(self._code, each)]
        for source in named or self._old.names:
            if _spell_the_same(new.take(source, rows), results):
                return source
        if self._asks_for_nulls or len(null_rows) > new.rows / 2 or len(set(results) - {None}) < 2:
            return None
        if handles_nulls(self._program, [name]):
            return None
        for source in named:
            is_likely = _is_function(new.take(source, rows), results)  # The sample spares reading most columns.
            if is_likely and _is_mapping(new[source], new[name], may_be_unique=".map(" in self._code):
                return source
        return None

    def _no_result(self, name: Name, source: Name, before: list[Any], rows: list[int]) -> Damage:
        new = self._new
        lost = dict.fromkeys(before[row] for row in rows)
        examples = new.examples([name, source], lost)
        column = new.label([name])
        origin = "it was" if source == name else f"{new.label([source])} is"
        message = (
            f"{column} became null in {len(rows):,} of {words.plural(new.rows, 'row')} of {new.name}, where {origin} "
            f"{some_of(examples, len(lost))}. A conversion or a mapping gave nothing for that."
        )
        return Damage("new-nulls", message, new.table, column, examples, rows)

    def _misaligned(self, name: Name) -> Damage | None:
        """pandas assigns a Series by its labels. One as long as the table was meant to go by position."""
        new = self._new
        alike = [other for other in self._others if other.rows == new.rows and other.grid.index]
        all_labels = [set(other[INDEX]) for other in alike] + ([set(range(new.rows))] if new.grid.index else [])
        for labels in all_labels:
            rows = [row for row, label in enumerate(new[INDEX]) if label not in labels]
            nulls = new.null_rows(name)
            # The Series may have had a few nulls of its own.
            if len(nulls) / 2 < len(rows) < new.rows and set(rows) <= set(nulls):
                column = new.label([name])
                examples = new.examples([INDEX], (new[INDEX][row] for row in rows))
                message = (
                    f"{column} is null in {len(rows):,} of {words.plural(new.rows, 'row')} of {new.name}, because "
                    f"what was assigned to it lacks the labels {some_of(examples, len(rows))}. pandas assigns by "
                    "label. To assign by position, add .to_numpy()."
                )
                return Damage("new-nulls", message, new.table, column, examples, rows)
        return None

    def _all_null(self, name: Name, before: Sequence[Any], rows: list[int]) -> Damage | None:
        new = self._new
        if new.rows < 2:
            return None
        column = new.label([name])
        examples = new.examples([name], (before[row] for row in rows)) if before else []
        message = f"{column} is null in all {new.rows:,} rows of {new.name}."
        if examples:
            message += f" It held values such as {words.listing(examples)}."
        return Damage("emptied", message, new.table, column, examples, rows)

    # Types

    def _lost_in_conversion(self, name: Name) -> Damage | None:
        old, new = self._old, self._new
        is_retyped = old.grid.columns[name].dtype != new.grid.columns[name].dtype
        if (new.grid.kind == "table" and not is_retyped) or old.table.is_series != new.table.is_series:
            return None
        for what, is_lost, is_explained in self._possible_losses(old.last(name), new.last(name), is_retyped):
            if (before := self._old_cells(name)) is None:
                return None
            after = new[name]
            pairs = [pair for pair in dict.fromkeys(zip(before, after, strict=True)) if None not in pair]
            lost = dict.fromkeys(pair for pair in pairs if is_lost(*pair))
            if lost and all(is_explained(*pair) for pair in pairs):
                rows = [row for row, pair in enumerate(zip(before, after, strict=True)) if pair in lost]
                return self._type_changed(name, what, list(lost), rows)
        return None

    def _possible_losses(
        self, before: Any, after: Any, is_retyped: bool
    ) -> Iterator[tuple[str, Callable[[Any, Any], bool], Callable[[Any, Any], bool]]]:
        """What such cells can lose, the test of that, and the test that a cell was converted and not computed."""
        if type(before) is str and type(after) in _NUMBERS:
            if not _PICKS_OUT_DIGITS.search(self._code):
                yield "leading zeros", _has_lost_zeros, lambda old, new: not _is_whole(old) or _is_near(int(old), new)
            yield (
                "digits",
                lambda old, new: _is_whole(old) and int(old) != new,
                lambda old, new: not _is_whole(old) or _is_near(int(old), new),
            )
        elif type(before) in (float, Decimal) and type(after) is int and not _ASKS_FOR_ROUNDING.search(self._code):
            yield "a fraction", lambda old, new: old != new, _is_truncated
        elif type(before) is int and type(after) is float and is_retyped:
            yield "digits", lambda old, new: old != new and abs(old) > _EXACT_FLOATS, _is_near
        elif type(before) is int and type(after) is int and is_retyped:
            yield "digits", lambda old, new: old != new, _has_overflowed
        elif type(before) is type(after) is datetime and before.tzinfo and not after.tzinfo:
            yield "its time zone", lambda old, new: True, lambda old, new: True

    def _type_changed(self, name: Name, what: str, pairs: list[tuple[Any, Any]], rows: list[int]) -> Damage:
        old, new = self._old, self._new
        column = new.label([name])
        examples = [" → ".join(new.examples([name], [cell])[0] for cell in pair) for pair in pairs[:3]]
        message = (
            f"{column} went from {old.grid.columns[name].dtype} to {new.grid.columns[name].dtype}, and lost {what} in "
            f"{len(rows):,} of {words.plural(new.rows, 'row')} of {new.name}: {', '.join(examples)}."
        )
        return Damage("type-changed", message, new.table, column, examples, rows)


def handles_nulls(program: str, columns: Iterable[Name]) -> bool:
    """Whether some line fills in the nulls of one of these columns, or looks for them."""
    lines = "\n".join(line for line in program.split("\n") if _HANDLES_NULLS.search(line))
    return any(_mentions(lines, name) for name in columns)


def _mentions(code: str, column: Name) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(str(column))}(?!\w)", code))


def _is_blank(cell: Any) -> bool:
    """Whether a cell is null, or a text that stands for null."""
    return cell is None or (type(cell) is str and bool(_PLACEHOLDER.fullmatch(cell)))


def _is_conversion(before: Any, after: Any) -> bool:
    return type(before) is str and (type(after) in _NUMBERS or isinstance(after, date))


def _spell_the_same(texts: list[Any], results: list[Any]) -> bool:
    """Whether each result that is not null is the number or the date that its text spells."""

    def spells(text: Any, result: Any) -> bool:
        if not _is_conversion(text, result):
            return False
        if isinstance(result, date):
            return {result.year, result.day} <= set(map(int, _DIGITS.findall(text[:100])))
        try:
            return _is_near(float(text), result)
        except ValueError:
            return False

    pairs = [(text, result) for text, result in zip(texts, results, strict=True) if result is not None]
    return bool(pairs) and all(spells(*pair) for pair in pairs)


def _is_function(sources: list[Any], results: list[Any]) -> bool:
    """Whether equal cells always give the same result."""
    pairs = {pair for pair in zip(sources, results, strict=True) if pair[0] is not None}
    return len(pairs) == len({source for source, _ in pairs})


def _is_mapping(sources: list[Any], results: list[Any], *, may_be_unique: bool) -> bool:
    """Whether the results go by a text or a code. Any result goes by a unique one, so an id never counts."""
    distinct = set(sources) - {None}
    kinds = set(map(type, distinct))
    repeats = 2 * len(distinct) <= len(sources)
    is_code = kinds <= {str, int} if repeats else may_be_unique and kinds == {str}
    return is_code and _is_function(sources, results)


def _is_whole(cell: Any) -> bool:
    return type(cell) is str and len(cell) < 100 and cell.isdecimal()


def _has_lost_zeros(old: Any, new: Any) -> bool:
    return type(old) is str and bool(_PADDED_NUMBER.fullmatch(old))


def _is_near(old: Any, new: Any) -> bool:
    return type(old) in _NUMBERS and type(new) in _NUMBERS and abs(float(old) - float(new)) <= 1e-6 * abs(float(old))


def _is_truncated(old: Any, new: Any) -> bool:
    return type(old) in _NUMBERS and type(new) is int and 0 <= (old - new if old >= 0 else new - old) < 1


def _has_overflowed(old: Any, new: Any) -> bool:
    return type(old) is type(new) is int and (old - new) % 256 == 0
