"""Frames and runs as plain lines or as JSON: what `run` and `show` print."""

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TextIO

import click
import orjson
from rich.cells import cell_len, set_cell_size

from queuety import Frame, PrunedKeyError, Run, values, words
from queuety.analysis import Finding, Pace, link_made, step_findings, tables_made
from queuety.recording import GONE, Head, Recording, Snapshot, Timeline
from queuety.records import STATEMENT, FrameRecord, LiveKey, StepSpec, WorkflowSpec
from queuety.values import Value
from queuety_tui.cli.streams import discard, flush_script_output, is_coloured, say
from queuety_tui.common.changes import table_changes, with_noun
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import key_name, printable, printable_json, shortened
from queuety_tui.common.wording import other_result, remark

_KEYS_SHOWN = 16
_WIDTH = 80
_WIDEST_KEY = 24
_SIZE_WIDTH = 8
_SMALL_BYTES = 100_000  # A larger value is not decoded for the sake of one line.

_MARKS_SHOWN = 6
_WIDEST_NAME = 48


def summary_lines(recording: Recording, masking: Masking, live_keys: Mapping[str, LiveKey]) -> Iterator[str]:
    """A line for each of the last keys, with secrets masked."""
    shown = list(live_keys)[-_KEYS_SHOWN:]
    names = {key: key_name(masking.line(key)) for key in shown}
    name_width = min(_WIDEST_KEY, max(map(cell_len, names.values()), default=0))
    room = _WIDTH - name_width - _SIZE_WIDTH - 5
    is_whole = len(shown) == len(live_keys)
    if not is_whole:
        yield f"  ({words.plural(len(live_keys) - len(shown), 'earlier key')})"
    for key in shown:
        value = live_keys[key].value
        text = printable_json(_describe(recording, masking, key, value, room))
        is_whole = is_whole and not value.blob and not text.endswith("…")
        yield f"  {_fit(names[key], name_width)}{words.size(value.size):>{_SIZE_WIDTH}}  {_fit(text, room).rstrip()}"
    if not is_whole:
        yield "Add --state to print all of it."


def _describe(recording: Recording, masking: Masking, key: str, value: Value, room: int) -> str:
    if value.text_size > _SMALL_BYTES:
        return masking.summary(recording, key, value)
    view = masking.view(recording, key, value)
    start = values.preview(view, room)
    summary = values.summary(view)
    names_its_type = isinstance(view, values.Opaque) and start.startswith(f"{values.type_name(view)}(")
    return f"{summary} {start}" if summary and start.endswith("…") and not names_its_type else start


def _fit(text: str, width: int) -> str:
    return set_cell_size(text, width) if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}…"


def keep_stdout_for_json() -> TextIO:
    """Return the real standard output. From here on, whatever else is printed goes to standard error."""
    sys.stdout.flush()
    real = _own_stdout("utf-8")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return real


def write_json(stream: TextIO, document: object) -> None:
    """Write one line of JSON, in UTF-8 whatever the locale."""
    _write(stream, _dump(document, indent=False).encode())


def say_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        colour = "red" if finding.severity == "error" else "yellow"
        say(printable(f"{finding.heading}: {finding.message}"), colour)


def say_step_findings(run: Run) -> None:
    """Those about data take time, and are left to `check`."""
    say_findings(each for each in step_findings(run.timeline) if not _is_mended(run, each))


def _is_mended(run: Run, finding: Finding) -> bool:
    """Whether it is a pruned read that once failed a step, in a run that has since been resumed to its end."""
    record = run.timeline[finding.frame]
    if run.status != "completed" or finding.severity != "error" or finding.count > 1 or record.details.child:
        return False
    return record.error is not None and (record.error.type == PrunedKeyError.__name__ or record.kind == STATEMENT)


class Report:
    """Writes a line for each frame, then a summary of the final state. Secrets are masked, except in JSON."""

    def __init__(self, masking: Masking, *, as_json: bool = False, state: bool = False) -> None:
        self.masking = masking
        self.stream = keep_stdout_for_json() if as_json else _own_stdout(sys.stdout.encoding)
        self._json = as_json
        self._state = state
        self._colour = is_coloured(self.stream)
        self._spec: WorkflowSpec | None = None
        self._name_width = 0
        self._pace = Pace()

    def frame(self, run: Run, record: FrameRecord) -> None:
        if self._json:
            write_json(self.stream, Frame(run.timeline, record).as_dict(state=self._state))
            return
        if record.is_start or record.error or self._state:
            self.masking.learn(run.recording)
        spec = run.recording.spec(record.spec)
        if spec is not self._spec:
            self._spec = spec
            widths = (cell_len(self._step_label(step)) for step in spec.steps[:1000])
            self._name_width = min(_WIDEST_NAME, max([len("payload"), *widths]))
        self._pace.take(record)
        self.line(self._describe(run.timeline, record))
        if self._state:
            self._show_state(run.timeline.at(record.number))

    def end(self, run: Run) -> None:
        if self._json:
            return
        last = run.timeline[-1]
        unpruned = f" ({words.size(last.unpruned_size)} unpruned)" if last.unpruned_size > last.size else ""
        self.line(f"\n{printable(run.name)}: {run.status}, state {words.size(last.size)}{unpruned}")
        if run.status == "cancelled":
            self._show_undos(run)
        if self._state:
            self._show_state(run.timeline.at(last.number))
            return
        # The timeline would index every frame to find these, which doubles the memory of a long run.
        length = len(run.timeline)
        head = run.runner.head if run.runner and run.runner.is_current() else Head(run.recording, run.branch, length)
        for line in summary_lines(run.recording, self.masking, head.state.live_keys):
            self.line(line)

    def heading(self, text: str) -> None:
        if not self._json:
            self.line(self._paint(printable(text), "cyan"))

    def line(self, text: str) -> None:
        _write(self.stream, self.masking.line(text).encode(self.stream.encoding, "backslashreplace"))

    def _show_undos(self, run: Run) -> None:
        """Name what cancelling undid, and give a line to each thing that it did not."""
        self.masking.learn(run.recording)
        undos = run.timeline.undos()
        if undone := [undo.name for undo in undos if undo.has_worked]:
            self.line(printable(f"Undone: {words.listing(undone)}."))
        for undo in undos:
            if undo.not_undone:
                self.line(self._paint(printable(undo.left_as_it_is), "red"))
            elif undo.error:
                said = f"{undo.name} was not undone: {self.masking.text(str(undo.error))}"
                self.line(self._paint(printable(said)[:300], "red"))
            elif not undo.has_ended:
                self.line(
                    self._paint(printable(f"{undo.name} may not be undone: its handler was not seen to end."), "red")
                )

    def _show_state(self, snapshot: Snapshot) -> None:
        """Print the whole state as JSON, with escapes if the locale cannot hold every character."""
        recording = snapshot.timeline.recording
        data = {
            self.masking.line(key): values.as_json(self.masking.view(recording, key, live_key.value))
            if recording.values.has(live_key.value)
            else GONE
            for key, live_key in snapshot.live_keys().items()
        }
        text = _dump(data, indent=True) if self.stream.encoding.lower() == "utf-8" else json.dumps(data, indent=2)
        _write(self.stream, text.encode(self.stream.encoding, "backslashreplace"))

    def _label(self, name: str) -> str:
        """A name as it will be written, so that it can be measured."""
        encoding = self.stream.encoding
        return printable(name if name.isascii() else name.encode(encoding, "backslashreplace").decode(encoding))

    def _step_label(self, step: StepSpec) -> str:
        """A statement has its line before it, and is cut so that what it did stays in view."""
        if step.line is None:
            return self._label(step.name)
        return self._label(shortened(f"line {step.line:<3} {self.masking.text(step.name)}", _WIDEST_NAME))

    def calls(self, run: Run, record: FrameRecord) -> None:
        """Write a line for each call in a statement that gave a table."""
        for part in run.timeline.parts(record) if record.kind == STATEMENT and not self._json else ():
            if table := link_made(run.recording.values, part):
                label = shortened(self.masking.text(part.label), _WIDEST_NAME)
                shape = f"{table.new.rows:,} × {len(table.new.columns):,}"
                self.line(
                    printable(f"       {label:<{_WIDEST_NAME}} {shape}  {table.change if table.old else ''}".rstrip())
                )

    def _describe(self, timeline: Timeline, record: FrameRecord) -> str:
        spec = timeline.recording.spec(record.spec)
        step = spec.step_of(record) if spec.is_script else None
        name = self._step_label(step) if step else self._label(record.name)
        padding = " " * (self._name_width - (len(name) if name.isascii() else cell_len(name)))
        took = f"{words.duration(record.duration) if record.is_timed else '':>7}"
        slow = self._pace.is_slow(record)
        differs = other_result(timeline.recording, record)
        parts = [
            self._marks("+", [*record.added, *record.restored], "green"),
            self._marks("~", record.changed, "yellow"),
            self._marks("-", [*record.pruned, *record.deleted], "red"),
            self._paint(printable(remark(record)), "cyan"),
            self._paint(printable(f"({record.details.reason})"), "cyan") if record.is_edit else "",
            self._paint(f"({differs})", "yellow") if differs else "",
            self._paint("(slow)", "yellow") if slow else "",
            self._paint(printable(self.masking.text(f"FAILED {record.error}"))[:200], "red") if record.error else "",
        ]
        figures = f"{self._paint(took, 'yellow') if slow else took} {words.size(record.size):>7}"
        number = f"#{record.number}"
        changes = " ".join(part for part in parts if part)
        made = (with_noun(timeline.recording.values, each) for each in tables_made(timeline, record))
        tables = ", ".join(f"{key_name(key)} {change}" for key, change in table_changes(made))
        return f"{number:>4} {name}{padding} {figures}  {changes}  {tables}".rstrip()

    def _marks(self, sign: str, keys: Sequence[str], colour: str) -> str:
        if not keys:
            return ""
        more = f" and {len(keys) - _MARKS_SHOWN:,} more" if len(keys) > _MARKS_SHOWN else ""
        return self._paint(" ".join([sign + key_name(key) for key in keys[:_MARKS_SHOWN]]) + more, colour)

    def _paint(self, text: str, colour: str) -> str:
        return click.style(text, fg=colour) if self._colour and text else text


def _own_stdout(encoding: str) -> TextIO:
    """A stream that stays ours, whatever the script does to `sys.stdout`."""
    return open(os.dup(1), "w", encoding=encoding)


def _write(stream: TextIO, line: bytes) -> None:
    try:
        flush_script_output()
        stream.buffer.write(line + b"\n")
        stream.flush()
    except OSError:
        discard(stream.fileno())
        raise


def _dump(document: object, *, indent: bool) -> str:
    try:
        text = orjson.dumps(document, option=orjson.OPT_INDENT_2 if indent else None).decode()
    except orjson.JSONEncodeError:  # An export can hold what a step could not have returned.
        text = json.dumps(document, indent=2 if indent else None)
    return printable_json(text)
