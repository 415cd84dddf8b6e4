"""What readers rely on, beyond a row's checksum and types. Each check returns what is wrong, or None.

A faulty writer or a hand edit can give a row a good checksum and impossible contents.
"""

from types import NoneType

from queuety.records import MAX_NESTING, STATEMENT, Branch, FrameRecord, WorkflowSpec

_LARGEST = 2**31  # No branch has so many frames, and no recording so many branches.
# The options that a step of each kind must have, with their types.
_OPTIONS: dict[str, dict[str, type | tuple[type, ...]]] = {
    "parallel": {"branches": list},
    "for_each": {"items_key": str, "result_key": str},
    "repeat": {"target": str, "condition": (str, NoneType), "expected": object, "until": bool},
    "statement": {"line": int, "end_line": int},
    "delay": {"seconds": (int, float)},
    "signal": {"signal": str, "result_key": (str, NoneType)},
}


def check_branch(branch: Branch, row: int) -> str | None:
    if branch.id != row:
        return "has another branch's number"
    if branch.parent is None:
        return None if branch.at == -1 else "shares steps with no other"
    is_older = row < branch.parent < 0 or 0 <= branch.parent < row
    return None if is_older and 0 <= branch.at < _LARGEST else "has an impossible parent"


def check_frame(record: FrameRecord, before: FrameRecord | None, spec: WorkflowSpec, branch: int) -> str | None:
    """`before` is the frame before it, if that is at hand. `branch` is the one whose row it is."""
    details = record.details
    if record.branch != branch:
        return "is another branch's"
    if not 0 <= record.counted <= record.number or (before and not 0 <= record.counted - before.counted <= 1):
        return "has an impossible count of steps"
    if record.index is not None and not (record.number and 0 <= record.index < len(spec.steps)):
        return "names a step that the workflow does not have"
    if record.next is not None and record.next not in spec.indexes:
        return "leads to a step that the workflow does not have"
    if details.since is not None and not 0 <= details.since <= record.number:
        return "began at an impossible step"
    if details.child_pruned and not details.child_pruned.keys() <= record.written.keys():
        return "lacks a key that its sub-workflow pruned"
    if details.edited is not None and not record.written.keys() <= details.edited.keys():
        return "lacks a key that it edited"
    if child := details.child:
        is_in_range = -_LARGEST < child.branch < 0 and 0 < child.length < _LARGEST
        if not is_in_range or child.branch == branch:
            return "has an impossible sub-workflow"
    return None


def check_spec(spec: WorkflowSpec) -> str | None:
    if not spec.steps:
        return "has no steps"
    for step in spec.steps:
        options = step.options
        for name, types in _OPTIONS.get(step.kind, {}).items():
            if name not in options or not isinstance(options[name], types):
                return f"has a step with no proper {name}"
        if step.kind == "parallel" and not all(isinstance(label, str) for label in options["branches"]):
            return "has a branch with no name"
        for keys in (options.get("reads", []), options.get("undo_reads", [])):
            if not isinstance(keys, list) or not all(isinstance(key, str) for key in keys):
                return "has a step with no proper list of keys"
        if step.kind == "repeat" and options["target"] not in spec.indexes:
            return "goes back to a step that it does not have"
        if (step.kind == STATEMENT) != spec.is_script or (spec.is_script and not spec.sources):
            return "is only in part a script"
        if not all(0 <= index < len(spec.sources) for index in step.sources):
            return "lacks a step's code"
        if step.child and (fault := check_spec(step.child)):
            return fault
    return None


class Nesting:
    def __init__(self) -> None:
        self._outer: dict[int, int] = {}  # The sub-workflow that each was last found in. Both are branches.

    def note(self, branch: int, child: int) -> str | None:
        """Take in that a branch runs this sub-workflow, and return what is wrong with that, or None."""
        if child >= 0:
            return "a sub-workflow is on one of the run's own branches"
        if branch >= 0:
            return None
        outer = branch
        for _ in range(MAX_NESTING - 1):
            if outer == child:
                return "its sub-workflows contain each other in a circle"
            if outer not in self._outer:
                self._outer[child] = branch
                return None
            outer = self._outer[outer]
        return f"its sub-workflows are more than {MAX_NESTING} levels deep"
