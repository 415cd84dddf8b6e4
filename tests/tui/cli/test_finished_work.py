"""`--resume` with other code: `--from`, `--keep-finished`, `--reuse` and `--set`."""

from pathlib import Path

import pytest

from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused, final_state, frames

RECORD = ("run", "flow.py", "--record", "r.queuety")
RESUME = ("flow.py", "--resume", "r.queuety")
PRELUDE = """
import functools, os
def did(what):
    assert not os.path.exists(f"{what}.broken")
    with open("log", "a") as file:
        file.write(f"{what} ")
flow = queuety.workflow("w")
"""


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(*lines):
    write_workflow(Path(), "\n".join([PRELUDE, *lines]))


def fail_at(what, *options):
    Path(f"{what}.broken").touch()
    assert queuety_command(*RECORD, *options).returncode == 1
    Path(f"{what}.broken").unlink()


def log():
    return Path("log").read_text().split()


@pytest.mark.long
def test_three_lambdas_are_each_paid_once_or_the_resume_is_refused():
    def paying(everyone):
        write(*(f"flow.then(lambda state: did({who!r}))" for who in everyone), "flow.dispatch()")

    paying("abc")
    fail_at("c")
    paying("acb")
    assert_refused(queuety_command("run", *RESUME), "another order", "--from step_2")
    paying("xabc")
    assert_refused(queuety_command("run", *RESUME), "that step is new", "writes log", "--keep-finished")
    done = queuety_command("run", *RESUME, "--keep-finished")
    assert (done.returncode, log()) == (0, [*"abc"])
    assert "already past step_1, which will not run" in done.stderr


EACH = """
def scale(state, item):
    did(item)
    return item * 10 + (state["rate"] if item > 1 else 0)
flow.then(lambda state: {"fee": state["rate"]}, "charge").for_each("items", scale, "out")
flow.dispatch({"items": [1, 2, 3], "rate": 0})
"""


@pytest.mark.long
def test_the_same_set_makes_no_fork_and_repeats_nothing():
    write(EACH)
    fail_at(3, "--set", "rate=1")
    done = queuety_command("run", *RESUME, "--set", "rate=1", "--json")
    assert ([frame["branch"] for frame in frames(done)], log(), done.stderr) == ([0], [*"123"], "")


@pytest.mark.long
def test_another_value_names_the_work_that_had_read_the_old_one():
    write(EACH)
    fail_at(3)
    done = queuety_command("run", *RESUME, "--set", "rate=2", "--json", "--state")
    assert "charge had already read 'rate'" in done.stderr
    assert "1 item of scale had finished with other input" in done.stderr
    assert (frames(done)[-1]["state"]["out"], log()) == ([10, 22, 32], [*"1223"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("choice", "out"), [(["--keep-finished"], [10, 20, 300]), (["--from", "scale"], [100, 200, 300])]
)
def test_a_changed_for_each_handler_is_refused_until_the_user_chooses(choice, out):
    write(EACH)
    fail_at(3)
    write(EACH.replace("* 10", "* 100"))
    assert_refused(queuety_command("run", *RESUME), "2 items", "--keep-finished", "--from scale")
    assert final_state(*RESUME, *choice)["out"] == out


@pytest.mark.long
def test_from_runs_a_step_on_its_recorded_input_and_reuse_spares_the_later_ones():
    write(
        "def to_celsius(state):",
        "    return {'degrees': (state['degrees'] - 32) / 1.8}",
        "flow.then(to_celsius).then(lambda state: did(state['degrees']), 'send').dispatch({'degrees': 212})",
    )
    queuety_command(*RECORD)
    assert_refused(queuety_command("run", *RESUME, "--reuse", "sned"), "'send'")
    again = (*RESUME, "--from", "to_celsius", "--reuse", "send")
    first, send = frames(queuety_command("run", *again, "--json", "--state"))
    assert (first["branch"], first["state"]["degrees"], send["reused"], send["stale"]) == (1, 100, True, False)
    assert "(reused, stale)" in queuety_command("run", *again, "--set", "degrees=32").stdout
    assert log() == ["100.0"]
