"""One command to the worker, from when it is sent until the worker is idle or gone."""

from __future__ import annotations

import signal
import time

from queuety.recording import Head, Recording
from queuety.records import Failure
from queuety.secrets import environment_secrets
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.launch.protocol import (
    Ending,
    Execute,
    Exited,
    NextDispatch,
    Ready,
    Release,
    Request,
    Returning,
    Sleeping,
    Stopped,
    Terminal,
    WorkerEvent,
)
from queuety_tui.session.notices import Notice, StepRunning
from queuety_tui.session.program import Program, ending


class Execution:
    def __init__(self, program: Program, command: Execute, recording: Recording, *, restart: bool) -> None:
        self.command = command
        self.restarts = restart
        self.newest_branch = recording.newest_branch()  # A changed pruning setting makes the worker fork.
        self.before = recording.record(command.branch, recording.length(command.branch) - 1)
        self.step_began = time.monotonic()
        self.sleep: tuple[float, str] | None = None  # When a delay or a backoff ends, and which it is.
        self.pausing = False
        self.interrupts = 0
        self.wants_terminal = False
        self.ended = False
        self.reached_dispatch = False  # Whether the script, once let go, has come to its next dispatch or resume.
        self.stopped: Stopped | None = None
        self.notice: Notice | None = None
        self._program = program
        self._recording = recording
        program.execute(command, restart=restart)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.step_began

    @property
    def reason(self) -> str | None:
        """Why the worker stopped. None means that it has not, or that it is gone."""
        return self.stopped.reason if self.stopped else None

    def in_the_way(self) -> StepRunning:
        """The refusal of a command that must wait for this one."""
        gentler = Phrase()
        if self.sleep:
            gentler = Phrase("{} skips its wait, and ", Action.SKIP_WAIT)
        elif not self.pausing:
            gentler = Phrase("{} pauses after it, and ", Action.PAUSE)
        return StepRunning("A step is running. {}{} interrupts it.", gentler, Action.INTERRUPT)

    def poll(self, timeout: float = 0) -> None:
        """Take the worker's events, waiting up to `timeout` for the first."""
        while not self.ended and not self.wants_terminal and (event := self._program.next_event(timeout)):
            self._take(event)
            timeout = 0

    def pause(self) -> None:
        self.pausing = True
        self._program.send(Request("pause"))

    def skip(self) -> None:
        self._program.worker.send(Request("skip"))

    def interrupt(self) -> None:
        """The first time, raise `KeyboardInterrupt` in the step. The second, kill the worker."""
        self.interrupts += 1
        self.pause()
        self._program.worker.signal(signal.SIGINT if self.interrupts == 1 else signal.SIGKILL)

    def lend_terminal(self, *, possible: bool) -> None:
        self.wants_terminal = False
        if possible:
            self._program.lend_terminal()
        else:
            self._program.worker.send(Request("terminal refused"))

    def _take(self, event: WorkerEvent) -> None:
        match event:
            case Sleeping(seconds, why):
                self.sleep = (time.monotonic() + seconds, why) if seconds else None
            case Terminal(wanted):
                self.wants_terminal = wanted
            case Stopped(reason, message):
                self.ended = True
                self.stopped = event
                if message:
                    self.notice = Notice(Phrase.of(message), "warning" if reason == "breakpoint" else "error")
            case Ending(problem):
                self.ended = True
                if problem:
                    self.notice = Notice(Phrase.of(problem), "error")
                elif self.command.goal == "finish":
                    self.notice = Notice(Phrase("The script has finished."), "good")
            case Ready(warning=warning) if warning:
                self.notice = Notice(Phrase.of(warning), "warning")
            case Returning():
                self._recording.release()
                self._program.worker.send(Release())
            case NextDispatch():
                self.ended = self.reached_dispatch = True
            case Exited():
                self.ended = True
                self._died(event)

    def _died(self, exited: Exited) -> None:
        how = "was killed" if self.interrupts > 1 else ending(exited.status)
        lost = "Its in-memory objects are lost, and the next step offers a restart. Every finished step is safe."
        self.notice = Notice(Phrase("The worker {}. {}", how, lost), "error")
        if self._program.ready and self.command.goal in ("step", "continue"):
            newest = self._recording.newest_branch()
            head = Head(self._recording, self.command.branch if newest == self.newest_branch else newest)
            failure = Failure("Interrupted" if self.interrupts > 1 else "Crash", f"the worker {how}")
            printed = self._program.worker.printed(head.length) + environment_secrets().mask(exited.last_words)
            head.write_interruption(failure, printed, self.seconds)
