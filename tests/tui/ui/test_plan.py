"""The plan before steps run a second time, and the question about work that older code finished."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import queuety_command, wait_until, write_workflow
from tests.support.saving import save

FLOW = """
def did(what):
    with open("log", "a") as file:
        file.write(f"{what} ")
def total(state):
    return {"total": state["net"] * 2}
def costly(state):
    did("costly")
    return {"summary": state["topic"].upper()}
def send(state):
    did("send")
    return {"sent": state["total"]}
flow = queuety.workflow("w").then(total).then(costly).then(send)
"""
FLAT = FLOW + "flow.dispatch({'net': 5, 'topic': 'tea'})"
NESTED = FLOW + (
    "outer = queuety.workflow('outer').run_workflow('kid', flow).then(lambda state: did(state['sent']), 'after')\n"
    "outer.dispatch({'net': 5, 'topic': 'tea'})"
)


def log():
    return Path("log").read_text().split()


async def fix(ui, old, new):
    save(Path("flow.py"), old, new)
    await ui.see("changed")
    await ui.press("R")


def test_an_approval_is_not_reused_with_the_unaffected_steps(drive):
    async def scenario(ui):
        await ui.press("c", "escape")
        ui.debugger.send_signal("approval", {"ok": True})
        await ui.settle()
        await fix(ui, "* 2", "* 3")
        await ui.press("A")
        assert "○ reuse costly" in ui.prose("#menu")
        assert ui.prose("#menu").count("○ reuse") == 1
        assert "a signal may differ now" in ui.prose("#menu")

    drive(FLOW + "flow.wait_for_signal('approval').dispatch({'net': 5, 'topic': 'tea'})", scenario)


@pytest.mark.long
def test_R_shows_the_plan_and_remembers_the_choices(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, "* 2", "* 3")
        plan = ui.prose("#menu")
        assert plan.count("● run") == 3
        assert plan.index("its code changed") < plan.index("unaffected") < plan.index("affected: reads total")
        await ui.press("escape")
        assert ui.debugger.branch == 0
        await ui.press("R", "A", "enter", "c")
        assert ui.debugger.level.snapshot.data()["sent"] == 15
        assert "reused" in ui.row("#steps", "costly")
        await fix(ui, "* 3", "* 4")
        assert "○ reuse costly" in ui.prose("#menu")
        await ui.press("down", "down", "space", "enter", "c")
        assert "stale" in ui.row("#steps", "send")

    drive(FLAT, scenario)
    assert log() == ["costly", "send", "send"]


def test_the_plan_reaches_from_inside_a_sub_workflow_to_the_steps_after_it(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, "* 2", "* 3")
        assert "kid › costly" in ui.prose("#menu")
        assert ui.prose("#menu").endswith("affected: reads sent")
        await ui.press("A", "enter", "c")

    drive(NESTED, scenario)
    assert log() == ["costly", "send", "10", "send", "15"]


def test_going_on_after_an_edit_shows_the_plan_once(drive):
    async def scenario(ui):
        await ui.press("c")
        ui.debugger.fork(0, assign={"topic": "milk"})
        await ui.press("s")
        assert ui.prose("#menu").count("unaffected") == 2
        assert "affected: reads topic" in ui.prose("#menu")
        await ui.press("A", "enter", "c")
        assert ui.debugger.level.snapshot.data()["summary"] == "MILK"

    drive(FLAT, scenario)
    assert log() == ["costly", "send", "costly"]


EACH = """
def scale(state, item):
    return item * 10 // (item != 3)
flow = queuety.workflow("w").for_each("items", scale, "out")
"""
TOP = "flow.dispatch({'items': [1, 2, 3]})"
INSIDE = "queuety.workflow('outer').run_workflow('kid', flow).dispatch({'items': [1, 2, 3]})"


@pytest.mark.long
@pytest.mark.parametrize("start", [TOP, INSIDE], ids=["top", "inside"])
@pytest.mark.parametrize(("keys", "out"), [(["enter"], [10, 20, 300]), (["down", "enter"], [100, 200, 300])])
def test_the_debugger_asks_about_the_items_of_a_changed_handler(drive, start, keys, out):
    async def scenario(ui):
        await ui.press("c")
        save(Path("flow.py"), "10 // (item != 3)", "100")
        await ui.press("c")
        await ui.see("since 2 items finished")
        await ui.press(*keys)
        assert ui.debugger.root.snapshot.data()["out"] == out

    drive(EACH + start, scenario)


def test_it_asks_too_when_the_handler_changed_before_it_opened(drive, tmp_path):
    write_workflow(tmp_path, EACH + TOP)
    queuety_command("run", "flow.py", "--record", "r.queuety")

    async def scenario(ui):
        await ui.press("c")
        await ui.see("Keep the finished work?")
        await ui.press("enter")
        assert ui.debugger.root.snapshot.data()["out"] == [10, 20, 300]

    drive(EACH.replace("10 // (item != 3)", "100") + TOP, scenario, resume=tmp_path / "r.queuety")


@pytest.mark.parametrize("start", [TOP, INSIDE], ids=["top", "inside"])
def test_mending_a_bad_item_by_hand_repeats_no_other(drive, start):
    async def scenario(ui):
        await ui.press("c")
        ui.debugger.fork(ui.debugger.level.last, assign={"items": [1, 2, 4]})
        await ui.press("c")
        assert ui.debugger.root.snapshot.data()["out"] == [10, 20, 40]

    drive(FLOW + EACH.replace("    return", "    did(item)\n    return") + start, scenario)
    assert log() == [*"1234"]


def test_after_an_edit_and_a_changed_handler_the_step_can_start_over(drive):
    async def scenario(ui):
        await ui.press("c")
        ui.debugger.fork(1, assign={"note": 1})
        save(Path("flow.py"), "10 // (item != 3)", "100")
        await ui.press("c", "down", "enter")
        assert ui.debugger.root.snapshot.data()["out"] == [100, 200, 300]

    drive(EACH + TOP, scenario)


CHARGE = """
import os, time
def charge(state):
    open("began", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    with open("log", "a") as file:
        file.write("charge ")
    return {"paid": True}
queuety.workflow("w").parallel([charge, lambda state: None]).dispatch()
"""


def test_a_branch_that_ends_after_ctrl_c_charges_once(drive):
    async def scenario(ui):
        await ui.pilot.press("s")
        await ui.until(Path("began").exists)
        await ui.press("ctrl+c")
        await ui.pilot.press("s")
        await ui.until(lambda: "Waiting for charge" in ui.debugger.link.live_output())
        Path("go").touch()
        await ui.settle()
        assert ui.debugger.root.snapshot.data() == {"paid": True}

    drive(CHARGE, scenario)
    assert log() == ["charge"]


PIPELINE = """
import sqlite3
from slow import did

db = sqlite3.connect("shop.db")
db.execute("CREATE TABLE rows (n)")

def insert(state):
    db.executemany("INSERT INTO rows VALUES (?)", [(1,), (2,), (3,)])
def middle(state):
    return {"total": db.execute("SELECT sum(n) FROM rows").fetchone()[0] * 1000}
def costly(state):
    did("costly")
    return {"summary": "long"}
def send(state):
    did("send")
    return {"sent": state["total"]}

run = queuety.workflow("w").then(insert).then(middle).then(costly).then(send).dispatch()
db.commit()
did(run.data["total"])
"""
SLOW = """
import time
def did(what):
    with open("log", "a") as file:
        file.write(f"{what} ")
time.sleep(0.3)
did("import")
"""


@pytest.mark.long
def test_three_fixes_in_a_terminal_cost_one_import_one_call_and_one_send(terminal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("slow.py").write_text(SLOW)
    file = write_workflow(tmp_path, PIPELINE)
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("c")
    term.see("COMPLETED")
    for fix_number in (1, 2, 3):
        save(file, f"* {999 + fix_number}", f"* {1000 + fix_number}")
        term.see("middle changed")
        term.send("R")
        term.see("run or reuse?")
        if fix_number == 1:
            term.send("Ajj ")
        term.see("1 of 3 will run again")
        term.send("\r")
        term.see(f"Branch {fix_number} runs today's middle")
        term.see(str(6 * (1000 + fix_number)))
        term.see("PAUSED")
        term.send("c")
        term.see("COMPLETED")
    term.send("c")
    wait_until(lambda: len(log()) > 3)
    term.send("q")

    assert term.exit_status() == 0
    assert log() == ["import", "costly", "send", "6018"]
    with closing(sqlite3.connect("shop.db")) as db:
        assert db.execute("SELECT n FROM rows").fetchall() == [(1,), (2,), (3,)]


def test_the_plan_does_not_say_that_a_cached_step_will_run(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, "* 2", "* 3")
        assert "○ cache costly" in ui.prose("#menu")
        assert "reads total (may be cached)" in ui.prose("#menu")
        assert "2 of 3 will run again" in ui.prose("#box")
        await ui.press("enter", "c")

    drive(FLAT.replace("then(costly).then(send)", "then(costly, cache=True).then(send, cache=True)"), scenario)
    assert log() == ["costly", "send", "send"]


SHARED = """
class Prices:
    def __init__(self):
        self.cents = 3500
    def convert(self, state):
        self.cents /= 100
        return {"unit": "euro"}
    def report(self, state):
        open("report.txt", "w").write(str(self.cents))
        return {"price": self.cents}
prices = Prices()
queuety.workflow("w").then(prices.convert).then(prices.report).dispatch()
"""


@pytest.mark.long
def test_a_bound_object_is_restored_and_the_plan_names_what_depends_on_it(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, '"euro"', '"EUR"')
        assert "affected: may use cents" in ui.prose("#menu")
        assert "These outside effects happen again: report writes report.txt." in ui.prose("#box")
        await ui.press("enter", "c")
        assert ui.debugger.level.snapshot.data() == {"unit": "EUR", "price": 35.0}

    drive(SHARED, scenario)


@pytest.mark.long
def test_R_runs_from_a_step_that_was_added_before_the_live_end(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, ".then(send)", '.then(lambda state: {"total": 0}, "zero").then(send)')
        await ui.press("enter")
        await ui.see("The run goes on from zero: that step is new.")
        await ui.press("enter", "c")
        assert (ui.debugger.level.snapshot.data()["sent"], log()) == (0, ["costly", "send", "send"])

    drive(FLAT, scenario)


@pytest.mark.long
def test_a_changed_data_file_marks_its_step_and_the_earlier_answer_is_offered(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c", "escape")
        ui.debugger.send_signal("approval", {"ok": 41})
        await ui.settle()
        Path("rate.txt").write_text("7")
        await ui.see("rate changed (rate.txt)")
        await ui.press("R", "enter", "c")
        assert (ui.debugger.changed_steps, '{"ok": 41}' in ui.prose("#box")) == (frozenset(), True)
        await ui.press("enter")
        assert ui.debugger.level.snapshot.data() == {"rate": "7", "ok": 41}

    (tmp_path / "rate.txt").write_text("5")
    flow = 'queuety.workflow("w").then(lambda state: {"rate": open("rate.txt").read()}, "rate")'
    drive(flow + ".wait_for_signal('approval').dispatch()", scenario)


@pytest.mark.long
def test_only_the_frames_that_older_code_made_are_marked(drive):
    async def scenario(ui):
        await ui.press("s", "s")
        save(Path("flow.py"), "+ 1", "+ 2")
        await ui.see("changed")
        await ui.press("s")
        assert [ui.debugger.is_marked(number, "add") for number in (1, 3)] == [True, False]

    flow = 'def add(state):\n    return {"n": state["n"] + 1}\nqueuety.workflow("w").then(add)'
    drive(flow + '.repeat_until("add", "n", 9).dispatch({"n": 0})', scenario)


@pytest.mark.long
def test_a_changed_step_that_the_user_reuses_is_not_said_to_run(drive):
    async def scenario(ui):
        await ui.press("c")
        await fix(ui, "* 2", "* 3")
        await ui.press("space", "enter")
        await ui.see("Branch 1 reuses the recorded total")

    drive(FLAT, scenario)
