"""A secret that only this user can read. It stays in their state folder, and is never recorded."""

import os
from contextlib import suppress
from pathlib import Path


def state_folder() -> Path:
    import platformdirs  # Most runs never need it.

    return platformdirs.user_state_path("queuety")


def user_key() -> bytes:
    """The key, or no bytes if there is none. Digests made with it give away nothing, however short their input."""
    try:
        return (state_folder() / "key").read_bytes()[:32]
    except OSError:
        return b""


def make_user_key() -> None:
    """Make the key, unless there is one or the folder cannot be written."""
    folder = state_folder()
    if os.path.exists(folder / "key"):  # `Path.exists` raises if the folder cannot be entered.
        return
    import tempfile  # It is slow to import, and each user needs it once.

    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # It appears whole or not at all, and of two processes that make one at once, the first wins.
        with tempfile.NamedTemporaryFile(dir=folder) as draft:
            draft.write(os.urandom(32))
            draft.flush()
            os.link(draft.name, folder / "key")
