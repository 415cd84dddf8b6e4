"""Today's files against the code that made each frame."""

from __future__ import annotations

import ast
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from queuety import words
from queuety.outline import Outline, Source, Use
from queuety.recording import Recording
from queuety_tui.debugger import Debugger
from queuety_tui.debugger.execution import Notice
from queuety_tui.debugger.level import Level
from queuety_tui.reload import uses
from queuety_tui.reload.module import ARGUMENT, CHAIN, LAMBDA, Module, digest_of, fingerprint, name_of
from queuety_tui.reload.uses import StepPath
from queuety_tui.script import syntax_error, syntax_message


@dataclass
class Differences:
    """How today's files differ from one outline."""

    steps: dict[StepPath, list[str]] = field(default_factory=dict)  # With what changed, if not the handler itself.
    gone: list[str] = field(default_factory=list)  # Handlers' names.
    renamed: dict[str, str] = field(default_factory=dict)
    chain: bool = False


class Changes:
    """`read` takes in the files, and `mark` tells the debugger what follows from them. That is cheap to repeat."""

    def __init__(self, debugger: Debugger) -> None:
        self._debugger = debugger
        self._program = debugger.require_program()
        self._first: dict[str, bytes] = {}  # Each file as it was first seen,
        self._latest: dict[str, bytes | None] = {}  # as it is, with None for a missing one,
        self._sound: dict[str, bytes] = {}  # and as it last compiled.
        self._modules: dict[str, Module | None] = {}
        self._loaded: object = None
        self._uses: dict[tuple[Recording, int], Sequence[Use]] = {}
        self._differences: dict[tuple[Recording, int], Differences] = {}
        self._own_files: set[str] = set()  # The user's, as the recordings name them.
        self._in_use: set[str] = set()  # Those that the worker has loaded.
        self._notice: Notice | None = None
        self.errors: dict[str, SyntaxError] = {}
        self.files: frozenset[str] = frozenset()  # Those to watch.
        self.redefined = False  # Whether the builder's calls differ, so that the next step may be another.
        self.first_stale: tuple[int, str] | None = None  # The first frame made by other code, and its step.
        self._note_loaded()

    def read(self) -> list[str]:
        """Look at the files again, and return those whose contents have changed since the last look."""
        self._note_loaded()
        saved = []
        for file in sorted(self.files):
            source = _contents(file)
            if source != self._latest[file]:
                self._latest[file] = source
                if source is not None:
                    saved.append(file)
                    self._take(file, source)
        return saved

    def mark(self) -> None:
        self._note_loaded()
        debugger = self._debugger
        root, last = debugger.root, debugger.root.timeline[-1]
        root.timeline.index_to(root.cursor + 1)
        newest = self.differences(root.upcoming.child_outline or last.outline)
        marked = dict(newest.steps)
        stale = []
        for outline, frames in root.timeline.first_frames.items():
            for path, causes in self.differences(outline).steps.items():
                if path[0] in frames:
                    marked[path] = causes
                    stale.append((frames[path[0]], path[0]))
        if any(path[0] == last.next for path in newest.steps):
            child = root.child(root.last + 1)
            if last.error or (child and self._first_changed(child, (child.name,), newest) is not None):
                stale.append((last.number + (last.error is None), last.next or ""))
        self.redefined = newest.chain
        self.first_stale = min(stale, default=None)
        within = self._within()
        debugger.changed_steps = frozenset(
            path[len(within)] for path in marked if path[: len(within)] == within and path != within
        )
        notice = self._trouble() or self._news(marked, newest)
        if notice != self._notice:
            debugger.standing_notice = self._notice = notice

    def go_to_stale(self) -> int:
        """Enter the sub-workflows that hold the first step made by other code, and return its frame's number."""
        assert self.first_stale
        debugger, (number, _) = self._debugger, self.first_stale
        root = debugger.root
        outline = root.timeline[number].outline if number <= root.last else root.upcoming.child_outline
        found = self.differences(outline or root.timeline[-1].outline)
        del debugger.levels[1:]
        while child := debugger.level.child(number):
            inner = self._first_changed(child, (*self._within(), child.name), found)
            if inner is None:
                break
            debugger.levels.append(child)
            number = inner
        return number

    def _first_changed(self, child: Level, within: StepPath, found: Differences) -> int | None:
        names = {path[len(within)] for path in found.steps if path[: len(within)] == within and path != within}
        for entry in child.timeline.entries(1):
            if entry.name in names:
                return entry.number
        inner = child.child(child.last + 1)
        begun = inner and self._first_changed(inner, (*within, inner.name), found) is not None
        return child.last + 1 if begun else None

    def causes(self, number: int, step: str) -> list[str] | None:
        """What has changed for a step of the level on show since that frame. None means nothing."""
        debugger = self._debugger
        number = debugger.levels[1].within if self._within() else number
        outline = debugger.root.timeline[min(number, debugger.root.last)].outline
        return self.differences(outline).steps.get((*self._within(), step))

    def today(self, source: Source) -> Source | None:
        """A handler as it stands in its file now, or None if it is not there."""
        file = self._file_for(source.file) if source.file in self._own_files else None
        if file is None:  # In an installed package, say.
            return source
        if self._sound[file] == self._first[file] and _stands(source, self._sound[file]):
            return source._replace(file=file)
        module = self._module(file)
        nodes = module.find(source) or module.code(name_of(source)) if module else []
        if not (module and nodes):
            return None
        node = min(nodes, key=lambda node: abs(node.lineno - source.line))
        line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        if isinstance(node, ast.Lambda):
            text = ast.get_source_segment("\n".join(module.lines), node)
            return Source(file, line, source.name, f"{text}\n")
        return Source(file, line, source.name, "\n".join([*module.lines[line - 1 : node.end_lineno], ""]))

    def differences(self, document: int) -> Differences:
        key = (self._debugger.recording, document)
        if key not in self._differences:
            outline = key[0].outline(document)
            if key not in self._uses:
                self._uses[key] = uses.comparable(outline.uses) or self._supposed_uses(outline)
                self._own_files.update(use.file for use in self._uses[key])
            self._differences[key] = self._compare(outline, self._uses[key])
        return self._differences[key]

    def _supposed_uses(self, outline: Outline) -> list[Use]:
        """For a run with no digests of ours. Its handlers are known, and the rest is taken as it was first seen."""
        traced = uses.comparable(uses.trace(outline, self._program.launch.file, self._first))
        return [use._replace(digest="") if use.name == uses.WHOLE_FILE else use for use in traced]

    def _compare(self, outline: Outline, used: Sequence[Use]) -> Differences:
        found = Differences()
        files = {use.file: self._file_for(use.file) for use in used if use.name == uses.WHOLE_FILE}
        for use in used:
            if (
                use.name == uses.WHOLE_FILE
                and (file := files[use.file])
                and fingerprint(self._sound[file]) == use.digest
            ):
                files[use.file] = None
        if not any(files.values()):
            return found
        handlers = {path: {(each.file, name_of(each)) for each in its} for path, its in outline.walk()}
        known = {use.name for use in used}
        for use in used:
            file = files.get(use.file)
            module = self._module(file) if file and use.name != uses.WHOLE_FILE else None
            if module is None or use.digest in module.digests(use.name):
                continue
            found.chain |= use.name == CHAIN
            for path in map(tuple, use.steps):
                is_own = (use.file, use.name) in handlers.get(path, ())
                if is_own and use.name not in module.pieces and not use.name.endswith(LAMBDA):
                    if twin := found.renamed.get(use.name) or _twin(module, use.digest, known):
                        found.renamed[use.name] = twin
                        continue
                    found.gone += [use.name] * (use.name not in found.gone)
                causes = found.steps.setdefault(path, [])
                if not is_own and use.name != ARGUMENT:
                    causes.append(f"{use.name.rpartition('<locals>.')[2]} in {os.path.basename(use.file)}")
        return found

    def _trouble(self) -> Notice | None:
        for file, error in self.errors.items():
            error.filename = os.path.basename(file)
            said = syntax_message(Path(file), error)
            return Notice(f"{said}\nNothing runs until that is fixed. E opens the line.", "error")
        if missing := [file for file, source in self._latest.items() if source is None and file in self._in_use]:
            return Notice(f"{missing[0]} is missing or cannot be read. Save it again to go on.", "warning")
        return None

    def _news(self, marked: dict[StepPath, list[str]], newest: Differences) -> Notice | None:
        said = []
        if changed := {path[-1]: causes for path, causes in marked.items() if path[-1] not in newest.gone}:
            causes = dict.fromkeys(cause for each in changed.values() for cause in each)
            said.append(f"{words.listing(changed, 3)} changed{f' ({words.listing(causes, 2)})' if causes else ''}.")
        if newest.gone:
            said.append(f"{words.listing(newest.gone, 3)} {'are' if newest.gone[1:] else 'is'} gone or renamed.")
        said += [f"{old} is now {new}." for old, new in list(newest.renamed.items())[:3]]
        if newest.gone or newest.renamed or (newest.chain and not changed):
            said += ["The workflow's definition changed."] * (not said)
            said.append("Its steps are matched by name at the next step.")
        if self.first_stale:
            number, name = self.first_stale
            frame = f" (#{number})" if number <= self._debugger.root.last else ""
            inside = "there, in " * any(path[0] == name and path[1:] for path in marked)
            said.append(f"R re-runs from {inside}{name}{frame}, on a new branch.")
        elif changed:
            said.append("The next step uses the new code.")
        return Notice(" ".join(said), "warning") if said else None

    def _within(self) -> StepPath:
        return tuple(level.name for level in self._debugger.levels[1:])

    def _note_loaded(self) -> None:
        """A step may import more, and a new worker other files."""
        if (loaded := self._program.worker.sources) is not self._loaded:
            self._loaded = loaded
            self._in_use = set(map(os.path.abspath, loaded))
            for file, source in loaded.items():
                self._add(os.path.abspath(file), source)

    def _add(self, file: str, source: bytes) -> None:
        if file not in self.files:
            self._first[file] = self._latest[file] = self._sound[file] = source
            self.files |= {file}
            self._differences.clear()

    def _file_for(self, recorded: str) -> str | None:
        """Today's file for a recorded one. The project may have moved, and a module may not be imported yet."""
        if recorded in self.files:
            return recorded
        beside = Path(recorded).is_relative_to(self._program.launch.file.resolve().parent)
        if beside and recorded.endswith(".py") and (source := _contents(recorded)) is not None:
            self._add(recorded, source)
            return recorded
        alike = [file for file in self.files if os.path.basename(file) == os.path.basename(recorded)]
        return alike[0] if len(alike) == 1 else None

    def _take(self, file: str, source: bytes) -> None:
        self.errors.pop(file, None)
        if error := syntax_error(file, source):
            self.errors[file] = error
            return
        self._sound[file] = source
        self._modules.pop(file, None)
        self._differences.clear()

    def _module(self, file: str) -> Module | None:
        if file not in self._modules:
            self._modules[file] = None
            with suppress(SyntaxError):
                self._modules[file] = Module(file, self._sound[file])
        return self._modules[file]


def _contents(file: str) -> bytes | None:
    try:
        return Path(file).read_bytes() if os.path.isfile(file) else None
    except OSError:
        return None


def _stands(source: Source, contents: bytes) -> bool:
    """Whether a handler's text is still on its line."""
    rest = contents.split(b"\n", max(0, source.line - 1))[-1]
    return 0 <= rest.find(source.text.rstrip("\n").encode()) <= len(rest.partition(b"\n")[0])


def _twin(module: Module, digest: str, known: set[str]) -> str | None:
    """A new function with the same code under another name."""
    functions = ((name, node) for name in module.pieces.keys() - known for node in module.code(name))
    return next((name for name, node in functions if isinstance(node, ast.stmt) and digest_of([node]) == digest), None)
