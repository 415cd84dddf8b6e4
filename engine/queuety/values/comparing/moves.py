"""Whether rows that seem to have moved really have.

An inserted row may well resemble one that was dropped elsewhere. So a few rows count as moved only on good
evidence, and otherwise as removed in one place and added in another, which is true either way.
"""

from queuety.values.comparing.matching import UNMATCHED, count_paired, moved, tell_rows_apart, unmatched_old
from queuety.values.comparing.sides import Sides

_LARGE_SHARE = 0.3  # Of the paired rows.
_SEVERAL = 4


def undo_doubtful_moves(sides: Sides, sources: list[int]) -> dict[int, int]:
    """Unpair the rows that seem to have moved, unless they make a new order. Returns the old row that each had."""
    rows = moved(sources)
    if not rows or is_new_order(sides, sources, len(rows)):
        return {}
    undone = {row: sources[row] for row in rows}
    for row in rows:
        sources[row] = UNMATCHED
    return undone


def restore_moves(sides: Sides, sources: list[int], undone: dict[int, int]) -> int:
    """Pair again those that found no other partner, and are equal in every column. Returns how many there are.

    They stay unpaired if other rows were removed and equal rows are common, since they may then be equal by chance.
    """
    if not undone:
        return 0
    left = set(unmatched_old(sources, sides.old.rows))
    rows = [row for row, source in undone.items() if sources[row] == UNMATCHED and source in left]
    changed = set().union(*sides.changed_rows(sides.names, [undone[row] for row in rows], rows).values())
    rows = [row for row in rows if row not in changed]
    if rows and len(rows) < len(left) and not tell_rows_apart(sides.row_keys(sides.names)[0]):
        return 0
    for row in rows:
        sources[row] = undone[row]
    return len(rows)


def is_new_order(sides: Sides, sources: list[int], moves: int) -> bool:
    """Whether so many moves are no accident: they are a large share, or several that leave no row unpaired."""
    paired = count_paired(sources)
    return moves >= _LARGE_SHARE * paired or (moves >= _SEVERAL and paired == sides.old.rows == sides.new.rows)
