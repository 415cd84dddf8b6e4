"""Packing a value that is only being observed, as a script's variables are. Nothing is refused.

A part that cannot be stored becomes a line that describes it. No `repr` is called, since that may run a query.
"""

from __future__ import annotations

import os
import sys
import types
from contextlib import suppress
from typing import Any, NamedTuple

from queuety import words
from queuety.errors import BadValue
from queuety.values.encoding import encode
from queuety.values.families.code import dotted, full_name, is_found_at
from queuety.values.families.tables import query_view
from queuety.values.packing import Packer, Unstorable, node_text
from queuety.values.registry import TYPE, Node
from queuety.values.stored import Encoded, Form

# A part of one of these is described by itself. Any other library's object is described as a whole.
_HOLDERS = frozenset({"builtins", "collections", "types", "argparse", "functools"})
_LIVE_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()), memoryview)


class Observed(NamedTuple):
    encoded: Encoded
    described: list[Any]  # The parts that it only describes.
    is_exact: bool  # Whether restoring it gives the value.


def observe(value: Any, *, compares: bool = False) -> Observed:
    packer = _DescribingPacker(compares=compares)
    try:
        encoded = encode(("",), value, packer=packer)
    except BadValue:  # It is too large or too deep.
        text = node_text([_description(value), {}])
        return Observed(Encoded(text, len(text), Form.DATA), [], is_exact=False)
    return Observed(encoded, packer.described, not packer.described and not packer.lost_sharing)


def is_figure(value: object) -> bool:
    """Whether it is part of a plot. Those pickle slowly, and differently each time."""
    artist = getattr(sys.modules.get("matplotlib.artist"), "Artist", ())
    return issubclass(type(value), artist)


def is_unnamed_code(value: Any) -> bool:
    """Whether it is a function or a class that cannot be found by its name, as a lambda cannot."""
    return issubclass(type(value), types.FunctionType | type) and not is_found_at(full_name(value), value)


class _DescribingPacker(Packer):
    def __init__(self, *, compares: bool) -> None:
        super().__init__(compares=compares)
        self.described: list[Any] = []
        self._inside_library = False

    def _pack_other(self, value: Any) -> Any:
        kind = type(value)
        if self._inside_library:
            if is_figure(value):
                raise Unstorable(value, None)
            return self._describe(value) if _is_users_unnamed_code(value) else super()._pack_other(value)
        if _is_used_up_by_reading(value) or is_figure(value) or _is_users_unnamed_code(value) or _is_temporary(value):
            return self._describe(value)

        counts = (len(self._remembered), len(self._finished), len(self.described))
        self._inside_library = _is_from_library(kind) and kind.__module__.partition(".")[0] not in _HOLDERS
        unfinished = set(self._unfinished)
        try:
            return super()._pack_other(value)
        except Unstorable as error:
            if type(error) is not Unstorable:
                raise
            self._forget_since(*counts)
            self._unfinished = unfinished
            return self._describe(value)
        finally:
            self._inside_library = False

    def _describe(self, value: Any) -> Node:
        self.described.append(value)
        return _description(value)

    def _forget_since(self, remembered: int, finished: int, described: int) -> None:
        """The nodes of a part that failed are dropped, so no later node may point at them."""
        while len(self._remembered) > remembered:
            self._numbers.pop(id(self._remembered.pop()), None)
        while len(self._finished) > finished:
            self._finished.popitem()
        del self.described[described:]
        self._classes.clear()


def _is_from_library(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or "-packages" in file or not (file or package == "__main__")


def _is_users_unnamed_code(value: Any) -> bool:
    return is_unnamed_code(value) and not _is_from_library(value)


def _is_used_up_by_reading(value: Any) -> bool:
    return type(value) in _LIVE_VIEWS or (hasattr(type(value), "__next__") and not hasattr(type(value), "getvalue"))


def _is_temporary(value: Any) -> bool:
    """A temporary folder pickles, but goes when the object that made it does."""
    return type(value).__module__ == "tempfile"


def _description(value: Any) -> Node:
    name = type(value).__name__
    facts = ""
    with suppress(Exception):
        if name == "DuckDBPyRelation":  # Its SQL stands for its plan, since `explain` would use the connection.
            return query_view(name, zip(value.columns, value.types, strict=True), value.sql_query())._node
        facts = _facts_about(value)
    text = words.storable(f"<{name} {facts}>" if facts else f"<{name}>")
    return {TYPE: "described", "class": dotted(full_name(type(value))), "fields": [], "text": text}


def _facts_about(value: Any) -> str:
    kind = type(value)
    if is_figure(value):
        figure = value.figure
        titles = [axes.get_title() for axes in ([value] if hasattr(kind, "get_title") else figure.axes)]
        return ", ".join(map(repr, filter(None, titles))) or (words.plural(len(titles), "plot") * (value is figure))
    if kind is types.GeneratorType:
        return str(value.__name__).strip("<>") + ("" if value.gi_frame else ", used up")
    if isinstance(value, types.FunctionType | type):
        return value.__name__.strip("<>")
    if hasattr(kind, "fileno") and hasattr(kind, "closed"):
        name = getattr(value, "name", "")
        name = os.path.basename(name) if isinstance(name, str) else ""
        return f"{name}, {'closed' if value.closed else 'open'}".removeprefix(", ")
    return words.plural(len(value), "item") if kind in (*_LIVE_VIEWS, list, dict, tuple, set) else ""
