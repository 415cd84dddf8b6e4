"""What the debugger has to tell the user, or to ask them."""

from typing import Literal, NamedTuple

from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.session.prompts import UserPrompt

Tone = Literal["plain", "good", "warning", "error"]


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
