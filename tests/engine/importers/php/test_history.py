"""What the events leave out: rewinds, forks, and runs that stop between them."""

import copy

import pytest

from tests.engine.importers.php.support import (
    document,
    every_frame,
    expected_states,
    inferred,
    load,
    load_edited,
    remarks,
    states,
    stop_after,
)

REWOUND_LOG = {"event": "workflow_rewound", "job_id": None, "step_index": None}


def forks(run):
    return [(branch.parent, branch.at) for branch in run.recording.branches()[1:]]


def as_old(export):
    """The same run as Queuety 0.19 would export it."""
    for event in export["events"]:
        event |= {"state_snapshot": event.pop("state_after"), "step_output": event.pop("output")}
        event["error_message"] = (event.pop("error") or {}).get("message")
        for field in ("state_before", "job_id", "context"):
            del event[field]
    for log in export["logs"]:
        log.pop("context", None)
    return export


def run_again(export, source, rewound_to):
    """Append a rewind, then copies of the source's events for later steps, under new jobs."""
    export["logs"].append(REWOUND_LOG | {"context": {"rewound_to_step": rewound_to}})
    for event in copy.deepcopy(source):
        event["job_id"] += 100
        export["events"].append(event)
        if event["event"] == "step_started":
            export["logs"].append({"event": "started", "job_id": event["job_id"], "step_index": event["step_index"]})
    return export


def test_a_rewind_is_a_branch():
    run = load("rewound")
    assert (run.branch, forks(run), run.recording.branch(1).reason) == (1, [(0, 2)], "rewound to StepB")
    assert [frame.branch for frame in run.frames] == [0, 0, 0, 1, 1, 1]


def test_a_rewind_not_yet_resumed_is_a_branch_with_no_frame_of_its_own():
    run = load("rewound_not_yet_resumed")
    assert (run.branch, len(run.frames), len(every_frame(run)), run.status) == (1, 3, 6, "running")
    assert "rewound" in remarks(run)


@pytest.mark.parametrize("name", ["rewound", "rewound_not_yet_resumed"])
@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize("logs", [True, False])
def test_a_rewind_is_found_in_any_version_and_without_logs(tmp_path, name, old, logs):
    export = as_old(document(name)) if old else document(name)
    run = load_edited(tmp_path, export if logs else export | {"logs": []})
    assert (forks(run), states(run)) == ([(0, 2)], expected_states(name))


def test_a_loop_is_no_rewind_even_if_its_jump_is_hidden(tmp_path):
    export = document("repeat_while_prune")
    for event in export["events"]:
        if event["step_type"] == "repeat" and event["output"]:
            event["output"] = {"shown": "instead"}
    run = load_edited(tmp_path, export)
    assert (forks(run), states(run)) == ([], expected_states("repeat_while_prune"))
    assert run.frames[3].record.details.jump == "tick"


@pytest.mark.parametrize("old", [False, True])
def test_a_failure_that_was_rewound_ends_its_branch(tmp_path, old):
    good = document("doc_prune2")
    export = run_again(document("failed_for_good"), good["events"][4:8], 1)
    logs = export["logs"]
    export = stop_after(export, None, "completed", 4) | {"logs": logs}
    run = load_edited(tmp_path, as_old(export) if old else export)
    assert [(frame.branch, frame.index, frame.status) for frame in every_frame(run)[3:]] == [
        (0, 2, "failed"),
        (1, 2, "completed"),
        (1, 3, "completed"),
    ]


def test_a_second_rewind_can_go_to_a_frame_that_the_first_abandoned(tmp_path):
    export = run_again(document("rewound"), document("doc_prune2")["events"][8:], 3)
    run = load_edited(tmp_path, export)
    assert forks(run) == [(0, 2), (0, 4)]
    assert (run.frames[-1].written, run.frames[-1].pruned) == (["e"], ["c"])


def test_a_fork_begins_mid_run():
    run = load("forked_copy")
    assert (run.frames[0].name, run.frames[0].keys) == ("earlier steps", ["b", "c", "input"])
    assert "payload is unknown" in remarks(run)
    assert remarks(load("forked_original")) == ""


def test_events_that_begin_on_a_later_pass_of_the_first_step_are_mid_run(tmp_path):
    export = document("repeat_distinct_keys")
    del export["events"][:4]
    run = load_edited(tmp_path, export)
    assert "payload is unknown" in remarks(run)
    assert "lost-payload-key" not in [finding.code for finding in run.findings]


def test_a_failure_with_no_event_is_inferred(tmp_path):
    run = load_edited(tmp_path, stop_after(document("doc_prune2"), 4, "failed", 2, "Deadline exceeded"))
    assert (run.status, str(run.frames[3].error), inferred(run)) == ("failed", "Deadline exceeded", [3])


def test_a_step_that_awaits_its_retry_has_no_frame_yet(tmp_path):
    run = load_edited(tmp_path, stop_after(document("retry_then_success"), 6, "running", 2))
    assert (run.status, len(run.frames)) == ("running", 3)


def test_a_parallel_step_under_way_is_remarked_on(tmp_path):
    run = load_edited(tmp_path, stop_after(document("parallel_prune"), 4, "running", 1))
    assert len(run.frames) == 2
    assert "differs from the last step's in 'x' and 'shared'" in remarks(run)


def test_a_failed_parallel_step_keeps_what_its_other_branches_merged(tmp_path):
    export = stop_after(document("parallel_prune"), 6, "failed", 1, "No")
    merged = export["events"][3]["state_after"]
    export["events"][5] |= {"event": "step_failed", "output": None, "state_after": merged, "error": {"message": "No"}}
    del export["workflow"]["state"]["y"]
    export["workflow"]["state"] |= merged
    frame = load_edited(tmp_path, export).frames[-1]
    assert (frame.status, frame.data, frame.record.details.failed_part) == ("failed", merged, "BranchY")


def test_a_sub_workflow_that_ends_the_run_is_inferred_from_the_final_state(tmp_path):
    export = stop_after(document("sub_workflow_parent"), 5, "completed", 3)
    del export["workflow"]["state"]["_steps"][3:]
    export["workflow"]["state"]["z"] = "from Z"
    run = load_edited(tmp_path, export)
    assert (inferred(run), run.frames[3].written, run.status) == ([3], ["z"], "completed")


def test_a_sub_workflow_that_never_came_back_has_no_frame():
    run = load("sub_workflow_failed_parent")
    assert (len(run.frames), run.status) == (2, "running")
    assert "sub-workflow child" in remarks(run)


def test_a_run_that_has_not_begun_shows_its_payload(tmp_path):
    export = document("doc_prune2") | {"events": [], "logs": []}
    export["workflow"] |= {"status": "running", "current_step": 0}
    run = load_edited(tmp_path, export)
    assert (run.frames[0].name, run.status) == ("payload", "running")
    assert "no step had run" in remarks(run)
