"""An export's definition, `workflow.state._steps`, as the steps of a spec."""

from typing import Any

from queuety.importers.php.shapes import LIST, MAP, OBJECT, OPTIONAL, TEXT, Members, Shape, as_map, expect
from queuety.records import StepSpec, WorkflowSpec

# Each type under today's name, then under its name up to 0.14. Any other is a plain step.
_KINDS: dict[str, str] = {
    "parallel": "parallel",
    **dict.fromkeys(("for_each", "fan_out"), "for_each"),
    **dict.fromkeys(("repeat", "loop"), "repeat"),
    **dict.fromkeys(("delay", "timer"), "delay"),
    **dict.fromkeys(("wait_for_signal", "signal", "wait_for_workflows", "workflow_wait"), "signal"),
    **dict.fromkeys(("run_workflow", "sub_workflow"), "workflow"),
}
UNCOUNTED_KINDS = frozenset({"repeat", "delay"})
# The fields that name a state key which Queuety itself reads.
_READS = ("items_key", "state_key", "workflow_id_key", "correlation_key")
_NAMING = ("name", "class", "result_key", "signal_name", "target_step", "workflow_name", "sub_name", *_READS)
_STEP = Shape(
    type=TEXT,
    **dict.fromkeys(_NAMING, TEXT + OPTIONAL),
    **dict.fromkeys(("workflow_steps", "sub_steps"), LIST + OPTIONAL),
    handlers=MAP + OPTIONAL,
    delay_seconds=(int, float, *OPTIONAL),
    max_iterations=(int, *OPTIONAL),
)
_BRANCH = Shape(**{"class": TEXT})


class ExportDefinition:
    """`steps` have our kinds and telling names. `indexes` is by Queuety's names, which jumps use."""

    def __init__(self, steps: list[Any], *place: str | int) -> None:
        for index, step in enumerate(steps):
            _STEP.read(step, *place, index)
        given = [step.get("name") or str(index) for index, step in enumerate(steps)]
        self.indexes = {name: index for index, name in reversed(list(enumerate(given)))}
        self._names = _unique(
            [_telling_name(step) if given[index] == str(index) else given[index] for index, step in enumerate(steps)]
        )
        self.steps = [self._step(step, index, (*place, index)) for index, step in enumerate(steps)]

    def _step(self, step: Members, index: int, place: tuple[str | int, ...]) -> StepSpec:
        kind = _KINDS.get(step["type"], "step")
        options: dict[str, Any] = {"reads": [step[field] for field in _READS if step.get(field) is not None]}
        child = None
        if kind == "parallel":
            handlers = [_branch(each, *place, "handlers", at) for at, each in as_map(step.get("handlers")).items()]
            options |= {"handlers": handlers, "branches": _unique(list(map(short_name, handlers)))}
        elif kind == "for_each":
            result_key = step.get("result_key") or f"{step.get('name') or index}_results"
            options |= {"items_key": step.get("items_key") or "", "result_key": result_key, "concurrency": 1}
        elif kind == "repeat":
            target = self.indexes.get(step.get("target_step") or "")
            options |= {
                "target": self._names[index if target is None else target],
                "condition": step.get("state_key"),
                "expected": step.get("expected"),
                "until": "until" in (step.get("repeat_mode"), step.get("loop_mode")),
                "max_iterations": step.get("max_iterations"),
            }
        elif kind == "delay":
            options["seconds"] = step.get("delay_seconds") or 0
        elif kind == "signal":
            options |= {"signal": step.get("signal_name") or "other workflows", "result_key": step.get("result_key")}
        elif kind == "workflow":
            field = "sub_steps" if "sub_steps" in step else "workflow_steps"
            child = WorkflowSpec(_telling_name(step), ExportDefinition(step.get(field) or [], *place, field).steps)
        return StepSpec(self._names[index], kind, (), options, child)


def short_name(handler: str) -> str:
    """A PHP class without its namespace."""
    return handler.rpartition("\\")[2] or handler


def _telling_name(step: Members) -> str:
    """For a step that Queuety names only by its index."""
    name: str = step.get("class") or step.get("workflow_name") or step.get("sub_name") or step["type"]
    return short_name(name) or "step"


def _branch(handler: Any, *place: str | int) -> str:
    expect(handler, TEXT + OBJECT, *place)
    return handler if isinstance(handler, str) else str(*_BRANCH.read(handler, *place))


def _unique(names: list[str]) -> list[str]:
    taken = set(names)
    uses: dict[str, int] = {}
    unique = []
    for name in names:
        uses[name] = uses.get(name, 0) + 1
        while uses[name] > 1 and f"{name}_{uses[name]}" in taken:
            uses[name] += 1
        unique.append(name if uses[name] == 1 else f"{name}_{uses[name]}")
    return unique
