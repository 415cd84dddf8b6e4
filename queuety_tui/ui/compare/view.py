"""Two runs as rows: their steps lined up, and how a pair of them differs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

from rich.text import Text

from queuety import words
from queuety.analysis import Comparison, Pair
from queuety.comparing import Change, Difference
from queuety.recording import Timeline
from queuety.records import ChildBegan
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import printable
from queuety_tui.common.wording import frame_name, line_of
from queuety_tui.session.comparing import Line, describe, nouns_of, summarise
from queuety_tui.ui.steps.view import changed_keys
from queuety_tui.ui.theme import MARK_STYLES
from queuety_tui.ui.widgets.colours import highlighted, marked_counts, marked_words
from queuety_tui.ui.widgets.rows import Page, fit, spread

_PATHS_SHOWN = 200
_EXAMPLES = 5


class PairRows:
    """`differs` has a flag for each pair that has been compared so far."""

    def __init__(self, comparison: Comparison, differs: Sequence[int]) -> None:
        self._comparison = comparison
        self._differs = differs

    def __len__(self) -> int:
        return len(self._comparison.pairs)

    def draw(self, index: int, width: int) -> Text:
        comparison = self._comparison
        half = (width - 5) // 2
        pair = comparison.pairs[index]
        if pair.left is None or pair.right is None:
            mark = ("+", "added") if pair.left is None else ("-", "pruned")
        elif index >= len(self._differs):
            mark = ("?", "faint")
        else:
            mark = ("≠", "changed") if self._differs[index] else ("=", "faint")
        style = "" if mark[1] == "faint" else mark[1]
        left = _frame(comparison.left, pair.left, half, style)
        right = _frame(comparison.right, pair.right, half, style)
        return Text.assemble(left, "  ", mark, " ", right)


def _frame(timeline: Timeline, number: int | None, width: int, style: str) -> Text:
    if number is None:
        return fit(Text(), width)
    record = timeline[number]
    place = f"{number:>{len(str(len(timeline))) + 1}} "
    if timeline.recording.spec(record.spec).is_script:  # Beside a statement, any number is read as its line.
        place = f"{line_of(timeline.recording, record) or '':>3} "
    name = Text.assemble((place, "dim"), (printable(frame_name(timeline.recording, record)), style))
    marks = [("✗ " if record.error else "", "error"), ("! " if record.reads.missed else "", "error")]
    if record.changed:
        marks.append((f"{changed_keys(record.changed, width // 4)} ", "changed"))
    marks += [(f"{mark}{len(keys)} ", MARK_STYLES[mark]) for mark in "+-" if (keys := record.marks[mark])]
    return spread(name, Text.assemble(*marks, (words.size(record.size).rjust(6), "dim")), width)


def first_lines(changes: Iterable[Change]) -> list[Line]:
    """Return as many lines as are shown, and one more to tell whether there are others."""
    return list(islice(summarise(changes, _EXAMPLES), _PATHS_SHOWN + 1))


def missed_reads(comparison: Comparison, pair: Pair) -> list[str]:
    """A sentence for each side whose step asks for a pruned key."""
    sides = (("A", comparison.left, pair.left), ("B", comparison.right, pair.right))
    missed = [(letter, timeline[number].reads.missed) for letter, timeline, number in sides if number is not None]
    return [
        f"In {letter}, {pair.name} reads {words.listing(keys, 3)} after pruning." for letter, keys in missed if keys
    ]


def explain_pair(
    page: Page, comparison: Comparison, pair: Pair, differences: list[Line] | None, final: Sequence[Line] | None
) -> None:
    errors = comparison.errors(pair)
    step = nouns_of(comparison.right).step
    for letter, error in zip("AB", errors, strict=True):
        if error:
            page.say(f"{letter} failed: {printable(error)[:300]}", style="error")
    for sentence in missed_reads(comparison, pair):
        page.say(printable(sentence), style="error")
    if pair.left is None or pair.right is None:
        page.say(f"Only {'B' if pair.left is None else 'A'} has this {step}.", style="dim")
    elif differences == [] and errors[0] == errors[1]:
        page.say(Phrase("This {} wrote the same on both sides. `n` goes to the next difference.", step), style="dim")
    if differences is None:
        page.say("Comparing…", style="dim")
    else:
        _paths(page, differences)
    page.gap()
    if final is None:
        page.say("The final states are compared last.", style="dim")
        return
    page.say("The final states differ" if final else "The final states are the same", style="title")
    left = comparison.left.status()
    right = comparison.right.status()
    if left != right:
        page.say(f"A is {left}, and B is {right}.", style="dim")
    for letter, timeline in zip("AB", (comparison.left, comparison.right), strict=True):
        if not timeline[-1].error and timeline.events_at_end(ChildBegan):
            said = f"{letter} is part-way through {timeline[-1].next}, which is compared only once it has ended."
            page.say(printable(said), style="warning")
    _paths(page, final)


def _paths(page: Page, lines: Sequence[Line]) -> None:
    page.rows(min(len(lines), _PATHS_SHOWN), lambda index: _draw_line(lines[index], page.width))
    if len(lines) > _PATHS_SHOWN:
        page.say("More paths differ: queuety diff --json has them all.", style="dim")


def _draw_line(line: Line, width: int) -> Text:
    indent = "    " if line.is_example else ""
    if isinstance(line.change, str):
        return Text(indent + printable(line.change), "dim")
    head = Text.assemble(indent, (f"{line.mark} {printable(line.path)}", MARK_STYLES[line.mark]), "  ")
    if not isinstance(line.change, Difference):
        return head + marked_counts(line.change)
    room = width - head.cell_len
    if line.mark == "~":  # Two values share the room, with an arrow between them.
        room = (room - 3) // 2
    pieces = describe(line.change, max(12, room))
    return head + (highlighted(pieces[0].text) if len(pieces) == 1 else marked_words(pieces, "string"))
