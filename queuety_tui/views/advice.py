"""Advice as rows: the table of settings, and what the chosen one would do."""

from __future__ import annotations

from collections.abc import Collection
from heapq import nsmallest

from rich.text import Text

from queuety import words
from queuety.analysis import BrokenRead, WhatIf
from queuety.records import Pruning
from queuety_tui.debugger.trial import Trial
from queuety_tui.text import key_name, printable
from queuety_tui.views.rows import Page, fit, sparkline

_READS_SHOWN = 3


def verdict(trial: Trial) -> str:
    if trial.advice is None:
        return f"No advice: {trial.origin} does not record reads"
    return trial.advice.verdict if trial.length > 1 else "No advice yet"


class Settings:
    """A row for each window worth listing, then one for pruning off."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._cells: dict[int | None, tuple[str, str, str]] = {}

    def __len__(self) -> int:
        return len(self._trial.windows) + 1

    def window(self, index: int) -> int | None:
        return self._trial.windows[index] if index < len(self._trial.windows) else None

    def heading(self, width: int) -> Text:
        return Text(self._columns(width, " ", "window", "", "safe if it keeps", "peak", "ends with").plain, "faint")

    def draw(self, index: int, width: int) -> Text:
        trial, window = self._trial, self.window(index)
        mark = "▶" if window == trial.window else " "
        cells = self._cells.get(window, ("", "…", ""))
        now = "now" if window == trial.current.window else ""
        return self._columns(width, mark, "off" if window is None else f"{window:,}", now, *cells)

    def work_out(self, index: int) -> None:
        """Fill in a row. It takes a pass over the run, so drawing does not wait for it."""
        window = self.window(index)
        if window not in self._cells:
            self._cells[window] = self._figures(window)

    def _figures(self, window: int | None) -> tuple[str, str, str]:
        setting = self._trial.safe(window)
        prediction = self._trial.predict(setting)
        return (
            _keys(setting.keep) or "–",
            words.size(prediction.peak_bytes),
            _keys(prediction.final_keys) or "no keys",
        )

    def _columns(self, width: int, mark: str, window: str, now: str, keep: str, peak: str, left: str) -> Text:
        keep_width = 0 if self._trial.origin else max(4, (width // 10 * 10 - 10) * 2 // 5)
        return Text.assemble(
            (mark, "cursor"),
            (f"{window:>7} ", "key"),
            (f"{now:<4}", "accent"),
            fit(Text(keep), keep_width),
            f"{peak:>7}  ",
            (left, "dim"),
        )


def _shortened(line: str, most: int) -> str:
    return line if len(line) <= max(most, 120) else f"{line[: max(most, 120) - 20]}… (y copies it all)"


def explain_setting(page: Page, trial: Trial, *, nested: bool) -> None:
    page.say(printable(_shortened(trial.line, page.width * 2 - 40)), style="hotkey")
    if trial.length == 1 and not trial.origin:
        page.say("No step has run, so no read is known. Esc goes back, c runs the workflow, and a returns here.")
        return
    safe, bare = trial.safe(trial.window), trial.bare(trial.window)
    if safe == bare:
        _outcome(page, trial, safe, "")
    else:
        _outcome(page, trial, safe, "With a longer list" if bare.keep else "With the keep list")
        _outcome(page, trial, bare, "With today's list" if bare.keep else "Without it")
    page.gap()
    for caveat in _caveats(trial, nested=nested):
        page.say(printable(caveat), style="dim")


def _outcome(page: Page, trial: Trial, setting: Pruning, label: str) -> None:
    prediction = trial.predict(setting)
    broken, chosen = prediction.broken, setting == trial.setting
    if trial.origin:
        result = ("Which reads would break is unknown", "warning")
    else:
        result = (
            (f"✗ {words.plural(len(broken), 'read')} would break", "error") if broken else ("✓ No read breaks", "good")
        )
    head = (
        Text.assemble(("▶ " if chosen else "  ", "cursor"), (f"{label:<20}", "title" if chosen else "dim"))
        if label
        else Text()
    )
    size = f"peak {words.size(prediction.peak_bytes)} "
    bars = sparkline(prediction.sizes, prediction.length, max(1, min(32, page.width - 62)))
    page.say(head, fit(Text(*result), max(24, len(result[0]) + 2)), size, (bars * chosen, "window"))
    indent = "    " if label else ""
    for read in broken[:_READS_SHOWN]:
        page.say(indent, ("! ", "error"), _broken(trial, read))
    if len(broken) > _READS_SHOWN:
        page.say(f"{indent}  and {len(broken) - _READS_SHOWN:,} more", style="dim")
    if chosen:
        page.say(indent, _kept(trial, prediction))


def _broken(trial: Trial, read: BrokenRead) -> Text:
    verb = "iterates without" if read.iterated else "asks for"
    pruner = trial.timeline[read.pruned_after].name
    return Text.assemble(
        printable(f"{read.step} (#{read.frame}) {verb} "),
        (key_name(read.key[:60]), "key"),
        printable(f", pruned after {pruner} (#{read.pruned_after})"),
    )


def _kept(trial: Trial, prediction: WhatIf) -> str:
    said, cursor = f"Ends with {_keys(prediction.final_keys) or 'no keys'}.", trial.level.cursor
    if 0 < cursor < trial.length - 1:
        said += f" At #{cursor} it holds {_keys(prediction.keys_at(cursor)) or 'no keys'}."
    return said


def _caveats(trial: Trial, *, nested: bool) -> list[str]:
    if trial.advice is None:
        rule = f"This is what {trial.origin} would keep of the same outputs, by its own rule, which has no keep list."
        return [rule, *trial.level.outline.remarks]
    where = "This is for the sub-workflow, which prunes by its own setting: paste the line into its definition."
    return [*[where] * nested, *trial.advice.caveats, "Advice holds for this run's input and path."]


def _keys(keys: Collection[str], most: int = 8) -> str:
    shown = ", ".join(key_name(key[:60]) for key in nsmallest(most, keys))
    return f"{len(keys):,} keys: {shown}…" if len(keys) > most else shown
