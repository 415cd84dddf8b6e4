"""The strings that are known to be secret, and masking them in a text or in a stream.

A secret is masked as a whole word, so `postgres` is left in `postgres_orders`. Only one that looks random is also
masked inside a longer word, or where a part of it stands alone, since that cannot happen by chance.
"""

import json
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from urllib.parse import quote, quote_plus, unquote

from queuety.secrets.finding import labelled_spans
from queuety.secrets.rules import SCHEME, Secrecy, Span, looks_random, secrecy_of
from queuety.values.families.stand_ins import MASK

LONGEST_SECRET = 10_000  # In bytes. A private key is shorter.
NUMBERED_MASK = re.compile(r"\[masked \d+\]")

# Three characters turn up in any text by chance. To mask them there would garble it, and give the secret away.
_SHORTEST = 4
_SHORTEST_BEFORE_ELLIPSIS = 6
_FEW = 50  # Up to here, searching for each secret is quicker than trying each position.
_QUOTINGS = 3  # As when JSON is printed inside a dict, and that text is then stored.
_ELLIPSIS = re.compile(r"…|(?<!\.)\.\.\.|\xe2\x80\xa6")  # The last is UTF-8 that is read as Latin-1.
_INTERRUPTION = re.compile(r"""\x1b\[[\d;]*m|['"]\n +['"]""")  # A colour code, or where `pprint` wraps a string.
# A word also begins after an escape such as `\n` or `%20`.
_WORD_START = re.compile(r"(?<!\w)(?<!\d\.)|(?!\w)|(?<=\\[nrt])|(?<=%[\dA-F]{2})|(?<=\.)(?!\d)", re.ASCII)
_WORD_END = re.compile(r"(?!\w)|(?<!\w)", re.ASCII)
_PLAIN_WORDS = re.compile(r"[A-Z]?[a-z_-]*|[A-Z_-]*|\d{1,9}")
# The parts in which a long secret may be left when it is wrapped or cut: a run of a key, or a line of a passphrase.
_FRAGMENTS = (re.compile(r"[\w-]{8,}", re.ASCII), re.compile(r"""(?<=['"])[^'"\n]{12,} (?=['"])"""))
_LONG_SECRETS_CHARACTERS = 10_000


class Secrets:
    """A set of secrets that only grows. Threads may share it with no lock, since each change is a single step."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.found: set[str] = set()
        self._spellings: dict[str, str] = {}  # Each has the secret, or the part of one, that it spells.
        self._lengths: dict[str, set[int]] = {}  # Those of the spellings, by their first characters.
        self._longest = 0
        self._sorted: list[str] = []
        self._long_secrets = ""  # The first ones, a line each.
        self.add(secrets)

    def __len__(self) -> int:
        return len(self.found)

    def add(self, secrets: Iterable[str]) -> None:
        for secret in set(secrets) - self.found:
            for part in _parts(secret):
                is_long = looks_random(part) or part.count(" ") > 2
                if is_long and len(self._long_secrets) < _LONG_SECRETS_CHARACTERS:
                    self._long_secrets += f"{part}\n"
                for spelling in _spellings(part):
                    self._spellings[spelling] = part
                    self._longest = max(self._longest, len(spelling))
                    self._lengths.setdefault(spelling[:_SHORTEST], set()).add(len(spelling))
            self.found.add(secret)

    def include(self, other: "Secrets") -> None:
        self.add(other.found)

    def mask(self, text: str, *, is_name: bool = False, labelled: bool = False) -> str:
        """Return the text with each known secret masked, and with `labelled`, each that it labels itself.

        A key or a step may be named `admin` whatever the password is, so with `is_name` a plain word is left.
        """
        spans = self.spans(text, is_name=is_name, labelled=labelled)
        if not spans:
            return text
        pieces = []
        done = 0
        for start, stop in spans:
            pieces += [text[done:start], self.placeholder(self._spellings.get(text[start:stop], text[start:stop]))]
            done = stop
        return "".join([*pieces, text[done:]])

    def placeholder(self, secret: str) -> str:
        """Return what is shown in place of a secret. What a shared copy has there already is no secret."""
        return secret if NUMBERED_MASK.fullmatch(secret) else MASK

    def spans(self, text: str, *, is_name: bool = False, labelled: bool = False) -> list[Span]:
        """Return where the text has secrets, in order and with no overlap."""
        if len(text) < _SHORTEST:
            return []
        spans = list(self.find(text, labelled=labelled))
        if ("\x1b" in text or "\n " in text) and (gaps := _INTERRUPTION.findall(text)):
            parts = _INTERRUPTION.split(text)
            ends = list(accumulate(map(len, parts)))
            skipped = [0, *accumulate(map(len, gaps))]
            for start, stop in self.find("".join(parts), labelled=labelled):
                spans.append((start + skipped[bisect_right(ends, start)], stop + skipped[bisect_left(ends, stop)]))
        if is_name:
            spans = [(start, stop) for start, stop in spans if stop - start > 10 or not text[start:stop].isalpha()]
        merged: list[Span] = []
        for start, stop in sorted(spans):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
            else:
                merged.append((start, stop))
        return merged

    def find(self, text: str, *, labelled: bool) -> Iterator[Span]:
        """Yield where an uninterrupted text has secrets, in any order."""
        if labelled:
            yield from labelled_spans(text)
        if not self._spellings:
            return
        for start, stop in self._occurrences(text):
            if (_WORD_START.match(text, start) and _WORD_END.match(text, stop)) or looks_random(text[start:stop]):
                yield start, stop
        for cut in _ELLIPSIS.finditer(text):
            count = self.unfinished(text[max(0, cut.start() - self._longest - 1) : cut.start()])
            if count >= _SHORTEST_BEFORE_ELLIPSIS:
                yield cut.start() - count, cut.start()
        for pattern in _FRAGMENTS if self._long_secrets else ():
            for fragment in pattern.finditer(text):
                if fragment[0] in self._long_secrets and not _PLAIN_WORDS.fullmatch(fragment[0]):
                    yield fragment.span()

    def _occurrences(self, text: str) -> Iterator[Span]:
        for start in self._starts(text):
            for length in tuple(self._lengths[text[start : start + _SHORTEST]]):
                if start + length <= len(text) and text[start : start + length] in self._spellings:
                    yield start, start + length

    def _starts(self, text: str) -> Iterator[int]:
        """Yield each position at which the text begins as some secret does."""
        openings = self._lengths
        if len(openings) > min(_FEW, len(text)):
            yield from (start for start in range(len(text)) if text[start : start + _SHORTEST] in openings)
            return
        for opening in tuple(openings):
            start = text.find(opening)
            while start >= 0:
                yield start
                start = text.find(opening, start + 1)

    def spelled_in(self, data: bytes, *, may_be_wide: bool = True) -> set[str]:
        """Return the secrets, or their parts, that these bytes hold as whole words or that look random."""
        text = _as_text(data) if may_be_wide else data.decode("latin-1")
        if not any(spelling in text for spelling in tuple(self._spellings)):
            return set()  # That test is many times quicker than what follows.
        return {self._spellings.get(text[start:stop], "") for start, stop in self.find(text, labelled=False)} - {""}

    def may_be_in(self, data: bytes) -> bool:
        """Whether these bytes hold a secret, even inside a word: a column's strings have nothing between them."""
        if not self._spellings:
            return False
        text = _as_text(data).replace('","', "")  # A secret may be spread over a list of a stream's chunks.
        return any(self._occurrences(text))

    def unfinished(self, text: str) -> int:
        """Return how many characters at the end of a text are a secret, or could be the start of one."""
        if len(self._sorted) != len(self._spellings):
            self._sorted = sorted(self._spellings)
        ordered = self._sorted
        tail = text[max(0, len(text) - self._longest) :]
        for start in [*sorted(self._starts(tail)), *range(max(0, len(tail) - _SHORTEST + 1), len(tail))]:
            index = bisect_left(ordered, tail[start:])
            if index < len(ordered) and ordered[index].startswith(tail[start:]):
                return len(tail) - start
        return 0

    def mask_before_cut(self, text: str) -> str:
        """Mask a text whose rest is lost, so that it may end in the middle of a secret."""
        count = self.unfinished(text)
        return self.mask(text[:-count]) + MASK if count >= _SHORTEST else self.mask(text)

    def mask_after_cut(self, text: str) -> str:
        """Mask a text whose start is lost, so that it may begin in the middle of a secret."""
        spellings = tuple(self._spellings)
        for count in range(min(self._longest, len(text)), _SHORTEST - 1, -1):
            if any(spelling.endswith(text[:count]) for spelling in spellings):
                return MASK + self.mask(text[count:])
        return self.mask(text)


def _as_text(data: bytes) -> str:
    """Latin-1 has a character for each byte. Without the zeros, a wide encoding reads as a narrow one."""
    return data.replace(b"\0", b"").decode("latin-1")


def _parts(secret: str) -> set[str]:
    """Return the secret, and what is a secret by itself in it: a header's token, a cookie's value or a key's line."""
    parts = {secret, secret.strip(), unquote(secret), re.sub(f"^{SCHEME}", "", secret)}
    parts.update(filter(looks_random, re.findall(r"[^\s;=]+", secret)))
    return {part for part in parts if len(part) >= _SHORTEST}


def _spellings(secret: str) -> set[str]:
    """Return the secret as it looks in a text, a URL, JSON, a `repr`, and bytes that are read as Latin-1."""
    if re.fullmatch(r"[\w.~-]*", secret, re.ASCII):
        return {secret}
    data = secret.encode(errors="backslashreplace")
    escaped = {secret, json.dumps(secret)[1:-1], repr(data)[2:-1]}
    for _ in range(_QUOTINGS):
        for each in tuple(escaped):  # Beside a double quote, `repr` escapes a single one.
            escaped |= {json.dumps(each, ensure_ascii=False)[1:-1], repr(each)[1:-1], repr(f'"{each}')[2:-1]}
    as_bytes = {each.encode(errors="backslashreplace").decode("latin-1") for each in escaped}
    wide = _as_text(secret.encode("utf-32-le", "surrogatepass"))
    spellings = {*escaped, *as_bytes, wide, quote(data), quote(data, safe=""), quote_plus(data)}
    return {spelling for spelling in spellings if len(spelling) >= _SHORTEST}


def labelled_secrets(text: str) -> set[str]:
    """Return the secrets that a text names itself."""
    return {text[start:stop] for start, stop in labelled_spans(text)}


def printed_secrets(text: str) -> set[str]:
    """Return the credentials that printed text labels. A mere word there is masked only beside its label."""
    return set(filter(Secrecy.LIKELY.spreads, labelled_secrets(text)))


class Pieces:
    """Masks a stream of bytes that arrives a piece at a time. An end that may begin a secret waits for the rest."""

    _CONTEXT = 300  # So many characters are remembered, since `print` writes a label and its value apart.

    def __init__(self) -> None:
        self._secrets = Secrets()
        self._passed = ""
        self._held = ""
        self._is_in_secret = False  # Whether the last thing that was passed on is a mask.

    def take(self, piece: bytes, secrets: Secrets) -> bytes:
        """Return what may be shown now."""
        self._secrets = secrets
        text = self._passed + self._held + piece.decode("latin-1")
        # A labelled value that reaches the end of the text may not be whole yet.
        secrets.add(secret for secret in printed_secrets(text) if not text.endswith(secret))
        count = secrets.unfinished(text)
        # Fewer characters give nothing away, and a line that ends in them by chance must show whole.
        return self._pass_on(text, len(text) - count if count >= _SHORTEST else len(text))

    def release(self) -> bytes:
        """Return what has been held back, since nothing more is coming for now."""
        text = self._passed + self._held
        return self._pass_on(text, len(text)) if self._held else b""

    def _pass_on(self, text: str, ready: int) -> bytes:
        shown = []
        done = len(self._passed)
        for start, stop in self._secrets.spans(text, labelled=True):
            if stop > done and start < ready:
                if start > done or not self._is_in_secret:
                    shown += [text[done:start], MASK]
                self._is_in_secret = True
                done = stop
        if ready > done:
            shown.append(text[done:ready])
            self._is_in_secret = False
            done = ready
        self._passed = text[max(0, done - max(self._CONTEXT, self._secrets._longest)) : done]
        self._held = text[done:]
        return "".join(shown).encode("latin-1")


_environment = Secrets()
_last_read: dict[object, object] = {}


def environment_secrets() -> Secrets:
    """Return the secrets that the environment has, or had at an earlier call. So a `.env` may load at any time."""
    global _last_read
    # Each step that prints asks, and to compare the dict inside `os.environ` is twenty times quicker than to read it.
    variables = getattr(os.environ, "_data", os.environ)
    if variables != _last_read:
        now = dict(variables)
        for name, value in os.environ.copy().items():
            if name not in ("PWD", "OLDPWD"):
                _environment.add([value] if secrecy_of(name).spreads(value) else labelled_secrets(value))
        _last_read = now
    return _environment
