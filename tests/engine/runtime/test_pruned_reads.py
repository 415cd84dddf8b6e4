"""`rate` is written by an early step and pruned. However a later one asks for it, the result is never wrong."""

import copy
import pickle
import warnings
from contextlib import suppress

import pytest

import queuety
from tests.engine.support import chain, failure, writes

WHY = "'rate' was written by step_1 (#1) and pruned after b (#2). The smallest window that keeps it until here is 2"


def pruned(**options):
    return chain(writes(rate=0.25), "b").prune_state_after(1, **options)


def catches(state):
    with suppress(Exception):
        return state["rate"]


def raises_another_error(state):
    try:
        return state["rate"]
    except KeyError:
        raise ValueError("no rate") from None


ASKS = {
    "[]": lambda state: state["rate"],
    "get": lambda state: state.get("rate", 0),
    "in": lambda state: "rate" in state,
    "in keys": lambda state: "rate" in state.keys(),  # noqa: SIM118
    "setdefault": lambda state: state.setdefault("rate", 0),
    "pop": lambda state: state.pop("rate", 0),
    "del": lambda state: state.__delitem__("rate"),
    "caught": catches,
    "another error": raises_another_error,
    "format_map": "{rate}".format_map,
}
COPIES = {
    "state": lambda state: state,
    "copy()": lambda state: state.copy(),
    "|": lambda state: state | {"x": 1},
    "reflected |": lambda state: {"x": 1} | state,
    "a copy's copy": lambda state: state.copy().copy() | {},
    "copy.copy": copy.copy,
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("through", COPIES.values(), ids=COPIES)
def test_asking_for_a_pruned_key_fails_the_step_once_and_merges_nothing(through):
    for name, ask in ASKS.items():
        calls = []

        def bill(state, ask=ask, calls=calls):
            calls.append(1)
            state["spoilt"] = 1
            ask(through(state))

        failed = failure(pruned().then(bill).max_attempts(3))
        assert isinstance(failed.cause, queuety.PrunedKeyError), name
        assert WHY in str(failed), name
        assert (calls, failed.run.data, failed.run.frames[-1].missed) == ([1], {"b": "B"}, ["rate"]), name


async def catches_later(state):
    catches(state)


@pytest.mark.parametrize(
    "add",
    [
        lambda workflow: workflow.then(catches_later),
        lambda workflow: workflow.parallel([lambda state: 1 / 0, catches]),
        lambda workflow: workflow.for_each("items", lambda state, item: catches(state), "out", concurrency=2),
        lambda workflow: workflow.repeat_while("b", catches),
        lambda workflow: workflow.run_workflow("sub", chain(catches)),
    ],
)
def test_every_kind_of_handler_fails_even_if_it_catches_the_error(add):
    failed = failure(add(pruned()).max_attempts(2), {"items": [1, 2]})
    assert "'rate' was written by step_1 (#1) and pruned after b (#2)." in str(failed)
    assert len(failed.run.frames[-1].attempts) == 1


def test_a_key_that_was_never_written_is_absent_from_a_copy_too():
    run = pruned().then(lambda state: {"got": [state.copy().get("never", 1), "never" in state | {}]}).dispatch()
    assert run.data["got"] == [1, False]


def test_a_copy_that_outlives_its_step_is_an_ordinary_dict():
    kept = []
    pruned().then(lambda state: kept.append(state.copy())).dispatch()
    assert kept[0].get("rate") is None
    assert type(pickle.loads(pickle.dumps(kept[0]))) is dict


def test_when_not_strict_a_caught_error_still_warns_and_a_fork_stays_so():
    with pytest.warns(queuety.PrunedKeyWarning, match="'rate' was written"):
        run = pruned(strict=False).then(catches).dispatch()
    assert [finding.code for finding in run.findings] == ["pruned-read"]
    with pytest.warns(queuety.PrunedKeyWarning):
        assert run.fork(2, keep=["other"]).resume().status == "completed"


def test_strictness_is_recorded_and_a_change_in_the_code_takes_effect_on_resuming(tmp_path):
    path = tmp_path / "run.queuety"
    failure(pruned().then(catches), record=path)
    with warnings.catch_warnings(action="ignore"):
        assert pruned(strict=False).then(catches).reopen(path).resume().status == "completed"
    assert pruned(strict=False).then(catches).reopen(path).branch == 1
    with pytest.raises(TypeError, match="strict must be True or False"):
        pruned(strict="no")


def test_the_caller_is_told_where_a_key_went(tmp_path):
    run = pruned().dispatch(record=tmp_path / "run.queuety")
    for data in (run.data, run.state, run.frames[2].data, queuety.load(tmp_path / "run.queuety").data):
        with pytest.raises(queuety.PrunedKeyError) as caught:
            data["rate"]
        assert WHY in str(caught.value)
        assert "rate" not in data
    with pytest.raises(KeyError, match=r"^'never'$"):
        run.data["never"]
    assert pickle.loads(pickle.dumps(run.data)) == {"b": "B"}


# Sub-workflows


def bill(state):
    return {"total": 200 * (1 - state.get("rate", 0))}


def pricing(**options):
    return chain(writes(rate=0.25), "b", name="pricing").prune_state_after(1, **options)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_key_that_a_child_pruned_is_a_pruned_key_to_its_parents(depth, tmp_path):
    workflow = pricing()
    for _ in range(depth):
        workflow = queuety.workflow("parent").run_workflow("sub", workflow)
    failed = failure(workflow.then(bill), record=tmp_path / "run.queuety")

    assert "in the sub-workflow pricing (#1), whose window is 1" in str(failed)
    [finding] = queuety.load(tmp_path / "run.queuety").findings
    assert (finding.code, finding.key, finding.message) == ("pruned-read", "rate", str(failed.cause))
    [child] = failed.run.advice.children
    assert child.as_dict() == {"workflow": "pricing", "safe": False, "n": 1, "keep": ["rate"], "smallest_safe_n": 2}
    assert failed.run.advice.recommended.keep == ["rate"]
    assert failed.run.fork(1, keep=["rate"]).resume().data["total"] == 150


def test_the_workflow_that_pruned_a_key_decides_whether_asking_for_it_fails():
    with pytest.warns(queuety.PrunedKeyWarning, match="sub-workflow pricing"):
        run = queuety.workflow("parent").run_workflow("sub", pricing(strict=False)).then(bill).dispatch()
    assert run.data["total"] == 200


def test_advice_is_safe_when_a_child_that_prunes_rewrites_its_parents_key():
    def parent():
        child = chain(writes(status="paid"), "x", "y").prune_state_after(1)
        workflow = chain(writes(status="new"), "a", "b").run_workflow("sub", child)
        return workflow.then(lambda state: {"saw": state["status"]})

    for option in parent().dispatch().advice.options:
        assert parent().prune_state_after(option.n, keep=option.keep).dispatch().data["saw"] == "paid"


def test_advice_covers_a_payload_key_that_was_deleted_and_that_a_child_writes_again():
    workflow = chain(lambda state: state.__delitem__("rate")).run_workflow("sub", pricing().then(bill))
    [child] = failure(workflow, {"rate": 0}).run.advice.children
    assert child.recommended.keep == {"rate"}


# Cleanup


def test_a_cleanup_handler_sees_each_keys_last_value():
    released = []

    def release(state):
        released.append((state.get("hold_id"), state.get("rate"), "token" in state))

    child = queuety.workflow("child").wait_for_signal("go").on_cancel(release)
    workflow = chain(writes(hold_id=7, token="t"), lambda state: state.__delitem__("token"))
    workflow.run_workflow("price", pricing()).then(writes()).run_workflow("wait", child)
    workflow.prune_state_after(1).on_cancel(release).dispatch().cancel()
    assert released == [(7, 0.25, False)] * 2


def test_a_cleanup_handler_that_is_a_generator_runs():
    released = []

    def plain(state):
        yield
        released.append("plain")

    async def asynchronous(state):
        yield
        released.append("async")

    for handler in (plain, asynchronous):
        chain("a").on_cancel(handler).start().cancel()
    assert released == ["plain", "async"]


def count(state):
    return {"n": state.get("n", 0) + 1}


def reads_rate(state):
    return {"used": state["rate"]}


def jumps_back(state):
    return {"used": state["rate"], "_next_step": "count"}


BEFORE_A_LOOP = {
    "inside it": lambda flow: flow.then(reads_rate).repeat_until("count", "n", 9),
    "after it": lambda flow: flow.repeat_until("count", "n", 9).then(reads_rate),
    "in a loop of jumps": lambda flow: flow.then(jumps_back),
}


@pytest.mark.parametrize("finish", BEFORE_A_LOOP.values(), ids=BEFORE_A_LOOP)
def test_a_key_from_before_a_loop_is_to_be_kept_since_no_window_is_wide_enough(finish):
    error = failure(finish(chain(writes(rate=0.25), count).prune_state_after(2)))
    [finding] = error.run.findings
    assert finding.message == str(error.cause)
    assert "Add keep=['rate'] to prune_state_after." in finding.message
    assert "it was written before a loop" in finding.message
    assert "use prune_state_after(" not in finding.message


def test_a_key_from_the_same_pass_is_still_offered_a_window():
    flow = chain(count).then(writes(rate=0.25)).then(writes(b=1)).then(reads_rate).repeat_until("count", "n", 9)
    assert "use prune_state_after(2), or add keep=['rate']" in str(failure(flow.prune_state_after(1)))
