"""What steps print, log and stream under `run` and `check`, on its way to the terminal with secrets masked."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from queuety.runtime import Printed
from queuety_tui.common.masking import KnownSecrets
from queuety_tui.common.text import printable

_NEVER_HELD = 3  # So few characters give nothing away, and a prompt that ends in them must show whole.


class _MaskedWriter:
    """Stands in for a stream's `write`. A secret may come in pieces, so an end that may begin one is held back."""

    def __init__(self, stream: TextIO, known: KnownSecrets) -> None:
        self._write = stream.write
        self._known = known
        # For each thread, such an end: the part of it that has been written, and the part that is held.
        self._ends: dict[int, tuple[str, str]] = {}

    def __call__(self, text: str) -> int:
        # Half of what `print` writes is spaces and line ends. For what is no string, this raises the usual error.
        if not isinstance(text, str) or (text.isspace() and not self._ends):
            return self._write(text)
        secrets = self._known.get()
        shown, held = self._ends.pop(threading.get_ident(), ("", ""))
        whole = secrets.mask(shown + held + text, labelled=True)
        done = len(shown) if whole.startswith(shown) else 0
        start = len(whole) - secrets.unfinished(whole)
        stop = len(whole) if len(whole) - start <= _NEVER_HELD else max(start, done)
        if start < len(whole):
            self._ends[threading.get_ident()] = (whole[start:stop], whole[stop:])
        self._write(whole[done:stop])
        return len(text)

    def release(self) -> None:
        for thread in list(self._ends):
            _, held = self._ends.pop(thread, ("", ""))
            self._write(held)


class MaskedStreams:
    """Masks what is written to the standard streams. They stay the same objects, which logging's handlers hold."""

    def __init__(self, known: KnownSecrets) -> None:
        self._known = known
        self._writers: dict[TextIO, _MaskedWriter] = {}

    @contextmanager
    def in_place(self) -> Iterator[None]:
        streams = filter(None, [sys.__stdout__, sys.__stderr__])
        self._writers = {stream: _MaskedWriter(stream, self._known) for stream in streams}
        for stream, writer in self._writers.items():
            vars(stream)["write"] = writer
        try:
            yield
        finally:
            for stream in self._writers:
                vars(stream).pop("write", None)
            self.release()

    def release(self) -> None:
        """Write what has been held back, which was no secret after all."""
        for writer in self._writers.values():
            writer.release()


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
