"""The bundled samples. Listing them imports none."""

import ast
from pathlib import Path
from typing import NamedTuple

import queuety_samples

DEFAULT = "long_pipeline"
_SUMMARIES = {  # Of the kinds of file that have no docstring.
    ".json": "A run exported from Queuety in PHP, opened read-only.",
    ".ipynb": "A Jupyter notebook, cell by cell. It needs the extra [notebooks].",
}


class Sample(NamedTuple):
    name: str
    path: Path

    @property
    def summary(self) -> str:
        if self.path.suffix in _SUMMARIES:
            return _SUMMARIES[self.path.suffix]
        return (ast.get_docstring(ast.parse(self.path.read_bytes())) or "").partition("\n")[0]

    @property
    def definition(self) -> range:
        """The numbers of the lines on which a Python sample builds its workflow: its last assignment."""
        last = [node for node in ast.parse(self.path.read_bytes()).body if isinstance(node, ast.Assign)][-1]
        return range(last.lineno, (last.end_lineno or last.lineno) + 1)

    @property
    def statements(self) -> range:
        """The numbers of the lines that follow a sample script's last function."""
        body = ast.parse(self.path.read_bytes()).body
        first = 1 + max(index for index, node in enumerate(body) if isinstance(node, ast.FunctionDef))
        return range(body[first].lineno, (body[-1].end_lineno or 0) + 1)


def samples() -> dict[str, Sample]:
    """Return the samples by name, with the default first."""
    folder = Path(queuety_samples.__file__).parent
    files = [path for path in folder.glob("[a-z]*") if path.suffix in (".py", *_SUMMARIES)]
    files.sort(key=lambda path: (path.stem != DEFAULT, path.stem))
    return {path.stem: Sample(path.stem, path) for path in files}
