"""How Queuety itself prunes, which is not our rule (`queuety.pruning`).

Queuety lists an output's keys in `_step_outputs` under the step's index in the definition,
replacing what was there. After the step at index `i` it drops each list under `i - window` or
less and deletes those keys, whoever wrote them last, unless the value is null or the name is an
integer. Each parallel branch does all that on its own; a sub-workflow does none of it; and a
rewind puts the state back but not the lists.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from queuety.records import FrameRecord
from queuety.values import Value

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Ledger:
    """Queuety's `_step_outputs`. It does not depend on the state."""

    def __init__(self, window: int | None, lists: Mapping[int, list[str]]) -> None:
        self.window = window
        self.lists = dict(lists)

    def due(self, index: int, key: str) -> bool:
        """Whether the key would be up for deletion if the step at that index wrote it."""
        window = self.window
        if window is None:
            return False
        return window < 1 or any(key in keys for listed, keys in self.lists.items() if listed <= index - window)

    def record(self, index: int, keys: list[str]) -> list[str]:
        """List an output's keys, and return those that are now up for deletion."""
        if self.window is None:
            return []
        self.lists[index] = keys
        expired = [listed for listed in self.lists if listed <= index - self.window]
        return [key for listed in expired for key in self.lists.pop(listed)]

    def step_outputs(self) -> dict[str, list[str]]:
        return {str(index): keys for index, keys in self.lists.items()}


def is_integer(key: str) -> bool:
    """Whether PHP makes an int of this array key."""
    if key.isidentifier():  # Most keys are, and this test is the quicker.
        return False
    return bool(_INTEGER.fullmatch(key)) and -(2**63) <= int(key) < 2**63


def is_deletable(key: str, value: Value) -> bool:
    return value.text != "null" and not is_integer(key)


class Merges(Struct, frozen=True):
    """The keys that Queuety listed under a step's index, each time that it pruned within one frame."""

    branch: int
    number: int
    index: int
    lists: list[list[str]]


class QueuetyRule:
    """What Queuety would do to an imported run under another window. `merges` is in the order recorded."""

    def __init__(self, first_lists: Mapping[int, list[str]]) -> None:
        self._first_lists = first_lists
        self.merges: list[Merges] = []

    def pruned_by_frame(self, branch: int, records: Iterable[FrameRecord], window: int | None) -> Iterator[list[str]]:
        ledger = Ledger(window, self._first_lists)
        # The lists outlive a rewind, so the frames that it abandoned count too.
        due = {(each.branch, each.number): _due(ledger, each) for each in self.merges if each.branch <= branch}
        state: dict[str, Value] = {}
        for record in records:
            state |= record.written
            keys = due.get((record.branch, record.number), ())
            pruned = sorted(key for key in keys if key in state and is_deletable(key, state[key]))
            for key in pruned:
                del state[key]
            yield pruned

    def builder_line(self, window: int | None) -> str:
        if window is None:
            return "// Pruning is off: leave out ->prune_state_after(...)"
        return f"->prune_state_after({window})"


def _due(ledger: Ledger, merges: Merges) -> set[str]:
    due: set[str] = set()
    for keys in merges.lists:
        due.difference_update(keys)
        due.update(ledger.record(merges.index, keys))
    return due
