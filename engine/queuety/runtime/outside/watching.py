"""Watching what a workflow's steps do besides their state, and putting that back when the run goes on elsewhere.

A frame holds only what its step changed. The rest of a module may be secret, and today's top level makes it anyway,
edits included. So each slot's first value is kept in this process alone, from when a step can first reach it.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import reduce
from importlib import import_module
from time import perf_counter
from typing import Any, cast

from queuety.recording import Blobs, Head, Recording
from queuety.records import Details, FrameRecord
from queuety.runtime.outside.dependencies import Dependencies, HeldValues
from queuety.runtime.outside.effects import Watch
from queuety.runtime.outside.hidden_state import LibrarySettings, Slot, is_users, own_slots, words_of
from queuety.runtime.outside.live_values import LiveValues, handles_in, members_of
from queuety.runtime.outside.observations import Findings, Mention
from queuety.runtime.outside.reach import reach_of
from queuety.runtime.outside.restoring import Recorded, put_slot
from queuety.runtime.outside.together import restore_together
from queuety.values import Encoded, Value, is_figure

# A step that has changed nothing in this many passes is looked at only while looking has taken under a tenth of the
# run's time, beyond the seconds that are free.
_QUIET_PASSES = 3
_FREE_SECONDS = 0.05

Place = tuple[int, int]  # A frame's branch and number.


class _Scratch:
    """Stands in for a recording's values, in memory. It can copy what it has just been given to a real one."""

    def __init__(self) -> None:
        self._recording = Recording()
        self.blobs = self._recording.values
        self.equal = self.blobs.equal
        self.latest: dict[Value, Encoded] = {}

    def put(self, encoded: Encoded, previous: Value | None = None) -> Value:
        value = self.blobs.put(encoded, previous)
        self.latest[value] = encoded
        return value


class StepWatcher:
    """Make one for each dispatch, before its first step. `targets` are the handlers of all its steps."""

    def __init__(self, targets: Sequence[Any]) -> None:
        self.handle_uses: dict[str, list[Place]] = {}  # The frames whose steps changed each handle in this process.
        self._held = HeldValues(targets)
        self._scratch = _Scratch()
        self._live = LiveValues(cast(Blobs, self._scratch), lambda: self._modules.values(), lambda _: self._slots())
        self._settings = LibrarySettings()
        self._settings.changes()
        self._modules: dict[str, Any] = {}
        self._imported_by_steps: set[str] = set()
        self._words: set[str] = set()  # Every name in the code of the steps so far.
        self._sharing: set[str] = set()  # The slots that no step names, but that share an object with one.
        self._by_step: dict[object, Dependencies] = {}
        self._first = Recorded()  # Its values are in the scratch recording.
        self._now = Recorded()  # How this process stands, in the run's own recording.
        self._unframed = Details()  # What has changed since the last frame that completed.
        self._quiet: Counter[object] = Counter()
        self._seconds_left = _FREE_SECONDS

    def forget_code(self) -> None:
        """For after a save, since the steps may name other things now."""
        self._by_step.clear()
        self._quiet.clear()

    # Watching

    def dependencies(self, step: object, targets: Sequence[Any], head: Head) -> Dependencies:
        if step not in self._by_step:
            self._by_step[step] = Dependencies(())
            with _sparing_the_step(head):
                found = self._by_step[step] = Dependencies(targets)
                self._follow(found.names, found.modules)
        return self._by_step[step]

    @contextmanager
    def watching(
        self, step: object, targets: Sequence[Any], watch: Watch, head: Head, details: Details
    ) -> Iterator[None]:
        """A step runs inside this. If it does not complete, what it changed is in the next frame's details too."""
        found = self.dependencies(step, targets, head)
        imported = len(sys.modules)
        began = perf_counter()
        has_completed = False
        try:
            yield
            has_completed = True
        finally:
            watch.is_paused = True
            self._seconds_left += (perf_counter() - began) / 10
            if not head.recording.is_forked:
                # An interrupt rolls back whatever is not committed, and a later frame will name these values.
                with _sparing_the_step(head), nullcontext() if has_completed else head.recording.atomic():
                    if len(sys.modules) != imported:
                        found = self._take_in_imports(step, targets)
                    if self._quiet[step] < _QUIET_PASSES or self._seconds_left > 0 or not has_completed:
                        self._look_after(step, found, watch, head)
            _add(details, self._unframed)
            if has_completed:
                self._unframed = Details()

    def _look_after(self, step: object, found: Dependencies, watch: Watch, head: Head) -> None:
        began = perf_counter()
        changed = self._look(found, watch, head)
        _add(self._unframed, changed)
        if self._quiet[step] >= _QUIET_PASSES:
            self._seconds_left -= perf_counter() - began
        self._quiet[step] = -sys.maxsize if changed.hidden or changed.handles else self._quiet[step] + 1

    def _look(self, found: Dependencies, watch: Watch, head: Head) -> Details:
        names = [name for name in self._slots().keys() | self._live.known.keys() if found.can_name(name)]
        mention = Mention(names, (), names, found.names, found.texts)
        findings = self._live.look({}, mention, also=list(self._live.known), within=0.002) if names else Findings()
        watch.add_texts(findings.texts)
        for effect in findings.effects:
            watch.add_effect(effect.kind, effect.what, effect.how)

        changed = Details()
        self._keep_true_changes(findings)
        findings.note_hidden(changed)
        blobs = head.recording.values
        changed.hidden = {
            name: value and blobs.put(self._scratch.latest[value], self._now.values.get(name))
            for name, value in (changed.hidden or {}).items()
        } or None
        self._scratch.latest.clear()
        self._settings.note_changes(blobs, changed)
        self._now.take(changed)
        for name in changed.handles or ():
            self.handle_uses.setdefault(name, []).append((head.branch, head.length))
        return changed

    def _keep_true_changes(self, findings: Findings) -> None:
        """Leave out what was only looked at, and a library's client, which stays alive and may hold a secret."""
        slots = self._slots() if findings.written or findings.handles else {}
        findings.cached = {}
        for name in findings.written.keys() & slots.keys():
            kind = type(slots[name].value)
            if self._live.known[name].has_handles and not (is_users(kind) or kind in (list, dict, set, tuple)):
                del findings.written[name]
        changed = {*findings.written, *findings.deleted}
        groups = findings.together.items()
        findings.together = {name: value for name, value in groups if not changed.isdisjoint(members_of(name))}
        for name in (findings.handles.keys() & slots.keys()) - changed:
            is_used_up = any(isinstance(part, Iterator) or is_figure(part) for part in handles_in(slots[name].value))
            if findings.handles[name].kind == "iterator" and not is_used_up:
                del findings.handles[name]

    def _all_slots(self) -> dict[str, Slot]:
        slots = own_slots(self._modules.values(), globals_of_main=True) | self._held.slots()
        return {name: slot for name, slot in slots.items() if self._held.is_data(slot.value)}

    def _slots(self) -> dict[str, Slot]:
        slots = self._all_slots().items()
        return {name: slot for name, slot in slots if name in self._sharing or self._words.intersection(words_of(name))}

    def _follow(self, words: Iterable[str], modules: dict[str, Any]) -> None:
        """Keep the first value of each slot that these names lead to, and of those that share an object with one."""
        before = self._slots().keys()
        self._words.update(words)
        self._modules |= modules
        new = {name: slot for name, slot in self._slots().items() if name not in before}
        if objects := {identity for slot in new.values() for identity in reach_of(slot.value).objects}:
            for name, slot in self._all_slots().items():
                if name not in before and not objects.isdisjoint(reach_of(slot.value).objects):
                    self._sharing.add(name)
        first = Details()
        names = [name for name in self._slots() if name not in before]
        self._live.look({}, Mention(bound=names)).note_hidden(first)
        self._scratch.latest.clear()
        self._first.take(first)

    def _take_in_imports(self, step: object, targets: Sequence[Any]) -> Dependencies:
        """A module that a step imported was never seen before it, so whatever the step may have changed counts."""
        found = self._by_step[step] = Dependencies(targets)
        new = found.modules.keys() - self._modules.keys()
        self._imported_by_steps |= new
        self._modules |= found.modules
        self._words |= found.names
        changeable = found.names_that_may_change()
        first = Details()
        unseen = self._slots().keys() - self._live.known.keys()
        unchanged = [name for name in unseen if name.partition(":")[0] in new and changeable.isdisjoint(words_of(name))]
        self._live.look({}, Mention(bound=unchanged)).note_hidden(first)
        self._first.take(first)
        return found

    # Restoring

    def restore(self, kept: Sequence[FrameRecord], blobs: Blobs, edited: Collection[str] = ()) -> None:
        """Make the process as these frames left it. A slot whose name is `edited` stays as today's code made it."""
        wanted = Recorded()
        self._unframed = Details()
        for record in kept:
            wanted.take(record.details)
            if record.error:
                _add(self._unframed, record.details)
        self._turn_to(wanted, blobs, edited)

    def repeat(self, frames: Sequence[FrameRecord], blobs: Blobs, details: Details) -> None:
        """Change the process as the step of these frames did, since it is reused and does not run."""
        for record in frames:
            _add(details, Details(hidden=record.details.hidden))
        wanted = Recorded(*(dict(part) for part in vars(self._now).values()))
        wanted.take(details)
        self._turn_to(wanted, blobs, ())

    def _turn_to(self, wanted: Recorded, blobs: Blobs, edited: Collection[str]) -> None:
        now = self._now
        names = {*now.values, *now.group_of, *wanted.values, *wanted.group_of}
        names = {name for name in names if now.source(name) != wanted.source(name) and words_of(name)[-1] not in edited}
        self._follow((word for name in names for word in words_of(name)), _modules_of(names, wanted))
        touched: set[str] = set()
        for name in sorted(name for name in names if wanted.source(name) is None):
            touched |= self._put_back(name, self._first, self._scratch.blobs) if name not in touched else set()
        done: set[str] = set()
        for name in sorted(name for name in names | touched if wanted.source(name)):
            done |= self._put_back(name, wanted, blobs) if name not in done else set()
        self._live.look({}, Mention(bound=[*touched, *done]))
        self._scratch.latest.clear()
        if wanted.settings != now.settings:
            self._settings.restore({name: blobs.load(value, name) for name, value in wanted.settings.items()})
        self._now = wanted

    def _put_back(self, name: str, recorded: Recorded, blobs: Blobs) -> set[str]:
        """Restore a slot, with any that share an object with it. Return their names."""
        slots = self._all_slots()
        source = recorded.source(name)
        if source is None:
            self._remove(name)
            return {name}
        if group := recorded.group(name):
            members = [each for each in members_of(group) if recorded.group(each) == group]
            alive = [part for each in members_of(group) if each in slots for part in handles_in(slots[each].value)]
            loaded = restore_together(blobs.load(source, name), alive)
            new = {each: loaded[each] for each in members}
            new = {each: value for each, value in new.items() if self._can_restore(each, recorded, alive)}
        else:
            new = {name: blobs.load(source, name)} if self._can_restore(name, recorded, ()) else {}
        if not self._fill_in_place(new, slots):
            for each, value in new.items():
                label, _, attribute = each.partition(":")
                if label in self._held.objects:
                    vars(self._held.objects[label])[attribute] = value
                elif each in slots or not label.startswith("<"):
                    put_slot(slots, each, value)
        return {name, *new}

    def _can_restore(self, name: str, recorded: Recorded, alive: Collection[Any]) -> bool:
        """A handle is never restored. An object that holds one is, around the live handle."""
        kind = recorded.kinds.get(name, self._first.kinds.get(name, ""))
        return kind in ("", "view") or (kind == "object" and bool(alive))

    def _fill_in_place(self, new: dict[str, Any], slots: dict[str, Slot]) -> bool:
        """Keep the old object where that is right, since a variable of `main()` may hold it too."""
        if not new or not new.keys() <= slots.keys() & self._live.known.keys():
            return False
        name, value = next(iter(new.items()))
        old = slots[name].value
        is_one_object = all(each is value and slots[other].value is old for other, each in new.items())
        if not is_one_object or type(old) is not type(value) or not self._live.known[name].group <= new.keys():
            return False
        if isinstance(old, list):
            old[:] = value
        elif type(old) in (dict, set):
            old.clear()
            old.update(value)
        elif type(old).__base__ is object and is_users(type(old)) and hasattr(old, "__dict__"):
            object.__setattr__(old, "__dict__", vars(value))
        else:
            return False
        return True

    def _remove(self, name: str) -> None:
        """Take away a slot that a later step added."""
        label, _, path = name.partition(":")
        if label in self._held.objects:
            vars(self._held.objects[label]).pop(path, None)
        elif label in self._imported_by_steps:  # It is imported afresh when it is next asked for.
            sys.modules.pop(label, None)
            self._modules.pop(label, None)
            self._by_step.clear()
        elif label in self._modules:
            *owners, attribute = path.split(".")
            with suppress(AttributeError):
                delattr(reduce(getattr, owners, self._modules[label]), attribute)


@contextmanager
def _sparing_the_step(head: Head) -> Iterator[None]:
    """Looking at the user's objects runs their code, and another thread may change them. Neither may fail a step."""
    try:
        yield
    except Exception as error:
        if head.recording.failed_with(error):
            raise
        print(f"queuety: Going back may not undo what this step changes outside the state: {error!r}", file=sys.stderr)


def _modules_of(slots: Iterable[str], recorded: Recorded) -> dict[str, Any]:
    """The modules of these slots, which are imported if a step had done so."""
    modules = {}
    for label in {name.partition(":")[0] for name in slots if recorded.source(name) and not name.startswith("<")}:
        with suppress(ImportError):
            modules[label] = import_module(label)
    return modules


def _add(details: Details, more: Details) -> None:
    if more.hidden:
        details.hidden = (details.hidden or {}) | more.hidden
    if more.handles:
        details.handles = (details.handles or {}) | more.handles
