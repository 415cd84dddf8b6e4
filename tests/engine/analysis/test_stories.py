import gc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety.analysis import Analysis, KeyEvent, advise, what_if
from queuety.records import Pruning
from tests.engine.analysis.flows import KEYS, flow, gets, plans, run_of, run_plan, writes


def story(run, key):
    return [(event.frame, event.what) for event in Analysis(run.timeline).complete().story(key)]


def test_a_keys_whole_life():
    steps = [writes(a=1), writes(a=1), lambda state: {"a": state["a"] == 1}, gets("a"), gets("a"), writes(a=None)]
    run = run_of(flow(*steps, window=1), {"input": 1})

    assert story(run, "a") == [
        (1, "written"),
        (2, "rewritten"),
        (3, "read"),
        (3, "changed"),
        (4, "read"),
        (4, "pruned"),
        (5, "missed"),
        (6, "written"),
    ]
    assert Analysis(run.timeline).complete().story("input") == [KeyEvent(0, "payload", "payload")]
    assert story(run, "never") == []


def test_edits_are_told():
    run = run_of(flow(writes(a=1), writes(), window=1))
    run = run.fork(2, keep=["a"]).fork(3, set={"a": 2}).fork(4, delete=["a"])

    assert story(run, "a") == [(1, "written"), (2, "pruned"), (3, "restored"), (4, "edited"), (5, "deleted")]


def appends(state):
    return {"log": queuety.append(2)}


def reads_and_appends(state):
    return {"log": queuety.append(len(state["log"]))}


@pytest.mark.parametrize(
    ("add_step", "is_read"),
    [
        (lambda w: w.then(appends), False),
        (lambda w: w.then(reads_and_appends), True),
        (lambda w: w.then(lambda state: {"log": queuety.append(len(state))}), True),
        (lambda w: w.then(lambda state: state.update(log=queuety.append(2))), True),
        (lambda w: w.parallel([appends, appends]), False),
        (lambda w: w.parallel([appends, gets("log")]), True),
        (lambda w: w.run_workflow("child", flow(appends, appends)), False),
        (lambda w: w.run_workflow("child", flow(appends, gets("log"))), True),
    ],
)
def test_an_append_is_no_read_unless_the_step_looks_at_the_list(add_step, is_read):
    timeline = run_of(add_step(flow(writes(log=[1])))).timeline

    assert ("read" in [event.what for event in Analysis(timeline).complete().story("log")]) == is_read
    if not timeline[2].reads.iterated:
        assert ("read" in [event.what for event in what_if(timeline, Pruning(1)).story("log")]) == is_read


def test_an_append_needs_its_key_as_much_as_a_read():
    steps = [writes(log=[1]), writes(), writes(), appends]
    timeline = run_of(flow(*steps)).timeline

    assert advise(timeline).smallest_safe_n == 3
    assert [(read.frame, read.key) for read in what_if(timeline, Pruning(2)).broken] == [(4, "log")]
    assert story(run_of(flow(*steps, window=2)), "log")[:3] == [(1, "written"), (3, "pruned"), (4, "missed")]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(plans(0, ("step", "iterate", "repeat")), st.none() | st.integers(1, 3))
def test_reads_match_the_frames_however_often_the_story_is_asked_for(plan, window):
    run = run_plan(plan, window)
    growing = Analysis(run.timeline)
    for stop in range(len(run.frames) + 1):
        growing.advance(stop)
        told = {key: list(growing.story(key)) for key in KEYS}

    for key in KEYS:
        assert [(event.frame, event.what) for event in told[key]] == story(run, key)
        assert [event.frame for event in told[key] if event.what == "read"] == [
            frame.number for frame in run.frames[1:] if key in frame.reads and key in run.frames[frame.number - 1].keys
        ]


def test_the_largest_keys_go_by_their_largest_value():
    steps = [writes(**{f"k{size}": "x" * size}) for size in range(30)]
    run = flow(writes(early="x" * 99), *steps, writes(early=0), window=1).dispatch()

    assert Analysis(run.timeline).complete().largest_keys[:3] == [("early", 101), ("k29", 31), ("k28", 30)]


@pytest.mark.parametrize("collecting", [True, False])
def test_analysis_leaves_the_collector_as_it_was(collecting):
    run = flow(writes(a=1)).dispatch()
    (gc.enable if collecting else gc.disable)()
    try:
        assert (run.findings, run.advice.smallest_safe_n, gc.isenabled()) == ([], 1, collecting)
    finally:
        gc.enable()
