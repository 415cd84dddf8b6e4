"""The last look for secrets in a row that is drawn, and what to say when a mask may be why nothing was found."""

from rich.text import Text
from textual.dom import DOMNode

from queuety.secrets import MASK
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Phrase

SECRETS_ARE_MASKED = Phrase("Secrets are masked, and `*` shows them.")


def masking_of(node: DOMNode) -> Masking:
    """Return the `masking` of the topmost screen that has one. A viewer or a dialog uses that of the screen below."""
    for screen in reversed(node.app.screen_stack):
        if isinstance(masking := getattr(screen, "masking", None), Masking):
            return masking
    return Masking()


def masked_row(row: Text, masking: Masking, *, labelled: bool = False) -> Text:
    """Mask what has reached a row unmasked, such as a key's name. The columns after it stay in their places.

    `labelled` is for a whole message, since in a row of columns the text after a label may be the next column.
    """
    text = row.plain
    spans = [] if masking.is_revealed else masking.secrets.spans(text, is_name=not labelled, labelled=labelled)
    if not spans:
        return row
    for start, stop in spans:
        width = stop - start
        text = text[:start] + (MASK.ljust(width) if width >= len(MASK) else "*" * width) + text[stop:]
    return Text(text, row.style, spans=row.spans)


def may_be_masked(sought: str, masking: Masking, *, has_masks: bool) -> bool:
    """Whether a text that was not found is a known secret, or could be behind a mask in what was searched."""
    return not masking.is_revealed and (has_masks or masking.text(sought) != sought)
