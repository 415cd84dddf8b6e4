"""Runs a plain script to its end in this process, for `run` and `check`."""

from __future__ import annotations

import shlex
import sys
from contextlib import ExitStack
from typing import TYPE_CHECKING

from queuety import QueuetyError, Run
from queuety.recording import Head, Recording
from queuety.records import Pruning
from queuety.runtime import Rerun, effects_in_words, is_input_piped
from queuety.scripts import (
    Host,
    Script,
    ScriptChanges,
    ScriptRunner,
    begin_recording,
    branch_for,
    plan_rerun,
)
from queuety_tui.cli.progress import Progress
from queuety_tui.cli.sigterm import leave_sigterm_alone
from queuety_tui.cli.streams import flush_script_output, masking_script_output, raise_if_unread, say
from queuety_tui.common.masking import Masking
from queuety_tui.common.processes import note_memory
from queuety_tui.common.text import printable
from queuety_tui.launch.modules import become_main
from queuety_tui.launch.options import Launch, LoadError
from queuety_tui.launch.script import WHICH_PYTHON, ending_forks
from queuety_tui.launch.statements import frame_before, load_script, resumed_timeline

if TYPE_CHECKING:
    from queuety_tui.cli.report import Report

_INTERRUPTED = 130


class _Reporter(Host):
    """Gives each of the script's own frames a line."""

    def __init__(self, run: Run, report: Report | None, progress: Progress, reported: int) -> None:
        self._run = run
        self._report = report
        self._progress = progress
        self._reported = reported

    def frame_written(self, head: Head, depth: int) -> None:
        if depth == 0:
            self._progress.restart()
        if depth == 0 and self._report:
            self.catch_up()

    def catch_up(self) -> None:
        self._run.timeline.refresh()
        if self._report is None:
            return
        for record in self._run.timeline.records(self._reported):
            self._reported = record.number + 1
            if record.printed and not record.printed.endswith("\n"):
                self._report.line("")  # The frame gets a line of its own.
            self._report.frame(self._run, record)


def execute_script(launch: Launch, masking: Masking, report: Report | None, *, is_quiet: bool) -> tuple[Run, int]:
    """Return the run and the exit status. If it `is_quiet`, the script has the terminal as it would under `python`."""
    leave_sigterm_alone()
    source = launch.file.read_bytes()
    try:
        script = load_script(launch, source, launch.file)
    except LoadError as error:
        if not (is_quiet and isinstance(error.__cause__, SyntaxError)):
            raise
        sys.exit(_report_as_python(error.__cause__.with_traceback(None)))

    head, plan = _resume(launch, script, is_quiet=is_quiet) if launch.resume else (_begin(launch, script), None)
    run = Run(head.recording, head.branch)
    progress = Progress(lambda: f"#{head.length} {head.last.next or ''}", report.stream if report else None)
    reporter = _Reporter(run, report, progress, head.length - 1)
    reporter.catch_up()
    if plan and plan[1].has_nothing_to_run:
        return run, 0

    note_memory(head.recording)
    with ending_forks(), ExitStack() as around:
        if not is_quiet:  # Otherwise nothing is masked here, and whoever opens the recording searches it.
            masking.search(head.recording).note_from_now_on()
            around.enter_context(masking_script_output(masking))
            around.enter_context(progress)
        runner = ScriptRunner(become_main(launch, script.text.encode()), reporter)
        ending = runner.run(script, head, plan)
        if ending and head.recording.is_forked:
            raise ending
    head.recording.release()
    if runner.problem:
        raise_if_unread(runner.problem)
        say(f"queuety: {launch.title} ran on unrecorded after step #{head.length - 1}. {runner.problem}")
    if is_quiet:
        run.timeline.refresh()
        return run, _report_as_python(ending)
    raise_if_unread(ending)
    flush_script_output()
    reporter.catch_up()
    masking.learn(head.recording)
    return run, _conclude(launch, run, ending)


def _begin(launch: Launch, script: Script) -> Head:
    recording = Recording()
    if not launch.history:
        recording.keep_no_history()
    head = begin_recording(recording, script, launch.arguments, launch.adjust(Pruning()))
    if launch.record:
        recording.move_to(launch.record)
    return head


def _resume(launch: Launch, script: Script, *, is_quiet: bool) -> tuple[Head, tuple[ScriptChanges, Rerun]]:
    assert launch.resume
    recording = Recording(launch.resume)
    recording.allow_restoring(trust=launch.trust)
    recording.own()
    with recording.atomic():  # A refusal leaves no fork behind.
        timeline = resumed_timeline(recording, script, launch, forks_for_from=False)
        changes = ScriptChanges(timeline, script, launch.arguments, is_piped=is_input_piped())
        rerun = plan_rerun(changes, frame_before(changes, launch.instead))
        if rerun.unasked_effects:
            raise QueuetyError(_refusal(changes, rerun))
        if rerun.has_nothing_to_run:
            return Head(recording, timeline.branch), (changes, rerun)
        for sentence in () if is_quiet else rerun.explain() + effects_in_words(rerun.effects):
            say(printable(sentence), "yellow")
        return branch_for(changes, rerun), (changes, rerun)


def _refusal(changes: ScriptChanges, rerun: Rerun) -> str:
    earlier = rerun
    while earlier.unasked_effects:  # Going on from there may in turn need an earlier step.
        first = earlier.unasked_effects[0]
        earlier = plan_rerun(changes, first.number - 1)
    return rerun.refusal(f"--from line:{first.line}")


def _report_as_python(ending: BaseException | None) -> int:
    """Say what `python` would of the error that ended a script, and return its exit status."""
    if ending is None:
        return 0
    if not isinstance(ending, SystemExit):
        sys.excepthook(type(ending), ending, ending.__traceback__)
        return _INTERRUPTED if isinstance(ending, KeyboardInterrupt) else 1
    if isinstance(ending.code, int | None):
        return ending.code or 0
    print(ending.code, file=sys.stderr)
    return 1


def _conclude(launch: Launch, run: Run, ending: BaseException | None) -> int:
    last = run.timeline[-1]
    line = run.frames[-1].line
    if last.error and not isinstance(ending, SystemExit):
        how = "was interrupted" if isinstance(ending, KeyboardInterrupt) else "failed"
        say(f"Line {line} (#{last.number}) {how}:", "red")
    status = _report_as_python(ending)
    if isinstance(ending, ModuleNotFoundError):
        say(WHICH_PYTHON)
    if last.error and run.recording.path and not isinstance(ending, SystemExit):
        arguments = ("--", *launch.arguments) if launch.arguments else ()
        command = shlex.join(["queuety", "run", *launch.target, "--resume", str(run.recording.path), *arguments])
        say(printable(f"To go on from there: {command}"))
    return status
