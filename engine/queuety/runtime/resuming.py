"""Where today's code goes on with a recorded run."""

from queuety.errors import NoSuchStep
from queuety.recording import Head
from queuety.runtime.definition import Definition


def next_index(definition: Definition, head: Head, instead: str | None) -> int:
    """The index of the step to run next. Steps match by name, and one added at that very point runs first."""
    indexes = definition.indexes
    if instead is not None:
        if instead not in indexes:
            raise NoSuchStep(f"Cannot go on with {definition.no_such_step(instead)}")
        return indexes[instead]
    if head.previous is None and head.last.error is None:
        return 0
    name = head.last.next
    previous = -1 if head.previous is None else indexes.get(head.previous)
    if name is not None and name not in indexes:
        following = None
        if previous is not None and previous + 1 < len(indexes):
            following = definition.steps[previous + 1].name
        message = f"The run's next step is {name!r}, but {definition.name!r} no longer has one of that name."
        raise NoSuchStep(message, following)
    index = len(indexes) if name is None else indexes[name]
    if previous is None or head.jumped:
        return index
    recorded = head.spec.indexes
    if all(step.name not in recorded for step in definition.steps[previous + 1 : index]):
        return min(index, previous + 1)
    return index
