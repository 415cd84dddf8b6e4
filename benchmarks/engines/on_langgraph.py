"""LangGraph with its SQLite checkpointer.

Options: "async" writes checkpoints in the background, and "delta" puts the large value in a `DeltaChannel`.
"""

import sqlite3
from functools import cached_property
from typing import Annotated, Any, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, StateGraph

from benchmarks.engines import Engine, quicken, recent

_THREAD = {"configurable": {"thread_id": "bench"}}


def _appended(items: list[Any], batches: list[list[Any]]) -> list[Any]:
    return [*items, *(item for batch in batches for item in batch)]


class LangGraph(Engine):
    def prepare(self) -> None:
        work = self.work
        delta = "delta" in self.options

        def step(state: dict[str, Any]) -> dict[str, Any]:
            i = state["i"]
            if work.is_list:
                return {"i": i + 1, "messages": [work.items[i]] if delta else work.longer(state["messages"], i)}
            return {"i": i + 1, "outputs": recent(state["outputs"], work, i)}

        self.first = work.expected(0) | ({} if work.is_list else {"outputs": {}})
        channels: dict[str, Any] = {key: type(value) for key, value in self.first.items()}
        if delta:
            channels |= {key: Annotated[list, DeltaChannel(_appended)] for key in channels if channels[key] is list}
        schema = TypedDict("schema", channels)
        graph = StateGraph(schema).add_node(step).set_entry_point("step")
        graph.add_conditional_edges("step", lambda state: "step" if state["i"] < work.steps else END)
        connection = sqlite3.connect(self.file, check_same_thread=False)
        quicken(connection)
        self.saver = SqliteSaver(connection)
        self.saver.setup()
        self.graph = graph.compile(self.saver)

    def run(self) -> None:
        durability = "async" if "async" in self.options else "sync"
        self.graph.invoke(self.first, _THREAD | {"recursion_limit": 2 * self.work.steps}, durability=durability)

    def recorded(self, done: int) -> dict[str, Any]:
        state = dict(self.graph.get_state(self._checkpoints[done]).values)
        return state.pop("outputs", {}) | state

    @cached_property
    def _checkpoints(self) -> dict[int, Any]:
        return {saved.metadata["step"]: saved.config for saved in self.saver.list(_THREAD)}
