"""One line of frames that is being recorded: the script's own, or those inside a loop or a function."""

from __future__ import annotations

import ast
import ctypes
import gc
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter
from types import FrameType
from typing import Any

from queuety import values
from queuety.recording import Head
from queuety.records import NO_READS, STATEMENT, ChildFrames, Details, Failure, FrameRecord, PartEnded, Reads
from queuety.runtime import Findings, Known, LiveValues, Mention, Printed, is_slot, is_table
from queuety.scripts.instrumenting import Call
from queuety.scripts.statements import Block, Statement
from queuety.values import Value

_NAMES_THAT_KEEP_LOCALS = frozenset({"locals", "vars", "exec", "eval"})


@dataclass
class Step:
    """The statement that is running, and what has been seen of it."""

    statement: Statement
    began: float
    details: Details = field(default_factory=Details)
    findings: Findings = field(default_factory=Findings)
    printed: Printed = field(default_factory=Printed)
    child: Head | None = None
    has_been_seen: bool = False
    tables: dict[Call, Value] = field(default_factory=dict)
    last_table: Known | None = None  # The result of the latest call, if that was a table.
    last_call_ended: float = 0.0
    freed: Sequence[str] = ()  # The dead variables that were freed after it.
    missed: Sequence[str] = ()  # The freed variables that it then needed.


class Level:
    """`frame` is Python's frame in which the block's statements run."""

    def __init__(self, block: Block, head: Head, live: LiveValues, frame: FrameType | None) -> None:
        self.block = block
        self.head = head
        self.live = live
        self.frame = frame
        self.step: Step | None = None
        self._spec = head.recording.add_spec(block.spec)

    @property
    def is_loop(self) -> bool:
        return not isinstance(self.block.node, ast.Module | ast.FunctionDef | ast.AsyncFunctionDef)

    def begin(self, statement: Statement, now: float) -> Step:
        self.step = Step(statement, now, last_call_ended=now)
        if statement.is_definition:
            self.live.ignored |= statement.names.bound
        else:
            self.live.ignored -= statement.names.bound
        return self.step

    def look(self, variables: Mapping[str, Any], mention: Mention, **options: Any) -> Findings:
        """Add to the step what has changed."""
        assert self.step
        ready = self.step.last_table if self.step.statement.only_names_a_call else None
        with _silently():
            found = self.live.look(variables, mention, ready=ready, **options)
        self.step.last_table = None
        self.step.has_been_seen = True
        self.step.findings.add(found)
        return found

    def add_result(self, call: Call, value: Any, outer: LiveValues, now: float) -> None:
        """Record a call's result as a part of the step, if it is a table, or the empty list that a table became."""
        step = self.step
        assert step
        inputs = self._tables_into(call, outer)
        if not (is_table(value) or inputs):
            return
        began = perf_counter()
        with _silently():
            observed = values.observe(value)
        seconds = perf_counter() - began
        stored = self.head.recording.values.put(observed.encoded, next(iter(inputs.values()), None))
        if observed.is_exact:
            step.last_table = Known.of(value, stored)
            step.last_table.seconds = seconds
        step.tables[call] = stored
        index = step.details.parts or 0
        step.details.parts = index + 1
        duration = round(now - step.last_call_ended, 6)
        started = round(step.last_call_ended - step.began, 6)
        step.last_call_ended = now
        written = {"table": stored}
        name = step.statement.name
        part = PartEnded(name, index, call.label, written, NO_READS, duration, "", None, started=started, inputs=inputs)
        self.head.add_event(part)

    def _tables_into(self, call: Call, outer: LiveValues) -> dict[str, Value]:
        """The tables that went into a call, through calls such as `groupby` that give none."""
        assert self.step
        tables: dict[str, Value] = {}
        for source in call.inputs:
            if isinstance(source, Call):
                table = self.step.tables.get(source)
                tables |= {source.label: table} if table else self._tables_into(source, outer)
            elif (known := self.live.known.get(source) or outer.known.get(source)) and known.is_table:
                tables[source] = known.value
        return tables

    def write(self, following: Statement | None, now: float, error: Failure | None = None) -> FrameRecord:
        """End the step with its frame."""
        step = self.step
        assert step
        self.step = None
        found = step.findings
        details = step.details
        live_keys = self.head.state.live_keys
        written = {name: value for name, value in found.written.items() if not is_slot(name)}
        details.deleted = sorted(name for name in found.deleted if name in live_keys) or ()
        details.in_place = sorted(found.in_place & written.keys()) or ()
        details.cached = {name: value for name, value in found.cached.items() if name in live_keys} or None
        found.note_hidden(details)
        if step.child:
            details.child = ChildFrames(step.child.branch, step.child.length)
        statement = step.statement
        pruned = sorted(name for name in step.freed if name in live_keys or name in written)
        return self.head.write(
            STATEMENT,
            statement.index,
            statement.name,
            next=statement.name if error else following.name if following else None,
            details=details,
            written=written,
            plan=self.head.state.plan(written, pruned=pruned, deleted=details.deleted, cached=details.cached),
            counts=error is None,
            differing=details.in_place,
            spec=self._spec,
            reads=Reads(sorted(name for name in found.read if name in live_keys), step.missed),
            duration=round(max(0.0, now - step.began), 6),
            printed=step.printed.text(),
            error=error,
        )


def set_locals(frame: FrameType, new: Mapping[str, Any]) -> None:
    frame.f_locals.update(new)
    if sys.version_info < (3, 13):  # `f_locals` is only a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


@contextmanager
def _silently() -> Iterator[None]:
    """Storing an object calls its `__getstate__`, which may print."""
    was_collecting = gc.isenabled()
    gc.disable()  # What the `__del__` of some garbage prints must not be silenced with it.
    try:
        with Printed(apart=True, is_quiet=True):
            yield
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def locals_of(frame: FrameType) -> Iterator[dict[str, Any]]:
    """A function's variables. Before 3.13 Python keeps the dict that it makes for us, which would keep them alive."""
    snapshot = frame.f_locals
    yield dict(snapshot)
    is_ours_alone = _NAMES_THAT_KEEP_LOCALS.isdisjoint(frame.f_code.co_names)
    if type(snapshot) is dict and snapshot is not frame.f_globals and is_ours_alone:
        snapshot.clear()
