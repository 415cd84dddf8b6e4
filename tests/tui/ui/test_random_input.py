"""Seeded random keys, clicks and resizes never crash the app. `QUEUETY_ROUNDS` makes it longer."""

import os
import random

import pytest

from queuety_tui.common.samples import samples
from queuety_tui.ui.main.keymap import BY_KEY

AWKWARD = r"""
import os
names = ["[/a/b]", "rows[i]", "\x1b[2J", "a\nb", "日本語", "שלום\u202e", "", " ", "_own", "x" * 300, "{0}", "$x"]
def writes(state):
    print("\x1b[31m[/]", names)
    return {name: {name: [name, {}, [], None, 1.5]} for name in names}
def misses(state):
    return {"seen": [state.get(name) for name in names]}
def item(state, name):
    if name == "{0}" and not os.path.exists("once"):
        open("once", "w").close()
        raise KeyError(names)
    return name
child = queuety.workflow("[/]").then(writes, "[b]\x1b").then(lambda state: {}).then(misses).prune_state_after(1)
flow = queuety.workflow("[/w]\n").then(writes, "[/x]").for_each("names", item, "[/r]").parallel([misses, misses])
flow.run_workflow("日本[/", child).then(lambda state: {"_next_step": "end"}).delay(0.01).then(misses, "end")
flow.wait_for_signal("[/s]", "a\nb").prune_state_after(2).dispatch({"names": names})
"""
# Left out: quitting, and handing the terminal to an editor.
COMMANDS = [key for key in BY_KEY if key not in "qE"]
KEYS = [*COMMANDS, *"ssssscSi", *"jjkhlgG123DIOFMX", *["enter", "escape", "space", "tab", "down", "left", "right"] * 3]
SIZES = [(80, 24), (160, 48), (1, 1), (5, 3), (20, 8), (40, 12), (200, 5), (12, 60)]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("QUEUETY_ROUNDS", "1"))))
@pytest.mark.parametrize("name", [*samples(), "awkward"])
def test_random_input(drive, monkeypatch, name, seed):
    monkeypatch.setenv("EDITOR", "true")
    choose = random.Random(f"{name} {seed}")

    async def scenario(ui):
        for _ in range(70):
            roll = choose.random()
            if roll < 0.08:
                await ui.pilot.resize_terminal(*choose.choice(SIZES))
            elif roll < 0.2:
                width, height = ui.app.size
                # The footer's last key quits.
                await ui.pilot.click(offset=(choose.randrange(width), choose.randrange(max(1, height - 1))))
            elif (key := choose.choice(KEYS)) != "ctrl+c" or ui.app.screen is ui.screen:
                await ui.pilot.press(key)
            if not ui.app.is_running or ui.app._exit:
                return
        await ui.pilot.resize_terminal(80, 24)
        while ui.app.screen is not ui.screen or ui.screen.stage.trace.trace:
            await ui.pilot.press("escape")
        assert "Findings" in ui.text()
        assert "\x1b" not in ui.text()

    drive(AWKWARD if name == "awkward" else name, scenario, no_wait=True)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("QUEUETY_ROUNDS", "1"))))
@pytest.mark.parametrize("opening", ["v v", "v v v", "s s u", "s s Affects", "s s v z", "?", "s ctrl+p p r o f i l e"])
def test_random_input_in_each_view(drive, opening, seed):
    """The keys that would leave the view are left out, so that it gets all of the input."""
    choose = random.Random(f"{opening} {seed}")
    keys = [*"ssscSSiorb<>jjkkhlgGzxmu", "enter", "space", "tab", "pagedown"]

    async def scenario(ui):
        await ui.press(*opening.split())
        if "ctrl+p" in opening:
            await ui.until(lambda: "under a profiler" in ui.text() and "Step back" not in ui.text())
            await ui.press("enter")
            await ui.see("Profile of")
        for _ in range(50):
            roll = choose.random()
            if roll < 0.1:
                await ui.pilot.resize_terminal(*choose.choice(SIZES))
            elif roll < 0.2:
                width, height = ui.app.size
                await ui.pilot.click(offset=(choose.randrange(width), height // 2))
            else:
                await ui.pilot.press(choose.choice(keys))
            if not ui.app.is_running or ui.app._exit:
                return
            assert "\x1b" not in ui.text()

    drive(AWKWARD, scenario, no_wait=True)
