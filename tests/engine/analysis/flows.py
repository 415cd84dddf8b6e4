"""Small workflows for the analysis tests: written out, and drawn at random."""

import warnings
from itertools import count
from pathlib import Path

from hypothesis import strategies as st

import queuety

KEYS = ["a", "b", "c", "d", "", "_own", "input"]
PAYLOAD = {"input": "x"}
EXPORTS = Path(__file__).parents[1] / "importers/php/exports"


def writes(**values):
    return lambda state: values


def gets(*keys):
    def read(state):
        for key in keys:
            state.get(key)

    return read


def flow(*handlers, window=None, keep=()):
    """The steps are named s1, s2 and so on, after their frames."""
    workflow = queuety.workflow("flow")
    for number, handler in enumerate(handlers, 1):
        workflow.then(handler, f"s{number}")
    return workflow.prune_state_after(window, keep=keep, strict=False) if window else workflow


def loop(handler, passes, *, before=(), window=None):
    """`handler(state, turn)` is the step named body."""

    def body(state):
        turn = state.get("_turn", 0)
        return {**(handler(state, turn) or {}), "_turn": turn + 1}

    return flow(*before, window=window).then(body).repeat_until("body", "_turn", passes)


def run_of(workflow, payload=None):
    """The run, whether it completed or failed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", queuety.PrunedKeyWarning)
        try:
            return workflow.dispatch(payload)
        except queuety.WorkflowFailed as failure:
            return failure.run


# A plan is a list of (kind, keys read, sizes written, extra). What a step does never depends on what it finds,
# so every setting takes the same path.

_reads = st.lists(st.sampled_from(KEYS), max_size=2)
_sizes = st.dictionaries(st.sampled_from(KEYS), st.integers(0, 300), max_size=3)


def plans(depth=2, kinds=("step", "step", "parallel", "for_each", "repeat", "jump", "delay", "pruner", "signal")):
    steps = st.tuples(st.sampled_from(kinds), _reads, _sizes, st.integers(0, 20))
    if depth:
        children = st.tuples(st.just("child"), _reads, _sizes, plans(depth - 1, kinds[:-1]))
        steps = st.sampled_from([steps, steps, steps, children]).flatmap(lambda chosen: chosen)
    return st.lists(steps, min_size=2, max_size=4 + 3 * depth)


def build(plan, window=None, keep=()):
    workflow = queuety.workflow("random").then(writes(_items=[1, 2]), "first")
    names = ["first", *(f"s{index}" for index in range(len(plan)))]
    for index, (kind, reads, sizes, extra) in enumerate(plan, 1):
        name = names[index]
        if kind in ("step", "jump", "iterate"):
            target = names[extra % len(names)] if kind == "jump" else None
            workflow.then(_handler(reads, sizes, target, kind == "iterate"), name)
        elif kind == "parallel":
            workflow.parallel([_handler(reads, {}), _handler([], sizes)], name=name)
        elif kind == "for_each":
            workflow.for_each("_items", _item(reads), next(iter(sizes), "d"), name=name)
        elif kind == "repeat":
            workflow.repeat_while(names[extra % index], _twice(reads), name=name)
        elif kind == "pruner":  # A child that prunes its own scratch key.
            child = flow(_handler(reads, {"scratch": extra}), gets("scratch"), _handler(reads, sizes), window=1)
            workflow.run_workflow(name, child)
        elif kind == "delay":
            workflow.delay(0, name=name)
        elif kind == "signal":
            workflow.wait_for_signal("go", next(iter(sizes), "c"), step_name=name)
        else:
            workflow.run_workflow(name, build(extra))
    return workflow.prune_state_after(window, keep=keep, strict=False) if window else workflow


def run_plan(plan, window=None, keep=()):
    run = run_of(build(plan, window, keep), PAYLOAD)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", queuety.PrunedKeyWarning)
        while run.status == "waiting":
            run.signal("go", 1).resume()
    assert run.status == "completed"
    return run


def _handler(reads, sizes, jump=None, iterate=False):
    calls = count()

    def handler(state):
        gets(*reads)(state)
        if iterate:
            list(state)
        call = next(calls)
        output = {key: "x" * (size + call % 3) for key, size in sizes.items()}
        return output | {"_next_step": jump} if jump and call == 0 else output

    return handler


def _item(reads):
    return lambda state, item: gets(*reads)(state) or item


def _twice(reads):
    calls = count()
    return lambda state: gets(*reads)(state) or next(calls) < 2
