"""Telling a workflow's file from a plain script, without running either.

A workflow's file imports `queuety`, itself or through other modules, or it calls a `dispatch()`.
"""

from __future__ import annotations

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import PathFinder
from itertools import islice
from pathlib import Path

from queuety.runtime import is_users_file

_MOST_FILES = 500
_IMPORTS_US = re.compile(rb"^\s*(import|from)\s+queuety\b", re.MULTILINE)
_REQUIRES_US = re.compile(rb"^Requires-Dist: queuety", re.MULTILINE)
_RUNS_OTHER_CODE = frozenset(
    {"import_module", "__import__", "run_path", "run_module", "spec_from_file_location", "exec"}
)


def makes_workflows(file: Path, module: str | None) -> bool:
    """`module` is the name that `-m` found the file by. An installed one, such as pytest, runs the user's workflows."""
    if file.suffix.lower() == ".ipynb":
        return False
    if module and not is_users_file(str(file)):
        return True
    file = file.resolve()
    packages = [folder for folder in file.parents if (folder / "__init__.py").exists()]
    roots = [
        file.parent,
        *(folder.parent for folder in packages),
        *([Path.cwd(), Path.cwd() / "src"] if module else ()),
    ]
    folders = [*map(str, roots), *sys.path[1:]]
    pending = [file, *(folder / "__init__.py" for folder in packages if module)]
    for each in islice(pending, _MOST_FILES):
        try:
            source = each.read_bytes()
            with warnings.catch_warnings(action="ignore"):
                nodes = list(ast.walk(ast.parse(source)))
        except OSError:
            continue
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # Running the file reports these.
            if _IMPORTS_US.search(source) or (each is file and b"\0" in source):
                return True
            continue
        if any(_is_workflow_code(node, is_first=each is file) for node in nodes):
            return True
        for found in _files_used(each, nodes, folders):
            if _is_installed_without_us(found):
                continue
            if found.name == "METADATA":
                return True
            if found not in pending:
                pending.append(found)
    return False


def _is_workflow_code(node: ast.AST, *, is_first: bool) -> bool:
    match node:
        case ast.Import(names):
            return any(alias.name.partition(".")[0] == "queuety" for alias in names)
        case ast.ImportFrom(str(name), level=0):
            return name.partition(".")[0] == "queuety"
        case ast.Call(
            ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"), [ast.Constant("queuety")]
        ):
            return True
        case ast.Call(ast.Attribute(ast.Name("pytest"), "main")):
            return is_first
    return False


def _files_used(file: Path, nodes: list[ast.AST], folders: list[str]) -> Iterator[Path]:
    """The files that some code imports, and those that its strings name if it runs other code."""
    words = {getattr(node, "attr", None) or getattr(node, "id", None) for node in nodes}
    strings = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    if "sys" in words and "path" in words:  # It may add any folder near it.
        near = [
            file.parent.parent,
            *file.parent.glob("*/"),
            *file.parent.parent.glob("*/"),
            *map(Path, filter(_is_short, strings)),
        ]
        folders = [*folders, *map(str, near[:_MOST_FILES])]
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name, folders)
        elif isinstance(node, ast.ImportFrom):
            start = [str(file.parents[min(node.level, len(file.parents)) - 1])] if node.level else folders
            for alias in node.names:
                yield from _files_of(f"{node.module or ''}.{alias.name}".lstrip("."), start)
    for text in filter(_is_short, strings) if words & _RUNS_OTHER_CODE else ():
        yield from [file.parent / text] if text.endswith(".py") else _files_of(text, folders)


def _is_short(text: str) -> bool:
    return len(text) < 200 and text.isprintable()


def _files_of(name: str, folders: list[str]) -> Iterator[Path]:
    """The files that importing a dotted name runs. For an installed package that needs us, its metadata comes first."""
    parts = name.split(".")
    for depth, part in enumerate(parts):
        is_standard = depth == 0 and part in sys.stdlib_module_names
        spec = PathFinder.find_spec(part, folders[:1] if is_standard else folders) if part.isidentifier() else None
        if spec is None:
            return
        if spec.origin and spec.origin.endswith(".py"):
            found = Path(spec.origin)
            if depth == 0 and not is_users_file(spec.origin):
                site = found.parents[1 if spec.submodule_search_locations else 0]
                described = list(site.glob(f"{part}-*.dist-info/METADATA"))
                yield from (each for each in described if _REQUIRES_US.search(each.read_bytes()))
            yield found
        folders = list(spec.submodule_search_locations or ())


def _is_installed_without_us(file: Path) -> bool:
    """A large library's files are not followed. One that names us, or a small one, is."""
    if file.name == "METADATA" or is_users_file(str(file)):
        return False
    has_siblings = len(list(islice(file.parent.glob("*.py"), 8))) == 8 or any(file.parent.glob("*/__init__.py"))
    return has_siblings and b"queuety" not in file.read_bytes()
