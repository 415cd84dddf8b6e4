"""What happened inside one frame, and when: its attempts, its branches or items, and its child's steps."""

from __future__ import annotations

from heapq import heapreplace
from typing import Literal, NamedTuple

from queuety.recording import Timeline
from queuety.records import AttemptFailed, FrameRecord, PartEnded, PartsBegan

Tone = Literal["work", "slow", "failed", "wait"]


class Span(NamedTuple):
    start: float  # In seconds from the start of the step.
    seconds: float
    tone: Tone


class Track(NamedTuple):
    """One row of the waterfall. It has no span if its work was done in an earlier frame, or not at all."""

    label: str
    spans: list[Span]
    is_timed: bool = True


def tone_of(record: FrameRecord) -> Tone:
    if record.error:
        return "failed"
    return "wait" if record.kind in ("delay", "signal") else "work"


def tracks_in(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """As many as `StepRuns.nested` counts for the frame."""
    return [*_attempts(timeline, record), *_parts(timeline, record), *_child_steps(timeline, record)]


def _attempts(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """Each attempt, with the backoff that followed it. Where no start was recorded, the backoffs are equal."""
    attempts = record.details.attempts
    if attempts is None:
        return []
    events = timeline.recording.events(record.branch, AttemptFailed, record.number, record.number)
    failures = [event for event in events if event.step == record.name][1 - attempts :]
    # An export may count attempts of which it says nothing more.
    tracks = [Track(f"attempt {number}", []) for number in range(1, attempts - len(failures))]
    clock = 0.0
    backoff_left = record.details.backoff
    for position, failure in enumerate(failures):
        ended = clock + failure.duration
        following = failures[position + 1].started if position + 1 < len(failures) else None
        backoff = backoff_left / (len(failures) - position) if following is None else max(0.0, following - ended)
        spans = [Span(ended, backoff, "wait")] if record.details.backoff else []
        tracks.append(Track(f"attempt {len(tracks) + 1}", [*spans, Span(clock, failure.duration, "failed")]))
        backoff_left = max(0.0, backoff_left - backoff)
        clock = ended + backoff
    last = Span(clock, max(0.0, record.duration - clock), tone_of(record))
    return [*tracks, Track(f"attempt {attempts}", [last])]


def _parts(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """Where no start was recorded, each part is taken to begin as soon as a place was free for it."""
    count = record.details.parts
    if count is None:
        return []
    recording = timeline.recording
    number = record.number
    plans = recording.events(record.branch, PartsBegan, number, number)
    labels = plans[-1].labels if plans else None
    tracks = [Track(labels[index] if labels else f"item {index}", []) for index in range(count)]
    free_at = [0.0] * max(1, min(plans[-1].concurrency if plans else 1, count))
    ended = recording.events(record.branch, PartEnded, number, number)
    for part in sorted(ended, key=lambda part: part.index):
        if part.step == record.name and part.index < count:
            start = free_at[0] if part.started is None else part.started
            heapreplace(free_at, start + part.duration)
            span = Span(start, part.duration, "failed" if part.error else "work")
            tracks[part.index] = Track(part.label, [*tracks[part.index].spans, span])
    return tracks


def _child_steps(timeline: Timeline, record: FrameRecord) -> list[Track]:
    """They are laid back from the end of the step. Those that do not fit ran in an earlier frame, which failed."""
    child = timeline.child(record)
    if child is None:
        return []
    tracks = []
    clock = record.duration
    for each in reversed(list(child.records(1))):
        seconds = each.duration if each.is_timed else 0.0
        clock -= seconds
        span = Span(max(0.0, clock), seconds, tone_of(each))
        tracks.append(Track(each.name, [span], is_timed=each.kind != "signal"))
    return tracks[::-1]
