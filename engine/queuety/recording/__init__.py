"""Recordings: the one source of truth. Producers append to a `Recording`; readers use a `Timeline`."""

from queuety.recording.blobs import GONE, Blobs
from queuety.recording.database import NotARecording
from queuety.recording.forks import branch_off, enclose, fork
from queuety.recording.head import Head, added_and_changed
from queuety.recording.lifetimes import Birth, Life, Lifetimes
from queuety.recording.lock import Lock
from queuety.recording.origin import Origin
from queuety.recording.seals import make_user_key, state_folder, user_key
from queuety.recording.secret_search import SecretSearch
from queuety.recording.store import Recording
from queuety.recording.texts import shared_ends
from queuety.recording.timeline import Snapshot, Timeline, decode_state, reserved_keys

__all__ = [
    "GONE",
    "Birth",
    "Blobs",
    "Head",
    "Life",
    "Lifetimes",
    "Lock",
    "NotARecording",
    "Origin",
    "Recording",
    "SecretSearch",
    "Snapshot",
    "Timeline",
    "added_and_changed",
    "branch_off",
    "decode_state",
    "enclose",
    "fork",
    "make_user_key",
    "reserved_keys",
    "shared_ends",
    "state_folder",
    "user_key",
]
