"""Where a recording's frames came from. An importer says so, and everything downstream asks only this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from queuety.records import FrameRecord


class ForeignRule(Protocol):
    """The way that another engine prunes."""

    def pruned_by_frame(self, branch: int, records: Iterable[FrameRecord], window: int | None) -> Iterator[list[str]]:
        """For each of a branch's frames, the keys that would go after it under that window."""

    def builder_line(self, window: int | None) -> str:
        """The line that sets that window, in the other engine's language."""


@dataclass(frozen=True)
class Origin:
    """The defaults describe a run of our own engine."""

    engine: str | None = None  # The other engine's name and version, for messages.
    read_only: bool = False  # No code can go on with the run.
    reads_known: bool = True
    rule: ForeignRule | None = None  # What pruned the run, if not our rule.
    remarks: Sequence[str] = ()  # What a reader should know of the run as a whole.


WITHOUT_HISTORY = Origin(
    remarks=("This run keeps no history. Most of its earlier values are gone, and only their sizes are known.",)
)
SHARED_COPY = Origin(
    read_only=True, remarks=("This is a shared copy. Its secrets are masked, and its sizes are the original's.",)
)
