"""A workflow file runs as `python FILE` would run it."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused, final_state, frames, names

ONE_STEP = 'flow = queuety.workflow("w").then(lambda state: {"x": 1}, name="one")\n'


def test_the_script_sees_what_python_would_show_it(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "engine.py").write_text("POWER = 9")
    write_workflow(
        tmp_path / "project",
        """
        import json, os, sys, __main__, engine
        seen = [sys.argv, sys.path, os.getcwd(), __name__, __file__, __spec__, __package__, engine.POWER]
        print(json.dumps([*seen, __main__.seen is seen, sys.stdin.read()]))
        queuety.workflow("w").then(lambda state: None).dispatch()
        """,
    )
    arguments, options = ["--json", "two words", "--", "-h"], {"cwd": tmp_path, "input": "typed"}
    plain = subprocess.check_output([sys.executable, "project/flow.py", *arguments], text=True, **options)
    done = queuety_command("run", "project/flow.py", "--", *arguments, **options)

    assert json.loads(done.stdout.splitlines()[0]) == json.loads(plain)


POOL = """
    import dataclasses, multiprocessing, sys
    from concurrent.futures import ProcessPoolExecutor
    @dataclasses.dataclass
    class Square:
        area: int
    def square(side):
        return Square(side * side)
    def pooled(state):
        with ProcessPoolExecutor(1, multiprocessing.get_context(sys.argv[1])) as pool:
            return {"total": sum(each.area for each in pool.map(square, [30, 40]))}
    if __name__ == "__main__":
        queuety.workflow("pool").then(pooled).dispatch()
"""


@pytest.mark.long
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_process_pools_pickle_the_scripts_functions_and_classes(tmp_path, terminal, method):
    assert final_state(write_workflow(tmp_path, POOL), "--", method) == {"total": 2500}

    term = terminal("flow.py", "--play", "--", method)
    term.see("COMPLETED")
    term.see("2500")


def test_dispatch_async_uses_the_scripts_loop(tmp_path):
    file = write_workflow(
        tmp_path,
        """
        import asyncio
        async def main():
            loop = asyncio.get_running_loop()
            async def look(state):
                await asyncio.sleep(0)
                return {"same": asyncio.get_running_loop() is loop}
            await queuety.workflow("w").then(look).dispatch_async({"n": 1})
        asyncio.run(main())
        """,
    )
    assert final_state(file) == {"n": 1, "same": True}


def test_only_the_first_dispatch_is_taken_over_and_its_record_is_honoured(tmp_path):
    write_workflow(
        tmp_path,
        """
        inner = queuety.workflow("inner").then(lambda state: {"saw": sorted(state)}, name="inside")
        outer = queuety.workflow("outer").then(lambda state: inner.dispatch({"own": 1}).data, name="outside")
        run = outer.dispatch(record="first.queuety")
        print("later saw", inner.dispatch({"late": 1}, record="later.queuety").data["saw"], "after", run.data["saw"])
        """,
    )
    done = queuety_command("run", "flow.py", "--json", "--set", "extra=1", cwd=tmp_path)

    assert names(done) == ["payload", "outside"]
    assert "later saw ['late'] after ['own']" in done.stderr
    assert sorted(path.name for path in tmp_path.glob("*.queuety*")) == ["first.queuety", "later.queuety"]


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_commit_after_the_dispatch_happens(tmp_path, command):
    write_workflow(
        tmp_path,
        """
        import sqlite3
        database = sqlite3.connect("orders.db")
        database.execute("CREATE TABLE orders (id)")
        def insert(state):
            database.execute("INSERT INTO orders VALUES (7)")
        queuety.workflow("w").then(insert).dispatch()
        database.commit()
        """,
    )
    assert queuety_command(command, "flow.py", cwd=tmp_path).returncode == 0
    with closing(sqlite3.connect(tmp_path / "orders.db")) as database:
        assert database.execute("SELECT * FROM orders").fetchall() == [(7,)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("after", "status", "said"),
    [
        ("sys.exit()", 0, ""),
        ("sys.exit(7)", 7, ""),
        ("sys.exit('no good')", 1, "no good"),
        ("[][0]", 1, "failed after its dispatch()"),
        ("raise BrokenPipeError('its own socket')", 1, "its own socket"),
    ],
)
def test_how_the_script_ends_gives_the_exit_status(tmp_path, after, status, said):
    done = queuety_command("run", write_workflow(tmp_path, f"import sys\n{ONE_STEP}flow.dispatch()\n{after}"))

    assert done.returncode == status
    assert "w: completed" in done.stdout
    assert said in done.stderr
    assert "queuety_tui" not in done.stderr


FAILS_ONCE = """
    tries = []
    def shaky(state):
        tries.append(1)
        return {"x": 1 / (len(tries) - 1)}
    try:
        queuety.workflow("w").then(shaky).dispatch()
    except queuety.WorkflowFailed as failure:
        print("caught", type(failure.cause).__name__)
"""


def test_a_failure_that_the_script_catches_is_still_a_failure(tmp_path):
    done = queuety_command("run", write_workflow(tmp_path, FAILS_ONCE))

    assert done.returncode == 1
    assert "caught ZeroDivisionError" in done.stdout


def test_frames_of_the_scripts_own_resume_are_reported(tmp_path):
    done = queuety_command("run", write_workflow(tmp_path, FAILS_ONCE + "        failure.run.resume()"), "--json")

    assert done.returncode == 0
    assert [frame["status"] for frame in frames(done)] == ["completed", "failed", "completed"]


def test_a_file_that_never_dispatches_supplies_its_outermost_workflow(tmp_path):
    file = write_workflow(tmp_path, ONE_STEP + 'parent = queuety.workflow("p").run_workflow("child", flow)')

    assert names(queuety_command("run", file, "--json")) == ["payload", "child"]
    assert final_state(file, "--set", "n=2") == {"n": 2, "x": 1}


@pytest.mark.long
def test_a_name_chooses_among_several_workflows(tmp_path):
    source = ONE_STEP + 'other = queuety.workflow("second").then(lambda state: {"y": 2})\n'
    file = write_workflow(tmp_path, source)

    assert_refused(queuety_command("run", file), "several workflows", "flow and other", f"{file}:flow")
    assert_refused(queuety_command("run", f"{file}:third"), "no workflow named 'third'", "flow and other")
    assert final_state(f"{file}:other") == final_state(f"{file}:second") == {"y": 2}

    write_workflow(tmp_path, source + "other.dispatch({'given': 1})")
    assert final_state(f"{file}:other") == {"given": 1, "y": 2}


def test_the_file_is_decoded_as_python_decodes_it(tmp_path):
    file = tmp_path / "old flow.py"
    source = "# coding: latin-1\r\nimport queuety\r\nqueuety.workflow('w').then(lambda s: {'é': 1}).dispatch()"
    file.write_bytes(source.encode("latin-1"))

    assert final_state(file) == {"é": 1}
