"""Which of a project's functions, classes and constants an edit has changed, and which others may use those.

Everything goes by bare names, across all the files. That can only make too much count as changed, and never too little.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from queuety.runtime import fingerprint
from queuety.scripts.names import FunctionNode, Names, names_in
from queuety.scripts.statements import Script, is_no_step, without_warnings

TOP_LEVEL = "<top level>"  # What a module does as it is imported, besides giving names their values.

# Code that mentions one of these can reach a function without naming it.
_DYNAMIC = frozenset({"getattr", "methodcaller", "attrgetter", "import_module", "__subclasses__", "__init_subclass__"})
# Libraries call methods of these names on whatever object they are given.
_PROTOCOLS = frozenset(
    {"fit", "transform", "fit_transform", "predict", "score", "read", "write", "keys", "items", "get"}
)
_PLAIN_BASES = frozenset({"object", "ABC", "Protocol", "Generic"})


@dataclass
class Outline:
    """One file's definitions. A method that only the project calls stands by itself, apart from its class."""

    texts: dict[str, list[str]] = field(default_factory=dict)
    mentions: dict[str, set[str]] = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)  # The names whose code may use any other.
    fills: dict[str, frozenset[str]] = field(default_factory=dict)  # The variables that each one's code adds to.
    decorators: dict[str, set[str]] = field(default_factory=dict)

    @staticmethod
    @lru_cache(maxsize=4)
    def of_script(script: Script) -> Outline:
        outline = Outline()
        for node in (node for each in script.block.statements if each.is_definition for node in each.nodes):
            outline._add_definition(_without_body(node) if node is script.main else node)
        return outline

    @classmethod
    def of_module(cls, file: str, source: bytes) -> Outline:
        outline = cls()
        with without_warnings():
            tree = ast.parse(source, file)
        for node in tree.body:
            if isinstance(node, FunctionNode | ast.ClassDef | ast.Import | ast.ImportFrom):
                outline._add_definition(node)
            elif isinstance(node, ast.Assign | ast.AnnAssign) and not (names := names_in([node])).assigned_into:
                for name in names.bound - names.targets:
                    outline._add(name, node)
            elif not is_no_step(node) and "__name__ == '__main__'" not in ast.unparse(node).partition("\n")[0]:
                outline._add(TOP_LEVEL, node)
        return outline

    @cached_property
    def digests(self) -> dict[str, str]:
        return {name: fingerprint("\n".join(texts).encode(errors="replace")) for name, texts in self.texts.items()}

    def _add_definition(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                alone = copy.copy(node)
                alone.names = [alias]
                name = TOP_LEVEL if alias.name == "*" else alias.asname or alias.name.partition(".")[0]
                self._add(name, alone)
                self.mentions[name].add(alias.name)
        elif isinstance(node, ast.ClassDef):
            self._add_class(node)
        elif isinstance(node, FunctionNode):
            self._add(node.name, node)

    def _add_class(self, node: ast.ClassDef) -> None:
        own = {name for name, texts in self.texts.items() if texts[-1].startswith(("class ", "@"))}
        is_plain = not node.keywords and names_in(node.bases).loaded <= _PLAIN_BASES | own
        rest = copy.copy(node)
        rest.body = []
        for member in node.body:
            if is_plain and isinstance(member, FunctionNode) and not _is_called_unnamed(member):
                self._add(member.name, member)
            else:
                rest.body.append(member)
        self._add(node.name, rest)

    def _add(self, name: str, node: ast.stmt) -> None:
        names = names_in([node], with_bodies=True)
        self.texts.setdefault(name, []).append(ast.unparse(node))
        self.mentions.setdefault(name, set()).update(mentioned(names))
        self.fills[name] = self.fills.get(name, frozenset()) | names.assigned_into
        if is_dynamic(names) or "def __init_subclass__" in self.texts[name][-1]:
            self.dynamic.add(name)
        if decorators := getattr(node, "decorator_list", None):
            used = names_in(decorators)
            self.decorators.setdefault(name, set()).update(used.loaded, used.attributes)
            self.fills[name] |= {each for each in used.loaded if "register" in used.attributes}


class Project:
    """Today's script and the modules of its own that it imports."""

    def __init__(self, outlines: Iterable[Outline]) -> None:
        self._mentions: dict[str, set[str]] = {}
        self._users: dict[str, set[str]] = {}
        self._dynamic: set[str] = set()
        outlines = list(outlines)
        fills = {name: filled for outline in outlines for name, filled in outline.fills.items()}
        for outline in outlines:
            self._dynamic |= outline.dynamic
            for name, mentions in outline.mentions.items():
                self._mentions.setdefault(name, set()).update(mentions)
                for other in mentions:
                    self._users.setdefault(other, set()).add(name)
            for name, decorators in outline.decorators.items():  # A registry uses what has been put in it.
                filled = (registry for decorator in decorators for registry in fills.get(decorator, ()))
                for registry in (outline.fills[name] & decorators).union(filled):
                    self._users.setdefault(name, set()).add(registry)
                    self._mentions.setdefault(registry, set()).add(name)

    def affected_by(self, changed: Iterable[str]) -> dict[str, str]:
        """Every name whose code may use one of those that have changed, with the one that it leads to."""
        causes = {name: name for name in sorted(changed)}
        if causes:
            causes = dict.fromkeys(self._dynamic, min(causes)) | causes
        pending = list(causes)
        for name in pending:
            for user in self._users.get(name, set()) - causes.keys():
                causes[user] = causes[name]
                pending.append(user)
        return causes

    def reached_by(self, names: Names) -> set[str]:
        """Every name that some code mentions, itself or through the definitions that it uses."""
        reached = mentioned(names)
        pending = list(reached)
        for name in pending:
            new = self._mentions.get(name, set()) - reached
            reached |= new
            pending += new
        return reached


def changed_names(old: Mapping[str, str], new: Mapping[str, str]) -> set[str]:
    return {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}


def mentioned(names: Names) -> set[str]:
    """Code that uses `input` or `fileinput` mentions `stdin` too."""
    implied = {"stdin"} if names.loaded & {"input", "fileinput"} else set()
    return {*names.loaded, *names.attributes, *implied}


def is_dynamic(names: Names) -> bool:
    return (names.is_open and names.has_call) or not _DYNAMIC.isdisjoint(mentioned(names))


def _is_called_unnamed(method: FunctionNode) -> bool:
    is_decorated = not names_in(method.decorator_list).loaded <= {"property", "staticmethod", "classmethod"}
    return is_decorated or method.name.startswith("__") or method.name in _PROTOCOLS


def _without_body(function: FunctionNode) -> FunctionNode:
    header = copy.copy(function)
    header.body = [ast.Pass()]
    return header
