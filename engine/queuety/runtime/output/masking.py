"""Keeping secrets out of this process's standard output and error. The commands ask for it, and the library never."""

import atexit
import builtins
import functools
import getpass
import io
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, cast

from queuety.secrets import MASK, Pieces, Secrets

GetSecrets = Callable[[], Secrets]


class _MaskedBuffer:
    """Takes over the `write` and `flush` of a stream's buffer, where all that Python prints ends up.

    Text waits here for as long as it would have waited in that buffer, since it is quicker to mask in bulk.
    """

    def __init__(self, buffer: BinaryIO, get_secrets: GetSecrets) -> None:
        self.get_secrets = get_secrets
        self.unlock()
        self._buffer = buffer
        self._write = buffer.write
        self._flush = buffer.flush
        self._capacity = 0 if isinstance(buffer, io.RawIOBase) else io.DEFAULT_BUFFER_SIZE
        self._waiting = bytearray()
        self._pieces = Pieces()
        vars(buffer).update(write=self.write, flush=self.flush)

    def unlock(self) -> None:
        self._mutex = threading.RLock()
        self._is_passing_on = False

    def write(self, data: Any) -> int:
        if self._buffer.closed:
            return self._write(data)  # This raises the usual error.
        self._waiting += data
        if len(self._waiting) > self._capacity:
            self._pass_on()
        return memoryview(data).nbytes

    def flush(self) -> None:
        self._pass_on()
        self._flush()

    def release(self) -> None:
        with self._mutex, suppress(OSError, ValueError):  # The stream is closed, and the next write will say so.
            self._pass_on()
            if held := self._pieces.release():
                self._write(held)
                self._flush()

    def prepare_for_exit(self) -> None:
        """Python takes its modules apart as it ends, so what a `__del__` prints is masked with no help from ours."""
        self.release()
        write = self._write
        mask = MASK.encode()
        secrets = {secret.encode(errors="replace") for secret in tuple(self.get_secrets().found) if len(secret) > 3}
        not_words = [secret for secret in secrets if not secret.isalnum()]
        split = re.compile(rb"(\w+)").split

        def write_last_words(data: Any) -> int:
            masked = b"".join([mask if word in secrets else word for word in split(bytes(data))])
            for secret in not_words:
                masked = masked.replace(secret, mask)
            write(masked)
            return len(data)

        vars(self._buffer).update(write=write_last_words, flush=self._flush)

    def _pass_on(self) -> None:
        with self._mutex:
            if self._is_passing_on:  # A signal handler has printed in the midst of this, and its text waits its turn.
                return
            try:
                self._is_passing_on = True
                while data := bytes(self._waiting):
                    masked = self._pieces.take(data, self.get_secrets())
                    del self._waiting[: len(data)]
                    self._write(masked)
            finally:
                self._is_passing_on = False


_buffers: list[_MaskedBuffer] = []  # A forked process adds its own to those that it inherits.


def mask_streams(get_secrets: GetSecrets) -> None:
    """Mask all that is printed from now on. The streams stay the same objects, which logging's handlers hold."""
    for stream in (sys.__stdout__, sys.__stderr__):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            _mask(stream, get_secrets)
    builtins.input = MaskedPrompt(builtins.input, get_secrets)
    getpass.getpass = MaskedPrompt(getpass.getpass, get_secrets)


def mask_reopened_streams(get_secrets: GetSecrets) -> None:
    """Mask a stream that the script has put in place, as with `sys.stdout = open(1, "w")`."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):  # It is closed, or has no descriptor.
            if (
                issubclass(type(stream), io.TextIOWrapper)
                and stream.fileno() in (1, 2)
                and "write" not in vars(stream.buffer)
            ):
                _mask(cast(io.TextIOWrapper, stream), get_secrets)


def _mask(stream: io.TextIOWrapper, get_secrets: GetSecrets) -> None:
    # A stream that gathers text itself can lose some if a second thread writes while the first is masking.
    stream.reconfigure(write_through=True)
    _buffers.append(_MaskedBuffer(cast(BinaryIO, stream.buffer), get_secrets))
    atexit.register(_buffers[-1].prepare_for_exit)


def masked_secrets() -> Secrets | None:
    """The secrets that this process keeps out of its streams, or None if it does not mask them."""
    return _buffers[0].get_secrets() if _buffers else None


def release_streams() -> None:
    """Write what has been held back as the possible start of a secret."""
    for buffer in reversed(_buffers):
        buffer.release()


class MaskedPrompt:
    """Stands in for `input` or `getpass`, which write their prompt straight to a terminal. `before` is called first.

    A function would not do, since as a class's attribute it would be given `self`, which `input` is not.
    """

    def __init__(
        self, ask: Callable[..., str], get_secrets: GetSecrets, before: Callable[[], None] = release_streams
    ) -> None:
        functools.update_wrapper(self, ask)
        self._ask = ask
        self._get_secrets = get_secrets
        self._before = before

    def __call__(self, *arguments: Any, **options: Any) -> str:
        self._before()
        if arguments:
            arguments = (self._masked(arguments[0]), *arguments[1:])
        if "prompt" in options:
            options["prompt"] = self._masked(options["prompt"])
        return self._ask(*arguments, **options)

    def __reduce__(self) -> str:
        """It is pickled by its name, as what it stands in for is."""
        return self._ask.__name__

    def _masked(self, prompt: object) -> str:
        return self._get_secrets().mask(str(prompt), labelled=True)


def _renew_locks_in_child() -> None:
    """Another thread may have held one at the moment of the fork."""
    for buffer in _buffers:
        buffer.unlock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks_in_child)
