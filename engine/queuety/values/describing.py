"""Packing a value that is only being observed, as a script's variables are. Nothing is refused.

A part that cannot be stored becomes a line that describes it. No `repr` is called, since that may run a query.
"""

from __future__ import annotations

import os
import sys
import types
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from queuety import words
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
    except Exception:  # It is too large or too deep, say, or another thread is changing it.
        text = node_text([_description(value), {}])
        return Observed(Encoded(text, len(text), Form.DATA), [], is_exact=False)
    return Observed(encoded, packer.described, not packer.described and not packer.lost_sharing)


def is_figure(value: object) -> bool:
    """Whether it is part of a plot. Those pickle slowly, and differently each time."""
    return issubclass(type(value), getattr(sys.modules.get("matplotlib.artist"), "Artist", ()))


def is_unnamed_code(value: Any) -> bool:
    """Whether it is a function or a class that cannot be found by its name, as a lambda cannot."""
    return issubclass(type(value), types.FunctionType | type) and not is_found_at(full_name(value), value)


class _DescribingPacker(Packer):
    def __init__(self, *, compares: bool) -> None:
        super().__init__(compares=compares)
        self.described: list[Any] = []
        self._inside_library = False

    def _pack_other(self, value: Any) -> Any:
        kind: type = type(value)
        treatment = _treatment_of(kind)
        if treatment == "single":
            return super()._pack_other(value)
        if treatment == "code":
            is_ours = is_unnamed_code(value) and not _is_from_library(value)
            return self._describe(value) if is_ours else super()._pack_other(value)
        if self._inside_library:
            if treatment == "figure":
                raise Unstorable(value, None)
            return super()._pack_other(value)
        if treatment in ("figure", "handle"):
            return self._describe(value)

        counts = (len(self._remembered), len(self._finished), len(self.described), len(self._unfinished))
        self._inside_library = treatment == "whole"
        try:
            return super()._pack_other(value)
        except Unstorable as error:
            if type(error) is not Unstorable:
                raise
            self._forget_since(*counts)
            return self._describe(value)
        finally:
            self._inside_library = False

    def _describe(self, value: Any) -> Node:
        self.described.append(value)
        return _description(value)

    def _forget_since(self, remembered: int, finished: int, described: int, unfinished: int) -> None:
        """The nodes of a part that failed are dropped, so no later node may point at them."""
        while len(self._remembered) > remembered:
            self._numbers.pop(id(self._remembered.pop()), None)
        while len(self._finished) > finished:
            self._finished.popitem()
        while len(self._unfinished) > unfinished:
            self._unfinished.popitem()
        del self.described[described:]
        self._classes.clear()


def _is_from_library(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package in sys.stdlib_module_names or "-packages" in file or not (file or package == "__main__")


@lru_cache(1024)
def _treatment_of(kind: type) -> Literal["single", "code", "figure", "handle", "whole", "by parts"]:
    """A library's object is described as a whole if any part of it cannot be stored."""
    package = str(kind.__module__).partition(".")[0]
    if package in ("datetime", "decimal") or kind is float:
        return "single"
    if issubclass(kind, types.FunctionType | type):
        return "code"
    if issubclass(kind, getattr(sys.modules.get("matplotlib.artist"), "Artist", ())):
        return "figure"
    # Reading an iterator would use it up. A temporary folder pickles, but goes when the object that made it does.
    if kind in _LIVE_VIEWS or (hasattr(kind, "__next__") and not hasattr(kind, "getvalue")) or package == "tempfile":
        return "handle"
    if package == "asyncio":  # A lock or a queue pickles only until some task has waited for it.
        return "handle"
    return "whole" if _is_from_library(kind) and package not in _HOLDERS else "by parts"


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
