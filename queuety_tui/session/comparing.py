"""What `queuety diff` and the comparison screen share: naming a run, and putting a difference into words."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from operator import ne
from typing import NamedTuple

from queuety import QueuetyError, words
from queuety.analysis import Comparison, Pair
from queuety.comparing import MARKS, Change, Count, Difference, Piece, common_ends
from queuety.recording import Recording, Timeline
from queuety.values import Column, format_path, preview, type_name
from queuety_tui.common.changes import (
    SECRET_CHANGED,
    around_mask,
    column_name,
    differ_in_masked_part,
    differ_in_secret,
    words_in_context,
)
from queuety_tui.common.conversations import is_conversation
from queuety_tui.common.wording import Nouns, line_of, nouns_for
from queuety_tui.launch.options import is_code_file

_LONGEST_READ = 100_000
_FEW = 3  # So few differences need no line of counts.


def split_branch(argument: str) -> tuple[str, str]:
    """`FILE@BRANCH` as its two parts. The branch is empty if none is named."""
    file, _, branch = argument.rpartition("@")
    if os.path.exists(argument) or not os.path.isfile(file):
        file = argument
        branch = ""
    if is_code_file(file):
        raise QueuetyError(f"{file} is code, and diff never runs code. Record it: queuety run --record.")
    return file, branch


def named_branch(recording: Recording, file: str, branch: str) -> Timeline:
    known = {str(each.id): each.id for each in recording.branches()}
    chosen = {"": recording.newest_branch(), "main": 0, **known}.get(branch.removeprefix("branch "))
    if chosen is None:
        raise QueuetyError(f"{file} has no branch {branch!r}. It has {words.listing(['main', *list(known)[1:]])}.")
    return Timeline(recording, chosen)


def pair_title(comparison: Comparison, pair: Pair) -> str:
    """A step with its number on each side, or a statement with its line on each."""

    def place(timeline: Timeline, number: int) -> str:
        line = line_of(timeline.recording, timeline[number])
        return f"line {line}" if line else f"#{number}"

    sides = (("A", comparison.left, pair.left), ("B", comparison.right, pair.right))
    places = [(letter, place(timeline, number)) for letter, timeline, number in sides if number is not None]
    if len(places) == 1:
        return f"{pair.name} (only in {', '.join(places[0])})"
    return f"{pair.name} ({', '.join(map(' '.join, places))})"


def nouns_of(timeline: Timeline) -> Nouns:
    return nouns_for(timeline.recording.spec(timeline[0].spec))


class Line(NamedTuple):
    """One line about a change. `change` is a difference, the counts of many, or a remark."""

    mark: str
    path: str
    change: Difference | list[Count] | str
    is_example: bool = False  # Whether it stands under a line of counts.


def summarise(changes: Iterable[Change], examples: int = 3) -> Iterator[Line]:
    """A line for each difference. Where a list or a table has many, their counts and the first of each kind."""
    for change in changes:
        if isinstance(change, Difference):
            yield _line(change)
            continue
        first = [list(islice(group, examples + 1)) for group in change.by_kind()]
        if sum(map(len, first)) <= _FEW:
            yield from (_line(each) for group in first for each in group)
            continue
        rows = change.rows
        counts = rows.counts
        if is_conversation(rows.new):
            counts = [each._replace(noun="message") if each.noun == "row" else each for each in counts]
        yield Line("~", format_path(change.path), counts)
        if rows.matched_by is not None:
            yield Line("", "", f"Rows are matched by {column_name(rows.matched_by)}.", is_example=True)
        if rows.changed_cells and rows.sides.new.kind != "items":
            columns = [f"{column_name(name)} ({len(cells):,})" for name, cells in rows.changed_cells.items()]
            yield Line("", "", f"The changed cells are in {words.listing(columns, 6)}.", is_example=True)
        yield from (_line(each, is_example=True) for group in first for each in group[:examples])


def describe(difference: Difference, most: int = 60) -> list[Piece]:
    """The values, each cut to `most` characters, or a long text's changed words. None of it is printable yet."""
    _, kind, old, new = difference
    if kind == "reordered":
        return [Piece(" ", "reordered")]
    if kind == "renamed":
        return [Piece(" ", f"renamed from {preview(old, most)}")]
    if kind != "changed":
        return [Piece(" ", preview(new if kind == "added" else old, most))]
    if isinstance(old, Column) or isinstance(new, Column):  # Only a table's index changes as a whole column.
        return [Piece(" ", "the rows have other labels")]
    if differ_in_masked_part(old, new):
        return [Piece(" ", f"{SECRET_CHANGED}: {preview(around_mask(new, most), 2 * most)}")]
    if isinstance(old, str) and isinstance(new, str) and old != new and max(len(old), len(new)) + 2 > most:
        return [Piece(" ", '"'), *words_in_context(old, new, 2 * most), Piece(" ", '"')]
    return [Piece(" ", _both_sides(old, new, most))]


def _both_sides(old: object, new: object, most: int) -> str:
    """Return `old → new`, in a way that tells the two apart."""
    before, after = preview(old, most), preview(new, most)
    if before != after or differ_in_secret(old, new):
        return f"{before} → {after}"
    if type_name(old) != type_name(new):
        return f"{before} ({type_name(old)}) → {after} ({type_name(new)})"
    whole = preview(old, _LONGEST_READ), preview(new, _LONGEST_READ)
    if whole[0] == whole[1]:
        return f"{before}, changed in a part that is not shown"
    start = max(0, common_ends(*whole, ne)[0] - most // 2)
    return " → ".join(f"…{text[start : start + most]}" for text in whole)


def _line(difference: Difference, *, is_example: bool = False) -> Line:
    return Line(MARKS[difference.kind], format_path(difference.path), difference, is_example)
