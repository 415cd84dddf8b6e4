"""`queuety run` when something other than a step stops the run."""

import signal
import subprocess
import sys

import pytest

from tests.support.command import QUEUETY, queuety_command, write_workflow
from tests.tui.cli.support import hear_ctrl_c

HANGS = """
import asyncio, time
async def hang(state):
    print("hanging", flush=True)
    await asyncio.sleep(600)
flow = queuety.workflow("w").then(lambda state: {"a": 1}, "first").then(hang)
"""


@pytest.mark.parametrize("dispatch", ["flow.dispatch()", "asyncio.run(flow.dispatch_async())"])
def test_sigterm_is_as_ctrl_c_with_its_own_exit_status(tmp_path, dispatch):
    flow = write_workflow(tmp_path, f"{HANGS}try:\n    {dispatch}\nfinally:\n    print('cleaned up')")
    command = [QUEUETY, "run", flow, "--record", tmp_path / "run.queuety"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while process.stdout.readline() not in ("hanging\n", ""):
            pass
        process.send_signal(signal.SIGTERM)
        printed, said = process.communicate()
    assert process.returncode == 143
    assert "cleaned up" in printed
    assert f"Interrupted after step #1. To go on: queuety run {flow} --resume" in said


@pytest.mark.long
@pytest.mark.parametrize("caught", ["TimeoutError", "KeyError"])
def test_the_scripts_own_timeout_ends_as_under_python(tmp_path, caught):
    main = f"""
async def main():
    try:
        async with asyncio.timeout(0.3):
            await flow.dispatch_async()
    except {caught}:
        print("too slow")
asyncio.run(main())
"""
    flow = write_workflow(tmp_path, HANGS + main)
    plain = subprocess.run([sys.executable, flow], capture_output=True, text=True)
    ours = queuety_command("run", flow)
    assert ours.returncode == plain.returncode == (0 if caught == "TimeoutError" else 1)
    assert ("too slow" in ours.stdout) == ("too slow" in plain.stdout)
    assert "flow.py cancelled its own dispatch_async() after step #1" in ours.stderr
    assert "Interrupted" not in ours.stderr


@pytest.mark.parametrize("module", ["click", "queuety", "queuety_tui.cli.execute"])
def test_ctrl_c_while_the_command_is_being_imported(module):
    code = f"""
import signal, sys
def interrupt(event, given):
    if event == "import" and given[0] == {module!r}:
        signal.raise_signal(signal.SIGINT)
sys.addaudithook(interrupt)
from queuety_tui.cli.main import main
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, preexec_fn=hear_ctrl_c)
    assert (done.returncode, done.stderr) == (130, b"")
