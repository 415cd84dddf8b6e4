"""One workload on one engine. This runs in a process of its own, with that engine's Python."""

import os
import pkgutil
import random
import sqlite3
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.workloads import Workload

_SAMPLED_STATES = 3


class Engine(ABC):
    """Making one is not timed. `run` is."""

    def __init__(self, work: Workload, folder: Path, options: list[str]) -> None:
        self.work = work
        self.folder = folder
        self.file = folder / "history.db"
        self.options = options
        self.prepare()

    @abstractmethod
    def prepare(self) -> None: ...

    @abstractmethod
    def run(self) -> None: ...

    @abstractmethod
    def recorded(self, done: int) -> dict[str, Any]:
        """The state after this many steps, read back from the disk."""

    def close(self) -> None:  # noqa: B027
        """Stop any threads."""


def quicken(connection: Any) -> None:
    """Give a peer's SQLite connection the journal that our recordings use."""
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")


def recent(outputs: dict[str, Any], work: Workload, i: int) -> dict[str, Any]:
    """The peers do not prune, so their step keeps the last two outputs in one dict itself."""
    before = f"out{i - 1}"
    return {before: outputs[before], f"out{i}": work.items[i]} if i else {"out0": work.items[0]}


def trial(engine_name: str, options: list[str], workload: str) -> dict[str, float]:
    attempts = _forbid_network()
    work = Workload(workload)
    with tempfile.TemporaryDirectory() as folder:
        engine: Engine = pkgutil.resolve_name(f"benchmarks.engines.{engine_name}")(work, Path(folder), options)
        started = time.perf_counter()
        engine.run()
        seconds = time.perf_counter() - started
        size = _bytes_on_disk(engine)
        for done in [*random.Random(0).sample(range(2, work.steps), _SAMPLED_STATES), work.steps]:
            assert engine.recorded(done) == work.expected(done), f"{engine_name} has a wrong state after {done} steps"
        engine.close()
    assert not attempts, f"{engine_name} tried to use the network: {attempts}"
    return {"speed": work.steps / seconds, "bytes": size}


def _bytes_on_disk(engine: Engine) -> int:
    """A journal that is still open is folded in first, so that it does not count against its engine."""
    if Path(f"{engine.file}-wal").exists():
        with closing(sqlite3.connect(engine.file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    files = [path for path in engine.folder.rglob("*") if path.is_file() and not path.name.endswith("-shm")]
    return sum(path.stat().st_size for path in files)


def _forbid_network() -> list[str]:
    """Turn telemetry off, and refuse whatever is tried anyway. The list gathers those attempts."""
    for name in list(os.environ):
        if name.split("_")[0] in ("LANGSMITH", "LANGCHAIN", "DBOS", "OTEL"):
            del os.environ[name]
    os.environ |= {"BURR_TELEMETRY_ENABLED": "false", "DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true"}
    attempts: list[str] = []

    def refuse(event: str, arguments: tuple[Any, ...]) -> None:
        if event.startswith(("socket.connect", "socket.send", "socket.getaddr", "socket.gethostby")):
            attempts.append(event)
            raise PermissionError("The benchmark allows no network use.")

    sys.addaudithook(refuse)
    return attempts
