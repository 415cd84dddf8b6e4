"""A recording with a damaged frame gets a clear message, and never a traceback."""

import sqlite3
from contextlib import closing

import pytest

import queuety

STEPS = 1500


def damaged_at(tmp_path, row):
    path = tmp_path / "run.queuety"
    flow = queuety.workflow("w")
    for number in range(STEPS):
        flow.then(lambda state: {"a": state["a"] + 1}, f"step_{number}")
    flow.dispatch({"a": 0}, record=path)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE frames SET body = x'00' WHERE id = ?", (row,))
    return path


def test_damage_that_keeps_the_screen_from_opening_is_told_in_one_line(terminal, tmp_path):
    term = terminal(damaged_at(tmp_path, STEPS), size=(200, 24))
    assert term.exit_status() != 0
    assert "queuety: " in term.text()
    assert "is damaged" in term.text()
    assert b"Traceback" not in term.raw


def test_a_pin_is_still_drawn_beyond_a_damaged_frame(drive, tmp_path):
    async def scenario(ui):
        assert "is damaged" in ui.prose()  # Reading has stopped there, and is not tried over and over.
        await ui.press("!", "a", "ctrl+t")
        await ui.until(lambda: ui.row("#pins", "a") == "a 0")
        await ui.press(">")
        await ui.pilot.resize_terminal(100, 30)
        await ui.see("is damaged")
        assert ui.row("#pins", "a") == "a 0 …"

    drive(damaged_at(tmp_path, STEPS // 2), scenario)


@pytest.mark.long
@pytest.mark.parametrize("command", ["Map", "Affects"])
def test_no_view_goes_on_reading_a_damaged_frame(drive, tmp_path, monkeypatch, command):
    monkeypatch.setattr("queuety_tui.common.jobs._SLICE_SECONDS", 0)  # So the view is drawn before the damage is met.

    async def scenario(ui):
        await ui.press(command)
        assert "is damaged" in ui.prose(None)
        assert not ui.screen.busy

    drive(damaged_at(tmp_path, STEPS // 2), scenario)
