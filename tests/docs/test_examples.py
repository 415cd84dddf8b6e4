"""The manual's examples, run as they are written.

A page's `python` blocks run in order in one namespace, and print what their comments say. Its `console` blocks run in
one folder, and `...` stands for output that is left out. The commands of its `sh` blocks are only parsed.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from queuety_tui.cli.commands import COMMANDS, command_named
from scripts.manual import PAGES, blocks


def pages_with(language):
    found = [page for page in PAGES if any(each.language == language and not each.file for each in blocks(page))]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.stem)


@pages_with("python")
def test_python_prints_what_its_comments_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for block in blocks(page):
        if block.language == "python" and not block.file:
            exec(compile(block.text, page.name, "exec"), namespace)
            assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.*)", block.text)


@pytest.mark.long
@pages_with("console")
def test_commands_print_what_is_shown(page, tmp_path):
    for block in blocks(page):
        if block.file:
            block.save(tmp_path)
        elif block.language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", block.text, re.MULTILINE):
                check_command(command, shown, tmp_path)


def check_command(command, shown, folder):
    program, *arguments = shlex.split(command)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    report = f"$ {command}\n{done.stdout}{done.stderr}"
    if shown:
        pattern = ".*".join(re.escape(part.strip()) for part in without_durations(shown).split("..."))
        assert re.fullmatch(pattern, without_durations(done.stdout).strip(), re.DOTALL), report
    else:
        assert done.returncode in (0, 3), report


def without_durations(text):
    return re.sub(r" +<?[\d.]+ m?s\b", "", text)


@pages_with("sh")
def test_commands_that_are_not_run_have_real_options(page):
    lines = [line for block in blocks(page) if block.language == "sh" for line in block.text.splitlines()]
    for line in lines:
        words = shlex.split(line.rpartition("| ")[2], comments=True)
        if words[:1] != ["queuety"]:
            continue
        name, *arguments = words[1:] if words[1] in COMMANDS else ["debug", *words[1:]]
        command = command_named(name)
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert left_over == [], line
