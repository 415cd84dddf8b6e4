"""The options of every command that takes a workflow file."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from queuety import BadValue, QueuetyError, values, words
from queuety.values import encode_input, parse_json, parse_typed, read_json
from queuety_tui.launch.detection import makes_workflows
from queuety_tui.launch.modules import find_module
from queuety_tui.launch.options import Launch, is_code_file, split_name

_PATH = click.Path(path_type=Path, readable=False)
module_option = click.option("-m", "module", is_flag=True, help="FILE is a module's name, as in -m shop.job.")
_OPTIONS = {
    "module": module_option,
    "script": click.option("--script", is_flag=True, help="Step through the file's statements, even in a workflow's."),
    "dispatch": click.option(
        "--dispatch", type=click.IntRange(1), metavar="N", help="Follow the script's Nth dispatch."
    ),
    "payload": click.option("--payload", metavar="FILE.json", help="Use this payload; - is standard input."),
    "assignments": click.option("--set", "assignments", metavar="KEY=JSON", multiple=True, help="Set one key."),
    "prune": click.option("--prune", metavar="N|auto|off", help="Use this window, or prune by need, or never."),
    "keep": click.option("--keep", metavar="KEY", multiple=True, help="Never prune this key, too."),
    "record": click.option("--record", type=_PATH, metavar="PATH", help="Write the recording to this new file."),
    "resume": click.option("--resume", type=_PATH, metavar="RECORDING", help="Go on with a recorded run."),
    "instead": click.option("--from", "instead", metavar="STEP", help="With --resume: the step to run from."),
    "keep_finished": click.option(
        "--keep-finished", is_flag=True, help="With --resume: keep the items that older code finished."
    ),
    "reuse": click.option("--reuse", metavar="STEP", multiple=True, help="With --resume: take its recorded output."),
    "trust": click.option("--trust", is_flag=True, help="Restore a recording's objects, which runs code."),
    "signals": click.option("--signal", "signals", metavar="NAME=JSON", multiple=True, help="Send a signal."),
    "no_wait": click.option("--no-wait", is_flag=True, help="Skip delays and backoffs."),
    "arguments": click.argument("arguments", nargs=-1, metavar="[-- ARGS]", type=click.UNPROCESSED),
}


_ONLY_FOR_WORKFLOWS = {
    "dispatch": "--dispatch",
    "payload": "--payload",
    "keep_finished": "--keep-finished",
    "reuse": "--reuse",
    "signals": "--signal",
}


class LaunchOptions:
    """The options as they were typed."""

    def __init__(self, given: dict[str, Any]) -> None:
        self.given = given

    def names_code(self, file: str) -> bool:
        """Whether FILE is a workflow file or a module, and not recorded data."""
        return self.given["module"] or is_code_file(file)

    def launch(self, file: str) -> Launch:
        """The options checked and read, for the workflow file `FILE` or `FILE:NAME`."""
        given = self.given
        module = None
        if given["module"]:
            module, _, chosen = file.partition(":")
            path = find_module(module)
            name = chosen or None
        else:
            path, name = split_name(file)
        if not path.is_file():
            reason = "it is a folder" if path.is_dir() else "there is no such file"
            raise QueuetyError(f"Cannot open {path}: {reason}. Check the path, or see queuety --help.")
        if not self.names_code(file):
            raise QueuetyError(f"{path} is not Python (.py or .ipynb). For a recording or an export, use queuety show.")
        if not os.access(path, os.R_OK):
            raise QueuetyError(f"Cannot read {path}: permission denied. Check its permissions.")
        if given["resume"] and given["record"]:
            raise QueuetyError("--resume goes on in the recording that it names. Leave out --record.")
        if given["resume"] and given["payload"]:
            raise QueuetyError("With --resume the recorded payload holds. To change a key, use --set KEY=JSON.")
        if given["instead"] and not given["resume"]:
            raise QueuetyError("--from names the step at which --resume goes on. Add --resume RECORDING.")
        if (given["keep_finished"] or given["reuse"]) and not given["resume"]:
            option = "--reuse" if given["reuse"] else "--keep-finished"
            raise QueuetyError(f"{option} is about work in a recording. Add --resume RECORDING.")
        if given["record"]:
            _check_new(given["record"])
        is_script = given["script"] or not (name or given["dispatch"] or makes_workflows(path, module))
        if is_script:
            self._refuse_for_script(path, name)
        return Launch(
            file=path,
            is_script=is_script,
            forces_script=given["script"],
            name=name,
            module=module,
            dispatch=given["dispatch"],
            arguments=given["arguments"],
            payload=None if given["payload"] is None else _payload(given["payload"]),
            assign=_checked(dict(_pair("--set", "KEY", pair) for pair in given["assignments"]), "--set"),
            window=None if given["prune"] is None else _window(given["prune"]),
            keep=frozenset(map(words.storable, given["keep"])),
            signals=tuple(_pair("--signal", "NAME", pair) for pair in given["signals"]),
            no_wait=given["no_wait"],
            record=given["record"] and given["record"].absolute(),
            resume=given["resume"] and given["resume"].absolute(),
            instead=given["instead"],
            keep_finished=given["keep_finished"],
            reuse=given["reuse"],
            trust=given["trust"],
        )

    def _refuse_for_script(self, path: Path, name: str | None) -> None:
        given = self.given
        if name:
            raise QueuetyError(f"--script steps through the whole of {path}. Leave out :{name}.")
        if option := next((option for key, option in _ONLY_FOR_WORKFLOWS.items() if given[key]), None):
            raise QueuetyError(f"{path} is run as a script, and {option} is for workflows. A script's own go after --.")
        if given["prune"] is not None and isinstance(_window(given["prune"]), int):
            raise QueuetyError(f"{path} is run as a script, which has no window. Use --prune auto.")
        if given["assignments"] and not given["resume"]:
            raise QueuetyError("In a script, --set changes a recorded variable. Add --resume RECORDING.")

    def refuse(self, file: object) -> None:
        """Raise if any option was given, since this file is recorded data and nothing will run."""
        if self.given["arguments"]:
            raise QueuetyError(f"{file} is not a script or a notebook, so it takes no further arguments.")
        if any(self.given.values()):
            raise QueuetyError(
                f"{file} is not a script or a notebook, so nothing runs. Leave out the options for a run."
            )


def launch_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, which the command receives together as `options`. Put it under FILE's decorator."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        command(options=LaunchOptions({name: given.pop(name) for name in _OPTIONS}), **given)

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    return decorated


def _check_new(record: Path) -> None:
    """Refuse a bad path early. Taking the lock would too, but only after the script's top level had run."""
    if os.path.lexists(record):
        raise QueuetyError(f"{record} already exists. Choose another path, or go on with it with --resume.")
    if not os.access(record.absolute().parent, os.W_OK):
        raise QueuetyError(f"Cannot write {record}. Use a folder that exists and that you can write to.")


def _payload(file: str) -> dict[str, Any]:
    if file == "-" or Path(file).is_fifo() or Path(file).is_char_device():  # No size to check beforehand.
        with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
            data = stream.read(values.MAX_FILE_BYTES + 1)
        file = "standard input" if file == "-" else file
        if len(data) > values.MAX_FILE_BYTES:
            limit = words.size(values.MAX_FILE_BYTES)
            raise QueuetyError(f"The payload on {file} is over the limit of {limit}. Pass a file's path in it instead.")
        payload = parse_json(data, file, unique_keys=True)
    else:
        payload = read_json(Path(file), unique_keys=True)
    if not isinstance(payload, dict):
        raise QueuetyError(f'{file}: a payload must be a JSON object. Give the value a key, as in {{"input": ...}}.')
    return _checked(payload, file)


def _checked(mapping: dict[str, Any], where: str) -> dict[str, Any]:
    try:
        encode_input(mapping, where)
    except BadValue as error:
        raise QueuetyError(f"{where}: {error}") from None
    return mapping


def _pair(option: str, what: str, pair: str) -> tuple[str, Any]:
    name, equals, text = pair.partition("=")
    if not equals:
        raise QueuetyError(f"{option} takes {what}=JSON, and {pair!r} has no =. For example: {option} {pair}=true")
    try:
        return name, parse_typed(text, f"{option} {name}")
    except QueuetyError as error:
        raise QueuetyError(f"{error}\nA string needs JSON's quotes: {option} '{name}=\"text\"'") from None


def _window(text: str) -> int | Literal["auto", "off"]:
    if text.lower() == "auto":
        return "auto"
    if text.lower() == "off":
        return "off"
    if not (text.isascii() and text.isdigit() and len(text) < 19 and int(text) >= 1):
        raise QueuetyError(f"--prune takes a window of 1 or more, auto or off, not {text!r}.")
    return int(text)
