"""The worker's life: it runs the script, and serves the debugger from inside its `dispatch()`."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
import time
from bdb import BdbQuit
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from queuety import NoSuchStep, QueuetyError, Run, Workflow, WorkflowFailed, failures
from queuety.definition import Definition
from queuety.head import Head
from queuety.host import Host
from queuety.outline import Source
from queuety.printing import Printed
from queuety.recording import Recording
from queuety.runner import Runner
from queuety.steps.child import Child
from queuety_tui import script
from queuety_tui.breakpoints import Stops
from queuety_tui.reload.uses import trace
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.imports import watch_imports
from queuety_tui.worker.output import Capture
from queuety_tui.worker.protocol import Ending, Execute, Load, Ready, Sleeping, Sources, Stopped
from queuety_tui.worker.terminal import Loan


class Quit(SystemExit):
    """Raised from `dispatch()` when the debugger quits or reloads, so that the script unwinds."""


class Session(Host):
    warns = False  # The debugger stops at a pruned read instead.

    def __init__(self, channel: Channel, load: Load, output: int) -> None:
        super().__init__()
        self._channel = channel
        self._load = load
        self._file = load.launch.file.absolute()  # Now, since the script may change the working folder.
        self._capture = Capture(channel, output, self._printing)
        self._loan = Loan(channel, self._capture, load.terminal)
        self._run: Run | None = None
        self._command: Execute | None = None
        self._stops = Stops(())
        self._entered: set[int] = set()
        self._hit: str | None = None
        self._last_printed: Printed | None = None
        self._began = 0.0
        self._serving = False
        self._task: asyncio.Task[Any] | None = None  # The script's, under `dispatch_async`.
        self._script_ended = False
        self._files: dict[str, bytes] = {}

    def main(self) -> None:
        launch, pid = self._load.launch, os.getpid()
        watch_imports(lambda file, source: self._loaded(file, source) if os.getpid() == pid else None)
        problem = ""
        try:
            source = launch.file.read_bytes()
            self._loaded(str(launch.file.absolute()), source)
            script.run_script(launch, self._serve, source, self._note_script_ended)
        except Quit:
            pass
        except SystemExit as error:
            problem = f"The script exited with {error.code!r}." if error.code else ""
        except QueuetyError as error:
            problem = str(error)
        except BaseException as error:
            problem = script.user_traceback(error)
        self._capture.flush()
        self._loan.give_back()
        self._channel.send(Ending(problem))

    # As the run's host

    def capturing(self) -> AbstractContextManager[None]:
        return nullcontext()

    def flush(self) -> None:
        self._capture.drain()
        self._loan.give_back()
        self._last_printed = self.printed

    def close(self) -> None:
        """The event loop outlives the run, since a branch may need the clients that are bound to it."""

    async def sleep(self, seconds: float, why: str) -> bool:
        if self._load.launch.no_wait:
            return False
        skip = self._channel.skip
        skip.clear()
        self._channel.send(Sleeping(seconds, why))
        try:
            return not (await asyncio.to_thread(skip.wait, seconds) if self.inside_loop else skip.wait(seconds))
        finally:
            skip.set()
            self._channel.send(Sleeping(0, why))

    def pauses_in(self, child: Runner) -> bool:
        command, head = self._command, child.head
        if command is None:
            return False
        first_look = head.branch not in self._entered
        self._entered.add(head.branch)
        if (first_look and head.branch in command.under_way) or head.last.error:
            return False  # This is where the run had stopped, or where a retry goes on.
        depth, runner = 0, child
        while runner.parent:
            depth, runner = depth + 1, runner.parent
        return self._stop_after(head) or (command.goal != "continue" and depth <= command.depth)

    # Serving

    def _loaded(self, file: str, source: bytes) -> None:
        self._files[file] = source
        self._channel.send(Sources({file: source}))

    def _note_script_ended(self) -> None:
        self._script_ended = True

    async def _serve(self, workflow: Workflow, payload: Mapping[str, Any] | None, inside_loop: bool) -> Run:
        load = self._load
        try:
            definition = script.define(workflow, load.launch)
            uses = trace(definition.outline, self._file, self._files)
            definition.outline = replace(definition.outline, uses=uses)
            if load.first:
                self._run = self._first_run(definition, payload)
        except QueuetyError as error:
            self._channel.send(Ending(str(error)))  # Now, since the script may catch it.
            raise Quit(2) from None
        self._capture.flush()
        self._loan.give_back()
        handler = signal.signal(signal.SIGINT, self._interrupt) if _on_main_thread() else None
        self._serving, self._task = True, asyncio.current_task() if inside_loop else None
        self._channel.send(Ready(not self._script_ended, definition.steps[-1].name))
        try:
            while command := self._channel.work.get():
                if not isinstance(command, Execute):
                    self._release()
                    continue
                stopped = await self._obey(definition, command, inside_loop)
                if command.goal == "finish" and self._run and self._run.status == "completed":
                    return self._run
                self._channel.send(stopped)
        finally:
            self._serving = False
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
        raise Quit(1)

    def _release(self) -> None:
        if self._run:
            self._run.recording.database.close()
            self._run = None

    def _first_run(self, definition: Definition, payload: Mapping[str, Any] | None) -> Run:
        launch = self._load.launch
        if launch.resume:
            recording = _borrow(self._load.recording)
            return launch.carry_on(definition, Head(recording, recording.newest_branch()), self)
        run = launch.begin(definition, payload, self)
        run.recording.database.move_to(self._load.recording, lock=False)
        return run

    async def _obey(self, definition: Definition, command: Execute, inside_loop: bool) -> Stopped:
        try:
            self._run = run = self._run_for(definition, command)
            self._stops, self._hit, self._entered = Stops(command.breakpoints), None, set()
            if command.goal != "finish" and not self._channel.paused:
                await self._execute(run, command, inside_loop)
        except NoSuchStep as error:
            return Stopped("no such step", str(error), error.instead)
        except QueuetyError as error:
            return Stopped("refused", str(error))
        return Stopped() if self._hit is None else Stopped("breakpoint", self._hit)

    def _run_for(self, definition: Definition, command: Execute) -> Run:
        run = self._run
        if run is None or run.recording.path != command.recording:
            recording = _borrow(command.recording)
        else:
            recording = run.recording
            assert run.runner
            if run.branch == command.branch:
                if not run.runner.head.catch_up() and command.instead is None:
                    return run
                return Run.carry_on(definition, run.runner.head, self, instead=command.instead, reuse=True)
        return Run.carry_on(definition, Head(recording, command.branch), self, instead=command.instead, reuse=True)

    async def _execute(self, run: Run, command: Execute, inside_loop: bool) -> None:
        assert run.runner
        head = run.runner.head

        def stop(_: object) -> bool:
            self._began, self._last_printed = time.perf_counter(), None
            return self._stop_after(head) or command.goal != "continue"

        self._began, self._last_printed = time.perf_counter(), None
        try:
            try:
                self._command = command
                if command.goal == "cancel":
                    await run.end(inside_loop=inside_loop)
                    return
                if command.pdb and not run.runner.done:
                    self._loan.break_in(_sources(run.runner))
                await run.advance(stop, inside_loop=inside_loop)
            finally:
                self._command = None
                if command.pdb:
                    self._loan.stop_tracing()
        except WorkflowFailed as failure:
            if command.pdb and not isinstance(failure.cause, BdbQuit):
                self._loan.post_mortem(failure.cause)
        except QueuetyError:
            raise
        except BaseException as error:
            self._record_interruption(run, command, error)
            if self._task and isinstance(error, asyncio.CancelledError):
                if not self._channel.paused:
                    raise  # Not by us: the script's own event loop is shutting down.
                self._task.uncancel()
        finally:
            self._loan.give_back()

    def _record_interruption(self, run: Run, command: Execute, error: BaseException) -> None:
        """A frame that shows where the step was, which is what one wants to know of a hang."""
        assert run.runner
        if command.goal != "cancel" and self._last_printed:  # Otherwise it came between two steps.
            failure = failures.describe(error, hide=script.OUR_FOLDERS)
            if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
                failure = failure._replace(type="Interrupted", message="")
            run.runner.head.fail(failure, self._last_printed.text(), time.perf_counter() - self._began)

    def _stop_after(self, head: Head) -> bool:
        assert self._command
        self._hit = self._stops.hit(head.recording, head.last, head.state.slots)
        return self._hit is not None or self._channel.paused

    def _interrupt(self, *_: object) -> None:
        if self._command:
            self._channel.paused = True
            if self._task and asyncio.current_task(self._task.get_loop()) is not self._task:
                # Raised here, in the script's own event loop, it would end the script and not the step.
                self._task.cancel()
                self._task.get_loop().call_soon_threadsafe(int)  # Wakes the loop.
                return
            self._command = None
            raise KeyboardInterrupt

    def _printing(self) -> tuple[int, Printed | None]:
        runner = self._run.runner if self._serving and self._run else None
        return (runner.head.length if runner else -1), self.printed


def _borrow(path: Path) -> Recording:
    recording = Recording(path)
    recording.database.borrow()
    return recording


def _on_main_thread() -> bool:

    return threading.current_thread() is threading.main_thread()


def _sources(runner: Runner) -> list[Source]:
    """The code of the next step. A sub-workflow's is that of all its steps."""
    pending = [runner.definition.steps[runner.place]]
    sources: list[Source] = []
    while pending:
        step = pending.pop()
        sources += filter(None, (handler.source() for handler in step.handlers))
        if isinstance(step, Child):
            pending += step.definition.steps
    return sources
