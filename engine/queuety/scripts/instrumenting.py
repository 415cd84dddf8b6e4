"""Compiling a script or a function with calls to the recorder in it.

Each statement becomes `if recorder.before(statement): ...`, so that a re-run can also skip it. Every node keeps its
place in the file, and no call goes through the recorder, so tracebacks, warnings and libraries that look at their
caller's frame see what they would under `python`. The recorder and its arguments are constants of the code, and not
globals that the script could see.

A function keeps its own code. A recorded call goes to an instrumented copy, so threads, pools and decorators that read
bytecode get the function as it was written.
"""

from __future__ import annotations

import ast
import copy
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any, TypeVar

from queuety.runtime import codes_in
from queuety.scripts.names import FunctionNode
from queuety.scripts.statements import (
    Block,
    LoopNode,
    Module,
    Script,
    Statement,
    can_step_through,
    is_command,
    is_no_step,
    without_warnings,
)

T = TypeVar("T")
N = TypeVar("N", bound=ast.stmt | ast.expr)

CALLS_RECORDED = 3  # Of the user's functions, from each place that calls one.
PASSES_RECORDED = 3  # Each time that a loop begins.
_RUNS_OF_A_LOOP_RECORDED = 2

_PLACEHOLDER = "\0queuety "
_LABEL_CHARACTERS = 500
_TAKES_A_PATH = re.compile(r"(read|scan|load|write|sink|save|to)(_.*)?|sql|execute|query|connect")
_RUNS_LATER = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.JoinedStr)


@dataclass(eq=False, slots=True)
class Call:
    """A call in a statement, or a subscript in a chain. `inputs` are the variables and the calls that go into it."""

    label: str
    inputs: list[str | Call]
    calls_left: int = CALLS_RECORDED


@dataclass(eq=False, slots=True)
class Loop:
    """The loop asks `is_recorded` at each pass, which costs a few nanoseconds."""

    block: Block
    is_recorded: bool = True
    passes_left: int = 0
    runs_left: int = _RUNS_OF_A_LOOP_RECORDED


class Hooks:
    """What instrumented code calls. These leave the code to run as it was written, and a recorder overrides them."""

    def before(self, statement: Statement) -> bool:
        """Whether to run the statement."""
        return True

    def skips_test(self) -> bool:
        """Whether the `if` that has just begun takes `way()` in place of its test."""
        return False

    def way(self) -> bool:
        return False

    def frees(self, name: str) -> bool:
        """Whether to delete this variable of `main()`, before the statement that has just begun."""
        return False

    def begin_pass(self, loop: Loop) -> bool:
        """Whether this pass is recorded statement by statement."""
        return False

    def end_pass(self, loop: Loop) -> None:
        pass

    def enter(self, block: Block) -> None:
        """A function begins."""

    def raised(self) -> None:
        """An error is leaving that function."""

    def leave(self) -> None:
        pass

    def function(self, call: Call, function: T) -> T:
        """What to call in place of the function."""
        return function

    def result(self, call: Call, value: T) -> T:
        return value

    def path(self, argument: T) -> T:
        """An argument that may name a file."""
        return argument

    def display(self, statement: Statement, value: object) -> None:
        """The value of a cell's last expression."""

    def end_cell(self) -> None:
        pass

    def install(self, function: T) -> T:
        """`main()` or a command, as it is defined."""
        return function

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that is sent to another process takes its constants with it."""
        return Hooks, ()


class Instrumenter:
    """Makes code for one recorder. `loops` has each loop that it has compiled, by its block."""

    def __init__(self, recorder: Hooks, dead_locals: Callable[[Statement], list[str]]) -> None:
        self._dead_locals = dead_locals
        self.loops: dict[Block, Loop] = {}
        self._recorder = recorder
        self._constants: list[object] = []

    def script(self, script: Script, flags: int = 0) -> CodeType:
        body = self._body(script, script.tree.body)
        return self._compile(script, body, flags)

    def function(self, module: Module, function: FunctionNode) -> CodeType | None:
        """None means that the function cannot be stepped through."""
        if not can_step_through(function):
            return None
        is_main = isinstance(module, Script) and function is module.main
        block = module.block if is_main and isinstance(module, Script) else module.block_of(function)
        instrumented = copy.copy(function)
        steps = self._body(module, function.body)
        docstring = steps[:1] if is_no_step(function.body[0]) else []
        raised = ast.ExceptHandler(None, None, [self._tell(function, "raised"), ast.Raise()])
        guarded = ast.Try(steps[len(docstring) :], [raised], [], [self._tell(function, "leave")])
        instrumented.body = [*docstring, self._tell(function, "enter", block), _at(function, guarded)]

        # The statement around it gives it its closure, and the imports decide how its method calls are compiled.
        around = module.tree.body[bisect_right(module.tree.body, function.lineno, key=lambda node: node.lineno) - 1]
        try:
            compiled = self._compile(module, [*module.imports, _with(around, function, instrumented)], 0)
        except (SyntaxError, RecursionError):  # Its blocks are now nested too deeply.
            return None
        return next(code for code in codes_in(compiled) if module.functions.get(key_of(code)) is function)

    def _compile(self, module: Module, body: list[ast.stmt], flags: int) -> CodeType:
        tree = ast.fix_missing_locations(ast.Module(body, []))
        with without_warnings():  # Compiling the file as it is has given them already.
            return self._with_constants(compile(tree, module.file, "exec", flags, dont_inherit=True))

    def _with_constants(self, code: CodeType) -> CodeType:
        constants = []
        for constant in code.co_consts:
            if isinstance(constant, CodeType):
                constant = self._with_constants(constant)
            elif isinstance(constant, str) and constant.startswith(_PLACEHOLDER):
                number = int(constant.removeprefix(_PLACEHOLDER))
                constant = self._constants[number] if number >= 0 else self._recorder
            constants.append(constant)
        is_same = all(new is old for new, old in zip(constants, code.co_consts, strict=True))
        return code if is_same else code.replace(co_consts=tuple(constants))

    # Statements

    def _body(self, module: Module, nodes: Sequence[ast.stmt]) -> list[ast.stmt]:
        body: list[ast.stmt] = []
        grouped: set[ast.stmt] = set()
        for node in nodes:
            statement = module.statement_of.get(node)
            if isinstance(node, ast.Try | ast.TryStar):
                body.append(self._try(module, node))
            elif statement:
                grouped.update(statement.nodes)
                inside = [self._deletion(node, name) for name in self._dead_locals(statement)]
                inside += [self._statement(module, statement, each) for each in statement.nodes]
                body.append(_at(node, ast.If(self._ask(node, "before", statement), inside, [])))
            elif node not in grouped:
                body.append(node)
            if node in module.cell_ends:
                body.append(self._tell(node, "end_cell"))
        return body

    def _deletion(self, place: ast.stmt, name: str) -> ast.stmt:
        """Only a function's own code can free its variable. From 3.14, a frame holds on to one that others replace."""
        deletion = _at(place, ast.Delete([ast.Name(name, ast.Del())]))
        return _at(place, ast.If(self._ask(place, "frees", name), [deletion], []))

    def _try(self, module: Module, node: ast.Try | ast.TryStar) -> ast.stmt:
        new = copy.copy(node)
        new.body, new.orelse = self._body(module, node.body), self._body(module, node.orelse)
        new.finalbody = self._body(module, node.finalbody)
        new.handlers = [_with_body(handler, self._body(module, handler.body)) for handler in node.handlers]
        return new

    def _statement(self, module: Module, statement: Statement, node: ast.stmt) -> ast.stmt:
        if statement.is_definition:
            return self._definition(module, node)
        new: Any = copy.copy(node)
        for name, part in ast.iter_fields(node):
            if name in ("body", "orelse") and not (name == "body" and statement.loop):
                setattr(new, name, self._body(module, part))
            elif name == "cases":
                new.cases = [_with_body(case, self._body(module, case.body)) for case in part]
            elif name not in ("body", "annotation") and not isinstance(node, ast.While):
                setattr(new, name, self._with_calls(part))
        if isinstance(node, ast.If):
            # A re-run that skips the test still takes the way that it led.
            new.test = _at(node.test, ast.IfExp(self._ask(node, "skips_test"), self._ask(node, "way"), new.test))
        elif isinstance(node, LoopNode) and statement.loop:
            new.body = self._loop_body(module, statement.loop, node)
        elif node in module.displayed:
            new.value = self._ask(node, "display", statement, new.value)
        return new  # type: ignore[no-any-return]

    def _definition(self, module: Module, node: ast.stmt) -> ast.stmt:
        """A library calls a command, so `main()` and commands are given their instrumented code as they are defined."""
        if isinstance(module, Script) and isinstance(node, FunctionNode) and (node is module.main or is_command(node)):
            new = copy.copy(node)
            new.decorator_list = [*node.decorator_list, _at(node, self._member("install"))]
            return new
        return node

    def _loop_body(self, module: Module, block: Block, node: LoopNode) -> list[ast.stmt]:
        """The body twice: once to be recorded, and once as it was written, for the passes that run at full speed."""
        loop = self.loops.setdefault(block, Loop(block))
        is_recorded = ast.Attribute(self._constant(loop), "is_recorded", ast.Load())
        test = ast.BoolOp(ast.And(), [is_recorded, self._ask(node, "begin_pass", loop)])
        recorded = [*self._body(module, node.body), self._tell(node, "end_pass", loop)]
        as_written = [_WithoutDeclarations().visit(copy.deepcopy(each)) for each in node.body]
        return [_at(node, ast.If(test, recorded, as_written))]

    # Calls

    def _with_calls(self, part: Any) -> Any:
        """A copy of some part of a statement, in which the recorder is shown each call's function and its result."""
        return self._rewrite(part, [], is_in_chain=False)

    def _rewrite(self, node: Any, inputs: list[str | Call], *, is_in_chain: bool) -> Any:
        """The variables and the outermost calls in the node are added to `inputs`."""
        if isinstance(node, list):
            return [self._rewrite(each, inputs, is_in_chain=False) for each in node]
        if not isinstance(node, ast.AST) or isinstance(node, _RUNS_LATER) or type(node).__name__ == "TemplateStr":
            return node
        if isinstance(node, ast.Name):
            inputs.append(node.id)
            return node
        is_loaded_subscript = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Load)
        is_link = isinstance(node, ast.Call) or (is_loaded_subscript and _is_in_chain(node, is_in_chain))
        call = Call(_label_of(node), []) if is_link else None
        new = copy.copy(node)
        for name, part in ast.iter_fields(node):
            leads_to_call = name == "func" or (name == "value" and is_in_chain and not is_link)
            setattr(new, name, self._rewrite(part, call.inputs if call else inputs, is_in_chain=leads_to_call))
        if call is None:
            return new
        inputs.append(call)
        if isinstance(new, ast.Call):
            self._show_function(new, call)
        assert isinstance(new, ast.expr)
        return self._ask(new, "result", call, new)

    def _show_function(self, node: ast.Call, call: Call) -> None:
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        if node.args and not isinstance(first := node.args[0], ast.Starred):
            if name == "pipe":
                node.args = [self._ask(first, "function", call, first), *node.args[1:]]
            elif _TAKES_A_PATH.fullmatch(name):
                node.args = [self._ask(first, "path", first), *node.args[1:]]
        # Python gives a method's call in a chain of several lines the method's own line, which this would undo.
        if node.func.lineno == node.func.end_lineno and name not in ("super", "pipe"):
            node.func = self._ask(node.func, "function", call, node.func)

    # The recorder

    def _constant(self, value: object) -> ast.expr:
        self._constants.append(value)
        return ast.Constant(f"{_PLACEHOLDER}{len(self._constants) - 1}")

    def _member(self, name: str) -> ast.expr:
        return ast.Attribute(ast.Constant(f"{_PLACEHOLDER}-1"), name, ast.Load())

    def _ask(self, place: ast.stmt | ast.expr, method: str, *arguments: object) -> ast.expr:
        given = [each if isinstance(each, ast.expr) else self._constant(each) for each in arguments]
        call = ast.copy_location(ast.Call(self._member(method), given, []), place)
        call.func = _at(place, call.func)
        return call if isinstance(place, ast.expr) else _at(place, call)

    def _tell(self, place: ast.stmt, method: str, *arguments: object) -> ast.stmt:
        return _at(place, ast.Expr(self._ask(place, method, *arguments)))


class _WithoutDeclarations(ast.NodeTransformer):
    """A name may be declared global only before it is used, so the second copy of a loop's body must not do it."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return ast.copy_location(ast.Pass(), node)
        is_own_scope = isinstance(node, FunctionNode | ast.ClassDef | ast.expr)
        return node if is_own_scope else self.generic_visit(node)


def key_of(code: CodeType) -> tuple[str, int]:
    """A function's key in `Module.functions`."""
    return code.co_name, code.co_firstlineno


def _at(place: ast.stmt | ast.expr, node: N) -> N:
    """Put a node of ours at the very start of one of the user's."""
    node.lineno = node.end_lineno = place.lineno
    node.col_offset = node.end_col_offset = place.col_offset
    return node


def _with_body(node: Any, body: list[ast.stmt]) -> Any:
    new = copy.copy(node)
    new.body = body
    return new


def _with(node: Any, old: ast.stmt, new: ast.stmt) -> Any:
    """A copy of a tree in which one statement is replaced."""
    if node is old:
        return new
    if isinstance(node, list):
        return [_with(each, old, new) for each in node]
    if not isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
        return node
    copied = copy.copy(node)
    for name, part in ast.iter_fields(node):
        setattr(copied, name, _with(part, old, new))
    return copied


def _is_in_chain(node: Any, leads_to_call: bool) -> bool:
    """Whether a subscript filters what a call gave, or what a call then takes. A column's name does not."""
    is_column = isinstance(node.slice, ast.Constant)
    return not is_column and (leads_to_call or isinstance(node.value, ast.Call))


def _label_of(node: Any) -> str:
    """A link's text without the chain before it, as in `merge(shops, on='id')`."""
    alone = copy.copy(node)
    if isinstance(node, ast.Subscript):
        alone.value = ast.Name("")
    elif isinstance(node.func, ast.Attribute):
        alone.func = ast.Name(node.func.attr)
    text = ast.unparse(alone)
    return text if len(text) <= _LABEL_CHARACTERS else re.split(r"[(\[]", text)[0] + "(…)"
