import asyncio
import json
import subprocess
import sys
import threading

import pytest

import queuety
from tests.engine.support import chain, everything, fails, failure, names, writes


def test_start_step_and_resume():
    statuses = []
    run = chain("a", lambda state: statuses.append(run.status), "c").start({"input": 1})
    assert (run.status, run.data, len(run.frames)) == ("paused", {"input": 1}, 1)
    assert run.step() == run.frames[1]
    assert run.status == "paused"
    assert run.resume().status == "completed"
    assert statuses == ["running"]
    assert run.step() is None
    assert len(run.resume().frames) == 4


def test_without_record_no_file_is_written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chain("a").dispatch().fork(0).resume()
    assert list(tmp_path.iterdir()) == []


def test_a_frames_fields():
    def second(state):
        print("hello")
        return {"z": "é", "b": 2, "input": state["input"] + 1}

    run = chain("a", second).prune_state_after(1).dispatch({"input": 1})
    start, _, frame = (frame.as_dict() for frame in run.frames)
    assert (start["kind"], start["index"], start["written"], start["added"]) == ("start", None, ["input"], ["input"])
    assert frame.pop("duration") >= 0
    assert frame == {
        "number": 2,
        "branch": 0,
        "kind": "step",
        "index": 1,
        "name": "second",
        "status": "completed",
        "written": ["b", "input", "z"],
        "added": ["b", "z"],
        "changed": ["input"],
        "pruned": ["a"],
        "keys": ["b", "input", "z"],
        "bytes": len('{"input":2,"z":"é","b":2}'.encode()),
        "reads": ["input"],
        "missed": [],
        "printed": "hello\n",
        "error": None,
    }
    assert json.loads(json.dumps(run.frames[2].state)) == run.state
    with pytest.raises(IndexError, match="0 to 2"):
        run.frames[3]


def test_what_a_frame_gives_is_fresh():
    run = chain("a", "b").prune_state_after(1).dispatch()
    before = everything(run.frames)
    frame = run.frames[2]
    for given in (frame.written, frame.added, frame.pruned, frame.keys, frame.state["_steps"], run.state["_steps"]):
        given.clear()
    assert everything(run.frames) == before


def test_a_failed_step_changes_nothing_does_not_count_and_is_tried_again():
    flaky = fails(1, output={"b": 1})
    failed = failure(chain("a", flaky).prune_state_after(2))
    run = failed.run
    assert str(failed) == "Step flaky (#2) failed: RuntimeError: call 1"
    assert failed.cause is failed.__cause__
    assert (run.status, flaky.calls) == ("failed", 1)
    assert (run.frames[2].status, run.frames[2].written, run.frames[2].pruned) == ("failed", [], [])
    assert run.state == run.frames[1].state
    assert run.step().status == "completed"
    assert (run.status, run.data) == ("completed", {"a": "A", "b": 1})


class Empty(Exception):
    def __len__(self):
        return 0


PLACES = {
    "step": lambda handler: chain(handler),
    "branch": lambda handler: queuety.workflow("w").parallel([handler]),
    "item": lambda handler: queuety.workflow("w").for_each("items", handler, "out"),
    "threaded item": lambda handler: queuety.workflow("w").for_each("items", handler, "out", concurrency=2),
    "child": lambda handler: queuety.workflow("w").run_workflow("child", chain(handler)),
    "condition": lambda handler: chain("a").repeat_while("a", handler),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("error", [ValueError, StopIteration, TimeoutError, SystemExit, Empty])
def test_a_failure_is_the_users_own_exception_with_only_the_users_frames(place, error):
    raised = error("no")

    def broken(state, *item):
        raise raised

    failed = failure(PLACES[place](broken), {"items": [1]})
    recorded = failed.run.frames[-1].error
    assert failed.cause is raised
    assert (recorded.type, recorded.file, recorded.source) == (error.__name__, __file__, "raise raised")
    assert recorded.traceback.count("  File ") == 1


def test_sys_exit_fails_the_step_and_is_not_retried():
    failed = failure(chain(lambda state: sys.exit(3)).max_attempts(3))
    assert "called sys.exit(3)" in str(failed)
    assert len(failed.run.frames[1].attempts) == 1


def test_attempts_sit_inside_one_frame(slept):
    run = chain(fails(2), fails(1)).max_attempts(3, backoff=5).dispatch()
    assert [attempt.error and attempt.error.message for attempt in run.frames[1].attempts] == ["call 1", "call 2", None]
    assert len(run.frames[2].attempts) == 2
    assert slept == [5, 5, 5]


def test_a_resume_gets_a_full_set_of_attempts():
    flaky = fails(3)
    run = failure(chain(flaky).max_attempts(2)).run
    assert flaky.calls == 2
    assert [(frame.status, len(frame.attempts)) for frame in run.resume().frames[1:]] == [
        ("failed", 2),
        ("completed", 2),
    ]


@pytest.mark.parametrize(
    "output", [{"x": threading.Lock()}, {"_next_step": "nowhere"}, {"x": "y" * 100}, ["no mapping"]]
)
@pytest.mark.parametrize("place", ["step", "branch", "child"])
def test_a_broken_rule_is_never_retried(place, output):
    handler = fails(0, output=output)
    failed = failure(PLACES[place](handler).max_attempts(3).max_state_bytes(50))
    assert isinstance(failed.cause, queuety.RuleError)
    assert handler.calls == 1


def test_max_state_bytes_counts_after_pruning_and_names_the_largest_keys():
    workflow = chain(writes(a="x" * 100), writes(b="x" * 100), writes(c="x" * 100, d=1))
    failed = failure(workflow.prune_state_after(1).max_state_bytes(108))
    assert [frame.status for frame in failed.run.frames[1:]] == ["completed", "completed", "failed"]
    assert failed.run.frames[2].bytes == 108
    assert "114 bytes" in str(failed)
    assert "'c' (102 B) and 'd' (1 B)" in str(failed)


def test_max_transitions_counts_repeat_checks_and_delays():
    workflow = chain("a").delay().repeat_while("a", lambda state: True)
    failed = failure(workflow.max_transitions(4))
    assert names(failed.run) == ["a", "delay", "repeat_while", "a", "delay"]
    assert "4 transitions" in str(failed)
    assert chain("a", "b").max_transitions(2).dispatch().status == "completed"


def test_cancel_runs_the_cleanup_once_with_the_current_state_and_adds_no_frame(tmp_path):
    seen = []
    workflow = chain("a", "b").on_cancel(lambda state: seen.append(dict(state)))
    run = workflow.start(record=tmp_path / "run.queuety")
    run.step()
    run.cancel().cancel()
    workflow.reopen(tmp_path / "run.queuety").cancel().resume()
    assert seen == [{"a": "A"}]
    assert run.step() is None
    assert (run.status, len(run.frames)) == ("cancelled", 2)
    assert queuety.load(tmp_path / "run.queuety").status == "cancelled"
    assert run.fork(1).resume().status == "completed"


def test_cancel_leaves_a_completed_run_alone_and_ends_a_failed_or_waiting_one():
    cleanup = fails(0)
    assert chain("a").on_cancel(cleanup).dispatch().cancel().status == "completed"
    assert cleanup.calls == 0
    assert failure(chain(fails(1)).on_cancel(cleanup)).run.cancel().status == "cancelled"
    assert chain("a").wait_for_signal("go").on_cancel(cleanup).dispatch().cancel().status == "cancelled"
    assert cleanup.calls == 2


@pytest.mark.parametrize(
    ("cleanup", "message"),
    [
        (lambda state: 1 / 0, "division by zero"),
        (lambda state: state.update(x=1), "may not change the state"),
        (lambda state: state["rows"].append(1), "may not change the state"),
    ],
)
def test_a_failed_cleanup_raises_and_the_run_is_still_cancelled(cleanup, message):
    run = chain("a").on_cancel(cleanup).start({"rows": []})
    with pytest.raises(queuety.WorkflowFailed, match=message):
        run.cancel()
    assert (run.cancel().status, run.data) == ("cancelled", {"rows": []})
    assert message in run.timeline.cancellation().error.message


def test_an_async_cleanup_is_awaited():
    async def cleanup(state):
        await asyncio.sleep(0)
        return "released"

    assert chain("a").on_cancel(cleanup).start().cancel().timeline.cancellation().result == "'released'"


def test_a_step_cannot_drive_its_own_run():
    run = chain(lambda state: run.resume()).start()
    with pytest.raises(queuety.WorkflowFailed, match="middle of a step"):
        run.resume()


def test_a_step_can_dispatch_another_workflow():
    assert chain(lambda state: chain("inner").dispatch(state).data).dispatch({"x": 1}).data == {
        "x": 1,
        "inner": "INNER",
    }


def test_a_loaded_run_is_read_only_and_runs_no_code(tmp_path):
    handler = fails(0)
    chain(handler).wait_for_signal("go").dispatch(record=tmp_path / "run.queuety")
    run = queuety.load(str(tmp_path / "run.queuety"))
    for change in (run.step, run.resume, run.cancel, lambda: run.signal("go"), lambda: run.fork(0)):
        with pytest.raises(queuety.QueuetyError, match="read-only"):
            change()
    assert (run.status, run.waiting_for, run.name, handler.calls) == ("waiting", "go", "test", 1)


def test_a_run_leaves_no_resource_to_warn_about(tmp_path):
    source = """
import gc, sys, queuety
async def step(state): return {"a": 1}
flow = queuety.workflow("w").then(step)
flow.dispatch().data, flow.start().step(), flow.dispatch(record=sys.argv[1]).fork(0), queuety.load(sys.argv[1]).data
gc.collect()
"""
    done = subprocess.run([sys.executable, "-X", "dev", "-c", source, tmp_path / "r.queuety"], capture_output=True)

    assert (done.returncode, done.stderr) == (0, b"")
