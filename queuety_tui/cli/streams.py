"""What a script prints, logs and streams, on its way to the terminal with secrets masked."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from queuety.api import watching_steps
from queuety.recording import Recording
from queuety.runtime import Printed, mask_reopened_streams, mask_streams, release_streams
from queuety.secrets import Pieces, Secrets
from queuety_tui.common.masking import MASKING
from queuety_tui.common.text import printable


class _ScriptSecrets:
    """Those of the environment, and of every run of the script. A run is searched when it prints, and when it stops."""

    def __init__(self) -> None:
        self._executing: dict[Recording, int] = {}  # With how many writes each had seen when it was last searched.
        self._process = os.getpid()

    def get(self) -> Secrets:
        for recording, searched in list(self._executing.items()):
            writes = recording.writes
            if writes != searched and os.getpid() == self._process:  # A forked child leaves the file alone.
                MASKING.learn(recording)
                if recording in self._executing:
                    self._executing[recording] = writes  # Only now, so that another thread waits for the search too.
        return MASKING.current_secrets()

    @contextmanager
    def following(self, recording: Recording) -> Iterator[None]:
        mask_reopened_streams(self.get)
        MASKING.follow(recording).note_from_now_on()
        self._executing[recording] = -1
        try:
            yield
        finally:
            self._executing.pop(recording, None)
            if os.getpid() == self._process:
                MASKING.learn(recording)  # The script may print what the run gave it, after the run itself is gone.


@contextmanager
def masking_script_output() -> Iterator[None]:
    """Learn the secrets of the runs inside this block. They stay masked after it, for the script's exit handlers."""
    secrets = _ScriptSecrets()
    mask_streams(secrets.get)
    click.termui.visible_prompt_func = input  # We have imported click, so it took `input` before that was masked.
    if sys.platform != "win32":
        os.register_at_fork(before=secrets.get)
    try:
        with watching_steps(secrets.following):
            yield
    finally:
        release_streams()


@contextmanager
def echoing() -> Iterator[Callable[[bytes], None]]:
    """Give a function that shows what the debugger's worker prints before the screen opens, or after it closes."""
    pieces = Pieces()

    def show(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()

    try:
        yield lambda data: show(pieces.take(data, MASKING.secrets))
    finally:
        show(pieces.release())


def show_chunk(data: bytes) -> None:
    """Print a streaming step's chunk as it comes."""
    with Printed(apart=True):  # The step's frame has it already.
        print("\n".join(map(printable, data.decode().split("\n"))), end="", flush=True)
