"""Running a script as `__main__`, from its top or on from a recorded frame."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.util import decode_source
from pathlib import Path
from types import CodeType, ModuleType, TracebackType
from typing import Any

from queuety.errors import QueuetyError
from queuety.recording import Head, Recording, branch_off, make_user_key
from queuety.records import ChildBegan, PartEnded, Pruning
from queuety.runtime import Rerun, first_details, is_slot
from queuety.scripts.changes import ScriptChanges
from queuety.scripts.process import Process
from queuety.scripts.recorder import Recorder
from queuety.scripts.replaying import Replay
from queuety.scripts.stack import Host
from queuety.scripts.statements import Script, without_warnings


def read_script(file: Path, source: bytes) -> Script:
    """Raises `SyntaxError`, or `QueuetyError` for a notebook that cannot be read."""
    if file.suffix.lower() == ".ipynb":
        try:
            from queuety.scripts.notebooks import read_notebook
        except ModuleNotFoundError as error:
            raise QueuetyError(f"To run {file.name}, install the extra queuety-tui[notebooks].") from error
        return read_notebook(str(file.absolute()), source)
    try:
        with without_warnings():
            compile(source, str(file.absolute()), "exec", dont_inherit=True)
        return Script(str(file.absolute()), decode_source(source))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None


def begin_recording(
    recording: Recording, script: Script, arguments: Sequence[str], pruning: Pruning | None = None
) -> Head:
    """A new branch, with its frame 0."""
    make_user_key()  # Every digest of the run is made with it.
    details = first_details(arguments, {})
    return Head.begin(recording, script.block.spec, pruning or Pruning(), {}, name="start", details=details)


def branch_for(changes: ScriptChanges, rerun: Rerun) -> Head:
    """The head that a plan goes on from: a new branch, unless that is the end of the one that it was made for."""
    timeline = changes.timeline
    if changes.has_other_arguments:
        pruning = timeline.recording.pruning(timeline[-1].pruning)
        return begin_recording(timeline.recording, changes.script, changes.arguments, pruning)
    is_step_begun = timeline.events_at_end(ChildBegan) != [] or timeline.events_at_end(PartEnded) != []
    if rerun.at == len(timeline) - 1 and not is_step_begun:
        return Head(timeline.recording, timeline.branch)
    return Head(timeline.recording, branch_off(timeline.recording, timeline.branch, rerun.at))


class ScriptRunner:
    """`main` is the module that stands as `__main__`. One runner serves every run of the script in its process."""

    def __init__(self, main: ModuleType, host: Host) -> None:
        self.recorder: Recorder | None = None  # The latest run's.
        self._main = main
        self._host = host
        self._process: Process | None = None
        self._alive: dict[str, Any] = {}
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=lambda: self.recorder.stop() if self.recorder else None)

    @property
    def problem(self) -> Exception | None:
        """Why the latest run could not be recorded to its end, such as a full disk."""
        return self.recorder.problem if self.recorder else None

    def keep_alive(self, rerun: Rerun) -> None:
        """Take hold of the handles that a plan keeps. Call this before the script is unwound."""
        if self.recorder:
            with self.recorder.stack.variables() as variables:
                self._alive = {name: variables[name] for name in rerun.alive if not is_slot(name) and name in variables}

    def run(self, script: Script, head: Head, plan: tuple[ScriptChanges, Rerun] | None = None) -> BaseException | None:
        """Return what ended the script, with none of our frames in its traceback.

        With a plan, `head` stands at its last kept frame.
        """
        blobs = head.recording.values
        blobs.stop_caching_new_chunks()
        if self._process is None:
            script.prepare(self._main)
            self._process = Process(self._main, blobs)
        else:
            keeps_modules = plan is not None and plan[1].keeps_modules
            self._process.reset(blobs, keeps_modules=keeps_modules, keeps_handles=plan[1].alive if plan else ())
        replay = Replay(self._process, *plan, self._alive) if plan and plan[1].at else None
        self._alive = {}
        recorder = self.recorder = Recorder(self._process, script, head, self._host, replay)

        # Compiling the file as it is gives the warnings that `python` would.
        as_written = compile(script.text, script.file, "exec", script.flags, dont_inherit=True)
        code = recorder.compile(as_written, script.flags)
        ending = None
        with recorder.stack.printed, self._host.hearing(recorder.stack.printed):
            try:
                script.execute(code, self._process.variables)
            except BaseException as error:
                ending = error
                if self._host.abandons(error):
                    recorder.stop()
            recorder.finish(ending)
            recorder.stack.release()
        if ending:
            ending.__traceback__ = _from_script_on(ending.__traceback__, code)
        return ending


def _from_script_on(traceback: TracebackType | None, code: CodeType) -> TracebackType | None:
    while traceback and traceback.tb_frame.f_code is not code:
        traceback = traceback.tb_next
    return traceback
