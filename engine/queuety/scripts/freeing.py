"""A script's dead variables: finding them in a recording, and freeing them under `--prune auto`.

A variable is dead once the last statement that names it has passed. Libraries can reach a variable in other ways, so
the rule is cautious. A name that appears in any string, function, lambda or generator is never dead, and nor is any
name in a script that uses `eval`, `exec`, `globals`, `locals` or `vars`. Only tables and arrays are freed, because
freeing another object can have an effect, as it has for a temporary folder.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

from queuety.pruning import RunState
from queuety.recording import Life, Timeline
from queuety.runtime import TOGETHER, Findings, is_table, members_of
from queuety.scripts.levels import Level, locals_of
from queuety.scripts.names import FunctionNode, names_in
from queuety.scripts.statements import Script, Statement

_LARGE_BYTES = 1_000_000
_READS_VARIABLES = ("duckdb", "_duckdb", "pandas", "polars")  # These look for a name among their caller's variables.


class LastUse(NamedTuple):
    """The last step in which a variable can be used, and the line after which `del` could stand."""

    step: int
    line: int


def last_uses(script: Script) -> dict[str, LastUse]:
    """The last use of each name that the rule does not keep alive."""
    everything = names_in([script.tree], with_bodies=True)
    if everything.is_open:
        return {}
    uses: dict[str, LastUse] = {}
    for statement in script.block.statements:
        # What the header of an `if` or a `with` names can be deleted only after the whole block.
        headers = [outer for outer, arm in statement.enclosing() if arm in ("if", "else", "with", "case")]
        for user in [statement, *headers]:
            use = LastUse(statement.index, user.nodes[-1].end_lineno or user.end_line)
            uses |= dict.fromkeys(user.names.loaded | user.names.bound, use)
    alive = {word for text in everything.strings for word in re.findall(r"\w+", text)}
    alive.update(_names_used_at_any_time(script))
    return {name: use for name, use in uses.items() if name not in alive}


def _names_used_at_any_time(script: Script) -> Iterator[str]:
    """The names in code that does not run, or does not finish, as the steps go by."""
    for node in ast.walk(script.tree):
        if isinstance(node, FunctionNode | ast.Lambda | ast.GeneratorExp):
            names = names_in([node], with_bodies=True)
            yield from (names.loaded | names.bound) - (script.main_locals if node is script.main else set())
        elif isinstance(node, ast.ExceptHandler) and node.type:
            yield from names_in([node.type]).loaded
    if script.main_call:
        yield from script.main_call.names.loaded


class Freeing:
    """Frees the variables of one run as they die, if its setting is "auto". `variables` are the script's globals."""

    def __init__(self, script: Script, root: Level, variables: dict[str, Any]) -> None:
        self._script = script
        self._root = root
        self._variables = variables
        pruning = root.head.state.pruning
        uses = last_uses(script) if pruning.auto else {}
        self._last_steps = {name: use.step for name, use in uses.items() if name not in pruning.keep}
        self._locals_to_delete: set[str] = set()
        self._pending = sorted(self._last_steps, key=self._last_steps.__getitem__, reverse=True)

    def dead_locals(self, statement: Statement) -> list[str]:
        """The variables of `main()` that its code may have to delete before this statement."""
        if not self._last_steps or statement.block is not self._script.block:
            return []
        if not any(arm == "call" for _, arm in statement.enclosing()):
            return []
        names = self._script.main_locals & self._last_steps.keys()
        return sorted(name for name in names if self._last_steps[name] < statement.index)

    def take_local(self, name: str) -> bool:
        """Whether `main()` is to delete this variable now. It is told so only once."""
        is_due = name in self._locals_to_delete
        self._locals_to_delete.discard(name)
        return is_due

    def still_dead(self, following: Statement) -> set[str]:
        """The freed variables that a re-run need not restore. An edit may have given the others a further use."""
        pruned = self._root.head.state.pruned_keys
        return {name for name in pruned if self._last_steps.get(name, following.index) < following.index}

    def free_before(self, following: Statement, main: FrameType | None) -> list[str]:
        """Free what has died, and return those names. `main` is the frame of `main()`, inside that."""
        freed = []
        while self._pending and self._last_steps[self._pending[-1]] < following.index:
            name = self._pending.pop()
            if self._free(name, main if name in self._script.main_locals else None):
                freed.append(name)
        return freed

    def _free(self, name: str, main: FrameType | None) -> bool:
        live = self._root.live
        known = live.known.get(name)
        if known is None or known.kind or known.together:  # Another variable shares it, so it would stay anyway.
            return False
        if main is None:
            if not _is_table_or_array(self._variables.get(name)):
                return False
            del self._variables[name]
        else:
            with locals_of(main) as local:
                if not _is_table_or_array(local.get(name)):
                    return False
            self._locals_to_delete.add(name)
            live.ignored.add(name)
        live.forget(name, Findings())
        return True


def _is_table_or_array(value: object) -> bool:
    kind = type(value)
    return (kind is not list and is_table(value)) or (kind.__module__, kind.__name__) == ("numpy", "ndarray")


def freed_names_in(error: BaseException, state: RunState) -> list[str]:
    """The freed variables that an error seems to be about, as when SQL from a file names a table."""
    is_about_a_name = isinstance(error, NameError) or type(error).__module__.partition(".")[0] in _READS_VARIABLES
    if not (is_about_a_name and state.pruned_keys):
        return []
    return sorted(state.pruned_keys.keys() & re.findall(r"\w+", str(error).partition("\n")[0]))


class DeadVariable(NamedTuple):
    """A large variable that was held after its last use. `saving` is what deleting it alone takes off the peak."""

    name: str
    size: int
    line: int
    saving: int


@dataclass(frozen=True)
class DeadVariables:
    """The peaks are of the state: as it was, and with each of these variables deleted after its last use."""

    variables: list[DeadVariable]
    peak_bytes: int
    lowest_peak_bytes: int

    def as_dict(self) -> dict[str, Any]:
        return {**vars(self), "variables": [variable._asdict() for variable in self.variables]}


def dead_variables(timeline: Timeline) -> DeadVariables:
    """What `del` would have done for a recorded script. No code runs."""
    lifetimes = timeline.whole_lifetimes()
    spec = timeline.recording.spec(timeline[-1].spec)
    script = Script(spec.sources[0].file, spec.sources[-1].text)
    uses = last_uses(script)
    held = [0] * len(timeline)  # While each step ran, so with what was freed just after it.
    following: list[int] = []  # The step that came after each frame. It is -1 if that is not in today's script.
    shared: set[str] = set()
    for record in timeline.records():
        freed = (lifetimes.life_at(name, record.number) for name in record.pruned)
        held[record.number] = record.size + sum(life.weight for life in freed if life)
        following.append(script.block.spec.indexes.get(record.next or "", -1))
        groups = (members_of(name) for name in record.details.hidden or () if name.startswith(TOGETHER))
        shared.update(name for group in groups if len(group) > 1 for name in group)

    found = []
    lowest = held
    for name, use in sorted(uses.items(), key=lambda each: (each[1], each[0])):
        life = lifetimes.last_life(name, len(timeline))
        if life is None or life.weight < _LARGE_BYTES or name in shared:
            continue
        if frames := _frames_held_dead(life, use, following):
            saving = max(held) - max(_without(held, life, frames))
            found.append(DeadVariable(name, life.weight, use.line, saving))
            lowest = _without(lowest, life, frames)
    return DeadVariables(found, max(held), max(lowest))


def _frames_held_dead(life: Life, use: LastUse, following: list[int]) -> range:
    stop = min([len(following), life.stop, *(frame + 1 for frame in life.gaps()[:1])])
    died = next((number for number in range(life.start, stop) if following[number] > use.step), stop)
    return range(died + 1, stop)


def _without(sizes: list[int], life: Life, frames: Collection[int]) -> list[int]:
    return [size - life.weight if number in frames else size for number, size in enumerate(sizes)]
