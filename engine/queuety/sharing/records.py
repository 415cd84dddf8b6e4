"""The frames, events, branches and specs of a shared copy."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, structs

from queuety import words
from queuety.errors import QueuetyError
from queuety.recording import Recording, SecretSearch
from queuety.recording.origin import SHARED_COPY
from queuety.records import (
    Details,
    Effect,
    Event,
    Failure,
    FrameRecord,
    PartEnded,
    SecretsStored,
    Shared,
    SignalSent,
    StepSpec,
    WorkflowSpec,
)
from queuety.secrets import environment_secrets, labelled_secrets
from queuety.sharing.masking import NumberedSecrets, Tally
from queuety.sharing.values import ValueCopier
from queuety.values import Value

T = TypeVar("T")

# The fields that hold free text, and what a report calls each. Any other string is a name.
_TEXTS = {
    "printed": "printed output",
    "result": "printed output",
    "message": "errors",
    "traceback": "errors",
    "source": "errors",
    "text": "source code",
    "file": "file paths",
}
_OUR_OWN_WORDS = ("kind", "status", "how")
# Digests of the user's code, constants and files, and hidden state, which only going on with the run needs.
_LEFT_OUT: dict[tuple[type, str], Any] = {
    (WorkflowSpec, "uses"): (),
    (WorkflowSpec, "stamp"): "",
    (StepSpec, "work"): (),
    (Details, "hidden"): None,
    (Details, "depends"): None,
    (Details, "imported_code"): None,
    (Details, "files_read"): None,
    (Effect, "stamp"): "",
}


def write_copy(source: Recording, path: Path, drop: Collection[str] = (), allow: Collection[str] = ()) -> Tally:
    """Write the copy to a new file, which appears whole or not at all.

    The values of the keys to `drop` go, and those of the keys to `allow` keep what only looks like a credential.
    """
    if source.origin.engine:
        raise QueuetyError(f"This is an export from {source.origin.engine}, and only a recording can be shared.")
    contents = _Contents(source)
    keys = contents.keys()
    _check_keys(drop, keys, "drop")
    _check_keys(allow, keys, "allow")
    secrets = NumberedSecrets()
    secrets.include(environment_secrets())
    SecretSearch(source, secrets, thorough=True).catch_up()
    for text in contents.texts():
        secrets.add(labelled_secrets(text) - keys)  # `TOKEN_KEY = "api_token"` only names a key.
    copier = _Copier(contents, secrets, keys, drop, allow)
    try:
        copier.write()
        copier.target.move_to(path)
    finally:
        copier.target.close()
    return copier.tally


def _check_keys(named: Collection[str], keys: Collection[str], verb: str) -> None:
    """A misspelt key would leave in the copy what was meant to go, or the other way round."""
    for key in named:
        if key not in keys:
            listed = words.listing([repr(each) for each in sorted(keys)], 20) or "none"
            raise QueuetyError(f"The recording has no key {key!r} to {verb}. Its keys are {listed}.")


class _Contents:
    """What the recording held when the copy was begun. Its run may still be going on."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.order = recording.recorded_order()
        self.branches = recording.branches_outside(0, -1)
        self.children = {branch.id: recording.length(branch.id) for branch in self.branches if branch.id < 0}
        known = {branch.id for branch in self.branches}
        self.events = [
            (branch, number, event)
            for branch, number, event in recording.all_events()
            if branch in known and not isinstance(event, Shared | SecretsStored)
        ]

    def records(self) -> Iterator[FrameRecord]:
        start = 0
        for index, (branch, number) in enumerate(self.order, 1):  # Each stretch of one branch is read in one go.
            if index == len(self.order) or self.order[index][0] != branch:
                yield from self.recording.records(branch, self.order[start][1], number + 1)
                start = index
        for branch, length in self.children.items():
            yield from self.recording.records(branch, self.recording.branch(branch).at + 1, length)

    def texts(self) -> Iterator[str]:
        """The printed output, the errors and the source code."""
        specs = set()
        for each in (*(event for _, _, event in self.events), *self.records()):
            error: Failure | None = getattr(each, "error", None)
            yield from filter(None, [getattr(each, "printed", ""), getattr(each, "result", "")])
            if error:
                yield from (error.message, error.traceback, error.source)
            specs.add(getattr(each, "spec", None))
        for spec in filter(None, specs):
            for _, sources in self.recording.spec(spec).walk():
                yield from (source.text for source in sources)

    def keys(self) -> set[str]:
        keys = {key for record in self.records() for key in record.written}
        keys.update(key for _, _, event in self.events for key in getattr(event, "written", ()))
        return keys


class _Copier:
    def __init__(
        self,
        contents: _Contents,
        secrets: NumberedSecrets,
        keys: Collection[str],
        drop: Collection[str],
        allow: Collection[str],
    ) -> None:
        self.target = Recording()
        self.target.origin = SHARED_COPY
        self.tally = Tally()
        self._contents = contents
        self._source = contents.recording
        self._secrets = secrets
        self._values = ValueCopier(self._source.values, self.target.values, secrets, self.tally, drop, allow)
        self._specs: dict[int, int] = {}  # The copy's documents, by the original's.
        self._prunings: dict[int, int] = {}
        self._event_ids: dict[int, int] = {}
        self._result_keys: dict[str, set[str | None]] = {}  # Of each signal.
        self._own_names = set(keys)  # Of keys, steps and the workflow.
        # In a script, a dropped variable is also an argument of functions, and the tables of a chain are made of it.
        is_script = self._source.spec(self._source.record(0, 0).spec).is_script
        written = (pair for record in contents.records() for pair in record.written.items()) if is_script else ()
        self._dropped_as = {value: key for key, value in written if key in drop and value.can_grow}

    def write(self) -> None:
        target = self.target
        for record in self._contents.records():
            self._spec(record.spec)
        self._event_ids = {event.id: new for new, (_, _, event) in enumerate(self._contents.events, 1)}
        with target.atomic():
            for branch in sorted(self._contents.branches, key=lambda branch: abs(branch.id)):
                target.add_branch(branch.parent, branch.at, self._name(branch.reason), child=branch.id < 0)
            for record in self._contents.records():
                target.append(self._copy(record))
            for branch_id, number, event in self._contents.events:
                target.add_event(branch_id, number, self._event(event))
            target.add_event(0, 0, Shared())

    def _event(self, event: Event) -> Event:
        if isinstance(event, PartEnded) and self._dropped_as:
            key = min(self._dropped_as.values())
            tables = (*event.written.values(), *event.inputs.values())
            self._dropped_as = dict.fromkeys(tables, key) | self._dropped_as
        if not isinstance(event, SignalSent):
            return self._copy(event)
        value = self._values.copy_signal(event.name, event.value, self._result_keys.get(event.name, ()))
        return SignalSent(self._name(event.name), value, event.replaces)

    def _copy(self, thing: T, field: str = "", key: str = "") -> T:
        """Any record, at every depth. So a field that is added to one later is masked too.

        `field` is the name of the field that holds it, and `key` that of the dict's entry that it is in.
        """
        copied: Any = thing
        if isinstance(thing, str):
            copied = self._string(thing, field)
        elif isinstance(thing, Value):
            copied = self._values.copy(self._dropped_as.get(thing, key), thing)
        elif isinstance(thing, dict):
            copied = {self._copy(name): self._copy(member, key=name) for name, member in thing.items()}
        elif isinstance(thing, Struct):
            copied = type(thing)(**self._fields(thing, structs.asdict(thing), key))
        elif isinstance(thing, WorkflowSpec):
            fields = {each.name: getattr(thing, each.name) for each in dataclasses.fields(thing)}
            copied = WorkflowSpec(**self._fields(thing, fields, key))
        elif isinstance(thing, tuple) and hasattr(thing, "_asdict"):
            copied = type(thing)(**self._fields(thing, thing._asdict(), key))
        elif isinstance(thing, list | tuple | frozenset):
            copied = type(thing)(self._copy(item, field, key) for item in thing)
        elif isinstance(thing, int) and not isinstance(thing, bool):
            copied = self._reference(thing, field)
        elif not isinstance(thing, float | bool | None):
            raise TypeError(f"A {type(thing).__name__} in a record cannot be masked.")
        return copied  # type: ignore[no-any-return]

    def _fields(self, owner: object, fields: dict[str, Any], key: str) -> dict[str, Any]:
        copied = {}
        for name, member in fields.items():
            if (type(owner), name) in _LEFT_OUT:
                copied[name] = _LEFT_OUT[type(owner), name]
            else:
                copied[name] = self._copy(member, name, key) if member else member
        return copied

    def _reference(self, number: int, field: str) -> int:
        if field == "spec":
            return self._spec(number)
        if field == "pruning":
            if number not in self._prunings:
                self._prunings[number] = self.target.add_pruning(self._copy(self._source.pruning(number)))
            return self._prunings[number]
        return self._event_ids[number] if field == "signals" else number

    def _spec(self, document: int) -> int:
        if document not in self._specs:
            spec = self._source.spec(document)
            self._own_names.update([spec.name], (path[-1] for path, _ in spec.walk()))
            for signal, keys in spec.signals().items():
                self._result_keys.setdefault(signal, set()).update(keys)
            self._specs[document] = self.target.add_spec(self._copy(spec))
        return self._specs[document]

    def _string(self, text: str, field: str) -> str:
        if field in _OUR_OWN_WORDS:
            return text
        if field not in _TEXTS:
            return self._name(text)
        self.tally.kept_texts.add(_TEXTS[field])
        self._secrets.used = self.tally.masked_texts[_TEXTS[field]]
        return self._secrets.mask(text, labelled=True)

    def _name(self, name: str) -> str:
        self._secrets.used = self.tally.masked_texts["names"]
        return self._secrets.mask(name, is_name=name in self._own_names, labelled=True)
