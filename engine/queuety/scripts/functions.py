"""The user's own functions, in the form that a recorder can step through."""

from __future__ import annotations

from importlib.util import decode_source
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

from queuety.runtime import codes_in, is_users_file
from queuety.scripts.instrumenting import Instrumenter, key_of
from queuety.scripts.statements import Block, Module, Script, without_warnings


class Functions:
    """`as_written` is the script's code, compiled with nothing added."""

    def __init__(self, instrumenter: Instrumenter, script: Script, as_written: CodeType) -> None:
        self._instrumenter = instrumenter
        self._modules: dict[str, tuple[Module, set[CodeType]] | None] = {script.file: (script, {*codes_in(as_written)})}
        self._instrumented: dict[tuple[str, CodeType], CodeType | None] = {}
        self._originals: dict[CodeType, CodeType] = {}

    def copy_of(self, function: Any) -> Any | None:
        """A function or a method that does the same and tells the recorder of it, if one can be made."""
        if type(function) is MethodType:
            copy = self.copy_of(function.__func__)
            return MethodType(copy, function.__self__) if copy else None
        if type(function) is not FunctionType:
            return None
        if function.__code__ in self._originals:
            return function
        code = self._code_for(function.__code__)
        if code is None:
            return None
        copy = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
        copy.__kwdefaults__ = function.__kwdefaults__
        copy.__qualname__ = function.__qualname__
        return copy

    def install(self, function: FunctionType) -> None:
        """Have every call of the function tell the recorder, whoever makes it."""
        if function.__code__ not in self._originals and (code := self._code_for(function.__code__)):
            function.__code__ = code

    def uninstall(self, function: FunctionType) -> None:
        function.__code__ = self._originals.get(function.__code__, function.__code__)

    def block_of(self, function: FunctionType) -> Block | None:
        code = function.__code__
        found = self._module(code.co_filename)
        node = found[0].functions.get(key_of(code)) if found else None
        return found[0].block_of(node) if found and node else None

    def _code_for(self, code: CodeType) -> CodeType | None:
        key = (code.co_filename, code)
        if key not in self._instrumented:
            new = None
            found = self._module(code.co_filename)
            # Otherwise the file has been saved since it was imported, or something has rewritten the function.
            if found and code in found[1] and (node := found[0].functions.get(key_of(code))):
                new = self._instrumenter.function(found[0], node)
            if new and new.co_freevars == code.co_freevars:
                self._originals[new] = code
            self._instrumented[key] = new if new in self._originals else None
        return self._instrumented[key]

    def _module(self, file: str) -> tuple[Module, set[CodeType]] | None:
        if file not in self._modules:
            self._modules[file] = None
            if file.endswith(".py") and is_users_file(file):
                try:
                    text = decode_source(Path(file).read_bytes())
                    with without_warnings():
                        codes = {*codes_in(compile(text, file, "exec", dont_inherit=True))}
                    self._modules[file] = (Module(file, text), codes)
                except (OSError, SyntaxError, ValueError, RecursionError):
                    return None
        return self._modules[file]
