"""A notebook runs as Jupyter's "run all" would, and is fixed as a script is."""

import json
import os

import pytest

import queuety
from queuety_tui.common.samples import samples
from queuety_tui.launch.options import Launch, LoadError
from queuety_tui.session.debug_session import DebugSession
from tests.support.command import queuety_command
from tests.tui.scripts.support import edit, record, resume
from tests.tui.scripts.test_stepping import rerun_to_end, run_on, step

pytestmark = pytest.mark.long

NAME = "job.ipynb"
COUNTS_ITS_RUNS = (
    "def load():\n    with open('loads', 'a') as log:\n        log.write('x')\n    return [1, 2]\nxs = load()"
)


def code(source, *tags):
    return {"cell_type": "code", "source": source, "metadata": {"tags": tags}, "outputs": [], "execution_count": None}


def write_notebook(folder, *cells, **metadata):
    cells = [code(cell) if isinstance(cell, str) else cell for cell in cells]
    folder.mkdir(exist_ok=True)
    path = folder / NAME
    path.write_text(json.dumps({"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}, indent=1))
    return path


def printed_by(folder, *cells):
    write_notebook(folder, *cells)
    done = record(folder, name=NAME)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def frames_in(folder):
    return queuety.load(folder / "r.queuety").frames


def resumed(folder, old, new):
    edit(folder / NAME, old, new)
    done = resume(folder, name=NAME)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_only_a_cell_s_last_expression_is_shown(tmp_path):
    cells = ["1\n2", "a = 3; a", "4;  # quiet", "None", "'text'", "if a:\n    5", "display(6, 7)", "\n  a + 5", "_ + 1"]
    assert printed_by(tmp_path, *cells) == ["2", "3", "'text'", "6", "7", "8", "9"]


def test_magics_and_shell_lines_work_and_their_variables_are_seen(tmp_path):
    printed = printed_by(
        tmp_path,
        "who = 'you'\n!echo hello \\\n  $who\nwords = !echo a; echo b",
        "%%capture held\nprint('hidden')\n!echo too\ninside = 1",
        "%%writefile helper.py\nSIZE = 4",
        "import helper\n%time inside = helper.SIZE",
        "%%time\nslow = inside * 2\nslow",
        "%timeit -q -n1 -r1 slow",
        "mkdir below",
        "%cd -q below\nopen('made', 'w').close()",
        "list(words), held.stdout",
        "len?",
    )
    untimed = [line for line in printed if not line.startswith(("CPU times", "Wall time"))]
    assert len(printed) - len(untimed) == 4
    assert untimed[:4] == ["hello you", "Writing helper.py", "8", "(['a', 'b'], 'hidden\\ntoo\\n')"]
    assert untimed[4].startswith("Signature: len(")
    assert (tmp_path / "below/made").exists()
    frames = {frame.name: frame for frame in frames_in(tmp_path)}
    assert frames["%%capture held"].state["inside"] == 1
    assert frames["%time inside = helper.SIZE"].state["inside"] == 4
    assert frames["slow = inside * 2"].line == 23
    assert set(frames["len?"].state) - {"_steps"} == {"who", "words", "held", "inside", "slow"}


def test_it_runs_in_its_own_folder_and_writes_neither_itself_nor_a_profile(tmp_path):
    path = write_notebook(tmp_path / "work", "import os\nos.path.basename(os.getcwd())", "%cd -q ..")
    before = path.read_bytes()
    (tmp_path / "home").mkdir()
    environment = os.environ | {"HOME": str(tmp_path / "home")}
    done = record(tmp_path, name=f"work/{NAME}", env=environment)
    assert done.stdout == "'work'\n"
    assert frames_in(tmp_path)[-1].name == "%cd -q .."
    assert path.read_bytes() == before
    assert not [each for each in (tmp_path / "home").rglob("*") if "ipython" in each.name]


def test_await_and_a_future_import_may_stand_in_any_cell(tmp_path):
    later = "from __future__ import annotations\nasync def f(n: Unknown):\n    return await asyncio.sleep(0, n)"
    assert printed_by(tmp_path, "import asyncio", later, "await f(3)") == ["3"]


def test_pandas_lays_out_a_table_as_in_a_notebook(tmp_path):
    assert printed_by(tmp_path, "import pandas\npandas.get_option('display.max_columns')") == ["20"]


def test_an_error_ends_the_run_and_shows_its_cell_s_source(tmp_path):
    write_notebook(tmp_path, "def f(n):\n    return 1 / n", "print('before')\nf(0)", "print('after')")
    done = record(tmp_path, name=NAME)
    assert (done.returncode, done.stdout) == (1, "before\n")
    assert "    return 1 / n\n" in done.stderr
    assert done.stderr.endswith("ZeroDivisionError: division by zero\nIn cell 2, line 2.\n")
    assert resumed(tmp_path, "f(0)", "f(2)") == ["0.5", "after"]


def test_a_tagged_cell_may_raise_or_be_skipped(tmp_path):
    raising = [code(source, "raises-exception") for source in ("a = 1\n1 / 0\na = 2", "def (")]
    write_notebook(tmp_path, *raising, code("a = 3", "skip-execution"), "a")
    done = record(tmp_path, name=NAME)
    assert (done.returncode, done.stdout) == (0, "1\n")
    assert "ZeroDivisionError" in done.stderr
    assert "SyntaxError" in done.stderr
    assert resumed(tmp_path, '"a"', '"a + 10"') == ["11"]


def test_figures_end_with_their_cell_also_in_a_re_run(tmp_path):
    figure = "<Figure size 640x480 with 1 Axes>"
    cells = ["%matplotlib inline\nimport matplotlib.pyplot as plt", "plt.plot([1, 2])\nn = 1", "plt.get_fignums()"]
    assert printed_by(tmp_path, *cells) == [figure, "[]"]
    assert resumed(tmp_path, "n = 1", "n = 1\\nlen(plt.gca().lines)") == ["1", figure, "[]"]
    assert resumed(tmp_path, "plt.get_fignums()", "plt.get_fignums(), n") == ["([], 1)"]


def test_a_resume_repeats_set_up_magics_and_no_other_work(tmp_path):
    cells = ["%precision 2\n!echo x >> shell", COUNTS_ITS_RUNS, "def f(n):\n    return n / 3", "%time ys = xs", "f(1)"]
    assert printed_by(tmp_path, *cells)[-1] == "0.33"
    assert resumed(tmp_path, "n / 3", "n / 6") == ["0.17"]
    assert resumed(tmp_path, "f(1)", "ys.append(3)\\nxs") == ["[1, 2, 3]"]
    assert (tmp_path / "loads").read_text() == "x"
    assert (tmp_path / "shell").read_text() == "x\n"


def test_a_resume_knows_the_last_result_and_sees_a_semicolon(tmp_path):
    assert printed_by(tmp_path, "20 + 1", "_ * 2", "5 + 5;") == ["21", "42"]
    assert resumed(tmp_path, "5 + 5;", "5 + 5") == ["10"]
    assert resumed(tmp_path, "_ * 2", "_ * 3") == ["63", "10"]


def test_a_save_that_changes_only_outputs_and_prose_runs_nothing(tmp_path):
    printed_by(tmp_path, COUNTS_ITS_RUNS, "xs")
    shown = code("xs") | {"execution_count": 9, "outputs": [{"output_type": "stream", "name": "stdout", "text": "1"}]}
    write_notebook(tmp_path, {"cell_type": "markdown", "source": "# Load", "metadata": {}}, COUNTS_ITS_RUNS, shown)
    done = resume(tmp_path, name=NAME)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "loads").read_text() == "x"


def test_the_debugger_takes_in_a_saved_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_notebook(tmp_path, "%load_ext autoreload", COUNTS_ITS_RUNS, "total = sum(xs)")
    session = DebugSession(Launch(path, is_script=True), save=False, terminal=False)
    try:
        debugger = session.debugger()
        assert step(debugger) == {}
        assert run_on(debugger)["total"] == 3
        whole = path.read_text()
        path.write_text(whole[:50])
        with pytest.raises(LoadError, match="damaged"):
            debugger.rerun_changed()
        path.write_text(whole.replace("sum(xs)", "max(xs)"))
        assert rerun_to_end(debugger) == {"xs": [1, 2], "total": 2}
        assert (tmp_path / "loads").read_text() == "x"
    finally:
        session.close()


def test_an_old_format_a_byte_order_mark_and_windows_lines_are_read(tmp_path):
    cells = [
        {"cell_type": "heading", "level": 1, "source": ["Sums"], "metadata": {}},
        {"cell_type": "code", "input": ["a = 'é'\r\n", "a"], "language": "python", "outputs": [], "metadata": {}},
    ]
    old = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": cells, "metadata": {}}]}
    (tmp_path / NAME).write_text(json.dumps(old, ensure_ascii=False), encoding="utf-8-sig")
    assert record(tmp_path, name=NAME).stdout == "'é'\n"


def test_an_empty_notebook_runs(tmp_path):
    assert printed_by(tmp_path) == []


@pytest.mark.parametrize("text", ["", '{"cells": [', "[]", '{"nbformat": 4, "cells": [3]}', '{"nbformat": 99}'])
def test_a_damaged_notebook_is_refused_in_a_line(tmp_path, text):
    (tmp_path / NAME).write_text(text)
    done = record(tmp_path, name=NAME)
    assert done.returncode == 2
    assert "job.ipynb is damaged, or is not a Jupyter notebook" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_another_language_is_refused(tmp_path):
    write_notebook(tmp_path, "x <- 1", kernelspec={"name": "ir", "display_name": "R", "language": "R"})
    done = record(tmp_path, name=NAME)
    assert done.returncode == 2
    assert "job.ipynb is a notebook in R." in done.stderr


def test_a_syntax_error_names_its_cell_and_line_and_nothing_runs(tmp_path):
    write_notebook(tmp_path, "print('ran')", "!ls\nx = (1,\n", "2)")
    done = queuety_command("run", NAME, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert "'(' was never closed (cell 2, line 2)\n    x = (1,\n" in done.stderr


def test_a_missing_extra_is_named(tmp_path):
    write_notebook(tmp_path, "1")
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['nbformat'] = None\n")
    done = record(tmp_path, name=NAME, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert done.returncode == 2
    assert done.stderr.endswith("To run job.ipynb, install the extra queuety-tui[notebooks].\n")


def test_the_sample_runs(tmp_path):
    done = queuety_command("run", "--quiet", samples()["weather_notebook"].path, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "'Oslo'")


def test_a_change_to_a_file_that_a_magic_ran_is_noticed(tmp_path):
    (tmp_path / "rates.py").write_text("def taxed(price):\n    return price * 2\n")
    assert printed_by(tmp_path, COUNTS_ITS_RUNS, "%run -i rates.py", "taxed(sum(xs))") == ["6"]
    assert resume(tmp_path, name=NAME).stdout == ""
    edit(tmp_path / NAME, "sum(xs)", "max(xs)")
    assert resume(tmp_path, name=NAME).stdout == "4\n"
    edit(tmp_path / "rates.py", "2", "3")
    assert resume(tmp_path, name=NAME).stdout == "6\n"
    assert (tmp_path / "loads").read_text() == "x"
