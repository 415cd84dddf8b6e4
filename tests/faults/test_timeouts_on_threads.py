"""Timeouts on threads that come and go, while the collector closes the recordings of failed runs."""

import subprocess
import sys

import pytest

from tests.faults.support import LONG
from tests.support.command import write_workflow

SECONDS = 60 if LONG else 4


@pytest.mark.long
def test_timeouts_on_threads_neither_crash_nor_hang(tmp_path):
    file = write_workflow(
        tmp_path,
        f"""
        import faulthandler, gc, threading, time
        faulthandler.enable()
        gc.set_threshold(50, 2, 2)
        def fail(state):
            raise ValueError
        def overrun(state, item):
            released.wait()
        failing = queuety.workflow("failing").then(fail)
        quick = queuety.workflow("quick").for_each("items", lambda state, item: item, "out", concurrency=2, timeout=30)
        late = queuety.workflow("late").for_each("items", overrun, "out", concurrency=4, timeout=0.001)
        items = list(range(20))
        causes = set()
        end = time.monotonic() + {SECONDS}
        while time.monotonic() < end:
            released = threading.Event()
            for workflow in (failing, late, failing):
                try:
                    workflow.dispatch({{"items": items}})
                except queuety.WorkflowFailed as failure:
                    causes.add((workflow.name, type(failure.cause).__name__))
            released.set()
            assert quick.dispatch({{"items": items}}).data["out"] == items
        print(sorted(causes))
        """,
    )
    done = subprocess.run([sys.executable, file], capture_output=True, text=True, timeout=SECONDS + 60)

    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "[('failing', 'ValueError'), ('late', 'TimeoutError')]\n"
