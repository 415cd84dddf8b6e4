"""A debugger on a workflow file, and the recording, lock and worker that go with it."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from queuety import QueuetyError, words
from queuety.recording import Lock, Recording, make_user_key
from queuety_tui.common import saved_runs
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.launch.options import Launch
from queuety_tui.launch.protocol import Execute, Release
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.process import PipedInput, Scratch, Worker
from queuety_tui.session.program import Program

_RUNS_OFFERED = 20  # Each has to be opened. `queuety list` has them all.
_SECONDS_TO_UNWIND = 2
_SAVED_BYTES_UNREMARKED = 1_000_000_000


def wait_briefly(worker: Worker) -> None:
    """For when nobody is there to say how long a script's cleanup may take."""
    worker.wait(_SECONDS_TO_UNWIND)


class DebugSession:
    """Making one starts the worker, and `debugger` waits for it, so the two can load side by side.

    With neither `save` nor a path in `launch`, the recording is in a scratch folder that `close` deletes.
    `source` is written there too, as the workflow file.
    """

    def __init__(
        self, launch: Launch, *, save: bool, terminal: bool, source: str | None = None, piped: PipedInput | None = None
    ) -> None:
        self.launch = launch
        self.saves = save  # Whether the user's folder holds this file's runs and breakpoints.
        self._debugger: Debugger | None = None
        self.masking = Masking()  # It outlasts the debugger, for what the script prints as it ends.
        self._recording: Recording | None = None
        self._lock: Lock | None = None
        self._scratch: Scratch | None = None
        self._dispatches = 1  # How many of the script's runs have been opened.
        if launch.resume:
            self.path = launch.resume
            self._recording = Recording(self.path)
            self._recording.check_trust(trust=launch.trust)
            self._recording.own()
        else:
            if launch.record is None and not save:
                self._scratch = Scratch()
                if source is not None:
                    self.launch = launch = replace(launch, file=self._scratch.path / launch.file.name)
                    launch.file.write_text(source, encoding="utf-8")
            self.path = launch.record or (
                self._scratch.path / "run.queuety" if self._scratch else saved_runs.new_path(launch.file)
            )
            if os.path.lexists(self.path):
                raise QueuetyError(f"{self.path} already exists. Choose another path, or go on with it with --resume.")
            self._lock = Lock(self.path)
        self._new_path = self.path if save and not (launch.resume or launch.record) else None
        if not self._scratch:
            make_user_key()
        self.program = Program(launch, self.path, terminal=terminal, piped=piped)

    def debugger(
        self, echo: Callable[[bytes], None] | None = None, clock: Callable[[], float] = time.monotonic
    ) -> Debugger:
        """Raises `QueuetyError` if the file does not get as far as a workflow. `echo` gets what it prints."""
        if self._debugger is None:
            self.program.wait_until_ready(echo)
            self._recording = self._recording or self._adopt(self.path)
            remember_for = self.launch.file if self.saves else None
            self._debugger = Debugger(
                self._recording, self.program, remember_for=remember_for, masking=self.masking, clock=clock
            )
            if self.launch.resume:
                self._debugger.playback.go(self._debugger.root.last)
                self._debugger.link.offer(None if self.launch.is_script else self.launch.instead)
            self._debugger.link.open_next = self._open_next
            if self.program.resumed:
                self.program.can_restart = False
                self._show_resumed(self.program.resumed[1])
            elif said := self._about_own_record():
                self._debugger.notices.say(said)
        return self._debugger

    def _adopt(self, new_path: Path) -> Recording:
        """Own the recording that our worker has just opened. We hold the lock of `new_path`, in case it made that."""
        path = self.program.resumed[0] if self.program.resumed else new_path
        if self._lock and path != new_path:
            self._lock.release()
            self._lock = None
        recording = Recording(path)
        recording.check_trust(trust=True)
        recording.own(self._lock)
        self._lock = None
        self.path = path
        if self.program.resumed:
            self._new_path = None
        return recording

    def _open_next(self, ended: Execute) -> None:
        """Turn to the script's next dispatch, which has a recording of its own, or to the run that it resumes."""
        debugger = self.debugger()
        self._dispatches += 1
        if self.saves:
            path = saved_runs.new_path(self.launch.file)
        else:
            self._scratch = self._scratch or Scratch()
            path = self._scratch.path / f"run-{self._dispatches}.queuety"
        self._lock = Lock(path)
        copy = self.program.own_record if self.path == self._new_path else None
        self.program.open_next(ended, path, is_waiting=debugger.root.timeline.status() == "waiting")
        old = debugger.recording
        self._new_path = path if self.saves else None
        debugger.open(self._adopt(path))
        old.close()
        if (
            self.program.resumed and self.path == copy
        ):  # The run goes on in the script's file. Going on with ours too would repeat its steps.
            self.program.earlier.pop()
            with suppress(QueuetyError):
                saved_runs.delete(ended.recording)
        if self.program.resumed:
            self._dispatches -= 1
            self._show_resumed(self.program.resumed[1])
        else:
            said = f"This is the script's dispatch {self._dispatches:,}."
            debugger.notices.say(Phrase.join([said, self._about_own_record()]))

    def _show_resumed(self, branch: int) -> None:
        debugger = self.debugger()
        debugger.switch(branch)
        debugger.notices.say(Phrase("The script has resumed this run. {} goes on with it.", Action.STEP))

    def _about_own_record(self) -> str:
        own = self.program.own_record
        launch = self.program.launch
        if own is None or launch.resume:
            return ""
        if launch.record:
            return f"The script asks to record in {own.name}. The debugger records in {self.path} instead."
        return f"The script's own {own.name} is written when the run returns to the script."

    def _is_scratch(self, path: Path) -> bool:
        return self._scratch is not None and path.parent == self._scratch.path

    @property
    def is_plain(self) -> bool:
        """Whether no option says what kind of run the user wants."""
        launch = self.launch
        plain = Launch(launch.file, launch.name, no_wait=launch.no_wait, module=launch.module)
        return self.saves and launch == replace(plain, is_script=launch.is_script, forces_script=launch.forces_script)

    @property
    def is_untouched(self) -> bool:
        """Whether the recording is the one made on opening, and has seen no step and no edit."""
        debugger = self.debugger()
        if self.path != self._new_path or self.path in debugger.link.has_executed:
            return False
        return all(debugger.recording.length(branch.id) == 1 for branch in debugger.recording.branches())

    def earlier_runs(self) -> list[saved_runs.SavedRun]:
        """This workflow's other saved runs that have steps, newest first. A file may hold several workflows."""
        name = self.debugger().root.spec.name
        others = (run for run in saved_runs.recent(file=self.launch.file) if run.path.resolve() != self.path.resolve())
        return list(islice((run for run in others if run.has_steps and run.workflow == name), _RUNS_OFFERED))

    def resume(self, path: Path) -> None:
        """Change to another recording, at its end, with the same worker. If that is refused, nothing changes."""
        debugger = self.debugger()
        debugger.link.require_idle()
        old = debugger.recording
        discard = self.is_untouched
        recording = None
        try:
            recording = Recording(path)
            recording.check_trust(trust=self.launch.trust)
            recording.own()
            debugger.open(recording)
            debugger.playback.go(debugger.root.last)
        except QueuetyError as error:
            if debugger.recording is not old:
                debugger.open(old)
            if recording:
                recording.close()
            raise Refusal("{} {} lists them again.", error, Action.SAVED_RUNS) from None
        self.program.worker.send(Release())
        old.close()
        if discard:
            with suppress(QueuetyError):
                saved_runs.delete(self.path)
        self.path = path
        self._new_path = None

    def close(self, *, about_script: bool = True, wait: Callable[[Worker], object] = wait_briefly) -> list[str]:
        """End the worker and let go of the recording. Returns what to tell the user.

        `wait` gives the script time to clean up.
        """
        debugger = self._debugger
        self.program.close(busy=debugger is None or debugger.link.execution is not None, wait=wait)
        if self._lock:
            self._lock.release()
        recording = debugger.recording if debugger else self._recording
        discard = debugger is not None and self.is_untouched
        if recording:
            recording.close()
        said = []
        if about_script and debugger and debugger.link.can_finish:
            call = "resume()" if self.program.resumed else "dispatch()"
            said.append(f"The rest of {self.launch.title}, after its {call}, did not run.")
        kept = [path for path, _ in self.program.earlier if not self._is_scratch(path)]
        if discard:
            with suppress(QueuetyError):
                saved_runs.delete(self.path)
        elif debugger and not self._is_scratch(self.path):
            kept.append(self.path)
        if kept:
            before = f", after {words.plural(len(kept) - 1, 'earlier one')}" if len(kept) > 1 else ""
            said.append(f"The recording is in {kept[-1]}{before}")
        if self._scratch:
            self._scratch.delete()
        if self.saves and (size := sum(run.size for run in saved_runs.recent())) > _SAVED_BYTES_UNREMARKED:
            said.append(f"The saved runs take up {words.size(size)}. To delete them: queuety clean")
        return said
