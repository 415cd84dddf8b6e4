"""What the debugger has to tell the user."""

from typing import Literal, NamedTuple

from queuety_tui.common.phrases import Phrase

Tone = Literal["plain", "good", "warning", "error"]


class Notice(NamedTuple):
    phrase: Phrase
    tone: Tone = "plain"


class Notices:
    """The latest notice, which stands until the user's next command."""

    def __init__(self) -> None:
        self._latest: Notice | None = None

    @property
    def latest(self) -> Notice | None:
        return self._latest

    def say(self, message: str | Phrase | BaseException, tone: Tone = "plain") -> None:
        self._latest = Notice(Phrase.of(message), tone)

    def clear(self) -> None:
        self._latest = None
