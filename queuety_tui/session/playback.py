"""Stepping, continuing and playing.

Moving over recorded frames never runs code. Only at the live end do step, continue and play execute
steps, and a continue or a play that is begun in the past stops there first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from queuety import QueuetyError
from queuety.records import FrameRecord
from queuety_tui.asking.conditions import Conditions
from queuety_tui.common.jobs import Job, run_slice
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.launch.breakpoints import Breakpoint, Stops, conditions_in
from queuety_tui.launch.protocol import Execute
from queuety_tui.session.breakpoint_list import BreakpointList
from queuety_tui.session.navigation import Navigation
from queuety_tui.session.notices import Notices, PlanNeeded
from queuety_tui.session.questions import Questions
from queuety_tui.session.rerun_plan import ReuseChoices, make_plan
from queuety_tui.session.stack_level import LiveKeysAt, StackLevel
from queuety_tui.session.travel import Position, Travel
from queuety_tui.session.worker_link import WorkerLink

if TYPE_CHECKING:
    from queuety_tui.session.code_changes import Changes

_PATIENCE_SECONDS = 0.1  # A step this quick is waited for, so that the screen is drawn once, not twice.
_TYPE_AHEAD_SECONDS = 1.0  # A press during a longer step is not taken as asking for another.
_SLOWEST = 0.25
_FASTEST = 16.0


class Playback:
    def __init__(
        self,
        navigation: Navigation,
        link: WorkerLink,
        breakpoints: BreakpointList,
        questions: Questions,
        notices: Notices,
        clock: Callable[[], float],
    ) -> None:
        self.playing = False
        self.speed = 1.0
        self.reuse = ReuseChoices(navigation.recording, link.program.launch.reuse if link.program else ())
        self.changes: Changes | None = None  # Today's code, once the debugger watches it.
        self._planned_edits: set[tuple[Path | None, int]] = set()  # The recordings and branches with an agreed plan.
        self._navigation = navigation
        self._link = link
        self._breakpoints = breakpoints
        self._questions = questions
        self._notices = notices
        self._clock = clock
        self._travel: Job | None = None
        self._played_from_past = False
        self._next_beat = 0.0
        self._steps_asked = 0
        self._continue_asked = False  # Whether to continue once the step that is running has ended.
        self._until: str | None = None  # The step before which that continue stops.

    @property
    def moving(self) -> bool:
        return self.playing or self._link.execution is not None or self._travel is not None

    # Commands

    def go(self, number: int) -> None:
        self.halt()
        self._navigation.level.move(number)

    def step(self) -> None:
        self.playing = False
        self._travel = None
        execution = self._link.execution
        if execution and self._navigation.at_live_end:
            if execution.command.goal != "step" or execution.seconds > _TYPE_AHEAD_SECONDS:
                raise execution.in_the_way()
            self._steps_asked += 1
            self._continue_asked = False
        else:
            self._beat()

    def back(self) -> None:
        self.halt()
        if not self._navigation.back():
            self._notices.say(Phrase("This is the start. {} steps forward.", Action.STEP))

    def continue_(self, until: str | None = None) -> None:
        """Go on to a stop, or to just before the step `until`."""
        navigation = self._navigation
        self.go(navigation.level.cursor)
        while navigation.just_ended:
            navigation.leave()
        execution = self._link.execution
        if not navigation.at_live_end:
            self._set_out(self._points(until), backwards=False)
        elif execution and execution.command.goal in ("step", "continue", "load"):
            self._continue_asked = True
            self._until = until
            self._notices.say("The run goes on after this step.", while_running=True)
        elif navigation.root.timeline.status() != "completed" or not self._link.has_ended():
            self.execute(Execute("continue", until))
        elif self._link.can_finish:
            self.execute(Execute("finish"))
        else:
            raise Refusal(
                "The run is completed. {} goes back to the start, and {} one step.", Action.REVERSE, Action.BACK
            )

    def return_to_script(self) -> None:
        """Let the script go on with a run that is waiting or has completed."""
        navigation = self._navigation
        program = self._link.require_program()
        self._link.require_idle()
        status = navigation.root.timeline.status()
        if not self._link.can_finish:
            raise Refusal("{} has ended, so there is nothing to return to.", program.launch.title)
        if status not in ("waiting", "completed"):
            raise Refusal("The run is {}. Only one that waits or has completed can return to the script.", status)
        if status == "waiting" and program.own_record and navigation.branch != navigation.recording.newest_branch():
            raise Refusal("The script would reopen the newest branch, and this is an older one. `B` lists them.")
        self.halt()
        navigation.jump([navigation.root], navigation.root.last)
        self.execute(Execute("finish"))

    def reverse(self) -> None:
        self.halt()
        self._set_out(self._breakpoints.points, backwards=True)

    def play(self, after: float = 0) -> None:
        self._note_saves()
        self._travel = None
        at_live_end = self._navigation.at_live_end
        if at_live_end and not self._link.execution:
            self._link.require_more_steps()
        self.playing = True
        self._played_from_past = not at_live_end
        self._next_beat = self._clock() + after
        self.tick()

    def set_speed(self, speed: float) -> None:
        self.speed = speed
        self._next_beat = min(self._next_beat, self._clock() + 1 / speed)

    def change_speed(self, factor: float) -> None:
        self.set_speed(min(max(self.speed * factor, _SLOWEST), _FASTEST))

    def halt(self) -> None:
        """Stop moving the cursor. A step that is running goes on."""
        self.playing = False
        self._travel = None
        self._steps_asked = 0
        self._continue_asked = False

    def pause(self) -> None:
        """Halt, and have the worker stop after the step that it is running."""
        self.halt()
        if self._link.execution:
            self._link.execution.pause()

    def interrupt(self) -> None:
        was_working = self._travel is not None or self._questions.pins.busy
        self._questions.pins.interrupt()
        self.pause()
        if self._link.execution:
            self._link.execution.interrupt()
            said = Phrase("Interrupting the step. If it is stuck, {} again kills its process.", Action.INTERRUPT)
            self._notices.say(said, "warning", while_running=True)
        elif not was_working:
            self._notices.say(Phrase("No step is running. {} quits.", Action.QUIT))

    def step_into(self, number: int) -> None:
        """Go into the sub-workflow of that frame. One past the last frame, that may begin it."""
        self.halt()
        level = self._navigation.level
        if child := level.child(number):
            self._navigation.enter(child)
            child.move(child.last if number > level.last else 0)
        else:
            level.move(level.last)
            self.execute(Execute("step", enters=True))

    def step_out(self, *, run_on: bool = True) -> None:
        """Step out of a sub-workflow. At its live end, `run_on` runs the rest of it."""
        self.halt()
        navigation = self._navigation
        if navigation.depth == 0 and navigation.is_script:
            raise Refusal("This is not inside a loop or a function. {} steps into one.", Action.STEP_INTO)
        if navigation.depth == 0:
            raise Refusal("This is the outermost workflow. {} steps into a sub-workflow.", Action.STEP_INTO)
        can_run = self._link.program is not None and self._link.execution is None
        has_more = navigation.at_live_end and not navigation.level.record.error
        navigation.leave()
        if run_on and can_run and has_more:
            self.execute(Execute("step"))

    def execute(self, command: Execute) -> None:
        """Have the worker go on from the live end."""
        again = partial(self.execute, command)
        link = self._link
        link.require_idle()
        if not self.playing:
            self._note_saves()
        goal = command.goal
        cancelled = self._navigation.root.timeline.cancellation() if goal == "cancel" else None
        if goal not in ("finish", "load") and not (command.from_change or (cancelled and cancelled.is_undoing)):
            link.require_more_steps()
        may_ask = command.reuses and goal in ("step", "continue") and not link.is_restarting
        if may_ask and self._ask_for_plan_of_edit(self.play if self.playing else again):
            self.halt()
            return
        restart = link.require_current_code(goal, again)
        reuse = self.reuse.active(self._navigation.recording) if command.reuses else {}
        link.start(replace(command, breakpoints=self._points(command.until), reuse=reuse), restart=restart)
        self._watch(_PATIENCE_SECONDS)

    def _points(self, until: str | None = None) -> tuple[Breakpoint, ...]:
        return (*self._breakpoints.points, *([] if until is None else [Breakpoint("step", until)]))

    def ask_for_plan(self, levels: Sequence[StackLevel], at: int, again: Callable[[], None]) -> bool:
        """Ask the user which steps to reuse, if going on after that frame would repeat any. Return whether it would."""
        changes = self.changes
        steps = make_plan(levels, at, lambda spec: changes.differences(spec).steps if changes else ())
        if steps:
            self.reuse.preselect(steps)
            self._notices.ask(PlanNeeded(steps, again))
        return bool(steps)

    def _ask_for_plan_of_edit(self, again: Callable[[], None]) -> bool:
        """Ask once for each edit of the state, before the first step after it. Return whether the user was asked."""
        navigation = self._navigation
        branch = (navigation.recording.path, navigation.branch)
        if self.changes is None or branch in self._planned_edits or navigation.root.spec.is_script:
            return False
        levels = [navigation.root, *navigation.under_way()]
        if not any(_is_edit_of_values(level.timeline[-1]) for level in levels):
            return False

        def agreed() -> None:
            self._planned_edits.add(branch)
            again()

        return self.ask_for_plan(levels, levels[-1].last, agreed)

    def _note_saves(self) -> None:
        """Read the files as the run sets off, so that an earlier save is not taken for one made during the run."""
        if self.changes:
            self.changes.read()

    # Time passing

    def tick(self) -> None:
        """Take in what has happened, and do a slice of whatever is under way."""
        try:
            if self._link.execution:
                self._watch(0)
            else:
                self._link.drop_idle_events()
            if self._travel and run_slice(self._travel) is None:
                self._travel = None
            if self.playing and not (self._link.execution or self._travel) and self._clock() >= self._next_beat:
                self._play_beat()
        except QueuetyError:
            self.halt()
            raise

    def _beat(self) -> None:
        if not self._navigation.forward():
            step = self._navigation.level.upcoming.step
            self.execute(Execute("step", enters=step is not None and "enters" in step.options))

    def _play_beat(self) -> None:
        navigation = self._navigation
        executes = navigation.at_live_end
        level = navigation.level
        if executes and (self._played_from_past or self._link.program is None or self._link.has_ended()):
            self.playing = False
            return
        self._next_beat = self._clock() + 1 / self.speed
        self._beat()
        if not executes and level is navigation.level and not level.merged:
            live_keys = LiveKeysAt(level.timeline, level.cursor)
            reason = Stops(self._breakpoints.points).hit(navigation.recording, level.record, live_keys)
            if reason is not None:
                self._stop_for(reason)
            elif conditions_in(self._breakpoints.points):
                here = Position(navigation.levels[:], level.cursor, None)
                self._travel = self._travel_over(iter([here]), self._breakpoints.points, doubts=False)

    def _set_out(self, points: Sequence[Breakpoint], *, backwards: bool) -> None:
        travel = Travel(Stops(points), backwards=backwards, look_inside=any(point.enabled for point in points))
        self._travel = self._travel_over(travel.after(self._navigation.levels[:]), points)
        self.tick()

    def _travel_over(self, positions: Iterator[Position], points: Sequence[Breakpoint], *, doubts: bool = True) -> Job:
        """With `doubts`, it ends by saying if a name in a condition has meant nothing."""
        conditions = Conditions(conditions_in(points), is_live=False)
        stop = None
        for position in positions:
            self._navigation.jump(position.levels, position.number)
            stop = position.stop
            if stop is None and conditions:
                stop = yield from self._questions.check(conditions, self._navigation.level.snapshot)
            if stop is not None:
                self._stop_for(stop)
                break
            yield "Seeking"
        if doubts and conditions.doubt():
            timeline = self._navigation.root.timeline
            yield from self._navigation.analyse()  # A later frame may have that key.
            if doubt := conditions.doubt(timeline.rank):
                self._notices.say(Phrase.join([stop or "", doubt]), "warning")

    def _stop_for(self, reason: Phrase) -> None:
        self.halt()
        if reason:
            self._notices.say(reason, "warning")

    def _watch(self, timeout: float) -> None:
        ended = self._link.poll(timeout)
        if ended is None:
            return
        if ended.reason != "finished work" and ended.stopped and ended.stopped.remarks:
            self._notices.say(" ".join(ended.stopped.remarks), "warning")
        if ended.reason != "done" or self._navigation.status() != "paused":
            self.playing = False
        elif self._steps_asked:
            self._steps_asked -= 1
            self._beat()
        elif self._continue_asked and (self._until is None or self._until != self._navigation.level.record.next):
            self.continue_(self._until)
        if self._link.execution is None:  # Presses typed ahead never wait for a later step.
            self._steps_asked = 0
            self._continue_asked = False


def _is_edit_of_values(record: FrameRecord) -> bool:
    return record.is_edit and bool(record.written or record.deleted)
