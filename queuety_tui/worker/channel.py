"""The worker's end of the two pipes to the debugger."""

import asyncio
import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from queuety_tui.launch.protocol import Execute, Load, Release, Request, Swap, Swapped, WorkerEvent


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
        self.swap: Callable[[Swap], Swapped] = lambda _: Swapped("The script has not begun.")
        self.quitting = False
        self._wake: Callable[[], object] = lambda: None
        self.paused = False
        self.skip = threading.Event()
        threading.Thread(target=self._listen, daemon=True, name="queuety commands").start()

    def send(self, event: WorkerEvent) -> None:
        with self._mutex:
            try:
                self._events.send(event)
            except OSError:  # The debugger is gone, and the watchdog is about to end this process.
                self.paused = True

    async def next_work(self, *, inside_loop: bool) -> Load | Execute | Release | None:
        """Wait for a command. Inside the script's event loop, its other tasks run meanwhile."""
        if inside_loop:
            loop = asyncio.get_running_loop()
            arrived = asyncio.Event()
            self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
            while self.work.empty():
                await arrived.wait()
                arrived.clear()
        return self.work.get()

    def _put(self, command: Load | Execute | Release | None) -> None:
        self.work.put(command)
        with suppress(RuntimeError):  # The script has closed its loop.
            self._wake()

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
                    self.quitting = True
                    self._put(None)
                    self.terminal.put(False)
                    return
                case Request(answer):
                    self.terminal.put(answer == "terminal granted")
                case Swap():  # On this thread, since a task of the script's may be keeping the main one busy.
                    self.send(self.swap(command))
                case _:
                    self.paused = False
                    self._put(command)
