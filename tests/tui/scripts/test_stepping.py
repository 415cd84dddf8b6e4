"""A script in the debugger, with a real worker and no screen."""

import pytest

from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.notices import RerunPlanned
from tests.support.command import wait_until
from tests.tui.scripts.random_projects import RandomProject
from tests.tui.scripts.support import edit, write


@pytest.fixture
def debug(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = []

    def start(source, *breaks):
        sessions.append(DebugSession(Launch(write(tmp_path, source), is_script=True), save=False, terminal=False))
        debugger = sessions[-1].debugger()
        debugger.breakpoints.use([Breakpoint("step", f"job.py:{line}") for line in breaks])
        return debugger

    start.sessions = sessions
    yield start
    for session in sessions:
        session.close()


def settle(debugger):
    wait_until(lambda: debugger.tick() or not debugger.busy)
    return debugger.level.snapshot.data()


def step(debugger):
    debugger.playback.step()
    return settle(debugger)


def run_on(debugger):
    debugger.playback.continue_()
    return settle(debugger)


def rerun_to_end(debugger):
    debugger.rerun_changed()
    settle(debugger)
    while prompt := debugger.notices.take_prompt():
        debugger.accept_rerun(prompt)
        settle(debugger)
    return run_on(debugger) if debugger.navigation.status() == "paused" else settle(debugger)


def test_nothing_runs_before_the_first_step_and_each_step_runs_one_statement(debug, tmp_path):
    debugger = debug("""
        open("began", "w").close()
        xs = [1]
        ys = xs
        ys.append(2)
    """)
    assert not (tmp_path / "began").exists()
    assert step(debugger) == {}
    assert (tmp_path / "began").exists()
    assert step(debugger) == {"xs": [1]}
    step(debugger)
    assert step(debugger) == {"xs": [1, 2], "ys": [1, 2]}
    assert debugger.navigation.status() == "completed"


def test_stepping_into_a_call_shows_the_function_s_variables(debug):
    debugger = debug("""
        def double(n):
            twice = n * 2
            return twice
        x = double(4)
        y = x + 1
    """)
    step(debugger)
    debugger.playback.step_into(2)
    assert settle(debugger) == {"n": 4}
    assert step(debugger) == {"n": 4, "twice": 8}
    debugger.playback.step_out()
    assert settle(debugger) == {"x": 8}


def test_a_breakpoint_stops_in_any_pass_of_a_loop(debug):
    debugger = debug(
        """
        total = 0
        for n in range(100):
            if n == 50:
                total += 1000
            total += n
        """,
        4,
    )
    assert run_on(debugger)["n"] == 50
    assert run_on(debugger)["total"] == 5950


def test_a_breakpoint_stops_in_a_function_that_a_library_calls(debug):
    debugger = debug(
        """
        def size(word):
            length = len(word)
            return length
        words = sorted(["ccc", "a"], key=size)
        """,
        3,
    )
    assert run_on(debugger) == {"word": "ccc", "length": 3}
    assert run_on(debugger) == {"word": "a", "length": 1}
    assert run_on(debugger) == {"words": ["a", "ccc"]}


def test_a_saved_line_runs_on_a_new_branch_without_the_lines_before_it(debug, tmp_path):
    debugger = debug("""
        def load():
            with open("loads", "a") as log:
                log.write("x")
            return [1, 2]
        xs = load()
        ys = xs
        ys.append(3)
        total = sum(xs)
    """)
    assert run_on(debugger)["total"] == 6
    edit(tmp_path / "job.py", "append(3)", "append(30)")
    assert rerun_to_end(debugger)["total"] == 33
    assert debugger.branch == 1
    assert (tmp_path / "loads").read_text() == "x"


def test_a_line_that_has_yet_to_run_is_taken_as_it_was_saved(debug, tmp_path):
    debugger = debug("""
        def main():
            a = 1
            b = a + 1
            c = b + 1
        main()
    """)
    for _ in range(3):
        step(debugger)
    edit(tmp_path / "job.py", "a + 1", "a + 10")
    assert run_on(debugger) == {"a": 1, "b": 11, "c": 12}
    assert debugger.branch == 0


def test_a_failed_statement_is_fixed_and_tried_again(debug, tmp_path):
    debugger = debug("""
        xs = [1]
        xs.append(2) or 1 / 0
        n = len(xs)
    """)
    assert run_on(debugger) == {"xs": [1, 2]}
    assert debugger.navigation.status() == "failed"
    edit(tmp_path / "job.py", " or 1 / 0", "")
    assert rerun_to_end(debugger) == {"xs": [1, 2], "n": 2}


def test_a_step_at_a_fixed_line_asks_nothing(debug, tmp_path):
    debugger = debug("x = 1\ny = x / 0\n")
    run_on(debugger)
    edit(tmp_path / "job.py", "/ 0", "/ 1")
    assert (step(debugger), debugger.notices.take_prompt()) == ({"x": 1, "y": 1.0}, None)


def test_a_database_in_memory_stays_alive(debug, tmp_path):
    debugger = debug("""
        import sqlite3
        def fill(db):
            open("fills", "a").write("x")
            db.execute("create table t (n)")
            db.executemany("insert into t values (?)", [(1,), (2,)])
        db = sqlite3.connect(":memory:")
        fill(db)
        answer = db.execute("select sum(n) from t").fetchone()[0]
    """)
    assert run_on(debugger)["answer"] == 3
    edit(tmp_path / "job.py", "sum(n)", "max(n)")
    assert rerun_to_end(debugger)["answer"] == 2
    assert (tmp_path / "fills").read_text() == "x"


def test_an_edited_variable_is_what_the_next_line_gets(debug):
    debugger = debug("a = 1\nb = a + 1\n")
    run_on(debugger)
    debugger.fork(1, assign={"a": 10})
    assert run_on(debugger) == {"a": 10, "b": 11}


def test_a_step_after_an_earlier_line_has_changed_shows_the_plan_first(debug, tmp_path):
    debugger = debug("a = 1\nopen('out', 'a').write('x')\nb = a + 1\n")
    step(debugger)
    step(debugger)
    edit(tmp_path / "job.py", "a = 1", "a = 5")
    assert step(debugger) == {"a": 1}
    planned = debugger.notices.take_prompt()
    assert isinstance(planned, RerunPlanned)
    assert [(each.line, str(each.effect)) for each in planned.rerun.effects] == [(2, "writes out")]
    debugger.accept_rerun(planned)
    settle(debugger)
    assert run_on(debugger)["b"] == 6


def test_quitting_runs_finally_blocks_and_nothing_else(debug, tmp_path):
    debugger = debug("""
        try:
            a = 1
            b = 2
        except BaseException:
            pass
        finally:
            open("cleaned", "w").close()
        open("went on", "w").close()
    """)
    step(debugger)
    debug.sessions.pop().close()
    assert (tmp_path / "cleaned").exists()
    assert not (tmp_path / "went on").exists()


@pytest.mark.long
@pytest.mark.parametrize("seed", [108, 109, 112, 130, 141, 144, 152, 159])
def test_a_random_edit_gives_in_the_same_process_what_a_fresh_run_gives(tmp_path, monkeypatch, seed):
    project = RandomProject(seed, tmp_path)
    monkeypatch.chdir(project.folder)
    session = DebugSession(Launch(project.folder / "job.py", is_script=True), save=False, terminal=False)
    try:
        debugger = session.debugger()
        for _ in range(seed % 3 * 7):
            step(debugger)
        if seed % 3 == 0:
            run_on(debugger)
        for _ in range(4):
            expected = project.edit()
            rerun_to_end(debugger)
            assert debugger.navigation.status() == "completed", debugger.root.timeline[-1].error
            assert project.result == expected
    finally:
        session.close()
