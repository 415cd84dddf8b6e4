"""A run's state as its caller gets it."""

from typing import Any, NoReturn

from queuety.errors import PrunedKeyError
from queuety.pruning import explain_prune
from queuety.recording import Timeline
from queuety.records import FrameRecord


class _Data(dict[str, Any]):
    """A dict that says where a pruned key went."""

    timeline: Timeline
    record: FrameRecord

    def __missing__(self, key: str) -> NoReturn:
        if pruned := self.timeline.at(self.record.number).pruned_key(key):
            spec = self.timeline.recording.spec(self.record.spec)
            raise PrunedKeyError(key, explain_prune(key, pruned, self.record.counted, spec, self.record.next))
        raise KeyError(key)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def explaining(data: dict[str, Any], timeline: Timeline, record: FrameRecord) -> dict[str, Any]:
    """The state after a frame, as a dict whose `[]` explains a pruned key. It stays plain if none is pruned."""
    if record.size == record.unpruned_size or timeline.recording.origin.rule is not None:
        return data
    explained = _Data(data)
    explained.timeline = timeline
    explained.record = record
    return explained
