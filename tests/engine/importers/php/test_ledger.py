import pytest

from queuety.analysis import what_if
from queuety.records import Pruning
from tests.engine.importers.php.support import NAMES, expected_states, load, pruned_by_frame


@pytest.mark.parametrize("name", NAMES)
def test_the_rule_reproduces_each_run_at_its_own_window(name):
    run = load(name)
    window = run.timeline.at(0).pruning.window
    assert list(pruned_by_frame(run.timeline, window)) == [frame.pruned for frame in run.frames]


@pytest.mark.parametrize(("window", "name"), [(1, "doc_prune1"), (5, "doc_prune5"), (None, "doc_no_prune")])
def test_what_if_gives_the_states_of_a_real_run_at_that_window(window, name):
    timeline = load("doc_prune2").timeline
    predicted = what_if(timeline, Pruning(window))
    values = {key: value for number in range(6) for key, value in timeline.at(number).data().items()}
    states = [{key: values[key] for key in predicted.keys_at(number)} for number in range(1, 6)]
    assert states == [state for _, state in expected_states(name)]
    assert predicted.sizes == [frame.bytes for frame in load(name).frames]


def test_what_if_follows_queuety_through_parallel_branches():
    predicted = what_if(load("parallel_prune").timeline, Pruning(1))
    assert sorted(predicted.keys_at(3)) == sorted(expected_states("parallel_prune1_cold_cache")[-1][1])


@pytest.mark.parametrize(
    ("name", "number", "retentions"),
    [
        ("doc_prune2", 2, {"input": "payload", "a": 1, "b": 2}),
        ("doc_no_prune", 1, {"a": "off"}),
        ("payload_overwritten", 1, {"input": 2}),
        ("null_output", 1, {"nothing": "kept", "zero": 2}),
        ("numeric_keys", 1, {"42": "kept", "007": 2}),
        ("parallel_prune", 2, {"x": "kept", "z": 2}),
        ("branch_next_step", 2, {"route": 1}),
        ("same_key_every_step", 2, {"data": 1}),
        ("sub_workflow_parent", 1, {"a": 3}),
        ("forked_copy", 0, {"b": 1, "c": 2}),
    ],
)
def test_steps_left_are_those_that_queuety_would_give(name, number, retentions):
    snapshot = load(name).timeline.at(number)
    assert {key: snapshot.retention(key) for key in retentions} == retentions
