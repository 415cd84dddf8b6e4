"""What the debugger is compared with: a bare Textual app or, given a number of rows, Textual's own `Tree`."""

import sys

from textual.app import App, ComposeResult
from textual.widgets import Static


class Bare(App[None]):
    def compose(self) -> ComposeResult:
        yield Static("bare app")


class Rebuilt(App[None]):
    """`s` builds the tree again, as an app that used it would at every step."""

    steps = 0

    def compose(self) -> ComposeResult:
        from textual.widgets import Tree

        self.rows = Tree[None]("no rows")
        yield self.rows

    def key_s(self) -> None:
        self.steps += 1
        self.rows.reset(f"step {self.steps}")
        for row in range(int(sys.argv[1])):
            self.rows.root.add_leaf(str(row))
        self.rows.root.expand()


if __name__ == "__main__":
    (Rebuilt if sys.argv[1:] else Bare)().run()
