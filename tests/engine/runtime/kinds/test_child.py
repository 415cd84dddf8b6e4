import pytest

import queuety
from tests.engine.support import chain, fails, failure, writes


def test_a_child_gets_the_state_prunes_by_its_own_setting_and_counts_as_one():
    child = chain("x", writes(a="rewritten"), "y", name="child").prune_state_after(1)
    run = chain("old", "a").run_workflow("sub", child).prune_state_after(1).dispatch({"input": 1})
    frame = run.frames[3]
    assert frame.children[0].data == {"input": 1, "a": "A"}
    assert [inner.name for inner in frame.children] == ["payload", "x", "step_2", "y"]
    assert (frame.kind, frame.written) == ("workflow", ["a", "y"])
    assert run.state["_step_outputs"] == {"2": ["a", "y"]}


def test_what_a_child_reads_of_its_parent_is_read_by_the_step():
    child = chain("own", lambda state: {"got": [state["own"], state["b"], state.get("a")]})
    with pytest.warns(queuety.PrunedKeyWarning, match="In the parent workflow, 'a' was written by a"):
        run = chain("a", "b").run_workflow("sub", child).prune_state_after(1, strict=False).dispatch()
    assert (run.frames[3].reads, run.frames[3].missed) == (["a", "b"], ["a"])
    assert [(finding.key, finding.frame, finding.count) for finding in run.findings] == [("a", 3, 1)]


def test_a_childs_own_pruned_read_is_the_steps_failure_and_finding():
    child = chain("x", "y", lambda state: state["x"]).prune_state_after(1)
    failed = failure(chain("a").run_workflow("sub", child))
    assert isinstance(failed.cause, queuety.PrunedKeyError)
    assert [(finding.key, finding.step) for finding in failed.run.findings] == [("x", "sub")]


def test_a_retry_goes_on_from_the_failed_step_and_a_fork_starts_again():
    first, second = fails(0, output={"x": 1}), fails(3, output={"y": 2})
    run = failure(queuety.workflow("w").run_workflow("sub", chain(first, second)).max_attempts(2)).run
    assert run.data == {}
    assert run.resume().data == {"x": 1, "y": 2}
    assert (first.calls, second.calls) == (1, 4)
    assert [len(frame.children) for frame in run.frames[1:]] == [4, 6]
    run.fork(0).resume()
    assert first.calls == 2


def test_a_mended_pruned_read_is_not_reported_again_by_the_resumed_frame():
    keys = iter(["a", "b"])
    child = chain(lambda state: {"x": state["input"]}, lambda state: {"y": state[next(keys)]})
    run = failure(chain("a", "b").run_workflow("sub", child).prune_state_after(1), {"input": 1}).run.resume()
    assert [(frame.reads, frame.missed) for frame in run.frames[3:]] == [(["a", "input"], ["a"]), (["b", "input"], [])]
    assert [finding.count for finding in run.findings] == [1]


def test_a_childs_wait_is_the_parents_and_each_signal_is_used_once():
    first = fails(0)
    inner = queuety.workflow("inner").wait_for_signal("go", "two")
    child = chain(first).wait_for_signal("go", "one").run_workflow("inner", inner)
    run = queuety.workflow("w").run_workflow("sub", child).wait_for_signal("go", "three").dispatch()
    for number in (1, 2, 3):
        assert (run.status, run.waiting_for) == ("waiting", "go")
        run.signal("go", number).resume()
    assert (run.data, first.calls, len(run.frames)) == ({"one": 1, "two": 2, "three": 3}, 1, 3)


def test_cancelling_cleans_up_a_child_under_way_first():
    cleaned = []
    child = chain("x").wait_for_signal("go").on_cancel(lambda state: cleaned.append(dict(state)))
    workflow = chain("a").run_workflow("sub", child).on_cancel(lambda state: cleaned.append(dict(state)))
    workflow.dispatch().cancel()
    assert cleaned == [{"a": "A", "x": "X"}, {"a": "A"}]
