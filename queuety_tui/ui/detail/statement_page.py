"""The Step tab of a script: what the selected line did, and what each call in it did to its table."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from functools import cache, partial

from rich.text import Text
from textual.widget import Widget

from queuety import words
from queuety.analysis import Derivation, link_made
from queuety.comparing import Count
from queuety.records import REST_OF_LOOP, FrameRecord, PartEnded
from queuety.runtime import CURRENT_FIGURE
from queuety_tui.common.changes import column_name, table_changes, with_noun
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import line_name, passes_in, step_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.decoded_values import ChangedValue, DecodedValues
from queuety_tui.ui.detail.step_page import explain_failure, explain_now, listed_keys, show_printed
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.colours import highlight, marked_counts
from queuety_tui.ui.widgets.rows import Page, fit, phrase_text

_KEY = "table"  # A link's table is no variable's, so no name makes it a secret.
_LARGE_BYTES = 2_000_000

_FILES_NAMED = 4
_CODE_LINES_SHOWN = 12
_BESIDE_CODE_CELLS = 20  # About what the Steps pane needs for a line's number and for what it did.


class Links:
    """`changed` is called when a comparison that `counts` had to put off is ready."""

    def __init__(self, owner: Widget, debugger: Debugger, changed: Callable[[], object]) -> None:
        self._owner = owner
        self._debugger = debugger
        self._decoded = DecodedValues(debugger.masking)
        self._begun: set[ChangedValue] = set()  # One that fails stays here, and is not tried again.
        self._changed = changed
        self._comparing = Background(owner, lambda: None, lambda error: None)

    @property
    def busy(self) -> bool:
        return bool(self._comparing.progress)

    def counts(self, table: Derivation) -> list[Count] | None:
        """How a link's table differs from the one that went in. None means that this is not known yet."""
        assert table.old
        change = ChangedValue(self._debugger.recording, _KEY, table.old.value, table.new.value)
        if self._decoded.known_counts(change) is None and not self.busy and change not in self._begun:
            self._begun.add(change)
            compare = partial(self._decoded.count_changes, change)
            self._comparing.run("Comparing", compare, partial(self._compared, change))
        return self._decoded.known_counts(change)

    def _compared(self, change: ChangedValue, counts: list[Count]) -> None:
        self._begun.discard(change)
        self._changed()

    def open(self, part: PartEnded) -> None:
        from queuety_tui.ui.viewer.opening import open_subject  # The first frame needs no viewer.

        recording = self._debugger.recording
        table = link_made(recording.values, part)
        if table is None:
            return
        masked = self._debugger.masking.text
        read = cache(partial(self._decoded.view, recording, _KEY, table.new.value))
        subject = Subject(masked(part.label), read, matcher=self._decoded.matcher, topic=_KEY)
        subject.is_slow = table.new.value.text_size > _LARGE_BYTES
        if table.old:
            subject.read_old = cache(partial(self._decoded.view, recording, _KEY, table.old.value))
            subject.note = f"from {masked(table.old.name)}"
        open_subject(self._owner.screen, subject)

    def stop(self) -> None:
        self._comparing.stop()


def explain_statement(page: Page, debugger: Debugger, rows: SourceRows, row: Row, links: Links) -> None:
    level = debugger.level
    at_cursor = row == Row("frame", level.cursor)
    is_next = row == Row("upcoming", level.last + 1, level.upcoming.index or 0)
    is_now = is_next or (at_cursor and level.at_end)
    if is_now and debugger.navigation.is_live(level) and explain_now(page, debugger):
        return
    name = (f"Line {rows.line(row)}", "key")
    if row.what == "frame":
        _explain_frame(page, debugger, rows, level.timeline[row.number], links)
    elif row.what == "part":
        _explain_link(page, debugger, rows.contents(row.number).parts[row.index], links)
    elif row.what == "skipped":
        page.say(name, " was not taken." if level is debugger.root else " was not taken this time.")
    elif is_next:
        page.say(name, " is next. ", phrase_text(Phrase("`s` runs it, and `i` steps into a function."), "dim"))
    elif row.what == "upcoming":
        page.say(name, " has not run yet. ", phrase_text(Phrase("`t` runs up to it, and `b` breaks there."), "dim"))
    else:
        folds = Phrase(" `Space` folds and unfolds." if rows.outline.folds_around(row.index) else "")
        page.say(name, "  ", phrase_text(Phrase("`b` breaks there, and `t` runs up to it.{}", folds), "dim"))


def _explain_frame(page: Page, debugger: Debugger, rows: SourceRows, record: FrameRecord, links: Links) -> None:
    level = debugger.level
    masking = debugger.masking
    name = line_name(debugger.recording, record)
    title = (printable(name[:1].upper() + name[1:]), "key")
    keys = phrase_text(_next_keys(debugger, record), "dim") if debugger.attended else Text()
    # A script that exits, as argparse does, has printed why. Its traceback says little.
    has_exited = record.error is not None and record.error.type == "SystemExit"
    if record.error:
        page.say(title, " failed. ", keys)
        if has_exited:
            show_printed(page, masking, record.printed)
        explain_failure(page, masking, record.error)
    elif record.is_start:
        page.say(_beginning(debugger, record), " ", keys)
    elif record.is_edit:
        reason = record.details.reason or debugger.recording.branch(record.branch).reason
        page.say(printable(f"An edit made this branch: {reason}. "), keys)
    else:
        page.say(title, " ", _what_it_did(debugger, record), ".  ", (words.duration(record.duration), "dim"))
    for finding in level.analysis.findings_at(record.number)[:3]:
        page.say(printable(f"{finding.code}: {finding.message}"), style=finding.severity)
    parts = list(rows.contents(record.number).parts.values())
    _show_chain(page, debugger, parts, links)
    _explain_outside(page, debugger, record)
    if not has_exited:
        show_printed(page, masking, record.printed)
    if keys and record.is_step and not record.error:
        page.say(keys)


def _beginning(debugger: Debugger, record: FrameRecord) -> Text:
    spec = debugger.recording.spec(record.spec)
    if debugger.level is debugger.root:
        return Text.assemble("This is the start of ", (printable(spec.name), "key"), ".")
    if record.next == spec.steps[0].name:
        return Text("The loop begins.")
    given = Text.assemble(" with ", listed_keys(record.added, "added")) if record.added else ""
    return Text.assemble((printable(spec.name), "key"), " is called", given, ".")


def _what_it_did(debugger: Debugger, record: FrameRecord) -> Text:
    timeline = debugger.level.timeline
    details = record.details
    shapes = dict(table_changes(debugger.level.tables_made(record))) if not details.parts else {}
    said = [
        Text.assemble(verb, listed_keys(keys, style), how)
        for verb, keys, style, how in (
            ("set ", record.added, "added", ""),
            ("changed ", [key for key in record.changed if key not in details.in_place], "changed", ""),
            ("changed ", [key for key in record.changed if key in details.in_place], "changed", " in place"),
            ("deleted ", record.deleted, "pruned", ""),
            ("was the last to use ", record.pruned, "pruned", ", which was freed"),
        )
        if keys
    ]
    if passes := passes_in(timeline, record):
        said.insert(0, Text(f"made {passes} {'pass' if passes == '1' else 'passes'}"))
    if details.raised:
        said.insert(0, Text(printable(f"raised {details.raised}"), "warning"))
    said += [Text.assemble(f"{key_name(key)}: ", (change, "string")) for key, change in shapes.items()]
    if CURRENT_FIGURE in (details.handles or ()):
        said.append(Text("worked on the current figure"))
    return Text("; ").join(said) if said else Text("printed" if record.printed else "changed no variable")


def _explain_outside(page: Page, debugger: Debugger, record: FrameRecord) -> None:
    """Name the files that a line read, and what it did outside its process."""
    masked = debugger.masking.text
    files = [path.rpartition("/")[2] for path in record.details.files_read or () if record.is_step and "/" in path]
    said = [f"reads {words.listing(files, _FILES_NAMED)}"] if files else []
    said += list(dict.fromkeys(map(str, record.details.effects)))[:_FILES_NAMED]
    if said:
        page.say(printable(masked(f"It {words.listing(said)}.")), style="warning" if record.details.effects else "")


def _show_chain(page: Page, debugger: Debugger, parts: list[PartEnded], links: Links) -> None:
    """A row for each call that gave a table: its text, its shape, and how it differs from the table that went in."""
    blobs = debugger.recording.values
    made = [(part, with_noun(blobs, table)) for part in parts if (table := link_made(blobs, part))]
    if not made:
        return
    labels = [Text(printable(debugger.masking.text(_own_text(part)))) for part, _ in made]
    shapes = [_shape(table) for _, table in made]
    shape_width = max(map(len, shapes))
    label_width = min(max(label.cell_len for label in labels), max(16, page.width - shape_width - 36))

    def draw(index: int) -> Text:
        _, table = made[index]
        branch = "└ " if index == len(made) - 1 else "├ "
        shape = (f"  {shapes[index]:>{shape_width}}  ", "string")
        return Text.assemble((branch, "faint"), fit(labels[index], label_width), shape, _difference(table, links))

    page.rows(len(made), draw, lambda index: partial(links.open, made[index][0]))


def _explain_link(page: Page, debugger: Debugger, part: PartEnded, links: Links) -> None:
    table = link_made(debugger.recording.values, part)
    label = (printable(debugger.masking.text(part.label))[:200], "key")
    if table is None:
        page.say(label, " gave no table that can be shown.")
        return
    took = (words.duration(part.duration), "dim")
    page.say(label, " gave ", (_shape(table), "string"), ".  ", took, action=partial(links.open, part))
    if table.old:
        source = printable(debugger.masking.text(table.old.name))[:60]
        page.say(f"From {source}: ", _difference(table, links))
    new = [name for name in table.new.columns if table.old is None or name not in table.old.columns]
    gone = [name for name in (table.old.columns if table.old else ()) if name not in table.new.columns]
    for verb, names, style in (
        ("New columns: " if table.old else "Columns: ", new, "added"),
        ("Gone: ", gone, "pruned"),
    ):
        if names:
            page.say(verb, listed_keys([column_name(name) for name in names], style))
    page.say(Phrase("`Enter` opens its table."), style="dim")


def _own_text(part: PartEnded) -> str:
    """A call's text without the calls inside it, which have their own rows: `clean(…)` for `clean(load())`."""
    text = part.label
    for inner in part.inputs:
        text = text.replace(f"({inner}", "(…") if "(" in inner else text
    return text


def _shape(table: Derivation) -> str:
    rows = words.plural(table.new.rows, table.new.noun)
    return rows if table.new.is_series or not table.new.columns else f"{rows} × {len(table.new.columns):,}"


def _difference(table: Derivation, links: Links) -> Text:
    """The change of shape stands in until the cells have been compared, and where their rows cannot be lined up."""
    if table.old is None:
        return Text()
    counts = links.counts(table)
    if counts is None or table.new.noun != "row" or not all(count.noun for count in counts):
        return Text(table.change, "changed")
    return marked_counts(counts) if counts else Text("no change", "faint")


def show_long_statement(page: Page, debugger: Debugger, rows: SourceRows, row: Row, pane_width: int) -> None:
    """The Steps pane cuts a long line, so here it is whole."""
    first = rows.line(row)
    step = rows.step(row)
    if first is None or (step and "definitions" in step.options):
        return
    last = step.options["end_line"] if step else first
    lines = highlight(textwrap.dedent(debugger.masking.text(rows.outline.text(first, last))))
    if any(line.cell_len > pane_width - _BESIDE_CODE_CELLS for line in lines):
        page.gap()
        for line in lines[:_CODE_LINES_SHOWN]:
            page.say(line[:2000])


def _next_keys(debugger: Debugger, record: FrameRecord) -> Phrase:
    level = debugger.level
    hints = []
    if record.number != level.cursor:
        hints.append(Phrase("`Enter` goes to this line's variables."))
    elif not level.at_end:
        hints.append(Phrase("`s` goes forward through history, running nothing."))
    elif not debugger.navigation.is_live(level):
        hints.append(Phrase("It has ended, and `s` steps out."))
    elif debugger.program is None or record.next is None:
        hints.append(Phrase("This is the end: `S` steps back."))
    elif record.error:
        hints.append(Phrase("`E` edits it, `s` tries again, `d` opens pdb."))
    elif step := level.upcoming.step:
        verb = "goes into" if "enters" in step.options else "runs"
        into = Phrase(", and `i` steps into it" if "calls" in step.options and "enters" not in step.options else "")
        if step.name == REST_OF_LOOP:
            into = Phrase(", and `i` one more pass")
        hints.append(Phrase("`s` {} {}{}.", verb, step_name(step), into))
    if record.details.child and not (level.at_end and "calls" in getattr(level.upcoming.step, "options", ())):
        hints.append(Phrase("`i` looks inside it."))
    if record.details.parts:
        hints.append(Phrase("Click a call for its table."))
    return Phrase.join(hints)
