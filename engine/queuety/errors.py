"""What the engine raises. A wrong definition is a plain `ValueError` or `TypeError` instead."""

from functools import partial
from typing import Any


class QueuetyError(Exception):
    """An error whose message is written for the user: it names the cause and the fix."""


class RuleError(QueuetyError):
    """A step broke a rule: a bad value or jump, a conflict, a budget. It is never retried."""


class BadValue(RuleError, TypeError, ValueError):
    """A value that the state cannot hold, or a key that is the engine's."""


class RecordingError(QueuetyError):
    """A recording or an export cannot be read or written."""


class RecordingExists(RecordingError, FileExistsError):
    """The path for a new recording is taken."""


class ValueGone(RecordingError):
    """A run without history no longer has the value that was asked for."""


class NoSuchStep(QueuetyError):
    """The step that a recording would run next is not in today's code."""

    def __init__(self, message: str, instead: str | None = None) -> None:
        super().__init__(message)
        self.instead = instead


class AmbiguousStep(NoSuchStep):
    """Today's steps differ from the recorded ones in such a way that going on could repeat or skip one."""


class FinishedWorkChanged(QueuetyError):
    """A step is partly done, and its code has changed since. The user must say whether that work still holds."""

    def __init__(self, reason: str, step: str, *, can_keep: bool = True) -> None:
        keep = "keep_finished=True to keep what has finished, or " if can_keep else ""
        super().__init__(f"{reason} Pass {keep}from_step={step!r} to do it all again.")
        self.reason = reason
        self.step = step
        self.can_keep = can_keep

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(FinishedWorkChanged, can_keep=self.can_keep), (self.reason, self.step)


class MissingKeyError(KeyError):
    """A step asked for a key that the state does not hold."""

    def __init__(self, key: object, message: str = "") -> None:
        super().__init__(key)
        self.message = message

    def __str__(self) -> str:
        return self.message


class PrunedKeyError(MissingKeyError):
    """A step, or the caller, asked for a key that had been pruned. It is never retried."""


class PrunedKeyWarning(UserWarning):
    """Under `strict=False`, a step found a key absent because it had been pruned."""
