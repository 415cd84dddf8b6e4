"""Where a command of the debugger's stops: after a step, at a breakpoint, or when the user pauses."""

from msgspec.structs import replace

from queuety.recording import Head
from queuety_tui.common.phrases import Phrase
from queuety_tui.launch.breakpoints import Stops
from queuety_tui.launch.protocol import Execute, Stopped
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.evaluating import LiveConditions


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
