"""Which names say that a value is secret, and which strings look like a credential by their own form."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise


class Secrecy(IntEnum):
    """How surely a name says that the value beside it is secret."""

    NONE = 0
    POSSIBLE = 1  # `tokens` far more often holds the words of a text.
    AMBIGUOUS = 2  # `token` or `cookie`.
    LIKELY = 3  # `credentials`, or a telling name that may be only a word of a sentence.
    TELLING = 4  # `password` or `api_key`.

    def covers(self, text: str) -> bool:
        """Whether this string is masked where it stands, under a name of this kind."""
        return text != "" if self >= Secrecy.AMBIGUOUS else self.spreads(text)

    def spreads(self, text: str) -> bool:
        """Whether this string is also masked wherever else it turns up."""
        if self is Secrecy.NONE or _COMMONPLACE.fullmatch(text):
            return False
        if self is Secrecy.TELLING or (self is Secrecy.LIKELY and _UNLIKE_A_WORD.fullmatch(text)):
            return True
        return len(text) >= _SHORTEST_CREDENTIAL and any(map(looks_random, text.split()))


# Names

_LONGEST_NAME = 80
_KINDS_OF_KEY = (
    "api access account private secret signing encryption auth license subscription master deploy client consumer app "
    "shared storage service ssh hmac openai anthropic claude gemini mistral cohere groq stripe sendgrid aws azure"
).replace(" ", "|")
_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
# These are matched against a name's words, in lower case and joined by spaces.
_TELLING = re.compile(
    r"(pass ?(word|phrase|code)|passwd|pwd|secret|authori[sz]ation)s?\b|password(?!less)"
    rf"|(api|\b({_KINDS_OF_KEY})) ?keys?\b"
    r"|(api|access|auth|bearer|refresh|session|security|private|bot) ?tokens?\b"
    r"|\b(db|user|smtp|mail|ftp|admin|root|proxy|redis|mysql|pg) ?pass\b"
)
_SAME_THING = re.compile(r"( (value|hash|string|str|header|text|key))*")  # As in `password_hash`.
_LIKELY = re.compile(r"\b(auth|credentials?|creds)$")
_AMBIGUOUS = re.compile(r"token\b|cookie(s|jar)?\b")
_POSSIBLE = re.compile(r"tokens\b|\b(jwt|bearer|pass)$")
# A name like these says something about a secret, as `token_type` and `has_password` do.
_ABOUT = re.compile(
    r"\b(type|kind|name|label|field|prompt|policy|url|uri|endpoint|host|port|domain|file|path|dir|env|var|arn|scopes?"
    r"|count|length|size|limit|usage|budget|status|state|error|at|date|time|expiry|expires|ttl|enabled|required|consent"
    r"|changed|used|owner|symbol|address|subject|algorithm|samesite|same site|seconds|minutes|hours|days|version)$"
    r"|^(has|is|needs|requires) |\b(page|next|continuation|max|pad|eos|bos|unk|sep|cls|mask|stop) ?token$"
)


def secrecy_of(name: object, around: Secrecy = Secrecy.NONE) -> Secrecy:
    """Return what a name says of its value. `around` is the secrecy of whatever holds them both."""
    if not isinstance(name, str) or len(name) > _LONGEST_NAME:
        return around
    return _secrecy_of(name, around)


@lru_cache(maxsize=4096)
def _secrecy_of(name: str, around: Secrecy) -> Secrecy:
    words = " ".join(_WORDS.findall(name)).lower()
    if _ABOUT.search(words):  # It may still be a user's name among passwords, or a URL that is a secret as a whole.
        return min(around, Secrecy.POSSIBLE)
    return max(around, _own_secrecy(name, words))


def _own_secrecy(name: str, words: str) -> Secrecy:
    if name in ("PWD", "OLDPWD"):  # It is a password to ODBC, and the working folder to a shell.
        return Secrecy.LIKELY
    is_phrase = " " in name.strip()
    is_variable = name.isupper() and "_" in name
    if matches := list(_TELLING.finditer(words)):
        is_last = _SAME_THING.fullmatch(words, matches[-1].end())
        if is_phrase:  # Such as the title "Top Secret", or the product "Password Book".
            return Secrecy.TELLING if is_last and matches[-1][0] != "secret" else Secrecy.AMBIGUOUS
        return Secrecy.TELLING if is_last or is_variable else Secrecy.LIKELY
    if _LIKELY.search(words):
        return Secrecy.LIKELY
    if _AMBIGUOUS.search(words):
        return Secrecy.TELLING if is_variable and words.endswith("token") else Secrecy.AMBIGUOUS
    return Secrecy.POSSIBLE if _POSSIBLE.search(words) else Secrecy.NONE


# Every secret name has one of these in it, in lower case. They are separate patterns because one that begins with
# plain letters is searched for many times faster.
_AFTER_ITS_KIND = "|".join(f"(?<={kind}key)|(?<={kind}.key)" for kind in _KINDS_OF_KEY.split("|"))
_HINTS = [
    re.compile(pattern.encode())
    for pattern in (
        r"pass(?!e[dns]|age|i[nov]|port)",
        r"pwd",
        r"secret(?!ar)",
        r'token(?!i[sz]|\w*":[-\d])',
        rf"key(?!word)(?:{_AFTER_ITS_KIND})",
        r"auth(?!or(?!i[sz]a))",
        r"cookie",
        r"cred(?!i)",
        r"jwt",
        r"bearer",
        r"curl\b",
        r"://[^\s:/@]*:[^\s/@]+@",
    )
]


def may_name_secret(data: bytes) -> bool:
    """Whether these bytes could hold a secret's name or a URL's password. If not, they need not be decoded."""
    lowered = data.lower()
    return any(hint.search(lowered) for hint in _HINTS)


def hint_positions(text: str) -> list[int]:
    """Return the positions at which a secret's name or a URL's password may be."""
    lowered = text.encode("ascii", "replace").lower()
    return [found.start() for hint in _HINTS for found in hint.finditer(lowered)]


# Forms

SCHEME = r"(?:[Bb]earer|BEARER|Basic|Token|Bot) +"
KEY_BLOCK = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:[^-]++|-(?!----))*+-----END [A-Z ]*-----|[\w\s+/=\\]*)"
)
_SHORTEST_CREDENTIAL = 16
# Under a secret's name these are a switch, a type, a date, a path, a placeholder or a header's own name.
_COMMONPLACE = re.compile(
    r"(?i:true|false|none|null|auto|string|text|object|varchar|masked|(x-|set-|proxy-)?(password|secret|authorization"
    r"|cookie|api[-_]?key)|(bearer|basic|token) ?(%s)?)|\d{4}-\d\d-\d\d|~?(/[a-z.][a-z\d_.-]*)+(/[\w.-]+)*/?"
    r"|[\s*?.]*|\$\w*|\$?\{[\w.\[\]'\"]*\}|<[\w -]*>|%s(:%s)?|%\(\w+\)s|(?s:.*\[masked.*)"
)
# It has a digit or a symbol in it, and is neither a measure such as "8-character" nor a time or a fraction.
_UNLIKE_A_WORD = re.compile(
    rf"{SCHEME}\S{{6,}}|(?=\S*(\d|[!@#$%^*+]\w))(?!\d+-?[a-z]+$)(?![\d:.,/-]*[:.,/-]\d*$)\S{{6,}}"
)
# Each letter, with those that often follow it in English words and in names in code.
_FOLLOWERS = (
    "a:bcdgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:adeilnorstu e:abcdefgiklmnopqrstvwxy f:aefilorstu "
    "g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:osu k:aeilos l:acdeilopstuy m:abdeimopsuy n:acdefgiklnopstuv "
    "o:abcdfgiklmnoprstuvw p:adehiloprstuy q:u r:acdefgiklmnoprstuvy s:acdefghiklmoprstuy t:abcdefhilmnoprstuwy "
    "u:abcdefgilmnoprst v:aeio w:aehinors x:ceipt y:enopst z:ae"
)
_USUAL_PAIRS = frozenset(entry[0] + letter for entry in _FOLLOWERS.split() for letter in entry[2:])
_SYMBOLS = "!#$%&*?@^|~;<>+`"
_HEXADECIMAL = re.compile(r"(?=\d*[a-f])(?=[a-f]*\d)[\da-f]{16}|[\da-f]{8}(-[\da-f]{4}){4}")
_LONG_WORD = re.compile(r"""(?:\\[nrt])?([^\s"'`,;|&?()<>\[\]{}\\]{16,})""", re.ASCII)
_SEGMENT = re.compile(r"[^/.=:@]+")
_PLAIN_SEGMENT = re.compile(r"[_-]*(?:(?:[A-Z]?[a-z]++|[A-Z]++|\d++)\d?(?:[_-]+|$))*")
_LONG_NUMBER = re.compile(r"\d{20}")
# Code is full of brackets, so a password that has some is recognised only where it is a whole string.
_JUMBLE = re.compile(r"""\A[!-~]{16,128}\Z|[^\s"',()\[\]{}\\]{16,128}""")
_STRUCTURE = re.compile(r"""://|["']:|[&;]\w{3,}=|</""")  # A URL, JSON, settings or XML have symbols too.


@lru_cache(maxsize=4096)
def looks_random(word: str) -> bool:
    """Whether a word is long, and many of its neighbouring characters would not be neighbours in a name or a date."""
    if len(word) < _SHORTEST_CREDENTIAL or len(set(word)) < 6:
        return False
    if _HEXADECIMAL.search(word.lower()):
        return True
    oddities = [oddity for pair in pairwise(word) if (oddity := _oddity(*pair)) is not None]
    return sum(oddities) >= max(4, len(oddities) / 4)


def _oddity(one: str, other: str) -> float | None:
    """Return how strange it is for these characters to be neighbours, from 0 to 1. None means that it says nothing."""
    pair = one + other
    if not pair.isascii() or pair.isdigit() or not all(each.isalnum() or each in _SYMBOLS for each in pair):
        return None
    if one.islower() and other.isupper():  # A word begins here, if this is a name.
        return 0.6
    return float(pair.lower() not in _USUAL_PAIRS)


def credential_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where a text has something that could be a credential by its form alone. Ids and hashes do too."""
    if len(text) < _SHORTEST_CREDENTIAL:
        return
    for word in _LONG_WORD.finditer(text):
        # In a URL, a path or a setting, the plain words at either end are not part of it.
        odd = [part for part in _SEGMENT.finditer(text, *word.span(1)) if not _is_plain(part[0])]
        if odd and any(map(_may_be_credential, [text[odd[0].start() : odd[-1].end()], *(part[0] for part in odd)])):
            is_padded = not text[odd[-1].end() : word.end()].strip("=")
            yield odd[0].start(), word.end() if is_padded else odd[-1].end()
    yield from (word.span() for word in _JUMBLE.finditer(text) if _is_made_up_password(word[0]))


def _is_plain(segment: str) -> bool:
    return _PLAIN_SEGMENT.fullmatch(segment) is not None and not _may_be_credential(segment)


def _may_be_credential(word: str) -> bool:
    return looks_random(word) or _LONG_NUMBER.search(word) is not None


def _is_made_up_password(word: str) -> bool:
    """Whether a word is a jumble of letters and symbols, as a password manager makes them."""
    if set(_SYMBOLS).isdisjoint(word) or word in (word.lower(), word.upper()) or _STRUCTURE.search(word):
        return False
    return looks_random(word)
