"""Finding text, a frame, or a key's other changes."""

from bisect import bisect_left, bisect_right

from queuety import QueuetyError
from queuety_tui.screens.debugger import DebuggerScreen
from queuety_tui.screens.prompt import Answer, Prompt
from queuety_tui.views.search import MOST_MATCHES, find_in_state, find_in_steps
from queuety_tui.views.steps import Row


def find(screen: DebuggerScreen) -> None:
    def read(text: str) -> Answer[str]:
        if not text:
            raise QueuetyError("Type something to find.")
        return Answer(text)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            with screen.acting():
                screen.sought = answer.value
                _seek(screen, 0)

    where = (
        "a step's name" if screen.focused is screen.steps else "a key or a value, folded or not, or a pruned key's name"
    )
    screen.app.push_screen(Prompt("Find", f"Find {where}.", read, "Find", screen.sought), answered)


def next_match(screen: DebuggerScreen) -> None:
    _seek(screen, 1)


def previous_match(screen: DebuggerScreen) -> None:
    _seek(screen, -1)


def jump(screen: DebuggerScreen) -> None:
    level = screen.debugger.level

    def read(text: str) -> Answer[Row]:
        text = text.strip()
        number = text.removeprefix("#")
        if number.isascii() and number.isdigit() and len(number) < 12:
            if int(number) > level.last:
                raise QueuetyError(f"The frames so far are 0 to {level.last}.")
            return Answer(Row("frame", int(number)), f"#{int(number)} {level.timeline[int(number)].name}")
        names = [name for name in level.outline.places if text.casefold() in name.casefold()]
        name = text if text in names else names[0] if names and text else None
        row = name and find_in_steps(level, lambda each: each == name, Row("frame", level.cursor), backwards=False)
        if not row:
            raise QueuetyError("No frame has that number, and no step that name.")
        return Answer(row, f"#{row.number} {name}" if row.what == "frame" else f"{name}, which has not run")

    def answered(answer: Answer[Row] | None) -> None:
        if answer and answer.value.what == "frame":
            screen.go(answer.value.number)
        elif answer:
            screen.steps.go_to(answer.value)

    screen.app.push_screen(Prompt("Jump", "A frame's number, or a step's name.", read, "Go"), answered)


def previous_change(screen: DebuggerScreen) -> None:
    _change(screen, backwards=True)


def next_change(screen: DebuggerScreen) -> None:
    _change(screen, backwards=False)


def selected_key(screen: DebuggerScreen) -> str:
    """The user's top-level key that is selected in the tree."""
    key = screen.state.path[0]
    if not isinstance(key, str) or key not in screen.debugger.level.timeline.changes:
        raise QueuetyError("Select one of the workflow's keys in the State pane first.")
    return key


def _change(screen: DebuggerScreen, *, backwards: bool) -> None:
    key, level = selected_key(screen), screen.debugger.level
    screen.state.chosen, screen.detail.tab = screen.state.path, "Key"
    level.catch_up(len(level.timeline))
    story = level.analysis.story(key)
    if backwards:
        places = range(bisect_left(story, level.cursor, key=lambda event: event.frame) - 1, -1, -1)
    else:
        places = range(bisect_right(story, level.cursor, key=lambda event: event.frame), len(story))
    found = next((story[place] for place in places if story[place].what not in ("read", "missed", "rewritten")), None)
    if found is None:
        raise QueuetyError(
            f"{key} has no {'earlier change. ]' if backwards else 'later change. ['} goes the other way."
        )
    screen.debugger.go(found.frame)


def _seek(screen: DebuggerScreen, direction: int) -> None:
    text, debugger = screen.sought, screen.debugger
    if not text:
        raise QueuetyError("There is nothing to find yet. / asks what.")
    if screen.focused is screen.steps:
        wanted = text.casefold()
        row = find_in_steps(
            debugger.level, lambda name: wanted in name.casefold(), screen.steps.row, backwards=direction < 0
        )
        if row is None:
            raise QueuetyError(f"No step's name has {text!r}. / finds something else.")
        screen.steps.go_to(row)
        return
    matches = find_in_state(screen.state.view, text)
    if not matches:
        raise QueuetyError(f"Nothing in the state at this frame has {text!r}. / finds something else.")
    here = screen.state.chosen
    place = (matches.index(here) + direction) % len(matches) if here in matches and here else 0
    screen.state.go_to(matches[place])
    screen.detail.tab = "Key"
    total = f"{len(matches):,}{' or more' * (len(matches) == MOST_MATCHES)}"
    debugger.say(f"Match {place + 1:,} of {total}." + " n and N go to the others." * (len(matches) > 1))
