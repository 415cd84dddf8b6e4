"""Planning how a script goes on from a recorded frame, so that the result is what `python` would give.

The frames up to some point are kept, and their variables are restored. Definitions and set-up calls run again, quietly.
A handle, such as a generator or a connection, cannot be restored. It is kept alive if the process still has it as it
then was, and otherwise the steps that made and changed it run again first. Where that is not enough, the point
moves back.
"""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from queuety.errors import QueuetyError
from queuety.recording import Timeline
from queuety.records import ChildBegan, Effect, FrameRecord, Handle
from queuety.runtime import (
    CURRENT_FIGURE,
    DRAWS,
    ENVIRONMENT,
    MISSING,
    QUICK_SECONDS,
    TOGETHER,
    Remade,
    Repeated,
    Rerun,
    is_slot,
    members_of,
    words_of,
)
from queuety.scripts.changes import ScriptChanges
from queuety.scripts.definitions import is_dynamic
from queuety.scripts.statements import Statement

_CAN_STAY_ALIVE = ("connection", "transaction", "session", "cursor", "object", "folder")


class _GoBack(Exception):
    def __init__(self, number: int, reason: str) -> None:
        self.number = number  # The frame that must run again.
        self.reason = reason


def plan_rerun(changes: ScriptChanges, at: int | None = None, standing: Timeline | None = None) -> Rerun:
    """Plan to go on after frame `at` or the last, or from the first change if that comes earlier.

    `standing` is the branch at whose end the process that will do it stands, if it has run the script.
    """
    records = changes.records
    asked = len(records) - 1 if at is None else at
    reason = ""
    if changes.stale and changes.stale[0].number <= asked:
        asked = changes.stale[0].number - 1
        reason = changes.stale[0].reason
    while records[asked].error:
        asked -= 1
    has_ended = asked == len(records) - 1 and records[asked].next is None
    if has_ended and changes.first_changed(changes.script_of(records[asked])) >= len(changes.steps):
        return Rerun(asked, asked, has_nothing_to_run=True)

    rerun = Rerun(asked, asked, reason)
    while True:
        try:
            return _Planner(changes, rerun, standing).plan()
        except _GoBack as back:
            if any(record.is_edit for record in records[back.number : asked + 1]):
                line = _line_of(changes, records[back.number])
                raise QueuetyError(
                    f"The script cannot go on from that edit: {back.reason}. Make the edit before line {line}."
                ) from None
            rerun = Rerun(back.number - 1, asked, back.reason)


def rank_after(changes: ScriptChanges, at: int) -> int:
    """The rank of the first statement that can follow a frame."""
    statements = map(changes.statement_of, reversed(changes.records[: at + 1]))
    return next((each.rank + 1 for each in statements if each and not each.is_definition), 0)


def _line_of(changes: ScriptChanges, record: FrameRecord) -> int:
    """Where a frame's statement stands today, or where it stood if it or one before it has changed."""
    statement = changes.statement_of(record)
    if statement and not statement.is_definition and statement.rank < len(changes.steps):
        todays = changes.steps[statement.rank]
        return todays.line if todays.syntax == statement.syntax else statement.line
    return statement.line if statement else 0


class _Planner:
    """The plan for one point. Raises `_GoBack` if the script cannot go on there."""

    def __init__(self, changes: ScriptChanges, rerun: Rerun, standing: Timeline | None) -> None:
        self._changes = changes
        self._rerun = rerun
        self._standing = standing
        self._kept = changes.records[: rerun.at + 1]
        self._rank = rank_after(changes, rerun.at)
        self._remaining = [each for each in changes.script.block.statements if each.rank >= self._rank]
        self._statements = {record.number: each for record in self._kept if (each := changes.statement_of(record))}
        self._frames = {each.rank: number for number, each in self._statements.items() if not each.is_definition}
        self._histories: dict[str, list[tuple[int, Handle]]] = {}
        self._hidden: dict[str, object] = {}
        for record in self._kept:
            self._hidden |= record.details.hidden or {}
            for name in (*record.written, *record.deleted) if record.is_edit else ():
                self._histories.pop(name, None)
            for name, handle in (record.details.handles or {}).items():
                self._histories.setdefault(name, []).append((record.number, handle))

    def plan(self) -> Rerun:
        rerun = self._rerun
        self._check_last_steps()
        rerun.keeps_modules = self._keeps_modules()
        rerun.alive = self._alive(but=set())
        self._choose_steps()
        remade: set[str] = set()
        while touched := rerun.alive & self._handles_of(rerun.again):  # A step that runs again needs them afresh.
            remade |= touched
            rerun.keeps_modules = rerun.keeps_modules and not any(map(is_slot, touched))
            rerun.alive = self._alive(but=remade)
            rerun.again = {}
            rerun.set_up = set()
            self._choose_steps()
        self._list_effects()
        return rerun

    def _handles_of(self, numbers: Iterable[int]) -> set[str]:
        return {name for number in numbers for name in self._kept[number].details.handles or ()}

    def _choose_steps(self) -> None:
        self._enter_blocks()
        for number, statement in self._statements.items():
            record = self._kept[number]
            is_main_call = statement is self._changes.script_of(record).main_call
            if statement.is_definition or statement.always_runs or is_main_call or self._is_set_up(record, statement):
                self._run(number, "")
        for name in self._histories:
            if user := self._first_user(name):
                self._make(name, self._rerun.at, user)
        self._rewrite_files()

    def _list_effects(self) -> None:
        rerun = self._rerun
        repeated = {number: self._kept[number] for number in sorted(rerun.again) if not self._only_connects(number)}
        # After an edit these are the parent's frames, whose own numbers do not count the edit.
        repeated.update(enumerate(self._changes.after(rerun.at), rerun.at + 1))
        for number, record in repeated.items():
            line = _line_of(self._changes, record)
            rerun.effects += [Repeated(number, line, effect) for effect in record.details.effects]
        following = self._changes.steps[self._rank : self._rank + 1] or self._remaining
        rerun.line = following[0].line if following else 0

    # Where the script can go on

    def _check_last_steps(self) -> None:
        """A skipped statement cannot return or raise, so one that did must run."""
        for number, statement in self._statements.items():
            if isinstance(statement.nodes[0], ast.Return):
                raise _GoBack(number, f"line {statement.line} returns from {self._changes.script.main_name}")
        if self._statements and self._kept[last := max(self._statements)].details.raised:
            raise _GoBack(last, f"line {self._statements[last].line} raised {self._kept[last].details.raised}")

    def _enter_blocks(self) -> None:
        """Have the blocks around the next statement entered again."""
        for outer, arm in self._remaining[0].enclosing() if self._remaining else ():
            first = self._first_frame_of(outer)
            if first is None:
                continue
            if arm == "with" and self._binds_only_handles(first):
                self._run(first, ", ".join(sorted(outer.names.bound)))
            elif arm in ("with", "case"):
                raise _GoBack(first, f"the block at line {outer.line} must begin again")
            elif arm in ("handler", "no error") and any(each.details.raised for each in self._kept[first:]):
                raise _GoBack(first, f"the try block at line {outer.line} must begin again")

    def _first_frame_of(self, statement: Statement) -> int | None:
        """The kept frame of a statement, or of the definitions that stand where it does."""
        if not statement.is_definition:
            return self._frames.get(statement.rank)
        definitions = [(number, each) for number, each in self._statements.items() if each.is_definition]
        return max((number for number, each in definitions if each.rank == statement.rank), default=None)

    def _binds_only_handles(self, number: int) -> bool:
        node = self._statements[number].nodes[0]
        targets = [getattr(item.optional_vars, "id", "") for item in getattr(node, "items", ())]
        return all(target in (self._kept[number].details.handles or ()) for target in targets)

    # What runs again

    def _is_set_up(self, record: FrameRecord, statement: Statement) -> bool:
        details = record.details
        if details.effects or record.duration > QUICK_SECONDS:
            return ENVIRONMENT in (details.hidden or ()) and statement.loop is None
        if ENVIRONMENT in (details.hidden or ()):
            return True
        only_holds = all(handle.kind == "object" for handle in (details.handles or {}).values())
        changes_slots = any(map(is_slot, details.hidden or ()))
        return statement.is_set_up and only_holds and not (record.written or details.child or changes_slots)

    def _run(self, number: int, purpose: str) -> None:
        """Have a kept frame's statement run again, with all that it needs."""
        rerun = self._rerun
        if number in rerun.again or number in rerun.set_up:
            return
        statement = self._statements[number]
        record = self._kept[number]
        if purpose:
            rerun.again[number] = Remade(_line_of(self._changes, record), purpose, record.duration)
        else:
            rerun.set_up.add(number)
        for outer, arm in statement.enclosing():
            first = self._first_frame_of(outer) or number
            raisers = [each.number for each in self._kept[first:number] if each.details.raised]
            for needed in [first] if arm in ("with", "case") else raisers if arm == "handler" else []:
                self._run(needed, purpose or "a definition")
        for name in [*record.reads.found, *(name for name in record.details.handles or () if is_slot(name))]:
            self._make(name, number - 1, statement)

    def _make(self, name: str, at: int, user: Statement) -> None:
        """Have a handle made as it stood after that frame. `user` is the statement that will use it next."""
        history = [(number, handle) for number, handle in self._histories.get(name, ()) if number <= at]
        if not history or not history[-1][1].kind or name in self._rerun.alive:
            return
        birth = max((place for place, (_, handle) in enumerate(history) if handle.is_new), default=0)
        (born, _), *uses = history[birth:]
        kind = history[-1][1].kind
        shown = name.rpartition(":")[2]
        if kind == "folder":
            raise _GoBack(born, f"the temporary folder {shown} is gone")
        if kind == "view" and not self._writes_into(born):
            return
        if kind == "cursor":
            queries = [place for place, (number, _) in enumerate(uses) if _executes(self._statements[number])]
            uses = [] if _executes(user) else uses[max(queries, default=0) :]
        if kind in ("connection", "transaction", "closed"):
            uses = list(_uncommitted(uses))
        for number in [born, *(number for number, _ in uses)]:
            self._run(number, shown)
        for source in self._kept[born].reads.found:  # A cursor or a query needs its database as that now stands.
            if self._born_at(source, at) < born:
                self._make(source, at, user)

    def _born_at(self, name: str, at: int) -> int:
        births = (number for number, handle in self._histories.get(name, ()) if handle.is_new and number <= at)
        return max(births, default=at)

    def _writes_into(self, born: int) -> bool:
        """Whether a later statement writes into a view, or into the table that it was taken from."""
        names = {*self._kept[born].written, *self._kept[born].reads.found}
        return any(not names.isdisjoint(each.names.assigned_into) for each in self._remaining)

    def _only_connects(self, number: int) -> bool:
        handles = (self._kept[number].details.handles or {}).values()
        return bool(handles) and all(handle.is_new and handle.kind == "connection" for handle in handles)

    @cached_property
    def _reached(self) -> list[set[str]]:
        return [self._changes.project.reached_by(each.names) for each in self._remaining]

    def _first_user(self, name: str) -> Statement | None:
        """The first remaining statement that may use what a name holds now."""
        pairs = list(zip(self._remaining, self._reached, strict=True))
        if name == CURRENT_FIGURE:
            drawing = [pair for pair in pairs if any(map(DRAWS.fullmatch, pair[1]))]
            is_seen = any(not reached.isdisjoint(("savefig", "show")) for _, reached in drawing)
            return drawing[0][0] if is_seen and drawing[0][1].isdisjoint(("figure", "subplots")) else None
        if self._histories[name][-1][1].kind == "code" and not self._statements[self._histories[name][-1][0]].loop:
            return self._statements[self._histories[name][-1][0]]  # A restored value may need it.
        spellings = {*words_of(name), name.partition(":")[0]} if is_slot(name) else {name}
        for statement, reached in pairs:
            if is_dynamic(statement.names) or (spellings & reached and name not in statement.names.targets):
                return statement
            if name in statement.names.bound and statement.is_unconditional and not statement.loop:
                return None
        return None

    def _rewrite_files(self) -> None:
        """A file or a database that the kept frames made from its start is made again, if it has changed since."""
        writers: dict[str, list[tuple[int, Effect]]] = {}
        for record in self._kept:
            for effect in record.details.effects:
                if effect.kind in ("file", "database") and (effect.how != "used" or record.details.handles):
                    writers.setdefault(effect.what, []).append((record.number, effect))
        before = None
        while before != len(self._rerun.again):  # Running one file's writers may begin another afresh.
            before = len(self._rerun.again)
            for what, writes in writers.items():
                starts = [place for place, (_, effect) in enumerate(writes) if effect.how == "replaced"]
                if starts and self._needs_rewriting(what, writes):
                    for number, _ in writes[starts[0 if writes[-1][1].kind == "database" else -1] :]:
                        self._run(number, os.path.basename(what))

    def _needs_rewriting(self, what: str, writes: list[tuple[int, Effect]]) -> bool:
        if any(number in self._rerun.again and effect.how != "used" for number, effect in writes):
            return True
        later = self._later_uses(what)
        is_missing = writes[-1][1].stamp not in ("", MISSING) and not os.path.exists(what)
        return later[:1] != ["replaced"] and (is_missing or any(use != "used" for use in later))

    def _later_uses(self, what: str) -> list[str]:
        uses = []
        for record in [*self._changes.after(self._rerun.at), *(self._since or ())]:
            uses += ["used"] * (what in (record.details.files_read or ()))
            uses += [effect.how for effect in record.details.effects if effect.what == what]
        return uses

    # What the process still has

    @cached_property
    def _since(self) -> list[FrameRecord] | None:
        """The frames by which the process differs from the kept ones. None means that there is no telling."""
        standing = self._standing
        if standing is None or standing.events_at_end(ChildBegan):
            return None
        theirs = list(standing.records())
        pairs = zip(theirs, self._kept, strict=False)
        shared = sum(one.branch == other.branch for one, other in pairs)
        return [*theirs[shared:], *self._kept[shared:]]

    def _keeps_modules(self) -> bool:
        if self._since is None or self._standing is None or not self._changes.has_todays_modules(self._standing):
            return False
        for details in (record.details for record in self._since):
            slots = [name for name in details.hidden or () if name not in self._hidden]
            slots += details.handles or ()
            files = self._files_of_modules()
            if details.imported_code or any(is_slot(name) and name.partition(":")[0] in files for name in slots):
                return False
        return True

    def _files_of_modules(self) -> set[str]:
        """The names of the user's modules that have slots."""
        names = (name.partition(":")[0] for name in self._hidden if is_slot(name) and not name.startswith(TOGETHER))
        return set(names) - {"__main__", "pyplot", "duckdb"}

    def _alive(self, but: set[str]) -> set[str]:
        if self._since is None:
            return set()
        alive = {name for name in self._histories if self._stands_as_it_did(name, self._since)} - but
        for together, value in self._hidden.items():
            if value and together.startswith(TOGETHER):
                handles = [name for name in members_of(together) if self._histories.get(name, _NONE)[-1][1].kind]
                alive -= set() if alive.issuperset(handles) else set(handles)
        return alive

    def _stands_as_it_did(self, name: str, since: list[FrameRecord]) -> bool:
        history = self._histories[name]
        kind = history[-1][1].kind
        later = [handle for each in since if (handle := (each.details.handles or {}).get(name))]
        if name.partition(":")[0] in self._files_of_modules():
            return self._rerun.keeps_modules
        births = [number for number, handle in history if handle.is_new]
        if kind not in _CAN_STAY_ALIVE or not births or any(handle.is_new for handle in later):
            return False
        born = self._statements[births[-1]]
        if name.startswith("__main__:") or isinstance(born.nodes[0], ast.With | ast.AsyncWith) or self._is_gone(name):
            return False
        if kind == "cursor" and later:
            user = self._first_user(name)
            return user is None or _executes(user)
        return not later or (kind == "connection" and later[-1].kind == kind)

    def _is_gone(self, name: str) -> bool:
        """Whether it is a variable of `main()`, and the process is no longer inside that."""
        assert self._standing
        last = self._standing[-1]
        script = self._changes.script_of(last)
        if name not in script.main_locals:
            return False
        following = script.block.statements[script.block.spec.indexes[last.next]] if last.next else None
        return bool(last.error) or following is None or "call" not in [arm for _, arm in following.enclosing()]


_NONE = [(0, Handle("", is_new=True))]


def _executes(statement: Statement) -> bool:
    return any(name.startswith("execute") for name in statement.names.attributes)


def _uncommitted(uses: list[tuple[int, Handle]]) -> Iterator[tuple[int, Handle]]:
    """The uses of a connection that left something in it: settings, and writes that were not committed since."""
    pending: list[tuple[int, Handle]] = []
    for use in uses:
        if use[1].kind == "transaction":
            pending.append(use)
        elif pending:
            pending = []
        else:
            yield use
    yield from pending
