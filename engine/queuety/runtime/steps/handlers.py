"""A handler: how it is called, what its source is, and which keys it is known to use."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
import os
import sys
import textwrap
from collections.abc import Callable, Mapping
from types import CodeType
from typing import Any, Protocol

from queuety import words
from queuety.records import Source, Work
from queuety.runtime.code.identity import Bound, Identifier
from queuety.runtime.code.module import parse
from queuety.runtime.steps.arguments import check_key
from queuety.runtime.steps.state import StateView
from queuety.runtime.steps.streams import Chunks, ListedUnder, drain
from queuety.runtime.timeouts.time_limit import TimeLimit
from queuety.values import NEXT_STEP

AnyCallable = Callable[..., Any]


class _HandlesState(Protocol):
    def handle(self, state: Any, /) -> object: ...


class _HandlesItem(Protocol):
    def handle(self, state: Any, item: Any, /) -> object: ...


class _UndoesItem(Protocol):
    def handle(self, state: Any, item: Any, result: Any, /) -> object: ...


# What the builder takes. The state is `Any`, so that a handler may call it a `State`, a mapping or a dict.
StepHandler = Callable[[Any], object] | _HandlesState | type[_HandlesState]
ItemHandler = Callable[[Any, Any], object] | _HandlesItem | type[_HandlesItem]
ItemUndoHandler = Callable[[Any, Any, Any], object] | _UndoesItem | type[_UndoesItem]


class Handler:
    """A function, a partial, a callable object, or a class or object with a `handle` method."""

    def __init__(self, target: Any, role: str = "A handler", takes: tuple[str, ...] = ("state",)) -> None:
        inner = _unwrap(target)
        self.target = target
        self._bound: Bound | None = None
        self.past_work: tuple[Work, ...] = ()  # What it has been in this process, as saved code was swapped in.
        self.call: AnyCallable = target
        checked = target  # The function whose signature must take the `given` arguments.
        given = takes
        method = getattr(target, "handle", None)
        if inspect.isclass(target):
            if not callable(method):
                raise TypeError(f"{role} that is a class needs a handle method, and {target.__name__} has none.")
            check_call(target, (), f"{target.__name__} cannot be made without arguments. Pass an instance of it.")
            make: AnyCallable = target
            self.call = lambda *arguments: make().handle(*arguments)
            checked = method
            if inspect.isfunction(inspect.getattr_static(target, "handle", None)):
                given = ("self", *takes)
        elif callable(method):
            self.call = method
            checked = method
        elif not callable(target):
            raise TypeError(f"{role} must be callable, not {target!r}. Pass the function itself, without calling it.")
        self._function = _function_of(inner)
        name = getattr(inner, "__name__", type(inner).__name__)
        self.name: str | None = None if name == "<lambda>" else str(name)
        self.is_async = inspect.iscoroutinefunction(method or target)
        hint = " queuety.step(fn) fills a function's parameters from the state." if len(takes) == 1 else ""
        check_call(checked, given, f"{role} is called with ({', '.join(takes)}), which {name} does not take.{hint}")

    def begin(self, arguments: tuple[Any, ...], gather: Callable[[], Chunks], limit: TimeLimit | None = None) -> Any:
        """Call it, and gather its chunks if it streams. The result is awaitable if the handler is async."""
        if limit is None:
            result = self.call(*arguments)
            return result if type(result) is dict else drain(result, gather)
        result = self.begin(arguments, gather) if self.is_async else limit.call(lambda: self.begin(arguments, gather))
        return limit.wait(result) if inspect.isawaitable(result) else result

    def work(self, identifier: Identifier) -> Work:
        """What the handler is now. Its bound values count as they first were, since its own calls may change them."""
        self._bound = self._bound or Bound(self.target, identifier)
        work = identifier.work(self._bound)
        if work not in self.past_work:
            self.past_work += (work,)
        return work

    def carries_values(self) -> bool:
        """Whether it has bound arguments, or variables of its own, which its source does not show."""
        return Bound(self.target).carries_values

    def parameters(self) -> set[str] | None:
        """The keys that `queuety.step` passes to its function. None means that the handler takes the whole state."""
        marks = vars(self.target) if inspect.isfunction(self.target) else {}
        if "_adapts" not in marks or "__wrapped__" in marks:  # A decorator copies the marks, and is given the state.
            return None
        return {parameter.name for parameter in _parameters_of(marks["_adapts"])}

    def keys_for_step(self) -> set[str] | None:
        """The keys that it can read or write as a step. An append reads the key that it writes.

        None means that it takes the whole state, or that its output may have any key, and so may hold a jump.
        """
        parameters = self.parameters()
        if parameters is None:
            return None
        output = self.target._output
        function = _unwrap(self.target)
        returned: frozenset[str] | None = frozenset()
        if output is None or inspect.isgeneratorfunction(function):
            code = getattr(function, "__code__", None)
            source = _source(code, code.co_filename) if code else None
            returned = _returned_keys(source.text, may_yield=output is not None) if source else None
        if returned is None:
            return None
        written = returned if output is None else returned | {output}
        return None if NEXT_STEP in written else parameters | written

    def source(self) -> Source | None:
        function = self._function
        code = getattr(function, "__code__", None)
        if code is None:
            return None
        linecache.lazycache(code.co_filename, getattr(function, "__globals__", {}))  # For a module in a zip.
        return _source(code, code.co_filename)


def _function_of(inner: Any) -> Any:
    """The function whose text is a handler's source."""
    if not inspect.isroutine(inner):
        inner = getattr(inner, "handle", None) or type(inner).__call__
    return inspect.unwrap(inner)


def step(fn: AnyCallable, output: str | None = None) -> Callable[[Mapping[str, Any]], Any]:
    """Make a handler of an ordinary function.

    Each parameter is filled from the state key of its name, and the result is stored under `output`.
    Without `output`, the result is the step's output mapping. A pruned key fails the step even where
    the parameter has a default. A generator streams, and the list of its chunks is stored under `output`.
    A mapping that it returns is merged with that.
    """
    if not callable(fn):
        raise TypeError(f"queuety.step takes a function, not {fn!r}.")
    if output is not None:
        check_key(output, "output")
    parameters = _parameters_of(fn)

    def shape(result: Any) -> Any:
        return result if output is None else {output: result}

    async def shape_later(result: Any) -> Any:
        return shape(await result)

    def handler(state: Mapping[str, Any]) -> Any:
        arguments = _arguments(parameters, state)
        positional = [arguments.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        result = fn(*positional, **arguments)
        if output is not None and (inspect.isgenerator(result) or inspect.isasyncgen(result)):
            return drain(result, lambda: ListedUnder(output))
        return shape_later(result) if inspect.isawaitable(result) else shape(result)

    handler.__dict__["_adapts"] = fn
    handler.__dict__["_output"] = output
    return handler


def _parameters_of(fn: AnyCallable) -> list[inspect.Parameter]:
    bound = fn.keywords if isinstance(fn, functools.partial) else {}
    return [
        parameter
        for parameter in signature_of(fn).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) and parameter.name not in bound
    ]


@functools.lru_cache(maxsize=1024)
def _returned_keys(text: str, *, may_yield: bool) -> frozenset[str] | None:
    """The keys that a function or a lambda can return, if each thing that it returns is None or a dict written out."""
    try:
        function = parse(textwrap.dedent(text)).body[0]
    except SyntaxError:  # Its lines cannot stand alone, as those of a lambda that relies on outer brackets cannot.
        return None
    nodes = list(ast.walk(function))
    if not may_yield and any(isinstance(node, ast.Yield | ast.YieldFrom) for node in nodes):
        return None
    results = [node.value for node in nodes if isinstance(node, ast.Return)]
    if isinstance(function, ast.Expr) and isinstance(function.value, ast.Lambda):
        results = [function.value.body]
    keys = set()
    for result in results:
        if result is None or isinstance(result, ast.Constant):
            continue
        if not isinstance(result, ast.Dict):
            return None
        for key in result.keys:
            if not isinstance(key, ast.Constant):
                return None
            keys.add(words.storable(str(key.value)))
    return frozenset(keys)


def _arguments(parameters: list[inspect.Parameter], state: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(state, StateView):  # A test is calling the handler with a dict.
        return {p.name: state[p.name] if p.default is p.empty else state.get(p.name, p.default) for p in parameters}
    tracker = state._tracker
    # All are asked for before any fails, so that one run reports every pruned parameter.
    found = {parameter.name for parameter in parameters if tracker.has(parameter.name)}
    for parameter in parameters:
        if parameter.name not in found and (
            parameter.default is parameter.empty or tracker.scope.why_pruned(parameter.name)
        ):
            raise tracker.missing(parameter.name)
    return {p.name: tracker.value(p.name) if p.name in found else p.default for p in parameters}


def _unwrap(target: Any) -> Any:
    while True:
        if isinstance(target, functools.partial):
            target = target.func
        elif inspect.isfunction(target) and "_adapts" in target.__dict__:
            target = target.__dict__["_adapts"]
        else:
            return target


def check_call(target: AnyCallable, arguments: tuple[str, ...], message: str) -> None:
    try:
        signature = signature_of(target, follow_wrapped=False)
    except ValueError:  # Some built-in functions do not say what they take.
        return
    try:
        signature.bind(*arguments)
    except TypeError:
        raise TypeError(message) from None


@functools.lru_cache(maxsize=1024)
def _source(code: CodeType, file: str) -> Source | None:
    """`file` is part of the cache's key, since equal code objects can come from different files."""
    linecache.checkcache(file)
    line = code.co_firstlineno
    try:  # `inspect.getsourcelines` would first look up the real path of every loaded module.
        lines = linecache.getlines(file)
        text = _lambda_text(code, lines) if code.co_name == "<lambda>" else _function_text(code, lines)
    except SyntaxError:  # The file has changed since.
        return None
    return Source(words.storable(os.path.abspath(file)), line, code.co_qualname, words.storable(text)) if text else None


def forget_sources() -> None:
    """For after a save. Equal code objects can then have another text, with another comment say."""
    _source.cache_clear()
    linecache.clearcache()


def _function_text(code: CodeType, lines: list[str]) -> str:
    """The lines up to the function's last instruction, and the indented ones after them. `inspect` would tokenize."""
    start = code.co_firstlineno - 1
    if start >= len(lines):
        return ""
    stop = max((end for _, end, _, _ in code.co_positions() if end), default=start + 1)
    indent = _indent_of(lines[start])
    for number in range(start + 1, len(lines)):
        line = lines[number]
        if _indent_of(line) > indent and line.strip():
            stop = max(stop, number + 1)
        elif number >= stop and line.strip():
            break
    return "".join(lines[start:stop])


def _indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _lambda_text(code: CodeType, lines: list[str]) -> str:
    """The lambda alone. The rest of its statement may hold a secret, in a partial's arguments say."""
    nodes = _lambdas("".join(lines)).get(code.co_firstlineno, [])
    starts = [(line, column) for line, _, column, end in code.co_positions() if line and column and end]
    # Of the lambdas on a line, it is the last to begin before all of its own code.
    before = [node for node in nodes if starts and (node.lineno, node.col_offset) < min(starts)] or nodes[:1]
    if not before:
        return ""
    node = max(before, key=lambda node: node.col_offset)
    own = [line.encode() for line in lines[node.lineno - 1 : node.end_lineno]]
    own[-1] = own[-1][: node.end_col_offset]
    return b"".join(own)[node.col_offset :].decode() + "\n"


@functools.lru_cache(maxsize=16)
def _lambdas(text: str) -> dict[int, list[ast.Lambda]]:
    by_line: dict[int, list[ast.Lambda]] = {}
    for node in ast.walk(parse(text)):
        if isinstance(node, ast.Lambda):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line


def signature_of(target: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """From Python 3.14, an annotation may name something that is imported only under `TYPE_CHECKING`."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(target, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF)
    return inspect.signature(target, follow_wrapped=follow_wrapped)
