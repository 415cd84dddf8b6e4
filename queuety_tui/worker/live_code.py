"""The user's code as this process runs it, and swapping saved function bodies into it.

A swap is whole or not at all. It is refused if the old code has had an effect that the new would not repeat.
"""

from __future__ import annotations

import gc
import inspect
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import AsyncGeneratorType, CellType, CodeType, CoroutineType, FunctionType, GeneratorType
from typing import Any, NamedTuple

from queuety.runtime import CodeIndex, codes_in, forget_sources, thread_stacks
from queuety_tui.worker.edits import Body, Version, matching
from queuety_tui.worker.top_level import TopLevelCalls

_KINDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_FRAME_ATTRIBUTES = {GeneratorType: "gi_frame", CoroutineType: "cr_frame", AsyncGeneratorType: "ag_frame"}


class NeedsRestart(Exception):
    """Its message is a sentence that says why a swap cannot be made."""


class _Known(NamedTuple):
    """A code object from any version of a file, and the same function in the current version."""

    code: CodeType  # It is held so that no other object can get its id.
    body: Body
    rewritten: bool  # An import hook compiled it otherwise than Python would.


class LiveCode:
    """`report` is given the files whose source the process has taken in."""

    def __init__(self, report: Callable[[dict[str, bytes]], None]) -> None:
        self.files: dict[str, bytes] = {}  # The source of each local file, by its absolute path.
        self.swaps = 0
        self._report = report
        self._code_filenames: set[str] = set()
        self._modules: dict[str, list[CodeType]] = {}  # What was run of each file, until it is first looked into.
        self._versions: dict[str, Version] = {}
        self._known: dict[int, _Known] = {}  # By id, since the equal code of two functions is not the same.
        self.top_level = TopLevelCalls(self._code_filenames.__contains__)

    def loaded(self, code: CodeType, source: bytes) -> None:
        file = os.path.abspath(code.co_filename)
        if self.files.get(file) != source:
            self.files[file] = source
            self._modules.pop(file, None)
            self._versions.pop(file, None)
            self._report({file: source})
        self._modules.setdefault(file, []).append(code)
        self._code_filenames.add(code.co_filename)
        self.top_level.module_begins(code)

    def swap(self, saved: Mapping[str, bytes]) -> bool:
        """Take in saved files, and say whether more than comments and layout changed. Raises `NeedsRestart`."""
        versions = {file: Version(file, source) for file, source in saved.items()}
        newer: dict[Body, Body] = {}
        for file, version in versions.items():
            old = self._version(file)
            if old.top.syntax != version.top.syntax:
                raise NeedsRestart(f"{os.path.basename(file)} changed outside the bodies of its functions.")
            newer.update(matching(old.top, version.top))
        changed = {old: new for old, new in newer.items() if old.syntax != new.syntax}
        objects = self._check(changed)
        outdated = {body for file in saved for body in self._version(file).top.walk()}
        self._known = {
            key: known._replace(body=newer.get(known.body, known.body))
            for key, known in self._known.items()
            if known.body in newer or known.body not in outdated
        }
        for file, version in versions.items():
            self._code_filenames.add(file)
            self._adopt(file, version)
        self.files |= saved
        self.swaps += 1
        self._update(objects)
        forget_sources()
        self._report(dict(saved))
        return bool(changed)

    def refresh(self) -> None:
        """Update the functions again, since code that was running during a swap has gone on making old ones."""
        if self.swaps:
            self._update(_live_objects())

    def _update(self, objects: list[Any]) -> None:
        """Give every living function the current code."""
        for function in objects:
            known = self._known.get(id(function.__code__)) if isinstance(function, FunctionType) else None
            if known is None:
                continue
            old = known.code
            new = known.body.code
            if known.rewritten:  # Such code is never swapped, so only its line number can have changed.
                new = old.replace(co_firstlineno=known.body.first_line)
                self._known[id(new)] = known._replace(code=new)
            if new and new is not old and _fits(old, new):
                if function.__doc__ == _docstring(old):  # Unless `functools.wraps` gave it another's.
                    function.__doc__ = _docstring(new)
                function.__code__ = new

    def _check(self, changed: Mapping[Body, Body]) -> list[Any]:
        """Raise `NeedsRestart` if any of these functions cannot be swapped. Returns the living objects."""
        called = self._bodies(list(self.top_level.codes.values()))  # A copy, since another thread may add to it.
        objects = _live_objects()
        if self._running(objects) & changed.keys():
            objects.clear()
            gc.collect()  # What a failed step left half done is only garbage.
            objects = _live_objects()
        running = self._running(objects)
        living = self._bodies(each.__code__ for each in objects if isinstance(each, FunctionType))
        rewritten = {known.body for known in self._known.values() if known.rewritten}
        index = CodeIndex(Path(next(iter(self.files))), dict(self.files))
        for old, new in changed.items():
            # A function that a step defines is made afresh each time. Any other must be replaced where it is.
            is_at_top_level = old.outer is not None and old.outer.outer is None
            is_lasting = is_at_top_level or old.outer in called
            if old in called:
                why = "the top level has already called it"
            elif not self.top_level.complete:
                why = "the top level may have called it"
            elif old in running:
                why = "it is in the middle of running"
            elif old in rewritten or any(body in rewritten for body in old.enclosing() if body not in called):
                why = "an import hook has rewritten its code"
            elif is_lasting and old not in living:
                why = "the script has yet to define it, or has replaced it"
            elif is_lasting and not _fits(old.code, new.code):
                why = "it now takes other variables from the function around it, or yields differently"
            elif is_lasting and old.decorators and old.docstring != new.docstring:
                why = "its decorator may have read the old docstring"
            elif old.code and (keeper := index.keeper_of(os.path.abspath(old.code.co_filename), old.code.co_qualname)):
                why = f"the decorator of {keeper}() may keep what the old code made"
            elif multiprocessing.active_children() or _has_fork_server():
                why = "the script's other processes still have the old code"
            else:
                continue
            raise NeedsRestart(f"{new} changed, and {why}.")
        return objects

    def _running(self, objects: list[Any]) -> set[Body]:
        """The functions that threads, generators and coroutines are in the middle of."""
        running = self._bodies(_unfinished(objects))
        # Of another thread's calls only the places are known, so any version of a function that fits one counts.
        others = [stack for thread, stack in thread_stacks().items() if thread != threading.get_ident()]
        places = {place for stack in others for place in stack}
        functions = {(place.file, place.function) for place in places}
        for code, body, _ in self._known.values():
            if (code.co_filename, code.co_name) in functions and any(
                (code.co_filename, line, code.co_name) in places for _, _, line in code.co_lines()
            ):
                running.add(body)
        return running

    def _bodies(self, codes: Iterable[CodeType]) -> set[Body]:
        return {known.body for code in codes if (known := self._known.get(id(code)))}

    def _adopt(self, file: str, version: Version) -> None:
        """Make this the file's current version. Any swap may give its code to functions, so that must be known."""
        self._versions[file] = version
        for body in version.top.walk():
            if body.code:
                self._known[id(body.code)] = _Known(body.code, body, rewritten=False)

    def _version(self, file: str) -> Version:
        if file not in self._versions:
            self._adopt(file, Version(file, self.files[file]))
        version = self._versions[file]
        for module in self._modules.pop(file, ()):
            for code in codes_in(module):
                if body := version.body_of(code):
                    self._known[id(code)] = _Known(code, body, rewritten=code != body.code)
        return version


def _has_fork_server() -> bool:
    """A fork server outlasts its pools, and gives each new one the modules as it first imported them."""
    module = sys.modules.get("multiprocessing.forkserver")
    return module is not None and module._forkserver._forkserver_pid is not None


def _live_objects() -> list[Any]:
    """Every function, generator and coroutine, wherever it is held: in a closure, a partial or a registry."""
    gc.unfreeze()
    kinds = {FunctionType, *_FRAME_ATTRIBUTES}
    return [each for each in gc.get_objects() if type(each) in kinds]


def _unfinished(objects: list[Any]) -> Iterator[CodeType]:
    """The code that this thread, generators and coroutines are in the middle of."""
    for each in objects:
        if type(each) in _FRAME_ATTRIBUTES and (suspended := getattr(each, _FRAME_ATTRIBUTES[type(each)])):
            yield suspended.f_code
    for frame, _ in traceback.walk_stack(inspect.currentframe()):
        yield frame.f_code


def _fits(old: CodeType | None, new: CodeType | None) -> bool:
    """Whether a function can take this new code, given that its closure cannot change."""
    if old is None or new is None:
        return old is new
    return old.co_freevars == new.co_freevars and old.co_flags & _KINDS == new.co_flags & _KINDS


def _docstring(code: CodeType) -> str | None:
    return FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars)).__doc__
