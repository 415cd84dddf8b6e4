"""A script's source as steps. Nothing is run here.

A simple statement is one step, and so is the header of an `if`, a `with` or a `match`, whose bodies' statements follow
it. A run of imports and definitions is one step. A loop is one step too, with a block of its own, as a function
has. The statements of `main()` count as the script's own, and stand after the statement that calls it.
"""

from __future__ import annotations

import ast
import os
import re
import warnings
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType, ModuleType
from typing import Any, Literal

from queuety import words
from queuety.records import REST_OF_LOOP, STATEMENT, Source, StepSpec, WorkflowSpec
from queuety.scripts.names import FunctionNode, Names, names_in, walk_own_scope

LoopNode = ast.For | ast.AsyncFor | ast.While
DefinitionNode = FunctionNode | ast.ClassDef | ast.Import | ast.ImportFrom

# Where a statement stands in the one around it. `call` is the body of `main()`, `handler` an `except` or
# a `finally`, and `no error` the `else` of a `try`.
Arm = Literal["if", "else", "with", "case", "handler", "no error", "call"]

_NAME_CHARACTERS = 72
_CELL = re.compile(r"#\s*%%(.*)")
_SETS_UP = re.compile(
    r"(set|use|enable|disable|register|config|seed|rc|init)(_\w+|[A-Z]\w*|ure|locale|recursionlimit|defaulttimeout)?"
    r"|\w+Config|\w*filter(warnings)?|add(Handler|Filter|LevelName|_argument)|signal|pandas|update|manual_seed"
)


@dataclass(eq=False)
class Statement:
    """One step. `parts` is the code that it runs by itself: a compound statement's header, but a loop's whole."""

    block: Block
    nodes: list[ast.stmt]
    parts: list[ast.AST]
    line: int
    end_line: int
    outer: Statement | None  # The `if`, `with`, `match` or call that it is in, or the first step of its `try`.
    arm: Arm | None
    is_definition: bool = False
    always_runs: bool = False  # Whether a re-run must repeat it, as it must a notebook's `%load_ext`.
    loop: Block | None = None
    index: int = 0
    rank: int = 0  # How many steps before it in its block are not definitions.
    name: str = ""

    @cached_property
    def names(self) -> Names:
        return names_in(self.parts)

    @cached_property
    def is_set_up(self) -> bool:
        """Whether it seems only to configure a library, as `logging.basicConfig()` does. A re-run repeats those."""
        match self.nodes[0]:
            case ast.Expr(ast.Call(function)):
                return bool(_SETS_UP.fullmatch(getattr(function, "attr", None) or getattr(function, "id", "")))
            case ast.Assign([ast.Attribute() | ast.Subscript()]):
                return True
        return False

    @cached_property
    def syntax(self) -> str:
        """Its code and its place, without comments or layout. A statement with equal syntax is unchanged."""
        place = f"{self.arm} {len(list(self.enclosing()))}"
        return " ".join([place, type(self.nodes[0]).__name__, *map(ast.dump, self.parts)])

    @property
    def only_names_a_call(self) -> bool:
        """Whether it is as `x = f()`, so that nothing runs between the call's end and its own."""
        match self.nodes[0]:
            case ast.Assign([ast.Name()], ast.Call()):
                return True
        return False

    @property
    def is_test(self) -> bool:
        return isinstance(self.nodes[0], ast.If)

    @property
    def is_unconditional(self) -> bool:
        return all(arm in ("with", "call") or _is_guard(outer) for outer, arm in self.enclosing())

    def enclosing(self) -> Iterator[tuple[Statement, Arm]]:
        """The statements around it, innermost first, each with the arm that leads here."""
        inner = self
        while inner.outer and inner.arm:
            yield inner.outer, inner.arm
            inner = inner.outer


@dataclass(eq=False)
class Block:
    """The steps of a script, of a function or of a loop. For the last two, the first step is the header."""

    module: Module
    name: str
    node: ast.Module | FunctionNode | LoopNode
    source: Source
    statements: list[Statement] = field(default_factory=list)

    @cached_property
    def spec(self) -> WorkflowSpec:
        steps = [StepSpec(each.name, STATEMENT, [0], self._options(each)) for each in self.statements]
        sources = [self.source]
        if self.source.text == self.module.shown != self.module.text:
            sources.append(self.source._replace(text=self.module.text))
        return WorkflowSpec(self.name, steps, sources)

    def has_inside(self, file_name: str, line: int) -> bool:
        """Whether that line is in the body of this loop or function."""
        is_in_file = os.path.basename(self.module.file) == file_name
        return is_in_file and self.statements[0].end_line < line <= getattr(self.node, "end_lineno", 0)

    def _options(self, statement: Statement) -> dict[str, Any]:
        options: dict[str, Any] = {"line": statement.line, "end_line": statement.end_line}
        if statement.is_definition:
            options["definitions"] = True
        if statement.loop or statement in self.module.enters:
            options["enters"] = True
        if not statement.is_definition and self.module.is_called_in(statement):
            options["calls"] = True
        if isinstance(statement.nodes[0], ast.Expr) and statement.nodes[0] not in self.module.displayed:
            options["discards"] = True
        if (cell := self.module.cell_at(statement.line)) is not None:
            options["cell"] = cell
        return options


class Module:
    """One file's text and syntax tree. Making one raises `SyntaxError` if it is not valid Python.

    A notebook's `text` is its cells as Python, and `shown` has the same lines as they were typed.
    """

    def __init__(self, file: str, text: str, shown: str | None = None) -> None:
        self.file = file
        self.text = text
        self.shown = text if shown is None else shown
        pairs = enumerate(zip(self.shown.split("\n"), text.split("\n"), strict=False), 1)
        self.typed = {number: typed.strip() for number, (typed, python) in pairs if typed.strip() != python.strip()}
        self.displayed: set[ast.stmt] = set()  # The expressions whose values are shown, as a cell's last is.
        self.cell_ends: set[ast.stmt] = set()  # The last statement of each of a notebook's cells.
        self.statement_of: dict[ast.AST, Statement] = {}
        self.enters: set[Statement] = set()  # A step goes inside these calls, as it does inside a loop.
        with without_warnings():
            self.tree = self.parse()
        self._lines = re.findall(r".*\n|.+", self.shown)
        self._cells = {
            number: found[1].strip() for number, line in enumerate(self._lines, 1) if (found := _CELL.match(line))
        }
        self._cell_lines = list(self._cells)
        self._function_blocks: dict[FunctionNode, Block] = {}

    def parse(self) -> ast.Module:
        return ast.parse(self.text, self.file)

    def cell_at(self, line: int) -> int | None:
        """The line of the `# %%` that begins this line's cell."""
        position = bisect_right(self._cell_lines, line)
        return self._cell_lines[position - 1] if position else None

    @cached_property
    def imports(self) -> list[ast.stmt]:
        return [node for node in self.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]

    @cached_property
    def functions(self) -> dict[tuple[str, int], FunctionNode]:
        """Every function, by the name and the first line that its code object has."""
        found = (node for node in ast.walk(self.tree) if isinstance(node, FunctionNode))
        return {(node.name, _first_line(node)): node for node in found}

    @cached_property
    def _function_names(self) -> frozenset[str]:
        return frozenset(name for name, _ in self.functions)

    def is_called_in(self, statement: Statement) -> bool:
        """Whether a statement seems to call one of this file's functions."""
        names = statement.names
        return names.has_call and not self._function_names.isdisjoint(names.loaded | names.attributes)

    def block_of(self, function: FunctionNode) -> Block:
        if function not in self._function_blocks:
            first = _first_line(function)
            text = words.storable("".join(self._lines[first - 1 : function.end_lineno]))
            block = Block(self, f"{function.name}()", function, Source(self.file, first, function.name, text))
            block.statements.append(Statement(block, [function], [], function.lineno, function.lineno, None, None))
            self._add(block, function.body, None, None)
            self._function_blocks[function] = self._named(block)
        return self._function_blocks[function]

    def _add(self, block: Block, body: Sequence[ast.stmt], outer: Statement | None, arm: Arm | None) -> None:
        """Add the steps of some statements to a block, in the order written."""
        definitions: Statement | None = None
        for node in body:
            if is_no_step(node):
                continue
            if not isinstance(node, DefinitionNode):
                definitions = None
                self._add_statement(block, node, outer, arm)
                continue
            if definitions is None or self.cell_at(definitions.line) != self.cell_at(node.lineno):
                definitions = Statement(block, [], [], _first_line(node), 0, outer, arm, is_definition=True)
                block.statements.append(definitions)
                self.statement_of[node] = definitions
            definitions.nodes.append(node)
            definitions.parts.append(node)
            definitions.end_line = node.end_lineno or node.lineno

    def _add_statement(self, block: Block, node: ast.stmt, outer: Statement | None, arm: Arm | None) -> None:
        if isinstance(node, ast.Try | ast.TryStar):
            first = len(block.statements)
            self._add(block, node.body, outer, arm)
            start = block.statements[first] if len(block.statements) > first else outer
            for handler in node.handlers:
                self._add(block, handler.body, start, "handler")
            self._add(block, node.orelse, start, "no error")
            self._add(block, node.finalbody, start, "handler")
            return

        parts = _header_of(node) or [node]
        end_line = max(getattr(part, "end_lineno", None) or node.lineno for part in parts)
        statement = self.statement_of[node] = Statement(block, [node], parts, node.lineno, end_line, outer, arm)
        block.statements.append(statement)
        if isinstance(node, ast.If):
            self._add(block, node.body, statement, "if")
            self._add(block, node.orelse, statement, "else")
        elif isinstance(node, ast.With | ast.AsyncWith):
            self._add(block, node.body, statement, "with")
        elif isinstance(node, ast.Match):
            for case in node.cases:
                self._add(block, case.body, statement, "case")
        elif isinstance(node, LoopNode):
            statement.parts = [type(node)(**{**dict(ast.iter_fields(node)), "orelse": []})]
            statement.loop = self._loop_block(statement, node, parts)
            self._add(block, node.orelse, statement, "case")

    def _loop_block(self, statement: Statement, node: LoopNode, header: list[ast.AST]) -> Block:
        block = Block(self, _text_of(statement), node, statement.block.source)
        block.statements.append(Statement(block, [node], header, statement.line, statement.end_line, None, None))
        self._add(block, node.body, None, None)
        rest = Statement(block, [node], statement.parts, statement.line, statement.end_line, None, None)
        rest.name = REST_OF_LOOP
        block.statements.append(rest)
        return self._named(block)

    def _named(self, block: Block) -> Block:
        """Number the block's steps, and name each by its own text, which stays the same as lines move."""
        counts: Counter[str] = Counter()
        rank = 0
        for index, statement in enumerate(block.statements):
            statement.rank = rank
            rank += not statement.is_definition
            name = statement.name or _text_of(statement)
            counts[name] += 1
            statement.index = index
            statement.name = name if counts[name] == 1 else f"{name} #{counts[name]}"
        return block


class Script(Module):
    """The file that is run. `main` is the function whose statements count as its own, and `main_call` calls that."""

    flags = 0  # For `compile`.

    def __init__(self, file: str, text: str, shown: str | None = None) -> None:
        super().__init__(file, text, shown)
        self.main: FunctionNode | None = None
        self.main_call: Statement | None = None
        name = words.storable(re.split(r"[/\\]", file)[-1])
        self.block = Block(self, name, self.tree, Source(words.storable(file), 1, "<module>", self.shown))
        self._add(self.block, self.tree.body, None, None)
        self._take_in_main()
        if not self.block.statements:  # A spec needs a step, so an empty script has one that does nothing.
            self.tree.body.append(ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0))
            self._add(self.block, self.tree.body, None, None)
        self._named(self.block)

    @property
    def main_name(self) -> str:
        return f"{self.main.name}()" if self.main else ""

    @cached_property
    def main_locals(self) -> set[str]:
        """The names of the variables of `main()`."""
        if self.main is None:
            return set()
        nodes = list(walk_own_scope([self.main.args, *self.main.body]))
        names = names_in(self.main.body).bound | {node.arg for node in nodes if isinstance(node, ast.arg)}
        return set(names) - {name for node in nodes if isinstance(node, ast.Global) for name in node.names}

    def prepare(self, main: ModuleType) -> None:
        """Set up the process, once, before the first run. What this puts in `main` is not shown as variables."""

    def execute(self, code: CodeType, variables: dict[str, Any]) -> None:
        exec(code, variables)

    def display(self, statement: Statement, value: object) -> None:
        """Show the value of one of the `displayed` expressions."""

    def end_cell(self) -> None:
        """One of the `cell_ends` has run."""

    def _take_in_main(self) -> None:
        statements = self.block.statements
        functions = {node.name: node for node in self.tree.body if isinstance(node, FunctionNode)}
        calls = [each for each in statements if not each.is_definition and not each.loop and each.names.has_call]
        guarded = [each for each in calls if any(_is_guard(outer) and arm == "if" for outer, arm in each.enclosing())]
        own = [each for each in guarded if each.names.loaded & functions.keys()]
        call = next((each for each in guarded or calls if "main" in each.names.loaded), None)
        name = "main"
        if call is None and len(own) == 1 and isinstance(own[0].nodes[0], ast.Expr | ast.Raise):
            call = own[0]
            name = _outermost(call.nodes[0], functions)
        call = call or next(reversed(guarded), None)
        function = functions.get(name)
        if call is None or not isinstance(call.nodes[0], ast.Expr | ast.Raise | ast.Assign):
            return
        if name not in call.names.loaded or function is None or not can_step_through(function) or _is_group(function):
            if name in call.names.loaded or any(map(is_command, functions.values())):
                self.enters.add(call)
            return
        self.main = function
        self.main_call = call
        after = statements[statements.index(call) + 1 :]
        del statements[statements.index(call) + 1 :]
        self._add(self.block, function.body, call, "call")
        statements += after


def is_no_step(node: ast.stmt) -> bool:
    """Whether a statement does nothing when it runs, or must stay where the compiler expects it."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
    is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
    return is_future or isinstance(node, ast.Global | ast.Nonlocal)


def can_step_through(function: FunctionNode) -> bool:
    """A generator's statements take turns with its caller's, so they do not fit inside one step."""
    is_generator = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in walk_own_scope(function.body))
    return not is_generator and not all(map(is_no_step, function.body))


def is_command(function: FunctionNode) -> bool:
    """Whether click or typer calls this function for the script."""
    return any(re.search(r"\b(command|group|callback)\b", ast.unparse(each)) for each in function.decorator_list)


@contextmanager
def without_warnings() -> Iterator[None]:
    """`warnings.catch_warnings` would make Python forget which warnings it has shown, and show them again."""
    filters: Any = warnings.filters
    ignore_all = ("ignore", None, Warning, None, 0)
    filters.insert(0, ignore_all)
    try:
        yield
    finally:
        if ignore_all in filters:
            filters.remove(ignore_all)


def _header_of(node: ast.stmt) -> list[ast.AST]:
    match node:
        case ast.If(test) | ast.While(test):
            return [test]
        case ast.For(target, items) | ast.AsyncFor(target, items):
            return [target, items]
        case ast.With(managers) | ast.AsyncWith(managers):
            return [part for item in managers for part in (item.context_expr, item.optional_vars) if part]
        case ast.Match(subject, cases):
            return [subject, *(part for case in cases for part in (case.pattern, case.guard) if part)]
    return []


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])


def _text_of(statement: Statement) -> str:
    """A step's name: its first line, as Python would write it, or as it was typed if it is a notebook's magic."""
    node = statement.nodes[0]
    if statement.is_definition:
        is_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in statement.nodes)
        return "imports" if is_imports else "definitions"
    if isinstance(node, FunctionNode):
        return f"def {node.name}"
    if _header_of(node):  # Only the header is wanted, and the body may be long.
        node = type(node)(**{**dict(ast.iter_fields(node)), "body": [], "orelse": [], "cases": []})
    try:
        text = ast.unparse(ast.fix_missing_locations(node) if _header_of(node) else node).partition("\n")[0]
    except RecursionError:
        text = type(node).__name__
    text = words.storable(statement.block.module.typed.get(statement.line) or text.removesuffix(":"))
    if len(text) <= _NAME_CHARACTERS:
        return text
    # It is never cut inside a word or a string, where half of a secret would not be known for one.
    whole = re.match(r"""(?:[^'"]|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")*""", text[: _NAME_CHARACTERS - 1])
    return re.sub(r"\w*$", "", whole[0] if whole else "") + "…"


def _is_guard(statement: Statement) -> bool:
    return "__name__" in statement.names.loaded and "__main__" in statement.names.strings


def _is_group(function: FunctionNode) -> bool:
    return any("group" in ast.unparse(each) for each in function.decorator_list)


def _outermost(node: ast.AST, functions: dict[str, FunctionNode]) -> str:
    """The first of these functions that is named, from the outside in."""
    return next(each.id for each in ast.walk(node) if isinstance(each, ast.Name) and each.id in functions)
