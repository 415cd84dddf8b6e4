"""What counts as a secret, and how it is masked.

`rules` judges a name or a string, and `finding` says which name stands beside which value. The secrets that are found
are gathered in a `Secrets`, which masks them wherever else they turn up. `views` does both for a whole value.
"""

from queuety.secrets.masking import (
    LONGEST_SECRET,
    Pieces,
    Secrets,
    environment_secrets,
    labelled_secrets,
    printed_secrets,
)
from queuety.secrets.rules import Secrecy, credential_spans, may_name_secret, secrecy_of
from queuety.secrets.views import ViewMasker, ViewSearch, has_mask, mask_view
from queuety.values.families.stand_ins import MASK

__all__ = [
    "LONGEST_SECRET",
    "MASK",
    "Pieces",
    "Secrecy",
    "Secrets",
    "ViewMasker",
    "ViewSearch",
    "credential_spans",
    "environment_secrets",
    "has_mask",
    "labelled_secrets",
    "mask_view",
    "may_name_secret",
    "printed_secrets",
    "secrecy_of",
]
