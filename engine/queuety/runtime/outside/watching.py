"""Watching what a workflow's steps do besides their state, and putting that back when the run goes on elsewhere.

A frame holds only what its step changed. The rest of a module may be secret, and today's top level makes it anyway,
edits included. So each slot's first value is kept in this process alone, from when a step can first reach it.
After each step, the slots that it names are looked at, but for those that `put_off_looks` lets wait.
"""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import reduce
from importlib import import_module
from time import perf_counter, thread_time
from types import ModuleType
from typing import Any, cast

from queuety.recording import Blobs, Head, Recording
from queuety.records import Details, FrameRecord, Handle, StepPath, Use
from queuety.runtime.outside.dependencies import Dependencies
from queuety.runtime.outside.effects import STANDARD_INPUT, Watch, is_input_piped, stamp_of
from queuety.runtime.outside.followed_slots import FollowedSlots
from queuety.runtime.outside.hidden_state import LibrarySettings, Slot, is_users, words_of
from queuety.runtime.outside.live_values import LiveValues, handles_in, members_of
from queuety.runtime.outside.observations import Findings, Mention
from queuety.runtime.outside.put_off_looks import PutOffLooks
from queuety.runtime.outside.restoring import Recorded, put_slot
from queuety.runtime.outside.together import restore_together
from queuety.values import Encoded, Value, is_figure

_UNNAMED_SECONDS = 0.002  # A slot that takes longer to look at is looked at only after a step that names it.

IMPORTED = "import:"  # With a module's name, the handle of one that a step imported and that its code does not name.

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

    def __init__(self, targets: Sequence[Any], uses: Sequence[Use]) -> None:
        self._indexed_files = {(tuple(step), use.file) for use in uses for step in use.steps}
        self.handle_uses: dict[str, list[Place]] = {}  # The frames whose steps changed each handle in this process.
        self.stands_after: Place | None = None  # The frame whose step was the last thing to change this process.
        self.files_in_memory: dict[str, str] = {}  # Those that a cache or a module holds, with their stamps then.
        self._slots = FollowedSlots(targets)
        self._in_view: dict[str, Slot] = {}  # The slots of the look under way.
        self._scratch = _Scratch()
        self._live = LiveValues(cast(Blobs, self._scratch), self._slots.modules.values, lambda _: self._in_view)
        self._settings = LibrarySettings()
        self._settings.changes()
        self._is_piped = is_input_piped()
        self._imported_by_steps: set[str] = set()
        self._by_step: dict[object, Dependencies] = {}
        self._first = Recorded()  # Its values are in the scratch recording.
        self._now = Recorded()  # How this process stands, in the run's own recording.
        self._unframed = Details()  # What has changed since the last frame that completed.
        self._put_off = PutOffLooks(self._live.known)
        self._with_effects: set[Dependencies] = set()  # Those of the steps that have had an outside effect.

    def forget_code(self) -> None:
        """For after a save, since the steps may name other things now."""
        self._by_step.clear()

    # Watching

    def dependencies(self, step: object, targets: Sequence[Any], head: Head) -> Dependencies:
        if step not in self._by_step:
            self._by_step[step] = Dependencies(())
            with _sparing_the_step(head):
                found = self._by_step[step] = Dependencies(targets, self._slots.held)
                self._keep_first_values(self._slots.follow(found.names, found.modules))
        return self._by_step[step]

    @contextmanager
    def watching(
        self,
        step: object,
        path: StepPath,
        targets: Sequence[Any],
        watch: Watch,
        heads: Sequence[Head],
        details: Details,
    ) -> Iterator[None]:
        """A step runs inside this. If it does not complete, what it changed is in the next frame's details too.

        `heads` has that of the step's workflow, and then those of the workflows around it.
        """
        head = heads[0]
        found = self.dependencies(step, targets, head)
        imported = len(sys.modules)
        began = perf_counter()
        has_completed = False
        try:
            yield
            has_completed = True
        finally:
            watch.is_paused = True
            self.stands_after = (head.branch, head.length) if has_completed and len(heads) == 1 else None
            self.files_in_memory |= watch.kept_in_memory
            self._put_off.note_step(perf_counter() - began)
            if not head.recording.is_forked:
                # An interrupt rolls back whatever is not committed, and a later frame will name these values.
                with _sparing_the_step(head), nullcontext() if has_completed else head.recording.atomic():
                    if len(sys.modules) != imported:
                        found = self._take_in_imports(step, targets)
                        self._note_unnamed_modules(path, list(sys.modules.values())[imported:], watch, head)
                    self._look_after(found, watch, heads, is_whole=not has_completed)
            _add(details, self._unframed)
            if has_completed:
                self._unframed = Details()

    def catch_up(self, head: Head) -> None:
        """Make the looks that were put off. Call this when the run stops."""
        if self._put_off.is_behind and not head.recording.is_forked:
            with _sparing_the_step(head), head.recording.atomic():
                self._look_after(Dependencies(()), Watch(), [head], is_whole=True)
        self._put_off.note_stop()

    def _look_after(self, found: Dependencies, watch: Watch, heads: Sequence[Head], *, is_whole: bool) -> None:
        began = thread_time()
        put_off = self._put_off
        named = self._slots.of_step(found)
        can_repeat = heads[0].recording.keeps_history and not (watch.has_effects or found in self._with_effects)
        is_whole = is_whole or put_off.is_whole_look_due(can_repeat=can_repeat)
        if not is_whole:
            put_off.put_off(named, heads, can_repeat=can_repeat)
        names = named | put_off.names if is_whole else named - put_off.names
        findings = self._look(names, found, also=self._slots.everything() if is_whole else ())

        watch.add_texts(findings.texts)
        for effect in findings.effects:
            watch.add_effect(effect.kind, effect.what, effect.how)
            self._with_effects.add(found)
        if self._is_piped and (found.reads_standard_input or watch.has_read(STANDARD_INPUT)):
            findings.handles[STANDARD_INPUT] = Handle("iterator", is_new=not found.reads_standard_input)
        changed = self._record(findings, heads[0])

        known = self._live.known
        in_use = {name for name in names & known.keys() if known[name].has_handles} if findings.effects else set()
        put_off.note_look(names | self._live.partners(names), changed | in_use)
        if is_whole:
            on_time = (named | self._live.partners(named)) - put_off.names
            put_off.note_whole_look(thread_time() - began, found_late_change=not changed <= on_time)

    def _look(self, names: set[str], found: Dependencies, also: Collection[str] = ()) -> Findings:
        if not (names or also):
            return Findings()
        with self._viewing({*names, *also}) as slots:
            present = [name for name in names if name in slots or name in self._live.known]
            others = [name for name in also if name in slots or name in self._live.known]
            mention = Mention(present, (), present, found.names, found.texts)
            findings = self._live.look({}, mention, also=others, within=_UNNAMED_SECONDS)
            self._keep_true_changes(findings, slots)
        return findings

    @contextmanager
    def _viewing(self, names: set[str]) -> Iterator[dict[str, Slot]]:
        """Let the live values see these slots, and those that share an object with one."""
        self._in_view = self._slots.get(names | self._live.partners(names))
        try:
            yield self._in_view
        finally:
            self._in_view = {}

    def _record(self, findings: Findings, head: Head) -> set[str]:
        """Store what a look has found, for the next frame. Return the names of the slots that changed."""
        changed = Details()
        findings.note_hidden(changed)
        blobs = head.recording.values
        changed.hidden = {
            name: value and blobs.put(self._scratch.latest[value], self._now.values.get(name))
            for name, value in (changed.hidden or {}).items()
        } or None
        self._scratch.latest.clear()
        self._settings.note_changes(blobs, changed)
        self._now.take(changed)
        _add(self._unframed, changed)
        for name in changed.handles or ():
            self.handle_uses.setdefault(name, []).append((head.branch, head.length))
        return {*findings.written, *findings.deleted, *findings.handles} & self._slots.names

    def _keep_true_changes(self, findings: Findings, slots: dict[str, Slot]) -> None:
        """Leave out what was only looked at, and a library's client, which stays alive and may hold a secret."""
        findings.cached = {}
        for name in findings.written.keys() & slots.keys():
            kind = type(slots[name].value)
            if self._live.known[name].has_handles and not (is_users(kind) or kind in (list, dict, set, tuple)):
                del findings.written[name]
        changed = {*findings.written, *findings.deleted}
        groups = findings.together.items()
        findings.together = {name: value for name, value in groups if not changed.isdisjoint(members_of(name))}
        for name in (findings.handles.keys() & slots.keys()) - changed:
            if findings.handles[name].kind == "iterator" and not any(map(_is_used_up, handles_in(slots[name].value))):
                del findings.handles[name]

    def _take_as_they_are(self, names: set[str]) -> Details:
        """Store these slots' values, as those that the next look compares with."""
        details = Details()
        if names:
            with self._viewing(names):
                self._live.look({}, Mention(bound=names)).note_hidden(details)
            self._scratch.latest.clear()
        return details

    def _keep_first_values(self, names: set[str]) -> None:
        self._first.take(self._take_as_they_are(names))

    def _take_in_imports(self, step: object, targets: Sequence[Any]) -> Dependencies:
        """A module that a step imported was never seen before it, so whatever the step may have changed counts."""
        found = self._by_step[step] = Dependencies(targets, self._slots.held)
        new = found.modules.keys() - self._slots.modules.keys()
        self._imported_by_steps |= new
        unseen = self._slots.follow(found.names, found.modules)
        changeable = found.names_that_may_change() if new else set()
        self._keep_first_values(
            {name for name in unseen if name.partition(":")[0] in new and changeable.isdisjoint(words_of(name))}
        )
        return found

    def _note_unnamed_modules(self, path: StepPath, modules: Iterable[Any], watch: Watch, head: Head) -> None:
        """The index does not see a plug-in, or a module that is imported for what it registers. Each is an input."""
        for module in modules:
            file = vars(module).get("__file__") if type(module) is ModuleType else None
            if isinstance(file, str) and is_users(module) and (path, file) not in self._indexed_files:
                watch.add_read({file: stamp_of(file)})
                name = IMPORTED + module.__name__
                _add(self._unframed, Details(handles={name: Handle("code", is_new=True)}))
                self.handle_uses.setdefault(name, []).append((head.branch, head.length))

    # Restoring

    def restore(self, kept: Sequence[FrameRecord], blobs: Blobs, edited: Collection[str] = ()) -> None:
        """Make the process as these frames left it. A slot that is `edited` stays as today's code made it."""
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
        self.stands_after = None
        names = {*now.values, *now.group_of, *wanted.values, *wanted.group_of}
        names = {name for name in names if now.source(name) != wanted.source(name) and name not in edited}
        words = (word for name in names for word in words_of(name))
        self._keep_first_values(self._slots.follow(words, _modules_of(names, wanted)))
        for name in wanted.kinds:
            if name.startswith(IMPORTED):
                with suppress(ImportError):  # The step that needs it will say so.
                    import_module(name.removeprefix(IMPORTED))
        touched: set[str] = set()
        for name in sorted(name for name in names if wanted.source(name) is None):
            touched |= self._put_back(name, self._first, self._scratch.blobs) if name not in touched else set()
        done: set[str] = set()
        for name in sorted(name for name in names | touched if wanted.source(name)):
            done |= self._put_back(name, wanted, blobs) if name not in done else set()
        self._slots.add(touched | done)
        self._take_as_they_are(touched | done)
        if wanted.settings != now.settings:
            self._settings.restore({name: blobs.load(value, name) for name, value in wanted.settings.items()})
        self._now = wanted

    def _put_back(self, name: str, recorded: Recorded, blobs: Blobs) -> set[str]:
        """Restore a slot, with any that share an object with it. Return their names."""
        slots = self._slots.get({name, *members_of(recorded.group(name))})
        source = recorded.source(name)
        if source is None:
            self._remove(name)
            return {name}
        if group := recorded.group(name):
            members = [each for each in members_of(group) if recorded.group(each) == group]
            alive = [part for each in members_of(group) if each in slots for part in handles_in(slots[each].value)]
            loaded = restore_together(blobs.load(source, name), alive)
            new = {each: loaded[each] for each in members}
            new = {
                each: value for each, value in new.items() if self._kind_of(each, recorded) in ("", "view", "object")
            }
        else:
            new = {name: blobs.load(source, name)} if self._kind_of(name, recorded) in ("", "view") else {}
        if not self._fill_in_place(new, slots):
            for each, value in new.items():
                label, _, attribute = each.partition(":")
                if label in self._slots.held.objects:
                    vars(self._slots.held.objects[label])[attribute] = value
                elif each in slots or not label.startswith("<"):
                    put_slot(slots, each, value)
        return {name, *new}

    def _kind_of(self, name: str, recorded: Recorded) -> str:
        """A handle is never restored. An "object" that holds one is, around the live handle or None."""
        return recorded.kinds.get(name, self._first.kinds.get(name, ""))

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
        if label in self._slots.held.objects:
            vars(self._slots.held.objects[label]).pop(path, None)
        elif label in self._imported_by_steps:  # It is imported afresh when it is next asked for.
            sys.modules.pop(label, None)
            self._slots.forget_module(label)
            self._by_step.clear()
        elif label in self._slots.modules:
            *owners, attribute = path.split(".")
            with suppress(AttributeError):
                delattr(reduce(getattr, owners, self._slots.modules[label]), attribute)


@contextmanager
def _sparing_the_step(head: Head) -> Iterator[None]:
    """Looking at the user's objects runs their code, and another thread may change them. Neither may fail a step."""
    try:
        yield
    except Exception as error:
        if head.recording.failed_with(error):
            raise
        print(f"queuety: Going back may not undo what this step changes outside the state: {error!r}", file=sys.stderr)


def _is_used_up(handle: Any) -> bool:
    """Whether using a handle leaves something in it. A CSV writer leaves its rows in a file that is still open."""
    return isinstance(handle, Iterator) or is_figure(handle) or hasattr(type(handle), "writerow")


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
