"""Each kind works again in a later pass, after a fork and after reopening."""

import pytest

import queuety
from tests.engine.support import chain


def tenfold(state, *item):
    return {"out": state["n"] * 10}


def inner_loop(workflow):
    workflow.then(lambda state: {"out": (state["n"] - 1) * 10}, "reset")
    workflow.then(lambda state: {"out": state["out"] + 5}, "add")
    return workflow.repeat_while("add", lambda state: state["out"] % 10, max_iterations=1)


KINDS = {
    "step": lambda w: w.then(tenfold),
    "jump": lambda w: w.then(lambda state: tenfold(state) | {"_next_step": "collect"}).then(lambda state: 1 / 0),
    "repeat": inner_loop,
    "parallel": lambda w: w.parallel([tenfold, lambda state: None]),
    "for_each": lambda w: w.for_each("items", tenfold, "all").then(lambda state: state["all"][1]),
    "child": lambda w: w.run_workflow("child", chain("a", tenfold).prune_state_after(1)),
    "delay": lambda w: w.then(tenfold).delay(0.001),
    "signal": lambda w: w.wait_for_signal("go", "out"),
    "waiting child": lambda w: w.run_workflow("child", chain("a").wait_for_signal("go", "out")),
}
PAYLOAD = {"n": 0, "items": [1, 2], "seen": []}


def three_passes(kind):
    def count(state):
        return {"n": state["n"] + 1}

    workflow = KINDS[kind](chain(count)).then(lambda state: state["seen"].append(state["out"]), "collect")
    return workflow.repeat_until("count", "n", 3).prune_state_after(1)


def finish(run):
    while run.resume().status == "waiting":
        run.signal("go", run.data["n"] * 10)
    return run.data["seen"]


@pytest.mark.parametrize("kind", KINDS)
def test_in_later_passes_and_after_a_fork_at_any_frame(kind):
    run = three_passes(kind).start(PAYLOAD)
    assert finish(run) == [10, 20, 30]
    for at in range(len(run.frames)):
        fork = run.fork(at)
        assert finish(fork) == [10, 20, 30]
        assert [frame.state for frame in fork.frames] == [frame.state for frame in run.frames]
    assert finish(run.fork(1, set={"n": 2})) == [20, 30]


@pytest.mark.long
@pytest.mark.parametrize("kind", KINDS)
def test_after_reopening_before_every_step(kind, tmp_path):
    path = tmp_path / "run.queuety"
    run = three_passes(kind).start(PAYLOAD, record=path)
    while run.status != "completed":
        run.recording.release()
        run = three_passes(kind).reopen(path)
        if run.status == "waiting":
            run.signal("go", run.data["n"] * 10)
        else:
            run.step()
    assert queuety.load(path).data["seen"] == [10, 20, 30]
