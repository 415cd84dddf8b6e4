import pytest

from tests.engine.support import chain, failure, names, writes


def count(state):
    return {"n": state.get("n", 0) + 1}


def test_a_jump_goes_forward_or_back_is_not_stored_and_ages_keys_by_what_ran():
    def decide(state):
        return {"_next_step": "count" if state["n"] < 2 else "end"}

    run = chain(count, decide, "x", "y", "z", "end").prune_state_after(3).dispatch()
    assert names(run) == ["count", "decide", "count", "decide", "end"]
    assert run.frames[2].written == []
    assert run.data == {"n": 2, "end": "END"}


def test_a_jump_to_none_is_no_jump():
    assert names(chain(writes(_next_step=None), "b").dispatch()) == ["step_1", "b"]


@pytest.mark.parametrize("target", ["pubish", 3, ["publish"]])
def test_an_unknown_jump_fails_the_step_with_the_nearest_names(target):
    failed = failure(chain(writes(x=1, _next_step=target), "publish"))
    assert f"{target!r}, which is not a step" in str(failed)
    assert "'publish'" in str(failed).partition("nearest")[2]
    assert failed.run.data == {}


@pytest.mark.parametrize(
    "loop",
    [
        lambda w: w.repeat_until("count", "n", 3),
        lambda w: w.repeat_while("count", lambda state: state["n"] < 3),
        lambda w: w.repeat_while("count", lambda state: 3 - state["n"]),
        lambda w: w.repeat_while("count", lambda state: state["n"] == 3, False),
        lambda w: w.repeat_until("count", lambda state: state["n"], 3),
        lambda w: w.repeat_until("count", "n", 3, max_iterations=2),
    ],
)
def test_a_loop_goes_back_and_its_check_does_not_count(loop):
    run = loop(chain(count)).prune_state_after(1).dispatch()
    assert [frame.kind for frame in run.frames[1:]] == ["step", "repeat"] * 3
    assert run.state["_step_outputs"] == {"2": ["n"]}
    assert run.frames[2].reads == ["n"]


@pytest.mark.parametrize("payload", [{}, {"more": 0}, {"more": ""}])
def test_a_key_never_written_or_false_does_not_match(payload):
    assert names(chain("a").repeat_while("a", "more").dispatch(payload)) == ["a", "repeat_while"]


def test_a_key_never_written_does_not_match_none():
    assert len(chain("a").repeat_while("a", "cursor", None).dispatch().frames) == 3


def test_a_pruned_key_fails_the_check():
    failed = failure(chain(writes(more=True), "b").repeat_while("b", "more").prune_state_after(1))
    assert "'more' was written by step_1 (#1) and pruned after b (#2)" in str(failed)
    assert failed.run.frames[-1].missed == ["more"]


def test_more_than_max_iterations_jumps_fail():
    failed = failure(chain(count).repeat_until("count", "never", max_iterations=2))
    assert failed.run.data == {"n": 3}
    assert "gone back to count 2 times" in str(failed)


def test_jumping_out_of_a_loop_resets_its_count():
    def leave(state):
        return {"_next_step": "outside"} if state["n"] % 2 == 0 else None

    workflow = chain(count, leave).repeat_until("count", "never", max_iterations=1)
    workflow.then(lambda state: {"_next_step": "count"} if state["n"] < 6 else None, "outside")
    assert workflow.dispatch().data == {"n": 6}


@pytest.mark.parametrize(
    "change", [lambda s: s.update(x=1), lambda s: s["rows"].append(1), lambda s: s["rows"].append({1})]
)
def test_a_condition_may_not_change_the_state(change):
    failed = failure(chain("a").repeat_while("a", change), {"rows": []})
    assert "A loop's condition may not change the state" in str(failed)
    assert failed.run.data == {"rows": [], "a": "A"}


@pytest.mark.parametrize("condition", ["dnoe", lambda state: state.get("dnoe")], ids=["key", "callable"])
def test_a_loop_whose_key_is_mistyped_names_the_near_keys(condition):
    workflow = chain(count).then(writes(done=True)).repeat_until("count", condition, max_iterations=2)
    message = failure(workflow).run.frames[-1].error.message
    assert "max_iterations" in message
    assert message.endswith("asks for 'dnoe', which was never written. The nearest keys are 'done' and 'n'.")


def test_a_loop_whose_key_is_there_or_was_deleted_is_not_told_that_it_was_never_written():
    def forget(state):
        del state["done"]

    workflow = chain(count).then(writes(done=False))
    assert "asks for" not in str(failure(workflow.repeat_until("count", "done", max_iterations=1)))
    workflow = chain(count).then(writes(done=True)).then(forget)
    assert "'done', which has been deleted" in str(failure(workflow.repeat_until("count", "done", max_iterations=1)))


@pytest.mark.parametrize("limit", [9, 10, 11])
def test_a_mistyped_key_is_named_at_the_limit_of_transitions_too(limit):
    workflow = chain(count).then(writes(done=True)).repeat_until("count", "dnoe").max_transitions(limit)
    assert "'dnoe', which was never written. The nearest keys are 'done'" in str(failure(workflow))
