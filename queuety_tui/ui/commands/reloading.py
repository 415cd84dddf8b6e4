"""Live reload: hearing of saves, re-running what changed, and opening the editor."""

from __future__ import annotations

import os
from pathlib import Path

from queuety import words
from queuety_tui.common import editor
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.session.watcher import Watcher
from queuety_tui.ui.workspace import Workspace


class Reloader:
    """Keeps the marks in step with the files, for as long as a screen is open."""

    def __init__(self, screen: Workspace) -> None:
        self._screen = screen
        self.changes = screen.debugger.watch_code()
        self._watcher = Watcher(self.changes.watched, lambda: screen.call_later(self._look))

    def mark(self) -> None:
        self.changes.mark()
        self._watcher.set_files(self.changes.watched)

    def stop(self) -> None:
        self._watcher.stop()

    def _look(self) -> None:
        with self._screen.acting():
            take_in_saves(self._screen)


def take_in_saves(screen: Workspace) -> None:
    """Look at the files again. Nothing runs, and whatever is running pauses after its step."""
    debugger = screen.debugger
    changes = screen.debugger.changes
    if changes is None:
        return
    saved = changes.read()
    changes.mark()
    if not saved:
        return
    said = f"{words.listing([os.path.basename(file) for file in saved], 3)} was saved"
    execution = debugger.link.execution
    program = debugger.link.require_program()
    # A worker that was started after the save has the new code already.
    outdated = execution and execution.command.goal == "continue" and program.saved_files()
    if debugger.playback.playing or outdated:
        debugger.playback.pause()
        debugger.notices.say(Phrase("{}, so the run pauses. `c` goes on with the new code.", said))
    elif changes.notice:
        debugger.notices.clear()
    elif program.is_idle and (debugger.root.spec.is_script or not program.last_swap.code_changed):
        debugger.notices.say(f"{said}, and no {debugger.nouns.step}'s code differs from what ran.")
    elif not execution:
        debugger.notices.say(f"{said}. The next {debugger.nouns.step} uses the new code.")


def rerun_changed(screen: Workspace) -> None:
    screen.debugger.rerun_changed()


def open_editor(screen: Workspace) -> None:
    screen.run_editor(editor.command(*_place_to_open(screen)))
    take_in_saves(screen)


def _place_to_open(screen: Workspace) -> tuple[Path, int]:
    from queuety_tui.ui.detail.other_pages import listings

    debugger = screen.debugger
    rows = screen.steps.view
    row = screen.steps.row
    changes = debugger.latest_changes()
    if changes and changes.errors:
        file, error = next(iter(changes.errors.items()))
        return Path(file), error.lineno or 1
    found = listings(debugger, rows, row)
    if row.what == "part" and row.index < len(found):
        found = [found[row.index]]
    if found:
        listing = next((each for each in found if each.failed_line is not None), found[0])
        return Path(listing.source.file), listing.failed_line or listing.source.line
    if debugger.program:
        return debugger.program.launch.file.absolute(), 1
    raise Refusal("There is no code to open here. Select a step in the Steps pane, which `Tab` reaches.")
