"""`queuety show --svg`, and the script that draws the README's pictures."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import queuety
from queuety_tui.common.samples import samples
from queuety_tui.tour.slides import CELL
from tests.support.command import queuety_command, write_workflow

SVG = "{http://www.w3.org/2000/svg}"
ROOT = Path(__file__).parents[3]


def texts(path):
    return list(ElementTree.parse(path).iter(f"{SVG}text"))


def prose(path):
    return " ".join(element.text for element in texts(path))


def assert_stands_alone(path):
    source = path.read_text(encoding="utf-8").replace('xmlns="http://www.w3.org/2000/svg"', "")
    assert not re.search(r'://|url\(|@import|<script|href="[^#]', source)
    assert all("textLength" in element.attrib for element in texts(path))


@pytest.fixture
def recording(tmp_path):
    queuety_command("run", samples()["silent_bug"].path, "--record", tmp_path / "run.queuety")
    return tmp_path / "run.queuety"


@pytest.mark.long
def test_a_picture_of_each_frame_that_names_no_key(recording, tmp_path):
    result = queuety_command("show", recording, "--svg", tmp_path / "talk" / "slides")
    assert (result.returncode, result.stdout) == (0, "")
    assert "Wrote 7 pictures" in result.stderr
    pictures = sorted((tmp_path / "talk" / "slides").iterdir())
    assert [path.name for path in pictures] == [f"frame-00{number}.svg" for number in range(7)]
    assert "State after price_lines" in prose(pictures[3])
    assert "Pruned config" in prose(pictures[3])
    assert "read a pruned key" in prose(pictures[5])
    for path in pictures:
        assert_stands_alone(path)
        assert not re.search(r"Help|Quit|advice|Findings|Enter|Space|\b[sSPKx] [a-z]", prose(path))


@pytest.mark.long
def test_an_export_at_another_size(tmp_path):
    export = samples()["php_export"].path
    assert queuety_command("show", export, "--svg", tmp_path, "--size", "140x20").returncode == 0
    assert len(list(tmp_path.iterdir())) == len(queuety.load(export).frames)
    assert ElementTree.parse(tmp_path / "frame-001.svg").getroot().get("viewBox") == "0 0 1280 420"
    assert "Lifetimes" in prose(tmp_path / "frame-001.svg")
    assert not re.search("opens it|x more", prose(tmp_path / "frame-001.svg"))


@pytest.mark.long
def test_a_wide_slide_waits_for_its_preview_of_a_large_value(tmp_path):
    rows = [{"id": number, "town": f"town{number}"} for number in range(30_000)]
    flow = queuety.workflow("w").then(lambda state: {"rows": rows}).then(lambda state: {"rows": rows[5:]})
    flow.dispatch(record=tmp_path / "run.queuety")
    queuety_command("show", tmp_path / "run.queuety", "--svg", tmp_path, "--size", "180x30")
    for name in ("frame-001.svg", "frame-002.svg"):
        assert "town7" in prose(tmp_path / name)
        assert not re.search("Reading|Comparing|Enter", prose(tmp_path / name))


@pytest.mark.long
def test_the_cursor_stays_in_view_in_a_long_run(tmp_path):
    flow = queuety.workflow("long")
    for number in range(1, 31):
        flow.then(lambda state: None, f"step{number}")
    flow.dispatch(record=tmp_path / "run.queuety")
    queuety_command("show", tmp_path / "run.queuety", "--svg", tmp_path, "--size", "80x14")
    for number in range(1, 31):
        assert f"▶ {number} step{number}" in prose(tmp_path / f"frame-{number:03}.svg")


@pytest.mark.long
def test_users_text_stays_text_in_its_own_cells_and_no_step_runs(tmp_path):
    flow = write_workflow(
        tmp_path,
        r"""
        def odd(state):
            open("log", "a").write("x")
            return {"<b>&]]>": "</text>\x1b\x00\uffff", "漢字": "שלום e\u0301"}
        queuety.workflow("</title>\x07").then(odd).dispatch()
        """,
    )
    queuety_command("run", flow, "--record", "run.queuety", cwd=tmp_path)
    assert queuety_command("show", "run.queuety", "--svg", "out", cwd=tmp_path).returncode == 0
    widths = {each.text: int(each.get("textLength")) / CELL for each in texts(tmp_path / "out" / "frame-001.svg")}
    assert (widths["<b>&]]>"], widths["漢字"], widths['e\u0301"']) == (7, 4, 2)
    assert r'"</text>\u001b\u0000\uffff"' in widths
    assert (tmp_path / "log").read_text() == "x"


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--svg", "."], "frame-099.svg already exists"),
        (["--svg", "frame-099.svg"], "Cannot write to frame-099.svg"),
        (["--svg", "out", "--json"], "cannot go with"),
        (["--svg", "out", "--size", "big"], "--size must be"),
        (["--size", "80x24"], "needs --svg"),
    ],
)
def test_a_refusal_writes_nothing(recording, tmp_path, arguments, said):
    old = tmp_path / "frame-099.svg"
    old.write_text("mine")
    result = queuety_command("show", recording, *arguments, cwd=tmp_path)
    assert result.returncode == 2
    assert said in result.stderr
    assert sorted(tmp_path.iterdir()) == [old, recording]
    assert old.read_text() == "mine"


@pytest.mark.long
def test_the_script_draws_every_picture_in_the_docs(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts" / "pictures.py", tmp_path], check=True, timeout=300)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in (ROOT / "docs" / "images").iterdir()}
    for path in tmp_path.iterdir():
        assert_stands_alone(path)
        assert str(ROOT) not in prose(path)
    assert re.search("wines .* phenol_share .* ash", prose(tmp_path / "debugger.svg"))
    assert "YORK" in prose(tmp_path / "tutorial-table.svg")
    film = tmp_path / "stepping.svg"
    assert film.read_text(encoding="utf-8").count("@keyframes") > 10
    assert "200.0" in prose(film)
    assert "150.0" in prose(film)
    assert film.stat().st_size < 150_000
