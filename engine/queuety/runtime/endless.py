"""Why a loop did not end, when its condition asked for a key that no step wrote."""

from collections.abc import Sequence

from queuety import words
from queuety.recording import Head


def explain_absent(head: Head, absent: Sequence[str]) -> str:
    """Sentences to add to a message, with a space before them, about the keys that a condition did not find."""
    from difflib import get_close_matches  # Only an error needs it.

    said = ""
    known = [*head.state.live_keys, *head.state.pruned_keys]
    for key in absent[:3]:
        if key in head.deleted:
            said += f" The loop's condition asks for {key!r}, which has been deleted."
            continue
        said += f" The loop's condition asks for {key!r}, which was never written."
        if near := [repr(name) for name in get_close_matches(key, known, n=3, cutoff=0)]:
            verb = "key is" if len(near) == 1 else "keys are"
            said += f" The nearest {verb} {words.listing(near)}."
    return said


def explain_last_check(head: Head) -> str:
    """The same, for the check that last sent the run back, if its loop is still under way."""
    first = max(0, head.length - len(head.spec.steps))
    for record in reversed(list(head.recording.records(head.branch, first, head.length))):
        if record.name in head.last.loops and record.details.jump is not None:
            return explain_absent(head, [key for key in record.reads.absent if key not in head.state.live_keys])
    return ""
