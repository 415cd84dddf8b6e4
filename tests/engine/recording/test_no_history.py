import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy
import pandas
import polars
import pyarrow
import pytest
from hypothesis import given, settings

import queuety
from queuety.sharing import write_copy
from tests.engine.model import UNDONE, build, plans

pytestmark = pytest.mark.filterwarnings("ignore::queuety.PrunedKeyWarning")


@dataclass
class Note:
    text: str


def noise(seed, size=20_000):
    return random.Random(seed).randbytes(size)


MAKERS = {
    "text": lambda count: noise(count).hex(),
    "bytes": noise,
    "object": lambda count: Note(noise(count).hex()),
    "appended": lambda count: queuety.append(noise(count, 1000).hex(), Note(str(count)), keep_last=20),
}


def agent(make, passes):
    def turn(state):
        return {"count": state["count"] + 1, "value": make(state["count"]), "more": state["count"] + 1 < passes}

    return queuety.workflow("agent").then(turn).repeat_while("turn", "more").prune_state_after(1)


def chain(**options):
    workflow = queuety.workflow("chain")
    for index in range(4):
        workflow.then(lambda state, index=index: {f"k{index}": noise(index)}, f"s{index}", **options)
    return workflow.prune_state_after(1)


@pytest.mark.parametrize("kind", MAKERS)
def test_the_file_follows_the_state_however_long_the_run(kind, tmp_path):
    path = tmp_path / "run.queuety"
    run = agent(MAKERS[kind], 200).dispatch({"count": 0}, record=path, history=False)
    assert queuety.load(path, trust=True).data == agent(MAKERS[kind], 200).dispatch({"count": 0}).data
    with closing(sqlite3.connect(path)) as database:
        [(facts, seals)] = database.execute("SELECT sum(length(body)), (SELECT count(*) FROM seals) FROM frames")
    empty_tables = 30_000
    assert os.path.getsize(path) < 3 * max(frame.bytes for frame in run.frames) + 1.3 * facts + empty_tables
    assert seals <= 20


def test_frames_keep_their_facts_and_a_value_that_is_gone_says_so(tmp_path):
    path = tmp_path / "run.queuety"
    run = chain().dispatch(record=path, history=False)
    for each in (run, queuety.load(path)):
        assert (each.frames[2].added, each.frames[2].pruned) == (["k1"], ["k0"])
        assert each.data == {"k3": noise(3)}
        assert each.findings == []
        with pytest.raises(queuety.ValueGone, match=r"That value of 'k1' is gone\. The run keeps no history"):
            each.frames[2].data  # noqa: B018
    with pytest.raises(queuety.ValueGone, match="Cannot go on from #2: its 'k1' is gone"):
        run.fork(2)
    with pytest.raises(queuety.ValueGone, match="its 'k0' is gone"):
        run.fork(4, keep=["k0"])
    with pytest.raises(queuety.ValueGone, match="Cannot go on from #2"):
        chain().reopen(path, from_step="s2")
    assert len(queuety.load(path).recording.branches()) == 1


def test_a_later_value_never_takes_the_place_of_one_that_is_gone():
    workflow = queuety.workflow("w").then(lambda state: {"a": "a" * 300}).then(lambda state: None)
    run = workflow.then(lambda state: {"b": "b" * 300}).prune_state_after(1).dispatch(history=False)
    with pytest.raises(queuety.ValueGone):
        run.frames[1].data  # noqa: B018


def test_a_fork_at_the_end_and_its_parent_both_go_on():
    run = chain().start(history=False)
    run.step()
    fork = run.fork(1, set={"extra": 1})
    run.resume()
    assert fork.data == {"k0": noise(0), "extra": 1}
    assert fork.resume().data == {"k3": noise(3), "extra": 1}


def test_undo_handlers_get_their_values_after_a_reopening_and_keep_no_others(tmp_path):
    undone = []

    def make():
        return chain(undo=queuety.step(lambda k0: undone.append(k0))).wait_for_signal("go")

    run = make().dispatch(record=tmp_path / "run", history=False)
    with pytest.raises(queuety.ValueGone):
        run.frames[2].data  # noqa: B018
    make().reopen(tmp_path / "run").cancel()
    assert undone == [noise(0)] * 4


def test_cleanup_and_item_handlers_get_their_values():
    seen = []
    workflow = queuety.workflow("w").then(lambda state: {"items": [noise(1), noise(2)]})
    workflow.for_each("items", lambda state, item: item[::-1], "out", undo_item=lambda *given: seen.append(given[1:]))
    workflow.then(lambda state: {"items": noise(3), "out": noise(4)}).then(lambda state: {"last": noise(5)})
    workflow.wait_for_signal("go").on_cancel(lambda state: seen.append(state["out"]))
    workflow.prune_state_after(1).dispatch(history=False).cancel()
    assert seen == [(noise(2), noise(2)[::-1]), (noise(1), noise(1)[::-1]), noise(4)]


def test_finished_items_early_signals_and_a_sub_workflow_outlast_a_failure(tmp_path):
    calls = []

    def item(state, number):
        calls.append(number)
        if len(calls) == 2:
            raise RuntimeError
        return noise(number)

    def make():
        child = chain().for_each("numbers", item, "out")
        parent = queuety.workflow("parent").run_workflow("child", child).wait_for_signal("go", "sent")
        return parent.prune_state_after(2, keep=["k0"])

    run = make().start({"numbers": [7, 8]}, record=tmp_path / "run", history=False).signal("go", noise(9))
    with pytest.raises(queuety.WorkflowFailed):
        run.resume()
    data = make().reopen(tmp_path / "run").resume().data
    assert data == {"numbers": [7, 8], "k0": noise(0), "out": [noise(7), noise(8)], "sent": noise(9)}
    assert calls == [7, 8, 8]


def test_a_cached_step_whose_output_is_gone_runs_again():
    workflow = queuety.workflow("w").then(lambda state: {"big": noise(0)}, "make", cache=True)
    workflow.then(lambda state: {"count": state["count"] + len(state["big"]) // 20_000}).then(lambda state: None)
    run = workflow.repeat_until("make", "count", 3).prune_state_after(1).dispatch({"count": 0}, history=False)
    assert run.data == {"count": 3}


def test_a_shared_copy_leaves_out_what_is_gone(tmp_path):
    run = agent(MAKERS["text"], 3).dispatch({"count": 0}, history=False)
    write_copy(run.recording, tmp_path / "copy")
    copy = queuety.load(tmp_path / "copy")
    assert copy.frames[1].as_dict(state=True)["state"]["value"] == {"$type": "dropped"}
    assert copy.data["count"] == 3


def test_a_run_with_no_file_can_be_given_one(tmp_path):
    run = chain().start(history=False)
    run.step()
    run.recording.move_to(tmp_path / "run")
    assert queuety.load(tmp_path / "run").data == {"k0": noise(0)}


@pytest.mark.long
@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(plans())
def test_any_mix_of_kinds_has_the_same_states_and_undos_as_with_history(plan):
    def states_and_undos(path, history):
        UNDONE.clear()
        workflow = build(plan).wait_for_signal("never")
        run = workflow.start({"_items": ["x" * 300, "y"]}, record=path, history=history)
        states = []
        while run.step() or run.waiting_for != "never":
            states.append(repr(run.data))
            if run.waiting_for:
                run.signal(run.waiting_for, json.loads(run.waiting_for))
        workflow.reopen(path).cancel()
        return states, list(UNDONE), [(frame.added, frame.changed, frame.pruned) for frame in run.frames]

    with tempfile.TemporaryDirectory() as folder:
        assert states_and_undos(Path(folder, "a"), False) == states_and_undos(Path(folder, "b"), True)


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="Memory is read from /proc.")
@pytest.mark.parametrize(("history", "copies_at_peak", "copies_at_end"), [(True, 2, 0), (False, 3, 1)])
def test_memory_follows_the_state(history, copies_at_peak, copies_at_end):
    script = f"""
import re, numpy, queuety
def copies(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 120e6
workflow = queuety.workflow("arrays").then(lambda state: dict(a0=numpy.ones(15_000_000)))
for index in range(4):
    workflow.then(lambda state, index=index: dict([("a%d" % (index + 1), state["a%d" % index] + 1)]))
before = copies("VmRSS")
run = workflow.prune_state_after(1).dispatch(history={history})
print(copies("VmHWM") - before, copies("VmRSS") - before, run.data["a4"][-1])
"""
    peak, held, last = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert peak < copies_at_peak + 0.4
    assert held < copies_at_end + 0.3
    assert last == 5


def test_large_values_of_every_library_come_back_from_memory():
    numbers = numpy.arange(200_000)
    texts = [f"row {number}" for number in range(200_000)]
    given = {
        "pandas": pandas.DataFrame({"numbers": numbers, "texts": texts, "objects": pandas.Series(texts, dtype=object)}),
        "polars": polars.DataFrame({"numbers": numbers, "texts": texts}),
        "arrow": pyarrow.table({"texts": texts}),
        "bytes": [noise(0, 2_000_000), bytearray(noise(1, 2_000_000)), Note(noise(2, 2_000_000))],
    }
    data = queuety.workflow("w").then(lambda state: None).dispatch(given, history=False).data
    assert all(data[name].equals(given[name]) for name in ("pandas", "polars", "arrow"))
    assert data["bytes"] == given["bytes"]
