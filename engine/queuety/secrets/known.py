"""The strings that are known to be secret, and finding them in any text."""

import json
import os
import re
import threading
import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from queuety.secrets.labels import URL_PASSWORD, labelled_spans
from queuety.values.families.stand_ins import MASK

# Three characters turn up in any text by chance. To mask them there would garble it, and give the secret away.
_SHORTEST = 4
_DISTINCTIVE = 6  # A shorter word or number is masked only where it stands alone.
_LONG_NUMBER = 10  # A secret of fewer digits is left where it is part of a longer number.
_FEW = 50  # Up to here, searching for each secret is quicker than trying each position.
_QUICKLY_TRIED = 1000  # So many spellings are looked for in bytes before those are decoded.
_MANY_WORDS = 20
_QUOTINGS = 3  # As when JSON is printed inside a dict, and that text is then stored.
_CUT = re.compile(r"…|\.\.\.|\xe2\x80\xa6")  # The last is an ellipsis in UTF-8 that is read as Latin-1.
_AFTER_CUT = re.compile(r"""[^\s"']{1,200}""")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|bot) +")
# A cookie's values and a private key's lines are also quoted one at a time.
_PIECES = re.compile(r"[^\s;=]{8,}")
_UNRESERVED = re.compile(r"[\w.~-]*", re.ASCII)
# Some libraries keep a header's name beside its value, and masking these would hide the keys themselves.
_NAMES = re.compile(
    r"(?i)(x-|set-|proxy-)?(password|secret|authorization|cookie|api[-_]?key|(bearer|basic|token) ?(%s)?)"
)
# Under a secret name these are a switch, a column's type or a date. Elsewhere they are not that secret.
_COMMONPLACE = re.compile(r"(?i)true|false|none|null|auto|string|text|object|varchar|\d{4}-\d\d-\d\d")
# A long key is often wrapped over several lines, or cut short. Any run of it that stands apart is masked.
_LONG_KEY = re.compile(r"[\w.+/=~-]{32,}", re.ASCII)
_LONG_KEYS_CHARACTERS = 10_000
_RUN = re.compile(r"[\w-]{8,}", re.ASCII)
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z_-]*|[A-Z_-]*")
# A word also begins after an escape such as `\n` or `%20`, and after a colour code.
_WORD_START = re.compile(r"(?<!\w)|(?<=\\[nrt])|(?<=%[\dA-F]{2})|(?<=[\d\[]m)", re.ASCII)
_NUMBER_START = re.compile(r"(?<!\d)(?<!\d\.)|(?<=%[\dA-F]{2})")
_WORD = re.compile(r"[A-Za-z]{1,10}")
_WORD_END = re.compile(r"(?!\w)", re.ASCII)
_all: "weakref.WeakSet[Secrets]" = weakref.WeakSet()


class Secrets:
    """A set of secrets that only grows. It is safe to share between threads."""

    def __init__(self) -> None:
        self.found: set[str] = set()  # As they were given.
        self._mutex = threading.RLock()
        self._spellings: dict[str, str] = {}  # Each with the secret, or the part of one, that it spells.
        self._lengths: dict[str, set[int]] = {}  # Of the spellings, by their first characters.
        self._included = 0  # How many secrets the set that `include` follows had at the last call.
        self._longest = 0
        self._long_keys = ""  # The first ones, a line each.
        self._initials: set[str] = set()
        self._sorted: list[str] = []
        self._sorted_backwards: list[str] = []
        _all.add(self)

    def __len__(self) -> int:
        return len(self.found)

    def add(self, secrets: Iterable[str]) -> None:
        """Take the secrets of one value."""
        new = {secret for secret in secrets if secret not in self.found and not _COMMONPLACE.fullmatch(secret)}
        if not new:
            return
        words = {secret for secret in new if secret.isalpha() and len(secret) < 16}
        if len(words) > _MANY_WORDS:  # They are a text's words, under a name such as `token`.
            new -= words
        with self._mutex:
            for secret in new:
                if MASK not in secret and secret not in MASK and not _NAMES.fullmatch(secret) and secret.strip():
                    self.found.add(secret)
                    self._index(secret)

    def include(self, other: "Secrets") -> None:
        """Take what another set has gained, which must be the same set at each call. It is quick if that is nothing."""
        if len(other) != self._included:
            found = set(other.found)
            self.add(found)
            self._included = len(found)

    def mask(self, text: str, *, is_name: bool = False, labelled: bool = False) -> str:
        """The text with each secret masked, also one that an ellipsis has cut short, and each URL's password.

        A key or a step may be named `admin` whatever the password is, so a plain word in a name is left.
        With `labelled`, what the text itself labels secret is masked too.
        """
        masked = self._mask(text, is_name, labelled)
        if "\x1b" in text:  # A highlighter may have put colour codes inside a secret.
            plain = _COLOUR.sub("", masked)
            if (shown := self._mask(plain, is_name, labelled)) != plain:
                return shown
        return masked

    def _mask(self, text: str, is_name: bool, labelled: bool) -> str:
        spans = _url_passwords(text) if "@" in text else []
        if labelled and len(text) > _SHORTEST:
            spans += [(start, stop) for start, stop in labelled_spans(text) if MASK not in text[start:stop]]
        if self._lengths and len(text) >= _SHORTEST:
            spans += self.spans(text)
        if self._long_keys:
            spans += [run.span() for run in _RUN.finditer(text) if self._is_from_long_key(run[0])]
        if is_name:
            spans = [span for span in spans if not _WORD.fullmatch(text, *span)]
        if not spans:
            return text
        pieces = []
        done = 0
        for start, stop in sorted(spans):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, stop)
        return "".join([*pieces, text[done:]])

    def long_enough(self) -> list[str]:
        """Those that are masked away from their own key."""
        with self._mutex:
            return [secret for secret in self.found if len(secret) >= _SHORTEST]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where the text has a secret."""
        with self._mutex:
            return [span for span in self._spans(text) if _stands_out(text, *span)]

    def _is_from_long_key(self, run: str) -> bool:
        return run in self._long_keys and not _PLAIN_WORDS.fullmatch(run)

    def mask_bytes(self, data: bytes) -> bytes:
        return self.mask(data.decode("latin-1")).encode("latin-1")

    def are_in(self, data: bytes, *, in_words: bool = True) -> bool:
        """Whether these bytes hold a secret, in UTF-8 or in a wider encoding.

        A column's strings are stored with nothing between them, so a short secret counts even `in_words`.
        """
        if not self.found:
            return False
        text = data.replace(b"\0", b"").decode("latin-1")
        if in_words and not self.found.isdisjoint(text[start:stop] for start, stop in _url_passwords(text)):
            return True
        if in_words and '["' in text and self.spans(text.replace('","', "")):  # It is spread over a list of chunks.
            return True
        with self._mutex:
            return any(in_words or _stands_out(text, *span) for span in self._spans(text))

    def spelled_in(self, data: bytes) -> set[str]:
        """The secrets, or parts of them, that these bytes hold whole."""
        with self._mutex:
            spellings = (each.encode("latin-1", "backslashreplace") for each in self._spellings)
            if len(self._spellings) <= _QUICKLY_TRIED and not any(each in data for each in spellings):
                return set()
            text = data.decode("latin-1")
            stretches = {text[start:stop] for start, stop in self.spans(text)}
            return {self._spellings[each] for each in stretches if each in self._spellings}

    def unfinished(self, text: str) -> int:
        """How many characters at the end of a text could be the start of a secret."""
        with self._mutex:
            tail = text[max(0, len(text) - self._longest) :]
            if self._initials.isdisjoint(tail):
                return 0
            starts = [*sorted(self._starts(tail)), *range(max(0, len(tail) - _SHORTEST + 1), len(tail))]
            return next((len(tail) - start for start in starts if self._one_starts_with(tail[start:])), 0)

    def mask_before_cut(self, text: str) -> str:
        """Mask a text whose rest is lost, so that it may end in the middle of a secret."""
        text = self.mask(text)
        count = self.unfinished(text)
        return text[:-count] + MASK if count >= _SHORTEST else text

    def mask_after_cut(self, text: str) -> str:
        """Mask a text whose start is lost, so that it may begin in the middle of a secret."""
        text = self.mask(text)
        with self._mutex:
            counts = range(min(self._longest, len(text)), 0, -1)
            count = next((count for count in counts if self._one_ends_with(text[:count])), 0)
        return MASK + text[count:] if count >= _SHORTEST else text

    def _index(self, secret: str) -> None:
        for part in _parts(secret):
            if len(self._long_keys) < _LONG_KEYS_CHARACTERS and _LONG_KEY.fullmatch(part):
                self._long_keys += f"{part}\n"
            for spelling in _spellings(part):
                if len(spelling) >= _SHORTEST:
                    self._spellings[spelling] = part
                    self._initials.add(spelling[0])
                    self._longest = max(self._longest, len(spelling))
                    self._lengths.setdefault(spelling[:_SHORTEST], set()).add(len(spelling))

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        cuts = list(_CUT.finditer(text)) if self._lengths else []
        for start in self._starts(text):
            lengths = self._lengths[text[start : start + _SHORTEST]]
            for length in lengths:
                if text[start : start + length] in self._spellings:
                    yield start, start + length
            cut = _CUT.search(text, start + _DISTINCTIVE, start + max(lengths) + len("...")) if cuts else None
            if cut and self._one_starts_with(text[start : cut.start()]):
                yield start, cut.start()
        for cut in cuts:
            if rest := _AFTER_CUT.match(text, cut.end()):
                stops = range(rest.end(), rest.start() + _DISTINCTIVE - 1, -1)
                if stop := next((stop for stop in stops if self._one_ends_with(text[rest.start() : stop])), None):
                    yield rest.start(), stop

    def _starts(self, text: str) -> Iterator[int]:
        """Each position at which the text begins as some secret does."""
        openings = self._lengths
        if len(openings) > min(_FEW, len(text)):
            yield from (start for start in range(len(text)) if text[start : start + _SHORTEST] in openings)
            return
        for opening in openings:
            start = text.find(opening)
            while start >= 0:
                yield start
                start = text.find(opening, start + 1)

    def _one_starts_with(self, text: str) -> bool:
        if len(self._sorted) != len(self._spellings):
            self._sorted = sorted(self._spellings)
        return _has_start(self._sorted, text)

    def _one_ends_with(self, text: str) -> bool:
        if len(self._sorted_backwards) != len(self._spellings):
            self._sorted_backwards = sorted(spelling[::-1] for spelling in self._spellings)
        return _has_start(self._sorted_backwards, text[::-1])


def _has_start(ordered: list[str], start: str) -> bool:
    index = bisect_left(ordered, start)
    return index < len(ordered) and ordered[index].startswith(start)


def _stands_out(text: str, start: int, stop: int) -> bool:
    """Whether this stretch of the text is more than a chance part of some word or number."""
    stretch = text[start:stop]
    is_number = len(stretch) < _LONG_NUMBER and stretch.isdigit()
    if is_number and (not _NUMBER_START.match(text, start) or text[stop : stop + 1].isdigit()):
        return False
    if len(stretch) < _DISTINCTIVE and (is_number or stretch.isalpha()):
        return bool(_WORD_START.match(text, start) and _WORD_END.match(text, stop))
    return True


def _url_passwords(text: str) -> list[tuple[int, int]]:
    return [found.span(1) for found in URL_PASSWORD.finditer(text) if found[1] != MASK]


def _parts(secret: str) -> set[str]:
    """The secret, and the parts of it that are secrets by themselves."""
    parts = {secret, secret.strip()}
    if scheme := _SCHEME.match(secret):
        parts.add(secret[scheme.end() :])
    for piece in _PIECES.findall(secret):
        if len(piece) >= 20 or any(map(str.isdigit, piece)):
            parts.add(piece)
    return parts


def _spellings(secret: str) -> set[str]:
    """The secret as it looks in a text, a URL, JSON, a `repr` and bytes that are read as Latin-1."""
    if _UNRESERVED.fullmatch(secret):
        return {secret}
    data = secret.encode(errors="backslashreplace")
    escaped = {secret, json.dumps(secret)[1:-1], repr(data)[2:-1]}
    for _ in range(_QUOTINGS):
        escaped |= {spelling for each in escaped for spelling in _quoted(each)}
    as_bytes = {each.encode(errors="backslashreplace").decode("latin-1") for each in escaped}
    wide = secret.encode("utf-32-le", "surrogatepass").replace(b"\0", b"").decode("latin-1")
    return {*escaped, *as_bytes, wide, quote(data), quote(data, safe=""), quote_plus(data)}


def _quoted(text: str) -> tuple[str, ...]:
    """The text as JSON and `repr` write it. Beside a double quote, `repr` escapes a single one."""
    return json.dumps(text, ensure_ascii=False)[1:-1], repr(text)[1:-1], repr(f'"{text}')[2:-1]


def _renew_locks_in_child() -> None:
    """Another thread may have held one at the moment of the fork."""
    for secrets in _all:
        secrets._mutex = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_locks_in_child)
