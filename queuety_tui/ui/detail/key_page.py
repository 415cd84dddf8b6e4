"""The Key tab: where the selected key came from, where it goes, and its whole story."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from rich.text import Text

from queuety import words
from queuety.analysis import KeyEvent
from queuety.records import LiveKey, PrunedKey
from queuety.values import format_path
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import line_name, nouns_for
from queuety_tui.session.stack_level import StackLevel
from queuety_tui.ui.state.listing import Group, Node, Path, data_path
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.state.view import brief
from queuety_tui.ui.widgets.rows import Page, fit

_GROUPS = {
    Group.EARLIER: Phrase(
        "These keys left the state at earlier steps. No step can read them, but the recording "
        "still has their last values. `Space` unfolds or folds them."
    ),
    Group.NOTHING: Phrase("Nothing has been set so far."),
    Group.RESERVED: Phrase(
        "These are the engine's own keys. Steps do not see them, and they are never pruned. "
        "`Space` unfolds or folds them."
    ),
}
_RESERVED = {
    "_steps": "the workflow's definition",
    "_queue": "a label, from on_queue",
    "_priority": "a label, from with_priority",
    "_max_attempts": "how many times a step is tried",
    "_on_cancel": "the cleanup handler",
    "_prune_state_after": "the window",
    "_step_outputs": "each step in the window, with the keys that will go when it leaves",
}
_READERS_NAMED = 3
_SAFE: dict[str, str | Phrase] = {
    "reserved": "Its name starts with _, so it is never pruned.",
    "payload": "It is a payload key, so it is never pruned.",
    "kept": "It is in the keep list, so it is never pruned.",
    "edited": "An edit brought it in, so it is safe until a step writes it.",
    "needed": "A later step may read it, so it stays until that has passed.",
    "result": "No step has asked for this value, and none to come can, so it stays as a result.",
    "off": Phrase("Pruning is off, so it stays. `a` shows what a window would do."),
}
_EVENTS = {
    "payload": ("+ there at the start", "added"),
    "earlier": ("+ there already", "added"),
    "written": ("+ wrote it", "added"),
    "changed": ("~ changed it", "changed"),
    "rewritten": ("= wrote the same value", "dim"),
    "read": ("· read it", ""),
    "pruned": ("- pruned after this", "pruned"),
    "missed": ("! read it after it was pruned", "error"),
    "edited": ("~ set by hand", "changed"),
    "deleted": ("- deleted it", "pruned"),
    "restored": ("+ restored by a new setting", "added"),
}


def explain_key(page: Page, level: StackLevel, tree: Tree, path: Path) -> None:
    key = path[0]
    if not isinstance(key, str):
        page.say(_GROUPS[key] if isinstance(key, Group) else "")
        return
    name = (key_name(key)[:200], "key")
    if tree.group_of(key) is Group.RESERVED:
        meaning = f": {_RESERVED[key]}" if key in _RESERVED else ""
        page.say(name, f" is one of the engine's keys{meaning}. Steps do not see it, and it is never pruned.")
        return
    row = tree.find(path)
    if len(path) > 1 and row is not None and tree.row(row).path == path:
        _explain_member(page, tree.row(row))
    story = level.analysis.story(key)
    found = level.timeline.find(key, level.cursor)
    if found is None:
        page.say(name, printable(f" {_absence(level, story)}."), Phrase(" `[` and `]` go to its changes."))
    else:
        live_key = found if isinstance(found, LiveKey) else found.live_key
        page.say(name, printable(f" {_origin(level, tree, key, live_key)}{_readers(level, story, live_key)}."))
        if not isinstance(found, LiveKey):
            page.say(Phrase.of(_why_pruned(level, found)), style="pruned")
        elif tree.shows_pruning and not level.spec.is_script:
            page.say(Phrase.of(_time_left(level, key)))


def list_events(page: Page, level: StackLevel, path: Path, go: Callable[[int], None]) -> None:
    """A row for each thing that happened to the key, which leads to the step where it did."""
    key = path[0]
    if isinstance(key, str):
        story = level.analysis.story(key)
        page.rows(len(story), partial(_event_row, level, key, story), lambda index: partial(go, story[index].frame))


def _explain_member(page: Page, node: Node) -> None:
    name = (printable(format_path(data_path(node.path)))[:200], "key")
    if node.mark == "~":
        page.say(name, " changed from ", brief(node.old, 30), " to ", brief(node.value, 30), ".")
    elif node.mark != " ":
        page.say(name, " was added here." if node.mark == "+" else " went here.")


def _absence(level: StackLevel, story: Sequence[KeyEvent]) -> str:
    """Say why a key is neither present nor pruned."""
    before = story[: bisect_right(story, level.cursor, key=lambda event: event.frame)]
    if before and before[-1].what == "deleted":
        deleter = before[-1].step if level.timeline[before[-1].frame].is_step else "an edit"
        return f"was deleted by {deleter} (#{before[-1].frame})"
    return "is not there at this step"


def _origin(level: StackLevel, tree: Tree, key: str, live_key: LiveKey) -> str:
    if live_key.frame == 0 and level.spec.is_script:
        return f"was there when {level.title} began"
    if live_key.frame == 0 and level.timeline[0].is_payload:
        return "came with the payload" if tree.shows_pruning else "was there at the start"
    if live_key.frame == 0:
        return "was there when the export begins"
    writer = _frame_name(level, live_key.frame, live_key.step)
    if live_key.written_at is None:  # The writer is an edit, whose frame is named "edit".
        return f"was set by an {writer}"
    if key in (level.timeline[live_key.frame].details.appended or ()):
        return f"was appended to by {writer}"
    return f"was written by {writer}"


def _frame_name(level: StackLevel, number: int, step: str) -> str:
    if level.spec.is_script:
        step = line_name(level.timeline.recording, level.timeline[number])
    return f"{step} (#{number})"


def _readers(level: StackLevel, story: Sequence[KeyEvent], live_key: LiveKey) -> str:
    origin = level.timeline.recording.origin
    if not origin.reads_known:
        return f"; {origin.engine} does not record reads"
    start = bisect_right(story, live_key.frame, key=lambda event: event.frame)
    stop = bisect_right(story, level.cursor, key=lambda event: event.frame)
    reads = (story[index] for index in range(start, stop) if story[index].what == "read")
    readers = [_frame_name(level, event.frame, event.step) for event in islice(reads, _READERS_NAMED + 1)]
    if not readers:
        later = "later " if level.timeline[live_key.frame].details.child else ""
        yet = " yet" if level.snapshot.record.next else ""
        return f", and no {later}{nouns_for(level.spec).step} has read it{yet}"
    if len(readers) > _READERS_NAMED:
        readers[-1] = "others"
    joiner = ", and was" if live_key.frame == 0 else " and"
    return f"{joiner} read by {words.listing(readers)}"


def _time_left(level: StackLevel, key: str) -> str | Phrase:
    """Say how long a live key stays, or why it is safe."""
    origin = level.timeline.recording.origin
    retention = level.snapshot.retention(key)
    if isinstance(retention, str):
        if origin.rule and retention != "off":
            return f"{origin.engine} will not prune it, unless a step writes it."
        return _SAFE[retention]
    if level.record.next is None:
        return "It is within the window, so the run ends with it."
    steps = "The next step is the last that" if retention <= 1 else f"The next {retention:,} steps"
    return f"{steps} can read it. Then it is pruned, unless a step writes it again."


def _why_pruned(level: StackLevel, pruned: PrunedKey) -> str | Phrase:
    recording = level.timeline.recording
    window = recording.pruning(level.timeline[pruned.frame].pruning).window or 0
    if recording.origin.rule:
        why = f"{recording.origin.engine} deleted it, at a window of {window}"
    elif level.spec.is_script:
        why = "no later line names it"
    elif not (pruned.inside.window if pruned.inside else window):
        why = "no later step can read it"
    elif pruned.inside:
        why = f"the sub-workflow {pruned.inside.workflow} has a window of {pruned.inside.window:,}"
    elif window == 1:
        why = "only the last step's output is kept"
    else:
        why = f"only the last {window:,} steps' outputs are kept"
    if level.merged and pruned.frame == level.cursor:
        return f"It is about to be pruned: {why}."
    return Phrase("It was pruned after {} (#{}): {}. `Enter` shows its last value.", pruned.step, pruned.frame, why)


def _event_row(level: StackLevel, key: str, story: Sequence[KeyEvent], index: int) -> Text:
    event = story[index]
    pointer = ("▶" if event.frame == level.cursor else " ", "cursor")
    number = f"#{event.frame}".rjust(len(str(story[-1].frame)) + 2)
    name = line_name(level.timeline.recording, level.timeline[event.frame]) if event.frame == 0 else event.step
    step = fit(Text(printable(name), "dim" if event.frame > level.cursor else ""), 20)
    return Text.assemble(pointer, (number, "dim"), " ", step, " ", _event_words(level, key, event))


def _event_words(level: StackLevel, key: str, event: KeyEvent) -> tuple[str, str]:
    """Return the words for an event, and their style."""
    record = level.timeline[event.frame]
    appended = (record.details.appended or {}).get(key)
    if appended and event.what in ("written", "changed"):
        mark = "+" if event.what == "written" else "~"
        _, style = _EVENTS[event.what]
        return f"{mark} appended {words.plural(appended.added, 'item')}", style
    if event.what == "changed" and key in record.details.in_place:
        return "~ changed it in place", "changed"
    return _EVENTS[event.what]
