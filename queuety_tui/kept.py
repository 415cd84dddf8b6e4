"""The runs that the debugger keeps in the user's state folder."""

import time
from itertools import count
from pathlib import Path

from queuety_tui import folders


def new_path(file: Path) -> Path:
    """Where to record a new run of this workflow file."""
    folder = folders.make(folders.folder_for(file))
    stamp = time.strftime("%Y%m%d-%H%M%S")
    paths = (folder / f"{stamp}{f'-{number}' if number > 1 else ''}.queuety" for number in count(1))
    return next(path for path in paths if not path.exists() and not Path(f"{path}-lock").exists())
