"""Runs a workflow file as `python FILE` would, and takes over its first `dispatch()`.

`queuety run` does this in its own process, and the debugger in its worker.
"""

from __future__ import annotations

import builtins
import os
import shlex
import sys
import types
import warnings
from collections.abc import Callable, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from queuety import Run, Workflow, words
from queuety.api import DispatchHook, set_dispatch_hook, take_dispatch_hook
from queuety.runtime import Definition, describe_error, drive
from queuety_tui.launch.options import Launch, LoadError

OUR_FOLDERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep,)
WHICH_PYTHON = (
    f"The Python in use is {sys.executable}. Install the package there ({shlex.quote(sys.executable)} -m pip "
    "install ...), or install queuety-tui into the environment that has it."
)
_real_main = sys.modules["__main__"]  # Kept alive while the script stands in for it.


class _AnotherWorkflow(BaseException):
    """Unwinds a script that dispatches some workflow other than the one that `FILE:NAME` asks for."""


def syntax_error(file: str, source: bytes) -> SyntaxError | None:
    """Why a file does not compile, if it does not. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(source, file, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error if isinstance(error, SyntaxError) else SyntaxError(str(error))
    return None


def run_script(launch: Launch, dispatcher: DispatchHook, ended: Callable[[], None] = lambda: None) -> None:
    """Raises `LoadError` if the dispatcher was never reached, and otherwise whatever the script raises.

    `ended` is called if the script ends without dispatching, before its workflow is dispatched for it.
    """
    path = str(launch.file.absolute())
    main = types.ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    main.__dict__.update(__file__=path, __builtins__=builtins, __loader__=loader, __cached__=None)
    # The second is multiprocessing's name for it, under which a spawned process pickles the script's classes.
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main
    sys.argv = [str(launch.file), *launch.arguments]
    # The script's folder takes the place of the command's, where Python added that.
    sys.path[: 0 if sys.flags.safe_path else 1] = [str(launch.file.resolve().parent)]

    reached = False

    async def first_dispatch(workflow: Workflow, payload: Mapping[str, Any] | None, inside_loop: bool) -> Run:
        nonlocal reached
        if launch.name not in (None, workflow.name) and main.__dict__.get(launch.name or "") is not workflow:
            raise _AnotherWorkflow(workflow.name)
        reached = True
        return await dispatcher(workflow, payload, inside_loop)

    set_dispatch_hook(first_dispatch)
    try:
        code = compile(launch.file.read_bytes(), path, "exec", dont_inherit=True)
        exec(code, main.__dict__)
    except _AnotherWorkflow as other:
        print(f"{launch.file} was stopped where it dispatches {other.args[0]!r}, which did not run.", file=sys.stderr)
    except BaseException as error:
        if reached or isinstance(error, KeyboardInterrupt):
            raise
        raise LoadError(explain_load_error(launch.file, error)) from error
    finally:
        take_dispatch_hook()
    if not reached:
        workflow = _only_workflow(launch, {n: v for n, v in main.__dict__.items() if isinstance(v, Workflow)})
        if workflow.started:
            raise LoadError(
                f"{launch.file} ran its workflow by itself, with start() or reopen(), so it is not run again. "
                "The command can only follow a dispatch()."
            )
        ended()
        drive(dispatcher(workflow, None, False))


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
