"""Which names say that the strings under them are secret."""

import re
from enum import IntEnum
from functools import lru_cache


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
# So does one that asks a question, such as `has_password`.
_ABOUT = re.compile(
    r" (type|kind|name|label|field|prompt|policy|url|uri|endpoint|host|domain|file|path|dir|env|var|arn|scopes?"
    r"|count|length|size|limit|usage|budget|status|state|error|at|date|time|expiry|expires|ttl|enabled|required|consent"
    r"|changed|used|owner|symbol|address|subject|algorithm|samesite|same site|seconds|minutes|hours|days)$"
    r"|^(has|is|needs|requires) "
)
_OTHER_TOKENS = re.compile(r"\b(page|next|continuation|max|pad|eos|bos|unk|sep|cls|mask|stop) ?token$")
_WORKING_FOLDERS = ("PWD", "OLDPWD")
# Beside the secret itself, a cookie or an OAuth token has fields like these.
_PLAIN_FIELDS = frozenset({"name", "type", "token_type", "scope", "domain", "path", "expires", "expires_at"})
_CREDENTIAL = re.compile(r"(?:(?i:bearer|basic) )?(?!/)(?=\S*\d)(?=\S*[A-Za-z])[\w.:+/=~-]{16,}", re.ASCII)

# Every secret name has one of these in it. A pattern that begins with plain letters is searched for quickly.
STEMS = ("pass", "pwd", "secret", "token", "key", "auth", "cookie", "cred", "jwt", "bearer")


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


def mentions_secret(data: bytes) -> bool:
    """Whether a short description in any format, such as a table's schema, has a secret name in it."""
    return any(map(secrecy_of, re.findall(r"[A-Za-z][\w .-]*", data.decode("latin-1"), re.ASCII)))
