"""One Python file as a syntax tree: where each name is given its value, and a digest of that code."""

from __future__ import annotations

import ast
import hashlib
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.util import decode_source
from typing import NamedTuple

from queuety.recording import user_key
from queuety.records import Source

LAMBDA = "<lambda>"
ARGUMENT = "<argument>"  # Of a builder call, such as `partial(price, rate=2)`.
CHAIN = "<chain>"  # All of a file's builder calls.
SET_UP = "<set-up>"  # A scope's calls that seed a random generator or set a library's option.

STEP_METHODS = {"then", "parallel", "for_each", "repeat_while", "repeat_until"}
_BUILDER_METHODS = STEP_METHODS | {"run_workflow", "delay", "wait_for_signal", "prune_state_after", "max_attempts"}
MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear", "sort"}
_SETS_UP = re.compile(r"\w*seed\w*|set_(option|config|printoptions)|seterr")
_ONLY_REPORTS = {"debug", "info", "warning", "error", "exception", "close", "commit", "dispatch", "resume"}
_INITIALISERS = ("__init__.<locals>.", "__post_init__.<locals>.")
_COMPREHENSION = re.compile(r"<(?:listcomp|setcomp|dictcomp|genexpr)>\.")

DefinitionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


class NameScope:
    """`names` holds the pieces of code that give each name its value. `prefix` is as in `__qualname__`."""

    def __init__(self, node: ast.AST, parent: NameScope | None = None, prefix: str = "") -> None:
        self.node = node
        self.parent = parent
        self.prefix = prefix
        self.names: dict[str, list[ast.AST]] = {}
        self.borrowed: set[str] = set()  # Declared global or nonlocal.

    def owner(self, name: str) -> NameScope:
        """The scope that a name belongs to, by Python's rules. The outermost has those never bound."""
        scope = self
        while scope.parent and (name not in scope.names or (scope is not self and scope.is_class)):
            scope = scope.parent
        return scope

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def enclosing_class(self) -> NameScope | None:
        if self.is_class:
            return self
        return self.parent.enclosing_class if self.parent else None


class _Context(NamedTuple):
    """Where a node stands: its scope, its statement, and the tests that decide whether that runs."""

    scope: NameScope
    statement: ast.AST
    guards: tuple[ast.AST, ...] = ()


class Module:
    """A parsed file. Making one raises `SyntaxError` if the file is not valid Python."""

    def __init__(self, file: str, source: bytes) -> None:
        self.file = file
        self._source = source
        self.scope_of: dict[ast.AST, NameScope] = {}  # For each name and each definition.
        self.pieces: dict[str, list[ast.AST]] = {}  # By qualified name.
        self.calls: list[ast.Call] = []  # To a workflow's builder, in the order written.
        self.dispatches: list[ast.Call] = []
        self.methods: dict[str, set[str]] = {}  # The qualified names of the methods that have each name.
        self.fills: dict[str, set[str]] = {}  # The globals that each function assigns or adds to.
        # Each name that the top level calls or decorates with, and the name of the piece of code that does so.
        self.feeds: set[tuple[tuple[str, ...], str]] = set()
        self._digests: dict[str, frozenset[str]] = {}
        self._dropped_calls: list[tuple[tuple[str, ...], _Context]] = []  # Those that are statements by themselves.
        self._changed_globals: list[tuple[str, _Context]] = []  # By a function.
        tree = parse(source, file)
        self.top = NameScope(tree)
        pending: list[tuple[ast.AST, _Context]] = [(tree, _Context(self.top, tree))]
        while pending:  # Not by recursion, since a long builder chain is a deep tree.
            node, context = pending.pop()
            children = list(self._visit(node, context))
            pending += reversed(children)
        self.calls.sort(key=lambda call: (call.end_lineno, call.end_col_offset))
        self._note_set_up()

    @cached_property
    def lines(self) -> list[str]:
        return decode_source(self._source).split("\n")

    def digest(self, name: str) -> str:
        """Return a digest of all the code that gives a qualified name its value."""
        if name == CHAIN:
            return digest_of(part for call in self.calls for part in _without_handlers(call))
        return digest_of(self.pieces.get(name, ()))

    def digests(self, name: str) -> frozenset[str]:
        """Return the digests that count as unchanged. Lambdas and arguments have no name, so any may match."""
        if name not in self._digests:
            nodes = [each for call in self.calls for each in arguments(call)] if name == ARGUMENT else self.code(name)
            self._digests[name] = frozenset({self.digest(name), *(digest_of([node]) for node in nodes)})
        return self._digests[name]

    def code(self, name: str) -> list[ast.stmt | ast.expr]:
        """The functions, classes or lambdas of a qualified name."""
        return [piece for piece in self.pieces.get(name, ()) if isinstance(piece, DefinitionNode | ast.Lambda)]

    def filled_by(self, piece: ast.AST) -> set[str]:
        """The globals that a function adds to, or that the outermost function around it does."""
        if not isinstance(piece, ast.FunctionDef | ast.AsyncFunctionDef):
            return set()
        outermost = (self.scope_of[piece].prefix + piece.name).partition(".")[0]
        is_method = any(isinstance(node, ast.ClassDef) for node in self.code(outermost))
        return set() if is_method else self.fills.get(outermost, set())

    def find(self, source: Source) -> list[ast.stmt | ast.expr]:
        """A handler's code. A lambda is known by the start of its text, which several may share."""
        nodes = self.code(name_of(source))
        if source.name.endswith(LAMBDA):
            text = source.text.partition("\n")[0].strip()
            nodes = [
                node
                for node in nodes
                if self.lines[node.lineno - 1].encode()[node.col_offset :].startswith(text.encode())
            ]
        line = min((node.lineno for node in nodes), key=lambda line: abs(line - source.line), default=0)
        return [node for node in nodes if node.lineno == line]

    def _visit(self, node: ast.AST, context: _Context) -> Iterator[tuple[ast.AST, _Context]]:
        """Record the names that a node binds, and return its children with their contexts."""
        if isinstance(node, ast.stmt | ast.withitem):
            context = context._replace(statement=node)
        scope = self.scope_of[node] = context.scope
        inside: Iterable[ast.AST] = ()  # The children whose context is `inner`.
        inner = context
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                name = getattr(node, "name", LAMBDA)
                self._bind(scope, name, context._replace(statement=node))
                self._note_definition(node, name, context)
                suffix = "." if isinstance(node, ast.ClassDef) else ".<locals>."
                inner = _Context(NameScope(node, scope, f"{scope.prefix}{name}{suffix}"), node)
                inside = node.body if isinstance(node.body, list) else [node.body]
                if not isinstance(node, ast.ClassDef):
                    for each in ast.iter_child_nodes(node.args):
                        if isinstance(each, ast.arg):
                            self._bind(inner.scope, each.arg, _Context(scope, node.args))
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                inner = context._replace(scope=NameScope(node, scope, scope.prefix))
                inside = ast.iter_child_nodes(node)
            case ast.If() | ast.While():
                inner = context._replace(guards=(*context.guards, node.test))
                inside = [*node.body, *node.orelse]
                context = context._replace(statement=node.test)
            case ast.For() | ast.AsyncFor():
                inner = context._replace(guards=(*context.guards, node.iter))
                inside = node.body
                context = context._replace(statement=node.iter)
            case ast.Global(names) | ast.Nonlocal(names):
                scope.borrowed.update(names)
            case ast.Import(names) | ast.ImportFrom(names=names):
                for alias in names:  # One by one, so that importing another name changes nothing.
                    alone = type(node)(**{**dict(ast.iter_fields(node)), "names": [alias]})
                    self._bind(scope, alias.asname or alias.name.partition(".")[0], context._replace(statement=alone))
            case ast.Name(name, ast.Store()) if name not in scope.borrowed:
                self._bind(scope, name, context)
            case ast.Name(_, ast.Store()):
                self._mutate(node, context)
            case ast.Expr(ast.Call(function)):
                self._dropped_calls.append((dotted(function), context))
            case ast.Attribute(ast.Name("self"), name, ast.Store()) if scope.prefix.endswith(_INITIALISERS):
                self._bind(scope.enclosing_class or scope, name, context)
            case ast.Attribute(changed, ctx=ast.Store()) | ast.Subscript(changed, ctx=ast.Store()):
                self._mutate(changed, context)
            case ast.Call(ast.Attribute(changed, method)) if method in MUTATORS:
                self._mutate(changed, context)
            case ast.Call(ast.Attribute(attr=method)) if method in _BUILDER_METHODS:
                self.calls.append(node)
            case ast.Call(ast.Attribute(attr="dispatch" | "dispatch_async")):
                self.dispatches.append(node)
        moved = set(inside)
        return ((child, inner if child in moved else context) for child in ast.iter_child_nodes(node))

    def _bind(self, scope: NameScope, name: str, context: _Context) -> None:
        pieces = [context.statement] if name == LAMBDA else [*context.guards, context.statement]
        scope.names.setdefault(name, []).extend(pieces)
        if not isinstance(scope.node, ast.expr) or name == LAMBDA:  # A comprehension's names stay inside it.
            self.pieces.setdefault(scope.prefix + name, []).extend(pieces)

    def _note_definition(self, node: DefinitionNode | ast.Lambda, name: str, context: _Context) -> None:
        scope = context.scope
        if scope.is_class and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            self.methods.setdefault(name, set()).add(scope.prefix + name)
        for decorator in getattr(node, "decorator_list", ()) if scope is self.top else ():
            names = dotted(decorator.func if isinstance(decorator, ast.Call) else decorator)
            self.feeds.add((names, name))
            if names[1:] == ("register",):
                self._bind(scope, names[0], context)

    def _note_set_up(self) -> None:
        """A function that builds or dispatches a workflow, as `main()` does, is read as the top level is.

        So a step depends on the statements there that change what it uses, and not on the whole function.
        """
        drivers = {self.top, *(self.scope_of[call] for call in (*self.calls, *self.dispatches))}
        for name, context in self._changed_globals:
            if context.scope in drivers:
                self._bind(context.scope.owner(name), name, context)
            else:
                self.fills.setdefault(context.scope.prefix.partition(".")[0], set()).add(name)
        for names, context in self._dropped_calls:
            self._note_call(names, context, is_set_up=context.scope in drivers)

    def _note_call(self, names: tuple[str, ...], context: _Context, *, is_set_up: bool) -> None:
        """A call whose result is dropped is there for what it changes."""
        scope = context.scope
        if names and _SETS_UP.fullmatch(names[-1]):
            self._bind(scope, SET_UP, context)
        elif names and is_set_up and names[-1] not in _ONLY_REPORTS | _BUILDER_METHODS | MUTATORS:
            owner = scope.owner(names[0])
            is_assigned = any(isinstance(each, ast.Assign | ast.AnnAssign) for each in owner.names.get(names[0], ()))
            piece = names[0] if is_assigned and len(names) > 1 else f"{'.'.join(names)}()"
            self._bind(owner, piece, context)
            self.feeds.add((names, owner.prefix + piece))

    def _mutate(self, changed: ast.expr, context: _Context) -> None:
        """Count `RATES["eu"] = 2` as part of the code of `RATES`, if both are in one scope."""
        while isinstance(changed, ast.Attribute | ast.Subscript):
            changed = changed.value
        if isinstance(changed, ast.Name) and changed.id in context.scope.names:
            self._bind(context.scope, changed.id, context)
        elif isinstance(changed, ast.Name):
            self._changed_globals.append((changed.id, context))


def parse(source: bytes | str, file: str = "") -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Running the file gives them, once.
        try:
            return ast.parse(source, file)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error)) from None


def dotted(node: ast.expr) -> tuple[str, ...]:
    """The names in `a.b.c`, or none for any other expression."""
    names: list[str] = []
    while isinstance(node, ast.Attribute):
        names.insert(0, node.attr)
        node = node.value
    return (node.id, *names) if isinstance(node, ast.Name) else ()


def name_of(source: Source) -> str:
    """A handler's qualified name, as every version of Python would give it."""
    return _COMPREHENSION.sub("", source.name)


def shown_name(name: str) -> str:
    """A piece's name as a message gives it."""
    return "a seed or an option" if name.endswith(SET_UP) else name.rpartition("<locals>.")[2]


def arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def fingerprint(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=8, key=user_key()).hexdigest()


def digest_of(nodes: Iterable[ast.AST]) -> str:
    """Return a digest that ignores comments, layout, and a function's own name."""
    texts = []
    for node in nodes:
        try:
            text = ast.unparse(node)
        except RecursionError:
            text = ""
        texts.append(text.replace(f"def {node.name}", "def", 1) if isinstance(node, DefinitionNode) else text)
    return fingerprint("\n".join(texts).encode(errors="replace"))


def _without_handlers(call: ast.Call) -> list[ast.AST]:
    """A builder call's method and arguments. A lambda is left out, since it belongs to its step."""
    assert isinstance(call.func, ast.Attribute)
    plain = (each for each in arguments(call) if not any(isinstance(node, ast.Lambda) for node in ast.walk(each)))
    return [ast.Name(call.func.attr), *plain]
