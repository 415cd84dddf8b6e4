"""The options that `then`, `parallel` and `for_each` share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from queuety import words
from queuety.runtime.arguments import check_int, check_time
from queuety.runtime.handlers import Handler
from queuety.runtime.retries import Backoff, check_backoff, check_retry_on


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
        given = {"attempts": self.attempts, "timeout": self.timeout, "undo": self.undo and (self.undo.name or "undo")}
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
