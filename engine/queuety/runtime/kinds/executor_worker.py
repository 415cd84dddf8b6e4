"""A for-each item as an executor's worker runs it, and what travels there and back."""

from __future__ import annotations

import asyncio
import io
import marshal
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from inspect import isawaitable
from types import CodeType
from typing import Any, NamedTuple, cast
from weakref import WeakSet

import cloudpickle
import orjson

from queuety import values
from queuety.errors import RuleError
from queuety.records import Failure, LiveKey, Reads
from queuety.runtime.failures import describe_error, original_error
from queuety.runtime.output.capture import Printed, capturing, capturing_logs
from queuety.runtime.output.masking import mask_streams, release_streams
from queuety.runtime.steps.event_loop import awaited
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.scope import Prune, Scope
from queuety.runtime.steps.state import StateTracker
from queuety.runtime.steps.streams import Listed
from queuety.runtime.timeouts.time_limit import GRACE_SECONDS, TimeLimit
from queuety.secrets import Secrets, environment_secrets
from queuety.values import Form, Value, WorkingCopy

_JOBS_KEPT = 2

# The classes that have travelled by value: those that this process defined, and those that it was sent.
_own_classes: WeakSet[type] = WeakSet()
_received_classes: WeakSet[type] = WeakSet()


@dataclass
class Job:
    """All that the items of one attempt share. A worker is sent it once."""

    handler: bytes
    reader: str
    items_key: str
    result_key: str
    live_keys: dict[str, LiveKey]
    contents: dict[str, bytes | RuleError]  # Each key's JSON or pickle, or why it has none.
    prunes: dict[str, Prune]
    timeout: float | None
    warns: bool
    by_name: bool  # Whether the workers have the script's own functions and classes.
    is_quiet: bool  # Whether the run shows what an item printed, so that the worker must not.
    secrets: set[str] | None = None  # What the worker must keep out of its streams, if the run does so with its own.


class Report(NamedTuple):
    """How an item ended. With a `failure`, `outcome` is the pickle of its error.

    Otherwise it is that of a pair: the result, and the item if the handler changed it and returned something else.
    """

    outcome: bytes
    failure: Failure | None
    reads: Reads
    printed: str
    chunks: int
    changed_state: bool
    still_runs: bool


def dumps(value: object, *, by_name: bool) -> bytes:
    if by_name:
        # Only cloudpickle takes a lambda, a local class or a dict's view.
        with suppress(pickle.PicklingError, AttributeError, TypeError):
            return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    buffer = io.BytesIO()
    _Pickler(buffer).dump(value)
    return buffer.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        """cloudpickle leaves out the name of the code's file, without which an error cannot show its line."""
        if type(value) is CodeType:
            return marshal.loads, (marshal.dumps(value),)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and isinstance(reduced, tuple) and len(reduced) == 6:  # It is sent by value.
            make, arguments, state, _, _, fill = reduced
            if value not in _received_classes:
                _own_classes.add(value)
            return make, arguments, (fill, state), None, None, _fill_class
        return reduced


def _fill_class(kind: type, contents: tuple[Callable[[type, object], object], object]) -> None:
    """Give a class its methods, unless it has come home.

    cloudpickle knows a class that this process has sent, but would still replace its methods with copies,
    whose globals are copies too.
    """
    if kind not in _own_classes:
        fill, state = contents
        _received_classes.add(kind)
        fill(kind, state)


class _WorkerScope:
    """All that a `StateTracker` asks of a scope, and of its state, blobs and runtime, answered from a job."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.state = self
        self.blobs = self
        self.runtime = self
        self.live_keys = job.live_keys
        self.warns = job.warns
        self.why_pruned = job.prunes.get
        self.copies: dict[str, WorkingCopy] = {}
        self.handler = Handler(pickle.loads(job.handler), job.reader, ("state", "item"))

    def working_copy(self, key: str, stored: Value) -> WorkingCopy:
        content = self.job.contents[key]
        if isinstance(content, RuleError):
            raise content
        parse = orjson.loads if stored.form is Form.JSON else pickle.loads
        return WorkingCopy(key, stored, lambda: parse(content), lambda _: content)


_scopes: dict[str, _WorkerScope] = {}
_mutex = threading.Lock()


def run_item(token: str, job: bytes | None, item: bytes, label: str, call: str) -> Report | None:
    """None means that this worker has yet to be sent the job, and has done nothing.

    `call` is unique, since Dask takes two calls with equal arguments for one.
    """
    with _mutex:
        if token not in _scopes:
            if job is None:
                return None
            _scopes[token] = _WorkerScope(pickle.loads(job))
            if (secrets := _scopes[token].job.secrets) is not None:
                _masked_in_worker().add(secrets)
            for old in list(_scopes)[:-_JOBS_KEPT]:
                del _scopes[old]
        scope = _scopes[token]
    return _run(scope, item, TimeLimit(scope.job.timeout, label, call) if scope.job.timeout else None)


@cache
def _masked_in_worker() -> Secrets:
    """Begin to mask this worker's streams, and return the secrets that are kept out of them."""
    secrets = Secrets()

    def with_environment() -> Secrets:
        secrets.include(environment_secrets())
        return secrets

    mask_streams(with_environment)
    return secrets


def _run(scope: _WorkerScope, item: bytes, limit: TimeLimit | None) -> Report:
    job = scope.job
    tracker = StateTracker(cast(Scope, scope), job.reader, scope.copies)
    failure = None
    with capturing(), capturing_logs(), Printed(apart=True, is_quiet=job.is_quiet) as printed:
        try:
            copy = WorkingCopy.of(job.items_key, pickle.loads(item))
            with tracker:
                result = scope.handler.begin((tracker.view(), copy.value), Listed, limit)
                if isawaitable(result):
                    result = asyncio.run(awaited(result))
            is_changed = result is not copy.value and copy.change() is not None
            outcome = _pickled_result(result, copy.value if is_changed else None, job)
        except (Exception, SystemExit) as error:
            failure = describe_error(original_error(error))
            outcome = _pickled_error(original_error(error), job)
    changed_state = False
    try:
        tracker.check_unchanged()
    except RuleError as error:
        scope.copies = {}
        changed_state = True
        failure = describe_error(error)
        outcome = _pickled_error(error, job)
    release_streams()
    if sys.stdout:
        sys.stdout.flush()
    still_runs = limit is not None and not limit.has_stopped(GRACE_SECONDS)
    return Report(outcome, failure, tracker.close(), printed.text(), printed.chunks, changed_state, still_runs)


def _pickled_result(result: object, changed_item: object, job: Job) -> bytes:
    try:
        return dumps((result, changed_item), by_name=job.by_name)
    except Exception as error:
        values.encode((job.result_key, values.Label("…")), result)  # This says which part of it is at fault.
        raise RuleError(
            f"The item's result cannot be sent back from the executor's worker ({error}). Return a value that pickles."
        ) from None


class _Rebuilt(NamedTuple):
    """Unpickles as an error of that class, without calling the class, which may not take its own `args`."""

    kind: type[BaseException]
    arguments: tuple[object, ...]
    attributes: dict[str, object]

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, tuple(self)


def _rebuild(kind: type[BaseException], arguments: tuple[object, ...], attributes: dict[str, object]) -> BaseException:
    error = kind.__new__(kind)
    error.args = arguments
    vars(error).update(attributes)
    return error


def _pickled_error(error: BaseException, job: Job) -> bytes:
    """The error with as much of itself as can travel, since `retry_on` looks at its class and its attributes."""
    attributes = {name: value for name, value in vars(error).items() if _travels(value, job)}
    arguments = error.args if _travels(error.args, job) else (str(error),)
    for form in (error, _Rebuilt(type(error), arguments, attributes)):
        with suppress(Exception):
            data = dumps(form, by_name=job.by_name)
            if str(pickle.loads(data)) == str(error) or form is not error:
                return data
    return pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))


def _travels(value: object, job: Job) -> bool:
    try:
        pickle.loads(dumps(value, by_name=job.by_name))
    except Exception:
        return False
    return True
