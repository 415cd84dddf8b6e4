"""Libraries whose objects keep scratch data, which merely using them changes.

It is left out when such an object is stored. Otherwise a step that only predicts would count as a writer.
"""

from collections.abc import Callable
from typing import Any

from queuety.values.families.objects import ANY_OBJECT
from queuety.values.families.recipes import without_attributes
from queuety.values.registry import Family, Node, Packing, register_library

_SPARSE_FLAGS = {"_has_canonical_format", "_has_sorted_indices"}
_TREE_COUNTERS = slice(7, 11)  # Where a search tree's state counts the queries that it has answered.


class WithoutScratch(Family):
    """Packs a value as any object, with its state passed through `tidy`."""

    name = "object"

    def __init__(self, tidy: Callable[[Any], Any]) -> None:
        self._tidy = tidy

    def pack(self, value: Any, packing: Packing) -> Node:
        return dict(ANY_OBJECT.pack_any(value, packing, self._tidy))


def _without_counters(state: Any) -> Any:
    items = list(state)
    if all(type(counter) is int for counter in items[_TREE_COUNTERS]):
        items[_TREE_COUNTERS] = [0, 0, 0, 0]
    return tuple(items)


PANDAS_OBJECTS = WithoutScratch(lambda state: without_attributes(state, {"_cache"}))
_VECTORIZERS = WithoutScratch(lambda state: without_attributes(state, {"_stop_words_id"}))
_SEARCH_TREES = WithoutScratch(_without_counters)


def _find_in_scikit_learn(kind: type) -> Family | None:
    if kind.__name__.startswith(("KDTree", "BallTree")):
        return _SEARCH_TREES
    return _VECTORIZERS if kind.__name__.endswith("Vectorizer") else None


class _SparseMatrices(Family):
    """Looking at a sparse matrix can sort it, add up its duplicates and note that it has done so."""

    name = "object"

    def pack(self, value: Any, packing: Packing) -> Node | None:
        if not packing.compares:
            return None
        settled = value.copy()
        settled.sum_duplicates()
        return dict(ANY_OBJECT.pack_any(settled, packing, lambda state: without_attributes(state, _SPARSE_FLAGS)))


_SPARSE_MATRICES = _SparseMatrices()

register_library("scipy", lambda kind: _SPARSE_MATRICES if hasattr(kind, "sum_duplicates") else None)
register_library("sklearn", _find_in_scikit_learn)
