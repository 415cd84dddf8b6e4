"""A copy of a recording that is fit for a bug report: no secret, no dropped value, and nothing to restore.

The copy is written afresh, record by record. No row or page of the original is carried over.
"""

from queuety.sharing.masking import Tally
from queuety.sharing.records import write_copy

__all__ = ["Tally", "write_copy"]
