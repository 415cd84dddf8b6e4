"""Which sub-workflow is inside which, as far as a recording has been read.

Readers follow a frame into its sub-workflow, and on into that one's. No single row shows that this never ends.
"""

from queuety.records import MAX_NESTING


class Nesting:
    def __init__(self) -> None:
        self._outer: dict[int, int] = {}  # The sub-workflow that each was last found in. Both are branches.

    def note(self, branch: int, child: int) -> str | None:
        """Take in that a branch runs this sub-workflow, and return what is wrong with that, or None."""
        if child >= 0:
            return "a sub-workflow is on one of the run's own branches"
        if branch >= 0:
            return None
        outer = branch
        for _ in range(MAX_NESTING - 1):
            if outer == child:
                return "its sub-workflows contain each other in a circle"
            if outer not in self._outer:
                self._outer[child] = branch
                return None
            outer = self._outer[outer]
        return f"its sub-workflows are more than {MAX_NESTING} levels deep"
