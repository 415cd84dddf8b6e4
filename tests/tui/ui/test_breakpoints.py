"""Breakpoints: where they stop, both ways, and where they are remembered."""

import pytest

from queuety_tui.asking.expression import Expression
from queuety_tui.common import folders, saved_runs
from queuety_tui.launch.breakpoints import Breakpoint, before_steps
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from tests.support.command import wait_until, write_workflow

FLOW = """
child = queuety.workflow("child").then(lambda s: {"deep": s["day"]}, "dig").then(lambda s: {"up": 1}, "climb")
(
    queuety.workflow("stops")
    .then(lambda s: {"n": 1, "sum": 5}, "one")
    .then(lambda s: {"n": 1}, "same")
    .then(lambda s: {"n": s["n"] + 1}, "more")
    .run_workflow("nested", child)
    .then(lambda s: {"x": 1}, "late")
    .then(lambda s: None, "last")
    .prune_state_after(2)
    .dispatch({"day": 1})
)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("when", "target", "stops"),
    [
        ("step", "more", "same"),
        ("step", "climb", "nested/dig"),
        ("written", "n", "one same more"),
        ("changed", "n", "one more"),
        ("read", "n", "more"),
        ("read", "day", "nested/dig nested"),
        ("written", "deep", "nested/dig nested"),
        ("written", "day", ""),
        ("pruned", "n", "late"),
        ("condition", "n == 1", "one same"),
        ("condition", "sum > 3", "one same"),
        ("condition", "state['deep'] and 'up' not in state", "nested/dig"),
        ("condition", "nothing", ""),
        ("condition", "math.isclose(n, 1.0)", "one same"),
        ("condition", "n > before['n']", "more"),
    ],
)
def test_the_stops_are_the_same_live_recorded_and_backwards(tmp_path, when, target, stops):
    session = DebugSession(Launch(write_workflow(tmp_path, FLOW)), save=False, terminal=False)

    def journey(move, end):
        seen = []
        while True:
            move()
            wait_until(lambda: debugger.tick() or not debugger.busy)
            if debugger.navigation.depth == 0 and debugger.root.cursor == end:
                return seen
            seen.append(
                "/".join([*(level.name for level in debugger.navigation.levels[1:]), debugger.level.record.name])
            )

    try:
        debugger = session.debugger()
        debugger.breakpoints.use([Breakpoint(when, target), Breakpoint("step", "late", enabled=False)])
        assert journey(debugger.playback.continue_, 6) == stops.split()
        assert journey(debugger.playback.reverse, 0) == stops.split()[::-1]
        assert journey(debugger.playback.continue_, 6) == stops.split()
    finally:
        session.close()


def test_a_condition_knows_which_keys_it_names():
    condition = Expression("len(input) > max(id, 1) and any(isinstance(r, int) for r in rows) and state['a b'].x")
    assert condition.likely_keys == ["a b", "id", "input", "rows"]


def test_b_breaks_before_the_next_step_from_frame_0_and_otherwise_the_selected_one(drive):
    async def scenario(ui):
        await ui.press("b")
        assert ui.row("#steps", "●") == "● one"
        await ui.press("b", "shift+tab", "j", "j", "j", "b")
        assert ui.row("#steps", "●") == "● more"
        await ui.press("c")
        assert "#2 same" in ui.header()
        assert "Stopped before more." in ui.prose()

    drive(FLOW, scenario)


@pytest.mark.long
def test_w_watches_the_selected_key_and_the_list_switches_off_and_deletes(drive):
    async def scenario(ui):
        await ui.press("s", "w", "j", "enter", "c")
        assert "Stopped when n is changed." in ui.prose()
        await ui.press("Breakpoints", "w")
        await ui.type("x")
        assert "No key has been named x" in ui.prose(None)
        await ui.press("enter", "enter", "Breakpoints", "j", "space")
        assert ui.debugger.breakpoints.points == [("changed", "n", True), ("written", "x", False)]
        await ui.press("k", "delete", "escape", "c")
        assert "COMPLETED" in ui.header()
        await ui.press("Breakpoints")
        assert "○ when x is written" in ui.text()

    drive(FLOW, scenario, snapshot=True)


def test_a_condition_is_checked_as_it_is_typed_and_never_run_then(drive, tmp_path):
    async def scenario(ui):
        await ui.press("Breakpoints", "!")
        await ui.type("open('ran','w') or")
        await ui.press("enter")
        assert "That is not a Python expression" in ui.prose(None)
        await ui.type(" dya")
        assert "Did you mean day?" in ui.prose(None)
        await ui.press("enter")
        assert len(ui.debugger.breakpoints.points) == 1

    drive(FLOW, scenario)
    assert not (tmp_path / "ran").exists()


def test_a_condition_that_raises_says_so_and_loses_nothing(drive):
    async def scenario(ui):
        ui.debugger.breakpoints.use([Breakpoint("condition", "1 / (n - 2) > 0")])
        for keys in ["c"], ["<", "c"]:
            await ui.press(*keys)
            assert "#3 more" in ui.header()
            assert "raised ZeroDivisionError" in ui.prose()
        await ui.press("Breakpoints", "delete", "escape", "c")
        assert "COMPLETED #6" in ui.header()

    drive(FLOW, scenario)


def breakpoints_on_opening(drive, what, *keys, **options):
    seen = []

    async def scenario(ui):
        seen.extend(map(str, ui.debugger.breakpoints.points))
        await ui.press(*keys)

    drive(what, scenario, **options)
    return seen


@pytest.mark.long
def test_they_are_remembered_for_the_file_and_never_come_with_a_recording(drive, tmp_path):
    flow = write_workflow(tmp_path, FLOW)
    breakpoints_on_opening(drive, flow, "b", "Breakpoints", "!", *"day==77", "enter", keep=True)
    assert breakpoints_on_opening(drive, flow, keep=True) == ["before one", "when day==77"]
    assert breakpoints_on_opening(drive, write_workflow(tmp_path, FLOW, "other.py"), keep=True) == []
    assert breakpoints_on_opening(drive, flow, "w", "enter", keep=False) == []
    for run in saved_runs.recent(file=flow):
        assert b"day==77" not in run.path.read_bytes()
        assert breakpoints_on_opening(drive, run.path, "b", "w", "enter") == []
    assert breakpoints_on_opening(drive, flow, keep=True) == ["before one", "when day==77"]


def test_a_sample_leaves_no_run_and_no_breakpoint(drive):
    breakpoints_on_opening(drive, "long_pipeline", "b")
    assert [path.name for path in folders.state_folder().iterdir()] == ["key"]


def test_the_break_option_lasts_for_the_session_unless_it_is_touched(drive, tmp_path):
    async def scenario(ui):
        ui.debugger.breakpoints.use(
            before_steps(["same", "late"], ui.debugger.root.spec, ui.debugger.breakpoints.points)
        )
        await ui.press("b", "Breakpoints", "j", "space")

    drive(FLOW, scenario, keep=True)
    assert breakpoints_on_opening(drive, FLOW, keep=True) == ["before one", "before late"]


def test_a_damaged_line_costs_only_itself(drive, tmp_path):
    flow = write_workflow(tmp_path, FLOW)
    lines = b'["step", "late", true]\n\xff{\n["when", 3]\n["step", "gone", true]\n["condition", "n >", true]\n'
    (folders.make(folders.folder_for(flow)) / "breakpoints.jsonl").write_bytes(lines)

    async def scenario(ui):
        assert "Some remembered breakpoints could not be read" in ui.prose()
        await ui.press("c")
        assert "not a Python expression" in ui.prose()
        await ui.press("Breakpoints")
        assert ui.row("#box", "gone") == "● before gone no such step"
        assert ui.row("#box", "late") == "● before late"

    drive(flow, scenario, keep=True)
