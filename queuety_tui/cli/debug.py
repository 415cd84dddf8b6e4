"""`queuety FILE` and `queuety demo`. Textual is imported last, while the worker loads the user's file."""

from __future__ import annotations

import codecs
import difflib
import functools
import gc
import math
import os
import queue
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from queuety import QueuetyError, words
from queuety_tui.cli import progress
from queuety_tui.cli.options import LaunchOptions, launch_options
from queuety_tui.cli.streams import echoing, say
from queuety_tui.common.masking import Masking
from queuety_tui.common.samples import DEFAULT, samples
from queuety_tui.common.text import printable
from queuety_tui.launch.breakpoints import before_steps
from queuety_tui.launch.protocol import PrintedOutput
from queuety_tui.session.debug_session import DebugSession, wait_briefly
from queuety_tui.session.debugger import Debugger
from queuety_tui.session.process import PipedInput, Worker

if TYPE_CHECKING:
    from textual.screen import Screen

_SECONDS_UNANNOUNCED = 0.3

_break = click.option("--break", "breaks", metavar="STEP", multiple=True, help="Break before this step.")
_play = click.option("--play", is_flag=True, help="Start playing at once.")


def _refuse_nan(context: click.Context, option: click.Parameter, speed: float) -> float:
    if math.isnan(speed):  # Every comparison with it is false, so it passes the check of the range.
        raise click.BadParameter("nan is not a number. Give one from 0.01 to 1000.")
    return speed


_speed = click.option(
    "--speed",
    callback=_refuse_nan,
    type=click.FloatRange(0.01, 1000),
    default=1.0,
    metavar="N",
    help="Play N steps a second.",
)


@click.command()
@click.argument("file", required=False)
@launch_options
@click.option("--no-record", is_flag=True, help="Leave no recording behind.")
@_break
@_play
@_speed
def debug(
    file: str | None, options: LaunchOptions, no_record: bool, breaks: tuple[str, ...], play: bool, speed: float
) -> None:
    """Open the debugger on a program, a recording or an export."""
    if file is None:
        if any(options.given.values()) or no_record or breaks or play:
            raise click.UsageError("These options need a FILE.")
        require_terminal("queuety --help")
        from queuety_tui.tour.start_screen import StartScreen

        run_app(StartScreen)
        return
    if not options.given["module"]:
        _suggest_command(file)
    if no_record and (options.given["record"] or options.given["resume"]):
        raise QueuetyError("--no-record cannot go with --record or --resume. Leave one out.")
    _open(file, options, save=not no_record, breaks=breaks, play=play, speed=speed)


@click.command()
@click.argument("name", default=DEFAULT)
@launch_options
@click.option("--list", "listing", is_flag=True, help="Print a line for each sample.")
@click.option(
    "--copy", "folder", type=click.Path(path_type=Path), metavar="DIR", help="Copy the sample's source there."
)
@_break
@_play
@_speed
def demo(
    name: str,
    options: LaunchOptions,
    listing: bool,
    folder: Path | None,
    breaks: tuple[str, ...],
    play: bool,
    speed: float,
) -> None:
    """Open the debugger on a bundled sample."""
    known = samples()
    if options.given["module"]:
        raise click.UsageError("-m names a module of your own. Use it without demo: queuety -m NAME")
    if listing:
        for sample in known.values():
            click.echo(f"{sample.name:<14} {sample.summary}")
    elif name not in known:
        raise QueuetyError(f"There is no sample named {name!r}. The samples are {words.listing(known, 20)}.")
    elif folder:
        _copy(known[name].path, folder)
    else:
        _open(str(known[name].path), options, save=False, breaks=breaks, play=play, speed=speed, sample=True)


def require_terminal(instead: str) -> None:
    if sys.platform == "win32":
        raise QueuetyError(f"On Windows the debugger needs WSL. Without it: {instead}")
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        raise QueuetyError(f"The debugger needs a terminal, and its input or output is not one. Without one: {instead}")
    if codecs.lookup(sys.stderr.encoding).name != "utf-8":
        raise QueuetyError(
            f"The debugger draws in UTF-8, and your locale's encoding is {sys.stderr.encoding}. "
            f"If your terminal can show UTF-8, set LC_ALL=C.UTF-8. Otherwise: {instead}"
        )


class _NoPandas:
    """pyarrow imports pandas if it can, which takes half a second and 50 MB. The screen never needs it.

    None in `sys.modules` would not do, since pyarrow's compiled code takes that for the module.
    """

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The screen does not import pandas.", name=name)


def _collect_rarely() -> None:
    """Textual's modules and a long run's index are a great many objects, and hardly any is garbage.

    By default the collector walks them all again and again, which takes a tenth of the start and later shows
    as a stutter. So does a large middle generation.
    """
    gc.set_threshold(50_000, 2, 25_000)


def run_app(first: Callable[[], Screen[Any]]) -> bool:
    """Run the app, and return whether the user is still there. After SIGTERM they are not."""
    from queuety_tui.ui.app import QueuetyApp

    _collect_rarely()
    gc.freeze()  # What has been imported stays to the end, so the collector need not walk it even once.
    sys.meta_path.insert(0, _NoPandas())
    errors = os.dup(2)
    os.dup2(1, 2)  # Textual draws on standard error, so `2>log` would leave the terminal blank.
    try:
        app = QueuetyApp(first)
        app.run()
    finally:
        os.dup2(errors, 2)
        os.close(errors)
    gc.freeze()  # Or Python would take seconds to free a long run's index, one object at a time, as it ends.
    if app.return_code:
        sys.exit(app.return_code)
    return not app.terminated


def _open(
    file: str,
    options: LaunchOptions,
    *,
    save: bool,
    breaks: tuple[str, ...],
    play: bool,
    speed: float,
    sample: bool = False,
) -> None:
    def show(debugger: Debugger, session: DebugSession | None = None) -> bool:
        from queuety_tui.ui.main.screen import DebuggerScreen

        if breaks:
            debugger.breakpoints.use(before_steps(breaks, debugger.root.spec, debugger.breakpoints.points))
        debugger.playback.set_speed(speed)
        if play:
            debugger.playback.play(after=1 / speed)
        return run_app(lambda: DebuggerScreen(debugger, session))

    if not options.names_code(file):
        recording = progress.load(file).recording
        trust = options.given.pop("trust")  # It is about expressions, so it is allowed where nothing runs.
        options.refuse(file)
        require_terminal(f"queuety show {file}")
        _collect_rarely()
        masking = Masking()
        progress.find_secrets(recording, masking)
        show(Debugger(recording, trust=trust, masking=masking))
        return
    launch = options.launch(file)
    piped = _reopen_terminal()
    if options.given["payload"] == "-":
        piped = None
    require_terminal(shlex.join(["queuety", "run", *launch.target]))
    _collect_rarely()
    session = DebugSession(launch, save=save, terminal=True, piped=piped)
    wait: Callable[[Worker], None] = wait_briefly
    try:
        import queuety_tui.ui.main.screen  # noqa: F401

        with progress.Progress(lambda: f"Running the top level of {file}"), echoing(session.masking) as echo:
            debugger = session.debugger(echo)
        if show(debugger, session):
            wait = functools.partial(_wait_for_cleanup, launch.title, session.masking)
    finally:
        for sentence in session.close(about_script=not sample, wait=wait):
            say(sentence)


def _wait_for_cleanup(file: str, masking: Masking, worker: Worker) -> None:
    """Let the script's `finally` blocks and exit handlers take as long as they need, and show what they print."""
    began = time.monotonic()
    told = False
    try:
        with echoing(masking) as echo:
            while not (worker.wait(0) and worker.events.empty()):
                if not told and time.monotonic() - began > _SECONDS_UNANNOUNCED:
                    told = True
                    say(f"Waiting for {printable(file)} to finish cleaning up. Ctrl-C forces it to quit.")
                with suppress(queue.Empty):
                    event = worker.events.get(timeout=0.05)
                    if isinstance(event, PrintedOutput):
                        echo(event.data)
    except KeyboardInterrupt:
        say(f"\n{printable(file)} was killed before it had cleaned up.")


def _reopen_terminal() -> PipedInput | None:
    """If standard input is a pipe or a file, set that aside for the script, and take the keys from the terminal."""
    if sys.platform == "win32" or os.isatty(0):
        return None
    try:
        terminal = os.open(os.ttyname(1), os.O_RDWR)
    except OSError:
        return None
    piped = PipedInput(os.dup(0))
    os.dup2(terminal, 0)
    os.close(terminal)
    return piped


def _suggest_command(file: str) -> None:
    if os.path.exists(file) or "." in file:
        return
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    if near := difflib.get_close_matches(file, root.command.list_commands(root), n=1):
        raise QueuetyError(f"There is no file or command named {file!r}. Did you mean queuety {near[0]}?")


def _copy(source: Path, folder: Path) -> None:
    target = folder / source.name
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with source.open("rb") as original, target.open("xb") as copy:
            shutil.copyfileobj(original, copy)
    except OSError as error:
        raise QueuetyError(f"Cannot write {target}: {error.strerror}. Choose another folder.") from None
    click.echo(f"Wrote {target}. To open it: queuety {target}")
