import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety.api.frames import Frames
from queuety.recording import Timeline
from tests.engine.model import KEEPS, KEYS, OUTPUTS, UNDONE, WINDOWS, Model, build, finish, outputs, plans, text
from tests.engine.support import everything

# The plans append to lists that may have been pruned, which then start afresh.
pytestmark = pytest.mark.filterwarnings("ignore::queuety.PrunedKeyWarning")
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=120)


@SEEDED
@given(plans(), OUTPUTS)
def test_under_any_mix_of_kinds_no_key_is_lost_early_and_none_outlives_its_window(plan, payload):
    payload = payload | {"_items": [1, 2]}
    run = finish(build(plan).start(payload))
    model = Model(payload, *plan[1:])
    model.check(run.frames[0])
    for frame, output in zip(run.frames[1:], outputs(plan[0], model), strict=True):
        before = dict(model.data)
        if output is not None:
            model.step(output)
        written = output or {}
        model.check(frame)
        assert frame.written == sorted(written)
        assert frame.added == sorted(written.keys() - before.keys())
        assert frame.changed == sorted(k for k in written if k in before and text(before[k]) != text(written[k]))
        assert frame.pruned == sorted((before | written).keys() - model.data.keys())
    assert repr(run.state) == repr(run.frames[-1].state)


@pytest.mark.long
@settings(SEEDED, max_examples=30)
@given(plans())
def test_every_frame_of_a_reopened_recording_equals_the_live_one(plan):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.queuety")
        run = build(plan).start({"_items": [1, 2]}, record=path)
        live, states = everything(run.frames), [repr(run.state)]
        while run.status != "completed":
            if frame := run.step():
                live += everything([frame])
                states.append(repr(run.state))
            else:
                run.signal(run.waiting_for, json.loads(run.waiting_for))
        loaded = queuety.load(path)
        assert everything(loaded.frames) == live
        assert [repr(frame.state) for frame in loaded.frames] == states
        assert loaded.status == "completed"


@settings(SEEDED, max_examples=60)
@given(plans(depth=0))
def test_undo_handlers_run_in_reverse_and_see_what_no_pruning_would_have_left(plan):
    UNDONE.clear()
    run = build(plan).wait_for_signal("never").start({"_items": [1, 2]})
    while run.resume().waiting_for != "never":
        run.signal(run.waiting_for, json.loads(run.waiting_for))
    assert UNDONE == []
    unpruned, expected = {}, []
    for frame in run.frames:
        unpruned = unpruned | frame.data
        if frame.index is not None and "undo" in run.runner.definition.spec.steps[frame.index].options:
            expected.append(unpruned)
    run.cancel()
    assert expected[::-1] == UNDONE


@pytest.mark.long
@settings(SEEDED, max_examples=40)
@given(plans(depth=0), st.data())
def test_a_run_that_is_forked_or_reopened_at_any_frame_ends_as_it_would_have(plan, data):
    plan = ([block for block in plan[0] if block[0] != "loop"] or [("delay", None)], *plan[1:])
    whole = finish(build(plan).start({"_items": [1, 2]}))
    at = data.draw(st.integers(0, len(whole.frames) - 1))
    with tempfile.TemporaryDirectory() as folder:
        run = finish(build(plan).start({"_items": [1, 2]}, record=Path(folder, "run")))
        run.fork(at).recording.release()
        reopened = finish(build(plan).reopen(Path(folder, "run")))
        for other in (finish(whole.fork(at)), reopened):
            assert [repr(frame.state) for frame in other.frames] == [repr(frame.state) for frame in whole.frames]


def replay(payload, window, keep, history):
    model = Model(payload, window, keep)
    for action, *arguments in history:
        getattr(model, action)(*arguments)
    return model


@pytest.mark.long
@SEEDED
@given(st.lists(OUTPUTS, min_size=1, max_size=7), OUTPUTS, WINDOWS, KEEPS, st.data())
def test_forks_follow_the_model_and_never_alter_another_branch(steps, payload, window, keep, data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.queuety")
        run = build(([("step", output) for output in steps], window, keep)).dispatch(payload, record=path)
        # For each branch: its run, what made each frame after the first, and each frame's setting.
        branches = [(run, [("step", output) for output in steps], [(window, keep if window else [])] * len(run.frames))]
        recorded = [everything(run.frames)]
        for _ in range(data.draw(st.integers(1, 4))):
            parent, history, setting = data.draw(st.sampled_from(branches))
            at = data.draw(st.integers(0, len(history)))
            history, setting = history[:at], setting[: at + 1]
            options = data.draw(st.fixed_dictionaries({}, optional={"prune": WINDOWS, "keep": KEEPS}))
            window, keep = options.get("prune", setting[-1][0]), options.get("keep", setting[-1][1])
            present = replay(payload, window, keep, history).data
            delete = [key for key in data.draw(st.lists(KEYS, max_size=3)) if key in present]
            assign = data.draw(OUTPUTS)

            fork = parent.fork(at, set=assign, delete=delete, **options)

            assert fork.status == "paused"
            if assign or delete or (window, set(keep)) != (setting[-1][0], set(setting[-1][1])):
                history.append(("edit", delete, assign))
            assert len(fork.frames) == len(history) + 1
            done = sum(action == "step" for action, *_ in history)
            history += [("step", output) for output in steps[done:]]
            setting += [(window, keep)] * (len(history) - at)
            for frame in fork.resume().frames:
                model = replay(payload, *setting[frame.number], history[: frame.number])
                model.check(frame)
            assert len(fork.frames) == len(history) + 1
            branches.append((fork, history, setting))
            recorded.append(everything(fork.frames))

        loaded = queuety.load(path)
        assert everything(loaded.frames) == recorded[-1]
        for (run, _, _), frames in zip(branches, recorded, strict=True):
            assert everything(run.frames) == frames
            assert everything(Frames(Timeline(loaded.recording, run.branch))) == frames
