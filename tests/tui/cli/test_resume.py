"""`--record`, `--resume` and `--signal`, and `queuety show` on what they leave."""

import shlex

import pytest

from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import LETTERS, assert_refused, final_state, frames, names

RESUME = ("flow.py", "--resume", "r.queuety")


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_steps(folder, steps, *, failing=None, name="w"):
    """A step fails while a file is there, so that mending it is no change to the code."""
    for each in steps:
        (folder / f"{each}.broken").unlink(missing_ok=True)
    if failing:
        (folder / f"{failing}.broken").touch()
    write_workflow(
        folder,
        f"""
        import os
        def works(name):
            return not os.path.exists(name + ".broken")
        flow = queuety.workflow({name!r}).prune_state_after(2)
        for name in {steps!r}:
            flow.then(lambda state, name=name: {{name: state["n"] // works(name)}}, name=name)
        flow.dispatch({{"n": 1}})
        """,
    )


@pytest.fixture
def failed_at_d(tmp_path):
    write_steps(tmp_path, "abcde", failing="d")
    assert queuety_command("run", "flow.py", "--record", "r.queuety").returncode == 1
    write_steps(tmp_path, "abcde")
    return tmp_path


@pytest.mark.long
def test_show_prints_what_run_printed(tmp_path):
    write_workflow(tmp_path, LETTERS)
    for number, options in enumerate([(), ("--state",), ("--json", "--state")]):
        ran = queuety_command("run", "flow.py", "--record", f"{number}.queuety", *options)
        assert queuety_command("show", f"{number}.queuety", *options).stdout == ran.stdout != ""

    assert {path.suffix for path in tmp_path.iterdir()} == {".py", ".queuety"}
    assert (tmp_path / "0.queuety").stat().st_mode & 0o777 == 0o600


def test_show_exits_0_for_a_failed_run(failed_at_d):
    done = queuety_command("show", "r.queuety")

    assert done.returncode == 0
    assert "FAILED ZeroDivisionError" in done.stdout
    assert "w: failed" in done.stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("today", "runs"),
    [("abcde", "de"), ("xabcdey", "dey"), ("abcxde", "xde"), ("cd", "d"), ("aBcdE", "dE")],
)
def test_steps_are_matched_by_name(failed_at_d, today, runs):
    write_steps(failed_at_d, today)
    done = queuety_command("run", *RESUME, "--keep-finished", "--json")

    assert done.returncode == 0
    assert names(done) == list(runs)
    assert frames(done)[0]["number"] == 5
    assert names(queuety_command("show", "r.queuety", "--json")) == ["payload", *"abcd", *runs]


@pytest.mark.long
@pytest.mark.parametrize(("today", "runs"), [("abcDe", "De"), ("abce", "e")])
def test_when_the_next_step_is_gone_the_user_chooses(failed_at_d, today, runs):
    write_steps(failed_at_d, today)

    assert_refused(queuety_command("run", *RESUME, "--keep-finished"), "'d'", f"--from {runs[0]}")
    assert_refused(queuety_command("run", *RESUME, "--from", "typo"), "'typo'")
    assert names(queuety_command("run", *RESUME, "--from", runs[0], "--keep-finished", "--json")) == list(runs)


def test_another_workflows_recording_is_refused(failed_at_d):
    write_steps(failed_at_d, "abcde", name="other")

    assert_refused(queuety_command("run", *RESUME), "is a run of 'w'", "'other'")


@pytest.mark.long
def test_set_forks_first_and_all_shows_each_frame_once(failed_at_d):
    assert final_state(*RESUME, "--set", "n=5") == {"n": 5, "d": 5, "e": 5}

    every = frames(queuety_command("show", "r.queuety", "--all", "--json"))
    assert [(frame["branch"], frame["number"]) for frame in every] == [(int(n > 4), n) for n in range(8)]
    assert (every[5]["kind"], every[5]["changed"]) == ("edit", ["n"])
    assert "branch 1, from #4" in queuety_command("show", "r.queuety", "--all").stdout


@pytest.mark.long
def test_another_window_forks_first_and_brings_keys_back(failed_at_d):
    edit, *_, last = frames(queuety_command("run", *RESUME, "--prune", "off", "--json"))

    assert (edit["kind"], edit["branch"], edit["restored"]) == ("edit", 1, ["a"])
    assert last["keys"] == [*"abcde", "n"]


def test_the_recorded_window_makes_no_fork(failed_at_d):
    assert {frame["branch"] for frame in frames(queuety_command("run", *RESUME, "--prune", "2", "--json"))} == {0}


def test_a_completed_run_has_nothing_to_repeat(tmp_path):
    write_steps(tmp_path, "ab")
    queuety_command("run", "flow.py", "--record", "r.queuety")
    write_steps(tmp_path, "ab", failing="b")

    assert final_state(*RESUME) == {"n": 1, "a": 1, "b": 1}


@pytest.mark.long
def test_a_waiting_run_exits_3_and_its_hint_works(tmp_path):
    write_workflow(tmp_path, 'queuety.workflow("w").wait_for_signal("go ahead", "answer").dispatch()')
    waiting = queuety_command("run", "flow.py", "--record", "r.queuety")

    assert waiting.returncode == 3
    assert queuety_command("run", *RESUME).returncode == 3
    assert queuety_command("show", "r.queuety").returncode == 0
    assert_refused(queuety_command("run", *RESUME, "--signal", "go=1"), "signals: 'go ahead'")
    assert final_state(*shlex.split(waiting.stderr.partition("To go on: queuety run")[2])) == {"answer": {}}
    assert final_state("flow.py", "--signal", "go ahead=[true]") == {"answer": [True]}


@pytest.mark.long
def test_the_debugger_resumes_too(failed_at_d, terminal):
    term = terminal(*RESUME)
    term.see("FAILED")
    term.send("c")
    term.see("COMPLETED")
    term.send("q")

    assert term.exit_status() == 0
    assert names(queuety_command("show", "r.queuety", "--json"))[-2:] == ["d", "e"]


APPROVAL = """
import os
def pay(state):
    os.stat("bank")
    return {"paid": state["answer"]}
flow = queuety.workflow("w").then(lambda state: os.stat("model") and None, "draft")
flow.wait_for_signal("approval", "answer").then(pay).dispatch()
"""


@pytest.mark.long
def test_a_new_answer_is_not_lost_behind_one_that_came_early(tmp_path):
    write_workflow(tmp_path, APPROVAL)
    queuety_command("run", "flow.py", "--record", "r.queuety", "--signal", "approval=1")
    (tmp_path / "model").touch()
    assert "is taken before this one" in queuety_command("run", *RESUME, "--signal", "approval=2").stderr
    (tmp_path / "bank").touch()

    assert_refused(queuety_command("run", *RESUME, "--signal", "approval=3"), "add --from approval")
    assert final_state(*RESUME, "--signal", "approval=4", "--from", "approval")["paid"] == 4


def test_a_signal_may_be_sent_for_the_next_pass_of_a_loop(tmp_path):
    write_workflow(tmp_path, APPROVAL.replace(".dispatch()", ".repeat_until('draft', 'paid', 2).dispatch()"))
    (tmp_path / "model").touch()
    queuety_command("run", "flow.py", "--record", "r.queuety", "--signal", "approval=1")
    (tmp_path / "bank").touch()

    assert final_state(*RESUME, "--signal", "approval=2")["paid"] == 2


@pytest.mark.long
def test_a_signal_sent_to_a_failed_run_is_kept(tmp_path):
    write_workflow(tmp_path, APPROVAL)
    assert queuety_command("run", "flow.py", "--record", "r.queuety").returncode == 1
    (tmp_path / "model").touch()
    (tmp_path / "bank").touch()

    assert final_state(*RESUME, "--signal", "approval=1")["paid"] == 1
