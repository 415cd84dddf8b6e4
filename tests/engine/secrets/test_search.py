"""Finding a recording's secrets without decoding what holds none."""

import contextlib
import sqlite3

import numpy
import pandas
import polars
import pytest

import queuety
from queuety import values
from queuety.recording import Blobs, Recording, SecretSearch
from queuety.secrets import MASK, Secrets
from tests.engine.support import chain, python, writes

PADDING = "." * 300


@pytest.fixture
def decoded(monkeypatch):
    texts = []
    view_part = Blobs.view_part
    monkeypatch.setattr(Blobs, "view_part", lambda blobs, part: texts.append(part.text) or view_part(blobs, part))
    return texts


def finder_of(run):
    finder = SecretSearch(run.recording, Secrets())
    finder.catch_up()
    return finder


def shown(search, run, key, value):
    return search.mask(key, value, run.recording.values.view(value))


def test_only_a_value_with_a_secret_name_is_decoded_and_only_once(decoded):
    child = chain(writes(usage={"tokens": 312, "note": "a passage" + PADDING}))
    run = chain("a").run_workflow("sub", child).dispatch({"config": {"password": "hunter22", "note": PADDING}})
    finder = finder_of(run)
    finder.catch_up()
    assert finder.secrets.found == {"hunter22"}
    assert len(decoded) == 1


def test_it_takes_in_new_frames_forks_and_signals():
    run = (
        chain(writes(api_token="first-secret"), writes(api_token="second-secret"), "c").wait_for_signal("later").start()
    )
    finder = finder_of(run)
    run.step()
    run.step()
    run.signal("later", {"api_key": "third-secret"}).fork(0, set={"secret": "fourth-secret"})
    finder.catch_up()
    assert finder.secrets.found == {"first-secret", "second-secret", "third-secret", "fourth-secret"}


def test_no_value_is_too_large_to_be_searched():
    run = chain("a").dispatch({"page": {"rows": "." * 40_000_000, "password": "far-inside"}})
    assert finder_of(run).secrets.found == {"far-inside"}


def test_names_that_only_resemble_secret_ones_cause_no_decoding(decoded):
    finder_of(
        chain("a").dispatch({"books": [{"author": "Ada", "keyword": "engine", "passenger": "x"} for _ in range(500)]})
    )
    assert decoded == []


URLS = ["none", "postgres://ada:in-a-cell@db/shop"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pandas.DataFrame({"source": URLS}),
        lambda: pandas.DataFrame({"source": URLS}, dtype=object),
        lambda: pandas.DataFrame({"source": URLS}, dtype="category"),
        lambda: pandas.Series([1, 2], index=URLS),
        lambda: polars.DataFrame({"source": URLS}),
        lambda: numpy.array(URLS),
    ],
)
def test_a_urls_password_is_found_in_cells(make):
    assert finder_of(chain("a").dispatch({"table": make()})).secrets.found == {"in-a-cell"}


def test_cells_that_only_look_like_a_url_when_run_together_hold_no_secret():
    run = chain("a").dispatch({"table": pandas.DataFrame({"contact": ["http://host:8080", "ada@example.org"]})})
    assert not finder_of(run).secrets


def test_short_secrets_are_masked_in_cells_and_in_large_values():
    table = pandas.DataFrame({"note": ["a", "root", "uproot", "ftp://u:pw@host"]})
    run = chain("a").dispatch({"password": "root", "table": table, "page": PADDING + "\nroot uproot ftp://u:pw@host"})
    finder, written = finder_of(run), run.timeline[0].written
    [column] = shown(finder, run, "table", written["table"]).columns.values()
    assert list(values.members(column)) == ["a", MASK, "uproot", f"ftp://u:{MASK}@host"]
    assert shown(finder, run, "page", written["page"]).endswith(f"\n{MASK} uproot ftp://u:{MASK}@host")


def test_a_few_secrets_in_a_long_list_are_found_and_masked():
    rows = [{"id": number, "note": "none"} for number in range(3500)]
    rows[1000]["password"] = "in-one-row"
    rows[3499]["note"] = "quotes in-one-row"
    run = chain("a").dispatch({"rows": rows})
    view = shown(finder_of(run), run, "rows", run.timeline[0].written["rows"])
    rows[1000]["password"] = MASK
    rows[3499]["note"] = f"quotes {MASK}"
    assert view == rows


def test_a_secret_too_short_to_spread_stays_masked_as_its_list_grows():
    turns = [{"password": "pw", "note": PADDING}, {"note": "plain"}]
    run = chain(writes(turns=turns[:1]), writes(turns=turns)).dispatch()
    assert shown(finder_of(run), run, "turns", run.timeline[-1].written["turns"])[0]["password"] == MASK


def test_a_summary_and_a_tables_cells_are_masked():
    table = pandas.DataFrame({"password": ["hunter22", "pw"], "note": ["is hunter22", "none"], "n": [1, 2]})
    run = chain("a").dispatch({"users": table, "token": "ab " * 100, "long": "." * 113 + "hunter22" + PADDING})
    finder, written = finder_of(run), run.timeline[0].written
    assert finder.summary("token", written["token"]) == MASK
    assert finder.summary("long", written["long"]).endswith(f'.{MASK}…"')
    columns = shown(finder, run, "users", written["users"]).columns.values()
    assert [list(values.members(column)) for column in columns] == [[MASK, MASK], [f"is {MASK}", "none"], [1, 2]]


def test_every_version_of_an_appended_list_is_masked():
    items = ["plain", {"token": "ab"}, "later"]
    run = chain(*(writes(log=queuety.append(item)) for item in items)).dispatch()
    finder = finder_of(run)
    views = [shown(finder, run, "log", record.written["log"]) for record in run.timeline.records(1)]
    assert views == [["plain"], ["plain", {"token": MASK}], ["plain", {"token": MASK}, "later"]]


@pytest.mark.long
def test_a_tables_secrets_are_known_without_pyarrow():
    code = """
    import sys
    sys.modules["pyarrow"] = None
    import pandas, polars, queuety
    from queuety.recording import SecretSearch
    from queuety.secrets import Secrets
    users = pandas.DataFrame({"password": ["first-one"], "secret": pandas.Categorical(["second-one"]), "n": [1]})
    keys = polars.DataFrame({"api_key": ["third-one"], "url": ["ftp://u:fourth-one@host"]})
    run = queuety.workflow("w").then(lambda state: None).dispatch({"users": users, "keys": keys})
    secrets = Secrets()
    SecretSearch(run.recording, secrets).catch_up()
    print(*sorted(secrets.found))
    """
    done = python(code)
    assert done.stdout == "first-one fourth-one second-one third-one\n", done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "https://shop.test/?page=2&api_key=zq81xw7km4v9j2hp",
        '{"refresh_token": "zq81xw7km4v9j2hp"}',
        "{'Cookie': 'zq81xw7km4v9j2hp'}",
        'config["password"] = "zq81xw7km4v9j2hp"',
        'secret: str = "zq81xw7km4v9j2hp"',
        'os.getenv("API_KEY", "zq81xw7km4v9j2hp")',
        "host=db user=etl password=zq81xw7km4v9j2hp dbname=x",
        "Server=db;Uid=a;Pwd=zq81xw7km4v9j2hp;",
        "Bearer zq81xw7km4v9j2hp",
    ],
)
@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text,
        lambda text: f"{PADDING * 300}\n{text}",
        lambda text: ["none"] * 2000 + [text],
        lambda text: (text, PADDING),
        lambda text: pandas.DataFrame({"note": [text]}),
        lambda text: pandas.DataFrame({"note": [text]}, dtype=object),
    ],
)
def test_a_secret_that_a_string_labels_is_found_wherever_the_string_is(text, wrap):
    assert finder_of(chain("a").dispatch({"data": wrap(text)})).secrets.found == {"zq81xw7km4v9j2hp"}


def test_a_credential_that_a_step_prints_with_a_label_is_found():
    def call(state):
        print("GET /?api_key=only-printed-0123456789", {"token": "hello"})

    assert finder_of(queuety.workflow("w").then(call).dispatch()).secrets.found == {"only-printed-0123456789"}


def test_a_calls_keyword_is_no_label():
    assert not finder_of(chain("a").dispatch({"code": "connect(host=host, password=password_of(user))"})).secrets


def test_one_row_of_a_table_names_its_cells():
    row = pandas.DataFrame({"id": [1], "user": ["ada"], "password": ["in-a-row"]}).iloc[0]
    assert finder_of(chain("a").dispatch({"row": row})).secrets.found == {"in-a-row"}


def test_the_words_of_a_text_are_masked_only_under_the_name_token():
    tagged = [{"token": word, "note": PADDING} for word in ("after", "the", "payload", "completed")]
    run = chain("a").dispatch({"tagged": tagged, "session": {"access_token": "swordfish"}})
    finder = finder_of(run)
    assert finder.secrets.found == {"swordfish"}
    assert {record["token"] for record in shown(finder, run, "tagged", run.timeline[0].written["tagged"])} == {MASK}


CREDENTIAL = "c2VjcmV0-4f9a7b1c3d5e"


@pytest.mark.parametrize("padding", [0, 3000])
@pytest.mark.parametrize(
    ("first", "other"),
    [
        ({"name": "DB_PASSWORD", "value": CREDENTIAL}, {"name": "DB_HOST", "value": "db.example"}),
        ({"Value": CREDENTIAL, "Type": "text", "Key": "api-key"}, {"Value": "shop", "Key": "team"}),
        (["Authorization", CREDENTIAL], ["Accept", "text/plain"]),
        (("X-Api-Key", CREDENTIAL), ("password", "TEXT")),
        (["mysql", "--password", CREDENTIAL, "shop"], ["login", "--ask-password", "--verbose"]),
        ({"auth": ("ada", CREDENTIAL)}, {"tokens": ("the", "word")}),
        (f"curl -H 'X-API-Key: {CREDENTIAL}'", "curl -H 'Accept: text/plain'"),
    ],
)
def test_a_secret_whose_name_stands_beside_it_is_found(first, other, padding):
    for items in ([first, *[other] * (padding + 1)], [*[other] * (padding + 1), first]):
        assert finder_of(chain(writes(items=items)).dispatch()).secrets.found == {CREDENTIAL}


@pytest.mark.parametrize("row", [list, tuple])
@pytest.mark.parametrize("headings", [["user", "Password"], ["\ufeffid", "api key", "city"]])
def test_the_cells_under_a_secret_heading_are_found_as_the_rows_grow(row, headings):
    rows = [row(headings), *(row([f"user{n}", f"pw-{n}", "Oslo"][: len(headings)]) for n in range(600))]
    run = chain(writes(rows=rows[:2]), writes(rows=rows[:300]), writes(rows=rows)).dispatch()
    assert finder_of(run).secrets.found == {f"pw-{n}" for n in range(600)}


def test_a_login_is_a_user_and_a_password_and_a_list_of_names_is_no_secret():
    payload = {"auth": ["ada", "letmein"], "columns": ["password", "email"], "lines": [["my password?", "hello"]] * 2}
    payload["help"] = {"name": "How to reset a password", "value": "Click here"}
    assert finder_of(chain("a").dispatch(payload)).secrets.found == {"letmein"}


@pytest.mark.parametrize("kind", [pandas.DataFrame, polars.DataFrame])
@pytest.mark.parametrize("columns", [("name", "value"), ("setting", "now")])
def test_a_table_of_names_and_values_is_masked(kind, columns):
    table = kind(dict(zip(columns, [["db_host", "db_password"], ["localhost", "letmein"]], strict=True)))
    run = chain("a").dispatch({"settings": table})
    search = finder_of(run)
    view = shown(search, run, "settings", run.timeline[0].written["settings"])
    assert search.secrets.found == {"letmein"}
    assert list(values.members(view.columns[columns[1]])) == ["localhost", MASK]


def test_a_reader_takes_the_notes_of_a_writer_that_has_searched_and_decodes_nothing(decoded, tmp_path):
    def config(password):
        return {"password": password, "note": PADDING}

    workflow = chain(writes(db=config("second-one")), writes(log=queuety.append(config("third-one"))))
    run = workflow.start({"config": config("first-one")}, record=tmp_path / "run.queuety")
    SecretSearch(run.recording, Secrets()).note_from_now_on()
    run.resume()
    assert len(decoded) == 3
    assert finder_of(queuety.load(tmp_path / "run.queuety")).secrets.found == {"first-one", "second-one", "third-one"}
    assert len(decoded) == 3


def test_a_list_that_grows_is_decoded_only_when_its_new_part_may_name_a_secret(decoded):
    turns = [{"said": "Which password?"}, *({"said": PADDING * 5} for _ in range(9)), {"said": "?api_key=letmein"}]
    run = chain(*(writes(turns=turns[:count]) for count in range(2, 12))).dispatch()
    assert finder_of(run).secrets.found == {"letmein"}
    assert len(decoded) == 2


@pytest.mark.parametrize(
    "output",
    [{"db_password": 482913}, {"OPENAI__KEY": "482913"}, {"url": "ftp://u:482913@host"}, {"t": ("?pwd=482913",)}],
)
def test_a_small_secret_late_in_a_long_run_is_found_even_after_a_damaged_frame(tmp_path, output):
    def count(state):
        return {"n": state["n"] + 1, "said": "nothing", **(output if state["n"] == 230 else {})}

    path = tmp_path / "run.queuety"
    chain(count).repeat_until("count", lambda state: state["n"] == 250).dispatch({"n": 0}, record=path)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE frames SET checksum = 0 WHERE id = 150")
    secrets = Secrets()
    SecretSearch(Recording(path), secrets).catch_up()
    assert secrets.found == {"482913"}


def test_a_large_value_that_had_nothing_to_mask_is_masked_once_it_changes_or_a_secret_becomes_known():
    lines = ["." * 30_000, "kestrel", "." * 30_000]
    run = chain(writes(lines=[*lines[:2], "?pwd=pw"])).dispatch({"lines": lines})
    before, after = (record.written["lines"] for record in run.timeline.records())
    search = finder_of(run)
    assert shown(search, run, "lines", before) == lines
    assert shown(search, run, "lines", after)[1:] == ["kestrel", f"?pwd={MASK}"]
    search.secrets.add(["kestrel"])
    assert shown(search, run, "lines", before)[1] == MASK
