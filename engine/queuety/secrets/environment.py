"""The secrets among this process's environment variables."""

import os

from queuety.secrets.known import Secrets
from queuety.secrets.labels import url_passwords
from queuety.secrets.names import secrecy_of

_seen = Secrets()
_last_read: dict[object, object] = {}


def environment_secrets() -> Secrets:
    """Those that are set now, and any that were when this was called before. So a `.env` may load at any time."""
    global _last_read
    # Each step asks, and to compare the dict inside `os.environ` is twenty times quicker than to read it.
    variables = getattr(os.environ, "_data", os.environ)
    if variables != _last_read:
        now = dict(variables)
        for name, value in os.environ.copy().items():
            if secrecy_of(name).covers(value):
                _seen.add([value])
            elif name.upper().endswith(("_URL", "_URI", "_DSN")):
                _seen.add(url_passwords(value))
        _last_read = now
    return _seen
