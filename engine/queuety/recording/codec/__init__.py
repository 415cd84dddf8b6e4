"""The stored form of every record. This package is the format: nothing else knows how a row is spelled.

The classes here fix the order and the names in the file, so those in `queuety.records` can change freely.
Reading checks every type, and raises `ValueError` for a row that does not fit.
"""

from queuety.recording.codec.documents import (
    decode_branch,
    decode_pruning,
    decode_spec,
    encode_branch,
    encode_pruning,
    encode_spec,
)
from queuety.recording.codec.events import EVENT_KINDS, E, decode_event, encode_event
from queuety.recording.codec.frames import FrameTexts, decode_frame, decode_texts, encode_frame

__all__ = [
    "EVENT_KINDS",
    "E",
    "FrameTexts",
    "decode_branch",
    "decode_event",
    "decode_frame",
    "decode_pruning",
    "decode_spec",
    "decode_texts",
    "encode_branch",
    "encode_event",
    "encode_frame",
    "encode_pruning",
    "encode_spec",
]
