"""Going on with a recording: with today's code, and after a crash."""

import pytest

import queuety
from tests.engine.support import chain, everything, fails, failure, names, python, writes


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.queuety"


def record(workflow, path, steps):
    """Leave a recording that stopped after that many steps."""
    run = workflow.start(record=path)
    for _ in range(steps):
        run.step()
    run.recording.release()


@pytest.mark.parametrize(
    ("steps", "today", "ran"),
    [
        (2, "abcd", "abcd"),
        (2, "abXcd", "abXcd"),  # Added at that very point.
        (2, "Xabcd", "abcd"),  # Added in the past.
        (2, "abcdX", "abcdX"),
        (2, "bcd", "abcd"),
        (2, "aXcd", "abcd"),  # The last one to run was renamed.
        (2, "abc", "abc"),
        (2, "abdc", "abdc"),
        (0, "XY", "XY"),
        (4, "abcdX", "abcdX"),
        (4, "abc", "abcd"),
    ],
)
def test_steps_match_by_name(path, steps, today, ran):
    record(chain(*"abcd"), path, steps)
    run = chain(*today).reopen(path)
    assert len(run.frames) == steps + 1
    assert "".join(names(run.resume())) == ran
    assert run.status == queuety.load(path).status == "completed"


@pytest.mark.parametrize(("today", "instead"), [("abXd", "X"), ("abd", "d"), ("ab", None)])
def test_a_next_step_that_is_gone_is_an_error_which_changes_nothing(path, today, instead):
    record(chain(*"abcd"), path, 2)
    with pytest.raises(queuety.NoSuchStep, match="'c'") as caught:
        chain(*today).reopen(path)
    assert caught.value.instead == instead
    assert "".join(names(chain(*"abcd").reopen(path).resume())) == "abcd"


def test_a_jump_still_skips_a_step_that_was_renamed(path):
    record(chain(writes(_next_step="pay"), "decline", "pay"), path, 1)
    assert names(chain(writes(), "refuse", "pay").reopen(path).resume()) == ["step_1", "pay"]


def test_a_fork_that_todays_code_cannot_run_leaves_no_branch(path):
    chain(*"abc").dispatch(record=path)
    with pytest.raises(queuety.NoSuchStep):
        chain(*"aXc").reopen(path).fork(1)
    assert queuety.load(path).branch == 0


def test_a_step_that_is_gone_from_a_grandchild_is_an_error_and_no_failed_frame(path):
    def family(name):
        child = queuety.workflow("child").run_workflow("grandchild", chain("a").then(fails(1), name))
        return queuety.workflow("parent").run_workflow("child", child)

    failure(family("old"), record=path)
    run = family("new").reopen(path)
    with pytest.raises(queuety.NoSuchStep, match="'old'"):
        run.resume()
    assert len(run.frames) == 2


def test_a_mended_step_runs_and_the_earlier_ones_do_not(path):
    first = fails(0, output={"a": 1})
    before = everything(failure(chain(first).then(lambda state: 1 / 0, "b"), record=path).run.frames)
    run = chain(first, "b").reopen(path).resume()
    assert (run.data, first.calls, run.branch) == ({"a": 1, "b": "B"}, 1, 0)
    assert everything(run.frames[:3]) == before


def test_another_window_in_the_code_forks_but_a_forks_own_window_holds(path):
    record(chain(*"abcd").prune_state_after(1), path, 2)
    run = chain(*"abcd").prune_state_after(3).reopen(path).resume()
    assert (run.branch, run.frames[3].restored, sorted(run.data)) == (1, ["a"], ["b", "c", "d"])
    run.fork(4, prune=2).recording.release()
    run = chain(*"abcd").prune_state_after(3).reopen(path).resume()
    assert (run.branch, sorted(run.data)) == (2, ["c", "d"])


def test_a_for_each_over_another_list_starts_afresh(path):
    def over(key):
        return queuety.workflow("w").for_each(key, lambda state, item: 10 // item, "out")

    failure(over("old"), {"old": [1, 0], "new": [2, 5]}, record=path)
    assert over("new").reopen(path).resume().data["out"] == [5, 2]


def test_a_mended_jump_from_a_branch_is_run(path):
    def jumping(target):
        return queuety.workflow("w").parallel([writes(_next_step=target)]).delay(name="end")

    failure(jumping("ned"), record=path)
    assert jumping("end").reopen(path).resume().status == "completed"


def test_a_run_takes_in_what_another_owner_did_meanwhile(path):
    child = queuety.workflow("child").wait_for_signal("one", "x").wait_for_signal("two", "y")
    workflow = chain("a").wait_for_signal("zero").run_workflow("child", child)
    first = workflow.dispatch(record=path)
    workflow.reopen(path).signal("zero").resume()
    assert first.resume().waiting_for == "one"
    workflow.reopen(path).signal("one", 1).resume()
    assert first.signal("two", 2).resume().data == {"a": "A", "x": 1, "y": 2}


EVERY_KIND = """
    import json, os, sys, time, queuety
    from queuety.records import PartEnded

    path, crash_at = sys.argv[1:]

    def did(what):
        if what == crash_at:
            os._exit(9)
        os.write(1, f"{what}\\n".encode())

    def worker(name):
        def work(state):
            did(f"{name} {state['n']}")
            return {f"{name}_{state['n']}": [state["n"]] * 200}
        work.__name__ = name
        return work

    def last_branch(state):
        while not has_ended("left"):
            time.sleep(0.001)
        return worker("right")(state)

    def has_ended(label):
        notes = run.recording.events(run.branch, PartEnded, run.runner.head.length, run.runner.head.length)
        return any(note.label == label for note in notes)

    def item(state, item):
        did(f"item {item} {state['n']}")
        return item * state["n"]

    def more(state):
        did(f"check {state['n']}")
        return state["n"] < 2

    workflow = (
        queuety.workflow("every_kind")
        .then(lambda state: {"n": state["n"] + 1}, "count")
        .then(worker("plain"))
        .parallel([worker("left"), last_branch])
        .for_each("items", item, "results")
        .run_workflow("child", queuety.workflow("child").then(worker("one")).wait_for_signal("go").then(worker("two")))
        .delay(0.001)
        .wait_for_signal("go")
        .repeat_while("count", more, max_iterations=1)
        .prune_state_after(3)
    )
    if os.path.exists(path):
        run = workflow.reopen(path)
    else:
        run = workflow.start({"n": 0, "items": [1, 2]}, record=path)
        for number in range(4):
            run.signal("go", {f"signal_{number}": number})
    run.resume()
    print(json.dumps([run.status, [(frame.name, frame.state) for frame in run.frames]]))
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    result = python(EVERY_KIND, tmp_path_factory.mktemp("unbroken") / "run.queuety", "never")
    assert result.stdout.splitlines()[-1].startswith('["completed"'), result.stderr
    return result.stdout


@pytest.mark.parametrize("crash_at", ["plain 1", "right 1", "item 2 1", "two 1", "check 1", "item 2 2", "two 2"])
def test_after_a_crash_nothing_that_succeeded_is_repeated_and_the_end_is_the_same(path, unbroken, crash_at):
    crashed = python(EVERY_KIND, path, crash_at)
    assert crashed.returncode == 9, crashed.stderr
    resumed = python(EVERY_KIND, path, "never")
    assert crashed.stdout + resumed.stdout == unbroken, resumed.stderr
    assert list(path.parent.iterdir()) == [path]


def test_a_new_setting_in_the_code_does_not_revive_a_cancelled_run(tmp_path):
    paid = []
    flow = queuety.workflow("w").then(lambda state: paid.append(1))
    flow.prune_state_after(2).start(record=tmp_path / "r.queuety").cancel()

    assert flow.prune_state_after(3).reopen(tmp_path / "r.queuety").resume().status == "cancelled"
    assert paid == []
