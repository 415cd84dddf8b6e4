"""Burr with its SQLite persister or, with the option "log", its tracker's file of JSON lines."""

from typing import Any

from burr.core import ApplicationBuilder, State, action
from burr.core.persistence import SQLitePersister
from burr.tracking import LocalTrackingClient

from benchmarks.engines import Engine, quicken, recent

_ID = "bench"


class Burr(Engine):
    def prepare(self) -> None:
        work = self.work
        first = work.expected(0) | ({} if work.is_list else {"outputs": {}})

        @action(reads=["i", "messages"], writes=["i", "messages"])
        def extend(state: State) -> State:
            i = state["i"]
            return state.update(i=i + 1, messages=work.longer(state["messages"], i))

        @action(reads=["i", "outputs"], writes=["i", "outputs"])
        def output(state: State) -> State:
            i = state["i"]
            return state.update(i=i + 1, outputs=recent(state["outputs"], work, i))

        builder = ApplicationBuilder().with_identifiers(app_id=_ID, partition_key=_ID).with_state(**first)
        builder = builder.with_actions(step=extend if work.is_list else output)
        builder = builder.with_transitions(("step", "step")).with_entrypoint("step")
        if "log" in self.options:
            self.store = LocalTrackingClient(_ID, storage_dir=str(self.folder))
            self.application = builder.with_tracker(self.store).build()
        else:
            self.store = SQLitePersister.from_values(str(self.file))
            quicken(self.store.connection)
            self.store.initialize()
            self.application = builder.with_state_persister(self.store).build()

    def run(self) -> None:
        for _ in range(self.work.steps):
            self.application.step()

    def recorded(self, done: int) -> dict[str, Any]:
        saved = self.store.load(_ID, _ID, done - 1)["state"].get_all()
        state = {key: value for key, value in saved.items() if not key.startswith("__")}
        return state.pop("outputs", {}) | state
