"""The secrets that a text names itself, as in `password="..."`, `?api_key=...` or `://user:...@host`."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from queuety.secrets.names import STEMS, secrecy_of

# Each of these patterns has three groups: the name, what joins it to the value, and the value.
# In `print("token: ", token, "ok")` the quote ends a string, which the character after it gives away.
_QUOTED = re.compile(r"""(?<![\w-])([\w-]{3,80})["']?\]?(?:: ?str)? ?[:=] ?b?(["'])(?![ ,.+%)\]])([^\n{}]+?)\2""")
_DEFAULT = re.compile(r"""(?:getenv|\.get|setdefault)\(["']([\w-]{3,80})["'], ?(["'])([^\n{}]+?)\2""")
_PARAMETER = re.compile(r"[?&]([\w-]{3,80})(=)([\w.%+/~-]+)")
# A connection string of libpq or ODBC. The setting before the password tells it from a call's keyword argument.
_SETTING = re.compile(
    r"""(?i)\b(?:host|server|port|user|u?id|dbname|database)=[^\s;,()]*[; ]+(password|pwd)(=)([^\s;'"{]+)"""
)
# A line of a `.env`, or an option of a command. In a usage message the value is a placeholder, such as `TOKEN`.
_ASSIGNED = re.compile(
    r"""(?:^(?:export )?(?=[A-Z\d_]+=)|(?<!\w)--)([\w-]{3,80})(=)(?![A-Z_]+]?(?!\S)|[$<{%])([^\s"'(\[]++)(?![(\[])"""
)
# A value with no quotes, as in a header or a log. A scheme or a digit tells it from a word. In source code it may be
# a name such as `oauth2.token`, or a call.
_CODE_NAME = r"(?!(?:[\w.]*?\d){4})[^\W_]+(?:[._]+[^\W_]+)+(?![\w+/~-])"
_BARE = re.compile(
    rf"(?<![\w-])([\w-]{{3,80}})(: ?|=)(?:(?:Basic|Token|[Bb]earer) |(?=[\w.+/~!@#$%^*-]*\d)(?!{_CODE_NAME}))"
    r"((?>[\w.+/~!@#$%^*-]{7,}[\w+/~!@#$%^*-]=*))(?![(\[])"
)
_BEARER = re.compile(r"(?i)\b(bearer)( )([\w.+/=~-]{16,})")
_TAGGED = re.compile(r"<([\w-]{3,80})(>)([^<{}]+)</\1>")
_LABELS = (_QUOTED, _DEFAULT, _PARAMETER, _SETTING, _ASSIGNED, _BARE, _BEARER, _TAGGED)
_MARKS = re.compile(r"""["'=:>]|earer |EARER """)  # Each of them needs one of these.
URL_PASSWORD = re.compile(r"""://[^\s:/@]*:(?!%s@)([^\s/@{}]+(?:@[^\s/@{}"',;]+)*)@""")


def labelled_secrets(text: str) -> Iterator[str]:
    if "@" in text:
        yield from url_passwords(text)
    for start, stop in labelled_spans(text):
        yield text[start:stop]


def labelled_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the labelled secrets are, but for the passwords of URLs."""
    if not _MARKS.search(text) or not _has_stem(text):
        return
    start = 0
    for line in text.split("\n"):
        if _has_stem(line):
            for pattern in _LABELS:
                for found in pattern.finditer(line):
                    if secrecy_of(found[1]).covers(found[3]):
                        yield start + found.start(3), start + found.end(3)
        start += len(line) + 1


def _has_stem(text: str) -> bool:
    return any(map(text.lower().__contains__, STEMS))


def url_passwords(text: str) -> list[str]:
    return [spelling for found in URL_PASSWORD.findall(text) for spelling in (found, unquote(found))]
