"""Runs a workflow file to its end in this process, for `run` and `check`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from queuety import QueuetyError, RecordingError, Run, WorkflowFailed
from queuety.api import Dispatch
from queuety.errors import RecordingExists
from queuety.recording import Head, Recording
from queuety.records import FrameRecord
from queuety.runtime import ChildRun, CodeIndex, Printed, Runtime, StepWatcher, TopLevelFiles
from queuety_tui.cli.progress import Progress
from queuety_tui.cli.streams import flush_script_output, masking_script_output, raise_if_unread, say, show_chunk
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import printable
from queuety_tui.launch.options import Launch, LoadError, with_options
from queuety_tui.launch.script import WHICH_PYTHON, ForkEnded, define, identify, run_script, user_traceback

if TYPE_CHECKING:
    from queuety_tui.cli.report import Report


class Outcome(NamedTuple):
    run: Run
    exit_status: int


class _CommandRuntime(Runtime):
    warns = False  # The findings say the same, once.
    no_wait = False
    shows_chunks = False

    def __init__(self, masking: Masking) -> None:
        super().__init__()
        self._masking = masking

    def step_began(self, printed: Printed) -> None:
        if self.shows_chunks:
            printed.display = show_chunk

    def key_assigned(self, key: str, value: object) -> None:
        self._masking.learn_key(key, value)

    async def sleep(self, seconds: float, why: str) -> bool:
        return not self.no_wait and await super().sleep(seconds, why)


class _Execution:
    def __init__(self, launch: Launch, masking: Masking, report: Report | None) -> None:
        self.launch = launch
        self.report = report
        self._script = launch.file.absolute()  # Now, since the user's code may change the working folder.
        self.run: Run | None = None
        self.refusal: Exception | None = None  # Our own error, which counts even if the script catches it.
        self.cancelled = False  # Whether the script cancelled the dispatch, as its own timeout does.
        self.interrupted = False  # Whether Ctrl-C stopped the steps, even if the script then caught it.
        self.has_dispatched = False
        self._file: Path | None = None  # The real path of the run's recording.
        self._reopened: Path | None = None  # A recording that the script has reopened, and not yet resumed.
        self._runtime = _CommandRuntime(masking)
        self._runtime.no_wait = launch.no_wait
        self._runtime.shows_chunks = report is not None
        self._reported = 0
        # Opened first, so that the script does not start if the recording is damaged or in use.
        self.resumed = Recording(launch.resume) if launch.resume else None
        if self.resumed:
            self.resumed.check_trust(trust=launch.trust)
            self.resumed.own()
        self._top_level = TopLevelFiles()
        self._top_level.begin()

    async def dispatch(self, call: Dispatch) -> Run:
        self.cancelled = self.interrupted = False
        self._reopened = None
        self._top_level.is_paused = True
        try:
            self.run = run = self._take_up(call, call.run) if call.run else self._open(call)
            self.catch_up()
            progress = Progress(lambda: _doing(run), self.report.stream if self.report else None)
            with progress, _released_on_error(run):

                def ended(record: FrameRecord) -> bool:
                    progress.restart()
                    self._tell(run, record)
                    return False

                await run.advance(ended, inside_loop=call.inside_loop)
        except WorkflowFailed:
            raise
        except (QueuetyError, OSError) as error:
            if self.launch.record or not isinstance(error, RecordingExists):  # Its own path is the script's business.
                self.refusal = error
            raise
        except BaseException as error:
            from asyncio import CancelledError  # It is slow to import, and most runs never need it.

            self.cancelled = isinstance(error, CancelledError)
            self.interrupted = not self.cancelled
            raise
        return run

    def note_reopened(self, file: Path) -> None:
        if self.run is None or file == self._file:
            self._reopened = file

    def read_reopened(self) -> None:
        """Take in what the script did to a run that it reopened and did not resume: a signal, a step or a cancel."""
        if self._reopened:
            with suppress(RecordingError):  # The script may have deleted it.
                recording = Recording(self._reopened)
                run = Run(recording, recording.newest_branch())
                self._turn_to(run, self._reopened)
                self.run = run

    def catch_up(self) -> None:
        """Report the frames that no step of ours made: the first, or those of the script's own `step()`."""
        if self.run and self.report:
            for record in self.run.timeline.records(self._reported):
                self._tell(self.run, record)

    def _tell(self, run: Run, record: FrameRecord) -> None:
        if self.report:
            self._reported = record.number + 1
            if record.printed and not record.printed.endswith("\n"):
                print()  # The frame gets a line of its own.
            self.report.frame(run, record)

    def _take_up(self, call: Dispatch, run: Run) -> Run:
        """Go on with a run that the script resumes."""
        self._turn_to(run, None if call.record is None else Path(call.record))
        if run.runner and run.runner.runtime is not self._runtime:
            definition = run.runner.definition
            self._runtime.watcher = StepWatcher(definition.targets(), definition.spec.uses) if self._file else None
        run.use_runtime(self._runtime)
        return run

    def _turn_to(self, run: Run, file: Path | None) -> None:
        """On the branch that is being reported, the report goes on. On any other, it begins with the next frame."""
        if not (self.run and (self._file, self.run.branch) == (file, run.branch)):
            self._reported = len(run.timeline)
        self._file = file

    def _open(self, call: Dispatch) -> Run:
        launch = self.launch
        runtime = self._runtime
        runtime.reuse = frozenset()
        runtime.watcher = None  # Only a recorded run can be gone back in.
        definition = define(call.workflow, launch)
        if not self.resumed:
            record = launch.record or call.record
            if record is not None:
                identify(definition, CodeIndex(self._script, {}), self._top_level)
                runtime.watcher = StepWatcher(definition.targets(), definition.spec.uses)
            run = launch.begin(definition, call.payload, runtime, history=call.history)
            if record is not None:
                run.recording.move_to(Path(record).absolute())
            self._note_dispatch(run, reported=0)
            return run
        newest = self.resumed.newest_branch()
        head = Head(self.resumed, newest)
        reported = head.length
        identify(definition, CodeIndex(self._script, {}), self._top_level)
        runtime.watcher = StepWatcher(definition.targets(), definition.spec.uses)
        run = launch.reopen(definition, head, runtime, call.payload, goes_back=True)
        if run.runner:  # After a run that has ended, the rest of the script may read what its steps left.
            run.runner.restore_hidden_state()
        for remark in run.remarks:
            say(printable(remark), "yellow")
        if run.branch != newest:
            reported = self.resumed.branch(run.branch).at + 1
        if run.status in ("completed", "cancelled"):  # Nothing will run, so show where it ended.
            reported = min(reported, len(run.timeline) - 1)
        self._note_dispatch(run, reported)
        return run

    def _note_dispatch(self, run: Run, reported: int) -> None:
        self.has_dispatched = True
        self._file = run.recording.path.resolve() if run.recording.path else None
        self._reported = reported


@contextmanager
def _released_on_error(run: Run) -> Iterator[None]:
    """The command keeps the run for its report, which must not stop the script from reopening the recording."""
    try:
        yield
    except WorkflowFailed:
        raise
    except BaseException:
        run.recording.release()
        raise


def execute(launch: Launch, masking: Masking, report: Report | None = None, *, is_quiet: bool = False) -> Outcome:
    """Run the file, its workflow included, and say on standard error what went wrong."""
    if launch.is_script:
        from queuety_tui.cli.scripts import execute_script  # A workflow starts sooner without it.

        return Outcome(*execute_script(launch, masking, report, is_quiet=is_quiet))
    execution = _Execution(launch, masking, report)
    escaped: BaseException | None = None
    try:
        with masking_script_output(masking):
            run_script(launch, execution.dispatch, reopened=execution.note_reopened)
    except ForkEnded:
        raise
    except BaseException as error:
        escaped = error
    if refusal := execution.refusal:
        raise with_options(refusal) if isinstance(refusal, QueuetyError) else refusal
    execution.read_reopened()
    if execution.run is None:
        raise escaped or LoadError(f"{launch.file} has deleted the recording that it reopened, and ran no step of it.")
    raise_if_unread(escaped.cause if isinstance(escaped, WorkflowFailed) else escaped)
    flush_script_output()
    execution.catch_up()
    masking.learn(execution.run.recording)
    return Outcome(execution.run, _conclude(execution, execution.run, escaped))


def _conclude(execution: _Execution, run: Run, escaped: BaseException | None) -> int:
    """Say how the run and its script ended, and return the exit status. `escaped` is what the script raised."""
    launch = execution.launch
    cancelled = execution.cancelled
    interrupted = execution.interrupted and run.status == "paused"
    last = run.timeline[-1]
    status = 0
    again = _resume_command(launch, run) if execution.has_dispatched else None
    go_on = f" To go on: {again}" if again else ""
    if isinstance(escaped, KeyboardInterrupt) or (interrupted and escaped is None):
        say(f"\nInterrupted after step #{last.number}.{go_on}")
        return 130
    if cancelled:
        say(f"{launch.file} cancelled its own dispatch_async() after step #{last.number}, as a timeout does.{go_on}")
    if run.status == "failed" and last.error:
        part = f", in {last.details.failed_part}" if last.details.failed_part else ""
        say(printable(f"{last.name} (#{last.number}) failed{part}:"), "red")
        say(last.error.traceback or str(last.error))
        if last.error.type == "ModuleNotFoundError":
            say(WHICH_PYTHON)
    if isinstance(escaped, SystemExit):
        if isinstance(escaped.code, int):
            status = escaped.code
        elif escaped.code is not None:
            say(str(escaped.code))
            status = 1
    elif escaped and not (isinstance(escaped, WorkflowFailed) and getattr(escaped, "run", None) is run):
        when = "during" if run.status == "paused" and (interrupted or cancelled) else "after"
        call = "dispatch()" if execution.has_dispatched else "reopen()"
        say(f"{launch.file} failed {when} its {call}:\n{user_traceback(escaped)}")
        status = 1
    if run.status == "waiting":
        signal = ("--signal", f"{run.waiting_for}={{}}")
        again = _resume_command(launch, run, *signal)
        how = f"To go on: {again}" if again else f"Add {shlex.join(signal)}, or --record PATH to go on later."
        waiting = f"Waiting for the signal {run.waiting_for!r}."
        say(printable(f"{waiting} {how}" if execution.has_dispatched else waiting))
        return 3
    if cancelled:
        return status
    if run.status in ("failed", "cancelled"):
        return 1
    if interrupted and status == 0:
        return 130
    return status


def _resume_command(launch: Launch, run: Run, *options: str) -> str | None:
    if run.recording.path is None:
        return None
    arguments = ("--", *launch.arguments) if launch.arguments else ()
    return shlex.join(["queuety", "run", *launch.target, "--resume", str(run.recording.path), *options, *arguments])


def _doing(run: Run) -> str:
    """The step under way. Another thread asks this, and the run may reach its end at any moment."""
    assert run.runner
    names = []
    inner: ChildRun | None = run.runner
    while inner:
        names.append(inner.next_step)
        inner = inner.scope.child
    return f"#{run.runner.head.length} {' › '.join(filter(None, names))}"
