"""Lends the terminal to a step that calls `input`, `getpass` or `breakpoint`, until that step ends."""

from __future__ import annotations

import builtins
import getpass
import os
import pdb
import sys
import threading
from collections.abc import Collection
from types import FrameType, TracebackType
from typing import Any

from queuety.records import Source
from queuety.runtime import MaskedPrompt
from queuety_tui.launch.protocol import Terminal
from queuety_tui.worker.channel import Channel
from queuety_tui.worker.output import OutputRelay

_NOT_THE_USERS = ["queuety", "queuety.*", "queuety_tui.*", "asyncio.*", "_collections_abc", "collections.abc"]


class TerminalHandoff:
    def __init__(self, channel: Channel, relay: OutputRelay, terminal: tuple[int, int] | None, *, piped: bool) -> None:
        self._channel = channel
        self._relay = relay
        self._terminal = terminal
        self._own = [os.dup(descriptor) for descriptor in range(3)]
        self._mutex = threading.RLock()
        self._tracing = False
        for descriptor in terminal or ():
            os.set_inheritable(descriptor, False)
        if not piped:
            builtins.input = MaskedPrompt(builtins.input, relay.masking.current_secrets, self._prepare_to_ask)
        # With no controlling terminal, `getpass` falls back to standard input, and still hides what is typed.
        getpass.getpass = MaskedPrompt(getpass.getpass, relay.masking.current_secrets, self._prepare_to_ask)
        pdb.set_trace = self._set_trace  # `breakpoint()` calls this, unless PYTHONBREAKPOINT says otherwise.
        if os.environ.get("PYTHONBREAKPOINT", "") not in ("", "0"):
            sys.addaudithook(self._lend_to_other_debugger)

    def borrow(self) -> bool:
        with self._mutex:
            if self._terminal and not self._relay.lent and not self._channel.quitting:
                self._relay.flush()
                self._channel.send(Terminal(wanted=True))
                if self._channel.terminal.get():
                    reading, writing = self._terminal
                    self._point_at([reading, writing, writing])
                    self._relay.lent = True
            return self._relay.lent

    def give_back(self) -> None:
        if self._relay.lent:
            if self._tracing:
                self.stop_tracing()
            self._relay.show_held()
            self._point_at(self._own)
            self._relay.lent = False
            self._channel.send(Terminal(wanted=False))

    def break_in(self, sources: Collection[Source]) -> None:
        """Start pdb at the first line that any of these handlers executes."""
        wanted = {(source.file, source.name) for source in sources}

        def on_call(frame: FrameType, event: str, argument: Any) -> Any:
            return on_line if (os.path.abspath(frame.f_code.co_filename), frame.f_code.co_qualname) in wanted else None

        def on_line(frame: FrameType, event: str, argument: Any) -> Any:
            if event != "line":
                return on_line
            first = bool(wanted)  # Of parallel branches, only one can have the terminal.
            wanted.clear()
            self.stop_tracing()
            if first and (debugger := self._pdb("n runs a line, c runs the rest of the step.")):
                debugger.set_trace(frame)
                return debugger.trace_dispatch(frame, event, argument)
            return None

        threading.settrace(on_call)
        sys.settrace(on_call)

    def break_in_frame(self, running: FrameType) -> None:
        """Start pdb at the next instruction of a running frame. Its line has begun, so no line event will come."""

        def on_instruction(frame: FrameType, event: str, argument: Any) -> Any:
            frame.f_trace_opcodes = False
            frame.f_trace = None
            self.stop_tracing()
            if debugger := self._pdb("s steps into a call, c runs the rest of the statement."):
                debugger.set_trace(frame)
                return debugger.trace_dispatch(frame, "line", None)
            return None

        running.f_trace_opcodes = True
        running.f_trace = on_instruction
        sys.settrace(lambda *_: None)

    def stop_tracing(self) -> None:
        self._tracing = False
        sys.settrace(None)
        threading.settrace(None)

    def post_mortem(self, error: BaseException) -> None:
        traceback = _users_part(error.__traceback__)
        if traceback and (debugger := self._pdb(f"The step failed: {error!r}. Post mortem; c returns.")):
            debugger.reset()
            debugger.interaction(None, traceback)
            self.give_back()

    def _set_trace(self, *arguments: object, header: str | None = None, **options: object) -> None:
        if debugger := self._pdb(header or "The debugger comes back when the step ends: c continues."):
            debugger.set_trace(sys._getframe(1))

    def _lend_to_other_debugger(self, event: str, arguments: object) -> None:
        """This is an audit hook, since the other debugger would stop inside any wrapper around its own hook."""
        if event == "builtins.breakpoint" and self.borrow():
            self._tracing = True

    def _pdb(self, greeting: str) -> pdb.Pdb | None:
        if not self.borrow():
            return None
        self._relay.show_unseen()  # Or it would come with the prompt, as if the line that pdb shows had run.
        # pdb's own talk goes straight to the terminal, and not into the frame.
        debugger = pdb.Pdb(stdout=open(1, "w", buffering=1, closefd=False), skip=_NOT_THE_USERS, nosigint=True)  # noqa: SIM115
        debugger.use_rawinput = True
        debugger.message(greeting)
        self._tracing = True
        return debugger

    def _prepare_to_ask(self) -> None:
        if self.borrow():
            self._relay.show_unseen()

    def _point_at(self, descriptors: list[int]) -> None:
        for target, descriptor in enumerate(descriptors):
            os.dup2(descriptor, target)


def _users_part(traceback: TracebackType | None) -> TracebackType | None:
    """Return the traceback without the engine's frames, so that pdb opens on the user's line."""
    kept = []
    while traceback:
        if not str(traceback.tb_frame.f_globals.get("__name__")).startswith(("queuety.", "queuety_tui.", "asyncio.")):
            kept.append(traceback)
        traceback = traceback.tb_next
    for one in reversed(kept):
        traceback = TracebackType(traceback, one.tb_frame, one.tb_lasti, one.tb_lineno)
    return traceback
