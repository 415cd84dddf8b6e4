"""The rules of time.

Moving over recorded frames never runs code. Only at the live end do step, continue and play execute
steps, and a continue or a play begun in the past stops there first. Running a recorded step again
makes a branch.

Commands return at once. Whoever drives this calls `tick` while it is `busy`, and on `program.wake`.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from queuety import QueuetyError, forks
from queuety.head import Head
from queuety.recording import Lock, Recording
from queuety.records import Pruning
from queuety_tui.breakpoints import Breakpoint, Stops
from queuety_tui.debugger.cursor import Cursor
from queuety_tui.debugger.execution import Execution, Notice, Tone
from queuety_tui.debugger.level import Level, SlotsAt
from queuety_tui.debugger.program import Program
from queuety_tui.debugger.travel import Position, Travel, on_the_way
from queuety_tui.worker.protocol import Execute

if TYPE_CHECKING:
    from queuety_tui.debugger.workbench import Workbench
    from queuety_tui.reload.changes import Changes

_SLICE_SECONDS = 0.02  # The most that background work holds up a key press.
_PATIENCE_SECONDS = 0.1  # A step this quick is waited for, so that the screen is drawn once, not twice.
_TYPE_AHEAD_SECONDS = 1.0  # A press during a longer step is not taken as asking for another.
_FAR = 3000  # Indexing more frames than this at once would freeze the screen.
_SPEEDS = (0.25, 16.0)


class Debugger(Cursor):
    """Without a `program` it is read-only. A command that cannot be obeyed raises `QueuetyError`."""

    def __init__(
        self, recording: Recording, program: Program | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(recording)
        self.program = program
        self.workbench: Workbench | None = None  # What made it, if it has a program.
        self.changes: Changes | None = None  # Today's code, once the screen is watching the files.
        self.clock = clock
        self.breakpoints: list[Breakpoint] = []
        self.changed_steps: frozenset[str] = frozenset()  # Those whose source differs from what ran.
        self.notice: Notice | None = None
        self.standing_notice: Notice | None = None  # It stays until its cause is gone.
        self.execution: Execution | None = None
        self.playing = False
        self.speed = 1.0
        self.slow_motion = False
        self.attended = True  # False on a slide, where nobody can press a key.
        self.script_finished = False
        self._travel: Iterator[Position] | None = None
        self._played_from_past = False
        self._next_beat = 0.0
        self._steps_asked = 0
        self._signal_wanted = False
        self.instead: str | None = None  # The step on offer, where today's code lacks the recorded one.
        self.open(recording)

    # What is going on

    @property
    def moving(self) -> bool:
        return self.playing or self.execution is not None or self._travel is not None

    @property
    def busy(self) -> bool:
        return self.moving or self.level.behind or self.root.behind

    def running_in(self, level: Level) -> bool:
        """Whether the step after a level's last frame is being executed."""
        execution = self.execution
        return execution is not None and execution.command.goal in ("step", "continue") and self.is_live(level)

    def written_elsewhere(self) -> bool:
        """Whether another process owns this recording, so that `follow` may find more."""
        return self.program is None and self.recording.path is not None and Lock.is_held(self.recording.path)

    def live_output(self) -> str:
        """What the running step has printed so far."""
        return self.require_program().worker.printed(self.root.last + 1)

    def script_output(self) -> str:
        return self.require_program().worker.script_output.text()

    def say(self, text: str, tone: Tone = "plain") -> None:
        self.notice = Notice(text, tone)

    # Moving

    def open(self, recording: Recording) -> None:
        """Show another recording, at frame 0 of its newest branch."""
        self.recording = recording
        self._show(recording.newest_branch(), 0)

    def switch(self, branch: int, number: int | None = None) -> None:
        """Show another branch, at its end unless a frame is given."""
        self.require_idle()
        self._show(branch, number)

    def go(self, number: int) -> None:
        self._halt()
        self.level.move(number)

    def seek(self, number: int) -> None:
        """Go to a frame, over several ticks if the index is far from it."""
        if number - self.level.timeline.indexed > _FAR:
            self.playing, self._travel = False, on_the_way(self.levels[:], number)
        else:
            self.go(number)

    def step(self) -> None:
        self.playing, self._travel = False, None
        if self.execution and self.at_live_end:
            if self.execution.command.goal != "step" or self.execution.seconds > _TYPE_AHEAD_SECONDS:
                raise self.execution.in_the_way()
            self._steps_asked += 1
        else:
            self._beat()

    def back(self) -> None:
        self._halt()
        level = self.level
        if self.slow_motion and not level.merged and level.has_two_beats():
            level.merged = True
        elif level.cursor > 0:
            level.move(level.cursor - 1)
        elif len(self.levels) > 1:
            self.levels.pop()
            self.level.move(level.within - 1)
        else:
            self.say("This is the first frame. s steps forward.")

    def continue_(self, until: str | None = None) -> None:
        """Go on to a stop, or to just before the step `until`."""
        self._halt()
        self.level.merged = False
        while self.just_ended:
            self._pop()
        points = [*self.breakpoints, *([] if until is None else [Breakpoint("step", until)])]
        if not self.at_live_end:
            self._set_out(points, backwards=False)
        elif self.root.timeline.status() == "completed" and self._has_ended():
            self._finish()
        else:
            self._execute("continue", breakpoints=tuple(points))

    def reverse(self) -> None:
        self._halt()
        self._set_out(self.breakpoints, backwards=True)

    def play(self, after: float = 0) -> None:
        self._travel = None
        if self.at_live_end and not self.execution:
            self._require_more_steps()
        self.playing, self._played_from_past, self._next_beat = True, not self.at_live_end, self.clock() + after
        self.tick()

    def pause(self) -> None:
        """It takes effect at the next step boundary."""
        self._halt()
        if self.execution:
            self.execution.pause()

    def change_speed(self, factor: float) -> None:
        self.speed = min(max(self.speed * factor, _SPEEDS[0]), _SPEEDS[1])
        self._next_beat = min(self._next_beat, self.clock() + 1 / self.speed)

    def interrupt(self) -> None:
        self.pause()
        if self.execution:
            self.execution.interrupt()
            self.say("Interrupting the step. If it is stuck, Ctrl-C again kills the worker.", "warning")
        else:
            self.say("No step is running. q quits.")

    def enter(self, number: int) -> None:
        """Go into the sub-workflow of that frame. One past the last frame, that may begin it."""
        self._halt()
        if child := self.level.child(number):
            self.levels.append(child)
            child.move(child.last if number > self.levels[-2].last else 0)
        else:
            self.level.move(self.level.last)
            self._execute("step", depth=len(self.levels))

    def leave(self, *, run_on: bool = True) -> None:
        """Step out of a sub-workflow. At its live end, `run_on` runs the rest of it."""
        self._halt()
        if len(self.levels) == 1:
            raise QueuetyError("This is the outermost workflow. i steps into a sub-workflow.")
        runs_on = run_on and self.at_live_end and self.program and not self.execution and not self.level.entry.error
        self._pop()
        if runs_on:
            self._execute("step")

    # Changing the run

    def fork(
        self,
        at: int,
        *,
        assign: Mapping[str, Any] | None = None,
        delete: Collection[str] = (),
        pruning: Pruning | None = None,
    ) -> None:
        """Make a branch at a frame of the level on show, and go to its end. No step runs."""
        self.require_program()
        self.require_idle()
        depth = len(self.levels) - 1
        self._show(self._branch_at(at, assign or {}, delete, pruning), None)
        self.enter_under_way(depth)

    def rerun(self, number: int, *, pdb: bool = False) -> None:
        """Execute the step of that frame again, on a new branch. The next step, one past the last, needs none."""
        level = self.level
        if number <= level.last or not self.is_live(level):
            self.require_program().check_saved_files()
            self.fork(number if number <= level.last and level.timeline[number].place is None else number - 1)
        self.level.move(self.level.last)
        self._execute("step", pdb=pdb)

    def send_signal(self, name: str, data: Any) -> None:
        """Give a waiting run its signal, and let the waiting step take it."""
        self.require_program()
        self.require_idle()
        Head(self.recording, self.branch).send(name, data)
        self._execute("step")

    def take_signal_request(self) -> bool:
        """Whether the run has just stopped for a signal, so that the user should be asked for it."""
        wanted, self._signal_wanted = self._signal_wanted, False
        return wanted

    def cancel(self) -> None:
        self.require_idle()
        del self.levels[1:]
        self.root.move(self.root.last)
        self._execute("cancel")

    def require_program(self) -> Program:
        if self.program is None:
            if origin := self.root.outline.origin:
                raise QueuetyError(f"This run was exported from {origin}, so it is read-only. S steps back.")
            raise QueuetyError("A recording is read-only. To run on from it: queuety FILE.py --resume RECORDING")
        return self.program

    # Time passing

    def tick(self) -> None:
        """Take in what has happened, and do a slice of whatever is under way."""
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            if self.execution:
                self._watch(0)
            else:
                self._idle_events()
            if self._travel:
                self._travel_on(self._travel, deadline)
            if self.playing and not self.execution and self.clock() >= self._next_beat:
                self._play_beat()
        except QueuetyError:
            self._halt()
            raise
        for level in (self.level, self.root):
            while level.behind and time.monotonic() < deadline:
                level.catch_up(200)

    def _beat(self) -> None:
        level = self.level
        if level.merged:
            level.merged = False
        elif level.cursor < level.last:
            level.move(level.cursor + 1, merged=self.slow_motion)
        elif not self.is_live(level):
            self._pop()
        else:
            self._execute("step")

    def _play_beat(self) -> None:
        if self.at_live_end and (self._played_from_past or self.program is None or self._has_ended()):
            self.playing = False
            return
        self._next_beat = self.clock() + 1 / self.speed
        executes, level = self.at_live_end, self.level
        self._beat()
        if not executes and level is self.level and not level.merged:
            slots = SlotsAt(level.timeline, level.cursor)
            self._stop_for(Stops(self.breakpoints).hit(self.recording, level.entry, slots))

    def _set_out(self, points: list[Breakpoint], *, backwards: bool) -> None:
        travel = Travel(Stops(points), backwards=backwards, look_inside=any(point.enabled for point in points))
        self._travel = travel.after(self.levels[:])
        self.tick()

    def _travel_on(self, positions: Iterator[Position], deadline: float) -> None:
        for levels, number, stop in positions:
            self.levels = levels[:]
            self.level.move(number)
            if self._stop_for(stop) or time.monotonic() > deadline:
                return
        self._travel = None

    def _stop_for(self, reason: str | None) -> bool:
        if reason is not None:
            self._halt()
        if reason:
            self.say(reason, "warning")
        return reason is not None

    def _execute(self, goal: Literal["step", "continue", "cancel", "finish"], **options: Any) -> None:
        program = self.require_program()
        self.require_idle()
        if goal != "finish":
            self._require_more_steps()
        assert self.recording.path
        begun = tuple(level.timeline.branch for level in self.under_way())
        command = Execute(self.recording.path, self.branch, goal, len(self.levels) - 1, begun)
        command = replace(command, **{"breakpoints": tuple(self.breakpoints), "instead": self.instead, **options})
        self._idle_events()
        self.execution = Execution(program, command, self.recording)
        self.instead, self.script_finished = None, goal == "finish"
        self._watch(_PATIENCE_SECONDS)

    @property
    def can_finish(self) -> bool:
        """Whether the script has lines after its `dispatch()` that are still to run."""
        return self.program is not None and self.program.dispatched and not self.script_finished

    def _finish(self) -> None:
        if not self.can_finish:
            raise QueuetyError("The run is completed. C goes back to the start, and S one step.")
        self._execute("finish")

    def _require_more_steps(self) -> None:
        self.require_program()
        if self._has_ended():
            status = self.root.timeline.status()
            raise QueuetyError(f"The run is {status}. < goes to its start, and r runs a step again on a new branch.")

    def _has_ended(self) -> bool:
        status = self.root.timeline.status()
        if status == "completed":  # Unless today's code has more steps.
            program = self.program
            return not (self.instead or (program and (program.saved_files() or program.has_more(self.root.outline))))
        return status == "cancelled"

    def _watch(self, timeout: float) -> None:
        execution = self.execution
        assert execution
        execution.poll(timeout)
        if (newest := self.recording.newest_branch()) != execution.newest_branch:
            execution.newest_branch = newest
            self._show(newest, None, halt=False)
        following, before = self.level.at_end, (self.level.last, self.level)
        if self.follow():
            execution.step_began = time.monotonic()
        if following and execution.command.goal == "continue":
            while not self.is_live(self.level):
                self._pop()
                self.level.move(self.level.last)
        if execution.ended:
            self._conclude(execution, following=following, stepped=before != (self.level.last, self.level))

    def _conclude(self, execution: Execution, *, following: bool, stepped: bool) -> None:
        self.execution = None
        command, stopped = execution.command, execution.stopped
        if execution.notice or execution.interrupts:
            self.notice = execution.notice
        reason = stopped.reason if stopped else None
        last = self.root.timeline[-1]
        if following and self.is_live(self.level) and not (last.error and last != execution.before):
            self.enter_under_way(None if reason == "breakpoint" else command.depth)
        if last.pruning != execution.before.pruning and self.notice is None:
            setting = forks.describe_pruning(self.recording.pruning(last.pruning))
            self.say(f"The code's pruning has changed, so the run goes on with {setting}, on a new branch.")
        if following and stepped and command.goal == "step":
            self.level.move(self.level.cursor, merged=self.slow_motion)
        if stopped and reason == "no such step":
            self.instead = stopped.instead
            offer = f"s goes on with {stopped.instead} instead." if stopped.instead else "r re-runs an earlier step."
            self.say(f"{stopped.message} {offer}", "warning")
        self._signal_wanted = reason == "done" and self.root.timeline.waiting_for() is not None
        if reason != "done" or self.status() != "paused":
            self.playing = False
        elif self._steps_asked:
            self._steps_asked -= 1
            self._beat()
        if self.execution is None:  # Presses typed ahead never wait for a later step.
            self._steps_asked = 0

    def _idle_events(self) -> None:
        while self.program and self.program.next_event(0):
            pass

    def _show(self, branch: int, number: int | None, *, halt: bool = True) -> None:
        if halt:
            self._halt()
        self.instead = None
        self._stand_on(branch, number)

    def _halt(self) -> None:
        self.playing, self._travel, self._steps_asked = False, None, 0

    def require_idle(self) -> None:
        if self.execution:
            raise self.execution.in_the_way()
