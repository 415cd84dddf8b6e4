"""Output whose reader has gone away."""

import os
import select


def discard(*descriptors: int) -> None:
    """Drop what is still to be written there, or Python would try again at exit, and complain."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def unread() -> list[int]:
    """Which of standard output and standard error are pipes that have lost their reader."""
    if not hasattr(select, "poll"):
        return []
    outputs = select.poll()
    for descriptor in (1, 2):
        outputs.register(descriptor, select.POLLERR)
    return [descriptor for descriptor, _ in outputs.poll(0)]


def raise_if_unread(error: BaseException | None) -> None:
    """Tell a script's `print` into a closed pipe, which ends us quietly, from a broken pipe of its own."""
    if isinstance(error, BrokenPipeError) and unread():
        raise error
