"""The worker's life: it runs the script, and serves the debugger from inside its `dispatch()`."""

from __future__ import annotations

import asyncio
import signal
import threading
import time
from bdb import BdbQuit
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import Any

from queuety import FinishedWorkChanged, NoSuchStep, QueuetyError, Run, Workflow, WorkflowFailed
from queuety.api import Dispatch
from queuety.recording import Head, Recording
from queuety.records import Source, StepPath
from queuety.runtime import (
    Definition,
    Printed,
    Runner,
    Runtime,
    capturing_logs,
    describe_error,
    todays_path,
    trace_uses,
)
from queuety_tui.common.phrases import Phrase
from queuety_tui.launch.breakpoints import Stops
from queuety_tui.launch.options import with_options
from queuety_tui.launch.protocol import (
    Ending,
    Execute,
    Load,
    NextDispatch,
    Ready,
    Sleeping,
    Sources,
    Stopped,
    Swap,
    Swapped,
)
from queuety_tui.launch.script import OUR_FOLDERS, ForkEnded, define, run_script, user_traceback
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.evaluating import LiveConditions
from queuety_tui.worker.imports import watch_imports
from queuety_tui.worker.live_code import LiveCode, NeedsRestart
from queuety_tui.worker.milestones import Milestones
from queuety_tui.worker.opening import Opener
from queuety_tui.worker.output import OutputRelay
from queuety_tui.worker.profiler import Profiler
from queuety_tui.worker.replay import Replay
from queuety_tui.worker.terminal import TerminalHandoff

_CANCELLED = (
    "The script cancelled its own dispatch_async(), as its asyncio.timeout or wait_for does when time runs out. "
    "Time spent paused counts."
)


class Quit(SystemExit):
    """Raised from `dispatch()` when the debugger quits or restarts, so that the script unwinds."""


class Server(Runtime):
    hears_subprocesses = True
    warns = False  # The debugger stops at a pruned read instead.

    def __init__(self, channel: Channel, load: Load, output: int, overflow: int) -> None:
        super().__init__()
        self._channel = channel
        self._load = load
        self._file = load.launch.file.absolute()  # Now, since the script may change the working folder.
        self._relay = OutputRelay(channel, output, overflow, self._printing)
        self._handoff = TerminalHandoff(channel, self._relay, load.terminal, piped=load.piped)
        self._run: Run | None = None
        self._command: Execute | None = None
        self._stops = Stops(())
        self._conditions = LiveConditions()
        self._entered: set[int] = set()
        self._hit: Phrase | None = None
        self._running: list[Printed] = []  # The output of each step under way, the innermost last.
        self._last_printed: Printed | None = None
        self._began = 0.0
        self._serving = False
        self._task: asyncio.Task[Any] | None = None  # The script's, under `dispatch_async`.
        self._script_ended = False
        self._replay = Replay(load.earlier)
        self._milestones = Milestones()
        self._has_served = False
        self._let_go = True  # False once a dispatch has been left by any way but the debugger's leave.
        self._why_left = ""  # If the script left its dispatch() of its own accord.
        self._code = LiveCode(lambda files: channel.send(Sources(files)))
        channel.swap = self._swap

    def main(self) -> None:
        watch_imports(str(self._file), self._code.loaded)
        problem = ""
        try:
            self._code.top_level.leave_dispatch()
            run_script(self._load.launch, self._serve, self._note_script_ended, every=True)
            if not self._has_served:
                problem = "The script ended before it came back to this dispatch."
        except ForkEnded:
            raise
        except Quit:
            pass
        except SystemExit as error:
            problem = f"The script exited with {error.code!r}." if error.code else ""
        except QueuetyError as error:
            problem = str(error)
        except BaseException as error:
            problem = user_traceback(error)
        self._relay.flush()
        self._handoff.give_back()
        self._channel.send(Ending(f"{self._why_left}\n{problem}".strip()))

    # As the run's runtime

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """The relay takes what is printed, unless the script has turned it elsewhere, as pytest does."""
        with capturing_logs() if self._relay.has_stdout() else super().capturing():
            yield

    def step_began(self, printed: Printed) -> None:
        printed.display = self._relay.show
        self._running.append(printed)

    def step_ended(self) -> None:
        if self._relay.is_forked:
            return
        self._relay.drain()
        self._handoff.give_back()
        self._code.top_level.step_ended()
        self._last_printed = self._running.pop()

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

    def pauses_in(self, child: Head, depth: int) -> bool:
        command = self._command
        if command is None:
            return False
        first_look = child.branch not in self._entered
        self._entered.add(child.branch)
        if (first_look and child.branch in command.under_way) or child.last.error:
            return False  # This is where the run had stopped, or where a retry goes on.
        return self._stop_after(child) or (command.goal != "continue" and depth <= command.depth)

    # Serving

    def _swap(self, command: Swap) -> Swapped:
        self._conditions.evaluator.close()
        if self._run and self._run.runner:
            self._run.runner.cause = None  # Its traceback holds what the failed step left half done.
        if self.has_sent_code:
            return Swapped("An executor's workers have the old code.")
        try:
            return Swapped(None, self._code.swap(command.files))
        except NeedsRestart as refusal:
            return Swapped(str(refusal))
        except (SyntaxError, RecursionError) as error:
            return Swapped(f"The saved code cannot be compared with the old: {error}.")

    def _define(self, workflow: Workflow) -> Definition:
        """The workflow with a spec of the code that this process has now."""
        definition = define(workflow, self._load.launch)
        definition.identify()
        uses = trace_uses(definition.spec, self._file, self._code.files)
        definition.spec = replace(definition.spec, uses=uses)
        return definition

    def _note_script_ended(self) -> None:
        self._script_ended = True

    async def _serve(self, call: Dispatch) -> Run:
        if not self._let_go or self._channel.quitting:  # The script has caught what should have ended it.
            raise Quit(1)
        if self._replay.has_more:
            try:
                return self._replay.result(call)
            except QueuetyError as error:
                raise self._refuse(error) from None
        self._let_go = False
        self._code.top_level.enter_dispatch()
        if self._has_served:
            await self._turn_to_next(call)
        self._has_served = True
        run = await self._follow(call)
        self._let_go = True
        if self._load.launch.dispatch is None:
            self._code.top_level.leave_dispatch()
        return run

    def _refuse(self, error: QueuetyError) -> Quit:
        self._let_go = False
        self._channel.send(Ending(str(with_options(error))))  # Now, since the script may catch what unwinds it.
        return Quit(2)

    async def _turn_to_next(self, call: Dispatch) -> None:
        if self._run:
            self._run.recording.release()  # The script may go on reading it.
            self._run = None
        self._code.refresh()
        self._handoff.give_back()
        self._channel.send(NextDispatch())
        load = await self._channel.next_work(inside_loop=call.inside_loop)
        if not isinstance(load, Load):
            raise Quit(1)
        self._load = load

    async def _follow(self, call: Dispatch) -> Run:
        """Obey the debugger until it lets the script go on."""
        load = self._load
        workflow, payload, record, inside_loop = call
        try:
            definition, swaps = self._define(workflow), self._code.swaps
            if load.first:
                self._run = Opener(load, self, self._milestones).first(definition, payload)
        except QueuetyError as error:
            raise self._refuse(error) from None
        self._relay.flush()
        self._handoff.give_back()
        handler = signal.signal(signal.SIGINT, self._interrupt) if _on_main_thread() else None
        self._serving, self._task = True, asyncio.current_task() if inside_loop else None
        own_record = None if record is None else str(record)
        last_step = definition.steps[-1].name
        self._channel.send(Ready(not self._script_ended, last_step, own_record, self._replay.take_warning()))
        try:
            while command := await self._channel.next_work(inside_loop=inside_loop):
                if not isinstance(command, Execute):
                    self._release()
                    continue
                if swaps != self._code.swaps:
                    definition, swaps = self._define(workflow), self._code.swaps
                stopped = await self._obey(definition, payload, command, inside_loop)
                if command.goal == "finish" and self._run and self._run.status == "completed":
                    return self._run
                self._channel.send(stopped)
        except asyncio.CancelledError:
            self._why_left = _CANCELLED
            self._channel.send(Ending(_CANCELLED))  # Now, since the script may catch it and go on for long.
            raise
        finally:
            self._serving = False
            if handler is not None:
                signal.signal(signal.SIGINT, handler)
        raise Quit(1)

    def _release(self) -> None:
        if self._run:
            self._run.recording.close()
            self._run = None

    async def _obey(
        self, definition: Definition, payload: Mapping[str, Any] | None, command: Execute, inside_loop: bool
    ) -> Stopped:
        opener = Opener(self._load, self, self._milestones)
        profiler = Profiler(self._code.files) if command.profile else None
        try:
            if command.from_start:
                self._run = run = opener.from_start(definition, payload, command)
            else:
                self._run = run = opener.going_on(self._run, definition, command)
            self.reuse = _paths(command, run.recording, definition)
            self.uses_cache = not command.pdb
            self._stops, self._hit, self._entered = Stops(command.breakpoints), None, set()
            self._conditions.begin(command.breakpoints)
            if command.goal not in ("finish", "load") and not self._channel.paused:
                with profiler or nullcontext():
                    await self._execute(run, command, inside_loop)
        except FinishedWorkChanged as error:
            return Stopped("finished work", error.reason, can_keep=error.can_keep)
        except NoSuchStep as error:
            return Stopped("no such step", str(error), error.instead)
        except QueuetyError as error:
            if self._relay.is_forked:
                raise
            return Stopped("refused", str(error))
        finally:
            self._conditions.evaluator.refresh()
        profile = profiler.hottest() if profiler else None
        stopped = Stopped(profile=profile, remarks=tuple(run.remarks))
        run.remarks.clear()
        doubt = self._conditions.doubt() if command.goal == "continue" else ""
        if self._hit is None:
            return replace(stopped, message=doubt)
        return replace(stopped, reason="breakpoint", message=Phrase.join([self._hit, doubt]))

    async def _execute(self, run: Run, command: Execute, inside_loop: bool) -> None:
        assert run.runner
        head = run.runner.head

        def stop(_: object) -> bool:
            self._began, self._last_printed = time.perf_counter(), None
            self._milestones.note(head)
            return self._stop_after(head) or command.goal != "continue"

        self._began, self._last_printed = time.perf_counter(), None
        try:
            try:
                self._running.clear()  # An interrupt may have left one behind.
                self._command = command
                if command.goal == "cancel":
                    await run.end(inside_loop=inside_loop)
                    return
                if command.pdb and not run.runner.done:
                    self._handoff.break_in(_sources(run.runner))
                await run.advance(stop, inside_loop=inside_loop)
            finally:
                self._command = None
                if command.pdb:
                    self._handoff.stop_tracing()
        except WorkflowFailed as failure:
            if command.pdb and not isinstance(failure.cause, BdbQuit):
                self._handoff.post_mortem(failure.cause)
        except QueuetyError:
            raise
        except BaseException as error:
            if self._relay.is_forked:
                raise
            self._record_interruption(run, command, error)
            if self._task and isinstance(error, asyncio.CancelledError):
                if not self._channel.paused:
                    raise  # Not by us, but by the script's own timeout, say.
                self._task.uncancel()
        finally:
            self._handoff.give_back()

    def _record_interruption(self, run: Run, command: Execute, error: BaseException) -> None:
        """A frame that shows where the step was, which is what one wants to know of a hang."""
        assert run.runner
        if command.goal != "cancel" and self._last_printed:  # Otherwise it came between two steps.
            failure = describe_error(error, hide=OUR_FOLDERS)
            if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
                by_script = isinstance(error, asyncio.CancelledError) and not self._channel.paused
                failure = failure._replace(type="Interrupted", message="the script cancelled it" if by_script else "")
            run.runner.head.write_interruption(failure, self._last_printed.text(), time.perf_counter() - self._began)

    def _stop_after(self, head: Head) -> bool:
        assert self._command
        self._hit = self._stops.hit(head.recording, head.last, head.state.live_keys)
        if self._hit is None:
            self._hit = self._conditions.hit(head)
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
        running = self._running[-1:]  # A copy, since another thread may be asking.
        return (runner.head.length if runner else -1), (running[0] if running else None)


def _paths(command: Execute, recording: Recording, definition: Definition) -> frozenset[StepPath]:
    """The steps to reuse, under today's names."""
    return frozenset(
        definition.path_of("/".join(path)) if spec is None else todays_path(path, recording.spec(spec), definition)
        for path, spec in command.reuse.items()
    )


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _sources(runner: Runner) -> list[Source]:
    """The code of the next step. A sub-workflow's is that of all its steps."""
    handlers = runner.definition.steps[runner.index].all_handlers()
    return [source for handler in handlers if (source := handler.source())]
