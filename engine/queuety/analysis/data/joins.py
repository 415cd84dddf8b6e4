"""What a join did to the rows. A recording does not say that there was one, so it is recognised by its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from queuety import words
from queuety.analysis.data.columns import Columns, Damage, some_of
from queuety.analysis.data.explaining import explain_rows
from queuety.comparing import row_changes, sample_of
from queuety.values import INDEX, Name

_SUFFIXES = ("_y", "_right", "_x")  # What pandas and polars add to a name that both sides have.
_MOST_REPEATED = 0.1  # A key is almost unique if no greater a share of the rows repeat it, or only one does.
_RARELY_REPEATED = 0.02
_MOST_UNMATCHED = 0.5  # A join that leaves out more of the rows is meant to pick some.

# How two keys may differ though they are meant to be the same, with the form in which they then agree.
_NEAR_MISSES: dict[str, Callable[[Any], str]] = {
    "type": lambda key: str(int(key) if type(key) is float and key.is_integer() else key),
    "spaces": lambda key: " ".join(str(key).split()),
    "case": lambda key: str(key).casefold(),
    "case and spaces": lambda key: " ".join(str(key).split()).casefold(),
    "leading zeros": lambda key: str(key).lstrip("0"),
}


class Join:
    """`new` has the rows of `main`, with the columns `brought` from the row of `lookup` that has the same key."""

    def __init__(
        self, main: Columns, lookup: Columns, new: Columns, key: Sequence[Name], lookup_key: Sequence[Name]
    ) -> None:
        self.main = main
        self.lookup = lookup
        self.new = new
        self.key = key
        self.lookup_key = lookup_key
        self.brought = {
            name: source for name, source in _brought(main, lookup, new).items() if source not in lookup_key
        }

    @cached_property
    def _in_lookup(self) -> Counter[Any]:
        return _tally(self.lookup.keys(self.lookup_key))

    @cached_property
    def _in_main(self) -> Counter[Any]:
        return _tally(self.main.keys(self.key))

    @cached_property
    def _in_new(self) -> Counter[Any]:
        return _tally(self.new.keys(self.key))

    @property
    def is_borne_out(self) -> bool:
        """Whether the key is almost unique in the lookup table, and a sample of the new rows have what it gives."""
        found = self._in_lookup
        if not self.brought or not found or found.total() - len(found) > max(1, _MOST_REPEATED * found.total()):
            return False
        name, source = next(iter(self.brought.items()))
        rows = sample_of(range(self.new.rows))
        parts = [self.new.take(each, rows) for each in self.key]
        keys = parts[0] if len(parts) == 1 else zip(*parts, strict=True)
        taken = {pair for pair in zip(keys, self.new.take(name, rows), strict=True) if pair[1] is not None}
        if not taken:  # Nothing matched, so only the names or a near miss can say that this was the key.
            return found.keys().isdisjoint(self._in_main) and (self.key == self.lookup_key or bool(self._near_miss))
        return taken <= set(zip(self.lookup.keys(self.lookup_key), self.lookup[source], strict=True))

    def multiplied(self) -> Damage | None:
        repeated = [key for key, times in self._in_lookup.items() if times > 1]
        repeated = [key for key in repeated if self._in_new[key] > self._in_main[key] > 0]
        if not repeated or self._is_one_to_many:
            return None
        extra = sum(self._in_new[key] - self._in_main[key] for key in repeated)
        column = self.lookup.label(self.lookup_key)
        examples = self.lookup.examples([*self.lookup_key], repeated)
        message = (
            f"A join added {words.plural(extra, 'row')} to the {self.main.rows:,} of {self.main.name}, because "
            f"{self.lookup.name} has more than one row where {column} is {some_of(examples, len(repeated))}. "
            f"Remove the duplicates from {self.lookup.name} first."
        )
        rows = _rows_with(self.new.keys(self.key), repeated)
        return Damage("rows-multiplied", message, self.new.table, self.new.label(self.key), examples, rows)

    def unmatched(self, *, is_expected: Callable[[Join], bool]) -> Damage | None:
        """`is_expected` says whether the program shows that it knows of the keys which the lookup table lacks."""
        missing = self.missing
        if not missing:
            return None
        lost = sum(self._in_main[key] for key in missing)
        shown_in, outcome = (self.new, "left nulls in") if self.keeps_unmatched else (self.main, "dropped")
        rows = _rows_with(shown_in.keys(self.key), missing)
        if shown_in is self.new and not self._are_null(rows):
            return None
        if not self._near_miss and (self._is_selective(lost, is_dropped=shown_in is self.main) or is_expected(self)):
            return None
        examples = self.main.examples(self.key, missing)
        message = (
            f"A join {outcome} {len(rows):,} of {words.plural(shown_in.rows, 'row')}, because {self.lookup.name} has "
            f"no row where {self.lookup.label(self.lookup_key)} is {some_of(examples, len(missing), 'or')}."
            f"{self._near_miss}"
        )
        return Damage("rows-unmatched", message, shown_in.table, self.main.label(self.key), examples, rows)

    @cached_property
    def keeps_unmatched(self) -> bool:
        """Whether the new table has other rows than an inner join would give."""
        matched = sum(times * self._in_lookup[key] for key, times in self._in_main.items())
        return self._in_new.total() != matched or not self._in_new.keys().isdisjoint(self.missing)

    @cached_property
    def missing(self) -> list[Any]:
        """The keys that the lookup table lacks, the commonest first."""
        return [key for key, _ in self._in_main.most_common() if key not in self._in_lookup]

    @cached_property
    def _near_miss(self) -> str:
        """The sentence that says how a missing key differs from one that the lookup table has, if only slightly."""
        for difference, simplified in _NEAR_MISSES.items():
            known = {_each_part(simplified, key): key for key in self._in_lookup}
            for key in self.missing:
                if (near := known.get(_each_part(simplified, key))) is not None:
                    [ours], [theirs] = (
                        self.main.examples(self.key, [key]),
                        self.lookup.examples(self.lookup_key, [near]),
                    )
                    return f" {ours} differs from its {theirs} only in {difference}."
        return ""

    @property
    def _is_one_to_many(self) -> bool:
        """Whether the repeats are each row's details, as a customer's orders are. A table's own key comes first."""
        if len(self._in_main) < self._in_main.total():
            return False
        if self.lookup_key[0] not in (INDEX, self.lookup.names[0]):
            return True
        is_rare = self._in_lookup.total() - len(self._in_lookup) <= _RARELY_REPEATED * self.lookup.rows
        return self.key[0] in (INDEX, self.main.names[0]) and not is_rare

    def _is_selective(self, lost: int, *, is_dropped: bool) -> bool:
        """Whether the join seems meant to pick some rows, to add to only some, or to find those that do not match."""
        if lost == self._in_main.total():
            return False
        if (
            lost > _MOST_UNMATCHED * self.main.rows
            or "_merge" in self.new
            or self._in_new.keys() - self._in_main.keys()
        ):
            return True
        is_one_to_one = len(self._in_main) == self._in_main.total()
        return is_one_to_one and not is_dropped and self._in_lookup.keys() <= self._in_main.keys()

    def _are_null(self, rows: Sequence[int]) -> bool:
        sample = sample_of(rows)
        return bool(rows) and all(cell is None for name in self.brought for cell in self.new.take(name, sample))


def find_join(old: Columns, other: Columns, new: Columns) -> Join | None:
    """Return the join of two tables that gave a third, if there was one. Either may be the lookup table."""
    if not _brought(old, other, new):
        return None
    for main, lookup in ((old, other), (other, old)):
        for key, lookup_key in _possible_keys(main, lookup, new):
            join = Join(main, lookup, new, key, lookup_key)
            if join.is_borne_out:
                return join
    return None


def unseen_join(old: Columns, new: Columns) -> Damage | None:
    """Return the damage of a join whose lookup table the step made itself, so that it is not in the recording."""
    brought = [name for name in new.names if name not in old]
    changes = row_changes(old.view, new.view) if brought and new.rows and old.rows != new.rows else None
    explanation = explain_rows(changes) if changes else None
    if explanation is None or explanation.column not in old:
        return None
    key = explanation.column
    keys = old.take(key, explanation.rows)
    column = old.label([key])
    examples = old.examples([key], keys)
    where = f"where {column} is {some_of(examples, len(keys))}"
    pairs = set(zip(new[key], new[brought[0]], strict=True))
    distinct = len(set(new[key]))
    if len(pairs) > distinct + (
        len(keys) if explanation.is_repeated else 0
    ):  # What was brought does not go by the key.
        return None
    if explanation.is_repeated and len(keys) <= max(1, _MOST_REPEATED * distinct) and 2 * distinct <= old.rows:
        message = f"A join added {words.plural(new.rows - old.rows, 'row')} to {old.name}, by repeating those {where}."
        return Damage("rows-multiplied", message, new.table, column, examples, _rows_with(new[key], keys))
    if not explanation.is_repeated and old.rows * _MOST_UNMATCHED < new.rows < old.rows and None not in keys:
        message = f"A join dropped {old.rows - new.rows:,} of {words.plural(old.rows, 'row')}: all those {where}."
        return Damage("rows-unmatched", message, old.table, column, examples, _rows_with(old[key], keys))
    return None


def _brought(main: Columns, lookup: Columns, new: Columns) -> dict[Name, Name]:
    """The new table's columns that can have come only from the lookup table, each with its name there."""
    brought = {name: name for name in lookup.names if name in new and name not in main}
    for name in lookup.names:
        if name in main and (suffixed := _suffixed(name, new)) and not suffixed.endswith("_x"):
            brought[suffixed] = name
    return brought


def _suffixed(name: Name, new: Columns) -> str | None:
    return next((f"{name}{suffix}" for suffix in _SUFFIXES if f"{name}{suffix}" in new), None)


def _possible_keys(main: Columns, lookup: Columns, new: Columns) -> Iterator[tuple[list[Name], list[Name]]]:
    """The columns that both have, together and then singly. Then any that resembles the lookup table's own key."""
    kept = [name for name in main.names if name in new]
    shared = [name for name in kept if name in lookup and not _suffixed(name, new)]
    if len(shared) > 1:
        yield shared, shared
    for name in shared:
        yield [name], [name]
    if main.grid.index and lookup.grid.index and new.grid.index:
        yield [INDEX], [INDEX]
    own_keys = [INDEX] if lookup.grid.index else [name for name in lookup.names[:2] if name not in shared]
    simplified = _NEAR_MISSES["case and spaces"]
    rows = sample_of(range(main.rows), 20)
    for own_key in own_keys if lookup.rows <= 10 * main.rows or lookup.rows < 10_000 else ():
        known = {simplified(cell) for cell in set(lookup[own_key])}
        for name in kept:
            if 2 * sum(simplified(cell) in known for cell in main.take(name, rows) if cell is not None) >= len(rows):
                yield [name], [own_key]


def _tally(keys: list[Any]) -> Counter[Any]:
    """How many rows have each key. A row with no key is not expected to match."""
    tally = Counter(keys)
    del tally[None]
    return tally


def _rows_with(keys: list[Any], wanted: Sequence[Any]) -> list[int]:
    chosen = set(wanted)
    return [row for row, key in enumerate(keys) if key in chosen]


def _each_part(simplified: Callable[[Any], str], key: Any) -> Any:
    return tuple(map(simplified, key)) if type(key) is tuple else simplified(key)
