"""A debugger on a workflow file, and the recording, lock and worker that go with it."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace

from queuety import QueuetyError
from queuety.recording import Lock, Recording
from queuety_tui import kept
from queuety_tui.debugger.debugger import Debugger
from queuety_tui.debugger.process import Scratch
from queuety_tui.debugger.program import Program
from queuety_tui.script import Launch


class Workbench:
    """Making one starts the worker, and `debugger` waits for it, so the two can load side by side.

    With neither `keep` nor a path in `launch`, the recording is in a scratch folder that `close` deletes.
    `source` is written there too, as the workflow file.
    """

    def __init__(self, launch: Launch, *, keep: bool, terminal: bool, source: str | None = None) -> None:
        self.launch = launch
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
            if self.launch.resume:
                self._debugger.go(self._debugger.root.last)
        return self._debugger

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
