"""Which names say that a value is secret, and which strings look like a credential by their own form."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache, lru_cache
from itertools import pairwise

Span = tuple[int, int]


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
_AFTER_ITS_KIND = "|".join(f"(?<={kind}key)|(?<={kind}.key)|(?<={kind}..key)" for kind in _KINDS_OF_KEY.split("|"))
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
_FORMAT = re.compile(r"(?:%-?\d*[a-zA-Z][^%]?){2,}")  # Such as `%Y-%m-%dT%H`.


@lru_cache(maxsize=4096)
def looks_random(word: str) -> bool:
    """Whether a word is long, and many of its neighbouring characters would not be neighbours in a name or a date."""
    if len(word) < _SHORTEST_CREDENTIAL or len(set(word)) < 6:
        return False
    if _HEXADECIMAL.search(word.lower()):
        return True
    oddities = [oddity for pair in pairwise(_FORMAT.sub("", word)) if (oddity := _oddity(*pair)) is not None]
    return sum(oddities) >= max(4, len(oddities) / 4)


def _oddity(one: str, other: str) -> float | None:
    """Return how strange it is for these characters to be neighbours, from 0 to 1. None means that it says nothing."""
    pair = one + other
    if not pair.isascii() or pair.isdigit() or not all(each.isalnum() or each in _SYMBOLS for each in pair):
        return None
    if one.islower() and other.isupper():  # A word begins here, if this is a name.
        return 0.6
    return float(pair.lower() not in _USUAL_PAIRS)


def credential_spans(text: str) -> Iterator[Span]:
    """Yield where a text has something that could be a credential by its form alone. Ids and hashes do too."""
    if len(text) < _SHORTEST_CREDENTIAL:
        return
    yield from _random_words(text)
    for run in _UNBROKEN.finditer(text):
        yield from ((run.start() + start, run.start() + stop) for start, stop in _jumbles(run[0]))


def _random_words(text: str) -> Iterator[Span]:
    for word in _LONG_WORD.finditer(text):
        # In a URL, a path or a setting, the plain words at either end are not part of it.
        odd = [part for part in _SEGMENT.finditer(text, *word.span(1)) if not _is_plain(part[0])]
        if odd and any(map(_may_be_credential, [text[odd[0].start() : odd[-1].end()], *(part[0] for part in odd)])):
            is_padded = not text[odd[-1].end() : word.end()].strip("=")
            yield odd[0].start(), word.end() if is_padded else odd[-1].end()


def _is_plain(segment: str) -> bool:
    return _PLAIN_SEGMENT.fullmatch(segment) is not None and not _may_be_credential(segment)


def _may_be_credential(word: str) -> bool:
    return looks_random(word) or _LONG_NUMBER.search(word) is not None


# Jumbles. A password manager's password has brackets and quotes in it, as code has, so no character marks its ends.
# Each pair of neighbours is evidence for a jumble or against one, and a jumble is where enough of it adds up.

_ENOUGH_EVIDENCE = 4.5
_SHORTEST_JUMBLE = 12
_SHORTEST_LABELLED_JUMBLE = 8
_UNBROKEN = re.compile(r"[!-~]{16,}")
_ONE_WORD = re.compile(r"[\w/.=:+-]*")
_PAIR_OF_SYNTAX = re.compile(
    r"""\w[_.,:=/(\[)\]}"'\\-] | [_.,:=/(\[{"'-]\w                # Beside a name or a number.
    | [(\[{,:=][(\[{"'\\-] | [)\]}"'][)\]}"',.:;(\[\\]            # Where something opens, and where it closes.
    | (\W)\1 | \(\) | \[[\]:] | \{\} | \\["'] | ["'][-./{%<\#] | </ | >< | [<>!]= | \(\*""",
    re.VERBOSE,
)
_PAIR_OF_ARITHMETIC = re.compile(r"[a-z\d)\]][-+*/<>|;]|[-+*/<>|;\\][a-z\d(]")
_ESCAPES = r"\\{0,8}"  # Each depth of quoting doubles the backslashes.
_QUOTE = rf"""{_ESCAPES}["'`]"""
_IDIOMS = (
    rf"{_ESCAPES}\\(?:x[\dA-Fa-f]{{2}}|[uU][\dA-Fa-f]{{4,8}})(?:\[[\d;]*m)?|%[\dA-F]{{2}}",  # An escaped character.
    r"a-[fz]|A-[FZ]|0-9|\(\?(?:P<\w+>|<?[:=!])|\\[dswS][*+]|\\d\\d|[.\]][*+]\)",  # Parts of a regular expression.
    rf"{_FORMAT.pattern}|#[\dA-F]{{6}}",  # A format, or a colour.
    r"(?:[a-z]{3}|[A-Z]{3})\([\w.,:!+*/-]{0,80}\)",  # A call.
    rf"\w{{0,3}}[(\[]{_QUOTE}\w+{_QUOTE}[)\]]",  # A look-up by name.
    rf"{_QUOTE}[:,](?:{_QUOTE}|[\d\[{{])|://|</\w+>|[;&][A-Za-z]{{3,}}[=;]|/?\?[a-z]+=",  # Parts of JSON, a URL or XML.
)
_IDIOM = re.compile("|".join(_IDIOMS))
# A jumble is taken to reach from one of these to the other, since its first and last characters may look ordinary.
_BEFORE_A_VALUE = re.compile(rf"(?:^|(?<=[(\[{{=:,])){_QUOTE}|[A-Za-z][a-z]{{2}}[=:>(]|[A-Z]{{3}}=|[?&][a-z]+=|\\n")
_AFTER_A_VALUE = re.compile(rf"{_QUOTE}(?:[,:;.)\]}}]|$)|[.,;:)]?$|</|[;&]\w{{3,}}=|\\n")


def _jumbles(text: str) -> Iterator[Span]:
    """Yield the jumbles in a run of characters with no space."""
    if text == text.upper() or _ONE_WORD.fullmatch(text):
        return
    evidence = _evidence(text)
    openings = [0, *(found.end() for found in _BEFORE_A_VALUE.finditer(text))]
    closings = [found.start() for found in _AFTER_A_VALUE.finditer(text)]
    strongest: dict[Span, float] = {}  # The most evidence that any stretch of each value has.
    for first, last in _strange_stretches(evidence):
        # A stretch may take in the quote or the joint at either end.
        span = openings[bisect_right(openings, first + 2) - 1], closings[bisect_left(closings, last)]
        strongest[span] = max(strongest.get(span, 0), sum(evidence[first : last + 1]))
    for (start, stop), strength in strongest.items():
        value, its_evidence = text[start:stop], evidence[start : stop - 1]
        if _may_be_jumble(value) and (sum(its_evidence) >= len(value) / 6 or strength >= 2 * _ENOUGH_EVIDENCE):
            # Ids that stand side by side are not one jumble, since each must keep a placeholder of its own.
            for word_start, word_stop in _random_words(value):
                for pair in range(max(0, word_start - 1), min(word_stop, len(its_evidence))):
                    its_evidence[pair] = 0
            if 1 in its_evidence:
                yield start, stop


def _may_be_jumble(text: str) -> bool:
    is_varied = len(set(filter(str.isalnum, text))) >= min(_SHORTEST_JUMBLE, len(text) / 3)
    return len(text) >= _SHORTEST_JUMBLE and text != text.upper() and is_varied and not _ONE_WORD.fullmatch(text)


def jumble_end(text: str, start: int, word_end: int) -> int | None:
    """Return where a labelled value ends, if it is a jumble that goes on after its first word. It may be short."""
    unbroken = re.split(r"[^!-~]", text[start : start + 200], maxsplit=1)[0]
    evidence = _evidence(unbroken)
    lengths = [found.start() for found in _AFTER_A_VALUE.finditer(unbroken)]
    jumble = unbroken[: max(lengths, key=lambda length: sum(evidence[:length]))]
    if len(jumble) < _SHORTEST_LABELLED_JUMBLE or jumble == jumble.upper():
        return None
    evidence = evidence[: len(jumble) - 1]
    goes_on = sum(evidence[max(0, word_end - start - 1) :]) > 0
    return start + len(jumble) if goes_on and sum(evidence) >= max(2.5, len(jumble) / 5) else None


def _strange_stretches(evidence: list[float]) -> Iterable[tuple[int, int]]:
    """Return the first and the last pair of each stretch in which the evidence adds up to enough."""
    stretches = {}
    first = 0
    total = 0.0
    for pair, weight in enumerate(evidence):
        if total <= 0:
            first, total = pair, 0.0
        total = min(total + weight, _ENOUGH_EVIDENCE)  # A surplus would carry the stretch on into ordinary text.
        if total == _ENOUGH_EVIDENCE:
            stretches[first] = pair
    return stretches.items()


def _evidence(text: str) -> list[float]:
    """Return how much each pair of neighbours says that the text is a jumble. Below 0, it says the opposite."""
    evidence = list(map(_evidence_of_pair, text, text[1:]))
    for idiom in _IDIOM.finditer(text):
        evidence[idiom.start() : idiom.end() - 1] = [-0.5] * (len(idiom[0]) - 1)
    return evidence


@cache
def _evidence_of_pair(one: str, other: str) -> float:
    pair = one + other
    has_capital = pair != pair.lower()  # Half of a jumble's letters are capitals, and few of those in code are.
    if pair.isalpha() and pair.lower() in _USUAL_PAIRS and not other.isupper():
        return 0.5 if has_capital else -0.5
    if pair.isdigit() or (pair.isupper() and pair.lower() in _USUAL_PAIRS):
        return -0.2
    if pair.isalnum():
        return 1 if has_capital else 0.5
    if _PAIR_OF_SYNTAX.fullmatch(pair):
        return 0.5 if has_capital else -0.2
    return 0.6 if _PAIR_OF_ARITHMETIC.fullmatch(pair) else 1
