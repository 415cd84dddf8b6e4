"""The user's own editor: $VISUAL or $EDITOR, started without a shell."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

from queuety import QueuetyError

_GOTO = {"code", "code-insiders", "codium", "cursor"}
_FILE_COLON_LINE = {"subl", "sublime_text", "zed", "hx", "helix"}
_LINE_OPTION = {"pycharm", "charm", "idea", "kate", "mate"}


def command(file: Path, line: int = 1) -> list[str]:
    """The command that opens an existing file at a line.

    Both may come from someone else's recording, so neither may be anything that an editor would obey.
    """
    given = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not given:
        raise QueuetyError("No editor is set. Name yours in $VISUAL or $EDITOR, as in: export EDITOR=nano")
    try:
        program, *options = shlex.split(given)
    except ValueError as error:
        raise QueuetyError(f"Your editor's command, {given}, is not well quoted: {error}. Correct $EDITOR.") from None
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise QueuetyError(f"Your editor, {program}, was not found. Correct $VISUAL or $EDITOR.")
    if not (file.is_absolute() and os.path.isfile(file)):
        raise QueuetyError(f"There is no file {file} here. The Source tab shows the recorded code.")
    line = max(1, line) if type(line) is int else 1
    name = Path(program).stem
    if name in _GOTO:
        return [found, *options, "--goto", f"{file}:{line}"]
    if name in _FILE_COLON_LINE:
        return [found, *options, f"{file}:{line}"]
    if name in _LINE_OPTION:
        return [found, *options, "--line", str(line), str(file)]
    return [found, *options, f"+{line}", str(file)]


def run(arguments: list[str]) -> int:
    """Wait for the editor, and return its exit status. The caller has let go of the terminal."""
    # Ctrl-C is the editor's. A handler, unlike SIG_IGN, is not inherited.
    handlers = {number: signal.signal(number, lambda *_: None) for number in (signal.SIGINT, signal.SIGQUIT)}
    try:
        return subprocess.call(arguments)
    except OSError as error:
        raise QueuetyError(f"Cannot start {arguments[0]}: {error.strerror}. Correct $VISUAL or $EDITOR.") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
