"""The Step tab: what the selected step did, or is doing, or will do, and which key to press next."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text

from queuety import words
from queuety.records import Cancelled, Failure, FrameRecord, PartEnded, Reads, Undo
from queuety_tui.common.changes import table_changes
from queuety_tui.common.kind_views import describe_step, view_of
from queuety_tui.common.masking import Masking
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.common.text import key_name, output_lines, printable, printable_lines
from queuety_tui.common.wording import location, other_result, remark, step_name
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.steps.view import Row, StepRows, countdown, unfolds
from queuety_tui.ui.widgets.rows import Page, hard_wrap, phrase_text

_MOST_LISTED = 200

_KEYS_NAMED = 6
_LINES_SHOWN = 4


def explain_undos(page: Page, masking: Masking, undos: Sequence[Undo]) -> None:
    """A line for each, in the order that they ran. Those that need a look are never left out."""
    listed = [undo for place, undo in enumerate(undos) if place < _MOST_LISTED or not undo.has_worked]
    for undo in listed:
        name = (printable(undo.name), "key")
        if undo.not_undone:
            page.say(("✗ ", "error"), printable(undo.left_as_it_is))
        elif undo.error:
            where = f"  {location(undo.error.file, undo.error.line)}" if undo.error.file else ""
            error = printable(masking.text(str(undo.error)))[:300]
            page.say(("✗ ", "error"), name, " was not undone: ", (error, "error"), (printable(where), "dim"))
        elif not undo.has_ended:
            page.say(("? ", "warning"), name, " may not be undone: its handler began, and was not seen to end.")
        else:
            result = Text.assemble(": ", (printable(masking.text(undo.result))[:300], "value")) if undo.result else "."
            page.say(("↶ ", "accent"), name, " was undone", result)
        if undo.printed:
            lines = hard_wrap(output_lines(masking.text(undo.printed)), page.width - 2)
            page.lines([f"│ {line}" for line in lines], "dim")
    if len(listed) < len(undos):
        page.say(f"{len(undos) - len(listed):,} more were undone.", style="dim")


def explain_step(page: Page, debugger: Debugger, rows: StepRows, row: Row) -> None:
    level = debugger.level
    at_cursor = row == Row("frame", level.cursor)
    is_next = row == Row("upcoming", level.last + 1, level.upcoming.index or 0)
    if (is_next or (at_cursor and level.at_end)) and debugger.navigation.is_live(level) and explain_now(page, debugger):
        return
    step = rows.step(row)
    if row.what == "frame":
        record = level.timeline[row.number]
        explain_undos(page, debugger.masking, rows.undos.get((record.branch, record.number), ()))
        _explain_frame(page, debugger, record, at_cursor=at_cursor)
    elif row.what == "attempt":
        attempt = rows.contents(row.number).attempts[row.index]
        page.say(
            f"Attempt {row.index + 1} {'failed' if attempt.error else 'worked'} in {words.duration(attempt.duration)}."
        )
        if attempt.error:
            explain_failure(page, debugger.masking, attempt.error)
    elif row.what == "part":
        contents = rows.contents(row.number)
        if part := contents.parts.get(row.index):
            _explain_part(page, debugger, part)
        else:
            page.say((printable(contents.label(row.index)), "key"), " has not ended.")
    elif step and row.what == "skipped":
        jumper = level.timeline[row.number]
        page.say(
            _name(step.name), printable(f" was skipped: {jumper.name} (#{jumper.number}) jumped to {jumper.next}.")
        )
        if debugger.shows_pruning:
            page.say("A skipped step does not count towards the window.", style="dim")
    elif step:
        page.say(_name(step.name), " has not run yet. ", describe_step(step))
        page.say(
            Phrase("`s` runs it.") if is_next else Phrase("`t` runs up to it, and `b` sets a breakpoint before it."),
            style="dim",
        )


def explain_failure(page: Page, masking: Masking, error: Failure) -> None:
    for line in printable_lines(masking.text(str(error))[:2000]):
        page.say(line, style="error")
    if error.file:
        page.say(
            (printable(location(error.file, error.line)), "dim"), "  ", printable(masking.text(error.source))[:500]
        )
    if error.traceback:
        page.lines(hard_wrap(printable_lines(_shortened(masking.text(error.traceback))), page.width), "dim")


def _shortened(traceback: str) -> str:
    """Make the paths that are under the working folder relative to it."""
    with suppress(OSError):
        return traceback.replace(f'File "{os.getcwd()}{os.sep}', 'File "')
    return traceback


def explain_now(page: Page, debugger: Debugger) -> bool:
    """Describe what is going on after the latest step, and return whether that completes the page."""
    level = debugger.level
    execution = debugger.link.execution
    step = level.upcoming.step
    if execution and execution.command.goal == "finish":
        page.say(Phrase("The rest of the script is running. `Ctrl-C` interrupts it."), style="running")
    elif execution and execution.command.goal == "cancel":
        page.say(Phrase("The run is being cancelled. `Ctrl-C` interrupts that."), style="running")
        show_printed(page, debugger.masking, debugger.link.live_output(), is_live=True)
    elif execution and step and execution.sleep:
        what = "waits" if execution.sleep[1] == "delay" else "failed, and is tried again in"
        page.say(
            _name(step.name),
            f" {what} ",
            (countdown(execution.sleep[0]), "warning"),
            Phrase(". {} skips it.", Action.SKIP_WAIT),
        )
        for attempt in level.upcoming.failed_attempts[-1:]:
            page.say(printable(debugger.masking.text(str(attempt.error)))[:300], style="error")
    elif execution and step and (execution.seconds > 0.3 or not debugger.playback.playing):
        inside = "".join(
            f" › {step_name(each.upcoming.step)}"
            for each in debugger.navigation.under_way()[debugger.navigation.depth :]
            if each.upcoming.step
        )
        running = (step_name(step).capitalize() if step.line else step.name) + inside
        page.say(
            _name(running),
            " is running. ",
            phrase_text(Phrase("`p` pauses after it, and `Ctrl-C` interrupts it."), "dim"),
        )
        printed = debugger.link.live_output()
        show_printed(page, debugger.masking, printed, is_live=True)
    elif cancelled := debugger.root.timeline.cancellation():
        again = Phrase("`r` runs a step again, on a new branch." if debugger.program else "")
        if cancelled.is_undoing and debugger.program:
            again = Phrase("{} goes on undoing its steps.", Action.CANCEL)
        page.say("The run was cancelled. ", phrase_text(again, "dim"))
        explain_undos(page, debugger.masking, debugger.root.timeline.undos())
        _explain_cancellation(page, debugger, cancelled)
    else:
        if (signal := debugger.root.timeline.waiting_for()) is not None:
            other = Action.RETURN if debugger.link.can_finish else Action.CANCEL
            keys = Phrase(" `s` sends it. Or choose {}.", other) if debugger.program else ""
            page.say("The run is waiting for the signal ", _name(signal), ".", keys, style="warning")
        return False
    return True


def _explain_cancellation(page: Page, debugger: Debugger, cancelled: Cancelled) -> None:
    if cancelled.error:
        page.say("Its cleanup handler failed:")
        explain_failure(page, debugger.masking, cancelled.error)
    elif cancelled.result:
        page.say("Its cleanup handler returned ", (printable(debugger.masking.text(cancelled.result)), "value"))
    if cancelled.printed:
        page.lines(hard_wrap(output_lines(debugger.masking.text(cancelled.printed)), page.width))


def _explain_frame(page: Page, debugger: Debugger, record: FrameRecord, *, at_cursor: bool) -> None:
    level = debugger.level
    origin = debugger.recording.origin
    title = Text.assemble(_name(record.name), (f" (#{record.number})", "dim"))
    findings = level.analysis.findings_at(record.number)
    if record.error:
        inside = _failed_inside(debugger, record)
        part = printable(f" in {' › '.join(inside)}") if inside else ""
        live = debugger.program and record.number == level.last and debugger.navigation.is_live(level)
        hints = [Phrase("`s` tries again, `d` opens pdb.")] if live else []
        if record.details.child:
            hints.append(Phrase("`i` steps into it."))
        page.say(title, f" failed{part}, and wrote nothing. ", phrase_text(Phrase.join(hints), "dim"))
        _offer_fix(page, debugger, record)
        explain_failure(page, debugger.masking, record.error)
        _explain_reads(page, record.reads)
        show_printed(page, debugger.masking, record.printed)
        return
    for finding in findings[:3]:
        verb = " read a pruned key. " if finding.code == "pruned-read" else f": {finding.code}. "
        page.say(title, verb, printable(finding.message), style=finding.severity)
    _offer_fix(page, debugger, record)
    if record.is_payload and not debugger.shows_pruning:
        page.say("The run starts with ", listed_keys(record.added, "added") if record.added else "no keys", ".")
    elif record.is_start:
        held = Text.assemble("has ", listed_keys(record.added, "added")) if record.added else Text("is empty")
        whose = "The payload " if record.is_payload else "The earliest known state "
        page.say(whose, held, "." if origin.rule else ". Payload keys are never pruned.")
    elif record.is_edit:
        reason = record.details.reason or debugger.recording.branch(record.branch).reason
        page.say(title, printable(f" made this branch: {reason}."))
        if restored := record.restored:
            page.say("That brought back ", listed_keys(restored, "added"), ".")
    else:
        took = words.duration(record.duration) if record.is_timed and not origin.engine else ""
        said = Text(" ").join(filter(None, [Text(printable(remark(record)), "accent"), Text(took, "dim")]))
        page.say(title, " ", _what_it_did(record), ".  ", said)
        for key, change in table_changes(level.tables_made(record)):
            page.say((key_name(key), "key"), f": {change}")
    if differs := other_result(debugger.recording, record):
        page.say(f"It had {differs}. It may depend on the time, a service or chance.", style="warning")
    _explain_prune(page, debugger, record, merged=at_cursor and level.merged)
    if record.is_step and not origin.reads_known:
        page.say(printable(f"What it read is unknown: {origin.engine} does not record reads."), style="dim")
    _explain_reads(page, record.reads)
    for sentence in origin.remarks if record.is_start else ():
        page.say(printable(sentence), style="warning")
    if record.inferred:
        page.say(printable(record.inferred), style="warning")
    if debugger.attended and (keys := _next_keys(debugger, record, at_cursor=at_cursor)):
        page.say(keys, style="dim")
    show_printed(page, debugger.masking, record.printed)


def _failed_inside(debugger: Debugger, record: FrameRecord) -> list[str]:
    """The sub-workflow's steps, and then the branch or item, in which a failure began."""
    if child := record.details.child:
        inner = debugger.recording.record(child.branch, child.length - 1)
        return [inner.name, *_failed_inside(debugger, inner)] if inner.error else []
    return [record.details.failed_part] if record.details.failed_part else []


def show_printed(page: Page, masking: Masking, printed: str, *, is_live: bool = False) -> None:
    """Show the end of what a step printed. While it runs, long lines are wrapped, so the newest words are in view."""
    lines = output_lines(masking.ending(printed, 2000)) if printed else []
    if is_live:
        lines = hard_wrap(lines, page.width - 2)
    shown = lines[-_LINES_SHOWN:]
    page.rows(len(shown), lambda index: Text.assemble(("│ ", "faint"), shown[index]))
    if len(lines) > _LINES_SHOWN or any(len(line) > page.width - 2 for line in shown):
        page.say(Phrase("`.` shows all that it printed."), style="dim")


def _offer_fix(page: Page, debugger: Debugger, record: FrameRecord) -> None:
    if not debugger.attended:
        return
    if any(finding.code == "pruned-read" for finding in debugger.level.analysis.findings_at(record.number)):
        keep = ("  ", (" K ", "hotkey"), "keep the key, on a new branch") if debugger.program else ()
        page.say((" P ", "hotkey"), "go to the prune", *keep, "  ", (" a ", "hotkey"), "advice")


def _what_it_did(record: FrameRecord) -> Text:
    if own_words := view_of(record.kind).what_it_did(record):
        return Text(own_words)
    appended = record.details.appended or {}
    same = sorted(record.written.keys() - {*record.added, *record.changed, *appended})
    in_place = record.details.in_place
    changed = [key for key in record.changed if key not in appended]
    said = [
        Text.assemble(verb, listed_keys(keys, style), how)
        for verb, keys, style, how in (
            ("added ", [key for key in record.added if key not in appended], "added", ""),
            ("changed ", [key for key in changed if key not in in_place], "changed", ""),
            ("changed ", [key for key in changed if key in in_place], "changed", " in place"),
            ("renewed ", same, "key", ""),
            ("deleted ", record.deleted, "pruned", ""),
        )
        if keys
    ]
    for key, how in list(appended.items())[:_KEYS_NAMED]:
        fell_off = f", and {how.fell_off:,} fell off" if how.fell_off else ""
        said.append(
            Text.assemble(f"appended {words.plural(how.added, 'item')} to ", listed_keys([key], "changed"), fell_off)
        )
    return Text("; ").join(said) if said else Text("wrote nothing")


def _explain_prune(page: Page, debugger: Debugger, record: FrameRecord, *, merged: bool) -> None:
    window = debugger.recording.pruning(record.pruning).window
    our_rule = debugger.recording.origin.rule is None
    if merged:
        too_old = Text.assemble("The prune comes next, and takes ", listed_keys(record.pruned, "pruned"), ".")
        page.say(
            "Its output is merged. ", too_old if record.pruned else "The prune comes next, and finds nothing too old."
        )
    elif record.pruned:
        child_pruned = record.details.child_pruned or {}
        if inside := [key for key in record.pruned if key in child_pruned]:
            page.say("The sub-workflow had pruned ", listed_keys(inside, "pruned"), " by its own window.")
        if too_old_keys := [key for key in record.pruned if key not in child_pruned]:
            pruned_key = debugger.level.timeline.at(record.number).pruned_key(too_old_keys[0])
            why = f"the window is {window}"
            if pruned_key and pruned_key.is_auto:
                why = "no later step can read " + ("it" if len(too_old_keys) == 1 else "them")
            elif pruned_key and record.is_step and our_rule:
                why = f"{pruned_key.live_key.step} (#{pruned_key.live_key.frame}) left the window of {window}"
            page.say("Pruned ", listed_keys(too_old_keys, "pruned"), printable(f": {why}."))
    elif record.is_step and window and our_rule and not debugger.level.timeline.counts(record):
        page.say("It does not count towards the window.")


def _explain_reads(page: Page, reads: Reads) -> None:
    """A key that the step only appended to is left out, unless it had been pruned."""
    found = [key for key in reads.found if key not in reads.only_appended]
    absent = [key for key in reads.absent if key not in reads.only_appended]
    said = [
        Text.assemble(verb, listed_keys(keys, style), ending)
        for verb, keys, style, ending in (
            ("Read ", () if reads.iterated else found, "key", "."),
            ("Missed ", reads.missed, "error", ": pruned."),
            ("Did not find ", absent, "key", ": never written."),
        )
        if keys
    ]
    if reads.iterated:
        said.insert(0, Text("Read the whole state."))
    if said:
        page.say(Text(" ").join(said))


def _explain_part(page: Page, debugger: Debugger, part: PartEnded) -> None:
    page.say(_name(part.label), f" {part.status} in {words.duration(part.duration)}.")
    for key, value in list(part.written.items())[:50]:
        summary = printable(debugger.masking.summary(debugger.recording, key, value))
        page.say("Appended to " if key in part.appends else "", _name(key), " ", (summary, "value"))
    _explain_reads(page, part.reads)
    if part.error:
        explain_failure(page, debugger.masking, part.error)
    show_printed(page, debugger.masking, part.printed)


def _next_keys(debugger: Debugger, record: FrameRecord, *, at_cursor: bool) -> Phrase:
    level = debugger.level
    hints: list[str | Phrase] = []
    if not at_cursor:
        hints.append(Phrase("`Enter` goes to this step."))
    elif level.merged:
        hints.append(Phrase("`s` prunes."))
    elif not level.at_end:
        hints.append(Phrase("`s` goes forward through history, running nothing."))
    elif not debugger.navigation.is_live(level):
        hints.append(
            Phrase("`o` steps out, and `c` runs on.") if debugger.navigation.just_ended else Phrase("`o` steps out.")
        )
    elif debugger.link.instead:
        hints.append(Phrase("`s` runs {}.", debugger.link.instead))
    elif record.next is None and level is not debugger.root:
        hints.append(Phrase("`s` hands its output to the parent."))
    elif record.next is None or debugger.program is None:
        finish = Phrase("`c` lets the script finish, and ") if debugger.link.can_finish and record.next is None else ""
        hints.append(
            Phrase(
                "{}: {}`S` steps back.",
                "The run is completed" if record.next is None else "This is the last step",
                finish,
            )
        )
    elif debugger.root.timeline.waiting_for() is None:
        into = Phrase(", and `i` steps into it") if level.upcoming.step and level.upcoming.step.child else ""
        if debugger.changes and debugger.changes.redefined:
            hints.append(Phrase("`s` runs the next step of today's definition."))
        else:
            hints.append(Phrase("`s` runs {}{}.", record.next, into))
    if record.details.child:
        hints.append(Phrase("`i` shows its steps."))
    if unfolds(record):
        hints.append(Phrase("`Space` unfolds it in the Steps pane."))
    return Phrase.join(hints)


def _name(name: str) -> tuple[str, str]:
    return printable(name)[:200], "key"


def listed_keys(keys: Sequence[str], style: str) -> Text:
    named = [Text(key_name(key)[:60], style) for key in keys[:_KEYS_NAMED]]
    if len(keys) > _KEYS_NAMED:
        named.append(Text(f"{len(keys) - _KEYS_NAMED:,} more"))
    if len(named) < 2:
        return Text.assemble(*named)
    return Text.assemble(Text(", ").join(named[:-1]), " and ", named[-1])
