"""The lifetimes chart, in full and beside the lower pane."""

import re

import pytest

from tests.engine.importers.php.support import path_of


def marks(ui, key, pane="#chart"):
    """A key's row, with each stretch of line as one character."""
    [row] = re.findall(rf"^.[ ▶]{re.escape(key)} (.*).$", ui.text(pane), re.M)
    return re.sub(r"([━┄])\1+", r"\1", row.strip())


def test_every_event_has_a_mark_and_enter_goes_to_the_cell(drive):
    async def scenario(ui):
        await ui.press("c", "c", "S", "v")
        assert [marks(ui, key) for key in ("customer", "config", "subtotal")] == ["●━○━○━", "●━×┄!", "●━○━○×"]
        assert "config was read after it was pruned. It was pruned after price_lines (#3)." in ui.prose("#cell")
        assert "48 B, against 209 B unpruned" in ui.prose("#cell")
        assert re.fullmatch("order ━+ 76 B", ui.row("#largest", "B"))
        await ui.press("[", "enter")
        assert (ui.debugger.level.cursor, ui.screen.state.path) == (3, ("config",))
        await ui.press("v")
        assert "config was pruned. It held 35 B." in ui.prose("#cell")

    drive("silent_bug", scenario, snapshot=True)


APPENDS = """
def note(state): return {"log": queuety.append(2)}
def count(state): return {"log": queuety.append(len(state["log"]))}
queuety.workflow("w").then(note).then(count).dispatch({"log": [1]})
"""


def test_an_append_is_a_read_only_if_the_step_looked_at_the_list(drive):
    async def scenario(ui):
        await ui.press("s")
        assert "Read log" not in ui.prose()
        await ui.press("s")
        assert "Read log" in ui.prose()
        await ui.press("v")
        assert ui.row("#chart", "log").count("○") == 1
        assert "log was read, then appended to." in ui.prose("#cell")
        await ui.press("left")
        assert "log was appended to." in ui.prose("#cell")

    drive(APPENDS, scenario)


def test_a_click_goes_to_its_cell(drive):
    async def scenario(ui):
        await ui.press("c", "c", "v")
        y, line = next((y, line) for y, line in enumerate(ui.text().splitlines()) if "×┄" in line)
        await ui.pilot.click(offset=(line.index("!"), y))
        await ui.until(lambda: ui.app.screen is ui.screen)
        assert (ui.debugger.level.cursor, ui.screen.state.path) == (5, ("config",))

    drive("silent_bug", scenario)


@pytest.mark.long
def test_it_scrolls_both_ways(drive):
    async def scenario(ui):
        await ui.press("c", "v")
        assert "▼602" in ui.text()
        assert "page_200" in ui.text("#chart")
        await ui.press("/")
        await ui.type("page_77")
        await ui.press("enter")
        assert marks(ui, "page_77") == "●━○━×"
        assert "page_200" not in ui.text("#chart")
        await ui.press("<", "s")
        assert "▼1" in ui.text()

    drive("paging_loop", scenario)


@pytest.mark.long
def test_a_wide_terminal_has_a_chart_that_follows_the_cursor(drive):
    async def scenario(ui):
        assert not ui.screen.query("#glance")
        await ui.pilot.resize_terminal(160, 48)
        await ui.press("s", "s", "s", "S")
        assert marks(ui, "a", "#glance") == "●━○━×"
        assert "▼2" in ui.text("#glance")
        assert "glance" not in [widget.id for widget in ui.screen.focus_chain]
        await ui.pilot.resize_terminal(100, 30)
        await ui.until(lambda: "─ Lifetimes" not in ui.text())

    drive("long_pipeline", scenario)


def test_an_export_says_what_it_does_not_know(drive):
    async def scenario(ui):
        await ui.press("v")
        assert "reads unknown" in ui.text()
        assert "was there when the export's events begin" in ui.prose("#cell")

    drive(path_of("forked_copy"), scenario)


def test_an_exports_pruned_read_is_marked(drive):
    async def scenario(ui):
        await ui.press("v")
        assert "┄!" in ui.text()

    drive(path_of("for_each_items_pruned"), scenario)


@pytest.mark.long
@pytest.mark.parametrize("size", [(1, 1), (20, 7), (160, 48)])
@pytest.mark.parametrize("steps", ["", "c"])
def test_every_screen_bears_odd_keys_no_keys_and_any_size(drive, size, steps):
    source = r"""
        odd = lambda state: {"[/a] \x1b[2J\n": 1, "日本語" * 30: 2, "": 3}
        queuety.workflow("[/w]").then(odd, "[/s]\x1b").then(lambda s: {"z": 0}).prune_state_after(1).dispatch()
    """

    async def scenario(ui):
        await ui.press(*steps)
        for keys in ("v g j ] s l", "a left right right y", "= s left . n", "B B"):
            await ui.press(*keys.split())
            assert ui.app.screen is not ui.screen
            assert "\x1b" not in ui.text()
            await ui.press("escape")

    drive(source, scenario, size=size)


def test_the_chart_fits_a_whole_run(drive):
    async def scenario(ui):
        await ui.press("c", "v")
        assert ui.app.screen.query_one("#chart").chart.frames == range(42)
        await ui.pilot.resize_terminal(40, 24)
        await ui.press("z")
        assert ui.app.screen.query_one("#chart").chart.frames == range(0, 42, 2)
        assert marks(ui, "plan") == "●━×"

    drive("agent_chat", scenario, size=(120, 30))
