"""The viewer of a list of records, a table or an array."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget

from queuety import QueuetyError, comparing, values
from queuety.comparing import ABSENT
from queuety_tui.common.changes import column_name
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.positions import next_index
from queuety_tui.tables import arranging
from queuety_tui.tables.arranging import Arrangement, arrange
from queuety_tui.tables.as_csv import csv_batches
from queuety_tui.tables.cells import cell_text
from queuety_tui.tables.filters import Filter, parse_filters
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.table.pane import MARK_WORDS, TableList, status_line
from queuety_tui.ui.table.summary import SummaryPane
from queuety_tui.ui.table.view import BlankRows, TableRows
from queuety_tui.ui.viewer import exporting
from queuety_tui.ui.viewer.loading import load_table, whole_sheet
from queuety_tui.ui.viewer.screen import Viewer
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.viewer.text_screen import TextViewer
from queuety_tui.ui.widgets.line import SECRETS_ARE_MASKED, Hint, Line, masking_of

_TALL = 34  # From this height on, the summary shows from the start.
_STILL_READING = "The rows are still being read."
_STILL_COMPARING = "The rows are still being compared."
_FILTER_HELP = (
    "Such as > 100, != null, dest = BQN and month < 3, or any text that the cell holds. With none, the filters go."
)


class TableViewer(Viewer):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("D", "only_changes", "Show only the changed rows; again, only one kind"),
        Binding("I", "summary", "Show the column's summary, or hide it"),
        Binding("O", "sort", "Sort by this column; again, the other way; again, not at all"),
        Binding("F,vertical_line", "filter", "Filter the rows", key_display="F |"),
        Binding("M", "match_by", "Match old and new rows by this column; again, by content; again, as at first"),
        Binding("v", "as_text", "Show the whole list as text"),
        Binding("y", "copy", "Copy the cell"),
        Binding("W", "save", "Write the rows on show to a CSV file"),
    ]

    def __init__(self, shown: Subject, source: Source | None = None) -> None:
        super().__init__("Table", shown, source)
        self.list = TableList()
        self.how = Arrangement(rows=shown.rows)
        self._loading = self.background()
        self._arranging = self.background()
        self._searching = self.background()
        self._saving = self.background(outlives_frame=True)
        self._summary = SummaryPane(self.background())
        self._status = Line(lambda width: status_line(self.list, width), classes="status")
        self._matches: list[int] | None = None  # Positions among the rows on show, once they are found.
        self._searched_masks = False  # Whether the last search found nothing, in a table that has masks.
        self._waiting_match: int | None = None  # The direction of a search that has yet to end.
        self._has_moved = False

    @property
    def _is_reading(self) -> bool:
        """Whether blank rows are keeping the user's place while another frame's rows are read."""
        return isinstance(self.list.table, BlankRows)

    def body(self) -> Iterable[Widget]:
        return *self.list.header, self.list, self._status, self._summary

    def on_mount(self) -> None:
        self._summary.display = self.app.size.height >= _TALL
        self.load()

    def load(self) -> None:
        changes = [Hint("D", "Differences")] if self.shown.has_changed else []
        tools = [Hint("I", "Info"), Hint("O", "Order"), Hint("F", "Filter"), Hint("/", "Find")]
        more = [Hint("enter", "Open row", "Enter"), Hint("W", "CSV")]
        if changes:
            more += [Hint("]", "Next change"), Hint("M", "Match by")]
        self.offer([*changes, *tools, *self.step_hints(), *more])
        self.set_caveat(Phrase())
        load_table(self.shown, self.list, self._loading, lambda: self.how, self._show)
        self._follow_cursor()

    def search(self) -> None:
        self._matches = None
        self._waiting_match = None
        if self.list.table is not None:
            self.list.table.sought = self.sought
            self.list.refresh()
        if self.sought:
            self.action_match(0)

    def on_row_list_moved(self) -> None:
        self._has_moved = True
        self._follow_cursor()

    def on_row_list_chosen(self) -> None:
        if self.list.table is not None and (row := self._read_row()) is not None:
            sheet = self.list.table.sheet
            is_removed = sheet.mark(row) == "-"
            title = f"{self.shown.title}[{sheet.old_row(row) if is_removed else row}]"
            view, old = sheet.record(row)
            subject = Subject.of(title, view, old if sheet.changes else ABSENT, "removed" if is_removed else "")
            self.app.push_screen(TextViewer(subject))

    def action_close(self) -> None:
        """A file that was cut short by quitting would pass for the whole table."""
        if self._saving.progress:
            self.say("The file is still being written. Close this once it is.")
        else:
            super().action_close()

    def action_as_text(self) -> None:
        if self._is_reading:
            self.say(_STILL_READING)
        elif self.list.table is not None and self.list.table.sheet.grid.items is not None:
            self.app.push_screen(TextViewer(self.shown))
        else:
            self.say(Phrase("Only a list can be shown as text. `Enter` opens one row."))

    def action_summary(self) -> None:
        self._summary.display = not self._summary.display
        self._follow_cursor()

    def action_sort(self) -> None:
        if column := self.list.column:
            how = self.how
            if how.sort != column.name:
                self._rearrange("Sorting", replace(how, sort=column.name, descending=False))
            else:
                self._rearrange("Sorting", replace(how, sort=None if how.descending else how.sort, descending=True))

    def action_only_changes(self) -> None:
        sheet = self.list.table.sheet if self.list.table is not None else None
        kinds = [mark for mark in "-+~" if sheet and sheet.rows_marked(mark)]
        if not kinds and not self.how.marks:
            self.say(_STILL_COMPARING if self._loading.progress else "No row has changed here.")
            return
        choices = ["", "-+~", *(kinds if len(kinds) > 1 else [])]
        following = choices[(choices.index(self.how.marks) + 1) % len(choices)] if self.how.marks in choices else ""
        self._rearrange(f"Finding the {MARK_WORDS[following]} rows", replace(self.how, marks=following))

    def action_filter(self) -> None:
        table = self.list.table
        column = self.list.column
        if table is None or column is None:
            return

        def read(typed: str) -> Answer[tuple[Filter, ...]]:
            if not typed.strip():
                return Answer(())
            filters = (*self.how.filters, *parse_filters(typed, column, table.sheet.columns))
            return Answer(filters, " and ".join(map(str, filters)))

        def answered(answer: Answer[tuple[Filter, ...]] | None) -> None:
            if answer:
                self._rearrange(
                    "Filtering", replace(self.how, filters=answer.value, rows=self.how.rows if answer.value else None)
                )

        self.app.push_screen(Prompt(f"Filter {column.label[:40]}", _FILTER_HELP, read, "Apply"), answered)

    def action_match_by(self) -> None:
        shown = self.shown
        column = self.list.column
        if column is None or not shown.has_changed:
            self.say("This step did not change these rows, so there is nothing to match.")
            return
        chosen = shown.matcher.chosen.get(shown.topic)
        key: values.Name | None = column.name
        if chosen == column.name:
            key = comparing.CONTENT
        elif chosen == comparing.CONTENT:
            key = None
        shown.matcher.chosen[shown.topic] = key
        if self.source:
            self.source.match_by(key)
        self.say()
        self.load()

    def action_match(self, direction: int) -> None:
        table = self.list.table
        if table is None:
            return
        if self._matches is None and self.sought:
            self._waiting_match = direction
            if self._is_reading:
                return

            def find() -> tuple[list[int], bool]:
                matches = arranging.search(table.sheet, table.rows, self.sought, self._searching.report)
                return matches, not matches and any(map(table.sheet.has_masks, table.sheet.columns))

            def found(result: tuple[list[int], bool]) -> None:
                self._waiting_match = None
                self._matches, self._searched_masks = result
                self.action_match(direction)

            self._searching.run("Searching", find, found)
            return
        matches = self._matches or []
        position = next_index(matches, self.list.selected, direction)
        if matches:
            row = table.rows[matches[position]]
            wanted = self.sought.casefold()
            texts = (cell_text(table.sheet.cell(row, column).value).casefold() for column in table.sheet.columns)
            self._go(matches[position], next((index for index, text in enumerate(texts) if wanted in text), None))
        self.say_match(position, len(matches), has_masks=self._searched_masks)

    def action_change(self, direction: int) -> None:
        table = self.list.table
        position = table.next_change(self.list.selected, direction) if table is not None else None
        if table is None or position is None:
            self.say(_STILL_COMPARING if self._loading.progress else "No row on show has changed.")
            return
        marks = (table.sheet.cell(table.rows[position], column).mark for column in table.sheet.columns)
        self.say()
        self._go(position, next((index for index, mark in enumerate(marks) if mark == "~"), None))

    def action_copy(self) -> None:
        table = self.list.table
        row = self._read_row()
        column = self.list.column
        if table is not None and row is not None and column:
            try:
                self.say(
                    exporting.copy(self.app, "the cell", cell_text(table.sheet.cell(row, column).value, 10**9)), "good"
                )
            except QueuetyError as error:
                self.say(error)

    def action_save(self) -> None:
        def write(file: Path) -> None:
            if self.list.table is None:
                return
            on_show = self.list.table.sheet
            is_reading = self._is_reading
            shown = self.shown
            how = self.how

            def work() -> Phrase:
                lacks_changes = how.marks and on_show.changes is None  # They may still be being worked out.
                sheet = whole_sheet(shown) if is_reading or lacks_changes else on_show
                rows = arrange(sheet, how)  # Those on show may not have caught up with a new filter yet.
                return exporting.write(
                    file, csv_batches(sheet, rows, self._saving.report, with_changes=bool(how.marks))
                )

            self._saving.run("Writing", work, lambda said: self.say(said, "good"))

        if self._saving.progress:
            self.say("The last file is still being written.")
        elif self.list.table is not None:
            exporting.ask_for_file(self.app, self.shown.title, "CSV", write)

    def _rearrange(self, doing: str, how: Arrangement) -> None:
        self.how = how
        self._has_moved = True
        self.say()
        table = self.list.table
        if table is not None and not self._is_reading:  # Or else it is arranged once it has been read.

            def arranged(rows: TableRows) -> None:
                self._show(rows)
                self._go(0, None)

            self._arranging.run(doing, lambda: TableRows.arranged(table.sheet, how), arranged)

    def _show(self, table: TableRows) -> None:
        changes = table.sheet.changes
        self._arranging.stop()
        self._searching.stop()
        self._matches = None
        table.sought = self.sought
        self.counts = table.sheet.counts
        self.list.show_table(table)
        self.set_caveat(_caveat(table, masking_of(self)))
        if self._is_reading:
            self._follow_cursor()
            return
        if table.how != self.how:  # It was changed while the table was loading.
            self._rearrange("Arranging", self.how)
        elif self.shown.column and not self._has_moved:
            labels = [column.label for column in table.sheet.columns]
            self._go(0, labels.index(self.shown.column) if self.shown.column in labels else None)
        elif changes and not self._has_moved:
            self.list.show_first_change()
        chosen = self.shown.matcher.chosen.get(self.shown.topic)
        if changes and chosen is not None and chosen not in (comparing.CONTENT, changes.matched_by):
            self.say(Phrase("{} cannot match the rows, since it is not unique on both sides.", column_name(chosen)))
        self._follow_cursor()
        if self._waiting_match is not None:
            self.action_match(self._waiting_match)

    def _read_row(self) -> int | None:
        """The selected row. If it has not been read yet, this says so and returns None."""
        if self._is_reading:
            self.say(_STILL_READING)
            return None
        return self.list.row

    def _go(self, position: int, column: int | None) -> None:
        self.list.select(position)
        self.list.action_column(0 if column is None else column - self.list.column_index)

    def _follow_cursor(self) -> None:
        self._status.refresh()
        if self.list.table is None or self._is_reading:
            self._summary.follow(None, None)
        else:
            self._summary.follow(self.list.table.sheet, self.list.column)


def _caveat(table: TableRows, masking: Masking) -> Phrase:
    """Rows are sorted and filtered by what shows, since their true order would tell of the secrets."""
    if table.masked_column is None or masking.is_revealed:
        return Phrase()
    return Phrase("Only what shows of {} is compared. {}", table.masked_column.label[:40], SECRETS_ARE_MASKED)
