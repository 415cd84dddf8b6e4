"""`kill -9` before each SQL statement in turn: while a table is written, during an undo, and as the format moves on."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy
import pandas
import pytest

import queuety
from tests.engine.recording.formats.make_v1 import workflow as format_1_workflow
from tests.engine.recording.test_formats import V1, read_all
from tests.faults.support import LONG

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]


def _die_at(point, job):
    real_connect, statements = sqlite3.connect, itertools.count()

    def trace(sql):
        if not sql.startswith(("SELECT", "--")) and next(statements) == point:
            os.kill(os.getpid(), signal.SIGKILL)

    def connect(*arguments, **options):
        connection = real_connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = connect
    job()


def crashes(job, start):
    """Kill the job on a fresh copy of a recording, each time one statement later, until it gets to its end."""
    for point in itertools.count():
        for left in Path().glob("r.queuety*"):
            left.unlink()
        shutil.copy(start, "r.queuety")
        process = multiprocessing.get_context("fork").Process(target=_die_at, args=(point, job))
        process.start()
        process.join()
        if process.exitcode == 0:
            return
        assert process.exitcode == -signal.SIGKILL
        yield point


def ask(sql):
    with closing(sqlite3.connect("r.queuety")) as database:
        return database.execute(sql).fetchone()[0]


def table():
    """Larger than SQLite's cache, so that pages reach the journal before their commit."""
    columns = numpy.random.default_rng(0).random((3, 3_000_000 if LONG else 200_000))
    return pandas.DataFrame(dict(zip("abc", columns, strict=True)))


def test_kills_while_a_table_is_written():
    whole = table()
    flow = queuety.workflow("w").then(lambda state: {"table": whole, "error": KeyError("sealed")}, "make")
    flow.then(lambda state: {"table": state["table"].assign(b=1.0), "log": queuety.append(whole.head(99))}, "change")
    flow.start(record="start.queuety").recording.close()
    tables = [None, whole, whole.assign(b=1.0)]

    lengths = set()
    for point in crashes(lambda: flow.reopen("r.queuety").resume(), "start.queuety"):
        frames = queuety.load("r.queuety").frames
        lengths.add(len(frames))
        assert all(frame.data["table"].equals(tables[frame.number]) for frame in frames[1:]), point
        assert len(frames) > 1 or ask("SELECT count(*) FROM chunks") == 0

        data = flow.reopen("r.queuety").resume().data
        assert data["table"].equals(tables[2])
        assert (len(data["log"]), type(data["error"]), ask("PRAGMA integrity_check")) == (1, KeyError, "ok")
    assert lengths == {1, 2, 3}


def test_kills_while_a_run_without_history_deletes_values():
    def values_of(step):
        return {"array": numpy.full(1000, step), "error": KeyError(str(step) * 300), "text": str(step) * 300}

    flow = queuety.workflow("w").prune_state_after(1)
    for step in (1, 2, 3):
        flow.then(lambda state, step=step: {f"k{step}": values_of(step)})
    flow.start(record="start.queuety", history=False).recording.close()

    lengths = set()
    for point in crashes(lambda: flow.reopen("r.queuety").resume(), "start.queuety"):
        run = flow.reopen("r.queuety")
        step = len(run.frames) - 1
        lengths.add(step)
        assert repr(run.data) == repr({f"k{step}": values_of(step)} if step else {}), point
        assert repr(run.resume().data) == repr({"k3": values_of(3)})
        assert [ask(f"SELECT count(*) FROM {name}") for name in ("blobs", "chunks", "seals")] == [1, 1, 1]
    assert lengths == {0, 1, 2, 3}


def test_kills_during_the_move_from_format_1():
    answer = (b"x" * 1000, KeyError("a"))
    first_branch = read_all(Path(shutil.copy(V1, "start.queuety")))[1][0]

    def go_on():
        run = format_1_workflow().reopen("r.queuety").resume()
        return run.signal("go", answer).resume() if run.status == "waiting" else run

    versions = set()
    for point in crashes(go_on, V1):
        assert read_all(Path("r.queuety"))[1][0] == first_branch, point
        version = ask("PRAGMA user_version")
        versions.add(version)
        assert ask("SELECT count(*) FROM sqlite_master WHERE name IN ('chunks', 'seals')") == {1: 0, 3: 2}[version]
        assert repr(go_on().data["answer"]) == repr(answer)
    assert versions == {1, 3}


def test_kills_during_an_undo():
    def noting(name):
        def note(state):
            with open("undone", "a") as undone:
                undone.write(name)

        return note

    def undoable(workflow, name):
        return workflow.then(lambda state: {name: 1}, name, undo=noting(name))

    flow = undoable(queuety.workflow("w"), "a").run_workflow("child", undoable(queuety.workflow("child"), "b"))
    undoable(flow, "c").wait_for_signal("never").on_cancel(noting("!")).dispatch(record="start.queuety")

    outcomes = set()
    Path("undone").write_text("")
    for point in crashes(lambda: flow.reopen("r.queuety").cancel(), "start.queuety"):
        outcomes.add(Path("undone").read_text())
        assert flow.reopen("r.queuety").cancel().status == "cancelled"

        assert Path("undone").read_text() == "cba!", point  # None is repeated, and none is lost.
        assert [undo.name for undo in queuety.load("r.queuety").timeline.undos()] == ["c", "child › b", "a"]
        Path("undone").write_text("")
    assert outcomes == {"", "c", "cb", "cba", "cba!"}


def test_an_undo_that_is_killed_midway_is_not_repeated_and_the_rest_still_run():
    undone = []
    flow = queuety.workflow("w").then(lambda state: None, "a", undo=lambda state: undone.append("a"))
    flow.then(lambda state: None, "b", undo=lambda state: os.kill(os.getpid(), signal.SIGKILL))
    flow.wait_for_signal("never").dispatch(record="r.queuety")
    process = multiprocessing.get_context("fork").Process(target=lambda: flow.reopen("r.queuety").cancel())
    process.start()
    process.join()

    undos = flow.reopen("r.queuety").cancel().timeline.undos()
    assert (process.exitcode, undone) == (-signal.SIGKILL, ["a"])
    assert [(undo.name, undo.has_ended) for undo in undos] == [("b", False), ("a", True)]
