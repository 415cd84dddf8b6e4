"""A shared copy: no trace of a secret or of a dropped value, and all else as it was."""

import base64
import collections
import contextlib
import dataclasses
import itertools
import json
import pathlib
import pprint
import random
import re
import sqlite3
import string
import tempfile
import types
import uuid
from urllib.parse import quote

import numpy
import pandas
import polars
import pyarrow
import pydantic
import pytest
import zstandard
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import queuety
from queuety import values
from queuety.recording.texts import decompress
from queuety.sharing import write_copy
from tests.engine.support import chain, everything, failure, writes
from tests.engine.values.kinds import VALUES, Frozen, Message, Order, Point, Text

TOKEN = "tok-9f8e7d6c5b4a3210"
MASK = "[masked 1]"


@dataclasses.dataclass
class Client:
    host: str
    password: object


Login = collections.namedtuple("Login", "user password")


def every_byte(path):
    """The file, and each of its blobs and chunks decompressed, with what they hold in base64 or in hex."""
    texts = {}
    with contextlib.closing(sqlite3.connect(path)) as database:
        for blob, base, data in database.execute("SELECT id, base, data FROM blobs ORDER BY id"):
            texts[blob] = decompress(data, texts.get(base, b""))
        parts = [zstandard.decompress(data) for (data,) in database.execute("SELECT data FROM chunks")]
        parts += [body for (body,) in database.execute("SELECT body FROM frames UNION ALL SELECT body FROM notes")]
    whole = b"\n".join([*parts, *texts.values()])
    inner = [base64.b64decode(text) for text in re.findall(rb'"base64\\?":\\?"([\w+/=]*)', whole)]
    inner += [bytes.fromhex(text.decode()) for text in re.findall(rb'"hex\\?":\\?"(\w*)', whole)]
    return b"\n".join([path.read_bytes(), whole, *inner]).replace(b"\0", b"")


def shared(run, folder, drop=(), allow=(), **options):
    path = folder / "copy.queuety"
    write_copy(run.recording, path, drop, allow)
    return queuety.load(path, **options), every_byte(path)


def cyclic(inner):
    holder = {"inner": inner}
    holder["self"] = holder
    return holder


def with_attrs(secret):
    table = pandas.DataFrame({"a": [1]})
    table.attrs["api_key"] = secret
    return table


# Ways to put a string under a secret name.
PLANTS = [
    lambda secret: {"apiKey": secret},
    lambda secret: {"headers": {"Authorization": f"Bearer {secret}"}, 1: 2},
    lambda secret: {"cookies": {"sid": [secret]}},
    lambda secret: {b"X-Api-Key": secret.encode()},
    lambda secret: {"password": Text(secret)},
    lambda secret: {"token": numpy.array([secret])},
    lambda secret: {"secret": numpy.str_(secret)},
    lambda secret: Client("db", secret),
    lambda secret: Login("ada", secret),
    lambda secret: pydantic.SecretStr(secret),
    lambda secret: types.SimpleNamespace(client_secret=secret),
    lambda secret: pandas.DataFrame({"user": ["ada"], "password": [secret]}),
    lambda secret: pandas.DataFrame({"password": pandas.Categorical([secret])}),
    lambda secret: pandas.DataFrame({"n": [1]}, pandas.Index([secret], name="token")),
    lambda secret: pandas.DataFrame({"config": [{"cookies": {"sid": secret}}]}),
    lambda secret: pandas.Series([secret], name="api_token"),
    lambda secret: polars.DataFrame({"login": [{"password": secret}]}),
    lambda secret: pyarrow.table({"Token": [secret]}),
    with_attrs,
]
# Ways for it to turn up elsewhere.
ECHOES = [
    lambda secret: f"{'.' * 110}{secret}{'.' * 200}",
    lambda secret: f"https://shop.test/?k={quote(secret)}",
    lambda secret: json.dumps({"said": secret}),
    lambda secret: {secret: 1, f"{secret}!": 2},
    lambda secret: {secret, (secret,)},
    lambda secret: secret.encode(),
    lambda secret: bytearray(b"\xff" * 300 + secret.encode()),
    lambda secret: secret.encode("utf-32"),
    lambda secret: pathlib.PurePosixPath(f"/tmp/{secret}"),
    lambda secret: lambda: secret,
    lambda secret: ValueError(secret),
    lambda secret: numpy.array([["x", secret]]),
    lambda secret: numpy.array([secret.encode(), None], object),
    lambda secret: numpy.frombuffer(secret.encode(), "u1"),
    lambda secret: numpy.array([(1, secret)], [("n", "i4"), ("s", "U60")]),
    lambda secret: pandas.DataFrame({"note": [f"a {secret} b", None], "n": [1, 2]}),
    lambda secret: pandas.DataFrame({secret: [1]}),
    lambda secret: pandas.DataFrame({"c": pandas.Categorical(["a"], ["a", secret])}),
    lambda secret: pandas.DataFrame({"c": [Order(secret)], "b": [secret.encode()]}),
    lambda secret: polars.DataFrame({"c": [[secret]], "e": polars.Series([secret], dtype=polars.Categorical)}),
    lambda secret: pyarrow.table({"c": [1]}, metadata={"note": secret}),
]
HOLDERS = [
    lambda inner: [1, inner],
    lambda inner: (inner, "." * 300),
    lambda inner: {"a": inner},
    lambda inner: collections.deque([inner]),
    lambda inner: collections.defaultdict(list, a=inner),
    lambda inner: Message(item=inner),
    lambda inner: Point(inner, inner),
    Frozen,
    cyclic,
]


def held(ways):
    def build(way, holders):
        def make(secret):
            value = way(secret)
            for holder in holders:
                value = holder(value)
            return value

        return make

    return st.builds(build, st.sampled_from(ways), st.lists(st.sampled_from(HOLDERS), max_size=2))


def eventful_run(secret, planted, echo, place):
    """A run that has the secret under its name in one place only, and quotes it in all the others."""

    def at(where):
        return planted if where == place else None

    def noisy(state, *item):
        print(f"saw {secret!r}")
        return {"echo": echo, "part": at("part")}

    def fail(state):
        raise ValueError(f"refused {secret}")

    child = queuety.workflow("child").then(writes(inner=at("child"), echo=echo), "inner").then(writes(inner=0), "clear")
    workflow = (
        queuety.workflow("eventful")
        .prune_state_after(1)
        .max_attempts(2)
        .then(writes(early=at("pruned"), echo=echo), "early")
        .for_each("items", noisy, "results")
        .run_workflow("sub", child)
        .parallel([writes(log=queuety.append(echo, at("appended"))), writes(log=queuety.append(1))], "both")
        .wait_for_signal("go", "answer")
        .then(fail)
        .on_cancel(noisy if place != "part" else fail)
    )
    run = workflow.dispatch({"items": [1], "given": at("payload")})
    run.signal("go", at("signal")).signal("go", echo)
    with contextlib.suppress(queuety.WorkflowFailed):
        run.resume()
    run.fork(1, set={"edited": at("fork"), "echo": [echo]})
    with contextlib.suppress(queuety.WorkflowFailed):
        run.cancel()
    return run


def assert_no_trace(secret, planted, echo, place):
    run = eventful_run(secret, planted, echo, place)
    with tempfile.TemporaryDirectory() as folder:
        copy, data = shared(run, pathlib.Path(folder), trust=True)
        run.recording.move_to(pathlib.Path(folder, "original.queuety"))
        original = every_byte(run.recording.path)
        run.recording.close()
        for piece in re.findall("[a-z0-9]{8}", secret):
            assert piece.encode() in original
            assert piece.encode() not in data
        main = queuety.Run(copy.recording, 0)
        assert secret not in "".join(everything(main.frames) + everything(copy.frames))
        assert main.findings == run.findings
        assert [frame.bytes for frame in main.frames] == [frame.bytes for frame in run.frames]


@pytest.mark.long
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.sampled_from(["", " ", "é", '"', "'\"\\", "/+=", "\n"]).map(lambda odd: f"zq81xw7kd0b5c3fg{odd}m4v9j2hp"),
    held(PLANTS),
    held(ECHOES),
    st.sampled_from(["payload", "pruned", "part", "child", "appended", "signal", "fork"]),
)
def test_no_planted_secret_is_in_the_copy(secret, plant, echo, place):
    assert_no_trace(secret, plant(secret), echo(secret), place)


def test_no_way_of_planting_or_quoting_a_secret_leaves_a_trace():
    secret = "zq81xw7k-m4v9j2hp"
    for echo, plant in zip(ECHOES, itertools.cycle(PLANTS)):
        assert_no_trace(secret, plant(secret), echo(secret), "pruned")


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(VALUES)
def test_a_value_with_no_secret_shows_in_the_copy_as_it_did(value):
    run = chain(writes(value=value)).dispatch({"token": TOKEN})
    with tempfile.TemporaryDirectory() as folder:
        copy, _ = shared(run, pathlib.Path(folder), allow=["value"])
        tally = write_copy(run.recording, pathlib.Path(folder, "again.queuety"), allow=["value"])
        assume(not tally.unsearchable["value"])
        ours, theirs = (each.frames[1].as_dict(state=True)["state"]["value"] for each in (run, copy))
        assert theirs == ours


def test_the_history_is_that_of_the_original(tmp_path):
    run = eventful_run("no secret here", 1, [2], "payload")
    copy, _ = shared(run, tmp_path)
    assert copy.recording.branches() == run.recording.branches()
    assert copy.recording.recorded_order() == run.recording.recorded_order()
    for branch in run.recording.branches():
        ours, theirs = (queuety.Run(each.recording, branch.id) for each in (run, copy))
        assert everything(theirs.frames) == everything(ours.frames)
        assert theirs.status == ours.status


def test_a_secret_that_only_the_source_or_an_error_labels_is_masked(tmp_path):
    def call(state):
        headers = {"Authorization": "Bearer only-in-the-code-1"}
        raise OSError(f"{len(headers)} for https://shop.test/?api_key=only-in-{'the'}-error")

    copy, data = shared(failure(chain(call)).run, tmp_path)
    assert b"only-in-the" not in data
    assert f'{{"Authorization": "{MASK}"}}' in copy.timeline.at(1).spec.sources[0].text


def test_source_that_only_handles_a_secret_is_left_as_it_is(tmp_path):
    def call(state):
        token_key = "api_token"
        headers = {"Authorization": "Bearer " + state[token_key]}
        return {"sent": len(headers)}

    run = chain(call).dispatch({"api_token": TOKEN})
    copy, _ = shared(run, tmp_path)
    assert copy.timeline.at(1).spec.sources == run.timeline.at(1).spec.sources
    assert copy.data == {"api_token": MASK, "sent": 1}


def test_objects_are_inert_even_when_trusted_and_clean_data_keeps_its_type(tmp_path):
    table = pandas.DataFrame({"price": [1.5, 2.5], "item": ["a", "b"]})
    payload = {"client": Client("db", "pw"), "table": table, "both": (table, {"password": "x"}), "grid": numpy.eye(2)}
    data = shared(chain("a").dispatch(payload), tmp_path, trust=True)[0].data
    assert isinstance(data["client"], queuety.Opaque)
    assert data["client"].fields == {"host": "db", "password": MASK}
    assert data["table"].equals(table)
    assert data["both"][0].equals(table)
    assert data["both"][1] == {"password": "[masked 2]"}
    assert data["grid"].tolist() == [[1, 0], [0, 1]]


def test_a_masked_table_keeps_its_other_cells(tmp_path):
    table = pandas.DataFrame({"user": ["ada", "bo"], "password": ["pw", None], "age": [36, 7]})
    copy, _ = shared(chain("a").dispatch({"users": table}), tmp_path)
    cells = {name: values.cell_values(column.arrow()) for name, column in copy.data["users"].columns.items()}
    assert cells == {"user": ["ada", "bo"], "password": [MASK, None], "age": [36, 7]}


GROWTHS = {
    "text": lambda n: "private" * n,
    "long text": lambda n: "private" * 40 * n,
    "list": lambda n: ["private"] * n,
    "long list": lambda n: ["private" * 40] * n,
    "longer numbers": lambda n: ["private", 10**n],
    "longer numbers in a long list": lambda n: ["private" * 40, 10**n],
    "number": lambda n: 10**n,
    "tuple": lambda n: ("private",) * n,
    "appended": lambda n: queuety.append({"token": f"private{n}"}),
    "secrets": lambda n: [{"token": f"private{n}"}] * n,
}


@pytest.mark.parametrize("drop", [(), ("grows",)])
@pytest.mark.parametrize("value", GROWTHS.values(), ids=GROWTHS)
def test_the_findings_and_the_advice_are_the_same(tmp_path, value, drop):
    def grow(state):
        return {"n": state["n"] + 1, "grows": value(state["n"]), "done": state["n"] == 12}

    run = chain(grow).repeat_until("grow", "done").prune_state_after(2).dispatch({"n": 1})
    copy, data = shared(run, tmp_path, drop)
    assert copy.findings == run.findings
    assert copy.advice.as_dict() == run.advice.as_dict()
    assert not drop or b"private" not in data


def test_a_dropped_key_goes_from_parts_signals_children_and_edits(tmp_path):
    workflow = (
        chain(writes(log=queuety.append("private" * 2)))
        .for_each("items", lambda state, item: "private" * 3, "rows")
        .run_workflow("sub", chain(writes(rows=["private" * 99])))
        .wait_for_signal("one", "rows")
        .wait_for_signal("two")
    )
    run = workflow.start({"items": [1]}).signal("one", "private" * 2).signal("two", {"rows": "private" * 2, "ok": 1})
    run.resume().fork(1, set={"rows": "private" * 2})
    copy, data = shared(run, tmp_path, ["rows", "log"])
    assert b"private" * 2 not in data
    last = queuety.Run(copy.recording, 0).frames[-1]
    assert last.as_dict(state=True)["state"]["rows"] == {"$type": "dropped"}
    assert (last.data["ok"], last.bytes, last.written) == (1, run.frames[-1].bytes, ["ok", "rows"])


def test_an_appended_list_is_copied_in_linear_space(tmp_path):
    def add(state):
        return {"log": queuety.append(f"{TOKEN} {state['n']}", keep_last=150), "n": state["n"] + 1}

    run = chain(add).repeat_until("add", lambda state: state["n"] == 400).dispatch({"n": 0, "token": TOKEN})
    copy, data = shared(run, tmp_path)
    assert copy.data["log"] == [f"{MASK} {n}" for n in range(250, 400)]
    assert (copy.frames[-1].bytes, copy.findings) == (run.frames[-1].bytes, run.findings)
    assert TOKEN.encode() not in data
    assert data.count(b"[masked") < 1000


def test_a_copy_cannot_be_resumed_but_can_be_shared_again(tmp_path):
    workflow = chain("a", "b")
    copy, _ = shared(workflow.start({"token": TOKEN, "rows": [1]}), tmp_path)
    assert copy.recording.origin.read_only
    with pytest.raises(queuety.RecordingError, match="is a shared copy, so it is read-only"):
        workflow.reopen(copy.recording.path, trust=True)
    (tmp_path / "again").mkdir()
    again, _ = shared(copy, tmp_path / "again", ["rows"])
    assert (again.data["token"], again.frames[0].bytes) == (MASK, copy.frames[0].bytes)


def test_an_unknown_key_to_drop_is_refused(tmp_path):
    with pytest.raises(queuety.QueuetyError, match=r"no key 'row' to drop\. Its keys are 'a' and 'rows'"):
        shared(chain("a").dispatch({"rows": 1}), tmp_path, ["row"])
    assert list(tmp_path.iterdir()) == []


def made_of(alphabet, length, prefix=""):
    return lambda generator: prefix + "".join(generator.choices(alphabet, k=length))


LETTERS_AND_DIGITS = string.ascii_letters + string.digits
CREDENTIALS = [
    made_of("0123456789abcdef", 32),
    made_of(LETTERS_AND_DIGITS, 24),
    made_of(LETTERS_AND_DIGITS, 36, "ghp_"),
    made_of(LETTERS_AND_DIGITS + "-_", 43),
    made_of(LETTERS_AND_DIGITS + "+/", 40),
    made_of(string.ascii_uppercase + "234567", 20),
    made_of(string.ascii_lowercase, 32),
    made_of(LETTERS_AND_DIGITS + "!#$%&*()[]{}<>;,", 32),
    lambda generator: str(uuid.UUID(int=generator.getrandbits(128))),
]
# Ways to put a string beside a name.
CONTAINERS = {
    "dict": lambda name, secret: {name: secret},
    "key": lambda name, secret: {name: {secret: 1}},
    "pairs": lambda name, secret: [("Accept", "*/*"), (name, f"Bearer {secret}")],
    "setting": lambda name, secret: [{"name": name, "value": secret}],
    "rows": lambda name, secret: [["user", name], ["ada", secret]],
    "arguments": lambda name, secret: ["tool", f"--{name}", secret],
    "set": lambda name, secret: {name: frozenset([secret])},
    "deque": lambda name, secret: collections.deque([{name: secret}]),
    "long list": lambda name, secret: [{"n": n} for n in range(500)] + [{name: secret}],
    "appended": lambda name, secret: queuety.append({name: secret}),
    "cycle": lambda name, secret: cyclic({name: secret}),
    "namespace": lambda name, secret: types.SimpleNamespace(**{name: secret}),
    "object": lambda name, secret: Client(secret, name),
    "named tuple": lambda name, secret: Login(secret, name),
    "exception": lambda name, secret: ValueError(f"{name} {secret} was refused"),
    "closure": lambda name, secret: lambda: (name, secret),
    "path": lambda name, secret: pathlib.PurePosixPath(f"/srv/{name}/{secret}"),
    "bytes": lambda name, secret: f"{name}: {secret}".encode(),
    "wide bytes": lambda name, secret: f"{name}: {secret}".encode("utf-16"),
    "array": lambda name, secret: numpy.array([[name, secret]]),
    "array of bytes": lambda name, secret: numpy.frombuffer(f"{name}={secret}".encode(), "u1"),
    "records": lambda name, secret: numpy.array([(secret,)], [(name, "U60")]),
    "pandas": lambda name, secret: pandas.DataFrame({name: [secret], "n": [1]}),
    "objects in cells": lambda name, secret: pandas.DataFrame({"config": [{name: secret}]}),
    "index": lambda name, secret: pandas.Series([1], pandas.Index([secret], name=name)),
    "unused category": lambda name, secret: pandas.DataFrame({name: pandas.Categorical(["a"], ["a", secret])}),
    "names and values": lambda name, secret: pandas.DataFrame({"name": [name], "value": [secret]}),
    "polars": lambda name, secret: polars.DataFrame({"login": [{name: secret}]}),
    "lazy frame": lambda name, secret: polars.LazyFrame({name: [secret]}),
    "arrow": lambda name, secret: pyarrow.table({name: [[secret]]}),
    "arrow metadata": lambda name, secret: pyarrow.table({"n": [1]}, metadata={name: secret}),
    "url": lambda name, secret: f"https://shop.test/v1?page=2&{name}={secret}",
    "csv": lambda name, secret: f"user,{name}\nada,{secret}\n",
    "json in json": lambda name, secret: json.dumps({"body": json.dumps({name: secret})}),
    "yaml": lambda name, secret: f"db:\n  {name}: {secret}\n",
    "xml": lambda name, secret: f"<{name}>{secret}</{name}>",
    "odbc": lambda name, secret: f"UID=etl;{name}={secret};",
    "pprint": lambda name, secret: pprint.pformat({name: f"{'word ' * 20}{secret}"}),
    "prose": lambda name, secret: f"{'Some filler. ' * 30}My {name} is {secret}.",
}


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["password", "thing"])
def test_no_random_credential_is_in_the_copy_whatever_its_name(tmp_path, name, seed):
    generator = random.Random(seed)
    planted = {place: generator.choice(CREDENTIALS)(generator) for place in [*CONTAINERS, "printed", "error"]}

    def fail(state):
        print(name, planted["printed"])
        raise OSError(f"{name} {planted['error']}")

    output = {f"k{n}": make(name, planted[place]) for n, (place, make) in enumerate(CONTAINERS.items())}
    run = failure(chain(writes(**output), fail)).run
    _, data = shared(run, tmp_path)
    run.recording.move_to(tmp_path / "original.queuety")
    original = every_byte(run.recording.path)
    assert [place for place, secret in planted.items() if secret.encode() not in original] == []
    assert [place for place, secret in planted.items() if secret[8:20].encode() in data] == []


def test_a_credential_in_the_source_goes_whatever_its_name(tmp_path):
    def call(state):
        return {"length": len("Zq81hTn4VbW2xYc7LmP0aRs5")}

    copy, _ = shared(chain(call).dispatch(), tmp_path)
    assert f'len("{MASK}")' in copy.timeline.at(1).spec.sources[0].text


def test_equal_strings_get_one_number_and_an_allowed_key_keeps_its_ids_but_not_its_secrets(tmp_path):
    one, other = (CREDENTIALS[0](random.Random(seed)) for seed in range(2))
    orders = [{"id": one, "password": "hunter22"}]
    run = chain("a").dispatch({"ids": [one, other, one], "url": f"https://shop.test/v1/{other}.json", "orders": orders})
    tally = write_copy(run.recording, tmp_path / "copy.queuety", allow=["orders"])
    data = queuety.load(tmp_path / "copy.queuety").data
    assert data["ids"] == ["[masked 1]", "[masked 2]", "[masked 1]"]
    assert data["url"] == "https://shop.test/v1/[masked 2].json"
    assert data["orders"] == [{"id": one, "password": "[masked 3]"}]
    assert {key: len(numbers) for key, numbers in tally.masked_keys.items() if numbers} == {
        "ids": 2,
        "url": 1,
        "orders": 1,
    }
