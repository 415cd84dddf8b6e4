"""pdb and the user's editor, in a real pty."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from queuety import QueuetyError
from queuety_tui.common import editor
from tests.support.command import write_workflow

FLOW = """
def double(state):
    twice = state["n"] * 2
    return {"twice": twice}
def divide(state):
    zero = state["twice"] - 42
    return {"ratio": 1 / zero}
queuety.workflow("sums").then(double).then(divide).dispatch({"n": 21, "big": ["x" * 50] * 5000})
"""

# It asks on the terminal what to do to the file, and logs what it was given.
EDITOR = """
import json, os, pathlib, sys
file = pathlib.Path(sys.argv[-1])
with open("editor.log", "a") as log:
    print(json.dumps([sys.argv[1:], file.stat().st_mode & 0o777, file.read_text()[:20]]), file=log)
typed = input(f"edit {len(open('editor.log').readlines())}> ")
old, swap, new = typed.partition("=>")
file.write_text(file.read_text().replace(old, new) if swap else typed.removeprefix("quit "))
sys.exit(typed.startswith("quit "))
"""


@pytest.fixture
def term(terminal, tmp_path):
    write_workflow(tmp_path, FLOW)
    (tmp_path / "my editor.py").write_text(EDITOR)
    command = shlex.join([sys.executable, "my editor.py", "$HOME;"])
    opened = terminal("flow.py", env={"VISUAL": command, "EDITOR": "false"})
    opened.see("PAUSED")
    yield opened
    opened.send("q")
    assert opened.exit_status() == 0


def calls(folder):
    return [json.loads(line) for line in (folder / "editor.log").read_text().splitlines()]


def test_d_runs_a_recorded_step_again_under_pdb_on_its_input(term):
    term.send("s")
    term.see("#1 double")
    term.send("d")
    term.see("(Pdb)")
    term.send("n\rp twice * 100\r")
    term.see("4200")
    term.send("c\r")
    term.see("branch 1")


def test_q_in_pdb_leaves_no_branch(term):
    term.send("s")
    term.see("#1 double")
    term.send("d")
    term.see("(Pdb)")
    term.send("q\r")
    term.see("You left pdb")
    term.send("r")
    term.see("This is branch 1; main is kept")


def test_d_goes_post_mortem_when_the_step_fails(term):
    term.send("c")
    term.see("FAILED")
    term.send("d")
    term.see("(Pdb)")
    term.send("c\r")
    term.see("Post mortem")
    term.send("p zero + 777\r")
    term.see("\n777")
    term.send("c\r")
    term.see("main  FAILED")


@pytest.mark.long
def test_E_opens_the_failing_line_and_then_a_syntax_error_and_the_saves_are_seen(term, tmp_path):
    term.send("c")
    term.see("FAILED")
    term.send("E")
    term.see("edit 1>")
    term.send("- 42=>-\r")
    term.see("SyntaxError")
    term.send("E")
    term.see("edit 2>")
    term.send('"] -=>"] - 40\r')
    term.see("divide changed")
    term.send("R")
    term.see("COMPLETED")
    file = str(tmp_path / "flow.py")
    assert [call[0] for call in calls(tmp_path)] == [["$HOME;", "+7", file], ["$HOME;", "+6", file]]


@pytest.mark.long
def test_a_value_goes_to_the_editor_and_a_bad_result_comes_back_whole(term, tmp_path):
    term.send("ge")
    term.see("Edit n")
    term.send("\x0f")
    term.see("edit 1>")
    term.send("[1, oops]\r")
    term.see("has oops")
    term.see("[1, oops]")
    term.send("\x0f")
    term.see("edit 2>")
    term.send("quit 7\r")
    term.see("ended with status 1")
    term.send("\x0f")
    term.see("edit 3>")
    term.interrupt_prompt()
    term.see("ended with status -2")
    term.send("\x0f")
    term.see("edit 4>")
    term.send("50\r")
    term.see("21 → 50")
    assert [call[1:] for call in calls(tmp_path)] == [[0o600, f"{text}\n"] for text in ("21", "[1, oops]", 7, 7)]
    assert not any(Path(call[0][-1]).parent.exists() for call in calls(tmp_path))


def test_keys_typed_in_one_burst_reach_the_json_editor_in_order(term):
    term.send("ge")
    term.see("Edit n")
    term.send("123456\r")
    term.see("21 → 123456")
    term.send("e[\r1,\r2]\x13")
    term.see("[1, 2]")


def test_a_very_large_value_goes_straight_to_the_editor(term, tmp_path):
    term.send("gje")
    term.see("edit 1>")
    term.send("]=>,,]\r")
    term.see("not valid JSON, at line 5,002")
    term.send("\r")
    term.see("edit 2>")
    term.send(",,]=>,1]\r")
    term.see("+1 item")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("vim", "+7 FILE"), ("code", "--goto FILE:7"), ("subl", "FILE:7"), ("pycharm", "--line 7 FILE")],
)
def test_each_editor_is_told_the_line_in_its_own_way(monkeypatch, tmp_path, name, arguments):
    program = tmp_path / name
    program.touch(0o700)
    monkeypatch.setenv("EDITOR", f"{shlex.quote(str(program))} -w")
    given = editor.command(program, 7)
    assert given == [str(program), "-w", *(each.replace("FILE", str(program)) for each in arguments.split())]


def test_what_a_recording_names_is_opened_only_as_an_existing_regular_file(monkeypatch, tmp_path):
    monkeypatch.setenv("EDITOR", shlex.quote(sys.executable))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "+!date").touch()
    for file in ("+!date", "--version", tmp_path, tmp_path / "absent.py", "/a\0b"):
        with pytest.raises(QueuetyError, match="There is no file"):
            editor.command(Path(file))
    assert editor.command(tmp_path / "+!date", "!date")[1:] == ["+1", str(tmp_path / "+!date")]


@pytest.mark.parametrize(("given", "said"), [("", "No editor"), ("no-such-editor", "not found"), ("vi '", "quoted")])
def test_a_wrong_editor_is_named(monkeypatch, given, said):
    monkeypatch.setenv("EDITOR", given)
    with pytest.raises(QueuetyError, match=said):
        editor.command(Path(__file__))
