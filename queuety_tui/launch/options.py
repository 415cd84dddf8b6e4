"""A workflow file, the options that go with it, and the run that they make."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from queuety import BadValue, FinishedWorkChanged, NoSuchStep, QueuetyError, Run, words
from queuety.recording import Head, Recording
from queuety.records import Details, Pruning, Value
from queuety.runtime import (
    PAYLOAD,
    PAYLOAD_CODE,
    STANDARD_INPUT,
    Definition,
    Rerun,
    Runtime,
    changed_payload_files,
    first_details,
    had_other_arguments,
    is_input_piped,
)
from queuety.values import encode_input


class LoadError(QueuetyError):
    """The file could not be run as far as its workflow."""


@dataclass(frozen=True)
class Launch:
    """A workflow file, and the options that go with one."""

    file: Path
    name: str | None = None
    arguments: tuple[str, ...] = ()
    payload: dict[str, Any] | None = None
    assign: dict[str, Any] = field(default_factory=dict)
    window: int | Literal["auto", "off"] | None = None
    history: bool = True
    keep: frozenset[str] = frozenset()
    signals: tuple[tuple[str, Any], ...] = ()
    no_wait: bool = False
    record: Path | None = None
    resume: Path | None = None
    instead: str | None = None
    keep_finished: bool = False
    reuse: tuple[str, ...] = ()
    trust: bool = False
    module: str | None = None  # The name that `-m` found the file by.
    is_script: bool = False  # Whether its statements are the steps.
    forces_script: bool = False  # Whether `--script` said so.
    dispatch: int | None = None  # The only dispatch to follow, counting from 1.

    @property
    def title(self) -> str:
        """What to call the script on screen."""
        return self.module or self.file.name

    @property
    def target(self) -> list[str]:
        """The words of a command that name this script and its dispatch."""
        script = self.module or str(self.file)
        target = [f"{script}:{self.name}" if self.name else script]
        if self.module:
            target.insert(0, "-m")
        if self.forces_script:
            target.append("--script")
        if self.dispatch:
            target += ["--dispatch", str(self.dispatch)]
        return target

    @property
    def may_pass_over_dispatches(self) -> bool:
        """Whether the script can come to other dispatches first, which run as usual at every start."""
        return self.dispatch is not None and (self.dispatch > 1 or self.name is not None)

    def for_later_dispatch(self) -> Launch:
        """Without the options that are about one run."""
        return replace(self, payload=None, assign={}, signals=(), record=None, resume=None, instead=None, reuse=())

    @property
    def changes_the_run(self) -> bool:
        """Whether resuming under these options does more than go on."""
        return bool(self.assign or self.window or self.keep or self.signals or self.instead)

    @property
    def needs_dispatch(self) -> bool:
        """Whether an option is about the run that a dispatch makes."""
        return self.changes_the_run or self.payload is not None or bool(self.record or self.resume)

    def adjust(self, pruning: Pruning) -> Pruning:
        """The setting under `--prune` and `--keep`."""
        if self.window is not None:
            pruning = pruning.with_window(None if self.window == "off" else self.window)
        return pruning._replace(keep=pruning.keep | self.keep)

    def begin(
        self, definition: Definition, payload: Mapping[str, Any] | None, runtime: Runtime, *, history: bool = True
    ) -> Run:
        """A new run in memory, from the script's payload under these options."""
        payload = self._payload(payload)
        try:
            pruning = self.adjust(definition.settings.pruning)
            start = self._start(definition) if definition.is_identified else None
            history = self.history and history
            run = Run.begin(definition, payload, runtime, None, pruning, history=history, details=start)
        except BadValue as error:
            raise LoadError(f"{self.file} dispatched a payload that cannot be used. {error}") from None
        return self._signal(run)

    def begin_again(
        self, definition: Definition, payload: Mapping[str, Any] | None, runtime: Runtime, recording: Recording
    ) -> Run:
        """A new run on a new branch of a recording, which shares no frame with the others."""
        with recording.atomic():
            pruning = self.adjust(definition.settings.pruning)
            head = Head.begin(
                recording, definition.spec, pruning, self._stored(payload, recording), details=self._start(definition)
            )
            return self._signal(Run.reopen(definition, head, runtime))

    def has_payload(self, head: Head, payload: Mapping[str, Any] | None) -> bool:
        """Whether a branch began with this payload of the script's, under these options."""
        recorded = head.recording.record(head.branch, 0).written
        stored = self._stored(payload, head.recording)
        equal = head.recording.values.equal
        return stored.keys() == recorded.keys() and all(equal(stored[key], recorded[key]) for key in stored)

    def reopen(
        self,
        definition: Definition,
        head: Head,
        runtime: Runtime,
        payload: Mapping[str, Any] | None,
        *,
        goes_back: bool,
    ) -> Run:
        """The recorded run that `--resume` names, under these options. `goes_back` is to its first change."""
        if head.spec.name != definition.name:
            raise LoadError(
                f"{self.resume} is a run of {head.spec.name!r}, but {self.file} has the workflow "
                f"{definition.name!r}. Resume it with the file that made it."
            )
        self._check_signals(definition)
        self._check_payload(definition, head, payload)
        with head.recording.atomic():  # A signal that is refused leaves no fork behind.
            run = Run.reopen(
                definition,
                head,
                runtime,
                assign=self.assign,
                adjust=self.adjust,
                instead=self.instead,
                keep_finished=self.keep_finished,
                reuse=map(definition.path_of, self.reuse),
                check_plan=self._check_plan if goes_back else None,
            )
            return self._signal_resumed(run)

    def _check_plan(self, rerun: Rerun) -> None:
        allowed_by = f"--from {shlex.quote(rerun.step)}, or --keep-finished to go on without it"
        if rerun.unasked_effects:
            raise QueuetyError(rerun.refusal(allowed_by))
        if self.assign or self.signals:  # An approval, say, was given for what the old code made.
            option = "--set" if self.assign else "--signal"
            raise QueuetyError(f"{rerun.explain()[0]} {option} would then apply there. To allow it, add {allowed_by}")

    def _check_payload(self, definition: Definition, head: Head, payload: Mapping[str, Any] | None) -> None:
        """A payload may hold a fresh id or time, so one that differs counts only if what it is made from does too."""
        first = head.recording.record(head.branch, 0)
        if self.keep_finished or not isinstance(payload, Mapping):
            return
        recorded = first.details.files_read or {}
        code = definition.top_level_files.get(PAYLOAD, {}).get(PAYLOAD_CODE)
        choice = "Add --keep-finished to go on with the recorded one, or leave out --resume to run today's."
        if self.arguments and had_other_arguments(first, self.arguments):
            cause = f"{self.resume} was run with other arguments"
            choice = "Give the same arguments to go on with it, or leave out --resume to run these."
        elif had_other_arguments(first, self.arguments):  # Without them, the script makes only a stand-in.
            return
        elif files := changed_payload_files(first, head.recording):
            cause = f"{words.listing(files, 3)} changed since {self.resume} was run"
        elif recorded.get(PAYLOAD_CODE, code) != code and head.spec.stamp == definition.spec.stamp:
            cause = f"{self.file} changed since {self.resume} was run"
        elif STANDARD_INPUT in recorded and is_input_piped():
            cause = f"{self.resume} was run with other text piped in"
        else:
            return
        blobs = Recording()
        today = self._stored(payload, blobs)
        equal = head.recording.values.equal
        shared = today.keys() & first.written.keys()
        same = {key for key in shared if equal(first.written[key], today[key], blobs.values)}
        if keys := sorted((today.keys() | first.written.keys()) - same - self.assign.keys()):
            raise LoadError(f"{cause}, and its payload differs in {words.listing(list(map(repr, keys)), 6)}. {choice}")

    def _start(self, definition: Definition) -> Details:
        return first_details(self.arguments, definition.top_level_files.get(PAYLOAD, {}))

    def _payload(self, payload: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        if self.payload is not None:
            payload = self.payload
        if self.assign and isinstance(payload, Mapping | None):
            return {**(payload or {}), **self.assign}
        return payload

    def _stored(self, payload: Mapping[str, Any] | None, recording: Recording) -> dict[str, Value]:
        encoded = encode_input(self._payload(payload), "The payload")
        return {key: recording.values.put(value) for key, value in encoded.items()}

    def _signal(self, run: Run) -> Run:
        assert run.runner
        self._check_signals(run.runner.definition)
        for name, data in self.signals:
            run.signal(name, data)
        return run

    def _signal_resumed(self, run: Run) -> Run:
        """Send the signals, so that an older answer never silently wins over the one that is given now."""
        assert run.runner
        if run.runner.done or run.status == "cancelled":
            return self._signal(run)  # The run refuses them.
        spec = run.runner.definition.spec
        head = run.runner.head
        pending = {name for name, _ in self.signals if head.pending_signal(name)}
        for name, data in self.signals:
            if not spec.still_waits_for(name, run.runner.index):
                last = next(step.name for step in reversed(spec.steps) if step.waits_for(name))
                raise LoadError(
                    f"--signal: the run is past the step that waits for {name!r}. "
                    f"To give another answer, add --from {shlex.quote(last)}"
                )
            # `Run.signal` would let go of a failed run's file, and so roll back the commit that this is part of.
            head.send(name, data, replaces=name in pending and self.instead is not None)
            if name in pending and self.instead is None:
                run.remarks.append(f"An earlier {name!r} signal is still pending, and is taken before this one.")
            pending.discard(name)
        return run

    def _check_signals(self, definition: Definition) -> None:
        for name, _ in self.signals:
            if name not in (known := definition.spec.signals()):
                signals = words.listing([repr(each) for each in known]) or "none"
                raise LoadError(f"--signal: no step waits for {name!r}. This workflow's signals: {signals}.")


def with_options(error: QueuetyError) -> QueuetyError:
    """A refusal to resume, with its fix spelled as the command's options."""
    if isinstance(error, NoSuchStep):
        return QueuetyError(f"{error} Name the step to go on with: --from {shlex.quote(error.instead or 'STEP')}")
    if isinstance(error, FinishedWorkChanged):
        keep = "--keep-finished to keep what has finished, or " if error.can_keep else ""
        return QueuetyError(f"{error.reason} Add {keep}--from {shlex.quote(error.step)} to do it all again.")
    return error


def is_code_file(file: str) -> bool:
    """Only a name that says so is run as Python. Any other file is data, whatever is in it."""
    return split_name(file)[0].suffix.lower() in (".py", ".pyw", ".ipynb")


def split_name(file: str) -> tuple[Path, str | None]:
    path, _, name = file.rpartition(":")
    return (
        (Path(path), name or None) if path.lower().endswith(".py") and not Path(file).exists() else (Path(file), None)
    )
