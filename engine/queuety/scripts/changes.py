"""Which of a recorded script's frames today's files would not give again."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from queuety.recording import Timeline
from queuety.records import FrameRecord
from queuety.runtime import changed_inputs, had_other_arguments
from queuety.scripts.definitions import TOP_LEVEL, Outline, Project, changed_names, is_dynamic, mentioned
from queuety.scripts.names import FunctionNode, names_in
from queuety.scripts.statements import Script, Statement


@lru_cache(maxsize=4)
def _old_script(kind: Callable[[str, str, str], Script], file: str, text: str, shown: str) -> Script:
    return kind(file, text, shown)


class Stale(NamedTuple):
    number: int
    reason: str
    is_own: bool  # Whether the step's own code or input has changed, and not only that of a step before it.


class ScriptChanges:
    """Each frame is judged by the code that made it, which a re-run may have changed since the frames before.

    A standard input that `is_piped` cannot be compared with the old one, so it counts as changed.
    """

    def __init__(self, timeline: Timeline, script: Script, arguments: Sequence[str], *, is_piped: bool = False) -> None:
        self._is_piped = is_piped
        self.timeline = timeline
        self.script = script
        self.records = list(timeline.records())
        self.steps = [each for each in script.block.statements if not each.is_definition]  # Today's, by rank.
        self.arguments = arguments
        self.has_other_arguments = had_other_arguments(self.records[0], arguments)
        self._outline = Outline.of_script(script)
        self._scripts: dict[int, Script] = {}

        files = {file for record in self.records for file in record.details.imported_code or ()}
        self._modules = {file: _outline_of(file) for file in files}
        self._digests = {file: outline.digests for file, outline in self._modules.items()}
        self.project = Project([self._outline, *self._modules.values()])
        self.affected: list[dict[str, str]] = []  # For each frame, the names whose code has changed since.
        self.stale = self._find_stale()

    def statement_of(self, record: FrameRecord) -> Statement | None:
        """The statement that made a frame, as it then was."""
        return None if record.index is None else self.script_of(record).block.statements[record.index]

    def script_of(self, record: FrameRecord) -> Script:
        if record.spec not in self._scripts:
            sources = self.timeline.recording.spec(record.spec).sources
            text, shown = sources[-1].text, sources[0].text
            is_todays = (text, shown) == (self.script.text, self.script.shown)
            kind: type = type(self.script)
            self._scripts[record.spec] = self.script if is_todays else _old_script(kind, sources[0].file, text, shown)
        return self._scripts[record.spec]

    def after(self, at: int) -> list[FrameRecord]:
        """The frames that have followed that one. For a fork in which no step has run, those are its parent's."""
        recording = self.timeline.recording
        later = self.records[at + 1 :]
        fork = recording.branch(self.timeline.branch)
        while fork.parent is not None and not any(each.is_step for each in self.records[fork.at + 1 :]):
            if followed := list(recording.records(fork.parent, fork.at + 1, recording.length(fork.parent))):
                return later + followed
            fork = recording.branch(fork.parent)
        return later

    def is_same_code(self, old: Script) -> bool:
        """Whether only comments and layout differ from a script that has made the last frame."""
        return not self.affected[-1] and self.first_changed(old) > len(self.steps)

    def has_todays_modules(self, timeline: Timeline) -> bool:
        """Whether the process that has run a branch to its end has the user's modules as they are now."""
        imported: dict[str, dict[str, str]] = {}
        for record in timeline.records():
            imported |= record.details.imported_code or {}
        return all(self._digests.get(file) == digests for file, digests in imported.items())

    def first_changed(self, old: Script) -> int:
        """The rank of the first statement that differs. If there is none, it is one that neither has."""
        steps = [each for each in old.block.statements if not each.is_definition]
        pairs = zip(steps, self.steps, strict=False)
        same = (rank for rank, (before, now) in enumerate(pairs) if before is not now and before.syntax != now.syntax)
        return next(same, min(len(steps), len(self.steps)) + (len(steps) == len(self.steps)))

    def _find_stale(self) -> list[Stale]:
        stale: list[Stale] = []
        todays_syntax = {each.syntax for each in self.steps}
        self.timeline.index_to(len(self.records))
        inputs = changed_inputs(self.timeline) | ({0: "the arguments changed"} if self.has_other_arguments else {})
        changed_in: dict[str, set[str]] = {}
        affected: dict[str, str] = {}
        spec = None
        first = 0
        for record in self.records:
            if record.spec != spec:
                old = self.script_of(record)
                first = self.first_changed(old)
                changed_in[""] = changed_names(Outline.of_script(old).digests, self._outline.digests)
            for file, digests in (record.details.imported_code or {}).items():
                changed_in[file] = changed_names(digests, self._digests[file])
            if record.spec != spec or record.details.imported_code:
                spec = record.spec
                affected = self.project.affected_by(set().union(*changed_in.values()))
            self.affected.append(affected)

            statement = self.statement_of(record)
            reason = inputs.get(record.number) or self._changed_code(record, statement)
            if self._is_piped and statement and self._reads_standard_input(record, statement):
                reason = "it reads the standard input, which is piped in anew"
            may_be_edited = statement is not None and not statement.is_definition and statement.rank >= first
            if statement and may_be_edited and statement.syntax not in todays_syntax:
                reason = "that line changed"
            if reason:
                stale.append(Stale(max(1, record.number), reason, is_own=True))
            elif statement and statement.rank >= first + statement.is_definition and not stale:
                stale.append(Stale(record.number, "the code changed there", is_own=False))
        return stale

    def _reads_standard_input(self, record: FrameRecord, statement: Statement) -> bool:
        only_leads_on = statement.is_definition or statement is self.script_of(record).main_call
        return not only_leads_on and "stdin" in self.project.reached_by(statement.names)

    def _changed_code(self, record: FrameRecord, statement: Statement | None) -> str:
        affected = self.affected[record.number]
        if statement is None or not affected:
            return ""
        if TOP_LEVEL in affected and (statement.is_definition or record.details.imported_code):
            return "what is imported changed"
        if statement.is_definition:
            return ""
        # Only the statement's own `names` know what a notebook's magic mentions.
        functions = [node for part in statement.parts for node in ast.walk(part) if isinstance(node, FunctionNode)]
        own, inside = statement.names, names_in(functions, with_bodies=True)
        causes = [affected[name] for name in sorted(mentioned(own) | mentioned(inside)) if name in affected]
        causes += [min(affected.values())] * (is_dynamic(own) or is_dynamic(inside))
        return f"{causes[0]} changed" if causes else ""


def _outline_of(file: str) -> Outline:
    try:
        return Outline.of_module(file, Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):  # Importing it again will say what is wrong.
        return Outline({TOP_LEVEL: ["unreadable"]})
