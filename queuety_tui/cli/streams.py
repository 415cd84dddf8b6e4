"""The command's standard streams: its messages, a script's output with secrets masked, and a reader that has gone."""

import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import click

from queuety.api import watching_steps
from queuety.recording import Recording
from queuety.runtime import Printed, mask_reopened_streams, mask_streams, release_streams
from queuety.secrets import Pieces, environment_secrets
from queuety_tui.common.masking import Masking
from queuety_tui.common.processes import note_memory
from queuety_tui.common.text import printable, printable_block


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


@contextmanager
def masking_script_output(masking: Masking) -> Iterator[None]:
    """Learn the secrets of the runs inside this block. They stay masked after it, for the script's exit handlers."""

    @contextmanager
    def following(recording: Recording) -> Iterator[None]:
        mask_reopened_streams(masking.current_secrets)
        masking.search(recording).note_from_now_on()
        note_memory(recording)
        yield

    mask_streams(masking.current_secrets)
    click.termui.visible_prompt_func = input  # We have imported click, so it took `input` before that was masked.
    try:
        with watching_steps(following):
            yield
    finally:
        release_streams()


@contextmanager
def echoing(masking: Masking) -> Iterator[Callable[[bytes], None]]:
    """Give a function that shows what the debugger's worker prints before the screen opens, or after it closes."""
    pieces = Pieces()

    def show(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()

    try:
        yield lambda data: show(pieces.take(data, masking.secrets))
    finally:
        show(pieces.release())


def show_chunk(data: bytes) -> None:
    """Print a streaming step's chunk as it comes."""
    with Printed(apart=True):  # The step's frame has it already.
        print("\n".join(map(printable, data.decode().split("\n"))), end="", flush=True)


def say(message: str, colour: str | None = None) -> None:
    """Write a message on standard error. If it quotes a recording, the caller masks that recording's secrets."""
    message = environment_secrets().mask(message, is_name=True, labelled=True)
    click.secho(printable_block(message), err=True, fg=colour, color=is_coloured(sys.stderr))


def flush_script_output() -> None:
    """Flush what the script printed, so that it comes before what we write next."""
    release_streams()
    with suppress(ValueError, AttributeError):  # It may have closed `sys.stdout`, or put anything there.
        sys.stdout.flush()


def is_coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR")
