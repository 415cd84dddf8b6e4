"""How each kind of step is put into words. A kind that is not listed here reads as a plain step."""

import json

from queuety import words
from queuety.records import FrameRecord, StepSpec
from queuety_tui.common.phrases import Action, Phrase


class KindView:
    """The view of a plain step, and the defaults for the others."""

    hint = ""  # Stands beside a step that has not run yet.
    part_nouns = ("branch", "branches")
    child_nouns = ("step", "steps")

    def describe(self, step: StepSpec) -> Phrase:
        """What the step will do, where its kind says more than its name."""
        return Phrase()

    def what_it_did(self, record: FrameRecord) -> str | None:
        """The end of a sentence about a frame, if the keys that it wrote do not tell the story."""
        return None

    def mark(self, record: FrameRecord) -> tuple[str, str] | None:
        """A short text and its style, for the frame's row."""
        return None


class _Parallel(KindView):
    hint = "parallel"

    def describe(self, step: StepSpec) -> Phrase:
        return Phrase("It runs {} together.", words.listing(step.options["branches"]))


class _ForEach(KindView):
    hint = "each"
    part_nouns = ("item", "items")

    def describe(self, step: StepSpec) -> Phrase:
        options = step.options
        where = Phrase(", on a {}", options["executor"]) if "executor" in options else ""
        return Phrase("It makes {} from each item of {}{}.", options["result_key"], options["items_key"], where)


class _Repeat(KindView):
    hint = "↻"

    def describe(self, step: StepSpec) -> Phrase:
        options = step.options
        condition = "its condition holds"
        if options["condition"] is not None:
            condition = f"{options['condition']} is {json.dumps(options['expected'], ensure_ascii=False)[:60]}"
        return Phrase(
            "It goes back to {} {} {}.", options["target"], "until" if options["until"] else "while", condition
        )

    def what_it_did(self, record: FrameRecord) -> str:
        return "left its loop" if record.details.jump is None else "went round again"


class _Delay(KindView):
    hint = "delay"

    def describe(self, step: StepSpec) -> Phrase:
        return Phrase("It waits {}.", words.duration(step.options["seconds"]))

    def what_it_did(self, record: FrameRecord) -> str:
        return "waited"

    def mark(self, record: FrameRecord) -> tuple[str, str] | None:
        return ("skipped", "dim") if record.details.skipped else None


class _Signal(KindView):
    hint = "signal"

    def describe(self, step: StepSpec) -> Phrase:
        return Phrase("It waits for the signal {}.", step.signal)


class _Child(KindView):
    hint = "child"

    def describe(self, step: StepSpec) -> Phrase:
        assert step.child
        return Phrase("It runs the workflow {}, which {} steps into.", step.child.name, Action.STEP_INTO)

    def mark(self, record: FrameRecord) -> tuple[str, str]:
        return "↳", "accent"


class _Statement(KindView):
    part_nouns = ("call", "calls")
    child_nouns = ("line inside", "lines inside")


_PLAIN = KindView()
_VIEWS = {
    "parallel": _Parallel(),
    "for_each": _ForEach(),
    "repeat": _Repeat(),
    "delay": _Delay(),
    "signal": _Signal(),
    "workflow": _Child(),
    "statement": _Statement(),
}


def describe_step(step: StepSpec) -> Phrase:
    """What a step will do, and the options that it was given."""
    options = step.options
    said = [view_of(step.kind).describe(step)]
    if "attempts" in options:
        said.append(Phrase("It gets {}.", words.plural(options["attempts"], "attempt")))
    if "timeout" in options:
        said.append(Phrase("Its timeout is {}.", words.duration(options["timeout"])))
    if "undo" in options:
        said.append(Phrase("On cancelling, {} undoes it.", options["undo"]))
    if "undo_item" in options:
        said.append(Phrase("On cancelling, {} undoes each finished item.", options["undo_item"]))
    return Phrase.join(said)


def view_of(kind: str) -> KindView:
    return _VIEWS.get(kind, _PLAIN)
