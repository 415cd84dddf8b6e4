"""Draws docs/images/ from the real app. Run it with `make pictures`, or give it another folder."""

import asyncio
import math
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from unittest.mock import patch

from manual import ROOT, set_up_tutorial
from rich.text import Text
from textual.pilot import Pilot

from queuety import words
from queuety.analysis import scan
from queuety_tui.common.samples import samples
from queuety_tui.launch.detection import makes_workflows
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.tour import slides
from queuety_tui.ui import theme
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.widgets.line import to_strip

# Each picture's sample, size, and the keys that lead to it.
STILLS = {
    "chart": ("etl_orders", (100, 28), "c v"),
    "advice": ("silent_bug", (100, 20), "c c a"),
}
# These have real durations, so they differ a little each time that they are drawn.
TIMED_STILLS = {
    "debugger": ("train_model", (130, 22), "c S S S"),
    "script": ("sales_script", (130, 28), "s s s s s s s"),
    "table": ("train_model", (110, 26), "s s enter I"),
    "map": ("train_model", (100, 31), "c S v v"),
    "waterfall": ("fan_out", (100, 28), "c v v v"),
}
# Each frame's key, caption and seconds.
FILM = [
    ("", "An invoice that should come to 150, with a window of 2", 2.5),
    ("s", "Step: load_config writes config", 1.5),
    ("s", "Step: config will go next", 1.5),
    ("s", "Step: config is pruned", 2.5),
    ("s", "Step: the window moves on", 1.5),
    ("s", "Step: total is 200, because this step read config after it was pruned", 4),
    ("S", "Step back: no code runs", 1.5),
    ("P", "Go to where the key was pruned", 3.5),
    ("K", "Keep the key, on a new branch", 3),
    ("s", "Step: total is 150", 2.5),
    ("s", "Step: the invoice is right", 3),
]


class Camera:
    def __init__(self, pilot: Pilot[None], debugger: Debugger) -> None:
        self.pilot = pilot
        self.debugger = debugger

    async def after(self, keys: str) -> slides.Picture:
        for key in keys.split():
            await self.pilot.press(key)
            await self.pilot.pause(0.1)
            while self.debugger.busy or getattr(self.pilot.app.screen, "busy", False):
                await self.pilot.pause(0.01)
        await self.pilot.pause(0.3)
        return slides.capture(self.pilot.app)

    async def save(self, path: Path, keys: str) -> None:
        picture = await self.after(keys)
        path.write_text(picture.svg(f"queuety: {path.stem}"), encoding="utf-8")


@asynccontextmanager
async def debugging(file: Path, size: tuple[int, int]) -> AsyncIterator[Camera]:
    session = DebugSession(Launch(file, is_script=not makes_workflows(file, None)), save=False, terminal=False)
    try:
        debugger = session.debugger()
        async with QueuetyApp(lambda: DebuggerScreen(debugger)).run_test(size=size) as pilot:
            yield Camera(pilot, debugger)
    finally:
        session.close()


def animate(title: str, pictures: list[slides.Picture], seconds: list[float]) -> str:
    """CSS alone, so that it plays in an <img>. Each distinct row is stored once. Where CSS is off, the first shows."""
    distinct = dict.fromkeys(row for picture in pictures for row in picture.rows)
    rows = {row: f"r{index}" for index, row in enumerate(distinct)}
    total = sum(seconds)
    start = 0.0
    rules = [f".frame{{animation:{total:g}s step-end infinite}}"]
    frames = []
    for number, (picture, length) in enumerate(zip(pictures, seconds, strict=True)):
        stops = {0.0: 0, start: 1, start + length: 0}  # The opacity from each moment on.
        keyframes = "".join(f"{100 * at / total:.2f}%{{opacity:{shown}}}" for at, shown in stops.items())
        rules.append(f"#f{number}{{animation-name:f{number}}}@keyframes f{number}{{{keyframes}}}")
        uses = "".join(f'<use href="#{rows[row]}" y="{y * slides.ROW}"/>' for y, row in enumerate(picture.rows) if row)
        frames.append(f'<g id="f{number}" class="frame" opacity="{int(number == 0)}">{uses}</g>')
        start += length
    definitions = (f'<g id="{name}">{row}</g>' for row, name in rows.items() if row)
    body = ["<style>", *rules, "</style><defs>", *definitions, "</defs>", *frames]
    return slides.document(title, pictures[0].columns, len(pictures[0].rows), pictures[0].paper, body)


async def draw_stills(folder: Path, stills: dict[str, tuple[str, tuple[int, int], str]]) -> None:
    for name, (sample, size, keys) in stills.items():
        async with debugging(samples()[sample].path, size) as camera:
            await camera.save(folder / f"{name}.svg", keys)


async def draw_tutorial(folder: Path) -> None:
    """Follow docs/tutorial.md, with the files that it gives and the keys that it names."""
    with tempfile.TemporaryDirectory() as work, chdir(work):
        fix = set_up_tutorial(Path(work))
        async with debugging(Path(work, fix.file), (90, 24)) as camera:
            await camera.save(folder / "tutorial-state.svg", "s s s s")
            await camera.pilot.resize_terminal(90, 10)
            await camera.save(folder / "tutorial-table.svg", "c f enter")
            await camera.pilot.resize_terminal(90, 24)
            await camera.after("escape")
            fix.save(Path(work))
            while not (camera.debugger.changes and camera.debugger.changes.first_stale):
                await camera.pilot.pause(0.01)
            await camera.save(folder / "tutorial-compare.svg", "R c B B")


async def draw_film(folder: Path) -> None:
    pictures = []
    async with debugging(samples()["silent_bug"].path, (90, 24)) as camera:
        app = camera.pilot.app
        for key, caption, _ in FILM:
            picture = await camera.after(key)
            line = Text.assemble(" ", (f" {key} ", "badge.plain") if key else "   ", " ", (caption, "title"))
            picture.rows.extend(["", slides.Painter(app).row(to_strip(app.screen, line, picture.columns))])
            pictures.append(picture)
    film = animate("queuety: finding a pruned key, and keeping it", pictures, [seconds for *_, seconds in FILM])
    (folder / "stepping.svg").write_text(film, encoding="utf-8")


def main() -> None:
    folder = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT / "docs" / "images"
    folder.mkdir(parents=True, exist_ok=True)
    # The pictures must not depend on this machine's speed, nor on its owner's settings.
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("NO_COLOR", None)
        os.environ.update(HOME=home, XDG_STATE_HOME=home, TEXTUAL_THEME=theme.DARK.name)
        asyncio.run(draw_stills(folder, TIMED_STILLS))
        asyncio.run(draw_tutorial(folder))
        with (
            patch.object(words, "duration", lambda seconds: "<1 ms"),
            patch.object(scan, "SLOW_SECONDS", math.inf),
        ):
            asyncio.run(draw_stills(folder, STILLS))
            asyncio.run(draw_film(folder))


if __name__ == "__main__":
    main()
