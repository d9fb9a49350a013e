"""Any sequence of calls, undone, restores the tree."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from handrail.core.changes import Copy, Link, MakeFolder, Move, Put, Remove
from handrail.core.errors import Failed
from handrail.files.nofollow import status_of
from handrail.files.walk import entries_under
from support import snapshot, write_files

NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/b", "a/x", "odd\n\udcff"])


def remove(path, other):
    shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def append(path, other):
    with path.open("ab") as file:
        file.write(os.fsencode(other.name))


def contents(target):
    return tuple(entries_under(target.real)) if os.path.isdir(target.real) and is_plain(target) else ()


def is_plain(target):
    return status_of(target.real) is not None and not os.path.islink(target.real)


def put(target, other):
    before = Path(target.real).read_bytes() if os.path.isfile(target.real) else None
    return Put(target, os.fsencode(other.shown), before)


BY_COMMAND = {
    "append": append,
    "remove": remove,
    "rename": Path.rename,
    "mkdir": lambda path, other: path.mkdir(parents=True),
    "chmod": lambda path, other: path.chmod(path.stat().st_mode ^ 0o011),
    "symlink": lambda path, other: path.symlink_to(other),
    "hard link": lambda path, other: os.link(other, path, follow_symlinks=False),
}
BY_TOOL = {
    "put": put,
    "folder": lambda target, other: MakeFolder(target),
    "link": lambda target, other: Link(target, other.real),
    "delete": lambda target, other: Remove(target, contents(target)),
    "move": lambda target, other: Move(target, other, contents(target)),
    "copy": lambda target, other: Copy(target, other, contents(target)),
}


def moves(table, most):
    return st.lists(st.tuples(st.sampled_from(list(table)), NAMES, NAMES), min_size=1, max_size=most)


def perform(session, call):
    def command():
        for move, name, other in call:
            with suppress(OSError):
                BY_COMMAND[move](session.root / name, session.root / other)

    if call[0][0] in BY_COMMAND:
        return session.act(command)
    before = snapshot(session.root)
    try:
        return session.commit(*(BY_TOOL[move](*map(session.target, names)) for move, *names in call))
    except Failed:
        assert snapshot(session.root) == before


@given(st.lists(moves(BY_COMMAND, 5) | moves(BY_TOOL, 2), min_size=3, max_size=10), st.booleans())
def test_undo_and_redo_pass_through_every_state(base, open_session, calls, inotify):
    root = Path(tempfile.mkdtemp(dir=base))
    write_files(root, {"a": "1", "d/a": "2", "d/e/b": "3"})
    session = open_session(root, inotify=inotify)
    states = [snapshot(root)]
    for call in calls:
        step = perform(session, call)
        assert bool(step and step.id) == (snapshot(root) != states[-1])
        if step and step.id:
            states.append(snapshot(root))
    for state in reversed(states[:-1]):
        session.undo()
        assert snapshot(root) == state
    for state in states[1:]:
        session.redo()
        assert snapshot(root) == state
    if len(states) > 1:
        session.undo(back_to=0)
        assert snapshot(root) == states[0]
    session.close()
