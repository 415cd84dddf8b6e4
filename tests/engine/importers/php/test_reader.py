import gc
import json

import pytest

import queuety
from queuety import QueuetyError
from tests.engine.importers.php.support import (
    GAPS,
    NAMES,
    as_map,
    completed,
    document,
    every_frame,
    expected,
    expected_states,
    inferred,
    load,
    load_edited,
    path_of,
    remarks,
    states,
)


@pytest.mark.parametrize("name", sorted(set(NAMES) - GAPS))
def test_frames_match_what_the_database_held(name):
    run = load(name)
    # As text, so that key order and 1 against true count too.
    assert json.dumps(states(run)) == json.dumps(expected_states(name))
    for frame, step in zip(completed(run), expected(name)["steps"], strict=True):
        lists = as_map(step["step_outputs"])
        assert frame.state.get("_step_outputs") == (lists and {at: list(map(str, keys)) for at, keys in lists.items()})


@pytest.mark.parametrize("name", NAMES)
def test_a_run_ends_as_its_export_says(name):
    run = load(name)
    assert run.status == expected(name)["final_status"].removesuffix("_for_signal")
    assert run.data == {key: value for key, value in document(name)["workflow"]["state"].items() if key[:1] != "_"}
    assert "differs" not in remarks(run)


@pytest.mark.parametrize("name", NAMES)
def test_each_frame_accounts_for_its_keys_and_bytes(name):
    for frame in every_frame(load(name))[1:]:
        before, after = frame.timeline.at(frame.number - 1).data(), frame.data
        assert frame.added == sorted(set(frame.written) - set(before))
        assert frame.pruned == sorted({*before, *frame.written} - set(after))
        rewritten = [key for key in sorted(before) if key in after and before[key] != after[key]]
        assert [key for key in frame.changed if key in after] == rewritten
        if name != "odd_values":  # The two encoders spell exponents differently.
            assert frame.bytes == len(json.dumps(after, separators=(",", ":"), ensure_ascii=False).encode())


def test_the_documented_example():
    run = load("doc_prune2")
    assert [(frame.name, frame.written, frame.pruned) for frame in run.frames] == [
        ("payload", ["input"], []),
        ("StepA", ["a"], []),
        ("StepB", ["b"], []),
        ("StepC", ["c"], ["a"]),
        ("StepD", ["d"], ["b"]),
        ("StepE", ["e"], ["c"]),
    ]
    assert run.state == document("doc_prune2")["workflow"]["state"]
    assert (run.name, run.recording.origin.engine) == ("long_pipeline", "Queuety 0.22")
    assert (run.frames[1].reads, run.advice, inferred(run), remarks(run)) == (None, None, [], "")
    with pytest.raises(QueuetyError, match="read-only"):
        run.step()


def test_gap_php_writes_some_maps_as_lists():
    want = expected_states("odd_values")
    for _, state in want[:3]:
        state |= {"empty_object": [], "object_as_list": ["p", "q"]}
    assert json.dumps(states(load("odd_values"))) == json.dumps(want)


def test_gap_a_replay_shows_the_imported_steps_and_says_so():
    run = load("replayed")
    assert states(run) == expected_states("doc_prune2")[:3] + expected_states("replayed")
    assert "imported" in remarks(run)


def test_gap_no_events_gives_the_final_state_as_one_frame():
    run = load("upgraded_no_events")
    assert [frame.name for frame in run.frames] == ["final state"]
    assert run.data == expected_states("upgraded_no_events")[-1][1]
    assert run.state["_step_outputs"] == {"3": ["d"], "4": ["e"]}
    assert "no events" in remarks(run)


def test_gap_a_signal_in_0_12_is_inferred():
    run, want = load("v0.12.0_mixed"), expected_states("v0.12.0_mixed")
    # A sub-workflow follows, so nothing tells whose key this was.
    del want[4][1]["approved"]
    assert states(run) == want
    assert [(run.frames[number].kind, number) for number in inferred(run)] == [
        ("start", 0),
        ("parallel", 2),
        ("signal", 5),
        ("workflow", 6),
    ]
    assert "may be those of wait_for_approval" in run.frames[6].as_dict()["inferred"]


def test_gap_a_sub_workflow_is_inferred():
    run = load("sub_workflow_parent")
    assert inferred(run) == [3]
    assert (run.frames[3].kind, run.frames[3].name) == ("workflow", "child")
    assert run.frames[3].written == ["shared", "x", "y", "z"]


@pytest.mark.parametrize("name", ["v0.12.0_doc_prune2", "v0.14.0_doc_prune2", "v0.19.0_reads_pruned_key"])
def test_an_old_payload_is_inferred(name):
    run = load(name)
    assert (run.frames[0].data, inferred(run)) == ({"input": "data"}, [0])


def test_the_shape_is_told_by_keys_not_by_version(tmp_path):
    for name, version in (("v0.14.0_mixed", "0.22.0"), ("branch_goto", "0.12.0"), ("doc_prune2", "dev")):
        run = load_edited(tmp_path, document(name) | {"queuety_version": version})
        assert states(run) == expected_states(name)
    assert run.recording.origin.engine == "Queuety"


def test_the_states_overrule_an_output_that_a_handler_replaced():
    frame = load("trace_overrides_artifacts").frames[1]
    assert (frame.written, frame.pruned) == (["real"], [])


def test_a_key_deleted_at_once_was_still_written():
    frame = load("key_rewritten").frames[3]
    assert (frame.written, frame.changed, frame.pruned) == (["result"], ["result"], ["result"])


def test_one_becoming_true_is_a_change(tmp_path):
    export = document("doc_no_prune")
    export["events"][1]["state_after"]["a"] = 1
    export["events"][3]["state_after"]["a"] = True
    assert load_edited(tmp_path, export).frames[2].changed == ["a"]


def test_a_failure_has_its_php_error_and_trace():
    frame = load("failed_for_good").frames[-1]
    assert (frame.status, frame.index, frame.written, len(frame.attempts)) == ("failed", 2, [], 3)
    assert str(frame.error) == "RuntimeException: Warehouse refused the batch"
    assert "AlwaysFails->handle()" in frame.error.traceback
    assert str(load("v0.19.0_reads_pruned_key").frames[-1].error) == "Missing state key: a"


@pytest.mark.parametrize(("name", "number", "failures"), [("retry_then_success", 3, 2), ("v0.12.0_mixed", 3, 1)])
def test_retries_sit_inside_their_frame(name, number, failures):
    attempts = load(name).frames[number].attempts
    assert [bool(attempt.error) for attempt in attempts] == [True] * failures + [False]


@pytest.mark.parametrize(
    ("name", "number", "parts"),
    [
        ("parallel_prune", 2, {"BranchX": ["x", "shared"], "BranchY": ["y", "shared"], "BranchZ": ["z"]}),
        ("for_each_quorum", 2, {"item 0": ["square"], "item 1": "Cannot process item -2", "item 2": ["square"]}),
        ("for_each_one_failure", 2, {"item 0": ["square"], "item 1": "Cannot process item -2"}),
        ("v0.14.0_mixed", 2, {"item 0": [], "item 1": []}),
        ("v0.19.0_mixed", 3, {"BranchX": [], "BranchY": ["y", "shared"]}),
    ],
)
def test_branches_and_items_sit_inside_their_frame(name, number, parts):
    frame = load(name).frames[number]
    assert {part.label: part.error.message if part.error else list(part.output or ()) for part in frame.parts} == parts
    assert len(frame.attempts) == 1


def test_a_loop_counts_its_passes():
    details = [frame.record.details for frame in load("v0.14.0_mixed").frames if frame.kind == "repeat"]
    assert [(each.passes, each.jump) for each in details] == [(1, "tick"), (2, "tick"), (3, None)]


def test_only_the_jump_key_of_that_version_jumps():
    assert load("branch_next_step").frames[2].record.details.jump == "finish"
    assert load("branch_goto").frames[2].record.details.jump is None


def test_steps_are_named_after_their_class_and_never_alike(tmp_path):
    export = document("doc_prune2")
    steps = export["workflow"]["state"]["_steps"]
    for step in steps:
        step["class"] = "Shop\\Steps\\Load"
    steps[3]["name"] = "Load_2"
    names = [frame.name for frame in load_edited(tmp_path, export).frames[1:]]
    assert names == ["Load", "Load_3", "Load_4", "Load_2", "Load_5"]


def test_working_notes_show_only_where_they_are_known():
    run = load("compensation_prune")
    assert run.state["_compensated"] is True
    assert "_compensated" not in run.frames[1].state
    assert load("private_keys").frames[0].state["_from_payload"] == "original"


def test_a_waiting_run_names_its_signal():
    assert load("signal_waiting").waiting_for == "approval"


def test_progress_rises_to_one():
    seen = []
    queuety.load(path_of("etl_orders"), seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1], len(seen) > 10, gc.isenabled()) == (0, 1, True, True)
