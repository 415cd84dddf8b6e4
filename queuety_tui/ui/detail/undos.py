"""How the undo handlers of a cancelled run ended, for the Step tab."""

from collections.abc import Sequence

from rich.text import Text

from queuety.records import Undo
from queuety_tui.common.masking import Masking
from queuety_tui.common.text import output_lines, printable
from queuety_tui.common.wording import location
from queuety_tui.ui.widgets.rows import Page, hard_wrap

_MOST_LISTED = 200


def explain_undos(page: Page, masking: Masking, undos: Sequence[Undo]) -> None:
    """A line for each, in the order that they ran. Those that need a look are never left out."""
    listed = [undo for place, undo in enumerate(undos) if place < _MOST_LISTED or not undo.has_worked]
    for undo in listed:
        name = (printable(undo.name), "key")
        if undo.not_undone:
            page.say(("✗ ", "error"), printable(undo.left_as_it_is))
        elif undo.error:
            where = f"  {location(undo.error.file, undo.error.line)}" if undo.error.file else ""
            error = printable(masking.text(str(undo.error)))[:300]
            page.say(("✗ ", "error"), name, " was not undone: ", (error, "error"), (printable(where), "dim"))
        elif not undo.has_ended:
            page.say(("? ", "warning"), name, " may not be undone: its handler began, and was not seen to end.")
        else:
            result = Text.assemble(": ", (printable(masking.text(undo.result))[:300], "value")) if undo.result else "."
            page.say(("↶ ", "accent"), name, " was undone", result)
        if undo.printed:
            lines = hard_wrap(output_lines(masking.text(undo.printed)), page.width - 2)
            page.lines([f"│ {line}" for line in lines], "dim")
    if len(listed) < len(undos):
        page.say(f"{len(undos) - len(listed):,} more were undone.", style="dim")
