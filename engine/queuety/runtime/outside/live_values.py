"""Following live objects by name: a script's variables, and the slots of the user's own modules.

The objects are the truth, and this only observes them. It keeps no reference to any, so each is freed when it would be.

After a step, only what the step could reach is looked at: the names that it mentions, the names in the functions that
those lead to, and the names that share an object with any of them. Two names can come to share an object only in a
step that reaches both, so the groups of such names stay true.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from time import perf_counter
from types import ModuleType
from typing import Any, NoReturn

import xxhash

from queuety import values
from queuety.recording import Blobs
from queuety.records import Handle
from queuety.runtime.outside import handles
from queuety.runtime.outside.hidden_state import Slot, is_definition, is_slot, words_of
from queuety.runtime.outside.observations import Findings, Known, Mention
from queuety.runtime.outside.reach import Reach, code_of, groups_of, reach_of
from queuety.runtime.outside.together import encode_together, holds_generator
from queuety.secrets import environment_secrets, may_name_secret, secrecy_of
from queuety.values import Form, Value

TOGETHER = "together "  # A frame's hidden value of this name, followed by some names, restores all of those.

SLOW_SECONDS = 0.02  # A value that takes longer to look at is looked at only if the step may have changed it.
_ATOMS = (str, int, float, bool, bytes, type(None))


@dataclass
class _Look:
    """One name during a look."""

    value: Any
    reach: Reach
    handles: list[Any] = field(default_factory=list)
    has_changed: bool = False
    is_new: bool = False


class _Unhashable:
    """Stands for a value whose metaclass has made its class unhashable, which nothing here could work with."""

    def __reduce__(self) -> NoReturn:
        raise TypeError


class LiveValues:
    """`modules` gives the user's own, and `slots` their slots under some globals.

    Without them, only variables are followed.
    """

    def __init__(
        self,
        blobs: Blobs,
        modules: Callable[[], Iterable[ModuleType]] = tuple,
        slots: Callable[[Set[str]], Mapping[str, Slot]] | None = None,
    ) -> None:
        self.known: dict[str, Known] = {}
        self.ignored: set[str] = set()  # The names of imports and definitions.
        self.withholds_secrets = False
        self._present: set[str] = set()  # Every variable's name.
        self._blobs = blobs
        self._modules = modules
        self._slots = slots

    def look(
        self,
        variables: Mapping[str, Any],
        mention: Mention,
        *,
        also: Iterable[str] = (),
        within: float = SLOW_SECONDS,
        ready: Known | None = None,
    ) -> Findings:
        """Store what a step has changed. Of the names in `also`, those that take less than `within` are looked at too.

        `ready` is a table that has just been stored, and that the step then gave a name.
        """
        found = Findings()
        found.names = {*mention.loaded, *mention.bound, *mention.attributes}
        found.texts = list(mention.strings)
        mutated = {*mention.mutated, *mention.bound}
        looks = self._gather(variables, [*mention.loaded, *mention.bound], found, mutated)
        used = set(looks)
        found.read = {name for name in used if name in self.known} - (set(mention.bound) - set(mention.loaded))

        others = {name for name in also if name not in self.known or self.known[name].seconds < within}
        others |= self._come_or_gone(variables, mention.bound)
        mutated |= others
        looks |= self._gather(variables, others, Findings(deleted=found.deleted), set(), but=looks)
        if self._slots:
            partners = self.partners([*looks, *found.deleted])
            looks |= self._gather(variables, partners, Findings(deleted=found.deleted), set(), but=looks)
            mutated |= self.partners(mutated)

        for name, look in looks.items():
            old = self.known.get(name)
            look.is_new = name in mention.bound or old is None or old.identity != id(look.value)
            if ready and ready.identity == id(look.value):
                self._take(name, look, replace(ready), found)
            elif look.is_new or self._may_differ(name, look.value, may_change=name in mutated):
                self._take(name, look, self._store(name, look, old), found)
        regrouped = self.partners(found.deleted)
        for name in found.deleted:
            self.forget(name, found)
        if self._slots:
            use = handles.Use.of(found.names, [text for text in found.texts if isinstance(text, str)])
            self._note_handles(looks, used, use, found)
            # A description does not show what has changed inside, as in a function's closure.
            regrouped.update(name for name in mutated & looks.keys() if self.known[name].has_handles)
            self._regroup(looks, regrouped, found)
        return found

    # What to look at

    def _gather(
        self,
        variables: Mapping[str, Any],
        names: Iterable[str],
        found: Findings,
        mutated: set[str],
        but: Collection[str] = (),
    ) -> dict[str, _Look]:
        """These names, and all that they lead to. What a function leads to is added to `mutated`."""
        looks: dict[str, _Look] = {}
        hidden: dict[str, Any] = {}
        met_code: set[int] = set()
        met = set(but)
        pending = [*names, *handles.library_handles_in(found.names)]
        while pending:
            name = pending.pop()
            if name in met:
                continue
            met.add(name)
            if is_slot(name) and name not in hidden:
                hidden |= self._hidden({words_of(each)[0] for each in [name, *pending] if is_slot(each)})
            place = hidden if is_slot(name) else variables
            if name not in place:
                found.deleted.update([name] if name in self.known else ())
                continue
            value = place[name] if isinstance(type(place[name]), Hashable) else _Unhashable()
            # Only sharing needs the whole walk, and that matters only where a re-run can begin.
            reach = reach_of(value) if self._slots and type(value) not in _ATOMS else Reach()
            if issubclass(type(value), str | PurePath):  # `isinstance` would wake a lazy proxy.
                found.texts.append(value)
            if self._is_followed(name):
                looks[name] = _Look(value, reach)
            definitions = [value] if is_definition(value) and not reach.definitions else reach.definitions
            if definitions and (reached := self._names_in(definitions, met_code, found)):
                fetched = self._hidden(reached)
                hidden |= fetched
                reached.update(fetched.keys() & handles.library_handles_in(reached))
                reached |= {slot for slot in fetched if not found.names.isdisjoint(words_of(slot))}
                mutated |= reached
                pending += reached - met
        return looks

    def _names_in(self, definitions: list[Any], met: set[int], found: Findings) -> set[str]:
        """The names in these definitions' code, and in that of the own modules' definitions that they name."""
        reached: set[str] = set()
        pending = list(definitions)
        while pending:
            definition = pending.pop()
            names: set[str] = set()
            if isinstance(definition, ModuleType):
                names = set(found.names) if definition in self._modules() else names
            else:
                names.update(base.__name__ for base in getattr(definition, "__mro__", ()))
                for code in code_of(definition, met):
                    names.update(code.co_names, code.co_freevars, code.co_qualname.split("."))
                    found.texts += [constant for constant in code.co_consts if isinstance(constant, str)]
            names -= reached
            reached |= names
            found.names |= names
            for module in self._modules():
                members = (vars(module)[name] for name in names & vars(module).keys())
                pending += [each for each in members if is_definition(each) and not isinstance(each, ModuleType)]
        return reached

    def _hidden(self, under: Set[str]) -> dict[str, Any]:
        if self._slots is None:
            return {}
        return {name: slot.value for name, slot in self._slots(under).items()} | handles.library_handles()

    def _is_followed(self, name: str) -> bool:
        return is_slot(name) or not (name.startswith(("__", "@", ".")) or name in self.ignored)

    def _come_or_gone(self, variables: Mapping[str, Any], bound: Collection[str]) -> set[str]:
        """The variables that have come or gone though the step does not bind them, as that of an `except` does."""
        self._present.difference_update(bound)
        self._present.update(name for name in bound if name in variables)
        if len(self._present) == len(variables):
            return set()
        differing = self._present ^ variables.keys()
        self._present = set(variables)
        return {name for name in differing if self._is_followed(name) and (name in self.known) != (name in variables)}

    def partners(self, names: Iterable[str]) -> set[str]:
        """The names that share an object with any of these."""
        groups = {self.known[name].group for name in list(names) if name in self.known}
        return set().union(*groups)

    # Storing

    def _may_differ(self, name: str, value: Any, *, may_change: bool) -> bool:
        old = self.known[name]
        if old.has_handles:
            return True
        if type(value) in _ATOMS:  # A new one can have the id of an old one that has gone.
            return may_change or old.seconds < SLOW_SECONDS
        if old.seconds > SLOW_SECONDS and not may_change:
            return False
        return not old.pickle_digest or old.pickle_digest != _pickle_digest(value, old.value)

    def _store(self, name: str, look: _Look, old: Known | None) -> Known:
        began = perf_counter()
        observed = values.observe(look.value)
        seconds = perf_counter() - began
        withheld = self._digest_to_keep(name, observed.encoded, old)
        new = Known.of(look.value, withheld or self._blobs.put(observed.encoded, old.value if old else None))
        new.is_withheld = withheld is not None
        new.seconds = seconds
        new.is_exact = observed.is_exact
        new.has_handles = bool(observed.described)
        look.handles = [part for part in observed.described if not values.is_unnamed_code(part)]
        if new.value.form is Form.OBJECTS:
            new.pickle_digest = _pickle_digest(look.value, new.value)
            if old and new.value == old.value:
                new.settled_digest = old.settled_digest
            if seconds < SLOW_SECONDS and not new.settled_digest:
                new.settled_digest = xxhash.xxh3_64_intdigest(values.observe(look.value, compares=True).encoded.text)
        return new

    def _digest_to_keep(self, name: str, encoded: values.Encoded, old: Known | None) -> Value | None:
        """A module's secret is not recorded unless a step changes it. Importing the module makes it again."""
        if not (self.withholds_secrets and is_slot(name)) or (old and not old.is_withheld):
            return None
        digest = Value(0, f'"{xxhash.xxh3_64_hexdigest(encoded.text)}"')
        if old:
            return digest if digest == old.value else None
        is_secret = any(map(secrecy_of, words_of(name))) or environment_secrets().may_be_in(encoded.text)
        return digest if is_secret or may_name_secret(encoded.text) else None

    def _take(self, name: str, look: _Look, new: Known, found: Findings) -> None:
        old = self.known.get(name)
        self.known[name] = new
        if old:
            new.kind, new.group, new.together = old.kind, old.group, old.together
        look.has_changed = old is None or new.value != old.value
        # A value that has only been restored may already encode otherwise than the one that was stored.
        is_as_before = old is not None and (
            (new.settled_digest != 0 and new.settled_digest == old.settled_digest)
            or (look.has_changed and not old.seconds and self._blobs.equal(old.value, new.value))
        )
        if new.is_withheld:
            return
        if look.is_new or (look.has_changed and not is_as_before):
            found.written[name] = new.value
            found.in_place.update(() if look.is_new else [name])
        elif look.has_changed:
            found.cached[name] = new.value

    def forget(self, name: str, found: Findings) -> None:
        old = self.known.pop(name)
        if old.kind:
            found.handles[name] = Handle("", is_new=True)
        if old.together:
            found.together.setdefault(old.together, None)

    # What a re-run needs

    def _note_handles(self, looks: dict[str, _Look], used: set[str], use: handles.Use, found: Findings) -> None:
        for name, look in looks.items():
            known = self.known[name]
            before = "" if look.is_new else known.kind
            parts = [look.value] if name == handles.DUCKDB else look.handles
            kinds = [handles.kind_of(part, before, use) for part in parts]
            is_changed = False
            for part, kind in zip(parts, kinds, strict=True):
                if name in used or any(values.identity_of(part) in looks[other].reach.objects for other in used):
                    is_changed |= handles.is_changed_by(kind, use, part)
                    if not look.is_new and (effect := handles.effect_of(part, kind, name, use)):
                        found.effects.append(effect)

            kind = before if before == "view" else ""
            if parts:
                kind = kinds[0] if parts[0] is look.value else "iterator" if "iterator" in kinds else "object"
                is_changed |= look.has_changed and kind == "iterator"
            elif _is_restored_by_its_own_name(name, look.value):
                kind = "code"
            if kind != known.kind or (kind and (look.is_new or is_changed)):
                found.handles[name] = Handle(kind, look.is_new)
            known.kind = kind

    def _regroup(self, looks: dict[str, _Look], changed: set[str], found: Findings) -> None:
        """Work out afresh which of these names share objects, and store each group that has changed."""
        changed = changed | {name for name, look in looks.items() if look.has_changed or look.is_new}
        if not changed:
            return
        for group in groups_of({name: look.reach for name, look in looks.items()}):
            members = [self.known[name] for name in group]
            if changed.isdisjoint(group) and all((each.group or group) == group for each in members):
                continue
            self._note_views(group, looks, found)
            has_changed = any(looks[name].has_changed for name in group)
            look = looks[min(group)]
            is_bare_handle = bool(look.handles) and look.handles[0] is look.value
            is_plain = members[0].is_exact and not holds_generator(look.reach.objects)
            is_withheld = all(each.is_withheld for each in members)
            is_enough = is_withheld or (len(group) == 1 and (is_plain or is_bare_handle))
            together = "" if is_enough else self._store_together(group, looks, found)
            for name, known in zip(group, members, strict=True):
                if known.together and known.together != together:
                    found.together.setdefault(known.together, None)
                if known.kind in ("iterator", "view") and has_changed:  # What it reads from has changed.
                    found.handles.setdefault(name, Handle(known.kind, is_new=False))
                known.group = group
                known.together = together

    def _note_views(self, group: frozenset[str], looks: dict[str, _Look], found: Findings) -> None:
        for name in group:
            look = looks[name]
            is_array_or_table = hasattr(type(look.value), "shape")
            if look.is_new and is_array_or_table and not self.known[name].kind:
                others = (looks[other] for other in group if looks[other].value is not look.value)
                if any(look.reach.is_view_of(other.reach) for other in others):
                    self.known[name].kind = "view"
                    found.handles[name] = Handle("view", is_new=True)

    def _store_together(self, group: frozenset[str], looks: dict[str, _Look], found: Findings) -> str:
        names = sorted(name for name in group if self.known[name].kind != "code")
        named = {name: looks[name].value for name in names}
        encoded = encode_together(named, [part for name in names for part in looks[name].handles])
        if encoded is None:
            for name in names:
                self.known[name].kind = "iterator"
                found.handles[name] = Handle("iterator", looks[name].is_new)
            return ""
        key = TOGETHER + "\t".join(names)
        found.together[key] = self._blobs.put(encoded)
        return key


def handles_in(value: Any) -> list[Any]:
    return [part for part in values.observe(value).described if not values.is_unnamed_code(part)]


def members_of(together: str) -> list[str]:
    return together.removeprefix(TOGETHER).split("\t")


def _is_restored_by_its_own_name(name: str, value: Any) -> bool:
    """Whether it is a class or a function that an assignment made, as `namedtuple` does, which is stored by name."""
    is_named = is_definition(value) or type(value).__module__ == "typing"
    return is_named and getattr(value, "__name__", None) == name and getattr(value, "__module__", "") == "__main__"


def _pickle_digest(value: Any, stored: Value) -> int:
    pickled = values.quick_pickle(value, stored)
    return xxhash.xxh3_64_intdigest(pickled) if pickled else 0
