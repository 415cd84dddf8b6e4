"""A sub-workflow's frames in its parent count each of its steps once, however often the run stopped inside it."""

import time

import pytest

import queuety


def works(state):
    time.sleep(0.05)


def test_the_work_before_a_wait_counts():
    child = queuety.workflow("child").then(works).wait_for_signal("go")
    run = queuety.workflow("parent").run_workflow("child", child).dispatch()

    frame = run.signal("go", {}).resume().frames[1]

    assert frame.duration >= frame.children[1].duration >= 0.05


def test_the_work_that_a_failed_frame_counted_does_not_count_again():
    divisors = iter([0, 1])
    child = queuety.workflow("child").then(works).then(lambda state: {"n": 1 / next(divisors)}).wait_for_signal("go")
    run = queuety.workflow("parent").run_workflow("child", child).start()
    with pytest.raises(queuety.WorkflowFailed):
        run.resume()
    assert run.frames[1].duration >= 0.05

    began = time.perf_counter()
    frame = run.resume().signal("go", {}).resume().frames[2]

    assert frame.duration <= time.perf_counter() - began
