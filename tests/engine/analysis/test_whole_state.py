"""Steps that read or copy the whole state, and keys that grow by fits."""

import pytest

import queuety
from queuety.recording.codec import encode
from tests.engine.analysis.flows import flow, loop, writes


def total(price=200, rate=0, **others):
    return price * (1 - rate)


def matches(state):
    match state:
        case {"price": price, "rate": rate}:
            return total(price, rate)


WHOLE_READS = [lambda state: total(**state), lambda state: f"{state}", matches, len, list]


@pytest.mark.parametrize("in_a_child", [False, True])
@pytest.mark.parametrize("read", WHOLE_READS)
def test_reading_the_whole_state_after_a_prune_is_a_warning_and_advice_counts_every_key(read, in_a_child):
    def build(window, keep=()):
        workflow = flow(writes(rate=0.25), writes(price=200)).prune_state_after(window, keep=keep)
        reader = lambda state: {"got": read(state)}  # noqa: E731
        return workflow.run_workflow("late", flow(reader)) if in_a_child else workflow.then(reader, "late")

    run = build(1).dispatch()
    [finding] = run.findings
    assert (finding.code, finding.severity, finding.key, finding.step) == (
        "whole-state-read",
        "warning",
        "rate",
        "late",
    )
    assert "did not see 'rate'" in finding.message
    assert (run.advice.smallest_safe_n, run.advice.lower_bound) == (2, True)
    for option in run.advice.options:
        mended = build(option.n, option.keep).dispatch()
        assert (mended.findings, mended.data["got"]) == ([], read({"rate": 0.25, "price": 200}))


def test_a_child_that_reads_its_own_pruned_state_whole_is_reported_and_advised():
    child = flow(writes(rate=0.25), writes(), lambda state: {"got": total(**state)}).prune_state_after(1)
    run = queuety.workflow("parent").run_workflow("sub", child).dispatch()

    assert [(finding.code, finding.key) for finding in run.findings] == [("whole-state-read", "rate")]
    assert run.advice.children[0].recommended.keep == {"rate"}
    assert run.advice.caveats[0].startswith("s3 (in flow) read the whole state after a prune")


def test_neither_the_frame_nor_the_finding_grows_with_the_state():
    def read(state):
        return {"sum": sum(state[key] for key in state)}

    many = [writes(**{f"{prefix}{number}": 1 for number in range(500)}) for prefix in "ab"]
    run = flow(*many, read, window=1).dispatch()

    assert len(encode(flow(*many, read).dispatch().frames[-1].record)) < 300
    assert "and 492 more, which had been pruned" in run.findings[0].message


def popped(state):
    copy = state.copy()
    del copy["token"]
    return copy


@pytest.mark.parametrize("clean", [popped, lambda state: {k: v for k, v in state.items() if k != "token"}])
def test_a_copy_that_leaves_a_key_out_points_to_del(clean):
    run = flow(clean).dispatch({"user": "ada", "token": "t"})

    [finding] = run.findings
    assert (finding.code, finding.key) == ("left-out", "token")
    assert "del state['token']" in finding.message
    assert "token" in run.data


def test_a_new_output_made_from_the_whole_state_leaves_nothing_out():
    assert flow(lambda state: {"names": list(state)}).dispatch({"user": "ada", "token": "t"}).findings == []


@pytest.mark.parametrize("passes", [18, 24, 25, 40, 61])
@pytest.mark.parametrize("gain_when_trimming", [0, 2])
def test_a_list_that_gains_more_than_it_loses_is_unbounded(passes, gain_when_trimming):
    def chat(state, turn):
        messages = state.get("messages", [])
        if turn % 6 == 5:
            return {"messages": messages[3:] + ["hello"] * gain_when_trimming}
        return {"messages": [*messages, "hello", "hello"]}

    assert [(each.code, each.key) for each in loop(chat, passes).dispatch().findings] == [("unbounded", "messages")]
