"""Saving a file while the debugger is open, and the whole story of fixing a step."""

import pytest

import queuety
from queuety_tui.common import saved_runs
from queuety_tui.ui.commands.reloading import take_in_saves
from tests.support.command import queuety_command, write_workflow
from tests.support.saving import save

STORY = """
from rates import VAT

def tally(name):
    with open(name, "a") as file:
        file.write("x")

def costly(state):
    tally("costly.txt")
    return {"net": 100}

def bill(state):
    return {"due": state["net"] - VAT}

tally("top.txt")
flow = queuety.workflow("orders").then(lambda state: {"day": 1}, "load").then(costly)
for number in range(3, 8):
    flow.then(lambda state: None, f"check_{number}")
flow.then(bill).then(lambda state: {"sent": state["due"]}, "send").dispatch()
"""

THREE = """
open("top.txt", "a").write("x")
def a(state):
    return {"a": 1}
def b(state):
    return {"b": 2}
def c(state):
    return {"c": 3}
queuety.workflow("three").then(a).then(b).then(c).dispatch()
"""


@pytest.mark.long
def test_step_8_is_fixed_today_and_tomorrow_and_step_2_runs_once(drive, tmp_path):
    flow, rates = write_workflow(tmp_path, STORY), tmp_path / "rates.py"
    rates.write_text("VAT = 20\n")

    async def today(ui):
        await ui.press("c")
        assert ui.row("#state", "sent").startswith("+ sent 80")
        save(flow, "- VAT", "* VAT")
        await ui.see("bill changed. R re-runs from bill (#8)")
        assert "bill*" in ui.text("#steps")
        assert (tmp_path / "top.txt").read_text() == "x"
        await ui.press("R", "enter", "c")
        assert ui.row("#state", "sent").startswith("+ sent 2000")
        save(flow, "* VAT", "+ VAT", rename=True)
        await ui.see("R re-runs from bill (#8)")
        await ui.press("R", "enter", "c")
        assert "branch 2 COMPLETED" in ui.header()
        assert "*" not in ui.text("#steps")

    async def tomorrow(ui):
        await ui.see("orders: completed after #9 send, 3 branches")
        await ui.press("enter")
        await ui.see("bill changed (VAT in rates.py). R re-runs from bill (#8)")
        assert (tmp_path / "top.txt").read_text() == "xx"
        await ui.press("R", "enter", "c")
        assert (tmp_path / "top.txt").read_text() == "xx"
        assert ui.row("#state", "sent").startswith("+ sent 125")

    said = drive(flow, today, keep=True)
    save(rates, "20", "25", rename=True)
    assert drive(flow, tomorrow, keep=True) == said
    assert (tmp_path / "costly.txt").read_text() == "x"
    [run] = saved_runs.recent()
    recording = queuety.load(run.path).recording
    assert [queuety.Run(recording, branch).data["sent"] for branch in range(4)] == [80, 2000, 120, 125]
    assert sorted(path.name for path in run.path.parent.iterdir()) == [run.path.name, "workflow-file"]
    assert "due" in queuety_command("show", run.path, "--all").stdout


@pytest.mark.long
def test_a_syntax_error_shows_until_it_is_fixed_and_nothing_runs_or_is_lost(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        await ui.press("s", "s")
        save(flow, '{"b": 2}', '{"b": 2 +}')
        await ui.see("flow.py, line 6: SyntaxError")
        await ui.press("s", "R", "r", "S", "s", "escape")
        assert "flow.py, line 6: SyntaxError" in ui.prose()
        assert "main PAUSED #2 b latest" in ui.header()
        assert (tmp_path / "top.txt").read_text() == "x"
        save(flow, "2 +}", "2 + 1}", rename=True)
        await ui.see("b changed.")
        assert "SyntaxError" not in ui.prose()

    drive(flow, scenario)


def test_a_missing_file_is_said_until_it_is_back(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        await ui.press("s")
        flow.rename(tmp_path / "away")
        await ui.see("is missing")
        assert "*" not in ui.text("#steps")
        (tmp_path / "away").rename(flow)
        await ui.until(lambda: "is missing" not in ui.prose())

    drive(flow, scenario)


@pytest.mark.long
def test_the_source_tab_shows_todays_code_and_says_so(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        await ui.press("s", "s", ".", ".")
        save(flow, "def a(", "# A comment.\ndef a(")
        await ui.see("flow.py was saved, and no step's code differs")
        assert "flow.py:6 E opens it" in ui.prose()
        save(flow, '"b": 2', '"b": 22')
        await ui.see("This is today's code, which differs")
        assert 'return {"b": 22}' in ui.prose()

    drive(flow, scenario, snapshot=True)


def test_a_save_pauses_a_continue_at_the_next_boundary(drive, tmp_path):
    waits = 'import os, time\n    while not os.path.exists("go"):\n        time.sleep(0.01)\n    return {"a": 1}'
    flow = write_workflow(tmp_path, THREE.replace('return {"a": 1}', waits))

    async def scenario(ui):
        await ui.pilot.press("c")
        save(flow, '"b": 2', '"b": 22')
        await ui.see("PAUSING")
        (tmp_path / "go").touch()
        await ui.settle()
        assert "PAUSED #1 a" in ui.header()
        assert "flow.py was saved" in ui.prose()
        await ui.press("c")
        assert ui.debugger.root.snapshot.data() == {"a": 1, "b": 22, "c": 3}

    drive(flow, scenario)


def test_a_save_pauses_play(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        ui.debugger.playback.set_speed(0.001)
        await ui.pilot.press("p")
        save(flow, '"b": 2', '"b": 22')
        await ui.see("PAUSED #1 a")

    drive(flow, scenario)


def test_a_save_from_just_before_play_does_not_pause_it(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        await ui.until(lambda: ui.debugger.changes)
        ui.debugger.playback.set_speed(0.001)
        save(flow, '"a": 1', '"a": 11')
        ui.screen.action_command("p")
        take_in_saves(ui.screen)  # As the watcher does, a moment later.
        assert ui.debugger.playback.playing
        ui.debugger.playback.set_speed(1000)
        await ui.see("COMPLETED")
        assert ui.debugger.root.snapshot.data()["a"] == 11

    drive(flow, scenario)


def test_a_renamed_next_step_has_no_match_and_its_successor_is_offered(drive, tmp_path):
    flow = write_workflow(tmp_path, THREE)

    async def scenario(ui):
        await ui.press("s")
        save(flow, "then(b)", 'then(b, "bee")')
        await ui.see("The workflow's definition changed.")
        await ui.press("s", "enter")
        assert "no longer has one of that name. s goes on with bee instead." in ui.prose()
        await ui.press("s")
        assert "#2 bee" in ui.header()
        assert "definition changed" not in ui.prose()

    drive(flow, scenario)


def test_a_sub_workflow_under_way_goes_back_to_its_changed_step(drive, tmp_path):
    source = THREE.replace(
        ".then(a).then(b).then(c)", '.then(a).run_workflow("child", queuety.workflow("child").then(b).then(c))'
    )
    flow = write_workflow(tmp_path, source)

    async def scenario(ui):
        await ui.press("s", "i", "s")
        save(flow, '"b": 2', '"b": 22')
        await ui.see("R re-runs from there, in child,")
        assert "b*" in ui.text("#steps")
        await ui.press("R", "enter", "c")
        assert ui.debugger.root.snapshot.data() == {"a": 1, "b": 22, "c": 3}

    drive(flow, scenario)
