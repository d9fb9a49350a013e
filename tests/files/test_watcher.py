import errno
import mmap
import os
import threading
from pathlib import Path

import pytest

from handrail.files import inotify
from handrail.files.watcher import WorkspaceWatcher
from support import write_files


@pytest.fixture
def watcher(ws):
    write_files(ws, {"a/b/file": "1"})
    watcher = WorkspaceWatcher(str(ws))
    yield watcher
    watcher.close()


@pytest.fixture
def feed(watcher):
    feed = watcher.subscribe()
    assert feed.pending() is None and feed.drain() is None
    return feed


def test_each_subscriber_hears_of_a_change_once(ws, watcher, feed):
    other = watcher.subscribe()
    other.drain()
    (ws / "a/b/file").write_text("2")
    assert feed.pending() == 1
    assert feed.drain() == other.drain() == {"a/b/file"}
    assert feed.drain() == set()


def test_reading_is_no_news(ws, feed):
    (ws / "a/b/file").read_text()
    os.listdir(ws / "a")
    assert feed.drain() == set()


def test_new_and_moved_folders_are_followed(ws, outside, feed):
    write_files(ws, {"new/deep/x": ""})
    (ws / "a").rename(ws / "moved")
    assert feed.drain() == {"new", "a", "moved"}
    write_files(ws, {"new/deep/y": "", "moved/b/file": "2"})
    assert feed.drain() == {"new/deep/y", "moved/b/file"}
    (ws / "moved").rename(outside / "gone")
    write_files(outside, {"gone/b/file": "3"})
    assert feed.drain() == {"moved"}


def test_a_link_to_a_folder_is_not_followed(ws, outside, feed):
    (ws / "link").symlink_to(outside)
    feed.drain()
    write_files(outside, {"x": ""})
    assert feed.drain() == set()


def test_a_write_through_a_mapping_is_news(ws, feed):
    with open(ws / "a/b/file", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[0:1] = b"2"
    assert feed.drain() == {"a/b/file"}


def test_an_overflow_asks_for_a_scan_and_then_recovers(ws, feed):
    write_files(ws, {"x": "", "y": ""})
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
        os.utime(ws / "xy"[number % 2])
    (ws / "unseen").mkdir()
    assert feed.drain() is None
    write_files(ws, {"unseen/file": ""})
    assert feed.drain() == {"unseen/file"}


@pytest.mark.parametrize(("method", "number"), [("__init__", errno.EMFILE), ("watch", errno.ENOSPC)])
def test_at_a_kernel_limit_every_drain_asks_for_a_scan(watcher, monkeypatch, method, number):
    def refuse(*arguments):
        raise OSError(number, "limit")

    monkeypatch.setattr(inotify.Inotify, method, refuse)
    feed = watcher.subscribe()
    assert [feed.drain(), feed.drain(), feed.pending()] == [None] * 3


def test_a_workspace_that_is_replaced_is_watched_afresh(ws, base, feed):
    ws.rename(base / "old")
    assert feed.drain() is None
    ws.mkdir()
    assert feed.drain() is None
    write_files(ws, {"x": ""})
    assert feed.drain() == {"x"}


def test_news_that_another_subscriber_took_still_ends_a_wait(ws, watcher, feed):
    feed.wait(0)
    assert not feed.wait(0)
    write_files(ws, {"x": ""})
    watcher.subscribe().drain()
    assert feed.wait(60)


def test_closing_ends_a_wait_and_leaks_no_descriptor(ws):
    before = len(os.listdir("/proc/self/fd"))
    watcher = WorkspaceWatcher(str(ws))
    feed = watcher.subscribe()
    watcher.start()
    feed.wait(0)
    waiter = threading.Thread(target=feed.wait, args=(100,))
    waiter.start()
    watcher.close()
    waiter.join(30)
    assert not waiter.is_alive() and len(os.listdir("/proc/self/fd")) <= before


def test_a_temporary_name_is_news_unless_it_came_and_went(ws, feed):
    write_files(ws, {".handrail-old": "1"})
    assert feed.drain() == {".handrail-old"}
    (ws / ".handrail-old").unlink()
    write_files(ws, {".handrail-old": "2", ".handrail-staged": "3", ".handrail-stays": "4"})
    (ws / ".handrail-old").unlink()
    (ws / ".handrail-staged").rename(ws / "file")
    assert feed.drain() == {".handrail-old", ".handrail-stays", "file"}


def test_a_move_is_told_only_if_nothing_in_the_folder_changed(ws, feed):
    (ws / "new").mkdir()
    (ws / "a").rename(ws / "new/a")
    assert feed.drain_with_moves() == ({"a", "new"}, {"a": "new/a"})
    (ws / "new/a").rename(ws / "a")
    write_files(ws, {"a/b/made/file": ""})
    assert feed.drain_with_moves() == ({"a", "new/a"}, {})
    write_files(ws, {"a/b/made/file": "2"})
    assert feed.drain() == {"a/b/made/file"}
