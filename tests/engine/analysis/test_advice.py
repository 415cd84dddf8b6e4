import ast

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import queuety
from queuety.analysis import builder_line
from queuety.records import Pruning
from tests.engine.analysis.flows import KEYS, flow, gets, plans, run_of, run_plan, writes


def pruned_reads(run):
    return [finding for finding in run.findings if finding.code == "pruned-read"]


def settings_of(advice):
    return [(option.n, option.keep) for option in advice.options]


@pytest.mark.long
@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(plans(), st.none() | st.integers(1, 3), st.lists(st.sampled_from(KEYS), max_size=1))
def test_advice_is_exact_against_real_runs(plan, window, keep):
    recorded = run_plan(plan, window, keep)
    keep = keep if window else []
    advice = recorded.advice
    safe = advice.smallest_safe_n

    assert advice.lower_bound == bool(pruned_reads(recorded))
    assert not pruned_reads(run_plan(plan, safe, keep))
    assert safe == 1 or pruned_reads(run_plan(plan, safe - 1, keep))

    needed = {n: {finding.key for finding in pruned_reads(run_plan(plan, n, keep))} for n in range(1, safe + 1)}
    assert settings_of(advice) == [
        (n, sorted({*keys, *keep})) for n, keys in needed.items() if keys != needed.get(n - 1)
    ]
    for option in advice.options:
        real = run_plan(plan, option.n, option.keep)
        assert not pruned_reads(real)
        assert option.peak_bytes == max(frame.bytes for frame in real.frames)
        assert option.final_keys == sorted(real.data)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(plans(0, ("step", "step", "iterate", "repeat")), st.none() | st.integers(1, 3))
def test_advice_is_the_smallest_window_at_which_iterating_steps_see_what_they_saw(plan, window):
    recorded = run_plan(plan, window)
    wanted = [set(frame.reads) - set(frame.record.reads.absent) for frame in recorded.frames]

    def satisfied(n, keep=()):
        frames = run_plan(plan, n, keep).frames
        return all(keys <= set(before.keys) for keys, before in zip(wanted[1:], frames, strict=False))

    safe = recorded.advice.smallest_safe_n
    assert all(satisfied(option.n, option.keep) for option in recorded.advice.options)
    assert safe == 1 or not satisfied(safe - 1)


def test_a_token_read_four_steps_later_needs_a_window_of_four():
    run = run_of(flow(writes(token="t"), writes(), writes(), writes(), lambda state: state["token"], window=2))

    assert run.status == "failed"
    assert run.advice.as_dict() == {
        "recommended": {"n": 4, "keep": [], "peak_bytes": 13, "final_keys": ["token"]},
        "options_left_out": 0,
        "floor_bytes": 13,
        "unread_keys": [],
        "children": [],
        "caveats": run.advice.limits,
        "smallest_safe_n": 4,
        "options": [
            {"n": 1, "keep": ["token"], "peak_bytes": 13, "final_keys": ["token"]},
            {"n": 4, "keep": [], "peak_bytes": 13, "final_keys": ["token"]},
        ],
        "lower_bound": True,
    }
    assert ["lower bound" in run.advice.caveats[0], "not completed" in run.advice.caveats[1]] == [True, True]


def test_a_run_with_nothing_prunable_read_is_safe_at_one():
    advice = run_of(flow(writes(a=1), writes(), gets("input", "never")), {"input": 1}).advice

    assert (advice.smallest_safe_n, settings_of(advice), advice.caveats) == (1, [(1, [])], [])


def test_a_step_that_iterated_is_named():
    advice = run_of(flow(writes(a=1), writes(b=1), writes(), lambda state: {"n": len(dict(state))})).advice

    assert settings_of(advice) == [(1, ["a", "b"]), (2, ["a"]), (3, [])]
    assert advice.caveats[0].startswith("s4 read the whole state")
    assert not advice.lower_bound


def test_any_window_has_a_safe_keep_list():
    advice = run_of(flow(writes(a=1), writes(), writes(), gets("a"))).advice

    assert [advice.option_at(n).keep for n in (2, 3, 9)] == [["a"], [], []]


def test_patching_a_pruned_key_in_does_not_hide_the_window_that_the_code_needs():
    run = run_of(flow(writes(a=1), writes(), writes(), gets("a"), window=1))
    patched = run.fork(3, set={"a": 1}).resume()

    assert patched.findings == []
    assert settings_of(patched.advice) == [(1, ["a"]), (3, [])]


def test_a_sub_workflows_own_pruned_read_makes_a_lower_bound():
    child = flow(writes(a=1), writes(), gets("a"), window=1)
    advice = run_of(queuety.workflow("outer").run_workflow("child", child)).advice

    assert (advice.smallest_safe_n, advice.lower_bound) == (1, True)


def test_advice_keeps_to_its_frames_as_the_run_goes_on():
    run = flow(writes(a=1), gets("a"), writes(b="x" * 50), gets("a")).start()
    run.step()
    run.step()
    early = run.advice
    late = run.resume().advice

    assert early.options[0].as_dict() == {"n": 1, "keep": [], "peak_bytes": 7, "final_keys": []}
    assert late.smallest_safe_n == 3


@pytest.mark.parametrize(
    ("pruning", "line"),
    [
        (Pruning(4), ".prune_state_after(4)"),
        (Pruning(2, frozenset({"é", "config"})), '.prune_state_after(2, keep=["config", "é"])'),
        (Pruning(), "# Pruning is off: leave out .prune_state_after(...)"),
    ],
)
def test_builder_line(pruning, line):
    assert builder_line(pruning) == line


@settings(derandomize=True, database=None)
@given(st.text())
@example('"]); import os #\\')
@example("\x1b[2J\u202e\n🙂")
def test_the_builder_line_quotes_any_key(key):
    line = builder_line(Pruning(1, frozenset({key})))

    assert ast.literal_eval(ast.parse(f"w{line}", mode="eval").body.keywords[0].value) == [key]
    assert line.isprintable()


def test_advice_takes_a_pruning_sub_workflows_output_as_recorded():
    """The documented limit: the child prunes its `a` only where the parent no longer holds one."""

    def parent(window):
        return flow(writes(a=1), writes(), window=window).run_workflow("child", flow(writes(a=2), writes(), window=1))

    assert run_of(parent(None)).advice.options[0].final_keys == ["a"]
    assert run_of(parent(1)).data == {}


def test_advice_warns_of_a_step_that_iterated_after_a_prune():
    run = run_of(flow(writes(rate=1), writes(), lambda state: {"total": dict(state).get("rate", 0)}, window=1))

    assert run.advice.caveats[0].startswith("s3 read the whole state after a prune")
    assert (run.advice.smallest_safe_n, run.advice.lower_bound) == (2, True)


def test_the_recommendation_has_the_smallest_peak_unless_a_simpler_setting_is_nearly_as_small():
    def advice(filler):
        fill = [writes(**{key: "x" * filler}) for key in "bcd"]
        return run_of(flow(writes(a="x" * 1000), *fill, gets("a"))).advice

    assert settings_of(advice(1000)) == settings_of(advice(1)) == [(1, ["a"]), (4, [])]
    assert (advice(1000).recommended.n, advice(1).recommended.n) == (1, 4)


def test_the_floor_drops_each_key_after_its_last_read_and_unread_keys_are_named():
    advice = run_of(flow(writes(a=1, junk=2), writes(b="x" * 20), gets("a", "b"), writes(c=3))).advice

    assert advice.floor_bytes == len('{"a":1,"b":""}') + 20
    assert advice.unread_keys == ["c", "junk"]


@pytest.mark.parametrize("passes", [1, 3])
@pytest.mark.parametrize("by_jump", [False, True])
def test_the_recommendation_survives_more_passes_of_a_loop(passes, by_jump):
    def agent(passes):
        def think(state):
            turn = state.get("turn", 0) + 1
            goes_on = {"_next_step": "think"} if by_jump and turn <= passes else {}
            return {"turn": turn, **goes_on}

        workflow = queuety.workflow("agent").then(writes(limit=1, turn=0), "set_up").then(think)
        if not by_jump:
            workflow.repeat_until("think", "turn", passes)
        return workflow.then(gets("limit"), "refund")

    advice = agent(passes).dispatch().advice
    best = advice.recommended

    assert best.keep == ["limit"]
    assert "More passes of a loop need a larger window, unless you keep limit." in advice.limits
    assert agent(20).prune_state_after(best.n, keep=best.keep).dispatch().status == "completed"


def jumping(name, to):
    workflow = queuety.workflow(name).then(lambda state: {"config": 1}, "load")
    workflow.then(lambda state: {"_next_step": to(state)}, "route")
    workflow.then(queuety.step(lambda config: {"audited": config}), "audit").delay(0)
    return workflow.then(lambda state: {"n": state["n"] + 1}, "finish")


def test_a_step_that_was_jumped_over_is_named_as_unseen():
    child = jumping("inner", lambda state: "finish")
    advice = jumping("outer", lambda state: "finish").run_workflow("child", child).dispatch({"n": 0}).advice

    assert advice.caveats[0].startswith("The run jumped over audit and audit (in inner). A step that never ran is")


def test_a_step_that_ran_in_another_pass_is_not_unseen():
    workflow = jumping("w", lambda state: "audit" if state["n"] else "finish").repeat_until("route", "n", 2)
    advice = workflow.dispatch({"n": 0}).advice

    assert not any("jumped over" in caveat for caveat in advice.caveats)
