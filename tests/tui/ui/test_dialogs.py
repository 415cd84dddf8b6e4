"""Find, jump, copy, the full view, help and the palette."""

import json

import pytest

from queuety_tui.common.phrases import Action
from queuety_tui.ui.dialogs.dialog import Menu
from queuety_tui.ui.main.keymap import BY_ID, BY_KEY, GROUPS
from queuety_tui.ui.widgets.rows import ACTION_KEYS

NESTED = """
rows = [{"id": n, "note": "needle" if n in (700, 99_000) else "hay"} for n in range(100_000)]
flow = queuety.workflow("big").then(lambda state: {"rows": rows, "text": "one\\ntwo"}, "load")
flow.dispatch()
"""


@pytest.mark.long
def test_find_unfolds_its_way_to_each_match(drive):
    async def scenario(ui):
        await ui.press("s", "/", *"NEEDLE", "enter")
        assert ui.screen.state.path == ("rows", 700, "note")
        assert "Match 1 of 2" in ui.prose()
        await ui.press("n")
        assert ui.row("#state", "+ note") == '+ note "needle"'
        assert "[99000]" in ui.text("#state")
        await ui.press("N")
        assert "[700]" in ui.text("#state")

    drive(NESTED, scenario)


def test_find_reaches_a_key_that_was_pruned_long_ago(drive):
    async def scenario(ui):
        await ui.press("c", "c", "/", *"config", "enter")
        assert "pruned at #3" in ui.row("#state", "config")
        assert "It was pruned after price_lines (#3)" in ui.prose()
        await ui.press("/")

    drive("silent_bug", scenario, snapshot=True)


def test_find_among_the_steps(drive):
    async def scenario(ui):
        await ui.press("shift+tab", "/", *"_d", "enter")
        assert "step_d has not run yet" in ui.prose()

    drive("long_pipeline", scenario)


def test_jump_by_number_or_name(drive):
    async def scenario(ui):
        await ui.press("c", ":", "2", "enter")
        assert "#2 step_b" in ui.header()
        await ui.press(":", *"step_d", "enter")
        assert "#4 step_d" in ui.header()
        await ui.press(":", "9", "enter")
        assert "The steps so far are 0 to 5." in ui.prose("#verdict")

    drive("long_pipeline", scenario, snapshot=True)


def test_the_full_view_of_a_long_value(drive):
    async def scenario(ui):
        await ui.press("s", "G", "enter")
        assert ui.prose("DocumentList") == "one two"
        await ui.press("escape", "g", "enter", "G")
        assert "99999" in ui.text("TableList")

    drive(NESTED, scenario, snapshot=True)


def test_copying_and_saving(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s", "l", "j", "y")
        assert ui.app.clipboard == "old"
        await ui.press("Copy path")
        assert ui.app.clipboard == "state['a'][0]"
        await ui.press("h", "W", "enter", "W", "enter")
        assert "That exists already" in ui.prose("#verdict")

    drive("long_pipeline", scenario, snapshot=True)
    assert json.loads((tmp_path / "a.json").read_text()) == ["old", "outputs", "go", "away"]


def test_help_names_every_key(drive):
    async def scenario(ui):
        await ui.press("?")
        page = ui.app.screen.query_one("Reader").page
        text = " ".join(" ".join(page.draw(row, 80).plain for row in range(len(page))).split())
        assert [key for key, command in BY_KEY.items() if f"{command.shown} {command.help}" not in text] == []

    drive("long_pipeline", scenario, snapshot=True)


def test_every_command_has_its_own_key_and_its_code():
    assert len(BY_ID) == sum(map(len, GROUPS.values()))
    assert len(BY_KEY) == len([each for each in BY_ID.values() if each.key])


def test_a_message_names_the_key_that_its_action_is_bound_to():
    bound = {each.shown: each.label for each in BY_KEY.values()} | {"p": "Pause"}
    assert {action: bound[key] for action, key in ACTION_KEYS.items()} == {each: each.value for each in ACTION_KEYS}
    in_the_palette = {each.label for each in BY_ID.values() if not each.key}
    assert {action.value for action in Action if action not in ACTION_KEYS} <= in_the_palette


def test_the_palette_runs_a_command(drive):
    async def scenario(ui):
        await ui.press("ctrl+p", *"slow mo")
        await ui.until(lambda: "one at a time" in ui.text() and "Step back" not in ui.text())
        await ui.press("enter")
        await ui.see("Slow motion is on")
        await ui.press("ctrl+p")
        await ui.see("Step back")
        await ui.until(lambda: not any(each.is_running and each.node is ui.app.screen for each in ui.app.workers))
        ui.app.screen.query_one("Input").cursor_blink = False
        assert "Skip wait" not in ui.text()

    drive("long_pipeline", scenario, snapshot=True)


def test_the_question_before_cancelling(drive):
    async def scenario(ui):
        await ui.press("Cancel run", "escape")
        assert "PAUSED" in ui.header()
        await ui.press("Cancel run")
        assert "Cancel the run?" in ui.text()

    drive("long_pipeline", scenario, snapshot=True)


def test_a_completed_run_is_not_offered_a_cancellation_that_would_be_refused(drive):
    async def scenario(ui):
        await ui.press("c", "Cancel run")
        assert "Cancel the run?" not in ui.text()
        assert "cannot be cancelled" in ui.prose()

    drive("long_pipeline", scenario)


def test_a_menu_gives_none_of_the_debuggers_keys_another_meaning():
    from queuety_tui.ui.compare.branches import BranchesMenu

    assert BranchesMenu in Menu.__subclasses__()
    bindings = [binding for menu in Menu.__subclasses__() for binding in vars(menu).get("BINDINGS", ())]
    shared = {(key, each.action) for each in bindings for key in each.key.split(",") if key in BY_KEY}
    assert shared == {("B", "compare"), ("!", "add_condition"), ("w", "add_key"), ("q", "close")}
