"""Runs a workflow file as `python FILE` would, and takes over its `dispatch()` and `resume()`.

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
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from queuety import QueuetyError, Run, Workflow, WorkflowFailed, words
from queuety.api import Dispatch, followed_by
from queuety.errors import RecordingExists
from queuety.runtime import CodeIndex, Definition, Printed, TopLevelFiles, describe_error, drive, trace_uses
from queuety.scripts import read_script
from queuety_tui.launch.modules import become_main
from queuety_tui.launch.options import Launch, LoadError

DispatchHook = Callable[[Dispatch], Coroutine[Any, Any, Run]]
ReopenHook = Callable[[Path], None]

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
        if file.lower().endswith(".ipynb"):
            read_script(Path(file), source)
        else:
            with warnings.catch_warnings(action="ignore"):
                compile(source, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError, QueuetyError) as error:
        return error if isinstance(error, SyntaxError) else SyntaxError(str(error))
    return None


class _Follower:
    """Chooses the calls that the command follows: dispatches, and a `resume()` of their runs or of a reopened one.

    The others run as usual. A recording is known here by its real path, since the script may change its folder.
    """

    def __init__(self, launch: Launch, dispatcher: DispatchHook, reopened: ReopenHook | None, *, every: bool) -> None:
        self.variables: dict[str, Any] = {}  # The script's globals.
        self.count = 0  # Of dispatches.
        self.reached = False
        self.has_reopened = False  # Whether `reopened` has been told of a recording.
        self.record_refused: RecordingExists | None = None
        self._launch = launch
        self._dispatcher = dispatcher
        self._reopened = reopened
        self._every = every
        self._busy = False
        self._has_dispatched = False
        self._mutex = threading.Lock()
        self._origins: WeakKeyDictionary[Run, tuple[Workflow, Path | None]] = WeakKeyDictionary()
        self._followed: set[Path | None] = set()  # The recordings of the followed runs. None is one with no file.
        self._latest: Run | None = None  # The run that was followed last, which the command keeps in any case.
        self._recorded_elsewhere: dict[Path, Path] = {}  # By the path that the script asked for.

    async def dispatch(self, call: Dispatch) -> Run:
        if call.record is not None:
            self._recorded_elsewhere.pop(Path(call.record).resolve(), None)
        before = (self.reached, self._has_dispatched)
        if not self._takes_dispatch(call.workflow):
            return await call.as_usual()
        try:
            return await self._follow(call)
        except RecordingExists as error:  # No run began, and the script may now reopen the one that is there.
            self.reached, self._has_dispatched = before
            self.record_refused = error
            raise

    def reopen(self, workflow: Workflow, record: Path, as_usual: Callable[[Path], Run]) -> Run:
        record = self._recorded_elsewhere.get(record.resolve(), record)
        file = record.resolve()
        if self._latest and not self._busy and self._origins[self._latest][1] == file:
            self._latest.recording.release()  # The script may have dropped it, which under `python` frees the lock.
        run = as_usual(record)
        if not Printed.current() and (file in self._followed or self._takes_other_run(workflow)):
            self._origins[run] = (workflow, file)
            if self._reopened:
                self.has_reopened = True
                self._reopened(file)
        return run

    async def resume(self, run: Run, inside_loop: bool) -> None:
        if self._takes_resume(run):
            workflow, file = self._origins[run]
            await self._follow(Dispatch(workflow, None, file, inside_loop, run))
        else:
            await run.advance(inside_loop=inside_loop)

    async def _follow(self, call: Dispatch) -> Run:
        asked_for = None if call.record is None else Path(call.record).resolve()

        def remember(run: Run) -> Run:
            file = asked_for if call.run and asked_for else run.recording.path and run.recording.path.resolve()
            self._origins[run] = (call.workflow, file)
            self._followed.add(file)
            self._latest = run
            if asked_for and file and file != asked_for:
                self._recorded_elsewhere[asked_for] = file
            return run

        try:
            return remember(await self._dispatcher(call))
        except WorkflowFailed as failure:
            remember(failure.run)
            raise
        finally:
            self._busy = False

    def _takes_dispatch(self, workflow: Workflow) -> bool:
        launch = self._launch
        with self._mutex:
            if self._busy or Printed.current():  # A step's own dispatch is part of that step.
                return False
            if not self._is_wanted(workflow):
                if self.reached or launch.dispatch:
                    return False
                raise _AnotherWorkflow(workflow.name)
            self.count += 1
            self._busy = self.count == launch.dispatch if launch.dispatch else self._every or not self._has_dispatched
            self._has_dispatched |= self._busy
            self.reached |= self._busy
            return self._busy

    def _takes_resume(self, run: Run) -> bool:
        with self._mutex:
            if self._busy or Printed.current() or run not in self._origins or run.status == "cancelled":
                return False
            workflow, file = self._origins[run]
            if self.reached and run.status == "completed":  # No step would run.
                return False
            self._busy = file in self._followed or self._takes_other_run(workflow)
            self.reached |= self._busy
            return self._busy

    def _takes_other_run(self, workflow: Workflow) -> bool:
        """Whether to follow a reopened run that no followed dispatch made. Options about a run wait for a dispatch."""
        if self._launch.dispatch or not self._is_wanted(workflow):
            return False
        return self._every if self.reached else not self._launch.needs_dispatch

    def _is_wanted(self, workflow: Workflow) -> bool:
        name = self._launch.name
        return name in (None, workflow.name) or self.variables.get(name or "") is workflow


def run_script(
    launch: Launch,
    dispatcher: DispatchHook,
    ended: Callable[[], None] = lambda: None,
    *,
    every: bool = False,
    reopened: ReopenHook | None = None,
) -> None:
    """Raises `LoadError` if neither `dispatcher` nor `reopened` was reached, and otherwise whatever the script raises.

    The dispatcher is given the dispatch that `launch` picks, or else the first or, with `every`, each in turn.
    It is also given each `resume()` of those runs, and of a run that the script reopens before its dispatch or,
    with `every`, at any time. `reopened` is told when the script reopens the recording of such a run.
    `ended` is called if the script ends without dispatching, before its workflow is dispatched for it.
    """
    follower = _Follower(launch, dispatcher, reopened, every=every)
    try:
        with ending_forks(), _calling_own_hook(), followed_by(follower):
            source = launch.file.read_bytes()
            code = compile(source, str(launch.file.absolute()), "exec", dont_inherit=True)
            follower.variables = become_main(launch, source).__dict__
            exec(code, follower.variables)
    except _AnotherWorkflow as other:
        print(f"{launch.file} was stopped where it dispatches {other.args[0]!r}, which did not run.", file=sys.stderr)
    except BaseException as error:
        if follower.reached or follower.has_reopened or isinstance(error, KeyboardInterrupt | ForkEnded):
            raise
        is_plain_exit = follower.count and isinstance(error, SystemExit) and not error.code
        if not (is_plain_exit or error is follower.record_refused):
            raise LoadError(explain_load_error(Path(launch.module or launch.file), error)) from error
    if follower.reached or follower.has_reopened:
        return
    if follower.record_refused:
        raise LoadError(f"{follower.record_refused} Give it with --record, or go on with this one with --resume.")
    if follower.count or (launch.dispatch or 1) > 1:
        made = words.plural(follower.count, "time")
        raise LoadError(f"--dispatch {launch.dispatch}: {launch.title} has ended, and it dispatched {made}.")
    workflows = {name: value for name, value in follower.variables.items() if isinstance(value, Workflow)}
    workflow = _only_workflow(launch, workflows)
    if workflow.started:
        can_follow = "The command follows a dispatch(), or the resume() of a reopened run."
        if launch.needs_dispatch or launch.dispatch:
            can_follow = "These options apply only to a dispatch()."
        raise LoadError(
            f"{launch.file} ran its workflow by itself, with start() or reopen(), so it is not run again. {can_follow}"
        )
    ended()
    with ending_forks():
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
def ending_forks() -> Iterator[None]:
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


def identify(definition: Definition, index: CodeIndex, top_level: TopLevelFiles) -> None:
    """Add to a definition what each handler is, with the code and the top level's data files that it uses."""
    definition.identify()
    definition.spec = replace(definition.spec, uses=trace_uses(definition.spec, index))
    definition.take_top_level_files(top_level.by_step(index, definition.spec.uses))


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
    if error.lineno is None:
        return error.msg if file.name in error.msg else f"{error.filename or file} cannot be read: {error.msg}"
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
            'flow = queuety.workflow("name").then(step), or call its dispatch(). '
            "To step through its statements, add --script."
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
