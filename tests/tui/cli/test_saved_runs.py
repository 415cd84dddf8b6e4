"""`queuety list` and `queuety clean`."""

import os
from datetime import datetime, timedelta

import pytest

import queuety
from queuety.recording import Lock
from queuety_tui.common import saved_runs
from tests.support.command import queuety_command


@pytest.fixture
def runs(tmp_path):
    """Oldest first: a failed and an unreadable run of orders.py, and a completed one of mail.py."""
    failed = saved_runs.new_path(tmp_path / "orders.py")
    with pytest.raises(queuety.WorkflowFailed):
        queuety.workflow("orders\x1b[2J").then(lambda state: 1 / 0, "price").dispatch(record=failed)
    broken = saved_runs.new_path(tmp_path / "orders.py")
    broken.write_text("rubbish")
    completed = saved_runs.new_path(tmp_path / "mail.py")
    queuety.workflow("mail").then(lambda state: None, "send").dispatch(record=completed)
    for day, path in enumerate([failed, broken, completed], 1):
        os.utime(path, (0, datetime(2026, 3, day, 9, 30).timestamp()))
    return [failed, broken, completed]


def left():
    return [run.path for run in reversed(saved_runs.recent())]


def test_list_gives_each_runs_time_size_status_and_path(runs, tmp_path):
    lines = [" ".join(line.split()) for line in queuety_command("list").stdout.splitlines()]
    assert lines[0] == str(tmp_path / "mail.py")
    assert lines[1].startswith("2026-03-03 09:30")
    assert lines[1].endswith("kB mail: completed after #1 send")
    assert lines[2] == str(runs[2])
    assert lines[5] == "2026-03-02 09:30 7 B orders: cannot be read"
    assert lines[7].endswith("orders\\x1b[2J: failed at #1 price")
    assert lines[-1].startswith("3 recordings")
    assert "mail" not in queuety_command("list", "orders.py", cwd=tmp_path).stdout


@pytest.mark.long
@pytest.mark.parametrize("command", ["list", "clean"])
def test_with_nothing_kept(command):
    done = queuety_command(command)
    assert (done.returncode, done.stdout.startswith("There are no saved runs")) == (0, True)
    assert "not a .py or .ipynb file" in queuety_command(command, "run.queuety").stderr
    assert "no saved runs of analysis.ipynb" in queuety_command(command, "analysis.ipynb").stdout


def test_clean_refuses_without_a_terminal(runs):
    done = queuety_command("clean", input="y\n")
    assert (done.returncode, "--yes" in done.stderr, left()) == (2, True, runs)


@pytest.mark.parametrize(("answer", "kept_after"), [("", 3), ("y", 0)])
def test_clean_says_what_it_will_delete_and_asks(runs, terminal, answer, kept_after):
    term = terminal("clean", size=(200, 30))
    term.see("Delete 3 recordings")
    assert all(path.name in term.text() for path in runs)
    term.send(f"{answer}\r")
    assert (term.exit_status(), len(left())) == (0, kept_after)


def test_clean_spares_other_files_runs_and_one_in_use(runs, tmp_path):
    lock = Lock(runs[0])
    done = queuety_command("clean", "orders.py", "--yes", cwd=tmp_path)
    lock.release()
    assert "is in use, so it stays" in done.stderr
    assert (done.returncode, left()) == (0, [runs[0], runs[2]])


def test_when():
    noon = datetime.now().replace(hour=12, minute=5)
    assert [saved_runs.when((noon - timedelta(days)).timestamp()) for days in (0, 1)] == [
        "today 12:05",
        "yesterday 12:05",
    ]
