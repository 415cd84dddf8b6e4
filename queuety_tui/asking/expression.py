"""A Python expression over the state: its code, and how it uses each name."""

import ast
import sys
import warnings
from functools import lru_cache

from queuety import QueuetyError

FILE = "<expression>"
SHORT_NAMES = {"np": "numpy", "pd": "pandas", "pl": "polars"}
PLAIN_TYPES = (int, float, str, bool, list, dict, tuple, set)
_TAKE_CODE = {"map": 0, "filter": 0, "isinstance": 1, "issubclass": 1}  # Which argument is a function or a class.


class Expression:
    """Making one runs nothing, and raises `QueuetyError` for bad syntax."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, mode="eval")
                self.code = compile(tree, FILE, "eval", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise QueuetyError(f"That is not a Python expression: {getattr(error, 'msg', error)}.") from None
        self.names: set[str] = set()
        self.bound: set[str] = set()  # By a comprehension, a lambda or `:=`.
        self.called: set[str] = set()
        self.passed: set[str] = set()  # Given where a function or a class is expected.
        self.attributes: dict[str, str] = {}  # One attribute that is asked of each name.
        self.quoted: set[str] = set()  # The keys in `state["key"]` and `before["key"]`.
        self.path = _path(tree.body)  # The names along `a.b["c"]`, if that is all it is.
        for node in ast.walk(tree):
            self._note(node)

    @property
    def free(self) -> set[str]:
        """The names that it needs from outside, other than `state` and `before`."""
        return self.names - self.bound - {"state", "before"}

    @property
    def likely_keys(self) -> list[str]:
        """The names that look like keys, and not like functions or modules."""
        modules = self.attributes.keys() & {*sys.stdlib_module_names, *SHORT_NAMES}
        types = {kind.__name__ for kind in PLAIN_TYPES}
        return sorted(self.free.difference(self.called, self.passed, modules, types) | self.quoted)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Name(name, ast.Load()):
                self.names.add(name)
            case ast.Name(name) | ast.arg(name):
                self.bound.add(name)
            case ast.Call(ast.Name(name), arguments):
                self.called.add(name)
                if name in _TAKE_CODE and len(arguments) > _TAKE_CODE[name]:
                    inside = ast.walk(arguments[_TAKE_CODE[name]])
                    self.passed.update(each.id for each in inside if isinstance(each, ast.Name))
            case ast.keyword(_, ast.Name(name)):
                self.passed.add(name)
            case ast.Attribute(ast.Name(name), attribute):
                self.attributes[name] = attribute
            case ast.Subscript(ast.Name("state" | "before"), ast.Constant(str(key))):
                self.quoted.add(key)


@lru_cache(maxsize=256)
def parse(text: str) -> Expression:
    return Expression(text)


def _path(node: ast.expr) -> list[object] | None:
    names: list[object] = []
    while not isinstance(node, ast.Name):
        match node:
            case ast.Attribute(owner, name):
                names.append(name)
            case ast.Subscript(owner, ast.Constant(item) | ast.UnaryOp(_, ast.Constant(item))):
                names.append(item)
            case _:
                return None
        node = owner
    return [node.id, *reversed(names)]
