"""Heavy items run on every core, through a process pool.

Each item's reads, printed text and errors come back as a local item's would. For a cluster, pass
Dask's `client.get_executor()` in place of the pool.
"""

import math
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import queuety

pool = ProcessPoolExecutor()


def split(state: queuety.State) -> dict[str, Any]:
    return {"starts": list(range(0, state["below"], state["width"]))}


def count_primes(state: queuety.State, start: int) -> int:
    numbers = range(max(2, start), start + state["width"])
    count = sum(all(number % divisor for divisor in range(2, math.isqrt(number) + 1)) for number in numbers)
    print(f"{count:,} primes from {start:,}")
    return count


def add_up(state: queuety.State) -> dict[str, Any]:
    return {"primes": sum(state["counts"])}


workflow = (
    queuety.workflow("every_core")
    .then(split)
    .for_each("starts", count_primes, "counts", executor=pool)
    .then(add_up)
    .prune_state_after(1)
)

if __name__ == "__main__":
    with pool:
        run = workflow.dispatch({"below": 60_000, "width": 10_000})
    print(f"{run.data['primes']:,} primes below {run.data['below']:,}")
