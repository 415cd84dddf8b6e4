"""Runs exported from Queuety, the PHP engine, as ordinary recordings.

`document` checks the JSON and hides how its versions differ, `history` groups its events into
executed steps, and `reader` records those as frames. `ledger` is Queuety's own pruning rule.
"""

from queuety.exports.ledger import pruned_by_frame
from queuety.exports.reader import read_export

__all__ = ["pruned_by_frame", "read_export"]
