"""`queuety.load`: opening a file as a read-only run."""

from collections.abc import Callable
from pathlib import Path

from queuety.api.run import PathLike, Run
from queuety.recording import NotARecording, Recording


def load(path: PathLike, progress: Callable[[float], None] | None = None, *, trust: bool = False) -> Run:
    """Open a recording or a Queuety export as a read-only run, on its newest branch.

    No code runs: any object but a data type, an array or a table is given as an inert `Opaque`.
    With `trust`, those are restored too, which runs whatever code the recording names.
    `progress` is called with the fraction done while an export is read.
    """
    try:
        recording = Recording(Path(path))
    except NotARecording:
        from queuety.importers import read_export

        recording = read_export(Path(path), progress)
    if trust:
        recording.allow_restoring(trust=True)
    return Run(recording, recording.newest_branch())
