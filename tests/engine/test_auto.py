import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety import step
from queuety.analysis import what_if
from queuety.records import Pruning
from tests.engine.model import NAMES, build_reading, can_be_read, reading_plans

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=150)
PAYLOAD = {"given": [0]}


def outputs(run):
    values = run.recording.values
    return [
        (frame.name, {key: values.load(value) for key, value in frame.record.written.items()}) for frame in run.frames
    ]


def without_auto(blocks):
    return [
        ("child", without_auto(inner), False) if kind == "child" else (kind, inner, last)
        for kind, inner, last in blocks
    ]


@pytest.mark.long
@SEEDED
@given(reading_plans(), st.lists(NAMES, max_size=1))
def test_auto_drops_each_key_when_the_model_does_and_never_changes_a_result(blocks, keep):
    unpruned = build_reading(without_auto(blocks))[0].dispatch(PAYLOAD)
    workflow, steps = build_reading(blocks)
    run = workflow.prune_state_after("auto", keep=keep).dispatch(PAYLOAD)
    assert outputs(run) == outputs(unpruned)
    assert run.data.items() <= unpruned.data.items()

    present, asked = set(PAYLOAD), set()
    for frame in run.frames[1:]:
        record = frame.record
        asked = (asked | set(frame.reads)) - record.written.keys()
        following = record.next and int(record.next[1:])
        pruned_inside = set(record.details.child_pruned or ())
        present |= record.written.keys()
        for key in present - {*PAYLOAD, *keep}:
            is_spent = key in asked and not can_be_read(key, steps, following)
            if key[0] != "_" and (is_spent or key in pruned_inside):
                present.remove(key)
        assert frame.keys == sorted(present)


@pytest.mark.long
@settings(SEEDED, max_examples=60)
@given(reading_plans(), st.data())
def test_what_if_forks_and_a_run_without_history_agree_with_the_runner(blocks, data):
    unpruned = build_reading(blocks)[0].dispatch(PAYLOAD)
    workflow = build_reading(blocks)[0].prune_state_after("auto")
    run = workflow.dispatch(PAYLOAD)
    prediction = what_if(unpruned.timeline, Pruning(auto=True))
    assert prediction.broken == []
    assert prediction.sizes == [frame.bytes for frame in run.frames]
    fork = unpruned.fork(data.draw(st.integers(0, len(run.frames) - 1)), prune="auto")
    assert fork.resume().data == run.data
    assert workflow.dispatch(PAYLOAD, history=False).data == run.data


def load(source):
    return {"rows": [source] * 3, "note": "never read"}


def total(rows):
    return sum(rows)


def report(total):
    return f"total {total}"


def job():
    workflow = queuety.workflow("job").then(step(load)).then(step(total, output="total"))
    return workflow.then(step(report, output="report")).prune_state_after("auto")


def test_keys_go_after_their_last_reader_and_results_stay():
    run = job().dispatch({"source": 2})
    assert [frame.pruned for frame in run.frames] == [[], [], ["rows"], ["total"]]
    assert run.data == {"source": 2, "note": "never read", "report": "total 6"}
    with pytest.raises(queuety.PrunedKeyError, match=r"No later step was known to read it. Add keep=\['total'\]"):
        run.data["total"]


def test_the_countdown_tells_when_a_key_goes():
    timeline = job().dispatch({"source": 2}).timeline
    assert [timeline.at(1).retention(key) for key in ("source", "rows", "note")] == ["payload", 1, "result"]
    timeline = job().then(lambda state: None).dispatch({"source": 2}).timeline
    assert timeline.at(1).retention("rows") == "needed"


def test_a_function_that_may_jump_keeps_what_earlier_steps_read():
    def again(tries=0):
        return {"tries": tries + 1, "_next_step": "total" if tries < 1 else None}

    def indirectly(tries=0):
        return again(tries)

    for function in (again, indirectly):
        run = job().then(step(function)).dispatch({"source": 2})
        assert [frame.name for frame in run.frames].count("total") == 2
        assert "rows" not in run.data


def test_a_decorator_around_a_step_is_given_the_whole_state():
    handler = step(report, output="again")

    @functools.wraps(handler)
    def decorated(state):
        return handler(state) | {"count": len(state["rows"])}

    assert job().then(decorated).dispatch({"source": 2}).data["count"] == 3


def test_a_pruned_read_still_fails_the_step_and_a_fork_can_keep_the_key(tmp_path):
    job().dispatch({"source": 2}, record=tmp_path / "run")
    run = job().then(step(lambda rows: len(rows), output="count")).reopen(tmp_path / "run")
    with pytest.raises(queuety.WorkflowFailed, match="'rows' was written by load"):
        run.resume()
    assert run.fork(3, keep=["rows"]).resume().data["count"] == 3


def test_only_auto_is_a_window_in_words():
    with pytest.raises(TypeError, match="or \"auto\", not 'all'"):
        queuety.workflow("job").prune_state_after("all")
