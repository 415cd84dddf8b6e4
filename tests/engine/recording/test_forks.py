import threading

import pytest

import queuety
from tests.engine.support import chain, everything, fails, failure, names


@pytest.fixture
def run():
    return chain(*"abcde").prune_state_after(2).dispatch({"input": 1})


def test_a_fork_shares_frames_and_runs_no_step():
    second = fails(0)
    run = chain("a", second).dispatch()
    fork = run.fork(1)
    assert (fork.status, second.calls) == ("paused", 1)
    assert fork.frames == run.frames[:2]
    assert [frame.branch for frame in fork.resume().frames] == [0, 0, 1]
    assert second.calls == 2


def test_a_fork_of_the_last_frame_or_a_failed_one_is_paused_too(run):
    fork = run.fork(5)
    assert fork.status == "paused"
    assert (fork.resume().status, len(fork.frames)) == ("completed", 6)
    fork = failure(chain(fails(1))).run.fork(1)
    assert fork.status == "paused"
    assert [frame.status for frame in fork.resume().frames[1:]] == ["failed", "completed"]


def test_all_changes_make_one_edit_frame_which_does_not_count(run):
    fork = run.fork(4, prune=3, delete=["c"], set={"d": "edited", "new": 1})
    edit = fork.frames[5]
    assert (edit.kind, edit.index, len(fork.frames)) == ("edit", None, 6)
    assert (edit.restored, edit.deleted, edit.added, edit.changed) == (["b"], ["c"], ["new"], ["d"])
    assert edit.state["_step_outputs"] == {"1": ["b"], "2": [], "3": ["d"]}
    assert fork.resume().data == {"input": 1, "d": "edited", "new": 1, "e": "E"}


def test_the_same_setting_is_no_change(run):
    assert len(run.fork(3, prune=2, keep=[], set={}).frames) == 4


def test_a_smaller_window_prunes_and_off_restores_everything(run):
    assert run.fork(4, prune=1).frames[-1].pruned == ["c"]
    off = run.fork(4, prune=None)
    assert off.frames[-1].restored == ["a", "b"]
    assert sorted(off.resume().data) == [*"abcde", "input"]
    assert "_step_outputs" not in off.state


def test_keeping_a_key_mends_a_pruned_read_with_no_earlier_step_run_again():
    first = fails(0, output={"token": "t"})
    run = failure(chain(first, "b", "c", lambda state: {"got": state["token"]}).prune_state_after(1)).run
    assert run.fork(3, keep=["token"]).resume().data == {"token": "t", "got": "t"}
    assert first.calls == 1


def test_an_edited_key_keeps_its_age_and_a_new_one_is_safe_until_a_step_writes_it(run):
    fork = run.fork(1, set={"a": "edited", "c": "early", "new": 1}).resume()
    assert names(fork) == ["a", "edit", "b", "c", "d", "e"]
    assert [frame.pruned for frame in fork.frames[3:]] == [[], ["a"], ["b"], ["c"]]
    assert fork.data == {"input": 1, "new": 1, "d": "D", "e": "E"}


def test_a_key_that_an_edit_brought_back_is_explained_by_its_step_once_a_wider_window_owns_it():
    run = chain(*"abcd", lambda state: state["a"]).prune_state_after(1).start()
    run.step(), run.step()
    edited = run.fork(2, set={"a": "back"})
    edited.step(), edited.step()
    with pytest.raises(queuety.WorkflowFailed, match=r"written by a \(#1\).* until here is 4"):
        edited.fork(5, prune=3).resume()


@pytest.mark.parametrize(
    ("at", "options", "error", "message"),
    [
        (6, {}, ValueError, "0 to 5"),
        (-1, {}, ValueError, "0 to 5"),
        ("a", {}, TypeError, "frame's number"),
        (3, {"prune": 0}, ValueError, "1 or more"),
        (3, {"prune": True}, TypeError, "1 or more"),
        (3, {"keep": "a"}, TypeError, "list of key names"),
        (3, {"delete": "b"}, TypeError, "list of key names"),
        (3, {"delete": ["a"]}, ValueError, "Cannot delete 'a': .* step #3"),
        (3, {"set": {"x": threading.Lock()}}, ValueError, "x is a lock"),
        (3, {"set": {"_steps": 1}}, ValueError, "engine's own keys"),
    ],
)
def test_a_bad_fork_leaves_no_branch(run, at, options, error, message):
    before = everything(run.frames)
    with pytest.raises(error, match=message):
        run.fork(at, **options)
    assert run.fork(0).branch == 1
    assert everything(run.frames) == before


def test_the_newest_branch_is_the_one_made_last(tmp_path):
    run = chain("a", "b").start(record=tmp_path / "run.queuety")
    older, newer = run.fork(0, set={"which": 1}), run.fork(0, set={"which": 2})
    for each in (newer, older, run):
        each.resume()
    assert queuety.load(tmp_path / "run.queuety").data["which"] == 2
