"""Help, and the message for each way that a file can fail to give a workflow."""

import sys
from importlib.metadata import version

import pytest

from queuety_tui.common.samples import samples
from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import LETTERS, assert_refused, final_state

COMMANDS = ["debug", "demo", "learn", "run", "show", "check", "diff", "list", "clean"]
FLOW = "flow = queuety.workflow('w').then(lambda state: None)\n"
MISTAKES = {
    "missing file": (None, [], ["flow.py", "no such file"]),
    "syntax error": ("x = 1\ndef broken(:", [], ["flow.py, line 3: SyntaxError", "def broken(:"]),
    "missing import": ("import not_there", [], ["flow.py, line 2", "'not_there'", sys.executable, "pip install"]),
    "no workflow": ("x = 1", [], ["flow.py has no workflow", "queuety.workflow("]),
    "no steps": ("queuety.workflow('w').dispatch()", [], ["flow.py", "no steps"]),
    "bad payload file": (FLOW, ["--payload", "p.json"], ["p.json is not valid JSON, at line 2"]),
    "bad payload": (FLOW + "flow.dispatch({'tags': (n for n in [1])})", [], ["flow.py", "tags", "list(value)"]),
    "early exit": ("raise SystemExit(4)", [], ["flow.py exited (4) before", "after --"]),
}


@pytest.fixture(params=MISTAKES)
def mistake(request, tmp_path):
    source, options, phrases = MISTAKES[request.param]
    if source:
        write_workflow(tmp_path, source)
    (tmp_path / "p.json").write_text('{"a": 1,\n "b" 2, "c": "and so on"}')
    return ["flow.py", *options], phrases


@pytest.mark.long
@pytest.mark.parametrize("command", ["run", "check"])
def test_a_mistake_gets_its_cause_and_its_fix(tmp_path, mistake, command):
    arguments, phrases = mistake

    assert_refused(queuety_command(command, *arguments, cwd=tmp_path), *phrases)


@pytest.mark.long
def test_the_debugger_says_the_same_and_keeps_nothing(tmp_path, mistake, terminal):
    arguments, phrases = mistake
    term = terminal(*arguments, env={"XDG_STATE_HOME": str(tmp_path)})

    assert term.exit_status() == 2
    assert b"Traceback" not in term.raw
    assert [phrase for phrase in phrases if phrase.encode() not in term.raw] == []
    assert not list(tmp_path.rglob("*.queuety*"))


@pytest.mark.long
@pytest.mark.parametrize(
    ("source", "last_line"),
    [
        ("queuety.workflow('w').prune_state_after(0)", "ValueError"),
        ("import ast; ast.parse('1 +')", "SyntaxError"),
        ("from xml.etree import ElementTree; ElementTree.XML('<')", "xml.etree.ElementTree.ParseError"),
    ],
)
def test_an_error_at_the_top_level_shows_the_users_traceback(tmp_path, source, last_line):
    done = queuety_command("run", file := write_workflow(tmp_path, source))

    assert done.returncode == 2
    assert next(line for line in done.stderr.splitlines() if "File " in line).startswith(f'  File "{file}", line 2')
    assert done.stderr.splitlines()[-1].startswith(last_line)
    assert "builder.py" not in done.stderr


def test_a_missing_import_in_a_step_names_the_interpreter(tmp_path):
    file = write_workflow(tmp_path, "queuety.workflow('w').then(lambda state: __import__('not_there')).dispatch()")

    assert f"The Python in use is {sys.executable}" in queuety_command("run", file).stderr


@pytest.mark.parametrize("source", ["x = 'é'".encode("utf-16"), "x = 'é'".encode("cp1252")])
def test_a_file_in_another_encoding(tmp_path, source):
    (tmp_path / "flow.py").write_bytes(source)

    assert_refused(queuety_command("run", tmp_path / "flow.py"), "Save it as UTF-8")


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["flow.py"], "needs a terminal, and its input or output is not one. Without one: queuety run flow.py"),
        (["demo"], "needs a terminal"),
        ([], "needs a terminal"),
        (["chek", "flow.py"], "Did you mean queuety check?"),
        (["run"], "Missing argument"),
        (["run", "."], "it is a folder"),
        (["run", "p.json"], "use queuety show"),
        (["run", "flow.py", "--payload", "p.json"], "a payload must be a JSON object"),
        (["run", "x" * 300 + ".py"], "xxx.py"),
        (["show", "flow.py"], "show never runs code"),
        (["show", "gone.queuety"], "there is no such file"),
        (["show", "p.json"], "p.json"),
        (["demo", "nothing"], "The samples are long_pipeline"),
    ],
)
def test_a_wrong_call(tmp_path, arguments, said):
    write_workflow(tmp_path, LETTERS)
    (tmp_path / "p.json").write_text("[1]")

    assert_refused(queuety_command(*arguments, cwd=tmp_path), said)


def test_version():
    assert queuety_command("--version").stdout == f"queuety-tui {version('queuety-tui')}\n"


@pytest.mark.long
def test_help_has_examples_and_every_command():
    done = queuety_command("--help")

    assert done.returncode == 0
    assert "Examples:" in done.stdout
    for command in COMMANDS:
        assert f"\n  {command} " in done.stdout
        assert queuety_command(command, "-h").stdout.startswith(f"Usage: queuety {command}")


def test_demo_lists_each_sample_name_first():
    lines = queuety_command("demo", "--list").stdout.splitlines()

    assert [line.split()[0] for line in lines] == list(samples())
    assert all(len(line.split()) > 3 for line in lines)


def test_a_copied_sample_runs_and_is_never_overwritten(tmp_path):
    assert queuety_command("demo", "--copy", tmp_path / "mine").returncode == 0
    copy = tmp_path / "mine" / "long_pipeline.py"
    assert sorted(final_state(copy)) == ["d", "e", "input"]

    copy.write_text("# my changes")
    assert_refused(queuety_command("demo", "--copy", tmp_path / "mine"), str(copy))
    assert copy.read_text() == "# my changes"
