"""Opening a 100 MB Queuety export, against `json.loads` on the same file."""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.isolated import call, peak_bytes
from benchmarks.table import Row, at_most, duration, megabytes, results

BYTES = 100_000_000
RUNS = 3
# Rows a page, bytes of text a row, and the indent. Long text is what `json.loads` reads fastest, and a
# minified file of tiny steps has the most frames a megabyte.
CASES = {
    "large states": (500, 3, 4),
    "long text": (10, 20_000, 4),
    "tiny steps": (1, 3, 4),
    "tiny steps, minified": (1, 3, None),
}

_STEPS = [
    {"type": "single", "name": "fetch", "class": "Shop\\FetchPage"},
    {"type": "single", "name": "1", "class": "Shop\\CleanRows"},
    {"type": "single", "name": "2", "class": "Shop\\StoreRows"},
    {"type": "repeat", "name": "repeat_while_3", "repeat_mode": "while", "target_step": "fetch", "state_key": "more"},
]
_TIME = "2026-01-01 00:00:00"


def generate(pages: int, rows: int, text: int) -> dict[str, Any]:
    """An import that loops over pages of orders with a window of 2, as Queuety 0.22 would export it."""
    chance = random.Random(0)
    state: dict[str, Any] = {"shop": "example", "day": "2026-01-01"}
    listed: dict[int, list[str]] = {}
    events: list[Any] = []
    logs: list[Any] = []
    jobs: list[Any] = []
    for page in range(1, pages + 1):
        orders = [
            {"id": page * rows + row, "note": chance.randbytes(text // 2).hex(), "price": chance.randrange(9999) / 100}
            for row in range(rows)
        ]
        outputs: list[dict[str, Any]] = [
            {"raw": orders},
            {"clean": [order | {"valid": order["price"] > 1} for order in orders]},
            {"pages": page, "more": page < pages},
            {"_next_step": "fetch"} if page < pages else {},
        ]
        for index, (step, output) in enumerate(zip(_STEPS, outputs, strict=True)):
            listed[index] = [key for key in output if not key.startswith("_")]
            expired = {key for old in list(listed) if old <= index - 2 for key in listed.pop(old)}
            after = {key: value for key, value in (state | output).items() if key not in expired and key[0] != "_"}
            job = len(jobs) + 1
            row = {"step_index": index, "handler": step.get("class", "__queuety_repeat"), "queue": "default"}
            row |= {"created_at": _TIME}
            jobs.append(
                {"id": job, **row, "payload": {"__queuety_runtime": {"max_attempts": 3}}, "status": "completed"}
                | {"priority": 0, "attempts": 1, "max_attempts": 3, "failed_at": None, "error_message": None}
                | dict.fromkeys(("available_at", "reserved_at", "completed_at"), _TIME)
            )
            for name, ended in (("started", False), ("completed", True)):
                row |= {"id": len(events) + 1, "job_id": job, "attempt": 1, "duration_ms": 12 if ended else None}
                logs.append({**row, "event": name, "error_message": None, "context": None})
                events.append(
                    {**row, "event": f"step_{name}", "step_name": step["name"], "step_type": step["type"]}
                    | {"input": state, "state_before": state}
                    | {"output": output if ended else None, "state_after": after if ended else None}
                    | dict.fromkeys(("parent_event_id", "context", "artifacts", "chunks", "error"))
                )
            state = after
    state = state | {"_steps": _STEPS, "_prune_state_after": 2, "_step_outputs": listed}
    workflow = {"id": 1, "name": "import_orders", "status": "completed", "state": state, "current_step": len(_STEPS)}
    return {"workflow": workflow, "jobs": jobs, "events": events, "logs": logs, "queuety_version": "0.22.0"}


def write(path: str, case: str) -> int:
    """Write an export of about `BYTES`, and return how many pages it imports."""
    rows, text, indent = CASES[case]
    options: dict[str, Any] = {"indent": indent, "separators": (",", ": " if indent else ":")}
    pages = max(2, round(BYTES * 10 / len(json.dumps(generate(10, rows, text), **options))))
    Path(path).write_text(json.dumps(generate(pages, rows, text), **options))
    return pages


def by_json(path: str, pages: int) -> tuple[float, int]:
    started = time.perf_counter()
    document = json.loads(Path(path).read_bytes())
    assert document["workflow"]["state"]["pages"] == pages
    return time.perf_counter() - started, peak_bytes()


def by_queuety(path: str, pages: int) -> tuple[float, int]:
    import queuety

    started = time.perf_counter()
    assert queuety.load(path, lambda done: None).data["pages"] == pages
    return time.perf_counter() - started, peak_bytes()


def report() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return results(row for case in CASES for row in _measure(case, Path(folder, "export.json")))


def _measure(case: str, path: Path) -> Iterator[Row]:
    pages = call(write, path, case)
    rounds = [(*call(by_queuety, path, pages), *call(by_json, path, pages)) for _ in range(RUNS)]
    seconds, memory, json_seconds, json_memory = map(min, zip(*rounds, strict=True))
    title = case.capitalize()
    result = f"{duration(seconds)}, against {duration(json_seconds)} for `json.loads`"
    yield at_most(f"{title}: time", result, seconds / json_seconds, 3)
    yield at_most(f"{title}: memory", f"{megabytes(memory)}, against {megabytes(json_memory)}", memory / json_memory, 2)
