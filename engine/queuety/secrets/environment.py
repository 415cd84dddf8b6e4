"""The secrets among this process's environment variables."""

import os
from functools import lru_cache

from queuety.secrets.known import Secrets
from queuety.secrets.names import secrecy_of, url_passwords

_seen = Secrets()


def environment_secrets() -> Secrets:
    """Those that are set now, and any that were when this was called before. So a `.env` may load at any time."""
    for name in _names_to_read(tuple(os.environ)):
        value = os.environ.get(name, "")
        if value not in _seen.found:
            _seen.add([value] if secrecy_of(name).covers(value) else url_passwords(value))
    return _seen


@lru_cache(maxsize=1)
def _names_to_read(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if secrecy_of(name) or name.upper().endswith(("_URL", "_URI", "_DSN"))]


def _renew_in_child() -> None:
    """Another thread may have held the lock at the moment of the fork."""
    global _seen
    found = _seen.found
    _seen = Secrets()
    _seen.add(found)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)
