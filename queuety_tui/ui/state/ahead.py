"""What is done in the background while the user rests at a frame, since it is too slow to do while drawing."""

from __future__ import annotations

import gc
from collections.abc import Callable
from functools import partial

from textual.timer import Timer
from textual.widget import Widget

from queuety.values import Value
from queuety_tui.ui.state.listing import Node
from queuety_tui.ui.state.tree import Tree, is_small, is_worth_reading
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.widgets.background import Background

REST_SECONDS = 0.25


class WorkAhead:
    """It counts the changes in large values, and gets the selected table's first paint ready."""

    def __init__(self, pane: Widget, progressed: Callable[[], object], counted: Callable[[], object]) -> None:
        self._pane = pane
        self._counted = counted
        self._background = Background(pane, progressed, lambda error: None)  # Opening the value tells of damage.
        self._rest: Timer | None = None
        self._counting: Tree | None = None
        self._was_read: Value | None = None

    @property
    def progress(self) -> str:
        return self._background.progress if self._counting else ""

    def plan(self, tree: Tree, selected: Node) -> None:
        if tree is self._counting:
            return
        self.stop()
        if nodes := tree.uncounted(self._pane.size.height):
            self._counting = tree
            self._rest = self._pane.set_timer(REST_SECONDS, partial(self._count, tree, nodes))
        elif selected.stored != self._was_read and _may_be_table(selected) and not tree.folds.is_open(selected.path):
            self._rest = self._pane.set_timer(REST_SECONDS, partial(self._read, tree, selected))

    def stop(self) -> None:
        if self._rest:
            self._rest.stop()
        self._background.stop()
        self._counting = None

    def _count(self, tree: Tree, nodes: list[Node]) -> None:
        count = partial(tree.memory.count, tree.snapshot.timeline.recording)
        self._background.run("Comparing", lambda: list(map(count, nodes)), lambda _: self._counted())

    def _read(self, tree: Tree, node: Node) -> None:
        def read() -> None:
            from queuety_tui.ui.viewer.opening import read_ahead

            if tree.first_rows(node) is None and is_worth_reading(stored):
                read_ahead(Subject("", partial(tree.value, node), matcher=tree.memory.matcher))
            gc.collect(1)  # The imports bring a collection near, which would otherwise fall in the first paint.

        assert node.stored
        stored = self._was_read = node.stored
        self._background.run("Reading", read, lambda _: None)


def _may_be_table(node: Node) -> bool:
    stored = node.stored
    if stored is None:
        return False
    return stored.binary_size > 0 or (stored.text.startswith("[") and not is_small(node))
