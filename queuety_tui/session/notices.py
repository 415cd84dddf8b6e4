"""What the session has to tell the user, or to ask them.

The session never calls the screen. It leaves a notice, or a prompt with `Notices.ask`, or raises `RestartNeeded`. The
screen opens the dialog, and gives the answer to a method of `Debugger`. An unanswered prompt changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from queuety.runtime import Rerun
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.launch.protocol import Execute, Goal, HotFunction, Stopped
from queuety_tui.session.rerun_plan import PlannedStep

Tone = Literal["plain", "good", "warning", "error"]


class RestartNeeded(Refusal):
    """A command has been held back, since only a new worker can obey it. `Debugger.restart` takes the answer.

    `again` repeats the command. `goal` is what stands in for it when the run begins again from its start.
    """

    def __init__(self, reason: str, goal: Goal = "load", again: Callable[[], None] | None = None) -> None:
        super().__init__("{} That needs a restart: choose {}.", reason, Action.RESTART)
        self.reason = reason
        self.goal: Goal = goal if goal in ("step", "continue") else "load"
        self.again = again


@dataclass(frozen=True)
class PlanNeeded:
    """A command would repeat these steps, and each may be run or reused. `Debugger.accept_plan` takes the answer."""

    steps: Sequence[PlannedStep]
    again: Callable[[], None]  # Repeats the command that was held back.


@dataclass(frozen=True)
class RerunPlanned:
    """The run would go back, or repeat work or an effect. `Debugger.accept_rerun` takes the answer."""

    command: Execute
    rerun: Rerun
    steps: Sequence[PlannedStep]  # Those that would run again.


@dataclass(frozen=True)
class SignalNeeded:
    """The run has just stopped to wait for a signal. `Debugger.send_signal` takes the answer."""


@dataclass(frozen=True)
class FinishedWorkChanged:
    """The code of a partly done step has changed. `Debugger.settle_finished_work` takes the answer."""

    command: Execute
    stopped: Stopped


@dataclass(frozen=True)
class ProfileReady:
    """A step has just ended under the profiler. These are the user's hottest functions."""

    functions: Sequence[HotFunction]


UserPrompt = RestartNeeded | PlanNeeded | RerunPlanned | SignalNeeded | FinishedWorkChanged | ProfileReady


class Notice(NamedTuple):
    phrase: Phrase
    tone: Tone = "plain"


class StepRunning(Refusal):
    """A command must wait for the step that is running."""


class Notices:
    """The latest notice, which stands until the user's next command, and the prompt that is waiting to be shown."""

    def __init__(self) -> None:
        self._latest: Notice | None = None
        self._is_about_running = False
        self._prompt: UserPrompt | None = None

    @property
    def latest(self) -> Notice | None:
        return self._latest

    def say(self, message: str | Phrase | BaseException, tone: Tone = "plain", *, while_running: bool = False) -> None:
        """With `while_running`, the notice goes when the worker stops."""
        self._latest = Notice(Phrase.of(message), tone)
        self._is_about_running = while_running or isinstance(message, StepRunning)

    def ask(self, prompt: UserPrompt) -> None:
        self._prompt = prompt

    def take_prompt(self) -> UserPrompt | None:
        """Return the waiting prompt, if there is one. It is given out only once."""
        prompt = self._prompt
        self._prompt = None
        return prompt

    def worker_stopped(self) -> None:
        if self._is_about_running:
            self.clear()

    def clear(self) -> None:
        self._latest = None
