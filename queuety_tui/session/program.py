"""A workflow file and the worker that runs it. Saved code is swapped into that worker where it can be."""

from __future__ import annotations

import os
import queue
import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from queuety.records import WorkflowSpec
from queuety_tui.common.jobs import Wakeup
from queuety_tui.common.phrases import Action, Refusal
from queuety_tui.launch.options import Launch, LoadError
from queuety_tui.launch.protocol import (
    Ending,
    Execute,
    Exited,
    Load,
    PrintedOutput,
    Ready,
    Request,
    Stopped,
    Swapped,
    Terminal,
    WorkerCommand,
    WorkerEvent,
)
from queuety_tui.launch.script import syntax_error
from queuety_tui.session.process import PipedInput, Worker


class Program:
    """`terminal` is False where steps cannot be lent one."""

    def __init__(self, launch: Launch, recording: Path, *, terminal: bool, piped: PipedInput | None = None) -> None:
        self.launch = launch
        self.wakeup = Wakeup()  # Sent whenever the worker has an event.
        self.ready = False
        self.dispatched = False  # The script is inside its `dispatch()`, with the rest still to run.
        self.own_record: Path | None = None  # Where the script itself asked for a recording.
        self.resumed: tuple[Path, int] | None = None  # The recording and branch, if the script is inside a `resume()`.
        self.can_restart = True  # False once starting again would have the script signal or resume a run twice.
        self.earlier: list[tuple[Path, int]] = []  # The recording and branch of each dispatch before this one.
        self.exited = False
        # Whether steps have run in this worker, so that a restart loses what they made. With --dispatch, some have.
        self.has_run_steps = launch.may_pass_over_dispatches
        self.last_swap = Swapped(None)
        self.commands_ended = 0
        self._own_records: set[Path] = set()
        self._busy = False
        self._runs_steps = False  # Whether the latest command runs steps.
        self._why_exited = ""
        self._offered: dict[str, bytes] = {}  # The saved files that `last_swap` is the answer to.
        self._queued: list[WorkerCommand] = []  # For the next worker, while the old one unwinds.
        self._last_step = ""
        self._script_as_run: bytes | None = None  # Its source when the latest command ended.
        self._terminal = (os.dup(0), os.dup(1)) if terminal else None
        self._piped = piped
        self._held: list[WorkerEvent] = []
        self.worker = self._new_worker()
        self.worker.send(self._load(recording, first=True))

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
            while self._queued:  # Only the old worker's end matters now.
                if isinstance(event, Exited):
                    self._start_next()
                event = self.worker.events.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(event, Ready):
            self.ready = True
            self.dispatched = event.dispatched
            self._last_step = event.last_step
            self.own_record = event.own_record
            self.resumed = event.resumed
            if event.own_record:
                self._own_records.add(event.own_record)
            self.has_run_steps |= self._runs_steps
        elif isinstance(event, Stopped):
            self.commands_ended += 1
            if event.reason != "plan":
                self._script_as_run = self.worker.sources.get(str(self.launch.file.absolute()))
            self._busy = False
        elif isinstance(event, Ending | Exited) and not self.exited:
            self.exited = True
            self._busy = False
            self._why_exited = "The script has ended."
            if isinstance(event, Exited):
                self._why_exited = f"The worker {ending(event.status)}."
        return event

    @property
    def has_script(self) -> bool:
        """Whether the worker is there, with the script's globals."""
        return self.ready and not self.exited

    @property
    def is_idle(self) -> bool:
        return self.ready and not self._busy and not self.exited

    @property
    def is_unwinding(self) -> bool:
        """Whether a restart is waiting for the old script's cleanup."""
        return bool(self._queued)

    def saved_files(self) -> dict[str, bytes]:
        """The loaded files whose contents differ from what the worker runs."""
        if self.is_unwinding:  # The next worker has yet to start, and will load every file as it is then.
            return {}
        saved = {}
        for file, loaded in self.worker.sources.items():
            with suppress(OSError):  # Without its file, the code that was loaded goes on.
                if (today := Path(file).read_bytes()) != loaded:
                    saved[file] = today
        return saved

    def take_in_saves(self) -> None:
        """Have an idle worker swap in what has been saved. No step runs. `last_swap` says how that went."""
        if not self.is_idle:
            return
        saved = self.saved_files()
        if not saved or any(syntax_error(file, source) for file, source in saved.items()):
            self._offered = {}
            self.last_swap = Swapped(None, self.last_swap.code_changed)
        elif saved != self._offered or self.last_swap.refusal is None:
            self._offered = saved
            self.last_swap = self.worker.swap(saved)

    def restart_reason(self) -> str | None:
        """Why only a new worker can run today's code, if that is so."""
        self.take_in_saves()
        return self._why_exited if self.exited else self.last_swap.refusal

    def check_can_restart(self) -> None:
        if not self.can_restart:
            later = ". For a later dispatch than the first, add --dispatch N, which runs those before it again."
            raise Refusal(
                "That needs a restart, in which {} would signal or resume a recorded run a second time. "
                "To go on with today's code, press {}, which prints the recording's path, and run: "
                "queuety {} --resume RECORDING{}",
                self.launch.title,
                Action.QUIT,
                shlex.join(self.launch.target),
                later if self.earlier else "",
            )

    def check_saved_files(self) -> None:
        """Raises `LoadError` if a saved file does not compile."""
        for file, source in self.saved_files().items():
            if error := syntax_error(file, source):
                fault = f"{Path(file).name} has a syntax error on line {error.lineno}." if error.lineno else error.msg
                raise LoadError(f"Nothing ran: {fault}")

    def has_more(self, recorded: WorkflowSpec) -> bool:
        """Whether the worker's code ends with a step that a recorded definition lacks, or is a script that may."""
        if recorded.is_script:
            return self.worker.sources.get(str(self.launch.file.absolute())) != self._script_as_run
        return self._last_step not in recorded.indexes

    def execute(self, command: Execute, *, restart: bool) -> None:
        """Send a command. With `restart` it goes to a new worker, once the old script has cleaned up."""
        self._busy = True
        self._runs_steps = command.goal != "load"
        self.worker.forget_printed()
        if restart:
            self.ready = self.exited = False
            self.has_run_steps = self.launch.may_pass_over_dispatches
            self.last_swap = Swapped(None)
            self._queued = [self._load(command.recording, first=False), command]
            self.worker.ask_to_quit(busy=False)
            if self.worker.wait(0):
                self._start_next()
        else:
            self.has_run_steps |= self._runs_steps
            self.worker.send(command)

    def open_next(self, ended: Execute, recording: Path, *, is_waiting: bool) -> None:
        """Have the worker open the script's next call, a new run in `recording`. Raises `LoadError` if it cannot.

        `is_waiting` is whether the run that has gone back to the script waits for a signal.
        """
        launch = self.launch
        self.launch = launch.for_later_dispatch()
        self._busy = False
        self.ready = False
        self.worker.send(self._load(recording, first=True))
        self.wait_until_ready(lend=False)
        if self.resumed and self.resumed[0] == ended.recording.resolve():
            self.launch = launch  # It is still the same run, so a restart takes it up from inside its `dispatch()`.
        else:
            self.earlier.append((ended.recording, ended.branch))
            self.can_restart &= not (is_waiting or self.resumed)

    def send(self, request: Request) -> None:
        if self._queued:
            self._queued.append(request)
        else:
            self.worker.send(request)

    def lend_terminal(self) -> None:
        """Block until the worker gives the terminal back, or ends. The caller has let go of it."""
        with _lending(self.worker):
            self.worker.send(Request("terminal granted"))
            event = None
            while not isinstance(event, Terminal | Exited):
                with suppress(queue.Empty):  # A Ctrl-C that comes just as a wait begins is handled only when it ends.
                    event = self.worker.events.get(timeout=0.1)
            if isinstance(event, Exited):
                self._held.append(event)

    def close(self, *, busy: bool, wait: Callable[[Worker], object]) -> None:
        """End the script. It is killed if it is still there when `wait` returns."""
        try:
            self.worker.ask_to_quit(busy=busy and not self._queued)
            wait(self.worker)
        finally:
            self.worker.close()
            for descriptor in self._terminal or ():
                os.close(descriptor)
            self._terminal = None

    def _start_next(self) -> None:
        self.worker.close()
        self._held.clear()
        self.worker = self._new_worker()
        for command in self._queued:
            self.worker.send(command)
        self._queued = []

    def _load(self, recording: Path, *, first: bool) -> Load:
        is_piped = self._piped is not None
        earlier = tuple(self.earlier)
        return Load(self.launch, recording, first, self._terminal, is_piped, earlier, frozenset(self._own_records))

    def _new_worker(self) -> Worker:
        return Worker(self._terminal or (), self._piped, self.wakeup.send)


def ending(status: int) -> str:
    """How a process ended: `exited with status 3`, `was ended by SIGSEGV`."""
    if status >= 0:
        return f"exited with status {status}"
    number = -status
    name = signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"
    return f"was ended by {name}"


@contextmanager
def _lending(worker: Worker) -> Iterator[None]:
    """Forward Ctrl-C and Ctrl-\\ to the worker, ignore Ctrl-Z, and put the terminal's modes back after.

    The app's event loop is held up meanwhile, so SIGTERM must end the handoff before the loop can see it.
    """
    import termios  # Windows has none, and the other commands import this module too.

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
