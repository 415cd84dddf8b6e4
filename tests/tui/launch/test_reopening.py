"""Scripts that reopen or resume a run. `python` is the measure of what they print, write and exit with."""

import json
import subprocess
import sys

import pytest

import queuety
from queuety_tui.common import saved_runs
from tests.support.command import queuety_command, write_workflow
from tests.support.saving import save
from tests.tui.cli.support import assert_refused, names

FLOW = """
import asyncio, os, sys, tempfile
def step(name):
    def handler(state):
        with open("calls", "a") as calls:
            calls.write(name + " ")
        return {name: state.get("answer")}
    return handler
flow = queuety.workflow("refund").then(step("draft"), "draft").wait_for_signal("approval", "answer")
flow.then(step("pay"), "pay").then(step("mail"), "mail")
def say(run):
    print("app:", run.status, run.data, file=open("said", "a"))
"""
RECORD = 'say(flow.dispatch(record="app.queuety"))\n'
APPROVE = 'say(flow.reopen("app.queuety").signal("approval", 7).resume())\n'
APPS = {
    "reopens": RECORD + APPROVE,
    "same object": 'run = flow.dispatch()\nsay(run)\nrun.signal("approval", 7)\nrun.resume()\nsay(run)',
    "same object, recorded": 'run = flow.dispatch(record="app.queuety")\nrun.signal("approval", 7).resume()\nsay(run)',
    "signals and resumes apart": RECORD
    + 'flow.reopen("app.queuety").signal("approval", 7)\nsay(flow.reopen("app.queuety").resume())',
    "drops its run": 'flow.dispatch(record="app.queuety").signal("approval", 7)\n'
    + 'say(flow.reopen("app.queuety").resume())',
    "resumes too soon": RECORD + 'say(flow.reopen("app.queuety").resume())\n' + APPROVE,
    "skips a step": RECORD + 'say(flow.reopen("app.queuety", from_step="mail").resume())',
    "goes back and reuses": RECORD
    + APPROVE
    + 'run = flow.reopen("app.queuety", from_step="pay", reuse=["mail"])\nsay(run.resume())',
    "exits": RECORD + APPROVE + "sys.exit(5)",
    "async": """
async def main():
    say(await flow.dispatch_async(record="app.queuety"))
    say(await flow.reopen("app.queuety").signal("approval", 7).resume_async())
asyncio.run(main())
""",
    "temporary folder": """
with tempfile.TemporaryDirectory() as folder:
    say(flow.dispatch(record=folder + "/r.queuety"))
    say(flow.reopen(folder + "/r.queuety").signal("approval", 7).resume())
""",
    "two at once": """
runs = [flow.dispatch({"n": n}) for n in (1, 2)]
for run in runs:
    say(run.signal("approval", 7).resume())
""",
    "records twice": RECORD
    + """
try:
    flow.dispatch(record="app.queuety")
except queuety.RecordingError as error:
    print(type(error).__name__, file=open("said", "a"))
"""
    + APPROVE,
}


def under_python(folder, app):
    folder.mkdir(exist_ok=True)
    return subprocess.run([sys.executable, write_workflow(folder, FLOW + app)], cwd=folder, timeout=60).returncode


def left_in(folder):
    """What the app did, as far as the files in its folder tell."""
    left = {name: (folder / name).read_text() for name in ("calls", "said")}
    for path in folder.glob("*.queuety*"):
        run = queuety.load(path)
        left[path.name] = (run.status, [frame.name for frame in run.frames], run.data)
    return left


async def to_the_end(ui):
    """Continue, and leave each signal to the script."""
    for _ in range(20):
        if ui.debugger.program.exited:
            return
        await ui.press("c")
        if "Signal: approval" in ui.text():
            await ui.press("escape", "Return to script")
    raise AssertionError(ui.text())


@pytest.mark.long
@pytest.mark.parametrize("app", APPS)
def test_an_app_does_what_it_does_under_python(tmp_path, drive, app):
    status = under_python(tmp_path / "python", APPS[app])
    expected = left_in(tmp_path / "python")
    for command in ("run", "check"):
        folder = tmp_path / command
        folder.mkdir()
        done = queuety_command(command, write_workflow(folder, FLOW + APPS[app]), cwd=folder)
        assert (done.returncode, done.stderr) == (status, "")
        assert "refund: completed" in done.stdout
        assert left_in(folder) == expected

    async def scenario(ui):
        await to_the_end(ui)
        assert ui.debugger.root.timeline.status() == "completed"
        await ui.press("<", "s", ">")
        assert ui.row("#steps", "mail")

    drive(FLOW + APPS[app], scenario, keep=True)
    assert left_in(tmp_path) == expected


@pytest.mark.long
def test_a_reopened_run_is_reported_once(tmp_path):
    flow = write_workflow(tmp_path, FLOW + RECORD + APPROVE)
    done = queuety_command("run", flow, "--json", cwd=tmp_path)
    assert names(done) == ["payload", "draft", "approval", "pay", "mail"]
    (tmp_path / "app.queuety").unlink()
    checked = json.loads(queuety_command("check", flow, "--json", cwd=tmp_path).stdout)
    assert [run["status"] for run in checked["runs"]] == ["completed"]


@pytest.mark.long
def test_reopen_finds_the_run_where_the_record_option_put_it(tmp_path, drive):
    flow = write_workflow(tmp_path, FLOW + RECORD + APPROVE)
    assert queuety_command("run", flow, "--record", "run.queuety", cwd=tmp_path).returncode == 0
    drive(flow, to_the_end, record=tmp_path / "debug.queuety")
    assert {path.name: queuety.load(path).status for path in tmp_path.glob("*.queuety")} == {
        "run.queuety": "completed",
        "debug.queuety": "completed",
    }


@pytest.mark.long
@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("app", "status", "summary"),
    [
        (APPROVE, 0, "completed"),
        ('flow.reopen("app.queuety").resume()', 3, "waiting"),
        ('flow.reopen("app.queuety").signal("approval", 7)\nsys.exit()', 0, "paused"),
        ('flow.reopen("app.queuety").cancel()', 1, "cancelled"),
        ("try:\n    " + RECORD + "except queuety.RecordingError:\n    " + APPROVE, 0, "completed"),
    ],
)
def test_a_script_that_only_reopens_is_followed(tmp_path, command, app, status, summary):
    under_python(tmp_path, RECORD)
    done = queuety_command(command, write_workflow(tmp_path, FLOW + app), cwd=tmp_path)
    assert done.returncode == status, done.stderr
    assert f"refund: {summary}" in done.stdout
    assert "--resume" not in done.stderr
    assert (tmp_path / "calls").read_text() == ("draft pay mail " if summary == "completed" else "draft ")


@pytest.mark.long
def test_options_are_for_the_dispatch_that_comes_after_a_reopened_run(tmp_path):
    under_python(tmp_path, RECORD)
    flow = write_workflow(tmp_path, FLOW + APPROVE + "say(flow.dispatch())")
    assert queuety_command("run", flow, "--signal", "approval=8", cwd=tmp_path).returncode == 0
    assert (tmp_path / "said").read_text().endswith("'pay': 8, 'mail': 8}\n")
    assert queuety.load(tmp_path / "app.queuety").data["pay"] == 7


@pytest.mark.long
def test_a_record_that_exists_is_refused_before_any_step(tmp_path, drive):
    under_python(tmp_path, RECORD)
    assert_refused(queuety_command("run", "flow.py", cwd=tmp_path), "app.queuety already exists", "--resume")
    with pytest.raises(queuety.QueuetyError, match=r"app\.queuety already exists"):
        drive(tmp_path / "flow.py", to_the_end)
    assert (tmp_path / "calls").read_text() == "draft "


@pytest.mark.long
def test_the_debugger_shows_how_to_return_and_then_steps_through_the_rest(tmp_path, drive):
    async def scenario(ui):
        await ui.press("Return to script")
        assert "The run is paused. Only one that waits" in ui.prose()
        await ui.press("c")
        assert "To leave that to the script, press Esc, and choose Return to script (Ctrl-P)." in ui.prose(None)
        await ui.press("escape")
        assert "Or choose Return to script (Ctrl-P)." in ui.prose()
        await ui.press("Return to script")
        assert "The script has resumed this run." in ui.prose()
        await ui.press("s", "s")
        assert "pay (#3) added pay" in ui.prose()
        assert (tmp_path / "calls").read_text() == "draft pay "
        await ui.press("Restart")
        assert "would signal or resume a recorded run a second time" in ui.prose()
        assert "press q, which prints the recording's path, and run: queuety " in ui.prose()
        assert "--resume RECORDING" in ui.prose()
        assert "--dispatch" not in ui.prose()

    said = drive(FLOW + RECORD + APPROVE, scenario, keep=True)
    recorded = (tmp_path / "app.queuety").resolve()
    assert said == ["The rest of flow.py, after its resume(), did not run.", f"The recording is in {recorded}"]
    assert queuety.load(recorded).frames[-1].name == "pay"
    assert saved_runs.recent() == []

    async def as_advised(ui):
        await ui.press("s")
        assert (tmp_path / "calls").read_text() == "draft pay mail "

    drive(tmp_path / "flow.py", as_advised, resume=recorded)


@pytest.mark.long
def test_the_debugger_follows_a_script_that_only_reopens(tmp_path, drive):
    under_python(tmp_path, RECORD)

    async def scenario(ui):
        assert "The script has resumed this run." in ui.prose()
        assert (tmp_path / "calls").read_text() == "draft "
        await ui.press("c")
        save(tmp_path / "flow.py", 'state.get("answer")', "99")
        await ui.press("r", "c")
        assert "The script has finished." in ui.prose()

    drive(FLOW + 'run = flow.reopen("app.queuety").signal("approval", 7)\nrun.resume()\nsay(run)', scenario, keep=True)
    assert (tmp_path / "said").read_text().endswith("'pay': 7, 'mail': 99}\n")
    assert queuety.load(tmp_path / "app.queuety").data["mail"] == 99


@pytest.mark.long
def test_a_restart_takes_up_a_resumed_run_inside_its_dispatch(tmp_path, drive):
    async def scenario(ui):
        await ui.press("c", "escape", "Return to script", "s", "s", "Restart", "enter")
        await to_the_end(ui)

    drive(
        FLOW + 'run = flow.dispatch()\nif run.waiting_for:\n    run.signal("approval", 7).resume()\nsay(run)', scenario
    )
    assert (tmp_path / "calls").read_text() == "draft pay mail "
    assert (tmp_path / "said").read_text().startswith("app: completed")


@pytest.mark.long
def test_an_older_branch_cannot_return_to_a_script_that_would_reopen_the_newest(tmp_path, drive):
    async def scenario(ui):
        await ui.press("c", "escape", "r")
        ui.debugger.switch(0)
        await ui.press("Return to script")
        assert "The script would reopen the newest branch" in ui.prose()

    drive(FLOW + RECORD + APPROVE, scenario)
    assert not (tmp_path / "app.queuety").exists()


@pytest.mark.long
def test_after_a_restart_the_script_still_finds_the_records_of_its_earlier_dispatches(tmp_path, drive):
    app = """
days = queuety.workflow("day").then(step("load"), "load")
with tempfile.TemporaryDirectory() as folder:
    for path in ("kept.queuety", folder + "/gone.queuety", "last.queuety"):
        days.dispatch(record=path)
        print(queuety.load(path).status, file=open("said", "a"))
"""

    async def scenario(ui):
        await ui.press("c", "c", "c", "c", "c", "Restart", "enter")
        (tmp_path / "said").write_text((tmp_path / "said").read_text() + "restarted\n")
        await to_the_end(ui)

    drive(FLOW + app, scenario)
    assert (tmp_path / "said").read_text().split() == [*["completed"] * 4, "restarted", "completed"]
    assert (tmp_path / "calls").read_text() == "load load load "


@pytest.mark.long
@pytest.mark.parametrize("command", ["run", "check"])
def test_a_failed_run_that_the_script_reopens_and_completes_has_succeeded(tmp_path, command):
    app = """
flaky = queuety.workflow("flaky").then(lambda state: {"said": open("said").read()}, "read")
try:
    flaky.dispatch(record="app.queuety")
except queuety.WorkflowFailed:
    open("said", "w").close()
    flaky.reopen("app.queuety").resume()
"""
    done = queuety_command(command, write_workflow(tmp_path, FLOW + app), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "flaky: completed" in done.stdout


@pytest.mark.long
def test_a_refused_restart_in_a_later_dispatch_says_how_to_come_back_to_it(drive):
    async def scenario(ui):
        await ui.press("c", "escape", "Return to script", "Restart")
        assert "add --dispatch N, which runs those before it again." in ui.prose()

    drive(FLOW + "flow.dispatch()\nflow.dispatch()\n", scenario, size=(120, 30))
