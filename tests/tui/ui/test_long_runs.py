"""A far frame of a long run: the screen shows its progress in getting there, and keys work meanwhile."""

import pytest

import queuety
from queuety.analysis import Analysis, compare, replay_under
from queuety.recording import Head, branch_off
from queuety.records import Pruning
from queuety_tui.session import stack_level
from queuety_tui.session.navigation import Navigation
from queuety_tui.worker import opening
from tests.support.work import work_of


def step(state):
    return {"n": state["n"] + 1, f"out{state['n']}": 1, "_next_step": "step" if state["n"] + 1 < state["end"] else None}


def long_run(frames, record=None):
    return queuety.workflow("long").then(step).prune_state_after(2).dispatch({"n": 0, "end": frames}, record=record)


@pytest.fixture
def unread(tmp_path, monkeypatch):
    """A recording that the debugger does not read by itself, until this has been undone."""
    long_run(900, tmp_path / "r.queuety")
    monkeypatch.setattr(stack_level, "_FAR", 300)
    with pytest.MonkeyPatch.context() as held:
        held.setattr(Navigation, "analyse", lambda self: iter(()))
        held.setattr(stack_level.StackLevel, "behind", False)
        yield held


def test_a_far_frame_shows_progress_until_its_state_is_ready(drive, tmp_path, unread):
    async def scenario(ui):
        await ui.press(">")
        assert ui.debugger.root.timeline.indexed < 900
        assert "#900" in ui.header()
        assert "State: the payload" in ui.text("#state")
        assert "Reading the steps: 22%" in ui.text("#state")
        await ui.press("S")
        assert "#899" in ui.header()

        unread.undo()
        await ui.press("s")
        assert ui.marks() == "~n end -out897 out898 +out899"
        assert "Reading" not in ui.text("#state")

    drive(tmp_path / "r.queuety", scenario)


def test_a_search_meanwhile_sees_every_key(drive, tmp_path, unread):
    async def scenario(ui):
        await ui.press(">", "/", *"end", "enter")
        assert ui.screen.state.path == ("end",)

    drive(tmp_path / "r.queuety", scenario)


def test_a_value_opened_meanwhile_is_that_of_the_far_frame(drive, tmp_path, unread):
    async def scenario(ui):
        await ui.press(">", "enter")
        assert "(#900)" in ui.header()

    drive(tmp_path / "r.queuety", scenario)


def test_the_last_frames_side_by_side_cost_the_same_in_a_longer_run():
    def work(frames):
        timeline = long_run(frames).timeline
        timeline.index_to(len(timeline))
        Analysis(timeline).complete()
        replay = replay_under(timeline, Pruning(None))

        def draw():
            comparison = compare(timeline, replay)
            comparison.pair_by_number()
            assert comparison.differs(comparison.pairs[-1])
            assert len(replay.at(-1).keys()) == frames + 2

        return work_of(draw)

    assert work(1600) < 1.1 * work(320)


def test_the_worker_replays_a_branch_from_a_milestone_that_it_shares(monkeypatch):
    monkeypatch.setattr(opening, "_FRAMES_APART", 50)
    recording, known = long_run(1000).recording, opening.Milestones()
    known.head(recording, 0)

    for at in (990, 949, 948, 20):
        branch = branch_off(recording, 0, at)
        head, replayed = known.head(recording, branch), Head(recording, branch)
        assert vars(head.state) == vars(replayed.state)
        assert (head.branch, head.last, head.length) == (branch, replayed.last, at + 1)
    branch = branch_off(recording, 0, 990)
    assert work_of(known.head, recording, branch) < work_of(Head, recording, branch) / 10
