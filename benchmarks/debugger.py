"""The debugger in a real pty: its first frame, each key's repaint, Continue, and its CPU while paused."""

import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import subjects
from benchmarks.isolated import QUEUETY, call
from benchmarks.scaling import MANY, SUBJECTS, arguments, by_command, verify
from benchmarks.table import Row, at_least, at_most, duration, markdown, results
from benchmarks.terminal import Terminal
from queuety.runtime import drive

_STARTS = 5
_PRESSES = 7
_IDLE_SECONDS = 5
_STOCK = [sys.executable, "-m", "benchmarks.stock"]
_KEYS = ("Step", "Step back", "First or last frame", "Jump to a number", "Run a step")


class Scene(NamedTuple):
    """A paused run of one of the subjects. `unfold` is the depth key, and `shows` a row of the state."""

    title: str
    subject: str
    frames: int
    unfold: str = ""
    shows: str = ""
    quick_step: bool = False  # Whether its step is so quick that running it times the debugger alone.


Repaints = dict[str, list[float]]  # For each kind of key, the median seconds in a scene and in the sample.

_SAMPLE = Scene("The five-step sample", "", 0, shows="State after step_{letter}", quick_step=True)
# More frames than the debugger keeps decoded, so that no cache hides the cost.
SCENES = [
    Scene("100,000 frames, pruning on", "pruned", MANY, shows=r"out{before} +{before}\b", quick_step=True),
    Scene("100,000 frames, pruning off", "unpruned", MANY, shows=r"out{before} +{before}\b", quick_step=True),
    Scene("100,000 unfolded rows: a list of numbers", "numbers", 40, "2", r"\[0\] +(\d+ → )?{before}\b"),
    Scene("100,000 unfolded rows: 20,000 records", "records", 40, "3", r"id +(\d+ → )?{before}\b"),
    Scene("50 MB, one boolean key changes", "beside", 40, shows=r"flag +(\w+ → )?{flag}", quick_step=True),
    Scene("50 MB, one boolean changes inside it", "inside", 20, shows=r"[+~] . large"),
]


def report() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for scene in SCENES:
            call(record, scene.subject, scene.frames, _file(folder, scene.subject))
        rows = [*_first_frames(folder), *_long_waits(folder), *_continuing(folder)]
        repaints = {scene: _repaints(scene, folder) for scene in SCENES}
        rows += [*_judge_repaints(repaints, _stock_tree(folder)), _paused(folder)]
        worst = [(title, duration(seconds)) for title, seconds in _worst_cases(folder)]
    cells = [[scene.title, *(_repaint_cell(got, key) for key in _KEYS)] for scene, got in repaints.items()]
    details = markdown(["Milliseconds to repaint (and in the sample)", *_KEYS], cells)
    return "\n\n".join([results(rows), details, markdown(["The longest waits", "Result"], worst)])


def _repaint_cell(repaints: Repaints, key: str) -> str:
    if key not in repaints:
        return ""
    ours, sample = repaints[key]
    return f"{1000 * ours:.0f} ({1000 * sample:.0f})"


def record(subject: str, frames: int, path: str) -> None:
    """Leave a run paused at that frame, with steps still to come."""
    run = getattr(subjects, subject).start(subjects.payload(2 * frames), record=path)
    drive(run.advance(lambda record: record.number == frames))


def _first_frames(folder: Path) -> Iterator[Row]:
    starts = {
        "bare": (_STOCK, ["bare app"]),
        "`queuety demo`": ([QUEUETY, "demo"], [_at(0), "step_e", "Quit"]),
        "a 100,000-frame recording": ([QUEUETY, _file(folder, "pruned")], [_at(0), "State: the payload", "Quit"]),
    }
    seconds: dict[str, list[float]] = {title: [] for title in starts}
    for _ in range(_STARTS):
        for title, (command, patterns) in starts.items():
            with Terminal(command, folder) as terminal:
                seconds[title].append(terminal.shows(*patterns))
    bare = min(seconds.pop("bare"))
    for title, each in seconds.items():
        result = f"{duration(min(each))}, against {duration(bare)} for a bare Textual app"
        yield at_most(f"First frame of {title}", result, min(each) / bare, 2.5)


def _long_waits(folder: Path) -> Iterator[Row]:
    """Three keys whose work could grow with the run. Two are timed against a bare app that starts just before."""
    for scene in SCENES[:2]:
        seconds = min(_to_the_end(folder, scene) for _ in range(3))
        yield Row(f"`>` after opening, {scene.title}", f"**{duration(seconds)}**", "under 2 s", seconds < 2)
        for title, press in (("`r`", _rerun), ("Side by side", _side_by_side)):
            bare, ours = [], []
            for _ in range(3):
                with Terminal(_STOCK, folder) as terminal:
                    bare.append(terminal.shows("bare app"))
                shutil.copy(_file(folder, scene.subject), _file(folder, "copy"))
                ours.append(press(folder, scene))
            result = f"{duration(min(ours))}, against {duration(min(bare))} for a bare Textual app's start"
            yield at_most(f"{title}, {scene.title}", result, min(ours) / min(bare), 3)


def _to_the_end(folder: Path, scene: Scene) -> float:
    """Until the last frame's state is drawn."""
    with Terminal([QUEUETY, _file(folder, scene.subject)], folder) as terminal:
        terminal.shows(_at(0))
        return terminal.press(">", *_showing(scene, scene.frames))


def _rerun(folder: Path, scene: Scene) -> float:
    number = scene.frames - 10  # Nearly as far from one of the worker's milestones as a frame can be.
    with _resumed(folder, scene.subject, "copy") as terminal:
        terminal.settle()
        terminal.press(":", "A step's number")
        terminal.press(f"{number}\r", _at(number))
        return terminal.press("r", "branch 1", "latest", *_showing(scene, number))


def _side_by_side(folder: Path, scene: Scene) -> float:
    """At the last frame, once the run has been read."""
    with Terminal([QUEUETY, _file(folder, "copy")], folder) as terminal:
        terminal.shows(_at(0))
        terminal.press(">", _at(scene.frames))
        terminal.settle()
        return terminal.press("=", "A after step", "B after step", scene.shows.format(before=scene.frames - 1))


def _continuing(folder: Path) -> Iterator[Row]:
    path = _file(folder, "continued")
    command = [QUEUETY, *arguments("pruned", MANY), "--record", path]
    plain, debugged = [], []
    for _ in range(2):
        plain.append(by_command("pruned", MANY, path)["seconds"])
        path.unlink()
        with Terminal(command, folder) as terminal:
            terminal.shows(_at(0))
            debugged.append(terminal.press("c", "COMPLETED", _at(MANY)))
        call(verify, "pruned", MANY, path)
    result = f"{MANY / min(debugged):,.0f} steps/s, against {MANY / min(plain):,.0f} for `queuety run`"
    yield at_least("Continue over 100,000 tiny steps", result, min(plain) / min(debugged), 0.5)
    pauses = []
    with Terminal([QUEUETY, *arguments("pruned", 5 * MANY), "--no-record"], folder) as terminal:
        terminal.shows(_at(0))
        for _ in range(_PRESSES):
            terminal.press("c", "RUNNING")
            terminal.watch(0.5)
            pauses.append(terminal.press("p", "PAUSED", quiet=0.3))
    result = f"**{duration(median(pauses))}**, and {duration(max(pauses))} at worst"
    yield Row("Pause, in that Continue", result, "under 100 ms", median(pauses) < 0.1)


def _repaints(scene: Scene, folder: Path) -> Repaints:
    """The scene and the sample take turns, press by press, so that both meet the same load."""
    with Terminal([QUEUETY, "demo"], folder) as small, _resumed(folder, scene.subject) as large:
        small.shows(_at(0))
        large.settle()
        large.press("<", _at(0))
        large.press(f">{scene.unfold}", *_showing(scene, scene.frames))
        turns = zip(_presses(large, scene), _presses(small, _SAMPLE), strict=True)
        seconds: dict[str, list[tuple[float, float]]] = {}
        for (kind, ours), (_, sample) in turns:
            if ours is not None and sample is not None:
                seconds.setdefault(kind, []).append((ours, sample))
    return {kind: [median(side) for side in zip(*pairs, strict=True)] for kind, pairs in seconds.items()}


def _presses(terminal: Terminal, scene: Scene) -> Iterator[tuple[str, float | None]]:
    """Five steps at the live end, and then moves through history: the kind and the time of each."""

    def press(key: str, number: int) -> float:
        return terminal.press(key, *_showing(scene, number))

    last = scene.frames
    chance = random.Random(0)
    for _ in range(5):
        if scene.quick_step:
            last += 1
            yield "Run a step", press("s", last)
        else:
            yield "Run a step", None
    for _ in range(_PRESSES):
        yield "First or last frame", press("<", 0)
        yield "First or last frame", press(">", last)
        number = chance.randrange(2, last - 1)
        terminal.press(":", "A step's number")
        terminal.press(str(number), f"✓ #{number} ")
        yield "Jump to a number", press("\r", number)
        yield "Step", press("s", number + 1)
        press("S", number)
        yield "Step back", press("S", number - 1)


def _judge_repaints(repaints: dict[Scene, Repaints], stock: float) -> Iterator[Row]:
    for scene, got in repaints.items():
        key = max(got, key=lambda key: got[key][0] / got[key][1])
        ours, sample = got[key]
        result = f"{duration(ours)}, against {duration(sample)} in the sample ({key.lower()})"
        yield at_most(f"Slowest repaint, {scene.title}", result, ours / sample, 2)
    ours = max(got[key][0] for scene, got in repaints.items() if scene.unfold for key in ("Step", "Step back"))
    result = f"{duration(ours)}, against {duration(stock)} to rebuild Textual's `Tree`"
    yield at_least("A step, with 100,000 unfolded rows", result, stock / ours, 50)


def _paused(folder: Path) -> Row:
    with _resumed(folder, "pruned") as ours, Terminal(_STOCK, folder) as bare:
        bare.shows("bare app")
        ours.settle()
        used, least = (terminal.watch(_IDLE_SECONDS) / _IDLE_SECONDS for terminal in (ours, bare))
    result = f"**{used:.2%}** of a core, against {least:.2%} for a bare Textual app"
    return Row("Paused at 100,000 frames: the UI and its worker", result, "under 0.5%", used < 0.005)


def _stock_tree(folder: Path) -> float:
    with Terminal([*_STOCK, str(subjects.ROWS)], folder) as terminal:
        terminal.shows("no rows")
        return min(terminal.press("s", f"step {step}", r"── 9\b") for step in (1, 2))


def _worst_cases(folder: Path) -> Iterator[tuple[str, float]]:
    """One press each, on work that must grow with the run."""
    with _resumed(folder, "records") as terminal:
        terminal.press(">", "latest")
        yield "`3`, which unfolds 100,000 rows", terminal.press("3", "row 0")
    with Terminal([QUEUETY, *arguments("items", MANY), "--no-record"], folder) as terminal:
        terminal.shows(_at(0))
        yield "`c` over a for-each of 100,000 items", terminal.press("c", "COMPLETED", _at(2))
        terminal.press("S", _at(1))
        yield "`s` onto that frame", terminal.press("s", _at(2))


def _resumed(folder: Path, subject: str, file: str = "") -> Terminal:
    terminal = Terminal([QUEUETY, f"{SUBJECTS}:{subject}", "--resume", _file(folder, file or subject)], folder)
    terminal.shows("PAUSED")
    return terminal


def _file(folder: Path, subject: str) -> Path:
    return folder / f"{subject}.queuety"


def _at(number: int) -> str:
    return rf"\A.* #{number} "


def _cursor(number: int) -> str:
    return rf"▶\W*{number} "


def _showing(scene: Scene, number: int) -> list[str]:
    """The header, the steps and the state must all have come to that frame."""
    flag = number % 2 == 1  # The step that makes frame 1 sets it.
    state = scene.shows.format(before=number - 1, flag=flag, letter=" abcde"[number % 6])
    return [_at(number), _cursor(number), state if number else "State(: the payload| at the start)"]
