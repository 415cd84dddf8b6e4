"""From a saved function body to its step running, in a script that imports pandas, against a restart."""

import tempfile
import time
from pathlib import Path
from statistics import median

from benchmarks.isolated import QUEUETY
from benchmarks.table import at_least, duration, results
from benchmarks.terminal import Terminal

_SAVES = 7
_SCRIPT = """\
import pathlib, time
import pandas
import queuety

SETTING = {setting}

def load(state):
    return {{"rows": len(pandas.DataFrame({{"n": range(10)}}))}}

def total(state):
    pathlib.Path(__file__).with_name("began").write_text(str(time.time()))
    raise ValueError(f"setting {{SETTING}}, body {body}.")

queuety.workflow("fixing").then(load).then(total).dispatch()
"""


def report() -> str:
    """The two take turns. The step fails every time, so that `s` always tries it again."""
    swaps, restarts = [], []
    with tempfile.TemporaryDirectory() as name:
        script = Path(name, "fixing.py")
        script.write_text(_SCRIPT.format(setting=0, body=0))
        with Terminal([QUEUETY, script, "--no-record"], script.parent) as terminal:
            terminal.shows("PAUSED")
            terminal.press("c", "FAILED")
            for number in range(1, _SAVES + 1):
                terminal.settle()
                saved = time.time()
                script.write_text(_SCRIPT.format(setting=number - 1, body=number))
                terminal.press("s", f"setting {number - 1}, body {number}")
                swaps.append(_began(script) - saved)

                script.write_text(_SCRIPT.format(setting=number, body=number))
                terminal.press("s", r"Restart fixing\.py\?")
                terminal.settle()
                agreed = time.time()
                terminal.press("\r", f"setting {number}, body {number}")
                restarts.append(_began(script) - agreed)
    swap, restart = median(swaps), median(restarts)
    result = f"{duration(swap)}, against {duration(restart)} for a restart"
    return results(
        [at_least("From a saved function body to its step running, with pandas", result, restart / swap, 10)]
    )


def _began(script: Path) -> float:
    return float(script.with_name("began").read_text())
