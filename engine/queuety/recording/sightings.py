"""Noticing the environment's secrets in the values that are stored.

A step may copy one under a name that gives no hint, and whoever reads the recording later has another environment.
So the recording lists those that it holds anyway.
"""

from queuety.recording.database import Database
from queuety.secrets import environment_secrets


class Sightings:
    def __init__(self, database: Database) -> None:
        self.unlisted: set[str] = set()
        self._database = database
        self._listed: set[str] = set()
        self._rollbacks = database.rollbacks
        self._digests: set[str] = set()  # Of the chunks that have been looked in.

    def look_in(self, data: bytes | memoryview, digest: str = "") -> None:
        secrets = environment_secrets()
        if not secrets.found:
            return
        if self._rollbacks != self._database.rollbacks:  # The list may have been rolled back too.
            self._rollbacks = self._database.rollbacks
            self._listed.clear()
            self._digests.clear()
        if digest not in self._digests:
            self.unlisted |= secrets.spelled_in(bytes(data)) - self._listed
        if digest:
            self._digests.add(digest)

    def take(self) -> list[str]:
        """Those that the recording does not list yet, which the caller now writes."""
        taken = sorted(self.unlisted)
        self._listed.update(taken)
        self.unlisted.difference_update(taken)
        return taken
