"""The real command, for the tests of `check` and `diff`."""

import subprocess
import sys


def queuety_command(*arguments):
    command = [sys.executable, "-m", "queuety_tui", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
