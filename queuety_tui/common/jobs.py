"""Long work, done a slice at a time so that the screen goes on answering keys."""

import time
from collections.abc import Iterator

# A job is a generator that yields often, each time saying how far it has come.
Job = Iterator[str]

_SLICE_SECONDS = 0.02  # The most that a job holds up a key press.


def run_slice(job: Job) -> str | None:
    """Do a slice of the job, and return what it last said. None means that it has ended."""
    deadline = time.monotonic() + _SLICE_SECONDS
    for progress in job:
        if time.monotonic() > deadline:
            return progress
    return None
