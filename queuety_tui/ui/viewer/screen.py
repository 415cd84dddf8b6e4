"""What the viewers share: following the debugger's frames, searching, copying and saving."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType

from queuety import QueuetyError
from queuety.comparing import ABSENT, Count
from queuety.values import Name
from queuety_tui.common.members import Removed
from queuety_tui.common.phrases import Phrase
from queuety_tui.common.positions import Occurrence
from queuety_tui.common.text import printable
from queuety_tui.ui.dialogs.dialog import Answer, Prompt
from queuety_tui.ui.dialogs.full import FullScreen
from queuety_tui.ui.viewer.subject import Source, Subject
from queuety_tui.ui.widgets.background import Background
from queuety_tui.ui.widgets.colours import marked_counts
from queuety_tui.ui.widgets.line import SECRETS_ARE_MASKED, Hint, masking_of, may_be_masked

_FOLLOW_SECONDS = 0.05


class Viewer(FullScreen[None]):
    """With a source, it can step through the run."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "step('s')", "Step forward"),
        Binding("S", "step('S')", "Step back"),
        Binding("slash", "find", "Find some text", key_display="/"),
        Binding("n", "match(1)", "The next match"),
        Binding("N", "match(-1)", "The previous match"),
        Binding("right_square_bracket", "change(1)", "The next change", key_display="]"),
        Binding("left_square_bracket", "change(-1)", "The previous change", key_display="["),
        Binding("asterisk", "step('*')", "Show the secrets, or mask them again", key_display="*"),
        Binding("e", "edit", "Edit this value, on a new branch"),
    ]

    def __init__(self, title: str, shown: Subject, source: Source | None) -> None:
        super().__init__(title, [])
        self.shown = shown
        self.source = source
        self.sought = ""
        self._caveat = Phrase()  # It is on show whenever there is no other message.
        self.counts: Sequence[Count] = ()
        self._tasks: list[Background] = []
        self._frame_tasks: list[Background] = []
        self._moment = source.moment if source else None
        self._is_stepping = False

    @property
    def busy(self) -> bool:
        return super().busy or self._is_stepping or any(task.progress for task in self._tasks)

    def load(self) -> None:
        """Show `shown`, which is new."""
        raise NotImplementedError

    def search(self) -> None:
        """Find `sought`, which is new, and go to its first match."""
        raise NotImplementedError

    def current_match(self) -> Occurrence | None:
        """The match at which an edit begins."""
        return None

    def background(self, *, outlives_frame: bool = False) -> Background:
        """A place for one kind of long work, whose progress the header shows."""
        task = Background(self, self._header.refresh, lambda error: self.say(error, "error"))
        self._tasks.append(task)
        if not outlives_frame:
            self._frame_tasks.append(task)
        return task

    def subject(self) -> tuple[Text, Text]:
        note = f" · {self.shown.note}" if self.shown.note else ""
        left = Text.assemble((printable(self.shown.title)[:60], "title"), (printable(note), "dim"))
        if doing := next((task.progress for task in self._tasks if task.progress), ""):
            return left, Text(f"{doing}…", "running")
        counts = marked_counts(self.counts)
        return left, counts if counts.cell_len < self.size.width * 0.6 else marked_counts(self.counts, brief=True)

    def say(self, message: str | Phrase | BaseException = "", style: str = "warning") -> None:
        if message:
            super().say(message, style)
        else:
            super().say(self._caveat)

    def set_caveat(self, caveat: Phrase) -> None:
        """Another message stays, unless there is a new caveat."""
        is_replaced = self._said == self._caveat or (caveat and caveat != self._caveat)
        self._caveat = caveat
        if is_replaced:
            self.say()

    def step_hints(self) -> list[Hint]:
        return [Hint("s", "Step"), Hint("S", "Back")] if self.source else []

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "edit":
            return self.source is not None and self.source.can_edit
        return self.source is not None or action != "step"

    def on_mount(self) -> None:
        if self.source:
            self.source.opened()

    def finish(self, result: None) -> None:
        if self.source and self.is_current:
            self.source.closed()
        super().finish(result)

    def on_unmount(self) -> None:
        for task in self._frame_tasks:
            task.stop()

    def action_step(self, key: str) -> None:
        assert self.source
        self.source.command(key)
        if not self._is_stepping:
            self._follow()

    def action_edit(self) -> None:
        self.edit((), self.current_match())

    def edit(self, inside: tuple[Name | Removed, ...], at: Occurrence | None = None) -> None:
        """Close this, and open the editor on a path inside the subject."""
        assert self.source
        self.finish(None)
        self.app.call_later(self.source.edit, inside, at)

    def action_find(self) -> None:
        def read(text: str) -> Answer[str]:
            return Answer(text)

        def answered(answer: Answer[str] | None) -> None:
            if answer:
                self.sought = answer.value
                self.say()
                self.search()

        self.app.push_screen(
            Prompt("Find", "Case is ignored. With no text, the marks go.", read, "Find", self.sought), answered
        )

    def say_match(self, position: int, count: int, *, has_masks: bool) -> None:
        if count:
            self.say(Phrase("Matching row {:,} of {:,}. `n` and `N` go to the others.", position + 1, count), "dim")
        elif self.sought and may_be_masked(self.sought, masking_of(self), has_masks=has_masks):
            self.say(Phrase("Nothing that shows here has that text. {}", SECRETS_ARE_MASKED))
        elif self.sought:
            self.say(Phrase("Nothing here has {!r}. `/` finds something else.", self.sought))
        else:
            self.say(Phrase("There is nothing to find yet. `/` asks what."))

    def _follow(self) -> None:
        """A step at the live end takes its time."""
        source = self.source
        assert source
        if source.moment != self._moment:
            self._moment = source.moment
            for task in self._frame_tasks:
                task.stop()
            self.counts = ()
            try:
                self.shown = source.subject()
                self.load()
            except QueuetyError as error:  # The recording is damaged here.
                self.shown = Subject.of(self.shown.title, ABSENT, note=str(error))
                self.load()
        self._is_stepping = source.busy
        if notice := source.notice:
            self.say(notice.phrase, notice.tone)
        else:
            self.say("The step is running." if source.is_running else "", "running")
        if self._is_stepping:
            self.set_timer(_FOLLOW_SECONDS, self._follow)
