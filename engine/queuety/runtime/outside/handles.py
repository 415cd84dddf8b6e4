"""Handles: the live objects that no recording can restore, and what using one does to it.

A re-run keeps a handle alive if it still stands as it stood. Otherwise it makes the handle again, by running the
steps that made and changed it. So each such step's frame lists the handle, with its kind.
"""

from __future__ import annotations

import io
import os
import re
import sqlite3
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from queuety.records import Effect, HandleKind, HowWritten
from queuety.runtime.outside.effects import file_of_connection
from queuety.values import is_figure

CURRENT_FIGURE = "pyplot:the current figure"
DUCKDB = "duckdb:its own connection"

DRAWS = re.compile(r"plt|pyplot|pylab|sns|seaborn|hist|boxplot|(plot|draw)(_\w+)?|scatter_matrix")

_CLIENT = re.compile(r"Client|Connection|Engine|Session|Redis|Database|Collection|Resource|^SMTP|^FTP")
_START = r"(?:^|;)\s*(?:WITH\b[^;]*\)\s*)?"
_REPLACES = re.compile(_START + r"(DROP|TRUNCATE|CREATE\s+OR\s+REPLACE|DELETE\s+FROM\s+\S+\s*(;|$))", re.I | re.M)
_WRITES = re.compile(_START + r"(INSERT|UPDATE|DELETE|CREATE|ALTER|REPLACE|MERGE|COPY|IMPORT)\s", re.I | re.M)
_SETS_UP = re.compile(r"^\s*(PRAGMA|SET|ATTACH|USE|LOAD|INSTALL|CREATE\s+TEMP)\w*\s", re.I)
_WRITING_CALLS = frozenset({"to_sql", "executemany", "write_database", "insert", "insert_into", "create", "to_table"})
_SETTING_UP_CALLS = frozenset({"create_function", "create_aggregate", "row_factory", "register", "create_view"})
_CLOSING_CALLS = frozenset({"close", "dispose", "quit"})
_LOOKING_CALLS = frozenset({"savefig", "show"})


class Use(NamedTuple):
    """What some code does to any handle that it mentions, as far as its names and its strings tell."""

    writes: HowWritten
    sets_up: bool
    commits: bool
    closes: bool
    only_looks: bool
    only_names: bool  # It asks for a file's name, or whether that is closed.

    @classmethod
    def of(cls, names: Collection[str], texts: Iterable[str]) -> Use:
        texts = [text[:10_000] for text in texts]
        writes: HowWritten = "used"
        if any(map(_REPLACES.search, texts)) or ("to_sql" in names and "replace" in texts):
            writes = "replaced"
        elif any(map(_WRITES.search, texts)) or not _WRITING_CALLS.isdisjoint(names):
            writes = "added"
        return cls(
            writes,
            sets_up=any(map(_SETS_UP.match, texts)) or not _SETTING_UP_CALLS.isdisjoint(names),
            commits="commit" in names or "rollback" in names,
            closes=not _CLOSING_CALLS.isdisjoint(names),
            only_looks=not _LOOKING_CALLS.isdisjoint(names) and len(names) <= 3,
            only_names=("name" in names or "closed" in names) and not any("write" in name for name in names),
        )


def library_handles() -> dict[str, Any]:
    """The handles that a library holds for the user, and that no variable names."""
    handles = {}
    if (pyplot := sys.modules.get("matplotlib._pylab_helpers")) and (window := pyplot.Gcf.get_active()):
        handles[CURRENT_FIGURE] = window.canvas.figure
    if duckdb := sys.modules.get("duckdb"):
        handles[DUCKDB] = duckdb
    return handles


def library_handles_in(names: Collection[str]) -> list[str]:
    """Which of those the code that mentions these names may use."""
    return [CURRENT_FIGURE] * any(map(DRAWS.fullmatch, names)) + [DUCKDB] * ("duckdb" in names)


def drop_library_handles(keeping: Collection[str]) -> None:
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
    if DUCKDB not in keeping and (duckdb := sys.modules.get("duckdb")):
        duckdb.close()  # It opens a new one when it is next asked.


def kind_of(handle: Any, before: HandleKind, use: Use) -> HandleKind:
    """A handle's kind after some code has used it. `before` is empty for a new one."""
    kind = type(handle)
    if is_figure(handle) or kind.__name__ == "generator" or kind.__module__ in ("builtins", "itertools", "_csv"):
        return "session" if kind.__name__ == "module" else "iterator"
    if kind.__name__ == "DuckDBPyRelation":
        return "query"
    if kind.__module__ == "tempfile" and not hasattr(handle, "file"):
        return "folder"
    if isinstance(handle, sqlite3.Connection):
        try:
            is_in_transaction = handle.in_transaction
        except sqlite3.ProgrammingError:
            return "closed"
        return "session" if not file_of_connection(handle) else "transaction" if is_in_transaction else "connection"
    if "Cursor" in kind.__name__:
        return "cursor"
    if not any(_CLIENT.search(base.__name__) for base in kind.__mro__):
        return "object"
    if use.closes and before:
        return "closed"
    if kind.__name__ == "DuckDBPyConnection":
        return before or ("connection" if _duckdb_file(handle) else "session")
    is_open = before == "transaction" or (use.writes != "used" and hasattr(kind, "commit"))
    return "transaction" if is_open and not use.commits else "connection"


def is_changed_by(kind: HandleKind, use: Use, handle: Any) -> bool:
    """Whether to make this handle again, that code must run again too."""
    if kind in ("session", "transaction"):
        return use.sets_up or use.writes != "used"
    if kind == "connection":
        return use.sets_up
    return kind not in ("query", "folder", "closed", "code") and not (is_figure(handle) and use.only_looks)


def effect_of(handle: Any, kind: HandleKind, name: str, use: Use) -> Effect | None:
    """What using a handle does outside the process. `name` is the variable's."""
    if isinstance(handle, io.IOBase):
        path = getattr(handle, "name", None)
        is_for_writing = re.search("[wax+]", str(getattr(handle, "mode", "")))
        is_written = is_for_writing and isinstance(path, str) and os.path.isfile(path) and not use.only_names
        return Effect("file", os.path.abspath(str(path))) if is_written else None
    if kind not in ("connection", "transaction"):
        return None
    if isinstance(handle, sqlite3.Connection):
        return Effect("database", file_of_connection(handle), how=use.writes)
    if any(hasattr(type(handle), method) for method in ("execute", "cursor", "dispose")):
        return Effect("database", name.rpartition(":")[2], how=use.writes)
    return Effect("network", name.rpartition(":")[2])


def _duckdb_file(connection: Any) -> bool:
    with suppress(Exception):  # A cursor is asked, since a query on the connection would drop its pending rows.
        query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        return bool(connection.cursor().execute(query).fetchone()[0])
    return False
