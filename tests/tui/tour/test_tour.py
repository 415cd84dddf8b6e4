"""The tour, on the real engine and worker."""

import random
import re
import tempfile

import pytest

from queuety_tui.tour.content import read_lessons
from queuety_tui.tour.contents_screen import TourScreen
from queuety_tui.tour.lesson_screen import LessonScreen

# What goes at each question, and something that the State pane shows on the last card.
TOUR = {
    "growth": ([[]], r"input .* a .* b .* c .* d .* e "),
    "window": ([["a"]], r"pruned earlier \(2\)"),
    "never_pruned": ([["banner"]], r'_step_outputs .* "2" sort +\["ranked"\] .* "3" send'),
    "rewritten": ([["style"], ["typos"]], "<p>HELLO"),
    "silent_bug": ([["config"]], "total 150.0"),
    "flat_loop": ([["page_1"]], r"pruned earlier \(199\)"),
    "costs": ([["scores"]], r"summary .* a result"),
    "limits": ([["plan"]], r"messages 40 messages"),
}


def tour(name):
    return lambda: TourScreen(read_lessons(), list(TOUR).index(name))


def own_lesson(folder, workflow, cards):
    path = folder / "mine.toml"
    path.write_text(f"title = '[/b] Mine'\nworkflow = '''\nimport queuety\n{workflow}\n'''\n{cards}", encoding="utf-8")
    return lambda: TourScreen(read_lessons(path), 0)


async def opened(ui, title="Lesson"):
    await ui.until(lambda: isinstance(ui.app.screen, LessonScreen) and title in ui.text() and "card 1" in ui.text())


async def press(ui, *keys):
    for key in keys:
        await ui.press(key)
        await ui.until(lambda: ui.screen is None or not ui.screen.walk.under_way)


async def pick(ui, keys):
    offered = re.findall(r"\[ \] (\S+)", ui.prose("#card"))
    at = 0
    for index in sorted(map(offered.index, keys or ["none"])):
        await ui.pilot.press(*["right"] * (index - at), "space")
        at = index
    await press(ui, "enter")


async def follow(ui, answer):
    """Press only what the prompt names, up to the lesson's last Enter."""
    while not re.search("Enter (Next lesson|Finish)", panel := ui.prose("#lesson")):
        assert "Scroll" not in panel
        if "Enter Answer" in panel:
            await answer()
        else:
            named = re.search(r"Press (\S+) |Enter Go on", panel)
            await press(ui, named[1] or "enter")


@pytest.mark.long
@pytest.mark.parametrize("right", [True, pytest.param(False, marks=pytest.mark.long)], ids=["right", "wrong"])
@pytest.mark.parametrize("name", TOUR)
def test_every_lesson_can_be_completed(drive, name, right):
    questions, ending = iter(TOUR[name][0]), TOUR[name][1]

    async def scenario(ui):
        async def answer():
            assert not re.search("goes next|steps left|one too many|kept", ui.text("#state"))
            going = next(questions)
            payload = re.search(r"\[ \] (\S+)", ui.prose("#card"))[1]
            await pick(ui, going if right else [payload])
            verdict = ui.prose("#card")
            assert verdict.startswith(f"{'Right' if right else 'Not quite'} {' and '.join(going) or 'Nothing'} went.")
            assert (f"✗ {payload} stayed: " in verdict) != right
            assert all(f"{'✓' if right else '✗'} {key} went: written by" in verdict for key in going)

        await opened(ui)
        await follow(ui, answer)
        assert next(questions, None) is None
        assert "COMPLETED" in ui.text()
        assert re.search(ending, ui.prose("#state"))
        await ui.pilot.press("enter")
        await ui.see("That was the last lesson." if name == "limits" else f"Lesson {list(TOUR).index(name) + 2} of 8")

    drive(tour(name), scenario)


def test_the_picker(drive):
    async def scenario(ui):
        await opened(ui)
        await press(ui, "s", "s")
        assert "▶[ ] topic [ ] draft [ ] style [ ] typos [ ] none" in ui.prose("#card")
        await ui.press("space", "left", "space")
        assert "[ ] topic [ ] draft [ ] style [ ] typos ▶[x] none" in ui.prose("#card")
        for key in ("draft", "style"):
            y, line = next((y, line) for y, line in enumerate(ui.text().split("\n")) if f"] {key}" in line)
            await ui.pilot.click(offset=(line.index(key), y))
        await ui.see("[ ] topic [x] draft ▶[x] style [ ] typos [ ] none")
        await ui.see("Enter Answer: draft and style")

    drive(tour("rewritten"), scenario, snapshot=True)


def test_the_verdict_explains_each_key(drive):
    async def scenario(ui):
        await opened(ui)
        await press(ui, "s", "s")
        await pick(ui, ["draft", "style"])
        assert ui.prose("#card") == (
            "Not quite style went. You picked draft and style. "
            "✗ draft stayed: written again by polish, and so renewed. "
            "✓ style went: written by begin (#1), which left the window of 2. "
            "✓ topic stayed: the payload is never pruned. "
            "✓ typos stayed: written within the window of 2."
        )

    drive(tour("rewritten"), scenario, snapshot=True)


@pytest.mark.long
@pytest.mark.parametrize(
    "detour",
    ["s s", "c c c", "< m", "r s", "x", "? escape S", "tab j b c"],
)
def test_a_detour_changes_nothing_in_the_lesson(drive, detour):
    async def scenario(ui):
        await opened(ui)
        await press(ui, "s", "s", *detour.split())
        assert "Esc Back to the lesson" in ui.prose("#lesson")
        assert "Findings" in ui.text()
        await press(ui, "escape")
        assert "State after fetch_order" in ui.text()
        await pick(ui, ["config"])
        assert ui.prose("#card").startswith("Right config went.")
        await follow(ui, None)
        assert "total 150.0" in ui.prose("#state")

    drive(tour("silent_bug"), scenario)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_enter_finishes_a_lesson_after_any_keys(drive, seed):
    keys = [*"sssSScCm<>rPKf.", "tab", "space", "right", "down"]

    async def scenario(ui):
        await opened(ui)
        await press(ui, *random.Random(seed).choices(keys, k=25))
        if "Back to the lesson" in ui.text():
            await press(ui, "escape")
        await follow(ui, lambda: press(ui, "enter"))
        assert "total 150.0" in ui.prose("#state")

    drive(tour("silent_bug"), scenario)


@pytest.mark.long
def test_going_back_and_leaving(drive, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

    async def scenario(ui):
        await opened(ui)
        await press(ui, "s", "s", "enter", "backspace")
        assert "Which keys will be pruned next?" in ui.text()
        assert "State after check" in ui.text()
        await press(ui, "backspace")
        assert "Press s twice" in ui.text()
        assert ui.debugger.level.cursor == 0
        await ui.pilot.press("backspace")
        await opened(ui, "Lesson 3 of 8")
        await ui.pilot.press("escape")
        await ui.see("▶ 3 What is never pruned")
        await ui.until(lambda: not list(tmp_path.iterdir()))
        await ui.pilot.press("G", "enter")
        await opened(ui, "Lesson 8 of 8")

    drive(tour("rewritten"), scenario)
    assert not list(tmp_path.iterdir())


def test_a_question_that_no_step_answers(drive, tmp_path):
    workflow = "queuety.workflow('w').then(lambda state: 1 / 0, 'divide').prune_state_after(1).dispatch({'[/x]': 1})"

    async def scenario(ui):
        await opened(ui, "[/b] Mine")
        await press(ui, "K")
        assert "No read of a pruned key" in ui.prose("#card")
        await pick(ui, ["[/x]"])
        assert "✗ [/x] stayed: divide failed, and a failed step prunes nothing." in ui.prose("#card")
        await ui.see("Enter Finish")

    cards = "[[card]]\ntext = 'One'\npress = 'K'\n[[card]]\ntext = 'Two'\nask = true\nshow = 'absent'"
    drive(own_lesson(tmp_path, workflow, cards), scenario)


def test_a_question_about_a_step_that_deletes_a_key(drive, tmp_path):
    workflow = "queuety.workflow('w').then(lambda s: s.clear(), 'forget').prune_state_after().dispatch({'x': 1})"

    async def scenario(ui):
        await opened(ui)
        await pick(ui, ["x"])
        assert ui.prose("#card") == "Right x went. ✓ x went: deleted by forget."

    drive(own_lesson(tmp_path, workflow, "[[card]]\ntext = 'One'\nask = true"), scenario)


def test_a_long_card_scrolls_to_its_choices(drive, tmp_path):
    workflow = "queuety.workflow('w').then(print).dispatch({f'key_{n}': n for n in range(99)})"

    async def scenario(ui):
        await opened(ui)
        await ui.see("↑↓ Scroll")
        await ui.press("left")
        await ui.see("▶[ ] none")

    drive(own_lesson(tmp_path, workflow, "[[card]]\ntext = 'One'\nask = true"), scenario)


def test_a_workflow_that_does_not_load_is_reported(drive, tmp_path):
    async def scenario(ui):
        await ui.see("ZeroDivisionError")
        await ui.pilot.press("escape")
        await ui.see("Enter Open")

    drive(own_lesson(tmp_path, "1 / 0", "[[card]]\ntext = 'One'"), scenario)


def test_any_size(drive):
    async def scenario(ui):
        await opened(ui)
        assert "Findings" in ui.text()
        await ui.pilot.resize_terminal(1, 1)
        await press(ui, "s", "s", "right", "space", "enter", "enter", "s")
        await ui.pilot.resize_terminal(80, 24)
        await ui.see('"3" send')
        assert "Findings" not in ui.text()

    drive(tour("never_pruned"), scenario, size=(160, 48))


@pytest.mark.long
def test_in_a_terminal(terminal):
    term = terminal("learn", "window")
    term.see("Press s twice")
    term.send("ssms")
    term.see("Which keys will be pruned next?")
    term.send("\x1b[C\r")
    term.see("a went.")
    term.send("q")
    assert term.exit_status() == 0


def test_esc_comes_back_to_the_lesson_from_the_map_and_a_trace(drive):
    async def scenario(ui):
        await opened(ui)
        await press(ui, "s")
        await ui.press("Map", "u")
        await ui.see("came from")
        assert "Map of" in ui.text()
        await ui.press("escape")
        await ui.see("Press s again")
        assert "State after begin" in ui.text()
        assert "came from" not in ui.text()

    drive(tour("rewritten"), scenario)
