"""The tutorial's keys, pressed in the real debugger. `test_examples.py` runs its commands."""

import pytest

from scripts.manual import TUTORIAL, set_up_tutorial


@pytest.mark.long
def test_the_tutorial_finds_and_fixes_its_bug(drive, tmp_path):
    fix = set_up_tutorial(tmp_path)
    page = " ".join(TUTORIAL.read_text(encoding="utf-8").split())

    async def see_as_quoted(ui, message):
        assert f"`{message}`" in page
        await ui.see(message)

    async def scenario(ui):
        await ui.press("s", "s", "s")
        await see_as_quoted(ui, "-2 rows +1 column")
        await ui.press("c", "S", "up", "enter")
        await ui.see("- 2 103 leeds")
        await ui.see("- 5 107 YORK")
        await ui.press("escape")
        fix.save(tmp_path)
        await see_as_quoted(ui, "clean changed. R re-runs from clean (#2), on a new branch.")
        await ui.press("R")
        await ui.see("3 of 3 will run again")
        await ui.press("enter", "c", "B", "c")
        await ui.see("totals.North 110.0 → 255.0")
        await ui.press("escape")
        await ui.see("State after add_up")

    drive(tmp_path / "sales.py", scenario)
