"""The levels that a script is in the midst of, from its own statements to the innermost loop or function.

Each level has a step under way. Ending a step looks at the variables and writes its frame.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import PurePath
from time import perf_counter
from types import FrameType, TracebackType
from typing import Any

from queuety.recording import Head
from queuety.records import ChildBegan, Failure, Pruning
from queuety.runtime import (
    SLOW_SECONDS,
    Findings,
    LiveValues,
    Mention,
    Printed,
    Watch,
    capturing_everywhere,
    describe_error,
    is_definition,
    is_users_file,
)
from queuety.scripts.freeing import Freeing, freed_names_in
from queuety.scripts.levels import Level, Step, locals_of
from queuety.scripts.process import Process
from queuety.scripts.statements import Block, Script, Statement

_QUICK_SECONDS = 0.002  # Inside a loop or a function, a value this quick is looked at after every statement.


class Host:
    """What a recorder asks of its surroundings. These answers run the script to its end."""

    @property
    def is_stepping(self) -> bool:
        """Whether the user will look at the next frame."""
        return False

    @property
    def is_entering(self) -> bool:
        """Whether they have asked to go inside the next step."""
        return False

    @property
    def wants_some(self) -> bool:
        """Whether `wants` can be true."""
        return False

    def wants(self, block: Block) -> bool:
        """Whether to record this loop or function however often it has been, as for a breakpoint inside it."""
        return False

    def frame_written(self, head: Head, depth: int) -> None:
        """The script waits until this returns. It may raise `Rewind`, or `SystemExit`."""

    def statement_begins(self, frame: FrameType) -> None:
        """A statement that will have a frame of its own is about to run in this Python frame."""

    def abandons(self, error: BaseException) -> bool:
        """Whether the step that this error has ended is left with no frame, as if it had not run."""
        return False

    def hearing(self, printed: Printed) -> AbstractContextManager[object]:
        """While the script runs inside this, what it prints, on any thread, goes to `printed` too."""
        return capturing_everywhere(printed)

    def settle_output(self) -> None:
        """Have all that the script has printed reach the recorder's `Printed`."""


class Stack:
    def __init__(self, process: Process, script: Script, head: Head, host: Host) -> None:
        self.root = Level(script.block, head, process.live, None)
        self.levels = [self.root]
        self.frame: FrameType | None = None  # The innermost level's. It is None while nothing is to be recorded.
        self.printed = Printed(apart=True)
        self.watch = Watch()  # Of the script's own step that is under way.
        self.freeing = Freeing(script, self.root, process.variables)
        self._process = process
        self._script = script
        self._host = host
        self._own_seconds = 0.0
        self._work_began = 0.0
        self._outside_main: FrameType | None = None
        self._main_locals: dict[str, Any] = {}  # What they were when an error left `main()`.
        self._raisers: list[tuple[int, Statement]] = []  # The errors that the script's own steps raised, by id.

    @contextmanager
    def variables(self) -> Iterator[Mapping[str, Any]]:
        """The script's variables, with those of `main()` while that runs."""
        if self._outside_main and self.root.frame:
            with locals_of(self.root.frame) as local:
                yield self._process.variables | local
        else:
            yield self._process.variables | self._main_locals if self._main_locals else self._process.variables

    @property
    def now(self) -> float:
        """The time on a clock that runs only while the script does."""
        return self._work_began - self._own_seconds

    @property
    def top(self) -> Level:
        return self.levels[-1]

    @property
    def main_frame(self) -> FrameType | None:
        return self._process.main_frame

    def holds(self, frame: FrameType) -> bool:
        return frame is self._outside_main or any(frame is level.frame for level in self.levels)

    def release(self) -> None:
        """Let go of the script's frames, which hold its variables."""
        self._outside_main = self._process.main_frame = None
        self._main_locals = {}
        for level in self.levels:
            level.frame = None

    @contextmanager
    def off_the_clock(self) -> Iterator[None]:
        """What is done inside is no part of any step's time, and has no outside effect of the script's."""
        self._work_began = perf_counter()
        self.watch.is_paused = True
        try:
            yield
        finally:
            self.watch.is_paused = self.frame is None
            self._own_seconds += perf_counter() - self._work_began

    # Steps

    def begin_step(self, level: Level, statement: Statement) -> Step:
        self._hear()
        if level is self.root:
            self.watch = Watch()
            self.watch.is_paused = True
            self.watch.begin()
        return level.begin(statement, self.now)

    def end_step(self, level: Level, following: Statement | None, error: Failure | None = None) -> None:
        assert level.step
        if not level.step.has_been_seen or level is self.root:
            self.look(level, everything=following is None)
        self._hear()
        if level is self.root:
            self._process.note_outside(level.step.details, level.step.statement)
            self.watch.end(level.step.details)
            if following and not error:
                level.step.freed = self.freeing.free_before(following, level.frame if self._outside_main else None)
        level.write(following, self.now, error)

    def drop_step(self) -> None:
        """End a step of the script's own that has its frame already."""
        if step := self.root.step:
            self.look(self.root)
            self.watch.end(step.details)
            self._hear()
            self.root.step = None

    def look(self, level: Level, *, everything: bool = False) -> None:
        assert level.step
        statement = level.step.statement
        mention = Mention() if level.step.has_been_seen else statement.names.mention
        if level is not self.root:
            assert level.frame
            is_script_level = level.frame in (self.root.frame, self._outside_main)
            with self.variables() if is_script_level else locals_of(level.frame) as variables:
                loop = level.block.statements[-1].names
                also = list(loop.loaded | loop.bound if level.is_loop else variables)
                level.look(variables, mention, also=also, within=_QUICK_SECONDS)
            return

        with self.variables() as variables:
            slots = self._process.after_imports(statement, variables)
            everything = everything or (statement.names.is_open and statement.names.has_call)
            is_thorough = everything or self._host.is_stepping
            also = [*variables, *level.live.known, *slots] if is_thorough else slots
            found = level.look(variables, mention, also=also, within=math.inf if everything else SLOW_SECONDS)
            is_only_naming = all(issubclass(type(variables.get(name)), str | PurePath) for name in mention.bound)
        if statement.names.mutated and statement.names.has_call and not (mention.bound and is_only_naming):
            self.watch.add_texts(found.texts)
            self.watch.add_names(found.names)
        if not found.names.isdisjoint(("environ", "getenv")):
            self.watch.add_environment(found.texts)
        for effect in found.effects:
            self.watch.add_effect(effect.kind, effect.what, effect.how)

    def look_without(self, header: Statement) -> None:
        """After `continue`, the loop's variable has its next value before the step can be looked at."""
        level = self.top
        if level.step and not level.step.has_been_seen:
            level.live.ignored |= header.names.bound
            self.look(level)
            level.live.ignored -= header.names.bound

    def _hear(self) -> None:
        self._host.settle_output()
        self.printed.move_to([level.step.printed for level in self.levels if level.step])

    # Levels

    def open_loop(self, block: Block) -> None:
        outer = self.top
        live = LiveValues(outer.head.recording.values, self._process.modules)
        live.known = {name: replace(known) for name, known in outer.live.known.items() if name.isidentifier()}
        live.ignored = set(outer.live.ignored)
        level = self._open_level(block, live, first_step=0)
        level.step = level.step or self.begin_step(level, block.statements[0])

    def open_function(self, block: Block, frame: FrameType) -> None:
        live = LiveValues(self.root.head.recording.values)
        with locals_of(frame) as arguments:
            live.ignored = {name for name in frame.f_code.co_freevars if is_definition(arguments.get(name))}
            # A large argument is taken as the caller's variable last was, and not stored again.
            outside = self.top.live.known.values()
            large = {each.identity: each for each in outside if each.seconds > SLOW_SECONDS}
            live.known = {name: replace(large[id(value)]) for name, value in arguments.items() if id(value) in large}
            live.look(arguments, Mention(bound=arguments.keys() - live.known.keys()))
        self.frame = frame
        self._open_level(block, live, first_step=1)

    def _open_level(self, block: Block, live: LiveValues, first_step: int) -> Level:
        """All the loops and calls of one statement share its sub-run. Each later one begins with its header."""
        outer = self.top
        step = outer.step
        assert step
        self._hear()
        variables = {name: known.value for name, known in live.known.items()}
        is_first = step.child is None
        if step.child is None:
            recording = outer.head.recording
            step.child = Head.begin(
                recording, block.spec, Pruning(), variables, child=True, name="start", first_step=first_step
            )
            outer.head.add_event(ChildBegan(step.statement.name, step.child.branch))
        level = Level(block, step.child, live, self.frame)
        self.levels.append(level)
        if is_first:
            self._host.frame_written(level.head, len(self.levels) - 1)
        else:
            gone = step.child.state.live_keys.keys() - variables.keys()
            self.begin_step(level, block.statements[0]).findings = Findings(written=variables, deleted=gone)
        return level

    def close_level(self, error: BaseException | None = None) -> None:
        level = self.top
        if level.step:
            self.end_step(level, None, _failure_of(error) if error else None)
        self.levels.pop()
        self.frame = self.top.frame

    def close_loops(self, until: Block | None = None, error: BaseException | None = None) -> None:
        """Close the innermost function's loops, as far out as that block."""
        while self.top.is_loop and self.top.block is not until:
            self.close_level(error)

    def enter_main(self, frame: FrameType) -> None:
        assert self.root.step
        self.look(self.root)
        self._outside_main = self.root.frame
        self.frame = self.root.frame = self._process.main_frame = frame
        with self.variables() as variables, locals_of(frame) as arguments:
            self.root.look(variables, Mention(bound=arguments))

    def leave_main(self) -> None:
        """The variables of `main()` stay in the state, so that the last frame shows them."""
        assert self.root.frame
        if self.root.step:
            self.look(self.root, everything=True)
        code = self.root.frame.f_code
        for name in {*code.co_varnames, *code.co_cellvars} & self.root.live.known.keys() - self._main_locals.keys():
            self.root.live.forget(name, Findings())
            self.root.live.ignored.add(name)
        self.frame = self.root.frame = self._outside_main
        self._outside_main = self._process.main_frame = None

    # Errors

    def note_raised(self, error: BaseException) -> None:
        """An error is leaving the innermost function."""
        self.close_loops(error=error)
        if self.top is not self.root:
            self.close_level(error)
        elif self.frame:
            with locals_of(self.frame) as local:
                self._main_locals = local

    def note_handled(self, error: BaseException | None) -> None:
        """Note that the step that is ending raised this error, if no earlier one did."""
        step = self.top.step
        if error is None:  # The earlier errors are over, and a new one may get the id of one of them.
            self._raisers.clear()
        if error is None or step is None or any(id(error) == known for known, _ in self._raisers[-8:]):
            return
        if self.root.step:
            self._raisers.append((id(error), self.root.step.statement))
            self.root.step.missed = freed_names_in(error, self.root.head.state)
        for level in self.levels:
            if level.step and level.frame is self.frame:
                level.step.details.raised = type(error).__name__

    def fail(self, error: BaseException) -> None:
        """The failed frame is that of the step that raised, even if a `finally` block has run since."""
        raiser = next((statement for known, statement in reversed(self._raisers) if known == id(error)), None)
        if raiser and self.root.step and self.root.step.statement is not raiser:
            self.end_step(self.root, raiser)
        if not self.root.step:
            upcoming = self._script.block.spec.indexes.get(self.root.head.last.next or "", 0)
            self.begin_step(self.root, raiser or self._script.block.statements[upcoming])
        self.look(self.root, everything=True)
        assert self.root.step
        self.root.step.missed = freed_names_in(error, self.root.head.state)
        if (innermost := _innermost_function(error.__traceback__)) and not self._is_main(innermost):
            live = LiveValues(self.root.head.recording.values)
            local = {name: value for name, value in innermost.f_locals.items() if not is_definition(value)}
            self.root.step.findings.add(live.look(local, Mention(bound=local)))
        self.end_step(self.root, None, _failure_of(error))

    def _is_main(self, frame: FrameType) -> bool:
        return self._script.main is not None and frame.f_code.co_qualname == self._script.main.name

    def mend(self) -> None:
        """An interrupt came while a frame was being written, so the heads are read afresh."""
        recording = self.root.head.recording
        recording.rollback()
        del self.levels[1:]
        self.root.head = Head(recording, self.root.head.branch)
        self.root.live.known.clear()
        if step := self.root.step:
            self.root.step = Step(step.statement, step.began, printed=step.printed)


def _failure_of(error: BaseException) -> Failure:
    failure = describe_error(error)
    return failure._replace(type="Interrupted") if isinstance(error, KeyboardInterrupt) else failure


def _innermost_function(traceback: TracebackType | None) -> FrameType | None:
    """The frame of the user's function in which an error was raised, or from which a library was called."""
    innermost = None
    while traceback:
        frame = traceback.tb_frame
        if is_users_file(frame.f_code.co_filename) and frame.f_code.co_name != "<module>":
            innermost = frame
        traceback = traceback.tb_next
    return innermost
