"""Obeying one `Execute` command: opening its run, executing steps, and recording an interrupt."""

import asyncio
import signal
import threading
import time
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from queuety import FinishedWorkChanged, NoSuchStep, QueuetyError, Run, WorkflowFailed
from queuety.api import Dispatch
from queuety.recording import Head, Recording, branch_off
from queuety.records import Source, StepPath
from queuety.runtime import (
    PAYLOAD,
    Definition,
    Runner,
    changed_files,
    describe_error,
    plan_going_back,
    spoiled_handle,
    todays_path,
)
from queuety_tui.launch.protocol import Execute, Load, Stopped
from queuety_tui.launch.script import OUR_FOLDERS
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.live_code import LiveCode
from queuety_tui.worker.opening import Milestones, Opener
from queuety_tui.worker.profiler import Profiler
from queuety_tui.worker.runtime import WorkerRuntime


class Executor:
    """`run` is the run that the latest command was about."""

    def __init__(self, channel: Channel, runtime: WorkerRuntime, code: LiveCode) -> None:
        self.run: Run | None = None
        self._channel = channel
        self._runtime = runtime
        self._stopping = runtime.stopping
        self._code = code
        self._milestones = Milestones()
        self._restored: Run | None = None  # The run at whose end the process's hidden state stands.
        self._step_began = 0.0
        self._task: asyncio.Task[Any] | None = None  # The script's own task, under `dispatch_async`.

    def open_first(self, load: Load, definition: Definition, call: Dispatch) -> None:
        """Open the run of a call that the debugger has not seen before."""
        opener = Opener(load, self._runtime, self._milestones)
        if call.run:
            self.run = opener.resumed(definition, call.run, None if call.record is None else Path(call.record))
            self._restored = self.run  # The script's own `resume()` restores nothing.
        else:
            self.run = opener.first(definition, call.payload)
        if self.run:
            self._runtime.note_secrets(self.run.recording)

    @contextmanager
    def serving(self, call: Dispatch) -> Iterator[None]:
        """Inside this block, SIGINT interrupts the running step, and what is printed belongs to a frame."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        old_handler = signal.signal(signal.SIGINT, self._interrupt) if on_main_thread else None
        self._task = asyncio.current_task() if call.inside_loop else None
        self._runtime.next_frame = self._next_frame
        try:
            yield
        finally:
            self._runtime.next_frame = lambda: None
            if old_handler is not None:
                signal.signal(signal.SIGINT, old_handler)

    async def obey(self, command: Execute, load: Load, definition: Definition, call: Dispatch) -> Stopped:
        opener = Opener(load, self._runtime, self._milestones)
        profiler = Profiler(self._code.files) if command.profile else None
        try:
            if command.from_start:
                self.run = run = opener.from_start(definition, call.payload, command)
            else:
                self.run = run = opener.going_on(self.run, definition, command)
            rerun = None
            if command.goal in ("step", "continue") and (run is not self._restored or command.from_change):
                if stopped := self._go_back_if_needed(run, command):
                    return stopped
                rerun = command.agreed if self.run is not run else None
                run = self._restored = self.run
                assert run.runner
                run.runner.restore_hidden_state()
            self._runtime.note_secrets(run.recording)
            self._runtime.reuse = _steps_to_reuse(command, run.recording, definition)
            if (
                (own := call.run)
                and own.runner
                and own.runner.runtime is not self._runtime
                and own.branch == run.branch
            ):
                self._runtime.reuse |= own.runner.runtime.reuse  # The script's `reopen()` named these.
            self._runtime.uses_cache = command.reuses and not command.pdb
            self._stopping.prepare(command)
            if command.goal not in ("finish", "load") and not self._channel.paused:
                with profiler or nullcontext():
                    await self._execute(run, command, inside_loop=call.inside_loop)
        except BdbQuit:
            run.recording.close()  # The debugger may drop the branch, and then use its id again.
            self.run = None
            return Stopped("abandoned")
        except FinishedWorkChanged as error:
            return Stopped("finished work", error.reason, can_keep=error.can_keep)
        except NoSuchStep as error:
            return Stopped("no such step", str(error), error.instead)
        except QueuetyError as error:
            if self._runtime.relay.is_forked:
                raise
            return Stopped("refused", str(error))
        finally:
            self._stopping.conditions.evaluator.refresh()
        remarks = tuple(run.remarks)
        run.remarks.clear()
        return self._stopping.report(
            command, Stopped(profile=profiler.hottest() if profiler else None, remarks=remarks, rerun=rerun)
        )

    def _go_back_if_needed(self, run: Run, command: Execute) -> Stopped | None:
        """Start earlier if a handle is not as the run left it. Return the answer, if the user must agree first."""
        assert run.runner
        assert self._runtime.watcher
        head = run.runner.head
        definition = run.runner.definition
        uses = self._runtime.watcher.handle_uses
        if name := spoiled_handle(head, uses):
            return Stopped("restart", f"A later step has used {name}, which cannot be put back as it was.")
        of_steps = (stamps for path, stamps in definition.top_level_files.items() if path != PAYLOAD)
        held = {read for stamps in (*of_steps, self._runtime.watcher.files_in_memory) for read in stamps.items()}
        if files := changed_files(held, head.recording):
            return Stopped("restart", f"{min(files.values())} has changed, and the script still holds what was in it.")
        rerun = plan_going_back(definition, head, None, self._runtime.watcher, for_changes=command.from_change)
        if rerun.reason and (command.agreed is None or command.agreed.at != rerun.at):
            return Stopped("plan", rerun=rerun)
        if rerun.reason:
            earlier = Head(head.recording, branch_off(head.recording, head.branch, rerun.at))
            self.run = Run.reopen(definition, earlier, self._runtime, extend_fork=True)
        return None

    async def _execute(self, run: Run, command: Execute, *, inside_loop: bool) -> None:
        """Execute steps. A failure or an interrupt becomes a frame, and does not reach the script."""
        self._start_clock()
        try:
            await self._advance(run, command, inside_loop=inside_loop)
        except WorkflowFailed as failure:
            if command.pdb:
                self._runtime.handoff.post_mortem(failure.cause)
        except (QueuetyError, BdbQuit):
            raise
        except BaseException as error:
            if self._runtime.relay.is_forked:
                raise
            self._record_interruption(run, command, error)
            if self._task and isinstance(error, asyncio.CancelledError):
                if not self._channel.paused:
                    raise  # The script cancelled the task itself, as its own timeout does.
                self._task.uncancel()
        finally:
            self._runtime.handoff.give_back()

    async def _advance(self, run: Run, command: Execute, *, inside_loop: bool) -> None:
        assert run.runner
        head = run.runner.head

        def should_stop(_: object) -> bool:
            self._start_clock()
            self._milestones.note(head)
            return self._stopping.stops_after(head) or command.goal != "continue"

        try:
            self._runtime.running.clear()  # An interrupt may have left one behind.
            self._stopping.command = command
            if command.goal == "cancel":
                await run.end(inside_loop=inside_loop)
                return
            if command.pdb and not run.runner.done:
                self._runtime.handoff.break_in(_next_sources(run.runner))
            await run.advance(should_stop, inside_loop=inside_loop)
        finally:
            self._stopping.command = None
            if command.pdb:
                self._runtime.handoff.stop_tracing()

    def _start_clock(self) -> None:
        self._step_began = time.perf_counter()
        self._runtime.last_printed = None

    def _record_interruption(self, run: Run, command: Execute, error: BaseException) -> None:
        """Record a frame that shows where the step was, which is what one wants to know of a hang."""
        assert run.runner
        printed = self._runtime.last_printed
        if command.goal == "cancel" or not printed:  # No step was under way.
            return
        failure = describe_error(error, hide=OUR_FOLDERS)
        if isinstance(error, KeyboardInterrupt | asyncio.CancelledError):
            by_script = isinstance(error, asyncio.CancelledError) and not self._channel.paused
            failure = failure._replace(type="Interrupted", message="the script cancelled it" if by_script else "")
        run.runner.head.write_interruption(failure, printed.text(), time.perf_counter() - self._step_began)

    def _interrupt(self, *_: object) -> None:
        if self._stopping.command is None:
            return
        self._channel.paused = True
        if self._task and asyncio.current_task(self._task.get_loop()) is not self._task:
            # Raised here, in the script's own event loop, KeyboardInterrupt would end the script and not the step.
            self._task.cancel()
            self._task.get_loop().call_soon_threadsafe(lambda: None)  # This wakes the loop.
            return
        self._stopping.command = None
        raise KeyboardInterrupt

    def _next_frame(self) -> int | None:
        run = self.run  # Another thread asks this, so it is read only once.
        return run.runner.head.length if run and run.runner else None


def _steps_to_reuse(command: Execute, recording: Recording, definition: Definition) -> frozenset[StepPath]:
    """Return the command's steps to reuse, under today's names."""
    return frozenset(
        definition.path_of("/".join(path)) if spec is None else todays_path(path, recording.spec(spec), definition)
        for path, spec in command.reuse.items()
    )


def _next_sources(runner: Runner) -> list[Source]:
    """Return the code of the next step. For a sub-workflow, that is the code of all its steps."""
    handlers = runner.definition.steps[runner.index].all_handlers()
    return [source for handler in handlers if (source := handler.source())]
