"""The subcommands, and how their errors reach the user. Textual is imported only when a screen opens."""

import os
import sys
from importlib import import_module

import click

from queuety import QueuetyError
from queuety_tui.cli.streams import discard, raise_if_unread, unread
from queuety_tui.common.text import printable_block

# Each command's module and function. Only the one that is asked for is imported, since `run` stands in for `python`.
COMMANDS = {
    "debug": ("debug", "debug"),
    "demo": ("debug", "demo"),
    "learn": ("learn", "learn"),
    "run": ("run", "run"),
    "show": ("show", "show"),
    "check": ("check", "check"),
    "diff": ("diff", "diff"),
    "eval": ("evaluate", "evaluate"),
    "share": ("share", "share"),
    "list": ("saved_runs", "list_runs"),
    "clean": ("saved_runs", "clean"),
}

_EXAMPLES = """\b
Examples:
  queuety                             the start screen
  queuety demo                        step through a sample
  queuety pipeline.py                 step through your script or workflow
  queuety -m shop.job                 or through a module's
  queuety pipeline.py --prune 3       the same with another window
  queuety run pipeline.py --record monday.queuety
  queuety monday.queuety              rewind through that recording
  queuety run-42.json                 or through an export from Queuety
  queuety check pipeline.py           look for reads of pruned keys

\b
Exit status: 0 done; 1 failed, or an error or a difference was found;
2 a wrong call or an unreadable file; 3 waiting for a signal; 130 interrupted.
"""


def command_named(name: str) -> click.Command:
    module, function = COMMANDS[name]
    command: click.Command = getattr(import_module(f"queuety_tui.cli.{module}"), function)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return command_named(cmd_name) if cmd_name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "-h", "--help", "--version"):
            args = ["debug", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands,
    epilog=_EXAMPLES,
    subcommand_metavar="[FILE | COMMAND] ...",
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="queuety-tui", message="queuety-tui %(version)s")
def _queuety() -> None:
    """Step through a script, a notebook or a workflow, and see what each step did.

    FILE is a .py or .ipynb file, a recording or a Queuety export. `queuety FILE` is short for
    `queuety debug FILE`, whose --help lists the options.
    """


def run_command() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed by the caller. In this order, each gets its own descriptor back.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    try:
        _invoke()
    except click.Abort:
        sys.exit(130)
    except BrokenPipeError:  # Whoever read our output, `head` say, has had enough.
        discard(1, *unread())
        sys.exit(141)
    except OSError as error:
        what = printable_block(str(error.filename)) if error.filename else "Cannot write the output"
        click.echo(f"queuety: {what}: {error.strerror}.", err=True)
        discard(1)
        sys.exit(2)


def _invoke() -> None:
    try:
        with _queuety.make_context("queuety", sys.argv[1:]) as context:
            _queuety.invoke(context)
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.ClickException as error:
        error.show()
        if isinstance(error, click.NoSuchOption) and any(each.endswith((".py", ".ipynb")) for each in sys.argv[1:]):
            click.echo("The script's own options go after --.", err=True)
        sys.exit(2)
    except QueuetyError as error:
        raise_if_unread(error.__cause__)
        click.echo(f"queuety: {printable_block(str(error))}", err=True)
        sys.exit(2)
