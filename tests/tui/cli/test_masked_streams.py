"""What a script itself prints, logs and asks reaches the terminal with its secrets masked."""

import os
import subprocess
import sys

import pytest

import queuety
from tests.support.command import QUEUETY, queuety_command, write_workflow

TOKEN = "tok-9f8e7d6c5b4a3210"
FROM_ENVIRONMENT = "sk-0a1b2c3d4e5f6a7b8c"
ENVIRONMENT = {"SHOP_API_KEY": FROM_ENVIRONMENT}
COMMANDS = pytest.mark.parametrize("command", ["run", "check"])


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def said(*arguments):
    done = queuety_command(*arguments, env=os.environ | ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    assert TOKEN not in done.stdout + done.stderr
    assert FROM_ENVIRONMENT not in done.stdout + done.stderr
    return done.stdout + done.stderr


@COMMANDS
def test_what_a_step_prints_logs_and_streams_is_masked(tmp_path, command):
    source = f"""
        import io, logging, sys
        logging.basicConfig()
        def login(state):
            return {{"session": {{"token": "{TOKEN}"}}}}
        def talk(session, password):
            token = session["token"]
            print("printed", token, password)
            logging.warning("logged %s", token)
            sys.__stdout__.writelines(["in lines ", token, "\\n"])
            sys.stdout.buffer.write(f"in bytes {{token}}\\n".encode())
            yield token[:9]
            yield token[9:]
        queuety.workflow("w").then(login).then(queuety.step(talk, output="said")).dispatch({{"password": "hunter22"}})
    """
    text = said(command, write_workflow(tmp_path, source))
    for line in ("printed [masked] [masked]", "logged [masked]", "in lines [masked]", "in bytes [masked]"):
        assert line in text


@COMMANDS
def test_the_top_level_and_every_other_run_are_masked_too(tmp_path, command):
    source = f"""
        import atexit, os
        print("before", os.environ["SHOP_API_KEY"])
        def login(state):
            return {{"token": state["user"] + "-{TOKEN}"}}
        flow = queuety.workflow("w").then(login).then(lambda state: print("step", state["token"]))
        for user in ("ann", "bob"):
            print("after", flow.dispatch({{"user": user}}).data["token"])
        run = flow.start({{"user": "cy"}})
        run.step()
        atexit.register(print, "at exit", run.data["token"])
        run.resume()
    """
    text = said(command, write_workflow(tmp_path, source))
    counts = [text.count(f"{when} [masked]\n") for when in ("before", "step", "after", "at exit")]
    assert counts == [1, 3, 2, 1]


def test_a_secret_that_is_printed_in_pieces_or_only_labelled_is_masked(tmp_path):
    source = f"""
        import io, sys
        def talk(state):
            assert isinstance(sys.stdout, io.TextIOBase)
            for character in "said " + state["api_key"] + " then tok-9f":
                print(character, end="", flush=True)
        def fail(state):
            print("GET /?api_key=only-in-" + "a-label")
            print("Got token:", "only-in-" + "7f3a9c1d5e2b8a46")
            raise OSError({{"Authorization": "Basic only-in-" + "an-error"}})
        queuety.workflow("w").then(talk).then(fail).dispatch({{"api_key": "{TOKEN}"}})
    """
    ran = queuety_command("run", write_workflow(tmp_path, source), "--record", "run.queuety")
    assert "said tok[masked] then tok-9f\n" in ran.stdout
    assert "GET /?api_key=[masked]\nGot token: [masked]\n" in ran.stdout
    shown = queuety_command("show", "run.queuety")
    assert "{'Authorization': '[masked]'}" in shown.stdout + shown.stderr
    assert "only-in-" not in ran.stdout + ran.stderr + shown.stdout + shown.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_other_bytes_pass_unchanged_and_nothing_stays_held(tmp_path, unbuffered):
    source = f"""
        import atexit, sys
        sys.stderr.buffer.write(bytes(range(256)) + "naïve 日本".encode())
        atexit.register(sys.stderr.write, " tok-9f8")
        queuety.workflow("w").then(lambda state: None).dispatch({{"api_key": "{TOKEN}"}})
    """
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run([QUEUETY, "run", write_workflow(tmp_path, source)], capture_output=True, env=environment)
    assert done.stderr == bytes(range(256)) + "naïve 日本 tok-9f8".encode()


@pytest.mark.long
def test_branches_that_print_at_once_all_wait_for_the_search(tmp_path):
    source = f"""
        def load(state):
            return {{"page": {{"rows": " ".join(map(str, range(2_000_000))), "token": "{TOKEN}"}}}}
        def say(state, item):
            print("said " + "{TOKEN[:8]}" + "{TOKEN[8:]}")
        queuety.workflow("w").then(load).for_each("items", say, "out", concurrency=4).dispatch({{"items": [1] * 4}})
    """
    assert said("run", write_workflow(tmp_path, source)).count("said [masked]") == 4


POOL = f"""
    import logging, multiprocessing, os, sys
    from concurrent.futures import ProcessPoolExecutor
    logging.basicConfig(format="%(message)s")
    def login(state):
        return {{"token": "{TOKEN[:8]}" + "{TOKEN[8:]}"}}
    def link(state):
        return {{"url": "/v1/" + state["token"], "items": [1, 2]}}
    def fetch(state, item):
        sys.stdout.write(f"printed {{state['url']}} {{os.environ['SHOP_API_KEY']}}\\n")
        logging.getLogger("shop").warning("logged %s", state["url"])
    if __name__ == "__main__":
        if sys.argv[1] == "dask":
            from distributed import Client
            local = {{"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
            owner = Client(n_workers=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=local)
            pool = owner.get_executor()
        else:
            owner = pool = ProcessPoolExecutor(2, multiprocessing.get_context(sys.argv[1]))
        with owner:
            pool.submit(abs, 1).result()  # Its workers start before any secret is known.
            flow = queuety.workflow("w").prune_state_after(1).then(login).then(link)
            flow.for_each("items", fetch, "out", executor=pool).dispatch()
"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "pool"), [("run", "spawn"), ("check", "spawn"), ("run", "fork"), ("run", "forkserver"), ("run", "dask")]
)
def test_what_an_executors_workers_print_and_log_is_masked(tmp_path, command, pool):
    text = said(command, write_workflow(tmp_path, POOL), "--", pool)
    assert text.count("printed /v1/[masked] [masked]\n") == 2
    assert text.count("logged /v1/[masked]\n") == 2


@pytest.mark.long
@pytest.mark.parametrize("pool", ["spawn", "fork"])
def test_the_debugger_records_each_line_of_a_pool_once(tmp_path, terminal, pool):
    write_workflow(tmp_path, POOL)
    term = terminal("flow.py", "--record", "run.queuety", "--", pool, env=ENVIRONMENT)
    term.see("PAUSED")
    term.send("c")
    term.see("COMPLETED")
    term.send("q")
    assert term.exit_status() == 0
    lines = queuety.load("run.queuety").frames[3].printed.splitlines()
    assert sorted(line.split()[0] for line in lines) == ["logged", "logged", "printed", "printed"]


def test_a_process_that_a_step_forks_knows_the_secrets_so_far(tmp_path):
    source = f"""
        import multiprocessing
        def fork(state):
            child = multiprocessing.get_context("fork").Process(target=print, args=("child", state["token"]))
            child.start()
            child.join()
        queuety.workflow("w").then(lambda state: {{"token": "{TOKEN}"}}).then(fork).dispatch()
    """
    assert "child [masked]\n" in said("run", write_workflow(tmp_path, source))


@pytest.mark.long
@pytest.mark.parametrize("command", [["run"], ["--play"]])
def test_a_prompt_is_masked_and_follows_all_that_was_printed(tmp_path, terminal, command):
    source = f"""
        import click, getpass, os
        def ask(state):
            print("Not yet tok-9f", end="")
            answer = input(f" Use {{state['token']}}? ")
            for character in state["token"] + " tok-9f":
                print(character, end="", flush=True)
            answer += click.prompt(" Key", default=state["token"])[:0]
            return {{"answer": answer + getpass.getpass(prompt=f" PIN of {{os.environ['SHOP_API_KEY']}}? ")}}
        queuety.workflow("w").then(ask).dispatch({{"token": "{TOKEN}"}})
    """
    term = terminal(*command, write_workflow(tmp_path, source), env=ENVIRONMENT)
    term.see("Not yet tok-9f Use [masked]?")
    term.send("yes\r")
    term.see("tok[masked] tok-9f Key [[masked]]:")
    term.send("\r")
    term.see("PIN of [masked]?")
    term.send("42\r")
    term.see('"yes42"')
    assert TOKEN.encode() not in term.raw
    assert FROM_ENVIRONMENT.encode() not in term.raw


@pytest.mark.long
def test_what_is_printed_before_and_after_the_debuggers_screen_is_masked(tmp_path, terminal):
    source = f"""
        payload = {{"token": "{TOKEN}"}}
        print("Starting with", payload)
        try:
            queuety.workflow("w").then(lambda state: None).dispatch(payload)
        finally:
            print("Logging out of", payload["token"])
    """
    term = terminal(write_workflow(tmp_path, source))
    term.see("PAUSED")
    term.send("q")
    assert term.exit_status() == 0
    assert b"Starting with {'token': '[masked]'}" in term.raw
    assert b"Logging out of [masked]" in term.raw
    assert TOKEN.encode() not in term.raw


@pytest.mark.long
def test_no_line_is_lost_or_repeated_when_threads_and_a_signal_handler_print(tmp_path):
    source = f"""
        import signal, sys
        ticks = []
        def tick(*_):
            ticks.append(1)
            sys.stdout.write("tick\\n")
        def say(state, item):
            for number in range(5000):
                print(f"line {{item}} {{number}} {{state['token']}}\\n", end="", flush=number % 7 == 0)
        flow = queuety.workflow("w").for_each("items", say, "out", concurrency=4)
        signal.signal(signal.SIGALRM, tick)
        signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
        flow.dispatch({{"items": [0, 1, 2, 3], "token": "{TOKEN}"}})
        signal.setitimer(signal.ITIMER_REAL, 0)
        print("ticks", len(ticks))
    """
    lines = said("check", write_workflow(tmp_path, source)).splitlines()
    for item in range(4):
        own = [line for line in lines if line.startswith(f"line {item} ")]
        assert own == [f"line {item} {number} [masked]" for number in range(5000)]
    assert f"ticks {lines.count('tick')}" in lines


def test_a_secret_is_masked_from_the_moment_that_a_step_names_it(tmp_path):
    source = f"""
        def login(state):
            state["api_token"] = "{TOKEN[:8]}" + "{TOKEN[8:]}"
            print("using", state["api_token"], flush=True)
            reply = {{"refresh_token": "rt-9fK2mm" + "Q81zzTT55"}}
            print(reply, flush=True)
            print("got", reply["refresh_token"], flush=True)
        queuety.workflow("w").then(login).dispatch()
    """
    assert "using [masked]\n{'refresh_token': '[masked]'}\ngot [masked]\n" in said(
        "run", write_workflow(tmp_path, source)
    )


def test_a_reopened_stream_and_the_last_words_of_an_object_are_masked(tmp_path):
    source = f"""
        import sys
        sys.stdout = open(sys.stdout.fileno(), "w", encoding="utf-8", buffering=1, closefd=False)
        class Client:
            def __del__(self):
                print("closing", "{TOKEN}", file=sys.stderr)
        client = Client()
        queuety.workflow("w").then(lambda state: print("using", state["token"])).dispatch({{"token": "{TOKEN}"}})
    """
    text = said("run", write_workflow(tmp_path, source))
    assert "using [masked]\n" in text
    assert "closing [masked]\n" in text


def test_a_very_short_secret_does_not_garble_the_last_words_of_an_object(tmp_path):
    source = """
        class Client:
            def __del__(self):
                print("closing the session")
        client = Client()
        queuety.workflow("w").then(lambda state: None).dispatch({"password": "on"})
    """
    assert "closing the session\n" in said("run", write_workflow(tmp_path, source))


def test_input_can_be_a_classs_attribute_and_be_pickled_as_under_python(tmp_path):
    source = """
        import pickle
        class Console:
            ask = input
        def greet(state):
            return {"name": Console().ask("Name? "), "same": pickle.loads(pickle.dumps(input)) is input}
        queuety.workflow("w").then(greet).dispatch()
    """
    done = queuety_command("run", write_workflow(tmp_path, source), input="Ada\n")
    assert [line.split()[-1] for line in done.stdout.splitlines()[-2:]] == ['"Ada"', "True"]


ORDINARY_JOBS = {
    "prose": r"""
        TEXT = (
            'He told her a secret: "nobody is coming". The password is on the table. Password: must be 8 characters.\n'
            "A token of thanks: running is fun. Authorization: pending. The key: patience. Bearer of news, pass by."
        )
        def work(state):
            words = re.findall(r"\w+", TEXT.lower())
            return {"text": TEXT, "counts": dict(Counter(words)), "bigrams": list(zip(words, words[1:]))}
    """,
    "tokens": """
        def work(state):
            words = ["running", " France", "internationalization", "COVID-19", "secret", "password", "2026"]
            return {
                "token": "running",
                "stream": [{"token": word, "logprob": -0.25} for word in words],
                "tokens": words,
                "first_token": " France",
                "vocabulary": {word: 20_786 + number for number, word in enumerate(words)},
                "tagged": [(word, "NOUN") for word in words],
                "said": "running is fun in France",
            }
    """,
    "products": """
        def work(state):
            aisles = {"Cookie Dough": "Aisle 12", "Secret Garden": "B-1200", "Top Secret": "Aisle 3"}
            aisles["cookie"] = "oatmeal"
            return {"aisles": aisles, "said": "oatmeal is in Aisle 12, beside B-1200"}
    """,
    "sql": r"""
        os.environ["POSTGRES_PASSWORD"] = "postgres"
        def work(state):
            return {
                "create": "CREATE TABLE postgres_orders (\n  id INT,\n  password VARCHAR(255),\n  token TEXT\n);",
                "select": "SELECT id,password\nFROM users u,tokens t\nWHERE u.password = t.password AND token = 'the';",
                "update": "UPDATE users SET password = ?, secret=%s, api_key = :api_key WHERE password=:old;",
                "insert": 'INSERT INTO users ("password", "email") VALUES ($1, $2);',
            }
    """,
}


@pytest.mark.long
@pytest.mark.parametrize("job", ORDINARY_JOBS.values(), ids=ORDINARY_JOBS)
def test_an_ordinary_job_prints_what_it_prints_under_python(tmp_path, job):
    ending = """
        def say(state):
            for key in sorted(state):
                print(key, state[key], json.dumps(state[key]), sep="\\n", file=sys.stderr, flush=True)
        queuety.workflow("w").then(work).then(say).dispatch()
    """
    beginning = "\n        import json, os, re, sys\n        from collections import Counter"
    flow = write_workflow(tmp_path, beginning + job.rstrip() + ending)
    plain = subprocess.run([sys.executable, flow], capture_output=True, check=True)
    ours = subprocess.run([QUEUETY, "run", flow], capture_output=True, check=True)
    assert len(plain.stderr) > 200
    assert ours.stderr.decode() == plain.stderr.decode()
