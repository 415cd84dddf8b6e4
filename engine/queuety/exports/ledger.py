"""How Queuety itself prunes, which is not our rule (`queuety.rule`).

Queuety lists an output's keys in `_step_outputs` under the step's index in the definition,
replacing what was there. After the step at index `i` it drops each list under `i - window` or
less and deletes those keys, whoever wrote them last, unless the value is null or the name is an
integer. Each parallel branch does all that on its own; a sub-workflow does none of it; and a
rewind puts the state back but not the lists.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from queuety.recording import Timeline
from queuety.records import Entry, Value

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
    return bool(_INTEGER.fullmatch(key)) and -(2**63) <= int(key) < 2**63


def is_deletable(key: str, value: Value) -> bool:
    return value.text != "null" and not is_integer(key)


def pruned_by_frame(timeline: Timeline, window: int | None) -> Iterator[Sequence[str]]:
    """For each frame from 0, the keys that Queuety would delete after merging its `written`."""
    recording = timeline.recording
    first_lists: dict[str, list[str]] = timeline[0].facts.get("step_outputs", {})
    ledger = Ledger(window, {int(index): keys for index, keys in first_lists.items()})
    # The lists outlive a rewind, so the frames that it abandoned count too.
    doomed = {
        (entry.branch, entry.number): _doomed(ledger, entry)
        for branch in recording.branches()
        if branch.id <= timeline.branch
        for entry in recording.entries(branch.id, branch.at + 1, recording.length(branch.id))
    }
    state: dict[str, Value] = {}
    for entry in timeline.entries():
        state |= entry.written
        due = doomed[entry.branch, entry.number]
        pruned = sorted(key for key in due if key in state and is_deletable(key, state[key]))
        for key in pruned:
            del state[key]
        yield pruned


def _doomed(ledger: Ledger, entry: Entry) -> Iterable[str]:
    doomed: set[str] = set()
    for keys in entry.facts.get("merges", ()):
        assert entry.place is not None
        doomed.difference_update(keys)
        doomed.update(ledger.record(entry.place, keys))
    return doomed
