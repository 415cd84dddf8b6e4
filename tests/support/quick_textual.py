"""Two changes to Textual that make tests of the screen several times quicker.

They use its private names, which is safe because `constraints.txt` pins its version.
"""

import asyncio
import time

import textual.app
import textual.pilot
from textual._context import active_app
from textual.css.stylesheet import Stylesheet

_parse_rules = Stylesheet._parse_rules
_parsed = {}


def install():
    textual.app.wait_for_idle = _wait_for_idle
    textual.pilot.wait_for_idle = _wait_for_idle
    Stylesheet._parse_rules = _parse_rules_once


async def _wait_for_idle(min_sleep=0, max_sleep=1):
    """Wait until the app has handled every message and drawn the result.

    Pilot's own wait sleeps in steps of 20 ms until the processor is quiet, which costs 100 ms for each key.
    """
    app = active_app.get()
    loop = asyncio.get_running_loop()
    deadline = time.monotonic() + max_sleep
    while time.monotonic() < deadline:
        await asyncio.sleep(0)
        if loop._ready:
            continue
        if not app.screen_stack:
            return
        if app._resize_timer is not None:
            await asyncio.sleep(0.002)
        elif app.screen._update_timer._active.is_set():
            app.screen._on_timer_update()
        else:
            return


def _parse_rules_once(stylesheet, *arguments, **options):
    """Share parsed CSS between the apps of one process."""
    key = (arguments, tuple(options.items()), tuple(stylesheet._variables.items()))
    if key not in _parsed:
        _parsed[key] = _parse_rules(stylesheet, *arguments, **options)
    return _parsed[key]
