"""Reading what is typed as a filter. Whatever looks like an expression is either understood or refused."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from queuety import QueuetyError, comparing
from queuety.values import Name
from queuety_tui.tables.cells import NUMBERS, plain, read_number
from queuety_tui.tables.columns import CONTAINS
from queuety_tui.tables.sheet import Column

ORDERINGS = ("<", "<=", ">", ">=")
_SAMPLE = 50
_OPERATOR = re.compile(r"\s*(!=|<=|>=|==?|<|>|~|\bhas\b)\s*")
_QUOTED = re.compile("'(?:[^']|'')*'" + '|"(?:[^"]|"")*"')  # A quote inside is doubled.
_AND = re.compile(r"\s+and(\s+|$)", re.IGNORECASE)
_OR = re.compile(r"\sor(\s|$)", re.IGNORECASE)
_SIGNS = re.compile(
    r"""
    [=<>~|] | && | \s[&+*/%]\s  # An operator.
    | ^[(\[{] | \w\(            # A list, a group or a call.
""",
    re.VERBOSE,
)
_KEYWORDS = re.compile(r"^!|^not\s|\bis\s+(not\s+)?(null|none|nan)$|\b(in|like)\s*[(\['\"]", re.IGNORECASE)
_QUOTE_IT = "To look for this very text, put it in quotes."
_NOT_UNDERSTOOD = f"That is not understood. Write tests such as dest = SFO, joined by and. {_QUOTE_IT}"


class Filter(NamedTuple):
    """A text of None stands for a missing cell. A quoted text does not make cells of text count as numbers."""

    column: Name
    operator: str
    text: str | None
    is_quoted: bool = False
    label: str = ""

    def __str__(self) -> str:
        operator = "has" if self.operator == CONTAINS else self.operator
        value = "null" if self.text is None else self.text
        if self.is_quoted:
            value = "'" + value.replace("'", "''") + "'"
        return f"{self.label} {operator} {value}"


def parse_filters(typed: str, selected: Column, columns: Sequence[Column]) -> list[Filter]:
    """Tests such as `> 100`, `dest = BQN` or `!= null`, joined by `and`, or a text that the selected cell must hold."""
    rest = typed.strip()
    if _start_of_test(rest, selected, columns) is None:
        return [_lone_text(rest, selected, columns)]
    filters = []
    while True:
        start = _start_of_test(rest, selected, columns)
        if start is None:
            raise _refusal(rest, columns)
        column, operator, after = start
        value, remainder = _split_value(after)
        if not rest.startswith(CONTAINS) or _OR.search(value):  # After a bare ~, a sign is only text.
            _check_value(value, operator, column, columns)
        filters.append(_filter(column, operator, value))
        if not remainder:
            return filters
        joint = _AND.match(remainder)
        if joint is None:
            raise _refusal(remainder, ())
        rest = remainder[joint.end() :]
        if not rest:
            raise QueuetyError("Give another test after and.")


def _start_of_test(text: str, selected: Column, columns: Sequence[Column]) -> tuple[Column, str, str] | None:
    """The column and the operator that the text begins with, and what follows them."""
    named = [(column.label, column) for column in columns if column.label and text.startswith(column.label)]
    named.sort(key=lambda each: len(each[0]), reverse=True)
    if not text.startswith("has"):  # That word is an operator only after a column's name.
        named.append(("", selected))
    for label, column in named:
        if found := _OPERATOR.match(text, len(label)):
            operator = {"==": "=", "has": CONTAINS}.get(found[1], found[1])
            return column, operator, text[found.end() :]
    return None


def _split_value(text: str) -> tuple[str, str]:
    """The value that the text begins with, with any quotes, and what follows it."""
    if quoted := _QUOTED.match(text):
        return quoted[0], text[quoted.end() :]
    if text.startswith(("'", '"')):
        raise QueuetyError("A quote is not closed.")
    joint = _AND.search(text)
    return (text[: joint.start()], text[joint.start() :]) if joint else (text, "")


def _lone_text(text: str, selected: Column, columns: Sequence[Column]) -> Filter:
    if text == "null":
        return _filter(selected, "=", text)
    if not _QUOTED.fullmatch(text):
        names_a_column = any(text.startswith((f"{each.label} ", f"{each.label}.")) for each in columns)
        if names_a_column or any(pattern.search(text) for pattern in (_AND, _OR, _SIGNS, _KEYWORDS)):
            raise _refusal(text, columns)
    return _filter(selected, CONTAINS, text)


def _filter(column: Column, operator: str, value: str) -> Filter:
    if not value:
        raise QueuetyError(f"Give a value after {operator}.")
    if _QUOTED.fullmatch(value):
        quote = value[0]
        return Filter(column.name, operator, value[1:-1].replace(quote * 2, quote), True, column.label)
    is_null = value == "null" and operator in ("=", "!=")
    return Filter(column.name, operator, None if is_null else value, False, column.label)


def _check_value(value: str, operator: str, column: Column, columns: Sequence[Column]) -> None:
    """Refuse a value without quotes that was probably not meant as text."""
    if not value or _QUOTED.fullmatch(value):
        return
    if _OR.search(value) or _SIGNS.search(value):
        raise _refusal(value, ())
    if operator == CONTAINS or read_number(value) is not None or (value == "null" and operator not in ORDERINGS):
        return
    if value in ("null", "NULL", "None", "NaN", "nan"):
        raise QueuetyError(f"For a missing cell, write = null or != null. {_QUOTE_IT}")
    if any(each.label == value for each in columns):
        raise QueuetyError(f"A filter cannot compare two columns. {_QUOTE_IT}")
    if _holds_numbers(column, also_as_text=operator in ORDERINGS):
        raise QueuetyError(f"{column.label} holds numbers, and {value} is not one. {_QUOTE_IT}")


def _holds_numbers(column: Column, *, also_as_text: bool) -> bool:
    cells = column.cells
    sample = map(plain, cells.take(comparing.sample_of(range(cells.rows), _SAMPLE)))
    present = [cell for cell in sample if not comparing.is_missing(cell)]
    if also_as_text:
        present = [read_number(cell) if isinstance(cell, str) else cell for cell in present if cell != ""]
    return bool(present) and all(type(cell) in NUMBERS for cell in present)


def _refusal(text: str, columns: Sequence[Column]) -> QueuetyError:
    """Why the text cannot be read. With `columns`, it stands where a test should begin."""
    if _OR.search(text):
        return QueuetyError(f"Tests can be joined by and, but not by or. {_QUOTE_IT}")
    unknown = re.match(r"([\w.-]+)\s*(!=|[=<>~])", text)
    if columns and unknown:
        return QueuetyError(f"There is no column {unknown[1]!r}. {_QUOTE_IT}")
    return QueuetyError(_NOT_UNDERSTOOD)
