"""The map, and tracing a key through the recorded reads."""

from queuety.records import LiveKey
from queuety_tui.common.phrases import Refusal
from queuety_tui.ui.map.trace import KeyTrace, TraceList
from queuety_tui.ui.workspace import Workspace


def show(screen: Workspace) -> None:
    screen.show_view("State" if screen.view == "Map" else "Map")


def came_from(screen: Workspace) -> None:
    _trace(screen, backwards=True)


def affects(screen: Workspace) -> None:
    _trace(screen, backwards=False)


def _trace(screen: Workspace, *, backwards: bool) -> None:
    if not screen.debugger.recording.origin.reads_known:
        raise Refusal("An export does not say what its steps read, so a key cannot be traced.")
    listing = screen.stage.trace
    key, number = _subject(screen, listing)
    listing.trace = KeyTrace(screen.debugger.level, key, number, backwards=backwards)
    screen.show_view("Map")
    screen.set_focus(listing)


def _subject(screen: Workspace, listing: TraceList) -> tuple[str, int]:
    """The key that the user means, and a frame after which it had the value that they mean."""
    level = screen.debugger.level
    row = screen.steps.row
    if listing.has_focus and listing.trace and listing.selected < len(listing.trace.stops):
        stop = listing.trace.stops[listing.selected]
        return stop.key, stop.link.writer if stop.link else stop.frame
    path = screen.state.path
    key = path[0] if path and isinstance(path[0], str) else None
    on_a_key = screen.state.has_focus or (screen.view == "State" and not screen.steps.has_focus)
    has_frame = row.what != "skipped" and row.number <= level.last
    if not on_a_key and has_frame and (written := level.timeline[row.number].written):
        return key if key is not None and key in written else next(iter(written)), row.number
    if key is not None and (found := level.timeline.find(key, level.cursor)):
        return key, level.cursor if isinstance(found, LiveKey) else found.frame
    raise Refusal("Select a key to trace first, or a step that wrote one.")
