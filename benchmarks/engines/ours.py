"""This project's library, with nothing turned off."""

from collections.abc import Mapping
from typing import Any

# The library imports these two when it first records to a file, and no engine's imports are timed.
import filelock  # noqa: F401
import platformdirs  # noqa: F401

import queuety
from benchmarks.engines import Engine


class Queuety(Engine):
    def prepare(self) -> None:
        work = self.work
        appends = "append" in self.options

        def step(state: Mapping[str, Any]) -> dict[str, Any]:
            i = state["i"]
            output: dict[str, Any]
            if appends:
                output = {"messages": queuety.append(work.items[i])}
            elif work.is_list:
                output = {"messages": work.longer(state["messages"], i)}
            else:
                output = {f"out{i}": work.items[i]}
            return {"i": i + 1, **output, "_next_step": "step" if i + 1 < work.steps else None}

        self.workflow = queuety.workflow(work.name).then(step).prune_state_after(2)

    def run(self) -> None:
        self.workflow.dispatch(self.work.expected(0), record=self.file)

    def recorded(self, done: int) -> dict[str, Any]:
        frame = queuety.load(self.file).frames[done]
        assert frame.reads == (["i", "messages"] if self.work.is_list else ["i"])
        return frame.data
