"""What a shared copy lacks, and what it still holds."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    masked_keys: set[str] = field(default_factory=set)  # Those whose values had something masked.
    masked_texts: set[str] = field(default_factory=set)  # What they are, such as "source code".
    dropped: Counter[str] = field(default_factory=Counter)  # How many values each dropped key had.
    classes: set[str] = field(default_factory=set)  # Of the objects that are now inert.
    unread: int = 0  # The tables and arrays that were dropped, since their cells could not be masked.
    kept_keys: set[str] = field(default_factory=set)
    kept_types: set[str] = field(default_factory=set)  # Of those keys' values.
    kept_texts: set[str] = field(default_factory=set)
