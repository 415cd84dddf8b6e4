"""A workflow file and the worker that runs it. New code is a new worker."""

from __future__ import annotations

import os
import queue
import signal
import termios
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from queuety.records import WorkflowSpec
from queuety_tui.launch.options import Launch, LoadError
from queuety_tui.launch.protocol import (
    Ending,
    Execute,
    Exited,
    Load,
    PrintedOutput,
    Ready,
    Request,
    Terminal,
    WorkerEvent,
)
from queuety_tui.launch.script import syntax_error
from queuety_tui.session.process import Worker


class Program:
    """`terminal` is False where steps cannot be lent one."""

    def __init__(self, launch: Launch, recording: Path, *, terminal: bool) -> None:
        self.launch = launch
        self.wake: Callable[[], object] = lambda: None
        self.ready = False
        self.dispatched = False  # The script is inside its `dispatch()`, with the rest still to run.
        self.exited = False
        self._last_step = ""
        self._terminal = (os.dup(0), os.dup(1)) if terminal else None
        self._held: list[WorkerEvent] = []
        self.worker = self._start(recording, first=True)

    def wait_until_ready(self, echo: Callable[[bytes], None] | None = None, *, lend: bool = True) -> None:
        """Wait for the first worker. With `lend`, its top level may ask for input meanwhile."""
        while not self.ready:
            match self.next_event(None):
                case PrintedOutput(_, data) if echo:
                    echo(data)
                case Terminal(wanted=True) if lend:
                    self.lend_terminal()
                case Terminal(wanted=True):
                    self.worker.send(Request("terminal refused"))
                case Ending(problem):
                    raise LoadError(problem)
                case Exited(status, last_words):
                    raise LoadError(f"{self.launch.file} {ending(status)} before it dispatched.\n{last_words}".strip())

    def next_event(self, timeout: float | None) -> WorkerEvent | None:
        try:
            event = self._held.pop() if self._held else self.worker.events.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, Ready):
            self.ready, self.dispatched, self._last_step = True, event.dispatched, event.last_step
        elif isinstance(event, Ending | Exited):
            self.exited = True
        return event

    def saved_files(self) -> dict[str, bytes]:
        """The loaded files whose contents differ from what the worker runs. A missing one is empty."""
        saved = {}
        for file, loaded in self.worker.sources.items():
            today = b""
            with suppress(OSError):
                today = Path(file).read_bytes()
            if today != loaded:
                saved[file] = today
        return saved

    def check_saved_files(self) -> bool:
        """Whether any loaded file has been saved. Raises `LoadError` if one does not compile."""
        saved = self.saved_files()
        for file, source in saved.items():
            if error := syntax_error(file, source):
                raise LoadError(f"Nothing ran: {Path(file).name} has a syntax error on line {error.lineno}.")
        return bool(saved)

    def has_more(self, recorded: WorkflowSpec) -> bool:
        """Whether the worker's code ends with a step that a recorded definition lacks."""
        return self._last_step not in recorded.indexes

    def execute(self, command: Execute) -> None:
        """Send a command, to a new worker if the old one is gone or out of date."""
        if self.check_saved_files() or self.exited:
            self.worker.stop(busy=False)
            self.worker = self._start(command.recording, first=False)
        self.worker.forget_printed()
        self.worker.send(command)

    def lend_terminal(self) -> None:
        """Block until the worker gives the terminal back, or ends. The caller has let go of it."""
        with _lending(self.worker):
            self.worker.send(Request("terminal granted"))
            while not isinstance(event := self.worker.events.get(), Terminal):
                if isinstance(event, Exited):
                    self._held.append(event)
                    return

    def close(self, *, busy: bool) -> None:
        self.wake = lambda: None
        self.worker.stop(busy=busy)
        for descriptor in self._terminal or ():
            os.close(descriptor)
        self._terminal = None

    def _start(self, recording: Path, *, first: bool) -> Worker:
        self.ready = self.exited = False
        worker = Worker(self._terminal or (), lambda: self.wake())
        worker.send(Load(self.launch, recording, first, self._terminal))
        return worker


def ending(status: int) -> str:
    """How a process ended: `exited with status 3`, `was ended by SIGSEGV`."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by {signal.Signals(-status).name if -status in set(signal.Signals) else f'signal {-status}'}"


@contextmanager
def _lending(worker: Worker) -> Iterator[None]:
    """Forward Ctrl-C and Ctrl-\\ to the worker, ignore Ctrl-Z, and put the terminal's modes back after.

    The app's event loop is held up meanwhile, so SIGTERM must end the handoff before the loop can see it.
    """
    modes = termios.tcgetattr(0)
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: worker.signal(signal.SIGINT)),
        signal.SIGQUIT: signal.signal(signal.SIGQUIT, lambda *_: worker.signal(signal.SIGKILL)),
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: worker.signal(signal.SIGKILL)),
        signal.SIGTSTP: signal.signal(signal.SIGTSTP, signal.SIG_IGN),
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, modes)
