"""A mask hides a secret, and never passes for the value: in counts, sorts, filters, searches and changes."""

import pandas
import pytest

from tests.support.command import queuety_command
from tests.tui.ui.test_table import recorded, table

PASSWORDS = ["zulu-1111", "alpha-2222", "mike-3333", "alpha-2222", None]
USERS = [{"password": password, "n": n} for n, password in enumerate(PASSWORDS)]
HINT = "Secrets are masked, and * shows them."
KINDS = pytest.mark.parametrize("kind", [list, pandas.DataFrame])


def note(secret):
    return "word " * 30 + f"use {secret} now\nline two"


@KINDS
def test_a_summary_counts_the_secrets_and_gives_no_range(drive, tmp_path, kind):
    async def scenario(ui):
        await ui.press("s", "enter", "I")
        summary = ui.prose("SummaryPane")
        assert "5 rows 1 null 3 distinct Secrets are masked [masked] 2 " in summary
        assert summary.count("[masked]") == 3
        assert " to " not in summary
        await ui.press("*")
        assert "3 distinct alpha-2222 to zulu-1111" in ui.prose("SummaryPane")

    drive(recorded(tmp_path / "run.queuety", kind(USERS)), scenario)


@KINDS
def test_a_shared_copy_still_tells_which_secrets_are_equal(drive, tmp_path, kind):
    async def scenario(ui):
        await ui.press("s", "enter", "I")
        assert "5 rows 1 null 3 distinct" in ui.prose("SummaryPane")
        assert "[masked 2] 2 " in ui.prose("SummaryPane")

    queuety_command("share", recorded(tmp_path / "run.queuety", kind(USERS)), tmp_path / "shared.queuety")
    drive(tmp_path / "shared.queuety", scenario)


@KINDS
def test_different_secrets_are_not_said_to_be_one(drive, tmp_path, kind):
    async def scenario(ui):
        await ui.press(">", "enter", "I")
        assert "is now" not in ui.prose("SummaryPane")
        assert table(ui)[0].startswith("~ 0 ")
        await ui.press("enter")
        assert "~ password: " in ui.text()

    rotated = [user | {"password": f"new-secret-{user['n']}"} for user in USERS]
    drive(recorded(tmp_path / "run.queuety", kind(USERS), kind(rotated)), scenario)


@KINDS
def test_a_sort_a_filter_and_a_search_say_that_secrets_are_masked(drive, tmp_path, kind):
    async def scenario(ui):
        await ui.press("s", "enter", "/", *"2222", "enter")
        assert f"Nothing that shows here has that text. {HINT}" in ui.prose(None)
        await ui.press("O")
        assert [row.split()[0] for row in table(ui)] == list("01234")
        assert f"Only what shows of password is compared. {HINT}" in ui.prose(None)
        await ui.press("l", "O")
        assert HINT not in ui.prose(None)
        await ui.press("h", "F", *"mike", "enter")
        assert table(ui) == []
        assert HINT in ui.prose(None)
        await ui.press("*")
        assert table(ui) == ["2 mike-3333 2"]
        assert HINT not in ui.prose(None)

    drive(recorded(tmp_path / "run.queuety", kind(USERS)), scenario)


def test_a_search_of_the_state_or_a_text_says_that_secrets_are_masked(drive, tmp_path):
    async def scenario(ui):
        await ui.press("s")
        for text, said in (("zulu-1111", HINT), ("u-11", HINT), ("zebra", "Nothing here has")):
            await ui.press("/", *text, "enter")
            assert said in ui.prose(None)
        await ui.press("enter", "/", *"u-11", "enter")
        assert HINT in ui.prose(None)
        await ui.press("*", "/", *"zebra", "enter")
        assert "Nothing here has 'zebra'" in ui.prose(None)

    drive(recorded(tmp_path / "run.queuety", {"password": "zulu-1111"}), scenario)


def test_diff_says_that_a_masked_part_changed(tmp_path):
    files = [recorded(tmp_path / each, {"password": each, "note": note(each)}) for each in PASSWORDS[:2]]
    printed = queuety_command("diff", *files).stdout
    assert '~ rows.note: a masked part changed: "…word word word use [masked] now\\nline two"' in printed
    assert "~ rows.password: [masked] → [masked]" in printed


@pytest.mark.parametrize("text", [note("redis://u:{}@h"), "redis://u:{}@h"])
@pytest.mark.parametrize("holder", [str, lambda text: {"url": text}, lambda text: [{"id": 1, "url": text}]])
def test_the_tree_and_the_viewers_say_that_a_masked_part_changed(drive, tmp_path, holder, text):
    async def scenario(ui):
        await ui.press(">", "3")
        assert "a masked part changed" in ui.text("#state")
        ui.screen.state.go_to(("rows",))
        await ui.press("enter")
        assert "a masked part changed" in ui.text()
        assert "[masked]" in ui.text()
        await ui.press("*")
        assert "a masked part changed" not in ui.text()

    outputs = [holder(text.format(password)) for password in PASSWORDS[:2]]
    drive(recorded(tmp_path / "run.queuety", *outputs), scenario, size=(120, 30))
