"""What a script prints, logs and streams, on its way to the terminal with secrets masked."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from queuety.api import watching_steps
from queuety.recording import Recording
from queuety.runtime import Printed, mask_reopened_streams, mask_streams, release_streams
from queuety.secrets import Pieces
from queuety_tui.common.masking import Masking
from queuety_tui.common.memory import note_memory
from queuety_tui.common.text import printable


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
