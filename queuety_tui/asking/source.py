"""The recording's side of a question: the stored values that it needs, and the view of its result."""

from __future__ import annotations

from typing import Any

import orjson

from queuety import QueuetyError, values, words
from queuety.analysis import is_query
from queuety.pruning import explain_prune
from queuety.recording import Snapshot
from queuety.secrets import Secrecy, secrecy_of
from queuety.values import Form, Purpose, Value
from queuety_tui.asking.expression import Expression
from queuety_tui.asking.messages import Goal, Keys, Missing, Parcel, Part, Question, Reply, Want
from queuety_tui.common.masking import Masking


class Source:
    """One frame's state and the one before, as stored. Nothing is built here, and nothing is noted as read.

    Make it on the thread that owns the timeline. Any thread may then use it.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        number = snapshot.record.number
        self._before = snapshot.timeline.at(number - 1) if number else None
        self._blobs = snapshot.timeline.recording.values

    def question(self, expression: Expression, goal: Goal, *, restores: bool) -> Question:
        known = [name for name in expression.names if name in self.snapshot.timeline.rank and name != "state"]
        named = {name: self._entry(self.snapshot, name, restores) for name in known}
        return Question(expression.text, goal, restores, named)

    def supply(self, want: Want, *, restores: bool) -> Parcel | Missing | Keys:
        snapshot = self._before if want.is_before else self.snapshot
        if want.key is None:
            return Keys(snapshot.keys() if snapshot else [])
        if snapshot is None:
            return Missing(f"Nothing comes before #0, so there is no {want.key!r} in before.", is_known=True)
        return self._entry(snapshot, want.key, restores)

    def inputs(self, expression: Expression) -> list[Value | None] | None:
        """The stored values that its result depends on. None means that it may look at any."""
        if not expression.names.isdisjoint(("state", "before")):
            return None
        live_keys = map(self.snapshot.live_key, sorted(expression.names))
        return [live_key.value if live_key else None for live_key in live_keys]

    def caveat(self, expression: Expression) -> str:
        """Return a warning if the expression names a lazy table, since that reads its sources again."""
        held = ((name, self.snapshot.live_key(name)) for name in sorted(expression.names))
        names = [name for name, live_key in held if live_key and is_query(self._blobs, live_key.value)]
        return (
            f"The rows of {words.listing(names)} were not recorded. Any that are shown are as of now." if names else ""
        )

    def view(self, expression: Expression, reply: Reply, masking: Masking) -> Any:
        """A reply's result as an inert view, with secrets masked."""
        secrecy = Secrecy.NONE
        for name in expression.path or ():
            secrecy = secrecy_of(name, secrecy)
        view = self._decode(reply.result) if reply.result else None
        return masking.result(view, secrecy)

    def _decode(self, result: Parcel) -> Any:
        def read_chunk(digest: str) -> bytes:
            """A result that holds recorded views goes on using the recording's chunks."""
            return result.chunks[digest] if digest in result.chunks else self._blobs.chunk(digest)

        try:
            [part] = result.parts
            if part.form is Form.JSON:
                return orjson.loads(part.text)
            return values.decode(part.text, Purpose.VIEW, read_chunk)
        except Exception as error:
            raise QueuetyError(f"The result cannot be shown ({error!r}). Ask for its repr().") from None

    def _entry(self, snapshot: Snapshot, key: str, restores: bool) -> Parcel | Missing:
        if live_key := snapshot.live_key(key):
            return self._parcel(live_key.value, restores)
        return Missing(_where(snapshot, key), is_known=key in snapshot.timeline.rank)

    def _parcel(self, value: Value, restores: bool) -> Parcel:
        blobs = self._blobs
        is_list = value.form is Form.APPENDED
        if is_list:
            parts = [Part(item.text, item.form) for item in blobs.items(value)]
        else:
            parts = [Part(blobs.text(value), value.form)]
        chunks: dict[str, bytes] = {}
        for part in parts:
            digests = () if part.form is Form.JSON else blobs.chunk_sizes(part.text)
            chunks |= {digest: blobs.chunk(digest) for digest in digests if digest not in chunks}
            if restores and part.form is Form.OBJECTS:
                blobs.seals.check(part.text, [chunks[digest] for digest in digests])
        return Parcel(parts, chunks, is_list)


def _where(snapshot: Snapshot, key: str) -> str:
    """Why a state lacks a key, and where to find it."""
    number = snapshot.record.number
    lifetimes = snapshot.timeline.lifetimes
    if pruned := snapshot.pruned_key(key):
        if pruned.inside:
            return explain_prune(key, pruned, snapshot.record.counted, snapshot.spec, snapshot.record.next)
        written = pruned.live_key
        said = f"{key!r} was written by {written.step} (#{written.frame}) and pruned after {pruned.step}"
        last = f" Step #{pruned.frame - 1} is the last that has it." if pruned.frame > written.frame else ""
        return f"{said} (#{pruned.frame}).{last}"
    if deleted := lifetimes.last_life(key, number):
        return f"{key!r} was deleted at #{deleted.stop}."
    if key in lifetimes.by_key:
        return f"{key!r} is not written until #{lifetimes.by_key[key][0].start}."
    keys = snapshot.keys()
    return f"Step #{number} has no key {key!r}." + (f" Its keys are {words.listing(keys)}." if keys else "")
