"""Damaged and forged values, chunks, seals and views, and a temporary folder with no room."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import queuety
from tests.faults.forging import record_everything
from tests.faults.support import LONG, capped, run_capped
from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused

SEEDS_A_TEST = 100 if LONG else 30
FLOW = """
    import numpy, pandas
    def make(state):
        table = pandas.DataFrame({"a": numpy.arange(500), "b": ["text"] * 500})
        return {"table": table, "rows": list(range(500)), "log": queuety.append(1, 2), "error": KeyError("k" * 500)}
    def use(state):
        return {"sizes": [len(state["table"]), len(state["rows"]), len(state["log"]), len(state["error"].args)]}
    queuety.workflow("w").then(make).wait_for_signal("go").then(use).dispatch()
    """
GO_ON = ("run", "flow.py", "--resume", "r.queuety", "--signal", "go={}")


@pytest.fixture
def spoil(tmp_path):
    """Changes a recording that is waiting to use its values."""
    assert queuety_command("run", write_workflow(tmp_path, FLOW), "--record", "r.queuety").returncode == 3
    shutil.copy("r.queuety", "sound.queuety")

    def change(sql):
        with closing(sqlite3.connect("r.queuety")) as database, database:
            assert database.execute(sql).rowcount

    return change


@pytest.mark.long
@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM chunks",
        "UPDATE chunks SET data = substr(data, 1, length(data) - 1)",
        "UPDATE chunks SET data = (SELECT data FROM chunks ORDER BY digest DESC LIMIT 1)",
        "DELETE FROM blobs WHERE id = 2",
        "UPDATE blobs SET base = id",
        "UPDATE blobs SET data = (SELECT data FROM blobs WHERE id = 2) WHERE id = 3",
    ],
)
def test_a_damaged_value_is_refused_and_is_no_steps_failure(spoil, damage):
    spoil(damage)

    assert_refused(queuety_command("show", "r.queuety", "--json", "--state"), "damaged")
    assert_refused(queuety_command(*GO_ON), "damaged")
    assert [frame.status for frame in queuety.load("r.queuety").frames] == ["completed"] * 3


@pytest.mark.long
def test_the_view_of_a_damaged_table_says_so_and_the_debugger_goes_on(spoil, terminal):
    spoil("UPDATE chunks SET data = x'00'")
    term = terminal("r.queuety", size=(200, 60))
    term.see("State at the start")
    term.send(">/table\r3")
    term.see("damaged")
    term.send("\x1b")
    term.process.terminate()

    term.exit_status()
    assert b"Traceback" not in term.raw


@pytest.mark.long
@pytest.mark.parametrize(
    "damage", ["DELETE FROM seals", "UPDATE seals SET signature = zeroblob(32)", "UPDATE seals SET signature = NULL"]
)
def test_an_object_with_a_damaged_seal_is_shown_and_restored_only_on_trust(spoil, damage):
    spoil(damage)

    assert queuety_command("diff", "sound.queuety", "r.queuety").returncode == 0
    assert_refused(queuety_command(*GO_ON), "--trust")
    shutil.copy("sound.queuety", "r.queuety")  # With no seal at all, it was the step after the signal that refused.
    spoil(damage)
    assert queuety_command(*GO_ON, "--trust").returncode == 0
    assert queuety.load("r.queuety").data["sizes"] == [500, 500, 2, 1]


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::queuety.PrunedKeyWarning")
@pytest.mark.parametrize("first", range(0, SEEDS_A_TEST * (20 if LONG else 1), SEEDS_A_TEST))
def test_every_reader_of_a_forged_recording_works_or_gives_a_clear_error(first, monkeypatch):
    record_everything("sound.queuety")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    *shell, _ = capped(megabytes=4000, cpu_seconds=120)
    fuzz = [sys.executable, "-m", "tests.faults.fuzz", "sound.queuety", str(first), str(SEEDS_A_TEST)]
    Path("problems").touch()
    done = subprocess.run([*shell, *fuzz], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    assert done.returncode == 0, f"Seed {Path('seed').read_text()}: {done.stderr[-2000:]}"
    assert Path("problems").read_text() == ""


FILLS = """
    import os
    def fill(state):
        return {{"n": state["n"] + 1, "noise": {noise}, "_next_step": "fill"}}
    queuety.workflow("w").then(fill).max_attempts(2).max_transitions(500).dispatch({{"n": 0}})
    """


@pytest.mark.parametrize("noise", ["os.urandom(100_000).hex()", "os.urandom(5_000_000)"])
def test_a_full_temporary_folder_stops_a_run_that_has_no_file(tmp_path, noise):
    done = run_capped("run", write_workflow(tmp_path, FILLS.format(noise=noise)), file_bytes=1_000_000, cpu_seconds=30)

    assert_refused(done, "temporary folder", "SQLITE_TMPDIR")
    assert "FAILED" not in done.stdout
    assert not list((tmp_path / "scratch").iterdir())


def test_a_run_goes_on_once_the_temporary_folder_has_room_again(tmp_path):
    source = """
        import os, resource
        def fill(state):
            return {"n": state["n"] + 1, "noise": os.urandom(200_000), "more": state["n"] < 39}
        run = queuety.workflow("w").then(fill).repeat_while("fill", "more").start({"n": 0})
        _, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, most))
        try:
            run.resume()
        except queuety.RecordingError as error:
            print(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        run.resume()
        print([frame.data["n"] for frame in run.frames[1::2]] == list(range(1, 41)), run.status)
        """
    done = subprocess.run([sys.executable, write_workflow(tmp_path, source)], capture_output=True, text=True)

    assert "temporary folder" in done.stdout
    assert done.stdout.endswith("True completed\n"), done.stderr
