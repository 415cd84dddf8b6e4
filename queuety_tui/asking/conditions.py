"""Breakpoint conditions. The worker checks them on live frames, and the debugger on recorded ones."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from queuety import QueuetyError
from queuety.values import Value
from queuety_tui.asking.evaluator import Cancelled, Evaluator
from queuety_tui.asking.expression import parse
from queuety_tui.asking.messages import Reply
from queuety_tui.asking.source import Source
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.common.wording import did_you_mean


class Conditions:
    """The conditions of one command. With `is_live`, steps run between the checks, and may change the globals."""

    def __init__(self, texts: Iterable[str], *, is_live: bool) -> None:
        self._texts = list(texts)
        self.names: set[str] = set()
        for text in self._texts:
            with suppress(QueuetyError):  # `hit` reports bad syntax.
                self.names |= parse(text).free
        self._is_live = is_live
        self._latest: dict[str, tuple[list[Value | None] | None, Reply]] = {}
        self._unknown: dict[str, str] = {}  # Each name that was undefined at some frame, with its condition.
        self._keys: dict[int, Collection[str]] = {}  # Those of each branch that has been looked at.

    def __bool__(self) -> bool:
        return bool(self._texts)

    def hit(self, evaluator: Evaluator, source: Source, cancelled: Cancelled = lambda: False) -> Phrase | None:
        """Return the reason to stop at this frame, or None if there is none."""
        timeline = source.snapshot.timeline
        self._keys[timeline.branch] = timeline.rank
        for text in self._texts:
            reply = self._check(text, evaluator, source, cancelled)
            self._unknown.update(dict.fromkeys(reply.unknown, text))
            if reply.problem:
                problem = reply.problem if reply.problem.endswith((".", "?")) else f"{reply.problem}."
                verb = "raised" if reply.has_raised else "failed."
                return _about_condition(text, f"{verb} {problem}")
            if reply.holds:
                return Phrase("Stopped when {}.", text)
        return None

    def doubt(self, other_keys: Collection[str] = ()) -> Phrase:
        """Return a warning if a condition uses a name that no frame so far has defined. It is empty otherwise."""
        keys = {key for of_branch in (*self._keys.values(), other_keys) for key in of_branch}
        for name, text in self._unknown.items():
            if name not in keys:
                hint = did_you_mean(name, keys)
                return _about_condition(text, f"needs {name!r}, and nothing has had that name.{hint}")
        return Phrase()

    def _check(self, text: str, evaluator: Evaluator, source: Source, cancelled: Cancelled) -> Reply:
        try:
            inputs = source.inputs(parse(text))
        except QueuetyError as error:
            return Reply(problem=str(error))
        earlier_inputs, reply = self._latest.get(text, (None, Reply()))
        if self._is_live or inputs is None or inputs != earlier_inputs:
            reply = evaluator.evaluate(text, "truth", source, cancelled)
            self._latest[text] = (inputs, reply)
        if self._is_live and reply.uses_script:
            evaluator.refresh()
        return reply


def _about_condition(text: str, trouble: str) -> Phrase:
    return Phrase("{} To change it, choose {}.", f"The condition {text} {trouble}", Action.BREAKPOINTS)
