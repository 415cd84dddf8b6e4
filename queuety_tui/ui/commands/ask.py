"""Opening the prompt."""

from queuety_tui.ui.workspace import Workspace


def ask(screen: Workspace, text: str = "") -> None:
    from queuety_tui.ui.ask.prompt import AskPrompt  # Its input is slow to import, and the first frame needs none.

    screen.debugger.playback.halt()
    screen.app.push_screen(AskPrompt(screen, text))
