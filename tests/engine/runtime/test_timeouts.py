import asyncio
import bdb
import io
import multiprocessing.pool
import pdb
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, failure
from tests.support.command import wait_until


class HeldTime:
    """What time limits see of `time`. It stands still until a handler overruns, however busy the machine is."""

    def __init__(self):
        self.seconds = 0.0

    def monotonic(self):
        return self.seconds


HELD = HeldTime()


@pytest.fixture(autouse=True)
def _held_time(monkeypatch):
    monkeypatch.setattr("queuety.runtime.timeouts.clock.time", HELD)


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
    monkeypatch.setattr("queuety.runtime.timeouts.time_limit.GRACE_SECONDS", 0.05)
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
    monkeypatch.setattr(
        "queuety.runtime.timeouts.time_limit.GRACE_SECONDS", PATIENCE
    )  # For the first thread to end in.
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
    monkeypatch.setattr("queuety.runtime.timeouts.clock.time", time)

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
        time.sleep(0.05)  # For the alarm to ring in.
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


def test_time_in_a_post_mortem_does_not_count():
    def inspects(state):
        try:
            raise ValueError
        except ValueError as error:
            debugger = pdb.Pdb(stdin=SlowTypist(), stdout=io.StringIO(), nosigint=True, readrc=False)
            debugger.reset()
            debugger.interaction(None, error.__traceback__)
        return {"done": True}

    assert chain().then(inspects, timeout=0.01).dispatch().data == {"done": True}


def test_the_standard_library_is_left_as_it_was():
    classes = (bdb.Bdb, threading.Thread, subprocess.Popen, Future)
    before = [dict(vars(each)) for each in classes]
    failure(chain().then(hangs, timeout=0.02))
    assert [dict(vars(each)) for each in classes] == before
    assert sys.gettrace() is None


def test_a_bare_except_in_a_loop_does_not_keep_a_step_going_and_its_clean_up_runs():
    log = []
    lock = threading.Lock()

    def plain(state):
        try:
            while True:
                try:
                    with lock:
                        time.sleep(overrun())
                except:  # noqa: E722
                    log.append("swallowed")
        finally:
            for word in ("cleaned", "up"):
                log.append(word)

    async def awaiting(state):
        for _ in range(3):
            try:
                await asyncio.sleep(overrun())
            except:  # noqa: E722
                log.append("swallowed")

    for handler in (plain, awaiting):
        assert type(failure(chain().then(handler, timeout=0.02)).cause) is TimeoutError
    assert log == ["swallowed", "cleaned", "up", "swallowed"]
    assert not lock.locked()


def work_until_released(folder):
    with Path(folder, "began").open("a") as began:
        began.write("once\n")
    wait_until(Path(folder, "released").exists)


SHELL_WORK = "(echo once >> began; until [ -e released ]; do sleep 0.02; done) | cat"


async def on_asyncios_thread(state):
    await asyncio.to_thread(work_until_released, state["folder"])


async def in_asyncios_subprocess(state):
    await (await asyncio.create_subprocess_shell(SHELL_WORK, cwd=state["folder"])).wait()


def in_a_pipeline(state):
    subprocess.run(SHELL_WORK, shell=True, cwd=state["folder"])


def on_a_daemon_thread(state):
    thread = threading.Thread(target=work_until_released, args=[state["folder"]], daemon=True)
    thread.start()
    while thread.is_alive():
        time.sleep(0.01)


def in_a_process(state):
    process = multiprocessing.get_context("fork").Process(target=work_until_released, args=[state["folder"]])
    process.start()
    process.join()


POOLS = {}


def on_an_executor(state):
    POOLS["executor"].submit(work_until_released, state["folder"]).result()


def on_a_pool(state):
    POOLS["pool"].apply(work_until_released, [state["folder"]])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "handler",
    [
        on_asyncios_thread,
        in_asyncios_subprocess,
        in_a_pipeline,
        on_a_daemon_thread,
        in_a_process,
        on_an_executor,
        on_a_pool,
    ],
)
def test_there_is_no_retry_until_the_work_that_an_attempt_began_has_ended(handler, release, tmp_path, monkeypatch):
    began = tmp_path / "began"

    def overrun_once_begun():
        wait_until(began.exists)
        overrun()

    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(1, forking) as POOLS["executor"], multiprocessing.pool.ThreadPool(2) as POOLS["pool"]:
        threading.Thread(target=overrun_once_begun).start()
        try:
            error = failure(chain().then(handler, timeout=0.05, attempts=3), {"folder": str(tmp_path)})
            assert began.read_text() == "once\n"
        finally:
            (tmp_path / "released").touch()
        for attempt in error.run.frames[-1].attempts:
            assert "work goes on in" in attempt.error.message
        monkeypatch.setattr("queuety.runtime.timeouts.time_limit.GRACE_SECONDS", PATIENCE)  # For that work to end in.
        assert error.run.resume().status == "completed"
    assert began.read_text() == "once\nonce\n"


def test_idle_workers_and_the_work_of_other_items_do_not_hold_up_a_retry(release):
    calls = []

    async def fetch(state, item):
        calls.append(item)
        if item == "begins work":
            threading.Thread(target=release.wait).start()
        elif calls.count(item) == 1:
            await asyncio.to_thread(int)
            pools.append(multiprocessing.pool.ThreadPool(1))
            await asyncio.sleep(overrun())

    pools = []
    workflow = chain().for_each("items", fetch, "out", concurrency=2, timeout=0.05, attempts=2)
    assert workflow.dispatch({"items": ["late", "begins work"]}).status == "completed"
    assert calls == ["late", "begins work", "late"]
    pools[0].terminate()


def test_with_no_alarm_as_on_windows_a_step_times_out_and_is_told_of_its_thread(release, monkeypatch):
    monkeypatch.delattr(signal, "setitimer")
    error = failure(chain().then(lambda state: release.wait(overrun()), timeout=0.02))
    assert type(error.cause) is TimeoutError
    connection = sqlite3.connect(":memory:")
    error = failure(chain().then(lambda state: connection.execute("SELECT 1"), timeout=5))
    connection.close()
    assert "With a timeout, the handler runs on a thread of its own here" in str(error)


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
