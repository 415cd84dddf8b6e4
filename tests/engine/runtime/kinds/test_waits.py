import threading

import pytest

import queuety
from tests.engine.support import chain


def test_a_delay_waits_and_does_not_count(slept):
    run = chain("a").delay(seconds=1.5, minutes=1, hours=1, days=1).prune_state_after(1).dispatch()
    assert slept == [90061.5]
    assert (run.frames[2].kind, run.data) == ("delay", {"a": "A"})


def test_waiting_adds_no_frame_and_a_signal_does_not_move_the_run():
    run = chain("a").wait_for_signal("go").prune_state_after(1).dispatch()
    assert run.step() is None
    assert (run.signal("go", {"x": 1}).status, len(run.frames)) == ("paused", 2)
    frame = run.step()
    assert (frame.kind, frame.written, frame.pruned) == ("signal", ["x"], ["a"])
    assert (run.status, run.data) == ("completed", {"x": 1})


def test_a_signal_that_no_step_waits_for_is_refused_with_the_names_that_exist():
    run = chain().wait_for_signal("approval").run_workflow("child", chain().wait_for_signal("paid")).dispatch()
    with pytest.raises(queuety.QueuetyError, match=r"the signal 'aproval'.* waits for 'approval' and 'paid'"):
        run.signal("aproval")
    assert run.signal("paid").status == "waiting"
    assert run.signal("approval").resume().status == "completed"


def test_early_signals_are_kept_and_used_once_in_order():
    workflow = chain("a")
    for key in ("one", "two", "three"):
        workflow.wait_for_signal("go", key)
    data = [1]
    run = workflow.start().signal("go", data).signal("go", None)
    data.clear()
    assert run.resume().status == "waiting"
    assert run.data == {"a": "A", "one": [1], "two": None}


@pytest.mark.parametrize(
    ("data", "message"), [(5, "result_key"), ({"x": threading.Lock()}, "is a lock"), ({"_steps": 1}, "engine's own")]
)
def test_bad_data_is_refused_and_the_run_still_waits(data, message):
    run = queuety.workflow("w").wait_for_signal("go").dispatch()
    with pytest.raises(queuety.BadValue, match=message):
        run.signal("go", data)
    assert run.status == "waiting"
    assert run.signal("go").resume().status == "completed"


def test_a_signal_that_fails_its_step_makes_way_for_a_better_one():
    run = queuety.workflow("w").wait_for_signal("go", "x").max_state_bytes(20).dispatch()
    with pytest.raises(queuety.WorkflowFailed, match="max_state_bytes"):
        run.signal("go", "y" * 50).resume()
    assert run.signal("go", "y").resume().data == {"x": "y"}


def test_a_signal_belongs_to_its_branch():
    run = chain("a").wait_for_signal("go", "x").dispatch()
    earlier = run.fork(1)
    run.signal("go", 1)
    later = run.fork(1)
    assert run.resume().data["x"] == later.resume().data["x"] == 1
    assert earlier.resume().status == run.fork(1).resume().status == "waiting"


def test_an_ended_run_takes_no_signal():
    with pytest.raises(queuety.QueuetyError, match="has ended"):
        chain("a").dispatch().signal("go")
