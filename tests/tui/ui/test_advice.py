"""Advice and what-if, on screen."""

from queuety.records import Pruning
from tests.engine.importers.php.support import path_of

FAR_READS = """
    def write(state):
        i = state.get("i", 0) + 1
        return {"i": i, f"k{i}": i, "more": i < 1200}
    def read(state):
        return {"sum": sum(state[f"k{i}"] for i in range(1, 1201))}
    queuety.workflow("far").then(write).repeat_while("write", "more").then(read).dispatch()
"""


def test_the_arrows_show_what_would_be_kept_and_what_would_break(drive):
    async def scenario(ui):
        await ui.press("c", "c", "a")
        assert "★ Recommended: keep last 1 + config and subtotal" in ui.text()
        assert ui.row("#settings", "▶").startswith("▶ ★ 1 config, subtotal 149 B")
        assert ui.row("#settings", "now").startswith("2 now config 180 B config, customer, invoice, total")
        assert "The smallest safe window is at least 4" in ui.prose("#outcome")
        assert "No step reads invoice." in ui.prose("#outcome")
        await ui.press("right", "right")
        assert '.prune_state_after(3, keep=["config"], strict=False)' in ui.text()
        assert "asks for config, pruned after add_up (#4)" in ui.text()
        await ui.press("up", "y")
        assert ui.app.clipboard == '.prune_state_after(2, keep=["config"], strict=False)'
        assert "With the keep list ✓ No read breaks peak 180 B" in ui.prose("#outcome")
        assert "Without it ✗ 1 read would break peak 149 B" in ui.prose("#outcome")
        assert len(ui.debugger.root.timeline) == 7

    drive("silent_bug", scenario, snapshot=True)


def test_enter_branches_just_before_the_pruned_read(drive):
    async def scenario(ui):
        await ui.press("c", "c", "a", "down", "space", "enter")
        assert "has this setting already" in ui.text()
        await ui.press("space", "enter")
        assert ui.debugger.recording.branch(1).at == 4
        assert ui.debugger.level.snapshot.pruning == Pruning(2, frozenset({"config"}), strict=False)
        assert "It stops just before apply_discount" in ui.prose()
        await ui.press("c")
        assert ui.debugger.level.snapshot.data()["total"] == 150.0

    drive("silent_bug", scenario)


def test_a_run_with_pruning_off_keeps_its_frames_under_a_safe_window(drive):
    source = """
        flow = queuety.workflow("off").then(lambda s: {"a": 1}).then(lambda s: {"b": 2})
        flow.then(lambda s: {"c": s["a"]}).then(lambda s: {"d": 4}).dispatch()
    """

    async def scenario(ui):
        await ui.press("a")
        assert "No step has run" in ui.text()
        await ui.press("escape", "c", "a")
        assert "The smallest safe window is 2" in ui.text()
        assert "Lifetimes with keep last 2" in ui.text("#preview")
        await ui.press("left", "space")
        assert "×┄┄" in ui.row("#preview", "!")
        await ui.press(*["right"] * 5)
        assert "pruning were off" in ui.text()
        await ui.press("up", "enter")
        assert ui.debugger.recording.branch(1).at == 4
        assert ui.debugger.level.snapshot.keys() == ["c", "d"]

    drive(source, scenario, size=(160, 48))


def test_inside_a_sub_workflow_the_line_is_for_that_workflow(drive):
    async def scenario(ui):
        await ui.press("c", "<", "s", "s", "i", "a", "right")
        assert "This is for the sub-workflow" in ui.prose(None)
        await ui.press("enter")
        assert [level.snapshot.pruning.window for level in ui.debugger.navigation.levels] == [2, 2]
        assert (ui.debugger.branch, ui.debugger.level.record.kind) == (1, "edit")

    drive("parent_child", scenario)


def test_a_thousand_options(drive):
    async def scenario(ui):
        await ui.press("c", "a")
        await ui.see("The smallest safe window is 1,200")
        await ui.press("g", "y")
        assert "1,199 keys: k1, k10" in ui.row("#settings", "▶")
        assert ui.app.clipboard.count('"k') == 1199

    drive(FAR_READS, scenario)


def test_an_export_has_what_if_by_queuetys_rule_and_no_advice(drive):
    async def scenario(ui):
        await ui.press("a")
        assert "No advice" in ui.text()
        assert "Which reads would break is unknown" in ui.text()
        await ui.press("left", "left", "y")
        assert ui.app.clipboard == "->prune_state_after(1)"
        assert "now" not in ui.text("#settings")
        await ui.press("right", "y")
        assert "Ends with d, e, input." in ui.text()
        assert ui.app.clipboard == "->prune_state_after(2)"
        await ui.press("enter")
        assert "read-only" in ui.text()

    drive(path_of("doc_prune0"), scenario)


STRICT = """
    def log_in(state): return {"token": "t", "rate": 0.25}
    def tidy(state): del state["token"]
    def bill(state): return {"total": 200 * (1 - state.get("rate", 0))}
    pricing = queuety.workflow("pricing").then(log_in).then(tidy).prune_state_after(1)
"""


def test_K_mends_a_step_that_failed_on_a_pruned_key_and_a_deleted_key_has_its_story(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        assert "-token" in ui.marks()
        assert "tidy (#2) deleted token" in ui.prose()
        assert "deleted" in ui.row("#state", "token")
        await ui.press("c")
        assert "FAILED #3 bill" in ui.header()
        await ui.press("P")
        assert "rate went here" in ui.prose()
        await ui.press("up")
        assert "token was deleted by tidy (#2)" in ui.prose()
        await ui.press("K")
        assert '.prune_state_after(1, keep=["rate"])' in ui.prose()
        await ui.press("c")
        assert ui.debugger.level.snapshot.data() == {"rate": 0.25, "total": 150}

    drive(STRICT + "    pricing.then(bill).dispatch()", scenario)


def test_a_key_that_a_child_pruned_is_found_advised_on_and_kept(drive):
    async def scenario(ui):
        await ui.press("c", "a")
        assert "The sub-workflow pricing prunes too soon" in ui.prose("#outcome")
        await ui.press("escape", "P")
        assert "-rate" in ui.marks()
        await ui.press("K")
        assert "In the code of pricing, add keep=['rate']" in ui.prose()
        await ui.press("c")
        assert ui.debugger.level.snapshot.data()["total"] == 150

    drive(STRICT + "    queuety.workflow('shop').run_workflow('price', pricing).then(bill).dispatch()", scenario)
