"""What steps print, log and stream under `run` and `check`, on its way to the terminal with secrets masked."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from queuety.recording import Recording
from queuety.runtime import Printed
from queuety.secrets import Secrets, environment_secrets
from queuety_tui.common.masking import MASKING
from queuety_tui.common.text import printable


class KnownSecrets:
    """Those of the environment and of a run's frames so far. The frames are searched only if a step prints."""

    def __init__(self) -> None:
        self.recording: Recording | None = None
        self.is_stale = True
        self._process = os.getpid()

    def get(self) -> Secrets:
        if self.is_stale and self.recording and self._process == os.getpid():  # A forked child leaves the file alone.
            self.is_stale = False
            MASKING.learn(self.recording)
        environment = environment_secrets().found
        if not environment <= MASKING.secrets.found:
            MASKING.secrets.add(environment)
        return MASKING.secrets


@contextmanager
def masking_streams(known: KnownSecrets) -> Iterator[None]:
    """Mask what is written to the standard streams. They stay the same objects, which logging's handlers hold."""
    streams = [stream for stream in (sys.__stdout__, sys.__stderr__) if stream]
    for stream in streams:
        vars(stream)["write"] = partial(_write_masked, stream.write, known)
    try:
        yield
    finally:
        for stream in streams:
            vars(stream).pop("write", None)


def _write_masked(write: Callable[[str], int], known: KnownSecrets, text: str) -> int:
    write(known.get().mask(text) if isinstance(text, str) else text)
    return len(text)


class StreamEcho:
    """A streaming step's chunks, as they come. An end that may begin a secret waits for the next chunk."""

    def __init__(self, known: KnownSecrets) -> None:
        self._known = known
        self._held = ""

    def show(self, data: bytes) -> None:
        secrets = self._known.get()
        text = secrets.mask(self._held + data.decode())
        ready = len(text) - secrets.unfinished(text)
        self._held = text[ready:]
        _print(text[:ready])

    def flush(self) -> None:
        if self._held:
            _print(self._held)
            self._held = ""


def _print(text: str) -> None:
    with Printed(apart=True):  # The step's frame has it already.
        print("\n".join(map(printable, text.split("\n"))), end="", flush=True)
