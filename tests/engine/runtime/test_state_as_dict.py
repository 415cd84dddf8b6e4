"""The state passes for a dict, keys can be deleted from it, and no branch's update is lost."""

import json

import orjson
import pytest

import queuety
from queuety.analysis import Analysis, what_if
from queuety.records import Pruning
from tests.engine.support import chain, failure, writes

PAYLOAD = {"topic": "cats", "secret": "hunter2"}


def prompt(given):
    """As a prompt template with one variable does: whatever is not a dict is taken for that variable."""
    variables = given if isinstance(given, dict) else {"topic": given}
    return f"Write about {variables['topic']}"


def rebuilt(given):
    return type(given)((key, value) for key, value in given.items())


@pytest.mark.parametrize(
    "use",
    [
        prompt,
        rebuilt,
        json.dumps,
        lambda state: json.dumps(state, indent=1, sort_keys=True, default=str),
        lambda state: "%(topic)s" % state,  # noqa: UP031
        lambda state: [state == PAYLOAD, state != PAYLOAD, PAYLOAD == state, bool(state)],  # noqa: SIM300
        lambda state: [list(reversed(state)), list(state.values()), str(state)],
        lambda state: [list(state.popitem()), len(state)],
        lambda state: [state],
    ],
)
def test_the_state_gives_what_a_dict_gives(use):
    assert chain(lambda state: {"got": use(state)}).dispatch(PAYLOAD).data["got"] == use(dict(PAYLOAD))


@pytest.mark.parametrize("options", [{}, {"default": str}])
def test_a_library_that_reads_the_dict_underneath_fails_with_our_explanation(options):
    failed = failure(chain(lambda state: {"got": orjson.dumps(state, **options).decode()}), PAYLOAD)
    assert "Pass it dict(state)" in str(failed)


@pytest.mark.parametrize("delete", [lambda s: s.__delitem__("x"), lambda s: {"y": s.pop("x")}, lambda s: s.clear()])
def test_a_step_deletes_a_key(delete, tmp_path):
    workflow = chain("x", delete, lambda state: {"seen": "x" in state}).prune_state_after(1)
    workflow.dispatch(record=tmp_path / "run.queuety")
    run = queuety.load(tmp_path / "run.queuety")
    frame = run.frames[2]

    assert (frame.deleted, frame.as_dict()["deleted"], frame.pruned) == (["x"], ["x"], [])
    assert frame.bytes == len(orjson.dumps(frame.data))
    assert run.data == {"seen": False}
    story = [(1, "written"), (2, "read"), (2, "deleted")]
    assert [(event.frame, event.what) for event in Analysis(run.timeline).complete().story("x")] == story
    prediction = what_if(run.timeline, Pruning(5))
    assert prediction.story("x")[-1].what == "deleted"
    assert [prediction.holds("x", number) for number in (1, 2)] == [True, False]


def test_a_deletion_is_undone_by_a_later_write_and_by_a_failure():
    def replace(state):
        del state["x"]
        assert ("x" in state, len(state), list(state)) == (False, 0, [])
        state["x"] = 2

    def spoil(state):
        del state["x"]
        return {"_next_step": "nowhere"}

    run = failure(chain(replace, spoil), {"x": 1}).run
    assert (run.data, [frame.deleted for frame in run.frames]) == ({"x": 2}, [[], [], []])


def test_a_branch_and_a_child_delete_keys_but_a_for_each_handler_may_not():
    workflow = queuety.workflow("w").parallel([lambda state: state.__delitem__("a"), writes(d=1)])
    run = workflow.run_workflow("sub", chain(lambda state: state.__delitem__("b"))).dispatch({"a": 1, "b": 2, "c": 3})
    assert (run.data, [frame.deleted for frame in run.frames]) == ({"c": 3, "d": 1}, [[], ["a"], ["b"]])

    items = queuety.workflow("w").for_each("items", lambda state, item: state.pop("items"), "out")
    assert "may not change the state" in str(failure(items, {"items": [1]}))


def count(state):
    state["calls"] += 1


@pytest.mark.parametrize(
    ("branches", "said"),
    [
        ([count, count], "both read and wrote 'calls'"),
        ([lambda state: {"new": state.get("new", 0) + 1}] * 2, "both read and wrote 'new'"),
        ([lambda state: {**state, "calls": state["calls"] + 1}] * 2, "both read and wrote 'calls'"),
        ([lambda state: state["log"].append(1)] * 2, "both read and wrote 'log'"),
        ([count, lambda state: state.__delitem__("calls")], "one deleted 'calls', and the other wrote it"),
    ],
)
def test_branches_that_would_lose_an_update_conflict(branches, said):
    failed = failure(queuety.workflow("w").parallel(branches), {"calls": 0, "log": []})
    assert said in str(failed)
    assert failed.run.data == {"calls": 0, "log": []}


@pytest.mark.parametrize(
    ("branches", "added"),
    [
        ([writes(x={"a": 1, "b": 2}), writes(x={"b": 2, "a": 1})], {"x": {"a": 1, "b": 2}}),
        ([lambda state: {**state, "x": 1}, lambda state: {**state, "y": 2}], {"x": 1, "y": 2}),
    ],
)
def test_branches_that_lose_nothing_do_not_conflict(branches, added):
    assert queuety.workflow("w").parallel(branches).dispatch({"calls": 0}).data == {"calls": 0, **added}


def test_a_loops_key_goes_by_its_truth():
    def fetch(state):
        page = state.get("page", 0) + 1
        return {"page": page, "has_more": int(page < 5)}

    assert chain(fetch).repeat_while("fetch", "has_more").dispatch().data["page"] == 5
    assert chain(fetch).repeat_until("fetch", "has_more", False).dispatch().data["page"] == 5
