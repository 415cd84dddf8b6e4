"""Saves, however the editor makes them."""

import shutil
from contextlib import suppress

import pytest
import watchfiles

from queuety_tui.session import watcher as watcher_module
from queuety_tui.session.watcher import Watcher
from tests.support.command import wait_until
from tests.support.saving import save

pytestmark = pytest.mark.long


@pytest.fixture(params=["notified", "at the limit of watches", "on a network drive"])
def system(request, monkeypatch, tmp_path):
    """Except in the first case, only polling can hear of a save."""
    real_watch = watchfiles.watch

    def watch(*paths, force_polling, **options):
        if request.param == "notified":
            assert not force_polling
        elif not force_polling and request.param == "at the limit of watches":
            raise OSError("OS file watch limit reached")
        elif not force_polling:
            paths = ()
        return real_watch(*paths, force_polling=force_polling, **options)

    mounts = tmp_path / "mounts"
    kind = "nfs4" if request.param == "on a network drive" else "ext4"
    mounts.write_text(f"server:/home {tmp_path} {kind} rw 0 0\n")
    monkeypatch.setattr(watcher_module, "_MOUNTS", mounts)
    monkeypatch.setattr(watchfiles, "watch", watch)


@pytest.fixture
def watch(system):
    """`watch(file)` gives the watcher, and a function that waits until a reported change has shown some text."""
    watchers = []

    def start(file, *watched):
        seen = []

        def on_change():
            with suppress(OSError):
                seen.append(file.read_text())

        watchers.append(Watcher(frozenset(map(str, watched or [file])), on_change))
        wait_until(lambda: seen)
        return watchers[-1], lambda text: wait_until(lambda: seen[-1] == text, lambda: seen)

    yield start
    for watcher in watchers:
        watcher.stop()
        assert not watcher._thread.is_alive()


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "project" / "flow.py"
    path.parent.mkdir()
    path.write_text("0")
    return path


def test_saves_in_place_and_by_rename_are_heard_again_and_again(watch, file):
    _, heard = watch(file)
    for number, rename in enumerate([False, True, True, False]):
        save(file, str(number), str(number + 1), rename=rename)
        heard(str(number + 1))


def test_a_file_that_is_moved_away_first_or_whose_folder_is_replaced(watch, file):
    _, heard = watch(file)
    file.rename(file.with_suffix(".py~"))
    file.write_text("1")
    heard("1")
    shutil.rmtree(file.parent)
    file.parent.mkdir()
    file.write_text("2")
    heard("2")
    file.write_text("3")
    heard("3")


def test_a_link_is_followed_to_its_target_and_to_a_new_one(watch, file, tmp_path):
    link, other = tmp_path / "link.py", tmp_path / "elsewhere" / "other.py"
    link.symlink_to(file)
    _, heard = watch(link)
    save(file, "0", "1", rename=True)
    heard("1")
    other.parent.mkdir()
    other.write_text("2")
    link.unlink()
    link.symlink_to(other)
    heard("2")
    other.write_text("3")
    heard("3")


def test_files_can_be_added(watch, file, tmp_path):
    watcher, heard = watch(file, tmp_path / "first.py")
    watcher.set_files(frozenset([str(file), str(tmp_path / "first.py")]))
    for text in "12":
        file.write_text(text)
        heard(text)
