"""Which names say that the strings under them are secret."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache


class Secrecy(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # `tokens` may hold credentials or words, so each string is judged by its looks.
    CERTAIN = 2

    def covers(self, text: str) -> bool:
        """Whether this string is a secret, under a name of this kind."""
        if self is Secrecy.DOUBTFUL:
            return _CREDENTIAL.fullmatch(text) is not None
        return self is Secrecy.CERTAIN and text != ""


_LONGEST_NAME = 80
_WORDS = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")
# These are matched against a name's words, in lower case and joined by spaces.
_CERTAIN = re.compile(
    r"(pass ?(word|phrase|code)|passwd|pwd|secret|authori[sz]ation|cookie|cookiejar)s?\b|password(?!less)"
    r"|(api|access|private|secret|signing|encryption|auth|license|subscription) ?keys?\b"
    r"|(api|access|auth|bearer|refresh|session) ?tokens\b"
    r"|token\b"
    r"|\b(db|user|smtp|admin) pass$"
)
_DOUBTFUL = re.compile(r"tokens\b|\b(auth|credentials?|creds|jwt|bearer)$")
# A name that ends like this says something about a secret, as `token_type` and `password_file` do.
_ABOUT = re.compile(
    r" (type|kind|name|label|field|prompt|policy|url|uri|endpoint|host|domain|file|path|dir|env|var|arn|scopes?"
    r"|count|length|size|limit|usage|budget|status|state|error|at|date|time|expiry|expires|ttl|enabled|required)$"
)
_OTHER_TOKENS = re.compile(r"\b(page|next|continuation|max|pad|eos|bos|unk|sep|cls|mask|stop) ?token$")
_WORKING_FOLDERS = ("PWD", "OLDPWD")
# Beside the secret itself, a cookie or an OAuth token has fields like these.
_PLAIN_FIELDS = frozenset({"name", "type", "token_type", "scope", "domain", "path", "expires", "expires_at"})
_CREDENTIAL = re.compile(r"(?:(?i:bearer|basic) )?(?!/)(?=\S*\d)(?=\S*[A-Za-z])[\w.:+/=~-]{16,}", re.ASCII)

# Every secret name has one of these in it. A pattern that begins with plain letters is searched for quickly.
_STEMS = (b"pass", b"pwd", b"secret", b"token", b"key", b"auth", b"cookie", b"cred", b"jwt", b"bearer")
_AS_JSON_KEY = [re.compile(stem + rb'[^"]{0,80}":["\[{]') for stem in _STEMS]
_AS_ANY_NAME = [re.compile(stem + rb'[^"]{0,80}"(?!:[-\d])') for stem in _STEMS]
_AS_LABEL = [re.compile(stem + rb"""[\w-]{0,80}(?:\\"|'|[]:=]| [:=])""") for stem in _STEMS]

# In `print("token: ", token, "ok")` the quote ends a string, which the character after it gives away.
_QUOTED = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?\]?(?:: ?str)? ?[:=] ?b?(["'])(?![ ,.+%)\]])([^\n{}]+?)\2""")
_DEFAULT = re.compile(r"""(?:getenv|\.get|setdefault)\(["']([\w-]{3,80})["'], ?(["'])([^\n{}]+?)\2""")
_PARAMETER = re.compile(r"[?&]([\w-]{3,80})(=)([\w.%+/~-]+)")
URL_PASSWORD = re.compile(r"://[^\s:/@]*:(?!%s@)([^\s/@{}]+)@")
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
    if _CERTAIN.search(spaced) or _CERTAIN.search(name.lower()):
        return Secrecy.CERTAIN
    return Secrecy.DOUBTFUL if _DOUBTFUL.search(spaced) else Secrecy.NONE


def may_hold_secret(text: bytes, *, is_plain: bool) -> bool:
    """Whether a stored text could have a secret name in it. If not, there is no need to decode it."""
    lowered = text.lower()
    return any(pattern.search(lowered) for pattern in (_AS_JSON_KEY if is_plain else _AS_ANY_NAME))


def may_hold_url_password(text: bytes) -> bool:
    """Whether `url_passwords` could find any in the strings of a stored text."""
    return b"@" in text and _STORED_URL_PASSWORD.search(text) is not None


def may_label_secret(text: bytes) -> bool:
    """Whether `labelled_secrets` could find any in the strings of a stored text."""
    lowered = text.lower()
    return may_hold_url_password(text) or any(pattern.search(lowered) for pattern in _AS_LABEL)


def mentions_secret(data: bytes) -> bool:
    """Whether a short description in any format, such as a table's schema, has a secret name in it."""
    return any(map(secrecy_of, re.findall(r"[A-Za-z][\w .-]*", data.decode("latin-1"), re.ASCII)))


def labelled_secrets(text: str) -> Iterator[str]:
    """The secrets that a text names itself, as in `password="..."`, `?api_key=...` or `://user:...@host`."""
    if not any(mark in text for mark in "\"'=@"):
        return
    for pattern in (_QUOTED, _DEFAULT, _PARAMETER):
        for name, _, value in pattern.findall(text):
            if secrecy_of(name).covers(value):
                yield value
    yield from url_passwords(text)


def url_passwords(text: str) -> list[str]:
    return URL_PASSWORD.findall(text)
