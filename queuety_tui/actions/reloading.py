"""Live reload: hearing of saves, re-running what changed, and opening the editor."""

import os
from pathlib import Path

from queuety import QueuetyError, words
from queuety_tui import editor
from queuety_tui.reload.changes import Changes
from queuety_tui.reload.watcher import Watcher
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.views.header import branch_name
from queuety_tui.views.source_page import listings


class Reloader:
    """Keeps the marks in step with the files, for as long as a screen is open."""

    def __init__(self, screen: DebuggerScreen) -> None:
        self._screen = screen
        self.changes = screen.debugger.changes = Changes(screen.debugger)
        self._watcher = Watcher(self.changes.files, lambda: screen.call_later(self.look))

    def mark(self) -> None:
        self.changes.mark()
        self._watcher.files = self.changes.files

    def stop(self) -> None:
        self._watcher.stop()

    def look(self) -> None:
        """Take in any saves. Nothing runs, and whatever is running pauses after its step."""
        with self._screen.acting() as debugger:
            if error := self._watcher.error:
                self._watcher.error = None
                debugger.say(f"Saves cannot be watched: {error}. The next step still uses the new code.", "warning")
            saved = self.changes.read()
            self.mark()
            if not saved:
                return
            said = f"{words.listing([os.path.basename(file) for file in saved], 3)} was saved"
            execution = debugger.execution
            # A worker that was started after the save has the new code already.
            outdated = execution and execution.command.goal == "continue" and debugger.require_program().saved_files()
            if debugger.playing or outdated:
                debugger.pause()
                debugger.say(f"{said}, so the run pauses. c goes on with the new code.")
            elif debugger.standing_notice:
                debugger.notice = None
            elif not execution:
                debugger.say(f"{said}, and no step's code differs from what ran.")


def rerun_changed(screen: DebuggerScreen) -> None:
    debugger = screen.debugger
    debugger.require_program().check_saved_files()
    debugger.root.timeline.index_to(debugger.root.last + 1)
    changes = _up_to_date(screen)
    if changes is None or changes.first_stale is None:
        raise QueuetyError(
            "No step that has run has changed since. s runs the next step, and r the selected one again."
        )
    debugger.require_idle()
    old, number = debugger.branch, changes.go_to_stale()
    name = debugger.level.timeline[min(number, debugger.level.last)].name
    debugger.rerun(number)
    if debugger.notice is None:
        debugger.say(
            f"{branch_name(debugger.branch).capitalize()} runs today's {name}; {branch_name(old)} is kept. "
            "c runs the rest, and B then compares the two."
        )


def open_editor(screen: DebuggerScreen) -> None:
    run_editor(screen, editor.command(*_place_to_open(screen)))
    if screen.reloader:
        screen.reloader.look()


def run_editor(screen: DebuggerScreen, command: list[str]) -> int:
    with screen.terminal() as possible:
        if not possible:
            raise QueuetyError("There is no terminal to hand to an editor here.")
        return editor.run(command)


def _place_to_open(screen: DebuggerScreen) -> tuple[Path, int]:
    debugger, rows, row = screen.debugger, screen.steps.view, screen.steps.row
    changes = _up_to_date(screen)
    for file, error in changes.errors.items() if changes else ():
        return Path(file), error.lineno or 1
    found = listings(debugger, rows, row)
    if row.what == "part" and row.place < len(found):
        found = [found[row.place]]
    for listing in sorted(found, key=lambda each: each.failed_line is None):
        return Path(listing.source.file), listing.failed_line or listing.source.line
    if debugger.program:
        return debugger.program.launch.file.absolute(), 1
    raise QueuetyError("This frame has no code to open. Select a step in the Steps pane, which Tab reaches.")


def _up_to_date(screen: DebuggerScreen) -> Changes | None:
    """The watcher may not have reported the very last save yet."""
    if screen.reloader is None:
        return None
    screen.reloader.changes.read()
    screen.reloader.mark()
    return screen.reloader.changes
