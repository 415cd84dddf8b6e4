"""Which slots a workflow's steps can reach. They are indexed by word, so one step's cost is not that of all steps."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any

from queuety.runtime.outside.dependencies import Dependencies, HeldValues
from queuety.runtime.outside.hidden_state import Slot, own_slots, words_of
from queuety.runtime.outside.reach import groups_of, reach_of


class FollowedSlots:
    """The slots that the steps so far can name, and those that share an object with one. `targets` are all handlers."""

    def __init__(self, targets: Sequence[Any]) -> None:
        self.held = HeldValues(targets)
        self.modules: dict[str, ModuleType] = {}
        self.names: set[str] = set()
        self._words: set[str] = set()  # Every name in the code of the steps so far.
        # Every slot that has been met, by each of its words, and then by the label of its module or its holder.
        self._by_word: dict[str, dict[str, set[str]]] = {}
        self._partners: dict[str, frozenset[str]] | None = None
        self._meet(self.held.slots())

    def follow(self, words: Iterable[str], modules: Mapping[str, ModuleType]) -> set[str]:
        """Follow the slots that these words name too, and return those that were not followed before."""
        new_words = set(words) - self._words
        self._words |= new_words
        if modules.keys() - self.modules.keys():
            self.modules |= modules
            self._partners = None
            self._meet(own_slots(modules.values(), globals_of_main=True))
            new_words = self._words
        self._meet(own_slots(self.modules.values(), globals_of_main=True, under=new_words))
        new = self.get(self._named_by(new_words) - self.names)
        names = set(new)
        for name, slot in new.items():
            if reach_of(slot.value).objects:
                names |= self._partners_of(name)
        names -= self.names
        self.names |= names
        return names

    def add(self, names: Collection[str]) -> None:
        self._meet(name for name in names if name not in self.names)
        self.names.update(names)

    def forget_module(self, module: str) -> None:
        self.modules.pop(module, None)
        self.names = {name for name in self.names if _label(name) != module}

    def of_step(self, found: Dependencies) -> set[str]:
        """The slots that a step can name, with any that it has just added. Another step's closure is not among them."""
        added = own_slots(self.modules.values(), globals_of_main=True, under=found.names)
        added |= self.held.slots(found.holders)
        self._meet(added.keys() - self.names)
        labels = found.holders | self.modules.keys()
        names: set[str] = set()
        for word in found.names & self._by_word.keys():
            names.update(*(self._by_word[word].get(label, ()) for label in labels))
        self.names |= names
        return names

    def everything(self) -> set[str]:
        """Every followed slot, with any that a step has added by a way that its code does not show."""
        self._meet(self._all_slots().keys() - self.names)
        self.names |= self._named_by(self._words)
        return self.names

    def get(self, names: Collection[str]) -> dict[str, Slot]:
        """Those of these slots that exist, and that hold data."""
        owners = {words[0] for words in map(words_of, names) if words}
        slots = own_slots(self.modules.values(), globals_of_main=True, under=owners)
        slots |= self.held.slots(set(map(_label, names)))
        return {name: slot for name, slot in slots.items() if name in names and self.held.is_data(slot.value)}

    def _all_slots(self) -> dict[str, Slot]:
        slots = own_slots(self.modules.values(), globals_of_main=True) | self.held.slots()
        return {name: slot for name, slot in slots.items() if self.held.is_data(slot.value)}

    def _meet(self, names: Iterable[str]) -> None:
        for name in names:
            for word in words_of(name):
                self._by_word.setdefault(word, {}).setdefault(_label(name), set()).add(name)

    def _named_by(self, words: Iterable[str]) -> set[str]:
        return {name for word in words for names in self._by_word.get(word, {}).values() for name in names}

    def _partners_of(self, name: str) -> frozenset[str]:
        """Only a step that follows a slot can make it share an object, so one walk serves until a module is added."""
        if self._partners is None:
            groups = groups_of({name: reach_of(slot.value) for name, slot in self._all_slots().items()})
            self._partners = {name: group for group in groups for name in group}
        return self._partners.get(name, frozenset())


def _label(slot: str) -> str:
    return slot.partition(":")[0]
