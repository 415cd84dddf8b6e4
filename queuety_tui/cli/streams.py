"""A streaming step's chunks, on standard output as they come."""

from queuety.runtime import Printed
from queuety.secrets import environment_secrets
from queuety_tui.common.text import printable


class StreamEcho:
    """An end that may begin a secret waits for the next chunk, so that the secret is masked whole."""

    def __init__(self) -> None:
        self._held = ""

    def show(self, data: bytes) -> None:
        secrets = environment_secrets()
        text = secrets.mask(self._held + data.decode())
        ready = len(text) - secrets.unfinished(text)
        self._held = text[ready:]
        _print(text[:ready])

    def flush(self) -> None:
        if self._held:
            _print(self._held)
            self._held = ""


def _print(text: str) -> None:
    with Printed(apart=True):  # The step's frame has it already.
        print("\n".join(map(printable, text.split("\n"))), end="", flush=True)
