"""Secrets on screen: masked until `*` is pressed, and never written into the state as a mask."""

import asyncio
import sys

import pytest

from queuety.records import SecretsStored
from tests.support.command import queuety_command, write_workflow

TOKEN = "tok-9f8e7d6c5b4a3210"
FLOW = f"""
def login(state):
    token = "{TOKEN}"
    print("logged in with", token)
    return {{"session": {{"user": "ada", "accessToken": token}}}}
def fetch(state):
    token = state["session"]["accessToken"]
    return {{"url": "/?k=" + token, "page": token + "." * 300, "tokens": 312}}
def send(state):
    raise OSError("refused " + state["url"])
queuety.workflow("sync").prune_state_after(1).then(login).then(fetch).then(send).dispatch({{"password": "pw"}})
"""


async def select(ui, *path):
    ui.screen.state.go_to(path)
    await ui.settle()


@pytest.mark.long
def test_no_pane_shows_a_secret_until_it_is_revealed(drive):
    async def scenario(ui):
        await ui.press("c")
        assert "OSError: refused /?k=[masked]" in ui.prose()
        assert "password [masked]" in ui.row("#state", "password")
        assert "tokens 312" in ui.row("#state", "tokens")
        for _ in range(3):
            for _ in range(5):
                assert TOKEN[:6] not in ui.text()
                await ui.press(".")
            await ui.press("S")
        await ui.press(">", "*")
        assert "SECRETS SHOWN" in ui.header()
        assert 'password "pw"' in ui.row("#state", "password")
        assert TOKEN in ui.row("#state", "url")
        assert f"refused /?k={TOKEN}" in ui.prose()
        await ui.press("*")
        assert TOKEN[:6] not in ui.text()

    drive(FLOW, scenario, size=(120, 36))


def test_finding_opening_copying_and_saving_use_what_is_shown(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s")
        await select(ui, "session")
        await ui.press("y")
        assert ui.app.clipboard == '{\n  "user": "ada",\n  "accessToken": "[masked]"\n}'
        await ui.press("W", "enter")
        assert '"accessToken": "[masked]"' in (tmp_path / "session.json").read_text()
        await ui.press("enter")
        assert "[masked]" in ui.text()
        assert TOKEN[:6] not in ui.text()
        await ui.press("escape", "/", *"9f8e", "enter")
        assert ui.screen.state.node.path == ("session",)
        await ui.press("escape", "*")
        await select(ui, "session", "accessToken")
        await ui.press("y")
        assert ui.app.clipboard == TOKEN

    drive(FLOW, scenario)


def test_an_edit_never_puts_a_mask_into_the_state(drive):
    async def scenario(ui):
        await ui.press("s")
        for path in (("session",), ("session", "accessToken")):
            await select(ui, *path)
            await ui.press("e")
            assert "has a secret in it. * shows it, and then it can be changed." in ui.prose()
        await select(ui, "session", "user")
        await ui.press("Delete")
        assert ui.debugger.root.snapshot.data()["session"] == {"accessToken": TOKEN}
        await select(ui, "password")
        await ui.press("*", "e", "x", "enter")
        assert ui.debugger.root.snapshot.data()["password"] == "x"

    drive(FLOW, scenario)


@pytest.mark.long
def test_the_viewers_mask_a_long_secret_and_a_tables_cells_until_they_are_revealed(drive):
    source = """
        import pandas
        users = pandas.DataFrame({"user": ["ada"], "password": ["pw1"]})
        queuety.workflow("w").then(lambda state: {}).dispatch({"private_key": "word " * 99, "users": users})
    """

    async def scenario(ui):
        assert "private_key [masked]" in ui.row("#state", "private_key")
        for key, secret in (("private_key", "word word"), ("users", "pw1")):
            await select(ui, key)
            await ui.press("enter")
            assert "[masked]" in ui.text()
            assert secret not in ui.text()
            await ui.press("*")
            await ui.see(secret)
            await ui.press("*", "escape")

    drive(source, scenario)


def test_what_a_step_pruned_is_put_back_with_its_true_secret(drive):
    source = """
        from types import SimpleNamespace
        flow = queuety.workflow("w").prune_state_after(1)
        flow.then(lambda state: {"db": SimpleNamespace(password="pw")}, "a").then(lambda state: {}, "b")
    """

    async def scenario(ui):
        await ui.press("c")
        await select(ui, "db")
        await ui.press("e")
        assert ui.debugger.branch == 1
        assert ui.debugger.root.snapshot.data()["db"].password == "pw"

    drive(source, scenario)


def test_the_comparison_screen_masks_and_reveals(drive):
    async def scenario(ui):
        await ui.press("c", "=", ".")
        assert "[masked]" in ui.text()
        assert TOKEN[:6] not in ui.text()
        await ui.press("*")
        assert TOKEN[:10] in ui.text()

    drive(FLOW, scenario, size=(160, 36))


def test_a_crashed_step_records_no_secret_of_an_environment_that_it_loaded(drive, tmp_path):
    source = """
        import os, sys
        def crash(state):
            os.environ["SHOP_TOKEN"] = "-".join(["from", "dotenv", "42"])
            for letter in "key " + os.environ["SHOP_TOKEN"] + "\\n":
                sys.stdout.write(letter)
            os._exit(9)
        queuety.workflow("w").then(crash).dispatch()
    """

    async def scenario(ui):
        await ui.press("s")
        assert ui.debugger.root.record.printed == "key [masked]\n"

    drive(source, scenario)


def test_a_shared_copy_shows_what_was_dropped_and_is_read_only(drive, tmp_path):
    queuety_command("run", write_workflow(tmp_path, FLOW), "--record", "run.queuety")
    queuety_command("share", "run.queuety", "bug.queuety", "--drop", "page")

    async def scenario(ui):
        await ui.press(">", "*")
        assert "page [dropped]" in ui.row("#state", "page")
        assert '"/?k=[masked 1]"' in ui.row("#state", "url")
        await ui.press("r")
        assert "This is a shared copy, so it is read-only." in ui.prose()

    drive(tmp_path / "bug.queuety", scenario)


@pytest.mark.long
def test_slides_are_masked(tmp_path):
    queuety_command("run", write_workflow(tmp_path, FLOW), "--record", tmp_path / "run.queuety")
    queuety_command("show", tmp_path / "run.queuety", "--svg", tmp_path / "slides")
    slides = [path.read_text() for path in (tmp_path / "slides").iterdir()]
    assert len(slides) == 4
    assert all("[masked]" in slide and TOKEN[:6] not in slide for slide in slides)


@pytest.mark.long
def test_in_a_terminal_a_column_of_objects_is_masked(terminal, tmp_path):
    source = """
        import pandas
        users = pandas.DataFrame({"user": ["ada"], "password": ["pw1"]}, dtype=object)
        queuety.workflow("w").then(lambda state: {}).dispatch({"users": users})
    """
    screen = terminal(write_workflow(tmp_path, source))
    screen.see("DataFrame")
    screen.send("\r")
    screen.see("[masked]")
    screen.send("*")
    screen.see("pw1")


def test_a_crash_of_the_screen_reports_no_local_variable(terminal):
    source = f"""
from textual.screen import Screen
from queuety_tui.ui.app import QueuetyApp

class Broken(Screen):
    def on_mount(self):
        token = "{TOKEN}"
        raise ZeroDivisionError("[bold]a fault")

QueuetyApp(Broken).run()
"""
    screen = terminal("-c", source, command=sys.executable)
    screen.see("ZeroDivisionError: [bold]a fault")
    screen.exit_status()
    assert TOKEN.encode() not in screen.raw


def test_a_secret_is_masked_where_long_output_or_an_undos_error_is_cut(drive):
    source = f"""
    def refund(state):
        raise OSError("x " * 140 + state["token"])
    def pay(state):
        print(state["token"] + "." * 1985)
    queuety.workflow("w").then(pay, undo=refund).then(lambda state: None).dispatch({{"token": "{TOKEN}"}})
    """

    async def scenario(ui):
        await ui.press("s")
        assert "[masked]...." in ui.text()
        assert TOKEN[-10:] not in ui.text()
        await ui.press("Cancel run", "enter")
        assert "was not undone" in ui.prose()
        assert TOKEN[:8] not in ui.text()

    drive(source, scenario, size=(100, 40))


def test_a_masked_text_is_shown_as_text_with_its_changed_words(drive):
    source = f"""
    def draft(state):
        return {{"note": "Key: " + state["token"] + "\\n" + "Some filler. " * 20 + "Send it today."}}
    def revise(state):
        return {{"note": state["note"].replace("today", "never")}}
    queuety.workflow("w").then(draft).then(revise).dispatch({{"token": "{TOKEN}"}})
    """

    async def scenario(ui):
        await ui.press("s", "s")
        assert "todaynever" in ui.row("#state", "note")
        await select(ui, "note")
        await ui.press("enter")
        assert ui.text("DocumentList").splitlines()[0].strip() == "Key: [masked]"
        assert "todaynever" in ui.prose("DocumentList")

    drive(source, scenario)


LARGE = f"""
def load(state):
    rows = " ".join(map(str, range(2_000_000)))
    print("using", "{TOKEN}")
    return {{"url": "/?k={TOKEN}", "page": {{"rows": rows, "token": "{TOKEN}"}}}}
queuety.workflow("large").then(load).dispatch({{"day": 1}})
"""


@pytest.mark.long
def test_a_secret_named_deep_in_a_large_value_is_masked_when_its_frame_is_first_drawn(drive):
    async def scenario(ui):
        ui.screen.action_command("s")
        while "/?k=" not in ui.text():
            await asyncio.sleep(0.01)
        assert TOKEN[:6] not in ui.text()
        await ui.settle()
        assert '"/?k=[masked]"' in ui.row("#state", "url")
        assert "using [masked]" in ui.prose()

    drive(LARGE, scenario, size=(120, 36))


@pytest.mark.long
def test_what_a_step_prints_around_input_is_masked_on_the_terminal(terminal, tmp_path):
    source = f"""
        def ask(state):
            print("before", state["api_key"])
            input("Go on? ")
            print("after", state["api_key"])
        queuety.workflow("asks").then(ask).dispatch({{"api_key": "{TOKEN}"}})
    """
    write_workflow(tmp_path, source)
    term = terminal("flow.py")
    term.see("PAUSED")
    term.send("s")
    term.see("Go on?")
    term.send("y\r")
    term.see("COMPLETED")
    term.send("q")
    assert term.exit_status() == 0
    assert b"after [masked]" in term.raw
    assert TOKEN.encode() not in term.raw


def test_a_secret_in_a_long_key_is_masked_before_the_key_is_cut(drive):
    source = f"""
    def fetch(state):
        return {{"/" * 50 + state["token"]: 1, "/" * 190 + state["token"]: 2}}
    queuety.workflow("w").then(fetch).dispatch({{"token": "{TOKEN}"}})
    """

    async def scenario(ui):
        await ui.press("s")
        assert "/[masked]" in ui.prose()
        assert TOKEN[:6] not in ui.text()
        await ui.press("g", "j", "j")
        assert "was written by fetch" in ui.prose()
        assert TOKEN[:6] not in ui.text()

    drive(source, scenario, size=(128, 40))


def test_the_worker_notes_the_secrets_of_large_values_for_the_screen(drive):
    source = f"""
    def load(state):
        return {{"page": {{"rows": "." * 5000, "token": "{TOKEN}"}}}}
    queuety.workflow("w").then(load).dispatch({{"config": {{"note": "." * 5000, "password": "letmein"}}}})
    """

    async def scenario(ui):
        await ui.press("s")
        notes = ui.debugger.recording.events(0, SecretsStored, 0, 0)
        assert [(list(note.secrets), len(note.blobs)) for note in notes] == [(["letmein"], 1), ([TOKEN], 1)]

    drive(source, scenario)


def test_a_row_keeps_its_last_column_after_text_that_has_secret_headings(drive):
    source = r"""
    queuety.workflow("w").then(lambda state: {}).dispatch({"csv": "user,password\nada,hunter22\n" * 9})
    """

    async def scenario(ui):
        row = ui.row("#state", "csv")
        assert "hunter22" not in row
        assert row.endswith(" 263 B")

    drive(source, scenario)
