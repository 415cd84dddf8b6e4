"""A branch, and where it can stand."""

from typing import Literal, NamedTuple

Status = Literal["paused", "running", "waiting", "completed", "failed", "cancelled"]


class Branch(NamedTuple):
    """A line of frames, which shares frames 0 to `at` with its `parent`.

    The first is 0 and forks count up. A sub-workflow's frames are a branch too, with a negative id.
    """

    id: int
    parent: int | None
    at: int
    reason: str
