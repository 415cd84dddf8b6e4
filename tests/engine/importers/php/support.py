"""Exports written by the real Queuety, and what its database held after each step. Both are minified."""

import json
from pathlib import Path

import queuety
from queuety import Frame
from queuety.recording import Timeline

HERE = Path(__file__).parent
NAMES = sorted(path.stem for path in (HERE / "exports").glob("*.json"))
# Where the export lacks something that the database had. Each has its own test.
GAPS = {"odd_values", "replayed", "upgraded_no_events", "v0.12.0_mixed"}


def path_of(name):
    return HERE / "exports" / f"{name}.json"


def document(name):
    return json.loads(path_of(name).read_bytes())


def expected(name):
    return json.loads((HERE / "expected" / f"{name}.json").read_bytes())


def as_map(value):
    return {str(index): item for index, item in enumerate(value)} if isinstance(value, list) else value


def expected_states(name):
    return [(step["step_index"], as_map(step["state_after"])) for step in expected(name)["steps"]]


def load(name):
    return queuety.load(path_of(name))


def load_edited(folder, export):
    path = folder / "edited.json"
    path.write_text(json.dumps(export))
    return queuety.load(path)


def every_frame(run):
    timelines = {branch.id: Timeline(run.recording, branch.id) for branch in run.recording.branches()}
    return [Frame(timelines[branch], timelines[branch][number]) for branch, number in run.recording.recorded_order()]


def completed(run):
    return [frame for frame in every_frame(run) if frame.index is not None and frame.status == "completed"]


def states(run):
    return [(frame.index, frame.data) for frame in completed(run)]


def inferred(run):
    return [frame.number for frame in run.frames if "inferred" in frame.as_dict()]


def remarks(run):
    return " ".join(run.recording.origin.remarks)


def stop_after(export, count, status, current_step, error=None):
    """The export as it would have been after its first `count` events."""
    export["events"] = export["events"][:count]
    snapshots = [event.get("state_after") or event.get("state_snapshot") for event in export["events"]]
    reserved = {key: value for key, value in export["workflow"]["state"].items() if key.startswith("_")}
    state = [*filter(None, snapshots)][-1] | reserved
    export["workflow"] |= {"status": status, "current_step": current_step, "error_message": error, "state": state}
    export["logs"] = []
    return export


def pruned_by_frame(timeline, window):
    return timeline.recording.origin.rule.pruned_by_frame(timeline.branch, timeline.records(), window)
