"""Recordings whose contents are wrong but look sound, since every checksum is worked out again after the change."""

import collections
import datetime
import decimal
import json
import sqlite3
import uuid
from contextlib import closing, suppress
from zlib import crc32

import numpy
import pandas
import xxhash
import zstandard

import queuety
from tests.engine.support import fails
from tests.engine.values.kinds import Colour, Message, Order, Plain, Point

ODD = [None, True, 0, 1, 2, -1, -7, 3, 99, 2**31, 2**62, 1.5, -1e300, "", "x", "payload", "edit", [], {}, ["x"], [[]]]


def rich_values(state):
    shared = [1, 2]
    return {
        "table": pandas.DataFrame(
            {
                "id": range(40),
                "name": [f"row {number}" for number in range(40)],
                "when": pandas.date_range("2026-01-01", periods=40, tz="UTC"),
                "kind": pandas.Categorical(["a", "b"] * 20),
                "any": [{"n": 1}, None] * 20,
            }
        ),
        "series": pandas.Series(numpy.arange(60.0), name="s"),
        "array": numpy.arange(120).reshape(2, 6, 10),
        "objects": [Order(Point(1, 2)), Message(item="hello" * 50), Plain({3}), Colour.RED, KeyError("k"), len],
        "data": [(shared, shared), b"bytes" * 99, decimal.Decimal("1.5"), datetime.date(2026, 1, 2), range(3), 2**70],
        "more": [collections.deque("ab", 3), collections.Counter("ab"), uuid.UUID(int=1), {1: 2}, numpy.int8(1), 1j],
        "small": (1, 2),
    }


def change_values(state):
    return {"table": state["table"].iloc[2:].assign(id=5), "array": state["array"] + 1, "rows": list(range(300))}


def talk(state):
    print("talking")
    return {
        "n": state["n"] + 1,
        "log": queuety.append({"said": state["n"]}, (1, 2)),
        "rows": list(range(state["n"], 300)),
    }


def record_everything(path):
    """A short run with every kind of step, event and value, and a branch with an edit."""
    child = queuety.workflow("child").then(lambda state: {"a": 1}, "a").then(lambda state: {"b": len(state)}, "b")
    flow = (
        queuety.workflow("everything")
        .then(rich_values)
        .then(change_values)
        .then(talk)
        .repeat_until("talk", "n", 2)
        .parallel([lambda state: {"left": state.get("array") is None}, fails(3, output={"right": 1})])
        .for_each("items", lambda state, item: item * 2, "doubled")
        .run_workflow("child", child.prune_state_after(1))
        .wait_for_signal("go", "answer")
        .max_attempts(2)
        .prune_state_after(2, strict=False)
    )
    run = flow.start({"n": 0, "items": [1, 2], "api_token": "hunter2hunter2"}, record=path)
    with suppress(queuety.WorkflowFailed):
        run.resume()
    run.resume().signal("go", {"ok": True}).resume()
    run.fork(8, set={"note": "edited"}, delete=["n"], prune=4).resume()


def forge(path, chance):
    """Change one row of the recording, and say how."""
    way = chance.choice(
        [_frame] * 6 + [_text] * 5 + [_chunk, _chunk, _event, _event, _document, _document, _branch, _cell]
    )
    with closing(sqlite3.connect(path)) as database, database:
        return f"{way.__name__}: {way(database, chance)}"


def _mutated(text, chance):
    """JSON with one part changed, and what was done."""
    root = [json.loads(text)]
    places = list(_places(root))
    holder, name = chance.choice(places)
    old = holder[name]
    alike = [each[key] for each, key in places if type(each[key]) is type(old)]
    new = chance.choice([ODD, [each for each in ODD if type(each) is type(old)] or ODD, alike][chance.randrange(3)])
    if type(old) is int and chance.random() < 0.3:
        new = old + chance.choice([-1, 1])
    if type(old) is str and old[:2] in ('{"', '["') and old[-1] in "}]" and chance.random() < 0.7:
        with suppress(ValueError):  # A small value is stored inside its frame, as a string.
            new = _mutated(old, chance)[0].decode()
    holder[name] = json.loads(json.dumps(new))
    if holder is not root and chance.random() < 0.1:
        del holder[name]
        new = "nothing"
    return json.dumps(root[0], separators=(",", ":")).encode(), f"[{name!r}] {old!r:.80} became {new!r:.80}"


def _places(holder):
    for name in list(holder) if isinstance(holder, dict) else range(len(holder)):
        yield holder, name
        if isinstance(holder[name], dict | list) and len(holder[name]) < 100:
            yield from _places(holder[name])


def _row(database, chance, table, added="0"):
    row, body = chance.choice(database.execute(f"SELECT id, body FROM {table}").fetchall())
    body, how = _mutated(body, chance)
    database.execute(f"UPDATE {table} SET body = ?, checksum = ? + {added} WHERE id = ?", (body, crc32(body), row))
    return row, how


def _frame(database, chance):
    return _row(database, chance, "frames", "sequence")


def _event(database, chance):
    return _row(database, chance, "notes")


def _document(database, chance):
    return _row(database, chance, "documents")


def _branch(database, chance):
    return _row(database, chance, "branches")


def _text(database, chance):
    """A large value's nodes, or an appended list's items."""
    row, data = chance.choice(database.execute("SELECT id, data FROM blobs WHERE base = 0").fetchall())
    text, how = _mutated(zstandard.decompress(data), chance)
    database.execute("UPDATE blobs SET data = ? WHERE id = ?", (zstandard.compress(text), row))
    return row, how


def _chunk(database, chance):
    """The bytes of a column or an array, under the digest that they then have."""
    digest, data = chance.choice(database.execute("SELECT digest, data FROM chunks").fetchall())
    data = bytearray(zstandard.decompress(data))
    place = chance.randrange(len(data))
    if chance.random() < 0.3:
        del data[place:]
    else:
        data[place] = chance.randrange(256)
    new = xxhash.xxh3_128_hexdigest(data)
    database.execute("INSERT OR REPLACE INTO chunks VALUES (?, 0, ?)", (new, zstandard.compress(data)))
    for row, packed in database.execute("SELECT id, data FROM blobs WHERE base = 0").fetchall():
        text = zstandard.decompress(packed).replace(digest.encode(), new.encode())
        database.execute("UPDATE blobs SET data = ? WHERE id = ?", (zstandard.compress(text), row))
    return digest, place


def _cell(database, chance):
    """A column that no checksum covers, or a whole row gone."""
    columns = [
        "blobs.base",
        "blobs.version",
        "blobs.data",
        "chunks.data",
        "notes.frame",
        "notes.kind",
        "seals.signature",
    ]
    table, column = chance.choice([*columns, "frames.sequence"]).split(".")
    key = "digest" if table in ("chunks", "seals") else "id"
    (row,) = chance.choice(database.execute(f"SELECT {key} FROM {table}").fetchall())
    new = chance.choice([None, 0, 1, -1, 2**40, "part", "waiting", b"", 1.5, "gone"])
    if new == "gone":
        database.execute(f"DELETE FROM {table} WHERE {key} = ?", (row,))
    else:
        database.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ?", (new, row))
    return table, column, row, new
