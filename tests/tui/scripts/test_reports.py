"""What the commands print about a script's recording."""

import json
import re

import pytest

from queuety_tui.common.samples import samples
from tests.support.command import queuety_command
from tests.tui.scripts.support import record, write

pytestmark = pytest.mark.long


def printed(folder, *arguments):
    return re.sub(" +", " ", queuety_command(*arguments, cwd=folder).stdout)


def test_show_eval_and_check_speak_of_lines_and_calls(tmp_path):
    source = samples()["sales_script"].path.read_text()
    write(tmp_path, source)
    record(tmp_path)
    line = 1 + source.splitlines().index("sales = price(locate(fill_in(orders)))")

    shown = printed(tmp_path, "show", "r.queuety", "--step", f"line:{line}").splitlines()
    assert f"line {line} sales = price" in shown[0]
    assert "(3 calls" in shown[0]
    assert shown[2] == " locate(fill_in(orders)) 6 × 6 8 → 6 rows +1 column"
    assert len(shown) == 4
    assert printed(tmp_path, "show", "r.queuety", "--step", shown[0].split()[0].lstrip("#")).splitlines() == shown
    assert "the steps are 0 to 12" in queuety_command("show", "r.queuety", "--step", "41", cwd=tmp_path).stderr
    assert printed(tmp_path, "eval", "r.queuety", "len(sales)", "--at", f"line:{line}") == "6\n"
    assert "Choose from start, line:3" in queuety_command("show", "r.queuety", "--step", "line:2", cwd=tmp_path).stderr
    assert f"<br>line {line}" in printed(tmp_path, "show", "r.queuety", "--mermaid")
    assert "window" not in printed(tmp_path, "check", "r.queuety")
    assert json.loads(printed(tmp_path, "check", "r.queuety", "--json"))["advice"] is None


def test_diff_pairs_an_edited_line_with_its_old_self(tmp_path):
    write(tmp_path, "rate = 2\nunused = [0]\ntotal = rate * 10\nprint(total)\n")
    record(tmp_path)
    (tmp_path / "r.queuety").rename(tmp_path / "old.queuety")
    write(tmp_path, "rate = 2\n\nfee = 5\ntotal = sum([rate, fee])\nprint(total)\n")
    record(tmp_path)

    text = printed(tmp_path, "diff", "old.queuety", "r.queuety")
    assert "unused = [0] (only in A, line 2)" in text
    assert "fee = 5 (only in B, line 3)" in text
    assert "total = rate * 10 (A line 3, B line 4)\n B has: total = sum([rate, fee])\n ~ total: 20 → 7" in text


def test_diff_looks_inside_a_call_that_writes_no_variable(tmp_path):
    source = "def report():\n    total = {}\n    print(total)\n\ndef job():\n    report()\n\njob()\n"
    write(tmp_path, source.format(20))
    record(tmp_path)
    (tmp_path / "r.queuety").rename(tmp_path / "old.queuety")
    write(tmp_path, source.format(7))
    record(tmp_path)

    result = queuety_command("diff", "old.queuety", "r.queuety", cwd=tmp_path)
    assert result.returncode == 1
    assert "~ total: 20 → 7" in result.stdout
    assert "No differences" in printed(tmp_path, "diff", "old.queuety", "r.queuety", "--ignore", "total")
    assert "No differences" in printed(tmp_path, "diff", "r.queuety", "r.queuety")


def test_a_failure_is_not_blamed_on_a_line_whose_errors_were_handled(tmp_path):
    handled = "try:\n    int('x')\nexcept ValueError:\n    pass\n"
    write(tmp_path, f"{handled * 5}done = True\nint('y')\n")
    record(tmp_path)

    [failed] = [line for line in printed(tmp_path, "show", "r.queuety").splitlines() if "FAILED" in line]
    assert "line 22 int('y')" in failed
