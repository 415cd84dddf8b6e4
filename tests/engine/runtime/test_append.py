from collections import deque
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety import append, values
from tests.engine.support import chain, fails, failure, writes


@dataclass
class Message:
    text: str


def counting(passes, keep_last=None, item=lambda n: n):
    def say(state):
        n = state.get("n", 0) + 1
        return {"n": n, "log": append(item(n), keep_last=keep_last)}

    return chain(say).repeat_until("say", "n", passes)


def test_a_key_never_written_starts_empty_and_the_last_so_many_are_kept():
    run = chain(writes(log=append(1, 2)), writes(log=append(3, keep_last=2)), writes(log=append())).dispatch()
    assert [frame.data["log"] for frame in run.frames[1:]] == [[1, 2], [2, 3], [2, 3]]
    assert [frame.changed for frame in run.frames[1:]] == [[], ["log"], []]
    assert chain(writes(log=append(1, keep_last=0))).dispatch({"log": [0]}).data == {"log": []}


def test_it_needs_the_key_as_a_read_does():
    workflow = chain(writes(log=[1]), "a", writes(log=append(2)))
    assert [(each.n, *each.pruning.keep) for each in workflow.dispatch().advice.options] == [(1, "log"), (2,)]
    error = failure(workflow.prune_state_after(1))
    assert isinstance(error.cause, queuety.PrunedKeyError)
    assert [(each.code, each.key) for each in error.run.findings] == [("pruned-read", "log")]
    with pytest.warns(queuety.PrunedKeyWarning):
        assert workflow.prune_state_after(1, strict=False).dispatch().data["log"] == [2]


def test_parallel_appends_combine_in_the_order_written_even_across_a_resume(tmp_path):
    branches = [fails(1, output={"log": append("a")}), writes(log=append("b", keep_last=2)), writes(log=append("b"))]
    workflow = chain().parallel(branches)
    failure(workflow, {"log": [1, 2]}, record=tmp_path / "run")
    assert workflow.reopen(tmp_path / "run").resume().data["log"] == ["a", "b", "b"]


def test_a_branch_cannot_replace_what_another_appends_to():
    error = failure(chain().parallel([writes(log=append(1)), writes(log=[1])]))
    assert "one appended to 'log', and the other replaced it" in str(error)


@pytest.mark.parametrize("held", ["text", (1,), None, {"a": 1}])
def test_only_a_list_can_be_appended_to(held):
    assert f"'log' is of type {type(held).__name__}" in str(failure(chain(writes(log=append(1))), {"log": held}))


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: {"a": x}, append, Message, lambda x: SimpleNamespace(a=x)])
def test_an_append_inside_a_value_is_refused(wrap):
    assert "only as a whole value in a step's output" in str(failure(chain(writes(log=wrap(append(1))))))


def test_an_append_that_is_no_steps_output_is_refused():
    run = chain("a").dispatch()
    for misuse in (lambda: chain("a").dispatch({"log": append(1)}), lambda: run.fork(0, set={"log": append(1)})):
        with pytest.raises(queuety.BadValue, match=r"log is a queuety\.append"):
            misuse()
    error = failure(chain().for_each("items", lambda state, item: append(item), "out"), {"items": [1]})
    assert "out[0] is a queuety.append" in str(error)


@pytest.mark.parametrize("keep_last", [-1, 1.5, True, "3"])
def test_a_wrong_keep_last_is_refused_at_once(keep_last):
    with pytest.raises((TypeError, ValueError), match="keep_last must be"):
        append(1, keep_last=keep_last)


def test_it_builds_on_what_the_step_did_to_the_list_by_hand():
    def changes(state):
        state["log"].append("by hand")
        return {"log": append(1)}

    def assigns(state):
        state["log"] = append(2)
        state["log"] = append(len(state["log"]))

    def deletes(state):
        del state["log"]
        return {"log": append("only")}

    run = chain(changes, assigns, deletes).dispatch({"log": [0]})
    assert [frame.data["log"] for frame in run.frames[2:]] == [[0, "by hand", 1, 2, 4], ["only"]]


def test_objects_are_items_like_any_other_after_reopening_and_editing(tmp_path):
    items = [Message("hi"), date(2026, 1, 1), (1, 2), numpy.arange(1000)]
    workflow = chain(writes(log=append(*items)), fails(1), lambda state: {"log": append(state["log"][0].text)})
    failure(workflow, record=tmp_path / "run")
    run = workflow.reopen(tmp_path / "run").resume()
    assert run.data["log"][:3] == items[:3]
    assert (run.data["log"][3].sum(), run.data["log"][4]) == (499500, "hi")
    assert isinstance(queuety.load(tmp_path / "run").data["log"][0], queuety.Opaque)
    edited = run.recording.values.edited(run.timeline[1].written["log"], ("log", 0, "text"), "edited")
    assert run.fork(1, set={"log": edited}).resume().data["log"][4] == "edited"


def test_an_equal_list_written_whole_is_no_change():
    items = [date(2026, 1, day) for day in range(1, 20)]
    assert chain(writes(log=append(*items)), writes(log=items)).dispatch().frames[2].changed == []


def test_a_long_sliding_list_is_right_at_every_frame_and_on_forks(tmp_path):
    run = counting(120, keep_last=25).dispatch(record=tmp_path / "run")
    for frame in queuety.load(tmp_path / "run").frames[1::2]:
        assert frame.data["log"] == list(range(1, frame.data["n"] + 1))[-25:]
    assert run.fork(19, set={"n": 118}).resume().data["log"] == [*range(1, 11), 119, 120]
    assert run.frames[21].data["log"] == list(range(1, 12))
    assert run.findings == []


def test_a_rolled_back_or_refused_append_leaves_nothing_behind():
    run = chain(writes(log=append(1)), writes(log=append(2))).start()
    run.step()
    run.recording.values.append(run.timeline[1].written["log"], [values.encode(("log",), "lost")])
    run.recording.rollback()
    assert run.resume().data["log"] == [1, 2]
    error = failure(chain(writes(log=append(1)), writes(log=append("x" * 99))).max_state_bytes(50))
    assert error.run.data["log"] == [1]


def test_only_the_new_items_are_encoded_or_read_however_many_lists_there_are(monkeypatch):
    workflow = chain(lambda state: {f"log{key}": append(1) for key in range(30)}).repeat_while("step_1", lambda _: True)
    run = workflow.start()
    run.step()
    monkeypatch.setattr("queuety.recording.appended.AppendedLists._read_chain", None)
    monkeypatch.setattr("queuety.recording.appended.Items.all", None)
    for _ in range(20):
        assert run.step().status == "completed"


def test_a_child_appends_to_its_parents_list_and_a_bound_there_holds_here():
    child = chain(writes(log=append("item", keep_last=50)))
    workflow = chain(lambda state: {"n": state.get("n", 0) + 1}).run_workflow("child", child)
    run = workflow.repeat_until("step_1", "n", 12).dispatch({"log": ["first"]})
    assert run.data["log"] == ["first", *["item"] * 12]
    assert run.findings == []


@pytest.mark.parametrize(("today", "log"), [({"log": ["new"]}, ["new", "answer"]), ({}, ["answer"])])
def test_a_reused_step_appends_its_recorded_items_to_todays_list(tmp_path, today, log):
    ask = fails(0, output={"log": append("answer")})
    chain().then(writes(log=["old"]), "begin").then(ask).dispatch(record=tmp_path / "run")
    fixed = chain().then(writes(**today), "begin").then(ask)
    run = fixed.reopen(tmp_path / "run", from_step="begin", reuse=["flaky"]).resume()
    assert (run.data["log"], ask.calls) == (log, 1)


def test_a_list_with_no_bound_is_a_finding_that_gives_the_fix():
    [finding] = counting(12).dispatch().findings
    assert finding.code == "unbounded"
    assert "{'log': queuety.append(item, keep_last=20)}" in finding.message


@pytest.mark.long
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.lists(st.tuples(st.lists(st.integers(), max_size=3), st.none() | st.integers(0, 5)), min_size=1, max_size=6))
def test_steps_branches_and_chunks_all_append_as_a_deque_would(changes):
    expected = [7, 8, 9]
    for items, keep_last in changes:
        expected = list(deque([*expected, *items], keep_last))
    outputs = [{"log": append(*items, keep_last=keep_last)} for items, keep_last in changes]
    handlers = [writes(**output) for output in outputs]
    for workflow in (chain(*handlers), chain().parallel(handlers), chain(lambda state: (each for each in outputs))):
        assert workflow.dispatch({"log": [7, 8, 9]}).data["log"] == expected
