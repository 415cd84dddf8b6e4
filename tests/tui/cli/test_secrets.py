"""Secrets in what the commands print, the closing summary, and `queuety share`."""

import os

import pytest

import queuety
from tests.support.command import queuety_command, write_workflow
from tests.tui.cli.support import assert_refused, final_state

TOKEN = "tok-9f8e7d6c5b4a3210"
SYNC = f"""
    def login(state):
        return {{"session": {{"user": "ada", "accessToken": "{TOKEN}"}}}}
    def fetch(state):
        url = "https://shop.test/" + "." * 92 + state["session"]["accessToken"] + "." * 200
        return {{"url": url, "said": "got " + state["session"]["accessToken"], "tokens": 312}}
    def send(state):
        raise OSError("." * 175 + state["said"])
    queuety.workflow("sync").prune_state_after(1).then(login).then(fetch).then(send).dispatch({{"pin_password": "42"}})
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_large_state_with_a_token_ends_in_a_short_masked_summary(tmp_path):
    source = f"""
        flow = queuety.workflow("big").then(lambda state: {{"rows": [{{"id": n}} for n in range(50_000)]}}, "load")
        flow.dispatch({{**{{f"key{{n}}": "long " * 99 for n in range(30)}}, "api_token": "{TOKEN}"}})
    """
    lines = queuety_command("run", write_workflow(tmp_path, source)).stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines[3:])) <= 80
    assert lines[4] == "  (16 earlier keys)"
    assert lines[-3:] == [
        "  api_token    22 B  [masked]",
        "  rows       639 kB  [50,000 items]",
        "Add --state to print all of it.",
    ]
    assert final_state("flow.py")["api_token"] == TOKEN


@pytest.mark.long
def test_a_pruned_secret_is_masked_wherever_text_output_quotes_it(tmp_path):
    write_workflow(tmp_path, SYNC)
    for command in (
        ["run", "flow.py", "--record", "run.queuety"],
        ["run", "flow.py", "--state"],
        ["check", "flow.py"],
        ["show", "run.queuety"],
        ["show", "run.queuety", "--all", "--state"],
        ["check", "run.queuety"],
    ):
        done = queuety_command(*command)
        assert "got [masked]" in done.stdout + done.stderr
        assert TOKEN[:5] not in done.stdout + done.stderr
        assert '"42"' not in done.stdout
    assert TOKEN in queuety_command("show", "run.queuety", "--json", "--state").stdout


def test_a_key_from_the_environment_is_not_recorded_even_when_the_script_loads_it(tmp_path):
    source = """
        import os
        os.environ["SHOP_API_KEY"] = os.environ["FROM_A_FILE"]
        def fetch(state):
            raise OSError("401 for https://shop.test/?k=" + os.environ["SHOP_API_KEY"])
        queuety.workflow("w").then(fetch).dispatch()
    """
    write_workflow(tmp_path, source)
    done = queuety_command("run", "flow.py", "--record", "run.queuety", env={**os.environ, "FROM_A_FILE": TOKEN})
    assert "401 for https://shop.test/?k=[masked]" in done.stderr
    assert TOKEN.encode() not in (tmp_path / "run.queuety").read_bytes()


@pytest.mark.long
def test_share_reports_what_it_did_and_the_copy_checks_alike_but_does_not_resume(tmp_path):
    queuety_command("run", write_workflow(tmp_path, SYNC), "--record", "run.queuety")
    done = queuety_command("share", "run.queuety", "bug.queuety", "--drop", "url")
    assert done.stdout.splitlines()[2:14] == [
        "Taken out",
        "  1 string in pin_password, masked",
        "  1 string in said, masked",
        "  1 string in session, masked",
        "  1 string in errors, masked",
        "  1 string in source code, masked",
        "  1 value of url, dropped",
        "",
        "Still in it",
        "  Every value, pruned ones too, of pin_password, said, session and tokens",
        "  Their types: dict, int and str",
        "  Errors, file paths, source code, the names of steps and keys, sizes and timings",
    ]
    assert sorted(os.listdir()) == ["bug.queuety", "flow.py", "run.queuety"]
    assert TOKEN.encode() not in (tmp_path / "bug.queuety").read_bytes()
    assert "  url            332 B  [dropped]" in queuety_command("show", "bug.queuety").stdout
    assert queuety_command("check", "bug.queuety").stdout == queuety_command("check", "run.queuety").stdout
    assert_refused(queuety_command("run", "flow.py", "--resume", "bug.queuety"), "is a shared copy")


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["run.queuety", "run.queuety"], "already exists"),
        (["run.queuety", "nowhere/bug.queuety"], "Cannot write"),
        (["flow.py", "bug.queuety"], "share never runs code"),
        (["run.queuety", "bug.queuety", "--drop", "row"], "no key 'row' to drop"),
        (["run.queuety", "bug.queuety", "--allow", "row"], "no key 'row' to allow"),
    ],
)
def test_share_refuses_bad_input_and_writes_nothing(arguments, phrase):
    queuety.workflow("w").then(lambda state: {"rows": 1}).dispatch(record="run.queuety")
    assert_refused(queuety_command("share", *arguments), phrase)
    assert os.listdir() == ["run.queuety"]


def test_diff_says_that_a_secret_changed_and_only_its_json_says_how():
    for name, secret in (("a", TOKEN), ("b", "tok-another-one-77")):
        rows = [{"id": number, "password": secret if number == 3 else "same"} for number in range(9)]
        output = {"token": secret, "config": {"cookie": secret}, "url": f"/?k={secret}", "rows": rows}
        queuety.workflow("w").then(lambda state, output=output: output, "login").dispatch(record=f"{name}.queuety")
    lines = queuety_command("diff", "a.queuety", "b.queuety").stdout.splitlines()
    assert lines[-4:] == [
        "  ~ config.cookie: [masked] → [masked]",
        "  ~ rows[3].password: [masked] → [masked]",
        "  ~ token: [masked] → [masked]",
        '  ~ url: a masked part changed: "/?k=[masked]"',
    ]
    assert TOKEN in queuety_command("diff", "a.queuety", "b.queuety", "--json").stdout


@pytest.mark.long
def test_a_secret_named_only_deep_in_a_large_recording_is_masked(tmp_path):
    source = f"""
        def load(state):
            return {{"page": {{"rows": "." * 40_000_000, "token": "{TOKEN}"}}}}
        queuety.workflow("w").prune_state_after(1).then(load).then(lambda state: {{"url": "/?k={TOKEN}"}}).dispatch()
    """
    ran = queuety_command("run", write_workflow(tmp_path, source), "--record", "large.queuety")
    for done in (ran, queuety_command("show", "large.queuety"), queuety_command("eval", "large.queuety", "url")):
        assert "/?k=[masked]" in done.stdout
        assert TOKEN not in done.stdout


def test_an_environments_secret_in_a_value_stays_masked_where_that_environment_is_gone(tmp_path):
    source = f"""
        import os
        os.environ["STRIPE_API_KEY"] = "{TOKEN[:8]}" + "{TOKEN[8:]}"
        def build(state):
            return {{"command": "curl -u " + os.environ["STRIPE_API_KEY"]}}
        queuety.workflow("w").then(build).dispatch()
    """
    queuety_command("run", write_workflow(tmp_path, source), "--record", "run.queuety")
    assert '"curl -u [masked]"' in queuety_command("show", "run.queuety").stdout
    queuety_command("share", "run.queuety", "copy.queuety")
    assert queuety.load("copy.queuety").data["command"] == "curl -u [masked 1]"
    assert TOKEN.encode() not in (tmp_path / "copy.queuety").read_bytes()


def test_a_key_or_a_step_keeps_its_name_if_a_password_is_the_same_word(tmp_path):
    source = """
        def admin(state):
            return {"admin": True, "login": "as admin"}
        queuety.workflow("w").then(admin).dispatch({"password": "admin"})
    """
    ran = queuety_command("run", write_workflow(tmp_path, source), "--record", "run.queuety")
    assert "  admin " in ran.stdout
    assert "#1 admin " in ran.stdout
    queuety_command("share", "run.queuety", "copy.queuety")
    copy = queuety.load("copy.queuety")
    assert copy.data == {"password": "[masked 1]", "admin": True, "login": "as [masked 1]"}
    assert copy.frames[1].name == "admin"
