import re

import pytest

# Each sample's keys, and some lines that its map must then have.
MAPS = {
    "long_pipeline": ("s s s Map k", ["╭─ a ─── ◆ step_a", "▶┃ ◆ step_b", "▶ step_c 2 ms ◀─── b ─╯", "◇ step_d"]),
    "agent_chat": ("c Map k k", ["╭▶┃ ◆ ask 10/10", "╰─╎ ▶ repeat_until ↻"]),
    "approval": ("c 1 enter c Map", ["◆ decline →notify", "◇ pay skipped", "▶ notify"]),
    "book_trip": ("s s s s Map", ["◆ book_flight ×2", "◆ book_hotel ×2"]),
    "every_core": ("c Map k", ["◆◆◆◆◆◆ 6 × starts"]),
    "etl_orders": ("c Map g j", ["◆ load_config 2 ms ───", "◆ add_vat 2 ms ◀─── config ─"]),
    "fan_out": ("c Map k", ["╚═◆◆◆◆◆◆ 6 × documents", "╠═◆ count_words", "╚═◆ measure", "╭─ tokens ─"]),
    "flaky_step": ("c Map", ["◆ fetch_rates ×3"]),
    "paging_loop": ("c Map k k left", ["◆ add_up 199/200", "↻ totals", "◆ more_pages ↻ 200/200"]),
    "parent_child": ("c Map k k", ["◆ quote_shipping child", "↳ ◆ pack", "◆ choose", "◀─── shipping ─╯"]),
    "php_export": ("> Map", ["An export does not say what its steps read", "◆ payload"]),
    "real_objects": ("c Map k", ["╭─ fee, today ─", "├─ invoices ─", "▶ sum_up 2 ms ◀─── invoices ─╯"]),
    "train_model": ("c Map k", ["╭─ strength ─", "├─ train ─", "▶ score 2 ms ◀─── model ─╯"]),
    "silent_bug": ("c Map", ["╭╌╌╌ ✗ config pruned ╌", "╎ ╭─ subtotal ─", "▶┃ ▶ apply_discount !"]),
}
LONG = """
flow = queuety.workflow("long").then(lambda state: {"first": 1}, "begin")
for number in range(1000):
    flow.then(lambda state: {"n": state.get("n", 0) + 1}, f"step{number}")
flow.then(lambda state: {"last": state["first"] + state["n"]}, "end").dispatch()
"""


def drawn(ui):
    return ui.prose(None)


@pytest.mark.long
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.long] if name == "train_model" else []) for name in MAPS]
)
def test_the_map_of_each_sample(drive, name):
    keys, lines = MAPS[name]

    async def scenario(ui):
        await ui.press(*keys.split())
        text = re.sub("───+", "───", drawn(ui))
        assert [line for line in lines if line not in text] == [], ui.text()

    drive(name, scenario, snapshot=True, no_wait=True)


def test_a_wide_terminal_has_boxes_and_the_state_beside_them(drive):
    async def scenario(ui):
        await ui.press("c", "Map")
        assert "╭─▼──" in ui.text("#map")
        assert "── subtotal ─╯" in ui.text("#map")
        assert "State after apply_discount" in ui.text("#state")

    drive("silent_bug", scenario, size=(170, 46), snapshot=True)


def test_the_map_follows_the_run_and_commands_act_on_its_selection(drive):
    async def scenario(ui):
        await ui.press("Map", "j", "j", "j", "b")
        assert "◇ step_c ●" in drawn(ui)
        await ui.press("c")
        assert "▶ step_b" in drawn(ui)
        await ui.press("S")
        assert "▶ step_a" in drawn(ui)
        assert "◇ step_b" in drawn(ui)
        await ui.pilot.click("#map", offset=(40, 1), times=2)
        await ui.see("▶ payload")

    drive("long_pipeline", scenario)


def test_a_failure_shows(drive):
    async def scenario(ui):
        await ui.press("Map", "c", "S")
        assert "◇ bad" in drawn(ui)
        await ui.press("s")
        assert "▶ bad ✗" in drawn(ui)

    drive('queuety.workflow("w").then(lambda state: 1 / 0, "bad").dispatch()', scenario)


@pytest.mark.long
def test_a_step_that_is_out_of_view_has_its_key_named_at_the_edge(drive):
    async def scenario(ui):
        await ui.press("c", "Map")
        assert "↑ first" in ui.text("#map").splitlines()[1]
        await ui.press("g", "j")
        assert "↓ first" in ui.text("#map").splitlines()[-2]

    drive(LONG, scenario)


def test_a_key_is_traced_back_and_each_step_can_be_visited(drive):
    async def scenario(ui):
        await ui.press("c", "c", "u")
        assert "Where invoice came from" in ui.text("#trace")
        assert "#5 apply_discount wrote total for write_invoice" in ui.prose("#trace")
        await ui.press("G")
        assert "✗ config was pruned before apply_discount asked" in ui.prose("#trace")
        await ui.press("g", "j", "enter")
        assert "#5 apply_discount" in ui.header()
        assert ui.screen.state.path == ("total",)
        assert "»4 add_up" in ui.row("#steps", "add_up")
        assert "»" not in ui.row("#steps", "load_config")
        await ui.press("Map")

    drive("silent_bug", scenario, snapshot=True)


def test_a_payload_key_is_traced_forwards(drive):
    source = """
flow = queuety.workflow("w").then(lambda state: {"b": state["a"]}, "uses").then(lambda state: {"c": 1}, "apart")
flow.then(lambda state: {"d": len(dict(state))}, "everything").dispatch({"a": 1})
"""

    async def scenario(ui):
        await ui.press("c", "g", "Affects")
        assert "What a affects · 2 steps" in ui.text("#trace")
        assert "#1 uses read a from start" in ui.prose("#trace")
        assert "#3 everything read the whole state" in ui.prose("#trace")
        assert "apart" not in ui.text("#trace")
        await ui.press("s")
        assert "The run is completed" in ui.prose()
        await ui.press("escape", "escape")
        assert "affects" not in ui.text()

    drive(source, scenario)


def test_an_export_cannot_be_traced(drive):
    async def scenario(ui):
        await ui.press("u")
        assert "a key cannot be traced" in ui.prose()

    drive("php_export", scenario)


@pytest.mark.long
def test_the_views_turn_by_key_and_by_mouse(drive):
    titles = {"State": "State after", "Lifetimes": "Largest keys", "Map": "Map of 5 steps", "Time": "in steps"}

    def shown(ui):
        return [view for view, title in titles.items() if title in ui.text()]

    async def scenario(ui):
        await ui.press("c")
        for key, views in [("v", "Lifetimes Map Time State"), ("Previous view", "Time Map")]:
            for view in views.split():
                await ui.press(key)
                assert shown(ui) == [view]
        for view in ["Time", "Map", "Lifetimes", "Time"]:
            await ui.pilot.click(offset=(ui.text().splitlines()[1].index(view), 1))
            await ui.see(titles[view])
        await ui.press("escape")
        assert shown(ui) == ["State"]
        await ui.pilot.click(offset=(ui.text().splitlines()[1].index("━"), 1))
        await ui.see("#0 payload")

    drive("long_pipeline", scenario)


def test_a_step_that_failed_on_a_pruned_key_has_its_broken_arrow(drive):
    source = """
flow = queuety.workflow("w").then(lambda state: {"a": 1}).then(lambda state: {})
flow.then(lambda state: {"b": state["a"]}, "late").prune_state_after(1).dispatch()
"""

    async def scenario(ui):
        await ui.press("c", "Map")
        assert "✗ a pruned" in drawn(ui)
        assert "╌▶ ▶ late" in drawn(ui)

    drive(source, scenario)


def test_an_append_has_an_arrow_but_is_not_called_a_read(drive):
    source = """
def begin(state): return {"log": [1]}
def note(state): return {"log": queuety.append(2)}
def count(state): return {"log": queuety.append(len(state["log"]))}
queuety.workflow("w").then(begin).then(note).then(count).dispatch()
"""

    async def scenario(ui):
        await ui.press("c", "Map", "k")
        assert "log (append)" in ui.row("#map", "begin")
        assert "─ log ─" in ui.row("#map", "count")
        await ui.press("k", "Affects")
        assert "note appended to log from begin" in ui.prose("#trace")
        assert "count read log from note" in ui.prose("#trace")

    drive(source, scenario)
