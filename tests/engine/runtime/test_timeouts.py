import asyncio
import io
import pdb
import re
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, failure
from tests.support.command import wait_until


class HeldTime:
    """What time limits see of `time`. It stands still until a handler overruns, however busy the machine is."""

    sleep = staticmethod(time.sleep)

    def __init__(self):
        self.seconds = 0.0
        self.readings = 0

    def monotonic(self):
        self.readings += 1
        return self.seconds


HELD = HeldTime()


@pytest.fixture(autouse=True)
def _held_time(monkeypatch):
    monkeypatch.setattr("queuety.runtime.pauses.time", HELD)


def overrun():
    """Let an hour pass, and return the real seconds for which to hang."""
    HELD.seconds += 3600
    return PATIENCE


def hangs(state, *item):
    time.sleep(overrun())


async def hangs_async(state, *item):
    await asyncio.sleep(overrun())


def swallows(state):
    while True:
        try:
            time.sleep(overrun())
        except Exception:
            continue


BACKTRACKING = re.compile(r"(a+)+$")


def backtracks(state):
    BACKTRACKING.match("aa" * overrun() + "b")


def streams(state):
    yield {"a": 1}
    time.sleep(overrun())


async def streams_async(state):
    yield {"a": 1}
    await asyncio.sleep(overrun())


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
    assert error.source.startswith(("time.sleep(", "await asyncio.sleep(", "BACKTRACKING.match("))


@pytest.mark.parametrize("concurrency", [1, 3])
def test_each_item_has_its_own_limit_and_only_the_late_one_runs_again(concurrency):
    calls = []

    async def fetch(state, item):
        calls.append(item)
        if calls == [1, 2]:
            await asyncio.sleep(overrun())
        return item

    workflow = chain().for_each("items", fetch, "out", concurrency=concurrency, timeout=0.05, attempts=2)
    assert workflow.dispatch({"items": [1, 2, 3]}).data["out"] == [1, 2, 3]
    assert calls == [1, 2, 3, 2]


@pytest.mark.parametrize("kind", ["branch", "step"])
def test_a_thread_that_cannot_be_stopped_is_not_tried_again_while_it_runs(kind, release, tmp_path, monkeypatch):
    calls = []

    def stuck(state):
        calls.append(1)
        if not release.is_set():
            release.wait(overrun())
        return {"calls": len(calls)}

    options = {"timeout": 0.1, "attempts": 2}
    workflow = chain().parallel([stuck], **options) if kind == "branch" else chain().then(stuck, **options)
    with ThreadPoolExecutor() as pool:
        error = pool.submit(failure, workflow, record=tmp_path / "run").result()
    first, second = error.run.frames[-1].attempts
    assert first.error.source == "release.wait(overrun())"
    assert "not tried again while it runs" in second.error.message
    with pytest.raises(queuety.WorkflowFailed):
        workflow.reopen(tmp_path / "run").resume()
    assert calls == [1]
    release.set()
    monkeypatch.setattr("queuety.runtime.timeouts.GRACE_SECONDS", PATIENCE)  # For the first thread to end in.
    assert workflow.reopen(tmp_path / "run").resume().data == {"calls": 2}


def test_a_step_that_is_within_its_limit_does_not_hold_up_the_same_step_on_a_fork(release):
    started = threading.Event()

    def first_waits(state):
        if not started.is_set():
            started.set()
            assert release.wait(PATIENCE)

    run = chain().parallel([first_waits], timeout=0.05).start()
    fork = run.fork(0)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run.resume)
        assert started.wait(PATIENCE)
        try:
            assert fork.resume().status == "completed"
        finally:
            release.set()
    assert first.result().status == "completed"


def test_a_handler_that_ends_late_by_the_real_clock_has_timed_out(monkeypatch):
    monkeypatch.setattr("queuety.runtime.pauses.time", time)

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
        started = asyncio.Event()

        async def waits(state):
            started.set()
            await asyncio.sleep(PATIENCE)

        task = asyncio.create_task(chain().then(waits, timeout=PATIENCE).dispatch_async())
        await started.wait()
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())


def test_a_timeout_cancels_the_async_step_of_a_run_that_the_handler_began():
    cleaned = []

    async def inner(state):
        try:
            await hangs_async(state)
        finally:
            cleaned.append(True)

    error = failure(chain().then(lambda state: chain(inner).dispatch().data, timeout=0.05))
    assert (type(error.cause), cleaned) == (TimeoutError, [True])


class SlowTypist(io.StringIO):
    def readline(self):
        overrun()
        readings = HELD.readings
        wait_until(lambda: HELD.readings >= readings + 2)  # So one look at the stacks is over.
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
        workflow.parallel([stops], timeout=0.01)
    else:
        workflow.then(stops if kind == "plain" else stops_async, timeout=0.01)
    assert workflow.dispatch().data == {"done": True}


def test_it_holds_on_each_pass_in_a_child_and_on_a_fork():
    calls = []

    def hangs_at_first(state):
        calls.append(1)
        if len(calls) % 2:
            time.sleep(overrun())
        return {"n": state["n"] + 1}

    child = chain().then(hangs_at_first, timeout=0.05, attempts=2)
    run = chain().run_workflow("child", child).repeat_until("child", "n", 2).dispatch({"n": 0})
    for frame in (*run.frames[1::2], run.fork(2).step()):
        assert frame.children[1].attempts[0].error.type == "TimeoutError"


def test_a_limit_holds_while_its_step_runs_a_workflow_with_a_longer_one():
    log = []

    def slow(state):
        try:
            time.sleep(overrun())
            log.append("finished")
        finally:
            log.append("cleaned up")

    inner = chain().then(slow, timeout=1_000_000)
    failed = failure(chain().then(lambda state: inner.dispatch().data, "outer", timeout=0.05))
    assert "outer took longer than its timeout" in str(failed)
    assert log == ["cleaned up"]


@dataclass(frozen=True)
class FrozenError(Exception):
    code: int


@pytest.mark.parametrize("options", [{"timeout": 5}, {"attempts": 2, "retry_on": lambda error: error.missing}])
@pytest.mark.parametrize("is_async", [False, True])
def test_an_error_that_is_a_frozen_dataclass_is_the_cause(options, is_async):
    def plain(state):
        raise FrozenError(7)

    async def awaiting(state):
        raise FrozenError(7)

    assert failure(chain().then(awaiting if is_async else plain, **options)).cause == FrozenError(7)
