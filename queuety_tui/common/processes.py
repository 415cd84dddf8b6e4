"""This process's real memory, and cleaning up after it however it ends."""

import subprocess
import time

from queuety.recording import Recording

_SECONDS_APART = 0.01  # Measuring costs as much as a whole tiny step, so in a burst of those most frames go without.


class _Meter:
    def __init__(self) -> None:
        import psutil  # It is slow to import, and only a command that runs steps needs it.

        self._process = psutil.Process()
        self._next_time = 0.0

    def __call__(self) -> int:
        now = time.monotonic()
        if now < self._next_time:
            return 0
        self._next_time = now + _SECONDS_APART
        return int(self._process.memory_info().rss)


def note_memory(recording: Recording) -> None:
    """Have the frames that this process records from now on hold its memory."""
    recording.measure_memory = recording.measure_memory or _Meter()


class Watchdog:
    """Runs a shell command on `$1` when this process ends, unless it has been dismissed.

    It waits for our end of a pipe to close, which even `kill -9` does. A thread in the worker could not
    be relied on, since a step stuck in C code never lets one run.
    """

    def __init__(self, command: str, argument: object, output: int = subprocess.DEVNULL) -> None:
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", f"read line; {command}", "queuety-watchdog", str(argument)],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()
