"""The start screen."""

import os
import signal
import tempfile

import pytest

from queuety_tui.common import saved_runs
from queuety_tui.common.samples import samples
from queuety_tui.tour.start_screen import StartScreen
from tests.support.command import queuety_command, wait_until, write_workflow


def test_it_offers_the_tour_the_samples_and_their_code(drive):
    async def scenario(ui):
        assert "▶ Take the tour" in ui.text()
        assert "To open your own code: queuety FILE.py" in ui.text()
        await ui.pilot.resize_terminal(120, 40)
        await ui.see("None yet. queuety FILE.py keeps one of each run.")
        assert all(f"{each.name} {each.summary[:40]}" in ui.prose("#choices") for each in samples().values())
        await ui.pilot.resize_terminal(80, 24)
        await ui.press("down")
        assert "▶ long_pipeline" in ui.text()
        assert 'queuety.workflow("long_pipeline")' in ui.text("#preview")

    drive(StartScreen, scenario, snapshot=True)


def test_the_tour_opens_and_esc_comes_back(drive):
    async def scenario(ui):
        for key, then in [("enter", "8 lessons"), ("enter", "Lesson 1 of 8"), ("escape", "Esc Start screen")]:
            await ui.pilot.press(key)
            await ui.see(then)
        await ui.pilot.press("escape")
        await ui.see("▶ Take the tour")

    drive(StartScreen, scenario)


@pytest.mark.long
@pytest.mark.parametrize("name", samples())
def test_every_sample_runs_to_its_end_and_leaves_nothing(drive, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    async def scenario(ui):
        await ui.press(*["down"] * (1 + list(samples()).index(name)), "enter")
        await ui.see("Esc Start screen")
        for _ in range(5):
            if "Signal:" in ui.text():
                await ui.type('{"approved":true,"by":"finance"}')
                await ui.press("enter")
            if "COMPLETED" not in ui.text():
                await ui.press("c")
        assert "COMPLETED" in ui.text()
        await ui.pilot.press(*["escape"] * (1 + bool(ui.debugger.notices.latest)))
        await ui.see(f"▶ {name}")
        await ui.until(lambda: not list(tmp_path.iterdir()))

    drive(StartScreen, scenario)
    assert saved_runs.recent() == []


def test_a_recent_recording_opens_without_running_code(drive, tmp_path):
    source = "open('log', 'a').write('x')\nqueuety.workflow('[/orders]').then(lambda s: {'n': 1}, 'one').dispatch()"
    flow = write_workflow(tmp_path, source)
    queuety_command("run", flow, "--record", saved_runs.new_path(flow), cwd=tmp_path)

    async def scenario(ui):
        await ui.press("G")
        assert "[/orders]: completed after #1 one" in ui.text("#choices")
        assert "--resume" in ui.text("#preview")
        await ui.press("enter")
        await ui.see("Esc Start screen")
        await ui.press("s", "r")
        assert "read-only" in ui.prose()

    drive(StartScreen, scenario)
    assert (tmp_path / "log").read_text() == "x"


def test_a_recording_that_cannot_be_read_says_so(drive, tmp_path):
    saved_runs.new_path(tmp_path / "flow.py").write_text("not a recording")

    async def scenario(ui):
        await ui.press("G", "enter")
        await ui.see("It cannot be opened")
        await ui.press("escape")
        assert "flow: cannot be read" in ui.text("#choices")

    drive(StartScreen, scenario)


def test_a_click_previews_and_another_opens(drive):
    async def scenario(ui):
        lines = ui.text().split("\n")
        heading, row = (next(y for y, line in enumerate(lines) if word in line) for word in ("Samples", "etl_orders"))
        await ui.pilot.click(offset=(60, heading))
        assert "▶ Take the tour" in ui.text()
        await ui.pilot.click(offset=(60, row))
        await ui.see('queuety.workflow("etl_orders")')
        await ui.pilot.click(offset=(60, row))
        await ui.see("PAUSED")

    drive(StartScreen, scenario, size=(160, 48))


def test_the_smallest_terminal(drive):
    async def scenario(ui):
        await ui.press("G", "tab", "down", "T")
        await ui.pilot.resize_terminal(80, 24)
        await ui.see(f"▶ {list(samples())[-1]}")

    drive(StartScreen, scenario, size=(1, 1))


@pytest.mark.long
@pytest.mark.parametrize("ending", ["q", signal.SIGTERM, signal.SIGKILL])
def test_a_sample_is_cleared_away_however_the_app_ends(terminal, tmp_path, ending):
    term = terminal(env={"TMPDIR": str(tmp_path)})
    term.see("Take the tour")
    term.send("j\r")
    term.see("PAUSED")
    assert list(tmp_path.glob("queuety-*"))
    if ending == "q":
        term.send("q")
    else:
        os.kill(term.process.pid, ending)
    assert term.exit_status() == (-ending if ending == signal.SIGKILL else 0)
    wait_until(lambda: not list(tmp_path.iterdir()))
