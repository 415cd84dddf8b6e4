"""This project's library, with nothing turned off."""

from collections.abc import Callable, Mapping
from typing import Any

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

        def tiny_step(i: int) -> Callable[[Mapping[str, Any]], dict[str, Any]]:
            item = work.items[i]
            return lambda state: {"i": state["i"] + 1, f"out{i}": item}

        self.workflow = queuety.workflow(work.name).prune_state_after(2)
        if work.name == "W1":  # Distinct steps cost more than a loop, since each is described in the recording.
            for i in range(work.steps):
                self.workflow.then(tiny_step(i), name=f"step_{i}")
        else:
            self.workflow.then(step)

    def run(self) -> None:
        self.workflow.dispatch(self.work.expected(0), record=self.file)

    def recorded(self, done: int) -> dict[str, Any]:
        frame = queuety.load(self.file).frames[done]
        assert frame.reads == (["i", "messages"] if self.work.is_list else ["i"])
        return frame.data
