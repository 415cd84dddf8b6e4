import random

import msgspec
import pytest

import queuety
from queuety.analysis import Analysis, Finding, advise, step_findings, what_if
from queuety.recording import Blobs, Origin, Recording, Timeline
from queuety.records import Details, Imported, ImportedFinding, Pruning, Reads
from tests.engine.analysis.flows import flow, gets, loop, run_of, writes


def found(run):
    return [(finding.code, finding.key, finding.frame, finding.step, finding.count) for finding in run.findings]


@pytest.mark.parametrize(
    ("read", "status"),
    [
        (lambda state: state["token"], "failed"),
        (gets("token"), "completed"),
        (lambda state: {"has": "token" in state}, "completed"),
    ],
)
def test_a_pruned_read_names_the_writer_the_prune_and_the_window(read, status):
    run = run_of(flow(writes(token="t"), writes(), writes(), writes(), read, window=2))
    message = (
        "'token' was written by s1 (#1) and pruned after s3 (#3). The smallest window that keeps it until here "
        "is 4: use prune_state_after(4), or add keep=['token']."
    )

    assert run.status == status
    assert run.findings == [Finding("pruned-read", "error", "token", 5, "s5", message, 1)]
    assert run.findings[0]["message"] == run.findings[0].as_dict()["message"] == message


@pytest.mark.parametrize(
    "add",
    [
        lambda workflow: workflow.repeat_while("s2", "a", name="reader"),
        lambda workflow: workflow.for_each("a", lambda state, item: item, "out", name="reader"),
        lambda workflow: workflow.parallel([gets("a"), gets("a")], name="reader"),
        lambda workflow: workflow.run_workflow("reader", flow(gets("a"))),
    ],
)
def test_each_step_kind_is_found_out_once(add):
    assert found(run_of(add(flow(writes(a=[1]), writes(), window=1)))) == [("pruned-read", "a", 3, "reader", 1)]


def test_a_key_never_written_or_deleted_by_an_edit_is_no_finding():
    run = run_of(flow(writes(a=1), gets("a", "never"), window=1))

    assert run.findings == run.fork(1, delete=["a"]).resume().findings == []


def test_a_loop_gives_one_finding_with_a_count_and_marks_every_frame():
    run = run_of(loop(lambda state, turn: gets("a")(state), 4, before=[writes(a=1)], window=1))
    analysis = Analysis(run.timeline).complete()

    assert found(run) == [("pruned-read", "a", 4, "body", 3)]
    assert [number for number in range(10) if analysis.severity_at(number) == "error"] == [4, 6, 8]
    [last] = analysis.findings_at(8)
    assert (last.frame, last.count, "until here is 4" in last.message) == (8, 3, True)
    assert analysis.findings_at(5) == []


def test_it_advances_in_slices_as_the_run_grows():
    run = loop(lambda state, turn: {"log": [0] * turn}, 10).start()
    analysis = Analysis(run.timeline)
    while run.step():
        analysis.advance(len(run.timeline) + 5)
        assert analysis.analysed == len(run.frames)
        assert analysis.findings == run.findings
    assert [finding.code for finding in analysis.findings] == ["unbounded"]


def copy(state):
    return {**state, "b": 2}


@pytest.mark.parametrize(
    ("workflow", "expected"),
    [
        (flow(writes(a=1), copy, window=2), [("returns-input", "a", 2, "s2", 1)]),
        (flow(writes(a=1), copy), []),
        (flow(writes(a=1), copy, window=2, keep=["a"]), []),
        (flow(writes(_a=1), copy, window=2), []),
        (flow(writes(b=1), copy, window=2), []),
        (flow(writes(a=1), lambda state: state, window=2), []),
        (flow(writes(a=1), writes(a=1), window=2), []),
        (
            loop(lambda state, turn: {**state, f"k{9 - turn}": 1}, 4, window=2),
            [("returns-input", "k9", 3, "body", 3)],
        ),
    ],
)
def test_a_copy_of_the_state_is_a_finding_where_it_renews_a_prunable_key(workflow, expected):
    assert found(run_of(workflow, {"input": 1})) == expected


GROWING = {
    "small list": lambda turn: [0] * turn,
    "large list": lambda turn: ["x" * 500] * turn,
    "dict": lambda turn: dict.fromkeys(map(str, range(turn))),
    "string": lambda turn: "7" * turn,
    "large string": lambda turn: "x" * (300 + turn),
    "nested": lambda turn: {"pad": "x" * 300, "log": [0] * turn},
    "list in a list": lambda turn: [["x" * 50] * turn],
    "every other pass": lambda turn: ["error"] * (turn // 2),
}
BOUNDED = {
    "counter": lambda turn: 10 ** min(turn, 18),
    "counter in a dict": lambda turn: {"n": 3**turn},
    "label": lambda turn: f"pass {turn}",
    "sliding numbers": lambda turn: list(range(turn))[-10:],
    "sliding messages": lambda turn: [f"{'x' * 50} {n}" for n in range(turn)][-10:],
    "sliding, uneven": lambda turn: ["x" * random.Random(n).randrange(300) for n in range(turn)][-10:],
    "full": lambda turn: ["x"] * min(turn, 10),
    "emptied now and then": lambda turn: [0] * (turn % 10),
}


@pytest.mark.parametrize("window", [None, 1])
@pytest.mark.parametrize("payload", [{}, {"errors": []}])
@pytest.mark.parametrize("value", GROWING.values(), ids=GROWING)
def test_a_key_that_keeps_growing_is_unbounded(value, payload, window):
    [finding] = run_of(loop(lambda state, turn: {"errors": value(turn)}, 20, window=window), payload).findings

    assert (finding.code, finding.severity, finding.key, finding.step) == ("unbounded", "warning", "errors", "body")


@pytest.mark.parametrize("passes", [20, 30])
@pytest.mark.parametrize("value", BOUNDED.values(), ids=BOUNDED)
def test_a_bounded_key_is_no_finding_and_leaves_no_mark(value, passes):
    analysis = Analysis(run_of(loop(lambda state, turn: {"errors": value(turn)}, passes)).timeline).complete()

    assert analysis.findings == []
    assert not any(map(analysis.severity_at, range(analysis.analysed)))


def test_a_few_passes_are_no_finding():
    assert run_of(loop(lambda state, turn: {"errors": ["x" * 1000] * turn}, 5)).findings == []


def test_a_sub_workflows_findings_are_its_steps_and_a_retry_does_not_repeat_them():
    outcomes = iter([0, 1])
    inner = flow(writes(a=1), writes(), gets("a"), lambda state: {"b": 1 / next(outcomes)}, window=1)
    middle = queuety.workflow("middle").run_workflow("inner", inner)
    run = run_of(flow(writes()).run_workflow("middle", middle)).resume()

    assert [frame.status for frame in run.frames[2:]] == ["failed", "completed"]
    assert found(run) == [("pruned-read", "a", 2, "middle", 1)]
    assert "at s3 (#3): 'a' was written by s1 (#1)" in run.findings[0].message


def test_a_sub_workflows_growing_key_is_found():
    run = run_of(queuety.workflow("outer").run_workflow("child", loop(lambda state, turn: {"log": [0] * turn}, 9)))

    assert found(run) == [("unbounded", "log", 1, "child", 2)]


def test_another_engines_run_has_the_importers_findings_and_no_advice():
    source = run_of(flow(writes(a=1), writes(), gets("a"), window=1)).timeline
    recording = Recording()
    recording.origin = Origin("Queuety", read_only=True, reads_known=False)
    branch = recording.add_branch()
    documents = {
        "spec": recording.add_spec(source.at(0).spec),
        "pruning": recording.add_pruning(Pruning(1)),
    }
    given = {"code": "lost-fresh-key", "severity": "error", "key": "a", "message": "It went early."}
    for record in source.records():
        imported = Imported(findings=[ImportedFinding(**given)] if record.pruned else [])
        recording.append(
            msgspec.structs.replace(record, details=Details(imported=imported), reads=Reads(), **documents)
        )
    timeline = Timeline(recording, branch)

    assert [f.as_dict() for f in Analysis(timeline).complete().findings] == [
        given | {"frame": 2, "step": "s2", "count": 1}
    ]
    assert advise(timeline) is None


def test_no_value_is_read(monkeypatch):
    run = run_of(loop(lambda state, turn: {**state, "log": ["x" * 300] * turn}, 12, before=[writes(a=1)], window=2))
    monkeypatch.delattr(Blobs, "text")
    monkeypatch.delattr(Blobs, "load")

    assert {finding.code for finding in step_findings(run.timeline)} == {"returns-input", "unbounded"}
    assert run.advice.options[-1].peak_bytes == what_if(run.timeline, Pruning(1)).peak_bytes > 3000


def test_a_read_that_repeats_names_the_window_that_its_last_pass_needs():
    run = run_of(loop(lambda state, turn: gets("cfg")(state), 10, before=[writes(cfg=1)], window=1))

    assert "Later passes need a window of 10" in run.findings[0].message


@pytest.mark.parametrize("window", [None, 1])
def test_a_copy_returned_inside_a_child_renews_the_parents_keys(window):
    child = flow(lambda state: {**state, "x": 1}, window=window)
    run = run_of(flow(writes(a=1), window=1).run_workflow("child", child))

    assert found(run) == [("returns-input", "a", 2, "child", 1)]
