"""What to say when a mask may be why nothing was found."""

from queuety_tui.common.masking import MASKING
from queuety_tui.common.phrases import Phrase

SECRETS_ARE_MASKED = Phrase("Secrets are masked, and `*` shows them.")


def may_be_masked(sought: str, *, has_masks: bool) -> bool:
    """Whether a text that was not found is a known secret, or could be behind a mask in what was searched."""
    return not MASKING.is_revealed and (has_masks or MASKING.text(sought) != sought)
