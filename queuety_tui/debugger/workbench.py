"""A debugger on a workflow file, and the recording, lock and worker that go with it."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from queuety import QueuetyError, words
from queuety.recording import Lock, Recording
from queuety_tui import folders, kept
from queuety_tui.debugger import remembered
from queuety_tui.debugger.debugger import Debugger
from queuety_tui.debugger.process import Scratch
from queuety_tui.debugger.program import Program
from queuety_tui.script import Launch
from queuety_tui.worker.protocol import Release

_RUNS_OFFERED = 20  # Each has to be opened. `queuety list` has them all.


class Workbench:
    """Making one starts the worker, and `debugger` waits for it, so the two can load side by side.

    With neither `keep` nor a path in `launch`, the recording is in a scratch folder that `close` deletes.
    `source` is written there too, as the workflow file.
    """

    def __init__(self, launch: Launch, *, keep: bool, terminal: bool, source: str | None = None) -> None:
        self.launch = launch
        self.keeps = keep  # Whether the user's folder holds this file's runs and breakpoints.
        self._debugger: Debugger | None = None
        self._recording: Recording | None = None
        self._lock: Lock | None = None
        self._scratch: Scratch | None = None
        if launch.resume:
            self.path = launch.resume
            self._recording = Recording(self.path)
            self._recording.database.own()
        else:
            if launch.record is None and not keep:
                self._scratch = Scratch()
                if source is not None:
                    self.launch = launch = replace(launch, file=self._scratch.path / launch.file.name)
                    launch.file.write_text(source, encoding="utf-8")
            self.path = launch.record or (
                self._scratch.path / "run.queuety" if self._scratch else kept.new_path(launch.file)
            )
            if os.path.lexists(self.path):
                raise QueuetyError(f"{self.path} already exists. Choose another path, or go on with it with --resume.")
            self._lock = Lock(self.path)
        self._new_path = self.path if keep and not (launch.resume or launch.record) else None
        if not self._scratch:
            folders.make_digest_key()
        self.program = Program(launch, self.path, terminal=terminal)

    def debugger(self, echo: Callable[[bytes], None] | None = None) -> Debugger:
        """Raises `QueuetyError` if the file does not get as far as a workflow. `echo` gets what it prints."""
        if self._debugger is None:
            self.program.wait_until_ready(echo)
            if self._recording is None:
                self._recording = Recording(self.path)
                self._recording.database.own(self._lock)
                self._lock = None
            self._debugger = Debugger(self._recording, self.program)
            self._debugger.workbench = self
            if self.launch.resume:
                self._debugger.seek(self._debugger.root.last)
                self._debugger.instead = self.launch.instead
            if self.keeps:
                self._recall_breakpoints(self._debugger)
        return self._debugger

    @property
    def is_plain(self) -> bool:
        """Whether no option says what kind of run the user wants."""
        return self.keeps and self.launch == Launch(self.launch.file, self.launch.name, no_wait=self.launch.no_wait)

    @property
    def is_untouched(self) -> bool:
        """Whether the recording is the one made on opening, and holds only its payload."""
        recording = self.debugger().recording
        return self.path == self._new_path and len(recording.branches()) == recording.length(0) == 1

    def earlier_runs(self) -> list[kept.KeptRun]:
        """This workflow's other kept runs that have steps, newest first. A file may hold several workflows."""
        name = self.debugger().root.outline.name
        others = (run for run in kept.recent(file=self.launch.file) if run.path.resolve() != self.path.resolve())
        return list(islice((run for run in others if run.has_steps and run.workflow == name), _RUNS_OFFERED))

    def go_on_with(self, path: Path) -> None:
        """Change to another recording, at its end, with the same worker. If that is refused, nothing changes."""
        debugger = self.debugger()
        debugger.require_idle()
        old, discard = debugger.recording, self.is_untouched
        recording = None
        try:
            recording = Recording(path)
            recording.database.own()
            debugger.open(recording)
            debugger.seek(debugger.root.last)
        except QueuetyError as error:
            if recording:
                debugger.open(old)
                recording.database.close()
            raise QueuetyError(f"{error} O lists the runs again.") from None
        self.program.worker.send(Release())
        old.database.close()
        if discard:
            with suppress(QueuetyError):
                kept.delete(self.path)
        self.path, self._new_path = path, None

    def _recall_breakpoints(self, debugger: Debugger) -> None:
        debugger.breakpoints, whole = remembered.load(self.launch.file)
        if not whole:
            debugger.say("Some remembered breakpoints could not be read. L lists the others.", "warning")
        elif unseen := [point for point in debugger.breakpoints if point.enabled and point.when != "step"]:
            debugger.say(f"Remembered: break {words.listing(list(map(str, unseen)), 2)}. L lists the breakpoints.")

    def close(self, *, about_script: bool = True) -> list[str]:
        """End the worker and let go of the recording. Returns what to tell the user."""
        debugger = self._debugger
        self.program.close(busy=debugger is None or debugger.execution is not None)
        if self._lock:
            self._lock.release()
        recording = debugger.recording if debugger else self._recording
        if recording:
            recording.database.close()
        said = []
        if about_script and debugger and debugger.can_finish:
            said.append(f"The rest of {self.launch.file.name}, after its dispatch(), did not run.")
        if self._scratch:
            self._scratch.delete()
        elif debugger:
            said.append(f"The recording is in {debugger.recording.path}")
        return said
