"""Masking a text that arrives a piece at a time, as printed output does."""

from os.path import commonprefix

from queuety.secrets.known import Secrets
from queuety.secrets.labels import labelled_secrets
from queuety.secrets.names import Secrecy

_NEVER_HELD = 3  # So few characters give nothing away, and a line that ends in them by chance must show whole.
_CONTEXT = 100  # Characters that are remembered, since `print` writes a label and its value apart.


class Pieces:
    """An end that may be the start of a secret is held back until the rest comes.

    The bytes are read as Latin-1, which has a character for each, so any bytes pass unchanged.
    """

    def __init__(self) -> None:
        self._shown = ""  # The end of the line so far.
        self._held = ""

    def take(self, piece: bytes, secrets: Secrets) -> bytes:
        """Return what may be shown now."""
        text = self._shown + self._held + piece.decode("latin-1")
        # A credential that is labelled here may come again without its label.
        secrets.add(each for each in labelled_secrets(text) if Secrecy.DOUBTFUL.covers(each))
        whole = secrets.mask(text, labelled=True)
        done = len(self._shown)
        if not whole.startswith(self._shown):  # The secret began in what has been shown.
            done = len(commonprefix([secrets.mask(self._shown, labelled=True), whole]))  # noqa: RUF071
        unfinished = secrets.unfinished(whole)
        stop = len(whole) if unfinished <= _NEVER_HELD else max(done, len(whole) - unfinished)
        line = max(whole.rfind("\n", 0, stop) + 1, stop - _CONTEXT)
        self._shown = whole[min(line, len(whole) - unfinished) : stop]
        self._held = whole[stop:]
        return whole[done:stop].encode("latin-1")

    def release(self) -> bytes:
        """Return what has been held back, which was no secret after all."""
        held = self._held
        self._shown = ""
        self._held = ""
        return held.encode("latin-1")
