"""Runs a workflow file to its end in this process, for `run` and `check`."""

import shlex
from pathlib import Path
from typing import NamedTuple

from queuety import QueuetyError, Run, WorkflowFailed
from queuety.api import Dispatch
from queuety.recording import Head, Recording
from queuety.records import FrameRecord
from queuety.runtime import ChildRun, Printed, Runtime
from queuety_tui.cli.pipes import raise_if_unread
from queuety_tui.cli.progress import Progress
from queuety_tui.cli.report import Report, flush_script_output, say
from queuety_tui.cli.streams import masking_script_output, show_chunk
from queuety_tui.common.masking import MASKING
from queuety_tui.common.text import printable
from queuety_tui.launch.options import Launch, with_options
from queuety_tui.launch.script import WHICH_PYTHON, ForkEnded, define, run_script, user_traceback


class Outcome(NamedTuple):
    run: Run
    exit_status: int


class _CommandRuntime(Runtime):
    warns = False  # The findings say the same, once.
    no_wait = False
    shows_chunks = False

    def step_began(self, printed: Printed) -> None:
        if self.shows_chunks:
            printed.display = show_chunk

    def key_assigned(self, key: str, value: object) -> None:
        MASKING.learn_key(key, value)

    async def sleep(self, seconds: float, why: str) -> bool:
        return not self.no_wait and await super().sleep(seconds, why)


class _Execution:
    def __init__(self, launch: Launch, report: Report | None) -> None:
        self.launch = launch
        self.report = report
        self.run: Run | None = None
        self.refusal: Exception | None = None  # Our own error, which counts even if the script catches it.
        self.cancelled = False  # Whether the script cancelled the dispatch, as its own timeout does.
        self._reported = 0
        # Opened first, so that the script does not start if the recording is damaged or in use.
        self.resumed = Recording(launch.resume) if launch.resume else None
        if self.resumed:
            self.resumed.check_trust(trust=launch.trust)
            self.resumed.own()

    async def dispatch(self, call: Dispatch) -> Run:
        try:
            self.run = run = self._open(call)
            self.catch_up()
            progress = Progress(lambda: _doing(run), self.report.stream if self.report else None)
            with progress:

                def ended(record: FrameRecord) -> bool:
                    progress.restart()
                    self._tell(run, record)
                    return False

                await run.advance(ended, inside_loop=call.inside_loop)
        except WorkflowFailed:
            raise
        except (QueuetyError, OSError) as error:
            self.refusal = error
            raise
        except BaseException as error:
            from asyncio import CancelledError  # It is slow to import, and most runs never need it.

            self.cancelled = isinstance(error, CancelledError)
            raise
        return run

    def catch_up(self) -> None:
        """Report the frames that no step of ours made: the first, or those of the script's own `resume()`."""
        if self.run and self.report:
            for record in self.run.timeline.records(self._reported):
                self._tell(self.run, record)

    def _tell(self, run: Run, record: FrameRecord) -> None:
        if self.report:
            self._reported = record.number + 1
            if record.printed and not record.printed.endswith("\n"):
                print()  # The frame gets a line of its own.
            self.report.frame(run, record)

    def _open(self, call: Dispatch) -> Run:
        launch = self.launch
        runtime = _CommandRuntime()
        runtime.no_wait = launch.no_wait
        runtime.shows_chunks = self.report is not None
        definition = define(call.workflow, launch)
        if not self.resumed:
            record = launch.record or call.record
            if record is not None:
                definition.identify()
            run = launch.begin(definition, call.payload, runtime)
            if record is not None:
                run.recording.move_to(Path(record).absolute())
            return run
        newest = self.resumed.newest_branch()
        head = Head(self.resumed, newest)
        self._reported = head.length
        run = launch.reopen(definition, head, runtime)
        for remark in run.remarks:
            say(printable(remark), "yellow")
        if run.branch != newest:
            self._reported = self.resumed.branch(run.branch).at + 1
        if run.status in ("completed", "cancelled"):  # Nothing will run, so show where it ended.
            self._reported = min(self._reported, len(run.timeline) - 1)
        return run


def execute(launch: Launch, report: Report | None = None) -> Outcome:
    """Run the script, its workflow included, and say on standard error what went wrong."""
    execution = _Execution(launch, report)
    escaped: BaseException | None = None
    try:
        with masking_script_output():
            run_script(launch, execution.dispatch)
    except BaseException as error:
        if isinstance(error, ForkEnded) or (execution.run is None and execution.refusal is None):
            raise
        escaped = error
    if refusal := execution.refusal:
        raise with_options(refusal) if isinstance(refusal, QueuetyError) else refusal
    raise_if_unread(escaped.cause if isinstance(escaped, WorkflowFailed) else escaped)
    flush_script_output()
    execution.catch_up()
    assert execution.run
    MASKING.learn(execution.run.recording)
    return Outcome(execution.run, _conclude(launch, execution.run, escaped, cancelled=execution.cancelled))


def _conclude(launch: Launch, run: Run, escaped: BaseException | None, *, cancelled: bool) -> int:
    """Say how the run and its script ended, and return the exit status. `escaped` is what the script raised."""
    last = run.timeline[-1]
    status = 0
    again = _resume_command(launch, run)
    go_on = f" To go on: {again}" if again else ""
    # A run is left paused when the script catches the interrupt.
    if isinstance(escaped, KeyboardInterrupt) or (run.status == "paused" and escaped is None and not cancelled):
        say(f"\nInterrupted after frame #{last.number}.{go_on}")
        return 130
    if cancelled:
        say(f"{launch.file} cancelled its own dispatch_async() after frame #{last.number}, as a timeout does.{go_on}")
    if run.status == "failed" and last.error:
        parts = last.details.parts
        part = f", in {parts.failed}" if parts and parts.failed else ""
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
        when = "during" if run.status == "paused" else "after"
        say(f"{launch.file} failed {when} its dispatch():\n{user_traceback(escaped)}")
        status = 1
    if run.status == "waiting":
        signal = ("--signal", f"{run.waiting_for}={{}}")
        again = _resume_command(launch, run, *signal)
        how = f"To go on: {again}" if again else f"Add {shlex.join(signal)}, or --record PATH to go on later."
        say(printable(f"Waiting for the signal {run.waiting_for!r}. {how}"))
        return 3
    if cancelled:
        return status
    if run.status in ("failed", "cancelled"):
        return 1
    if run.status == "paused" and status == 0:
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
