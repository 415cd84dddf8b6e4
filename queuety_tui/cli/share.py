"""`queuety share`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from queuety import QueuetyError, words
from queuety_tui.cli import progress
from queuety_tui.cli.report import Report
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import key_name, printable
from queuety_tui.launch.options import is_code_file

if TYPE_CHECKING:
    from queuety.sharing import Tally

_EXAMPLES = """\b
Examples:
  queuety share monday.queuety bug.queuety
  queuety share monday.queuety bug.queuety --drop customers --allow order_ids
"""
_LISTED = 20


@click.command(epilog=_EXAMPLES)
@click.argument("file", metavar="RECORDING")
@click.argument("out", type=click.Path(path_type=Path, readable=False))
@click.option("--drop", metavar="KEY", multiple=True, help="Leave out this key's values. Its sizes and history stay.")
@click.option("--allow", metavar="KEY", multiple=True, help="Keep this key's ids and hashes. Its secrets still go.")
def share(file: str, out: Path, drop: tuple[str, ...], allow: tuple[str, ...]) -> None:
    """Write a copy of a recording for a bug report.

    Secrets and all that looks like one are masked, objects become inert views, and the copy is read-only.
    """
    from queuety.sharing import write_copy

    if is_code_file(file):
        raise QueuetyError(f"{file} is code, and share never runs code. Record it: queuety run --record.")
    if os.path.lexists(out):
        raise QueuetyError(f"{out} already exists. Choose another path.")
    if not os.access(out.absolute().parent, os.W_OK):
        raise QueuetyError(f"Cannot write {out}. Use a folder that exists and that you can write to.")
    recording = progress.load(file).recording
    with progress.Progress(lambda: f"Writing {out}"):
        tally = write_copy(recording, out, drop, allow)
    report = Report(Masking())
    report.line(printable(f"Wrote {out} ({words.size(out.stat().st_size)}), which is read-only."))
    for heading, lines in (("Taken out", list(_taken_out(tally))), ("Still in it", list(_remaining(tally)))):
        report.line("")
        report.heading(heading)
        for line in lines or ["Nothing"]:
            report.line(printable(f"  {line}"))
    report.line("")
    if any(tally.masked_keys.values()):
        report.line("Ids and hashes look like credentials. To keep those of a key, add --allow KEY.")
    report.line("Personal data and unnamed passwords stay, so look through the copy before you send it.")


def _taken_out(tally: Tally) -> Iterator[str]:
    places = {key_name(key): numbers for key, numbers in sorted(tally.masked_keys.items())}
    for place, numbers in [*places.items(), *sorted(tally.masked_texts.items())]:
        if numbers:
            yield f"{words.plural(len(numbers), 'string')} in {place}, masked"
    for key, count in tally.unsearchable.items():
        if count:
            yield f"{words.plural(count, 'piece')} of binary data in {key_name(key)}, which cannot be searched"
    for key, count in tally.dropped.items():
        yield f"{words.plural(count, 'value')} of {key_name(key)}, dropped"
    if tally.classes:
        yield f"All but the fields or cells of {words.listing(sorted(tally.classes), _LISTED)}"


def _remaining(tally: Tally) -> Iterator[str]:
    if tally.kept_keys:
        yield f"Every value, pruned ones too, of {_keys(tally.kept_keys)}"
        yield f"Their types: {words.listing(sorted(tally.kept_types), _LISTED)}"
    kinds = [*sorted(tally.kept_texts), "the names of steps and keys", "sizes", "timings"]
    yield words.listing(kinds).capitalize()


def _keys(keys: Iterable[str]) -> str:
    return words.listing([key_name(key) for key in sorted(keys)], _LISTED)
