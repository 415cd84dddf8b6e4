"""The process in which expressions run. It has no recording open, and killing it loses nothing.

As a program it takes its connection's descriptor and, if a worker started it, that of a second
connection, over which it gets copies of the script's globals.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from types import ModuleType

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


def main() -> None:
    connection, *others = [Connection(int(descriptor)) for descriptor in sys.argv[1:]]
    if others:
        from queuety_tui.asking.script_copy import CopiedScript  # It imports cloudpickle, which is slow.

        serve(connection, lambda: CopiedScript(others[0]), is_fork=False)
    else:
        sys.path.append(os.getcwd())  # For the classes of a recording that is trusted.
        serve(connection, lambda: None, is_fork=False)
    os._exit(0)  # An expression may have left a thread running.
