"""A workflow as the debuggee. The debugger is served from inside its file's `dispatch()` or `resume()`."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from types import CodeType

from queuety import QueuetyError, Run, Workflow, values, words
from queuety.api import Dispatch
from queuety.recording import Recording
from queuety.runtime import (
    CodeIndex,
    Definition,
    StepWatcher,
    TopLevelFiles,
)
from queuety_tui.launch.options import LoadError, with_options
from queuety_tui.launch.protocol import (
    Ending,
    Execute,
    Load,
    NextDispatch,
    Ready,
    Returning,
    Sources,
    Swap,
    Swapped,
)
from queuety_tui.launch.script import define, identify, run_script
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.debuggee import Debuggee, Quit
from queuety_tui.worker.executing import Executor
from queuety_tui.worker.live_code import LiveCode, NeedsRestart
from queuety_tui.worker.runtime import WorkerRuntime

_CANCELLED = (
    "The script cancelled its own dispatch_async(), as its asyncio.timeout or wait_for does when time runs out. "
    "Time spent paused counts."
)


class Replay:
    """`earlier` has the recording and the branch of each of those dispatches."""

    def __init__(self, earlier: Sequence[tuple[Path, int]]) -> None:
        self._earlier = earlier
        self._given = 0
        self._other_payloads: list[str] = []

    @property
    def has_more(self) -> bool:
        return self._given < len(self._earlier)

    def result(self, call: Dispatch) -> Run:
        """Raises `LoadError` if the script now dispatches another workflow here."""
        path, branch = self._earlier[self._given]
        self._given += 1
        run = Run(Recording(path), branch)
        if run.name != call.workflow.name:
            raise LoadError(f"The script now dispatches {call.workflow.name!r} where it had {run.name!r}.")
        run.recording.allow_restoring(trust=True)  # The worker before this one had it open.
        if not values.equal(dict(run.frames[0].data), dict(call.payload or {})):
            self._other_payloads.append(f"{self._given:,}")
        return run

    def take_warning(self) -> str:
        """Return, only once, a warning about the dispatches whose payload differed from the recorded one."""
        numbers = self._other_payloads
        self._other_payloads = []
        if not numbers:
            return ""
        return (
            f"The script gave dispatch {words.listing(numbers)} another payload than the recorded one, "
            "and got the recorded result. To run that payload, quit and start again."
        )


class WorkflowDebuggee(Debuggee):
    def __init__(self, channel: Channel, load: Load, output: int, overflow: int) -> None:
        self._code = LiveCode(lambda files: channel.send(Sources(files)))
        super().__init__(channel, load, WorkerRuntime(channel, load, output, overflow, self._code.top_level.step_ended))
        self._executor = Executor(channel, self._runtime, self._code)
        self._replay = Replay(load.earlier)
        self._top_level_files = TopLevelFiles()
        self._script_ended = False
        self._has_served = False
        self._may_go_on = True  # False once a dispatch has been left without the debugger's consent.

    def serve(self) -> None:
        self._top_level_files.begin()
        self._code.top_level.leave_dispatch()
        run_script(self._load.launch, self._serve, self._note_script_ended, every=True)
        if not self._has_served:
            raise LoadError("The script ended before it came back to this dispatch.")

    def note_loaded(self, code: CodeType, source: bytes) -> None:
        self._code.loaded(code, source)

    def _note_script_ended(self) -> None:
        self._script_ended = True

    async def _serve(self, call: Dispatch) -> Run:
        """Stand in for one of the script's calls of `dispatch()` or `resume()`."""
        if not self._may_go_on or self._channel.quitting:  # The script has caught what should have ended it.
            raise Quit(1)
        own_record = self._own_record(call)
        if own_record and own_record not in self._load.own_records:
            _check_can_record(Path(call.record or own_record))
        if self._replay.has_more:
            try:
                return _copied_to(own_record, self._replay.result(call))
            except QueuetyError as error:
                raise self._refuse(error) from None
        self._may_go_on = False
        self._code.top_level.enter_dispatch()
        self._top_level_files.is_paused = True
        if self._has_served:
            await self._turn_to_next(call)
        self._has_served = True
        run = await self._follow(call)
        await self._hand_back(run, call, own_record)
        self._may_go_on = True
        if self._load.launch.dispatch is None:
            self._code.top_level.leave_dispatch()
            self._top_level_files.is_paused = False
        return call.run or run

    def _own_record(self, call: Dispatch) -> Path | None:
        """Return where a dispatch asks to be recorded, unless an option has named another file for its run."""
        launch = self._load.launch
        is_overruled = (launch.record or launch.resume) and not self._has_served
        return None if call.run or call.record is None or is_overruled else Path(call.record).resolve()

    async def _hand_back(self, run: Run, call: Dispatch, own_record: Path | None) -> None:
        """Leave the run as the call would have under `python`: in the script's own file, which nobody holds."""
        _copied_to(own_record, run).recording.release()
        self._channel.send(Returning())
        if await self._channel.next_work(inside_loop=call.inside_loop) is None:
            raise Quit(1)
        if call.run:
            call.run.become(run)

    async def _turn_to_next(self, call: Dispatch) -> None:
        """Tell the debugger of another dispatch, and wait to hear where to record it."""
        if run := self._executor.run:
            run.recording.release()  # The script may go on reading it.
            self._executor.run = None
        self._code.refresh()
        self._runtime.handoff.give_back()
        self._channel.send(NextDispatch())
        load = await self._channel.next_work(inside_loop=call.inside_loop)
        if not isinstance(load, Load):
            raise Quit(1)
        self._load = load

    async def _follow(self, call: Dispatch) -> Run:
        """Open the dispatch's run, and obey the debugger until it lets the script go on."""
        swaps = self._code.swaps
        try:
            definition = self._define(call.workflow)
            self._runtime.watcher = StepWatcher(definition.targets(), definition.spec.uses)
            if self._load.first:
                self._executor.open_first(self._load, definition, call)
        except QueuetyError as error:
            raise self._refuse(error) from None
        self._runtime.relay.flush()
        self._runtime.handoff.give_back()
        self._runtime.relay.begin_holding()
        with self._executor.serving(call):
            self._channel.send(self._ready(call, definition))
            try:
                return await self._take_commands(call, definition, swaps)
            except asyncio.CancelledError:
                self._why_left = _CANCELLED
                self._channel.send(Ending(_CANCELLED))  # Now, since the script may catch it and go on for long.
                raise

    def _ready(self, call: Dispatch, definition: Definition) -> Ready:
        run = self._executor.run
        return Ready(
            dispatched=not self._script_ended,
            last_step=definition.steps[-1].name,
            own_record=None if call.record is None else Path(call.record).resolve(),
            warning=self._replay.take_warning(),
            resumed=(run.recording.path, run.branch) if call.run and run and run.recording.path else None,
        )

    async def _take_commands(self, call: Dispatch, definition: Definition, swaps: int) -> Run:
        """`swaps` is how many swaps of code there had been when the definition was made."""
        while command := await self._channel.next_work(inside_loop=call.inside_loop):
            if not isinstance(command, Execute):
                self._close_recording()
                continue
            if swaps != self._code.swaps:
                swaps = self._code.swaps
                definition = self._define(call.workflow)
                if self._runtime.watcher:
                    self._runtime.watcher.forget_code()
            stopped = await self._executor.obey(command, self._load, definition, call)
            run = self._executor.run
            if command.goal == "finish" and run and run.status in ("completed", "waiting"):
                return run
            self._channel.send(stopped)
        raise Quit(1)

    def _close_recording(self) -> None:
        if run := self._executor.run:
            run.recording.close()
            self._executor.run = None

    def _refuse(self, error: QueuetyError) -> Quit:
        self._may_go_on = False
        self._channel.send(Ending(str(with_options(error))))  # Now, since the script may catch what unwinds it.
        return Quit(2)

    def _define(self, workflow: Workflow) -> Definition:
        """Return the workflow's definition, with a spec of the code that this process has now."""
        definition = define(workflow, self._load.launch)
        identify(definition, CodeIndex(self._file, self._code.files), self._top_level_files)
        return definition

    def swap(self, command: Swap) -> Swapped:
        run = self._executor.run
        if run and run.runner:
            run.runner.cause = None  # Its traceback holds what the failed step left half done.
        if self._runtime.has_sent_code:
            return Swapped("An executor's workers have the old code.")
        try:
            return Swapped(None, self._code.swap(command.files))
        except NeedsRestart as refusal:
            return Swapped(str(refusal))
        except (SyntaxError, RecursionError) as error:
            return Swapped(f"The saved code cannot be compared with the old: {error}.")


def _check_can_record(path: Path) -> None:
    """Raise what `dispatch(record=path)` would raise before its first step, if it could not make that file."""
    probe = Recording()
    probe.move_to(path)
    probe.close()
    path.unlink()


def _copied_to(own_record: Path | None, run: Run) -> Run:
    """Have the run go on in a copy at the script's own path. After a restart, an earlier copy there is left alone.

    Until the run returns, the debugger keeps it in a file of its own, which the script cannot delete as it restarts.
    """
    if own_record and not os.path.lexists(own_record):
        run.recording.move_to(own_record)
        run.recording.release()
    return run
