import json

import pandas
import polars
import pytest

from queuety_samples import long_pipeline
from tests.engine.analysis.flows import EXPORTS, flow, loop, writes
from tests.support.command import queuety_command


@pytest.fixture
def diff(tmp_path):
    def record_and_compare(left, right, *options):
        files = tmp_path / "a.queuety", tmp_path / "b@1.queuety"
        for workflow, file in zip((left, right), files, strict=True):
            workflow.dispatch(record=file)
        return queuety_command("diff", *files, *options)

    return record_and_compare


def test_text_gives_the_first_difference_and_lines_up_the_rest(diff):
    left = flow(writes(rows=[{"ok": 1}], gone=None)).then(writes(z=1), "last")
    right = flow(writes(rows=[{"ok": True}]), writes(x="\x1b[2J\u202e")).then(writes(z=1), "last")
    done = diff(left, right)

    assert done.returncode == 1
    assert done.stdout.splitlines()[3:11] == [
        "First difference: s1 (A #1, B #1)",
        "  same: payload",
        "  s1 (A #1, B #1)",
        "    - gone: None",
        "    ~ rows[0].ok: 1 → True",
        "  s2 (only in B, #2)",
        r'    + x: "\u001b[2J\u202e"',
        "  same: last",
    ]


def test_json(diff):
    done = diff(flow(writes(a=1), writes()), flow(writes(a=1.5), writes()), "--json")
    report = json.loads(done.stdout)
    changed = [{"path": "a", "kind": "changed", "left": 1, "right": 1.5}]

    assert (done.returncode, report["same"], report["final"]) == (1, False, changed)
    assert (report["first"]["name"], report["first"]["differences"]) == ("s1", changed)
    assert [step["same"] for step in report["steps"]] == [True, False, True]


def test_ignored_timestamps_leave_no_difference(diff):
    done = diff(*(flow(writes(meta={"at": t}, day=t)) for t in (1, 2)), "--ignore", "at", "--ignore", "day")

    assert done.returncode == 0
    assert "No differences" in done.stdout


def test_long_strings_show_where_they_part_and_long_reports_end(diff):
    done = diff(*(loop(lambda state, turn, end=end: {"text": "x" * 500 + end}, 30) for end in "AB"))

    assert f'x[-{"x" * 20}A-]{{+{"x" * 20}B+}}"' in done.stdout
    assert done.stdout.count("  body (A #") == 20
    assert "More steps differ" in done.stdout


def test_many_differences_are_counted_with_the_first_examples(diff, tmp_path):
    old = [{"id": n, "name": f"n{n}", "price": 10} for n in range(3000)]
    new = [row | {"tax": 2} for row in old if row["id"] % 3]
    new[5]["price"] = 11
    prompt = "You are a helpful assistant. " * 5 + "Answer {} and cite your sources. " + "Thank you. " * 20
    runs = [flow(writes(rows=rows, prompt=prompt.format(how))) for rows, how in [(old, "briefly"), (new, "fully")]]
    lines = [line.strip() for line in diff(*runs).stdout.splitlines()]

    assert "~ rows: -1,000 rows  +1 column  1 cell changed" in lines
    assert {"Rows are matched by id.", "The changed cells are in price (1).", "~ rows[5].price: 10 → 11"} < set(lines)
    assert '- rows[3]: {"id": 3, "name": "n3", "price": 10}' in lines
    assert any("assistant. Answer [-briefly-]{+fully+} and cite" in line for line in lines)
    assert len(lines) < 30
    by_name = queuety_command("diff", tmp_path / "a.queuety", tmp_path / "b@1.queuety", "--match-by", "name")
    assert "Rows are matched by name." in by_name.stdout


@pytest.mark.long
def test_branches_of_one_recording(tmp_path):
    path = tmp_path / "run.queuety"
    flow(writes(a=1), lambda state: {"b": state["a"]}).dispatch(record=path).fork(1, set={"a": 2}).resume()

    assert "First difference: edit (only in B, #2)" in queuety_command("diff", f"{path}@main", path).stdout
    assert queuety_command("diff", f"{path}@1", path).returncode == 0
    unknown = queuety_command("diff", f"{path}@7", path)
    assert (unknown.returncode, "has no branch '7'. It has main and 1." in unknown.stderr) == (2, True)


def test_exports():
    done = queuety_command("diff", EXPORTS / "doc_no_prune.json", EXPORTS / "doc_prune2.json", "--json")

    assert done.returncode == 1
    assert {difference["kind"] for difference in json.loads(done.stdout)["final"]} == {"removed"}


@pytest.mark.parametrize(("file", "said"), [(long_pipeline.__file__, "never runs code"), ("nowhere@1", "no such file")])
def test_a_wrong_file_exits_2(file, said):
    done = queuety_command("diff", file, file)

    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_masked_columns_changed_cells_are_counted_and_stay_masked(diff):
    old = pandas.DataFrame({"user": [*"abcdef"], "password": [f"swordfish{n}" for n in range(6)]})
    new = old.assign(password=["swordfish0", *(f"marlin{n}" for n in range(5))])
    done = diff(flow(writes(users=old)), flow(writes(users=new)))
    lines = {line.strip() for line in done.stdout.splitlines()}

    assert {"~ users: 5 cells changed", "The changed cells are in password (5)."} < lines
    assert '~ users.password[1]: "[masked]" → "[masked]"' in lines
    assert "swordfish" not in done.stdout
    assert "marlin" not in done.stdout


def test_row_order_and_float_drift_can_be_ignored(diff, tmp_path):
    left = flow(writes(rows=pandas.DataFrame({"shop": ["a", "b", "c"], "mean": [0.1 + 0.2, 1.0, 2.0]})))
    right = flow(writes(rows=pandas.DataFrame({"shop": ["c", "b", "a"], "mean": [2.0, 1.0, 0.3]})))
    assert diff(left, right, "--unordered").returncode == 1
    files = tmp_path / "a.queuety", f"{tmp_path}/b@1.queuety@branch 0"
    assert queuety_command("diff", *files, "--tolerance", "1e-9").returncode == 1
    assert queuety_command("diff", *files, "--unordered", "--tolerance", "1e-9").returncode == 0


@pytest.mark.long
def test_a_query_is_said_to_have_no_recorded_rows(diff, tmp_path):
    (tmp_path / "a.csv").write_text("n\n1\n")
    scan = flow(writes(query=polars.scan_csv(tmp_path / "a.csv")))
    assert "Only the queries in query are compared, since their rows were not recorded." in diff(scan, scan).stdout
    (tmp_path / "a.csv").write_text("n\n2\n")
    done = queuety_command("eval", tmp_path / "a.queuety", "query.collect()", "--trust")
    assert (done.stdout, done.stderr) == (
        "n\n2\n",
        "The rows of query were not recorded. Any that are shown are as of now.\n",
    )


def test_a_conversation_gains_messages(diff):
    chat = [{"role": "user", "content": f"Question {number}"} for number in range(6)]
    assert "~ chat: +5 messages" in diff(flow(writes(chat=chat[:1])), flow(writes(chat=chat))).stdout


class Grade:
    spelling = "Grade({})"

    def __init__(self, mark):
        self._mark = mark

    def __reduce__(self):
        return Grade, (self._mark,)

    def __repr__(self):
        return self.spelling.format(self._mark)


def test_an_object_that_a_new_version_only_spells_otherwise_is_equal(tmp_path, monkeypatch):
    flow(writes(grade=Grade(3))).dispatch(record=tmp_path / "old.queuety")
    monkeypatch.setattr(Grade, "spelling", "Grade(mark={})")
    flow(writes(grade=Grade(3))).dispatch(record=tmp_path / "new.queuety")
    flow(writes(grade=Grade(4))).dispatch(record=tmp_path / "other.queuety")
    assert queuety_command("diff", tmp_path / "old.queuety", tmp_path / "new.queuety").returncode == 0
    assert (
        "Grade(3) → Grade(mark=4)"
        in queuety_command("diff", tmp_path / "old.queuety", tmp_path / "other.queuety").stdout
    )
