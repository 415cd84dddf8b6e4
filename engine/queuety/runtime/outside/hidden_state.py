"""State that lives in a process but in no variable, and that a re-run must put back.

Each piece is a `Slot` with a name. Some are the libraries': random generators, options, the working folder and the
environment. The rest are the user's own: modules' globals, classes' attributes, default arguments and closures.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from enum import Enum
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from queuety import values
from queuety.errors import BadValue
from queuety.recording import Blobs
from queuety.records import Details
from queuety.runtime.failures import is_users_file
from queuety.runtime.outside.effects import environment_now

# A change to it is recorded, but not its values, which are often secrets. The step that made it must run again.
ENVIRONMENT = "the environment"


class Slot(NamedTuple):
    value: Any
    put: Callable[[Any], object]


class _Setting(NamedTuple):
    """How to read and write one setting of a module, as a dict. `write` is given only the entries to change."""

    module: str
    read: Callable[[Any], dict[str, Any]]
    write: Callable[[Any, dict[str, Any]], object]


def _write_environment(module: Any, entries: dict[str, Any]) -> None:
    for name, text in entries.items():
        if text is None:
            module.environ.pop(name, None)
        else:
            module.environ[name] = text


def _pandas_options(pandas: Any) -> dict[str, Any]:
    """`pandas.get_option` searches every name at each call, and warns of those that are deprecated."""
    options: dict[str, Any] = {}
    pending = [("", pandas._config.config._global_config)]
    for prefix, group in pending:
        for name, option in group.items():
            if type(option) is dict:
                pending.append((f"{prefix}{name}.", option))
            else:
                options[prefix + name] = option
    return options


def _write_decimal_context(decimal: Any, entries: dict[str, Any]) -> None:
    for name, setting in entries.items():
        setattr(decimal.getcontext(), name, setting)


def _numpy_generator(random: Any) -> dict[str, Any]:
    kind, keys, *rest = random.get_state()
    return {"state": (kind, keys.tobytes(), *rest)}


def _write_numpy_generator(random: Any, entries: dict[str, Any]) -> None:
    kind, keys, *rest = entries["state"]
    random.set_state((kind, sys.modules["numpy"].frombuffer(keys, "uint32"), *rest))


def _write_torch_generator(torch: Any, entries: dict[str, Any]) -> None:
    torch.set_rng_state(torch.frombuffer(bytearray(entries["state"]), dtype=torch.uint8))


_SETTINGS = {
    "the working folder": _Setting("os", lambda os: {"path": os.getcwd()}, lambda os, new: os.chdir(new["path"])),
    ENVIRONMENT: _Setting("os", lambda os: environment_now(), _write_environment),
    "sys.path": _Setting(
        "sys", lambda sys: {"path": list(sys.path)}, lambda sys, new: setattr(sys, "path", new["path"])
    ),
    "random": _Setting(
        "random", lambda random: {"state": random.getstate()}, lambda random, new: random.setstate(new["state"])
    ),
    "numpy.random": _Setting("numpy.random", _numpy_generator, _write_numpy_generator),
    "torch.random": _Setting(
        "torch", lambda torch: {"state": bytes(torch.get_rng_state().tolist())}, _write_torch_generator
    ),
    "NumPy's print options": _Setting(
        "numpy", lambda numpy: numpy.get_printoptions(), lambda numpy, new: numpy.set_printoptions(**new)
    ),
    "NumPy's error handling": _Setting("numpy", lambda numpy: numpy.geterr(), lambda numpy, new: numpy.seterr(**new)),
    "pandas' options": _Setting(
        "pandas", _pandas_options, lambda pandas, new: [pandas.set_option(*entry) for entry in new.items()]
    ),
    "scikit-learn's options": _Setting(
        "sklearn", lambda sklearn: sklearn.get_config(), lambda sklearn, new: sklearn.set_config(**new)
    ),
    "matplotlib's options": _Setting(
        "matplotlib",
        lambda matplotlib: {name: option for name, option in dict.items(matplotlib.rcParams) if name != "backend"},
        lambda matplotlib, new: matplotlib.rcParams.update(new),
    ),
    "the decimal context": _Setting(
        "decimal",
        lambda decimal: {"prec": decimal.getcontext().prec, "rounding": decimal.getcontext().rounding},
        _write_decimal_context,
    ),
}
_GENERATORS = ("random", "numpy.random", "torch.random")


class LibrarySettings:
    """Each setting as it differs from how this process first had it. A generator's state is always given whole."""

    def __init__(self) -> None:
        self._first: dict[str, dict[str, Any]] = {}
        self._last: dict[str, dict[str, Any]] = {}

    @staticmethod
    def has(name: str) -> bool:
        return name in _SETTINGS

    def changes(self) -> dict[str, dict[str, Any]]:
        """The settings that have changed since the last call, or whose library has been imported since."""
        changed = {}
        for name, now in self._read_all():
            first = self._first.setdefault(name, now)
            last = self._last.get(name)
            self._last[name] = now
            if name in _GENERATORS:
                if now != last:
                    changed[name] = now
            elif last is not None and _differences(last, now):
                changed[name] = {} if name == ENVIRONMENT else _differences(first, now)
        return changed

    def note_changes(self, blobs: Blobs, details: Details) -> None:
        """Store the settings that have changed, and put them in a frame's details."""
        for name, setting in self.changes().items():
            with suppress(BadValue):
                details.hidden = {**(details.hidden or {}), name: blobs.put(values.encode((name,), setting))}

    def restore(self, recorded: Mapping[str, dict[str, Any]]) -> None:
        """Put these settings back, and every other as it first was. The environment stays if it is among them."""
        for name in recorded.keys() & _GENERATORS:
            with suppress(ImportError):  # NumPy imports its generator only when it is first used.
                __import__(_SETTINGS[name].module)
        for name, now in self._read_all():
            wanted = self._first.setdefault(name, now) | recorded.get(name, {})
            if not (name == ENVIRONMENT and name in recorded) and (entries := _differences(now, wanted)):
                _SETTINGS[name].write(sys.modules[_SETTINGS[name].module], entries)
        self._last = dict(self._read_all())

    def _read_all(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, setting in _SETTINGS.items():
            if module := sys.modules.get(setting.module):
                try:
                    yield name, setting.read(module)
                except (AttributeError, OSError):  # It is still being imported, or is a module of the user's own.
                    continue


def _differences(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The entries that turn one into the other. None stands for one that has gone."""
    with suppress(ValueError):  # An array among them has no truth.
        if old == new:
            return {}
    gone = {name: None for name in old if name not in new and old[name] is not None}
    return gone | {name: entry for name, entry in new.items() if name not in old or _differs(old[name], entry)}


def _differs(old: Any, new: Any) -> bool:
    try:
        return old is not new and bool(old != new)
    except ValueError:
        return True


class OwnModules:
    """The user's own modules among those that are imported, but for `__main__`."""

    def __init__(self) -> None:
        self.by_name: dict[str, ModuleType] = {}
        self._met = set(sys.modules)

    def find_new(self) -> list[ModuleType]:
        if len(sys.modules) == len(self._met):
            return []
        new = []
        for name, module in list(sys.modules.items()):
            file = vars(module).get("__file__") if name not in self._met and type(module) is ModuleType else None
            if isinstance(file, str) and file.endswith(".py") and is_users_file(file) and "main__" not in name:
                new.append(module)
                self.by_name[name] = module
        self._met = set(sys.modules)
        return new

    def forget(self) -> None:
        """Have each imported afresh when it is next asked for."""
        for name in self.by_name:
            sys.modules.pop(name, None)
        self.by_name = {}
        self._met = set(sys.modules)


def is_definition(value: object) -> bool:
    """Whether a value is what `import`, `def` or `class` makes, or a decorator's wrapper around that."""
    kind = type(value)
    if issubclass(kind, ModuleType | type) or kind is FunctionType:
        return True
    return callable(value) and "__wrapped__" in getattr(value, "__dict__", ())


def own_slots(
    modules: Iterable[ModuleType], *, globals_of_main: bool, under: Set[str] | None = None
) -> dict[str, Slot]:
    """The slots of these modules, under names such as `helpers:Counter.total`. A script's globals are variables.

    `under` limits them to those that belong to one of these globals.
    """
    slots: dict[str, Slot] = {}
    for module in modules:
        has_globals = globals_of_main or module.__name__ != "__main__"
        members = vars(module)
        for name in list(members) if under is None else sorted(members.keys() & under):
            value = members.get(name)
            if is_definition(value):
                if getattr(value, "__module__", None) == module.__name__:
                    slots.update(slots_inside(f"{module.__name__}:{name}", value))
            elif has_globals and not name.startswith("__"):
                slots[f"{module.__name__}:{name}"] = Slot(value, partial(setattr, module, name))
    return slots


def slots_inside(path: str, definition: Any, met: frozenset[int] = frozenset()) -> Iterator[tuple[str, Slot]]:
    """A class's attributes, or a function's attributes, default arguments and closure."""
    if id(definition) in met or isinstance(definition, ModuleType) or _is_enum(definition):
        return
    met |= {id(definition)}
    parts = {
        name: Slot(member, partial(setattr, definition, name))
        for name, member in list(getattr(definition, "__dict__", {}).items())
        if name == "__wrapped__" or not name.startswith(("__", "_abc_"))
    }
    if isinstance(definition, type):
        parts |= {name: Slot(member, id) for name, member in vars(definition).items() if type(member) is FunctionType}
    if type(definition) is FunctionType and is_users_file(definition.__code__.co_filename):
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(definition, name):
                parts[name] = Slot(defaults, partial(setattr, definition, name))
        for name, cell in zip(definition.__code__.co_freevars, definition.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                parts[f"<{name}>"] = Slot(cell.cell_contents, partial(setattr, cell, "cell_contents"))
    for name, slot in parts.items():
        member = slot.value.__func__ if type(slot.value) in (classmethod, staticmethod) else slot.value
        if is_definition(member):
            if is_users(member):
                yield from slots_inside(f"{path}.{name}", member, met)
        elif not hasattr(type(member), "__get__"):  # A property or the like is code.
            yield f"{path}.{name}", slot


def _is_enum(definition: Any) -> bool:
    return isinstance(definition, type) and issubclass(definition, Enum)


def is_users(definition: Any) -> bool:
    """Whether a module, a class or a function is the user's own."""
    name = definition.__name__ if isinstance(definition, ModuleType) else getattr(definition, "__module__", None)
    file = getattr(sys.modules.get(name or ""), "__dict__", {}).get("__file__")
    return name == "__main__" or (isinstance(file, str) and is_users_file(file))


def is_slot(name: str) -> bool:
    """Whether a name is a slot's, and not a variable's."""
    return ":" in name


def words_of(slot: str) -> list[str]:
    """The names by which code can come to a slot."""
    return re.findall(r"\w+", slot.partition(":")[2])
