"""Editing, adding and deleting values, each on a new branch."""

import pytest

import queuety

FLOW = """
(
    queuety.workflow("edits")
    .then(lambda s: {"cart": {"items": [1, 2], "tax": 5, "old": {"x": 1}}, "tmp": "t"}, "fill")
    .then(lambda s: {"cart": {"items": s["cart"]["items"], "tax": s["cart"]["tax"]}}, "tidy")
    .then(lambda s: {"total": sum(s["cart"]["items"]) + s["cart"]["tax"]}, "total")
    .prune_state_after(1)
    .dispatch({"name": "Ann"})
)
"""


async def select(ui, *path):
    ui.screen.state.go_to(path)
    await ui.settle()


def data(ui):
    return ui.debugger.root.snapshot.data()


def test_edits_branch_and_never_alter_another_branch_even_after_reopening(drive, tmp_path):
    states = {}

    def frames(recording, branch):
        return [frame.state for frame in queuety.Run(recording, branch).frames]

    async def scenario(ui):
        async def run_on(total):
            await ui.press("c")
            if ui.debugger.branch:
                await ui.press("enter")  # The plan.
            assert data(ui)["total"] == total
            states[ui.debugger.branch] = frames(ui.debugger.recording, ui.debugger.branch)
            ui.screen.go(1)

        await run_on(8)
        await select(ui, "cart", "items", 1)
        await ui.press("e", "2", "0", "enter")
        assert "Set cart.items[1] on branch 1; main is kept. s runs tidy on it." in ui.prose()
        assert "2 → 20" in ui.text("#state")
        await run_on(26)
        await select(ui, "cart", "items", 0)
        await ui.press("Delete")
        await run_on(7)

    drive(FLOW, scenario, record=tmp_path / "run.queuety")
    recording = queuety.load(tmp_path / "run.queuety").recording
    assert {branch: frames(recording, branch) for branch in range(3)} == states
    assert states[0][1] == states[1][1] == states[2][1]


def test_a_string_keeps_its_quotes_and_unchanged_makes_no_branch(drive):
    async def scenario(ui):
        await ui.press("e", "enter")
        assert "Nothing changed" in ui.prose()
        await ui.press("e", "B", "o", "escape")
        assert ui.debugger.branch == 0
        await ui.press("e", "B", "o", "enter")
        assert data(ui) == {"name": "Bo"}

    drive(FLOW, scenario)


def test_keys_are_added_and_deleted(drive):
    async def scenario(ui):
        await ui.press("Add key", *"name", "enter")
        assert "That key exists" in ui.prose(None)
        await ui.press("ctrl+u", *"_steps", "enter")
        assert "the engine's own keys" in ui.prose(None)
        await ui.press("ctrl+u", "k", "enter", "[", "enter", *"null]", "ctrl+s")
        assert data(ui) == {"name": "Ann", "k": [None]}
        await select(ui, "name")
        await ui.press("Delete")
        assert data(ui) == {"k": [None]}
        await ui.press("Delete")
        assert "name is not there at this step" in ui.prose()

    drive(FLOW, scenario)


def test_what_was_pruned_or_removed_can_be_put_back_as_it_was(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        await select(ui, "cart", "old", "x")
        await ui.press("e")
        assert "What held that value is gone" in ui.prose()
        await select(ui, "cart", "old")
        await ui.press("e", "ctrl+s")
        assert data(ui)["cart"]["old"] == {"x": 1}
        await select(ui, "tmp")
        await ui.press("e", "enter")
        assert data(ui)["tmp"] == "t"

    drive(FLOW, scenario)


def test_bad_json_is_refused_as_it_is_typed(drive):
    async def scenario(ui):
        await ui.press("s", "e")
        area = ui.app.screen.query_one("TextArea")
        for text, said in [
            ("NaN", "holds NaN"),
            ("1e999", "too large for a float"),
            ("date(2026, 13, 1)", "month must be"),
            ("__import__('os')", "needs double quotes"),
            ('{"a": 1,\n "a": 2}', "has the key 'a' twice"),
        ]:
            area.text = text
            await ui.press("ctrl+s")
            assert "✗" in ui.prose("#verdict")
            assert said in ui.prose("#verdict")
        await ui.press("ctrl+o")
        assert "No editor is set" in ui.prose("#verdict")
        assert area.text == '{"a": 1,\n "a": 2}'
        assert ui.debugger.branch == 0

    drive(FLOW, scenario, snapshot=True)


def test_one_is_not_true(drive):
    async def scenario(ui):
        await ui.press("s")
        await select(ui, "cart", "items", 0)
        await ui.press("e", *"true", "enter")
        assert data(ui)["cart"]["items"][0] is True

    drive(FLOW, scenario)


@pytest.mark.long
@pytest.mark.parametrize("key", ["e", "Add key", "Delete"])
def test_a_recording_cannot_be_edited(drive, tmp_path, key):
    async def inside(ui):
        await ui.press("i", "Delete")
        assert "a › b · branch 1 PAUSED #1 edit" in ui.header()

    async def read_only(ui):
        await ui.press(key)
        assert "A recording is read-only" in ui.prose()

    source = 'queuety.workflow("a").run_workflow("b", queuety.workflow("b").then(lambda s: None)).dispatch({"k": 1})'
    drive(source, inside, record=tmp_path / "run.queuety")
    drive(tmp_path / "run.queuety", read_only)
