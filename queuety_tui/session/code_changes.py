"""Today's files against the code that made each frame."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from queuety import words
from queuety.recording import Recording, Timeline
from queuety.records import Source, StepPath, Use, WorkflowSpec
from queuety.runtime import (
    ARGUMENT,
    CHAIN,
    LAMBDA,
    WHOLE_FILE,
    CodeIndex,
    Module,
    changed_inputs,
    changed_payload_files,
    comparable_uses,
    digest_of,
    fingerprint,
    name_of,
    shown_name,
    trace_uses,
)
from queuety_tui.common.phrases import Action, Phrase
from queuety_tui.launch.script import syntax_error, syntax_message
from queuety_tui.session.navigation import Navigation
from queuety_tui.session.notices import Notice
from queuety_tui.session.program import Program
from queuety_tui.session.stack_level import StackLevel


@dataclass
class Differences:
    """How today's files differ from one spec."""

    steps: dict[StepPath, list[str]] = field(default_factory=dict)  # With what changed, if not the handler itself.
    gone: list[str] = field(default_factory=list)  # Handlers' names.
    renamed: dict[str, str] = field(default_factory=dict)
    chain: bool = False


class Changes:
    """`read` takes in the files, and `mark` works out what follows from them, which is cheap to repeat."""

    def __init__(self, navigation: Navigation, program: Program) -> None:
        self._navigation = navigation
        self._program = program
        self._first: dict[str, bytes] = {}  # Each file as it was first seen.
        self._latest: dict[str, bytes | None] = {}  # Each file as it is now, or None if it is missing.
        self._last_valid: dict[str, bytes] = {}  # Each file as it was when it last compiled.
        self._modules: dict[str, Module | None] = {}
        self._loaded: object = None
        self._unoffered = False  # Whether there is a save that the worker has yet to hear of.
        self._uses: dict[tuple[Recording, int], Sequence[Use]] = {}
        self._differences: dict[tuple[Recording, int], Differences] = {}
        self._own_files: set[str] = set()  # The user's, as the recordings name them.
        self._in_use: set[str] = set()  # Those that the worker has loaded.
        self.notice: Notice | None = None  # It stands until its cause is gone.
        self.changed_steps: frozenset[str] = frozenset()
        self.errors: dict[str, SyntaxError] = {}
        self.files: frozenset[str] = frozenset()  # Those of code.
        self.redefined = False  # Whether the builder's calls differ, so that the next step may be another.
        self.first_stale: tuple[int, str] | None = None  # The first frame made by other code, and its step.
        self.inputs: dict[int, str] = {}  # The frames whose data files have changed since, each with the reason.
        self._payload_files: list[str] = []  # Those that the payload was read from, and that have changed since.
        self._inputs_of: Timeline | None = None
        self._note_loaded()

    @property
    def watched(self) -> frozenset[str]:
        """The files of code, and the data files that the branch on show has read."""
        timeline = self._navigation.root.timeline
        paths = [*(timeline[0].details.files_read or ()), *(path for path, _ in timeline.first_reads)]
        return self.files.union(path.rstrip(os.sep) for path in paths if os.path.isabs(path))

    def read(self) -> list[str]:
        """Look at the files again, and return those whose contents have changed since the last look."""
        self._note_loaded()
        self._inputs_of = None
        saved = []
        for file in sorted(self.files):
            source = _contents(file)
            if source != self._latest[file]:
                self._latest[file] = source
                if source is not None:
                    saved.append(file)
                    self._take(file, source)
                    self._unoffered = True
        return saved

    def mark(self) -> None:
        self._note_loaded()
        root = self._navigation.root
        if not root.is_ahead:
            root.index_to_cursor()
        if self._unoffered and self._program.is_idle:
            self._unoffered = False
            self._program.take_in_saves()
        news = self._mark_steps()
        self.notice = self._trouble() or news

    def is_marked(self, number: int, step: str) -> bool:
        """Whether a step of the level on show has changed since that frame. One past the last, it has yet to run."""
        return step in self.changed_steps and self.causes(number, step) is not None

    def _mark_steps(self) -> Notice | None:
        root = self._navigation.root
        last = root.timeline[-1]
        if self._inputs_of is not root.timeline:
            self._inputs_of = root.timeline
            self.inputs = changed_inputs(root.timeline)
            self._payload_files = changed_payload_files(root.timeline[0], root.timeline.recording)
        newest = self.differences(root.upcoming.child_spec or last.spec)
        marked = dict(newest.steps)
        stale = []
        for spec, frames in root.timeline.first_frames.items():
            for path, causes in self.differences(spec).steps.items():
                if path[0] in frames:
                    marked[path] = causes
                    stale.append((frames[path[0]], path[0]))
        for number, reason in self.inputs.items():
            name = root.timeline[number].name
            marked[name,] = [*marked.get((name,), ()), reason.removesuffix(" changed")]
            stale.append((number, name))
        if any(path[0] == last.next for path in newest.steps):
            child = root.child(root.last + 1)
            if last.error or (child and self._first_changed(child, (child.name,), newest) is not None):
                number = last.number if last.error else last.number + 1
                stale.append((number, last.next or ""))
        self.redefined = newest.chain
        self.first_stale = min(stale, default=None)
        within = self._within()
        self.changed_steps = _steps_within(within, marked)
        return self._news(marked, newest)

    def go_to_stale(self) -> int:
        """Enter the sub-workflows that hold the first step made by other code, and return its frame's number."""
        assert self.first_stale
        navigation = self._navigation
        number, _ = self.first_stale
        root = navigation.root
        spec = root.timeline[number].spec if number <= root.last else root.upcoming.child_spec
        found = self.differences(spec or root.timeline[-1].spec)
        navigation.leave_all()
        while child := navigation.level.child(number):
            inner = self._first_changed(child, (*self._within(), child.name), found)
            if inner is None:
                break
            navigation.enter(child)
            number = inner
        return number

    def _first_changed(self, child: StackLevel, within: StepPath, found: Differences) -> int | None:
        names = _steps_within(within, found.steps)
        for record in child.timeline.records(1):
            if record.name in names:
                return record.number
        inner = child.child(child.last + 1)
        begun = inner and self._first_changed(inner, (*within, inner.name), found) is not None
        return child.last + 1 if begun else None

    def causes(self, number: int, step: str) -> list[str] | None:
        """What has changed for a step of the level on show since that frame. None means nothing."""
        navigation = self._navigation
        number = navigation.levels[1].within if self._within() else number
        spec = navigation.root.timeline[min(number, navigation.root.last)].spec
        found = self.differences(spec).steps
        path = (*self._within(), step)
        causes = found.get(path, [] if any(each[: len(path)] == path for each in found) else None)
        if number in self.inputs and not self._within():
            return [*(causes or ()), self.inputs[number].removesuffix(" changed")]
        return causes

    def today(self, source: Source) -> Source | None:
        """A handler as it stands in its file now, or None if it is not there."""
        file = self._file_for(source.file) if source.file in self._own_files else None
        if file is None:  # In an installed package, say.
            return source
        if self._last_valid[file] == self._first[file] and _stands(source, self._last_valid[file]):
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

    def edits_since(self, source: Source) -> list[str]:
        """A script's recorded source is shown with these lines of a diff. A handler is shown as it is today."""
        return []

    def differences(self, spec_id: int) -> Differences:
        recording = self._navigation.recording
        key = (recording, spec_id)
        if key not in self._differences:
            spec = recording.spec(spec_id)
            if key not in self._uses:
                self._uses[key] = comparable_uses(spec.uses) or self._supposed_uses(spec)
                self._own_files.update(use.file for use in self._uses[key])
            self._differences[key] = self._compare(spec, self._uses[key])
        return self._differences[key]

    def _supposed_uses(self, spec: WorkflowSpec) -> list[Use]:
        """For a run with no digests of ours. Its handlers are known, and the rest is taken as it was first seen."""
        traced = comparable_uses(trace_uses(spec, CodeIndex(self._program.launch.file, self._first)))
        return [use._replace(digest="") if use.name == WHOLE_FILE else use for use in traced]

    def _compare(self, spec: WorkflowSpec, used: Sequence[Use]) -> Differences:
        found = Differences()
        files = {use.file: self._file_for(use.file) for use in used if use.name == WHOLE_FILE}
        for use in used:
            if (
                use.name == WHOLE_FILE
                and (file := files[use.file])
                and fingerprint(self._last_valid[file]) == use.digest
            ):
                files[use.file] = None
        if not any(files.values()):
            return found
        handlers = {path: {(each.file, name_of(each)) for each in its} for path, its in spec.walk()}
        known = {use.name for use in used}
        for use in used:
            file = files.get(use.file)
            module = self._module(file) if file and use.name != WHOLE_FILE else None
            if module is None or use.digest in module.digests(use.name):
                continue
            found.chain |= use.name == CHAIN
            for path in map(tuple, use.steps):
                is_own = (use.file, use.name) in handlers.get(path, ())
                if is_own and use.name not in module.pieces and not use.name.endswith(LAMBDA):
                    if twin := found.renamed.get(use.name) or _twin(module, use.digest, known):
                        found.renamed[use.name] = twin
                        continue
                    if use.name not in found.gone:
                        found.gone.append(use.name)
                causes = found.steps.setdefault(path, [])
                if not is_own and use.name != ARGUMENT:
                    causes.append(f"{shown_name(use.name)} in {os.path.basename(use.file)}")
        return found

    def _trouble(self) -> Notice | None:
        if self.errors:
            file, error = next(iter(self.errors.items()))
            error.filename = os.path.basename(file)
            said = syntax_message(Path(file), error)
            return Notice(
                Phrase("{}\nNothing runs until that is fixed. {} opens the line.", said, Action.EDITOR), "error"
            )
        if missing := [file for file, source in self._latest.items() if source is None and file in self._in_use]:
            return Notice(Phrase("{} is missing or cannot be read. Save it again to go on.", missing[0]), "warning")
        return None

    def _news(self, marked: dict[StepPath, list[str]], newest: Differences) -> Notice | None:
        said: list[str | Phrase] = []
        refusal = self._program.last_swap.refusal
        if changed := {path[-1]: causes for path, causes in marked.items() if path[-1] not in newest.gone}:
            causes = dict.fromkeys(cause for each in changed.values() for cause in each)
            why = f" ({words.listing(causes, 2)})" if causes else ""
            said.append(f"{words.listing(changed, 3)} changed{why}.")
        if newest.gone:
            said.append(f"{words.listing(newest.gone, 3)} {'are' if len(newest.gone) > 1 else 'is'} gone or renamed.")
        said += [f"{old} is now {new}." for old, new in list(newest.renamed.items())[:3]]
        if newest.gone or newest.renamed or (newest.chain and not changed):
            if not said:
                said.append("The workflow's definition changed.")
            said.append("Finished steps that still have their names are kept.")
        if self.first_stale:
            number, name = self.first_stale
            frame = f" (#{number})" if number <= self._navigation.root.last else ""
            inside = "there, in " if any(path[0] == name and len(path) > 1 for path in marked) else ""
            said.append(Phrase("{} re-runs from {}{}{}, on a new branch.", Action.RERUN_CHANGED, inside, name, frame))
        elif changed and not refusal:
            said.append("The next step uses the new code.")
        if self._payload_files:
            advice = "The payload was read from {}, which has changed. To use it, choose {} and run from the start."
            said.append(Phrase(advice, words.listing(self._payload_files, 3), Action.RESTART))
        if refusal:
            said.append(Phrase("{} That needs a restart: choose {}.", refusal, Action.RESTART))
        return Notice(Phrase.join(said), "warning") if said else None

    def _within(self) -> StepPath:
        return tuple(level.name for level in self._navigation.levels[1:])

    def _note_loaded(self) -> None:
        """A step may import more, and a new worker other files."""
        if (loaded := self._program.worker.sources) is not self._loaded:
            self._loaded = loaded
            self._in_use = set(map(os.path.abspath, loaded))
            for file, source in loaded.items():
                self._add(os.path.abspath(file), source)

    def _add(self, file: str, source: bytes) -> None:
        if file not in self.files:
            self._first[file] = self._latest[file] = self._last_valid[file] = source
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
        self._last_valid[file] = source
        self._modules.pop(file, None)
        self._differences.clear()

    def _module(self, file: str) -> Module | None:
        if file not in self._modules:
            self._modules[file] = None
            with suppress(SyntaxError):
                self._modules[file] = Module(file, self._last_valid[file])
        return self._modules[file]


def _steps_within(within: StepPath, paths: Iterable[StepPath]) -> frozenset[str]:
    """The names of the steps of the workflow at `within` that these paths lead to, or through."""
    return frozenset(path[len(within)] for path in paths if path[: len(within)] == within and path != within)


def _contents(file: str) -> bytes | None:
    try:
        return Path(file).read_bytes() if os.path.isfile(file) else None
    except OSError:
        return None


def _stands(source: Source, contents: bytes) -> bool:
    """Whether a handler's text is still on its line."""
    rest = contents.split(b"\n", max(0, source.line - 1))[-1]
    first_line = rest.partition(b"\n")[0]
    start = rest.find(source.text.rstrip("\n").encode())
    return 0 <= start <= len(first_line)


def _twin(module: Module, digest: str, known: set[str]) -> str | None:
    """A new function with the same code under another name."""
    functions = ((name, node) for name in module.pieces.keys() - known for node in module.code(name))
    return next((name for name, node in functions if isinstance(node, ast.stmt) and digest_of([node]) == digest), None)
