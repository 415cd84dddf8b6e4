"""The samples of format 2, and how they were made. Never remake a released sample."""

import sys

import queuety

# Compiled under a neutral name, so that the recording holds no path of the machine that made it.
HANDLERS = """
from argparse import Namespace
from datetime import date
from decimal import Decimal

import numpy
import pandas
import queuety

def load(state):
    return {
        "quote": (Decimal("19.90"), date(2026, 3, 1), {"new"}, b"x" * 300),
        "weights": numpy.arange(100.0),
        "orders": pandas.DataFrame({"id": range(100), "city": ["Oslo", "Lima"] * 50}),
        "options": Namespace(rate=2),
    }

def unload(state):
    print("unloaded")

def price(state):
    state["orders"]["total"] = state["orders"]["id"] * state["options"].rate

def remember(state):
    return {"log": queuety.append("one", ("two", 2), keep_last=2)}

def stream(state):
    yield {"first": 1}
    yield {"second": 2}
"""


def workflow():
    code = {}
    exec(compile(HANDLERS, "<sample>", "exec"), code)
    return (
        queuety.workflow("format_2")
        .then(code["load"], undo=code["unload"], attempts=2, timeout=60)
        .then(code["price"])
        .then(code["remember"])
        .then(code["stream"])
        .wait_for_signal("go", "answer")
        .prune_state_after(3)
    )


def write_deltas(path):
    """`v2-deltas.queuety`, in which a long text's second version shares its start and its end with the first."""
    code = compile("lambda state: {'text': state['text'].replace('|', ' and ')}", "<sample>", "eval")
    queuety.workflow("deltas").then(eval(code)).dispatch({"text": "a" * 40_000 + "|" + "b" * 40_000}, record=path)


if __name__ == "__main__":
    first = workflow().dispatch({"log": ["zero"]}, record=sys.argv[1])
    workflow().reopen(sys.argv[1], from_step="price", reuse=["remember"]).resume()
    first.cancel()
