"""Changing a recorded value by hand, through its view: as text to type, and one member at a time."""

import ast
import collections
import datetime
import decimal
import math
import pathlib
import re
import types
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import orjson

from queuety.errors import BadValue, QueuetyError
from queuety.values.equality import equal
from queuety.values.inert import Scalar
from queuety.values.jsonfile import parse_typed
from queuety.values.paths import Path
from queuety.values.plain import plain_text
from queuety.values.registry import family_of
from queuety.values.spelling import members

_NO_HOLDER = "What held that value is gone at this step. Edit the row above it."
_CONTAINERS = {ast.List: list, ast.Tuple: tuple, ast.Set: set}


class _NotALiteral(Exception):
    """The text is no better as Python than as JSON, so the message about JSON stands."""


def text_to_edit(view: Any) -> str | None:
    """The view as JSON or as a Python literal. None means that no text would give the same value back."""
    if isinstance(view, Scalar):
        return text_to_edit(view.value)
    if (text := plain_text(view)) is not None:
        return orjson.dumps(orjson.loads(text), option=orjson.OPT_INDENT_2).decode()
    with suppress(QueuetyError, ValueError):
        literal = _as_literal(view)
        if equal(parse_value(literal, "It"), view):
            return literal
    return None


def parse_value(text: str, name: str) -> Any:
    """The value that someone has typed, as JSON or as a Python literal. `name` is what messages call it."""
    try:
        return parse_typed(text, name)
    except QueuetyError as json_error:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise json_error from None
        try:
            return _evaluate(tree)
        except _NotALiteral:
            raise json_error from None
        except (TypeError, ValueError, ArithmeticError, LookupError, RecursionError, MemoryError) as error:
            raise BadValue(f"{name} is not a value that can be made: {error}.") from None


def with_member(view: Any, path: Path, member: Any) -> Any:
    """The view with the member at that path set, or `REMOVED`. The view may be changed in place."""
    if not path:
        return member
    family = family_of(type(view))
    name = path[0]
    inside: Any = members(view)
    if family is None or inside is None or not (isinstance(inside, Mapping) or isinstance(name, int)):
        raise QueuetyError(_NO_HOLDER)
    if path[1:]:
        try:
            holder = inside[name]
        except LookupError:
            raise QueuetyError(_NO_HOLDER) from None
        member = with_member(holder, path[1:], member)
    return family.with_member(view, name, member)


def _as_literal(view: Any) -> str:
    from pprint import pformat

    text = pformat(view, width=70, sort_dicts=False)
    # A defaultdict writes its factory as `<class 'list'>`, where a literal needs `list`.
    return re.sub(r"^defaultdict\(<class '(?:\w+\.)?(\w+)'>", r"defaultdict(\1", text)


@cache
def _known_names() -> dict[str, Any]:
    """What a typed literal may name, with or without its module. Calling any of these runs no other code."""
    # These are slow to import, and only an edit needs them.
    from fractions import Fraction
    from uuid import UUID
    from zoneinfo import ZoneInfo

    kinds: list[type] = [bool, int, float, complex, str, bytearray, list, dict, tuple, set, frozenset, range]
    kinds += [datetime.date, datetime.time, datetime.datetime, datetime.timedelta, datetime.timezone, ZoneInfo]
    kinds += [decimal.Decimal, Fraction, UUID, pathlib.Path, pathlib.PosixPath, pathlib.PurePosixPath]
    kinds += [collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque]
    names: dict[str, Any] = {kind.__name__: kind for kind in kinds}
    names.update(nan=math.nan, inf=math.inf, utc=datetime.UTC, UTC=datetime.UTC, namespace=types.SimpleNamespace)
    return names


def _evaluate(node: ast.expr) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return _CONTAINERS[type(node)](map(_evaluate, items))
        case ast.Dict(keys, items) if None not in keys:
            made = {_evaluate(key): _evaluate(item) for key, item in zip(keys, items, strict=True) if key}
            if len(made) < len(keys):
                raise _NotALiteral
            return made
        case ast.Name(name) | ast.Attribute(attr=name) if name in _known_names():
            return _known_names()[name]
        case ast.Call(function, arguments, keywords):
            named = {str(keyword.arg): _evaluate(keyword.value) for keyword in keywords}
            return _evaluate(function)(*map(_evaluate, arguments), **named)
        case ast.Constant(float(number)) if math.isinf(number):
            raise _NotALiteral
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
    try:
        return ast.literal_eval(node)
    except ValueError:
        raise _NotALiteral from None
