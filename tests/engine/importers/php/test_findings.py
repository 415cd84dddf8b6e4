import re

import pytest

from tests.engine.importers.php.support import document, load, load_edited, pruned_by_frame, remarks


def found(run):
    return sorted((finding.code, finding.key, finding.frame) for finding in run.findings)


@pytest.mark.parametrize(
    "name",
    [
        *("doc_prune1", "doc_prune2", "doc_prune5", "doc_no_prune", "v0.12.0_doc_prune2", "etl_orders"),
        *("delay_prune", "repeat_while_prune", "repeat_counter_pruned", "forked_copy", "replayed"),
        *("failed_for_good", "for_each_plain", "trace_overrides_artifacts", "upgraded_no_events"),
    ],
)
def test_a_run_that_lost_nothing_has_no_finding(name):
    assert found(load(name)) == []


@pytest.mark.parametrize(
    ("name", "code", "places", "cause"),
    [
        ("key_rewritten", "lost-fresh-key", {"result": 3}, "DraftResult wrote it too"),
        ("odd_values", "lost-fresh-key", {"nested": 4}, "a key of its own"),
        ("branch_next_step", "lost-fresh-key", {"route": 3}, "prune_state_after(4)"),
        ("payload_overwritten", "lost-payload-key", {"input": 3}, "NormaliseInput returned it"),
        ("null_output", "never-pruned", {"nothing": 3}, "Return false instead"),
        ("numeric_keys", "never-pruned", {"-3": 3, "42": 3}, "integer"),
        ("parallel_prune", "never-pruned", {"shared": 4, "x": 4, "y": 4}, "last branch"),
        ("repeat_distinct_keys", "never-pruned", {"page_1": 5, "page_2": 7}, "latest pass"),
        ("rewound", "never-pruned", {"a": 3, "b": 4}, "rewind"),
        ("for_each_items_pruned", "pruned-read", {"items": 4}, "succeeded with no items"),
        ("reads_pruned_key", "pruned-read", {"a": 4}, "StepA (#1) wrote"),
        ("v0.19.0_reads_pruned_key", "pruned-read", {"a": 4}, "deleted after StepC (#3)"),
    ],
)
def test_each_loss_and_leak_is_found(name, code, places, cause):
    run = load(name)
    assert found(run) == [(code, key, frame) for key, frame in places.items()]
    for finding in run.findings:
        assert finding.severity == ("warning" if code == "never-pruned" else "error")
        assert cause in finding.message


def test_a_key_that_goes_late_is_told_from_one_that_stays():
    messages = {finding.key: finding.message for finding in load("sub_workflow_parent").findings}
    assert "only later" in messages.pop("a")
    assert sorted(messages) == ["shared", "x", "y", "z"]
    assert all("does not track the keys of a sub-workflow" in message for message in messages.values())


@pytest.mark.parametrize("name", ["for_each_items_pruned", "reads_pruned_key"])
def test_the_window_offered_is_the_smallest_that_works_in_queuety(name):
    run = load(name)
    [finding] = run.findings
    window = int(re.search(r"prune_state_after\((\d+)\)", finding.message)[1])
    for tried, lost in ((window, False), (window - 1, True)):
        assert any(finding.key in keys for keys in [*pruned_by_frame(run.timeline, tried)][: finding.frame]) == lost


def test_a_loop_on_a_pruned_key(tmp_path):
    export = document("repeat_while_prune")
    export["workflow"]["state"]["_steps"][2]["state_key"] = "a"
    run = load_edited(tmp_path, export)
    assert found(run) == [("pruned-read", "a", 5)]
    assert "the loop decided without it" in run.findings[0].message


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ('Undefined array key "a"', True),
        ("Undefined index: a", True),
        ("No value for $state['a']", True),
        ("Expected a number", False),
        ("Refused: a batch is too large", False),
        ("Missing state key: amount", False),
    ],
)
def test_an_error_names_a_short_key_only_by_setting_it_off(tmp_path, message, named):
    export = document("reads_pruned_key")
    export["workflow"]["error_message"] = export["events"][-1]["error"]["message"] = message
    assert found(load_edited(tmp_path, export)) == [("pruned-read", "a", 4)] * named


def test_a_window_of_zero_is_remarked_on():
    assert "deletes every output at once" in remarks(load("doc_prune0"))
