"""Finds a cache that may hold what a function's old code returned."""

import ast
import os
import re
from collections.abc import Callable, Iterator, Mapping

from queuety_tui.worker.edits import Body, Version

# Decorators that keep a function's results, or a compiled copy of it.
_KEEPS = re.compile(rb"^\s*@[\w.]*(cache|memo|jit\b|compile|vectorize)", re.IGNORECASE | re.MULTILINE)


def keeper_of(changed: Body, files: Mapping[str, bytes], version: Callable[[str], Version]) -> Body | None:
    """Return a function with such a decorator that is the changed one, or may call it, directly or not."""
    if not any(_KEEPS.search(source) for source in files.values()):
        return None
    pending = [changed]
    seen = {changed}
    while pending:
        body = pending.pop()
        if any(_KEEPS.match(f"@{ast.unparse(decorator)}".encode()) for decorator in body.decorators):
            return body
        callers = set(_naming(body, files, version)) - seen
        pending += callers
        seen |= callers
    return None


def _naming(function: Body, files: Mapping[str, bytes], version: Callable[[str], Version]) -> Iterator[Body]:
    """Yield the functions that may call this one. For a lambda, that is the function around it."""
    if isinstance(function.node, ast.Lambda) and function.outer and function.outer.outer:
        yield function.outer
    for file, source in files.items():
        if function.name.encode() in source:
            for body in version(file).top.walk():
                if any(_names(node, function) for node in ast.walk(body.node)):
                    yield body


def _names(node: ast.AST, function: Body) -> bool:
    """`joblib.load` does not name a plain function `load`, but `steps.load` does if that is in `steps.py`."""
    if isinstance(node, ast.Name):
        return node.id == function.name
    if not (isinstance(node, ast.Attribute) and node.attr == function.name and function.code):
        return False
    scope = function.code.co_qualname.rpartition(".")[0]
    is_method = scope != "" and not scope.endswith("<locals>")
    module = os.path.splitext(os.path.basename(function.code.co_filename))[0]
    return is_method or ast.unparse(node.value).rpartition(".")[2] == module
