"""Telling which stored texts could hold a secret, without decoding them."""

import math
import re
from collections.abc import Iterator

import xxhash

from queuety.secrets.names import may_hold_secret, may_hold_url_password, secrecy_of

_PIECE_BYTES = 64_000
_OVERLAP_BYTES = 4_000  # So that a name or a URL is whole in one of the pieces.
_JSON_KEY = re.compile(rb'"([^"]*+)":["\[{]')


class Sieve:
    """It looks at a text piece by piece, and at each piece once. So a list that grows costs only its new end."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[int, bool], bool] = {}

    def catches(self, text: bytes, *, is_plain: bool) -> bool:
        """Whether the text could have a secret name or a URL's password in it."""
        if len(text) <= _OVERLAP_BYTES:
            return is_suspect(text, is_plain=is_plain)
        self.sift(text, math.inf, is_plain=is_plain)
        return any(self._verdicts[digest, is_plain] for digest, _ in _pieces(text))

    def sift(self, text: bytes, budget: float, *, is_plain: bool) -> int:
        """Look at about this many bytes of the text's new pieces, and return how many it was."""
        if len(text) <= _OVERLAP_BYTES:  # It is not worth remembering.
            return 0
        spent = 0
        for digest, piece in _pieces(text):
            if spent >= budget:
                break
            if (digest, is_plain) not in self._verdicts:
                self._verdicts[digest, is_plain] = is_suspect(bytes(piece), is_plain=is_plain)
                spent += len(piece)
        return spent


def _pieces(text: bytes) -> Iterator[tuple[int, memoryview]]:
    for start in range(0, len(text), _PIECE_BYTES):
        piece = memoryview(text)[start : start + _PIECE_BYTES + _OVERLAP_BYTES]
        yield xxhash.xxh3_64_intdigest(piece), piece


def is_suspect(piece: bytes, *, is_plain: bool) -> bool:
    """Whether this text could have a secret name or a URL's password in it."""
    if may_hold_url_password(piece):
        return True
    if not may_hold_secret(piece, is_plain=is_plain):
        return False
    if not is_plain:
        return True
    # That test also takes `author` and `keyword`, and decoding a million such records would take seconds.
    names = set(_JSON_KEY.findall(piece))
    return any(b"\\" in name or secrecy_of(name.decode(errors="replace")) for name in names)
