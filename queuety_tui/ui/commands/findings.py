"""Findings about data: looking for them in the background, and opening the rows that show one."""

from functools import partial

from queuety.analysis import Evidence, Finding, RecordedTable
from queuety_tui.ui.state.tree import is_worth_reading
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.workspace import Workspace


class DataSearch:
    """Searches the frames of the level on show, whenever the debugger has nothing else to do."""

    def __init__(self, screen: Workspace) -> None:
        self._screen = screen
        self._background = Background(screen, lambda: None, lambda error: None)  # The panes tell of any damage.

    @property
    def busy(self) -> bool:
        return bool(self._background.progress)

    def follow(self) -> None:
        level = self._screen.debugger.level
        stop = len(level.timeline)
        if self.busy or self._screen.debugger.busy or level.data_searched == stop:
            return
        level.data_searched = stop

        def show(findings: list[Finding]) -> None:
            if findings != level.analysis.about_data:
                level.analysis.about_data = findings
                self._screen.call_later(self._screen.redraw)
            else:  # More frames may have come meanwhile.
                self._screen.call_later(self.follow)

        self._background.run("Searching", partial(level.search_data, stop, is_worth_reading), show)

    def stop(self) -> None:
        self._background.stop()


def open_finding(screen: Workspace, finding: Finding) -> None:
    """Go to a finding's frame. If it is about data, also open its table on the rows that show it."""
    screen.go(finding.frame)
    if finding.evidence:
        from queuety_tui.ui.viewer.opening import open_subject  # The first frame needs no viewer.

        open_subject(screen, _subject(screen, finding, finding.evidence))


def _subject(screen: Workspace, finding: Finding, evidence: Evidence) -> Subject:
    decoded = screen.state.memory.decoded
    recording = screen.debugger.recording
    made, table, rows = evidence

    def view(table: RecordedTable) -> object:
        return table.view_in(decoded.view(recording, table.key, table.value))

    is_result = table == made.new
    return Subject(
        table.name,
        partial(view, table),
        partial(view, made.old) if is_result and made.old and made.is_comparable else None,
        f"{finding.code}, {'after' if is_result else 'before'} #{finding.frame}",
        is_slow=decoded.is_slow_to_view(recording, table.key, table.value),
        rows=rows or None,
        column=finding.column,
    )
