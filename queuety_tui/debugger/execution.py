"""One command to the worker, from when it is sent until the worker is idle or gone."""

from __future__ import annotations

import signal
import time
from typing import Literal, NamedTuple

from queuety import QueuetyError
from queuety.head import Head
from queuety.recording import Recording
from queuety.records import Failure
from queuety_tui.debugger.program import Program, ending
from queuety_tui.worker.protocol import Ending, Event, Execute, Exited, Request, Sleeping, Stopped, Terminal

Tone = Literal["plain", "good", "warning", "error"]


class Notice(NamedTuple):
    """Something to tell the user, until their next command."""

    text: str
    tone: Tone = "plain"


class Execution:
    def __init__(self, program: Program, command: Execute, recording: Recording) -> None:
        self.command = command
        self.newest_branch = recording.newest_branch()  # A changed pruning setting makes the worker fork.
        self.before = recording.entry(command.branch, recording.length(command.branch) - 1)
        self.step_began = time.monotonic()
        self.sleep: tuple[float, str] | None = None  # When a delay or a backoff ends, and which it is.
        self.pausing = False
        self.interrupts = 0
        self.wants_terminal = False
        self.ended = False
        self.stopped: Stopped | None = None
        self.notice: Notice | None = None
        self._program = program
        self._recording = recording
        program.execute(command)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.step_began

    def in_the_way(self) -> QueuetyError:
        """The refusal of a command that must wait for this one."""
        how = "z skips its wait, and " if self.sleep else "" if self.pausing else "p pauses after it, and "
        return QueuetyError(f"A step is running. {how}Ctrl-C interrupts it.")

    def poll(self, timeout: float = 0) -> None:
        """Take the worker's events, waiting up to `timeout` for the first."""
        while not self.ended and not self.wants_terminal and (event := self._program.next_event(timeout)):
            self._take(event)
            timeout = 0

    def pause(self) -> None:
        self.pausing = True
        self._program.worker.send(Request("pause"))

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

    def _take(self, event: Event) -> None:
        match event:
            case Sleeping(seconds, why):
                self.sleep = (time.monotonic() + seconds, why) if seconds else None
            case Terminal(wanted):
                self.wants_terminal = wanted
            case Stopped(reason, message):
                self.ended, self.stopped = True, event
                self.notice = Notice(message, "warning" if reason == "breakpoint" else "error") if message else None
            case Ending(problem):
                self.ended = True
                if problem or self.command.goal == "finish":
                    self.notice = Notice(problem, "error") if problem else Notice("The script has finished.", "good")
            case Exited():
                self.ended = True
                self._died(event)

    def _died(self, exited: Exited) -> None:
        how = "was killed" if self.interrupts > 1 else ending(exited.status)
        lost = "Its in-memory objects are lost, and the next step starts a new one. Every earlier frame is safe."
        self.notice = Notice(f"The worker {how}. {lost}", "error")
        if self._program.ready and self.command.goal in ("step", "continue"):
            newest = self._recording.newest_branch()
            head = Head(self._recording, self.command.branch if newest == self.newest_branch else newest)
            failure = Failure("Interrupted" if self.interrupts > 1 else "Crash", f"the worker {how}")
            head.fail(failure, self._program.worker.printed(head.length) + exited.last_words, self.seconds)
