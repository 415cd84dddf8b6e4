"""What becomes of finished work when a run is taken up with other code, settings or a step to go back to."""

import os
import threading
import time
from functools import partial

import pytest

import queuety
from queuety.recording import state_folder
from tests.engine.support import PATIENCE, chain, failure, names, python, writes
from tests.support.clocks import presses_ctrl_c


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.queuety"


def scale(factor, offset, state, item):
    return item * factor + 0 // (item - 3 + offset)


def scaling(factor, offset=10, before=()):
    return chain(*before).for_each("items", partial(scale, factor, offset), "out")


@pytest.fixture
def failed_on_item_3(path):
    failure(scaling(10, offset=0), {"items": [1, 2, 3]}, record=path)


@pytest.mark.usefixtures("failed_on_item_3")
@pytest.mark.parametrize(
    ("choice", "out", "branch"),
    [({"keep_finished": True}, [10, 20, 300], 0), ({"from_step": "scale"}, [100, 200, 300], 1)],
)
def test_the_user_chooses_for_a_changed_for_each_handler(path, choice, out, branch):
    with pytest.raises(queuety.FinishedWorkChanged, match=r"since 2 items finished.*keep_finished=True"):
        scaling(100).reopen(path)
    run = scaling(100).reopen(path, **choice).resume()
    assert (run.data["out"], run.branch) == (out, branch)


@pytest.mark.usefixtures("failed_on_item_3")
def test_a_step_added_before_a_partly_done_one_does_not_silently_repeat_its_items(path):
    with pytest.raises(queuety.FinishedWorkChanged, match="'new' now comes before 'scale'"):
        scaling(100, before=["new"]).reopen(path)
    assert scaling(100, before=["new"]).reopen(path, keep_finished=True).resume().data["out"] == [10, 20, 300]


SCRIPT = """
import os, sys, queuety
TOKEN = os.environ.get("TOKEN")
FACTOR = 10
def helper(item):
    return item * FACTOR
def work(state, item):
    assert TOKEN or item < 3
    return helper(item)
flow = queuety.workflow("w").for_each("items", work, "out")
path = sys.argv[1]
print((flow.reopen(path).resume() if os.path.exists(path) else flow.dispatch({"items": [1, 2, 3]}, record=path)).data)
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("old", "new", "asks"),
    [("= 10", "= 100", True), ("item * FACTOR", "item + FACTOR", True), ("def work", "# A comment.\ndef work", False)],
)
def test_helpers_and_constants_are_code_but_comments_and_the_environment_are_not(path, monkeypatch, old, new, asks):
    script = path.with_name("flow.py")
    start = f"import runpy; runpy.run_path({str(script)!r})"
    script.write_text(SCRIPT)
    assert "AssertionError" in python(start, path).stderr
    script.write_text(SCRIPT.replace(old, new))
    monkeypatch.setenv("TOKEN", "new")
    resumed = python(start, path)
    assert ("FinishedWorkChanged" in resumed.stderr, "[10, 20, 30]" in resumed.stdout) == (asks, not asks)


def test_no_argument_can_be_found_in_the_file_and_a_run_with_no_file_makes_no_key(path):
    workflow = chain(partial(lambda token, state: None, "hunter" + "2"))
    workflow.dispatch()
    assert not state_folder().exists()
    digests = []
    for file in (path, path.with_name("other")):
        chain(partial(lambda token, state: None, "hunter" + "2")).dispatch(record=file)
        digests.append(queuety.load(file).timeline.at(1).spec.steps[0].work[0])
        (state_folder() / "key").unlink()
    assert b"hunter2" not in path.read_bytes()
    assert digests[0].arguments != digests[1].arguments


def test_under_another_key_the_source_settles_what_it_can(path):
    def lambdas(fixed):
        workflow = chain("new") if fixed else chain()
        workflow.then(lambda state: {"a": 1})
        return workflow.then((lambda state: {"b": 2}) if fixed else (lambda state: 1 / 0))

    def partials():
        return chain(*(partial(lambda divisor, state: {"x": 1 / divisor}, divisor) for divisor in (1, 0)))

    failure(lambdas(fixed=False), record=path)
    failure(partials(), record=path.with_name("partials"))
    (state_folder() / "key").unlink()
    assert names(lambdas(fixed=True).reopen(path).resume()) == ["step_1", "step_2", "step_3"]
    with pytest.raises(queuety.NoSuchStep, match="no telling"):
        partials().reopen(path.with_name("partials"))


def test_going_back_to_a_step_gives_it_its_recorded_input(path):
    def to_celsius(state):
        return {"degrees": (state["degrees"] - 32) / 1.8}

    workflow = chain(writes(degrees=212), to_celsius, "report")
    workflow.dispatch(record=path)
    run = workflow.reopen(path, from_step="to_celsius").resume()
    assert (run.data["degrees"], run.branch, names(run)) == (100, 1, ["step_1", "to_celsius", "report"])


def test_going_back_to_a_step_that_was_added_in_the_past_gives_it_the_state_there(path):
    chain(*"abc").dispatch(record=path)
    assert names(chain(*"aXbc").reopen(path, from_step="X").resume()) == [*"aXbc"]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_childs_widened_window_applies_and_its_finished_steps_stay_done(path, depth):
    def family(window):
        workflow = chain("x", "y", lambda state: {"z": state["x"]}).prune_state_after(window)
        for _ in range(depth):
            workflow = chain("a").run_workflow("child", workflow)
        return workflow

    failure(family(1), record=path)
    run = family(2).reopen(path).resume()
    assert (run.data["z"], run.branch) == ("X", 1)
    frames = run.frames
    for _ in range(depth):
        frames = frames[-1].children
    assert [frame.name for frame in frames] == ["payload", "x", "y", "step_3", "edit", "step_3"]


def test_a_widened_window_repeats_no_finished_item(path):
    calls = []

    def work(state, item):
        calls.append(item)
        return item and state["x"]

    def build(window):
        return chain("x", "y").for_each("items", work, "out").prune_state_after(window)

    failure(build(1), {"items": [0, 1]}, record=path)
    assert (build(2).reopen(path).resume().data["out"], calls) == ([0, "X"], [0, 1, 1])


def test_a_loop_keeps_its_count_when_its_automatic_name_changes(path):
    def looping(earlier_loop):
        workflow = chain("a")
        if earlier_loop:
            workflow.repeat_while("a", "never")
        return workflow.then(writes(go=True), "b").repeat_while("b", "go", max_iterations=2)

    run = looping(earlier_loop=False).start(record=path)
    for _ in range(4):
        run.step()
    run.recording.release()
    with pytest.raises(queuety.WorkflowFailed, match="max_iterations") as caught:
        looping(earlier_loop=True).reopen(path).resume()
    assert names(caught.value.run).count("b") == 3


@pytest.mark.parametrize(("stopped_for", "waits"), [(20, [40]), (61, [])])
def test_a_delay_waits_only_for_what_is_left(path, monkeypatch, slept, stopped_for, waits):
    async def interrupt(*_):
        raise KeyboardInterrupt

    workflow = chain("a").delay(60)
    monkeypatch.setattr(time, "time", lambda: 1000.0)
    with monkeypatch.context() as patch:
        patch.setattr("queuety.runtime.Runtime.sleep", interrupt)
        with pytest.raises(KeyboardInterrupt):
            workflow.dispatch(record=path)
    monkeypatch.setattr(time, "time", lambda: 1000.0 + stopped_for)
    assert (workflow.reopen(path).resume().status, slept) == ("completed", waits)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("reopens", [False, True])
def test_a_branch_that_ends_after_an_interrupt_is_not_run_again(path, reopens):
    interrupted, charges = threading.Event(), []

    def charge(state):
        assert interrupted.wait(PATIENCE)
        time.sleep(0.05)  # The resume then usually has to wait for it. The result is the same if not.
        charges.append(1)
        return {"receipt": [7] * 500}

    workflow = queuety.workflow("w").parallel([charge, presses_ctrl_c()])
    run = None if reopens else workflow.start()
    with pytest.raises(KeyboardInterrupt):
        run.resume() if run else workflow.dispatch(record=path)
    interrupted.set()
    run = (run or workflow.reopen(path)).resume()
    assert (run.data, charges) == ({"receipt": [7] * 500}, [1])


def test_a_handler_may_carry_anything(path, monkeypatch):
    lock, loop = threading.Lock(), []
    loop.append(loop)
    table = [[[list(range(50))] * 50 for _ in range(50)], {(1, 2): iter([1]), None: 10**5000}]

    def build():
        def work(state, item, lock=lock, loop=loop, table=table):
            return item + int(os.environ.get("OFFSET", 0)) if item == 1 else int(os.environ["OFFSET"])

        return queuety.workflow("w").for_each("items", work, "out")

    failure(build(), {"items": [1, 2]}, record=path)
    monkeypatch.setenv("OFFSET", "7")
    assert build().reopen(path).resume().data["out"] == [1, 7]
