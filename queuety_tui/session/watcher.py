"""Hears of saves. It watches folders, since an editor that saves by renaming replaces the file."""

import os
import threading
from collections.abc import Callable
from pathlib import Path


class Watcher:
    """`stirred` is called, from another thread, whenever one of `files` may have changed. Assign to `files` freely.

    The watch is set up afresh after each burst, which follows a link that was moved or a folder that was
    replaced. `stirred` is called again once it is in place, so that no save can fall between the two.
    """

    def __init__(self, files: frozenset[str], stirred: Callable[[], object]) -> None:
        self.files = files
        self.error: Exception | None = None  # Why it has given up.
        self._stirred = stirred
        self._watched = files
        self._in_place = False
        self._stopped = False
        self._thread = threading.Thread(target=self._run, daemon=True, name="queuety watcher")
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        self._thread.join(1)

    def is_set(self) -> bool:
        """Whether to end this watch. watchfiles asks at every tick, from the moment that it is watching."""
        if not self._in_place:
            self._in_place = True
            self._stirred()
        return self._stopped or self.files != self._watched

    def _run(self) -> None:
        while not self._stopped:
            try:
                self._watch()
            except FileNotFoundError:  # A folder went while the watch was being set up.
                continue
            except (OSError, RuntimeError) as error:
                self.error = error
                self._stirred()
                return

    def _watch(self) -> None:
        from watchfiles import watch

        self._watched = self.files
        self._in_place = False
        given = [Path(file) for file in self._watched]
        files = {*(Path(os.path.realpath(file.parent), file.name) for file in given)}
        files |= {Path(os.path.realpath(file)) for file in given}
        folders = {next(filter(os.path.isdir, file.parents)) for file in files}
        wanted = {str(path) for file in files for path in (file, *file.parents)}
        bursts = watch(
            *folders,
            watch_filter=lambda _, path: path in wanted,
            debounce=300,
            step=100,  # Milliseconds between ticks, which are all that an idle watch costs.
            stop_event=self,
            recursive=False,
            ignore_permission_denied=True,
        )
        if next(bursts, None):
            self._stirred()
        bursts.close()
