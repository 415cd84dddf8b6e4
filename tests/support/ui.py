"""The app under Textual's Pilot, with a real worker and a real recording."""

import asyncio
import math
import re
import time
from pathlib import Path

import pytest

import queuety
from queuety import words
from queuety.analysis import scan
from queuety_tui.common.samples import samples
from queuety_tui.launch.options import Launch
from queuety_tui.session.debug_session import DebugSession
from queuety_tui.session.debugger import Debugger
from queuety_tui.ui.app import QueuetyApp
from queuety_tui.ui.main.keymap import BY_ID
from queuety_tui.ui.main.screen import DebuggerScreen
from queuety_tui.ui.state.pane import StateTree
from tests.support.command import PATIENCE, write_workflow

_WITHOUT_A_KEY = {command.label: command.id for command in BY_ID.values() if not command.key}


class Ui:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        """The debugger's screen, even under a dialog."""
        return next((each for each in reversed(self.app.screen_stack) if isinstance(each, DebuggerScreen)), None)

    @property
    def debugger(self):
        return self.screen.debugger

    def text(self, selector=None):
        """What is on the terminal, or in one widget's part of it."""
        strips = self.app.screen._compositor.render_strips()
        if selector:
            region = self.app.screen.query_one(selector).region
            strips = [strip.crop(region.x, region.right) for strip in strips[region.y : region.bottom]]
        return "\n".join(strip.text.rstrip() for strip in strips)

    def prose(self, selector="#detail"):
        """The same without borders and line breaks, for finding a sentence."""
        return " ".join(self.text(selector).translate(dict.fromkeys(map(ord, "│▁▂▃▄▅▆▇█"), " ")).split())

    def marks(self):
        """The State pane's top-level keys, each with its mark: `input -a b +c`."""
        rows = re.findall(r"^[│┃]([ +~-]) [ ▸▾] (\w+)  ", self.text("#state"), re.M)
        return " ".join(mark.strip() + key for mark, key in rows)

    def row(self, selector, text):
        """The first row of a pane that holds this text, with its spaces squeezed. A step's duration is left out."""
        lines = self.text(selector).splitlines()[1:-1]
        if selector == "#steps":
            lines = [re.sub(r" <?[\d.]+ m?s\b(?! left)", "", line) for line in lines]
        rows = [" ".join(line[1:-1].split()) for line in lines]
        return next((row for row in rows if text in row), "")

    def header(self):
        return " ".join(self.text().splitlines()[0].split())

    async def press(self, *keys):
        """Press each key, and wait for whatever it set going. A command that has no key is given by its name."""
        for key in keys:
            if key in _WITHOUT_A_KEY:
                await self.screen.run_action(f"command({_WITHOUT_A_KEY[key]!r})")
                await self.pilot.pause()
            else:
                await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.pilot.press(*text)

    async def settle(self):
        """Wait until nothing that will change the screen is under way. The last messages may start more."""
        await self.until(self._is_idle)
        while not self._is_idle():
            await self.until(self._is_idle)

    def _is_idle(self):
        if self.screen is not None and (self.debugger.busy or self.screen.data_search.busy):
            return False
        return not any(map(_is_at_work, self.app.screen.walk_children(with_self=True)))

    async def see(self, text):
        await self.until(lambda: text in self.prose(None))

    async def until(self, condition, seconds=PATIENCE):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"Gave up waiting.\n{self.text()}"
            await asyncio.sleep(0.005)
        await self.pilot.pause()


def _is_at_work(widget):
    """Pins are left out, since one may never end. A test waits for the result that it expects."""
    if isinstance(widget, StateTree):
        return widget.is_comparing
    return getattr(widget, "busy", False)


@pytest.fixture
def drive(tmp_path, monkeypatch, snap_compare):
    """`drive(what, scenario)` opens the app and awaits `scenario(ui)`.

    `what` is a sample's name, a workflow's source, the path of a workflow file or of recorded data, or a
    function that makes the first screen. With `snapshot`, the final screen is compared with its picture.
    """
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(scan, "SLOW_SECONDS", math.inf)  # Or a busy machine would change what is drawn.

    def run(what, scenario, *, size=(80, 24), snapshot=False, keep=False, **options):
        if isinstance(what, str):
            what = samples()[what].path if what in samples() else write_workflow(tmp_path, what)
        session = None
        if isinstance(what, Path) and what.suffix in (".py", ".ipynb"):
            options.setdefault("is_script", what.stem.endswith(("_script", "_notebook")))
            session = DebugSession(Launch(what, **options), save=keep, terminal=False)
        try:
            first = what
            if isinstance(what, Path):
                debugger = session.debugger() if session else Debugger(queuety.load(what).recording)
                first = lambda: DebuggerScreen(debugger, session)  # noqa: E731
            if snapshot:
                monkeypatch.setattr(words, "duration", lambda seconds: "2 ms")
                monkeypatch.setattr("queuety_tui.ui.steps.source.LONG_SECONDS", math.inf)
                monkeypatch.setattr("queuety_tui.ui.chart.screen._explain_memory", lambda *_: None)
            _run(QueuetyApp(first), scenario, size, snap_compare if snapshot else None)
        finally:
            said = session.close() if session else []
        return said

    return run


def _run(app, scenario, size, snap_compare):
    async def play(pilot):
        ui = Ui(pilot)
        await ui.settle()
        await scenario(ui)
        if snap_compare:
            # If `text` was the first to draw a dialog, it left out the screen behind it.
            app.screen.refresh()
            await pilot.pause()

    async def alone():
        async with app.run_test(size=size) as pilot:
            await play(pilot)

    if snap_compare:
        assert snap_compare(app, terminal_size=size, run_before=play)
    else:
        asyncio.run(alone())
