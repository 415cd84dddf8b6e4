"""The lower pane, which explains whatever is selected."""

from __future__ import annotations

from collections.abc import Callable

from rich.style import Style
from rich.text import Text
from textual.message import Message

from queuety.analysis import Finding
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.detail.key_page import explain_key, list_events
from queuety_tui.ui.detail.other_pages import listings, printed_by, show_findings, show_output, show_source
from queuety_tui.ui.detail.statement_page import Links, explain_statement, show_long_statement
from queuety_tui.ui.detail.step_page import explain_step
from queuety_tui.ui.state.pane import StateTree
from queuety_tui.ui.state.preview import PreviewLines, selected_path
from queuety_tui.ui.steps.pane import StepsList
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.widgets.line import masked_row
from queuety_tui.ui.widgets.row_list import PageView
from queuety_tui.ui.widgets.rows import Page, phrase_text

TABS = ("Key", "Step", "Output", "Source", "Findings")
_LEAST_SPARE_ROWS = 3
_SHORT_BYTES = 24  # A value that is no longer fits its own row.


class Detail(PageView):
    class FindingChosen(Message):
        def __init__(self, finding: Finding) -> None:
            super().__init__()
            self.finding = finding

    def __init__(
        self,
        debugger: Debugger,
        steps: StepsList,
        state: StateTree,
        go: Callable[[int], None],
        has_preview: Callable[[], bool],
        *,
        id: str,
        classes: str,
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.tab = "Step"
        self._debugger = debugger
        self._steps = steps
        self._state = state
        self._go = go
        self._has_preview = has_preview  # Whether another pane previews the selected value.
        self._preview = PreviewLines(self, lambda: self.call_later(self.update))
        self.links = Links(self, debugger, self.refresh)
        self._subject: tuple[object, ...] = ()
        self._follows_script = False

    @property
    def busy(self) -> bool:
        return self.links.busy or self._preview.busy

    def on_unmount(self) -> None:
        self.links.stop()
        self._preview.stop()

    def explain(self, tab: str) -> None:
        """The selection moved in the pane that this tab is about. A tab that follows the steps stays."""
        if tab == "Key" or self.tab not in ("Output", "Source"):
            self.tab = tab

    def follow_script(self) -> None:
        """Show what a workflow's file prints as it goes on, until it comes to another dispatch or resumes the run."""
        self.tab = "Output"
        self._follows_script = True

    def arrived(self) -> None:
        """The cursor moved. A failure is shown, and so is a pruned read unless the user is working in this pane."""
        level = self._debugger.level
        if self._follows_script and not self._debugger.link.script_finished:
            self._follows_script = False
            self.tab = "Step"
        if level.record.error or (level.analysis.severity_at(level.cursor) == "error" and not self.has_focus):
            self.tab = "Step"

    def select_next_action(self) -> None:
        """Select the next paragraph that Enter acts on, such as a finding, going round at the end."""
        action = self.page.action
        starts = [row for row in range(len(self.page)) if action(row) and action(row) is not action(row - 1)]
        if starts:
            row = next((start for start in starts if start > self.selected), starts[0])
            self.show(self.page, selected=row, top=row)

    def cycle_tabs(self, by: int) -> None:
        self.action_tab(TABS[(TABS.index(self.tab) + by) % len(TABS)])

    def action_tab(self, tab: str) -> None:
        self.tab = tab
        self.update()

    def update(self) -> None:
        debugger = self._debugger
        selected = {"Key": self._state.chosen, "Findings": None}.get(self.tab, self._steps.row)
        subject = (self.tab, debugger.level, debugger.notices.latest, selected)
        at_bottom = self.top + self.size.height >= len(self.page)
        self.write(self._fill, rewind=subject != self._subject)
        if self.tab == "Output" and debugger.link.execution and (at_bottom or subject != self._subject):
            self.select(len(self.page))
        self._subject = subject
        self.border_title = self._tabs()
        cramped = len(self.page) > self.size.height and not self.screen.has_class("expanded")
        self.border_subtitle = Text.assemble(("x", "hotkey"), " more") if cramped and self.size.height else None

    def on_resize(self) -> None:
        self.update()

    def _fill(self, page: Page) -> None:
        debugger = self._debugger
        rows = self._steps.view
        row = self._steps.row
        about_code = debugger.changes.notice if debugger.changes else None
        for notice in filter(None, [debugger.notices.latest, about_code]):
            said = masked_row(phrase_text(notice.phrase, lines=True), debugger.masking, labelled=True)
            page.say(said, style=notice.tone)
        if debugger.level.is_ahead:
            page.say("Reading the earlier steps…", style="dim")
            return
        match self.tab:
            case "Key":
                explain_key(page, debugger.level, self._state.view, self._state.path)
                self._preview_value(page)
                list_events(page, debugger.level, self._state.path, self._go)
            case "Step" if isinstance(rows, SourceRows):
                explain_statement(page, debugger, rows, row, self.links)
                show_long_statement(page, debugger, rows, row, self._steps.size.width)
                if row == Row("frame", debugger.level.cursor) and self._state.node.mark in "+~":
                    self._preview_value(page)
            case "Step":
                explain_step(page, debugger, rows, row)
                if self._spare_rows(page) and listings(debugger, rows, row):
                    show_source(page, debugger, rows, row)
            case "Output":
                show_output(page, debugger.masking, *printed_by(debugger, rows, row))
            case "Source":
                show_source(page, debugger, rows, row)
            case "Findings":
                show_findings(page, debugger, lambda finding: self.post_message(self.FindingChosen(finding)))

    def _spare_rows(self, page: Page) -> int:
        """The rows that are left for what is selected. There are none while the pane has pruning to explain."""
        spare = self.size.height - len(page)
        return spare if spare >= _LEAST_SPARE_ROWS and not self._debugger.shows_pruning else 0

    def _preview_value(self, page: Page) -> None:
        """Fill the spare rows with the selected value, unless its own row or another pane shows it already."""
        node = self._state.node
        is_shown = self._has_preview() or (not node.foldable and (node.size or 0) <= _SHORT_BYTES)
        if not is_shown and (height := self._spare_rows(page)):
            self._preview.follow(self._state.view, selected_path(self._state), page.width, height)
            lines = self._preview.lines
            page.rows(len(lines), lines.__getitem__, lambda _: self._state.action_choose)

    def _tabs(self) -> Text:
        findings = self._debugger.level.analysis.findings
        worst = "error" if any(finding.severity == "error" for finding in findings) else "warning"
        nouns = self._debugger.nouns
        names = {"Key": nouns.key.capitalize(), "Step": nouns.step.capitalize()}
        labels = []
        for tab in TABS:
            label = Text(names.get(tab, tab), "hotkey" if tab == self.tab else "tab")
            if tab == "Findings":
                label.append(f" ({len(findings):,})", worst if findings else "")
            label.stylize(Style(meta={"@click": f"tab({tab!r})"}))
            labels.append(Text.assemble("[", label, "]") if tab == self.tab and self.app.no_color else label)
        return Text(" · ", "tab").join(labels)
