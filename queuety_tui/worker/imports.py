"""The user's own modules: compiled from source, and reported so that the debugger can watch them.

A save of the same size within one second would otherwise run a stale `.pyc`.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType

_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
)


def watch_imports(loaded: Callable[[str, bytes], None]) -> None:
    class FromSource(SourceFileLoader):
        def get_code(self, fullname: str) -> CodeType:
            source = self.get_data(self.path)
            loaded(self.path, source)
            return self.source_to_code(source, self.path)

    class Finder(PathFinder):
        @classmethod
        def find_spec(
            cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            spec = super().find_spec(fullname, path, target)
            if spec and spec.origin and type(spec.loader) is SourceFileLoader and _is_local(fullname, spec.origin):
                spec.loader = FromSource(fullname, spec.origin)
            return spec

    sys.meta_path[sys.meta_path.index(PathFinder)] = Finder


def _is_local(module: str, file: str) -> bool:
    return not file.startswith(_INSTALLED) and module.partition(".")[0] not in ("queuety", "queuety_tui")
