"""The Output and Findings tabs."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

from queuety.analysis import Finding
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import output_lines, printable
from queuety_tui.common.wording import line_name, step_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.view import Row, StepRows
from queuety_tui.ui.widgets.rows import Page, hard_wrap

_LIVE_CHARACTERS = 20_000
_FINDINGS_SHOWN = 100


def printed_by(debugger: Debugger, rows: StepRows, row: Row) -> tuple[str, str]:
    """Return the name of the step or part on the selected row, and its output."""
    level = debugger.level
    program = debugger.program
    if row.what == "part" and debugger.navigation.is_script:  # What a call prints is its statement's.
        row = Row("frame", row.number)
    if row.what == "part":
        contents = rows.contents(row.number)
        part = contents.parts.get(row.index)
        return contents.label(row.index), part.printed if part else ""
    at_end = row.number > level.last or (row.number == level.last and level.at_end)
    if program and at_end and debugger.link.running_in(level) and level.upcoming.step:
        return level.upcoming.step.name, debugger.masking.ending(debugger.link.live_output(), _LIVE_CHARACTERS)
    if row.what != "frame":
        step = rows.step(row)
        return step_name(step) if step else "This line", ""
    record = level.timeline[row.number]
    if program and level is debugger.root and (row.number == 0 or (at_end and debugger.link.script_finished)):
        return "The script", record.printed + debugger.link.script_output()
    return line_name(debugger.recording, record), record.printed


def show_output(page: Page, masking: Masking, who: str, printed: str) -> None:
    if printed:
        page.lines(_laid_out(printed, page.width, masking, masking.version))
    else:
        page.say(Phrase("{} has printed nothing. `,` and `.` change the tab.", who), style="dim")


@lru_cache(maxsize=4)
def _laid_out(printed: str, width: int, masking: Masking, version: object) -> list[str]:
    return hard_wrap(output_lines(masking.text(printed)), width)


def show_findings(page: Page, debugger: Debugger, choose: Callable[[Finding], object]) -> None:
    level = debugger.level
    findings = level.analysis.findings
    if not findings:
        reads_known = debugger.recording.origin.reads_known
        unknown = "" if reads_known else " Reads are unknown in an export, so a pruned read may not show."
        advice = Phrase("" if debugger.navigation.is_script else " `a` gives advice on the window.")
        page.say(Phrase("No findings so far.{}{}", unknown, advice), style="dim")
    for finding in findings[:_FINDINGS_SHOWN]:
        times = f", {finding.count:,} times" if finding.count > 1 else ""
        page.say(
            (f"{finding.code} ", finding.severity),
            (printable(f"{finding.step} (#{finding.frame}{times})"), "key"),
            f" {printable(finding.message)}",
            action=partial(choose, finding),
        )
    if len(findings) > _FINDINGS_SHOWN:
        page.say(f"And {len(findings) - _FINDINGS_SHOWN:,} more, which queuety check lists.", style="dim")
