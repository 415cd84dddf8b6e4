"""Output whose reader has gone away."""

import os
import select


def discard(*descriptors: int) -> None:
    """Drop what is still to be written there, or Python would try again at exit, and complain."""
    for descriptor in descriptors:
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def raise_if_unread(error: BaseException | None) -> None:
    """Tell a script's `print` into a closed pipe, which ends us quietly, from a broken pipe of its own."""
    if isinstance(error, BrokenPipeError) and hasattr(select, "poll"):
        outputs = select.poll()
        for descriptor in (1, 2):
            outputs.register(descriptor, select.POLLERR)
        if outputs.poll(0):
            raise error
