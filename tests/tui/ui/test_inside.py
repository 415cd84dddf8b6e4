"""Re-running, fixing and failing inside a sub-workflow: only the step that was asked for runs."""

from tests.support.command import write_workflow

FLOW = """
import os
def ran(name):
    with open("ran", "a") as file:
        file.write(name + " ")
def costly(state):
    ran("costly")
    return {"rate": 2}
def middle(state):
    ran("middle")
    if os.path.exists("crash"):
        os._exit(1)
    if os.path.exists("fail"):
        raise ValueError("no")
    return {"size": 1}
def reader(state):
    ran("reader")
    return {"total": 100 * state.get("rate", 0)}
def last(state):
    ran("last")
    return {"sum": state["total"]}
child = queuety.workflow("child").then(costly).then(middle).then(reader).then(last).prune_state_after(WINDOW)
queuety.workflow("parent").run_workflow("kid", child).then(lambda state: ran("after"), "after").dispatch()
"""
SAFE, SHORT = FLOW.replace("WINDOW", "9"), FLOW.replace("WINDOW", "1")


def ran(tmp_path):
    return (tmp_path / "ran").read_text().split()


def test_r_in_an_unfinished_sub_workflow_runs_the_selected_step_on_a_branch(drive, tmp_path):
    async def scenario(ui):
        await ui.press("i", "s", "s", "s", "S", "r")
        assert "parent › kid · b1 PAUSED #2 middle latest" in ui.header().replace("branch ", "b")
        await ui.press("c")
        assert ui.debugger.level.snapshot.data()["sum"] == 200
        ui.debugger.switch(0)
        assert [child.last for child in ui.debugger.navigation.under_way()] == [3]

    drive(SAFE, scenario)
    assert ran(tmp_path) == ["costly", "middle", "reader", "middle", "reader", "last", "after"]


def test_r_in_a_finished_sub_workflow_keeps_its_earlier_steps(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c", "S", "i", ">", "r", "s")
        assert "COMPLETED" not in ui.header()

    drive(SAFE, scenario)
    assert ran(tmp_path)[5:] == ["last"]


def test_a_sub_workflows_last_step_is_still_the_live_end(drive, tmp_path):
    async def scenario(ui):
        await ui.press("i", *"ssss")
        assert "#4 last latest" in ui.header()
        await ui.press("c")
        assert "COMPLETED" in ui.header()

    drive(SAFE, scenario)


def test_a_comparison_says_that_a_sub_workflow_is_under_way(drive):
    async def scenario(ui):
        await ui.press("c", "S", "i", "s", "r", "B", "g", "B")
        await ui.see("part-way through kid")

    drive(SAFE, scenario)


def test_a_childs_own_pruned_read_is_fixed_from_the_parent(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        assert "kid (#1) failed in reader" in ui.prose()
        await ui.press("P")
        assert "-rate" in ui.marks()
        await ui.press("K")
        assert 'In the code of child, use .prune_state_after(1, keep=["rate"])' in ui.prose()
        await ui.press("c")
        assert ui.debugger.level.snapshot.data() == {"rate": 2, "sum": 200}
        assert "COMPLETED" in ui.header()

    drive(SHORT, scenario)
    assert ran(tmp_path).count("costly") == 1


def test_an_edit_inside_reaches_the_parent(drive, tmp_path):
    async def scenario(ui):
        await ui.press("i", "s")
        with ui.screen.acting() as debugger:
            debugger.fork(1, assign={"rate": 3})
        await ui.press("c")
        assert ui.debugger.level.snapshot.data()["sum"] == 300

    drive(SAFE, scenario)
    assert ran(tmp_path).count("costly") == 1


def test_the_header_follows_a_failure_and_its_retry(drive, tmp_path):
    async def scenario(ui):
        (tmp_path / "fail").touch()
        await ui.press("i", "s", "s")
        assert "FAILED #2 middle latest" in ui.header()
        (tmp_path / "fail").unlink()
        await ui.press("s")
        assert "PAUSED #3 middle latest" in ui.header()

    drive(SAFE, scenario)


def test_a_crash_is_pinned_on_the_childs_step(drive, tmp_path):
    async def scenario(ui):
        (tmp_path / "crash").touch()
        await ui.press("c", "escape")
        assert "kid (#1) failed in middle" in ui.prose()
        await ui.press("i")
        assert ui.row("#steps", "2 middle").endswith("✗")

    drive(SAFE, scenario)


def test_R_goes_to_the_changed_step_inside_and_clears_its_mark(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        write_workflow(tmp_path, SAFE.replace("100 *", "7 *"))
        await ui.see("reader changed")
        await ui.press("R", "enter")
        assert "14" in ui.row("#state", "total")
        assert "reader changed" not in ui.prose()
        await ui.press("c", "R")
        assert "No step that has run has changed" in ui.prose()

    drive(SAFE, scenario)
    assert ran(tmp_path)[5:] == ["reader", "last", "after"]


def test_d_at_a_failed_sub_workflow_opens_in_the_step_that_failed(terminal, tmp_path):
    write_workflow(tmp_path, SAFE)
    (tmp_path / "fail").touch()
    term = terminal("flow.py", "--no-record")
    term.see("PAUSED")
    term.send("c")
    term.see("failed in middle")
    term.send("d")
    term.see('-> ran("middle")')
    assert ran(tmp_path) == ["costly", "middle"]


def test_r_after_a_new_pruning_line_makes_one_branch_and_says_why(drive, tmp_path):
    source = "queuety.workflow('w').then(lambda s: {'a': 1}).then(lambda s: None).then(lambda s: {'b': s.get('a')})"

    async def scenario(ui):
        await ui.press("c")
        write_workflow(tmp_path, f"{source}.prune_state_after(1, keep=['a']).dispatch()")
        await ui.press("r")
        await ui.press("enter")
        assert [branch.id for branch in ui.debugger.recording.branches()] == [0, 1]
        assert ui.debugger.level.snapshot.data() == {"a": 1, "b": 1}
        assert "the run goes on with keep last 1 + a" in ui.prose()

    drive(f"{source}.prune_state_after(1).dispatch()", scenario)
