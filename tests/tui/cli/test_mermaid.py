import re

import pytest

import queuety
from queuety_tui.common.samples import samples
from tests.engine.importers.php.support import path_of
from tests.support.command import queuety_command
from tests.tui.cli.support import assert_refused


def mermaid(path):
    done = queuety_command("show", path, "--mermaid")
    assert done.returncode == 0, done.stderr
    return [line.strip() for line in done.stdout.splitlines()]


def test_steps_loops_groups_children_and_reads_are_drawn(tmp_path):
    child = queuety.workflow("inner").then(lambda state: {"x": 1}, "one").then(lambda state: {"y": state["x"]}, "two")
    flow = queuety.workflow("w").then(lambda state: {"n": state["n"] + 1}, "count")
    flow.repeat_until("count", "n", 3, name="enough").run_workflow("inner", child)
    flow.parallel([lambda state: {"a": state["y"]}], "both").dispatch({"n": 0}, record=tmp_path / "r.queuety")

    lines = mermaid(tmp_path / "r.queuety")

    assert lines[0] == "flowchart TD"
    assert {
        's_0("count<br>ran 3 times")',
        's_1{{"enough<br>3 passes"}}',
        's_1 ==>|"again"| s_0',
        'subgraph s_2 ["inner"]',
        's_2_0 -.->|"x"| s_2_1',
        'subgraph s_3 ["both"]',
        's -.->|"n"| s_0',
        's_2 -.->|"y"| s_3',
    } <= set(lines)


def test_a_pruned_read_is_a_red_broken_link(tmp_path):
    queuety_command("run", samples()["silent_bug"].path, "--record", tmp_path / "r.queuety")
    lines = mermaid(tmp_path / "r.queuety")

    links = [line for line in lines if re.search(r" (==>|-\.-)", line)]
    place = links.index('s_0 -.-x|"config (pruned)"| s_4')
    assert f"linkStyle {place} stroke:#e5484d,color:#e5484d" in lines


def test_names_stay_text(tmp_path):
    name = '"]; end\n<b>`**__x__**` %%{init}%% #35; direction TB $$|\x1b'
    flow = queuety.workflow(name).then(lambda state: {name: 1}, name).then(lambda state: {"b": state[name]}, "end")
    flow.dispatch(record=tmp_path / "r.queuety")

    labels = re.findall(r'"(.*)"', "\n".join(mermaid(tmp_path / "r.queuety")))

    assert all(re.fullmatch(r"([a-zA-Z0-9 ]|#\d+;)+", label) and "direction " not in label for label in labels)
    spelled = [re.sub(r"#(\d+);", lambda found: chr(int(found[1])), label) for label in labels]
    assert spelled.count(name.replace("\n", "\\n").replace("\x1b", "\\x1b")) == 2


def test_an_export_has_its_jump_and_no_reads():
    text = "\n".join(mermaid(path_of("branch_next_step")))

    assert '==>|"jump"|' in text
    assert "-.-" not in text


def test_it_goes_with_no_other_format():
    assert_refused(queuety_command("show", path_of("branch_next_step"), "--mermaid", "--json"), "--mermaid")


def chain(path, length, name):
    """Each step reads the key of the one before. The last reads one that is long pruned."""
    flow = queuety.workflow("long").prune_state_after(2)
    for n in range(length):
        flow.then(lambda state, n=n: {f"k{n + 1}": state[f"k{n}"]}, name.format(n))
    flow.then(lambda state: {"late": state["k1"]}, "last")
    with pytest.raises(queuety.WorkflowFailed):
        flow.dispatch({"k0": 0}, record=path)
    return mermaid(path)


@pytest.mark.long
@pytest.mark.parametrize(
    ("length", "name", "expected"),
    [
        (240, "step_{}", {'s_0 -.->|"k1"| s_1', 's_0 -.-x|"k1 (pruned)"| s_240'}),
        (260, "step_{}", {'s_1("step_1<br>reads k1")', 's_0 -.-x|"k1 (pruned)"| s_260'}),
        (700, "step_{}", {'s_2("step_2 to step_3<br>2 steps")', 's_0 -.-x|"pruned"| s_700'}),
        (100, "{}" + "𠀀!" * 90, {'s_100("last<br>last failed")'}),
    ],
    ids=["arrows", "notes", "groups", "long names"],
)
def test_a_large_map_stays_within_the_limits_of_mermaid(tmp_path, length, name, expected):
    lines = chain(tmp_path / "r.queuety", length, name)
    text = queuety_command("show", tmp_path / "r.queuety", "--mermaid").stdout

    assert expected <= set(lines)
    assert len(re.findall(r" (==>|-\.-)", text)) <= 500
    assert len(text.encode("utf-16-le")) // 2 <= 50_000
