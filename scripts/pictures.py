"""Draws docs/images/ from the real app. Run it with `make pictures`, or give it another folder."""

import asyncio
import math
import os
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from rich.text import Text

from queuety import words
from queuety.analysis import step_runs
from queuety_tui.common.samples import samples
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.tour import svg
from queuety_tui.ui import theme
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.widgets.line import to_strip

# Each picture's sample, size, and the keys that lead to it.
STILLS = {
    "debugger": ("etl_orders", (100, 28), "s s s s s s s G k k k k space j space k k"),
    "chart": ("etl_orders", (100, 28), "c v"),
    "map": ("silent_bug", (100, 38), "c c M k"),
    "advice": ("silent_bug", (100, 20), "c c a"),
}
# This one is about time, so it has real durations, and differs a little each time that it is drawn.
TIMED_STILLS = {"waterfall": ("fan_out", (100, 28), "c V")}
# Each frame's key, caption and seconds.
FILM = [
    ("", "An invoice that should come to 150, with a window of 2", 2.5),
    ("s", "Step: load_config writes config", 1.5),
    ("s", "Step: config will go next", 1.5),
    ("s", "Step: config is pruned", 2.5),
    ("s", "Step: the window moves on", 1.5),
    ("s", "Step: total is 200, because this step asked for config too late", 4),
    ("S", "Step back: no code runs", 1.5),
    ("P", "Go to where the key was pruned", 3.5),
    ("K", "Keep the key, on a new branch", 3),
    ("s", "Step: total is 150", 2.5),
    ("s", "Step: the invoice is right", 3),
]


async def shoot(sample: str, size: tuple[int, int], shots: list[tuple[list[str], Text | None]]) -> list[svg.Picture]:
    """A picture after each list of keys, with its caption below it."""
    session = DebugSession(Launch(samples()[sample].path), save=False, terminal=False)
    try:
        debugger = session.debugger()
        app = QueuetyApp(lambda: DebuggerScreen(debugger))
        pictures = []
        async with app.run_test(size=size) as pilot:
            for keys, caption in shots:
                for key in keys:
                    await pilot.press(key)
                    while debugger.busy or getattr(app.screen, "busy", False):
                        await pilot.pause(0.01)
                await pilot.pause(0.1)
                pictures.append(picture := svg.capture(app))
                if caption:
                    picture.rows.extend(["", svg.Painter(app).row(to_strip(app.screen, caption, size[0]))])
        return pictures
    finally:
        session.close()


def animate(title: str, pictures: list[svg.Picture], seconds: list[float]) -> str:
    """CSS alone, so that it plays in an <img>. Each distinct row is stored once. Where CSS is off, the first shows."""
    rows = {row: f"r{index}" for index, row in enumerate(dict.fromkeys(r for each in pictures for r in each.rows))}
    total, start = sum(seconds), 0.0
    rules, frames = [f".frame{{animation:{total:g}s step-end infinite}}"], []
    for number, (picture, length) in enumerate(zip(pictures, seconds, strict=True)):
        stops = {0.0: 0, start: 1, start + length: 0}
        keyframes = "".join(f"{100 * at / total:.2f}%{{opacity:{shown}}}" for at, shown in stops.items())
        rules.append(f"#f{number}{{animation-name:f{number}}}@keyframes f{number}{{{keyframes}}}")
        uses = "".join(f'<use href="#{rows[row]}" y="{y * svg.ROW}"/>' for y, row in enumerate(picture.rows) if row)
        frames.append(f'<g id="f{number}" class="frame" opacity="{int(number == 0)}">{uses}</g>')
        start += length
    definitions = (f'<g id="{name}">{row}</g>' for row, name in rows.items() if row)
    body = ["<style>", *rules, "</style><defs>", *definitions, "</defs>", *frames]
    return svg.document(title, pictures[0].columns, len(pictures[0].rows), pictures[0].paper, body)


async def draw_stills(folder: Path, stills: dict[str, tuple[str, tuple[int, int], str]]) -> None:
    for name, (sample, size, keys) in stills.items():
        (picture,) = await shoot(sample, size, [(keys.split(), None)])
        (folder / f"{name}.svg").write_text(picture.svg(f"queuety: {name}"), encoding="utf-8")


async def draw_film(folder: Path) -> None:
    shots = [
        (key.split(), Text.assemble(" ", (f" {key} ", "badge.plain") if key else "   ", " ", (caption, "title")))
        for key, caption, _ in FILM
    ]
    pictures = await shoot("silent_bug", (90, 24), shots)
    film = animate("queuety: finding a pruned key, and keeping it", pictures, [seconds for *_, seconds in FILM])
    (folder / "stepping.svg").write_text(film, encoding="utf-8")


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs" / "images"
    folder.mkdir(parents=True, exist_ok=True)
    # The pictures must not depend on this machine's speed, nor on its owner's settings.
    with tempfile.TemporaryDirectory() as home:
        os.environ.pop("NO_COLOR", None)
        os.environ.update(HOME=home, XDG_STATE_HOME=home, TEXTUAL_THEME=theme.DARK.name)
        asyncio.run(draw_stills(folder, TIMED_STILLS))
        with (
            patch.object(words, "duration", lambda seconds: "<1 ms"),
            patch.object(step_runs, "SLOW_SECONDS", math.inf),
        ):
            asyncio.run(draw_stills(folder, STILLS))
            asyncio.run(draw_film(folder))


if __name__ == "__main__":
    main()
