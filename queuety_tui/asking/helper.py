"""The process in which expressions run. It has no recording open, and killing it loses nothing.

As a program it takes its connection's descriptor and, if a worker started it, that of a second
connection, over which it gets copies of the script's globals.
"""

import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from types import ModuleType
from typing import Any

from queuety import QueuetyError
from queuety_tui.asking.answering import answer
from queuety_tui.asking.messages import Hello, Message, Question, Want, receive, send


def serve(connection: Connection, script: Callable[[], ModuleType | None], *, is_fork: bool) -> None:
    """Answer questions until the other end closes."""
    mutex = threading.Lock()

    def fetch(want: Want) -> Message:
        with mutex:
            send(connection, want)
            return receive(connection)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # One that is meant for a step goes to the worker's whole group.
    with suppress(EOFError, OSError):
        send(connection, Hello(os.getpid(), is_fork))
        while isinstance(question := receive(connection), Question):
            send(connection, answer(question, fetch, script()))


class _CopiedScript(ModuleType):
    """Stands in for the worker's `__main__`, and copies each global from there when it is first used."""

    def __init__(self, worker: Connection) -> None:
        super().__init__("__main__")
        self.__worker = worker
        self.__worker.send(None)
        sys.path[:], self.__names = self.__worker.recv()
        sys.modules["__main__"] = self

    def __dir__(self) -> list[str]:
        return list(self.__names)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self.__names:
            raise AttributeError(name)
        self.__worker.send(name)
        copy = self.__worker.recv()
        if isinstance(copy, str):
            raise QueuetyError(copy)
        value = pickle.loads(copy)
        setattr(self, name, value)
        return value


def main() -> None:
    connection, *others = [Connection(int(descriptor)) for descriptor in sys.argv[1:]]
    if others:
        serve(connection, lambda: _CopiedScript(others[0]), is_fork=False)
    else:
        sys.path.append(os.getcwd())  # For the classes of a recording that is trusted.
        serve(connection, lambda: None, is_fork=False)
    os._exit(0)  # An expression may have left a thread running.
