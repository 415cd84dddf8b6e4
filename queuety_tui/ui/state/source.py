"""A place in the state, as the viewers and the preview see it."""

from __future__ import annotations

from functools import cache, partial

from queuety import values
from queuety.values import ABSENT, format_path
from queuety_tui.common.masking import MASKING, SEARCHING
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.positions import Occurrence
from queuety_tui.session.notices import Notice
from queuety_tui.ui.state.listing import Group, Path, data_path
from queuety_tui.ui.state.pane import state_pane
from queuety_tui.ui.state.tree import Tree
from queuety_tui.ui.viewer.subject import Subject
from queuety_tui.ui.workspace import Workspace


def subject_at(tree: Tree, path: Path) -> Subject:
    title = format_path(data_path(path))
    record = tree.snapshot.record
    node = tree.node_at(path)
    when = f"after {record.name} (#{record.number})" if record.is_step else f"at {record.name} (#{record.number})"
    if node is None:
        return Subject.of(title, ABSENT, note=f"not in the state {when}")
    if node.mark == "-" or node.group is Group.EARLIER:
        was_pruned = tree.snapshot.pruned_key(str(path[0]))
        when = f"its last value, before it was {'pruned' if was_pruned else 'removed'}"
    elif node.mark == "+":
        when = f"new {when}"
    read = cache(partial(tree.value, node))
    read_old = cache(partial(tree.old_value, node)) if node.mark == "~" else None
    subject = Subject(title, read, read_old, when, tree.decoded.matcher, str(path[0]), tree.is_slow_to_read(node))
    if node.old_stored:
        subject.counted = partial(tree.decoded.note_counts, tree.change_of(node))
    return subject


class StateSource:
    """The selected row's place, at whatever frame the debugger is."""

    def __init__(self, screen: Workspace) -> None:
        self._screen = screen
        self._pane = state_pane(screen)
        self._path = self._pane.node.path

    @property
    def moment(self) -> object:
        tree = self._pane.view
        return tree.snapshot.timeline, tree.snapshot.record.number, tree.merged, MASKING.version

    @property
    def busy(self) -> bool:
        return self._screen.debugger.busy

    @property
    def is_running(self) -> bool:
        return self._screen.debugger.link.execution is not None

    @property
    def can_edit(self) -> bool:
        return self._screen.debugger.program is not None and self._pane.view.node_at(self._path) is not None

    @property
    def notice(self) -> Notice | None:
        debugger = self._screen.debugger
        if debugger.is_searching:
            return Notice(Phrase(f"{SEARCHING}…"))
        error = debugger.level.record.error
        return debugger.notices.latest or (
            Notice(Phrase("The step failed: {}", MASKING.text(str(error))[:200]), "error") if error else None
        )

    def subject(self) -> Subject:
        return subject_at(self._pane.view, self._path)

    def command(self, key: str) -> None:
        self._pane.go_to(self._path)
        self._screen.action_command(key)

    def edit(self, at: Occurrence | None) -> None:
        self._pane.edit_at = at
        self.command("e")
        self._pane.edit_at = None

    def opened(self) -> None:
        self._pane.cover()

    def closed(self) -> None:
        self._pane.uncover()

    def match_by(self, column: values.Name | None) -> None:
        self._pane.memory.decoded.match_by(str(self._path[0]), column)
