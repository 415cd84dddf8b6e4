"""The entry point of the `queuety` command. It imports the rest itself, so that Ctrl-C meanwhile is no error."""

import sys


def main() -> None:
    try:
        from queuety_tui.cli.commands import run_command

        run_command()
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if not isinstance(error.__cause__, KeyboardInterrupt):  # Python 3.11 wraps one that comes as a class is made.
            raise
        sys.exit(130)
