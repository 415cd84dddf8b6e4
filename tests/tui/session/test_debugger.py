"""The debugger as a plain object, with a real worker and no screen."""

import sqlite3
import time

import pytest

from queuety import QueuetyError
from queuety_tui.common import folders
from queuety_tui.launch.breakpoints import Breakpoint
from queuety_tui.launch.options import Launch
from queuety_tui.launch.protocol import Execute
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.notices import RestartNeeded
from tests.support.command import queuety_command, wait_until, write_workflow

THREE = "queuety.workflow('w').then(lambda s: {'a': 1}).then(lambda s: {'b': 2}).then(lambda s: {'c': 3}).dispatch()"


@pytest.fixture
def debug(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opened = []

    def start(source, clock=time.monotonic, **options):
        opened.append(DebugSession(Launch(write_workflow(tmp_path, source), **options), save=False, terminal=False))
        return opened[-1].debugger(clock=clock)

    start.sessions = opened
    yield start
    for session in opened:
        session.close()


def settle(debugger):
    wait_until(lambda: debugger.tick() or not debugger.link.execution)
    return debugger.level.snapshot.data()


def restart_and_step(debugger):
    with pytest.raises(RestartNeeded, match="The worker") as needed:
        debugger.playback.step()
    debugger.restart(needed.value, from_start=False)
    return settle(debugger)


def test_play_keeps_time_by_its_clock(debug):
    now = [0.0]
    debugger = debug(THREE, clock=lambda: now[0])
    debugger.playback.set_speed(2)
    debugger.playback.play()
    cursors = []
    for now[0] in (0.0, 0.4, 0.5, 0.9, 1.0):
        settle(debugger)
        cursors.append(debugger.level.cursor)
    assert cursors == [1, 1, 2, 2, 3]
    assert not debugger.playback.playing


def test_the_cursor_follows_new_frames_only_from_the_end(debug, tmp_path):
    debugger = debug("""
    import os, time
    def slow(state):
        while not os.path.exists("go"):
            time.sleep(0.01)
    queuety.workflow("w").then(lambda state: {"a": 1}).then(slow).then(lambda state: {"c": 1}).dispatch()
    """)
    debugger.playback.continue_()
    wait_until(lambda: debugger.tick() or debugger.level.cursor == 1)
    debugger.playback.back()
    with pytest.raises(QueuetyError, match="A step is running"):
        debugger.fork(0)
    (tmp_path / "go").touch()
    settle(debugger)
    assert (debugger.level.cursor, debugger.level.last) == (0, 3)


def test_the_worker_imports_no_part_of_the_screen(debug):
    debugger = debug("""
    import sys
    flow = queuety.workflow("w").then(lambda state: {"seen": sorted({"textual", "rich", "click"} & set(sys.modules))})
    """)
    debugger.playback.step()
    assert settle(debugger) == {"seen": []}


def test_steps_run_inside_the_scripts_with_blocks_and_can_use_process_pools(debug, tmp_path):
    debugger = debug("""
    import multiprocessing, os, sqlite3
    def square(n):
        print("squaring")
        return n * n
    def pooled(method):
        def step(state):
            with multiprocessing.get_context(method).Pool(2) as pool:
                return {method: pool.map(square, [1, 2, 3])}
        return step
    if __name__ == "__main__":
        with sqlite3.connect("app.db") as db:
            db.execute("create table t (n)")
            def insert(state):
                db.executemany("insert into t values (?)", [[n] for n in state["fork"]])
                os.chdir("/")
            flow = queuety.workflow("w").then(pooled("fork")).then(pooled("spawn"))
            flow.then(insert).then(lambda s: None).dispatch()
    """)
    debugger.playback.continue_()
    assert settle(debugger) == {"fork": [1, 4, 9], "spawn": [1, 4, 9]}
    assert debugger.root.timeline[1].printed.count("squaring") == 3
    debugger.playback.continue_()
    settle(debugger)
    assert sqlite3.connect(tmp_path / "app.db").execute("select sum(n) from t").fetchall() == [(14,)]


def test_an_async_script_keeps_its_loop_and_survives_an_interrupt(debug, tmp_path):
    debugger = debug("""
    import asyncio, os
    async def main():
        loop = asyncio.get_running_loop()
        async def same(state):
            return {"same": asyncio.get_running_loop() is loop}
        async def hang(state):
            print("waiting")
            while not os.path.exists("go"):
                await asyncio.sleep(0.2)
            return {"went": True}
        await queuety.workflow("w").then(same).then(hang).dispatch_async()
    asyncio.run(main())
    """)
    debugger.playback.continue_()
    wait_until(lambda: debugger.program.worker.printed(2))
    debugger.playback.interrupt()
    settle(debugger)
    assert debugger.level.record.error.type == "Interrupted"
    assert debugger.notices.latest is None
    (tmp_path / "go").touch()
    debugger.playback.step()
    assert settle(debugger) == {"same": True, "went": True}


def test_a_new_worker_keeps_the_recorded_payload(debug):
    debugger = debug("""
    import os
    def crash_once(state):
        if state["pid"] == os.getpid():
            os._exit(1)
        return {"copy": state["pid"]}
    queuety.workflow("w").then(crash_once).dispatch({"pid": os.getpid()})
    """)
    first = debugger.program.worker.pid
    debugger.playback.step()
    settle(debugger)
    data = restart_and_step(debugger)
    assert data == {"pid": first, "copy": first}


def test_a_crash_does_not_repeat_the_items_that_succeeded(debug, tmp_path):
    debugger = debug("""
    import os
    def work(state, item):
        with open("calls", "a") as calls:
            calls.write(item)
        if item == "b" and open("calls").read() == "ab":
            os._exit(1)
        return item
    queuety.workflow("w").for_each("items", work, "done").dispatch({"items": ["a", "b", "c"]})
    """)
    debugger.playback.step()
    settle(debugger)
    data = restart_and_step(debugger)
    assert data["done"] == ["a", "b", "c"]
    assert (tmp_path / "calls").read_text() == "abbc"


def test_a_worker_that_dies_while_paused_is_replaced(debug):
    debugger = debug(THREE)
    debugger.playback.step()
    settle(debugger)
    debugger.program.worker.signal(9)
    wait_until(lambda: debugger.tick() or debugger.program.exited)
    restart_and_step(debugger)
    debugger.playback.continue_()
    assert settle(debugger) == {"a": 1, "b": 2, "c": 3}
    assert debugger.level.last == 3


def test_logging_set_up_at_the_top_level_lands_in_the_steps_output(debug):
    debugger = debug("""
    import logging, threading
    logging.basicConfig(level="INFO", format="%(message)s")
    def logs(state):
        logging.info("from the step")
        thread = threading.Thread(target=print, args=["from its thread"])
        thread.start()
        thread.join()
    queuety.workflow("w").then(logs).dispatch()
    """)
    debugger.playback.step()
    settle(debugger)
    assert debugger.level.record.printed == "from the step\nfrom its thread\n"


def test_presses_typed_ahead_are_dropped_by_a_step_back(debug, tmp_path):
    debugger = debug("""
    import os, time
    def slow(state):
        while not os.path.exists("go"):
            time.sleep(0.01)
    flow = queuety.workflow("w").then(lambda state: None).then(slow)
    flow.then(lambda state: {"c": 1}).then(lambda state: {"d": 1}).dispatch()
    """)
    debugger.playback.step()
    settle(debugger)
    debugger.playback.step()
    for _ in range(2):
        debugger.link.execution.step_began = time.monotonic()
        debugger.playback.step()
    debugger.playback.back()
    (tmp_path / "go").touch()
    settle(debugger)
    debugger.playback.go(debugger.level.last)
    debugger.playback.step()
    assert settle(debugger) == {"c": 1}


@pytest.mark.long
def test_a_completed_run_goes_on_from_a_named_step_or_with_a_new_one(debug, tmp_path):
    recording = tmp_path / "r.queuety"
    queuety_command("run", write_workflow(tmp_path, THREE), "--record", recording)
    debugger = debug(THREE.replace(".dispatch", ".then(lambda s: {'d': 4}).dispatch"), resume=recording)
    debugger.playback.continue_()
    assert settle(debugger)["d"] == 4
    debug.sessions[-1].close()

    debugger = debug(THREE, resume=recording, instead="step_2")
    write_workflow(tmp_path, THREE.replace("'b': 2", "'b': 22"))
    debugger.playback.step()
    assert settle(debugger)["b"] == 22


def test_a_short_constant_cannot_be_guessed_from_a_recording(debug, tmp_path):
    source = "PIN = '4821'\ndef use(state):\n    return {'n': len(PIN)}\nqueuety.workflow('w').then(use).dispatch()"
    digests = []
    for name in "ab":
        (folders.state_folder() / "key").unlink(missing_ok=True)
        debugger = debug(source, record=tmp_path / f"{name}.queuety")
        digests += [use.digest for use in debugger.root.spec.uses if use.name == "PIN"]
    assert len(set(digests)) == 2


@pytest.mark.parametrize("hang", ["await asyncio.sleep(60)", "time.sleep(60)"])
def test_interrupting_an_async_step_of_a_plain_script_shows_its_own_line(debug, hang):
    debugger = debug(f"""
    import asyncio, time
    async def tokens():
        yield "Hello"
        print("waiting"); {hang}
    async def reply(state):
        return {{"tokens": [token async for token in tokens()]}}
    queuety.workflow("w").then(reply).dispatch()
    """)
    debugger.playback.continue_()
    wait_until(lambda: debugger.program.worker.printed(1))
    debugger.playback.interrupt()
    settle(debugger)
    error = debugger.level.record.error
    assert error.type == "Interrupted"
    assert error.source.endswith(hang)


HELD = """
import os, time
def slow(state):
    open("begun", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return {"a": 1}
def second(state):
    return {"b": 2}
def third(state):
    return {"c": 3}
queuety.workflow("w").then(slow).then(second).then(third).dispatch()
"""


@pytest.mark.parametrize(
    ("until", "then", "frames"),
    [(None, "", 3), ("second", "", 1), ("third", "", 2), (None, "pause", 1), (None, "breakpoint", 1)],
)
def test_a_continue_during_a_step_goes_on_after_it(debug, tmp_path, until, then, frames):
    debugger = debug(HELD)
    points = [Breakpoint("written", "a")] if then == "breakpoint" else []
    debugger.breakpoints.use(points)
    debugger.playback.execute(Execute("step"))
    wait_until(lambda: debugger.tick() or (tmp_path / "begun").exists())
    debugger.playback.continue_(until)
    assert "goes on after this step" in str(debugger.notices.latest.phrase)
    if then == "pause":
        debugger.playback.pause()
    (tmp_path / "go").touch()
    settle(debugger)
    assert debugger.level.cursor == debugger.level.last == frames
    assert "this step" not in str(debugger.notices.latest and debugger.notices.latest.phrase)


def test_a_refusal_for_a_running_step_goes_when_the_step_ends(debug, tmp_path):
    debugger = debug(HELD)
    debugger.playback.step()
    with pytest.raises(QueuetyError, match="A step is running") as refusal:
        debugger.fork(0)
    debugger.notices.say(refusal.value, "warning")
    (tmp_path / "go").touch()
    settle(debugger)
    assert debugger.notices.latest is None
