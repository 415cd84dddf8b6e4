"""Putting a question to a helper process, which is started when it is needed and killed when it is in the way."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import msgspec

from queuety import QueuetyError
from queuety_tui.asking.expression import parse
from queuety_tui.asking.messages import Goal, Hello, Message, Reply, Want, receive, send
from queuety_tui.asking.source import Source
from queuety_tui.common.processes import Watchdog

Start = Callable[[int], None]  # Starts a helper on a descriptor, which stays the caller's to close.
Cancelled = Callable[[], bool]

_POLL_SECONDS = 0.05
_HELPER = "from queuety_tui.asking.helper import main; main()"


class Interrupted(QueuetyError):
    """The caller has given up on the expression."""


def spawn_helper(*descriptors: int) -> None:
    """Start a helper in a new interpreter. It ends when this process does, even in the middle of an expression."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _HELPER, *map(str, descriptors)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=descriptors,
        start_new_session=True,
    )
    watchdog = Watchdog('kill -s KILL -- "-$1"', process.pid)

    def reap() -> None:
        process.wait()
        watchdog.dismiss()

    threading.Thread(target=reap, daemon=True, name="queuety helper").start()


class Evaluator:
    """For one thread at a time. With `restores`, objects are built as themselves, if their seals allow."""

    def __init__(self, start: Start, *, restores: bool) -> None:
        self._start = start
        self._restores = restores
        self._connection: Connection | None = None
        self._hello: Hello | None = None

    def evaluate(self, text: str, goal: Goal, source: Source, cancelled: Cancelled = lambda: False) -> Reply:
        """Wait for the reply. Raises `Interrupted` as soon as `cancelled` says so."""
        try:
            question = source.question(parse(text), goal, restores=self._restores)
            connection = self._connection or self._connect(cancelled)
            send(connection, question)
            while isinstance(message := _wait(connection, cancelled), Want):
                send(connection, source.supply(message, restores=self._restores))
            assert isinstance(message, Reply)
            return message
        except (EOFError, OSError, msgspec.DecodeError):
            self.close()
            return Reply(problem="The process that ran the expression crashed or exited. Nothing else is lost.")
        except BaseException as error:
            self._kill()
            if isinstance(error, QueuetyError) and not isinstance(error, Interrupted):
                return Reply(problem=str(error))
            raise

    def refresh(self) -> None:
        """Have the next question see the script's globals as they are then. A fork has them as they were."""
        if self._hello and self._hello.is_fork:
            self.close()

    def close(self) -> None:
        """Let an idle helper end."""
        if self._connection:
            self._connection.close()
        self._connection = None
        self._hello = None

    def _connect(self, cancelled: Cancelled) -> Connection:
        ours, theirs = socket.socketpair()
        with theirs:
            for end in (ours, theirs):
                end.setblocking(True)  # The script may have set a default timeout.
            self._connection = connection = Connection(ours.detach())
            self._start(theirs.fileno())
        hello = _wait(connection, cancelled)
        assert isinstance(hello, Hello)
        self._hello = hello
        return connection

    def _kill(self) -> None:
        if self._hello:
            kill = os.kill if self._hello.is_fork else os.killpg  # A fork is in the worker's group.
            with suppress(ProcessLookupError):
                kill(self._hello.pid, signal.SIGKILL)
        self.close()


def _wait(connection: Connection, cancelled: Cancelled) -> Message:
    while not cancelled():
        if connection.poll(_POLL_SECONDS):
            return receive(connection)
    raise Interrupted("The expression was interrupted.")
