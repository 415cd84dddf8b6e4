"""Plain output: awkward text, odd locales, and readers that go away."""

import json
import os
import subprocess

import pytest
from rich.cells import cell_len

from tests.support.command import QUEUETY, queuety_command, write_workflow
from tests.tui.cli.support import LETTERS, assert_refused, final_state

AWKWARD = ["[/a/b]", "rows[i]", "\x1b[2Jwipe", "two\nlines", "注文の合計", "שלום", "\u202eflip", "é", "\x9b31m"]
SHOWN = ["[/a/b]", "rows[i]", r"\x1b[2Jwipe", r"two\nlines", "注文の合計", "שלום", r"\u202eflip", "é", r"\x9b31m"]
LOCALES = [
    {"LC_ALL": "C"},
    {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
    {"PYTHONIOENCODING": "latin-1"},
]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_workflow(
        tmp_path,
        f"""
        flow = queuety.workflow("\\x1b[31m")
        for text in {AWKWARD!a}:
            flow.then(lambda state, text=text: {{text: text}}, name=text)
        """,
    )


def size_columns(output):
    return {cell_len(line[: line.index(" B")]) for line in output.partition("\n\n")[0].splitlines()}


def test_awkward_text_is_shown_literally_in_aligned_columns():
    done = queuety_command("run", "flow.py")

    lines = done.stdout.splitlines()[1 : len(SHOWN) + 1]
    assert [(line.split()[1], line.split()[-1]) for line in lines] == [(text, f"+{text}") for text in SHOWN]
    assert len(size_columns(done.stdout)) == 1
    assert not set("\x1b\x9b\u202e") & set(done.stdout)
    whole = queuety_command("run", "flow.py", "--state").stdout
    assert json.loads(whole[whole.rindex("\n{") :]) == {text: text for text in AWKWARD}


def test_an_awkward_error_cannot_act_on_the_terminal(tmp_path):
    write_workflow(tmp_path, "def bad(state): raise ValueError('\\x1b[2J[/x]')\nflow = queuety.workflow('w').then(bad)")
    done = queuety_command("run", "flow.py")

    for text in (done.stdout, done.stderr):
        assert r"ValueError: \x1b[2J[/x]" in text
        assert "\x1b" not in text


@pytest.mark.long
@pytest.mark.parametrize("locale", LOCALES)
def test_any_locale_will_do_and_json_stays_utf_8(locale):
    env = os.environ | locale
    assert final_state("flow.py", "--record", "a.queuety", env=env) == {text: text for text in AWKWARD}
    final_state("flow.py", "--record", "b.queuety", "--prune", "1")
    compared = queuety_command("diff", "a.queuety", "b.queuety", "--json", env=env)
    assert "注文の合計" in json.dumps(json.loads(compared.stdout), ensure_ascii=False)

    for command in ("show a.queuety", "check b.queuety", "diff a.queuety b.queuety", "demo --list", "--help"):
        done = queuety_command(*command.split(), env=env, errors="replace")
        assert (done.stderr, bool(done.stdout)) == ("", True), command
        if command.startswith("show"):
            assert len(size_columns(done.stdout)) == 1
    whole = queuety_command("show", "a.queuety", "--state", env=env, errors="replace").stdout
    assert list(json.loads(whole[whole.rindex("\n{") :])) == AWKWARD


def into(target, command, **options):
    arguments = [QUEUETY, *command.split()]
    return subprocess.run(arguments, stdout=target, stderr=subprocess.PIPE, text=True, timeout=60, **options)


@pytest.mark.long
def test_every_command_ends_quietly_when_its_reader_has_gone(tmp_path):
    write_workflow(tmp_path, LETTERS)
    write_workflow(tmp_path, "print('x' * 100_000)\nflow = queuety.workflow('w').then(print)", "loud.py")
    queuety_command("run", "flow.py", "--record", "a.queuety")
    queuety_command("run", "flow.py", "--record", "b.queuety", "--prune", "1")
    reading, writing = os.pipe()
    os.close(reading)
    commands = ["run flow.py", "run loud.py", "show a.queuety --all", "check flow.py", "diff a.queuety b.queuety"]
    for command in [*commands, *(f"{each} --json" for each in commands if "loud" not in each), "demo --list", "-h"]:
        done = into(writing, command)
        assert (done.returncode, done.stderr) == (141, ""), command
    for command in ("list", "clean", "learn --list", "--version"):
        assert "Broken" not in into(writing, command, stdin=subprocess.DEVNULL).stderr, command
    os.close(writing)


@pytest.mark.parametrize("command", ["run", "check"])
def test_head_stops_a_step_that_prints_without_end(tmp_path, command):
    write_workflow(tmp_path, "def talk(state):\n    while True: print('y')\nflow = queuety.workflow('w').then(talk)")
    line = f'"$0" {command} flow.py --record r.queuety | head -2'
    done = subprocess.run(["sh", "-c", line, QUEUETY], capture_output=True, text=True, timeout=60)

    assert (done.stdout.splitlines()[-1], done.stderr) == ("y", "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flow.py", "r.queuety"]


def test_closed_streams_do_not_stop_a_run():
    done = subprocess.run(["sh", "-c", '"$0" run flow.py --record r.queuety <&- >&- 2>&-', QUEUETY], timeout=60)

    assert done.returncode == 0
    assert "completed" in queuety_command("show", "r.queuety").stdout


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="This system has no /dev/full.")
def test_output_that_cannot_be_written_is_a_refusal():
    with open("/dev/full", "w") as full:
        assert_refused(into(full, "run flow.py"), "Cannot write the output: No space left")


@pytest.mark.parametrize(
    ("step", "ending", "error"), [("None", "1 / 0", "ZeroDivisionError"), ("1 / 0", "", "WorkflowFailed")]
)
def test_the_scripts_own_excepthook_is_given_the_error_that_ends_it(tmp_path, step, ending, error):
    source = f"""
        import sys
        def report(kind, error, traceback):
            print("reported", kind.__name__, "from", traceback.tb_frame.f_globals["__name__"])
        sys.excepthook = report
        queuety.workflow("w").then(lambda state: {step}).dispatch()
        {ending}
    """
    done = queuety_command("run", write_workflow(tmp_path, source))
    assert done.returncode == 1
    assert done.stdout.count(f"reported {error} from __main__\n") == 1


def test_standard_error_stays_open_for_exit_handlers_when_only_the_output_has_lost_its_reader(tmp_path):
    source = """
        import atexit, sys
        atexit.register(print, "cleaned up", file=sys.stderr)
        queuety.workflow("w").then(lambda state: None).dispatch()
    """
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([QUEUETY, "run", write_workflow(tmp_path, source)], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"cleaned up\n")
