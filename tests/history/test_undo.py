import os
import shutil
import stat

import pytest

from handrail.core.errors import Failed
from handrail.history.history import Step
from support import snapshot, unavailable, wait_for_file_clock, write_files

TREE = {"src/a.py": "a\n", "src/deep/b.bin": bytes(range(256)), "big": b"x" * 300_000, "top": "top\n"}
COMMANDS = [
    "rm -rf src big",
    "sed -i s/a/b/ src/a.py && chmod 600 src/a.py && chmod 700 src/deep",
    "mv src lib && ln -s lib src",
    "mkdir -p x/y/empty && seq 9 > x/y/z",
    "rm top && mkdir top && echo inner > top/f",
    "rm -r src && echo flat > src",
    "mv src/a.py t && mv top src/a.py && mv t top",
    "mv src/deep t && mv src t/src && mv t src",
    "ln -s nowhere dangling && ln -sf /etc/hostname top",
    "mkfifo -m 640 pipe && rm top && mkfifo top",
    r"""echo 1 > $'new\nline' && mkdir $'\xff\xfe' && echo 2 > $'\xff\xfe/-\x80 *'""",
    "cp -p top t && echo TOP > top && touch -r t top && rm t",
    "echo more >> big && : > top",
    "mv src lib && echo 2 >> lib/a.py && mv lib/deep out && rm out/b.bin && mkdir src && mv big src",
    "mv top backup && cp backup top",
    "ln top twin && echo through >> twin && rm twin",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_is_undone_and_redone_exactly(ws, each, command):
    write_files(ws, TREE)
    wait_for_file_clock()
    before = snapshot(ws)
    assert each.sh(command).notes == ()
    after = snapshot(ws)
    assert after != before
    for _ in range(2):
        each.undo()
        assert snapshot(ws) == before
        each.redo()
        assert snapshot(ws) == after


def test_a_step_lists_what_changed(ws, each):
    write_files(ws, TREE)
    step = each.sh("rm -r src/deep; mkdir -p new/empty; echo 1 >> top; touch big")
    assert step.changed == ("new/empty/", "src/deep/b.bin", "top")


@pytest.mark.parametrize("command", ["true", "touch top", "cp top t && mv t top", "echo 1 > t; rm t"])
def test_a_command_that_leaves_all_as_it_was_is_no_step(ws, either, command):
    write_files(ws, TREE)
    assert either.sh(command) == Step(None)
    with pytest.raises(Failed, match="nothing to undo"):
        either.undo()


def test_a_write_through_a_mapping_is_undone(ws, each):
    write_files(ws, TREE)
    scribble = "f = open('big', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); m[:3] = b'new'"
    assert each.sh(f'python -c "import mmap; {scribble}"').changed == ("big",)
    each.undo()
    assert (ws / "big").read_bytes() == TREE["big"]


@pytest.mark.parametrize(
    "command", ["echo 2 >> a", "rm b", "rm a b", "sed -i s/1/2/ b", "chmod 600 a", "chmod 600 a; rm b"]
)
def test_hard_links_come_back_as_links(ws, either, command):
    write_files(ws, {"a": "1\n"})
    os.link(ws / "a", ws / "b")
    before = snapshot(ws)
    either.sh(command)
    either.undo()
    assert snapshot(ws) == before and (ws / "a").samefile(ws / "b")


def test_a_persons_write_through_a_link_outside_is_kept(ws, outside, either):
    os.link(outside / "private.txt", ws / "f")
    either.sh("true")
    (outside / "private.txt").write_text("mine\n")
    either.sh("rm f")
    either.undo()
    assert (ws / "f").read_text() == "mine\n"


def test_a_persons_write_through_a_link_that_is_gone_again_is_kept(ws, session):
    session.sh("echo 1 > f")
    os.link(ws / "f", ws / "twin")
    (ws / "twin").write_text("mine")
    (ws / "twin").unlink()
    session.sh("rm f")
    session.undo()
    assert (ws / "f").read_text() == "mine"


def test_a_folder_swapped_for_a_link_brings_nothing_in(ws, outside, either):
    write_files(ws, {"d/private.txt": "own\n"})
    before = snapshot(ws), snapshot(outside)
    step = either.sh(f"echo 1 > d/private.txt; rm -r d; ln -s {outside} d")
    assert "not for the agent" not in either.history.diff(step.id, lambda path: True)
    either.undo()
    assert (snapshot(ws), snapshot(outside)) == before


def test_the_owner_comes_back(ws, session):
    write_files(ws, {"d/f": ""})
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for name in ("d", "d/f"):
        os.chown(ws / name, *owner)
    session.sh("rm -r d")
    session.undo()
    assert {(status.st_uid, status.st_gid) for status in map(os.stat, (ws / "d", ws / "d/f"))} == {owner}


def test_a_persons_work_between_calls_stays(ws, each):
    write_files(ws, {"a": "1", "b": "1"})
    each.sh("echo 2 > a")
    write_files(ws, {"a": "mine", "b": "mine", "c": "mine"})
    mine = snapshot(ws)
    each.sh("rm a b c")
    each.undo()
    assert snapshot(ws) == mine


CONFLICTS = {
    "edited": ("echo 2 > a; echo 2 > d/b", lambda ws: (ws / "a").write_text("mine"), "a"),
    "removed": ("echo 2 > a; echo 2 > d/b", lambda ws: (ws / "a").unlink(), "a"),
    "made again": ("rm a d/b", lambda ws: (ws / "a").write_text("mine"), "a"),
    "mode": ("echo 2 > a", lambda ws: (ws / "a").chmod(0o700), "a"),
    "added to": ("mkdir new; echo 2 > a", lambda ws: write_files(ws, {"new/sub/mine": "x"}), "new/sub"),
    "parent gone": ("rm d/b; echo 2 > a", lambda ws: (ws / "d").rmdir(), "d"),
    "parent a link": ("rm d/b", lambda ws: ((ws / "d").rmdir(), (ws / "d").symlink_to("..")), "d"),
}


@pytest.mark.parametrize("case", CONFLICTS)
def test_a_conflict_changes_nothing_unless_forced_and_then_loses_nothing(ws, either, case):
    command, meddle, name = CONFLICTS[case]
    write_files(ws, {"a": "1", "d/b": "1"})
    before = snapshot(ws)
    either.sh(command)
    meddle(ws)
    mine = snapshot(ws)
    with pytest.raises(Failed, match=f"would be lost: {name}\\."):
        either.undo()
    assert snapshot(ws) == mine
    assert "Overwritten by force" in either.undo(force=True).text and snapshot(ws) == before
    either.redo()
    assert snapshot(ws) == mine


@pytest.mark.parametrize("name", ["big", "src"])
def test_what_has_taken_the_place_of_something_moved_is_not_moved_back(ws, open_session, name):
    write_files(ws, TREE)
    session = open_session(listens=True)
    session.sh(f"mv {name} moved")
    (ws / "moved").rename(ws / "elsewhere")
    write_files(ws, {"moved": "mine"})
    with pytest.raises(Failed, match="replaced since: moved"):
        session.undo()


def test_what_a_forced_redo_overwrote_can_be_had_back(ws, session):
    session.sh("echo 1 > a")
    session.undo()
    write_files(ws, {"a": "mine"})
    with pytest.raises(Failed, match="redo --force"):
        session.redo()
    session.undo(session.redo(force=True).data["step"])
    assert (ws / "a").read_text() == "mine"


@pytest.mark.parametrize("name", ["d/a", "d/late"])
def test_a_change_between_approval_and_undo_stops_it(ws, session, name):
    session.sh("mkdir d; echo 1 > d/a; echo 1 > b")
    reversal = session.history.plan_undo()
    write_files(ws, {name: "mine"})
    mine = snapshot(ws)
    with pytest.raises(Failed, match="changed since"):
        session.apply(reversal)
    assert snapshot(ws) == mine


def test_undo_and_redo_walk_the_steps_and_a_new_call_ends_redo(ws, either):
    for number in "123":
        either.sh(f"printf {number} > f")
    seen = []
    for move in (either.undo, either.undo, either.redo, either.undo, either.redo, either.redo):
        move()
        seen.append((ws / "f").read_text())
    assert "".join(seen) == "212123"
    either.undo()
    either.sh("echo > other")
    with pytest.raises(Failed, match="nothing to redo"):
        either.redo()


def test_a_step_is_undone_by_its_number(ws, either):
    first = either.sh("echo 1 > a")
    either.sh("echo 1 > b")
    either.undo(first.id)
    assert os.listdir(ws) == ["b"]
    with pytest.raises(Failed, match="undone already"):
        either.undo(first.id)
    with pytest.raises(Failed, match="no step"):
        either.undo(10**30)


def test_going_back_to_a_step_and_forth_again(ws, either):
    first = either.sh("echo 1 > a")
    then = snapshot(ws)
    either.sh("echo 2 > a; mkdir d")
    either.sh("rm a")
    either.undo()
    either.sh("mv a d")
    last = snapshot(ws)
    either.undo(back_to=first.id)
    assert snapshot(ws) == then
    either.redo()
    assert snapshot(ws) == last
    either.undo(back_to=0)
    assert snapshot(ws) == {}
    with pytest.raises(Failed, match="nothing to undo"):
        either.undo()


def test_going_back_does_not_pass_over_a_persons_edit(ws, either):
    either.sh("echo 1 > a")
    write_files(ws, {"a": "mine\n"})
    either.sh("echo 2 >> a")
    with pytest.raises(Failed, match="would be lost: a"):
        either.undo(back_to=0)


def test_a_mode_that_was_changed_through_another_name_is_no_conflict(ws, either):
    either.sh("echo 1 > a; ln a b")
    assert either.sh("chmod 600 b").changed == ("a", "b")
    either.undo(back_to=0)
    assert os.listdir(ws) == []


def test_an_edit_inside_a_checkpoint_joins_its_step(ws, session):
    def edit_and_format():
        write_files(ws, {"a": "first"})
        session.commit(session.put("a", b"edited"), session.put("b", b"edited"))
        session.sh("echo formatted > b")

    assert session.act(edit_and_format).changed == ("a", "b") and session.kinds() == ["call"]
    session.undo()
    assert os.listdir(ws) == []


def test_a_workspace_that_a_command_removed_comes_back(ws, session):
    write_files(ws, TREE)
    before = snapshot(ws)
    session.act(lambda: shutil.rmtree(ws))
    session.undo()
    assert snapshot(ws) == before
    assert session.sh("rm top").changed == ("top",)


def test_a_path_longer_than_the_kernel_takes_is_watched_and_undone(ws, session):
    descend = f"for i in $(seq 45); do mkdir -p {'d' * 200} && cd {'d' * 200}; done"
    session.sh(descend)
    feed = session.watcher.subscribe()
    feed.drain()
    (changed,) = session.sh(f"{descend}; echo 1 > f").changed
    assert len(changed) > 9000 and feed.drain() == {changed}
    session.undo()
    session.undo()
    assert os.listdir(ws) == []


def test_a_socket_goes_and_comes_back(ws, either):
    either.sh("""mkdir d; python -c 'import socket; socket.socket(socket.AF_UNIX).bind("d/socket")'""")
    assert either.undo().ok and os.listdir(ws) == []
    assert either.redo().ok and stat.S_ISSOCK((ws / "d/socket").lstat().st_mode)


@pytest.mark.parametrize(
    "command",
    [
        "chmod -R u+w locked && rm -r locked",
        "chmod u+w locked && echo 1 > locked/new && rm -f locked/f && chmod u-w locked",
        "mkdir -p m/n && echo 1 > m/n/f && chmod -R a-w m",
        "chmod u+w locked && mv locked/sub locked/moved 2> /dev/null; chmod u-w locked; mv locked other",
        "chmod u+w locked/f && echo 2 > locked/f && chmod u-w locked/f",
    ],
)
def test_read_only_files_and_folders_do_not_stop_an_ordinary_user(ordinary_user, ws, session, command):
    session.sh("mkdir -p locked/sub && echo 1 | tee locked/f > locked/sub/g && chmod -R a-w locked")
    before = snapshot(ws)
    session.sh(command)
    after = snapshot(ws)
    session.undo()
    assert snapshot(ws) == before
    session.redo()
    assert snapshot(ws) == after


@pytest.mark.parametrize("name", ["src", "top"])
def test_taking_all_permissions_away_is_undone(ordinary_user, ws, session, name):
    write_files(ws, TREE)
    before = snapshot(ws)
    session.sh(f"chmod 0 {name}")
    session.undo()
    assert snapshot(ws) == before


def test_what_was_in_an_unreadable_folder_is_not_taken_for_new(ordinary_user, ws, open_session):
    write_files(ws, {"closed/mine": "1"})
    (ws / "closed").chmod(0)
    session = open_session()
    assert session.sh("chmod 755 closed").changed == ("closed/",)
    assert session.sh("rm closed/mine").changed == ("closed/mine",)
    session.undo(back_to=0)
    (ws / "closed").chmod(0o755)
    assert (ws / "closed/mine").read_text() == "1"


@pytest.mark.parametrize(
    ("asked", "command"), [({"step": 1}, "undo 1 --force"), ({"back_to": 0}, "undo --to 0 --force")]
)
def test_a_conflict_names_the_command_that_forces_the_same_steps(ws, session, asked, command):
    session.sh("echo 1 > a")
    session.sh("echo 1 > b")
    (ws / "a").write_text("mine")
    with pytest.raises(Failed, match=f"`handrail {command}`"):
        session.undo(**asked)


def test_a_command_does_not_take_over_a_change_that_another_session_has_built_on(ws, open_session):
    write_files(ws, {"f": "1"})
    first, second = open_session(), open_session()
    second.sh("true")

    def command():
        (ws / "f").write_text("2")
        second.commit(second.put("f", b"3"))
        (ws / "f").write_text("4")

    first.act(command)
    first.undo()
    assert (ws / "f").read_text() == "3"


def test_attributes_come_back(ws, either):
    def attributes():
        paths = (ws / name for name in snapshot(ws))
        return {path: {name: os.getxattr(path, name) for name in os.listxattr(path)} for path in paths}

    write_files(ws, {"changed": "1", "removed": "1", "d/f": "1", "plain": "1"})
    for name in ("changed", "removed", "d"):
        try:
            os.setxattr(ws / name, "user.origin", name.encode())
        except OSError:
            unavailable("extended attributes")
    before = attributes()
    script = "os.setxattr('changed', 'user.origin', b'new'); os.setxattr('plain', 'user.added', b'1')"
    step = either.sh(f'rm -r removed d; python -c "import os; {script}"')
    assert step.changed == ("changed", "d/f", "plain", "removed")
    after = attributes()
    assert either.undo().ok and attributes() == before
    assert either.redo().ok and attributes() == after


@pytest.mark.parametrize("size", [30 << 20, 1 << 40])
@pytest.mark.parametrize("command", ["rm disk", "printf new | dd of=disk conv=notrunc status=none"])
def test_a_sparse_file_stays_sparse(base, ws, either, size, command):
    with open(ws / "disk", "wb") as disk:
        for offset in (0, size // 2):
            os.pwrite(disk.fileno(), b"old", offset)
        disk.truncate(size)
    assert either.sh(command).notes == ()
    assert either.undo().ok
    with open(ws / "disk", "rb") as disk:
        assert [os.pread(disk.fileno(), 4, offset) for offset in (0, size // 2)] == [b"old\0"] * 2
    assert (ws / "disk").stat().st_size == size
    assert sum(path.lstat().st_blocks for path in base.rglob("*")) * 512 < 15 << 20


def test_links_that_several_steps_took_apart_come_back_as_links(ws, either):
    write_files(ws, {"a": "1"})
    os.link(ws / "a", ws / "b")
    either.sh("rm a")
    either.sh("rm b")
    assert either.undo().ok and either.undo().ok and (ws / "a").samefile(ws / "b")


@pytest.mark.parametrize("command", ["echo 2 >> a; mv d e", "chmod 600 a; mv d e", "mv d e; rm a e/twin"])
def test_a_file_with_a_name_in_a_folder_that_moved_comes_back_as_one(ws, either, command):
    write_files(ws, {"d/twin": "1"})
    os.link(ws / "d/twin", ws / "a")
    before = snapshot(ws)
    either.sh(command)
    assert either.undo().ok and snapshot(ws) == before and (ws / "a").samefile(ws / "d/twin")


@pytest.mark.parametrize("start", [{}, {"d": "a file"}])
def test_going_back_over_a_persons_file_that_a_later_step_removed(ws, session, start):
    write_files(ws, start)
    session.sh("rm -f d; mkdir d")
    write_files(ws, {"d/mine": "1"})
    session.sh("rm d/mine")
    with pytest.raises(Failed, match="would be lost: d"):
        session.undo(back_to=0)
    assert session.undo(back_to=0, force=True).ok and (ws / ("d" if start else "d/mine")).is_file()
