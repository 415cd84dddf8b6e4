"""Opening a 100 MB Queuety export, against `json.loads` on the same file: python benchmarks/exports.py"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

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

_TIMED = """
import sys, time
from pathlib import Path
import {module}
path = Path(sys.argv[1])
started = time.perf_counter()
{call}
seconds = time.perf_counter() - started
import resource
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""
_READERS = {
    "json": "document = json.loads(path.read_bytes())",
    "queuety": "run = queuety.load(path, lambda done: None); assert run.data['pages'] > 1",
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


def write(path: str, case: str, size: str) -> None:
    rows, text, indent = CASES[case]
    options: dict[str, Any] = {"indent": indent, "separators": (",", ": " if indent else ":")}
    pages = max(2, round(int(size) * 10 / len(json.dumps(generate(10, rows, text), **options))))
    with open(path, "w") as file:
        json.dump(generate(pages, rows, text), file, **options)


def measure(size: int = BYTES) -> dict[str, dict[str, float]]:
    """For each case: the file's bytes, and each reader's best seconds and peak bytes, in its own process."""
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.json")
        for case in CASES:
            # Made elsewhere, since a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, __file__, path, case, str(size)], check=True)
            runs = [{module: _time(module, path) for module in _READERS} for _ in range(RUNS)]
            result: dict[str, float] = {"file_bytes": path.stat().st_size}
            for place, unit in enumerate(("seconds", "bytes")):
                result |= {f"{module}_{unit}": min(run[module][place] for run in runs) for module in _READERS}
                result[f"{unit}_ratio"] = result[f"queuety_{unit}"] / result[f"json_{unit}"]
            results[case] = result
    return results


def _time(module: str, path: Path) -> list[float]:
    code = _TIMED.format(module=module, call=_READERS[module])
    return list(map(float, subprocess.check_output([sys.executable, "-c", code, path]).split()))


if __name__ == "__main__":
    if sys.argv[1:]:
        write(*sys.argv[1:])
    else:
        for name, got in measure().items():
            print(
                f"{name}, {got['file_bytes'] / 1e6:.0f} MB: "
                f"{got['queuety_seconds']:.2f} s, {got['seconds_ratio']:.2f} times json.loads (limit 3); "
                f"{got['queuety_bytes'] / 1e6:.0f} MB, {got['bytes_ratio']:.2f} times (limit 2)"
            )
