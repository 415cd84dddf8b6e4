import asyncio
import io
import pdb
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, failure


def hangs(state, *item):
    time.sleep(PATIENCE)


async def hangs_async(state, *item):
    await asyncio.sleep(PATIENCE)


def swallows(state):
    while True:
        try:
            time.sleep(PATIENCE)
        except Exception:
            continue


def backtracks(state):
    re.match(r"(a+)+$", "a" * 60 + "b")


def streams(state):
    yield {"a": 1}
    time.sleep(PATIENCE)


async def streams_async(state):
    yield {"a": 1}
    await asyncio.sleep(PATIENCE)


@pytest.fixture
def release(monkeypatch):
    monkeypatch.setattr("queuety.runtime.timeouts.GRACE_SECONDS", 0.05)
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize("handler", [hangs, hangs_async, swallows, backtracks, streams, streams_async])
@pytest.mark.parametrize("is_async", [False, True])
def test_a_step_fails_with_a_timeout_error_that_shows_where_it_stood(handler, is_async):
    workflow = chain().then(handler, timeout=0.05)
    with pytest.raises(queuety.WorkflowFailed) as caught:
        asyncio.run(workflow.dispatch_async()) if is_async else workflow.dispatch()
    assert type(caught.value.cause) is TimeoutError
    error = caught.value.run.frames[-1].error
    assert error.message == f"{handler.__name__} took longer than its timeout of 50 ms."
    assert "sleep(PATIENCE)" in error.source or "re.match" in error.source


@pytest.mark.parametrize("concurrency", [1, 3])
def test_each_item_has_its_own_limit_and_only_the_late_one_runs_again(concurrency):
    calls = []

    async def fetch(state, item):
        calls.append(item)
        await asyncio.sleep(PATIENCE if calls.count(2) == 1 and item == 2 else 0)
        return item

    workflow = chain().for_each("items", fetch, "out", concurrency=concurrency, timeout=0.2, attempts=2)
    assert workflow.dispatch({"items": [1, 2, 3]}).data["out"] == [1, 2, 3]
    assert calls == [1, 2, 3, 2]


@pytest.mark.parametrize("kind", ["branch", "step"])
def test_a_thread_that_cannot_be_stopped_is_not_tried_again_while_it_runs(kind, release, tmp_path):
    calls = []

    def stuck(state):
        calls.append(1)
        release.wait(PATIENCE)
        return {"calls": len(calls)}

    options = {"timeout": 0.1, "attempts": 2}
    workflow = chain().parallel([stuck], **options) if kind == "branch" else chain().then(stuck, **options)
    with ThreadPoolExecutor() as pool:
        error = pool.submit(failure, workflow, record=tmp_path / "run").result()
    first, second = error.run.frames[-1].attempts
    assert first.error.source == "release.wait(PATIENCE)"
    assert "not tried again while it runs" in second.error.message
    with pytest.raises(queuety.WorkflowFailed):
        workflow.reopen(tmp_path / "run").resume()
    assert calls == [1]
    release.set()
    assert workflow.reopen(tmp_path / "run").resume().data == {"calls": 2}


def test_a_handler_that_ends_late_has_timed_out():
    async def blocks(state):
        time.sleep(0.1)

    assert type(failure(chain().then(blocks, timeout=0.02)).cause) is TimeoutError


def test_the_scripts_own_alarm_is_put_back():
    def theirs(*_):
        raise AssertionError

    before = signal.signal(signal.SIGALRM, theirs)
    signal.setitimer(signal.ITIMER_REAL, 100)
    try:
        failure(chain().then(hangs, timeout=0.02))
        assert signal.getsignal(signal.SIGALRM) is theirs
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 50
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_the_scripts_own_cancellation_is_not_taken_for_a_timeout():
    async def main():
        task = asyncio.create_task(chain().then(hangs_async, timeout=PATIENCE).dispatch_async())
        await asyncio.sleep(0.02)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


class SlowTypist(io.StringIO):
    def readline(self):
        time.sleep(0.5)
        return "c\n"


@pytest.mark.parametrize("kind", ["plain", "async", "branch"])
def test_time_in_pdb_does_not_count(kind):
    debugger = pdb.Pdb(stdin=SlowTypist(), stdout=io.StringIO(), nosigint=True, readrc=False)

    def stops(state):
        debugger.set_trace()
        return {"done": True}

    async def stops_async(state):
        output = stops(state)
        await asyncio.sleep(0.01)
        return output

    workflow = chain()
    if kind == "branch":
        workflow.parallel([stops], timeout=0.3)
    else:
        workflow.then(stops if kind == "plain" else stops_async, timeout=0.3)
    assert workflow.dispatch().data == {"done": True}


def test_it_holds_on_each_pass_in_a_child_and_on_a_fork():
    calls = []

    def hangs_at_first(state):
        calls.append(1)
        time.sleep(PATIENCE if len(calls) % 2 else 0)
        return {"n": state["n"] + 1}

    child = chain().then(hangs_at_first, timeout=0.1, attempts=2)
    run = chain().run_workflow("child", child).repeat_until("child", "n", 2).dispatch({"n": 0})
    for frame in (*run.frames[1::2], run.fork(2).step()):
        assert frame.children[1].attempts[0].error.type == "TimeoutError"
