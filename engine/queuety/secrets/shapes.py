"""Secrets whose name is not a key but stands beside them in the data: in a pair, a setting, a command or a heading."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from queuety.secrets.names import Secrecy, secrecy_of

_NAME_FIELDS = ("name", "Name", "key", "Key")
_VALUE_FIELDS = ("value", "Value")
_MOST_WORDS = 3
_MOST_ARGUMENTS = 100
_HEADING = re.compile(r"\ufeff?(?!-)[\w .-]{0,40}")
# Where plain JSON has such a name.
STORED_NAME = re.compile(rb'(?:"(?:[Nn]ame|[Kk]ey)":|[\[,])"([^"]{3,80})"(?=[,\]}])')


def named_beside(view: Any, around: Secrecy) -> Iterator[tuple[Any, Secrecy]]:
    """The members of a view that it names secret in one of these ways, each with its secrecy."""
    if isinstance(view, dict):
        yield from _setting(view)
    elif isinstance(view, list | tuple) and len(view) >= 2:
        yield from _pair(view, around)
        yield from _options(view)
        yield from _under_headings(view)


def _secrecy(name: object) -> Secrecy:
    """A string among the data may be a sentence about a password, which names nothing."""
    return secrecy_of(name) if isinstance(name, str) and name.count(" ") < _MOST_WORDS else Secrecy.NONE


def _setting(record: dict[Any, Any]) -> Iterator[tuple[Any, Secrecy]]:
    """As in `{"name": "DB_PASSWORD", "value": ...}`."""
    for field in _VALUE_FIELDS:
        if field in record and (secrecy := max(_secrecy(record.get(name)) for name in _NAME_FIELDS)):
            yield record[field], secrecy


def _pair(items: Sequence[Any], around: Secrecy) -> Iterator[tuple[Any, Secrecy]]:
    """As in `auth=("ada", ...)` or `("Authorization", ...)`. The latter may be just two words, so its looks decide."""
    if len(items) == 2 and isinstance(items[0], str):
        if around is Secrecy.LOGIN:
            yield items[1], Secrecy.CERTAIN
        elif _secrecy(items[0]):
            yield items[1], Secrecy.DOUBTFUL


def _options(arguments: Sequence[Any]) -> Iterator[tuple[Any, Secrecy]]:
    """As in `["mysql", "--password", ...]`."""
    if len(arguments) <= _MOST_ARGUMENTS:
        for option, value in pairwise(arguments):
            if _is_option(option) and "=" not in option and not _is_option(value) and (secrecy := _secrecy(option)):
                yield value, secrecy


def _is_option(argument: object) -> bool:
    return isinstance(argument, str) and argument.startswith("--")


def _under_headings(rows: Sequence[Any]) -> Iterator[tuple[Any, Secrecy]]:
    """As `csv.reader` gives them. Two columns with the secret name first are more likely a list of pairs."""
    headings = rows[0]
    if not isinstance(headings, list | tuple):
        return
    if not all(isinstance(heading, str) and _HEADING.fullmatch(heading) for heading in headings):
        return
    for column, secrecy in enumerate(map(_secrecy, headings)):
        if secrecy and (column > 0 or len(headings) > 2):
            cells = [row[column] for row in rows[1:] if isinstance(row, list | tuple) and len(row) == len(headings)]
            yield cells, secrecy
