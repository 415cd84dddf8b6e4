import gc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from queuety.analysis import Analysis, KeyEvent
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
