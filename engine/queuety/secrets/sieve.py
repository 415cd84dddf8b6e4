"""Telling which stored texts could hold a secret, without decoding them."""

import re
from collections.abc import Iterator
from functools import cache

import xxhash

from queuety.secrets.labels import URL_PASSWORD
from queuety.secrets.names import STEMS, secrecy_of
from queuety.secrets.shapes import STORED_NAME

_PIECE_BYTES = 64_000
_OVERLAP_BYTES = 4_000  # So that a name or a URL is whole in one of the pieces.
_JSON_KEY = re.compile(rb'"([^"]*+)":["\[{]')
# What follows a stem in a stored text, if it is in a key of plain JSON, in any name, in a short string, or in a
# label inside a string.
_KEY_END = rb'[^"]{0,80}":["\[{]'
_NAME_END = rb'[^"]{0,80}"(?!:[-\d])'
_STRING_END = rb'[\w .-]{0,40}+"[,\]}]'
_LABEL_ENDS = (
    rb"[=>]",
    rb": ?(?:basic |token |bearer |[\w.+/~!@#$%^*-]{0,80}\d)",
    rb"""(?:\\?"|')?\]?(?:: ?str)? ?= ?b?\\?["']""",
    rb"""(?:\\"|'|)\]?(?:: ?str)? ?: ?b?\\?["']""",
    rb"""": ["']""",  # Compact JSON has no space here, so this is inside a column's string.
    rb"""(?:\\"|'), ?\\?["']""",
    rb"""", ["']""",
)
_LABEL_END = rb"[\w-]{0,80}+(?:%b)|(?<=bearer) \S{16}" % b"|".join(_LABEL_ENDS)
_STORED_URL_PASSWORD = re.compile(URL_PASSWORD.pattern.encode())


class Sieve:
    """It looks at a text piece by piece, and at each piece once. So a list that grows costs only its new end."""

    def __init__(self) -> None:
        self.bytes_sifted = 0
        self._asked: set[int] = set()
        self._verdicts: dict[tuple[int, bool], bool] = {}

    def catches(self, text: bytes, *, is_plain: bool) -> bool:
        """Whether the text could have a secret name, a label or a URL's password in it."""
        if len(text) <= _OVERLAP_BYTES:  # It is not worth remembering.
            return is_suspect(text, is_plain=is_plain)
        return any(self.verdicts(text, is_plain=is_plain))

    def catches_anew(self, text: bytes) -> bool:
        """The same for plain JSON, but only the first time that this is asked of it."""
        digest = xxhash.xxh3_128_intdigest(text)
        is_new = digest not in self._asked
        self._asked.add(digest)
        return is_new and is_suspect(text, is_plain=True)

    def verdicts(self, text: bytes, *, is_plain: bool) -> Iterator[bool]:
        """The same for each piece in turn. `bytes_sifted` grows by those that are new."""
        for start in range(0, len(text), _PIECE_BYTES):
            piece = memoryview(text)[start : start + _PIECE_BYTES + _OVERLAP_BYTES]
            known_as = (xxhash.xxh3_64_intdigest(piece), is_plain)
            if known_as not in self._verdicts:
                self._verdicts[known_as] = is_suspect(bytes(piece), is_plain=is_plain)
                self.bytes_sifted += len(piece)
            yield self._verdicts[known_as]


def is_suspect(piece: bytes, *, is_plain: bool) -> bool:
    """Whether this text could have a secret name, a label or a URL's password in it."""
    if _may_hold_url_password(piece):
        return True
    if not is_plain:
        return _has_stem(piece, _NAME_END, _LABEL_END)
    if not _has_stem(piece, _KEY_END, _STRING_END, _LABEL_END):  # One pass turns most texts away.
        return False
    # That test also takes `author` and `keyword`, and decoding a million such records would take seconds.
    return (
        _has_stem(piece, _LABEL_END)
        or _has_secret_name(_JSON_KEY, piece)
        or (_has_stem(piece, _STRING_END) and _has_secret_name(STORED_NAME, piece))
    )


def _has_secret_name(pattern: re.Pattern[bytes], piece: bytes) -> bool:
    names = set(pattern.findall(piece))
    return any(b"\\" in name or secrecy_of(name.decode(errors="replace")) for name in names)


def may_hold_secret(text: bytes) -> bool:
    """Whether plain JSON could have a secret name as a key. If not, there is no need to decode it."""
    return _has_stem(text, _KEY_END)


def _may_hold_url_password(text: bytes) -> bool:
    return b"@" in text and _STORED_URL_PASSWORD.search(text) is not None


def _has_stem(text: bytes, *endings: bytes) -> bool:
    lowered = text.lower()
    return any(pattern.search(lowered) for pattern in _stems_before(b"|".join(endings)))


@cache
def _stems_before(ending: bytes) -> list[re.Pattern[bytes]]:
    return [re.compile(b"%b(?:%b)" % (stem.encode(), ending)) for stem in STEMS]
