"""The scan's copy, the limits, and several sessions on one workspace."""

import os
import sqlite3
import subprocess
import threading
from pathlib import Path

import pytest

from handrail.core.errors import Failed, HandrailError
from handrail.files.state import workspace_state
from handrail.history import log, storage, store
from handrail.history.scan import index
from support import snapshot, wait_for_file_clock, write_files

MIB = 1 << 20


def folder_of(ws):
    return Path(workspace_state(str(ws)), "history")


def stored_bytes(ws):
    return sum(file.stat().st_size for file in folder_of(ws).rglob("*") if file.is_file())


@pytest.fixture
def reads(monkeypatch):
    """The sizes of the files that are read into the store."""
    sizes, add = [], store.Store.add

    def counted(self, file, size, **options):
        sizes.append(size)
        return add(self, file, size, **options)

    monkeypatch.setattr(store.Store, "add", counted)
    return sizes


def many_files(ws):
    write_files(ws, {f"d{number % 10}/f{number}": f"{number}\n" * 300 for number in range(200)})
    wait_for_file_clock(index._FINE_TICK_NS)  # A file that is read sooner after a write is not trusted.


def test_only_what_changed_is_read_again_even_by_the_next_session(ws, open_session, reads):
    many_files(ws)
    first = open_session()
    first.sh("true")
    assert len(reads) == 200
    first.close()
    write_files(ws, {"d1/f1": "mine"})
    wait_for_file_clock(index._FINE_TICK_NS)
    before = snapshot(ws)
    second = open_session()
    second.sh("rm -r d*; printf 12345 > new")
    assert set(reads[200:]) == {4, 5}
    second.undo()
    assert snapshot(ws) == before


def test_the_first_copy_shows_progress_lets_edits_pass_and_resumes(ws, open_session, reads, monkeypatch):
    monkeypatch.setattr(storage, "_SLICE_SECONDS", 1e-9)
    many_files(ws)
    seen = []

    def progress(done, total):
        seen.append((done, total))
        if done == 50:
            other.commit(other.put("edit", b""))
            raise InterruptedError

    first, other = open_session(progress=progress), open_session()
    with pytest.raises(Failed, match="Not run"):
        first.sh("true")
    assert seen[-1] == (50, 200) and (ws / "edit").exists()
    assert other.sh("true").id is None and len(list(filter(None, reads))) == 200


def test_the_store_is_private(ws, session):
    session.sh("head -c 300000 /dev/urandom > big")
    folder = folder_of(ws)
    assert {path.stat().st_mode & 0o777 for path in (folder, folder.parent, folder / "blobs")} == {0o700}


def test_the_oldest_steps_go_when_small_contents_fill_the_store(ws, open_session):
    session = open_session(max_bytes=2 * MIB)
    for _ in range(40):
        previous = snapshot(ws)
        session.act(lambda: write_files(ws, {"f": os.urandom(100_000)}))
    with pytest.raises(Failed, match="pruned"):
        session.undo(1)
    assert "undo has dropped the steps before" in session.notices[-1]
    session.undo()
    assert snapshot(ws) == previous
    session.close()
    assert stored_bytes(ws) < 2.3 * MIB


def test_old_steps_expire(ws, open_session):
    first = open_session()
    for number in "123":
        first.sh(f"echo {number} > f")
    first.close()
    with sqlite3.connect(folder_of(ws) / "history.db") as database:
        database.execute("UPDATE steps SET time = time - 40 * 86400 WHERE id = 1")
    database.close()
    second = open_session()
    second.sh("true")
    assert [step.id for step in second.history.steps(9)] == [3, 2]


def test_a_file_that_is_too_large_for_the_scan_blocks_nothing_else_and_is_not_lost(ws, open_session):
    write_files(ws, {"huge": b"x" * 2 * MIB, "small": "1"})
    session = open_session(max_bytes=MIB)
    assert session.sh("echo 2 > small").notes == () and session.undo().ok
    session.sh("mv huge moved; rm small")
    with pytest.raises(Failed, match="no way to bring back: huge"):
        session.undo()
    assert not session.undo(force=True).ok
    assert sorted(os.listdir(ws)) == ["moved", "small"]


def test_a_failed_checkpoint_stops_the_command(ws, open_session, monkeypatch):
    def full(*arguments, **options):
        raise sqlite3.OperationalError("database or disk is full")

    session = open_session()
    session.sh("true")
    write_files(ws, {"mine": "1"})
    with monkeypatch.context() as patch:
        patch.setattr(store.Store, "add", full)
        with pytest.raises(Failed, match=r"Not run.*disk is full"):
            session.sh("rm mine")
    with monkeypatch.context() as patch:
        patch.setattr(log.Log, "record", full)
        assert "could not be made a step yet" in session.sh("rm mine").notes[0]
    assert session.kinds() == ["interrupted"] and "step 1" in session.notices[0]
    session.undo(1)
    assert (ws / "mine").read_text() == "1"


def test_a_damaged_store_is_reported(ws, open_session):
    write_files(folder_of(ws), {"history.db": "not a database" * 100})
    session = open_session()
    for act in (lambda: session.sh("echo 1 > f"), lambda: session.commit(session.put("f", b"1"))):
        with pytest.raises(HandrailError, match="move the file away"):
            act()
    assert os.listdir(ws) == []


def test_handrails_own_state_is_left_out(base, open_session):
    session = open_session(base)
    assert session.sh("echo 1 > ws/f").changed == ("ws/f",)
    assert session.sh("true").id is None


def test_each_session_undoes_its_own_steps_first(ws, open_session, listens):
    one, other = open_session(listens=listens), open_session(listens=listens)
    one.sh("echo 1 > a")
    other.sh("echo 1 > b")
    one.undo()
    other.sh("echo 1 > c")
    assert sorted(os.listdir(ws)) == ["b", "c"]
    one.redo()
    assert sorted(os.listdir(ws)) == ["a", "b", "c"] and one.kinds().count("call") == 3


def test_a_running_commands_changes_stay_its_own_while_another_session_works(ws, open_session):
    one, other = open_session(), open_session()

    def long_command():
        write_files(ws, {"early": "1"})
        assert other.sh("echo 1 > theirs").changed == ("theirs",)
        other.commit(other.put("edited", b"1"))
        write_files(ws, {"late": "1"})

    step = one.act(long_command)
    assert step.changed == ("early", "late") and "Another session" in step.notes[0]
    one.undo()
    assert sorted(os.listdir(ws)) == ["edited", "theirs"]


def test_sessions_that_work_at_once_lose_no_change(ws, open_session):
    def work(session, name):
        for number in range(15):
            session.commit(session.put(f"{name}/edit{number}", b"1"))
            session.act(lambda: subprocess.run(["mktemp", "-p", ws / name], capture_output=True))

    sessions = {name: open_session() for name in "abc"}
    threads = [threading.Thread(target=work, args=(session, name)) for name, session in sessions.items()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(snapshot(ws)) == 93
    sessions["a"].undo(back_to=0)
    assert snapshot(ws) == {}


def test_one_step_is_not_undone_twice(ws, open_session):
    one, other = open_session(), open_session()
    one.sh("echo 1 > a")
    reversal = one.history.plan_undo()
    other.undo()
    with pytest.raises(Failed, match="Another session"):
        one.apply(reversal)


def test_closing_leaves_no_thread_or_descriptor(ws, open_session):
    before = threading.active_count(), len(os.listdir("/proc/self/fd"))
    session = open_session()
    session.sh("echo 1 > f")
    session.commit(session.put("f", b"2"))
    session.undo()
    session.close()
    assert threading.active_count() <= before[0] and len(os.listdir("/proc/self/fd")) <= before[1]
