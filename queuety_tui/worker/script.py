"""A script as the debuggee. A pause is a call from the recorder that has yet to return.

To go on from anywhere but where it stands, the script is unwound and run again in the same process, by a `Rerun` plan.
"""

from __future__ import annotations

import os
import re
import signal
from bdb import BdbQuit
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import CodeType, FrameType

from queuety import QueuetyError
from queuety.recording import Head, Recording, Timeline
from queuety.records import REST_OF_LOOP, Pruning
from queuety.runtime import Printed, Rerun
from queuety.scripts import (
    Block,
    Host,
    Rewind,
    Script,
    ScriptChanges,
    ScriptRunner,
    begin_recording,
    branch_for,
    plan_rerun,
)
from queuety_tui.launch.modules import become_main
from queuety_tui.launch.protocol import Execute, Load, Ready, Sources, Stopped, Swap, Swapped
from queuety_tui.launch.script import ending_forks
from queuety_tui.launch.statements import load_script, resumed_timeline
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.debuggee import Debuggee, Quit
from queuety_tui.worker.opening import borrow
from queuety_tui.worker.profiler import Profiler
from queuety_tui.worker.runtime import WorkerRuntime


class ScriptDebuggee(Debuggee, Host):
    def __init__(self, channel: Channel, load: Load, output: int, overflow: int) -> None:
        super().__init__(channel, load, WorkerRuntime(channel, load, output, overflow))
        self._stopping = self._runtime.stopping
        self._files = {str(self._file): self._file.read_bytes()}  # The user's, as the debugger last gave them.
        self._recording: Recording | None = None
        self._runner: ScriptRunner | None = None
        self._script: Script | None = None  # The one that is running, or that ran last.
        self._head: Head | None = None
        self._is_under_way = False
        self._has_saves = False
        self._depth = 0
        self._wants_pdb = False
        self._is_profiling = False
        self._command: Execute | None = None
        self._next_run: tuple[Head, ScriptChanges, Rerun] | None = None
        self._went_back: Rerun | None = None
        self._profiler: Profiler | None = None
        self._while_running = ExitStack()

    def serve(self) -> None:
        load = self._load
        self._channel.send(Sources(dict(self._files)))
        script = self._todays_script()
        if load.first and load.launch.resume:
            resumed_timeline(self._open(load.recording), script, load.launch, forks_for_from=True)
        elif load.first:
            recording = self._recording = Recording()
            begin_recording(recording, script, load.launch.arguments, load.launch.adjust(Pruning()))
            recording.move_to(load.recording, lock=False)
            self._runtime.note_secrets(recording)
        signal.signal(signal.SIGINT, self._interrupt)
        self._runtime.next_frame = lambda: self._head.length if self._head else None
        self._runtime.relay.begin_holding()
        self._channel.send(Ready(False, script.block.spec.steps[-1].name, None, "", None))
        while True:
            while self._next_run is None:
                self._take_command()
            self._run()

    def swap(self, command: Swap) -> Swapped:
        self._files |= command.files
        self._has_saves = True
        self._channel.send(Sources(dict(command.files)))
        return Swapped(None, code_changed=True)

    def note_loaded(self, code: CodeType, source: bytes) -> None:
        file = os.path.abspath(code.co_filename)
        if file != str(self._file) and self._files.get(file) != source:
            self._files[file] = source
            self._channel.send(Sources({file: source}))

    # Commands

    def _take_command(self) -> bool:
        """Wait for one. Return whether the script is to run, on from where it stands or as `_next_run` says."""
        command = self._channel.work.get()
        if command is None:
            raise Quit(1)
        if not isinstance(command, Execute):
            self._close_recording()
            return False
        try:
            refusal = self._plan(command)
        except QueuetyError as error:
            refusal = Stopped("refused", str(error))
        if refusal:
            self._channel.send(refusal)
            return False
        self._command = command
        self._wants_pdb = command.pdb
        self._is_profiling = False
        self._stopping.prepare(command)
        self._stopping.command = command
        self._profiler = Profiler(self._files) if command.profile else None
        return True

    def _plan(self, command: Execute) -> Stopped | None:
        """Work out how to obey a command. Return the answer, if it is that nothing runs."""
        if command.goal == "cancel":
            raise QueuetyError("A script has nothing to undo, so it cannot be cancelled. Quitting ends it.")
        recording = self._open(command.recording)
        head = self._head if self._head and self._head.recording is recording else None
        place = (command.branch, recording.length(command.branch))
        stands_there = self._is_under_way and head is not None and (head.branch, head.length) == place
        if stands_there and not (self._has_saves or command.from_change or command.from_start):
            return None if command.goal in ("step", "continue") else Stopped()

        script = self._todays_script()
        arguments = self._load.launch.arguments
        branch = command.branch
        if command.from_start == "yes":
            branch = begin_recording(recording, script, arguments, self._load.launch.adjust(Pruning())).branch
        if command.goal not in ("step", "continue"):
            return Stopped()
        changes = ScriptChanges(Timeline(recording, branch), script, arguments)
        if stands_there and self._script and not changes.stale and changes.is_same_code(self._script):
            self._has_saves = False
            return None
        rerun = plan_rerun(changes, standing=Timeline(recording, head.branch) if head else None)
        if rerun.has_nothing_to_run:
            return Stopped()
        is_agreed = command.agreed is not None and (command.agreed.at, command.agreed.again) == (rerun.at, rerun.again)
        repeats_a_line = any(record.is_step and not record.error for record in changes.records[rerun.at + 1 :])
        if not is_agreed and (rerun.is_surprising or (repeats_a_line and not command.from_change)):
            return Stopped("plan", rerun=rerun)
        if self._runner:
            self._runner.keep_alive(rerun)
        self._next_run = (branch_for(changes, rerun), changes, rerun)
        return None

    def _open(self, path: Path) -> Recording:
        if self._recording is None or self._recording.path != path:
            self._recording = borrow(path, self._load)
            self._runtime.note_secrets(self._recording)
        return self._recording

    def _close_recording(self) -> None:
        if self._recording:
            self._recording.close()
        self._recording = self._head = None

    def _todays_script(self) -> Script:
        return load_script(self._load.launch, self._files[str(self._file)], self._file)

    # Running

    def _run(self) -> None:
        assert self._next_run
        self._head, changes, rerun = self._next_run
        self._next_run = None
        self._script = changes.script
        self._went_back = rerun if rerun.at or rerun.reason else None
        self._has_saves = False
        self._depth = 0
        if self._runner is None:
            self._runner = ScriptRunner(become_main(self._load.launch, changes.script.text.encode()), self)
        self._is_under_way = True
        with ending_forks():
            ending = self._runner.run(changes.script, self._head, (changes, rerun))
            if ending and self._runtime.relay.is_forked:
                raise ending
        self._is_under_way = False
        if self._channel.quitting:
            raise Quit(1)
        if self._next_run is None:
            is_abandoned = ending is not None and self.abandons(ending)
            if ending and self._command and self._command.pdb and not isinstance(ending, BdbQuit | SystemExit):
                self._runtime.handoff.post_mortem(ending)
            self._report(is_abandoned=is_abandoned)

    def _report(self, *, is_abandoned: bool = False) -> None:
        assert self._command
        assert self._runner
        self._stopping.command = None
        self._while_running.close()
        self._runtime.handoff.give_back()
        self._stopping.conditions.evaluator.refresh()
        stopped = Stopped(profile=self._profiler.hottest() if self._profiler else None, rerun=self._went_back)
        self._went_back = None
        if problem := self._runner.problem:
            self._channel.send(Stopped("refused", f"The script ran on unrecorded. {problem}"))
        elif is_abandoned:
            self._close_recording()  # The debugger may drop the branch, and then use its id again.
            self._channel.send(Stopped("abandoned"))
        else:
            self._channel.send(self._stopping.report(self._command, stopped))

    def _interrupt(self, *_: object) -> None:
        if self._stopping.command:
            self._channel.paused = True
            self._stopping.command = None
            raise KeyboardInterrupt

    # What the recorder asks

    @property
    def is_stepping(self) -> bool:
        return self._channel.paused or (self._command is not None and self._command.goal == "step")

    @property
    def is_entering(self) -> bool:
        return self._command is not None and self._command.goal == "step" and self._command.depth > self._depth

    @property
    def wants_some(self) -> bool:
        return bool(self._lines())

    def wants(self, block: Block) -> bool:
        return any(block.has_inside(file, line) for file, line in self._lines()) or self._changes_watched(block)

    def _changes_watched(self, block: Block) -> bool:
        """Whether this is a loop that assigns to a variable that a watch or a condition names."""
        points = self._command.breakpoints if self._command else ()
        targets = [point.target for point in points if point.enabled and point.when != "step"]
        whole_loop = block.statements[-1]
        if not targets or whole_loop.name != REST_OF_LOOP:
            return False
        changed = whole_loop.names.bound | whole_loop.names.assigned_into
        return not changed.isdisjoint(re.findall(r"\w+", " ".join(targets)))

    def _lines(self) -> list[tuple[str, int]]:
        """Where the breakpoints before steps are."""
        points = self._command.breakpoints if self._command else ()
        places = (point.target.rpartition(":") for point in points if point.enabled and point.when == "step")
        return [(file, int(line)) for file, _, line in places if line.isdecimal()]

    def frame_written(self, head: Head, depth: int) -> None:
        assert self._command
        self._depth = depth
        is_far_enough = self._command.goal == "step" and depth <= self._command.depth
        if self._stopping.stops_after(head) or is_far_enough:
            self._report()
            while not self._take_command():
                pass
            if self._next_run:
                raise Rewind

    def statement_begins(self, frame: FrameType) -> None:
        if self._profiler and not self._is_profiling:  # Not before, or it would time the lines that are replayed.
            self._is_profiling = True
            self._while_running.enter_context(self._profiler)
        if self._wants_pdb:
            self._wants_pdb = False
            self._runtime.handoff.break_in_frame(frame)

    def abandons(self, error: BaseException) -> bool:
        return self._runtime.abandons(error)

    @contextmanager
    def hearing(self, printed: Printed) -> Iterator[None]:
        self._runtime.running.append(printed)
        try:
            with self._runtime.capturing():
                yield
        finally:
            self._runtime.running.remove(printed)

    def settle_output(self) -> None:
        self._runtime.relay.drain()
