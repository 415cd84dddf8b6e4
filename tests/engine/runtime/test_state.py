import copy
import pickle

import pytest

import queuety
from queuety.sharing import write_copy
from tests.engine.support import chain, everything, failure, writes

# Long enough to be stored apart from its frame, and decoded on demand.
ROWS = [{"id": number} for number in range(100)]


def assigns(state):
    state["x"] = 1


def assigns_and_returns_state(state):
    state["x"] = 1
    return state


def return_wins(state):
    state["x"] = "assigned"
    return {"x": 1}


def updates(state):
    state |= {"x": 1}


def sets_default(state):
    state.setdefault("x", 1)
    state.setdefault("rows", None)


def reads_its_own_write(state):
    state["x"] = 0
    state["x"] += 1


@pytest.mark.parametrize(
    "handler",
    [writes(x=1), assigns, assigns_and_returns_state, return_wins, updates, sets_default, reads_its_own_write],
)
def test_each_way_of_writing_writes_one_key(handler):
    run = chain(handler).dispatch({"rows": ROWS})
    assert run.frames[1].written == ["x"]
    assert run.data == {"rows": ROWS, "x": 1}


@pytest.mark.parametrize("rows", [[{"id": 0}], ROWS])
def test_a_change_in_place_writes_that_key_alone_and_no_earlier_frame(rows):
    def change(state):
        state["rows"][0]["id"] = False  # Equal to 0 in Python.
        state["other"].append(state["other"].pop())

    run = chain(change, "b").dispatch({"rows": rows, "other": [1]})
    assert run.frames[1].written == run.frames[1].changed == ["rows"]
    assert run.data["rows"][0]["id"] is False
    assert repr(run.frames[0].data["rows"]) == repr(rows)


def test_looking_writes_nothing():
    run = chain(lambda state: dict(state) and state).dispatch({"rows": ROWS})
    assert run.frames[1].written == []


@pytest.mark.parametrize("result", [[1], "text", 0, False])
def test_a_result_must_be_a_mapping_or_none(result):
    assert "not a mapping or None" in str(failure(chain(lambda state: result)))


def test_a_failed_attempt_leaves_no_change():
    seen = []

    def spoil(state):
        seen.append((len(state["rows"]), "x" in state))
        state["rows"].clear()
        state["x"] = 1
        raise RuntimeError

    failed = failure(chain(spoil).max_attempts(2), {"rows": ROWS})
    assert seen == [(100, False), (100, False)]
    assert failed.run.data == {"rows": ROWS}


def test_kept_references_alter_nothing():
    payload, output, kept = {"given": copy.deepcopy(ROWS)}, copy.deepcopy(ROWS), []

    def keep(state):
        kept.extend([state, state["given"]])
        return {"made": output}

    run = chain(keep, lambda state: {"sizes": [len(state["given"]), len(state["made"])]}).start(payload)
    run.step()
    before = everything(run.frames)
    view, given = kept
    for rows in (payload["given"], output, given, run.data["made"], run.frames[1].state["given"]):
        rows.clear()
    view["late"] = 1
    assert "made" not in view
    assert run.resume().data == {"given": ROWS, "made": ROWS, "sizes": [100, 100]}
    assert everything(run.frames[:2]) == before


def test_steps_see_the_users_underscore_keys_and_not_the_engines():
    workflow = chain(writes(_mine=1), "b", lambda state: {"seen": list(state), "engine": "_steps" in state})
    data = workflow.prune_state_after(1).dispatch().data
    assert data == {"_mine": 1, "seen": ["_mine", "b"], "engine": False}


@pytest.mark.parametrize(
    ("look", "reads"),
    [
        (lambda state: state["a"], ["a"]),
        (lambda state: state.get("a"), ["a"]),
        (lambda state: "a" in state, ["a"]),
        (lambda state: state.get("never"), ["never"]),
        (list, ["a", "b"]),
        (dict, ["a", "b"]),
        (lambda state: state.copy(), ["a", "b"]),
        (lambda state: state | {}, ["a", "b"]),
        (lambda state: {} | state, ["a", "b"]),
        (lambda state: {**state}, ["a", "b"]),
        (lambda state: list(state.values()), ["a", "b"]),
        (pickle.dumps, ["a", "b"]),
        (copy.deepcopy, ["a", "b"]),
        (len, ["a", "b"]),
        (repr, ["a", "b"]),
    ],
)
def test_reads_are_recorded(look, reads):
    def handler(state):
        look(state)
        return {"new": 1}

    assert chain(handler).dispatch({"a": 1, "b": 2}).frames[1].reads == reads


def late_reader(read):
    return chain("token", "b", "c", "d").then(read, "late").prune_state_after(2)


WHY = "'token' was written by token (#1) and pruned after c (#3). The smallest window that keeps it until here is 4"


def test_indexing_a_pruned_key_says_where_it_went():
    workflow = late_reader(lambda state: {"got": state["token"]})
    failed = failure(workflow)
    assert isinstance(failed.cause, KeyError)
    assert WHY in str(failed.cause)
    assert failed.run.frames[-1].missed == ["token"]
    assert failure(workflow.prune_state_after(3)).run.status == "failed"
    assert workflow.prune_state_after(4).dispatch().data["got"] == "TOKEN"


@pytest.mark.parametrize("read", [lambda s: {"got": s.get("token", False)}, lambda s: {"got": "token" in s}])
def test_when_not_strict_a_pruned_key_is_absent_and_warns_at_the_users_line(read):
    with pytest.warns(queuety.PrunedKeyWarning) as caught:
        run = late_reader(read).prune_state_after(2, strict=False).dispatch()
    assert WHY in str(caught[0].message)
    assert caught[0].filename == __file__
    assert run.data["got"] is False
    assert [(finding.code, finding.key, finding.frame) for finding in run.findings] == [("pruned-read", "token", 5)]


@pytest.mark.filterwarnings("error")
def test_a_key_never_written_is_simply_absent():
    assert late_reader(lambda state: state.get("never")).dispatch().findings == []
    failed = failure(late_reader(lambda state: state["never"]))
    assert str(failed.cause) == "'never' is not in the state, which has 'c' and 'd'."
    assert failed.cause.args == ("never",)


def edits_three(state):
    for key in ("quiet", "returned", "assigned"):
        state[key].append(1)
    state["assigned"] = state["assigned"]
    return {"returned": state["returned"], "size": len(state["read"])}


@pytest.mark.parametrize("is_branch", [False, True])
def test_a_frame_names_the_keys_that_changed_only_in_place(tmp_path, is_branch):
    def in_place(run):
        return [list(frame.record.details.in_place) for frame in run.frames]

    workflow = chain().then(writes(quiet=[], returned=[], assigned=[], read=[]), "begin")
    if is_branch:
        workflow.parallel([edits_three, writes(other=1)], "edit")
    else:
        workflow.then(edits_three, "edit")
    workflow.dispatch(record=tmp_path / "run")
    loaded = queuety.load(tmp_path / "run")
    write_copy(loaded.recording, tmp_path / "shared")
    assert in_place(loaded) == in_place(queuety.load(tmp_path / "shared")) == [[], [], ["quiet"]]
    reused = workflow.reopen(tmp_path / "run", from_step="begin", reuse=["edit"]).resume()
    assert reused.frames[-1].as_dict()["reused"]
    assert in_place(reused)[-1] == ["quiet"]
