"""Runs a script under dill or Kishu, which keep its variables after each statement: `script_peers.py PEER FILE`."""

import ast
import os
import sys
from pathlib import Path
from types import ModuleType


def under_dill(statements: list[str]) -> None:
    import dill

    session = sys.modules["session"] = ModuleType("session")
    for number, statement in enumerate(statements):
        exec(statement, vars(session))
        dill.dump_module(f"{number}.pickle", session)


def under_kishu(statements: list[str]) -> None:
    """Each statement is a cell."""
    notebook = Path("job.ipynb").absolute()
    # The last two are Kishu's own switches for running with no Jupyter server.
    os.environ.update(HOME=os.getcwd(), TEST_NOTEBOOK_PATH=str(notebook), ENV_KISHU_TEST_MODE="1")
    import nbformat
    from IPython.core.interactiveshell import InteractiveShell
    from kishu import init_kishu

    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, statements))), notebook)
    shell = InteractiveShell.instance()
    with shell.builtin_trap:
        init_kishu(str(notebook))
    for statement in statements:
        shell.run_cell(statement, store_history=True).raise_error()


if __name__ == "__main__":
    peer, file = sys.argv[1:]
    del sys.path[0]  # The modules beside this one would hide the libraries' own, such as `tables`.
    run = {"dill": under_dill, "kishu": under_kishu}[peer]
    run([ast.unparse(node) for node in ast.parse(Path(file).read_bytes()).body])
