"""The data files that a workflow's top level reads, and which steps use what it made from them.

A file belongs to the statements that were running when it was opened. A library that reads in C or Rust opens nothing
that Python hears of, so a statement that leads to a call such as `read_parquet` also has the files that it names.
"""

from __future__ import annotations

import ast
import os
import re
import sys
import traceback
from collections.abc import Sequence
from functools import cache

from queuety.records import StepPath, Use
from queuety.runtime.code.index import CodeIndex
from queuety.runtime.code.module import ARGUMENT, DefinitionNode, Module, arguments, digest_of, dotted, fingerprint
from queuety.runtime.failures import is_users_file
from queuety.runtime.outside.effects import MISSING, STANDARD_INPUT, Watch

PAYLOAD: StepPath = ()  # It stands among the steps for what the script gives to `dispatch()`.
PAYLOAD_CODE = "the code that makes the payload"  # Its digest is listed among the payload's files.

_DOTENV = re.compile(r"\.env(\.\w+)?$")
_READER = re.compile(r"(read|scan)_\w+|sql|query|ParquetFile")


class TopLevelFiles(Watch):
    """Begin it before the workflow's file runs, and pause it while steps do."""

    def __init__(self) -> None:
        super().__init__()
        self._opened_on: dict[str, dict[int, set[str]]] = {}  # By the user's file of code, and then by its line.

    def _note_read(self, path: str) -> None:
        super()._note_read(path)
        for frame, line in traceback.walk_stack(sys._getframe()):
            if is_users_file(file := frame.f_code.co_filename):
                self._opened_on.setdefault(os.path.abspath(file), {}).setdefault(line, set()).add(path)

    def by_step(self, index: CodeIndex, uses: Sequence[Use]) -> dict[StepPath, dict[str, str]]:
        """Each step's files, with their stamps as the top level found them. One that it also wrote is no input."""
        found: dict[StepPath, dict[str, str]] = {}
        by_digest = cache(lambda module: {digest_of([node]): node for call in module.calls for node in arguments(call)})
        for use in uses:
            if use.steps and (module := index.module(use.file)):
                nodes = [by_digest(module)[use.digest]] if use.name == ARGUMENT else module.pieces.get(use.name, [])
                files = self._files_of(index, module, nodes)
                if files and use.name in _names_that_fill_the_environment(index, module):  # A token is no data.
                    files = {path: stamp for path, stamp in files.items() if not _DOTENV.search(path)}
                for step in use.steps if files else ():
                    found.setdefault(tuple(step), {}).update(files)
        if module := index.module(index.workflow_file):
            payloads = [node for call in module.dispatches for node in arguments(call)]
            found[PAYLOAD] = self._files_of(index, module, payloads)
            reached = sorted(index.reach(module, payloads, set()))
            found[PAYLOAD][PAYLOAD_CODE] = fingerprint(
                f"{digest_of(payloads)} {[each[2] for each in reached]}".encode()
            )
            for file, name, _ in reached:
                if owner := index.module(file):
                    found[PAYLOAD] |= self._files_of(index, owner, owner.pieces.get(name, []))
        return found

    def _files_of(self, index: CodeIndex, module: Module, nodes: Sequence[ast.AST]) -> dict[str, str]:
        """The files that were read as these statements ran. Making a function reads none."""
        statements = [node for node in nodes if not isinstance(node, DefinitionNode | ast.Lambda)]
        calls = [node for each in statements for node in ast.walk(each) if isinstance(node, ast.Call)]
        if not calls:
            return {}
        opened = self._opened_on.get(module.file, {})
        lines = {line for call in calls for line in range(call.lineno, (call.end_lineno or call.lineno) + 1)}
        stamps = {path: self._read.get(path, MISSING) for line in lines & opened.keys() for path in opened[line]}
        reached = ((index.module(file), name) for file, name, _ in index.reach(module, statements, set()))
        code = [*statements, *(node for owner, name in reached if owner for node in owner.pieces.get(name, ()))]
        parts = [node for each in code for node in ast.walk(each)]
        if any(isinstance(node, ast.Call) and _is_reader(node) for node in parts):
            texts = (node.value for node in parts if isinstance(node, ast.Constant))
            stamps = {path: self._named.get(path, MISSING) for path in self.add_texts(texts)} | stamps
        files = {path: stamp for path, stamp in stamps.items() if stamp != MISSING and path not in self._written}
        return files | ({STANDARD_INPUT: MISSING} if any(map(_is_standard_input, parts)) else {})


def _names_that_fill_the_environment(index: CodeIndex, module: Module) -> set[str]:
    """`os`, and the variables of the statements that change `os.environ`."""
    return {"os", *(name for _, name, _ in index.reach(module, module.pieces.get("os", ()), set()))}


def _is_standard_input(node: ast.AST) -> bool:
    names = dotted(node) if isinstance(node, ast.Name | ast.Attribute) else ()
    return names in (("sys", "stdin"), ("stdin",), ("fileinput",))


def _is_reader(call: ast.Call) -> bool:
    name = call.func.attr if isinstance(call.func, ast.Attribute) else "".join(dotted(call.func))
    return bool(_READER.fullmatch(name))
