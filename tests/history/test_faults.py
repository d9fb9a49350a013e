"""A fault at each step of a commit and of an undo. The next session must find all of it or none."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from handrail.core.changes import Link, Move, Put, Remove
from handrail.core.errors import Failed
from support import need, snapshot, unavailable, write_files

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

WRITING_CALLS = {
    "write",
    "rename",
    "link",
    "symlink",
    "mkdir",
    "rmdir",
    "unlink",
    "chmod",
    "ftruncate",
    "commit",
}


def prepare(root, open_session, kind):
    """Gives the act to interrupt."""
    write_files(root, {"edit": "old", "gone/deep/f": "gone", "from/f": "moved", "from/in/f": "inner"})
    os.link(root / "edit", root / "twin")

    def commit(session):
        at = session.target
        session.commit(
            Put(at("edit"), b"new", b"old", 0o700),
            Put(at("made/deep/f"), b"made", None),
            Remove(at("gone"), ("deep", "deep/f")),
            Move(at("from"), at("to"), ("f", "in", "in/f")),
            Put(at("to/f"), b"changed", b"moved"),
            Move(at("to/in"), at("gone"), ("f",)),
            Link(at("from"), "to"),
        )

    if kind != "undo":
        return commit
    session = open_session(root)
    commit(session)
    session.close()
    return lambda session: session.undo()


def fault_at(number, fault):
    """Call `fault` just before this writing call. Gives the count of calls so far."""
    calls = []

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in WRITING_CALLS:
            calls.append(function)
            if len(calls) == number:
                fault()

    sys.setprofile(watch)
    return calls


def killed_at(number, start, act):
    """Whether the process died, rather than got to the end."""
    if not (child := os.fork()):
        try:
            session = start()
            fault_at(number, lambda: os.kill(os.getpid(), signal.SIGKILL))
            act(session)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


class Trial:
    """One workspace, put back to the same start before each fault."""

    def __init__(self, base, ws, open_session, kind):
        self.ws = ws
        self.enabled = kind != "commit without history"
        self.open_session = open_session
        self.act = prepare(ws, open_session, kind)
        self.none = snapshot(ws)
        self.saved = base / "saved"
        subprocess.run(["cp", "-a", ws, self.saved], check=True)
        self.database = {file: file.read_bytes() for file in base.glob("state/**/history.db")}
        self.state = base / "state"
        session = self.open()
        self.steps = len(session.kinds()) if self.enabled else 0
        self.act(session)
        session.close()
        self.all = snapshot(ws)

    def open(self):
        session = self.open_session(enabled=self.enabled, inotify=False)
        session.history.recover()
        if self.enabled:
            session.kinds()  # With the database open, the calls come in the same order every time.
        return session

    def crash_at_the_last_moment(self):
        def act(session):
            def die(record, *folders):
                return (
                    os.kill(os.getpid(), signal.SIGKILL)
                    if record.kind == "landed"
                    else note(record, *folders)
                )

            journal = session.history._storage.journal
            note, journal.note = journal.note, die
            self.act(session)

        self.reset()
        assert killed_at(0, self.open, act) and (self.ws / "edit").read_text() == "new"

    def reset(self):
        shutil.rmtree(self.ws)
        subprocess.run(["cp", "-a", self.saved, self.ws], check=True)
        shutil.rmtree(self.state)
        write_files("/", self.database)

    def has_landed(self):
        """As the next session finds it. The files and the list of steps must agree."""
        session = self.open()
        found = snapshot(self.ws)
        assert found in (self.none, self.all) and (self.ws / "edit").samefile(self.ws / "twin")
        assert not self.enabled or len(session.kinds()) == self.steps + (found == self.all)
        session.close()
        return found == self.all


@pytest.fixture(params=["commit", "commit without history", "undo"])
def trial(request, base, ws, open_session):
    return Trial(base, ws, open_session, request.param)


def test_kill_9_at_each_step(trial):
    outcomes = []
    for number in itertools.count(1):
        trial.reset()
        if not killed_at(number, trial.open, trial.act):
            break
        outcomes.append(trial.has_landed())
    assert outcomes == sorted(outcomes) and outcomes.count(False) > 15 and outcomes[-1]


def test_a_full_disk_at_each_step(trial):
    def disk_full():
        raise OSError(errno.ENOSPC, "No space left on device")

    refusals = 0
    for number in itertools.count(1):
        trial.reset()
        session = trial.open()
        calls, succeeded = fault_at(number, disk_full), False
        with suppress(Failed):
            trial.act(session)
            succeeded = True
        sys.setprofile(None)
        session.close()
        assert trial.has_landed() == succeeded
        refusals += not succeeded
        if len(calls) < number:
            break
    assert refusals > 15


def test_kill_9_at_each_step_of_the_recovery(base, ws, open_session):
    trial = Trial(base, ws, open_session, "commit without history")
    for number in itertools.count(1):
        trial.crash_at_the_last_moment()
        if not killed_at(number, lambda: None, lambda nothing: trial.open()):
            break
        assert not trial.has_landed()
    assert number > 10


def test_recovery_spares_what_a_person_did_after_the_crash(base, ws, open_session):
    trial = Trial(base, ws, open_session, "commit without history")
    trial.crash_at_the_last_moment()
    write_files(ws, {"edit": "mine now", "made/deep/f": "mine too"})
    notices = " ".join(trial.open().notices)
    assert [(ws / name).read_text() for name in ("edit", "made/deep/f")] == ["mine now", "mine too"]
    assert "edit could not be put back" in notices and (ws / "gone/deep/f").exists()


def test_a_command_that_only_reads_finds_none_of_a_change_that_was_cut_short(base, ws, open_session):
    Trial(base, ws, open_session, "commit without history").crash_at_the_last_moment()
    command = [sys.executable, "-m", "handrail", "exec", "--", "cat", "edit"]
    assert subprocess.run(command, cwd=ws, capture_output=True, text=True).stdout == "old"


def test_a_rollback_that_fails_too_is_finished_later(ws, open_session, monkeypatch):
    write_files(ws, {"a": "1", "b": "1"})
    before, session, rename, calls = snapshot(ws), open_session(), os.rename, itertools.count()

    def failing(*arguments, **options):
        if next(calls):
            raise OSError(errno.ENOSPC, "No space left on device")
        rename(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(Failed, match="cannot be put back yet"):
        patch.setattr(os, "rename", failing)
        session.commit(session.put("a", b"2"), session.put("b", b"2"))
    session.close()
    (session := open_session()).history.recover()
    assert "taken back" in session.notices[0] and snapshot(ws) == before


def test_a_scanned_command_that_was_cut_short_is_a_step_to_undo_by_name(ws, open_session):
    def command(session):
        session.act(lambda: ((ws / "f").unlink(), os.kill(os.getpid(), signal.SIGKILL)), "rm f")

    write_files(ws, {"f": "1"})
    assert killed_at(0, open_session, command)
    session = open_session()
    assert [(step.kind, step.title) for step in session.history.steps(9)] == [("interrupted", "rm f")]
    with pytest.raises(Failed, match="undo it by number"):
        session.undo()
    session.undo(1)
    assert (ws / "f").read_text() == "1"


ON_A_SMALL_DISK = """
import os, sys
from pathlib import Path
from conftest import Session
from support import snapshot, write_files
from handrail.core.errors import HandrailError

disk = Path(sys.argv[1])
os.environ["XDG_STATE_HOME"] = str(disk / "state")
root = disk / "ws"
write_files(root, {name: os.urandom(9000) for name in "abc"})

def with_ever_more_room(act):
    before = snapshot(root)
    for pages in range(200):
        session = Session(root)
        session.kinds()
        free = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes((free.f_bavail - pages) * free.f_frsize))
        try:
            act(session)
            return pages
        except HandrailError:
            assert snapshot(root) == before
        finally:
            session.close()
            (disk / "filler").unlink()

start = snapshot(root)
new = os.urandom(9000)
print(with_ever_more_room(lambda session: session.commit(*(session.put(n, new) for n in ("a", "b", "d/e")))))
assert (root / "a").read_bytes() == (root / "d/e").read_bytes() == new
print(with_ever_more_room(Session.undo))
assert snapshot(root) == start
"""


def test_a_disk_that_is_really_full(ws):
    need("unshare")
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && exec "$@"', ws]
    if subprocess.run([*mount, "true"], capture_output=True).returncode:
        unavailable("user namespaces")
    here = os.path.dirname(__file__)
    environment = os.environ | {"PYTHONPATH": f"{here}:{os.path.dirname(here)}"}
    command = [*mount, sys.executable, "-P", "-c", ON_A_SMALL_DISK, ws]
    done = subprocess.run(command, env=environment, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert min(map(int, done.stdout.split())) > 5


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("link_takes_its_place", [True, False])
def test_a_folder_that_is_renamed_at_each_step(ws, outside, open_session, enabled, link_takes_its_place):
    def rename():
        (root / "d").rename(root / "renamed")
        if link_takes_its_place:
            (root / "d").symlink_to(outside)

    def commit():
        at = session.target
        session.commit(
            Put(at("d/edit"), b"new", b"old", 0o700),
            Put(at("d/made/f"), b"made", None),
            Remove(at("d/gone"), ("deep", "deep/f")),
            Move(at("d/from"), at("d/to"), ()),
        )

    beside, outcomes = snapshot(outside), []
    for number in itertools.count(0):
        root = ws / str(number)
        write_files(root, {"d/edit": "old", "d/gone/deep/f": "gone", "d/from": "moved"})
        none, session = snapshot(root / "d"), open_session(root, enabled=enabled, inotify=False)
        calls, landed = fault_at(number, rename), False
        with suppress(Failed):
            commit()
            landed = True
        sys.setprofile(None)
        session.close()
        if not number:
            whole = snapshot(root / "d")
        elif len(calls) < number:
            break
        else:
            assert snapshot(root / "renamed") == (whole if landed else none), number
            outcomes.append(landed)
    assert outcomes.count(False) > 10 and outcomes.count(True) > 3 and snapshot(outside) == beside


def test_a_change_in_more_folders_than_can_be_held_open_is_still_all_or_nothing(ws, session):
    names = [f"{number}/f" for number in range(300)]
    write_files(ws, dict.fromkeys(names, "old"))
    before, changes = snapshot(ws), [session.put(name, b"new") for name in names]
    with pytest.raises(Failed, match="Nothing was changed"):
        session.commit(*changes, Remove(session.target("missing")))
    assert snapshot(ws) == before
    session.commit(*changes)
    assert snapshot(ws).keys() == before.keys() and (ws / names[-1]).read_text() == "new"


@pytest.mark.parametrize(("folder", "link"), ["ab", "ba"])
def test_a_folder_and_a_link_that_trade_places_at_each_step_of_an_undo(ws, open_session, folder, link):
    def trade():
        if os.path.lexists(root / "a") and os.path.lexists(root / "b"):
            for old, new in ("ac", "ba", "cb"):
                (root / old).rename(root / new)

    for number in itertools.count(1):
        root = ws / str(number)
        write_files(root, {f"{folder}/f": "kept"})
        (root / link).symlink_to("nowhere")
        session = open_session(root, inotify=False)
        session.act(trade)
        calls = fault_at(number, trade)
        with suppress(Failed):
            session.undo()
        sys.setprofile(None)
        session.close()
        assert sorted(os.listdir(root)) == ["a", "b"], number
        assert [file.read_text() for file in root.glob("*/*")] == ["kept"], number
        if len(calls) < number:
            break
    assert number > 15
