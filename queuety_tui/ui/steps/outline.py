"""The shape of a script's text: which lines belong to which step, and which fold away.

It is found from the steps' lines and from indentation, since a notebook's cells as typed need not be Python.
"""

from __future__ import annotations

import ast
import os
import re
import warnings
from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from rich.text import Text

from queuety.records import StepSpec, WorkflowSpec
from queuety_tui.common.masking import Masking
from queuety_tui.ui.widgets.colours import highlight

_IMPORT = re.compile(r"\s*(import|from)\s")
_DEFINITION = re.compile(r"\s*(async\s+def|def|class)\s")
_CELL = re.compile(r"#\s*%%(.*)")
_NEVER_STOPPED_AT = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Try, ast.Global, ast.Nonlocal)


class Fold(NamedTuple):
    """Closing it hides the lines after `first`, as far as `last`. Only a cell is open to begin with."""

    what: Literal["imports", "definition", "cell"]
    first: int
    last: int


class Outline:
    """Lines have the numbers that they have in their file."""

    def __init__(self, spec: WorkflowSpec) -> None:
        self.spec = spec
        source = spec.sources[0]
        self.file_name = os.path.basename(source.file)
        self.lines = dict(enumerate(source.text.removesuffix("\n").split("\n"), source.line))
        self.first = source.line
        self.last = max(self.lines)
        self.steps_on: dict[int, list[int]] = {}  # The indexes of the steps that are on each line.
        self.loop_around: dict[int, int] = {}  # The index of the loop that has each line in its body.
        self.folds: dict[int, Fold] = {}
        for index, step in enumerate(spec.steps):
            self._place(index, step)
        statements = sorted(self.steps_on)
        for step in spec.steps:
            for fold in self._folds_in(step) if "definitions" in step.options else ():
                # The statements of `main()` are the script's own, so it stays open.
                if bisect_right(statements, fold.first) == bisect_right(statements, fold.last):
                    self.folds[fold.first] = fold
        cells = [number for number, text in self.lines.items() if _CELL.match(text)]
        for first, following in zip(cells, [*cells[1:], self.last + 1], strict=False):
            self.folds[first] = Fold("cell", first, following - 1)
        # Colouring begins afresh at each of these lines, so a long file is coloured only where it is looked at.
        self._starts = sorted({self.first, *self.folds, *(step.line or self.first for step in spec.steps)})
        self._coloured: dict[tuple[int, object], list[Text]] = {}

    def visible(self, toggled: Collection[int]) -> list[int]:
        """The lines on show, given the first lines of the folds that the user has opened or closed."""
        shown = []
        number = self.first
        while number <= self.last:
            shown.append(number)
            if (fold := self.folds.get(number)) and self.is_closed(fold, toggled):
                number = fold.last
            number += 1
        return shown

    def is_closed(self, fold: Fold, toggled: Collection[int]) -> bool:
        return (fold.what == "cell") == (fold.first in toggled)

    def folds_around(self, line: int) -> list[Fold]:
        """The folds that begin on a line or hold it, outermost first."""
        return sorted(
            (each for each in self.folds.values() if each.first <= line <= each.last), key=lambda each: each.first
        )

    def coloured(self, line: int, masking: Masking) -> Text:
        position = bisect_right(self._starts, line)
        start = self._starts[position - 1]
        if (start, masking.version) not in self._coloured:
            stop = self._starts[position] if position < len(self._starts) else self.last + 1
            self._coloured[start, masking.version] = highlight(masking.text(self.text(start, stop - 1)))
        lines = self._coloured[start, masking.version]
        return lines[line - start].copy() if line - start < len(lines) else Text()  # A mask may replace several lines.

    def text(self, first: int, last: int) -> str:
        return "".join(f"{self.lines.get(number, '')}\n" for number in range(first, last + 1))

    def cell_title(self, line: int) -> str:
        found = _CELL.match(self.lines[line])
        return found[1].strip() if found else ""

    def statement_near(self, line: int) -> int | None:
        """The first line of the statement that is on this line, or else of the next one. It may be in a function."""
        source = self.spec.sources[-1]  # A notebook's last source is its cells as Python.
        opening = "if True:\n" if source.text[:1] in " \t" else "\n"
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(opening + source.text)
        except (SyntaxError, ValueError, RecursionError):
            return line
        wanted = line - self.first + 2
        firsts = [
            node.lineno
            for node in ast.walk(tree)
            if isinstance(node, ast.stmt) and _can_stop_at(node) and _last_own_line(node) >= wanted
        ]
        return min(firsts) + self.first - 2 if firsts else None

    def _place(self, index: int, step: StepSpec) -> None:
        first = step.line or self.first
        last = first if "definitions" in step.options else step.options.get("end_line", first)
        for number in range(first, min(last, self.last) + 1):
            self.steps_on.setdefault(number, []).append(index)
        if "enters" in step.options:
            self.loop_around |= dict.fromkeys(range(last + 1, self._end_of_body(first, last) + 1), index)

    def _end_of_body(self, first: int, header_end: int) -> int:
        """The last line that is indented under a header."""
        depth = _indentation(self.lines.get(first, ""))
        end = header_end
        for number in range(header_end + 1, self.last + 1):
            text = self.lines[number]
            if _indentation(text) > depth and text.strip():
                end = number
            elif text.strip() and not text.lstrip().startswith(("#", ")", "]")):
                break
        return end

    def _folds_in(self, step: StepSpec) -> Iterator[Fold]:
        """A run of imports is one fold, and so is each function and class, with the blank lines after it."""
        first = step.line or self.first
        end = min(step.options.get("end_line", first), self.last)
        depth = _indentation(self.lines.get(first, ""))
        heads: list[tuple[int, bool]] = []
        for number in range(first, end + 1):
            text = self.lines.get(number, "")
            is_import = bool(_IMPORT.match(text))
            is_head = is_import or _DEFINITION.match(text) or text.lstrip().startswith("@")
            if is_head and _indentation(text) == depth and not (is_import and heads and heads[-1][1]):
                heads.append((number, is_import))
        stops = [*(number for number, _ in heads[1:]), end + 1]
        for (number, is_import), stop in zip(heads, stops, strict=False):
            if stop - 1 > number and (is_import or _DEFINITION.match(self.lines[number])):
                yield Fold("imports" if is_import else "definition", number, stop - 1)


def _indentation(text: str) -> int:
    return len(text) - len(text.lstrip())


def _can_stop_at(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not (is_docstring or isinstance(node, (*_NEVER_STOPPED_AT, ast.Import, ast.ImportFrom)))


def _last_own_line(node: ast.stmt) -> int:
    """The last line of a statement, or of its header if it has a body."""
    body = getattr(node, "body", None)
    return max(node.lineno, body[0].lineno - 1) if body else node.end_lineno or node.lineno
