"""Notices when the user's source files are saved, through watchfiles.

The system's notifications are used where they work. Otherwise watchfiles polls the files.
"""

import os
import threading
from collections.abc import Callable, Collection
from pathlib import Path

_STEP_MS = 100  # A save is over once the files have been still for this long. Stopping takes as long at most.
_RECHECK_MS = 1000  # Polling compares times in whole seconds, so it misses a save in the second of the last one.
# On these, a save that is made on another machine, or on a container's host, sends no notification.
_SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "vboxsf", "virtiofs", "fuse.", "ceph", "lustre")
_MOUNTS = Path("/proc/mounts")


class Watcher:
    """Calls `on_change`, from another thread, whenever one of the files may have changed."""

    def __init__(self, files: frozenset[str], on_change: Callable[[], object]) -> None:
        self._files = files
        self._on_change = on_change
        self._stopped = threading.Event()
        self._interrupted = threading.Event()  # Ends the current watch, to stop or to begin one on other files.
        self._thread = threading.Thread(target=self._run, daemon=True, name="queuety watcher")
        self._thread.start()

    def set_files(self, files: frozenset[str]) -> None:
        if files != self._files:
            self._files = files
            self._interrupted.set()

    def stop(self) -> None:
        self._stopped.set()
        self._interrupted.set()
        self._thread.join(1)

    def _run(self) -> None:
        """Each save is followed by a new watch, since it may have replaced a folder or moved a link."""
        has_failed = False
        while True:
            self._interrupted.clear()
            if self._stopped.is_set():
                return
            files = {Path(name) for file in self._files for name in _names_of(file)}
            try:
                self._watch_until_saved(files, polling=has_failed or _any_is_shared(files))
                has_failed = False
            except (OSError, RuntimeError):  # The system's limit on watches is reached, or a path has just gone.
                if has_failed:
                    self._interrupted.wait(_RECHECK_MS / 1000)
                has_failed = True

    def _watch_until_saved(self, files: Collection[Path], *, polling: bool) -> None:
        import watchfiles  # Imported on this thread, so that the screen does not wait for it.

        # Many editors save by renaming, which only the folder is notified of. Polling goes by the file's name.
        watched = {_nearest_existing(file if polling else file.parent) for file in files}
        relevant = {path for file in files for path in (file, *file.parents)}
        batches = watchfiles.watch(
            *watched,
            watch_filter=None,
            step=_STEP_MS,
            stop_event=self._interrupted,
            rust_timeout=_RECHECK_MS,
            yield_on_timeout=True,
            force_polling=polling or None,  # With None, watchfiles still polls under WSL.
            poll_delay_ms=2 * _STEP_MS,
            recursive=False,
        )
        for number, changes in enumerate(batches):
            if any(Path(path) in relevant for _, path in changes):
                self._on_change()
                return
            if number == 0:  # A file may have been saved just before this watch began.
                self._on_change()


def _names_of(file: str) -> tuple[str, str]:
    """Return the file's own path and that of its target, which differ if it is a link."""
    folder, name = os.path.split(file)
    return os.path.join(os.path.realpath(folder), name), os.path.realpath(file)


def _nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def _any_is_shared(files: Collection[Path]) -> bool:
    """Whether a file is on a network drive or a shared folder. Only Linux says so."""
    mounts = _MOUNTS.read_text(errors="replace").splitlines() if _MOUNTS.exists() else []
    for mount in mounts:
        _, folder, kind, *_ = mount.split(" ")
        if kind.startswith(_SHARED_FILE_SYSTEMS):
            folder = folder.replace(r"\040", " ")
            if any(file.is_relative_to(folder) for file in files):
                return True
    return False
