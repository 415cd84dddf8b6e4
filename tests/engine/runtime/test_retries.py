import asyncio

import pytest

from tests.engine.support import chain, fails, failure


class HttpError(Exception):
    def __init__(self, status):
        super().__init__(f"HTTP {status}")
        self.status = status


def is_temporary(error):
    return error.status >= 500


ADDERS = {
    "then": lambda workflow, handler, **options: workflow.then(handler, **options),
    "parallel": lambda workflow, handler, **options: workflow.parallel([handler], **options),
    "for_each": lambda workflow, handler, **options: workflow.for_each("items", handler, "out", **options),
}


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
def test_a_steps_attempts_override_the_workflows_both_ways(add):
    assert add(chain(), fails(2), attempts=3).dispatch({"items": [1]}).status == "completed"
    once = fails(2)
    failure(add(chain(), once, attempts=1).max_attempts(5), {"items": [1]})
    assert once.calls == 1


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
@pytest.mark.parametrize(("status", "calls"), [(503, 3), (401, 1)])
def test_a_503_is_retried_and_a_401_is_not(add, status, calls):
    handler = fails(9, lambda _: HttpError(status))
    failure(add(chain(), handler, retry_on=is_temporary).max_attempts(3), {"items": [1]})
    assert handler.calls == calls


@pytest.mark.parametrize(("retry_on", "calls"), [(OSError, 2), ((KeyError, OSError), 2), ([KeyError], 1)])
def test_retry_on_takes_classes(retry_on, calls):
    handler = fails(9, ConnectionError)
    failure(chain().then(handler, attempts=2, retry_on=retry_on))
    assert handler.calls == calls


def test_one_branchs_401_is_not_retried_for_anothers_503():
    busy, denied = fails(9, lambda _: HttpError(503)), fails(9, lambda _: HttpError(401))
    error = failure(chain().parallel([busy, denied], attempts=3, retry_on=is_temporary))
    assert (error.cause.status, denied.calls) == (401, 1)


@pytest.mark.parametrize("options", [{"attempts": 1}, {"retry_on": KeyError}])
def test_a_parents_attempts_do_not_overrule_a_step_in_its_child(options):
    handler = fails(1)
    error = failure(chain().run_workflow("child", chain().then(handler, **options)).max_attempts(3))
    assert handler.calls == 1
    assert error.run.resume().status == "completed"


def test_a_branchs_sys_exit_is_not_retried_for_anothers_error():
    exits = fails(1, SystemExit)
    error = failure(chain().parallel([fails(1), exits], attempts=2))
    assert (type(error.cause), exits.calls) == (SystemExit, 1)


def test_a_retry_on_that_fails_leaves_the_steps_own_error():
    error = failure(chain().then(fails(1), attempts=2, retry_on=is_temporary))
    assert str(error.cause) == "call 1"
    assert "retry_on raised AttributeError" in error.run.frames[-1].error.traceback


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
@pytest.mark.parametrize(("option", "value"), [("retry_on", OSError), ("backoff", 0)])
def test_an_option_that_needs_attempts_is_refused_without_them(add, option, value):
    handler = fails(0)
    workflow = add(chain(), handler, **{option: value})
    with pytest.raises(ValueError, match=f"has {option}, but is tried only once. Give it attempts=3"):
        workflow.dispatch({"items": [1]})
    assert handler.calls == 0

    # A number that comes from a setting may well be 1.
    assert workflow.max_attempts(1).dispatch({"items": [1]}).status == "completed"
    assert add(chain(), handler, attempts=1, **{option: value}).dispatch({"items": [1]}).status == "completed"


def test_a_parents_attempts_are_no_use_to_a_backoff_in_its_child():
    with pytest.raises(ValueError, match="has backoff, but is tried only once"):
        chain().run_workflow("child", chain().then(fails(0), backoff=1)).max_attempts(3).dispatch()


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
def test_a_timeout_that_retry_on_leaves_out_says_why_it_was_not_retried(add):
    async def hangs(state, *item):
        await asyncio.Event().wait()

    error = failure(add(chain(), hangs, attempts=3, timeout=0.01, retry_on=ConnectionError), {"items": [1]})
    why = "timeout of 10 ms. It was not tried again, because retry_on does not accept TimeoutError."
    assert why in str(error)
    assert error.run.frames[-1].error.message.endswith(why)

    error = failure(add(chain(), hangs, attempts=2, timeout=0.01, retry_on=TimeoutError), {"items": [1]})
    assert "retry_on" not in str(error)


@pytest.mark.parametrize(
    ("backoff", "waits"), [(2, [2, 2, 2]), ([1, 5], [1, 5, 5]), (lambda n: 2**n, [2, 4, 8]), (0, []), (None, [9, 9, 9])]
)
def test_a_backoff_can_grow(slept, backoff, waits):
    chain().then(fails(3), backoff=backoff).max_attempts(4, backoff=9).dispatch()
    assert slept == waits


def test_a_backoff_function_must_give_seconds():
    assert "The backoff function failed" in str(failure(chain().then(fails(1), attempts=2, backoff=lambda n: "soon")))


@pytest.mark.parametrize("add", ADDERS.values(), ids=ADDERS)
@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("attempts", 0, "attempts must be 1 or more"),
        ("attempts", True, "attempts must be an int"),
        ("backoff", -1, "backoff must be 0 or more"),
        ("backoff", "1s", "backoff must be a number"),
        ("backoff", [], "must not be an empty list"),
        ("backoff", [1, None], "Each backoff must be a number"),
        ("backoff", lambda: 1, "must take one argument"),
        ("retry_on", 503, "retry_on must be an exception class"),
        ("retry_on", int, "retry_on must be an exception class"),
        ("retry_on", KeyError(), "retry_on must be an exception class"),
        ("retry_on", lambda: True, "must take one argument"),
        ("timeout", 0, "timeout must be more than 0"),
        ("timeout", float("nan"), "timeout must be"),
        ("timeout", "5", "timeout must be a number"),
        ("undo", "refund", "An undo handler must be callable"),
        ("undo", lambda state, item: None, r"An undo handler is called with \(state\)"),
    ],
)
def test_a_wrong_option_is_refused_at_the_builders_call(add, option, value, message):
    with pytest.raises((TypeError, ValueError), match=message):
        add(chain(), fails(0), **{option: value})


@pytest.mark.parametrize("retry_on", [is_temporary, HttpError])
@pytest.mark.parametrize(("other", "attempts"), [(HttpError(500), 3), (ValueError("no"), 1)])
def test_a_task_group_is_tried_again_if_each_of_its_errors_would_be(retry_on, other, attempts):
    async def tool(error):
        raise error

    async def tools(state):
        async with asyncio.TaskGroup() as group:
            group.create_task(tool(HttpError(503)))
            group.create_task(tool(other))

    failed = failure(chain().then(tools, attempts=3, retry_on=retry_on))

    frame = failed.run.frames[1]
    assert len(frame.attempts) == attempts
    assert "HttpError: HTTP 503" in str(failed)
    assert frame.error.source == "raise error"
