"""Advice as rows: the table of settings, and what the chosen one would do."""

from __future__ import annotations

from collections.abc import Collection
from heapq import nsmallest

from rich.text import Text

from queuety import words
from queuety.analysis import Advice, BrokenRead, WhatIf
from queuety.pruning import describe_pruning
from queuety.records import Pruning, Window
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.session.what_if import WhatIfChoice
from queuety_tui.ui.widgets.rows import Page, fit, sparkline

_READS_SHOWN = 3


def verdict(choice: WhatIfChoice) -> str:
    if choice.advice is None:
        return f"No advice: {choice.origin.engine} does not record reads"
    if choice.length == 1:
        return "No advice yet"
    return f"★ Recommended: {describe_pruning(choice.advice.recommended.pruning)}"


def window_name(window: Window) -> str:
    return f"{window:,}" if isinstance(window, int) else window or "off"


class Settings:
    """A row for each window worth listing, then one for pruning off."""

    def __init__(self, choice: WhatIfChoice) -> None:
        self._choice = choice
        self._cells: dict[Window, tuple[str, str, str]] = {}

    def __len__(self) -> int:
        return len(self._choice.windows) + 1

    def window(self, index: int) -> Window:
        return self._choice.windows[index] if index < len(self._choice.windows) else None

    def heading(self, width: int) -> Text:
        return Text(self._columns(width, " ", "window", "", "safe if it keeps", "peak", "ends with").plain, "faint")

    def draw(self, index: int, width: int) -> Text:
        choice = self._choice
        window = self.window(index)
        mark = "▶" if window == choice.window else " "
        cells = self._cells.get(window, ("", "…", ""))
        now = "now" if window == choice.current.chosen else ""
        label = window_name(window)
        if choice.advice and choice.length > 1 and window == choice.advice.recommended.n:
            label = f"★ {label}"
        return self._columns(width, mark, label, now, *cells)

    def work_out(self, index: int) -> None:
        """Fill in a row. It takes a pass over the run, so drawing does not wait for it."""
        window = self.window(index)
        if window not in self._cells:
            self._cells[window] = self._figures(window)

    def _figures(self, window: Window) -> tuple[str, str, str]:
        setting = self._choice.safe(window)
        prediction = self._choice.predict(setting)
        return (
            _keys(setting.keep) or "–",
            words.size(prediction.peak_bytes),
            _keys(prediction.final_keys) or "no keys",
        )

    def _columns(self, width: int, mark: str, window: str, now: str, keep: str, peak: str, left: str) -> Text:
        keep_width = 0 if self._choice.origin.rule else max(4, (width // 10 * 10 - 10) * 2 // 5)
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


def explain_setting(page: Page, choice: WhatIfChoice, *, nested: bool) -> None:
    page.say(printable(_shortened(choice.line, page.width * 2 - 40)), style="hotkey")
    if choice.length == 1 and choice.origin.reads_known:
        page.say(
            Phrase(
                "No step has run, so no read is known. `Esc` goes back, `c` runs the workflow, and `a` returns here."
            )
        )
        return
    safe = choice.safe(choice.window)
    bare = choice.bare(choice.window)
    if safe == bare:
        _outcome(page, choice, safe, "")
    else:
        _outcome(page, choice, safe, "With a longer list" if bare.keep else "With the keep list")
        _outcome(page, choice, bare, "With today's list" if bare.keep else "Without it")
    page.gap()
    if choice.advice:
        _overview(page, choice.advice)
    for caveat in _caveats(choice, nested=nested):
        page.say(printable(caveat), style="dim")


def _overview(page: Page, advice: Advice) -> None:
    """What holds whichever setting is chosen."""
    for child in advice.children:
        page.say(printable(child.verdict), style="" if child.safe else "error")
    unread = f" No step reads {_keys(advice.unread_keys)}." if advice.unread_keys else ""
    floor = f"If every key went after its last read, the peak would be {words.size(advice.floor_bytes)}."
    page.say(f"{advice.verdict}. {floor}{unread}")


def _outcome(page: Page, choice: WhatIfChoice, setting: Pruning, label: str) -> None:
    prediction = choice.predict(setting)
    broken = prediction.broken
    chosen = setting == choice.setting
    if not choice.origin.reads_known:
        result = ("Which reads would break is unknown", "warning")
    elif broken:
        result = (f"✗ {words.plural(len(broken), 'read')} would break", "error")
    else:
        result = ("✓ No read breaks", "good")
    head = Text()
    if label:
        head = Text.assemble(("▶ " if chosen else "  ", "cursor"), (f"{label:<20}", "title" if chosen else "dim"))
    size = f"peak {words.size(prediction.peak_bytes)} "
    bars = sparkline(prediction.sizes, prediction.length, max(1, min(32, page.width - 62)))
    page.say(head, fit(Text(*result), max(24, len(result[0]) + 2)), size, (bars if chosen else "", "window"))
    indent = "    " if label else ""
    for read in broken[:_READS_SHOWN]:
        page.say(indent, ("! ", "error"), _broken(choice, read))
    if len(broken) > _READS_SHOWN:
        page.say(f"{indent}  and {len(broken) - _READS_SHOWN:,} more", style="dim")
    if chosen:
        page.say(indent, _kept(choice, prediction))


def _broken(choice: WhatIfChoice, read: BrokenRead) -> Text:
    verb = "reads the whole state without" if read.iterated else "asks for"
    pruner = choice.timeline[read.pruned_after].name
    return Text.assemble(
        printable(f"{read.step} (#{read.frame}) {verb} "),
        (key_name(read.key)[:60], "key"),
        printable(f", pruned after {pruner} (#{read.pruned_after})"),
    )


def _kept(choice: WhatIfChoice, prediction: WhatIf) -> str:
    said = f"Ends with {_keys(prediction.final_keys) or 'no keys'}."
    cursor = choice.level.cursor
    if 0 < cursor < choice.length - 1:
        said += f" At #{cursor} it holds {_keys(prediction.keys_at(cursor)) or 'no keys'}."
    return said


def _caveats(choice: WhatIfChoice, *, nested: bool) -> list[str]:
    if choice.advice is None:
        engine = choice.origin.engine
        rule = f"This is what {engine} would keep of the same outputs, by its own rule, which has no keep list."
        return [rule, *choice.origin.remarks]
    where = "This is for the sub-workflow, which prunes by its own setting: paste the line into its definition."
    outside = "Its parent's advice also covers the keys that the parent reads afterwards."
    return [f"{where} {outside}", *choice.advice.limits] if nested else choice.advice.limits


def _keys(keys: Collection[str], most: int = 8) -> str:
    shown = ", ".join(key_name(key)[:60] for key in nsmallest(most, keys))
    return f"{len(keys):,} keys: {shown}…" if len(keys) > most else shown
