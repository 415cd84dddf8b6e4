"""Finding text, a frame, or a key's other changes."""

from bisect import bisect_left, bisect_right

from queuety import QueuetyError
from queuety_tui.common.phrases import Phrase, Refusal
from queuety_tui.ui.dialogs.prompt import Answer, Prompt
from queuety_tui.ui.search.matches import MOST_MATCHES, find_in_state, find_in_steps, has_masks
from queuety_tui.ui.steps.source import SourceRows
from queuety_tui.ui.steps.view import Row
from queuety_tui.ui.widgets.masks import SECRETS_ARE_MASKED, may_be_masked
from queuety_tui.ui.workspace import Workspace


def find(screen: Workspace) -> None:
    def read(text: str) -> Answer[str]:
        if not text:
            raise QueuetyError("Type something to find.")
        return Answer(text)

    def answered(answer: Answer[str] | None) -> None:
        if answer:
            with screen.acting():
                screen.sought = answer.value
                _seek(screen, 0)

    where = "a step's name" if _is_among_steps(screen) else "a key or a value, folded or not, or a pruned key's name"
    if screen.focused is screen.steps and isinstance(screen.steps.view, SourceRows):
        where = "text in the source, folded or not"
    screen.app.push_screen(Prompt("Find", f"Find {where}.", read, "Find", screen.sought), answered)


def next_match(screen: Workspace) -> None:
    _seek(screen, 1)


def previous_match(screen: Workspace) -> None:
    _seek(screen, -1)


def jump(screen: Workspace) -> None:
    level = screen.debugger.level

    def read(text: str) -> Answer[Row]:
        text = text.strip()
        number = text.removeprefix("#")
        if number.isascii() and number.isdigit() and len(number) < 12:
            if int(number) > level.last:
                raise QueuetyError(f"The frames so far are 0 to {level.last}.")
            return Answer(Row("frame", int(number)), f"#{int(number)} {level.timeline[int(number)].name}")
        names = [name for name in level.spec.indexes if text.casefold() in name.casefold()]
        if step := level.spec.step_named(text):
            names = [step.name]
        row = None
        if text and names:
            name = text if text in names else names[0]
            row = find_in_steps(level, lambda each: each == name, Row("frame", level.cursor), backwards=False)
        if row is None:
            raise QueuetyError("No frame has that number, and no step that name.")
        return Answer(row, f"#{row.number} {name}" if row.what == "frame" else f"{name}, which has not run")

    def answered(answer: Answer[Row] | None) -> None:
        if answer and answer.value.what == "frame":
            screen.go(answer.value.number)
        elif answer:
            screen.steps.go_to(answer.value)

    screen.app.push_screen(Prompt("Jump", "A frame's number, or a step's name.", read, "Go"), answered)


def previous_change(screen: Workspace) -> None:
    _change(screen, backwards=True)


def next_change(screen: Workspace) -> None:
    _change(screen, backwards=False)


def selected_key(screen: Workspace) -> str:
    """The user's top-level key that is selected in the tree."""
    key = screen.state.path[0]
    if not isinstance(key, str) or key not in screen.debugger.level.timeline.rank:
        raise QueuetyError("Select one of the workflow's keys in the State pane first.")
    return key


def _change(screen: Workspace, *, backwards: bool) -> None:
    key = selected_key(screen)
    level = screen.debugger.level
    state = screen.state
    state.chosen = state.path
    screen.detail.tab = "Key"
    level.catch_up(len(level.timeline))
    story = level.analysis.story(key)
    if backwards:
        indexes = range(bisect_left(story, level.cursor, key=lambda event: event.frame) - 1, -1, -1)
    else:
        indexes = range(bisect_right(story, level.cursor, key=lambda event: event.frame), len(story))
    found = next((story[index] for index in indexes if story[index].what not in ("read", "missed", "rewritten")), None)
    if found is None:
        if backwards:
            raise Refusal("{} has no earlier change. `]` goes the other way.", key)
        raise Refusal("{} has no later change. `[` goes the other way.", key)
    screen.debugger.playback.go(found.frame)


def _is_among_steps(screen: Workspace) -> bool:
    return screen.view != "State" or screen.focused is screen.steps


def _seek(screen: Workspace, direction: int) -> None:
    steps = screen.steps
    state = screen.state
    text = screen.sought
    debugger = screen.debugger
    if not text:
        raise Refusal("There is nothing to find yet. `/` asks what.")
    if screen.focused is steps and isinstance(steps.view, SourceRows):
        row = steps.view.find(text.casefold(), steps.selected, backwards=direction < 0)
        if row is None:
            raise Refusal("No line has {!r}. `/` finds something else.", text)
        steps.go_to(row)
        return
    if _is_among_steps(screen):
        wanted = text.casefold()
        row = find_in_steps(debugger.level, lambda name: wanted in name.casefold(), steps.row, backwards=direction < 0)
        if row is None:
            raise Refusal("No step's name has {!r}. `/` finds something else.", text)
        steps.go_to(row)
        return
    matches = find_in_state(state.view, text)
    if not matches and may_be_masked(text, screen.masking, has_masks=has_masks(state.view, text)):
        raise Refusal("Nothing that shows here has that text. {}", SECRETS_ARE_MASKED)
    if not matches:
        raise Refusal("Nothing in the state at this frame has {!r}. `/` finds something else.", text)
    here = state.chosen
    index = (matches.index(here) + direction) % len(matches) if here and here in matches else 0
    state.go_to(matches[index])
    screen.detail.tab = "Key"
    more = " or more" if len(matches) == MOST_MATCHES else ""
    others = Phrase(" `n` and `N` go to the others.") if len(matches) > 1 else ""
    debugger.notices.say(Phrase("Match {:,} of {:,}{}.{}", index + 1, len(matches), more, others))
