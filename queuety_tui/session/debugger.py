"""The debugger as a plain object. It holds the parts together, and makes the changes that need several.

`navigation` is where the user is, `playback` moves them, and `link` talks to the worker. Commands return
at once. Whoever drives this calls `tick` while it is `busy`, and at each of the program's wake-ups.
They also show the prompts that it leaves in `notices`.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from queuety import RecordingError
from queuety.recording import Head, Lock, Recording
from queuety.records import Pruning
from queuety_tui.common.jobs import run_slice
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Action, Refusal
from queuety_tui.common.wording import Nouns, nouns_for
from queuety_tui.launch.protocol import Execute
from queuety_tui.session.breakpoint_list import BreakpointList
from queuety_tui.session.navigation import Navigation
from queuety_tui.session.notices import Notices, PlanNeeded, RerunPlanned, RestartNeeded
from queuety_tui.session.playback import Playback
from queuety_tui.session.program import Program
from queuety_tui.session.questions import Questions
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.session.worker_link import WorkerLink

if TYPE_CHECKING:
    from queuety_tui.session.code_changes import Changes


class Debugger:
    """Without a `program` it is read-only. A command that cannot be obeyed raises `QueuetyError`.

    Breakpoints are remembered for the workflow file `remember_for`. Nobody can press a key on a
    debugger that is not `attended`, as on a slide. With `trust`, expressions get the objects of a
    recording that has no `program` as themselves.
    """

    def __init__(
        self,
        recording: Recording,
        program: Program | None = None,
        *,
        remember_for: Path | None = None,
        attended: bool = True,
        trust: bool = False,
        masking: Masking | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.program = program
        self.attended = attended
        self.teaches_pruning = False  # A lesson shows what pruning is about, even in a run that has none.
        self.masking = masking or Masking()
        self.notices = Notices()
        self.breakpoints = BreakpointList(remember_for, self.notices)
        self.navigation = Navigation(recording)
        self.link = WorkerLink(program, self.navigation, self.notices)
        self.questions = Questions(program, self.masking, trust=trust)
        self.playback = Playback(self.navigation, self.link, self.breakpoints, self.questions, self.notices, clock)
        if trust:
            recording.check_trust(trust=True)
        # Where the cursor was when the analysis met a frame that it cannot read. It tries again once that moves.
        self._failed_at: tuple[StackLevel, int] | None = None
        self.masking.learn(recording)

    @property
    def recording(self) -> Recording:
        return self.navigation.recording

    @property
    def branch(self) -> int:
        return self.navigation.branch

    @property
    def root(self) -> StackLevel:
        return self.navigation.root

    @property
    def level(self) -> StackLevel:
        return self.navigation.level

    @property
    def nouns(self) -> Nouns:
        return nouns_for(self.root.spec)

    @property
    def shows_pruning(self) -> bool:
        """Whether the screen gives room to pruning, which it does where that is on."""
        return self.teaches_pruning or self.recording.pruning(self.level.record.pruning).is_on

    @property
    def busy(self) -> bool:
        return self.playback.moving or self._is_analysing

    @property
    def _is_analysing(self) -> bool:
        is_behind = self.level.behind or self.root.behind
        return is_behind and self._failed_at != (self.level, self.level.cursor)

    @property
    def changes(self) -> Changes | None:
        """Today's code, once `watch_code` has been called."""
        return self.playback.changes

    @property
    def changed_steps(self) -> frozenset[str]:
        """The steps of the level on show whose code differs from what ran."""
        return self.changes.changed_steps if self.changes else frozenset()

    def is_marked(self, number: int, step: str) -> bool:
        """Whether a step of the level on show has changed since it made that frame."""
        return self.changes is not None and self.changes.is_marked(number, step)

    def written_elsewhere(self) -> bool:
        """Whether another process owns this recording, so that more frames may come."""
        return self.program is None and self.recording.path is not None and Lock.is_held(self.recording.path)

    def tick(self) -> None:
        self.playback.tick()
        if self._is_analysing:
            try:
                run_slice(self.navigation.analyse())
            except RecordingError:
                self._failed_at = (self.level, self.level.cursor)
                raise

    def watch_code(self) -> Changes:
        """Begin to compare the user's files with the code that ran."""
        from queuety_tui.session.code_changes import Changes  # The first frame needs neither.
        from queuety_tui.session.script_marks import ScriptMarks

        kind = ScriptMarks if self.root.spec.is_script else Changes
        self.playback.changes = kind(self.navigation, self.link.require_program())
        return self.playback.changes

    def latest_changes(self) -> Changes | None:
        """Return `changes` with the files read afresh, since the watcher may not have reported the last save yet."""
        if self.changes:
            self.changes.read()
            self.changes.mark()
        return self.changes

    def open(self, recording: Recording) -> None:
        """Show another recording, at frame 0 of its newest branch."""
        self._leave_branch()
        self.navigation.open(recording)
        self.masking.learn(recording)

    def switch(self, branch: int, number: int | None = None) -> None:
        """Show another branch, at its end unless a frame is given."""
        self._leave_branch()
        self.navigation.show_branch(branch, number)

    def fork(
        self,
        at: int,
        *,
        assign: Mapping[str, Any] | None = None,
        delete: Collection[str] = (),
        pruning: Pruning | None = None,
    ) -> None:
        """Make a branch at a frame of the level on show, and go to its end. No step runs."""
        self.link.require_program()
        self.link.require_idle()
        self.recording.own()  # It was let go of if the run has been back to the script.
        depth = self.navigation.depth
        self.switch(self.navigation.fork(at, assign or {}, delete, pruning))
        self.navigation.enter_under_way(depth)

    def rerun(self, number: int, *, pdb: bool = False, profile: bool = False, reuse: bool = False) -> None:
        """Execute the step of that frame again, on a new branch. The next step, one past the last, needs none.

        It really runs, unless `reuse` leaves that to the user's plan.
        """
        level = self.level
        is_recorded = number <= level.last
        if is_recorded or not self.navigation.is_live(level):
            self.link.require_current_code("step", lambda: self.rerun(number, pdb=pdb, profile=profile, reuse=reuse))
            is_step = not is_recorded or level.timeline[number].is_step
            at = number - 1 if is_step else number
            # A pruning setting that was chosen later on this branch still holds, as it does for `--from`.
            latest = level.timeline.at(level.last).pruning
            self.fork(at, pruning=latest if latest != level.timeline.at(at).pruning else None)
        self.level.move(self.level.last)
        from_change = reuse and self.changes is not None and self.changes.redefined
        self.playback.execute(Execute("step", pdb=pdb, profile=profile, reuses=reuse, from_change=from_change))

    def leave_to_run_again(self) -> int:
        """Go out to the script's own statement that holds the cursor, and return its frame's number.

        A statement that is under way has no frame to go back from, so it gets a new branch at once.
        """
        self.link.require_idle()
        number = min(self.navigation.levels[1].within, self.root.last + 1)
        self.navigation.jump([self.root], number)
        if number > self.root.last and not self.root.record.error:
            self.fork(self.root.last)
        return number

    def rerun_changed(self) -> None:
        """Execute again, on a new branch, from the first step whose code has changed since it ran."""
        program = self.link.require_program()
        program.check_saved_files()
        self.root.timeline.index_to(self.root.last + 1)
        changes = self.latest_changes()
        if changes and changes.first_stale is None and not changes.redefined:
            if refusal := program.last_swap.refusal:
                raise RestartNeeded(refusal)
            raise Refusal(
                "No {} that has run has changed since. {} runs the next one, and {} the selected one again.",
                self.nouns.step,
                Action.STEP,
                Action.RERUN,
            )
        if self.root.spec.is_script or changes is None or changes.first_stale is None:
            # Only the worker knows what is alive in a script, and where a workflow's new step stands.
            self.navigation.jump([self.root], self.root.last)
            self.playback.execute(Execute("step", from_change=True))
            return
        self.link.require_idle()
        old = self.branch
        number = changes.go_to_stale()
        name = self.level.timeline[min(number, self.level.last)].name

        def rerun() -> None:
            self.rerun(number, reuse=True)
            if self.notices.latest is None:
                is_reused = any(path[-1] == name for path in self.playback.reuse.active(self.recording))
                self.link.name_new_branch(old, name, is_reused=is_reused)

        def plan_then(go: Callable[[], None]) -> None:
            if not self.playback.ask_for_plan(self.navigation.levels, number - 1, go):
                go()

        def plan_then_restart() -> None:
            plan_then(lambda: self.restart(RestartNeeded("", "step", rerun), from_start=False))

        # A restart is agreed first, since the user may choose to run from the start. It waits for the plan.
        self.link.require_current_code("step", plan_then_restart)
        plan_then(rerun)

    def accept_plan(self, plan: PlanNeeded) -> None:
        """Reuse the steps that the user has marked in the plan, and carry out the command that was held back."""
        self.playback.reuse.take(plan.steps, self.root.timeline)
        plan.again()

    def accept_rerun(self, planned: RerunPlanned) -> None:
        """Let the run go back as its plan says."""
        self.playback.execute(replace(planned.command, agreed=planned.rerun))

    def settle_finished_work(self, held: Execute, *, keep: bool) -> None:
        """Repeat a command that stopped because a partly done step has changed, keeping its work or not."""
        if not keep:
            self.navigation.enter_under_way()
            self.fork(self.level.last)
            while self.navigation.depth > held.depth:
                self.navigation.leave()
        self.playback.execute(replace(held, enters=held.depth > self.navigation.depth, keep_finished=keep))

    def restart(self, needed: RestartNeeded, *, from_start: bool) -> None:
        """Start a new worker, and carry out the command that was held back for it."""
        self.link.require_program().check_can_restart()
        with self.link.restarting(from_start=from_start):
            if from_start:
                self.playback.reuse.suspend()
                self.navigation.jump([self.root], self.root.last)
            if needed.again and not from_start:
                needed.again()
            else:
                self.playback.execute(Execute(needed.goal))

    def send_signal(self, name: str, data: Any) -> None:
        """Give a waiting run its signal, and let the waiting step take it."""
        self.link.require_program()
        self.link.require_idle()
        self.recording.own()
        Head(self.recording, self.branch).send(name, data)
        self.playback.execute(Execute("step"))

    def cancel(self) -> None:
        self.link.require_idle()
        self.navigation.jump([self.root], self.root.last)
        self.playback.execute(Execute("cancel"))

    def _leave_branch(self) -> None:
        self.link.require_idle()
        self.playback.halt()
        self.link.offer(None)
