"""What the runner asks of its surroundings, as the worker answers it: output, the terminal, waits and pauses."""

import asyncio
from bdb import BdbQuit
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from queuety.recording import Head, Recording
from queuety.runtime import Printed, Runtime, capturing_logs
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.processes import note_memory
from queuety_tui.launch.breakpoints import Stops
from queuety_tui.launch.protocol import Execute, Load, Sleeping, Stopped
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.evaluating import LiveConditions
from queuety_tui.worker.output import OutputRelay
from queuety_tui.worker.terminal import TerminalHandoff


class Stopping:
    def __init__(self, channel: Channel) -> None:
        self.command: Execute | None = None  # It is set only while steps are being executed.
        self.hit: Phrase | None = None  # The breakpoint at the latest frame, in a sentence.
        self.conditions = LiveConditions()
        self._channel = channel
        self._stops = Stops(())
        self._entered: set[int] = set()  # The branches of the sub-workflows that this command has been in.

    def prepare(self, command: Execute) -> None:
        self.hit = None
        self.conditions.begin(command.breakpoints)
        self._stops = Stops(command.breakpoints)
        self._entered = set()

    def report(self, command: Execute, stopped: Stopped) -> Stopped:
        """Add which breakpoint the command stopped at, if any."""
        doubt = self.conditions.doubt() if command.goal == "continue" else ""
        if self.hit is None:
            return replace(stopped, message=doubt)
        return replace(stopped, reason="breakpoint", message=Phrase.join([self.hit, doubt]))

    def stops_after(self, head: Head) -> bool:
        """Whether the frame that has just been recorded meets a breakpoint, or the user has paused."""
        self.hit = self._stops.hit(head.recording, head.last, head.state.live_keys)
        if self.hit is None:
            self.hit = self.conditions.hit(head)
        return self.hit is not None or self._channel.paused

    def stops_inside(self, child: Head, depth: int) -> bool:
        """Whether to stop at the latest frame of a sub-workflow, which is `depth` levels down."""
        command = self.command
        if command is None:
            return False
        is_first_look = child.branch not in self._entered
        self._entered.add(child.branch)
        if (is_first_look and child.branch in command.under_way) or child.last.error:
            return False  # This is where the run had stopped, or where a retry goes on.
        return self.stops_after(child) or (command.goal != "continue" and depth <= command.depth)


class WorkerRuntime(Runtime):
    """Making one takes over this process's standard streams. `output` and `overflow` are the relay's descriptors."""

    hears_subprocesses = True
    warns = False  # The debugger stops at a pruned read instead.

    def __init__(
        self, channel: Channel, load: Load, output: int, overflow: int, after_step: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__()
        self.stopping = Stopping(channel)
        self.running: list[Printed] = []  # The output of each step under way, the innermost last.
        self.last_printed: Printed | None = None  # The output of the step that ended last.
        self.next_frame: Callable[[], int | None] = lambda: None  # It gives None while no run is being served.
        self._channel = channel
        self._no_wait = load.launch.no_wait
        self._after_step = after_step
        self.relay = OutputRelay(channel, output, overflow, self._where_output_belongs)
        self.handoff = TerminalHandoff(channel, self.relay, load.terminal, piped=load.piped)

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """The relay takes what is printed, unless the script has turned it elsewhere, as pytest does."""
        with capturing_logs() if self.relay.has_stdout() else super().capturing():
            yield

    def step_began(self, printed: Printed) -> None:
        printed.display = self.relay.show
        self.running.append(printed)

    def step_ended(self) -> None:
        if self.relay.is_forked:
            return
        self.relay.drain()
        self.handoff.give_back()
        self._after_step()
        self.last_printed = self.running.pop()

    def note_secrets(self, recording: Recording) -> None:
        """Search the run's values here, as they are recorded, so that the screen need only read the result.

        Each frame gets this process's memory too.
        """
        self.relay.masking.search(recording).note_from_now_on()
        note_memory(recording)

    def key_assigned(self, key: str, value: object) -> None:
        self.relay.masking.learn_key(key, value)

    def close(self) -> None:
        """The event loop outlives the run, since a branch may need the clients that are bound to it."""

    async def sleep(self, seconds: float, why: str) -> bool:
        if self._no_wait:
            return False
        skip = self._channel.skip
        skip.clear()
        self._channel.send(Sleeping(seconds, why))
        try:
            was_skipped = await asyncio.to_thread(skip.wait, seconds) if self.inside_loop else skip.wait(seconds)
            return not was_skipped
        finally:
            skip.set()  # After an interrupt, the thread would otherwise go on waiting.
            self._channel.send(Sleeping(0, why))

    def abandons(self, error: BaseException) -> bool:
        command = self.stopping.command
        return isinstance(error, BdbQuit) and command is not None and command.pdb

    def pauses_in(self, child: Head, depth: int) -> bool:
        return self.stopping.stops_inside(child, depth)

    def _where_output_belongs(self) -> tuple[int, Printed | None]:
        """Return the number of the frame being made, or -1 for the script itself, and the running step's output."""
        frame = self.next_frame()
        innermost = self.running[-1:]  # A copy, since another thread may be asking.
        return (-1 if frame is None else frame), (innermost[0] if innermost else None)
