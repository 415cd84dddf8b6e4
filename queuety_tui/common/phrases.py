"""Messages that name keys to press, kept apart from any text of the user's that they quote."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from string import Formatter
from typing import NamedTuple

from queuety import QueuetyError


class Action(Enum):
    """Something that the user can do. The screen shows its key, or else its name in the palette."""

    STEP = "Step"
    BACK = "Back"
    CONTINUE = "Continue"
    REVERSE = "Reverse"
    START = "Start"
    PAUSE = "Pause"
    STEP_INTO = "Into"
    RERUN = "Re-run"
    RERUN_CHANGED = "Re-run changed"
    RESTART = "Restart"
    SKIP_WAIT = "Skip wait"
    INTERRUPT = "Interrupt"
    BRANCHES = "Branches"
    COMPARE_WITH_FILE = "Compare with a file"
    SAVED_RUNS = "Saved runs"
    EDITOR = "Editor"
    BREAKPOINTS = "Breakpoints"
    CANCEL = "Cancel run"
    RETURN = "Return to script"
    QUIT = "Quit"


class Key(NamedTuple):
    value: str  # As it is shown.


class Phrase:
    """`Phrase("`s` runs {}.", name)` is a key to press, then text.

    Only the template is read for backticks and braces, so it must never hold the user's text.
    A value may be an `Action` or another phrase.
    """

    def __init__(self, template: str = "", *values: object) -> None:
        self.parts: list[str | Key | Action] = []
        remaining = iter(values)
        for index, piece in enumerate(template.split("`")):
            if index % 2:
                self.parts.append(Key(piece))
                continue
            for literal, field, specification, conversion in Formatter().parse(piece):
                if literal:
                    self.parts.append(literal)
                if field is not None:
                    value = next(remaining)
                    self._add(repr(value) if conversion == "r" else value, specification or "")

    @classmethod
    def of(cls, message: str | Phrase | BaseException) -> Phrase:
        return message.phrase if isinstance(message, Refusal) else cls("{}", message)

    @classmethod
    def join(cls, sentences: Iterable[str | Phrase]) -> Phrase:
        """The sentences that are not empty, with spaces between them."""
        said = list(filter(None, sentences))
        return cls(" ".join("{}" for _ in said), *said)

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Phrase) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(tuple(self.parts))

    def __str__(self) -> str:
        return "".join(part if isinstance(part, str) else part.value for part in self.parts)

    def _add(self, value: object, specification: str) -> None:
        if isinstance(value, Phrase):
            self.parts += value.parts
        elif isinstance(value, Action):
            self.parts.append(value)
        elif text := format(value, specification):
            self.parts.append(text)


class Refusal(QueuetyError):
    """Why a command cannot be obeyed, and what to press instead. It takes the arguments of a `Phrase`."""

    def __init__(self, template: str, *values: object) -> None:
        self.phrase = Phrase(template, *values)
        super().__init__(str(self.phrase))
