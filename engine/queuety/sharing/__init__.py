"""A copy of a recording that is fit for a bug report: no secret, no dropped value, and nothing to restore.

The copy is written afresh, record by record. No row or page of the original is carried over.
"""

from queuety.sharing.records import write_copy
from queuety.sharing.tally import Tally

__all__ = ["Tally", "write_copy"]
