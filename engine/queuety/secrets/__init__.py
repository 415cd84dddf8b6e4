"""What counts as a secret, and how it is masked in a view or in a text.

`names` decides which names are secret. The strings under or beside them are gathered in a `Secrets`,
which then masks them wherever else they turn up.
"""

from queuety.secrets.environment import environment_secrets
from queuety.secrets.growing import SearchedLists
from queuety.secrets.known import Secrets
from queuety.secrets.labels import labelled_secrets
from queuety.secrets.names import (
    Secrecy,
    mentions_secret,
    secrecy_of,
)
from queuety.secrets.pieces import Pieces
from queuety.secrets.sieve import Sieve, may_hold_secret
from queuety.secrets.views import has_mask, mask_view, secrets_in
from queuety.values.families.stand_ins import MASK

__all__ = [
    "MASK",
    "Pieces",
    "SearchedLists",
    "Secrecy",
    "Secrets",
    "Sieve",
    "environment_secrets",
    "has_mask",
    "labelled_secrets",
    "mask_view",
    "may_hold_secret",
    "mentions_secret",
    "secrecy_of",
    "secrets_in",
]
