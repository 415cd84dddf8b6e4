"""The code that each step uses: its handlers, and the helpers, classes and constants that they name.

The worker puts a digest of each piece in the recording's spec. So every frame says which code made
it, without the recording holding any more of the user's files than the handlers.
"""

from __future__ import annotations

import ast
import builtins
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

from queuety.records import Source, StepPath, Use, WorkflowSpec
from queuety.runtime.code.module import (
    ARGUMENT,
    CHAIN,
    LAMBDA,
    STEP_METHODS,
    Module,
    arguments,
    digest_of,
    fingerprint,
    name_of,
    parse,
)

WHOLE_FILE = "<file>"  # A digest of its bytes: while that holds, the file need not be parsed.

_Piece = tuple[str, str, str]  # A file, a qualified name and a digest.


def trace_uses(spec: WorkflowSpec, workflow_file: Path, files: Mapping[str, bytes]) -> list[Use]:
    """`files` are the user's own, as they were loaded. A handler in any other is left out."""
    tracer = _Tracer(workflow_file, files)
    steps = [(path, [each for each in sources if each.file in tracer.files]) for path, sources in spec.walk()]
    handlers = {source for _, sources in steps for source in sources}
    builders = filter(None, map(tracer.module, {os.path.abspath(workflow_file), *(each.file for each in handlers)}))
    wiring = _Wiring(tracer, sorted(builders, key=lambda module: module.file), handlers)
    pieces = {source: tracer.handler(source) for source in handlers}
    users: dict[_Piece, list[StepPath]] = {(each.file, CHAIN, each.digest(CHAIN)): [] for each in wiring.modules}
    for path, sources in steps:
        for piece in wiring.pieces(path[-1], sources).union(*(pieces[source] for source in sources)):
            users.setdefault(piece, []).append(path)
    for file in {file for file, _, _ in users}:
        users[file, WHOLE_FILE, fingerprint(tracer.files[file])] = []
    return [_key_check(), *(Use(*piece, paths) for piece, paths in sorted(users.items()))]


def comparable_uses(recorded: Sequence[Use]) -> Sequence[Use]:
    """The recorded uses, or none if their digests were made with another user's key."""
    return recorded[1:] if recorded and recorded[0].digest == _key_check().digest else ()


def _key_check() -> Use:
    return Use("", "", fingerprint(b""), [])


class _Tracer:
    def __init__(self, workflow_file: Path, files: Mapping[str, bytes]) -> None:
        self.files = {os.path.abspath(file): source for file, source in files.items()}
        self._folder = workflow_file.resolve().parent
        self._modules: dict[str, Module | None] = {}
        self._digests: dict[tuple[str, str], str] = {}
        self._names_in = cache(lambda module, piece: set(self._named_by(module, piece)))  # Steps share helpers.
        self._module_at = cache(self._find_module)
        # The folders that imports start from: for each file, the one above its packages.
        roots = (
            next((folder for folder in Path(file).parents if str(folder / "__init__.py") not in self.files), Path("/"))
            for file in self.files
        )
        self._roots = list(dict.fromkeys([self._folder, *roots]))

    def module(self, file: str) -> Module | None:
        if file not in self._modules:
            self._modules[file] = None
            with suppress(SyntaxError, KeyError):
                self._modules[file] = Module(file, self.files[file])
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

    def reach(self, module: Module, nodes: Sequence[ast.AST], spared: set[tuple[str, str]]) -> set[_Piece]:
        """Return every piece that this code names, directly or not. Names in `spared` are left out."""
        found: set[_Piece] = set()
        pending = [(module, node) for node in nodes]
        while pending:
            for owner, name in self._names_in(*pending.pop()):
                if (owner.file, name) not in spared and (piece := self._piece(owner, name)) not in found:
                    found.add(piece)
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
            if file not in self.files and file not in self._modules and path.is_relative_to(self._folder):
                with suppress(OSError):  # A step that imports it has yet to run.
                    self.files[file] = Path(file).read_bytes()
            if module := self.module(file):
                return module
        return None


class _Wiring:
    """Traces the arguments of the builder call that made a step, as in `.then(partial(price, rate=RATE))`."""

    def __init__(self, tracer: _Tracer, builders: list[Module], handlers: set[Source]) -> None:
        self.modules = builders
        self._tracer = tracer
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
            built = [each for each in given if not isinstance(each, ast.Name | ast.Attribute | ast.Constant)]
            self._pieces[call] = {(module.file, ARGUMENT, digest_of([each])) for each in built}
            self._pieces[call] |= self._tracer.reach(module, given, self._spared)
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
