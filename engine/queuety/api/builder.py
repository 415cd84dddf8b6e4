"""The builder: `queuety.workflow(name).then(...)`. Each method checks its own arguments."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self

from queuety.api.run import PathLike, ProcessHook, Run, resume_hook
from queuety.pruning import check_pruning
from queuety.recording import Head, Recording
from queuety.records import MAX_NESTING
from queuety.runtime import (
    Backoff,
    Call,
    Child,
    Definition,
    Delay,
    ForEach,
    Handler,
    ItemHandler,
    ItemUndoHandler,
    Parallel,
    Repeat,
    RetryOn,
    Runtime,
    Settings,
    Step,
    StepHandler,
    Wait,
    check_backoff,
    check_int,
    check_name,
    check_options,
    drive,
    late_parts,
)

Payload = Mapping[str, Any] | None


class Dispatch(NamedTuple):
    """One call of `dispatch()` or, with a `run`, of its `resume()`. With `inside_loop`, it is the async form."""

    workflow: Workflow
    payload: Payload
    record: PathLike | None
    inside_loop: bool
    run: Run | None = None
    history: bool = True

    async def as_usual(self) -> Run:
        if self.run:
            await self.run.advance(inside_loop=self.inside_loop)
            return self.run
        run = self.workflow.start(self.payload, record=self.record, history=self.history)
        with _released_on_error(run.recording):
            await run.advance(inside_loop=self.inside_loop)
        return run


class Follower(Protocol):
    """Stands in for the calls that begin a run or go on with one."""

    async def dispatch(self, call: Dispatch) -> Run: ...

    def reopen(self, workflow: Workflow, record: Path, as_usual: Callable[[Path], Run]) -> Run: ...

    async def resume(self, run: Run, inside_loop: bool) -> object: ...


_follower: ProcessHook[Follower] = ProcessHook()


@contextmanager
def followed_by(follower: Follower) -> Iterator[None]:
    """Hand this process's calls to the follower. This is how the `queuety` command follows a script."""
    with _follower.set_to(follower), resume_hook.set_to(follower.resume):
        yield


def _dispatch(call: Dispatch) -> Coroutine[Any, Any, Run]:
    follower = _follower.get()
    return follower.dispatch(call) if follower else call.as_usual()


def workflow(name: str) -> Workflow:
    """Begin the definition of a workflow."""
    return Workflow(name)


class Workflow:
    """A definition under construction. Its methods change it and return it."""

    def __init__(self, name: str) -> None:
        self.name = check_name(name, "A workflow's name")
        self.started = False  # Whether it has had a run, which the command must then not repeat unasked.
        self._steps: dict[str, Step | Workflow] = {}
        self._suffixes: dict[str, int] = {}
        self._settings = Settings()
        self._has_max_attempts = False

    # Steps

    def then(
        self,
        handler: StepHandler,
        name: str | None = None,
        *,
        cache: bool = False,
        attempts: int | None = None,
        backoff: Backoff | None = None,
        retry_on: RetryOn | None = None,
        timeout: float | None = None,
        undo: StepHandler | None = None,
    ) -> Self:
        """Add a step: a callable that takes the state, plain or async, or a class with `handle`.

        With `cache`, it takes its earlier output in the recording whenever its code and what it read are the same.
        `attempts`, `backoff` and `retry_on` override the workflow's retries. `timeout` limits each attempt, in seconds.
        `undo(state)` is called if the run is cancelled after this step has completed.
        """
        step = Call(handler, cache)
        step.limits = check_options(attempts, backoff, retry_on, timeout, undo)
        return self._add(step, name, step.handlers[0].name or f"step_{len(self._steps) + 1}")

    def parallel(
        self,
        handlers: Iterable[StepHandler],
        name: str | None = None,
        *,
        attempts: int | None = None,
        backoff: Backoff | None = None,
        retry_on: RetryOn | None = None,
        timeout: float | None = None,
        undo: StepHandler | None = None,
    ) -> Self:
        """Run the handlers concurrently on the same state, and merge their outputs together.

        The options are those of `then`. `timeout` is for each branch.
        """
        step = Parallel(handlers)
        step.limits = check_options(attempts, backoff, retry_on, timeout, undo)
        return self._add(step, name, "parallel")

    def for_each(
        self,
        items_key: str,
        handler: ItemHandler,
        result_key: str,
        *,
        concurrency: int | None = None,
        name: str | None = None,
        executor: Executor | None = None,
        attempts: int | None = None,
        backoff: Backoff | None = None,
        retry_on: RetryOn | None = None,
        timeout: float | None = None,
        undo: StepHandler | None = None,
        undo_item: ItemUndoHandler | None = None,
    ) -> Self:
        """Call `handler(state, item)` for each item of a list, and write the list of results.

        Items run one at a time, or `concurrency` at once. With an `executor`, they run on all its workers.
        The other options are those of `then`. `timeout` is for each item.
        `undo_item(state, item, result)` is called for each finished item if the run is cancelled, the last first.
        """
        step = ForEach(items_key, handler, result_key, concurrency, executor, undo_item)
        step.limits = check_options(attempts, backoff, retry_on, timeout, undo)
        return self._add(step, name, step.handlers[0].name or "for_each")

    def repeat_while(
        self,
        target: str,
        condition: str | StepHandler,
        expected: object = True,
        *,
        max_iterations: int | None = None,
        name: str | None = None,
    ) -> Self:
        """Go back to `target` while a key or a callable on the state gives `expected`. A bool goes by truth."""
        return self._add(Repeat(target, condition, expected, max_iterations, until=False), name, "repeat_while")

    def repeat_until(
        self,
        target: str,
        condition: str | StepHandler,
        expected: object = True,
        *,
        max_iterations: int | None = None,
        name: str | None = None,
    ) -> Self:
        """Go back to `target` until a key or a callable on the state gives `expected`. A bool goes by truth."""
        return self._add(Repeat(target, condition, expected, max_iterations, until=True), name, "repeat_until")

    def run_workflow(self, name: str, child: Workflow) -> Self:
        """Run another workflow as one step, with the state as its payload."""
        if not isinstance(child, Workflow):
            raise TypeError(f"The child must be a workflow from queuety.workflow(...), not {child!r}.")
        return self._add(child, check_name(name, "A step's name"), child.name)

    def delay(
        self,
        seconds: float = 0,
        minutes: float = 0,
        hours: float = 0,
        days: float = 0,
        *,
        name: str | None = None,
    ) -> Self:
        return self._add(Delay(seconds, minutes, hours, days), name, "delay")

    def wait_for_signal(self, name: str, result_key: str | None = None, *, step_name: str | None = None) -> Self:
        """Wait for `run.signal(name, data)`. The data is the output, under `result_key` if given."""
        step = Wait(name, result_key)
        return self._add(step, step_name, step.signal)

    # Settings

    def prune_state_after(self, n: int | Literal["auto"] = 2, *, keep: Iterable[str] = (), strict: bool = True) -> Self:
        """After each step, remove every key whose last writer is not among the last `n` steps.

        With "auto", remove each key that has been read as soon as no later step can read it.
        Asking for a pruned key fails the step. With `strict=False` the key reads as absent, with a warning.
        """
        window = n if isinstance(n, str) else check_int(n, "The window")
        return self._set(pruning=check_pruning(window, keep, strict))

    def max_attempts(self, n: int, backoff: Backoff = 0) -> Self:
        """Try each step up to `n` times, `backoff` seconds apart, when its handler raises."""
        self._set(max_attempts=check_int(n, "max_attempts"), backoff=check_backoff(backoff))
        self._has_max_attempts = True
        return self

    def max_state_bytes(self, n: int) -> Self:
        return self._set(max_state_bytes=check_int(n, "max_state_bytes"))

    def max_transitions(self, n: int) -> Self:
        return self._set(max_transitions=check_int(n, "max_transitions"))

    def on_cancel(self, handler: StepHandler) -> Self:
        """Call `handler(state)` once, when the run is cancelled."""
        return self._set(on_cancel=Handler(handler, "A cleanup handler"))

    def on_queue(self, name: str) -> Self:
        """A label, carried in the state as `_queue`."""
        return self._set(queue=check_name(name, "A queue's name"))

    def with_priority(self, n: int) -> Self:
        """A label, carried in the state as `_priority`."""
        return self._set(priority=check_int(n, "The priority", least=-(2**63)))

    # Running

    def start(self, payload: Payload = None, *, record: PathLike | None = None, history: bool = True) -> Run:
        """A run paused before its first step. With `record`, it is recorded in that new file.

        Without `history`, it keeps its frames, but only the values that it still needs.
        """
        self.started = True
        return Run.begin(self.define(), payload, Runtime(), record, history=history)

    def dispatch(self, payload: Payload = None, *, record: PathLike | None = None, history: bool = True) -> Run:
        """Run until the workflow ends or waits."""
        return drive(_dispatch(Dispatch(self, payload, record, inside_loop=False, history=history)))

    async def dispatch_async(
        self, payload: Payload = None, *, record: PathLike | None = None, history: bool = True
    ) -> Run:
        """`dispatch`, with async steps on the running event loop."""
        return await _dispatch(Dispatch(self, payload, record, inside_loop=True, history=history))

    def reopen(
        self,
        record: PathLike,
        *,
        keep_finished: bool = False,
        from_step: str | None = None,
        reuse: Iterable[str] = (),
        trust: bool = False,
    ) -> Run:
        """A recording's newest branch, ready to go on with this code. No step runs.

        `keep_finished` keeps the items or branches that a changed handler had finished. `from_step` goes back to
        a step, on a new branch, and the steps in `reuse` then take their recorded outputs.
        One that holds objects which this user did not record needs `trust`, since restoring those runs code.
        """
        if isinstance(reuse, str):
            raise TypeError(f"reuse must be a list of step names, such as [{reuse!r}].")
        definition = self.define()
        self.started = True

        def reopen_file(path: Path) -> Run:
            recording = Recording(path)
            for late in late_parts(recording):
                late.recorded.result()
            recording.check_trust(trust=trust)  # Before the file is touched.
            recording.own()
            with _released_on_error(recording):
                run = Run.reopen(
                    definition,
                    Head(recording, recording.newest_branch()),
                    Runtime(),
                    instead=from_step,
                    keep_finished=keep_finished,
                    reuse=[definition.path_of(name) for name in reuse],
                    trust=trust,
                )
            run.settle()
            return run

        follower = _follower.get()
        return follower.reopen(self, Path(record), reopen_file) if follower else reopen_file(Path(record))

    @property
    def children(self) -> list[Workflow]:
        """The workflows that this one runs as steps."""
        return [step for step in self._steps.values() if isinstance(step, Workflow)]

    def define(self, within: tuple[Workflow, ...] = ()) -> Definition:
        """The workflow as it stands now, checked as a whole."""
        if self in within:
            raise ValueError(f"The workflow {self.name!r} runs itself as a child. Use a loop instead.")
        if len(within) > MAX_NESTING:
            raise ValueError(
                f"The workflow {within[0].name!r} has sub-workflows more than {MAX_NESTING} levels deep, which is the "
                "limit. Run them one after another instead."
            )
        if not self._has_max_attempts:
            is_retried_outside = any(outer._has_max_attempts for outer in within)
            for step in self._steps.values():
                if isinstance(step, Step):
                    step.limits.check_has_attempts(step.name, is_retried_outside=is_retried_outside)
        steps = [
            Child(name, step.define((*within, self))) if isinstance(step, Workflow) else step
            for name, step in self._steps.items()
        ]
        return Definition(self.name, steps, self._settings)

    def __repr__(self) -> str:
        return f"<Workflow {self.name!r}: {len(self._steps)} steps>"

    def _add(self, step: Step | Workflow, name: str | None, default: str) -> Self:
        is_named = name is not None
        if name is None:
            name = default
            while name in self._steps:
                self._suffixes[default] = self._suffixes.get(default, 1) + 1
                name = f"{default}_{self._suffixes[default]}"
        elif (name := check_name(name, "A step's name")) in self._steps:
            raise ValueError(f"The workflow already has a step named {name!r}. Give this one another name.")
        if isinstance(step, Step):
            step.name = name
            step.is_named = is_named
        self._steps[name] = step
        return self

    def _set(self, **settings: Any) -> Self:
        self._settings = replace(self._settings, **settings)
        return self


@contextmanager
def _released_on_error(recording: Recording) -> Iterator[None]:
    """Let go of the file on an error. The caller never gets the run, and a kept traceback would hold the lock."""
    try:
        yield
    except BaseException:
        recording.release()
        raise
