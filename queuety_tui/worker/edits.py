"""What a save changed in one file: which functions' bodies, and whether anything outside them. Nothing is run."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

from queuety.runtime import codes_in

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@dataclass(eq=False)
class Body:
    """The code of a module or a function, apart from the bodies of the functions in it, which are `inner`."""

    node: ast.Module | FunctionNode
    outer: Body | None
    inner: list[Body] = field(default_factory=list)
    syntax: list[object] = field(default_factory=list)  # Its tree, flattened: no comments, layout or line numbers.
    code: CodeType | None = None  # None for a function that the compiler drops, as under `if False`.

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "<lambda>")

    @property
    def decorators(self) -> list[ast.expr]:
        return getattr(self.node, "decorator_list", [])

    @property
    def first_line(self) -> int:
        return min(getattr(node, "lineno", 1) for node in [self.node, *self.decorators])

    @property
    def docstring(self) -> str | None:
        return None if isinstance(self.node, ast.Lambda) else ast.get_docstring(self.node, clean=False)

    def __str__(self) -> str:
        name = f"The lambda on line {self.first_line}" if isinstance(self.node, ast.Lambda) else f"{self.name}()"
        return f"{name} in {os.path.basename(self.code.co_filename)}" if self.code else name

    def enclosing(self) -> Iterator[Body]:
        body = self.outer
        while body:
            yield body
            body = body.outer

    def walk(self) -> Iterator[Body]:
        """Every function inside this one, at any depth."""
        for body in self.inner:
            yield body
            yield from body.walk()


class Version:
    """One file's contents at one time. Raises `SyntaxError`."""

    def __init__(self, file: str, source: bytes) -> None:
        with warnings.catch_warnings(action="ignore"):
            self.top = _read(ast.parse(source, file), None)
            compiled = compile(source, file, "exec", dont_inherit=True)
        self._by_name_and_line: dict[tuple[str, int], list[Body]] = {}
        for body in self.top.walk():
            self._by_name_and_line.setdefault((body.name, body.first_line), []).append(body)
        for code in codes_in(compiled):
            if found := self.body_of(code):
                found.code = code

    def body_of(self, code: CodeType) -> Body | None:
        """Return the function that a code object of this version was compiled from."""
        bodies = self._by_name_and_line.get((code.co_name, code.co_firstlineno), [])
        if len(bodies) > 1:  # Lambdas on one line. One that holds another comes before it.
            bodies = [body for body in bodies if _holds(body, code)]
        return bodies[-1] if bodies else None


def matching(old: Body, new: Body) -> Iterator[tuple[Body, Body]]:
    """Pair each function inside `old` with its counterpart inside `new`. The two must have the same syntax.

    The functions inside a changed one are left out, since its new code makes its own.
    """
    for before, after in zip(old.inner, new.inner, strict=True):
        yield before, after
        if before.syntax == after.syntax:
            yield from matching(before, after)


def _read(node: ast.Module | FunctionNode, outer: Body | None) -> Body:
    body = Body(node, outer)
    pending: list[object] = [node.body]
    while pending:  # Not by recursion, since a long builder chain is a deep tree.
        part = pending.pop()
        if isinstance(part, list):
            body.syntax.append(len(part))
            pending += reversed(part)
        elif isinstance(part, ast.AST):
            body.syntax.append(type(part))
            fields = dict(ast.iter_fields(part))
            if isinstance(part, FunctionNode):
                body.inner.append(_read(part, body))
                del fields["body"]
            pending += reversed(fields.values())
        else:
            body.syntax.append((type(part), part))  # With its type, since 1 == 1.0 == True.
    return body


def _holds(body: Body, code: CodeType) -> bool:
    """Whether some instruction of the code comes from this lambda's expression."""
    if not isinstance(body.node, ast.Lambda):
        return False
    expression = body.node.body
    start = (expression.lineno, expression.col_offset)
    end = (expression.end_lineno or 0, expression.end_col_offset or 0)
    return any(
        start <= (line or 0, column or 0) and (end_line or 0, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    )
