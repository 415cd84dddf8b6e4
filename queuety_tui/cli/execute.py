"""Runs a workflow file to its end in this process, for `run` and `check`."""

import shlex
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from queuety import NoSuchStep, QueuetyError, Run, Workflow, WorkflowFailed
from queuety.head import Head
from queuety.host import Host
from queuety.recording import Recording
from queuety.records import Entry
from queuety_tui.cli.progress import Progress
from queuety_tui.cli.report import say
from queuety_tui.script import Launch, define, run_script, user_traceback
from queuety_tui.text import printable


class Outcome(NamedTuple):
    run: Run
    exit_status: int


class _Host(Host):
    warns = False  # The findings say the same, once.
    no_wait = False

    async def sleep(self, seconds: float, why: str) -> bool:
        return not self.no_wait and await super().sleep(seconds, why)


class _Execution:
    def __init__(self, launch: Launch, on_frame: Callable[[Run, Entry], None] | None) -> None:
        self.launch = launch
        self.on_frame = on_frame or (lambda run, entry: None)
        self.run: Run | None = None
        self.refusal: Exception | None = None  # Ours, so it counts even if the script catches it.

    async def dispatch(self, workflow: Workflow, payload: Mapping[str, Any] | None, inside_loop: bool) -> Run:
        try:
            self.run = run = self._open(workflow, payload)
            with Progress(lambda: _doing(run)) as progress:

                def report(entry: Entry) -> bool:
                    progress.restart()
                    self.on_frame(run, entry)
                    return False

                await run.advance(report, inside_loop=inside_loop)
        except WorkflowFailed:
            raise
        except (QueuetyError, BrokenPipeError) as error:
            self.refusal = error
            raise
        return run

    def _open(self, workflow: Workflow, payload: Mapping[str, Any] | None) -> Run:
        launch, host = self.launch, _Host()
        host.no_wait = launch.no_wait
        definition = define(workflow, launch)
        if launch.resume:
            recording = Recording(launch.resume)
            recording.database.own()
            head = Head(recording, recording.newest_branch())
            known = head.length
            run = launch.carry_on(definition, head, host)
            if run.status in ("completed", "cancelled"):
                known = min(known, len(run.timeline) - 1)  # Nothing will run, so show where it ended.
        else:
            known, run = 0, launch.begin(definition, payload, host)
            if launch.record:
                run.recording.database.move_to(launch.record)
        for entry in run.timeline.entries(known):
            self.on_frame(run, entry)
        return run


def execute(launch: Launch, on_frame: Callable[[Run, Entry], None] | None = None) -> Outcome:
    """Run the script, its workflow included, and say on standard error what went wrong."""
    execution = _Execution(launch, on_frame)
    escaped: BaseException | None = None
    try:
        run_script(launch, execution.dispatch)
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        if execution.run is None and execution.refusal is None:
            raise
        escaped = error
    if isinstance(refusal := execution.refusal, NoSuchStep):
        raise QueuetyError(f"{refusal} Name the step to go on with: --from {shlex.quote(refusal.instead or 'STEP')}")
    if refusal:
        raise refusal
    assert execution.run
    return Outcome(execution.run, _conclude(launch, execution.run, escaped))


def _conclude(launch: Launch, run: Run, escaped: BaseException | None) -> int:
    sys.stdout.flush()
    again = run.recording.path and shlex.join(["queuety", "run", str(launch.file), "--resume", str(run.recording.path)])
    if isinstance(escaped, KeyboardInterrupt):
        say(f"\nInterrupted after frame #{len(run.timeline) - 1}." + (f" To go on: {again}" if again else ""))
        return 130
    if isinstance(escaped, BrokenPipeError):
        raise escaped
    last, status = run.timeline[-1], 0
    if run.status == "failed" and last.error:
        part = f", in {last.facts['failed_part']}" if "failed_part" in last.facts else ""
        say(printable(f"{last.name} (#{last.number}) failed{part}:"), "red")
        say(last.error.traceback or str(last.error))
    if isinstance(escaped, SystemExit):
        if not isinstance(escaped.code, int | None):
            say(str(escaped.code))
        status = escaped.code if isinstance(escaped.code, int) else int(escaped.code is not None)
    elif escaped and not (isinstance(escaped, WorkflowFailed) and escaped.run is run):
        say(f"{launch.file} failed after its dispatch():\n{user_traceback(escaped)}")
        status = 1
    if run.status == "waiting":
        signal = f"--signal {shlex.quote(f'{run.waiting_for}={{}}')}"
        how = f"To go on: {again} {signal}" if again else f"Add {signal}, or --record PATH to go on later."
        say(printable(f"Waiting for the signal {run.waiting_for!r}. {how}"))
        return 3
    return 1 if run.status in ("failed", "cancelled") else status


def _doing(run: Run) -> str:
    names = []
    runner = run.runner
    number = runner.head.length if runner else 0
    while runner and not runner.done:
        names.append(runner.definition.steps[runner.place].name)
        runner = runner.child
    return f"#{number} {' › '.join(names)}"
