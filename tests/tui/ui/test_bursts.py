"""Input that arrives in one read, as it does over SSH."""

import re

from tests.support.command import wait_until


def test_what_arrives_in_one_read_is_taken_in_order(terminal):
    term = terminal("demo")
    term.see("PAUSED")
    term.send("/1\x1b[200~234\x1b[201~5")
    term.see("12345")


def test_two_clicks_on_a_palette_row_in_one_read_are_one_command(terminal):
    term = terminal("demo")
    term.see("PAUSED")
    term.send("\x10")
    term.see("Search for commands")
    term.send("step")
    row = wait_until(lambda: re.search(r"^\W+s +Step ", term.text(), re.M), term.text)
    line = row.string.count("\n", 0, row.end()) + 1
    term.send(2 * f"\x1b[<0;20;{line}M\x1b[<0;20;{line}m")
    term.see("State after step_a")
    term.send(":")
    term.see("A step's number")

    assert " #1 " in term.text().splitlines()[0]
    assert b"ScreenStackError" not in term.raw
