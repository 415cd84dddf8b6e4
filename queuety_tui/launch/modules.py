"""Where a workflow file stands among packages, and the `__main__` and import path that it is run with."""

from __future__ import annotations

import ast
import builtins
import importlib
import importlib.util
import os
import sys
import warnings
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from queuety_tui.launch.options import Launch, LoadError

_real_main = sys.modules["__main__"]  # Kept alive while the script stands in for it.
_NEVER_SHADOWED = ("__main__", "encodings", "queuety", "queuety_tui")


def find_module(name: str) -> Path:
    """The file that `python -m NAME` would run. Nothing is imported. A project's `src` folder is tried last."""
    parts = name.split(".")
    if not all(parts) or os.sep in name or name.endswith(".py"):
        raise LoadError(f"-m takes a module's name, such as shop.job, not {name!r}. For a file, leave out -m.")
    for spec in (_find(parts[0], [os.getcwd()]), _find_installed(parts[0]), _find(parts[0], [os.path.abspath("src")])):
        for part in parts[1:]:
            spec = _find(part, list(spec.submodule_search_locations or ())) if spec else None
        if spec and spec.submodule_search_locations is not None:
            spec = _find("__main__", list(spec.submodule_search_locations))
        if spec and spec.origin and spec.origin.endswith(".py"):
            return Path(spec.origin)
    raise LoadError(
        f"There is no module named {name!r} to run. Run this from the project's folder, "
        f"or install the project into the Python in use, {sys.executable}."
    )


def become_main(launch: Launch, source: bytes) -> ModuleType:
    """Set up `__main__`, the arguments and the import path as Python would, and import the file's packages."""
    file = launch.file.absolute()
    folder = launch.file.resolve().parent
    if launch.module:
        is_package = file.name == "__main__.py" and not launch.module.endswith(".__main__")
        parts = [*launch.module.split("."), "__main__"] if is_package else launch.module.split(".")
        first = os.getcwd()
        last = file.parents[len(parts) - 1]
        extra = [str(last)] if last == Path("src").absolute() else []
    elif packages := _packages_needed(folder, source):
        parts = [*packages, file.stem]
        first = str(folder.parents[len(packages) - 1])
        extra = [str(folder)]
    else:
        parts = []
        first = str(folder)
        extra = []
    # The first takes the place of the command's folder, where Python added that.
    sys.path[: 0 if sys.flags.safe_path else 1] = [first]
    sys.path += [each for each in extra if each not in sys.path]
    sys.argv = [str(file if launch.module else launch.file), *launch.arguments]
    _forget_shadowed(first)

    main = ModuleType("__main__")
    loader = SourceFileLoader(".".join(parts) or "__main__", str(file))
    main.__dict__.update(__file__=str(file), __builtins__=builtins, __loader__=loader, __cached__=None)
    # The second is multiprocessing's name for it, under which a spawned process pickles the script's classes.
    sys.modules["__main__"] = sys.modules["__mp_main__"] = main
    if parts:
        main.__spec__ = importlib.util.spec_from_file_location(loader.name, file, loader=loader)
        main.__package__ = ".".join(parts[:-1])
        if main.__package__:
            importlib.import_module(main.__package__)
    return main


def _find(name: str, folders: list[str]) -> ModuleSpec | None:
    return PathFinder.find_spec(name, folders)


def _find_installed(name: str) -> ModuleSpec | None:
    with suppress(ValueError):  # It is a module with no spec, as `__main__` is.
        return importlib.util.find_spec(name)
    return None


def _packages_needed(folder: Path, source: bytes) -> list[str]:
    """The packages around a file, outermost first, if it imports from them. Any other file is a plain script."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # Running the file reports these.
        return []
    dots = max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    packages: list[str] = []
    for each in [folder, *folder.parents][:-1]:
        if len(packages) >= dots and not (each / "__init__.py").exists():
            break
        packages.insert(0, each.name)
    if not packages or any("." in name for name in packages):
        return []
    names_own_package = packages[0] in {name.partition(".")[0] for name in imported}
    return packages if dots or (names_own_package and not _find(packages[0], [str(folder)])) else []


def _forget_shadowed(folder: str) -> None:
    """Let the user's `code.py` be found, though we have imported the standard library's for ourselves."""
    with suppress(OSError):
        for name in {entry.removesuffix(".py") for entry in os.listdir(folder)} & sys.modules.keys():
            ours = getattr(sys.modules[name], "__spec__", None)
            theirs = _find(name, [folder])
            is_findable = ours and ours.has_location and name not in _NEVER_SHADOWED
            if ours and is_findable and theirs and theirs.origin not in (None, ours.origin):
                for loaded in [each for each in sys.modules if each.partition(".")[0] == name]:
                    del sys.modules[loaded]
