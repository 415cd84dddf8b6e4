"""Dead variables: what `check` says of them, and what `--prune auto` does."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

import queuety
from tests.support.command import QUEUETY, queuety_command
from tests.tui.scripts.support import edit, resume, under_python, write

pytestmark = pytest.mark.long

CHAIN = """
import numpy
a = numpy.ones(250_000)
b = a + 1
c = b + 1
d = c + 1
print(d.sum())
"""


def run_auto(folder, source, *options):
    write(folder, source)
    done = queuety_command("run", "job.py", "--prune", "auto", "--record", "r.queuety", *options, cwd=folder)
    return done, queuety.load(folder / "r.queuety")


def freed(run):
    return {name: frame.line for frame in run.frames for name in frame.pruned}


def test_check_names_each_dead_variable_with_its_line_and_its_saving(tmp_path):
    write(tmp_path, CHAIN)
    said = queuety_command("check", "job.py", cwd=tmp_path).stdout
    assert "a (2.0 MB): del a after line 3 lowers the peak by 2.0 MB." in said
    assert "c (2.0 MB): del c after line 5 does not lower the peak by itself." in said
    assert "The state peaks at 8.0 MB, and with all of these deleted at 4.0 MB." in said
    [run] = json.loads(queuety_command("check", "job.py", "--json", cwd=tmp_path).stdout)["runs"]
    assert [(each["name"], each["line"]) for each in run["dead_variables"]["variables"]] == [
        ("a", 3),
        ("b", 4),
        ("c", 5),
    ]
    assert "No large variable" in queuety_command("check", "job.py", "--prune", "auto", cwd=tmp_path).stdout


def test_auto_frees_each_array_after_its_last_use_but_for_those_kept(tmp_path):
    done, run = run_auto(tmp_path, CHAIN, "--keep", "b")
    assert "1000000.0" in done.stdout
    assert freed(run) == {"a": 3, "c": 5}
    assert sorted(run.data) == ["b", "d"]


def test_the_variables_of_main_are_really_freed(tmp_path):
    source = """
    import numpy, weakref
    def main():
        first = numpy.ones(9)
        watch = weakref.ref(first)
        if first.any():
            second = first + 1
        print("freed:", watch() is None)
        print(second.sum())
    main()
    """
    done, run = run_auto(tmp_path, source)
    assert "freed: True" in done.stdout
    assert freed(run)["first"] == 6


@pytest.mark.parametrize(
    "use",
    [
        "print(eval('ar' + 'ray').sum())",
        "print(pandas.DataFrame({'x': [1]}).query('x in @array').shape)",
        "print(total())",
        "print(list(lazy))",
        "print(alias.sum(), os.path.exists(path))",
    ],
)
def test_the_rule_spares_what_can_still_be_reached(tmp_path, use):
    made = {
        "print(total())": "total = lambda: array.sum()",
        "print(list(lazy))": "lazy = (array[i] for i in range(3))",
    }.get(use, "alias = array")
    source = f"""
    import numpy, os, pandas, tempfile
    folder = tempfile.TemporaryDirectory()
    path = folder.name
    array = numpy.ones(3)
    {made}
    other = 1
    {use}
    """
    done, run = run_auto(tmp_path, source, "--quiet")
    assert (done.returncode, done.stdout) == (0, under_python(tmp_path).stdout)
    assert freed(run).keys().isdisjoint({"array", "folder"})


def test_a_later_use_is_a_pruned_read_that_keep_cures(tmp_path):
    (tmp_path / "query.txt").write_text("x in @wanted")
    source = """
    import numpy, pandas, pathlib
    wanted = numpy.arange(2)
    table = pandas.DataFrame({"x": [1, 5]})
    print("rows:", len(table.query(pathlib.Path("query.txt").read_text())))
    """
    done, run = run_auto(tmp_path, source)
    assert done.returncode == 1
    assert "error: pruned-read" in done.stderr
    assert "so --prune auto freed it. Add --keep wanted" in done.stderr
    assert run.frames[-1].missed == ["wanted"]
    assert resume(tmp_path, "--keep", "wanted").stdout == "rows: 1\n"


@pytest.mark.parametrize("in_main", [False, True])
def test_a_rerun_restores_a_freed_variable_that_an_edit_uses_again(tmp_path, in_main):
    source = f"def main():{textwrap.indent(CHAIN, '    ')}main()\n" if in_main else CHAIN
    run_auto(tmp_path, source)
    edit(tmp_path / "job.py", "print(d.sum())", "print(d.sum(), a.sum())")
    assert resume(tmp_path).stdout == under_python(tmp_path).stdout == "1000000.0 250000.0\n"
    run = queuety.load(tmp_path / "r.queuety")
    assert "b" not in run.data
    assert run.findings == []


def test_without_history_a_script_resumes_and_stops_where_a_value_is_gone(tmp_path):
    source = CHAIN.replace("print(d.sum())", "for _ in range(2):\n    d += 1\nprint(d.sum() / missing)")
    assert run_auto(tmp_path, source, "--no-history")[0].returncode == 1
    edit(tmp_path / "job.py", " / missing", ", a.sum()")
    refused = resume(tmp_path)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "That value of 'a' is gone" in refused.stderr
    edit(tmp_path / "job.py", ", a.sum()", "")
    assert resume(tmp_path).stdout == "1500000.0\n"
    assert queuety.load(tmp_path / "r.queuety").frames[-1].written == []


def test_the_peak_is_below_that_of_python(tmp_path):
    steps = "".join(f"a{number + 1} = a{number} + 1\n" for number in range(1, 8))
    write(tmp_path, f"import numpy\na1 = numpy.ones(15_000_000)\n{steps}print(a8[0])\n")

    def peak(*command):
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
            return os.wait4(process.pid, 0)[2].ru_maxrss

    assert peak(QUEUETY, "run", "job.py", "--prune", "auto") < 0.7 * peak(sys.executable, "job.py")
