"""What the session has to ask the user, or to show them in a dialog.

The session never calls the screen. It leaves a prompt with `Notices.ask`, or raises `RestartNeeded`. The screen
opens the dialog, and gives the answer to a method of `Debugger`. A prompt that is never answered changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from queuety.runtime import Rerun
from queuety_tui.common.phrases import Action, Refusal
from queuety_tui.launch.protocol import Execute, Goal, HotFunction, Stopped
from queuety_tui.session.rerun_plan import PlannedStep


class RestartNeeded(Refusal):
    """A command has been held back, since only a new worker can obey it. `Debugger.restart` takes the answer.

    `again` repeats the command. `goal` is what stands in for it when the run begins again from its start.
    """

    def __init__(self, reason: str, goal: Goal = "load", again: Callable[[], None] | None = None) -> None:
        super().__init__("{} That needs a restart, which {} offers.", reason, Action.RESTART)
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
