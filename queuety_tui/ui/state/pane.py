"""The State pane. Folds, selection and scroll are remembered by path."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType

from queuety.recording import Snapshot
from queuety_tui.common.masking import Masking
from queuety_tui.common.positions import Occurrence
from queuety_tui.ui.state.listing import Group, Node, Path
from queuety_tui.ui.state.tree import Tree, TreeMemory
from queuety_tui.ui.state.view import TreeRows
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.row_list import RowList

REST_SECONDS = 0.25  # Slow work that nobody asked for waits until the user has stayed this long at a frame.


class StateTree(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "fold", "Fold or unfold", key_display="Space"),
        Binding("right,l", "inwards", "Unfold, or move inside", key_display="→ l"),
        Binding("left,h", "outwards", "Fold, or move out", key_display="← h"),
        Binding("1", "depth(1)", "Fold the state to that depth", key_display="1-9"),
        *(Binding(str(depth), f"depth({depth})") for depth in range(2, 10)),
        Binding("0", "depth(0)", "Unfold only what each step changes, as at the start"),
    ]

    def __init__(self, masking: Masking, *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.chosen: Path | None = None  # Until the user chooses a row, the selection follows each output.
        self.shows_retention = True  # A lesson's question hides how long each key has left.
        self.shows_pruning = True  # Whether the engine's own keys show, and why a key is safe.
        self.edit_at: Occurrence | None = None  # A viewer's match, while that viewer hands over to the editor.
        self.memory = TreeMemory(masking)
        self._view: Tree | None = None
        self._comparing = Background(self, self._show_progress, lambda error: None)  # A viewer tells of damage.
        self._compared_tree: Tree | None = None
        self._is_covered = False
        self.followers: list[Callable[[], None]] = []  # Each is called when the selected row may have changed.

    @property
    def view(self) -> Tree:
        assert self._view is not None
        return self._view

    @property
    def node(self) -> Node:
        """The selected row."""
        return self.view.row(self.selected)

    @property
    def path(self) -> Path:
        """What the user is looking at, which at this frame may be folded away or absent."""
        return self.chosen or self.node.path

    def display_state(self, snapshot: Snapshot, *, merged: bool = False) -> None:
        old = self._view
        top_path = old.row(self.top).path if old is not None and 0 < self.top < len(old) else None
        was_visible = self.top <= self.selected < self.top + self.size.height
        tree = Tree(snapshot, self.memory, merged=merged, room=self.size, shows_pruning=self.shows_pruning)
        record = snapshot.record
        path = self.chosen or next(((key,) for key in (*record.added[:1], *record.changed[:1])), None)
        self.show(
            TreeRows(tree, shows_retention=self.shows_retention),
            *(tree.find(each) if each else None for each in (path, top_path)),
        )
        self._view = tree
        if was_visible or self.chosen is None:
            self.select(self.selected)
        self._tell_followers()

    @property
    def is_comparing(self) -> bool:
        """Whether the changes in a large value are being counted."""
        return bool(self._comparing.progress)

    def rebuild(self) -> None:
        if self._view is not None:
            self.display_state(self._view.snapshot, merged=self._view.merged)

    def cover(self) -> None:
        """While a viewer covers the pane, nothing is worked out for it."""
        self._is_covered = True
        self._comparing.stop()

    def uncover(self) -> None:
        self._is_covered = False
        self.rebuild()

    def on_resize(self) -> None:
        self.rebuild()

    def on_unmount(self) -> None:
        self._comparing.stop()

    def go_to(self, path: Path) -> None:
        """Select a path, unfolding whatever holds it."""
        self.view.reveal(path)
        self.chosen = path
        self.rebuild()
        self.select(self.selected)

    def moved(self) -> None:
        self.chosen = self.node.path
        super().moved()
        self._tell_followers()

    def clicked(self, times: int) -> None:
        if self.node.path in self.view.auto_unfolded_paths:
            self.action_inwards()
        elif self.node.foldable:
            self.action_fold()
        elif times > 1:
            self.action_choose()

    def action_fold(self) -> None:
        node = self.node
        path = node.path if node.foldable else node.path[:-1]
        if path[1:] and path[-1] in (Group.UNCHANGED, Group.MORE):
            self._fold(path[:-1], unfolded=True)
        elif path:
            self._fold(path, unfolded=not self.view.is_open(path))

    def action_inwards(self) -> None:
        """A value that unfolded by itself unfolds in full first."""
        node = self.node
        if node.path in self.view.auto_unfolded_paths:
            self._fold(node.path, unfolded=True)
        elif node.foldable and self.view.is_open(node.path):
            self.action_move(1)
        elif node.foldable:
            self.action_fold()

    def action_outwards(self) -> None:
        node = self.node
        parent = node.path[:-1] or ((node.group,) if node.group else ())
        if node.foldable and self.view.is_open(node.path):
            self._fold(node.path, unfolded=False)
        elif parent:
            self.action_move((self.view.find(parent) or 0) - self.selected)

    def action_depth(self, depth: int) -> None:
        self.view.folds.to_depth(depth)
        self.rebuild()

    def _fold(self, path: Path, *, unfolded: bool) -> None:
        self.view.reveal(path)
        self.view.folds.set(path, unfolded=unfolded)
        self.chosen = path
        self.rebuild()
        self.moved()

    def _tell_followers(self) -> None:
        if self._is_covered:
            return
        self._compare_large_values()
        for follower in self.followers:
            follower()

    def _compare_large_values(self) -> None:
        """Count the changes that are too slow to count while drawing, and then draw again."""
        tree = self.view
        if tree is self._compared_tree:
            return
        self._compared_tree = tree
        self._comparing.stop()
        if nodes := tree.uncounted(self.size.height):
            changes = [tree.change_of(node) for node in nodes]
            self._comparing.run(
                "Comparing",
                lambda: [tree.decoded.count_changes(change) for change in changes],
                lambda _: self.rebuild(),
                after=REST_SECONDS,
            )

    def _show_progress(self) -> None:
        if isinstance(self.rows, TreeRows):
            self.rows.progress = self._comparing.progress
            self.refresh()
