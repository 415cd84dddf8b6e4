"""DBOS on SQLite. It records each step's result, not the state. With the option "delta" that is the new item alone."""

from typing import Any

import sqlalchemy
from dbos import DBOS, SetWorkflowID

from benchmarks.engines import Engine, quicken

_ID = "bench"


class Dbos(Engine):
    def prepare(self) -> None:
        work = self.work
        self.whole = whole = work.is_list and "delta" not in self.options
        sqlalchemy.event.listen(sqlalchemy.Engine, "connect", lambda connection, _: quicken(connection))
        url = f"sqlite:///{self.file}"
        DBOS(config={"name": _ID, "system_database_url": url, "log_level": "ERROR", "enable_otlp": False})

        @DBOS.step()
        def step(result: Any, i: int) -> Any:
            return work.longer(result, i) if whole else work.items[i]

        @DBOS.workflow()
        def loop(payload: dict[str, Any]) -> None:
            result: Any = []
            for i in range(work.steps):
                result = step(result, i)

        self.loop = loop
        DBOS.launch()

    def run(self) -> None:
        with SetWorkflowID(_ID):
            self.loop(self.work.payload)

    def recorded(self, done: int) -> dict[str, Any]:
        if self.work.is_list:
            return {"i": done, "messages": self._results(done - 1, done)[0] if self.whole else self._results(0, done)}
        [payload] = DBOS.get_workflow_status(_ID).input["args"]
        outputs = {f"out{i}": result for i, result in enumerate(self._results(done - 2, done), done - 2)}
        return {"i": done, **payload, **outputs}

    def close(self) -> None:
        DBOS.destroy()

    def _results(self, start: int, stop: int) -> list[Any]:
        return [step["output"] for step in DBOS.list_workflow_steps(_ID, offset=start, limit=stop - start)]
