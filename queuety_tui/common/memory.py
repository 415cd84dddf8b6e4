"""The real memory of the process that runs the steps, which the commands put in each frame."""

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
