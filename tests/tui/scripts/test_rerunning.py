"""After an edit, going on with a script gives what `python` gives, and repeats no more than it must."""

import textwrap

import pytest

from tests.tui.scripts.random_projects import RandomProject
from tests.tui.scripts.support import edit, record, resume, write

pytestmark = pytest.mark.long


@pytest.mark.parametrize("seed", range(6))
def test_a_random_edit_gives_what_a_fresh_run_gives(tmp_path, seed):
    project = RandomProject(seed, tmp_path)
    assert record(project.folder).stderr == ""
    for _ in range(3):
        expected = project.edit()
        done = resume(project.folder)
        if done.returncode == 2 and "To allow it" in done.stderr:
            done = resume(project.folder, *done.stderr.split()[-2:])
        assert done.stderr == ""
        assert project.result == expected


SLOW = """
def slow(value):
    with open("slow calls", "a") as calls:
        calls.write("x")
    return value
"""


def rerun(folder, source, old, new):
    """Return what the re-run prints, and how often `slow` has been called in all."""
    path = write(folder, SLOW + textwrap.dedent(source))
    record(folder)
    edit(path, old, new)
    done = resume(folder)
    assert done.stderr == ""
    return done.stdout, len((folder / "slow calls").read_text())


@pytest.mark.parametrize(
    ("source", "old", "new", "printed"),
    [
        ("x = slow(1)\ndef f(n):\n    return n + 1\nprint(f(x))", "n + 1", "n + 2", "3\n"),
        ("x = slow(1)\nprint(x)", "print(x)", "import math\nprint(math.floor(x + 1.5))", "2\n"),
        ("x = slow(1)\nprint(x)", "print(x)", "print(x)\nprint(x + 1)", "2\n"),
        ("x = slow(1)\nprint(x)", "x = slow(1)", "# Loading.\nx = slow( 1 )", ""),
        ("x = slow(1)\nprint(x / 0)", "x / 0", "x / 2", "0.5\n"),
        ("it = iter([1, 2, 3])\nnext(it)\nx = slow(1)\nprint(next(it) + x)", "+ x", "- x", "1\n"),
        (
            "import logging, sys\nlogging.basicConfig(stream=sys.stdout)\nx = slow(1)\nlogging.error(x)",
            "(x)",
            "(-x)",
            "ERROR:root:-1\n",
        ),
        ("import os\nos.environ['MODE'] = 'a'\nx = slow(1)\nprint(x)", "print(x)", "print(os.getenv('MODE'))", "a\n"),
        (
            "from collections import namedtuple\nP = namedtuple('P', 'n')\np = P(slow(1))\nprint(p)",
            "(p)",
            "([p])",
            "[P(n=1)]\n",
        ),
        ("with open(__file__) as f:\n    x = slow(1)\n    print(x)", "print(x)", "print(x, f.closed)", "1 False\n"),
        (
            "class Job:\n    def load(self):\n        self.n = slow(1)\n    def clean(self):\n        self.n += 1\n"
            "job = Job()\njob.load()\njob.clean()\nprint(job.n)",
            "+= 1",
            "+= 5",
            "6\n",
        ),
        (
            "import click\n@click.command()\n@click.option('-n', default=2)\n"
            "def main(n):\n    x = slow(n)\n    print(x)\nmain()",
            "print(x)",
            "print(x + n)",
            "4\n",
        ),
        (
            "import asyncio\nasync def main():\n"
            "    x = slow(1)\n    await asyncio.sleep(0)\n    print(x)\nasyncio.run(main())",
            "print(x)",
            "print(-x)",
            "-1\n",
        ),
    ],
)
def test_the_slow_step_before_an_edit_does_not_run_again(tmp_path, source, old, new, printed):
    assert rerun(tmp_path, source, old, new) == (printed, 1)


def test_a_row_that_was_never_committed_is_inserted_again_only_when_asked(tmp_path):
    source = """
        import sqlite3
        db = sqlite3.connect("shop.db")
        db.execute("create table if not exists t (n)")
        db.execute("insert into t values (1)")
        1 / 0
        db.commit()
        print(db.execute("select n from t").fetchall())
    """
    path = write(tmp_path, source)
    record(tmp_path)
    edit(path, "1 / 0", "1 / 1")
    refused = resume(tmp_path)
    assert refused.returncode == 2
    assert "line 4 uses the database shop.db" in refused.stderr
    assert resume(tmp_path, *refused.stderr.split()[-2:]).stdout == "[(1,)]\n"


def test_committed_rows_are_not_inserted_again(tmp_path):
    source = """
        import sqlite3
        db = sqlite3.connect("shop.db")
        db.row_factory = lambda cursor, row: row[0]
        db.execute("create table t (n)")
        db.execute("insert into t values (?)", [slow(1)])
        db.commit()
        print(db.execute("select n from t").fetchall())
    """
    assert rerun(tmp_path, source, "select n", "select n + 1") == ("[2]\n", 1)


def test_other_arguments_begin_again_from_the_top(tmp_path):
    write(tmp_path, "import sys\nday = sys.argv[1]\nprint(day)")
    record(tmp_path, "monday")
    assert resume(tmp_path, "--", "tuesday").stdout == "tuesday\n"
    assert resume(tmp_path, "--", "tuesday").stdout == ""


def test_forgotten_arguments_are_refused_and_lose_nothing(tmp_path):
    write(tmp_path, "import sys\nday = sys.argv[1]\nprint('first')\nprint(day)")
    record(tmp_path, "monday")
    refused = resume(tmp_path, "--from", "line:4")
    assert refused.returncode == 2
    assert "was run with arguments. Give them again after --" in refused.stderr
    assert resume(tmp_path, "--from", "line:4", "--", "monday").stdout == "monday\n"


@pytest.mark.parametrize("read", ["input()", "sys.stdin.readline().strip()", "ask()"])
def test_text_that_is_piped_in_again_is_read_from_its_start(tmp_path, read):
    source = f"import sys\ndef ask():\n    return input()\nprint('slow')\na = {read}\nn = 1\nb = {read}\nprint(a, b, n)"
    write(tmp_path, source)
    record(tmp_path, input="a\nb\n")
    write(tmp_path, source.replace("n = 1", "n = 2"))
    assert resume(tmp_path, input="a\nb\n").stdout == "a b 2\n"
    assert resume(tmp_path, input="c\nd\n").stdout == "c d 2\n"

    write(tmp_path, source.replace("n = 1", "n = 2").replace("a, b, n", "b, a"))
    assert resume(tmp_path).stdout == "d c\n"  # With nothing piped in, what was read is kept.


def test_set_and_from_choose_the_variable_and_the_line(tmp_path):
    write(tmp_path, "a = 1\nprint('first')\nprint(a)")
    record(tmp_path)
    assert resume(tmp_path, "--from", "line:3", "--set", "a=5").stdout == "5\n"
    refusal = resume(tmp_path, "--from", "line:9").stderr
    assert "Name one by its line" in refusal
    assert "name the line that calls it" in refusal


def test_a_variable_can_be_set_for_a_line_that_writes_a_file(tmp_path):
    write(tmp_path, "from pathlib import Path\na = 1\nPath('out.txt').write_text(str(a))")
    record(tmp_path)
    assert resume(tmp_path, "--from", "line:3", "--set", "a=5").stderr == ""
    assert (tmp_path / "out.txt").read_text() == "5"


def test_a_new_file_in_a_listed_folder_is_a_change_and_the_script_s_own_is_not(tmp_path):
    write(tmp_path, "1", "data/a.txt")
    write(tmp_path, "import glob\nprint(len(glob.glob('data/*.txt')))\nopen('data/report.md', 'w').close()")
    record(tmp_path)
    assert resume(tmp_path).stdout == ""
    write(tmp_path, "2", "data/b.txt")
    assert resume(tmp_path).stdout == "2\n"


@pytest.mark.parametrize("found", ["glob.glob('*.json')", "os.path.exists('local.json')"])
def test_a_new_file_that_a_line_looked_for_is_noticed(tmp_path, found):
    write(tmp_path, f"import glob, os\nfound = {found}\nprint(bool(found))")
    assert record(tmp_path).stdout == "False\n"
    write(tmp_path, "{}", "local.json")
    assert resume(tmp_path).stdout == "True\n"


@pytest.mark.parametrize(
    "line",
    [
        "exec(open('rates.py').read())",
        "RATE = runpy.run_path('rates.py')['RATE']",
        "RATE = int(subprocess.check_output([sys.executable, 'rates.py']))",
    ],
)
def test_a_change_to_a_file_of_code_that_a_line_runs_is_noticed(tmp_path, line):
    rates = write(tmp_path, "RATE = 2\nprint(RATE)", "rates.py")
    write(tmp_path, f"import runpy, subprocess, sys\n{line}\nprint('rate', RATE)")
    record(tmp_path)
    edit(rates, "2", "3")
    assert resume(tmp_path).stdout.endswith("rate 3\n")
