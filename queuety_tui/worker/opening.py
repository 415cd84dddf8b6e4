"""Opens the run that a command is about, in a recording whose lock the debugger holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from queuety import FinishedWorkChanged, Run
from queuety.recording import Head, Recording
from queuety.runtime import Definition, Runtime
from queuety_tui.launch.protocol import Execute, Load

_FRAMES_APART = 10_000
_KEPT = 8


class Milestones:
    """The older copies are thinned out, so that all of them take only a few times the memory of one."""

    def __init__(self) -> None:
        self._heads: list[Head] = []

    def note(self, head: Head) -> None:
        """Call this whenever the head has moved on by a frame."""
        if head.length % _FRAMES_APART == 0:
            self._heads = [kept for kept in self._heads if kept.recording is head.recording]
            if len(self._heads) == _KEPT:
                del self._heads[: _KEPT // 2 : 2]  # Every other one of the older half.
            self._heads.append(head.copy())

    def head(self, recording: Recording, branch: int) -> Head:
        """Return the head of a branch, replayed from the last milestone that it shares."""
        length = recording.length(branch)
        shared = [kept for kept in self._heads if _leads_to(kept, recording, branch, length)]
        head = max(shared, key=lambda kept: kept.length).copy() if shared else Head(recording, branch, 1)
        head.branch = branch
        while head.length < length:
            next_milestone = (head.length // _FRAMES_APART + 1) * _FRAMES_APART
            head.catch_up(min(length, next_milestone))
            self.note(head)
        return head


def _leads_to(head: Head, recording: Recording, branch: int, length: int) -> bool:
    if head.recording is not recording or head.length >= length:
        return False
    return recording.record(branch, head.length - 1).branch == head.last.branch


class Opener:
    def __init__(self, load: Load, runtime: Runtime, milestones: Milestones) -> None:
        self._milestones = milestones
        self._load = load
        self._runtime = runtime

    def first(self, definition: Definition, payload: Mapping[str, Any] | None) -> Run | None:
        """Begin a new run, or reopen the one that `--resume` names."""
        launch = self._load.launch
        if launch.resume:
            recording = borrow(self._load.recording, self._load)
            head = self._milestones.head(recording, recording.newest_branch())
            try:
                return launch.reopen(definition, head, self._runtime, payload, goes_back=False)
            except FinishedWorkChanged:
                if launch.changes_the_run:
                    raise
                recording.close()
                return None  # The first step meets the same question, which the debugger then asks.
        run = launch.begin(definition, payload, self._runtime)
        run.recording.move_to(self._load.recording, lock=False)
        return run

    def resumed(self, definition: Definition, own: Run, file: Path | None) -> Run:
        """Take over a run that the script resumes, in its own `file` if it has one."""
        assert own.runner
        if file is None:
            file = self._load.recording
            own.recording.move_to(file, lock=False)
        own.recording.release()  # The debugger takes the lock.
        recording = Recording(file)
        recording.allow_restoring(trust=True)  # The script has it open already.
        recording.borrow()
        head = self._milestones.head(recording, own.branch)
        instead = own.runner.next_step  # The script's `reopen()` has settled this, and what to keep.
        return Run.reopen(definition, head, self._runtime, instead=instead, keep_finished=True, extend_fork=True)

    def from_start(self, definition: Definition, payload: Mapping[str, Any] | None, command: Execute) -> Run:
        """Begin again on a new branch, unless the command lets a branch that has this very payload go on."""
        launch = self._load.launch
        recording = borrow(command.recording, self._load)
        if command.from_start != "yes" and launch.has_payload(Head(recording, command.branch), payload):
            return Run.reopen(definition, Head(recording, command.branch), self._runtime, extend_fork=True)
        return launch.begin_again(definition, payload, self._runtime, recording)

    def going_on(self, run: Run | None, definition: Definition, command: Execute) -> Run:
        """Return the run at the live end of the command's branch. That is `run` itself, if nothing has changed."""

        def reopen(head: Head) -> Run:
            keep = command.keep_finished or command.goal == "cancel"
            return Run.reopen(
                definition, head, self._runtime, instead=command.instead, keep_finished=keep, extend_fork=True
            )

        if run is None or run.recording.path != command.recording:
            recording = borrow(command.recording, self._load)
        else:
            recording = run.recording
            assert run.runner
            if run.branch == command.branch:
                is_current = run.runner.definition is definition and command.instead is None
                has_new_frames = run.runner.head.catch_up()
                if is_current and not has_new_frames:
                    return run
                return reopen(run.runner.head)
        return reopen(self._milestones.head(recording, command.branch))


def borrow(path: Path, load: Load) -> Recording:
    """Open a recording to write in it, under the debugger's lock."""
    is_ours = load.launch.resume is None and path == load.recording
    recording = Recording(path)
    recording.allow_restoring(trust=is_ours or load.launch.trust)
    recording.borrow()
    return recording
