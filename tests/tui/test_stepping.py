"""Stepping, pruning and rewinding, on screen."""

import re


def marked_keys(ui):
    """Each top-level key of the State pane, with its mark."""
    return [mark.strip() + key for mark, key in re.findall(r"^│([ +~-]) [ ▸▾] (\w+)  ", ui.text("#state"), re.M)]


def test_the_contracts_example(drive):
    async def scenario(ui):
        seen = []
        for _ in range(5):
            await ui.press("s")
            seen.append(" ".join(key for key in marked_keys(ui) if key != "reserved"))
        assert seen == ["input +a", "input a +b", "input -a b +c", "input -b c +d", "input -c d +e"]
        assert "COMPLETED" in ui.text()

    drive("long_pipeline", scenario)


def test_a_pruned_key_stays_for_its_frame_and_unfolds(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s", "g", "j", "space")
        assert '"outputs"' in ui.text("#state")
        assert "a was written by step_a (#1) and read by step_b (#2)." in ui.prose()
        assert "It was pruned after step_c (#3)" in ui.prose()

    drive("long_pipeline", scenario, snapshot=True)
