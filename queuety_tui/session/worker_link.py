"""The debugger's link to its worker: sending a command, and taking in what that records."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from queuety.pruning import describe_pruning
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.common.wording import branch_name
from queuety_tui.launch.protocol import Ending, Execute, Goal
from queuety_tui.session.execution import Execution
from queuety_tui.session.navigation import Navigation
from queuety_tui.session.notices import (
    FinishedWorkChanged,
    Notices,
    ProfileReady,
    RerunPlanned,
    RestartNeeded,
    SignalNeeded,
)
from queuety_tui.session.program import Program
from queuety_tui.session.rerun_plan import steps_of
from queuety_tui.session.stack_level import StackLevel


class WorkerLink:
    """Without a `program` there is no worker, and every command is refused."""

    def __init__(self, program: Program | None, navigation: Navigation, notices: Notices) -> None:
        self.program = program
        self.execution: Execution | None = None
        self.script_finished = False
        self.asks_before_restart = True
        # Opens the script's next dispatch, given the command that let the last one go. The session sets it.
        self.open_next: Callable[[Execute], None] = lambda ended: None
        self.has_executed: set[Path] = set()  # The recordings in which a step was begun.
        self.instead: str | None = None  # The step on offer, where today's code lacks the recorded one.
        self._navigation = navigation
        self._notices = notices
        self._restart_agreed = False
        self._from_start = False  # It stands until a new worker has obeyed it, since the top level may fail.

    # What is going on

    @property
    def can_finish(self) -> bool:
        """Whether the script has lines after its `dispatch()` that are still to run."""
        return self.program is not None and self.program.dispatched and not self.script_finished

    @property
    def is_restarting(self) -> bool:
        """Whether the user has agreed to a restart, which the next command makes."""
        return self._restart_agreed

    def has_ended(self) -> bool:
        """Whether no step can follow. A completed run goes on if today's code may have more steps."""
        root = self._navigation.root
        status = root.timeline.status()
        if status != "completed":
            return status == "cancelled"
        if self.instead:
            return False
        if self.program is None:
            return True
        self.program.take_in_saves()
        return not (self.program.saved_files() or self.program.has_more(root.spec))

    def running_in(self, level: StackLevel) -> bool:
        """Whether the step after a level's last frame is being executed."""
        running = self.execution is not None and self.execution.command.goal in ("step", "continue")
        return running and self._navigation.is_live(level)

    def live_output(self) -> str:
        """What the running step has printed so far."""
        return self.require_program().worker.printed(self._navigation.root.last + 1)

    def script_output(self) -> str:
        return self.require_program().worker.script_output.text()

    def require_program(self) -> Program:
        if self.program is not None:
            return self.program
        origin = self._navigation.recording.origin
        if origin.engine:
            raise Refusal(
                "This run was exported from {}, so it is read-only. {} steps back.", origin.engine, Action.BACK
            )
        if origin.read_only:
            raise Refusal("This is a shared copy, so it is read-only. {} steps back.", Action.BACK)
        raise Refusal("A recording is read-only. To run on from it: queuety FILE.py --resume RECORDING")

    def require_idle(self) -> None:
        if self.execution:
            raise self.execution.in_the_way()

    def require_more_steps(self) -> None:
        self.require_program()
        if not self._from_start and self.has_ended():
            raise Refusal(
                "The run is {}. {} goes to its start, and {} runs a step again on a new branch.",
                self._navigation.root.timeline.status(),
                Action.START,
                Action.RERUN,
            )

    def require_current_code(self, goal: Goal, again: Callable[[], None]) -> bool:
        """Bring the worker up to date, and return whether that takes a restart.

        Raises `RestartNeeded` if it does, steps have run in this worker, and the user has not agreed.
        """
        program = self.require_program()
        self.require_idle()
        self.drop_idle_events()
        program.check_saved_files()
        if self._restart_agreed:
            return True
        reason = program.restart_reason()
        if reason:
            program.check_can_restart()
        if reason and program.has_run_steps and self.asks_before_restart:
            raise RestartNeeded(reason, goal, again)
        return reason is not None

    # Commands

    @contextmanager
    def restarting(self, *, from_start: bool) -> Iterator[None]:
        """The command that is started inside this goes to a new worker."""
        self._restart_agreed = True
        self._from_start = from_start
        try:
            yield
        finally:
            self._restart_agreed = False

    def offer(self, step: str | None) -> None:
        """Have the next command go on with this step, and not with the recorded one."""
        self.instead = step

    def start(self, command: Execute, *, restart: bool) -> None:
        program = self.require_program()
        navigation = self._navigation
        assert navigation.recording.path
        navigation.recording.own()  # It was let go of if the run has been back to the script.
        command = replace(
            command,
            recording=navigation.recording.path,
            branch=navigation.branch,
            depth=navigation.depth + command.enters,
            under_way=tuple(level.timeline.branch for level in navigation.under_way()),
            instead=self.instead,
            from_start=self._how_to_start() if restart else None,
        )
        self.execution = Execution(program, command, navigation.recording, restart=restart)
        self.instead = None
        if command.goal != "load":
            self.has_executed.add(command.recording)
        self.script_finished = command.goal == "finish"

    def _how_to_start(self) -> Literal["yes", "if the payload is new"] | None:
        """A run that has not begun takes the new script's payload, which may name a new temporary folder."""
        if self._from_start:
            return "yes"
        navigation = self._navigation
        program = self.require_program()
        is_fork = navigation.recording.branch(navigation.branch).parent is not None
        has_begun = is_fork or navigation.root.last > 0 or program.has_run_steps or program.launch.resume
        return None if has_begun else "if the payload is new"

    def drop_idle_events(self) -> None:
        while self.program and (event := self.program.next_event(0)):
            if isinstance(event, Ending) and event.problem:
                self._notices.say(event.problem, "error")

    def poll(self, timeout: float) -> Execution | None:
        """Take in what the worker has done, and move the cursor with it. Returns the execution if it has ended."""
        execution = self.execution
        navigation = self._navigation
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
        self._notices.worker_stopped()
        if execution.reached_dispatch:
            self.script_finished = False
            self.open_next(execution.command)
            return execution
        if execution.stopped:
            self._from_start = False
            self.script_finished = False
        if execution.reason == "abandoned":
            fork = navigation.recording.branch(navigation.branch)
            if fork.parent is not None and navigation.recording.drop_if_unused(fork.id):
                navigation.show_branch(fork.parent, min(fork.at + 1, navigation.recording.length(fork.parent) - 1))
            self._notices.say("You left pdb, so the step was not recorded.")
            return execution
        if following:
            self._come_to_rest(execution, stepped=before != (navigation.level, navigation.level.last))
        self._report(execution)
        return execution

    def name_new_branch(self, old: int, first: str, why: Sequence[str] = (), *, is_reused: bool = False) -> None:
        """Say that the branch on show runs the code again from a step."""
        does = "reuses the recorded" if is_reused else "runs today's"
        new = branch_name(self._navigation.branch).capitalize()
        said = Phrase(f"{{}} {does} {{}}; {{}} is kept.", new, first, branch_name(old))
        if self._navigation.root.timeline.status() == "completed":
            hint = Phrase("{} compares the two.", Action.BRANCHES)
        else:
            hint = Phrase("{} runs the rest, and {} then compares the two.", Action.CONTINUE, Action.BRANCHES)
        self._notices.say(Phrase.join([*why, said, hint]))

    def _come_to_rest(self, execution: Execution, *, stepped: bool) -> None:
        navigation = self._navigation
        command = execution.command
        last = navigation.root.timeline[-1]
        has_just_failed = last.error is not None and last != execution.before
        if navigation.is_live(navigation.level) and not has_just_failed:
            navigation.enter_under_way(None if execution.reason == "breakpoint" else command.depth)
        if stepped and command.goal == "step":
            navigation.level.move(navigation.level.cursor, merged=navigation.slow_motion)

    def _report(self, execution: Execution) -> None:
        notices = self._notices
        timeline = self._navigation.root.timeline
        if execution.notice:
            notices.say(*execution.notice)
        elif execution.interrupts:
            notices.clear()
        if (
            timeline[-1].pruning != execution.before.pruning
            and not execution.command.from_start
            and notices.latest is None
        ):
            setting = describe_pruning(timeline.recording.pruning(timeline[-1].pruning))
            notices.say(f"The code's pruning has changed, so the run goes on with {setting}, on a new branch.")
        rerun = execution.stopped.rerun if execution.stopped and execution.reason != "plan" else None
        if rerun and notices.latest is None:
            if timeline.branch != execution.command.branch:
                self.name_new_branch(execution.command.branch, rerun.place, rerun.explain() if rerun.again else ())
            elif rerun.explain():
                notices.say(" ".join(rerun.explain()))
        if execution.restarts and notices.latest is None:
            how = ", with its new payload" if execution.command.from_start else ", with the recorded state"
            notices.say(f"The script has restarted{'' if self._navigation.is_script else how}.")
        if (stopped := execution.stopped) and stopped.reason == "no such step":
            self.instead = stopped.instead
            offer = Phrase("{} re-runs an earlier step.", Action.RERUN)
            if stopped.instead:
                offer = Phrase("{} goes on with {} instead.", Action.STEP, stopped.instead)
            notices.say(Phrase.join([stopped.message, offer]), "warning")
        if execution.reason == "done" and timeline.waiting_for() is not None:
            notices.ask(SignalNeeded())
        elif stopped and execution.reason == "finished work":
            notices.clear()
            notices.ask(FinishedWorkChanged(execution.command, stopped))
        elif stopped and execution.reason == "restart":
            notices.clear()
            notices.ask(RestartNeeded(str(stopped.message), execution.command.goal))
        elif stopped and stopped.rerun and execution.reason == "plan":
            notices.ask(RerunPlanned(execution.command, stopped.rerun, steps_of(stopped.rerun, timeline)))
        elif stopped and stopped.profile is not None:
            notices.ask(ProfileReady(stopped.profile))
