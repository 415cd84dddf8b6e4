"""Branches, the comparison screen, and a run beside itself."""

import threading

import pytest

import queuety
from queuety_samples import long_pipeline
from queuety_tui.ui.compare import screen
from tests.engine.analysis.flows import flow, writes
from tests.engine.importers.php.support import path_of
from tests.support.command import queuety_command

FIXED = ("c", "c", "K", "c")  # silent_bug to its wrong end, then to the right one on a branch.


def test_branches_are_listed_and_enter_switches(drive):
    async def scenario(ui):
        await ui.press("B")
        assert "This run has one branch" in ui.text()
        await ui.press("escape", *FIXED, "B")
        assert "main keep last 2 completed 6 steps" in ui.prose("#box")
        assert "▶ branch 1 main #4: keep last 2 + config completed 7 steps" in ui.prose("#box")
        await ui.press("up", "enter")
        assert (ui.debugger.branch, ui.debugger.level.snapshot.data()["total"]) == (0, 200.0)

    drive("silent_bug", scenario)


def test_a_comparison_opens_on_the_first_difference(drive):
    async def scenario(ui):
        await ui.press(*FIXED, "B", "B")
        assert "edit (only in B, #5)" in ui.text("#paths")
        await ui.press("n", "n", "n")
        assert "No later step differs" in ui.text()
        await ui.press("N", "enter")
        assert (ui.debugger.branch, ui.debugger.level.cursor) == (1, 6)
        await ui.press("B", "up", "B", "s")
        assert "apply_discount (A #5, B #6)" in ui.text("#paths")
        assert "~ total 200.0 → 150.0" in ui.prose("#paths")
        assert "The final states differ" in ui.text()

    drive("silent_bug", scenario, snapshot=True)


def test_comparing_with_a_file_and_ignoring_a_key(drive, tmp_path):
    for name, at in (("a", 1), ("b", 2)):
        flow(writes(meta={"at": at}), writes(x=1)).dispatch(record=tmp_path / f"{name}.queuety")

    async def scenario(ui):
        await ui.press("Compare with a file")
        await ui.type("b.queuety@7")
        await ui.press("enter")
        assert "has no branch '7'" in ui.prose(None)
        await ui.type("b.queuety@main")
        await ui.press("enter")
        assert "~ meta.at 1 → 2" in ui.prose("#paths")
        await ui.press("X", "enter")
        assert "ignoring at" in ui.header()
        assert "no step differs" in ui.header()
        assert "The final states are the same" in ui.text()

    drive(tmp_path / "a.queuety", scenario)


def test_choosing_the_column_that_rows_are_matched_by(drive, tmp_path):
    for name, seats in (("a", "xy"), ("b", "yx")):
        rows = [{"id": number, "seat": seat} for number, seat in enumerate(seats)]
        flow(writes(rows=rows)).dispatch(record=tmp_path / f"{name}.queuety")

    async def scenario(ui):
        await ui.press("Compare with a file")
        await ui.type("b.queuety")
        await ui.press("enter")
        for column, difference in (("id", '"x" → "y"'), ("seat", "0 → 1")):
            await ui.press("M")
            await ui.type(column)
            await ui.press("enter")
            assert difference in ui.prose("#paths")

    drive(tmp_path / "a.queuety", scenario)


def test_large_values_are_compared_like_small_ones(drive, tmp_path):
    same = [{"id": number, "price": 1} for number in range(10_000)]
    for name, price in (("a", 1), ("b", 2)):
        rows = [*same, {"id": 10_000, "price": price}]
        flow(writes(same=same), writes(rows=rows)).dispatch(record=tmp_path / f"{name}.queuety")

    async def scenario(ui):
        await ui.press("Compare with a file")
        await ui.type("b.queuety")
        await ui.press("enter")
        assert "1 step differs" in ui.header()
        assert "1 → 2" in ui.prose("#paths")
        await ui.press("S")
        assert "This step wrote the same on both sides" in ui.prose("#paths")

    drive(tmp_path / "a.queuety", scenario)


@pytest.mark.long
def test_side_by_side_steps_together_and_runs_nothing(drive):
    async def scenario(ui):
        await ui.press("s", "s", "s", "s", "S", "=")
        assert "what if: pruning off" in ui.text()
        assert "pruned" in ui.row("#left", " a ")
        assert "pruned" not in ui.text("#right")
        await ui.press("s", "s")
        assert "A after step_d" in ui.text("#left")
        assert "B after step_d" in ui.text("#right")
        assert "nothing runs here" in ui.text()
        assert len(ui.debugger.root.timeline) == 5
        await ui.press("left")
        assert "what if: keep last 1" in ui.text()
        assert "pruned" in ui.row("#right", " c ")

    drive("long_pipeline", scenario, snapshot=True)


@pytest.mark.parametrize(
    ("export", "other"), [("doc_no_prune", "keep last 2"), ("doc_prune0", "pruning off"), ("rewound", "pruning off")]
)
def test_side_by_side_on_an_export(drive, export, other):
    async def scenario(ui):
        await ui.press("=", ">")
        assert f"what if: {other}" in ui.text()
        assert ("pruned" in ui.text("#right")) == (other != "pruning off")
        await ui.press("enter")
        assert ui.debugger.level.at_end

    drive(path_of(export), scenario)


def test_an_unpruned_run_stands_beside_its_smallest_safe_window(drive, tmp_path):
    flow(writes(a=1), writes(b=1), writes(c=1), lambda state: {"d": state["a"]}).dispatch(record=tmp_path / "r.queuety")

    async def scenario(ui):
        await ui.press(">", "=")
        assert "what if: keep last 3" in ui.text()
        await ui.press("left")
        assert "reads a after pruning" in ui.prose(None)

    drive(tmp_path / "r.queuety", scenario)


def test_side_by_side_on_a_run_that_is_part_way_through_a_sub_workflow(drive, tmp_path):
    child = queuety.workflow("child").wait_for_signal("go")
    flow(writes(a=1), window=1).run_workflow("inner", child).dispatch(record=tmp_path / "r.queuety")

    async def scenario(ui):
        await ui.press("=", ".")
        assert "B is part-way through inner" in ui.prose("#paths")

    drive(tmp_path / "r.queuety", scenario)


def test_the_differences_follow_the_selection_while_the_states_are_on_show(drive, tmp_path):
    flow(writes(a=1), writes(b=1), window=1).dispatch(record=tmp_path / "r.queuety")

    async def scenario(ui):
        await ui.press("=", "<", ".")
        assert "This step wrote the same on both sides" in ui.prose("#paths")
        await ui.press(".", ">", ".")
        assert "This step wrote the same on both sides" not in ui.prose("#paths")

    drive(tmp_path / "r.queuety", scenario)


def test_a_slow_answer_for_an_earlier_window_is_not_shown_for_the_next(drive, tmp_path, monkeypatch):
    flow(writes(a=1), writes(b=1), writes(c=1), window=2).dispatch(record=tmp_path / "r.queuety")
    may_end = threading.Event()
    first_lines = screen.first_lines

    def slow_once(changes):
        monkeypatch.setattr(screen, "first_lines", first_lines)
        may_end.wait()
        return first_lines(changes)

    async def scenario(ui):
        await ui.press(">", "=")
        comparing = ui.app.screen
        monkeypatch.setattr(screen, "first_lines", slow_once)
        await ui.pilot.press(".", ".", "U")
        await ui.until(lambda: "what if: keep last 2" in ui.text())
        may_end.set()
        await ui.until(lambda: not comparing.busy)
        await ui.press(".")
        assert "This step wrote the same on both sides" in ui.prose("#paths")

    drive(tmp_path / "r.queuety", scenario)


@pytest.mark.long
def test_diff_opens_the_screen_in_a_terminal_alone(terminal, tmp_path):
    long_pipeline.workflow.dispatch({"input": "x"}, record=tmp_path / "a.queuety")
    arguments = "diff", tmp_path / "a.queuety", path_of("doc_prune2"), "--screen"
    refused = queuety_command(*arguments)
    assert (refused.returncode, "leave out --screen" in refused.stderr) == (2, True)

    term = terminal(*map(str, arguments))
    term.see('"x" → "data"')
    term.send("q")
    assert term.exit_status() == 0
