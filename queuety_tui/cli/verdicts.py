"""What `check` makes of each run of a script, and how it spells that out."""

from __future__ import annotations

import sys
import textwrap
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from queuety import Run, words
from queuety.analysis import Advice, Finding, Option, builder_line
from queuety.pruning import describe_pruning
from queuety.recording import Recording
from queuety.scripts import DeadVariables, dead_variables
from queuety_tui.cli.report import Report
from queuety_tui.common.text import key_name, printable

_OPTIONS_SHOWN = 8
_WIDTH = 80


@dataclass(frozen=True)
class Verdict:
    """One run's findings and advice. `number` counts the script's runs from 1."""

    number: int
    workflow: str
    status: str
    summary: str
    findings: list[Finding]
    advice: Advice | None
    dead: DeadVariables | None = None  # A script has these in place of advice.

    @classmethod
    def of(cls, run: Run, number: int) -> Verdict:
        last = run.timeline[-1]
        pruning = describe_pruning(run.recording.pruning(last.pruning))
        summary = f"{run.name}: {run.status} at #{last.number}"
        if run.recording.spec(last.spec).is_script:
            return cls(number, run.name, run.status, summary, run.findings, None, dead_variables(run.timeline))
        return cls(number, run.name, run.status, f"{summary}, {pruning}", run.findings, run.advice)

    @property
    def fails(self) -> bool:
        return self.status == "failed" or any(finding.severity == "error" for finding in self.findings)

    @property
    def gist(self) -> tuple[object, ...]:
        """What two runs have in common if one report serves for both."""
        found = tuple((finding.code, finding.key, finding.step) for finding in self.findings)
        if self.advice is None:
            return self.workflow, self.status, found
        settings = tuple(option.pruning for option in (self.advice.options[0], self.advice.options[-1]))
        return self.workflow, self.status, found, settings, tuple(self.advice.children)

    def as_dict(self) -> dict[str, Any]:
        return {
            "run": self.number,
            "workflow": self.workflow,
            "status": self.status,
            "findings": [finding.as_dict() for finding in self.findings],
            "advice": self.advice.as_dict() if self.advice else None,
            **({"dead_variables": self.dead.as_dict()} if self.dead else {}),
        }

    def write(self, report: Report) -> None:
        report.heading(_tally(self.findings))
        for finding in self.findings:
            report.line(f"  {printable(finding.heading)}")
            _write_wrapped(report, finding.message, "    ")
        report.line("")
        if self.advice:
            _write_advice(report, self.advice)
        elif self.dead:
            _write_dead_variables(report, self.dead)
        else:
            report.heading("No advice: an export does not say which keys its steps read")


class _Unjudged:
    """A run that may still go on. Only the script keeps the run itself, so that dropping it frees the file's lock."""

    def __init__(self, run: Run) -> None:
        self._run = weakref.ref(run)
        self.recording = run.recording
        self.branch = run.branch

    @property
    def run(self) -> Run:
        return self._run() or Run(self.recording, self.branch)


class ScriptRuns:
    """Every run that a script makes, from any of its threads. A run that it reopens is still the same run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: list[_Unjudged | Verdict] = []
        self._by_branch: dict[tuple[Path, int], int] = {}  # The numbers of the runs that have a file.
        self.numbers: WeakKeyDictionary[Run, int] = WeakKeyDictionary()

    def add(self, run: Run) -> None:
        with self._lock:
            self._look_at_last()
            # A new run has no file yet, so it is never taken for an older one that was recorded at the same path.
            path = run.recording.path
            number = self._by_branch.get((path.resolve(), run.branch)) if path else None
            if number:
                self._runs[number - 1] = _Unjudged(run)
            else:
                self._runs.append(_Unjudged(run))
            self.numbers[run] = number or len(self._runs)
        weakref.finalize(run, self._release_if_dropped, weakref.ref(run.recording))

    def verdicts(self) -> list[Verdict]:
        with self._lock:
            numbered = list(enumerate(self._runs, 1))
        return [each if isinstance(each, Verdict) else Verdict.of(each.run, number) for number, each in numbered]

    def _look_at_last(self) -> None:
        """Note its file, and judge it if it has completed, so that a script of many runs does not hold all values."""
        last = self._runs[-1] if self._runs else None
        if isinstance(last, _Unjudged):
            if path := last.recording.path:
                self._by_branch[path.resolve(), last.branch] = len(self._runs)
            if last.run.status == "completed":
                self._runs[-1] = Verdict.of(last.run, len(self._runs))

    def _release_if_dropped(self, reference: weakref.ref[Recording]) -> None:
        recording = reference()
        if recording and recording.locked:
            runs = [run() for run in self.numbers.keyrefs()]
            if not any(run and run.recording is recording for run in runs):  # A fork may still be using it.
                recording.release()


def _tally(findings: Sequence[Finding]) -> str:
    severities = [finding.severity for finding in findings]
    counts = [words.plural(severities.count(each), each) for each in sorted(set(severities))]
    return words.listing(counts) or "No findings"


def _write_advice(report: Report, advice: Advice) -> None:
    report.heading("Recommended")
    _write_option(report, advice.recommended)
    for child in advice.children:
        _write_wrapped(report, child.verdict, "  ")
    report.line("")
    report.heading(advice.verdict)
    # The largest windows need the fewest keys kept, so theirs are the lines worth pasting.
    others = [option for option in reversed(advice.options) if option is not advice.recommended]
    for option in others[:_OPTIONS_SHOWN]:
        _write_option(report, option)
    if len(others) > _OPTIONS_SHOWN:
        report.line(f"  ({words.plural(len(others) - _OPTIONS_SHOWN, 'smaller window')} left out)")
    if others:
        report.line("")
    for sentence in _sentences(advice):
        _write_wrapped(report, sentence, "  ")


def _write_dead_variables(report: Report, dead: DeadVariables) -> None:
    if not dead.variables:
        report.heading("No large variable is known to be held after its last use")
        return
    report.heading(f"{words.plural(len(dead.variables), 'large variable')} held after the last use")
    for name, size, line, saving in dead.variables:
        gain = f"lowers the peak by {words.size(saving)}" if saving else "does not lower the peak by itself"
        _write_wrapped(report, f"{name} ({words.size(size)}): del {name} after line {line} {gain}.", "  ")
    if dead.lowest_peak_bytes < dead.peak_bytes:
        report.line("")
        together = (
            f"The state peaks at {words.size(dead.peak_bytes)}, and with all of these deleted at "
            f"{words.size(dead.lowest_peak_bytes)}. --prune auto frees the tables and arrays among them."
        )
        _write_wrapped(report, together, "  ")


def _sentences(advice: Advice) -> Iterator[str]:
    yield (
        f"With pruning off the state's peak is {words.size(advice.unpruned_peak_bytes)}. If every key went after its "
        f"last read it would be {words.size(advice.floor_bytes)}, the least possible."
    )
    if advice.unread_keys:
        yield f"No step reads {_keys(advice.unread_keys)}."
    yield from advice.limits


def _write_option(report: Report, option: Option) -> None:
    report.line(f"  {builder_line(option.pruning)}")
    outcome = f"peak {words.size(option.peak_bytes)}; ends with {_keys(option.final_keys) or 'no keys'}"
    _write_wrapped(report, outcome, "    ")


def _keys(keys: Sequence[str]) -> str:
    return words.listing([key_name(key) for key in keys])


def _write_wrapped(report: Report, text: str, indent: str) -> None:
    """Lines are left whole in a pipe, where something may search them."""
    lines = [printable(text)]
    if sys.stdout.isatty():
        lines = textwrap.wrap(lines[0], _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    for line in lines:
        report.line(indent + line)
