"""An export that was saved another way reads the same. A damaged one is refused, and never with a traceback."""

import json
import re
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import queuety
from queuety import RecordingError, values
from queuety.analysis import what_if
from queuety.records import Pruning
from tests.engine.importers.php.support import NAMES, document, every_frame, load, load_edited, path_of

ODD = [None, True, -1, 0, 1, 2, 10**30, 1.5, "", "x", "\ud800", [], [1], [[]], {}, {"0": None}, {"\ud800": 1}]
ODD += ["step_completed", "step_failed", "step_branch_completed", "workflow_rewound", "failed", "waiting_for_signal"]
ODD += ["parallel", "for_each", "run_workflow", "signal", "repeat"]
DELETE, DOUBLE = object(), object()
QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=300)


def indexes(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*path, key)
            yield from indexes(item, (*path, key))


def damage(export, place, change):
    holder = reduce(getitem, place[:-1], export)
    if change is DELETE:
        del holder[place[-1]]
    elif change is not DOUBLE:
        holder[place[-1]] = json.loads(json.dumps(change))
    elif isinstance(holder, list):
        holder.insert(0, holder[place[-1]])
    return export


def use_or_refuse(path):
    """Whatever opens must then stand up to every reader."""
    try:
        run = queuety.load(path)
    except RecordingError as error:
        message = str(error)
    else:
        for frame in every_frame(run):
            snapshot = frame.timeline.at(frame.number)
            json.dumps([frame.as_dict(state=True), frame.parts, frame.attempts, [*map(snapshot.retention, frame.keys)]])
        message = f"{path} {run.status} {run.findings} {what_if(run.timeline, Pruning(1)).sizes}"
    assert message.startswith(str(path))
    message.encode()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "run.json"


@pytest.mark.long
@QUICK
@given(st.sampled_from(NAMES), st.randoms(use_true_random=True), st.integers(1, 4))
def test_damaged_fields_never_give_a_traceback(path, name, chance, count):
    export = document(name)
    for _ in range(count):
        depth = chance.choice([2, 3, 5, 9])
        place = chance.choice([place for place in indexes(export) if len(place) <= depth])
        damage(export, place, chance.choice([DELETE, DOUBLE, *chance.sample(ODD, 3)]))
    path.write_text(json.dumps(export))
    use_or_refuse(path)


@pytest.mark.long
@QUICK
@given(st.sampled_from(NAMES), st.floats(0, 1), st.integers(0, 300), st.binary(max_size=4))
def test_damaged_bytes_never_give_a_traceback(path, name, share, length, inserted):
    data = path_of(name).read_bytes()
    at = int(share * len(data))
    path.write_bytes(data[:at] + inserted + data[at + length :])
    use_or_refuse(path)


@pytest.mark.long
@QUICK
@given(st.floats(0.001, 0.999), st.sampled_from(["utf-8", "utf-16"]))
def test_a_file_cut_anywhere_is_said_to_be_cut_short(path, share, encoding):
    data = json.dumps(document("odd_values"), indent=1, ensure_ascii=share < 0.5).encode(encoding)
    path.write_bytes(data[: int(share * len(data))])
    with pytest.raises(RecordingError, match=r"cut short.* at (line|byte) \d"):
        queuety.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_by_powershell_reads_the_same(path, encoding):
    text = json.dumps(document("odd_values"), indent=4, ensure_ascii=False).replace("\n", "\r\n")
    path.write_bytes(f"{text}\r\n".encode(encoding))
    assert queuety.load(path).frames == load("odd_values").frames


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (["workflow"], DELETE, "workflow is missing"),
        (["events"], {}, "events is an object, where Queuety writes a list"),
        (["events", 3], 7, "events[3] is a whole number, where Queuety writes an object"),
        (["events", 3, "step_index"], "1", "events[3].step_index is a string, where Queuety writes a whole number"),
        (["events", 3, "step_index"], True, "events[3].step_index is true or false"),
        (["events", 3, "step_index"], 5, "events[3].step_index is 5, but the definition has steps 0 to 4"),
        (["events", 3, "state_after"], DELETE, "events[3].state_after is missing"),
        (["events", 3, "state_after"], None, "events[3].state_after is null"),
        (["events", 3, "state_after", "b"], [10**30], "events[3].b holds a value that PHP cannot have"),
        (["workflow", "state", "_steps"], DELETE, "workflow.state._steps is missing"),
        (["workflow", "state", "_steps", 1, "class"], 1, "workflow.state._steps[1].class is a whole number"),
        (["workflow", "state", "_prune_state_after"], "2", "workflow.state._prune_state_after is a string"),
        (["logs", 0, "event"], DELETE, "logs[0].event is missing"),
    ],
)
def test_a_wrong_field_is_named(tmp_path, place, change, message):
    with pytest.raises(RecordingError, match=rf"edited\.json .*{re.escape(message)}.*Export the run again"):
        load_edited(tmp_path, damage(document("doc_prune2"), place, change))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("[1, 2]", "not a Queuety export"),
        ('{"name": "composer"}', "not a Queuety export"),
        ("\nDeprecated: strlen() in /x.php on line 3\n{}", "PHP notice before the JSON, at line 2, column 1"),
        ("PHP Warning:  Undefined $x\n{}", "PHP notice before the JSON, at line 1"),
        ("<br />\n<b>Notice</b>: Undefined<br />\n{}", "PHP notice before the JSON, at line 1"),
        ("[31-Dec-2026 03:35:14 UTC] PHP Notice:  Undefined\n{}", "PHP notice before the JSON, at line 1"),
        ("{}\nPHP Notice:  Late", "PHP notice after the JSON, at line 2"),
        ("{}\nSuccess: Exported.", "goes on after the JSON ends, at line 2"),
        ("id,name\n1,a", "does not start as JSON does"),
        ('{"a": 1,\n"b" 2, "c": 3}', "not valid JSON, at line 2, column 5"),
        ('{"a": NaN}', "holds NaN"),
        pytest.param("[" * 200_000, "nested more than 200 levels", id="deep"),
    ],
)
def test_other_text_is_refused_with_its_cause(path, text, message):
    path.write_text(text)
    with pytest.raises(RecordingError, match=f"run.json .*{message}"):
        queuety.load(path)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.write(b"{")
        file.truncate(values.MAX_FILE_BYTES + 1)
    with pytest.raises(RecordingError, match="over the limit of 512 MB"):
        queuety.load(tmp_path / "huge.json")
