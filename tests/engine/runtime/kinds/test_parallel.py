import asyncio
import threading

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, fails, failure, writes


def group(*handlers):
    return queuety.workflow("w").parallel(handlers)


@pytest.mark.parametrize("in_loop", [False, True])
def test_plain_and_async_branches_all_overlap(in_loop):
    barrier = threading.Barrier(42, timeout=PATIENCE)

    def plain(state):
        barrier.wait()

    async def awaited(state):
        await asyncio.to_thread(barrier.wait)

    class Awaited:
        async def handle(self, state):
            await awaited(state)

    workflow = group(*[plain] * 40, awaited, Awaited)
    run = asyncio.run(workflow.dispatch_async()) if in_loop else workflow.dispatch()
    assert len({part.label for part in run.frames[1].parts}) == 42


def test_branches_see_the_same_state_and_merge_in_the_order_written():
    changed = threading.Event()

    def slow(state):
        assert changed.wait(PATIENCE)
        print("slow")
        return {"z": [len(state["rows"]), "y" in state, state["a"]]}

    def quick(state):
        state["rows"].append(1)
        state["y"] = 1
        print("quick")
        changed.set()

    run = chain("a").parallel([slow, quick]).prune_state_after(1).dispatch({"rows": [0] * 200})
    frame = run.frames[2]
    assert list(run.data) == ["rows", "z", "y"]
    assert run.data["z"] == [200, False, "A"]
    assert run.state["_step_outputs"] == {"1": ["y", "z"]}
    assert [(part.label, part.printed, sorted(part.output)) for part in frame.parts] == [
        ("slow", "slow\n", ["z"]),
        ("quick", "quick\n", ["rows", "y"]),
    ]
    assert frame.reads == ["a", "rows", "y"]


def test_equal_values_are_no_conflict():
    assert group(writes(x=[1] * 200), writes(x=[1] * 200)).dispatch().data == {"x": [1] * 200}


@pytest.mark.parametrize("other", [2, True, 1.0])
def test_a_conflict_names_the_key_and_both_branches_and_a_retry_runs_all(other):
    totals = iter([other, 1])
    first = fails(0, output={"total": 1, "mine": 1})

    def second(state):
        return {"total": next(totals)}

    failed = failure(group(first, second).max_attempts(3))
    assert "flaky and second wrote different values to 'total'" in str(failed)
    assert (failed.run.data, first.calls) == ({}, 1)
    assert (failed.run.resume().data, first.calls) == ({"total": 1, "mine": 1}, 2)


def test_a_retry_or_a_resume_runs_only_the_failed_branches_and_a_fork_runs_all():
    good, bad = fails(0, output={"a": 1}), fails(3, output={"b": 2})
    run = failure(group(good, bad).max_attempts(2)).run
    assert run.data == {}
    assert run.resume().data == {"a": 1, "b": 2}
    assert (good.calls, bad.calls) == (1, 4)
    assert [(part.status, part.output) for part in run.frames[1].parts] == [("completed", {"a": 1}), ("failed", None)]
    assert run.frames[1].parts[1].error.message == "call 2"
    assert [part.output for part in run.frames[2].parts] == [{"a": 1}, {"b": 2}]
    run.fork(0).resume()
    assert (good.calls, bad.calls) == (2, 5)
