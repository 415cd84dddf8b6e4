"""Under the lifetimes chart: what the selected cell means, and the largest keys."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from queuety import words
from queuety.records import LiveKey, PrunedKey
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.ui.chart.subject import Subject, first_event_from
from queuety_tui.ui.widgets.rows import Page, fit, sparkline

_DID = {
    "payload": "came with the payload",
    "earlier": "was there when the export's events begin",
    "written": "was written",
    "changed": "was changed",
    "rewritten": "was written again, with the same value",
    "edited": "was set by hand",
    "restored": "was restored by a new setting",
    "read": "was read",
    "pruned": "was pruned",
    "deleted": "was deleted",
    "missed": "was asked for too late",
}
_APPENDED = {"written": "was appended to", "changed": "was appended to"}


def explain_cell(page: Page, subject: Subject, row: int, frame: int) -> None:
    if not subject.key_count:
        page.say(Phrase("There are no keys yet. `Esc` goes back, and `s` runs a step."))
        return
    key = subject.key(row)
    story = subject.story(key)
    index = first_event_from(story, frame)
    happened = [event.what for event in story[index : first_event_from(story, frame + 1)]]
    record = subject.timeline[frame]
    did = _DID | _APPENDED if key in (record.details.appended or ()) else _DID
    said = words.listing([did[what] for what in happened]).replace(" and was ", ", then ")
    if found := subject.timeline.find(key, frame):
        said = _with_value(said, found, frame)
    elif said:
        said += "."
    elif index:
        said = "has been deleted."
    else:
        said = f"is not there until {story[0].step} (#{story[0].frame})."
    page.say((key_name(key)[:60], "key"), " ", (printable(said), "error" if "missed" in happened else ""))
    size = subject.sizes[frame]
    unpruned = subject.unpruned_sizes[frame]
    against = f", against {words.size(unpruned)} unpruned" if unpruned > size else ""
    page.say(f"The state is {words.size(size)}{against}.", style="dim")
    _explain_memory(page, subject, frame)


def _explain_memory(page: Page, subject: Subject, frame: int) -> None:
    """Give the process's real memory after this frame, and bars for it over the whole run."""
    if frame < len(subject.memory) and subject.memory[frame]:
        said = f"The process held {words.size(subject.memory[frame])}. "
        bars = sparkline(subject.memory, subject.length, max(1, min(32, page.width - 30)))
        page.say((said, "dim"), (bars, "window"))


def _with_value(happened: str, found: LiveKey | PrunedKey, frame: int) -> str:
    """Add, to the words for what happened to a key at a frame, what it holds or where it went."""
    if isinstance(found, LiveKey):
        writer = f", from {found.step} (#{found.frame})" if 0 < found.frame < frame else ""
        return f"{happened or 'is alive'}. It holds {words.size(found.value.size)}{writer}."
    if found.frame < frame:
        return f"{happened or 'is gone'}. It was pruned after {found.step} (#{found.frame})."
    return f"{happened}. It held {words.size(found.live_key.value.size)}."


def list_largest(page: Page, largest: Sequence[tuple[str, int]]) -> None:
    name_width = max((cell_len(key_name(key)[:200]) for key, _ in largest), default=0)
    bar = max(1, (page.width - 8) // 3, page.width - 9 - name_width)

    def draw(index: int) -> Text:
        key, size = largest[index]
        filled = "━" * max(1, round(bar * size / largest[0][1]))
        name = fit(Text(key_name(key)[:200]), page.width - bar - 8)
        return Text.assemble(name, " ", (filled.ljust(bar), "window"), (words.size(size).rjust(7), "dim"))

    page.rows(len(largest), draw)
