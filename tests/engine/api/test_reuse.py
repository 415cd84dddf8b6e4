"""Steps that take a recorded output in place of running: on request, and under `cache=True`."""

import pytest

import queuety
from tests.engine.support import chain, failure, writes

calls = []


@pytest.fixture
def path(tmp_path):
    calls.clear()
    return tmp_path / "run.queuety"


def costly(state):
    calls.append("costly")
    del state["scrap"]
    return {"answer": {state["question"]}}


def cheaper(state):
    return {"answer": set()}


def asking(question, handler=costly, cache=False):
    workflow = queuety.workflow("w").then(writes(question=question, scrap=1), "ask")
    return workflow.then(handler, "costly", cache=cache).then(writes(end=1), "end").prune_state_after(2)


@pytest.mark.parametrize(("today", "stale"), [(("why",), False), (("how",), True), (("why", cheaper), True)])
def test_a_reused_step_runs_nothing_and_is_stale_if_its_code_or_input_differs(path, today, stale):
    first = asking("why").dispatch(record=path)
    run = asking(*today).reopen(path, from_step="ask", reuse=["costly"]).resume()
    assert (run.data, calls) == ({"answer": {"why"}, "end": 1}, ["costly"])
    assert [frame.pruned for frame in run.frames] == [frame.pruned for frame in first.frames]
    frame = queuety.load(path).frames[2]
    assert (frame.as_dict()["reused"], frame.as_dict()["stale"], frame.deleted) == (True, stale, ["scrap"])
    assert "reused" not in run.frames[3].as_dict()


@pytest.mark.parametrize(("name", "message"), [("cosly", "nearest names"), ("end", "not completed")])
def test_a_step_with_nothing_to_reuse_is_refused_and_no_branch_is_made(path, name, message):
    run = asking("why").start(record=path)
    run.step()
    run.recording.release()
    with pytest.raises(queuety.QueuetyError, match=message):
        asking("why").reopen(path, from_step="ask", reuse=[name])
    assert queuety.load(path).branch == 0


def test_each_pass_of_a_loop_takes_its_own_output_and_a_further_pass_runs(path):
    def send(state):
        calls.append("send")
        return {"sent": len(calls)}

    def looping(passes):
        workflow = queuety.workflow("w").then(lambda state: {"n": state["n"] + 1}, "count").then(send)
        return workflow.repeat_until("count", "n", passes)

    looping(2).dispatch({"n": 0}, record=path)
    run = looping(3).reopen(path, from_step="count", reuse=["send"]).resume()
    sends = [frame for frame in run.frames if frame.name == "send"]
    assert [(frame.data["sent"], frame.reused) for frame in sends] == [(1, False), (2, True), (3, False)]


def test_a_step_inside_a_sub_workflow_can_be_reused(path):
    workflow = chain("a").run_workflow("child", asking("why"))
    workflow.dispatch(record=path)
    run = workflow.reopen(path, from_step="a", reuse=["child/costly"]).resume()
    assert ([frame.reused for frame in run.frames[2].children], calls) == ([False, False, True, False], ["costly"])


@pytest.mark.parametrize(
    ("today", "hit"), [(("why", costly), True), (("how", costly), False), (("why", cheaper), False)]
)
def test_a_cached_step_is_reused_only_with_the_same_code_and_input(path, today, hit):
    asking("why", cache=True).dispatch(record=path)
    run = asking(*today, cache=True).reopen(path, from_step="ask").resume()
    assert (run.frames[2].reused, run.frames[2].stale) == (hit, False)


@pytest.mark.parametrize("read", [lambda state: state.get("x"), lambda state: dict(state).get("x")])
def test_the_cache_serves_forks_and_tells_values_apart_as_the_state_does(path, read):
    run = queuety.workflow("w").then(lambda state: {"y": repr(read(state))}, cache=True).dispatch({})
    forks = [run.fork(0, set=values).resume() for values in ({"x": 1}, {"x": True}, {"x": 1}, {})]
    assert [(fork.data["y"], fork.frames[-1].reused) for fork in forks] == [
        ("1", False),
        ("True", False),
        ("1", True),
        ("None", True),
    ]


@pytest.mark.parametrize(("one", "other"), [("a", "b"), (1, 2)])
def test_a_dict_in_another_order_is_another_input(one, other):
    workflow = queuety.workflow("w").then(lambda state: {"best": next(iter(state["ranking"]))}, cache=True)
    run = workflow.dispatch({"ranking": {one: 1, other: 1}})
    fork = run.fork(0, set={"ranking": {other: 1, one: 1}}).resume()
    assert (fork.data["best"], fork.frames[-1].reused) == (other, False)


def test_a_cached_step_runs_on_each_pass_of_a_loop_and_a_fork_takes_each_pass_s_output(path):
    def look_up(state):
        calls.append(state["key"])
        return {"found": state["key"] * 10}

    workflow = chain(lambda state: {"n": state["n"] + 1, "key": state["n"] % 2}).then(look_up, cache=True)
    run = workflow.repeat_until("step_1", "n", 6).dispatch({"n": 0})
    assert calls == [0, 1] * 3
    fork = run.fork(0).resume()
    assert ([frame.data["found"] for frame in fork.frames if frame.name == "look_up"], len(calls)) == ([0, 10] * 3, 6)


def test_a_cached_step_in_a_sub_workflow_runs_on_each_pass_of_an_outer_loop(path):
    polling = queuety.workflow("poll").then(lambda state: calls.append(1) or {"n": len(calls)}, cache=True)
    assert queuety.workflow("w").run_workflow("poll", polling).repeat_until("poll", "n", 3).dispatch().data == {"n": 3}


def bill(state):
    return {"total": 200 * (1 - state.get("rate", 0))}


def bill_from_a_copy(state):
    return bill(state.copy())


@pytest.mark.parametrize("handler", [bill, bill_from_a_copy])
def test_the_cache_does_not_take_a_pruned_key_for_one_that_was_never_written(handler):
    workflow = chain("a").then(handler, cache=True).then(writes(rate=0.25))
    error = failure(workflow.repeat_while("a", lambda state: True, max_iterations=1).prune_state_after(1))
    assert isinstance(error.cause, queuety.PrunedKeyError)


def test_a_reused_step_is_stale_if_a_key_that_it_did_not_find_has_since_been_pruned(path):
    def billing(**first):
        return chain().then(writes(**first), "first").then(writes(), "second").then(bill).prune_state_after(1)

    billing().dispatch(record=path)
    run = billing(rate=0.25).reopen(path, from_step="first", reuse=["bill"]).resume()
    assert (run.frames[-1].reused, run.frames[-1].stale) == (True, True)
