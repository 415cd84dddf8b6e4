"""The rule that finds secrets: a value is as secret as the name that stands beside it.

The name may be a key, a field, a column, the first of a pair, a command's option, a heading, or a label in a text.
This file says which name stands beside which value, and `rules` says what the name means.
"""

import re
import string
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

from queuety.secrets.rules import KEY_BLOCK, SCHEME, Secrecy, Span, hint_positions, jumble_end, looks_random, secrecy_of
from queuety.values import Label

# In data

_NAME_FIELDS = frozenset({"name", "key", "setting", "option", "parameter", "variable", "header", "field"})
_MOST_WORDS = 3
_MOST_ARGUMENTS = 100
_HEADING = re.compile(r"\ufeff?(?!-)[\w .-]{0,40}")


def name_of(key: Any) -> Any:
    """Return the text of a key that is bytes or a label, and any other key as it is."""
    if isinstance(key, bytes):
        return key.decode("latin-1")
    return key.text if isinstance(key, Label) else key


def secrecy_of_cell(cell: Any) -> Secrecy:
    """Return what a string among the data says of its neighbour. A sentence about a password names nothing."""
    name = name_of(cell)
    return secrecy_of(name) if isinstance(name, str) and name.count(" ") < _MOST_WORDS else Secrecy.NONE


def naming_field(field: Any, fields: Collection[Any]) -> Any:
    """Return the field that holds this one's name, as in `{"name": "DB_PASSWORD", "value": ...}`, or else None."""
    if field not in ("value", "Value", "VALUE"):
        return None
    return next((each for each in fields if isinstance(each, str) and each.lower() in _NAME_FIELDS), None)


def named_items(items: Sequence[Any], around: Secrecy, *, is_row: bool) -> dict[int, Secrecy]:
    """Return the positions of the items that the item before them names: in a pair, or in a command's arguments."""
    named = {}
    if len(items) == 2 and around is Secrecy.LIKELY:  # As in `auth=("ada", ...)`.
        named[1] = Secrecy.TELLING
    elif len(items) == 2 and (secrecy := min(secrecy_of_cell(items[0]), Secrecy.LIKELY)):
        is_pair = is_row or isinstance(items, tuple)  # A list by itself may be just the names of two columns.
        if is_pair or secrecy.spreads(str(name_of(items[1]))):
            named[1] = secrecy
    if len(items) <= _MOST_ARGUMENTS and items and isinstance(items[0], str):
        for position, (option, value) in enumerate(pairwise(items), 1):
            if not isinstance(option, str) or not isinstance(value, str) or value.startswith("--"):
                continue
            if option in ("-u", "--user") and items[0] == "curl":
                named[position] = Secrecy.TELLING
            elif option.startswith("--") and "=" not in option:
                named[position] = secrecy_of_cell(option)
    return named


def named_columns(rows: Sequence[Any]) -> dict[int, Secrecy]:
    """Return the positions of the columns that the first row names, where it is a row of headings."""
    headings = rows[0] if len(rows) > 1 else None
    if not isinstance(headings, list | tuple) or not isinstance(rows[1], list | tuple) or len(rows[1]) != len(headings):
        return {}
    if not all(isinstance(heading, str) and _HEADING.fullmatch(heading) for heading in headings):
        return {}
    named = {column: secrecy for column, secrecy in enumerate(map(secrecy_of_cell, headings)) if secrecy}
    return {} if len(headings) == 2 and 0 in named else named  # Those are more likely pairs.


# In text. A quote may have any number of backslashes before it, so a text is read alike at any depth of quoting.

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_-"
_LABEL = re.compile(
    r"""(?P<name>[\w-]++)(?P<closing>\\*["'])?\]?(?::\ ?str(?=\ ?=))?
    (?P<joint>
        ,\ ?\\*["'][Vv]alue\\*["']:\ ?                # {"name": "password", "value": ...
      | \ ?[:=]\ ?[(\[]\\*["'][\w.@-]*\\*["'],\ ?     # auth=("ada", ...
      | \ {0,20}(?:=>|[:=])\ {0,20}(?:\((?=["']))?
      | ,\s* | > | \ )""",
    re.VERBOSE,
)
# In `print("token: ", token, "ok")` the quote ends a string, which the character after it gives away.
_QUOTED = re.compile(r"""b?(\\*+["'])(?!,? |[.+%)\]]\W)(?P<value>[^\n]{0,10000}?[^\\\n])??\1""")
_TAGGED = re.compile(r"(?P<value>[^<\n]+)(?=</)")
_BARE = re.compile(rf"""(?P<scheme>{SCHEME})?(?P<value>\{{[^{{}}\s]+\}}(?=;)|[^\s"'`,;&()<>\[\]{{}}\\]++)(?![(\[])""")
_CODE = re.compile(r"[A-Z_]+|[:=@]\w*|(?!(?:.*?\d){4})[^\W_]+(?:[._]+[^\W_]+)+")  # A placeholder, or a variable.
# What comes before a label that is surely one: the start of a line or of a field, or another setting.
_BEFORE_A_FIELD = re.compile(r"(?:^|\n|\\n|[{,(])\s*$")
_BEFORE_A_SETTING = re.compile(r"(?:[?&;]|=[^\s,()]+ )$")
_LOGIN = re.compile(
    r"""://[^\s:/@]*:([^\s/@{}]+(?:@[^\s/@{}"',;]+)*)@"""
    r"""|\bcurl\b[^\n]{0,500}? (?:-u ?|--user[ =])\\*["']?[^\s:]*:([^\s"'\\]+)"""
)
_LINE_END = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
_NAME = r'"?\w[\w .-]{0,40}+"?'
_HEADINGS = re.compile(
    rf"""(?:^|{_LINE_END}|["'])\ufeff?(?!"?(?i:select) )({_NAME}([,;\t|]){_NAME}(?:\2{_NAME})*+)(?={_LINE_END})"""
)


def labelled_spans(text: str) -> Iterator[Span]:
    """Yield where a text has secrets that it names itself, as in `password="..."` or `://ada:...@host`."""
    positions = hint_positions(text)
    if not positions:
        return
    yield from (found.span() for found in KEY_BLOCK.finditer(text))
    named = [(Secrecy.TELLING, found.span(found.lastindex or 0)) for found in _LOGIN.finditer(text)]
    named += filter(None, (_labelled_value(text, position) for position in positions))
    named += _cells_under_headings(text)
    yield from ((start, stop) for secrecy, (start, stop) in named if secrecy.spreads(text[start:stop]))


def _labelled_value(text: str, position: int) -> tuple[Secrecy, Span] | None:
    """Return the value after the name that has this position in it, and how surely that name is its label."""
    reach = max(0, position - 80)
    before = text[reach:position].rstrip(_NAME_CHARACTERS)
    if before.endswith("\\"):  # The next letter belongs to an escape, such as that of a line's end.
        before += text[reach + len(before)]
    label = _LABEL.match(text, reach + len(before))
    if label is None:
        return None
    name, joint = label["name"], label["joint"].strip()
    value = _TAGGED.match(text, label.end()) if joint == ">" else _QUOTED.match(text, label.end())
    value = value or _BARE.match(text, label.end())
    word_before = before.removesuffix(" ").rpartition(" ")[2]
    secrecy = secrecy_of(name)
    if before.endswith(" ") and (label["closing"] or not secrecy):  # The name is a phrase, as "API key" is.
        secrecy = secrecy_of(f"{word_before} {name}")
    if name == "PWD" and before.endswith(";"):
        secrecy = Secrecy.TELLING
    is_bare = joint in (":", "=", "=>") and (value is None or value.re is _BARE)
    if is_bare and (end := jumble_end(text, label.end(), value.end() if value else 0)):
        return secrecy, (label.end(), end)
    if value is None or not value["value"]:
        return None
    start, stop = value.span("value")
    if value.re is not _BARE:
        if joint.startswith(("=(", "= (")) and joint.endswith(",") and secrecy is Secrecy.LIKELY:
            return Secrecy.TELLING, (start, stop)
        if joint == ",":  # It is a pair, as in `getenv("PASSWORD", "...")`, or just two strings of a list.
            is_sure = re.search(r"(?:get|getenv|setdefault)\(\\*.$", before) is not None
        else:
            is_sure = joint not in ("", ":") or bool(label["closing"] or _BEFORE_A_FIELD.search(before))
    elif (_CODE.fullmatch(value["value"]) and not looks_random(value["value"])) or joint == ",":
        return None
    else:
        is_option = name.startswith("--")
        is_setting = label["joint"] == "=" and (name.isupper() or is_option or _BEFORE_A_SETTING.search(before))
        is_sure = bool(is_setting or (value["scheme"] and joint))
        if not is_sure:
            stop = start + len(value["value"].rstrip(".:?"))
    if not joint and not name.startswith("--"):  # It is the next word of a sentence, or comes after "Bearer".
        secrecy = min(secrecy, Secrecy.POSSIBLE)
    return secrecy if is_sure else min(secrecy, Secrecy.LIKELY), (start, stop)


def _cells_under_headings(text: str) -> Iterator[tuple[Secrecy, Span]]:
    """Yield the cells of CSV text that stand under a secret heading."""
    done = 0
    while headings := _HEADINGS.search(text, done):
        done = headings.end()
        separator = re.escape(headings[2])
        secrecies = [secrecy_of_cell(name.strip('"')) for name in headings[1].split(headings[2])]
        if not any(secrecies):
            continue
        cell = rf'("(?:[^"]|"")*+"|(?:(?!{_LINE_END})[^{separator}])*+)'
        pattern = re.compile(_LINE_END + separator.join([cell] * len(secrecies)) + f"(?!{separator})")
        while row := pattern.match(text, done):
            done = row.end()
            for column, secrecy in enumerate(secrecies, 1):
                quotes = int(row[column].startswith('"'))
                yield secrecy, (row.start(column) + quotes, row.end(column) - quotes)
