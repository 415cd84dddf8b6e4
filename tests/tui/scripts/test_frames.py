"""What a script's recording holds, as `queuety.load` gives it."""

import pytest

from tests.tui.scripts.support import frames_of, on_line

pytestmark = pytest.mark.long


def test_every_kind_of_change_is_seen_at_its_line(tmp_path):
    frames = frames_of(
        tmp_path,
        """
        import numpy as np
        def grow():
            log.append(1)
        log = []
        xs = [1]
        holder = {"xs": xs}
        holder["xs"].append(2)
        grow()
        base = np.zeros(4)
        view = base[:2]
        view += 1
        print(xs, base)
        del log
        """,
    )
    assert [(frame.kind, frame.line) for frame in frames[1:3]] == [("statement", 1), ("statement", 4)]
    changes = {frame.line: sorted(frame.changed) for frame in frames if frame.changed}
    assert changes == {7: ["holder", "xs"], 8: ["log"], 11: ["base", "view"]}
    assert list(on_line(frames, 13).deleted) == ["log"]
    assert on_line(frames, 12).printed == "[1, 2] [1. 1. 0. 0.]\n"


def test_each_frame_has_the_memory_that_the_process_held(tmp_path):
    frames = frames_of(tmp_path, "import time\ntime.sleep(0.2)\nx = 1\n")
    assert max(frame.record.details.memory for frame in frames) > 1_000_000


def test_a_chain_s_calls_are_parts_with_their_tables(tmp_path):
    frames = frames_of(
        tmp_path,
        """
        import pandas as pd
        df = pd.DataFrame({"k": [1, 2, 3, None]})
        shops = pd.DataFrame({"k": [1.0, 2.0]})
        out = (df.dropna()
               .merge(shops)
               .query("k > 1"))
        def clean(rows):
            return rows[1:]
        n = len(clean([{"a": 1}, {"a": 2}]))
        """,
    )
    parts = [(part.label, len(part.output)) for part in on_line(frames, 4).parts]
    assert parts == [("dropna()", 3), ("merge(shops)", 2), ("query('k > 1')", 1)]
    assert [part.output for part in on_line(frames, 9).parts] == [[{"a": 2}]]


def test_a_loop_shows_its_first_passes_and_then_the_rest_as_one_step(tmp_path):
    frames = frames_of(tmp_path, "total = 0\nfor n in range(1000):\n    total += n\n")
    inside = frames[2].children
    assert [frame.data.get("n") for frame in inside] == [None, 0, 0, 1, 1, 2, 2, 999]
    assert inside[-1].name == "the rest of the loop"
    assert frames[2].data == {"total": 499500, "n": 999}


def test_the_statements_of_main_are_the_script_s_own(tmp_path):
    frames = frames_of(
        tmp_path,
        """
        def main():
            with open(__file__) as file:
                size = len(file.read())
            if size:
                kind = "text"
        if __name__ == "__main__":
            main()
        """,
    )
    assert [frame.line for frame in frames[1:]] == [1, 6, 7, 2, 3, 4, 5]
    assert frames[-1].data["kind"] == "text"


def test_a_failure_shows_the_variables_where_it_was_raised(tmp_path):
    frames = frames_of(
        tmp_path,
        """
        def check(row):
            ratio = 10 / row
        try:
            for row in range(50, -1, -1):
                check(row)
        finally:
            done = True
        """,
    )
    failed = frames[-1]
    assert (failed.status, failed.line, failed.error.type, failed.error.line) == ("failed", 4, "ZeroDivisionError", 2)
    assert failed.data["row"] == 0


def test_what_cannot_be_stored_is_described(tmp_path):
    frames = frames_of(
        tmp_path,
        """
        import sqlite3, threading
        db = sqlite3.connect(":memory:")
        squares = (n * n for n in range(3))
        settings = {"lock": threading.Lock(), "size": 2}
        """,
    )
    state = frames[-1].as_dict(state=True)["state"]
    assert state["db"]["text"] == "<Connection>"
    assert state["squares"]["text"] == "<generator genexpr>"
    assert (state["settings"]["lock"]["text"], state["settings"]["size"]) == ("<lock>", 2)


def test_files_and_effects_are_noted(tmp_path):
    (tmp_path / "in.csv").write_text("n\n1\n")
    frames = frames_of(
        tmp_path,
        """
        import subprocess, sys, polars as pl
        def save(table):
            table.write_csv("out.csv")
        df = pl.read_csv("in.csv")
        save(df)
        subprocess.run([sys.executable, "-c", "pass"])
        """,
    )
    assert list(on_line(frames, 4).record.details.files_read) == [str(tmp_path / "in.csv")]
    assert [str(effect) for effect in on_line(frames, 5).record.details.effects] == ["writes out.csv"]
    assert [effect.kind for effect in on_line(frames, 6).record.details.effects] == ["program"]


def test_an_error_from_compiled_code_is_placed_at_the_users_line(tmp_path):
    error = frames_of(tmp_path, "import pandas as pd\nwhen = pd.Timestamp('soon')")[-1].error
    assert (error.line, error.source) == (2, "when = pd.Timestamp('soon')")
