"""What a recording shows: findings, each key's story, advice, what-if and comparison. No step runs here."""

from queuety.analysis.advice import Advice, Option, advise, builder_line
from queuety.analysis.findings import Finding, Severity
from queuety.analysis.prediction import BrokenRead, WhatIf, what_if
from queuety.analysis.scan import Analysis
from queuety.analysis.stories import Event

__all__ = [
    "Advice",
    "Analysis",
    "BrokenRead",
    "Event",
    "Finding",
    "Option",
    "Severity",
    "WhatIf",
    "advise",
    "builder_line",
    "what_if",
]
