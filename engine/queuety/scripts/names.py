"""What some code mentions, as far as its text tells."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from queuety.runtime import Mention

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

_PURE_CALLS = frozenset(
    "abs all any bool dict enumerate float frozenset int isinstance len list max min print range repr reversed round "  # noqa: SIM905
    "set sorted str sum tuple type zip".split()
)
_MUTATING_CALLS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "register", "sort", "fill"})
OPEN_CALLS = frozenset({"exec", "eval", "globals", "locals", "vars", "get_ipython"})  # They can reach any variable.


@dataclass(frozen=True)
class Names:
    loaded: frozenset[str]
    bound: frozenset[str]
    mutated: frozenset[str]  # The loaded names whose objects it may change.
    assigned_into: frozenset[str]  # Those of them that it surely changes, as `x[0] = 1` does.
    targets: frozenset[str]  # The names that its loops and `with` blocks bind before it loads them.
    attributes: frozenset[str]
    strings: tuple[str, ...]
    is_open: bool  # Whether it may reach variables that it does not name.
    has_call: bool

    @property
    def mention(self) -> Mention:
        return Mention(self.loaded, self.bound, self.mutated, self.attributes, self.strings)


def names_in(nodes: Iterable[ast.AST], *, with_bodies: bool = False) -> Names:
    """What these nodes mention as they run, and `with_bodies` also when the functions that they define do."""
    loaded: set[str] = set()
    bound: set[str] = set()
    assigned_into: set[str] = set()
    targets: set[str] = set()
    attributes: set[str] = set()
    strings = []
    calls = []
    is_open = False
    for node in chain.from_iterable(map(ast.walk, nodes)) if with_bodies else walk_own_scope(nodes):
        match node:
            case ast.Name(name, ast.Load()):
                loaded.add(name)
            case ast.Name(name) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bound.add(name)
            case ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)) | ast.ExceptHandler(name=str(name)):
                bound.add(name)
            case ast.alias(name, alias):
                is_open = is_open or name == "*"
                bound.add(alias or name.partition(".")[0])
            case ast.AugAssign(target) | ast.keyword("out", target):
                assigned_into.update(_roots(target))
            case ast.For(target) | ast.comprehension(target) | ast.withitem(optional_vars=ast.expr() as target):
                targets.update(each.id for each in ast.walk(target) if isinstance(each, ast.Name))
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                assigned_into.update(_roots(node))
                attributes.update([node.attr] if isinstance(node, ast.Attribute) else ())
            case ast.Attribute(attr=name):
                attributes.add(name)
            case ast.Constant(str(text)):
                strings.append(text)
            case ast.Call(function, _, keywords):
                calls.append(getattr(function, "id", None))
                if getattr(function, "attr", "") in _MUTATING_CALLS or any(each.arg == "inplace" for each in keywords):
                    assigned_into.update(_roots(function))
    loaded |= assigned_into
    return Names(
        loaded=frozenset(loaded),
        bound=frozenset(bound - {"*"}),
        mutated=frozenset(assigned_into if _PURE_CALLS.issuperset(calls) else loaded),
        assigned_into=frozenset(assigned_into),
        targets=frozenset(targets),
        attributes=frozenset(attributes),
        strings=tuple(strings),
        is_open=is_open or not OPEN_CALLS.isdisjoint(loaded),
        has_call=bool(calls),
    )


def walk_own_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, FunctionNode):
            pending += [*node.decorator_list, node.args]
        else:
            pending += ast.iter_child_nodes(node)


def _roots(target: ast.AST) -> list[str]:
    """The variable that `a.b[c]` begins with, if it begins with one."""
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return [target.id] if isinstance(target, ast.Name) else []
