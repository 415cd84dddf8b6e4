"""The data files that a step reads, and its outside effects: writing a file, running a program, using the network.

Python's audit events tell of most. They miss what a library does in C or Rust, as polars and DuckDB do. So a string
that the step uses and that names a file counts too: as written if the file then changes, and otherwise as read.
"""

from __future__ import annotations

import glob
import os
import re
import stat
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, cached_property, lru_cache
from types import FrameType, ModuleType
from typing import Any

import xxhash

from queuety import words
from queuety.records import Details, Effect, EffectKind, HowWritten
from queuety.runtime.code.module import fingerprint
from queuety.runtime.failures import is_users_file

MISSING = "missing"  # The stamp of a file that is not there.
STANDARD_INPUT = "the standard input"  # It is listed among a top level's files, and among a step's handles.

_DIGESTED_BYTES = 2_000_000  # A larger file is known by its size and its time alone.
_SETTLED_SECONDS = 2  # Sooner than this, a file can change again and keep its time.
_LONGEST_PATH = 1000
_MOST_FILES = 2000  # For one step. Any more are not watched.
_CODE = (".ipynb", ".queuety-wal", ".py", ".pyc", ".pyi", ".pyw", ".so", ".pyd", ".queuety")
_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/", "/lib/", "/System/", "/Library/")
_CACHE_FOLDER = re.compile(r"[/\\](\.cache|\.config|\.local|\.ipython|\.matplotlib)[/\\]")
_QUOTED_FILE = re.compile(r"""['"]([^'"\n]+\.\w+)['"]|\bFROM\s+([\w./-]+\.\w+)""", re.IGNORECASE)
_NAMED_CODE = re.compile(r"""[^\s'"]+\.(?:py|ipynb)\b""")  # As `exec`, `%run` or a command is given it.
_PATTERN = re.compile(r"[^\s*]+/\S*\*\S*\.\w+")  # As in `read_csv("days/*.csv")`.
# A step that looks for such a file, and finds none, would have read it. Any other may be only a flag or a lock.
_DATA = (".json", ".jsonl", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".csv", ".tsv", ".xlsx", ".parquet")
_LOOKS_FOR_FILES = frozenset({"exists", "is_file", "isfile"})
_WRITING = os.O_WRONLY | os.O_RDWR

_EVENTS = frozenset(
    {"open", "os.remove", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect", "sqlite3.connect/handle"}
    | {"socket.connect", "socket.sendto", "subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"}
    | {"os.putenv", "os.unsetenv", "glob.glob/2", "pathlib.Path.glob"}
)

_watches: list[Watch] = []
_first_environment = dict(os.environ)  # A script's own changes to it are not inputs.
_databases: set[str] = set()  # Every SQLite file that this process has connected to.
_files_of_connections: dict[int, str] = {}
_opening = threading.local()  # The file that this thread's latest `sqlite3.connect` named.
_own_work = threading.local()


class Watch:
    """Notes what this process does between `begin` and `end`, on any thread."""

    def __init__(self) -> None:
        self._began = 0
        self.kept_in_memory: dict[str, str] = {}  # The files that running the same code again would not read.
        self._looks_for_files = False
        self.is_paused = False  # Set this while the engine does its own work.
        self._read: dict[str, str] = {}  # Each file's stamp when it was opened.
        self._named: dict[str, str] = {}  # The same for the files that a string names.
        self._written: dict[str, bool] = {}  # Whether each was begun afresh.
        self._others: dict[tuple[EffectKind, str], HowWritten] = {}

    def begin(self) -> None:
        _begin_listening()
        self._began = time.time_ns()
        _watches.append(self)

    def end(self, details: Details) -> None:
        """Stop watching, and put what was seen in a frame's details."""
        with suppress(ValueError):
            _watches.remove(self)
        for path, before in self._named.items():
            if stamp_of(path) != before:
                self._written.setdefault(path, path not in _databases)
            elif (before != MISSING or self._looks_for_files) and path not in self._written:
                self._read.setdefault(path, before)
        for path, is_fresh in self._written.items():
            was_temporary = stamp_of(path) == MISSING and self._named.get(path, MISSING) == MISSING
            if path in _databases:
                how = self._others.get(("database", path), "added")
                self.add_effect("database", path, "replaced" if is_fresh else how)
            elif not was_temporary:
                self.add_effect("file", path, "replaced" if is_fresh else "added")
        details.effects = [
            Effect(kind, what, stamp_of(what) if os.path.isabs(what) else "", how)
            for (kind, what), how in self._others.items()
        ] or ()
        absent = {path for path, stamp in self._read.items() if stamp == MISSING}
        unread = {path for path in absent if path in self._written or not path.endswith(_DATA)}
        details.files_read = {path: stamp for path, stamp in self._read.items() if path not in unread} or None

    @property
    def has_effects(self) -> bool:
        return bool(self._written or self._others)

    def has_read(self, path: str) -> bool:
        return path in self._read

    def add_names(self, names: Iterable[str]) -> None:
        """Note the names in the step's code."""
        self._looks_for_files |= not _LOOKS_FOR_FILES.isdisjoint(names)

    def add_effect(self, kind: EffectKind, what: str, how: HowWritten = "added") -> None:
        place = (kind, words.storable(what[:_LONGEST_PATH]))
        if place not in self._others or how == "replaced" or self._others[place] == "used":
            self._others[place] = how

    def add_environment(self, names: Iterable[object]) -> None:
        """Note the environment variables that a step may have read. Each is listed as a file, with `$` before it."""
        for name in names:
            if isinstance(name, str) and re.fullmatch(r"[A-Z][A-Z\d_]+", name):
                self._read[f"${name}"] = stamp_of(f"${name}")

    def add_read(self, stamps: Mapping[str, str]) -> None:
        """Note files that were read earlier, and that the step uses all the same."""
        self._read |= stamps

    def add_texts(self, texts: Iterable[object]) -> list[str]:
        """Watch the files that these strings and paths name, as a whole or quoted inside, as in SQL. Return them."""
        paths = []
        for text in texts:
            if isinstance(text, os.PathLike):
                text = os.fspath(text)
            if not isinstance(text, str) or "." not in text:
                continue
            names = [quoted or bare for quoted, bare in _QUOTED_FILE.findall(text[:100_000])]
            for name in [text, *names]:
                if len(name) <= _LONGEST_PATH and "\n" not in name and (path := self._data_path(name)):
                    paths.append(path)
                    paths += _matches(path)[:_MOST_FILES] if _PATTERN.fullmatch(name) else ()
            for name in _NAMED_CODE.findall(text[:_LONGEST_PATH]):
                if (path := self._data_path(name, may_be_code=True)) and not _is_imported(path):
                    paths.append(path)
        for path in paths:
            self._note_named(path)
        return paths

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        match event:
            case "open":
                self._note_open(arguments[0], arguments[2])
            case "os.remove" | "os.rename":
                for name in arguments[: 2 if event == "os.rename" else 1]:
                    if path := self._data_path(name):
                        self._note_named(path)
            case "os.listdir" | "os.scandir":
                path = self._data_path(arguments[0])
                if path and path not in sys.path and path + os.sep != _working_folder() and _is_called_by_user():
                    self._note_read(path + os.sep)
            case "glob.glob/2" | "pathlib.Path.glob":
                folder, pattern = (arguments[2], arguments[0]) if event == "glob.glob/2" else arguments
                if (path := self._data_path(os.path.join(folder or "", pattern))) and _is_called_by_user():
                    self._note_read(path)
            case "sqlite3.connect":
                if _opening.file and (path := self._data_path(_opening.file)):
                    self._note_named(path)
            case "socket.connect" | "socket.sendto":
                if isinstance(address := arguments[1], tuple):  # Any other is a socket on this machine's own disk.
                    self.add_effect("network", f"{address[0]}:{address[1]}")
            case "subprocess.Popen" | "os.system" | "os.exec" | "os.posix_spawn":
                if _is_called_by_user():
                    self.add_effect("program", _program_name(arguments[1 if event != "os.system" else 0]))

    def _note_open(self, name: object, flags: int) -> None:
        path = self._data_path(name)
        if path is None:
            return
        if flags & _WRITING:
            self._written.setdefault(path, bool(flags & (os.O_TRUNC | os.O_EXCL)))
        elif path not in self._written:
            self._note_read(path)

    def _note_read(self, path: str) -> None:
        if path not in self._read:
            self._read[path] = stamp_of(path)
        if any(_keeps_its_result(frame) for frame, _ in traceback.walk_stack(sys._getframe())):
            self.kept_in_memory[path] = self._read[path]

    def _note_named(self, path: str) -> None:
        if "*" in path and path not in self._named:
            self._read.setdefault(path, stamp_of(path))
        elif path not in self._named and path not in self._written:
            self._named[path] = stamp_of(path)
            with suppress(OSError):  # The name may come to light only after the file has been written.
                if self._named[path] != MISSING and os.stat(path).st_mtime_ns > self._began:
                    self._named[path] = MISSING

    def _data_path(self, name: object, *, may_be_code: bool = False) -> str | None:
        """The full path of a file that may be the user's data, and not Python's, a library's or the system's."""
        has_room = len(self._read) + len(self._named) + len(self._written) < _MOST_FILES
        if not has_room or not isinstance(name, str | bytes | os.PathLike):
            return None
        try:
            path = os.path.abspath(os.fsdecode(name))
        except (OSError, TypeError, ValueError):
            return None
        if "__pycache__" in path:
            return None
        if (path.endswith(_CODE) and not may_be_code) or not is_users_file(path) or path != words.storable(path):
            return None
        is_elsewhere = not path.startswith(_working_folder())
        return None if is_elsewhere and (path.startswith(_SYSTEM_FOLDERS) or _CACHE_FOLDER.search(path)) else path


@contextmanager
def _unheard() -> Iterator[None]:
    """What this thread does with files inside this block is our own work, and no step's."""
    was_under_way = getattr(_own_work, "is_under_way", False)
    _own_work.is_under_way = True
    try:
        yield
    finally:
        _own_work.is_under_way = was_under_way


@_unheard()
def _matches(pattern: str) -> list[str]:
    return sorted(glob.glob(pattern, recursive=True))


def is_listing(path: str) -> bool:
    """Whether a path stands for the names of some files: those in a folder, or those that match a pattern."""
    return path.endswith(os.sep) or ("*" in path and bool(_PATTERN.fullmatch(path.replace(" ", "_"))))


@_unheard()
def files_listed(path: str) -> set[str]:
    if not path.endswith(os.sep):
        return set(_matches(path))
    return {path + name for name in os.listdir(path) if ".queuety" not in name and name != "__pycache__"}


def stamp_of_listing(files: Iterable[str]) -> str:
    return xxhash.xxh3_64_hexdigest(os.fsencode("/".join(sorted(map(os.path.basename, files)))))


def where_it_is_now(path: str) -> str | None:
    """A recorded path, or if its folder has gone, the same place under the working folder, since projects move.

    None means that its folder is in neither place, as a temporary one is not.
    """
    folder, slash, _ = path.partition("*")[0].rpartition(os.sep)
    if not slash or os.path.isdir(folder or os.sep):
        return path
    rest = path[len(folder) + 1 :]
    parts = folder.split(os.sep)
    for start in range(1, len(parts) + 1):
        moved = os.path.join(_working_folder(), *parts[start:], rest)
        has_its_folder = start < len(parts) and os.path.isdir(os.path.join(_working_folder(), *parts[start:]))
        if has_its_folder or os.path.isfile(moved):
            return moved
    return None


@_unheard()
def stamp_of(path: str) -> str:
    """A text that changes when the file's contents do, or a listing's names."""
    if path.startswith("$"):
        return fingerprint(os.fsencode(repr(_first_environment.get(path[1:]))))
    try:
        if is_listing(path):
            return stamp_of_listing(files_listed(path))
        facts = os.stat(path)
        if not stat.S_ISREG(facts.st_mode):
            return MISSING
        if facts.st_size > _DIGESTED_BYTES or _is_database(path):
            return f"{facts.st_size} bytes at {facts.st_mtime_ns}"
        is_settled = time.time() - facts.st_ctime > _SETTLED_SECONDS
        return _digest_of(path, (facts.st_ino, facts.st_ctime_ns) if is_settled else time.time_ns())
    except (OSError, ValueError):
        return MISSING


@lru_cache(maxsize=_MOST_FILES)
def _digest_of(path: str, version: object) -> str:
    """`version` is part of the cache's key, so that a loop does not read an unchanged file at every pass."""
    with open(path, "rb") as file:
        return xxhash.xxh3_64_hexdigest(file.read())


@cache
def environment_now() -> dict[str, str]:
    """A copy of the environment, which is kept until that changes. Making one takes longer than a small step does."""
    _begin_listening()
    return dict(os.environ)


def is_input_piped() -> bool:
    """Whether the standard input comes from a pipe or a file, and not from a terminal or the null device."""
    return sys.stdin is not None and not stat.S_ISCHR(os.fstat(0).st_mode)


def file_of_connection(connection: object) -> str:
    """The file of a SQLite connection that was opened during a watch. It is empty for a database in memory."""
    return _files_of_connections.get(id(connection), "")


def _is_database(path: str) -> bool:
    """Closing a file drops every POSIX lock that the process has on it, so a database in use is never opened."""
    return path in _databases or path.endswith((".db", ".sqlite", ".sqlite3", ".duckdb", ".lock"))


def _is_imported(path: str) -> bool:
    """Whether a file is the script or one of its modules, whose changes are followed function by function."""
    modules = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
    return any(vars(module).get("__file__") == path for module in modules)


def _working_folder() -> str:
    try:
        return os.getcwd() + os.sep
    except OSError:
        return os.sep


def _program_name(command: Any) -> str:
    """Only the program is named, since its arguments may hold a secret."""
    first = command if isinstance(command, str | bytes | os.PathLike) else next(iter(command), "")
    return os.path.basename(next(iter(os.fsdecode(first).split()), ""))


def _keeps_its_result(frame: FrameType) -> bool:
    """Whether a frame is that of one of the user's modules as it is imported, or of a function that has a cache."""
    code = frame.f_code
    if not is_users_file(code.co_filename):
        return False
    if code.co_name == "<module>":
        return frame.f_globals.get("__name__") != "__main__"
    outermost, *inner = code.co_qualname.split(".")
    member = frame.f_globals.get(outermost)
    for name in inner:
        member = getattr(member, "__dict__", {}).get(name)
    return hasattr(member, "cache_clear") or isinstance(member, cached_property)


def _is_called_by_user() -> bool:
    """A library that asks a program about the system as it is imported has no effect on the world."""
    frame = sys._getframe().f_back
    while frame and not is_users_file(frame.f_code.co_filename):
        if frame.f_code.co_name == "<module>":
            return False
        frame = frame.f_back
    return True


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or getattr(_own_work, "is_under_way", False):
        return
    with suppress(Exception):  # An error here would fail the user's own call.
        if event == "sqlite3.connect":
            name = os.fsdecode(arguments[0])
            is_in_memory = not name or ":memory:" in name or "mode=memory" in name
            _opening.file = "" if is_in_memory else os.path.abspath(name.removeprefix("file:").partition("?")[0])
            _databases.add(_opening.file)
        elif event == "sqlite3.connect/handle":
            _files_of_connections[id(arguments[0])] = _opening.file
        elif event in ("os.putenv", "os.unsetenv"):
            environment_now.cache_clear()
        for watch in _watches:
            if not watch.is_paused:
                watch.hear(event, arguments)


@cache
def _begin_listening() -> None:
    """An audit hook cannot be removed, so it is added only once something is, or will be, watched."""
    sys.addaudithook(_audit)
