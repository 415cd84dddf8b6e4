"""The user's own files, however they are loaded: compiled from source, and reported so that they can be watched."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from queuety.runtime import is_users_file
from queuety_tui.launch.script import OUR_FOLDERS


def watch_imports(script: str, loaded: Callable[[CodeType, bytes], None]) -> None:
    """`loaded` is given a local file's code and source, just before it runs. `script` counts wherever it is."""
    pid = os.getpid()
    cached_code = SourceFileLoader.get_code
    compiled: dict[str, bytes] = {}

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        """A save of the same size within one second would otherwise run a stale `.pyc`."""
        if not _is_local(loader.path):
            return cached_code(loader, fullname)
        source = compiled[loader.path] = loader.get_data(loader.path)
        return loader.source_to_code(source, loader.path)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        """Every way of loading ends in `exec`: an import hook, `runpy`, or the user's own call."""
        if event == "exec" and isinstance(code := arguments[0], CodeType) and os.getpid() == pid:
            file = code.co_filename
            if file == script or _is_local(file):
                with suppress(OSError):
                    loaded(code, compiled.pop(file) if file in compiled else Path(file).read_bytes())

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    sys.addaudithook(audit)


def _is_local(file: str) -> bool:
    return file.lower().endswith((".py", ".pyw")) and is_users_file(file) and not file.startswith(OUR_FOLDERS)
