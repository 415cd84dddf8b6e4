"""Time and interrupts under a test's control, so that a busy machine changes no result."""

import asyncio
import signal
import threading
import time

import pytest


@pytest.fixture
def slept(monkeypatch):
    """The seconds of each `time.sleep` on the test's thread, which returns at once. Other threads really sleep."""
    seconds = []
    real_sleep = time.sleep
    own_thread = threading.current_thread()

    def sleep(length):
        if threading.current_thread() is own_thread:
            seconds.append(length)
        else:
            real_sleep(length)

    monkeypatch.setattr(time, "sleep", sleep)
    return seconds


@pytest.fixture
def interruptible():
    """SIGINT raises `KeyboardInterrupt`, even if the tests were started in the background, where it is ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def presses_ctrl_c():
    """A parallel branch that has Ctrl-C pressed on its first call, once the branches before it have started."""
    has_pressed = threading.Event()

    async def ctrl_c(state):
        if not has_pressed.is_set():
            has_pressed.set()
            asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGINT)
            await asyncio.Event().wait()

    return ctrl_c
