"""The process that a script runs in, as far as it outlasts one run of the script: `__main__`, modules and settings."""

from __future__ import annotations
import __future__

import ast
import gc
import logging
import sys
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path
from types import FrameType, FunctionType, ModuleType
from typing import Any

from queuety.recording import Blobs
from queuety.records import Details
from queuety.runtime import (
    LibrarySettings,
    LiveValues,
    OwnModules,
    Slot,
    drop_library_handles,
    is_definition,
    is_slot,
    is_users,
    own_slots,
    slots_inside,
)
from queuety.scripts.definitions import Outline
from queuety.scripts.levels import locals_of
from queuety.scripts.statements import Statement


class Process:
    """Make one when `main` has been set up, and before the script begins."""

    def __init__(self, main: ModuleType, blobs: Blobs) -> None:
        self.variables: dict[str, Any] = vars(main)
        self.settings = LibrarySettings()
        self.main_frame: FrameType | None = None  # That of `main()`, while its variables are the script's.
        self._main = main
        self._blobs = blobs
        self._own = OwnModules()
        self._first_variables = dict(self.variables)
        self._handlers_of_imports: list[logging.Handler] = []  # Those that the user's own modules added.
        self._first_streams = (sys.stdout, sys.stderr)
        self._new_code: dict[str, dict[str, str]] = {}  # Of the modules that no frame has told of yet.
        self.live = self._new_live_values()
        self.settings.restore({})

    def modules(self) -> list[ModuleType]:
        return [self._main, *self._own.by_name.values()]

    def slots(self, under: Set[str] | None = None) -> dict[str, Slot]:
        slots = own_slots(self.modules(), globals_of_main=False, under=under)
        if self.main_frame:
            with locals_of(self.main_frame) as local:
                for name in local.keys() & self.live.ignored:
                    inside = slots_inside(f"__main__:{name}", local[name]) if is_users(local[name]) else ()
                    slots |= {path: slot for path, slot in inside if "<" not in path}  # Its closure is our variables.
        return slots

    def functions(self) -> Iterator[FunctionType]:
        """The functions and methods of the user's modules, from under their decorators too."""
        pending = [each for module in self.modules() for each in vars(module).values() if is_definition(each)]
        met = set()
        while pending:
            each = pending.pop()
            if id(each) in met or isinstance(each, ModuleType):
                continue
            met.add(id(each))
            if type(each) is FunctionType:
                yield each
            if not isinstance(each, type) or each.__module__ == "__main__" or each.__module__ in self._own.by_name:
                members = [*getattr(each, "__dict__", {}).values(), *gc.get_referents(*_closure_of(each))]
                pending += [member for member in members if is_definition(member) or type(member) is classmethod]

    def after_imports(self, statement: Statement, variables: Mapping[str, Any]) -> list[str]:
        """Take in what a step has imported or defined. Return the names that must be looked at for the first time."""
        new_modules = self._own.find_new()
        for module in new_modules:
            with suppress(OSError, SyntaxError, ValueError):
                file = str(module.__file__)
                self._new_code[file] = Outline.of_module(file, Path(file).read_bytes()).digests
        if new_modules:
            self._handlers_of_imports = [handler for logger in _loggers() for handler in logger.handlers]
        if not (statement.is_definition or new_modules):
            return []
        has_imports = new_modules or any(isinstance(node, ast.ImportFrom) for node in statement.nodes)
        slots = self.slots(None if has_imports else statement.names.bound)
        if not statement.is_definition:
            return [name for name in slots if name not in self.live.known]

        # What comes from the user's own module is data like any other. What comes from a library is not shown.
        bound = variables.keys() - self.live.known.keys() if statement.names.is_open else statement.names.bound
        own = {id(slot.value) for slot in slots.values()}
        data = [name for name in bound if name in variables and id(variables[name]) in own]
        self.live.ignored |= set(bound)
        self.live.ignored -= set(data)
        return [*data, *(name for name in slots if name not in self.live.known)]

    def note_outside(self, details: Details, statement: Statement) -> None:
        """Put in a frame's details the modules that have been imported, and the settings that have changed."""
        details.imported_code = self._new_code or None
        self._new_code = {}
        if statement.is_definition or statement.names.has_call or statement.names.assigned_into:
            self.settings.note_changes(self._blobs, details)

    def reset(self, blobs: Blobs, *, keeps_modules: bool, keeps_handles: Collection[str]) -> None:
        """Make it as it was before the script began, but for what has been imported."""
        known = self.live.known
        self.variables.clear()
        self.variables.update(self._first_variables)
        sys.stdout, sys.stderr = self._first_streams
        self._blobs = blobs
        self.live = self._new_live_values()
        if keeps_modules:
            kept = {name: each for name, each in known.items() if is_slot(name) and not name.startswith("__main__:")}
            self.live.known = kept
        else:
            self._own.forget()
        _drop_log_handlers(but=self._handlers_of_imports if keeps_modules else ())
        drop_library_handles(keeps_handles)
        self.settings.restore({})
        gc.collect()  # A file that the script left open must be written out before it is opened again.

    def _new_live_values(self) -> LiveValues:
        live = LiveValues(self._blobs, self.modules, self.slots)
        live.withholds_secrets = True
        live.ignored = {*self._first_variables, *__future__.all_feature_names}
        return live


def _closure_of(definition: object) -> tuple[Any, ...]:
    return (definition.__closure__ or ()) if type(definition) is FunctionType else ()


def _loggers() -> list[logging.Logger]:
    named = logging.root.manager.loggerDict.values()
    return [logging.root, *(each for each in named if isinstance(each, logging.Logger))]


def _drop_log_handlers(but: Collection[logging.Handler]) -> None:
    """The script will add its own again."""
    for logger in _loggers():
        logger.handlers = [each for each in logger.handlers if isinstance(each, logging.NullHandler) or each in but]
