"""Recordings: the one source of truth. Producers append to a `Recording`; readers use a `Timeline`."""

from queuety.recording.database import NotARecording
from queuety.recording.lock import Lock
from queuety.recording.store import Recording
from queuety.recording.timeline import Snapshot, Timeline

__all__ = ["Lock", "NotARecording", "Recording", "Snapshot", "Timeline"]
