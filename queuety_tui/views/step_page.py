"""The Step tab: what the selected step did, or is doing, or will do, and which key to press next."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from rich.text import Text

from queuety import words
from queuety.outline import StepOutline
from queuety.records import Entry, Failure, Part, Reads
from queuety_tui.debugger import Debugger
from queuety_tui.text import key_name, output_lines, printable, printable_lines
from queuety_tui.views.rows import Page, hard_wrap
from queuety_tui.views.steps import Row, StepRows, countdown, unfolds
from queuety_tui.views.tree_rows import brief
from queuety_tui.wording import remark

_KEYS_NAMED = 6
_LINES_SHOWN = 4


def explain_step(page: Page, debugger: Debugger, rows: StepRows, row: Row) -> None:
    level = debugger.level
    at_cursor = row == Row("frame", level.cursor)
    is_next = row == Row("upcoming", level.last + 1, level.upcoming.place or 0)
    if (is_next or (at_cursor and level.at_end)) and debugger.is_live(level) and _explain_now(page, debugger):
        return
    step = rows.step(row)
    if row.what == "frame":
        _explain_frame(page, debugger, level.timeline[row.number], at_cursor=at_cursor)
    elif row.what == "attempt":
        attempt = rows.contents(row.number).attempts[row.place]
        page.say(
            f"Attempt {row.place + 1} {'failed' if attempt.error else 'worked'} in {words.duration(attempt.duration)}."
        )
        if attempt.error:
            explain_failure(page, attempt.error)
    elif row.what == "part":
        contents = rows.contents(row.number)
        if part := contents.parts.get(row.place):
            _explain_part(page, debugger, part)
        else:
            page.say((printable(contents.label(row.place)), "key"), " has not ended.")
    elif step and row.what == "skipped":
        jumper = level.timeline[row.number]
        page.say(
            _name(step.name), printable(f" was skipped: {jumper.name} (#{jumper.number}) jumped to {jumper.next}.")
        )
        page.say("A skipped step does not count towards the window.", style="dim")
    elif step:
        page.say(_name(step.name), printable(f" has not run yet. {describe(step)}"))
        page.say("s runs it." if is_next else "t runs up to it, and b sets a breakpoint before it.", style="dim")


def explain_failure(page: Page, error: Failure) -> None:
    for line in printable_lines(str(error)[:2000]):
        page.say(line, style="error")
    if error.file:
        place = f"{error.file.rpartition('/')[2]}:{error.line}"
        page.say((printable(place), "dim"), "  ", printable(error.source[:500]))
    if error.traceback:
        page.lines(hard_wrap(printable_lines(_shortened(error.traceback)), page.width), "dim")


def _shortened(traceback: str) -> str:
    """Paths under the working folder, relative to it."""
    with suppress(OSError):
        return traceback.replace(f'File "{os.getcwd()}{os.sep}', 'File "')
    return traceback


def describe(step: StepOutline) -> str:
    """What a step of the definition does, where its kind says more than its name."""
    detail = step.detail
    match step.kind:
        case "parallel" if "branches" in detail:
            return f"It runs {words.listing(detail['branches'])} together."
        case "for_each" if "items_key" in detail:
            return f"It makes {detail.get('result_key')} from each item of {detail['items_key']}."
        case "repeat" if "until" in detail:
            key = detail["condition"]
            condition = "its condition holds" if key is None else f"{key} is {brief(detail['expected'], 30).plain}"
            return f"It goes back to {detail['target']} {'until' if detail['until'] else 'while'} {condition}."
        case "delay" if "seconds" in detail:
            return f"It waits {words.duration(detail['seconds'])}."
        case "signal" if "signal" in detail:
            return f"It waits for the signal {detail['signal']}."
        case "workflow" if "child" in detail:
            return f"It runs the workflow {detail['child']['name']}, which i steps into."
    return ""


def _explain_now(page: Page, debugger: Debugger) -> bool:
    """What is going on at the live end. True if that is all there is to say."""
    level, execution = debugger.level, debugger.execution
    step = level.upcoming.step
    if execution and execution.command.goal == "finish":
        page.say("The rest of the script is running. Ctrl-C interrupts it.", style="running")
    elif execution and step and execution.sleep:
        what = "waits" if execution.sleep[1] == "delay" else "failed, and is tried again in"
        page.say(_name(step.name), f" {what} ", (countdown(execution.sleep[0]), "warning"), ". z skips the wait.")
        for note in level.upcoming.failed_attempts[-1:]:
            page.say(printable(str(Failure(*note.body["error"]))[:300]), style="error")
    elif execution and step and (execution.seconds > 0.3 or not debugger.playing):
        inside = "".join(
            f" › {each.upcoming.step.name}"
            for each in debugger.under_way()[len(debugger.levels) - 1 :]
            if each.upcoming.step
        )
        page.say(_name(step.name + inside), " is running. ", ("p pauses after it, and Ctrl-C interrupts it.", "dim"))
        printed = debugger.live_output()
        _show_printed(page, printed)
    elif cancelled := debugger.root.timeline.cancellation():
        again = "r runs a step again, on a new branch." if debugger.program else ""
        page.say("The run was cancelled. ", (again, "dim"))
        _explain_cancellation(page, cancelled.body)
    else:
        if (signal := debugger.root.timeline.waiting_for()) is not None:
            keys = " s sends it, and X cancels the run." if debugger.program else ""
            page.say("The run is waiting for the signal ", _name(signal), f".{keys}", style="warning")
        return False
    return True


def _explain_cancellation(page: Page, outcome: dict[str, object]) -> None:
    if isinstance(error := outcome.get("error"), list):
        page.say("Its cleanup handler failed:")
        explain_failure(page, Failure(*error))
    elif outcome.get("result"):
        page.say("Its cleanup handler returned ", (printable(str(outcome["result"])), "value"))
    if printed := str(outcome.get("printed") or ""):
        page.lines(hard_wrap(output_lines(printed), page.width))


def _explain_frame(page: Page, debugger: Debugger, entry: Entry, *, at_cursor: bool) -> None:
    level = debugger.level
    outline = debugger.recording.outline(entry.outline)
    title = Text.assemble(_name(entry.name), (f" (#{entry.number})", "dim"))
    findings = level.analysis.findings_at(entry.number)
    if entry.error:
        part = printable(f" in {' › '.join(inside)}") if (inside := _failed_inside(debugger, entry)) else ""
        live = debugger.program and entry.number == level.last and debugger.is_live(level)
        retry = "s tries again, d opens pdb." * bool(live) + " i steps into it." * ("child" in entry.facts)
        page.say(title, f" failed{part}, and wrote nothing. ", (retry, "dim"))
        _offer_fix(page, debugger, entry)
        explain_failure(page, entry.error)
        _explain_reads(page, entry.reads)
        _show_printed(page, entry.printed)
        return
    for finding in findings[:3]:
        verb = " read a pruned key. " if finding.code == "pruned-read" else f": {finding.code}. "
        page.say(title, verb, printable(finding.message), style=finding.severity)
    _offer_fix(page, debugger, entry)
    if entry.kind == "start":
        held = Text.assemble("has ", _keys(entry.added, "added")) if entry.added else Text("is empty")
        whose = "The payload " if entry.is_payload else "The earliest known state "
        page.say(whose, held, "." if outline.origin else ". Payload keys are never pruned.")
    elif entry.kind == "edit":
        reason = entry.facts.get("reason") or debugger.recording.branch(entry.branch).reason
        page.say(title, printable(f" made this branch: {reason}."))
        if restored := entry.facts.get("restored"):
            page.say("That brought back ", _keys(restored, "added"), ".")
    else:
        took = "" if outline.origin else words.duration(entry.duration)
        said = Text(" ").join(filter(None, [Text(printable(remark(entry)), "accent"), Text(took, "dim")]))
        page.say(title, " ", _what_it_did(entry), ".  ", said)
    _explain_prune(page, debugger, entry, merged=at_cursor and level.merged)
    if outline.origin and entry.place is not None:
        page.say(printable(f"What it read is unknown: {outline.origin} does not record reads."), style="dim")
    _explain_reads(page, entry.reads)
    for sentence in [*(outline.remarks if entry.number == 0 else ()), *filter(None, [entry.facts.get("inferred")])]:
        page.say(printable(sentence), style="warning")
    if debugger.attended and (keys := _next_keys(debugger, entry, at_cursor=at_cursor)):
        page.say(keys, style="dim")
    _show_printed(page, entry.printed)


def _failed_inside(debugger: Debugger, entry: Entry) -> list[str]:
    """The sub-workflow's steps, and then the branch or item, in which a failure began."""
    if "child" in entry.facts:
        branch, length = entry.facts["child"]
        inner = debugger.recording.entry(branch, length - 1)
        return [inner.name, *_failed_inside(debugger, inner)] if inner.error else []
    return [entry.facts["failed_part"]] if "failed_part" in entry.facts else []


def _show_printed(page: Page, printed: str) -> None:
    """The end of what a step printed."""
    lines = output_lines(printed[-2000:]) if printed else []
    shown = lines[-_LINES_SHOWN:]
    page.rows(len(shown), lambda index: Text.assemble(("│ ", "faint"), shown[index]))
    if len(lines) > _LINES_SHOWN or any(len(line) > page.width - 2 for line in shown):
        page.say(". shows all that it printed.", style="dim")


def _offer_fix(page: Page, debugger: Debugger, entry: Entry) -> None:
    if not debugger.attended:
        return
    if any(finding.code == "pruned-read" for finding in debugger.level.analysis.findings_at(entry.number)):
        keep = ("  ", (" K ", "hotkey"), "keep the key, on a new branch") if debugger.program else ()
        page.say((" P ", "hotkey"), "go to the prune", *keep, "  ", (" a ", "hotkey"), "advice")


def _what_it_did(entry: Entry) -> Text:
    if entry.kind == "repeat":
        return Text("went round again" if "jump" in entry.facts else "left its loop")
    if entry.kind == "delay":
        return Text("waited")
    same = sorted(entry.written.keys() - {*entry.added, *entry.changed})
    said = [
        Text.assemble(verb, _keys(keys, ink))
        for verb, keys, ink in (
            ("added ", entry.added, "added"),
            ("changed ", entry.changed, "changed"),
            ("renewed ", same, "key"),
        )
        if keys
    ]
    return Text("; ").join(said) if said else Text("wrote nothing")


def _explain_prune(page: Page, debugger: Debugger, entry: Entry, *, merged: bool) -> None:
    window = debugger.recording.pruning(entry.pruning).window
    if merged:
        too_old = Text.assemble("The prune comes next, and takes ", _keys(entry.pruned, "pruned"), ".")
        page.say(
            "Its output is merged. ", too_old if entry.pruned else "The prune comes next, and finds nothing too old."
        )
    elif entry.pruned:
        timeline = debugger.level.timeline
        gone = timeline.at(entry.number).gone(entry.pruned[0])
        why = f"the window is {window}"
        if gone and entry.kind != "edit" and not debugger.level.outline.origin:
            why = f"{gone.slot.step} (#{gone.slot.frame}) left the window of {window}"
        page.say("Pruned ", _keys(entry.pruned, "pruned"), printable(f": {why}."))
    elif entry.kind in ("repeat", "delay") and window and not debugger.level.outline.origin:
        page.say("It does not count towards the window.")


def _explain_reads(page: Page, reads: Reads) -> None:
    said = [
        Text.assemble(verb, _keys(keys, ink), ending)
        for verb, keys, ink, ending in (
            ("Read ", () if reads.iterated else reads.found, "key", "."),
            ("Missed ", reads.missed, "error", ": pruned."),
            ("Did not find ", reads.absent, "key", ": never written."),
        )
        if keys
    ]
    if reads.iterated:
        said.insert(0, Text("Read every key, by iterating the state."))
    if said:
        page.say(Text(" ").join(said))


def _explain_part(page: Page, debugger: Debugger, part: Part) -> None:
    page.say(_name(part.label), f" {part.status} in {words.duration(part.duration)}.")
    for key, value in list(part.written.items())[:50]:
        page.say(_name(key), " ", (printable(value.text), "value"))
    _explain_reads(page, part.reads)
    if part.error:
        explain_failure(page, part.error)
    _show_printed(page, part.printed)


def _next_keys(debugger: Debugger, entry: Entry, *, at_cursor: bool) -> str:
    level = debugger.level
    hints = []
    if not at_cursor:
        hints.append("Enter goes to this frame.")
    elif level.merged:
        hints.append("s prunes.")
    elif not level.at_end:
        hints.append("s goes forward through history, running nothing.")
    elif not debugger.is_live(level):
        hints.append("o steps out, and c runs on." if debugger.just_ended else "o steps out.")
    elif debugger.instead:
        hints.append(f"s runs {debugger.instead}.")
    elif entry.next is None and level is not debugger.root:
        hints.append("s hands its output to the parent.")
    elif entry.next is None or debugger.program is None:
        finish = "c lets the script finish, and " if debugger.can_finish and entry.next is None else ""
        hints.append(
            f"{'The run is completed' if entry.next is None else 'This is the last frame'}: {finish}S steps back."
        )
    elif debugger.root.timeline.waiting_for() is None:
        into = ", and i steps into it" if level.upcoming.step and level.upcoming.step.kind == "workflow" else ""
        if debugger.changes and debugger.changes.redefined:
            hints.append("s runs the next step of today's definition.")
        else:
            hints.append(f"s runs {entry.next}{into}.")
    if "child" in entry.facts:
        hints.append("i shows its steps.")
    if unfolds(entry):
        hints.append("Space unfolds it in the Steps pane.")
    return printable(" ".join(hints))


def _name(name: str) -> tuple[str, str]:
    return printable(name[:200]), "key"


def _keys(keys: Sequence[str], ink: str) -> Text:
    named = [Text(key_name(key[:60]), ink) for key in keys[:_KEYS_NAMED]]
    if len(keys) > _KEYS_NAMED:
        named.append(Text(f"{len(keys) - _KEYS_NAMED:,} more"))
    return Text.assemble(*named) if len(named) < 2 else Text.assemble(Text(", ").join(named[:-1]), " and ", named[-1])
