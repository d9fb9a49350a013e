import errno
import os
import shutil

import pytest

from handrail.core.changes import Copy, Link, MakeFolder, Move, Put, PutFrom, Remove
from handrail.core.errors import Failed
from handrail.core.paths import Target
from handrail.files import nofollow
from support import snapshot, unavailable, write_files


@pytest.mark.parametrize("enabled", [True, False])
def test_every_kind_of_change_lands_in_order(ws, outside, open_session, enabled):
    write_files(ws, {"old/a": "a", "old/gone": "x", "junk/deep/b": "b"})
    session = open_session(enabled=enabled)
    at = session.target
    step = session.commit(
        Remove(at("old/gone"), before=b"x"),
        Move(at("old"), at("new/place"), ("a", "gone")),
        Put(at("new/place/a"), b"A", b"a", 0o755),
        Link(at("new/place/link"), "a"),
        Copy(at("new/place"), at("copy"), ("a", "link")),
        PutFrom(at("fetched"), str(outside / "private.txt")),
        MakeFolder(at("empty/inner")),
        Remove(at("junk"), ("deep", "deep/b")),
    )
    tree = snapshot(ws)
    assert {name for name in tree if tree[name][0][0] != "d"} == {
        "new/place/a", "new/place/link", "copy/a", "copy/link", "fetched"
    }  # fmt: skip
    assert tree["copy/a"] == ("-rwxr-xr-x", b"A") and tree["copy/link"][1] == "a"
    assert "empty/inner" in tree and "junk" not in tree and (step.id is not None) == enabled


def test_a_file_keeps_its_mode_owner_and_attributes(ws, session):
    file = ws / "f"
    file.write_text("1")
    try:
        os.setxattr(file, "user.origin", b"here")
    except OSError:
        unavailable("extended attributes")
    if os.geteuid() == 0:
        os.chown(file, 1234, 5678)
    file.chmod(0o2751)
    before = file.stat()
    for act, content in ((lambda: session.commit(session.put("f", b"2")), "2"), (session.undo, "1")):
        act()
        after = file.stat()
        assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
        assert file.read_text() == content and os.getxattr(file, "user.origin") == b"here"


def test_a_new_file_follows_the_umask(ws, session):
    previous = os.umask(0o027)
    try:
        session.commit(session.put("folder/f", b""))
    finally:
        os.umask(previous)
    assert snapshot(ws) == {"folder": ("drwxr-x---", None), "folder/f": ("-rw-r-----", b"")}


def test_hard_links_inside_stay_and_one_outside_is_spared(ws, outside, session):
    write_files(ws, {"f": "1", "deep/other": ""})
    os.link(ws / "f", ws / "deep/twin")
    assert session.commit(session.put("f", b"2")).notes == ()
    assert (ws / "f").samefile(ws / "deep/twin") and (ws / "f").read_text() == "2"

    os.link(ws / "f", outside / "store")
    step = session.commit(session.put("f", b"3"))
    assert "hard link outside the workspace" in step.notes[0] and step.changed == ("deep/twin", "f")
    assert (ws / "deep/twin").read_text() == "3" and (outside / "store").read_text() == "2"
    session.undo()
    assert (ws / "f").samefile(ws / "deep/twin") and (ws / "f").read_text() == "2"


STALE = {
    "content": lambda at: Put(at("f"), b"new", b"2"),
    "vanished": lambda at: Put(at("missing"), b"new", b"1"),
    "appeared": lambda at: Put(at("f"), b"new", None),
    "fifo": lambda at: Put(at("pipe"), b"new", b""),
    "removed content": lambda at: Remove(at("f"), before=b"2"),
    "unjudged entry removed": lambda at: Remove(at("d"), ()),
    "unjudged entry moved": lambda at: Move(at("d"), at("e"), ()),
    "unjudged entry copied": lambda at: Copy(at("d"), at("e"), ()),
    "taken destination": lambda at: Move(at("f"), at("d/x")),
    "into itself": lambda at: Copy(at("d"), at("d/e"), ("x",)),
    "file as parent": lambda at: Put(at("f/x"), b"", None),
    "name too long": lambda at: Put(at("made/" + "x" * 300), b"", None),
}


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("case", STALE)
def test_one_change_that_cannot_land_takes_back_the_rest(ws, open_session, case, enabled):
    write_files(ws, {"f": "1", "d/x": "x", "g": "g"})
    os.mkfifo(ws / "pipe")
    session = open_session(enabled=enabled)
    before, inode = snapshot(ws), (ws / "g").stat().st_ino
    with pytest.raises(Failed, match="Nothing was changed"):
        session.commit(session.put("a/b/c", b"c"), session.put("g", b"G"), STALE[case](session.target))
    assert snapshot(ws) == before and (ws / "g").stat().st_ino == inode


SWAPPED = {
    "modify": lambda at: Put(at("d/private.txt"), b"new", b"not for the agent\n"),
    "create": lambda at: Put(at("d/sub/new"), b"new", None),
    "remove": lambda at: Remove(at("d/private.txt")),
    "move out": lambda at: Move(at("d/private.txt"), at("stolen")),
    "copy out": lambda at: Copy(at("d/private.txt"), at("stolen")),
    "folder": lambda at: MakeFolder(at("d/sub")),
    "last name": lambda at: Put(at("leaf"), b"new", b"not for the agent\n"),
}


@pytest.mark.parametrize("case", SWAPPED)
def test_a_link_that_appears_after_the_decision_is_not_followed(ws, outside, session, case):
    (ws / "d").symlink_to(outside)
    (ws / "leaf").symlink_to(outside / "private.txt")
    before = snapshot(ws), snapshot(outside)
    with pytest.raises(Failed):
        session.commit(SWAPPED[case](session.target))
    assert (snapshot(ws), snapshot(outside)) == before


def test_a_move_to_another_file_system_is_a_copy_and_a_removal(ws, session, monkeypatch):
    write_files(ws, {"d/f": "1"})
    before, rename = snapshot(ws), nofollow.rename_to_free

    def across_devices(source_folder, source, *target):
        if source == "d":
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source_folder, source, *target)

    monkeypatch.setattr(nofollow, "rename_to_free", across_devices)
    session.commit(Move(session.target("d"), session.target("e"), ("f",)))
    assert snapshot(ws) == {"e": before["d"], "e/f": before["d/f"]}


def test_an_edit_needs_no_hard_links_from_the_file_system(ws, session, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    write_files(ws, {"f": "1"})
    monkeypatch.setattr(os, "link", refuse)
    session.commit(session.put("f", b"2"))
    assert os.listdir(ws) == ["f"] and (ws / "f").read_text() == "2"


def test_a_read_only_file_is_refused(ordinary_user, ws, session):
    write_files(ws, {"f": "1"})
    (ws / "f").chmod(0o444)
    with pytest.raises(Failed, match=r"read-only.*chmod"):
        session.commit(session.put("f", b"2"))
    assert (ws / "f").read_text() == "1"


def test_a_file_in_a_read_only_folder_is_written_in_place(ordinary_user, ws, session):
    write_files(ws, {"d/f": "long content"})
    (ws / "d").chmod(0o555)
    before = snapshot(ws)
    with pytest.raises(Failed):
        session.commit(session.put("d/f", b"2"), session.put("d/new", b""))
    assert snapshot(ws) == before
    session.commit(session.put("d/f", b"2"))
    assert (ws / "d/f").read_text() == "2"
    session.undo()
    assert snapshot(ws) == before


def test_changes_in_ignored_folders_and_outside_are_undone(ws, outside, session):
    write_files(ws, {".gitignore": "build/\n", "build/x": "1"})
    before = snapshot(ws), snapshot(outside)
    session.commit(
        session.put("build/x", b"2"),
        session.put(outside / "private.txt", b"2"),
        session.put(outside / "new/file", b"3"),
    )
    session.commit(Remove(session.target("build"), ("x",)))
    session.undo()
    session.undo()
    assert (snapshot(ws), snapshot(outside)) == before


def test_a_step_in_the_private_tmp_ends_with_its_session(ws, outside, open_session):
    first = open_session()
    first.commit(first.put("f", b"1"))
    note = Target("/tmp/note", str(outside / "note"), "/tmp/note", "/tmp/note")
    first.commit(Put(note, b"1", None))
    assert first.commit(Put(note, b"2", b"1")).changed == ("/tmp/note",)
    assert [write.target for write in first.history.plan_undo().writes] == [note]
    first.undo()
    assert (outside / "note").read_text() == "1"
    assert open_session().undo().data["changed"] == ["f"]


def test_a_file_that_history_cannot_hold_is_not_deleted(ws, open_session):
    write_files(ws, {"huge": b"x" * (65 << 20)})
    session = open_session(max_bytes=1 << 20)
    with pytest.raises(Failed, match=r"huge.*history\.max_bytes"):
        session.commit(Remove(session.target("huge")))
    assert os.listdir(ws) == ["huge"]


def test_a_deleted_workspace_is_not_made_again(ws, session):
    shutil.rmtree(ws)
    for act in (lambda: session.commit(session.put("f", b"")), lambda: session.history.begin("x", "call")):
        with pytest.raises(Failed, match="is gone"):
            act()
    assert not ws.exists()
