from hypothesis import given, settings
from hypothesis import strategies as st

from queuety.analysis import Link, finish, flow_of
from tests.engine.analysis.flows import KEYS, flow, gets, plans, run_of, run_plan, writes


def traced(run):
    return finish(flow_of(run.timeline))


def copies(source, target):
    return lambda state: {target: state[source]}


def test_a_value_is_traced_both_ways_past_the_steps_that_had_no_part_in_it():
    run = run_of(
        flow(copies("url", "page"), writes(other=1), copies("page", "text"), gets("other")), {"url": 1, "x": 2}
    )
    found = traced(run)

    assert found.inputs(3, run.timeline) == [Link("page", 1, 3, "named")]
    assert list(found.readers("other", 2)) == [Link("other", 2, 4, "named")]
    assert finish(found.upstream("text", 4)).frames == {
        3: [],
        1: [Link("page", 1, 3, "named")],
        0: [Link("url", 0, 1, "named")],
    }
    assert list(finish(found.affected_by("url", 0)).frames) == [1, 3]
    assert list(finish(found.downstream(frames=[2])).frames) == [2, 4]


def test_a_pruned_read_is_a_broken_link_that_is_not_followed():
    run = run_of(flow(writes(a=1), writes(b=1), gets("a"), window=1))
    found = traced(run)
    broken = Link("a", 1, 3, "pruned")

    assert found.inputs(3, run.timeline) == list(found.readers("a", 1)) == [broken]
    trace = finish(found.affected_by("a", 1))
    assert (trace.frames, trace.broken) == ({}, [broken])
    assert list(finish(found.downstream(keys=["a"], after=2)).frames) == [3]


def test_a_key_that_an_edit_would_add_reaches_the_step_that_asked_in_vain():
    found = traced(run_of(flow(writes(a=1), gets("option"), gets("a"))))

    assert list(finish(found.downstream(keys=["option"], after=0)).frames) == [2]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(plans(0, ("step", "iterate", "repeat")), st.none() | st.integers(1, 3))
def test_traces_match_a_plain_walk_over_each_frames_inputs(plan, window):
    run = run_plan(plan, window)
    found, numbers = traced(run), range(len(run.frames))
    inputs = [found.inputs(number, run.timeline) for number in numbers]
    feeding = []
    for number in numbers:
        carried = [link for link in inputs[number] if not link.broken]
        if number:
            before = run.frames[number - 1].keys
            assert {link.key for link in carried} == {key for key in run.frames[number].reads if key in before}
        feeding.append({number}.union(*(feeding[link.writer] for link in carried)))

    for number in numbers:
        assert set(finish(found.downstream(frames=[number])).frames) == {n for n in numbers if number in feeding[n]}
        for key in set(KEYS) & set(found.outputs(number)):
            assert set(finish(found.upstream(key, number)).frames) == feeding[number]
            readers = {link for links in inputs for link in links if (link.key, link.writer) == (key, number)}
            assert set(found.readers(key, number)) == readers
