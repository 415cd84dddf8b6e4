"""Setting, listing and switching off breakpoints."""

from __future__ import annotations

from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message

from queuety import QueuetyError, words
from queuety.values import ENGINE_KEYS
from queuety_tui.asking.expression import Expression
from queuety_tui.common.phrases import Action, Phrase, Refusal
from queuety_tui.common.text import key_name, printable
from queuety_tui.common.wording import did_you_mean
from queuety_tui.launch.breakpoints import Breakpoint, When
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.dialogs.dialog import Answer, Menu, Prompt
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.rows import spread
from queuety_tui.ui.workspace import Workspace

_WATCHES: dict[When, str] = {
    "written": "a {} writes it, even the same value",
    "changed": "it is added, or gets another value",
    "read": "a {} reads it",
    "pruned": "it leaves the window",
}


def on_step(screen: Workspace) -> None:
    name = screen.steps.view.break_target(screen.steps.row)
    if name is None:
        raise Refusal(
            "No {} comes after this. Select one on the left, which `Tab` reaches.", screen.debugger.nouns.step
        )
    _toggle(screen, Breakpoint("step", name))


def on_key(screen: Workspace) -> None:
    key = screen.state.node.path[0]
    if not isinstance(key, str) or key in ENGINE_KEYS:
        raise Refusal(
            "Select a {} first. For one that is not written yet, choose {}, then `w`.",
            screen.debugger.nouns.key,
            Action.BREAKPOINTS,
        )
    _choose_watch(screen, key)


def show(screen: Workspace) -> None:
    screen.app.push_screen(_Breakpoints(screen))


class _Breakpoints(Menu[Breakpoint]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space,enter", "switch", priority=True),
        Binding("delete,backspace", "delete"),
        Binding("!", "add_condition"),
        Binding("w", "add_key"),
    ]

    def __init__(self, screen: Workspace) -> None:
        self._under = screen
        self._nouns = screen.debugger.nouns
        self._steps = {path[-1] for path, _ in screen.debugger.root.spec.walk()}
        super().__init__("Breakpoints", [], self._row, [])
        self.update()

    def update(self) -> None:
        points = self._under.debugger.breakpoints.points
        self.offer(points)
        self.list.display = bool(points)
        intro = Phrase("`c` and `C` stop at these, and wherever something goes wrong.")
        empty = Phrase(
            "There are none. On the main screen, `b` breaks before a {}, and `w` watches the selected {}.",
            self._nouns.step,
            self._nouns.key,
        )
        self.intro.show(lambda page: page.say(intro if points else empty, "\n", style="dim"))
        hints = [Hint("space", "On/off", "Space"), Hint("delete", "Delete", "Del")] if points else []
        self.keys.offer(
            [
                *hints,
                Hint("!", "Condition" if points else "Add a condition"),
                Hint("w", f"Watch a {self._nouns.key}"),
                Hint("escape", "Close", "Esc"),
            ]
        )
        if points:
            self.list.focus()

    def on_row_list_chosen(self, event: Message) -> None:  # type: ignore[override]
        event.prevent_default()
        self.action_switch()

    def action_switch(self) -> None:
        if self.items:
            point = self.items[self.list.selected]
            self._set(point._replace(enabled=not point.enabled))

    def action_delete(self) -> None:
        if self.items:
            self._set(self.items[self.list.selected], wanted=False)

    def action_add_condition(self) -> None:
        keys = _keys(self._under.debugger)

        def read(text: str) -> Answer[Breakpoint]:
            unknown = [key for key in Expression(text).likely_keys if key not in keys]
            doubt = self._doubt(unknown, keys, f"so it must be a global or a later {self._nouns.key}")
            return Answer(Breakpoint("condition", text.strip()), doubt or "It is valid Python.")

        def answered(answer: Answer[Breakpoint] | None) -> None:
            if answer:
                self._set(answer.value)

        intro = f"A Python expression, which can use any {self._nouns.key} by its name: len(rows) > 100"
        self.app.push_screen(Prompt("Break when", intro, read, "Add"), answered)

    def action_add_key(self) -> None:
        keys = _keys(self._under.debugger)

        def read(text: str) -> Answer[str]:
            if not text or text in ENGINE_KEYS:
                raise QueuetyError(f"Type the name of one of your {self._nouns.key}s.")
            return Answer(text, "" if text in keys else self._doubt([text], keys, "and nothing stops until one is"))

        def answered(answer: Answer[str] | None) -> None:
            if answer:
                self.finish(None)
                _choose_watch(self._under, answer.value)

        self.app.push_screen(
            Prompt(f"Watch a {self._nouns.key}", "Its name. It need not be written yet.", read, "Next"), answered
        )

    def _set(self, point: Breakpoint, *, wanted: bool = True) -> None:
        with self._under.acting() as debugger:
            _set(debugger, point, wanted=wanted)
        self.update()

    def _doubt(self, unknown: list[str], keys: set[str], rest: str) -> str:
        if not unknown:
            return ""
        said = f"No {self._nouns.key} has been named {words.listing(unknown, 3)} so far, {rest}."
        return said + did_you_mean(unknown[0], keys)

    def _row(self, point: Breakpoint, width: int) -> Text:
        mark = ("● ", "error") if point.enabled else ("○ ", "dim")
        is_lost = (
            point.when == "step" and point.target not in self._steps and not self._under.debugger.navigation.is_script
        )
        remark = "" if point.enabled else "off"
        if is_lost:
            remark = "no such step"
        left = Text.assemble(mark, (printable(str(point)), "" if point.enabled else "dim"))
        return spread(left, Text(remark, "warning" if is_lost else "dim"), width)


def _choose_watch(screen: Workspace, key: str) -> None:
    def draw(when: When, width: int) -> Text:
        mark = ("● ", "error") if Breakpoint(when, key) in screen.debugger.breakpoints.points else "  "
        return Text.assemble(mark, (f"{when:<9}", "key"), (_WATCHES[when].format(screen.debugger.nouns.step), "dim"))

    def chosen(when: When | None) -> None:
        if when:
            with screen.acting():
                _toggle(screen, Breakpoint(when, key))

    hints = [Hint("enter", "Set or clear", "Enter")]
    watches = [when for when in _WATCHES if when != "pruned" or not screen.debugger.navigation.is_script]
    screen.app.push_screen(Menu(f"Break when {key_name(key)[:40]} is", watches, draw, hints), chosen)


def _toggle(screen: Workspace, point: Breakpoint) -> None:
    debugger = screen.debugger
    wanted = point not in debugger.breakpoints.points
    debugger.notices.say(
        Phrase("`c` and `C` stop {}. {} lists them all.", point, Action.BREAKPOINTS)
        if wanted
        else f"Cleared the breakpoint {point}."
    )
    _set(debugger, point, wanted=wanted)


def _set(debugger: Debugger, point: Breakpoint, *, wanted: bool) -> None:
    if debugger.link.execution and debugger.link.execution.command.goal == "continue":
        debugger.notices.say(
            Phrase("The steps under way go by the earlier breakpoints. `p` pauses, and `c` then uses these."), "warning"
        )
    debugger.breakpoints.set(point, wanted=wanted)


def _keys(debugger: Debugger) -> set[str]:
    """Every key so far, in the run and in the sub-workflows that are open."""
    for level in debugger.navigation.levels:
        level.timeline.index_to(level.last + 1)
    return {key for level in debugger.navigation.levels for key in level.timeline.order}
