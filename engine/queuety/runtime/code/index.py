"""The index of the user's code: which functions, classes and constants each step may use, with a digest of each.

The marks, the plan, the cache, the swap and the resume all ask it. It only reads source, and when in doubt it counts
code as used. The commands put the digests in the recording's spec. So every frame says which code made it, without
the recording holding any more of the user's files than the handlers.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from types import CodeType

from queuety.records import Source, StepPath, Use, WorkflowSpec
from queuety.runtime.code.module import (
    ARGUMENT,
    CHAIN,
    LAMBDA,
    SET_UP,
    STEP_METHODS,
    Module,
    arguments,
    digest_of,
    dotted,
    fingerprint,
    name_of,
    parse,
)
from queuety.runtime.failures import is_users_file

WHOLE_FILE = "<file>"  # A digest of its bytes: while that holds, the file need not be parsed.

# Decorators that keep a function's results, or a compiled copy of it.
_KEEPS = re.compile(rb"^\s*@[\w.]*(cache|memo|jit\b|compile|vectorize)", re.IGNORECASE | re.MULTILINE)

_Piece = tuple[str, str, str]  # A file, a qualified name and a digest.


def trace_uses(spec: WorkflowSpec, index: CodeIndex) -> list[Use]:
    """The code that each step may use. A handler in an installed package is left out."""
    index.read(index.workflow_file)
    for _, sources in spec.walk():
        for source in sources:
            index.read(source.file)
    steps = [(path, [each for each in sources if each.file in index.files]) for path, sources in spec.walk()]
    handlers = {source for _, sources in steps for source in sources}
    builders = filter(None, map(index.module, {index.workflow_file, *(each.file for each in handlers)}))
    wiring = _Wiring(index, sorted(builders, key=lambda module: module.file), handlers)
    pieces = {source: index.handler(source) for source in handlers}
    users: dict[_Piece, list[StepPath]] = {(each.file, CHAIN, each.digest(CHAIN)): [] for each in wiring.modules}
    set_up = index.set_up(wiring.modules, set().union(*pieces.values()))
    for path, sources in steps:
        for piece in wiring.pieces(path[-1], sources).union(
            set_up if sources else (), *(pieces[source] for source in sources)
        ):
            users.setdefault(piece, []).append(path)
    for file in {file for file, _, _ in users}:
        users[file, WHOLE_FILE, fingerprint(index.files[file])] = []
    return [_key_check(), *(Use(*piece, paths) for piece, paths in sorted(users.items()))]


def comparable_uses(recorded: Sequence[Use]) -> Sequence[Use]:
    """The recorded uses, or none if their digests were made with another user's key."""
    return recorded[1:] if recorded and recorded[0].digest == _key_check().digest else ()


def changes_by_step(then: Sequence[Use], now: Sequence[Use]) -> dict[StepPath, list[str]]:
    """For each recorded step, the names of the code that it used and that no step has today."""
    todays = {use.digest for use in now if use.name in (LAMBDA, ARGUMENT)}
    todays_by_name = {(use.name, use.digest) for use in now}
    recorded = {use.name for use in then}
    todays.update(use.digest for use in now if use.name not in recorded)  # It may have been renamed.
    changed: dict[StepPath, list[str]] = {}
    for use in comparable_uses(then) if now else ():
        if (use.name, use.digest) not in todays_by_name and use.digest not in todays:
            for path in use.steps:
                changed.setdefault(tuple(path), []).append(use.name)
    return changed


def _key_check() -> Use:
    return Use("", "", fingerprint(b""), [])


_parsed = lru_cache(maxsize=32)(Module)


class CodeIndex:
    """`files` are those that are loaded. Any other of the user's is read when an import leads to it."""

    def __init__(self, workflow_file: Path, files: Mapping[str, bytes]) -> None:
        self.files = {os.path.abspath(file): source for file, source in files.items()}
        self.workflow_file = os.path.abspath(workflow_file)
        self._folder = workflow_file.resolve().parent
        self._modules: dict[str, Module | None] = {}
        self._digests: dict[tuple[str, str], str] = {}
        self._names_in = cache(lambda module, piece: set(self._named_by(module, piece)))  # Steps share helpers.
        self._module_at = cache(self._find_module)
        self._near = cache(self._find_near)
        self._feeders = cache(self._find_feeders)
        # The folders that imports start from: for each file, the one above its packages.
        roots = (
            next((folder for folder in Path(file).parents if not os.path.isfile(folder / "__init__.py")), Path("/"))
            for file in (self.workflow_file, *self.files)
        )
        self._roots = list(dict.fromkeys([self._folder, *roots, *map(Path, filter(os.path.isabs, sys.path))]))
        self._roots = [root for root in self._roots if root == self._folder or is_users_file(f"{root}{os.sep}")]

    def module(self, file: str) -> Module | None:
        if file not in self._modules:
            self._modules[file] = None
            with suppress(SyntaxError, KeyError):
                self._modules[file] = _parsed(file, self.files[file])
        return self._modules[file]

    def handler(self, source: Source) -> set[_Piece]:
        module = self.module(source.file)
        name = name_of(source)
        nodes = module.find(source) if module else []
        if name.endswith(LAMBDA):
            if module is None or not nodes:
                return {(source.file, name, "")}
            own = {(source.file, name, digest_of([node])) for node in nodes}
            return own | self.reach(module, nodes, set())
        own = set()
        with suppress(SyntaxError, IndexError):  # The recorded text, since the file may be newer than the run.
            tree = parse(f"if 1:\n{source.text}" if source.text[0].isspace() else source.text).body[0]
            own.add((source.file, name, digest_of([tree.body[0] if isinstance(tree, ast.If) else tree])))
        if module and nodes:
            own |= {self._piece(module, name)} | self.reach(module, module.pieces[name], set())
        return own

    def helpers(self, code: CodeType) -> list[str] | None:
        """The names and digests of all that a function may use. It is None if the function is in no file."""
        file = os.path.abspath(code.co_filename)
        self.read(file)
        module = self.module(file)
        name = name_of(Source(file, 0, code.co_qualname, ""))
        nodes = module.code(name) if module else []
        if module is None or not nodes:
            return None
        nodes = [node for node in nodes if node.lineno == code.co_firstlineno] or nodes
        return sorted(
            f"{each.rpartition('.')[2]} {digest}" for _, each, digest in self.reach(module, nodes, {(file, name)})
        )

    def set_up(self, modules: Sequence[Module], of_steps: set[_Piece]) -> set[_Piece]:
        """The seeds and options that are set before the first step, on which any step may depend."""
        in_steps = {(file, name.partition(".")[0]) for file, name, _ in of_steps}
        found = set()
        for module in modules:
            names = {SET_UP, *(name for name in module.pieces if name.endswith(SET_UP))}
            for name in (name for name in names if (module.file, name.partition(".")[0]) not in in_steps):
                found |= {self._piece(module, name)} | self.reach(module, module.pieces.get(name, ()), set())
        return found

    def keeper_of(self, file: str, function: str) -> str | None:
        """The name of a function that may use this one or be it, and whose decorator may keep what it returned."""
        for module in filter(None, [self.module(each) for each in list(self.files) if _KEEPS.search(self.files[each])]):
            for name in list(module.pieces):
                for node in module.code(name):
                    if any(
                        _KEEPS.match(f"@{ast.unparse(each)}".encode()) for each in getattr(node, "decorator_list", ())
                    ):
                        used = [(module.file, name, ""), *self.reach(module, [node], set())]
                        if any(file == place and f"{function}.".startswith(f"{each}.") for place, each, _ in used):
                            return name.rpartition(".")[2]
        return None

    def reach(self, module: Module, nodes: Sequence[ast.AST], spared: set[tuple[str, str]]) -> set[_Piece]:
        """Return every piece that this code names, directly or not. Names in `spared` are left out."""
        found: set[_Piece] = set()
        pending = [(module, node) for node in nodes]
        while pending:
            holder, piece = pending.pop()
            named = self._names_in(holder, piece)
            # A decorator that adds functions to a registry does not thereby use those that are in it.
            filled = holder.filled_by(piece)
            feeders = (
                (feeder, name)
                for each in named
                for feeder, name in self._feeders(module).get(each, ())
                if not (each[1] in filled and feeder.code(name))
            )
            for owner, name in named.union(feeders):
                is_spared = (owner.file, name) in spared and not isinstance(piece, ast.ClassDef)  # It may inherit.
                if not is_spared and (reached := self._piece(owner, name)) not in found:
                    found.add(reached)
                    pending += [(owner, node) for node in owner.pieces.get(name, ())]
        return found

    def _piece(self, module: Module, name: str) -> _Piece:
        if (module.file, name) not in self._digests:
            self._digests[module.file, name] = module.digest(name)
        return module.file, name, self._digests[module.file, name]

    def _named_by(self, module: Module, piece: ast.AST) -> Iterator[tuple[Module, str]]:
        within = set(ast.walk(piece))
        attributes = {node.value: node for node in within if isinstance(node, ast.Attribute)}
        for node in within:
            yield from self._unnamed(module, node)
            if not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
                continue
            names = [node.id]
            outer = attributes.get(node)
            while outer:
                names = [*names, outer.attr]
                outer = attributes.get(outer)
            scope = module.scope_of[node]
            owner = scope.owner(node.id)
            cls = scope.enclosing_class
            if node.id in ("self", "cls", "super") and cls and isinstance(cls.node, ast.ClassDef):
                if cls.node not in within and len(names) > 1 and names[1] in cls.names:
                    yield module, cls.prefix + names[1]  # That member alone: another may be another step.
                elif cls.node not in within:
                    for base in cls.node.bases:
                        yield from self._named_by(module, base)
                continue
            # A name that is not bound yet counts too: binding it is the fix for a NameError.
            if owner.node not in within and (node.id in owner.names or not hasattr(builtins, node.id)):
                yield module, owner.prefix + node.id
            yield from self._imported(module, owner.names, names, set())

    def _unnamed(self, module: Module, node: ast.AST) -> Iterator[tuple[Module, str]]:
        """What code may reach through an object, which can come from the state, or by a name that it computes."""
        method: str | None = None
        match node:
            case ast.Attribute(ast.Name("self" | "cls"), _):
                return
            case ast.Attribute(_, attribute):
                method = attribute
            case ast.Call(ast.Name("getattr"), [_, wanted, *_]):
                method = str(wanted.value) if isinstance(wanted, ast.Constant) else None
            case ast.Call(ast.Name("globals" | "eval")):
                yield from _definitions_of(module)
                return
            case _:
                return
        if isinstance(node, ast.Call) and (names := dotted(node.args[0])):
            for other in self._near(module):
                if any(each is other for each, _ in self._imported(module, module.top.names, [*names, "_"], set())):
                    yield from [(other, method)] if method else _definitions_of(other)
                    return
        for other in self._near(module):
            groups = other.methods.values() if method is None else [other.methods.get(method, set())]
            yield from ((other, name) for group in groups for name in group)

    def _find_near(self, module: Module) -> set[Module]:
        """A module, the workflow's, and those of the user's that either imports."""
        near = {module, self.module(self.workflow_file) or module}
        for each in list(near):
            for name, pieces in each.top.names.items():
                imports = [piece.names[0].name for piece in pieces if isinstance(piece, ast.Import | ast.ImportFrom)]
                for imported in imports:
                    names = imported.split(".") if imported.startswith(f"{name}.") else [name]
                    near.update(other for other, _ in self._imported(each, each.top.names, [*names, "_"], set()))
        return near

    def _find_feeders(self, module: Module) -> dict[tuple[Module, str], set[tuple[Module, str]]]:
        """For each registry, the code that fills it as a module near this one is imported."""
        feeders: dict[tuple[Module, str], set[tuple[Module, str]]] = {}
        for feeder in self._near(module):
            for names, piece in (feed for feed in feeder.feeds if feed[0]):
                for owner, name in [(feeder, names[0]), *self._imported(feeder, feeder.top.names, list(names), set())]:
                    for registry in owner.fills.get(name, set()) | ({name} if names[-1] == "register" else set()):
                        feeders.setdefault((owner, registry), set()).add((feeder, piece))
        return feeders

    def _imported(
        self, module: Module, bound: Mapping[str, list[ast.AST]], names: list[str], seen: set[tuple[str, str]]
    ) -> Iterator[tuple[Module, str]]:
        """What `a.b.c` stands for in the user's other files, if `a` is imported."""
        for piece in bound.get(names[0]) or bound.get("*") or ():
            roots = self._roots
            match piece:
                case ast.Import([alias]):
                    path = [*alias.name.split("."), *names[1:]] if alias.asname else names
                case ast.ImportFrom(parent, [alias], level):
                    path = [*(parent.split(".") if parent else ()), alias.name.replace("*", names[0]), *names[1:]]
                    if level:  # A relative import starts from one folder, or from none if it has too many dots.
                        roots = list(Path(module.file).parents)[level - 1 : level]
                case _:
                    continue
            for length, root in product(reversed(range(len(path))), roots):  # The longest name of a module wins.
                if other := self._module_at(root, *path[:length]):
                    if (other.file, path[length]) not in seen:
                        seen.add((other.file, path[length]))
                        yield other, path[length]
                        yield from self._imported(other, other.top.names, path[length:], seen)
                    break

    def _find_module(self, root: Path, *names: str) -> Module | None:
        path = root.joinpath(*names)
        candidates = [str(path / "__init__.py")]
        if names:
            candidates.append(f"{path}.py")
        for file in candidates:
            self.read(file)
            if module := self.module(file):
                return module
        return None

    def read(self, file: str) -> None:
        if file not in self.files and file not in self._modules and is_users_file(file):
            with suppress(OSError, ValueError):
                self.files[file] = Path(file).read_bytes()


def _definitions_of(module: Module) -> Iterator[tuple[Module, str]]:
    """A module's functions and classes, but for those that build a workflow or are given to one."""
    built = {module.scope_of[call].prefix.partition(".")[0] for call in module.calls}
    built.update(word for call in module.calls for word in _words(call))
    return ((module, name) for name in module.top.names.keys() - built - {LAMBDA} if module.code(name))


class _Wiring:
    """Traces the arguments of the builder call that made a step, as in `.then(partial(price, rate=RATE))`."""

    def __init__(self, index: CodeIndex, builders: list[Module], handlers: set[Source]) -> None:
        self.modules = builders
        self._index = index
        self._mentions: dict[str, dict[ast.Call, Module]] = {}
        self._pieces: dict[ast.Call, set[_Piece]] = {}
        # Handlers, and the classes and factories around them, are traced more finely from within.
        self._spared = {(each.file, name) for each in handlers for name in (name_of(each), each.name.split(".")[0])}
        for module in builders:
            for call in module.calls:
                if isinstance(call.func, ast.Attribute) and call.func.attr in STEP_METHODS:
                    for word in _words(call):
                        self._mentions.setdefault(word, {})[call] = module

    def pieces(self, step: str, sources: Sequence[Source]) -> set[_Piece]:
        if not sources:
            return set()
        calls = self._calls_that_mention(step, sources)
        if len(calls) != 1:
            return set()
        [(call, module)] = calls.items()
        if call not in self._pieces:
            given = arguments(call)
            built = [each for each in given if not (dotted(each) or isinstance(each, ast.Constant))]
            self._pieces[call] = {(module.file, ARGUMENT, digest_of([each])) for each in built}
            self._pieces[call] |= self._index.reach(module, given, self._spared)
        return self._pieces[call]

    def _calls_that_mention(self, step: str, sources: Sequence[Source]) -> dict[ast.Call, Module]:
        """Return the builder calls that have the step's name, or failing that a part of a handler's name."""
        clues = [step]
        for source in sources:
            clues += reversed(source.name.split("."))
        for clue in clues:
            if clue in self._mentions:
                return self._mentions[clue]
        return {}


def _words(call: ast.Call) -> Iterator[str]:
    """The names in a builder call's arguments, outside lambdas, and the name that it gives its step."""
    assert isinstance(call.func, ast.Attribute)
    pending: list[ast.AST] = [*arguments(call)]
    named = [each.value for each in call.keywords if each.arg == "name"]
    if not named and call.func.attr in ("then", "parallel"):
        named = call.args[1:]
    for name in named:
        if isinstance(name, ast.Constant):
            yield str(name.value)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name | ast.Attribute):
            yield node.id if isinstance(node, ast.Name) else node.attr
        if not isinstance(node, ast.Lambda):
            pending += ast.iter_child_nodes(node)
