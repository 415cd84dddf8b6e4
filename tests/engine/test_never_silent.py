"""Over random workflows: pruning either fails a run or changes no output, and advice is safe when applied."""

import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety.analysis import what_if

KEYS = st.sampled_from(["a", "b", "c", "d", "input"])
ASKS = ["get", "in", "try", "setdefault", "pop", "scratch"]
KINDS = ["step", "step", "step", "parallel", "for_each", "loop", "jump", "delay", "signal"]
SETTINGS = st.none() | st.tuples(st.integers(1, 3), st.lists(KEYS, max_size=1))
SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def plans(asks, depth=2):
    """A workflow as data: its steps, each with what it asks for and what it writes, and its setting."""
    reads = st.lists(st.tuples(st.sampled_from(asks), KEYS), max_size=2)
    steps = st.tuples(st.sampled_from(KINDS), reads, st.lists(KEYS, max_size=2, unique=True))
    if depth:
        children = st.tuples(st.just("child"), plans(asks, depth - 1), st.none())
        steps = st.sampled_from([steps, steps, children]).flatmap(lambda chosen: chosen)
    return st.tuples(st.lists(steps, min_size=2, max_size=3 + 2 * depth), SETTINGS)


def ask(state, how, key, may_write):
    if how == "in":
        return key in state
    if how == "try":
        try:
            return state[key]
        except Exception:
            return None
    if how == "whole":
        return sorted(state.items())
    if how == "setdefault" and may_write:
        return state.setdefault(key, 0)
    if how == "pop" and may_write:
        return state.pop(key, None)
    if how == "scratch" and may_write:
        state[key] = 0
        del state[key]
        return None
    return state.get(key)


def build(plan, outputs, choose, name="top"):
    """Each output depends on all that its step saw. `choose` gives a workflow's setting from its name and plan."""
    steps, setting = plan
    workflow = queuety.workflow(name)

    def handler(label, reads, writes, may_write=True, extra=()):
        def handle(state, *item):
            digest = zlib.crc32(repr([label, item, [ask(state, *read, may_write) for read in reads]]).encode())
            outputs.append((label, digest))
            return {**dict.fromkeys(writes, digest), **dict(extra)}

        return handle

    for index, (kind, reads, writes) in enumerate(steps):
        label = f"{name}.{index}"
        if kind == "child":
            workflow.run_workflow(label, build(reads, outputs, choose, label))
        elif kind == "parallel":
            workflow.parallel([handler(label, reads, writes), lambda state: {"other": 1}], label)
        elif kind == "for_each":
            workflow.for_each("_items", handler(label, reads, ["x"], False), [*writes, "d"][0], name=label)
        elif kind == "loop":
            turns = iter([True, False] * 100)
            condition = handler(f"{label}?", reads, [], False)
            workflow.then(handler(label, reads, writes), label)
            workflow.repeat_while(label, lambda state, look=condition, turns=turns: look(state) or next(turns))
        elif kind == "jump":
            workflow.then(handler(label, reads, writes, extra={"_next_step": f"{label}.to"}), label)
            workflow.then(handler("skipped", [], ["a"])).delay(name=f"{label}.to")
        elif kind == "delay":
            workflow.delay(name=label)
        elif kind == "signal":
            workflow.wait_for_signal("go", [*writes, "c"][0], step_name=label)
        else:
            workflow.then(handler(label, reads, writes), label)
    if setting := choose(name, setting):
        workflow.prune_state_after(setting[0], keep=setting[1])
    return workflow


def execute(plan, choose):
    """The run, what its handlers made, and why it failed if it did."""
    outputs = []
    run = build(plan, outputs, choose).start({"input": 1, "_items": [1, 2]})
    try:
        while run.resume().status == "waiting":
            run.signal("go", 7)
    except queuety.WorkflowFailed as failure:
        return run, outputs, failure.cause
    return run, outputs, None


def unpruned(name, setting):
    return None


def as_planned(name, setting):
    return setting


@pytest.mark.long
@SEEDED
@given(plans(ASKS))
def test_a_pruned_run_fails_with_a_pruned_read_or_writes_what_it_writes_unpruned(plan):
    whole, expected, _ = execute(plan, unpruned)
    run, outputs, cause = execute(plan, as_planned)

    assert whole.status == "completed"
    if cause is None:
        assert outputs == expected
        assert run.data.items() <= whole.data.items()
        setting = run.timeline.at(0).pruning
        assert what_if(run.timeline, setting).sizes == [frame.bytes for frame in run.frames]
    else:
        # The failed step's handler may have caught the error and gone on, but nothing of that was merged.
        merged = [output for output in outputs if output[0] != outputs[-1][0]]
        assert merged == [output for output in expected[: len(outputs)] if output[0] != outputs[-1][0]]
        assert isinstance(cause, queuety.PrunedKeyError)
        assert "pruned-read" in [finding.code for finding in run.findings]


@pytest.mark.long
@settings(SEEDED, max_examples=30)
@given(plans([*ASKS, "whole"]))
def test_each_advised_setting_completes_with_the_unpruned_outputs(plan):
    _, expected, _ = execute(plan, unpruned)
    applied = {}

    def advised(name, setting):
        return applied.get(name, setting)

    # Advice after a failure is a lower bound, so it is applied until the run has nothing unseen.
    for _ in range(60):
        run, outputs, _ = execute(plan, advised)
        advice = run.advice
        if not advice.lower_bound:
            break
        applied["top"] = (advice.recommended.n, advice.recommended.keep)
        applied |= {child.workflow: child.recommended[:2] for child in advice.children}

    assert (run.status, outputs) == ("completed", expected)
    for option in advice.options:
        applied["top"] = (option.n, option.keep)
        assert execute(plan, advised)[1:] == (expected, None)
        assert advice.floor_bytes <= option.peak_bytes
    assert all(child.safe for child in advice.children)
