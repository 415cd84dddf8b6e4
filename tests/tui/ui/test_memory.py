"""Runs without history, "auto" and the process's memory, in the commands and on screen."""

import json
import re

import pytest

import queuety
from tests.support.command import queuety_command, write_workflow

pytestmark = pytest.mark.long

JOB = """
def read():
    return [{"id": number, "text": "x" * 40} for number in range(200)]

def clean(raw):
    return raw[:100]

def score(cleaned):
    return cleaned[:50]

def rank(scores):
    return scores[:20]

def report(cleaned, ranks):
    return len(cleaned) + len(ranks)

workflow = queuety.workflow("job")
for function, output in {read: "raw", clean: "cleaned", score: "scores", rank: "ranks", report: "total"}.items():
    workflow.then(queuety.step(function, output=output))
workflow.dispatch()
"""

AGENT = """
def turn(state):
    return {"rows": [{"turn": state["n"], "text": "x" * 300}], "n": state["n"] + 1, "note": str(state["n"]) * 300}

queuety.workflow("agent").then(turn).repeat_until("turn", "n", 4).dispatch({"n": 0}, history=False)
"""


def test_check_recommends_auto_where_it_beats_every_window(tmp_path):
    path = write_workflow(tmp_path, JOB)
    assert 'Recommended\n  .prune_state_after("auto")\n' in queuety_command("check", path).stdout
    advice = json.loads(queuety_command("check", path, "--json").stdout)["advice"]
    assert advice["recommended"]["n"] == "auto"
    for option in advice["options"]:
        assert option["keep"] or option["peak_bytes"] > advice["recommended"]["peak_bytes"]
    frames = [
        json.loads(line) for line in queuety_command("run", path, "--prune", "auto", "--json").stdout.splitlines()
    ]
    assert max(frame["bytes"] for frame in frames) == advice["recommended"]["peak_bytes"]
    assert frames[-1]["keys"] == ["total"]


def test_what_if_tries_auto_and_branches_with_it(drive):
    async def scenario(ui):
        await ui.press("c")
        await ui.see("COMPLETED")
        await ui.press("a")
        await ui.see("★ Recommended: prune auto")
        await ui.see("What if ‹ pruning were auto ›")
        await ui.see("Ends with total.")
        await ui.press("right")
        await ui.see("What if ‹ the window were 1 ›")
        await ui.press("left", "enter")
        await ui.see("a result")
        assert re.search(r"auto +state 13 B", ui.text())

    drive(JOB, scenario, size=(100, 30))


def test_lifetimes_shows_the_memory_of_the_process_which_the_library_does_not_measure(drive):
    async def scenario(ui):
        await ui.press("c")
        await ui.see("COMPLETED")
        await ui.press("v")
        await ui.see("The process held")
        assert re.search(r"The process held \d\d+ MB\. [▁-█]{6}", ui.text())

    drive(JOB, scenario)
    assert queuety.workflow("w").then(lambda state: None).dispatch().timeline[-1].details.memory == 0


def test_commands_read_a_run_without_history(tmp_path):
    path = write_workflow(tmp_path, JOB)
    for name, options in (("a", ["--no-history"]), ("b", [])):
        assert queuety_command("run", path, "--prune", "auto", "--record", tmp_path / name, *options).returncode == 0
    a, b = tmp_path / "a", tmp_path / "b"
    commands = [("show", a, "--state"), ("show", a, "--json", "--state"), ("check", a), ("diff", a, b)]
    done = [queuety_command(*command) for command in [*commands, ("share", a, tmp_path / "c")]]
    assert [each.returncode for each in done] == [0] * 5
    assert '"raw": "(not kept)"' in done[0].stdout
    assert json.loads(done[1].stdout.splitlines()[1])["state"]["raw"] == {"$type": "gone"}
    assert "compared only by size" in done[3].stderr
    asked = queuety_command("eval", a, "raw", "--at", "1")
    assert (asked.returncode, "The run keeps no history" in asked.stderr) == (2, True)
    assert "keeps it. Leave out --no-history" in queuety_command("run", path, "--resume", b, "--no-history").stderr


def test_the_screen_shows_what_is_left_of_a_run_without_history(drive, tmp_path):
    queuety_command("run", write_workflow(tmp_path, AGENT), "--record", tmp_path / "r.queuety")

    async def scenario(ui):
        await ui.press("<")
        await ui.see("This run keeps no history.")
        seen = ""
        for key in ["s"] * 7 + ["3", "S", "S", "v", "v", "v", "v", "="]:
            await ui.press(key)
            seen += ui.text()
        assert re.search(r"rows +\(not kept\)", seen)
        assert re.search(r"turn +3", seen)
        assert "damage" not in seen

    drive(tmp_path / "r.queuety", scenario, size=(100, 30))


def test_a_scripts_freed_variable_is_marked_as_pruned(drive, tmp_path):
    path = tmp_path / "job.py"
    path.write_text("import numpy\na = numpy.ones(3)\nb = a + 1\nprint(b)\n")

    async def scenario(ui):
        await ui.press("s", "s", "s")
        await ui.see("was the last to use a, which was freed")
        assert re.search(r"- ▸ a .* pruned", ui.text())
        assert "needed" not in ui.text()

    drive(path, scenario, size=(100, 30), is_script=True, window="auto")
