"""Recording one run of a script, through the hooks that its instrumented code calls.

A frame is written when the next statement is about to begin, since only then is it known which that is. The hooks
heed only the Python frame of the innermost level, so other threads, tasks and processes run as they were written.
"""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from time import perf_counter
from types import CodeType, FrameType, FunctionType, MethodType, TracebackType
from typing import Any, TypeVar

from queuety.recording import Head
from queuety.records import ChildBegan, Details, Failure, Pruning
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
    is_table,
    is_users_file,
)
from queuety.scripts.freeing import Freeing, freed_names_in
from queuety.scripts.functions import Functions
from queuety.scripts.instrumenting import PASSES_RECORDED, Call, Hooks, Instrumenter, Loop
from queuety.scripts.levels import Level, Step, locals_of
from queuety.scripts.process import Process
from queuety.scripts.replaying import Replay
from queuety.scripts.statements import Block, Script, Statement, without_warnings

T = TypeVar("T")

_DEEPEST = 5  # How many levels of loops and functions are recorded, unless the host wants more.
_QUICK_SECONDS = 0.002  # Inside a loop or a function, a value this quick is looked at after every statement.


class Rewind(BaseException):
    """Unwinds the script so that it can go on from another frame. Its `finally` blocks do not run."""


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

    def hearing(self, printed: Printed) -> AbstractContextManager[object]:
        """While the script runs inside this, what it prints, on any thread, goes to `printed` too."""
        return capturing_everywhere(printed)

    def settle_output(self) -> None:
        """Have all that the script has printed reach the recorder's `Printed`."""


class Recorder(Hooks):
    """With a `replay`, the frames that `head` has already are not run again."""

    def __init__(self, process: Process, script: Script, head: Head, host: Host, replay: Replay | None) -> None:
        self.printed = Printed(apart=True)
        self.problem: Exception | None = None  # Our own error, after which the script runs on unrecorded.
        self.root = Level(script.block, head, process.live, None)
        self._process = process
        self._script = script
        self._host = host
        self._replay = replay
        self._freeing = Freeing(script, self.root, process.variables)
        self._instrumenter = Instrumenter(self, self._freeing.dead_locals)
        self._levels = [self.root]
        self._frame: FrameType | None = None  # The innermost level's, while the hooks are to heed it.
        self._is_unstarted = True
        self._leaving: BaseException | None = None  # What the host has raised to unwind the script.
        self._is_torn = False
        self._own_seconds = 0.0
        self._work_began = 0.0
        self._watch = Watch()
        self._expected: list[CodeType] = []  # The copies that have been handed out to be called, as in `f(g())`.
        self._installed: list[FunctionType] = []
        self._outside_main: FrameType | None = None
        self._main_locals: dict[str, Any] = {}  # What they were when an error left `main()`.
        self._raisers: list[tuple[int, Statement]] = []  # The errors that the script's own steps raised, by id.
        self._way: bool | None = None

    def compile(self, as_written: CodeType, flags: int) -> CodeType:
        self._functions = Functions(self._instrumenter, self._script, as_written)
        return self._instrumenter.script(self._script, flags)

    def stop(self) -> None:
        """Let the rest of the script run unrecorded."""
        self._frame = None
        self._is_unstarted = False
        self.printed.is_quiet = False
        self._watch.end(Details())

    def release(self) -> None:
        """Let go of the script's frames, which hold its variables."""
        self._leaving = self._outside_main = self._process.main_frame = None
        for level in self._levels:
            level.frame = None

    @contextmanager
    def variables(self) -> Iterator[Mapping[str, Any]]:
        """The script's variables, with those of `main()` while that runs."""
        if self._outside_main and self.root.frame:
            with locals_of(self.root.frame) as local:
                yield self._process.variables | local
        else:
            yield self._process.variables | self._main_locals if self._main_locals else self._process.variables

    # Statements

    def before(self, statement: Statement) -> bool:
        frame = sys._getframe(1)
        if self._leaving and any(frame in (level.frame, self._outside_main) for level in self._levels):
            is_cleaning_up = any(arm == "handler" for _, arm in statement.enclosing())
            if isinstance(self._leaving, Rewind) or not is_cleaning_up:  # The script has caught it.
                raise self._leaving
            return True
        if self._is_unstarted:
            self._is_unstarted = False
            self._frame = self.root.frame = frame
        if frame is not self._frame:
            return True
        self._way = None
        error = sys.exception()
        with self._own_work():
            if self._replay and not self._replay.is_over_at(statement):
                return self._replay_step(self._replay, statement, frame)
            self._note_handled(error)
            while self._levels[-1].block is not statement.block and self._levels[-1].is_loop:
                self._close_level()
            self._turn_to(statement)
        self._host.statement_begins(frame)
        return True

    def frees(self, name: str) -> bool:
        return sys._getframe(1) is self._frame and self._freeing.take_local(name)

    def skips_test(self) -> bool:
        return self._way is not None and sys._getframe(1) is self._frame

    def way(self) -> bool:
        return bool(self._way)

    def _turn_to(self, statement: Statement) -> None:
        """End the innermost level's step, let the host pause, and begin this one."""
        level = self._levels[-1]
        carried = self._end_replay(self._replay, statement) if self._replay else None
        if level.step:
            self._end_step(level, statement)
            self._host.frame_written(level.head, len(self._levels) - 1)
        step = self._begin_step(level, statement)
        if carried:
            step.findings = carried

    def _begin_step(self, level: Level, statement: Statement) -> Step:
        self._hear()
        if level is self.root:
            self._expected = []
            self._watch = Watch()
            self._watch.is_paused = True
            self._watch.begin()
        if statement.loop:
            loop = self._instrumenter.loops[statement.loop]
            loop.is_recorded = True
            loop.passes_left = PASSES_RECORDED if loop.runs_left > 0 and len(self._levels) < _DEEPEST else 0
        if self._host.wants_some or self._installed:
            self._install_wanted()
        return level.begin(statement, self._now)

    def _end_step(self, level: Level, following: Statement | None, error: Failure | None = None) -> None:
        assert level.step
        if not level.step.has_been_seen or level is self.root:
            self._look(level, everything=following is None)
        self._hear()
        if level is self.root:
            self._process.note_outside(level.step.details, level.step.statement)
            self._watch.end(level.step.details)
            if following and not error:
                level.step.freed = self._freeing.free_before(following, level.frame if self._outside_main else None)
        level.write(following, self._now, error)

    def _look(self, level: Level, *, everything: bool = False) -> None:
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
            is_only_naming = all(isinstance(variables.get(name), str | os.PathLike) for name in mention.bound)
        if statement.names.mutated and statement.names.has_call and not (mention.bound and is_only_naming):
            self._watch.add_texts(found.texts)
        if not found.names.isdisjoint(("environ", "getenv")):
            self._watch.add_environment(found.texts)
        for effect in found.effects:
            self._watch.add_effect(effect.kind, effect.what, effect.how)

    def _note_handled(self, error: BaseException | None) -> None:
        """Note that the step that is ending raised this error, if no earlier one did."""
        step = self._levels[-1].step
        if error is None:  # The earlier errors are over, and a new one may get the id of one of them.
            self._raisers.clear()
        if error is None or step is None or any(id(error) == known for known, _ in self._raisers[-8:]):
            return
        if self.root.step:
            self._raisers.append((id(error), self.root.step.statement))
            self.root.step.missed = freed_names_in(error, self.root.head.state)
        for level in self._levels:
            if level.step and level.frame is self._frame:
                level.step.details.raised = type(error).__name__

    # Loops

    def begin_pass(self, loop: Loop) -> bool:
        if sys._getframe(1) is not self._frame:
            return False
        with self._own_work():
            blocks = [level.block for level in self._levels if level.frame is self._frame]
            while loop.block in blocks and self._levels[-1].block is not loop.block:
                self._close_level()
            is_under_way = loop.block in blocks
            header, *_, rest = loop.block.statements
            is_wanted = self._host.wants(loop.block) or (self._host.is_entering and not is_under_way)
            loop.is_recorded = not self._replay and (loop.passes_left > 0 or is_wanted)
            loop.passes_left -= 1
            if is_under_way:
                self._leave_out(header)
                self._turn_to(header if loop.is_recorded else rest)
                if not loop.is_recorded and (self._host.wants(loop.block) or self._host.is_entering):
                    loop.is_recorded = True
                    self._begin_step(self._levels[-1], header)
            elif loop.is_recorded:
                loop.runs_left -= 1
                self._open_loop(loop.block)
        return loop.is_recorded and self._frame is not None

    def end_pass(self, loop: Loop) -> None:
        """The pass's last step is looked at now, before the loop gives its variable the next value."""
        if sys._getframe(1) is self._frame:
            with self._own_work():
                while self._levels[-1].block is not loop.block:
                    self._close_level()
                self._look(self._levels[-1])

    def _leave_out(self, header: Statement) -> None:
        """After `continue`, the loop's variable has its next value before the step can be looked at."""
        level = self._levels[-1]
        if level.step and not level.step.has_been_seen:
            level.live.ignored |= header.names.bound
            self._look(level)
            level.live.ignored -= header.names.bound

    def _open_loop(self, block: Block) -> None:
        outer = self._levels[-1]
        live = LiveValues(outer.head.recording.values, self._process.modules)
        live.known = {name: replace(known) for name, known in outer.live.known.items() if name.isidentifier()}
        live.ignored = set(outer.live.ignored)
        level = self._open_level(block, live, first_step=0)
        level.step = level.step or self._begin_step(level, block.statements[0])

    # Functions

    def function(self, call: Call, function: T) -> T:
        if sys._getframe(1) is not self._frame or self._replay:
            return function
        is_wanted = (call.calls_left > 0 and len(self._levels) < _DEEPEST) or self._host.is_entering
        if is_wanted and type(function) in (FunctionType, MethodType):
            call.calls_left -= 1
            with self._own_work():
                if copy := self._functions.copy_of(function):
                    self._expected.append(copy.__code__)
                    return copy  # type: ignore[no-any-return]
                call.calls_left = 0
        return function

    def result(self, call: Call, value: T) -> T:
        if sys._getframe(1) is self._frame and not self._replay and (step := self._levels[-1].step):
            step.last_table = None
            if is_table(value) or (type(value) is list and not value):
                with self._own_work():
                    self._levels[-1].add_result(call, value, self.root.live, self._now)
        return value

    def path(self, argument: T) -> T:
        if sys._getframe(1) is self._frame and isinstance(argument, str | os.PathLike):
            with self._own_work():
                self._watch.add_texts([argument])
        return argument

    def display(self, statement: Statement, value: object) -> None:
        self._script.display(statement, value)

    def end_cell(self) -> None:
        if self._replay:  # What the cell's end prints has been shown, with its last kept step.
            self.printed.is_quiet = True
        self._script.end_cell()
        self._host.settle_output()

    def install(self, function: T) -> T:
        if isinstance(function, FunctionType) and sys._getframe(1) is self._frame:
            with self._own_work():
                self._functions.install(function)
        return function

    def enter(self, block: Block) -> None:
        frame = sys._getframe(1)
        if not self._is_called_from_our_frame(frame):
            return
        step = self.root.step
        with self._own_work():
            if block is self._script.block:
                is_main_call = step is not None and step.statement is self._script.main_call
                if is_main_call and len(self._levels) == 1 and not self._outside_main:
                    self._enter_main(frame)
                return
            is_command = len(self._levels) == 1 and step is not None and step.statement in self._script.enters
            if not self._replay and (frame.f_code in self._expected or is_command or self._host.wants(block)):
                self._open_function(block, frame)

    def raised(self) -> None:
        if sys._getframe(1) is self._frame and isinstance(error := sys.exception(), Exception | KeyboardInterrupt):
            with self._own_work():
                while self._levels[-1].is_loop:
                    self._close_level(error)
                if self._levels[-1] is not self.root:
                    self._close_level(error)
                elif self._frame:
                    with locals_of(self._frame) as local:
                        self._main_locals = local

    def leave(self) -> None:
        if sys._getframe(1) is self._frame:
            with self._own_work():
                while self._levels[-1].is_loop:
                    self._close_level()
                if self._levels[-1] is self.root:
                    self._leave_main()
                else:
                    self._close_level()

    def _is_called_from_our_frame(self, frame: FrameType) -> bool:
        caller = frame.f_back
        while caller and caller is not self._frame:
            if caller.f_code is frame.f_code:  # It is called by itself, in a call that is not recorded.
                return False
            caller = caller.f_back
        return caller is not None

    def _open_function(self, block: Block, frame: FrameType) -> None:
        if frame.f_code in self._expected:
            self._expected.remove(frame.f_code)
        live = LiveValues(self.root.head.recording.values)
        with locals_of(frame) as arguments:
            live.ignored = {name for name in frame.f_code.co_freevars if is_definition(arguments.get(name))}
            # A large argument is taken as the caller's variable last was, and not stored again.
            outside = self._levels[-1].live.known.values()
            large = {each.identity: each for each in outside if each.seconds > SLOW_SECONDS}
            live.known = {name: replace(large[id(value)]) for name, value in arguments.items() if id(value) in large}
            live.look(arguments, Mention(bound=arguments.keys() - live.known.keys()))
        self._frame = frame
        self._open_level(block, live, first_step=1)

    def _enter_main(self, frame: FrameType) -> None:
        assert self.root.step
        self._look(self.root)
        self._outside_main = self.root.frame
        self._frame = self.root.frame = self._process.main_frame = frame
        with self.variables() as variables, locals_of(frame) as arguments:
            self.root.look(variables, Mention(bound=arguments))

    def _leave_main(self) -> None:
        """The variables of `main()` stay in the state, so that the last frame shows them."""
        assert self.root.frame
        if self.root.step:
            self._look(self.root, everything=True)
        code = self.root.frame.f_code
        for name in {*code.co_varnames, *code.co_cellvars} & self.root.live.known.keys() - self._main_locals.keys():
            self.root.live.forget(name, Findings())
            self.root.live.ignored.add(name)
        self._frame = self.root.frame = self._outside_main
        self._outside_main = self._process.main_frame = None

    def _install_wanted(self) -> None:
        """A breakpoint must stop in a function whoever calls it, as `df.apply` may."""
        for function in self._installed:
            self._functions.uninstall(function)
        self._installed = []
        for function in self._process.functions() if self._host.wants_some else ():
            block = self._functions.block_of(function)
            if block and self._host.wants(block) and self._functions.copy_of(function) is not function:
                self._functions.install(function)
                self._installed.append(function)

    # Levels

    def _open_level(self, block: Block, live: LiveValues, first_step: int) -> Level:
        """All the loops and calls of one statement share its sub-run. Each later one begins with its header."""
        outer = self._levels[-1]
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
        level = Level(block, step.child, live, self._frame)
        self._levels.append(level)
        if is_first:
            self._host.frame_written(level.head, len(self._levels) - 1)
        else:
            gone = step.child.state.live_keys.keys() - variables.keys()
            self._begin_step(level, block.statements[0]).findings = Findings(written=variables, deleted=gone)
        return level

    def _close_level(self, error: BaseException | None = None) -> None:
        level = self._levels[-1]
        if level.step:
            self._end_step(level, None, _failure_of(error) if error else None)
        self._levels.pop()
        self._frame = self._levels[-1].frame

    # Replaying

    def _replay_step(self, replay: Replay, statement: Statement, frame: FrameType) -> bool:
        """Whether a statement that has its frame already runs all the same. What it prints is not shown again."""
        self._drop_replayed_step()
        self._way = replay.way_of(statement)
        if not replay.prepare(statement, frame if self._outside_main else None):
            return self._way is not None
        self.printed.is_quiet = True
        self._begin_step(self.root, statement)
        return True

    def _drop_replayed_step(self) -> None:
        if step := self.root.step:
            self._look(self.root)
            self._watch.end(step.details)
            self._hear()
            self.root.step = None
        self.printed.is_quiet = False

    def _end_replay(self, replay: Replay, following: Statement) -> Findings:
        """Return how the variables now differ from the recording, as when a module's constant has been edited."""
        self._drop_replayed_step()
        still_dead = self._freeing.still_dead(following)
        differing = replay.finish(self._frame if self._outside_main else None, but=still_dead)
        differing += self.root.head.state.pruned_keys.keys() - still_dead
        self._replay = None
        with self.variables() as variables:
            return self.root.live.look(variables, Mention(bound=differing))

    # The end

    def finish(self, error: BaseException | None) -> None:
        """Write the last frame. `error` is what ended the script."""
        if self._frame is None:
            return
        is_exit = isinstance(error, SystemExit) and error.code in (None, 0)
        failure = None if is_exit else error
        with self._own_work():
            if self._is_torn:
                self._mend()
            while len(self._levels) > 1:
                self._close_level(failure)
            if self._replay and not failure:
                self._drop_replayed_step()
            elif error and failure:
                self._fail(error)
            elif self.root.step:
                self.root.step.details.raised = "SystemExit" if error else ""
                self._end_step(self.root, None)
        self._main_locals = {}
        self.stop()

    def _fail(self, error: BaseException) -> None:
        """The failed frame is that of the step that raised, even if a `finally` block has run since."""
        raiser = next((statement for known, statement in reversed(self._raisers) if known == id(error)), None)
        if raiser and self.root.step and self.root.step.statement is not raiser:
            self._end_step(self.root, raiser)
        if not self.root.step:
            upcoming = self._script.block.spec.indexes.get(self.root.head.last.next or "", 0)
            self._begin_step(self.root, raiser or self._script.block.statements[upcoming])
        self._look(self.root, everything=True)
        assert self.root.step
        self.root.step.missed = freed_names_in(error, self.root.head.state)
        if (innermost := _innermost_function(error.__traceback__)) and not self._is_main(innermost):
            live = LiveValues(self.root.head.recording.values)
            local = {name: value for name, value in innermost.f_locals.items() if not is_definition(value)}
            self.root.step.findings.add(live.look(local, Mention(bound=local)))
        self._end_step(self.root, None, _failure_of(error))

    def _is_main(self, frame: FrameType) -> bool:
        return self._script.main is not None and frame.f_code.co_qualname == self._script.main.name

    def _mend(self) -> None:
        """An interrupt came while a frame was being written, so the heads are read afresh."""
        recording = self.root.head.recording
        recording.rollback()
        del self._levels[1:]
        self.root.head = Head(recording, self.root.head.branch)
        self.root.live.known.clear()
        if step := self.root.step:
            self.root.step = Step(step.statement, step.began, printed=step.printed)

    # Keeping out of the script's way

    @property
    def _now(self) -> float:
        """The time on a clock that runs only while the script does."""
        return self._work_began - self._own_seconds

    def _hear(self) -> None:
        self._host.settle_output()
        self.printed.move_to([level.step.printed for level in self._levels if level.step])

    @contextmanager
    def _own_work(self) -> Iterator[None]:
        self._work_began = perf_counter()
        self._watch.is_paused = True
        try:
            with without_warnings():
                yield
        except Exception as error:
            self.problem = error
            self.stop()
        except (Rewind, SystemExit) as leaving:
            self._leaving = leaving
            self.stop()
            raise
        except BaseException:
            self._is_torn = True
            raise
        finally:
            self._watch.is_paused = self._frame is None
            self._own_seconds += perf_counter() - self._work_began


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
