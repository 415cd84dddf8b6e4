"""The Steps pane of a script: its source, with what each line did beside it.

A line in a loop or a function has many frames. It shows the one from the pass or the call that the cursor is in.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from functools import cached_property

from rich.text import Text

from queuety import Frame, words
from queuety.analysis import link_made
from queuety.records import FrameRecord, StepSpec, WorkflowSpec
from queuety_tui.common.changes import table_changes, with_noun
from queuety_tui.common.text import key_name, output_lines, printable, shortened
from queuety_tui.common.wording import passes_in
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.outline import Fold, Outline
from queuety_tui.ui.steps.view import Contents, Row, StepRows
from queuety_tui.ui.widgets.rows import fit, spread

_START = 0  # The line of the row for frame 0, above a script's text.
LONG_SECONDS = 1.0  # A line that takes so long shows its duration, even among others as slow.
_KEYS_NAMED = 4
_VALUE_CHARACTERS = 28
_LEAST_CODE_SHARE = 0.6  # A long line is cut to no less of the width than this, to make room for what it did.


class SourceMemory:
    """What the pane keeps of one level from one drawing to the next."""

    def __init__(self) -> None:
        self.toggled: dict[tuple[str, int], set[int]] = {}  # For each source, the folds that the user has changed.
        self.outlines: dict[int, Outline] = {}  # By the spec's id.
        self.outcomes: dict[tuple[int, object], list[Text]] = {}  # By frame and masking.
        self.contents: dict[int, Contents] = {}

    def for_another_level(self) -> SourceMemory:
        """Return a memory that keeps the folds, and nothing of the frames."""
        memory = SourceMemory()
        memory.toggled = self.toggled
        return memory


class SourceRows(StepRows):
    def __init__(self, debugger: Debugger, memory: SourceMemory, traced: Collection[int] = ()) -> None:
        super().__init__(debugger, {}, traced)
        level = self.level
        self._memory = memory
        self._is_root = level is debugger.root
        spec_id = level.timeline[-1].spec if self._is_root else level.record.spec
        if spec_id not in memory.outlines:
            memory.outlines[spec_id] = Outline(level.timeline.recording.spec(spec_id))
        self.outline = outline = memory.outlines[spec_id]
        self._spec: WorkflowSpec = outline.spec
        self.title = outline.file_name
        self._toggled = memory.toggled.setdefault((outline.file_name, outline.first), set())
        self._pass = level.passes.around(level.cursor)
        self._cursor_line = self._line_of_frame(level.cursor)
        following = self._spec.indexes.get(level.record.next or "")
        self._next_line = None if following is None else self._spec.steps[following].line
        self._shown = [_START] * self._is_root + outline.visible(self._toggled)

    # Rows and lines

    def __len__(self) -> int:
        return len(self._shown)

    def index(self, row: Row) -> int:
        if row.what == "line":
            return self._index_of_line(row.index)
        if row.what in ("upcoming", "skipped") and row.index < len(self._spec.steps):
            return self._index_of_line(self._spec.steps[row.index].line or _START)
        return self._index_of_line(self._line_of_frame(min(row.number, self._frames - 1)))

    def row(self, index: int) -> Row:
        line = self._shown[min(index, len(self._shown) - 1)]
        if line == self._cursor_line:
            return Row("frame", self.level.cursor)
        if line == _START:
            return Row("frame", 0)
        steps = self.outline.steps_on.get(line)
        if not steps:
            return Row("line", self._frames, line)
        row = self._row_of_steps(steps)
        if row.what == "frame" and (link := self._links_by_line(row.number).get(line)) is not None:
            return Row("part", row.number, link)
        return row

    def nearest(self, row: Row, selected: int | None) -> tuple[Row, int]:
        """A statement may have several lines, and a frame of another pass has none of its own."""
        if selected is not None and self.row(selected) == row:
            return row, selected
        index = self.index(row)
        return row if row.what == "frame" and row.number < self._frames else self.row(index), index

    def next_index(self) -> int | None:
        return None if self._next_line is None else self._index_of_line(self._next_line)

    def contents(self, number: int) -> Contents:
        if number >= self._frames:
            return Contents((), 0, {})
        if number not in self._memory.contents:
            self._memory.contents[number] = Contents.of(Frame(self._timeline, self._timeline[number]))
        return self._memory.contents[number]

    def step(self, row: Row) -> StepSpec | None:
        if row.what in ("upcoming", "skipped"):
            return self._spec.steps[row.index]
        return None if row.what == "line" else super().step(row)

    def line(self, row: Row) -> int | None:
        """The line that a row is about, in the text on show."""
        if row.what == "line":
            return row.index
        step = self.step(row)
        return step.line if step else None

    def break_target(self, row: Row) -> str | None:
        line = self.line(row) or self._next_line
        if line and row.what == "line":
            line = self.outline.statement_near(line)
        return f"{self.outline.file_name}:{line}" if line else None

    def folds_on_click(self, row: Row, index: int) -> bool:
        return self._shown[index] in self.outline.folds

    def fold(self, row: Row, index: int, unfolded: bool | None) -> Row | None:
        line = self._shown[index]
        folds = self.outline.folds_around(line)
        if not folds or (unfolded and folds[-1].first != line):
            return None
        fold = folds[-1]
        if unfolded in (None, self.outline.is_closed(fold, self._toggled)):
            self._toggled ^= {fold.first}
        return Row("line", self._frames, fold.first)

    def reveal(self, row: Row) -> None:
        line = self.line(row) or self._cursor_line
        for fold in self.outline.folds_around(line):
            if fold.first != line and self.outline.is_closed(fold, self._toggled):
                self._toggled ^= {fold.first}

    def find(self, text: str, after: int, *, backwards: bool) -> Row | None:
        lines = self.outline.lines
        here = self._shown[after]
        masked = self._debugger.masking.text
        found = [
            number for number, line in lines.items() if text in line.casefold() and text in masked(line).casefold()
        ]
        if not found:
            return None
        position = bisect_left(found, here) - 1 if backwards else bisect_right(found, here)
        return Row("line", self._frames, found[position % len(found)])

    def _index_of_line(self, line: int) -> int:
        return max(0, bisect_right(self._shown, line) - 1)

    def _line_of_frame(self, number: int) -> int:
        """An edit stands on the line before it, and the start of a loop or a function on its header."""
        while number and self._timeline[number].index is None:
            number -= 1
        if number == 0:
            return _START if self._is_root else self._spec.steps[0].line or _START
        record = self._timeline[number]
        index = self._spec.indexes.get(record.name)  # By its name, since an edit may have moved it.
        step = self.step(Row("frame", number)) if index is None else self._spec.steps[index]
        return (step.line if step else None) or _START

    def _row_of_steps(self, indexes: list[int]) -> Row:
        """The row for the steps of one line: its latest frame so far, or else its next, or else what awaits it."""
        numbers = sorted(
            number for index in indexes for number in self.level.passes.frames(self._spec.steps[index].name, self._pass)
        )
        if numbers:
            return Row("frame", numbers[max(0, bisect_right(numbers, self.level.cursor) - 1)])
        if indexes[0] == 0 and self._pass.start == 0 and not self._is_root:
            return Row("frame", 0)
        is_pass_over = self._pass.start > 0 and self._first_upcoming == 0  # Its loop's header is next.
        if self._pass.stop == self._frames and indexes[0] >= self._first_upcoming and not is_pass_over:
            return Row("upcoming", self._frames, indexes[0])
        return Row("skipped", self.level.cursor, indexes[0])

    def _links_by_line(self, number: int) -> dict[int, int]:
        """In a chain that is written with a call on each line, the index of the part that each line made."""
        record = self._timeline[number]
        index = self._spec.indexes.get(record.name)
        if not record.details.parts or index is None:
            return {}
        step = self._spec.steps[index]
        line = step.line or 0
        found = {}
        for part in self.contents(number).parts.values():
            name = re.split(r"[(\[]", part.label)[0]
            begins = re.compile(rf"\s*([\w.]*\.)?{re.escape(name)}\(" if name else r"\s*[\w.]*\[")
            later = range(line + 1, min(step.options["end_line"], self.outline.last) + 1)
            if own := next((each for each in later if begins.match(self.outline.lines[each])), None):
                found[own] = part.index
                line = own
        return found

    # Drawing

    def draw(self, index: int, width: int) -> Text:
        line = self._shown[index]
        row = self.row(index)
        fold = self.outline.folds.get(line)
        is_closed = fold is not None and self.outline.is_closed(fold, self._toggled)
        lines = range(line, fold.last + 1 if fold and is_closed else line + 1)
        left = self._gutter(lines, row, fold)
        if line == _START:
            return left + Text("start", "cursor" if self.level.cursor == 0 else "faint")
        if fold and fold.what == "cell":
            title = printable(self._debugger.masking.text(self.outline.cell_title(line)))
            left += Text.assemble(("── ", "faint"), (f"{title} " if title else "", "title"))
            return fit(left + Text("─" * (width - left.cell_len), "faint"), width)
        code = self.outline.coloured(line, self._debugger.masking)
        if self._is_passed_over(line, row):
            code = Text(code.plain, "faint")
        left += code
        if fold and is_closed:
            left.append(" …", "faint")
        beside = _longest_that_fits(self._beside(line, row), width - left.cell_len - 2, width)
        if row.what in ("frame", "part") and row.number > self.level.cursor:
            beside = Text(beside.plain, "faint")
        drawn = spread(left, beside, width)
        if line == self._next_line and not self.level.record.error:
            drawn.stylize_before("row.next")
        return drawn

    def _gutter(self, lines: range, row: Row, fold: Fold | None) -> Text:
        """`lines` are those that the row stands for, which are several if it is a closed fold."""
        step = self.step(row)
        has_break = any(line in lines for line in self._break_lines)
        arrow = Text(" ")
        if self._cursor_line in lines:
            arrow = Text("▶", "cursor")
        elif self._next_line is not None and self._next_line in lines:
            arrow = Text("→", "running" if self._running else "cursor")
        elif row.what == "frame" and row.number in self._traced:
            arrow = Text("»", "string")
        mark = Text(" ")
        if step and step.name in self._debugger.changed_steps:
            mark = Text("*", "changed")
        elif fold:
            mark = Text("▸" if len(lines) > 1 else "▾", "dim")
        number = f"{lines.start or '':>{len(str(self.outline.last))}}"
        style = "cursor" if self._cursor_line in lines else "faint"
        return Text.assemble(("●" if has_break else " ", "error"), arrow, (number, style), mark)

    @cached_property
    def _break_lines(self) -> set[int]:
        lines = set()
        for target in self._breaks:
            file_name, _, line = target.rpartition(":")
            if file_name == self.outline.file_name and line.isdecimal():
                lines.add(int(line))
            elif target in self._spec.indexes:
                lines.add(self._spec.steps[self._spec.indexes[target]].line or _START)
        return lines

    def _is_passed_over(self, line: int, row: Row) -> bool:
        """Whether a line was not taken, or is outside the loop that the user is in."""
        if (loop := self.outline.loop_around.get(line)) is not None:
            return self._row_of_steps([loop]).what == "skipped"
        header = self._spec.steps[0].line or 0
        last = max(self.outline.steps_on | self.outline.loop_around) if row.what == "line" and not self._is_root else 0
        return row.what == "skipped" or (last > 0 and not header <= line <= last)

    def _beside(self, line: int, row: Row) -> list[Text]:
        """The text beside a line, in ever shorter forms."""
        if row.what == "part":
            made = link_made(self._timeline.recording.values, self.contents(row.number).parts[row.index])
            change = with_noun(self._timeline.recording.values, made).change if made else ""
            return _table_forms("", change) if change else []
        is_running = line == self._next_line and self.level.at_end and (self._running or not self.level.record.error)
        if is_running and (progress := self._progress()):
            return [progress]
        if row.what != "frame" or line != self._line_of_frame(row.number):
            return []
        record = self._timeline[row.number]
        if record.number >= self._timeline.indexed:  # What it did to a table takes the index, which is on its way.
            return []
        key = (row.number, self._debugger.masking.version)
        if key not in self._memory.outcomes:
            self._memory.outcomes[key] = self._outcome_forms(record)
        marks = self._marks(record)
        return [_joined(form, *marks) for form in self._memory.outcomes[key] or [Text()]]

    def _marks(self, record: FrameRecord) -> list[Text]:
        """The marks that end the text beside a line, however little room there is."""
        marks = []
        if self.level.analysis.runs.pace.is_slow(record) or record.duration >= LONG_SECONDS:
            marks.append(Text(words.duration(record.duration), "slow"))
        if severity := self.level.analysis.severity_at(record.number):
            marks.append(Text("!", severity))
        step = self.step(Row("frame", record.number))
        if record.details.child and not (step and "enters" in step.options):
            marks.append(Text("↳", "accent"))
        return marks

    def _outcome_forms(self, record: FrameRecord) -> list[Text]:
        """What a frame did, in ever shorter forms."""
        masking = self._debugger.masking
        if record.error:
            return [Text(printable(f"✗ {record.error.type}"), "error"), Text("✗", "error")]
        if record.details.raised:
            return [Text(printable(f"raised {record.details.raised}"), "warning"), Text("raised", "warning")]
        if record.is_edit:
            return [Text("edited", "changed")]
        if record.is_start and record.next == self._spec.steps[0].name:  # A loop begins with all the variables.
            return []
        changes = [("+", record.added, "added"), ("~", record.changed, "changed"), ("-", record.deleted, "pruned")]
        names = [Text(mark + key_name(key), style) for mark, keys, style in changes for key in keys]
        counts = Text(words.plural(len(names), "variable"), "changed") if len(names) > 1 else _joined(*names)
        forms = [_joined(*names), counts] if len(names) <= _KEYS_NAMED else [counts]
        if passes := passes_in(self._timeline, record):
            count = Text(f"↻ {passes}", "accent")
            return [*(_joined(form, count) for form in forms), count]
        if tables := table_changes(self.level.tables_made(record)):
            key, change = tables[0]
            return _table_forms(key_name(key) if len(names) > 1 else "", change, names[0] if len(names) == 1 else None)
        if len(names) == 1 and not record.deleted:
            [key] = [*record.added, *record.changed]
            value = shortened(masking.summary(self._timeline.recording, key, record.written[key]), _VALUE_CHARACTERS)
            return [_joined(names[0], Text(printable(value), "dim")), *forms]
        if names:
            return forms
        if record.details.effects:
            effect = record.details.effects[0]
            return [Text(printable(masking.text(str(effect))), "warning"), Text(effect.kind, "warning")]
        if printed := record.printed.strip():
            first = output_lines(masking.text(printed[:20_000]))[0]
            quotes = [f"│ {shortened(first, most)}" for most in (60, 40, 24, 14)]
            return [Text(form, "dim") for form in (*quotes, "prints", "│")]
        return []


def _longest_that_fits(forms: list[Text], free: int, width: int) -> Text:
    """Only the two shortest forms are worth cutting the code for."""
    most = max(free, round(width * (1 - _LEAST_CODE_SHARE)))
    fitting = [form for form in forms[:-2] if form.cell_len <= free]
    fitting += [form for form in forms[-2:] if form.cell_len <= most]
    return next(iter(fitting), fit(forms[-1], most) if forms else Text())


def _table_forms(key: str, change: str, name: Text | None = None) -> list[Text]:
    """Ever shorter forms of a change such as `8 → 6 rows  +1 column`."""
    style = "changed" if "→" in change else "string"
    brief = re.sub(r"column(s?)", r"col\1", change).replace("  ", " ")
    rows = change.partition("  ")[0]
    whole = _joined(name or Text(key, "dim"), Text(change, style))
    return [whole, *(Text(form, style) for form in (change, brief, rows, re.sub(r" (row|message)s?$| ", "", rows)))]


def _joined(*parts: Text) -> Text:
    return Text(" ").join(part for part in parts if part)
