"""`for_each(executor=)`: handing items to a pool or a cluster. `remote` is the workers' side.

An executor cannot address one worker. So an item first goes without the state, and goes again with it only
if it met a worker that has yet to be sent it. No more items are under way than there are workers.
"""

from __future__ import annotations

import os
import pickle
import threading
import uuid
from collections.abc import Hashable
from concurrent.futures import Executor, ProcessPoolExecutor
from typing import Any
from weakref import WeakKeyDictionary

from queuety.errors import RuleError
from queuety.runtime.failures import carry_failure
from queuety.runtime.kinds.executor_worker import Job, Report, dumps, run_item
from queuety.runtime.output.capture import Printed
from queuety.runtime.output.masking import masked_secrets
from queuety.runtime.steps.context import StepContext
from queuety.runtime.steps.handlers import Handler
from queuety.runtime.steps.state import StateTracker
from queuety.values import Form, Value

_SMALL_BYTES = 4_000  # A job that is no larger goes with every item, which saves a trip.

# The items that timed out on a worker and were not seen to end.
_left_behind: WeakKeyDictionary[Executor, set[Hashable]] = WeakKeyDictionary()


def items_at_once(executor: Executor, concurrency: int | None) -> int:
    """How many items to have under way. `Executor` does not give its size, so this knows the pools and Dask."""
    if workers := getattr(executor, "_max_workers", None):
        return int(min(workers, concurrency or workers))
    if concurrency:
        return concurrency
    if nthreads := getattr(getattr(executor, "_client", None), "nthreads", None):
        return sum(nthreads().values()) or 1
    return os.cpu_count() or 1


class Shipment:
    """One attempt's items on their way to other processes. `run` blocks, and is called from several threads."""

    def __init__(
        self,
        executor: Executor,
        context: StepContext,
        handler: Handler,
        shared: StateTracker,
        items_key: str,
        result_key: str,
    ) -> None:
        self.changed_state = False
        self._executor = executor
        self._context = context
        self._by_name = isinstance(executor, ProcessPoolExecutor)
        self._token = uuid.uuid4().hex
        self._submitting = threading.Lock()  # A pool forks as it is given work, and must find no lock half held.
        scope = shared.scope
        scope.runtime.has_sent_code = True
        self._is_quiet = scope.runtime.hears_subprocesses  # Or the frame would have each line twice.
        job = Job(
            handler=self._dumps(handler.target, "The handler"),
            reader=shared.reader or "",
            items_key=items_key,
            result_key=result_key,
            live_keys=dict(shared.live_keys),
            contents={key: self._content(key, live_key.value) for key, live_key in shared.live_keys.items()},
            prunes={
                key: prune
                for key in scope.unpruned_keys().keys() - shared.live_keys.keys()
                if (prune := scope.why_pruned(key))
            },
            timeout=context.limits.timeout,
            warns=scope.runtime.warns,
            by_name=self._by_name,
            is_quiet=self._is_quiet,
        )
        job.secrets = self._secrets_for(job)
        self._job = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)

    def run(self, label: str, item: object, tracker: StateTracker) -> tuple[Any, Any]:
        """Return the handler's result and any item that it changed, or raise its error.

        The tracker and the current `Printed` get the rest.
        """
        limit = self._context.time_limit(label)
        if limit and limit.work in _left_behind.get(self._executor, ()):
            raise self._context.make_final(limit.still_running("a worker"))
        report = self._send(self._dumps(item, label.capitalize()), label)
        tracker.adopt(report.reads)
        if printed := Printed.current():
            if self._is_quiet:
                printed.show(report.printed)
            else:
                printed.write(report.printed.encode())
            printed.count_chunks(report.chunks)
        if report.changed_state:
            self.changed_state = True
        outcome = pickle.loads(report.outcome)
        if report.failure is None:
            result, changed_item = outcome
            return result, changed_item
        carry_failure(outcome, report.failure)
        if limit and report.still_runs:
            _left_behind.setdefault(self._executor, set()).add(limit.work)
            self._context.make_final(outcome)
        raise outcome

    def _secrets_for(self, job: Job) -> set[str] | None:
        """A worker that may be on another machine is told only the secrets that it is sent anyway."""
        secrets = masked_secrets()
        if secrets is None:
            return None
        if self._by_name:
            return set(secrets.found)
        sent = [job.handler, *(content for content in job.contents.values() if isinstance(content, bytes))]
        return secrets.spelled_in(b"\n".join(sent))

    def _send(self, item: bytes, label: str) -> Report:
        job = self._job if len(self._job) <= _SMALL_BYTES else None
        while True:
            with self._submitting:
                future = self._executor.submit(run_item, self._token, job, item, label, uuid.uuid4().hex)
            if report := future.result():
                return report
            job = self._job

    def _content(self, key: str, value: Value) -> bytes | RuleError:
        """A value that cannot travel fails only the item that reads it."""
        if value.form is Form.JSON:
            return self._context.head.recording.values.text(value)
        try:
            return self._dumps(self._context.load(value, key), repr(key))
        except RuleError as error:
            return error

    def _dumps(self, value: object, what: str) -> bytes:
        try:
            return dumps(value, by_name=self._by_name)
        except Exception as error:
            raise RuleError(
                f"{what} cannot be sent to the executor's workers ({error}). "
                "Open connections, files and locks inside the handler."
            ) from None
