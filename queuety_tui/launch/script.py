"""Runs a workflow file as `python FILE` would, and takes over its `dispatch()`.

`queuety run` does this in its own process, and the debugger in its worker.
"""

from __future__ import annotations

import os
import shlex
import sys
import threading
import warnings
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from queuety import Run, Workflow, words
from queuety.api import Dispatch, followed_by
from queuety.runtime import Definition, Printed, describe_error, drive
from queuety_tui.launch.modules import become_main
from queuety_tui.launch.options import Launch, LoadError

DispatchHook = Callable[[Dispatch], Coroutine[Any, Any, Run]]

OUR_FOLDERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep,)
WHICH_PYTHON = (
    f"The Python in use is {sys.executable}. Install the package there ({shlex.quote(sys.executable)} -m pip "
    "install ...), or install queuety-tui into the environment that has it."
)


class _AnotherWorkflow(BaseException):
    """Unwinds a script that dispatches some workflow other than the one that `FILE:NAME` asks for."""


class ForkEnded(SystemExit):
    """Ends a process that the script forked. The command belongs to its parent, so nothing may be said or sent."""


def syntax_error(file: str, source: bytes) -> SyntaxError | None:
    """Why a file does not compile, if it does not. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error if isinstance(error, SyntaxError) else SyntaxError(str(error))
    return None


class _Follower:
    """Chooses the dispatches that the command follows. The others run as usual."""

    def __init__(self, launch: Launch, dispatcher: DispatchHook, *, every: bool) -> None:
        self.variables: dict[str, Any] = {}  # The script's globals.
        self.count = 0
        self.reached = False
        self._launch = launch
        self._dispatcher = dispatcher
        self._every = every
        self._busy = False
        self._mutex = threading.Lock()

    async def dispatch(self, call: Dispatch) -> Run:
        if not self._takes(call.workflow):
            return await call.as_usual()
        try:
            return await self._dispatcher(call)
        finally:
            self._busy = False

    def reopen(self, workflow: Workflow, record: Path, as_usual: Callable[[Path], Run]) -> Run:
        return as_usual(record)

    async def resume(self, run: Run, inside_loop: bool) -> None:
        await run.advance(inside_loop=inside_loop)

    def _takes(self, workflow: Workflow) -> bool:
        launch = self._launch
        with self._mutex:
            if self._busy or Printed.current():  # A step's own dispatch is part of that step.
                return False
            if launch.name not in (None, workflow.name) and self.variables.get(launch.name or "") is not workflow:
                if self.reached or launch.dispatch:
                    return False
                raise _AnotherWorkflow(workflow.name)
            self.count += 1
            self._busy = self.count == (launch.dispatch or 1) or (self._every and not launch.dispatch)
            self.reached |= self._busy
            return self._busy


def run_script(
    launch: Launch, dispatcher: DispatchHook, ended: Callable[[], None] = lambda: None, *, every: bool = False
) -> None:
    """Raises `LoadError` if the dispatcher was never reached, and otherwise whatever the script raises.

    The dispatcher is given the dispatch that `launch` picks, or else the first or, with `every`, each in turn.
    `ended` is called if the script ends without dispatching, before its workflow is dispatched for it.
    """
    follower = _Follower(launch, dispatcher, every=every)
    try:
        with _ending_forks(), _calling_own_hook(), followed_by(follower):
            source = launch.file.read_bytes()
            code = compile(source, str(launch.file.absolute()), "exec", dont_inherit=True)
            follower.variables = become_main(launch, source).__dict__
            exec(code, follower.variables)
    except _AnotherWorkflow as other:
        print(f"{launch.file} was stopped where it dispatches {other.args[0]!r}, which did not run.", file=sys.stderr)
    except BaseException as error:
        if follower.reached or isinstance(error, KeyboardInterrupt | ForkEnded):
            raise
        if not (follower.count and isinstance(error, SystemExit) and not error.code):
            raise LoadError(explain_load_error(Path(launch.module or launch.file), error)) from error
    if not follower.reached:
        if follower.count or (launch.dispatch or 1) > 1:
            made = words.plural(follower.count, "time")
            raise LoadError(f"--dispatch {launch.dispatch}: {launch.title} has ended, and it dispatched {made}.")
        workflows = {name: value for name, value in follower.variables.items() if isinstance(value, Workflow)}
        workflow = _only_workflow(launch, workflows)
        if workflow.started:
            raise LoadError(
                f"{launch.file} ran its workflow by itself, with start() or reopen(), so it is not run again. "
                "The command can only follow a dispatch()."
            )
        ended()
        with _ending_forks():
            drive(dispatcher(Dispatch(workflow, None, None, inside_loop=False)))


@contextmanager
def _calling_own_hook() -> Iterator[None]:
    """Give an error that ends the script to the `sys.excepthook` that it has set, such as a crash reporter."""
    usual = sys.excepthook
    try:
        yield
    except Exception as error:
        if sys.excepthook is not usual:
            traceback = error.__traceback__
            while traceback and traceback.tb_frame.f_globals is globals():
                traceback = traceback.tb_next
            with suppress(Exception):  # The command reports the error in any case.
                sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        raise


@contextmanager
def _ending_forks() -> Iterator[None]:
    """End a forked process that leaves the script, with the words and the status that `python` would give it."""
    process = os.getpid()
    try:
        yield
    except BaseException as error:
        if os.getpid() == process:
            raise
        if isinstance(error, SystemExit):
            raise ForkEnded(error.code) from None
        raise ForkEnded(user_traceback(error)) from None
    if os.getpid() != process:
        raise ForkEnded


def define(workflow: Workflow, launch: Launch) -> Definition:
    try:
        return workflow.define()
    except ValueError as error:
        raise LoadError(f"{launch.file}: {error}") from None


def user_traceback(error: BaseException) -> str:
    failure = describe_error(error, hide=OUR_FOLDERS)
    return failure.traceback.rstrip() or str(failure)


def explain_load_error(file: Path, error: BaseException) -> str:
    """Why a file stopped before it reached its workflow."""
    # Parsers of data raise these too, and their errors need the traceback.
    if type(error) in (SyntaxError, IndentationError, TabError) and isinstance(error, SyntaxError) and _in_file(error):
        return syntax_message(file, error)
    if isinstance(error, SystemExit):
        return f"{file} exited ({error.code or 0}) before it dispatched a workflow. Its own arguments go after --."
    if isinstance(error, ModuleNotFoundError):
        failure = describe_error(error, hide=OUR_FOLDERS)
        return f"{failure.file}, line {failure.line}: {error}.\n{WHICH_PYTHON}"
    return f"{file} failed before it dispatched a workflow.\n{user_traceback(error)}"


def syntax_message(file: Path, error: SyntaxError) -> str:
    if "null bytes" in error.msg or "can't decode" in error.msg or "Non-UTF-8" in error.msg:
        return f"{error.filename or file} is not UTF-8 text, so Python cannot read it. Save it as UTF-8."
    line = (error.text or "").rstrip("\n")
    indent = len(line) - len(line.lstrip())
    pointer = f"\n    {line.strip()}\n    {' ' * ((error.offset or 1) - 1 - indent)}^" if line.strip() else ""
    return f"{error.filename or file}, line {error.lineno}: {type(error).__name__}: {error.msg}{pointer}"


def _in_file(error: SyntaxError) -> bool:
    return error.filename is None or os.path.isfile(error.filename)


def _only_workflow(launch: Launch, found: dict[str, Workflow]) -> Workflow:
    if not found:
        raise LoadError(
            f"{launch.file} has no workflow. Assign one at the top level, as in "
            'flow = queuety.workflow("name").then(step), or call its dispatch().'
        )
    if launch.name is None:
        children = {child for workflow in found.values() for child in workflow.children}
        chosen = set(found.values()) - children
    elif launch.name in found:
        chosen = {found[launch.name]}
    else:
        chosen = {workflow for workflow in found.values() if workflow.name == launch.name}
    if len(chosen) != 1:
        problem = "several workflows" if chosen or launch.name is None else f"no workflow named {launch.name!r}"
        raise LoadError(
            f"{launch.file} has {problem}. At its top level: {words.listing(found)}. "
            f"Name the one to run, as in {launch.file}:{next(iter(found))}."
        )
    return chosen.pop()
