import asyncio
import contextvars
import gc
import signal
import socket
import sys
import threading
import time
from contextlib import closing

import pytest

import queuety
from tests.engine.support import PATIENCE, chain, fails, failure, names
from tests.support.clocks import presses_ctrl_c


def on_every_kind(loops):
    async def note(state, *item):
        loops.append(asyncio.get_running_loop())

    return (
        chain(note)
        .parallel([note, note])
        .for_each("items", note, "one_by_one")
        .for_each("items", note, "together", concurrency=2)
        .run_workflow("child", chain(note))
        .wait_for_signal("go")
        .repeat_while("note", note)
    )


def test_a_runs_async_steps_share_one_loop_which_is_closed_with_the_run():
    loops = []
    run = on_every_kind(loops).start({"items": [1]})
    run.step()
    run.resume().signal("go").resume()
    assert len(loops) == 7
    assert len(set(loops)) == 1
    del run
    gc.collect()
    assert loops[0].is_closed()


def test_a_fork_of_a_finished_run_can_use_the_async_client_that_a_step_opened():
    client = {}

    async def connect(state):
        ours, client["server"] = socket.socketpair()
        client["reader"], client["writer"] = await asyncio.open_connection(sock=ours)

    async def fetch(state):
        asyncio.get_running_loop().call_soon(client["server"].send, b"pong")
        return {"reply": (await client["reader"].read(4)).decode()}

    run = chain(connect, fetch).dispatch()
    assert run.fork(1).resume().data == run.data == {"reply": "pong"}
    client["writer"].close()
    client["server"].close()


@pytest.mark.parametrize("awaited", [False, True])
def test_a_context_variable_that_an_async_step_sets_reaches_the_next_steps(awaited):
    tenant = contextvars.ContextVar("tenant", default="nobody")

    async def choose(state):
        tenant.set("acme")

    async def later(state):
        return {"later": tenant.get()}

    workflow = chain(choose, lambda state: {"plain": tenant.get()}, later)
    run = asyncio.run(workflow.dispatch_async()) if awaited else workflow.dispatch()
    assert run.data == {"plain": "acme", "later": "acme"}


def test_dispatch_async_uses_the_running_loop():
    async def main():
        loops = []
        run = await on_every_kind(loops).dispatch_async({"items": [1]})
        await run.signal("go").resume_async()
        assert loops == [asyncio.get_running_loop()] * 7

    asyncio.run(main())


def test_plain_dispatch_works_inside_a_running_loop():
    async def main():
        loops = []
        assert on_every_kind(loops).dispatch({"items": [1]}).signal("go").resume().status == "completed"
        assert len(set(loops)) == 1

    asyncio.run(main())


def test_a_plain_step_may_call_asyncio_run():
    assert chain(lambda state: asyncio.run(asyncio.sleep(0, {"x": 1}))).dispatch().data == {"x": 1}


def test_two_runs_on_one_loop_overlap_and_keep_their_own_prints():
    async def main():
        barrier = asyncio.Barrier(2)

        async def meet(state):
            await asyncio.wait_for(barrier.wait(), PATIENCE)
            print(state["who"])

        return await asyncio.gather(*(chain(meet).dispatch_async({"who": who}) for who in "ab"))

    assert [run.frames[1].printed for run in asyncio.run(main())] == ["a\n", "b\n"]


def test_a_step_that_awaits_a_cancelled_task_fails():
    async def cancelled(state):
        raise asyncio.CancelledError

    assert "cancelled" in str(failure(chain(cancelled)))
    assert "cancelled" in str(failure(queuety.workflow("w").parallel([cancelled])))


def test_cancelling_dispatch_async_leaves_a_recording_that_goes_on(tmp_path):
    async def main():
        started = asyncio.Event()

        async def hang(state):
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(chain("a", hang).dispatch_async(record=tmp_path / "run.queuety"))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return names(chain("a").then(fails(0), "hang").reopen(tmp_path / "run.queuety").resume())

    assert asyncio.run(main()) == ["a", "hang"]


@pytest.mark.parametrize(
    "add",
    [
        lambda workflow, handler: workflow.then(handler),
        lambda workflow, handler: workflow.parallel([handler]),
        lambda workflow, handler: workflow.for_each("items", handler, "out"),
        lambda workflow, handler: workflow.run_workflow("child", chain(handler)),
    ],
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_interrupt_leaves_the_run_paused_before_that_step(add, is_async):
    plain = fails(1, KeyboardInterrupt)

    async def awaited(state, *item):
        plain(state)

    run = add(chain("a"), awaited if is_async else plain).max_attempts(3).start({"items": [1]})
    stdout = sys.stdout
    with pytest.raises(KeyboardInterrupt):
        run.resume()
    assert (run.status, names(run), plain.calls) == ("paused", ["a"], 1)
    assert sys.stdout is stdout
    assert run.resume().status == "completed"


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_does_not_wait_for_a_stuck_branch_and_frees_the_file(tmp_path):
    release = threading.Event()

    def stuck(state):
        release.wait(PATIENCE)

    workflow = chain("a").parallel([stuck, presses_ctrl_c()])
    try:
        with pytest.raises(KeyboardInterrupt) as kept:
            workflow.dispatch(record=tmp_path / "run.queuety")
    finally:
        release.set()
    assert kept.traceback  # It holds the run, as a prompt's last traceback would.
    assert names(workflow.reopen(tmp_path / "run.queuety").resume()) == ["a", "parallel"]


def as_in_a_notebook(cell):
    """Call a function inside a running loop. Unlike `asyncio.run`, this leaves Ctrl-C as it is."""

    async def main():
        cell()

    with closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(main())


def interrupt_the_notebook():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_in_a_notebook_stops_the_items_and_a_resume_does_the_rest():
    events = []

    async def send(state, item):
        if item == 2 and "stopped" not in events:
            try:
                interrupt_the_notebook()
                await asyncio.sleep(PATIENCE)
            finally:
                events.append("stopped")
        events.append(item)

    def cell():
        run = chain().for_each("items", send, "out", concurrency=2).start({"items": [1, 2]})
        with pytest.raises(KeyboardInterrupt):
            run.resume()
        assert (run.status, events) == ("paused", [1, "stopped"])
        assert (run.resume().status, events) == ("completed", [1, "stopped", 2])

    as_in_a_notebook(cell)


@pytest.mark.usefixtures("interruptible")
def test_a_resume_in_a_notebook_waits_for_an_interrupted_step_that_blocks_the_loop(monkeypatch):
    monkeypatch.setattr("queuety.runtime.steps.event_loop._GRACE_SECONDS", 0.01)
    interrupted, events = threading.Event(), []

    async def blocks(state):
        events.append("began")
        if not interrupted.is_set():
            interrupt_the_notebook()
            assert interrupted.wait(PATIENCE)
            time.sleep(0.05)  # The resume then usually has to wait for it. The result is the same if not.
        events.append("ended")

    def cell():
        run = chain(blocks).start()
        with pytest.raises(KeyboardInterrupt):
            run.resume()
        interrupted.set()
        assert (run.resume().status, events) == ("completed", ["began", "ended"] * 2)

    as_in_a_notebook(cell)


@pytest.mark.parametrize("stubborn", [False, True])
def test_tasks_left_behind_are_cancelled_and_cannot_hang_the_end(stubborn, monkeypatch):
    if stubborn:
        monkeypatch.setattr("queuety.runtime.steps.event_loop._GRACE_SECONDS", 0.01)
    tasks, cancelled = [], []

    async def background():
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.append(True)
            if stubborn:
                await asyncio.Event().wait()

    async def start(state):
        tasks.append(asyncio.create_task(background()))
        await asyncio.sleep(0)

    assert chain(start).dispatch().status == "completed"
    assert cancelled == [True]
    tasks.clear()
    gc.collect()  # asyncio logs the end of the stubborn task, which would otherwise reach a later test's frame.
