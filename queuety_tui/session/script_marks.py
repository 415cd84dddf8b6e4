"""Today's script against the statements that made each frame."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from difflib import unified_diff
from functools import lru_cache
from pathlib import Path

from queuety import QueuetyError, words
from queuety.recording import Timeline
from queuety.records import Source
from queuety.scripts import Script, ScriptChanges, Stale, read_script
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.session.code_changes import Changes, Differences
from queuety_tui.session.notices import Notice

_read_script = lru_cache(maxsize=1)(read_script)  # The marks are worked out at every step, and the file seldom changes.


class ScriptMarks(Changes):
    """The marks of a script. Its source is shown as it was recorded, so that each frame keeps its line."""

    _marked: object = None  # What the marks were last worked out for.
    _stale: Mapping[int, Stale] = {}
    _script: Script | None = None
    _news_of_script: Notice | None = None

    def causes(self, number: int, step: str) -> list[str] | None:
        levels = self._navigation.levels
        stale = self._stale.get(levels[1].within if self._within() else number)
        if self._within() or (stale is None and number > levels[0].last):
            return [] if step in self.changed_steps else None
        return None if stale is None else [stale.reason.removesuffix(" changed")]

    def today(self, source: Source) -> Source | None:
        return source

    def differences(self, spec_id: int) -> Differences:
        return Differences()

    def edits_since(self, source: Source) -> list[str]:
        """How today's script differs from a recorded one, as the lines of a unified diff."""
        if self._script is None or source.file != self._script.file or source.line != 1:
            return []
        lines = list(unified_diff(source.text.splitlines(), self._script.shown.splitlines(), n=0, lineterm=""))[2:]
        return [re.sub(r"^@@ \S+ \+(\d+).*", r"Edited since, at today's line \1:", line) for line in lines]

    def _mark_steps(self) -> Notice | None:
        timeline = self._navigation.root.timeline
        wanted = (timeline, len(timeline), self._navigation.level)
        is_current = self._inputs_of is timeline and (wanted == self._marked or not self._program.is_idle)
        if not is_current:
            self._inputs_of = timeline
            self._marked = wanted
            self._news_of_script = self._mark_statements(timeline)
        return self._news_of_script

    def _mark_statements(self, timeline: Timeline) -> Notice | None:
        launch = self._program.launch
        file = os.path.abspath(launch.file)
        if file not in self.files:
            return None
        try:
            script = self._script = _read_script(Path(file), self._last_valid[file])
        except (SyntaxError, QueuetyError):  # The worker says why, when it is asked to run.
            return None
        changes = ScriptChanges(timeline, script, launch.arguments)
        self._stale = {each.number: each for each in changes.stale if each.number < len(timeline)}
        names = {timeline[number].name for number, each in self._stale.items() if each.is_own}
        last = changes.script_of(timeline[-1])
        todays = {each.syntax for each in changes.steps}
        edited = {each.name for each in last.block.statements if not each.is_definition and each.syntax not in todays}
        self.changed_steps = frozenset(() if self._within() else names | edited)
        self.redefined = not changes.is_same_code(last)
        self.first_stale = None
        if self._stale:
            first = min(self._stale.values())
            place = _place(changes, first.number)
            self.first_stale = (first.number, place)
            what = words.listing(_what_changed(changes, list(self._stale.values())), 3)
            if what.startswith(("line ", "the ")):  # Any other name is the user's, and keeps its case.
                what = what[0].upper() + what[1:]
            said = "{} changed. {} re-runs from {} (#{}), on a new branch."
            return Notice(Phrase(said, what, Action.RERUN_CHANGED, place, first.number), "warning")
        if self.redefined:
            return Notice(Phrase("{} changed. The next line uses the new code.", launch.title), "warning")
        return None


def _place(changes: ScriptChanges, number: int) -> str:
    statement = changes.statement_of(changes.records[number])
    return f"line {statement.line if statement else 1}"


def _what_changed(changes: ScriptChanges, stale: list[Stale]) -> list[str]:
    """Each line, definition and file that has changed. A frame's own reason names only one of those that it uses."""
    found = []
    for each in stale:
        what = each.reason.removesuffix(" changed") if each.is_own else "the code at that line"
        found.append(what.replace("that line", _place(changes, each.number)))
    affected = changes.affected[stale[0].number]
    found += [name for name, cause in affected.items() if name == cause and name.isidentifier()]
    return list(dict.fromkeys(found))
