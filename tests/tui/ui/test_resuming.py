"""Going on with a kept run, and following one that another process writes."""

import subprocess
import sys

import pytest

import queuety
from queuety.recording import Lock
from queuety_tui.common import saved_runs
from tests.support.command import wait_until, write_workflow

FLOW = """
open("top.txt", "a").write("x")
flow = queuety.workflow("two").then(lambda s: {"a": 1}, "a").then(lambda s: {"b": 2}, "b").then(lambda s: None, "c")
other = queuety.workflow("other").then(lambda s: None)
flow.dispatch()
"""
OFFER = "Go on with an earlier run?"


@pytest.fixture
def earlier(drive):
    drive(FLOW, lambda ui: ui.press("s"), keep=True)
    return saved_runs.recent()[0].path


async def opened(ui):
    await ui.until(lambda: ui.screen._reloader)


def test_taking_the_offer_goes_on_in_that_recording_and_leaves_no_other(drive, earlier, tmp_path):
    async def scenario(ui):
        await ui.see("two: paused after #1 a")
        await ui.press("enter")
        assert "#1 a latest" in ui.header()
        assert Lock.is_held(earlier)
        await ui.press("s")

    assert drive(FLOW, scenario, keep=True)[-1] == f"The recording is in {earlier}"
    assert (tmp_path / "top.txt").read_text() == "xx"
    assert sorted(path.name for path in earlier.parent.iterdir()) == [earlier.name, "workflow-file"]
    assert queuety.load(earlier).data == {"a": 1, "b": 2}


def test_escape_starts_afresh_and_O_changes_back_and_forth_keeping_both(drive, earlier):
    async def scenario(ui):
        await ui.see(OFFER)
        await ui.press("escape", "s", "s", "Saved runs", "enter")
        assert ui.debugger.recording.path == earlier
        await ui.press("Saved runs", "enter", "s")
        assert "COMPLETED" in ui.header()

    drive(FLOW, scenario, keep=True)
    assert {run.summary for run in saved_runs.recent()} == {"two: paused after #1 a", "two: completed after #3 c"}
    assert len(list(earlier.parent.iterdir())) == 3


@pytest.mark.long
@pytest.mark.parametrize(
    "options", [{"assign": {"k": 1}}, {"payload": {}}, {"window": 3}, {"keep": False}, {"name": "other"}]
)
def test_there_is_no_offer_when_the_options_ask_for_another_run(drive, earlier, options):
    async def scenario(ui):
        await opened(ui)
        assert OFFER not in ui.text()

    drive(FLOW.replace("flow.dispatch()", ""), scenario, **{"keep": True, "name": "flow"} | options)


def test_runs_without_steps_or_unreadable_are_not_offered(drive, tmp_path):
    async def scenario(ui):
        await opened(ui)
        await ui.press("Saved runs")
        assert "flow.py has no other saved run" in ui.prose()

    drive(FLOW, scenario, keep=True)
    saved_runs.new_path(tmp_path / "flow.py").write_text("not a recording")
    drive(FLOW, scenario, keep=True)


@pytest.mark.long
@pytest.mark.parametrize("trouble", ["in use", "damaged"])
def test_a_run_that_cannot_be_taken_gets_a_message_and_the_new_one_goes_on(drive, earlier, trouble):
    lock = Lock(earlier)

    async def scenario(ui):
        await ui.see("(in use)")
        if trouble == "damaged":
            earlier.write_bytes(earlier.read_bytes()[:5000])
        await ui.press("enter")
        assert f"is {trouble}" in ui.prose()
        await ui.press("c")
        assert "COMPLETED" in ui.header()

    drive(FLOW, scenario, keep=True)
    lock.release()
    assert len(saved_runs.recent()) == 2


WRITER = """
import os, time
def gate(name):
    def wait(state):
        while not os.path.exists(name):
            time.sleep(0.01)
    return wait
flow = queuety.workflow("slow").then(lambda s: None).then(gate("first"), "one").then(gate("second"), "two")
flow.then(lambda s: {"end": 1}, "end").dispatch(record="live.queuety")
"""


@pytest.mark.long
@pytest.mark.parametrize("killed", [False, True])
def test_a_recording_is_followed_to_the_end_of_its_writer(drive, tmp_path, killed):
    path = tmp_path / "live.queuety"
    writer = subprocess.Popen([sys.executable, write_workflow(tmp_path, WRITER)], cwd=tmp_path)

    async def scenario(ui):
        await ui.press(">")
        assert "FOLLOWING #1" in ui.header()
        (tmp_path / "first").touch()
        await ui.see("FOLLOWING #2 one")
        writer.kill() if killed else (tmp_path / "second").touch()
        await ui.see("PAUSED #2 one the end" if killed else "COMPLETED #4 end the end")

    try:
        wait_until(lambda: path.exists() and len(queuety.load(path).frames) == 2)
        drive(path, scenario)
    finally:
        writer.kill()
        writer.wait()


def test_frames_written_just_as_the_writer_ends_are_not_missed(drive, tmp_path):
    path = tmp_path / "live.queuety"
    run = queuety.workflow("w").then(lambda s: None, "a").then(lambda s: None, "b").start(record=path)

    async def scenario(ui):
        follow = ui.debugger.navigation.follow

        def follow_then_finish():
            grew = follow()
            if run.status == "paused":
                run.resume()
            return grew

        ui.debugger.navigation.follow = follow_then_finish
        await ui.see("COMPLETED #2 b")

    drive(path, scenario)


def test_a_run_that_is_refused_leaves_the_cursor_where_it_was(drive, earlier):
    lock = Lock(earlier)

    async def scenario(ui):
        await ui.see("(in use)")
        await ui.press("escape", "s", "s", "Saved runs", "enter")
        assert "is in use" in ui.prose()
        assert "#2 b latest" in ui.header()

    drive(FLOW, scenario, keep=True)
    lock.release()
