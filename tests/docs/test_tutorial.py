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
        await ui.press("s", "s", "s", "s")
        await see_as_quoted(ui, "8 → 5 rows")
        await see_as_quoted(ui, "A join dropped 2 of 7 rows")
        await ui.see("dropna() 7 rows × 4 -1 row")
        await ui.see("merge(shops, on='shop') 5 rows × 5 -2 rows")
        await ui.press("c", "f", "enter")
        await ui.see("103 leeds")
        await ui.see("107 YORK")
        await ui.press("escape")
        fix.save(tmp_path)
        await see_as_quoted(ui, "R re-runs from line 5")
        await ui.press("R", "c", "B", "B")
        await ui.see("totals.North 110.0 → 255.0")
        await ui.press("escape")
        await ui.see("8 → 7 rows")

    drive(tmp_path / "sales.py", scenario, is_script=True)
