"""A phrase as text on the screen, in which the keys to press stand out."""

from rich.text import Text

from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.common.text import printable, printable_lines

ACTION_KEYS = {
    Action.STEP: "s",
    Action.BACK: "S",
    Action.CONTINUE: "c",
    Action.REVERSE: "C",
    Action.FIRST_FRAME: "<",
    Action.PAUSE: "p",
    Action.STEP_INTO: "i",
    Action.RERUN: "r",
    Action.RERUN_CHANGED: "R",
    Action.RESTART: "Ctrl-R",
    Action.SKIP_WAIT: "z",
    Action.INTERRUPT: "Ctrl-C",
    Action.BRANCHES: "B",
    Action.SAVED_RUNS: "O",
    Action.EDITOR: "E",
    Action.BREAKPOINTS: "L",
    Action.QUIT: "q",
}


def phrase_text(phrase: Phrase, style: str = "", *, lines: bool = False) -> Text:
    """The phrase made printable. With `lines`, its line breaks are kept."""
    text = Text(style=style)
    for part in phrase.parts:
        if isinstance(part, Action):
            text.append(ACTION_KEYS[part], "hotkey")
        elif not isinstance(part, str):
            text.append(part.value, "hotkey")
        elif lines:
            text.append("\n".join(printable_lines(f"{part}\n")))
        else:
            text.append(printable(part))
    return text
