import functools
import re
import subprocess
import sys
import threading

import pytest

import queuety
from tests.engine.support import chain, names, python, writes


def noop(state):
    pass


def each(state, item):
    return item


class NoHandle:
    pass


class NeedsArguments:
    def __init__(self, client):
        pass

    def handle(self, state):
        pass


class ForgetsState:
    def handle(self):
        pass


def test_methods_change_the_builder_and_return_it():
    workflow = queuety.workflow("w")
    results = [
        workflow.then(noop),
        workflow.parallel([noop]),
        workflow.for_each("items", each, "results"),
        workflow.repeat_while("noop", "again"),
        workflow.repeat_until("noop", "done"),
        workflow.run_workflow("child", chain("a")),
        workflow.delay(),
        workflow.wait_for_signal("go"),
        workflow.prune_state_after(),
        workflow.max_attempts(2),
        workflow.max_state_bytes(1000),
        workflow.max_transitions(1000),
        workflow.on_cancel(noop),
        workflow.on_queue("slow"),
        workflow.with_priority(-3),
    ]
    assert all(result is workflow for result in results)
    state = workflow.start().state
    assert [step["type"] for step in state.pop("_steps")] == [
        *("step", "parallel", "for_each", "repeat", "repeat", "workflow", "delay", "signal")
    ]
    assert state == {
        "_queue": "slow",
        "_priority": -3,
        "_max_attempts": 2,
        "_on_cancel": "noop",
        "_prune_state_after": 2,
        "_step_outputs": {},
    }


def test_default_settings():
    state = chain("a").dispatch().state
    assert state.pop("_steps") == [{"name": "a", "type": "step"}]
    assert state == {"a": "A", "_queue": "default", "_priority": 0, "_max_attempts": 1}


def test_default_names():
    workflow = chain(noop, noop, functools.partial(each, item=None), lambda state: None, noop)
    assert names(workflow.dispatch()) == ["noop", "noop_2", "each", "step_4", "noop_3"]


def test_every_kind_takes_a_name():
    workflow = (
        queuety.workflow("w")
        .then(noop, name="one")
        .parallel([noop], name="two")
        .for_each("items", each, "results", name="three")
        .repeat_while("one", "again", name="four")
        .repeat_until("one", "items", [], name="five")
        .run_workflow("six", chain("a"))
        .delay(name="seven")
        .wait_for_signal("go", step_name="eight")
    )
    run = workflow.start({"items": []}).signal("go").resume()
    assert names(run) == ["one", "two", "three", "four", "five", "six", "seven", "eight"]


def test_a_run_is_safe_from_later_changes_to_its_builder():
    workflow = chain("a", "b")
    run = workflow.start()
    workflow.then(writes(c=1)).prune_state_after(1)
    assert run.resume().data == {"a": "A", "b": "B"}


MISTAKES = [
    (lambda w: queuety.workflow(""), ValueError, "must not be empty"),
    (lambda w: queuety.workflow(None), TypeError, "must be a string"),
    (lambda w: w.then({"x": 1}), TypeError, "without calling it"),
    (lambda w: w.then(NoHandle), TypeError, "needs a handle method"),
    (lambda w: w.then(NeedsArguments), TypeError, "Pass an instance"),
    (lambda w: w.then(ForgetsState), TypeError, r"called with \(state\)"),
    (lambda w: w.then(ForgetsState()), TypeError, r"called with \(state\)"),
    (lambda w: w.then(lambda: None), TypeError, r"called with \(state\)"),
    (lambda w: w.then(each), TypeError, r"queuety.step\(fn\)"),
    (lambda w: w.then(noop, name="a"), ValueError, "already has a step named 'a'"),
    (lambda w: w.then(noop, name=3), TypeError, "must be a string"),
    (lambda w: w.then(noop, name=""), ValueError, "must not be empty"),
    (lambda w: w.prune_state_after(0), ValueError, "1 or more"),
    (lambda w: w.prune_state_after(-1), ValueError, "1 or more"),
    (lambda w: w.prune_state_after(True), TypeError, "must be an int"),
    (lambda w: w.prune_state_after(2.0), TypeError, "must be an int"),
    (lambda w: w.prune_state_after(None), TypeError, "must be an int"),
    (lambda w: w.prune_state_after(2, keep="config"), TypeError, "list of key names"),
    (lambda w: w.prune_state_after(2, keep=[1]), TypeError, "list of key names"),
    (lambda w: w.max_attempts(0), ValueError, "1 or more"),
    (lambda w: w.max_attempts(2, backoff=-1), ValueError, "0 or more"),
    (lambda w: w.max_attempts(2, backoff="1s"), TypeError, "must be a number"),
    (lambda w: w.max_state_bytes(0), ValueError, "1 or more"),
    (lambda w: w.max_transitions(1.5), TypeError, "must be an int"),
    (lambda w: w.on_cancel("cleanup"), TypeError, "must be callable"),
    (lambda w: w.on_queue(1), TypeError, "must be a string"),
    (lambda w: w.with_priority("high"), TypeError, "must be an int"),
    (lambda w: w.parallel([]), ValueError, "at least one"),
    (lambda w: w.parallel(noop), TypeError, "list of handlers"),
    (lambda w: w.parallel([noop, 3]), TypeError, "must be callable"),
    (lambda w: w.for_each(["x"], each, "out"), TypeError, "items_key must be the name of a key"),
    (lambda w: w.for_each("items", noop, "out"), TypeError, r"called with \(state, item\)"),
    (lambda w: w.for_each("items", each, "_steps"), ValueError, "engine's own keys"),
    (lambda w: w.for_each("items", each, "out", concurrency=0), ValueError, "1 or more"),
    (lambda w: w.repeat_while(noop, "more"), TypeError, "name of the step"),
    (lambda w: w.repeat_while("a", None), TypeError, "must be callable"),
    (lambda w: w.repeat_while("a", "more", threading.Lock()), TypeError, "expected is a lock"),
    (lambda w: w.repeat_until("a", "done", max_iterations=0), ValueError, "1 or more"),
    (lambda w: w.run_workflow("child", noop), TypeError, "must be a workflow"),
    (lambda w: w.delay(-1), ValueError, "0 or more"),
    (lambda w: w.delay(minutes=float("nan")), ValueError, "0 or more"),
    (lambda w: w.delay("5"), TypeError, "must be a number"),
    (lambda w: w.wait_for_signal(""), ValueError, "must not be empty"),
    (lambda w: w.wait_for_signal("go", 1), TypeError, "result_key"),
    (lambda w: queuety.step(3), TypeError, "takes a function"),
    (lambda w: queuety.step(noop, output=1), TypeError, "name of a key"),
    (lambda w: queuety.step(noop, output="_queue"), ValueError, "engine's own keys"),
]


@pytest.mark.parametrize(("mistake", "error", "message"), MISTAKES)
def test_a_mistake_raises_at_its_call_and_leaves_the_builder_usable(mistake, error, message):
    workflow = chain("a")
    with pytest.raises(error, match=message):
        mistake(workflow)
    assert names(workflow.dispatch()) == ["a"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda w: queuety.workflow("empty"), "'empty' has no steps"),
        (lambda w: w.run_workflow("child", queuety.workflow("empty")), "'empty' has no steps"),
        (lambda w: w.repeat_while("fetsh", "more"), "'fetsh', which is not a step. The nearest names are 'fetch'"),
        (lambda w: w.repeat_while("later", "more").then(noop, "later"), "earlier step"),
        (lambda w: w.repeat_while("self", "more", name="self"), "earlier step"),
        (lambda w: w.run_workflow("child", chain("a").run_workflow("back", w)), "runs itself"),
    ],
)
def test_a_mistake_in_the_whole_raises_before_any_step_runs(mistake, message, tmp_path):
    calls = []
    workflow = mistake(queuety.workflow("w").then(calls.append, "fetch"))
    with pytest.raises(ValueError, match=message):
        workflow.dispatch(record=tmp_path / "run.queuety")
    assert calls == []
    assert list(tmp_path.iterdir()) == []


def test_the_engine_never_imports_the_screen_or_the_command():
    result = python("""
        import importlib, pkgutil, sys, queuety
        for module in pkgutil.walk_packages(queuety.__path__, "queuety."):
            importlib.import_module(module.name)
        queuety.workflow("w").then(lambda state: {"a": 1}).dispatch().findings
        print(sorted({"textual", "rich", "click", "queuety_tui"} & set(sys.modules)))
    """)
    assert result.stdout == "[]\n", result.stderr


def test_a_plain_run_imports_none_of_the_slow_modules_that_it_does_not_need():
    result = python("""
        import sys, queuety
        queuety.workflow("w").for_each("items", lambda state, item: item, "same").dispatch({"items": [1]})
        print(sorted({"asyncio", "difflib", "multiprocessing", "tempfile", "zoneinfo"} & set(sys.modules)))
    """)
    assert result.stdout == "[]\n", result.stderr


@pytest.mark.long
def test_a_users_mypy_refuses_what_is_no_handler(tmp_path):
    source = """
import queuety

def step(state: queuety.State) -> dict[str, int]: return {"a": 1}
def item(state: dict[str, int], number: int) -> int: return number
class Job:
    def handle(self, state: queuety.State) -> None: ...

flow = queuety.workflow("w").then(step).then(Job).then(Job()).for_each("a", item, "b").parallel([step, Job])
flow.then(42)
flow.then(item)
flow.for_each("a", step, "b")
flow.prune_state_after("2")
"""
    (tmp_path / "mine.py").write_text(source)
    done = subprocess.run([sys.executable, "-m", "mypy", "mine.py"], cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"mine.py:(\d+): error", done.stdout) == ["10", "11", "12", "13"]


def test_the_library_leaves_the_collector_alone():
    code = """
    import gc
    gc.disable = gc.enable = gc.freeze = gc.set_threshold = None
    import queuety
    run = queuety.workflow("w").then(lambda state: {"a": 1}).prune_state_after(1).dispatch()
    print(run.fork(0).resume().advice.smallest_safe_n, run.findings)
    """
    assert python(code).stdout == "1 []\n"
