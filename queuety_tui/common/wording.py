"""Phrases that the screen and the plain output share."""

from collections.abc import Iterable
from difflib import get_close_matches

from queuety import words
from queuety.records import FrameRecord
from queuety_tui.common.kind_views import view_of


def branch_name(branch: int) -> str:
    return f"branch {branch}" if branch else "main"


def location(file: str, line: int | None) -> str:
    """Spell a place in the code as `pipeline.py:12`."""
    return f"{file.rpartition('/')[2]}:{line}"


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a question to add to a message, with a space before it, if one of the known names is close."""
    near = get_close_matches(name, known, n=1, cutoff=cutoff)
    return f" Did you mean {near[0]}?" if near else ""


def remark(record: FrameRecord) -> str:
    """What is particular about a frame, in a few words: its jump, its pass, its parts, its attempts."""
    details = record.details
    said = []
    if details.passes is not None and details.jump is not None:
        said.append(f"pass {details.passes:,}")
    elif details.passes is not None:
        said.append(f"done in {words.plural(details.passes, 'pass', 'passes')}")
    if details.jump is not None:
        said.append(f"→ {details.jump}")
    if details.parts is not None:
        said.append(words.plural(details.parts, *view_of(record.kind).part_nouns))
    if details.child:
        said.append(words.plural(details.child.length - 1, "step"))
    if details.chunks:
        said.append(f"streamed {words.plural(details.chunks, 'chunk')}")
    if details.attempts:
        said.append(words.plural(details.attempts, "attempt"))
    if details.reused:
        said.insert(0, "reused, stale" if details.reused.is_stale else "reused")
    if details.skipped:
        said.append("cut short")
    if record.inferred:
        said.append("inferred")
    return f"({', '.join(said)})" if said else ""
