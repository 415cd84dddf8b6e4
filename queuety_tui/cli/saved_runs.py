"""`queuety list` and `queuety clean`."""

import sys
from pathlib import Path

import click

from queuety import QueuetyError, words
from queuety_tui.cli.options import module_option
from queuety_tui.cli.report import Report
from queuety_tui.cli.streams import say
from queuety_tui.common import folders, saved_runs
from queuety_tui.common.masking import Masking
from queuety_tui.common.saved_runs import SavedRun
from queuety_tui.common.text import printable
from queuety_tui.launch.modules import find_module
from queuety_tui.launch.options import is_code_file

_file = click.argument("file", required=False, type=click.Path(path_type=Path, readable=False))


@click.command("list")
@_file
@module_option
def list_runs(file: Path | None, module: bool) -> None:
    """List the runs that the debugger saved.

    With FILE, only those of that file.
    """
    if runs := _find(file, module=module):
        _print(runs)
        click.echo(f"{_total(runs)}. queuety PATH opens one, and queuety clean deletes them.")


@click.command()
@_file
@module_option
@click.option("--yes", "-y", is_flag=True, help="Delete without asking.")
def clean(file: Path | None, module: bool, yes: bool) -> None:
    """Delete the runs that the debugger saved.

    With FILE, only those of that file. It lists them and asks first. A recording in use stays,
    and so do breakpoints.
    """
    runs = []
    for run in _find(file, module=module):
        if run.in_use:
            say(f"{run.path} is in use, so it stays.")
        else:
            runs.append(run)
    if not runs:
        return
    _print(runs)
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise QueuetyError(f"There is no terminal to ask on, so nothing was deleted. To delete {_total(runs)}: --yes")
    if not yes and not click.confirm(f"Delete {_total(runs)}?"):
        click.echo("Nothing was deleted.")
        return
    deleted = []
    for run in runs:
        try:
            saved_runs.delete(run.path)
            deleted.append(run)
        except QueuetyError as error:
            say(str(error))
    click.echo(f"Deleted {_total(deleted)}.")
    if len(deleted) < len(runs):
        sys.exit(2)


def _find(file: Path | None, *, module: bool) -> list[SavedRun]:
    if file and module:
        file = find_module(str(file))
    folders.check_readable(folders.folder_for(file) if file else folders.runs_folder())
    runs = saved_runs.recent(file=file)
    if not runs and file and not is_code_file(str(file)):
        raise QueuetyError(f"{file} is not a .py or .ipynb file. Name the file whose runs you mean, or none for all.")
    if not runs:
        whose = f" of {printable(str(file))}" if file else ""
        click.echo(f"There are no saved runs{whose}. The debugger saves each run that takes a step: queuety FILE.py")
    return runs


def _print(runs: list[SavedRun]) -> None:
    line = Report(Masking()).line
    by_file: dict[Path, list[SavedRun]] = {}
    for run in runs:
        by_file.setdefault(run.file, []).append(run)
    for file, its_runs in by_file.items():
        line(printable(str(file)))
        for run in its_runs:
            summary = printable(run.summary) + (" (in use)" if run.in_use else "")
            line(f"  {saved_runs.when(run.modified):<16} {words.size(run.size):>7}  {summary}")
            line(f"    {printable(str(run.path))}")
        line("")


def _total(runs: list[SavedRun]) -> str:
    return f"{words.plural(len(runs), 'recording')} ({words.size(sum(run.size for run in runs))})"
