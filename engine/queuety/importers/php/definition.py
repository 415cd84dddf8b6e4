"""An export's definition, `workflow.state._steps`, as the steps of a spec."""

from typing import Any

from msgspec import Struct, field

from queuety.importers.php.shapes import PhpMap, as_map, read_as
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


class _Step(Struct):
    """The fields of a step whose types we rely on."""

    type: str
    name: str | None = None
    php_class: str | None = field(name="class", default=None)
    result_key: str | None = None
    signal_name: str | None = None
    target_step: str | None = None
    workflow_name: str | None = None
    sub_name: str | None = None
    items_key: str | None = None
    state_key: str | None = None
    workflow_id_key: str | None = None
    correlation_key: str | None = None
    workflow_steps: list[Any] | None = None
    sub_steps: list[Any] | None = None
    handlers: PhpMap | None = None
    delay_seconds: int | float | None = None
    max_iterations: int | None = None
    expected: Any = None
    repeat_mode: Any = None
    loop_mode: Any = None


class _Branch(Struct):
    php_class: str = field(name="class")


class ExportDefinition:
    """`steps` have our kinds and telling names. `indexes` is by Queuety's names, which jumps use."""

    def __init__(self, rows: list[Any], *path: str | int) -> None:
        steps = [read_as(_Step, row, *path, index) for index, row in enumerate(rows)]
        self.indexes: dict[str, int] = {}
        names = []
        for index, step in enumerate(steps):
            given = step.name or str(index)
            self.indexes.setdefault(given, index)
            names.append(_telling_name(step) if given == str(index) else given)
        self._names = _unique(names)
        self.steps = [self._step(step, index, (*path, index)) for index, step in enumerate(steps)]

    def _step(self, step: _Step, index: int, path: tuple[str | int, ...]) -> StepSpec:
        kind = _KINDS.get(step.type, "step")
        # These fields name a state key that Queuety itself reads.
        reads = (step.items_key, step.state_key, step.workflow_id_key, step.correlation_key)
        options: dict[str, Any] = {"reads": [key for key in reads if key is not None]}
        child = None
        if kind == "parallel":
            handlers = [_branch(each, *path, "handlers", at) for at, each in as_map(step.handlers).items()]
            options |= {"handlers": handlers, "branches": _unique(list(map(short_name, handlers)))}
        elif kind == "for_each":
            result_key = step.result_key or f"{step.name or index}_results"
            options |= {"items_key": step.items_key or "", "result_key": result_key, "concurrency": 1}
        elif kind == "repeat":
            target = self.indexes.get(step.target_step or "", index)
            options |= {
                "target": self._names[target],
                "condition": step.state_key,
                "expected": step.expected,
                "until": "until" in (step.repeat_mode, step.loop_mode),
                "max_iterations": step.max_iterations,
            }
        elif kind == "delay":
            options["seconds"] = step.delay_seconds or 0
        elif kind == "signal":
            options |= {"signal": step.signal_name or "other workflows", "result_key": step.result_key}
        elif kind == "workflow":
            if step.sub_steps is not None:
                inner = ExportDefinition(step.sub_steps, *path, "sub_steps")
            else:
                inner = ExportDefinition(step.workflow_steps or [], *path, "workflow_steps")
            child = WorkflowSpec(_telling_name(step), inner.steps)
        return StepSpec(self._names[index], kind, (), options, child)


def short_name(handler: str) -> str:
    """A PHP class without its namespace."""
    return handler.rpartition("\\")[2] or handler


def _telling_name(step: _Step) -> str:
    """Make a name for a step that Queuety names only by its index."""
    name = step.php_class or step.workflow_name or step.sub_name or step.type
    return short_name(name) or "step"


def _branch(handler: Any, *path: str | int) -> str:
    """Return the class of a parallel branch, which is given as a string or in an object."""
    if isinstance(handler, dict):
        return read_as(_Branch, handler, *path).php_class
    return read_as(str, handler, *path)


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
