"""A Jupyter notebook as a script: its code cells in order, run in IPython as Jupyter's "run all" would.

Importing this needs the extra `[notebooks]`. The notebook's file is only ever read.
"""

from __future__ import annotations

import ast
import asyncio
import atexit
import builtins
import linecache
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from inspect import CO_COROUTINE
from types import CodeType, ModuleType
from typing import Any, NamedTuple

import nbformat
from IPython.core import page
from IPython.core.inputtransformer2 import TransformerManager
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display
from traitlets.config import Config

from queuety import words
from queuety.errors import QueuetyError
from queuety.runtime import DRAWS
from queuety.scripts.names import OPEN_CALLS, names_in
from queuety.scripts.statements import Script, Statement, without_warnings

_CELL_BEGINS = "# %% [cell]"  # In the Python text. A cell may have a plain `# %%` of its own.
_MAY_RAISE = "raises-exception"
_SHOW_ERROR = "get_ipython().show_expected_error()"
_HEADING = re.compile(r"^#{1,6} +(.*?)[ #]*$", re.MULTILINE)
_FENCED_CODE = re.compile(r"```.*?```", re.DOTALL)
_BARE_MAGIC = re.compile(r"(pip|conda|cd|pwd|ls|cat|mkdir|who|whos|run|time|timeit)( +[^\s=(,].*)?")

# What these leave behind is in IPython and in no variable, so a re-run repeats them.
_SET_UP_MAGICS = frozenset(
    "matplotlib pylab load_ext reload_ext unload_ext config precision pprint xmode alias alias_magic autoreload "  # noqa: SIM905
    "aimport start_timing".split()
)
# These reach only the variables that their text names. Any other magic may reach them all.
_PLAIN_MAGICS = (_SET_UP_MAGICS - {"pylab"}) | frozenset(
    "system getoutput sx bash sh script pip conda cd pwd ls cat mkdir env set_env writefile pinfo pinfo2 html markdown "  # noqa: SIM905
    "latex time timeit prun capture show_expected_error".split()
)


class _Cell(NamedTuple):
    source: str
    heading: str
    may_raise: bool


def read_notebook(file: str, source: bytes) -> Notebook:
    """Raises `SyntaxError` for a cell that is not Python, and `QueuetyError` for any other fault."""
    cells = _code_cells(file, source)
    text: list[str] = []
    shown: list[str] = []
    futures: list[str] = []
    for number, cell in enumerate(cells, 1):
        text.append(_CELL_BEGINS)
        shown.append(f"# %% [{number}] {cell.heading}".rstrip())
        typed = cell.source.split("\n")
        python = _as_python(_with_percent_sign(typed, cells))
        try:
            futures += _take_future_imports(python, file)
        except SyntaxError as error:
            if not cell.may_raise:
                raise _placed(error, file, number, typed, len(text)) from None
            python = _padded([f"exec({cell.source!r})"], len(typed))
        text += [*python, _SHOW_ERROR if cell.may_raise else ""]
        shown += [*typed, f"# {_MAY_RAISE}" if cell.may_raise else ""]
    if futures:  # Any cell may have one, but a file only at its top.
        text[0] = f"{'; '.join(futures)}  {text[0]}"
    return Notebook(file, "\n".join(text) + "\n", "\n".join(shown) + "\n")


def _code_cells(file: str, source: bytes) -> list[_Cell]:
    """The cells that Jupyter would run, each with the last heading between it and the one before."""
    name = os.path.basename(file)
    cells = []
    heading = ""
    try:
        with without_warnings():
            stored = nbformat.reader.reads(source)
            notebook = nbformat.convert(stored, 4)
        about = notebook.metadata
        language = about.get("kernelspec", {}).get("language") or about.get("language_info", {}).get("name")
        language = language or about.get("language") or "python"
        if not language.lower().startswith(("python", "ipython")):
            raise QueuetyError(f"{name} is a notebook in {language}. Only Python notebooks can be run.")
        for cell in notebook.cells:
            typed = words.storable(re.sub(r"\r\n?", "\n", cell.source)).rstrip()
            tags = cell.get("metadata", {}).get("tags") or ()
            if cell.cell_type == "markdown":
                heading = [heading, *_HEADING.findall(_FENCED_CODE.sub("", typed))][-1]
            elif cell.cell_type == "code" and typed and "skip-execution" not in tags:
                cells.append(_Cell(typed, heading, _MAY_RAISE in tags))
                heading = ""
    except QueuetyError:
        raise
    except Exception as error:  # nbformat raises whatever a missing or misshapen part leads to.
        reason = str(error.__cause__ if isinstance(error.__cause__, ValueError) else error).partition("\n")[0]
        raise QueuetyError(f"{name} is damaged, or is not a Jupyter notebook: {reason}") from None
    return cells


def _with_percent_sign(typed: list[str], cells: Sequence[_Cell]) -> list[str]:
    """A cell of one line may leave out a magic's `%`, unless a variable has that name."""
    bare = _BARE_MAGIC.fullmatch("\n".join(typed))
    if bare is None:
        return typed
    binding = re.compile(rf"\b(def|import|as|for) +{bare[1]}\b|^[\w, ]*\b{bare[1]}\b[\w, ]*=", re.MULTILINE)
    return typed if any(binding.search(cell.source) for cell in cells) else [f"%{typed[0]}"]


def _as_python(typed: list[str]) -> list[str]:
    """A cell's lines as Python, each where it was typed."""
    if not typed:
        return []
    if not typed[0].strip():
        return ["", *_as_python(typed[1:])]
    if typed[0].strip() == "%%time":  # As a magic it would be one step, and the slow cells are those worth stepping.
        return ["get_ipython().start_timing()", *_as_python(typed[1:])]
    with without_warnings():
        python = _Transformer().transform_cell("\n".join(typed))
    return _padded(python.removesuffix("\n").split("\n"), len(typed))


def _padded(lines: list[str], length: int) -> list[str]:
    return lines + [""] * (length - len(lines))


class _Transformer(TransformerManager):  # type: ignore[misc]
    def do_one_token_transform(self, lines: list[str]) -> tuple[bool, list[str]]:
        """IPython joins a magic that is continued over several lines, which would move those after it up."""
        has_changed, new = super().do_one_token_transform(lines)
        if missing := len(lines) - len(new):
            joined = next(place for place, line in enumerate(new) if line != lines[place])
            new[joined + 1 : joined + 1] = ["\n"] * missing
        return has_changed, new


def _take_future_imports(python: list[str], file: str) -> list[str]:
    """Compile a cell, and move its `__future__` imports out of its lines."""
    try:
        with without_warnings():
            # Given a file's name, Python would quote that file's line in an error.
            compile("\n".join(python), "<cell>", "exec", Notebook.flags, dont_inherit=True)
            body = ast.parse("\n".join(python), file).body
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None
    futures = [node for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    for node in reversed(futures):
        last = node.end_lineno or node.lineno
        rest = python[last - 1][node.end_col_offset :].lstrip("; ")
        python[node.lineno - 1 : last] = [""] * (last - node.lineno) + [rest]
    return [ast.unparse(node) for node in futures]


def _placed(error: SyntaxError, file: str, cell: int, typed: list[str], lines_before: int) -> SyntaxError:
    line = min(error.lineno or 1, len(typed))
    place = (file, lines_before + line, error.offset, typed[line - 1])
    return type(error)(f"{error.msg} (cell {cell}, line {line})", place)


class Notebook(Script):
    """`text` is the code cells as Python, and `shown` is the same lines as they were typed."""

    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT

    def __init__(self, file: str, text: str, shown: str | None = None) -> None:
        self._cell_begins = [number for number, line in enumerate(text.split("\n"), 1) if line.endswith(_CELL_BEGINS)]
        self._drawing_ends: set[ast.stmt] = set()  # The last statement of each cell that draws.
        super().__init__(file, text, shown)
        for statement in self.block.statements:
            if "get_ipython" in statement.names.loaded and not statement.is_definition:
                _read_magics(statement)
        self._note_results()
        for statement in self.block.statements:
            if statement.nodes[0] in self._drawing_ends:  # It shows and closes the figures, as `plt.show()` does.
                statement.names = replace(statement.names, attributes=statement.names.attributes | {"pyplot", "show"})
                statement.syntax += " shows the figures"

    def parse(self) -> ast.Module:
        tree = super().parse()
        cells: dict[int, list[ast.stmt]] = {}
        for node in tree.body:
            cells.setdefault(self._place_of(node.lineno)[0], []).append(node)
        tree.body = [node for cell in cells.values() for node in self._as_cell(cell)]
        return tree

    def _as_cell(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        """Note how a cell ends, and put one that may raise inside a `try`."""
        may_raise = isinstance(nodes[-1], ast.Expr) and ast.unparse(nodes[-1]) == _SHOW_ERROR
        handler = nodes.pop() if may_raise else None
        if not nodes:
            return []
        last = nodes[-1]
        if isinstance(last, ast.Expr) and not self._ends_with_semicolon(last):
            self.displayed.add(last)
            if isinstance(last.value, ast.Constant) and isinstance(last.value.value, str):
                last.value = ast.copy_location(ast.JoinedStr([last.value]), last)  # A bare string would be no step.
                self.typed[last.lineno] = self.shown.split("\n")[last.lineno - 1].strip()
        names = names_in(nodes)
        if any(map(DRAWS.fullmatch, names.loaded | names.attributes)):
            self._drawing_ends.add(last)
        if handler:
            catching = ast.ExceptHandler(ast.Name("Exception", ast.Load()), None, [handler])
            guarded = ast.copy_location(ast.Try(nodes, [ast.copy_location(catching, handler)], [], []), nodes[0])
            guarded.end_lineno = handler.lineno
            nodes = [ast.fix_missing_locations(guarded)]
        self.cell_ends.add(nodes[-1])
        return nodes

    def _ends_with_semicolon(self, node: ast.stmt) -> bool:
        line = self.text.split("\n")[(node.end_lineno or node.lineno) - 1]
        is_quiet_magic = self.typed.get(node.lineno, "").startswith("%time ") and self.typed[node.lineno].endswith(";")
        return is_quiet_magic or line.encode()[node.end_col_offset :].lstrip().startswith(b";")

    def _note_results(self) -> None:
        """Have the results bind `_` if a later statement reads it. Otherwise it is no variable."""
        results: list[Statement] = []
        is_taken = False
        for statement in self.block.statements:
            names = statement.names
            # IPython leaves the name alone once the user has taken it.
            is_taken = is_taken or ("_" in names.bound and bool(statement.loop or "_" not in names.targets))
            if "_" in names.loaded - names.targets and not is_taken:
                for result in results:
                    result.names = replace(result.names, bound=result.names.bound | {"_"})
                    result.syntax += " is kept as _"
                results = []
            if statement.nodes[0] in self.displayed:
                statement.syntax += " is displayed"
                results.append(statement)

    def _place_of(self, line: int) -> tuple[int, int]:
        """The number of the cell that has a line of the text, and the line's number within that."""
        begins = [begin for begin in self._cell_begins if begin <= line]
        return len(begins), line - max(begins, default=0)

    def prepare(self, main: ModuleType) -> None:
        os.chdir(os.path.dirname(self.file))
        sys.path.insert(0, "")  # Imports follow `%cd`.
        os.environ["MPLBACKEND"] = os.environ.get("MPLBACKEND") or "module://matplotlib_inline.backend_inline"
        sys.excepthook = traceback.print_exception  # Python's own would quote the lines of the JSON.
        _Shell.start(main)

    def execute(self, code: CodeType, variables: dict[str, Any]) -> None:
        lines = [f"{line}\n" for line in self.shown.split("\n")]
        linecache.cache[self.file] = (len(self.shown), None, lines, self.file)
        _Shell.instance().begin_run(gives_exit_code="_exit_code" in self.text)
        try:
            if code.co_flags & CO_COROUTINE:
                with asyncio.Runner() as runner:  # Its `run` would put off Ctrl-C until the next `await`.
                    runner.get_loop().run_until_complete(eval(code, variables))
            else:
                exec(code, variables)
        except Exception as error:
            for line in [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code is code]:
                error.add_note("In cell {}, line {}.".format(*self._place_of(line)))
            self.end_cell()
            raise

    def display(self, statement: Statement, value: object) -> None:
        shell = _Shell.instance()
        shell.end_timing()
        if value is not None:
            display(value)
            if "_" in statement.names.bound:
                shell.user_ns["_"] = value

    def end_cell(self) -> None:
        shell = _Shell.instance()
        shell.end_timing()
        shell.events.trigger("post_execute")  # The inline backend shows and closes the cell's figures.


def _read_magics(statement: Statement) -> None:
    """Tell a statement what its magics mention. To Python they are strings, given to a call that can do anything."""
    magics = set()
    mentioned = set()
    for node in (node for part in statement.parts for node in ast.walk(part)):
        match node:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("get_ipython")), method), arguments):
                texts = [str(each.value) for each in arguments if isinstance(each, ast.Constant)]
                magics.add(texts.pop(0) if method in ("run_line_magic", "run_cell_magic") and texts else method)
                mentioned.update(re.findall(r"[^\W\d]\w*", " ".join(texts)))
    names = statement.names
    loaded = names.loaded - {"get_ipython"} | mentioned
    is_open = not magics or not magics <= _PLAIN_MAGICS or not OPEN_CALLS.isdisjoint(loaded)
    statement.names = replace(names, loaded=loaded, mutated=loaded, is_open=is_open)
    statement.always_runs = bool(magics) and magics <= _SET_UP_MAGICS


class _Shell(InteractiveShell):  # type: ignore[misc]
    """What `get_ipython()` gives. It prints results as plain text, and keeps nothing on disk."""

    kernel = None  # pandas lays out its tables for a notebook if the shell has this attribute.
    _timing: tuple[float, float] | None = None  # The processor's time and the clock's, when `%%time` began.
    _gives_exit_code = False

    @classmethod
    def start(cls, main: ModuleType) -> None:
        config = Config({"HistoryManager": {"enabled": False, "hist_file": ":memory:"}})
        with tempfile.TemporaryDirectory() as profile:
            shell = cls.instance(user_module=main, ipython_dir=profile, config=config, colors="nocolor")
        atexit.unregister(shell.atexit_operations)
        shell.db = {}
        shell.display_formatter.active_types = ["text/plain"]
        shell.set_hook("show_in_pager", page.as_hook(page.display_page))
        vars(builtins)["get_ipython"] = shell.get_ipython
        for name in ("__file__", "get_ipython", "open", "exit", "quit", "_", "__", "___", "In", "Out"):
            vars(main).pop(name, None)

    def begin_run(self, *, gives_exit_code: bool) -> None:
        self._gives_exit_code = gives_exit_code
        self._timing = None
        self.extension_manager.loaded.clear()  # Or a second run's `%load_ext` would say that it is loaded already.

    def init_virtualenv(self) -> None:
        """The import path stays that of the Python in use."""

    def enable_gui(self, gui: str | None = None) -> None:
        """There is no prompt for a window's event loop to run behind."""

    def system(self, command: str) -> None:
        """Run a `!` line. Both of its streams go to `sys.stdout`, where `%%capture` can take them."""
        with subprocess.Popen(
            self.var_expand(command, depth=1),
            shell=True,
            executable=os.environ.get("SHELL") if os.name == "posix" else None,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                print(line, end="", flush=True)
        if self._gives_exit_code:
            self.user_ns["_exit_code"] = process.returncode

    def _showtraceback(self, kind: object, error: object, lines: list[str]) -> None:
        print(self.InteractiveTB.stb2text(lines), file=sys.stderr)

    def show_expected_error(self) -> None:
        traceback.print_exc()

    def start_timing(self) -> None:
        self._timing = (time.process_time(), time.perf_counter())

    def end_timing(self) -> None:
        if self._timing:
            print(f"CPU times: total: {time.process_time() - self._timing[0]:.3f} s")
            print(f"Wall time: {time.perf_counter() - self._timing[1]:.3f} s")
        self._timing = None
