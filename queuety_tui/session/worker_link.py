"""The debugger's link to its worker: sending a command, and taking in what that records."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Literal

from queuety.pruning import describe_pruning
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.launch.protocol import Execute
from queuety_tui.session.execution import Execution
from queuety_tui.session.navigation import Navigation
from queuety_tui.session.notices import Notices
from queuety_tui.session.program import Program
from queuety_tui.session.stack_level import StackLevel

Goal = Literal["step", "continue", "cancel", "finish"]


class WorkerLink:
    """Without a `program` there is no worker, and every command is refused."""

    def __init__(self, program: Program | None, navigation: Navigation, notices: Notices) -> None:
        self.program = program
        self.execution: Execution | None = None
        self.script_finished = False
        self.instead: str | None = None  # The step on offer, where today's code lacks the recorded one.
        self._navigation = navigation
        self._notices = notices
        self._signal_wanted = False

    # What is going on

    @property
    def can_finish(self) -> bool:
        """Whether the script has lines after its `dispatch()` that are still to run."""
        return self.program is not None and self.program.dispatched and not self.script_finished

    def has_ended(self) -> bool:
        """Whether no step can follow. A completed run goes on if today's code may have more steps."""
        root = self._navigation.root
        status = root.timeline.status()
        if status != "completed":
            return status == "cancelled"
        if self.instead:
            return False
        return self.program is None or not (self.program.saved_files() or self.program.has_more(root.spec))

    def running_in(self, level: StackLevel) -> bool:
        """Whether the step after a level's last frame is being executed."""
        running = self.execution is not None and self.execution.command.goal in ("step", "continue")
        return running and self._navigation.is_live(level)

    def live_output(self) -> str:
        """What the running step has printed so far."""
        return self.require_program().worker.printed(self._navigation.root.last + 1)

    def script_output(self) -> str:
        return self.require_program().worker.script_output.text()

    def take_signal_request(self) -> bool:
        """Whether the run has just stopped for a signal, so that the user should be asked for it."""
        wanted = self._signal_wanted
        self._signal_wanted = False
        return wanted

    def require_program(self) -> Program:
        if self.program is not None:
            return self.program
        origin = self._navigation.recording.origin
        if origin.read_only:
            raise Refusal(
                "This run was exported from {}, so it is read-only. {} steps back.", origin.engine, Action.BACK
            )
        raise Refusal("A recording is read-only. To run on from it: queuety FILE.py --resume RECORDING")

    def require_idle(self) -> None:
        if self.execution:
            raise self.execution.in_the_way()

    def require_more_steps(self) -> None:
        self.require_program()
        if self.has_ended():
            raise Refusal(
                "The run is {}. {} goes to its start, and {} runs a step again on a new branch.",
                self._navigation.root.timeline.status(),
                Action.FIRST_FRAME,
                Action.RERUN,
            )

    # Commands

    def offer(self, step: str | None) -> None:
        """Have the next command go on with this step, and not with the recorded one."""
        self.instead = step

    def start(self, goal: Goal, breakpoints: Sequence[Breakpoint], *, depth: int, pdb: bool) -> None:
        program = self.require_program()
        self.require_idle()
        if goal != "finish":
            self.require_more_steps()
        navigation = self._navigation
        assert navigation.recording.path
        command = Execute(
            recording=navigation.recording.path,
            branch=navigation.branch,
            goal=goal,
            depth=depth,
            under_way=tuple(level.timeline.branch for level in navigation.under_way()),
            breakpoints=tuple(breakpoints),
            instead=self.instead,
            pdb=pdb,
        )
        self.drop_idle_events()
        self.execution = Execution(program, command, navigation.recording)
        self.instead = None
        self.script_finished = goal == "finish"

    def drop_idle_events(self) -> None:
        while self.program and self.program.next_event(0):
            pass

    def poll(self, timeout: float) -> Execution | None:
        """Take in what the worker has done, and move the cursor with it. Returns the execution if it has ended."""
        execution, navigation = self.execution, self._navigation
        assert execution
        execution.poll(timeout)
        if (newest := navigation.recording.newest_branch()) != execution.newest_branch:
            execution.newest_branch = newest
            navigation.show_branch(newest)
        following = navigation.level.at_end
        before = (navigation.level, navigation.level.last)
        if navigation.follow():
            execution.step_began = time.monotonic()
        if following and execution.command.goal == "continue":
            while not navigation.is_live(navigation.level):
                navigation.leave()
                navigation.level.move(navigation.level.last)
        if not execution.ended:
            return None
        self.execution = None
        if following:
            self._come_to_rest(execution, stepped=before != (navigation.level, navigation.level.last))
        self._report(execution)
        return execution

    def _come_to_rest(self, execution: Execution, *, stepped: bool) -> None:
        navigation, command = self._navigation, execution.command
        last = navigation.root.timeline[-1]
        has_just_failed = last.error is not None and last != execution.before
        if navigation.is_live(navigation.level) and not has_just_failed:
            navigation.enter_under_way(None if execution.reason == "breakpoint" else command.depth)
        if stepped and command.goal == "step":
            navigation.level.move(navigation.level.cursor, merged=navigation.slow_motion)

    def _report(self, execution: Execution) -> None:
        notices, timeline = self._notices, self._navigation.root.timeline
        if execution.notice:
            notices.say(*execution.notice)
        elif execution.interrupts:
            notices.clear()
        if timeline[-1].pruning != execution.before.pruning and notices.latest is None:
            setting = describe_pruning(timeline.recording.pruning(timeline[-1].pruning))
            notices.say(f"The code's pruning has changed, so the run goes on with {setting}, on a new branch.")
        if (stopped := execution.stopped) and stopped.reason == "no such step":
            self.instead = stopped.instead
            offer = Phrase("{} re-runs an earlier step.", Action.RERUN)
            if stopped.instead:
                offer = Phrase("{} goes on with {} instead.", Action.STEP, stopped.instead)
            notices.say(Phrase.join([stopped.message, offer]), "warning")
        self._signal_wanted = execution.reason == "done" and timeline.waiting_for() is not None
