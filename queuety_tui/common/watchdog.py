"""Cleaning up after this process, however it ends."""

import subprocess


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
