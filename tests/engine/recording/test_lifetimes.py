"""The analysis of a long run leaves the cycle collector little to walk."""

import gc

import queuety
from queuety.analysis import Analysis


def new_key(state):
    done = state["i"] + 1
    return {f"out{done}": done, "i": done, "_next_step": "new_key" if done < 600 else None}


def tracked():
    gc.collect()
    return len(gc.get_objects())


def test_the_collector_tracks_nothing_for_each_key_or_frame():
    run = queuety.workflow("w").then(new_key).prune_state_after(2).dispatch({"i": 0})
    analysis = Analysis(run.timeline)
    analysis.advance(100)
    before = tracked()
    analysis.complete()
    assert tracked() - before < 50
    assert [(event.frame, event.what) for event in analysis.story("out300")] == [(300, "written"), (302, "pruned")]
    assert [event.frame for event in analysis.story("i") if event.what == "read"] == list(range(1, 601))
