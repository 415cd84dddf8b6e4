"""The options that `then`, `parallel` and `for_each` share, and which errors are tried again after how long."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import isclass, iscoroutinefunction
from typing import Any

from queuety import words
from queuety.errors import RuleError
from queuety.runtime.failures import add_remark
from queuety.runtime.steps.arguments import check_int, check_time
from queuety.runtime.steps.handlers import Handler, check_call

# Seconds; or the seconds before each retry, of which the last repeats; or a function of the failures so far.
Backoff = float | Sequence[float] | Callable[[int], float]
RetryOn = type[Exception] | Sequence[type[Exception]] | Callable[..., object]


@dataclass(frozen=True, slots=True)
class StepOptions:
    """None means that the option was not given."""

    attempts: int | None = None
    backoff: Backoff | None = None
    retry_on: Callable[[BaseException], object] | None = None
    timeout: float | None = None
    undo: Handler | None = None

    def check_has_attempts(self, step: str, *, is_retried_outside: bool) -> None:
        """Refuse an option that would do nothing, in a workflow that has no `max_attempts`.

        A parent that tries its sub-workflow again heeds the step's `retry_on`, but waits for its own backoff.
        """
        unused = []
        if self.backoff is not None:
            unused.append("backoff")
        if self.retry_on is not None and not is_retried_outside:
            unused.append("retry_on")
        if unused and self.attempts is None:
            raise ValueError(
                f"The step {step!r} has {words.listing(unused)}, but is tried only once. "
                "Give it attempts=3 or the like, or give its workflow max_attempts."
            )

    def as_recorded(self) -> dict[str, Any]:
        if self is NO_OPTIONS:
            return {}
        given: dict[str, Any] = {"attempts": self.attempts, "timeout": self.timeout}
        if self.undo:
            given["undo"] = self.undo.name or "undo"
            if (parameters := self.undo.parameters()) is not None:
                given["undo_reads"] = sorted(parameters)
        return {name: value for name, value in given.items() if value is not None}


NO_OPTIONS = StepOptions()


def check_options(attempts: object, backoff: object, retry_on: object, timeout: object, undo: object) -> StepOptions:
    if attempts is None and backoff is None and retry_on is None and timeout is None and undo is None:
        return NO_OPTIONS
    return StepOptions(
        attempts=None if attempts is None else check_int(attempts, "attempts"),
        backoff=None if backoff is None else check_backoff(backoff),
        retry_on=None if retry_on is None else check_retry_on(retry_on),
        timeout=None if timeout is None else _check_timeout(timeout),
        undo=None if undo is None else Handler(undo, "An undo handler"),
    )


def _check_timeout(timeout: object) -> float:
    if isinstance(timeout, int | float) and timeout <= 0:
        raise ValueError(f"timeout must be more than 0 seconds, not {timeout}. Leave it out for no limit.")
    return check_time(timeout, "timeout")


def check_backoff(backoff: object) -> Backoff:
    if isinstance(backoff, list | tuple):
        if not backoff:
            raise ValueError("backoff must not be an empty list. Give the seconds before each retry, as in [1, 2, 4].")
        return [check_time(seconds, "Each backoff") for seconds in backoff]
    if callable(backoff):
        _check_function(backoff, "backoff", "the number of failures so far")
        return backoff
    if isinstance(backoff, bool) or not isinstance(backoff, int | float):
        raise TypeError(f"backoff must be a number of seconds, a list of them or a function, not {backoff!r}.")
    return check_time(backoff, "backoff")


def seconds_to_wait(backoff: Backoff, failures: int) -> float:
    if isinstance(backoff, Sequence):
        return backoff[min(failures, len(backoff)) - 1]
    if not callable(backoff):
        return backoff
    try:
        return check_time(backoff(failures), "Its result")
    except Exception as error:
        raise RuleError(f"The backoff function failed after attempt {failures}: {error}") from error


def check_retry_on(retry_on: object) -> Callable[[BaseException], object]:
    """The option as a test of an error."""
    if callable(retry_on) and not isclass(retry_on):
        _check_function(retry_on, "retry_on", "the error")
        return retry_on
    classes = tuple(retry_on) if isinstance(retry_on, list | tuple | set) else (retry_on,)
    if not all(isclass(each) and issubclass(each, Exception) for each in classes):
        raise TypeError(
            f"retry_on must be an exception class, a tuple of them or a function of the error, not {retry_on!r}."
        )
    return lambda error: isinstance(error, classes)


def accepts(retry_on: Callable[[BaseException], object], error: BaseException) -> bool:
    """Whether to try again. A group, such as a `TaskGroup` raises, is tried again if each of its errors would be.

    A test that itself fails, say on an error that has no `status`, must not hide the step's own error.
    """
    if isinstance(error, ExceptionGroup) and all(accepts(retry_on, each) for each in error.exceptions):
        return True
    try:
        is_accepted = bool(retry_on(error))
    except Exception as problem:
        add_remark(error, f"It was not tried again, because retry_on raised {problem!r}.")
        return False
    if not is_accepted and isinstance(error, TimeoutError):  # This one is easily left out by oversight.
        add_remark(error, "It was not tried again, because retry_on does not accept TimeoutError.")
    return is_accepted


def _check_function(function: Callable[..., object], option: str, argument: str) -> None:
    if iscoroutinefunction(function):
        raise TypeError(f"{option} must be a plain function, not an async one.")
    check_call(function, (argument,), f"A function for {option} must take one argument, {argument}.")
