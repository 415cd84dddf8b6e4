"""What is asked before going on with changed code: the plan, a restart, and what becomes of finished work."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.message import Message

from queuety import words
from queuety.runtime import Rerun, effects_in_words
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.text import key_name, printable
from queuety_tui.session.notices import FinishedWorkChanged, PlanNeeded, RerunPlanned, RestartNeeded
from queuety_tui.session.rerun_plan import PlannedStep
from queuety_tui.ui.dialogs.dialog import Menu
from queuety_tui.ui.widgets.line import Hint
from queuety_tui.ui.widgets.rows import Page, fit
from queuety_tui.ui.workspace import Workspace

_WIDEST_NAME = 28
_STATEMENT_AND_REASON = 48  # The cells that the two share in a row.
_INTRO = (
    "These steps have already run. A reused step writes its recorded output and runs nothing. "
    "An unaffected step may still depend on a service."
)
_HINTS = [Hint("enter", "Go", "Enter"), Hint("space", "Run/reuse", "Space"), Hint("A", "Reuse all unaffected")]

_LOST = "what the script holds in memory: connections and their uncommitted work, temporary folders and loaded models"

_CHOICES = {
    True: "Keep what has finished, and run the rest with today's code",
    False: "Run all of the step again, on a new branch",
}


class PlanScreen(Menu[PlannedStep]):
    """It changes the steps that it is given, and closes with one of them if the user goes ahead.

    With a `rerun`, the worker has settled what runs, and the user only agrees or not.
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go", priority=True),
        Binding("space", "switch", priority=True),
        Binding("A", "reuse_unaffected"),
    ]

    def __init__(self, plan: Sequence[PlannedStep], rerun: Rerun | None = None, noun: str = "step") -> None:
        self._rerun = rerun
        self._noun = noun
        widest = _WIDEST_NAME
        if rerun:
            widest = max(widest, _STATEMENT_AND_REASON - max((len(step.cause) for step in plan), default=0))
        self._name_width = min(widest, max((Text(_name(step)).cell_len for step in plan), default=0))
        title = "Plan: run again?" if rerun else "Plan: run or reuse?"
        super().__init__(title, plan, self._row, _HINTS[:1] if rerun else _HINTS)
        self._update()

    def action_go(self) -> None:
        self.finish(self.items[0] if self.items else PlannedStep(()))

    def on_row_list_chosen(self, event: Message) -> None:  # type: ignore[override]
        """A click switches a step, and must not set the run going."""
        event.prevent_default()
        self.action_switch()

    def action_switch(self) -> None:
        if not self._rerun:
            step = self.items[self.list.selected]
            step.reuse = not step.reuse
            self._update()

    def action_reuse_unaffected(self) -> None:
        for step in () if self._rerun else self.items:
            step.reuse = step.reuse or not step.is_affected
        self._update()

    def _update(self) -> None:
        running = [step for step in self.items if not step.reuse and not step.is_cached]
        took = words.duration(sum(step.duration for step in running))
        rerun = self._rerun
        how_many = words.plural(len(running), self._noun) if rerun else f"{len(running):,} of {len(self.items):,}"
        total = f"{how_many} will run again, which last took {took}."
        effects = rerun.effects if rerun else [effect for step in running for effect in step.effects]

        def write(page: Page) -> None:
            if rerun:
                page.say(printable(" ".join(rerun.explain()) or f"The run goes on from {rerun.place}."), "\n")
            else:
                page.say(_INTRO, "\n", style="dim")
            for sentence in effects_in_words(effects):
                page.say(printable(sentence), "\n", style="warning")
            if self.items:
                page.say(total if running else "Nothing will run again.", "\n")

        self.intro.show(write)
        self.offer(self.items)

    def _row(self, step: PlannedStep, width: int) -> Text:
        choice = Text("○ reuse", "accent") if step.reuse else Text("● run  ", "key")
        if step.is_cached:
            choice = Text("○ cache", "accent")
        name = fit(Text(_name(step)), self._name_width)
        reach = Text(printable(step.cause), "changed") if self._rerun else _reach(step)
        return Text.assemble(choice, "  ", name, (f"  {words.duration(step.duration):>10}  ", "dim"), reach)


def _name(step: PlannedStep) -> str:
    name = printable(" › ".join(step.path))
    return f"{name} ×{step.passes:,}" if step.passes > 1 else name


def _reach(step: PlannedStep) -> Text:
    if step.code_changed:
        return Text("its code changed", "changed")
    if step.cause:
        may_be_cached = step.caches and step.cause.startswith("affected")
        return Text(printable(step.cause) + " (may be cached)" * may_be_cached, "changed")
    if step.through is not None:
        if step.caches:
            return Text(f"affected: reads {key_name(step.through)} (may be cached)", "changed")
        return Text(f"affected: reads {key_name(step.through)}", "changed")
    if step.waits:
        return Text("affected: a signal may differ now", "changed")
    return Text("affected: it was stale", "changed") if step.was_stale else Text("unaffected", "good")


def ask_for_plan(screen: Workspace, plan: PlanNeeded | RerunPlanned) -> None:
    def chosen(answer: PlannedStep | None) -> None:
        if answer:
            with screen.acting() as debugger:
                if isinstance(plan, RerunPlanned):
                    debugger.accept_rerun(plan)
                else:
                    debugger.accept_plan(plan)

    def as_shown(step: PlannedStep) -> PlannedStep:
        """A statement's name is its recorded text, which may hold a secret, and may not be what runs now."""
        cause = step.cause or ("with today's code" if step.path[0] in screen.debugger.changed_steps else "")
        return replace(step, path=tuple(map(screen.debugger.masking.text, step.path)), cause=cause)

    if isinstance(plan, RerunPlanned):
        steps = list(map(as_shown, plan.steps))
        screen.app.push_screen(PlanScreen(steps, plan.rerun, screen.debugger.nouns.step), chosen)
    else:
        screen.app.push_screen(PlanScreen(plan.steps), chosen)


def restart(screen: Workspace) -> None:
    debugger = screen.debugger
    program = debugger.link.require_program()
    debugger.link.require_idle()
    program.check_can_restart()
    program.check_saved_files()
    if program.has_run_steps:
        ask_to_restart(screen, RestartNeeded(program.restart_reason() or ""))
    else:
        debugger.restart(RestartNeeded(""), from_start=False)


def ask_to_restart(screen: Workspace, needed: RestartNeeded) -> None:
    program = screen.debugger.link.require_program()
    loss = "A restart cannot bring back {}." if program.exited else "A restart loses {}."
    again = "The top level runs again."
    if program.earlier:
        again = "The top level runs again, and its earlier dispatches give their recorded results."
    elif program.launch.may_pass_over_dispatches:
        again = (
            "The top level runs again, and so does every step of the dispatches before this one, side effects "
            "included, because --dispatch does not record them."
        )
    intro = Phrase.join([needed.reason, Phrase(loss, _LOST), again, "The recording is kept."])

    def chosen(from_start: bool | None) -> None:
        if from_start is not None:
            with screen.acting() as debugger:
                debugger.restart(needed, from_start=from_start)

    payload = "" if program.launch.is_script else " with the script's new payload"
    choices = {
        False: f"Restart, and go on from here with the recorded {screen.debugger.nouns.state}",
        True: f"Restart, and run from the start{payload}",
    }
    title = f"Restart {program.launch.title}?"
    hints = [Hint("enter", "Restart", "Enter"), Hint("down", "Choose", "↑↓")]
    menu = Menu(title, list(choices), lambda row, width: Text(choices[row]), hints, intro=intro, escape="Not now")
    screen.app.push_screen(menu, chosen)


def ask_about_finished_work(screen: Workspace, held: FinishedWorkChanged) -> None:
    def chosen(keep: bool | None) -> None:
        if keep is not None:
            with screen.acting() as debugger:
                debugger.settle_finished_work(held.command, keep=keep)

    choices = [keep for keep in _CHOICES if held.stopped.can_keep or not keep]
    intro = Phrase.of(held.stopped.message)
    title = "Keep the finished work?"
    hints = [Hint("enter", "Go", "Enter"), Hint("down", "Choose", "↑↓")]
    menu = Menu(title, choices, lambda keep, width: Text(_CHOICES[keep]), hints, intro=intro, escape="Not now")
    screen.app.push_screen(menu, chosen)
