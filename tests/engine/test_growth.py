"""Twice the job is twice the work."""

import itertools

import pytest

import queuety
from tests.support.work import assert_linear


@pytest.fixture(params=["in memory", "in a file"])
def record(request, tmp_path):
    """Gives each run's `record`."""
    numbers = itertools.count()
    return lambda: tmp_path / f"{next(numbers)}.queuety" if request.param == "in a file" else None


def count(state):
    return {"n": state["n"] + 1, "more": state["n"] + 1 < state["passes"]}


def listener():
    return queuety.workflow("listener").wait_for_signal("go", "said").then(count).repeat_while("go", "more")


@pytest.mark.long
@pytest.mark.parametrize("inside", [False, True])
def test_signal_and_resume(record, inside):
    def job(passes):
        workflow = queuety.workflow("outer").run_workflow("child", listener()) if inside else listener()
        run = workflow.dispatch({"n": 0, "passes": passes}, record=record())
        for number in range(passes):
            run.signal("go", number).resume()
        assert (run.status, run.data["said"]) == ("completed", passes - 1)

    assert_linear(job, 15)


@pytest.mark.parametrize("inside", [False, True])
def test_signals_that_are_all_sent_first(inside):
    def job(passes):
        workflow = queuety.workflow("outer").run_workflow("child", listener()) if inside else listener()
        run = workflow.start({"n": 0, "passes": passes})
        for number in range(passes):
            run.signal("go", number)
        assert run.resume().data["said"] == passes - 1

    assert_linear(job, 40)


@pytest.mark.parametrize("at", ["the start", "the end"])
def test_forks_of_forks(at):
    def job(forks):
        run = queuety.workflow("w").then(count).dispatch({"n": 0, "passes": 1})
        for number in range(forks):
            run = run.fork(0 if at == "the start" else len(run.frames) - 1, set={"n": number}).resume()
        assert run.data["n"] == (forks if at == "the start" else forks - 1)

    assert_linear(job, 35)


def test_a_for_each_over_a_long_list():
    def job(rows):
        workflow = queuety.workflow("w").for_each("rows", lambda state, row: row["id"], "ids")
        assert len(workflow.dispatch({"rows": [{"id": number} for number in range(rows)]}).data["ids"]) == rows

    assert_linear(job, 100)
