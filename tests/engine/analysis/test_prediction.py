import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

import queuety
from queuety.analysis import Analysis, BrokenRead, compare, replay_under, what_if
from queuety.api.frames import Frames
from queuety.pruning import RunState
from queuety.records import Pruning
from tests.engine.analysis.flows import EXPORTS, KEYS, flow, gets, plans, run_of, run_plan, writes

windows = st.none() | st.integers(1, 4)
prunings = st.builds(
    Pruning, st.integers(1, 4), st.frozensets(st.sampled_from(KEYS), max_size=2), st.just(False), st.just(False)
) | st.just(Pruning())
seeded = settings(max_examples=80, deadline=None, derandomize=True, database=None)


def described(frames):
    return [frame.as_dict(state=True) | {"duration": 0} for frame in frames]


@pytest.mark.long
@seeded
@given(plans(), windows, prunings)
def test_what_if_and_replay_match_a_real_run(plan, window, pruning):
    timeline = run_plan(plan, window).timeline
    real = run_plan(plan, pruning.window, pruning.keep)
    prediction, replay = what_if(timeline, pruning), replay_under(timeline, pruning)

    assert prediction.sizes == [frame.bytes for frame in real.frames]
    assert (prediction.peak_bytes, prediction.final_keys) == (max(prediction.sizes), sorted(real.data))
    for frame in real.frames:
        assert sorted(prediction.keys_at(frame.number)) == frame.keys
        assert prediction.pruned_at(frame.number) == list(frame.record.pruned)
    missed = [(frame.number, frame.name, key) for frame in real.frames for key in frame.missed]
    assert [read[:3] for read in prediction.broken] == missed
    told = Analysis(real.timeline).complete()
    for key in KEYS if not any(frame.record.reads.iterated for frame in real.frames) else ():
        writes_alike = dict.fromkeys(["payload", "changed", "rewritten"], "written")
        assert prediction.story(key) == [
            structs.replace(each, what=writes_alike.get(each.what, each.what)) for each in told.story(key)
        ]
    assert described(Frames(replay)) == described(real.frames)
    assert Analysis(replay).complete().findings == real.findings
    assert compare(replay, real.timeline).same


edits = st.tuples(st.integers(0, 3), st.sampled_from(KEYS), st.sampled_from(["set", "delete", "prune"]), windows)


@pytest.mark.long
@seeded
@given(
    st.lists(st.sets(st.sampled_from(KEYS), max_size=2), min_size=6, max_size=10),
    windows,
    st.lists(edits, min_size=1, max_size=4),
    prunings,
)
def test_with_edits_what_if_matches_the_rule_that_forks_use(outputs, window, edits, pruning):
    run = flow(*[writes(**dict.fromkeys(keys, 1)) for keys in outputs], window=window).start({"input": 1})
    for steps, key, edit, new_window in edits:
        for _ in range(steps):
            run.step()
        changes = {"set": {key: "edited"}, "delete": {key} & run.data.keys(), "prune": new_window}
        run = run.fork(len(run.frames) - 1, **{edit: changes[edit]})
    timeline = run.resume().timeline
    prediction, replay = what_if(timeline, pruning), replay_under(timeline, pruning)

    state = RunState(pruning)
    for record in timeline.records():
        state.simulate(record, run.recording.spec(record.spec))
        assert sorted(prediction.keys_at(record.number)) == sorted(state.live_keys)
        assert prediction.sizes[record.number] == state.size
        assert replay.at(record.number).live_keys() == state.live_keys


def test_a_step_that_iterated_breaks_once_for_each_value():
    run = run_of(flow(writes(a=1), writes(), lambda state: {"n": len(list(state))}, lambda state: dict(state) and None))

    assert what_if(run.timeline, Pruning(1)).broken == [BrokenRead(3, "s3", "a", 2, iterated=True)]


def test_it_says_when_a_key_would_go_and_runs_no_step():
    calls = []
    run = run_of(flow(writes(a=1), calls.append, writes(), gets("a")))
    prediction = what_if(run.timeline, Pruning(2))

    assert [prediction.holds("a", number) for number in range(5)] == [False, True, True, False, False]
    assert prediction.pruned_after("a", 1) == 3
    assert replay_under(run.timeline, Pruning(2)).status() == "completed"
    assert len(calls) == 1


@pytest.mark.parametrize(("name", "window"), [("doc_prune1", 1), ("doc_prune2", 2), ("doc_prune5", 5)])
def test_an_unpruned_export_predicts_the_pruned_ones(name, window):
    unpruned, real = queuety.load(EXPORTS / "doc_no_prune.json"), queuety.load(EXPORTS / f"{name}.json")

    assert what_if(unpruned.timeline, Pruning(window)).sizes == [frame.bytes for frame in real.frames]
    assert compare(replay_under(unpruned.timeline, Pruning(window)), real.timeline).same


@pytest.mark.parametrize("name", ["same_key_every_step", "payload_overwritten", "repeat_distinct_keys"])
def test_an_export_is_predicted_by_queuetys_rule_where_that_is_not_ours(name):
    run = queuety.load(EXPORTS / f"{name}.json")
    replay = replay_under(run.timeline, run.timeline.at(-1).pruning)

    assert [frame.keys for frame in Frames(replay)] == [frame.keys for frame in run.frames]
