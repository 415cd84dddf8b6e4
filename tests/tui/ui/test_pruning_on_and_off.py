"""Pruning has the screen where it is on. Where it is off, that room goes to what is selected."""

import re

import pytest

from queuety_tui.ui.state import tree

SIZES = [(80, 24), (140, 36)]
JOB = """
def load(state):
    return {"orders": [{"shop": "Bath", "units": None if n %% 4 == 1 else n} for n in range(12)]}

def count(state):
    return {"units": sum(order["units"] or 0 for order in state["orders"])}

def ask(state):
    return {"messages": [{"role": "user", "content": "How many?"}, {"role": "assistant", "content": "Fifty-one."}]}

queuety.workflow("shop").then(load).then(count).then(ask)%s.dispatch({"day": "Monday"})
"""
OFF = JOB % ""
ON = JOB % ".prune_state_after(2)"
ABOUT_PRUNING = re.compile("reserved|payload|[Pp]run|Advice|size ▁|alive")


def preview(ui):
    """The selected value has a pane of its own where the terminal is wide."""
    return ui.prose("#lower-value" if ui.app.size.width >= 130 else "#detail")


@pytest.mark.parametrize("size", SIZES)
def test_with_pruning_off_the_selected_table_has_the_room(drive, size):
    async def scenario(ui):
        assert not ABOUT_PRUNING.search(ui.text())
        await ui.press("s", "s")
        assert "def count(state):" in ui.prose()
        await ui.press("up")
        assert not ABOUT_PRUNING.search(ui.text())
        assert "shop units str int 3 nulls 0 Bath 0 1 Bath null" in preview(ui)
        assert "s Step S Back c Continue Enter Look ! Ask e Edit r Re-run" in ui.prose(None)

    drive(OFF, scenario, size=size, snapshot=True)


@pytest.mark.parametrize("size", SIZES)
def test_with_pruning_on_it_has_the_room(drive, size):
    async def scenario(ui):
        await ui.press("s", "s", "up")
        assert "last 2" in ui.header()
        assert "payload" in ui.row("#state", "day")
        assert "goes next" in ui.row("#state", "orders")
        assert "reserved" in ui.text("#state")
        assert "Then it is pruned" in ui.prose()
        assert "3 nulls" not in ui.text()
        assert ("× pruned" in ui.text(), "a Advice" in ui.text()) == (size[0] > 80,) * 2

    drive(ON, scenario, size=size, snapshot=True)


@pytest.mark.parametrize("size", SIZES)
def test_a_conversation_shows_its_latest_messages(drive, size):
    async def scenario(ui):
        await ui.press("s", "s", "s", "down", "up")
        assert "assistant [1] Fifty-one." in preview(ui)

    drive(OFF, scenario, size=size)


def test_a_large_table_is_previewed_once_it_has_been_read(drive, monkeypatch):
    monkeypatch.setattr(tree, "SMALL_BYTES", 10)

    async def scenario(ui):
        await ui.press("s", "s", "up")
        await ui.see("3 nulls")

    drive(OFF, scenario)


def test_advice_turns_pruning_on_and_the_screen_follows(drive):
    async def scenario(ui):
        await ui.press("c", "a", "left", "enter", ">")
        assert "reserved" in ui.text("#state")
        assert "× pruned" in ui.text()
        assert "B Compare" in ui.prose(None)

    drive(OFF, scenario, size=SIZES[1])


def test_a_scripts_views_and_dialogs_speak_of_variables_and_lines(drive):
    async def scenario(ui):
        await ui.press(*"sssssss", "v")
        assert "5 variables over 7 lines" in ui.text()
        assert "Largest variables" in ui.text()
        await ui.press("v")
        assert "Map of 13 lines" in ui.text()
        await ui.press("escape", "w")
        assert "a line writes it" in ui.text()
        await ui.press("escape", "Breakpoints")
        assert "Watch a variable" in ui.text()

    drive("sales_script", scenario)
