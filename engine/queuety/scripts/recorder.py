"""Recording one run of a script, through the hooks that its instrumented code calls.

A frame is written when the next statement is about to begin, since only then is it known which that is. The hooks
heed only the Python frame of the innermost level, so other threads, tasks and processes run as they were written.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType, FrameType, FunctionType, MethodType
from typing import TypeVar

from queuety.recording import Head
from queuety.records import Details
from queuety.runtime import (
    Findings,
    Mention,
    is_table,
)
from queuety.scripts.functions import Functions
from queuety.scripts.instrumenting import PASSES_RECORDED, Call, Hooks, Instrumenter, Loop
from queuety.scripts.levels import Step
from queuety.scripts.process import Process
from queuety.scripts.replaying import Replay
from queuety.scripts.stack import Host, Stack
from queuety.scripts.statements import Block, Script, Statement, without_warnings

T = TypeVar("T")

_DEEPEST = 5  # How many levels of loops and functions are recorded, unless the host wants more.


class Rewind(BaseException):
    """Unwinds the script so that it can go on from another frame. Its `finally` blocks do not run."""


class Recorder(Hooks):
    """With a `replay`, the frames that `head` has already are not run again."""

    def __init__(self, process: Process, script: Script, head: Head, host: Host, replay: Replay | None) -> None:
        self.problem: Exception | None = None  # Our own error, after which the script runs on unrecorded.
        self.stack = Stack(process, script, head, host)
        self._process = process
        self._script = script
        self._host = host
        self._replay = replay
        self._instrumenter = Instrumenter(self, self.stack.freeing.dead_locals)
        self._is_unstarted = True
        self._leaving: BaseException | None = None  # What the host has raised to unwind the script.
        self._is_torn = False
        self._expected: list[CodeType] = []  # The copies that have been handed out to be called, as in `f(g())`.
        self._installed: list[FunctionType] = []
        self._way: bool | None = None

    def compile(self, as_written: CodeType, flags: int) -> CodeType:
        self._functions = Functions(self._instrumenter, self._script, as_written)
        return self._instrumenter.script(self._script, flags)

    def stop(self) -> None:
        """Let the rest of the script run unrecorded."""
        self.stack.frame = None
        self._is_unstarted = False
        self.stack.printed.is_quiet = False
        self.stack.watch.end(Details())

    # Statements

    def before(self, statement: Statement) -> bool:
        frame = sys._getframe(1)
        if self._leaving and self.stack.holds(frame):
            is_cleaning_up = any(arm == "handler" for _, arm in statement.enclosing())
            if isinstance(self._leaving, Rewind) or not is_cleaning_up:  # The script has caught it.
                raise self._leaving
            return True
        if self._is_unstarted:
            self._is_unstarted = False
            self.stack.frame = self.stack.root.frame = frame
        if frame is not self.stack.frame:
            return True
        self._way = None
        error = sys.exception()
        with self._own_work():
            if self._replay and not self._replay.is_over_at(statement):
                return self._replay_step(self._replay, statement, frame)
            self.stack.note_handled(error)
            self.stack.close_loops(until=statement.block)
            self._turn_to(statement)
        self._host.statement_begins(frame)
        return True

    def frees(self, name: str) -> bool:
        return sys._getframe(1) is self.stack.frame and self.stack.freeing.take_local(name)

    def skips_test(self) -> bool:
        return self._way is not None and sys._getframe(1) is self.stack.frame

    def way(self) -> bool:
        return bool(self._way)

    def _turn_to(self, statement: Statement) -> None:
        """End the innermost level's step, let the host pause, and begin this one."""
        level = self.stack.top
        carried = self._end_replay(self._replay, statement) if self._replay else None
        if level.step:
            self.stack.end_step(level, statement)
            self._host.frame_written(level.head, len(self.stack.levels) - 1)
        step = self._begin(statement)
        if carried:
            step.findings = carried

    def _begin(self, statement: Statement) -> Step:
        if self.stack.top is self.stack.root:
            self._expected = []
        if statement.loop:
            loop = self._instrumenter.loops[statement.loop]
            loop.is_recorded = True
            loop.passes_left = PASSES_RECORDED if loop.runs_left > 0 and len(self.stack.levels) < _DEEPEST else 0
        if self._host.wants_some or self._installed:
            self._install_wanted()
        return self.stack.begin_step(self.stack.top, statement)

    # Loops

    def begin_pass(self, loop: Loop) -> bool:
        if sys._getframe(1) is not self.stack.frame:
            return False
        with self._own_work():
            blocks = [level.block for level in self.stack.levels if level.frame is self.stack.frame]
            is_under_way = loop.block in blocks
            header, *_, rest = loop.block.statements
            is_wanted = self._host.wants(loop.block) or (self._host.is_entering and not is_under_way)
            loop.is_recorded = not self._replay and (loop.passes_left > 0 or is_wanted)
            loop.passes_left -= 1
            if is_under_way:
                self.stack.close_loops(until=loop.block)
                self.stack.look_without(header)
                self._turn_to(header if loop.is_recorded else rest)
                if not loop.is_recorded and (self._host.wants(loop.block) or self._host.is_entering):
                    loop.is_recorded = True
                    self.stack.begin_step(self.stack.top, header)
            elif loop.is_recorded:
                loop.runs_left -= 1
                self.stack.open_loop(loop.block)
        return loop.is_recorded and self.stack.frame is not None

    def end_pass(self, loop: Loop) -> None:
        """The pass's last step is looked at now, before the loop gives its variable the next value."""
        if sys._getframe(1) is self.stack.frame:
            with self._own_work():
                self.stack.close_loops(until=loop.block)
                self.stack.look(self.stack.top)

    # Functions

    def function(self, call: Call, function: T) -> T:
        if sys._getframe(1) is not self.stack.frame or self._replay:
            return function
        is_wanted = (call.calls_left > 0 and len(self.stack.levels) < _DEEPEST) or self._host.is_entering
        if is_wanted and type(function) in (FunctionType, MethodType):
            call.calls_left -= 1
            with self._own_work():
                if copy := self._functions.copy_of(function):
                    self._expected.append(copy.__code__)
                    return copy  # type: ignore[no-any-return]
                call.calls_left = 0
        return function

    def result(self, call: Call, value: T) -> T:
        if sys._getframe(1) is self.stack.frame and not self._replay and (step := self.stack.top.step):
            step.last_table = None
            if is_table(value) or (type(value) is list and not value):
                with self._own_work():
                    self.stack.top.add_result(call, value, self.stack.root.live, self.stack.now)
        return value

    def path(self, argument: T) -> T:
        if sys._getframe(1) is self.stack.frame and isinstance(argument, str | os.PathLike):
            with self._own_work():
                self.stack.watch.add_texts([argument])
        return argument

    def display(self, statement: Statement, value: object) -> None:
        self._script.display(statement, value)

    def end_cell(self) -> None:
        if self._replay:  # What the cell's end prints has been shown, with its last kept step.
            self.stack.printed.is_quiet = True
        self._script.end_cell()
        self._host.settle_output()

    def install(self, function: T) -> T:
        if isinstance(function, FunctionType) and sys._getframe(1) is self.stack.frame:
            with self._own_work():
                self._functions.install(function)
        return function

    def enter(self, block: Block) -> None:
        frame = sys._getframe(1)
        if not self._is_called_from_our_frame(frame):
            return
        step = self.stack.root.step
        with self._own_work():
            if block is self._script.block:
                is_main_call = step is not None and step.statement is self._script.main_call
                if is_main_call and len(self.stack.levels) == 1 and not self.stack.main_frame:
                    self.stack.enter_main(frame)
                return
            is_command = len(self.stack.levels) == 1 and step is not None and step.statement in self._script.enters
            if not self._replay and (frame.f_code in self._expected or is_command or self._host.wants(block)):
                with suppress(ValueError):
                    self._expected.remove(frame.f_code)
                self.stack.open_function(block, frame)

    def raised(self) -> None:
        if sys._getframe(1) is self.stack.frame and isinstance(error := sys.exception(), Exception | KeyboardInterrupt):
            with self._own_work():
                self.stack.note_raised(error)

    def leave(self) -> None:
        if sys._getframe(1) is self.stack.frame:
            with self._own_work():
                self.stack.close_loops()
                if self.stack.top is self.stack.root:
                    self.stack.leave_main()
                else:
                    self.stack.close_level()

    def _is_called_from_our_frame(self, frame: FrameType) -> bool:
        caller = frame.f_back
        while caller and caller is not self.stack.frame:
            if caller.f_code is frame.f_code:  # It is called by itself, in a call that is not recorded.
                return False
            caller = caller.f_back
        return caller is not None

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

    # Replaying

    def _replay_step(self, replay: Replay, statement: Statement, frame: FrameType) -> bool:
        """Whether a statement that has its frame already runs all the same. What it prints is not shown again."""
        self._drop_step()
        self._way = replay.way_of(statement)
        if not replay.prepare(statement, self.stack.main_frame):
            return self._way is not None
        self.stack.printed.is_quiet = True
        self._begin(statement)
        return True

    def _drop_step(self) -> None:
        self.stack.drop_step()
        self.stack.printed.is_quiet = False

    def _end_replay(self, replay: Replay, following: Statement) -> Findings:
        """Return how the variables now differ from the recording, as when a module's constant has been edited."""
        self._drop_step()
        still_dead = self.stack.freeing.still_dead(following)
        differing = replay.finish(self.stack.main_frame, but=still_dead)
        differing += self.stack.root.head.state.pruned_keys.keys() - still_dead
        self._replay = None
        with self.stack.variables() as variables:
            return self.stack.root.live.look(variables, Mention(bound=differing))

    # The end

    def finish(self, error: BaseException | None) -> None:
        """Write the last frame. `error` is what ended the script."""
        self._leaving = None
        if self.stack.frame is None:
            return
        is_exit = isinstance(error, SystemExit) and error.code in (None, 0)
        failure = None if is_exit else error
        with self._own_work():
            if self._is_torn:
                self.stack.mend()
            while len(self.stack.levels) > 1:
                self.stack.close_level(failure)
            if self._replay and not failure:
                self._drop_step()
            elif error and failure:
                self.stack.fail(error)
            elif self.stack.root.step:
                self.stack.root.step.details.raised = "SystemExit" if error else ""
                self.stack.end_step(self.stack.root, None)
        self.stop()

    # Keeping out of the script's way

    @contextmanager
    def _own_work(self) -> Iterator[None]:
        try:
            with self.stack.off_the_clock(), without_warnings():
                yield
        except Exception as error:
            self.problem = error.with_traceback(None)  # Its frames would keep the script's objects alive.
            self.stop()
        except (Rewind, SystemExit) as leaving:
            self._leaving = leaving
            self.stop()
            raise
        except BaseException:
            self._is_torn = True
            raise
