"""Bringing a script to a recorded frame: it runs from its top, and skips the statements whose work is restored.

A statement that the plan runs again is first given the variables that it reads, as they then were.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from types import FrameType
from typing import Any

from queuety.errors import ValueGone
from queuety.records import FrameRecord
from queuety.runtime import (
    Findings,
    Known,
    Recorded,
    Rerun,
    handles_in,
    is_slot,
    members_of,
    put_slot,
    restore_together,
    words_of,
)
from queuety.scripts.changes import ScriptChanges
from queuety.scripts.levels import set_locals
from queuety.scripts.process import Process
from queuety.scripts.rerunning import rank_after
from queuety.scripts.statements import Statement
from queuety.values import Value

_ABSENT: Any = object()


class Replay:
    """`alive` has the old object of each name in the plan's `alive`."""

    def __init__(self, process: Process, changes: ScriptChanges, rerun: Rerun, alive: Mapping[str, Any]) -> None:
        self._process = process
        self._changes = changes
        self._rerun = rerun
        self._alive = dict(alive)
        self._blobs = changes.timeline.recording.values
        self._kept = changes.records[: rerun.at + 1]
        self._affected = changes.affected[rerun.at]
        self._rank = rank_after(changes, rerun.at)
        steps = [(statement, record) for record in self._kept if (statement := changes.statement_of(record))]
        self._frames = {statement.rank: record for statement, record in steps if not statement.is_definition}
        self._definitions_left = sum(each.is_definition and each.rank == self._rank for each, _ in steps)

        # The recorded state, which moves on as statements are passed.
        self._passed = 0
        self._recorded = Recorded()
        self._values = self._recorded.values
        self._loaded: dict[str, Value] = {}
        self._locals: set[str] = set()  # The names of the variables of `main()`, once that has begun.

    def is_over_at(self, statement: Statement) -> bool:
        if statement.rank == self._rank and statement.is_definition and self._definitions_left:
            self._definitions_left -= 1
            return False
        return statement.rank >= self._rank

    def way_of(self, statement: Statement) -> bool | None:
        """Which way a kept `if` went. It is None for any other statement, and for one that runs again."""
        record = None if statement.is_definition else self._frames.get(statement.rank)
        if record is None or not statement.is_test or self._runs(record):
            return None
        old = self._changes.script_of(record).block
        following = old.statements[old.spec.indexes[record.next]] if record.next else None
        header = self._changes.statement_of(record)
        return following is not None and any(outer is header and arm == "if" for outer, arm in following.enclosing())

    def prepare(self, statement: Statement, main: FrameType | None) -> bool:
        """Restore what a kept statement reads, if it is to run. `main` is the frame of `main()`, inside that."""
        record = None if statement.is_definition else self._frames.get(statement.rank)
        if not statement.is_definition and (record is None or not self._runs(record)):
            if record:
                self._pass(record.number)
            return False
        names = self._changes.project.reached_by(statement.names)
        if record:
            self._pass(record.number - 1)
            names |= {*record.reads.found, *record.written}
        if statement is self._changes.script.main_call:  # A global that `main()` hides is restored before it is hidden.
            self._locals = self._changes.script.main_locals
            names |= self._locals
        slots = [name for name in self._values if is_slot(name) and not names.isdisjoint(words_of(name))]
        self._restore([*names, *slots], main, hides=statement is not self._changes.script.main_call)
        if record:
            self._pass(record.number)
        return True

    def finish(self, main: FrameType | None, but: Collection[str]) -> list[str]:
        """Restore all the rest. Return the names that the recording has otherwise, since an edit has changed them."""
        self._pass(self._rerun.at)
        known = self._process.live.known
        self._restore([name for name in (*self._values, *known) if name not in but], main, hides=True)
        self._alive = {}
        followed = (name for name in known if not known[name].kind and name not in self._process.live.ignored)
        return [name for name in followed if not self._is_in_place(name) or self._is_regrouped(name)]

    def _runs(self, record: FrameRecord) -> bool:
        return record.number in self._rerun.again or record.number in self._rerun.set_up

    def _pass(self, number: int) -> None:
        for record in self._kept[self._passed : number + 1]:
            details = record.details
            self._recorded.take(details)
            for name in record.deleted:
                self._values.pop(name, None)
            self._values |= (details.cached or {}) | record.written
            for name in (*record.written, *record.deleted) if record.is_edit else ():
                self._recorded.group_of.pop(name, None)
                self._recorded.kinds.pop(name, None)
        self._passed = max(self._passed, number + 1)

    # Restoring

    def _restore(self, names: Iterable[str], main: FrameType | None, *, hides: bool) -> None:
        """With `hides`, a name that `main()` has is its variable. After `main()`, such a name is left alone."""
        known = self._process.live.known
        new: dict[str, Any] = {}
        for name in names:
            if name in new or not self._is_restorable(name) or (hides and name in self._locals and not main):
                continue
            if name not in self._values:
                if name in known and not is_slot(name) and name not in self._affected:
                    new[name] = _ABSENT
            elif group := self._recorded.group(name):
                new |= self._load_group(group)
            elif name in self._alive:
                new[name] = self._alive[name]
            elif not self._is_in_place(name):
                new[name] = self._load(self._values[name], name)
        self._put(new, main, hides=hides)
        self._process.settings.restore(
            {name: self._load(value, name) for name, value in self._recorded.settings.items()}
        )

    def _load(self, value: Value, name: str) -> Any:
        try:
            return self._blobs.load(value, name)
        except ValueGone as error:  # The script must not run on without it.
            raise SystemExit(f"queuety: The script cannot go on. {error}") from None

    def _is_restorable(self, name: str) -> bool:
        """A handle is made by its own steps, and what an edited definition gives must stand."""
        if self._recorded.kinds.get(name, "") not in ("", "view"):
            return name in self._alive
        if self._recorded.kinds.get(name) == "view" and any(
            each.purpose == name for each in self._rerun.again.values()
        ):
            return False
        words = words_of(name) if is_slot(name) else [name]
        return not (name in self._process.live.known and self._affected.keys() & words)

    def _is_in_place(self, name: str) -> bool:
        known = self._process.live.known.get(name)
        return known is not None and name in self._values and self._blobs.equal(known.value, self._values[name])

    def _is_regrouped(self, name: str) -> bool:
        group = self._recorded.group_of.get(name, "")
        return group in self._recorded.together and any(
            self._recorded.group_of.get(other) != group for other in members_of(group)
        )

    def _load_group(self, group: str) -> dict[str, Any]:
        known = self._process.live.known
        names = [
            name
            for name in members_of(group)
            if self._recorded.group_of.get(name) == group and self._is_restorable(name)
        ]
        is_same_group = all(name in known and known[name].together == group for name in names)
        # A value's description does not show all that may differ, such as a function's closure.
        is_shown_whole = all(known[name].is_exact or self._recorded.kinds.get(name) for name in names if name in known)
        is_loaded = is_shown_whole or self._loaded.get(group) == self._recorded.together[group]
        if is_same_group and is_loaded and all(map(self._is_in_place, names)):
            return {}
        alive = [part for name in members_of(group) if name in self._alive for part in handles_in(self._alive[name])]
        self._loaded[group] = self._recorded.together[group]
        restored = restore_together(self._load(self._recorded.together[group], names[0]), alive)
        return {name: restored[name] for name in names}

    def _put(self, new: dict[str, Any], main: FrameType | None, *, hides: bool) -> None:
        live = self._process.live
        slots = self._process.slots() if any(map(is_slot, new)) else {}
        local = {}
        for name, value in new.items():
            if is_slot(name):
                put_slot(slots, name, value)
            elif hides and name in self._locals:
                local[name] = value
            elif value is _ABSENT:
                self._process.variables.pop(name, None)
            else:
                self._process.variables[name] = value

            if value is _ABSENT or (name in local and not main):
                if name in live.known:
                    live.forget(name, Findings())
                continue
            live.ignored.discard(name)
            known = live.known[name] = Known.of(value, self._values[name])
            known.kind = self._recorded.kinds.get(name, "")
            known.has_handles = name in self._alive
            known.is_exact = not self._blobs.has_descriptions(known.value)
            if group := self._recorded.group(name):
                known.together = group
                known.group = frozenset(members_of(group))
        if main and local:
            set_locals(main, {name: value for name, value in local.items() if value is not _ABSENT})
