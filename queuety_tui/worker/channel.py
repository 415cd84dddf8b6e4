"""The worker's end of the two pipes to the debugger."""

import os
import queue
import threading
from multiprocessing.connection import Connection

from queuety_tui.launch.protocol import Execute, Load, Release, Request, WorkerEvent


class Channel:
    """A thread listens, so that a pause or a skip is heard in the middle of a step."""

    def __init__(self, commands: int, events: int) -> None:
        for descriptor in (commands, events):
            os.set_inheritable(descriptor, False)
        self._commands = Connection(commands, writable=False)
        self._events = Connection(events, readable=False)
        self._mutex = threading.RLock()
        self.work: queue.SimpleQueue[Load | Execute | Release | None] = queue.SimpleQueue()  # None means quit.
        self.terminal: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.paused = False
        self.skip = threading.Event()
        threading.Thread(target=self._listen, daemon=True, name="queuety commands").start()

    def send(self, event: WorkerEvent) -> None:
        with self._mutex:
            try:
                self._events.send(event)
            except OSError:  # The debugger is gone, and the watchdog is about to end this process.
                self.paused = True

    def _listen(self) -> None:
        while True:
            try:
                command = self._commands.recv()
            except (EOFError, OSError):
                command = Request("quit")
            match command:
                case Request("pause"):
                    self.paused = True
                case Request("skip"):
                    self.skip.set()
                case Request("quit"):
                    self.paused = True
                    self.work.put(None)
                    self.terminal.put(False)
                    return
                case Request(answer):
                    self.terminal.put(answer == "terminal granted")
                case _:
                    self.paused = False
                    self.work.put(command)
