"""Which of a recording's objects may be restored, since restoring one runs the code that it names.

Each stored object has a seal: a digest of all its bytes, signed with the key of the user who stored it.
A seal covers one value, not the file, so nothing can be slipped into a recording that was ours.
"""

import hashlib
import hmac
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from queuety.errors import RecordingError
from queuety.recording.database import Database


class Seals:
    def __init__(self, database: Database) -> None:
        self.trusts_all = database.path is None  # A recording that starts empty holds only what we put there.
        self._database = database
        self._key: bytes | None = None

    def add(self, text: bytes, chunks: Iterable[bytes | memoryview]) -> None:
        """Seal a value that this process has encoded. With no file yet, it is signed when there is one."""
        digest = seal_of(text, chunks)
        signature = self._sign(digest) if self._database.path else b""
        self._database.write("INSERT OR REPLACE INTO seals VALUES (?, ?)", (digest, signature), commit=False)

    def sign_all(self) -> None:
        """Sign what was stored before the recording had a file."""
        with self._database.atomic():
            for (digest,) in self._database.query("SELECT digest FROM seals"):
                self._database.write("INSERT OR REPLACE INTO seals VALUES (?, ?)", (digest, self._sign(digest)))

    def check_all(self) -> None:
        """Refuse a recording that holds an object which is not this user's."""
        if not self.trusts_all and self._database.has_table("seals"):
            for digest, signature in self._database.query("SELECT digest, signature FROM seals"):
                self._verify(digest, signature)

    def check(self, text: bytes, chunks: Iterable[bytes | memoryview]) -> None:
        """Refuse one value, unless this user stored these very bytes."""
        if not self.trusts_all:
            digest = seal_of(text, chunks)
            rows = self._database.query("SELECT signature FROM seals WHERE digest = ?", (digest,))
            if not rows and not self._database.keeps_history:
                raise self._database.missing("a seal")
            self._verify(digest, rows[0][0] if rows else None)

    def has(self, digest: bytes) -> bool:
        return bool(self._database.query("SELECT 1 FROM seals WHERE digest = ?", (digest,)))

    def delete_all_but(self, needed: Collection[bytes]) -> None:
        """Delete the other seals, with the next commit."""
        for (digest,) in self._database.query("SELECT digest FROM seals"):
            if digest not in needed:
                self._database.write("DELETE FROM seals WHERE digest = ?", (digest,), commit=False)

    def _verify(self, digest: object, signature: object) -> None:
        key = self._key or user_key()
        if key and isinstance(digest, bytes) and isinstance(signature, bytes):
            self._key = key
            if hmac.compare_digest(signature, self._sign(digest)):
                return
        refusal = RecordingError(
            f"{self._database.path} holds Python objects that were not recorded by you on this machine, and going on "
            "with it would restore them, which can run any code. If you trust where it came from, pass --trust, "
            "or trust=True in Python. It can be opened read-only as it is."
        )
        raise self._database.remember(refusal)

    def _sign(self, digest: bytes) -> bytes:
        if self._key is None:
            make_user_key()
            self._key = user_key()
        return hmac.digest(self._key, digest, "sha256") if self._key else b""


def seal_of(text: bytes, chunks: Iterable[bytes | memoryview]) -> bytes:
    whole = hashlib.sha256(b"queuety object")
    for part in (text, *chunks):
        whole.update(len(part).to_bytes(8))
        whole.update(part)
    return whole.digest()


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
