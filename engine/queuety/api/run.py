"""A run: one branch of a recording and, unless it is read-only, the runner that extends it."""

from __future__ import annotations

import os
import pickle
import sys
import weakref
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from queuety import values, words
from queuety.api.frames import Frame, Frames, explaining
from queuety.errors import QueuetyError
from queuety.pruning import check_pruning
from queuety.recording import Head, NotARecording, Recording, Timeline, decode_state, fork, reserved_keys
from queuety.records import Details, FrameRecord, Pruning, Status, StepPath, Waiting, Window
from queuety.runtime import (
    Definition,
    Reopening,
    Rerun,
    Runner,
    Runtime,
    Scope,
    Suspended,
    check_name,
    check_reusable,
    drive,
)

T = TypeVar("T")

if TYPE_CHECKING:  # Analysis is imported when it is first used, which most runs never do.
    from queuety.analysis import Advice, Finding

PathLike = str | os.PathLike[str]


class ProcessHook(Generic[T]):
    """A callback that holds only in the process that set it, so that a forked child runs in the ordinary way."""

    def __init__(self) -> None:
        self._by_process: dict[int, T] = {}

    def get(self) -> T | None:
        return self._by_process.get(os.getpid())

    @contextmanager
    def set_to(self, callback: T) -> Iterator[None]:
        process = os.getpid()
        self._by_process[process] = callback
        try:
            yield
        finally:
            del self._by_process[process]


class WorkflowFailed(QueuetyError):
    """A step failed for good. `run` can try it again, and `cause` is what the step raised."""

    def __init__(self, message: str, run: Run | None, cause: BaseException) -> None:
        super().__init__(message)
        self._run = run
        self.cause = cause

    @property
    def run(self) -> Run:
        if self._run is None:
            raise AttributeError("The run stayed in the process that ran it. Record it, and reopen the recording here.")
        return self._run

    def __reduce__(self) -> tuple[Any, ...]:
        """A process pool sends the error to its caller. A run cannot travel, and nor can some causes."""
        try:
            cause = pickle.loads(pickle.dumps(self.cause))
        except Exception:
            cause = RuntimeError(f"{type(self.cause).__name__}: {self.cause}")
        return WorkflowFailed, (str(self), None, cause)


class _Default(Enum):
    INHERIT = "inherit"


# The paused and running runs on each recording. While there is one, this process owns the file.
_holders: weakref.WeakKeyDictionary[Recording, weakref.WeakSet[Run]] = weakref.WeakKeyDictionary()

resume_hook: ProcessHook[Callable[[Run, bool], Coroutine[Any, Any, object]]] = ProcessHook()
_watcher: ProcessHook[Callable[[Run], None]] = ProcessHook()
_around_steps: ProcessHook[Callable[[Recording], AbstractContextManager[None]]] = ProcessHook()


def watching_runs(watcher: Callable[[Run], None]) -> AbstractContextManager[None]:
    """Give the watcher each run that this process starts, reopens or forks. This is how `queuety check` sees them."""
    return _watcher.set_to(watcher)


def watching_steps(around: Callable[[Recording], AbstractContextManager[None]]) -> AbstractContextManager[None]:
    """Have each run of this process execute its steps inside `around(recording)`."""
    return _around_steps.set_to(around)


class Run:
    """Made by `Workflow.dispatch`, `start` or `reopen`, by `Run.fork` and by `queuety.load`."""

    def __init__(self, recording: Recording, branch: int, runner: Runner | None = None) -> None:
        self.recording = recording
        self.branch = branch
        self.runner = runner
        self.remarks: list[str] = []  # What reopening it found that the user should know.
        self._busy = False
        self._unstarted = False  # A new fork, which is paused even if it shares the workflow's end.
        self._cancelled = self.timeline.cancellation() is not None
        if runner:
            _holders.setdefault(recording, weakref.WeakSet()).add(self)
            if watcher := _watcher.get():
                watcher(self)

    @classmethod
    def begin(
        cls,
        definition: Definition,
        payload: Mapping[str, Any] | None,
        runtime: Runtime,
        record: PathLike | None = None,
        pruning: Pruning | None = None,
        *,
        history: bool = True,
        details: Details | None = None,
    ) -> Run:
        """A new run, paused at frame 0."""
        if not isinstance(history, bool):
            raise TypeError(f"history must be True or False, not {history!r}.")
        if record is not None:
            definition.identify()
        recording = Recording()
        if not history:
            recording.keep_no_history(in_memory=record is None)
        stored = {key: recording.values.put(new) for key, new in values.encode_input(payload, "The payload").items()}
        head = Head.begin(recording, definition.spec, pruning or definition.settings.pruning, stored, details=details)
        run = cls(recording, head.branch, Runner(definition, Scope(head, runtime)))
        if record is not None:
            recording.move_to(Path(record))
        return run

    @classmethod
    def reopen(
        cls,
        definition: Definition,
        head: Head,
        runtime: Runtime,
        *,
        assign: Mapping[str, Any] | None = None,
        adjust: Callable[[Pruning], Pruning] = lambda pruning: pruning,
        instead: str | None = None,
        keep_finished: bool = False,
        reuse: Iterable[StepPath] = (),
        extend_fork: bool = False,
        trust: bool = False,
        check_plan: Callable[[Rerun], None] | None = None,
    ) -> Run:
        """A recorded branch with today's code. New values, another setting or a step to go back to fork it first.

        The run keeps its recorded pruning setting. Any change that the code's setting has had since is applied
        to that, and then `adjust` is.
        """
        head.recording.allow_restoring(trust=trust)
        definition.identify()
        runtime.reuse = frozenset(reuse)
        for path in runtime.reuse:
            check_reusable(head.recording, definition, path)
        reopening = Reopening(assign, adjust, instead, keep_finished, extend_fork, check_plan)
        head = reopening.head_for(definition, head)
        run = cls(head.recording, head.branch, Runner(definition, Scope(head, runtime), instead=reopening.instead))
        runtime.must_run = instead
        run.remarks = reopening.remarks
        return run

    # Reading

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.recording, self.branch)

    @property
    def timeline(self) -> Timeline:
        if self.runner and len(self._timeline) != self.runner.head.length:
            self._timeline.refresh()
        return self._timeline

    @property
    def name(self) -> str:
        return self.recording.spec(self.timeline[-1].spec).name

    @property
    def status(self) -> Status:
        if self._busy:
            return "running"
        status = self.timeline.status()
        # Today's code may have steps after the last recorded one.
        goes_on = self._unstarted or (self.runner and not self.runner.done)
        return "paused" if status == "completed" and goes_on else status

    @property
    def waiting_for(self) -> str | None:
        """The name of the signal that a waiting run needs."""
        return self.timeline.waiting_for()

    @property
    def frames(self) -> Frames:
        return Frames(self.timeline)

    @property
    def data(self) -> dict[str, Any]:
        """The state without the engine's keys, as a fresh dict. Indexing it with a pruned key says why that went."""
        if self.runner is None:
            return self.frames[-1].data
        head = self.runner.head
        return explaining(decode_state(self.recording.values, head.state.live_keys), self.timeline, head.last)

    @property
    def state(self) -> dict[str, Any]:
        if self.runner is None:
            return self.frames[-1].state
        head = self.runner.head
        state = self.data
        state.update(reserved_keys(self.recording, head.last, head.state.live_keys, head.state.payload))
        return state

    @property
    def findings(self) -> list[Finding]:
        from queuety.analysis import DataFindings, step_findings

        about_data = DataFindings(self.timeline)
        about_data.advance(len(self.timeline))
        return sorted([*step_findings(self.timeline), *about_data.all], key=lambda finding: finding.frame)

    @property
    def advice(self) -> Advice | None:
        from queuety.analysis import advise

        return advise(self.timeline)

    def __repr__(self) -> str:
        return f"<Run {self.name!r} {self.status} at frame {len(self.timeline) - 1}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A run cannot be pickled or copied. Use its data, or the path of its recording.")

    def _repr_html_(self) -> str:
        from queuety.api.notebook import run_as_html

        return run_as_html(self.timeline, f"{self.name}: {self.status}", self.findings)

    # Running

    def step(self) -> Frame | None:
        """Execute one step and return its frame. None means that the run has ended or is waiting."""
        return self._frame(drive(self.advance(lambda record: True)))

    def resume(self) -> Run:
        """Run until the workflow ends or waits."""
        drive(self._resume(inside_loop=False))
        return self

    def cancel(self) -> Run:
        """End the run: undo its completed steps in reverse, then call `on_cancel`. A completed run is left alone."""
        drive(self.end())
        return self

    async def step_async(self) -> Frame | None:
        return self._frame(await self.advance(lambda record: True, inside_loop=True))

    async def resume_async(self) -> Run:
        await self._resume(inside_loop=True)
        return self

    async def cancel_async(self) -> Run:
        await self.end(inside_loop=True)
        return self

    def signal(self, name: str, data: Any = None) -> Run:
        """Send a signal. It is kept until a step waits for it, and the run does not move."""
        name = check_name(name, "A signal's name")
        with self._owning() as runner:
            if self._cancelled or runner.done:
                raise QueuetyError(f"The run has ended, so no step will take the signal {name!r}. Start a new run.")
            awaited = runner.definition.spec.signals()
            if name not in awaited:
                names = words.listing([repr(each) for each in awaited]) or "none"
                raise QueuetyError(f"No step waits for the signal {name!r}. The workflow waits for {names}.")
            runner.head.send(name, data)
        return self

    def fork(
        self,
        at: int,
        *,
        set: Mapping[str, Any] | None = None,
        delete: Iterable[str] = (),
        prune: Window | _Default = _Default.INHERIT,
        keep: Iterable[str] | _Default = _Default.INHERIT,
    ) -> Run:
        """A paused run on a new branch that shares frames 0 to `at`. No step runs."""
        if isinstance(at, bool) or not isinstance(at, int):
            raise TypeError(f"at must be a frame's number, not {at!r}.")
        if isinstance(delete, str):
            raise TypeError(f"delete must be a list of key names, such as [{delete!r}].")
        if not 0 <= at < len(self.timeline):
            raise ValueError(f"There is no frame {at} to fork at: the frames are 0 to {len(self.timeline) - 1}.")
        old = self.recording.pruning(self.timeline[at].pruning)
        pruning = check_pruning(
            old.chosen if prune is _Default.INHERIT else prune,
            old.keep if keep is _Default.INHERIT else keep,
            old.strict,
        )
        with self._owning() as runner:
            with self.recording.atomic():  # No branch is left behind if today's code cannot go on from there.
                head = fork(
                    self.recording, self.branch, at, assign=set, delete=list(delete), pruning=pruning, end=runner.head
                )
                forked = Runner(runner.definition, Scope(head, runner.runtime.for_fork()))
            run = Run(self.recording, head.branch, forked)
            run._unstarted = True
            run.settle()
            return run

    def use_runtime(self, runtime: Runtime) -> None:
        """Execute the remaining steps under another runtime. The step to go on with and those to reuse still hold."""
        with self._owning() as runner:
            if runtime is not runner.runtime:
                runtime.reuse = runner.runtime.reuse
                runtime.must_run = runner.runtime.must_run
                self.runner = Runner(runner.definition, Scope(runner.head, runtime), runner.next_step)

    def become(self, other: Run) -> None:
        """Stand where another run does. The debugger may have gone on with this one on another branch."""
        vars(self).update(vars(other), _timeline=other.timeline)

    def settle(self) -> None:
        """Release the file unless a run on it is paused. A run that has ended then needs no closing."""
        if self.runner and self.recording.locked:
            holders = _holders[self.recording]
            if self.status == "paused" and not self.runner.done:
                holders.add(self)
            else:
                holders.discard(self)
            if not holders:
                self.recording.release()

    async def advance(
        self, stop: Callable[[FrameRecord], bool] | None = None, *, inside_loop: bool = False
    ) -> FrameRecord | None:
        """Execute steps until the run ends or waits, or `stop` accepts a frame. Returns the last frame."""
        record = None
        with self._executing(inside_loop) as runner:
            try:
                while not runner.done and not self._cancelled:
                    record = await runner.step()
                    if (stop and stop(record)) or runner.cause is not None:
                        break
            except Suspended as suspended:
                if suspended.signal is not None and suspended.signal != self.waiting_for:
                    step = runner.definition.steps[runner.index]
                    runner.head.add_event(Waiting(step.name, suspended.signal))
                record = None
            runner.finish_watching()
        if record and runner.cause is not None:
            message = f"Step {record.name} (#{record.number}) failed: {record.error}"
            raise WorkflowFailed(message, self, runner.cause) from runner.cause
        return record

    async def end(self, *, inside_loop: bool = False) -> None:
        """Cancel the run. Both `cancel` and `cancel_async` come here."""
        with self._executing(inside_loop) as runner:
            cancelled = self.timeline.cancellation()
            if runner.done or (cancelled and not cancelled.is_undoing):
                return
            self._cancelled = True
            await runner.cancel()
        for undo in self.timeline.undos():
            if undo.not_undone:
                print(undo.left_as_it_is, file=sys.stderr)
        if runner.cause is not None:
            failed = [undo.name for undo in self.timeline.undos() if undo.error]
            what = f"the undo of {words.listing(failed)}" if failed else "its cleanup handler"
            message = f"The run was cancelled, but {what} failed: {runner.cause!r}"
            raise WorkflowFailed(message, self, runner.cause) from runner.cause

    def _resume(self, *, inside_loop: bool) -> Coroutine[Any, Any, object]:
        hook = resume_hook.get()
        return hook(self, inside_loop) if hook else self.advance(inside_loop=inside_loop)

    def _frame(self, record: FrameRecord | None) -> Frame | None:
        return Frame(self.timeline, record) if record else None

    @contextmanager
    def _executing(self, inside_loop: bool) -> Iterator[Runner]:
        around = _around_steps.get() or nullcontext
        with self._owning() as runner, around(self.recording), runner.runtime.capturing():
            runner.runtime.inside_loop = inside_loop
            self._busy = True
            self._unstarted = False
            try:
                yield runner
            except BaseException:
                # An interrupt can land between a commit and the head's update. The recording is right.
                self.recording.rollback()
                self._reload(runner)
                raise
            finally:
                self._busy = False
            if runner.done or self._cancelled:
                runner.runtime.close()
                self.recording.values.shrink_caches()

    @contextmanager
    def _owning(self) -> Iterator[Runner]:
        """Own the file for the length of a change, and afterwards if the run is paused."""
        if self.runner is None:
            raise QueuetyError("A loaded run is read-only. To go on with a recording, use workflow.reopen(path).")
        if self._busy:
            raise QueuetyError("This run is in the middle of a step. Wait for that step to end.")
        stale = not self.recording.writable  # Another owner may have recorded more since we let go.
        self.recording.own()
        _holders[self.recording].add(self)
        try:
            if stale:
                self._reload(self.runner)
            yield self.runner
        finally:
            self.settle()

    def _reload(self, runner: Runner) -> None:
        self.runner = runner.reloaded()
        self._cancelled = self.timeline.cancellation() is not None


def load(path: PathLike, progress: Callable[[float], None] | None = None, *, trust: bool = False) -> Run:
    """Open a recording or a Queuety export as a read-only run, on its newest branch.

    No code runs: any object but a data type, an array or a table is given as an inert `Opaque`.
    With `trust`, those are restored too, which runs whatever code the recording names.
    `progress` is called with the fraction done while an export is read.
    """
    try:
        recording = Recording(Path(path))
    except NotARecording:
        from queuety.importers import read_export

        recording = read_export(Path(path), progress)
    if trust:
        recording.allow_restoring(trust=True)
    return Run(recording, recording.newest_branch())
