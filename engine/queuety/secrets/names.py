"""Which names say that the strings under them are secret."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, lru_cache
from urllib.parse import unquote


class Secrecy(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # `tokens` may hold credentials or words, so each string is judged by its looks.
    LOGIN = 2  # The same holds for `auth`, but there a pair is a user and a password.
    TOKEN = 3  # `token` holds a secret, but where there are several plain words, they are those of a text.
    CERTAIN = 4

    def covers(self, text: str) -> bool:
        """Whether this string is a secret, under a name of this kind."""
        if self in (Secrecy.DOUBTFUL, Secrecy.LOGIN):
            return _CREDENTIAL.fullmatch(text) is not None
        return self >= Secrecy.TOKEN and text != ""


_LONGEST_NAME = 80
_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
# These are matched against a name's words, in lower case and joined by spaces.
_CERTAIN = re.compile(
    r"(pass ?(word|phrase|code)|passwd|pwd|secret|authori[sz]ation|cookie|cookiejar)s?\b|password(?!less)"
    r"|(api|access|private|secret|signing|encryption|auth|license|subscription) ?keys?\b"
    r"|\b(openai|anthropic|claude|gemini|mistral|cohere|groq|stripe|sendgrid|aws|azure|master|deploy) ?keys?\b"
    r"|(api|access|auth|bearer|refresh|session) ?tokens\b"
    r"|token\b"
    r"|\b(db|user|smtp|admin) pass$"
)
_LOGIN = re.compile(r"\b(auth|credentials?|creds)$")
_DOUBTFUL = re.compile(r"tokens\b|\b(jwt|bearer)$")
# A name that ends like this says something about a secret, as `token_type` and `password_file` do.
_ABOUT = re.compile(
    r" (type|kind|name|label|field|prompt|policy|url|uri|endpoint|host|domain|file|path|dir|env|var|arn|scopes?"
    r"|count|length|size|limit|usage|budget|status|state|error|at|date|time|expiry|expires|ttl|enabled|required|consent)$"
)
_OTHER_TOKENS = re.compile(r"\b(page|next|continuation|max|pad|eos|bos|unk|sep|cls|mask|stop) ?token$")
_WORKING_FOLDERS = ("PWD", "OLDPWD")
# Beside the secret itself, a cookie or an OAuth token has fields like these.
_PLAIN_FIELDS = frozenset({"name", "type", "token_type", "scope", "domain", "path", "expires", "expires_at"})
_CREDENTIAL = re.compile(r"(?:(?i:bearer|basic) )?(?!/)(?=\S*\d)(?=\S*[A-Za-z])[\w.:+/=~-]{16,}", re.ASCII)

# Every secret name has one of these in it. A pattern that begins with plain letters is searched for quickly.
_STEMS = (b"pass", b"pwd", b"secret", b"token", b"key", b"auth", b"cookie", b"cred", b"jwt", b"bearer")
_TEXT_STEMS = [stem.decode() for stem in _STEMS]
# What follows a stem in a stored text, if it is in a key of plain JSON, in any name, in a short string, or in a
# label inside a string.
_KEY_END = rb'[^"]{0,80}":["\[{]'
_NAME_END = rb'[^"]{0,80}"(?!:[-\d])'
_STRING_END = rb'[\w .-]{0,40}+"[,\]}]'
_LABEL_ENDS = (
    rb"=",
    rb": ?(?:basic |token )?[\w.+/~-]{16}",
    rb"""(?:\\?"|')?\]?(?:: ?str)? ?= ?b?\\?["']""",
    rb"""(?:\\"|'|)\]?(?:: ?str)? ?: ?b?\\?["']""",
    rb"""": ["']""",  # Compact JSON has no space here, so this is inside a column's string.
    rb"""(?:\\"|'), ?\\?["']""",
    rb"""", ["']""",
)
_LABEL_END = rb"[\w-]{0,80}+(?:%b)|(?<=bearer) \S{16}" % b"|".join(_LABEL_ENDS)

# In `print("token: ", token, "ok")` the quote ends a string, which the character after it gives away.
_QUOTED = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?\]?(?:: ?str)? ?[:=] ?b?(["'])(?![ ,.+%)\]])([^\n{}]+?)\2""")
_DEFAULT = re.compile(r"""(?:getenv|\.get|setdefault)\(["']([\w-]{3,80})["'], ?(["'])([^\n{}]+?)\2""")
_PARAMETER = re.compile(r"[?&]([\w-]{3,80})(=)([\w.%+/~-]+)")
# A connection string of libpq or ODBC. The setting before the password tells it from a call's keyword argument.
_SETTING = re.compile(
    r"""(?i)\b(?:host|server|port|user|u?id|dbname|database)=[^\s;,()]*[; ]+(password|pwd)(=)([^\s;'"{]+)"""
)
# A value with no quotes, as in a header or a line of a log. A scheme or four digits tell it from a name in source code.
_BARE = re.compile(
    r"(?<![\w-])([\w-]{3,80})(: ?|=)(?:(?i:basic|token) |(?=(?:[\w.+/~-]*?\d){4}))"
    r"((?>[\w.+/~-]{15,}[\w+/~-]=*))(?![(\[])"
)
_MARKS = re.compile(r"""["'=:]|earer |EARER """)  # Each of these patterns needs one.
_BEARER = re.compile(r"(?i)\b(bearer)( )([\w.+/=~-]{16,})")
URL_PASSWORD = re.compile(r"""://[^\s:/@]*:(?!%s@)([^\s/@{}]+(?:@[^\s/@{}"',;]+)*)@""")
_STORED_URL_PASSWORD = re.compile(URL_PASSWORD.pattern.encode())


def secrecy_of(name: object, around: Secrecy = Secrecy.NONE) -> Secrecy:
    """What a key, a field or a column of this name holds. `around` is the secrecy of what it is in."""
    if not isinstance(name, str) or len(name) > _LONGEST_NAME:
        return around
    if not around:
        return _own_secrecy(name)
    return Secrecy.NONE if name in _PLAIN_FIELDS else max(around, _own_secrecy(name))


@lru_cache(maxsize=4096)
def _own_secrecy(name: str) -> Secrecy:
    spaced = " ".join(_WORDS.findall(name)).lower()
    if name in _WORKING_FOLDERS or _ABOUT.search(spaced):
        return Secrecy.NONE
    if _OTHER_TOKENS.search(spaced):
        return Secrecy.NONE
    if spaced == "token":
        return Secrecy.TOKEN
    if _CERTAIN.search(spaced) or _CERTAIN.search(name.lower()):
        return Secrecy.CERTAIN
    if _LOGIN.search(spaced):
        return Secrecy.LOGIN
    return Secrecy.DOUBTFUL if _DOUBTFUL.search(spaced) else Secrecy.NONE


def may_hold_secret(text: bytes, *, is_plain: bool, or_label: bool = False) -> bool:
    """Whether a stored text could have a secret name in it, or a label too. If not, there is no need to decode it."""
    ending = _KEY_END if is_plain else _NAME_END
    return _has_stem(text, ending + b"|" + _LABEL_END if or_label else ending)


def may_label_secret(text: bytes) -> bool:
    """Whether the strings of a stored text could have a label for `labelled_secrets`."""
    return _has_stem(text, _LABEL_END)


def may_list_secret_name(text: bytes) -> bool:
    """Whether plain JSON could have a secret name as a string, and not as a key."""
    return _has_stem(text, _STRING_END)


def may_hold_url_password(text: bytes) -> bool:
    return b"@" in text and _STORED_URL_PASSWORD.search(text) is not None


def _has_stem(text: bytes, ending: bytes) -> bool:
    lowered = text.lower()
    return any(pattern.search(lowered) for pattern in _stems_before(ending))


@cache
def _stems_before(ending: bytes) -> list[re.Pattern[bytes]]:
    return [re.compile(b"%b(?:%b)" % (stem, ending)) for stem in _STEMS]


def mentions_secret(data: bytes) -> bool:
    """Whether a short description in any format, such as a table's schema, has a secret name in it."""
    return any(map(secrecy_of, re.findall(r"[A-Za-z][\w .-]*", data.decode("latin-1"), re.ASCII)))


def labelled_secrets(text: str) -> Iterator[str]:
    """The secrets that a text names itself, as in `password="..."`, `?api_key=...` or `://user:...@host`."""
    if "@" in text:
        yield from url_passwords(text)
    for start, stop in labelled_spans(text):
        yield text[start:stop]


def labelled_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where those are, but for the passwords of URLs."""
    if not _MARKS.search(text) or not _has_stem_in_text(text):
        return
    start = 0
    for line in text.split("\n"):
        if _has_stem_in_text(line):
            for pattern in (_QUOTED, _DEFAULT, _PARAMETER, _SETTING, _BARE, _BEARER):
                for found in pattern.finditer(line):
                    if secrecy_of(found[1]).covers(found[3]):
                        yield start + found.start(3), start + found.end(3)
        start += len(line) + 1


def _has_stem_in_text(text: str) -> bool:
    return any(map(text.lower().__contains__, _TEXT_STEMS))


def url_passwords(text: str) -> list[str]:
    return [spelling for found in URL_PASSWORD.findall(text) for spelling in (found, unquote(found))]
