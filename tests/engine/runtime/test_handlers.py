import asyncio
import functools
import sqlite3
from contextlib import closing

import pytest

import queuety
from tests.engine.support import chain, failure, names, writes


def plain(state):
    return {"out": state["n"] + 1}


async def awaited(state):
    await asyncio.sleep(0)
    return plain(state)


def with_extra(extra, state):
    return {"out": state["n"] + extra}


class Plain:
    def handle(self, state):
        return plain(state)


class Awaited:
    async def handle(self, state):
        return await awaited(state)


class Static:
    handle = staticmethod(plain)


class CalledLater:
    async def __call__(self, state):
        return await awaited(state)


def increment(n):
    return n + 1


async def increment_later(n):
    await asyncio.sleep(0)
    return n + 1


HANDLERS = [
    (plain, "plain"),
    (awaited, "awaited"),
    (functools.partial(with_extra, 1), "with_extra"),
    (functools.partial(awaited), "awaited"),
    (Plain, "Plain"),
    (Plain(), "Plain"),
    (Plain().handle, "handle"),
    (Awaited, "Awaited"),
    (Awaited(), "Awaited"),
    (Static, "Static"),
    (CalledLater(), "CalledLater"),
    (queuety.step(increment, output="out"), "increment"),
    (queuety.step(increment_later, output="out"), "increment_later"),
]


@pytest.mark.parametrize(("handler", "name"), HANDLERS)
@pytest.mark.parametrize("in_loop", [False, True])
def test_every_shape_of_handler_works_as_a_step_and_as_a_branch(handler, name, in_loop):
    workflow = chain(handler).parallel([handler])
    run = asyncio.run(workflow.dispatch_async({"n": 1})) if in_loop else workflow.dispatch({"n": 1})
    assert names(run) == [name, "parallel"]
    assert run.frames[1].data == {"n": 1, "out": 2}
    assert [(part.label, part.output, part.reads) for part in run.frames[2].parts] == [(name, {"out": 2}, ["n"])]


def test_a_connection_in_a_closure_works_wherever_there_is_no_parallel_work():
    with closing(sqlite3.connect(":memory:")) as connection:

        def ask(state, *item):
            return {"answer": connection.execute("SELECT 7").fetchone()[0]}

        workflow = (
            chain(ask, awaited)
            .for_each("items", ask, "answers")
            .run_workflow("child", chain(ask))
            .repeat_until("ask", ask)
        )
        for run in (
            workflow.dispatch({"n": 1, "items": [1]}),
            asyncio.run(workflow.dispatch_async({"n": 1, "items": [1]})),
        ):
            assert run.data["answers"] == [{"answer": 7}]


def test_step_fills_each_kind_of_parameter():
    def total(a, /, b, *rest, c, d=1000, e=None, **more):
        return {"total": a + b + c + d, "e": e, "extra": [rest, more]}

    run = chain(queuety.step(total)).dispatch({"a": 1, "b": 10, "c": 100, "e": "given", "f": 0})
    assert (run.data["total"], run.data["e"], run.data["extra"]) == (1111, "given", [(), {}])
    assert run.frames[1].reads == ["a", "b", "c", "d", "e"]


def test_step_leaves_what_a_partial_has_bound():
    def fetch(client, page, size):
        return [client, page, size]

    handler = queuety.step(functools.partial(fetch, "client", size=5), output="got")
    assert chain(handler).dispatch({"page": 2, "size": 99}).data["got"] == ["client", 2, 5]


def test_step_stores_none_under_its_output():
    assert chain(queuety.step(lambda: None, output="nothing")).dispatch().data == {"nothing": None}


def test_step_without_output_needs_a_mapping():
    assert 'queuety.step(fn, output="name")' in str(failure(chain(queuety.step(increment)), {"n": 1}))


def test_step_names_a_missing_parameter_and_the_keys_that_exist():
    assert "'n' is not in the state, which has 'm'" in str(failure(chain(queuety.step(increment)), {"m": 1}))


def test_step_fails_on_a_pruned_key_despite_a_default():
    def late(rate=0, tax=0):
        return {}

    failed = failure(chain(writes(rate=1, tax=2), "b", queuety.step(late)).prune_state_after(1))
    assert isinstance(failed.cause, queuety.PrunedKeyError)
    assert failed.run.frames[-1].missed == ["rate", "tax"]


def test_a_step_handler_can_be_tested_with_a_dict():
    assert queuety.step(increment, output="out")({"n": 1}) == {"out": 2}


def test_a_lambda_is_recorded_without_the_rest_of_its_statement(tmp_path):
    def send(password, state):
        return None

    flow = queuety.workflow("w")
    flow.then(lambda s: {"é": 1}).then(functools.partial(send, "SECRET-123")).then(lambda s: None)
    run = flow.dispatch(record=tmp_path / "r.queuety")

    assert b"SECRET" not in (tmp_path / "r.queuety").read_bytes()
    texts = [source.text for source in run.recording.spec(run.timeline[0].spec).sources]
    assert (texts[0], texts[2]) == ('lambda s: {"é": 1}\n', "lambda s: None\n")
