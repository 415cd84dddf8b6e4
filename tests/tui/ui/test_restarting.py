"""What lives in the worker: kept over a save, lost only by consent, and cleaned up on leaving."""

import sqlite3

import pytest

from queuety_tui.ui.commands.reloading import take_in_saves
from tests.support.command import wait_until, write_workflow
from tests.support.saving import save

TEMPORARY = """
import pathlib, tempfile
RATE = 1
def write(state):
    pathlib.Path(state["folder"], "rows").write_text("4")
def read(state):
    return {"total": int(pathlib.Path(state["folder"], "rows").read_text()) * RATE + 0}
with tempfile.TemporaryDirectory(dir=".") as folder:
    queuety.workflow("w").then(write).then(read).dispatch({"folder": folder})
"""
CLEANS_UP = """
import atexit, os, time
atexit.register(print, "exit handler ran")
try:
    queuety.workflow("w").then(lambda state: None).then(lambda state: None).dispatch()
finally:
    while not os.path.exists("go"):
        time.sleep(0.01)
    print("finally ran")
"""


def state_of(ui):
    return ui.debugger.root.snapshot.data()


def test_a_saved_comment_keeps_the_open_transaction(terminal, tmp_path):
    source = """
    import sqlite3
    db = sqlite3.connect("app.db")
    db.execute("create table if not exists t (n)")
    def insert(state):
        db.execute("insert into t values (1)")
    queuety.workflow("w").then(insert).then(lambda state: None).dispatch()
    db.commit()
    """
    flow = write_workflow(tmp_path, source)
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("#1 insert")
    save(flow, "def insert", "# A comment.\ndef insert")
    term.send("c")
    term.see("COMPLETED")
    term.send("c")
    term.see("The script has finished")
    assert sqlite3.connect(tmp_path / "app.db").execute("select n from t").fetchall() == [(1,)]


def test_a_temporary_folder_survives_a_fix(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        save(tmp_path / "flow.py", "+ 0", "+ 1")
        await ui.press("R", "enter")
        assert state_of(ui)["total"] == 5

    drive(TEMPORARY, scenario)


def test_a_change_to_the_top_level_asks_and_can_run_from_the_start_with_the_new_payload(terminal, tmp_path):
    flow = write_workflow(tmp_path, TEMPORARY)
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("#1 write")
    save(flow, "RATE = 1", "RATE = 111")
    term.see("outside the")
    term.send("c")
    term.see("A restart loses")
    term.send("\x1b[B\r")
    term.see("branch 1  COMPLETED")
    term.see("444")
    assert len(list(tmp_path.glob("tmp*"))) == 1


def test_declining_a_restart_changes_nothing(drive, tmp_path):
    async def scenario(ui):
        await ui.press("c")
        pid = ui.debugger.program.worker.pid
        save(tmp_path / "flow.py", "RATE = 1", "RATE = 2")
        await ui.press("R")
        said = ui.prose(None)
        assert "flow.py changed outside the bodies of its functions." in said
        assert "go on from here" in said
        await ui.press("escape")
        assert (ui.debugger.program.worker.pid, ui.debugger.recording.newest_branch()) == (pid, 0)

    drive(TEMPORARY, scenario)


def test_before_any_step_a_restart_needs_no_question_and_takes_the_new_payload(drive, tmp_path):
    async def scenario(ui):
        save(tmp_path / "flow.py", "RATE = 1", "RATE = 2")
        await ui.press("c")
        assert state_of(ui)["total"] == 8
        assert "The script has restarted" in ui.prose()

    drive(TEMPORARY, scenario)


def test_a_save_that_is_noticed_during_its_own_restart_does_not_pause_the_run(drive, tmp_path):
    async def scenario(ui):
        await ui.until(lambda: ui.debugger.changes)
        save(tmp_path / "flow.py", "exit handler ran", "the exit handler ran")
        ui.screen.action_command("c")
        assert ui.debugger.program.is_unwinding
        take_in_saves(ui.screen)
        (tmp_path / "go").touch()
        await ui.settle()
        assert ui.debugger.root.timeline.status() == "completed"

    drive(CLEANS_UP, scenario)


def test_the_restart_command_picks_up_a_data_file(drive, tmp_path):
    (tmp_path / "query.sql").write_text("old")
    source = """
    QUERY = open("query.sql").read()
    queuety.workflow("w").then(lambda state: {"first": QUERY}).then(lambda state: {"second": QUERY}).dispatch()
    """

    async def scenario(ui):
        await ui.press("Restart", "s")
        (tmp_path / "query.sql").write_text("new")
        await ui.press("Restart", "enter")
        assert "main PAUSED #1" in ui.header()
        await ui.press("s")
        assert state_of(ui) == {"first": "old", "second": "new"}

    drive(source, scenario)


def test_a_restart_waits_for_the_old_scripts_cleanup(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s", "Restart")
        old = ui.debugger.program.worker
        await ui.pilot.press("enter")
        await ui.see("CLEANING UP")
        (tmp_path / "go").touch()
        await ui.see("The script has restarted")
        assert old.script_output.text() == "finally ran\nexit handler ran\n"

    drive(CLEANS_UP, scenario)


@pytest.mark.long
@pytest.mark.parametrize("forced", [False, True])
def test_quitting_waits_for_the_cleanup_unless_it_is_forced(terminal, tmp_path, forced):
    write_workflow(tmp_path, CLEANS_UP)
    term = terminal("flow.py", "--no-record")
    term.see("PAUSED")
    term.send("q")
    term.see("Waiting for flow.py to finish cleaning up. Ctrl-C forces it to quit.")
    if forced:
        term.send("\x03")
    else:
        (tmp_path / "go").touch()
    assert term.exit_status() == 0
    assert ("finally ran" in term.text() and "exit handler ran" in term.text()) != forced
    assert ("was killed before it had cleaned up" in term.text()) == forced


ASYNC = """
import asyncio, os
async def heartbeat(deadline):
    while not os.path.exists("expire"):
        with open("beats", "a") as beats:
            beats.write("x")
        await asyncio.sleep(0.01)
    deadline.reschedule(0)
async def slow(state):
    print("slow has begun")
    await asyncio.sleep(600)
async def main():
    async with asyncio.timeout(600) as deadline:
        task = asyncio.create_task(heartbeat(deadline))
        await queuety.workflow("w").then(lambda state: None).then(slow).dispatch_async()
asyncio.run(main())
"""


def test_an_async_scripts_tasks_run_while_it_is_paused(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s")
        (tmp_path / "beats").write_text("")
        wait_until(lambda: len((tmp_path / "beats").read_text()) > 3)
        assert "PAUSED #1" in ui.header()

    drive(ASYNC, scenario)


@pytest.mark.parametrize("in_a_step", [False, True])
def test_the_scripts_own_timeout_is_named_and_fails_no_innocent_step(drive, tmp_path, in_a_step):
    async def scenario(ui):
        await ui.press("s")
        if in_a_step:
            await ui.pilot.press("s")
            await ui.see("slow has begun")
        (tmp_path / "expire").touch()
        await ui.see("The script cancelled its own dispatch_async(), as its asyncio.timeout")
        errors = [str(record.error) for record in ui.debugger.root.timeline.records() if record.error]
        assert errors == (["Interrupted: the script cancelled it"] if in_a_step else [])

    drive(ASYNC, scenario)
