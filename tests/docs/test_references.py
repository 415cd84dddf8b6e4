"""The three references name all that the code has, and nothing that it lacks."""

import importlib
import inspect
import json
import pkgutil
import re

import click
import pytest
from textual.binding import Binding

import queuety
import queuety.analysis
import queuety_tui.ui
from queuety_tui.cli.commands import COMMANDS, command_named
from queuety_tui.common.samples import samples
from queuety_tui.ui.main.keymap import BY_ID, BY_KEY
from scripts.manual import ROOT
from tests.support.command import queuety_command

# These have no underscore because the command and the debugger use them. They are not for users.
INTERNAL = {
    "Workflow": {"children", "define"},
    "Run": {"advance", "begin", "end", "reopen", "settle", "use_runtime", "become"},
    "Frame": {"record", "timeline"},
}


def section(page, heading):
    """The text under a heading, up to the next one."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return text.split(f"# {heading}\n")[1].split("\n#")[0]


def code(text):
    return [span.replace(r"\|", "|") for span in re.findall(r"`([^`]+)`", text)]  # A table escapes its bars.


def names(text):
    return {span.partition("(")[0] for span in code(text)}


def subjects(text):
    """The names that begin an item of a list, or are in a table's first column."""
    starts = re.findall(r"^(?:- |\| )((?:`[^`]+`(?:, | and | )?)+)", text, re.MULTILINE)
    return names(" ".join(starts))


def call(name, function):
    """The function as the reference writes it. A default that only stands for "not given" is `...`."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    written = str(signature.replace(parameters=parameters, return_annotation=signature.empty))
    return name + re.sub(r"<[^>]*>", "...", written)


def test_the_library_has_every_public_name():
    text = section("library.md", "`queuety`")
    page = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    assert set(queuety.__all__) <= names(page)
    assert subjects(text) <= set(queuety.__all__)
    for name, function in inspect.getmembers(queuety, inspect.isfunction):
        assert call(name, function) in code(text)
    assert subjects(section("library.md", "`queuety.analysis`")) <= set(queuety.analysis.__all__)


@pytest.mark.parametrize("name", INTERNAL)
def test_the_library_has_every_member_with_its_parameters(name):
    text = section("library.md", f"`{name}`")
    members = {key: value for key, value in vars(getattr(queuety, name)).items() if not key.startswith("_")}
    for key in members.keys() - INTERNAL[name]:
        assert (call(key, members[key]) if inspect.isfunction(members[key]) else key) in code(text)

    workflow = queuety.workflow("example").then(lambda state: None)
    run = workflow.dispatch()
    example = {"Workflow": workflow, "Run": run, "Frame": run.frames[0]}[name]
    assert subjects(text) <= set(dir(example))


def options(text):
    return {span.split()[0] for span in code(text) if re.match(r"--?\w", span)}


def test_every_command_is_listed_with_exactly_its_options():
    items = section("commands.md", "Commands").split("\n- `queuety ")[1:]
    listed = {re.match(r"\w+", item).group(): options("`queuety " + item) for item in items}
    assert listed.keys() == COMMANDS.keys()

    shared = section("commands.md", "Options for a run")
    for name in COMMANDS:
        command = command_named(name)
        real = {max(each.opts, key=len) for each in command.params if isinstance(each, click.Option)}
        assert listed[name] | (options(shared) if name in code(shared) else set()) == real, name


@pytest.mark.long
def test_every_field_of_the_json_is_listed(tmp_path):
    def printed(*arguments):
        return json.loads(queuety_command(*arguments, "--json", cwd=tmp_path).stdout.splitlines()[-1])

    sample = samples()["silent_bug"].path
    frame = printed("run", sample, "--state", "--record", "wrong.queuety")
    assert set(frame) <= subjects(section("library.md", "`Frame`"))

    check = printed("check", "wrong.queuety")
    fields = {*check, *check["runs"][0], *check["findings"][0], *check["advice"], *check["advice"]["options"][0]}
    assert fields <= names(section("commands.md", "`check --json`"))

    printed("run", sample, "--keep", "config", "--record", "right.queuety")
    diff = printed("diff", "wrong.queuety", "right.queuety")
    assert {*diff, *diff["left"], *diff["first"], *diff["final"][0]} <= names(section("commands.md", "`diff --json`"))


def test_the_debuggers_keys_are_exactly_those_listed():
    assert subjects(section("keys.md", "The debugger")) == {command.shown for command in BY_KEY.values()}


def test_the_commands_without_a_key_are_listed():
    listed = " ".join(section("keys.md", "In the palette").split())
    assert [command.label for command in BY_ID.values() if not command.key and command.label not in listed] == []


def keys_in_the_help_of_other_screens():
    keys = set()
    for found in pkgutil.walk_packages(queuety_tui.ui.__path__, "queuety_tui.ui."):
        for _, widget in inspect.getmembers(importlib.import_module(found.name), inspect.isclass):
            if widget.__module__ != found.name or widget.__name__ == "DebuggerScreen":
                continue
            for binding in vars(widget).get("BINDINGS", ()):
                if isinstance(binding, Binding) and binding.description:
                    keys.update((binding.key_display or binding.key.replace("escape", "Esc")).split())
    return keys


def test_the_keys_of_panes_and_other_screens_are_listed():
    listed = {*code(section("keys.md", "In a pane")), *code(section("keys.md", "Other screens"))}
    real = keys_in_the_help_of_other_screens()
    assert listed <= real
    assert real <= listed | subjects(section("keys.md", "The debugger"))
