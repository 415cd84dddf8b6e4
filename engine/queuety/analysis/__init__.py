"""What a recording shows: findings, each key's story, advice, what-if and comparison. No step runs here."""

from queuety.analysis.advice import Advice, ChildAdvice, Option, advise, builder_line
from queuety.analysis.alignment import Pair
from queuety.analysis.comparison import Comparison, compare
from queuety.analysis.data.explaining import explain_rows
from queuety.analysis.data.search import DataFindings
from queuety.analysis.findings import Evidence, Finding, step_findings
from queuety.analysis.flow import Flow, Link, Pass, Trace, finish, flow_of, known_flow
from queuety.analysis.lineage import Derivation, MayRead, RecordedTable, is_query, link_made, tables_made
from queuety.analysis.prediction import BrokenRead, WhatIf, what_if
from queuety.analysis.repeatability import branch_with_other_result
from queuety.analysis.replay import replay_under
from queuety.analysis.scan import Analysis, Pace, StepRuns
from queuety.analysis.stories import KeyEvent

__all__ = [
    "Advice",
    "Analysis",
    "BrokenRead",
    "ChildAdvice",
    "Comparison",
    "DataFindings",
    "Derivation",
    "Evidence",
    "Finding",
    "Flow",
    "KeyEvent",
    "Link",
    "MayRead",
    "Option",
    "Pace",
    "Pair",
    "Pass",
    "RecordedTable",
    "StepRuns",
    "Trace",
    "WhatIf",
    "advise",
    "branch_with_other_result",
    "builder_line",
    "compare",
    "explain_rows",
    "finish",
    "flow_of",
    "is_query",
    "known_flow",
    "link_made",
    "replay_under",
    "step_findings",
    "tables_made",
    "what_if",
]
