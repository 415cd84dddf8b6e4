"""Stepping, pruning and rewinding, on screen."""

import pytest

APPENDS = """
def log(state):
    with open("log.txt", "a") as file:
        print("ran", file=file)
    return {"logged": True}
queuety.workflow("logs").then(log).then(lambda state: {"done": 1}, "last").dispatch()
"""


def test_the_contracts_example(drive):
    async def scenario(ui):
        assert "PAUSED #0" in ui.header()
        seen = []
        for _ in range(5):
            await ui.press("s")
            seen.append(ui.marks())
        assert seen == ["input +a", "input a +b", "input -a b +c", "input -b c +d", "input -c d +e"]
        assert "COMPLETED" in ui.header()

    drive("long_pipeline", scenario)


def test_each_key_says_how_long_it_has_left(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s")
        assert "payload" in ui.row("#state", "input")
        assert "pruned" in ui.row("#state", " a ")
        assert "goes next" in ui.row("#state", " b ")
        assert "2 steps left" in ui.row("#state", " c ")
        assert ["┃" in ui.row("#steps", name) for name in ("step_a", "step_b", "step_c")] == [False, True, True]
        assert "state 107 B (141 B unpruned)" in ui.header()
        assert "Pruned a: step_a (#1) left the window of 2." in ui.prose()

    drive("long_pipeline", scenario, snapshot=True)


def test_a_pruned_key_stays_for_its_frame_and_unfolds(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s", "g", "j", "space")
        assert '"outputs"' in ui.text("#state")
        assert "a was written by step_a (#1) and read by step_b (#2)." in ui.prose()
        assert "It was pruned after step_c (#3)" in ui.prose()

    drive("long_pipeline", scenario, snapshot=True)


def test_rewinding(drive):
    async def scenario(ui):
        await ui.press("c", "S", "S", "S")
        assert ui.marks() == "input a +b"
        assert "in the past" in ui.header()

    drive("long_pipeline", scenario, snapshot=True)


def test_moving_through_history_runs_nothing(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s")
        for _ in range(10):
            await ui.press("S", "s")
        await ui.press("<", "c")
        assert "PAUSED #1 log latest" in ui.header()
        await ui.press("C", "+", "+", "+", "p")
        assert "PAUSED #1 log latest" in ui.header()

    drive(APPENDS, scenario)
    assert (tmp_path / "log.txt").read_text() == "ran\n"


def test_a_rerun_is_a_new_branch(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c", "S", "r")
        assert "branch 1 PAUSED #1 log latest" in ui.header()
        assert ui.debugger.recording.length(0) == 3

    drive(APPENDS, scenario)
    assert (tmp_path / "log.txt").read_text() == "ran\nran\n"


def test_play_runs_to_the_end_and_pause_stops_it(drive):
    async def scenario(ui):
        await ui.pilot.press("-", "-", "p")
        await ui.see("PLAYING 0.25/s")
        await ui.press("p")
        assert "PAUSED" in ui.header()
        await ui.press(*"++++++", "p")
        assert "COMPLETED #5" in ui.header()

    drive("long_pipeline", scenario)


def test_slow_motion_merges_and_then_prunes_both_ways(drive):
    async def scenario(ui):
        await ui.press("s", "s", "m", "s")
        assert ui.marks() == "input a b +c"
        await ui.press("s")
        assert ui.marks() == "input -a b +c"
        await ui.press("S")
        assert ui.marks() == "input a b +c"
        assert "one too many" in ui.row("#state", " a ")
        assert "merged, not yet pruned" in ui.text("#state")
        await ui.press("S")
        assert ui.marks() == "input a +b"
        await ui.press("s")

    drive("long_pipeline", scenario, snapshot=True)


def test_run_to_the_selected_step(drive):
    async def scenario(ui):
        await ui.press("shift+tab", "G", "k", "t")
        assert "#3 step_c" in ui.header()

    drive("long_pipeline", scenario)


def test_a_key_is_followed_into_the_pruned_group_and_through_its_changes(drive):
    async def scenario(ui):
        await ui.press("s", "g", "j", "c")
        assert "It was pruned after step_c (#3)" in ui.prose()
        await ui.press("[")
        assert "#3" in ui.header()
        await ui.press("[", "[")
        assert "#1" in ui.header()
        assert "a has no earlier change" in ui.prose()
        await ui.press("]")
        assert "#3" in ui.header()

    drive("long_pipeline", scenario)


def test_changes_are_marked_down_to_the_leaf(drive):
    source = """
    def first(state):
        return {"flag": 1, "stats": {"valid": 38, "rejected": 2, "old": [0]}}
    def second(state):
        return {"flag": True, "none": None, "stats": {"valid": 38, "rejected": 3, "priced": 37}}
    queuety.workflow("changes").then(first).then(second).dispatch()
    """

    async def scenario(ui):
        await ui.press("c")
        assert ui.marks() == "~flag ~stats +none"
        assert "1 → True" in ui.row("#state", "flag")
        assert "+1 1 changed -1" in ui.row("#state", "stats")
        await ui.press("2")
        rows = [ui.row("#state", name) for name in ("valid", "rejected", "priced", "old")]
        assert rows == ["valid 38", "~ rejected 2 → 3", "+ priced 37", "- ▸ old [0] 3 B"]
        await ui.press("S", "s")
        assert ui.row("#state", "rejected") == "~ rejected 2 → 3"

    drive(source, scenario, snapshot=True)


def test_step_outputs_rows_are_labelled_with_their_steps(drive):
    async def scenario(ui):
        await ui.press("c", "G", "space", "G", "space", "G")
        assert '"3" step_d ["d"]' in ui.row("#state", "step_d")
        assert '"4" step_e ["e"]' in ui.row("#state", "step_e")

    drive("long_pipeline", scenario)


def test_the_mouse(drive):
    async def scenario(ui):
        footer = ui.text().splitlines()[-1]
        await ui.pilot.click(offset=(footer.index("Continue"), 23))
        await ui.see("COMPLETED")
        await ui.pilot.click("#steps", offset=(10, 2))
        await ui.see("State after step_a")
        await ui.pilot.click("#state", offset=(3, 2))
        await ui.see('[0] "old"')
        await ui.pilot.click("#detail", offset=(ui.text("#detail").index("Source") + 1, 0))
        await ui.see("def step_a")

    drive("long_pipeline", scenario)


@pytest.mark.long
@pytest.mark.parametrize("look", ["light", "no colour", "wide"])
def test_looks(drive, monkeypatch, look):
    async def scenario(ui):
        await ui.press(*"sss", *"T" * (look == "light"))
        assert "+rows" in ui.marks()
        assert ui.app.current_theme.dark == (look != "light")

    if look == "no colour":
        monkeypatch.setenv("NO_COLOR", "1")
    drive("etl_orders", scenario, size=(160, 48) if look == "wide" else (80, 24), snapshot=True)


def test_resizing_keeps_the_place(drive):
    async def scenario(ui):
        await ui.press("c")
        await ui.pilot.resize_terminal(40, 14)
        await ui.pilot.resize_terminal(120, 40)
        await ui.until(lambda: "pruned, from step_c" in ui.text("#state"))
        assert ui.marks() == "input -c d +e"

    drive("long_pipeline", scenario)


def test_the_script_finishes_only_when_asked(drive, tmp_path):
    source = """
    import pathlib
    try:
        queuety.workflow("w").then(lambda state: {"a": 1}).dispatch()
        pathlib.Path("committed").touch()
        print("all done")
    finally:
        pathlib.Path("unwound").touch()
    """

    async def quits(ui):
        await ui.press("c")
        assert "c lets the script finish" in ui.prose()

    async def finishes(ui):
        await ui.press("c", "c")
        assert "all done" in ui.prose()

    assert drive(source, quits) == ["The rest of flow.py, after its dispatch(), did not run."]
    assert [(tmp_path / name).exists() for name in ("committed", "unwound")] == [False, True]
    assert drive(source, finishes) == []
    assert (tmp_path / "committed").exists()
