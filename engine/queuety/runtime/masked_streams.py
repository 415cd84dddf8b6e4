"""Keeping secrets out of this process's standard output and error. The commands ask for it, and the library never."""

import atexit
import builtins
import functools
import getpass
import io
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from queuety.secrets import Pieces, Secrets

GetSecrets = Callable[[], Secrets]


class _MaskedWrite:
    """Stands in for the `write` of a stream's buffer, where all that Python prints ends up."""

    def __init__(self, stream: io.TextIOWrapper, get_secrets: GetSecrets) -> None:
        self.get_secrets = get_secrets
        self._write = stream.buffer.write
        self._flush = stream.buffer.flush
        self._thread = threading.local()
        self._holders: set[Pieces] = set()

    def __call__(self, data: Any) -> int:
        piece = str(data, "latin-1")  # A character for each byte, so that any bytes pass unchanged.
        pieces = getattr(self._thread, "pieces", None)
        if pieces is None:
            pieces = self._thread.pieces = Pieces()
        self._write(pieces.take(piece, self.get_secrets()).encode("latin-1"))
        if pieces.is_holding:
            self._holders.add(pieces)
        return len(piece)

    def release(self) -> None:
        with suppress(KeyError, OSError, ValueError):  # Another thread was quicker, or the stream is closed.
            while self._holders:
                self._write(self._holders.pop().release().encode("latin-1"))
                self._flush()


_writes: list[_MaskedWrite] = []  # A forked process adds its own to those that it inherits.


def mask_streams(get_secrets: GetSecrets) -> None:
    """Mask all that is printed from now on. The streams stay the same objects, which logging's handlers hold."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            stream.reconfigure(write_through=True)  # So that each thread's text arrives in that thread.
            _writes.append(_MaskedWrite(stream, get_secrets))
            vars(stream.buffer)["write"] = _writes[-1]
    builtins.input = with_masked_prompt(builtins.input, get_secrets)
    getpass.getpass = with_masked_prompt(getpass.getpass, get_secrets)
    atexit.register(release_streams)


def masked_secrets() -> Secrets | None:
    """The secrets that this process keeps out of its streams, or None if it does not mask them."""
    return _writes[0].get_secrets() if _writes else None


def release_streams() -> None:
    """Write what has been held back as the possible start of a secret."""
    for write in reversed(_writes):
        write.release()


def with_masked_prompt(ask: Callable[..., str], get_secrets: GetSecrets) -> Callable[..., str]:
    """Wrap `input` or `getpass`, which write their prompt straight to a terminal."""

    @functools.wraps(ask)
    def asking(*arguments: Any, **options: Any) -> str:
        release_streams()
        if arguments:
            arguments = (get_secrets().mask(str(arguments[0]), labelled=True), *arguments[1:])
        if "prompt" in options:
            options["prompt"] = get_secrets().mask(str(options["prompt"]), labelled=True)
        return ask(*arguments, **options)

    return asking
