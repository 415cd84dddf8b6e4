"""A file that is run as a script: reading it, and finding where the options have a recording of it go on."""

from __future__ import annotations

from pathlib import Path

from queuety import QueuetyError, words
from queuety.recording import Recording, Timeline, fork
from queuety.runtime import had_other_arguments
from queuety.scripts import Script, ScriptChanges, plan_rerun, read_script
from queuety_tui.launch.options import Launch, LoadError
from queuety_tui.launch.script import syntax_message


def load_script(launch: Launch, source: bytes, file: Path) -> Script:
    try:
        return read_script(file, source)
    except SyntaxError as error:
        raise LoadError(syntax_message(launch.file, error)) from error
    except QueuetyError as error:
        raise LoadError(str(error)) from error


def resumed_timeline(recording: Recording, script: Script, launch: Launch, *, forks_for_from: bool) -> Timeline:
    """The branch that `--resume` goes on with. A change makes a new one, and with `forks_for_from` so does `--from`."""
    timeline = Timeline(recording, recording.newest_branch())
    recorded = recording.spec(timeline[-1].spec)
    if not recorded.is_script:
        raise LoadError(
            f"{launch.resume} is a run of the workflow {recorded.name!r}, and {launch.file} is run as a script. "
            "Resume it with the file that made it."
        )
    if not launch.arguments and had_other_arguments(timeline[0], ()):
        raise LoadError(
            f"{launch.resume} was run with arguments. Give them again after --, or leave out --resume to run without."
        )
    recorded_pruning = recording.pruning(timeline[-1].pruning)
    pruning = launch.adjust(recorded_pruning)
    if not (launch.assign or pruning != recorded_pruning or (launch.instead and forks_for_from)):
        return timeline
    changes = ScriptChanges(timeline, script, launch.arguments)
    at = plan_rerun(changes, frame_before(changes, launch.instead)).asked
    return Timeline(recording, fork(recording, timeline.branch, at, assign=launch.assign, pruning=pruning).branch)


def frame_before(changes: ScriptChanges, name: str | None) -> int | None:
    """The last frame before the statement of today's file that `--from` names."""
    if name is None:
        return None
    block = changes.script.block
    step = block.spec.step_named(name)
    place, _, line = name.rpartition(":")
    if step is None and place == "line" and line.isdecimal():  # The line may be inside a loop.
        loops = (each for each in block.statements if each.loop and each.loop.has_inside(block.name, int(line)))
        step = next((block.spec.steps[each.index] for each in loops), None)
    if step is None:
        lines = words.listing([f"line:{each.line}" for each in changes.steps], 6)
        raise LoadError(
            f"--from: no step of {block.name} is {name!r}. Name one by its line: {lines}. "
            "For a line inside a function, name the line that calls it."
        )
    wanted = block.statements[block.spec.indexes[step.name]]
    for record in changes.records:
        statement = changes.statement_of(record)
        if statement and (statement.rank, not statement.is_definition) >= (wanted.rank, not wanted.is_definition):
            return record.number - 1
    return None
