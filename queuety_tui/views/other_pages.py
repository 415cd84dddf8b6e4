"""The Output and Findings tabs."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial

from queuety_tui.debugger import Debugger
from queuety_tui.text import output_lines, printable
from queuety_tui.views.rows import Page, hard_wrap
from queuety_tui.views.steps import Row, StepRows

_LIVE_CHARACTERS = 20_000
_FINDINGS_SHOWN = 100


def printed_by(debugger: Debugger, rows: StepRows, row: Row) -> tuple[str, str]:
    """Whose output the selected row has to show, and that output."""
    level, program = debugger.level, debugger.program
    if row.what == "part":
        contents = rows.contents(row.number)
        part = contents.parts.get(row.place)
        return contents.label(row.place), part.printed if part else ""
    at_end = row.number > level.last or (row.number == level.last and level.at_end)
    if program and at_end and debugger.running_in(level) and level.upcoming.step:
        return level.upcoming.step.name, debugger.live_output()[-_LIVE_CHARACTERS:]
    if row.what != "frame":
        step = rows.step(row)
        return step.name if step else "", ""
    entry = level.timeline[row.number]
    if program and level is debugger.root and (row.number == 0 or (at_end and debugger.script_finished)):
        return "The script", entry.printed + debugger.script_output()
    return entry.name, entry.printed


def show_output(page: Page, who: str, printed: str) -> None:
    if printed:
        page.lines(_laid_out(printed, page.width))
    else:
        page.say(printable(f"{who} has printed nothing. , and . change the tab."), style="dim")


@lru_cache(maxsize=4)
def _laid_out(printed: str, width: int) -> list[str]:
    return hard_wrap(output_lines(printed), width)


def show_findings(page: Page, debugger: Debugger, go: Callable[[int], None]) -> None:
    level = debugger.level
    findings = level.analysis.findings
    if not findings:
        unknown = " Reads are unknown in an export, so a pruned read may not show." if level.outline.origin else ""
        page.say(f"No findings so far.{unknown} a gives advice on the window.", style="dim")
    for finding in findings[:_FINDINGS_SHOWN]:
        times = f", {finding.count:,} times" if finding.count > 1 else ""
        page.say(
            (f"{finding.code} ", finding.severity),
            (printable(f"{finding.step} (#{finding.frame}{times})"), "key"),
            f" {printable(finding.message)}",
            action=partial(go, finding.frame),
        )
    if len(findings) > _FINDINGS_SHOWN:
        page.say(f"And {len(findings) - _FINDINGS_SHOWN:,} more, which queuety check lists.", style="dim")
