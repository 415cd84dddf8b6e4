"""The pruning rule written again, slowly and plainly, and random workflows to hold against it."""

import inspect
import json
import zlib
from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from hypothesis import strategies as st

import queuety

KEYS = st.sampled_from(["a", "b", "c", "d", "42", "", "_own", "é"])
VALUES = st.sampled_from([None, 0, 1, 1.0, True, "", [1], {"x": 1, "y": 2}, {"y": 2, "x": 1}, "é" * 150, ["z"] * 60])
OUTPUTS = st.dictionaries(KEYS, VALUES, max_size=3)
WINDOWS = st.none() | st.integers(1, 4)
LISTS = st.sampled_from(["log", "seen"])  # Only appends write these.
APPENDS = st.tuples(LISTS, st.lists(VALUES, max_size=2), st.none() | st.integers(0, 3))
KEEPS = st.lists(KEYS, max_size=2)


def text(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@dataclass
class Model:
    """A state, by looking at every key after every step."""

    payload: dict
    window: int | None
    keep: list
    writers: dict = field(default_factory=dict)
    count: int = 0
    gone: dict = field(default_factory=dict)

    def __post_init__(self):
        self.data = dict(self.payload)

    def prunable(self, key):
        return key in self.writers and key[:1] != "_" and key not in self.payload and key not in self.keep

    def recent(self):
        return list(range(self.count))[-self.window :]

    def step(self, output):
        self.data |= output
        self.writers |= dict.fromkeys(output, self.count)
        self.count += 1
        for key in list(self.data):
            if self.window and self.prunable(key) and self.writers[key] not in self.recent():
                self.gone[key] = self.data.pop(key)
                del self.writers[key]

    def edit(self, delete, assign):
        for key in delete:
            self.data.pop(key, None)
            self.writers.pop(key, None)
        self.data |= assign

    def check(self, frame):
        assert {key: text(value) for key, value in frame.data.items()} == {k: text(v) for k, v in self.data.items()}
        assert frame.keys == sorted(self.data)
        assert frame.bytes == len(text(self.data).encode())
        owned = self.window and {
            str(count): sorted(key for key in self.data if self.prunable(key) and self.writers[key] == count)
            for count in self.recent()
        }
        assert frame.state.get("_step_outputs") == owned
        assert frame.state.get("_prune_state_after") == self.window


def plans(depth=2):
    """A workflow as data: its blocks, window and keep list."""
    blocks = [
        st.tuples(st.sampled_from(["step", "parallel", "signal", "flaky", "jump", "stream", "limited"]), OUTPUTS),
        st.tuples(st.sampled_from(["for_each", "executor"]), KEYS),
        st.tuples(st.sampled_from(["append", "parallel append"]), APPENDS),
        st.tuples(st.just("delay"), st.none()),
    ]
    simple = st.one_of(blocks)
    blocks.append(st.tuples(st.just("loop"), st.lists(simple, min_size=1, max_size=2)))
    if depth:
        blocks.append(st.tuples(st.just("child"), plans(depth - 1)))
    return st.tuples(st.lists(st.one_of(blocks), min_size=1, max_size=2 + 2 * depth), WINDOWS, KEEPS)


class OnTheSpot(Executor):
    """Items travel to it as they do to another process, with none to start."""

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


UNDONE = []  # The state that each undo handler was given.


def build(plan):
    """The workflow of a plan. Its payload needs a list under `_items`."""
    blocks, window, keep = plan
    workflow = queuety.workflow("random").max_attempts(2)
    for index, block in enumerate(blocks):
        _add(workflow, f"s{index}", *block)
    return workflow.prune_state_after(window, keep=keep, strict=False) if window else workflow


def _add(workflow, name, kind, detail):
    calls = []

    def every_other_time(state):
        calls.append(1)
        return len(calls) % 2 == 1

    def flaky(state):
        if every_other_time(state):
            state["spoilt"] = 1
            raise RuntimeError
        return detail

    match kind:
        case "step":
            workflow.then(lambda state: detail, name)
        case "flaky":
            workflow.then(flaky, name)
        case "limited":
            options = {"attempts": 3, "backoff": [0], "retry_on": RuntimeError, "timeout": 60}
            workflow.then(flaky, name, undo=lambda state: UNDONE.append(dict(state)), **options)
        case "stream":
            chunks = [dict.fromkeys(detail, "early"), *({key: value} for key, value in detail.items())]
            workflow.then(lambda state: (chunk for chunk in chunks), name)
        case "append" | "parallel append":
            key, items, keep_last = detail
            output = {key: queuety.append(*items, keep_last=keep_last)}
            if kind == "append":
                workflow.then(lambda state: output, name)
            else:
                workflow.parallel([lambda state: {key: queuety.append("first")}, lambda state: output], name)
        case "executor":
            workflow.for_each("_items", lambda state, item: item * 2, detail, name=name, executor=OnTheSpot())
        case "jump":
            workflow.then(lambda state: detail | {"_next_step": f"{name}.to"}, name)
            workflow.then(lambda state: {"skipped": 1}, f"{name}.over").delay(name=f"{name}.to")
        case "parallel":
            branches = [lambda state, key=key: {key: detail[key]} for key in detail]
            workflow.parallel([*branches, lambda state: None], name)
        case "for_each":
            workflow.for_each("_items", lambda state, item: item * 2, detail, name=name)
        case "signal":
            workflow.wait_for_signal(text(detail), step_name=name)  # Named after the data to send.
        case "delay":
            workflow.delay(name=name)
        case "loop":
            for index, block in enumerate(detail):
                _add(workflow, f"{name}.{index}", *block)
            workflow.repeat_while(f"{name}.0", every_other_time, name=name)
        case "child":
            workflow.run_workflow(name, build(detail))


def finish(run):
    while run.resume().status == "waiting":
        run.signal(run.waiting_for, json.loads(run.waiting_for))
    return run


def outputs(blocks, model):
    """The output of each frame that the blocks make, None where it does not count. The caller steps `model`."""
    for kind, detail in blocks:
        match kind:
            case "loop":
                for _ in range(2):
                    yield from outputs(detail, model)
                    yield None
            case "child":
                child = Model(dict(model.data), *detail[1:])
                for output in outputs(detail[0], child):
                    if output is not None:
                        child.step(output)
                model.gone |= child.gone
                kept = {key: value for key, value in child.gone.items() if model.window and key in model.keep}
                yield kept | {key: child.data[key] for key in child.writers}
            case "append" | "parallel append":
                key, items, keep_last = detail
                first = [] if kind == "append" else ["first"]
                yield {key: list(deque([*model.data.get(key, []), *first, *items], keep_last))}
            case "for_each" | "executor":
                yield {detail: [item * 2 for item in model.data["_items"]]}
            case "jump":
                yield from (detail, None)
            case _:
                yield detail


# "auto". Here each step's output depends on all that it reads, so a key that went too soon changes a result.

NAMES = st.sampled_from(["a", "b", "c", "d", "e", "given"])
READS = st.lists(NAMES, max_size=2, unique=True)


def reading_plans(depth=1):
    """Blocks whose steps name what they read, with a few that take the whole state."""
    named = st.tuples(st.sampled_from(["named", "named", "named append", "named parallel"]), READS, NAMES)
    whole = st.tuples(st.sampled_from(["whole", "jump back"]), READS, NAMES)
    simple = st.one_of(named, named, named, whole, st.just(("delay", [], None)))
    blocks = [simple, simple, st.tuples(st.just("loop"), st.lists(named, min_size=1, max_size=2), st.none())]
    if depth:
        blocks.append(st.tuples(st.just("child"), reading_plans(depth - 1), st.booleans()))
    return st.lists(st.one_of(blocks), min_size=1, max_size=3 + 3 * depth)


def _mixed(name, values):
    return [name * 120, zlib.crc32(text(values).encode())]  # It is too long to sit in its frame.


def _named_step(reads, output, compute):
    def function(**values):
        return compute(values)

    parameters = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in reads]
    function.__signature__ = inspect.Signature(parameters)
    return queuety.step(function, output=output)


def build_reading(blocks):
    """The workflow, with no setting, and for each step the keys that it names (None is any) and where it loops to."""
    workflow = queuety.workflow("random")
    steps = []
    for block in blocks:
        _add_reading(workflow, steps, *block)
    return workflow, steps


def _add_reading(workflow, steps, kind, reads, output):
    name = f"s{len(steps)}"
    match kind:
        case "named":
            workflow.then(_named_step(reads, output, lambda values: _mixed(name, values)), name)
        case "named append":
            workflow.then(_named_step(reads, output, lambda values: queuety.append(_mixed(name, values))), name)
        case "named parallel":
            workflow.parallel([_named_step(reads, output, lambda values: _mixed(name, values))], name)
        case "whole" | "jump back":

            def whole(state):
                jumps = kind == "jump back" and f"_{name}" not in state
                jump = {f"_{name}": True, "_next_step": "s0"} if jumps else {}
                return {output: _mixed(name, [state.get(key) for key in reads]), **jump}

            workflow.then(whole, name)
            return steps.append((None, None))
        case "delay":
            workflow.delay(name=name)
        case "loop":
            first = len(steps)
            for block in reads:
                _add_reading(workflow, steps, *block)
            flag = f"_again{first}"
            workflow.then(_named_step([flag], flag, lambda values: not values[flag]), f"s{len(steps)}")
            steps.append(({flag}, None))
            workflow.repeat_while(name, flag, name=f"s{len(steps)}")
            return steps.append(({flag}, first))
        case "child":
            child, inner = build_reading(reads)
            workflow.run_workflow(name, child.prune_state_after("auto") if output else child)
            named = [keys for keys, _ in inner]
            return steps.append((None if None in named else set().union(*named), None))
    return steps.append(({*reads, output}, None))


def can_be_read(key, steps, index):
    """Whether any step that can be reached from this one may use the key, by following every path."""
    seen, pending = set(), [index]
    while pending:
        at = pending.pop()
        if at is not None and at < len(steps) and at not in seen:
            seen.add(at)
            pending += [at + 1, steps[at][1]]
    return any(steps[at][0] is None or key in steps[at][0] for at in seen)
