"""After a restart, the dispatches that had ended give their recorded results, so that no step runs twice."""

from collections.abc import Sequence
from pathlib import Path

from queuety import Run, values, words
from queuety.api import Dispatch
from queuety.recording import Recording
from queuety_tui.launch.options import LoadError


class Replay:
    """`earlier` has the recording and the branch of each of those dispatches."""

    def __init__(self, earlier: Sequence[tuple[Path, int]]) -> None:
        self._earlier = earlier
        self._given = 0
        self._other_payloads: list[str] = []

    @property
    def has_more(self) -> bool:
        return self._given < len(self._earlier)

    def result(self, call: Dispatch) -> Run:
        """Raises `LoadError` if the script now dispatches another workflow here."""
        path, branch = self._earlier[self._given]
        self._given += 1
        run = Run(Recording(path), branch)
        if run.name != call.workflow.name:
            raise LoadError(f"The script now dispatches {call.workflow.name!r} where it had {run.name!r}.")
        run.recording.allow_restoring(trust=True)  # The worker before this one had it open.
        if not values.equal(dict(run.frames[0].data), dict(call.payload or {})):
            self._other_payloads.append(f"{self._given:,}")
        return run

    def take_warning(self) -> str:
        """Return, only once, a warning about the dispatches whose payload differed from the recorded one."""
        numbers = self._other_payloads
        self._other_payloads = []
        if not numbers:
            return ""
        return (
            f"The script gave dispatch {words.listing(numbers)} another payload than the recorded one, "
            "and got the recorded result. To run that payload, quit and start again."
        )
