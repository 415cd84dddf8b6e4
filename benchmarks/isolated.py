"""Calling a function in a new process, so that no measurement inherits another's caches or memory."""

import json
import pkgutil
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
QUEUETY = Path(sys.executable).with_name("queuety")


def call(function: Callable[..., Any], *arguments: Any, python: str | Path = sys.executable) -> Any:
    """The arguments and the result travel as JSON."""
    request = json.dumps([f"{function.__module__}:{function.__name__}", *arguments], default=str)
    printed = subprocess.check_output([python, "-m", "benchmarks.isolated", request], cwd=ROOT)
    return json.loads(printed.splitlines()[-1])


def peak_bytes(usage: resource.struct_rusage | None = None) -> int:
    """A process's peak resident memory: this one's, by default."""
    usage = usage or resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    name, *given = json.loads(sys.argv[1])
    print(json.dumps(pkgutil.resolve_name(name)(*given)))
