"""Plain `queuety`: the tour, the samples, and recent recordings."""

from __future__ import annotations

import shlex
from functools import partial
from pathlib import Path

from rich.text import Text

from queuety import words
from queuety_tui.common import saved_runs
from queuety_tui.common.samples import Sample, samples
from queuety_tui.common.text import printable
from queuety_tui.launch.detection import makes_workflows
from queuety_tui.launch.options import Launch
from queuety_tui.tour.card import show_prose
from queuety_tui.tour.content import read_lessons
from queuety_tui.tour.launcher import Choice, Launcher, OpenedScreen, Section
from queuety_tui.ui.widgets.colours import show_code
from queuety_tui.ui.widgets.rows import Page

_RECENT = 8


class StartScreen(Launcher):
    def __init__(self) -> None:
        super().__init__("queuety", Text.assemble(("To open your own code: ", "dim"), "queuety FILE.py "))
        tour = Choice("Take the tour", "Learn pruning in five minutes, inside the debugger.", _show_tour, self._tour)
        bundled = [
            Choice(sample.name, sample.summary, partial(_show_sample, sample), partial(self._open, sample.path))
            for sample in samples().values()
        ]
        recent = [
            Choice(saved_runs.when(run.modified), run.summary, partial(_show_run, run), partial(self._open, run.path))
            for run in saved_runs.recent(_RECENT)
        ]
        self._sections = [
            Section("", [tour]),
            Section("Samples", bundled),
            Section("Recent recordings", recent, "None yet. queuety FILE.py keeps one of each run."),
        ]

    def sections(self) -> list[Section]:
        return self._sections

    def _open(self, path: Path) -> None:
        self.launch(Launch(path), OpenedScreen, None)

    def _tour(self) -> None:
        from queuety_tui.tour.contents_screen import TourScreen

        self.app.push_screen(TourScreen(read_lessons()))


def _show_tour(page: Page) -> None:
    page.say("A workflow's steps share one state. Pruning keeps it small: only the last few steps' outputs stay.")
    page.gap()
    pruned = Text("   ").join(Text.assemble((key, "struck")) for key in "abc")
    window = Text.assemble(("┃", "window"), ("d   e", "added"), ("┃", "window"))
    page.say(("   input   ", "key"), pruned, "  ", window, ("  the window, after five steps", "dim"))
    page.gap()
    page.say("Guess which keys go next, and see where they went. ", ("Enter", "hotkey"), " begins.")
    page.gap()
    for number, lesson in enumerate(read_lessons(), 1):
        page.say((f"{number:>4}  ", "dim"), f"{lesson.title}. ", (lesson.summary, "dim"))


def _show_sample(sample: Sample, page: Page) -> None:
    """The definition comes first, since it tells the most in the few rows of a small terminal."""
    if sample.path.suffix != ".py":
        yours = "run-42.json" if sample.path.suffix == ".json" else "analysis.ipynb"
        show_prose(page, [sample.summary, f"To open one of your own: `queuety {yours}`"])
        return
    code = sample.path.read_text(encoding="utf-8")
    lines = sample.definition if makes_workflows(sample.path, None) else sample.statements
    show_code(page, "\n".join(code.split("\n")[lines.start - 1 : lines.stop - 1]), lines.start)
    page.gap()
    page.say(f"All of {sample.path.name}. For a copy: queuety demo {sample.name} --copy .", style="dim")
    page.gap()
    show_code(page, code)


def _show_run(run: saved_runs.SavedRun, page: Page) -> None:
    page.say(printable(run.summary), (f"  {words.size(run.size)}", "dim"))
    page.say(("Enter", "hotkey"), " opens it read-only, and runs no code. To go on with it:")
    page.say(printable(shlex.join(["queuety", str(run.file), "--resume", str(run.path)])), style="string")
