"""Each kind of step, at 80x24."""

GATE = """
import os, time
def gate(name):
    while not os.path.exists(name):
        time.sleep(0.01)
"""


def test_a_loop_shows_its_pass(drive):
    source = """
    def count(state):
        return {"n": state.get("n", 0) + 1}
    queuety.workflow("loop").then(count).repeat_until("count", "n", 3).prune_state_after(1).dispatch()
    """

    async def scenario(ui):
        await ui.press(*"sssss")
        assert "pass 3" in ui.header()
        await ui.press("s")
        assert [ui.row("#steps", f"{number} repeat")[-3:] for number in (2, 4, 6)] == ["↻ 1", "↻ 2", "✓ 3"]
        assert "does not count towards the window" in ui.prose()

    drive(source, scenario, snapshot=True)


def test_a_jump_shows_where_it_went_and_what_it_skipped(drive):
    source = """
    def route(state):
        return {"_next_step": "ship"}
    flow = queuety.workflow("jump").then(route).then(lambda state: None, "review").then(lambda state: None, "escalate")
    flow.then(lambda state: {"shipped": True}, "ship").dispatch()
    """

    async def scenario(ui):
        await ui.press("c", "shift+tab", "k")
        assert ui.row("#steps", "route").endswith("→ship")
        assert [ui.row("#steps", name) for name in ("review", "escalate")] == ["review skipped", "escalate skipped"]
        assert "escalate was skipped: route (#1) jumped to ship." in ui.prose()

    drive(source, scenario, snapshot=True)


def test_parallel_branches_show_progress_and_then_unfold(drive, tmp_path):
    source = f"""{GATE}
def quick(state):
    print("hello from quick")
    return {{"q": 1}}
def slow(state):
    gate("go")
    raise ValueError("too slow")
queuety.workflow("group").parallel([quick, slow], "both").dispatch()
"""

    async def scenario(ui):
        await ui.pilot.press("s")
        await ui.until(lambda: ui.row("#steps", "both") == "both 1/2")
        assert [ui.row("#steps", name) for name in ("quick", "slow")] == ["quick ✓", "slow …"]
        (tmp_path / "go").touch()
        await ui.settle()
        assert "both (#1) failed in slow" in ui.prose()
        await ui.press("shift+tab", "space", "j", "j")
        assert "ValueError: too slow" in ui.prose()
        await ui.press("k")
        assert "q 1 hello from quick" in ui.prose()

    drive(source, scenario, snapshot=True)


def test_a_for_each_unfolds_into_its_items(drive):
    source = """
    def invert(state, item):
        return 1 / item
    queuety.workflow("each").for_each("numbers", invert, "inverses").dispatch({"numbers": [1, 2, 0, 4]})
    """

    async def scenario(ui):
        await ui.press("s", "shift+tab", "space", "j", "j")
        assert [ui.row("#steps", f"item {index}") for index in (1, 2, 3)] == ["item 1 ✓", "item 2 ✗", "item 3 not run"]
        assert "inverses 0.5" in ui.prose()

    drive(source, scenario, snapshot=True)


def test_retries_show_each_attempt_and_a_backoff_can_be_skipped(drive):
    source = """
    calls = []
    def flaky(state):
        calls.append(1)
        if len(calls) == 1:
            raise TimeoutError("no answer")
        return {"ok": True}
    queuety.workflow("retry").then(flaky).max_attempts(3, backoff=600).dispatch()
    """

    async def scenario(ui):
        await ui.pilot.press("s")
        await ui.see("flaky failed, and is tried again in")
        await ui.press("Skip wait", "shift+tab", "space", "j")
        assert [ui.row("#steps", f"attempt {n}") for n in (1, 2)] == ["attempt 1 ✗", "attempt 2 ✓"]
        assert "TimeoutError: no answer" in ui.prose()

    drive(source, scenario, snapshot=True)


def test_a_delay_counts_down_and_can_be_skipped(drive):
    async def scenario(ui):
        await ui.pilot.press("s")
        await ui.see("Skip wait (Ctrl-P) skips it")
        assert ui.row("#steps", "delay").endswith("left")
        await ui.press("Skip wait")
        assert ui.row("#steps", "delay").endswith("skipped")

    drive(
        'queuety.workflow("wait").delay(hours=1).then(lambda state: None, "after").dispatch()', scenario, snapshot=True
    )


WAITS = """
def undo(state):
    print("undoing")
    return {"released": 1 // state["divisor"]}
flow = queuety.workflow("approve").wait_for_signal("verdict").then(lambda state: {"paid": state["ok"]}, "pay")
flow.on_cancel(undo).dispatch({"divisor": 1})
"""


def test_a_signals_json_is_checked_as_it_is_typed(drive):
    async def scenario(ui):
        await ui.press("c")
        await ui.type("[1]")
        assert "Send a mapping" in ui.prose("#verdict")
        await ui.press("ctrl+u", *'{"ok": tru', "enter")
        assert "✗" in ui.prose("#verdict")
        await ui.type("e}")
        assert "It writes ok." in ui.prose("#verdict")

    drive(WAITS, scenario, snapshot=True)


def test_a_signal_lets_the_run_go_on(drive):
    async def scenario(ui):
        await ui.press("s", "escape")
        assert "WAITING" in ui.header()
        await ui.press("s", *'{"ok": 5}', "enter", "s")
        assert ui.marks() == "divisor ok +paid"

    drive(WAITS, scenario)


def test_cancelling_shows_the_cleanups_result(drive):
    async def scenario(ui):
        await ui.press("Cancel run", "enter")
        assert "CANCELLED" in ui.header()
        assert "Its cleanup handler returned {'released': 1} undoing" in ui.prose()

    drive(WAITS, scenario, snapshot=True)


def test_cancelling_shows_the_cleanups_failure(drive):
    async def scenario(ui):
        await ui.press("Cancel run", "enter")
        assert "Its cleanup handler failed: ZeroDivisionError" in ui.prose()
        await ui.press("s")
        assert "The run is cancelled" in ui.prose()

    drive(WAITS, scenario, assign={"divisor": 0})


NESTED = """
def writes(key):
    return lambda state: {key: 1}
inner = queuety.workflow("inner").then(writes("x"), "deep_x").then(writes("y"), "deep_y")
child = queuety.workflow("child").then(writes("p"), "pack").run_workflow("nested", inner).then(writes("q"), "quote")
queuety.workflow("parent").then(writes("a"), "first").run_workflow("kid", child).then(writes("z"), "last").dispatch()
"""


def test_stepping_into_a_sub_workflow(drive):
    async def scenario(ui):
        await ui.press("s", "i")
        assert "parent › kid · main PAUSED #0" in ui.header()
        await ui.press("s", "i", "s")
        assert "parent › kid › nested" in ui.header()
        assert ui.marks() == "a p +x"

    drive(NESTED, scenario, snapshot=True)


def test_stepping_over_and_out_of_sub_workflows(drive):
    async def scenario(ui):
        await ui.press("s", "i", "s", "s")
        assert "parent › kid · main PAUSED #2 nested" in ui.header()
        await ui.press("o")
        assert "parent · main PAUSED #2 kid latest" in ui.header()
        await ui.press("i", "s", "s", "s")
        assert "kid · main PAUSED #3 quote" in ui.header()
        await ui.press("s")
        assert "parent · main PAUSED #2 kid latest" in ui.header()
        assert len(ui.debugger.root.timeline) == 3

    drive(NESTED, scenario)


def test_continuing_from_inside_a_sub_workflow_comes_out(drive):
    async def scenario(ui):
        await ui.press("s", "i", "s", "i", "c")
        assert "parent · main COMPLETED #3 last" in ui.header()

    drive(NESTED, scenario)
