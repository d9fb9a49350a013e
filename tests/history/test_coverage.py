"""Ignored files, rebuildable folders, and the repository's own state."""

import os
import shutil
import subprocess

import pytest

from handrail.core.errors import Failed
from handrail.history.ignoring import IgnoreRules
from support import commit_all, git, snapshot, wait_for_file_clock, write_files

AS_SOMEONE = "git -c user.name=T -c user.email=t@example.invalid"


def test_ignored_files_are_covered(ws, each):
    write_files(ws, {".gitignore": "build/\n*.db\n", "build/deep/x": "1", "dev.db": os.urandom(2_000_000)})
    before = snapshot(ws)
    step = each.sh("rm -r build; echo > dev.db")
    assert (step.changed, step.notes) == (("build/deep/x", "dev.db"), ())
    assert each.undo().ok and snapshot(ws) == before


def test_a_builds_outputs_get_their_old_time_back_and_sources_a_new_one(ws, either):
    write_files(ws, {".gitignore": "build/\n*.o\n", "build/app": "1", "a.o": "1", "a.c": "1"})
    for name in ("build/app", "a.o", "a.c"):
        os.utime(ws / name, (1e9, 1e9))
    either.sh("echo 2 | tee a.c > a.o; rm -r build")
    either.undo()
    assert [(ws / name).stat().st_mtime == 1e9 for name in ("build/app", "a.o", "a.c")] == [True, True, False]


@pytest.mark.parametrize("marker", ["pyvenv.cfg", "CACHEDIR.TAG"])
def test_a_folder_stays_covered_when_a_command_marks_it_as_rebuildable(ws, either, marker):
    write_files(ws, {"c/work": "1"})
    either.sh(f"touch c/{marker}")
    either.sh("rm c/work")
    assert either.undo().ok and (ws / "c/work").read_text() == "1"


@pytest.mark.parametrize("move", ["mv node_modules/rows kept", "mv ../outside/rows kept"])
def test_undo_leaves_the_only_copy_of_what_was_moved_in_from_where_no_scan_looks(ws, outside, session, move):
    write_files(ws, {"node_modules/rows": "rows", outside / "rows": "rows", "old": "1"})
    wait_for_file_clock()
    step = session.sh(f"mkdir kept; {move}; mv old renamed; cp -p kept/rows copy")
    assert "moved in from out of its sight: kept/rows" in step.notes[0]
    session.undo()
    assert (ws / "kept/rows").read_text() == "rows"
    assert {"old", "renamed", "copy"} & set(os.listdir(ws)) == {"old"}


def test_only_the_rebuildable_folder_that_was_touched_is_named(ws, open_session):
    write_files(ws, {"one/node_modules/deep/x": "1", "two/node_modules/x": "1"})
    for inotify in (True, False):
        wait_for_file_clock()
        (note,) = open_session(inotify=inotify).sh("echo 2 >> one/node_modules/deep/x").notes
        assert note == "Not saved for undo, since a tool can rebuild it: one/node_modules/."


@pytest.mark.parametrize("ending", ["rm link", "sed -i s/2/3/ link", "mv other link"])
def test_a_write_through_a_link_that_is_gone_again_is_undone(ws, either, ending):
    write_files(ws, {"file": "1", "other": "1"})
    either.sh(f"ln file link; echo 2 >> link; {ending}")
    either.undo()
    assert (ws / "file").read_text() == "1"


@pytest.mark.parametrize(
    "command",
    ["mkdir __pycache__; echo 1 > __pycache__/a.pyc", "mkdir .x_cache; touch .x_cache/{CACHEDIR.TAG,entry}"],
)
def test_filling_a_cache_is_no_step(ws, either, command):
    either.sh("echo 1 > edited")
    step = either.sh(command)
    assert (step.id, step.notes) == (None, ())
    assert either.undo().ok and not (ws / "edited").exists()


RULES = [
    "build/", "/build", "*.log\n!keep.log", "a/**", "a/*\n!a/b", "**/b", "a/**/x.log", "*\n!*/",
    "b*d\n#x.log", "**/a/**/b", "/", "x.log/",
    "[ab]\n[", "?.log  ", "\\#x", "a/b/\r\nkeep.log\r\n", "**", "/*/b", "{a,build}", "[[:alpha:]]",
]  # fmt: skip
PATHS = ["build/", "a/", "a/b/", "a/build", "a/b/x.log", "a/x.log", "x.log", "keep.log", "#x", "b"]


def test_ignore_rules_agree_with_git(ws):
    write_files(ws, {f"{path}.keep" if path.endswith("/") else path: "" for path in PATHS})
    git(ws, "init", "--quiet")
    keys = [f"{path}.keep" if path.endswith("/") else path for path in PATHS]
    for text in RULES:
        write_files(ws, {".gitignore": text})
        command = ["git", "-c", "core.excludesFile=", "check-ignore", *keys]
        expected = subprocess.run(command, cwd=ws, text=True, capture_output=True).stdout.split()
        rules = IgnoreRules(str(ws))
        assert [key for key in keys if rules.ignores(f"{ws}/{key}")] == expected, text


def test_a_pattern_full_of_stars_is_quick(ws):
    write_files(ws, {".gitignore": "*a" * 30 + "b\n" + "**/a/" * 30 + "b\n"})
    rules = IgnoreRules(str(ws))
    assert not rules.ignores(f"{ws}/{'a' * 200}") and not rules.ignores(f"{ws}/{'a/' * 60}c")


@pytest.fixture
def repository(ws):
    write_files(ws, {"a": "1\n", "d/b": "1\n"})
    commit_all(ws)
    write_files(ws, {"a": "2\n"})
    git(ws, "commit", "-qam", "Second")
    write_files(ws, {"a": "uncommitted\n", "untracked": "x"})


def git_state(ws):
    git(ws, "fsck", "--strict")
    return [git(ws, *query.split()) for query in ("log --all --format=%H%d", "status --short", "diff HEAD")]


@pytest.mark.parametrize(
    "command",
    [
        "git reset -q --hard HEAD~1 && git clean -qfd",
        "rm -rf .git/objects",
        "rm -rf .git",
        "git add -A && git commit -qm Third && git tag v1",
        "git stash -qu && git checkout -qb other HEAD~1",
        "git reset -q HEAD~1 && git reflog expire --expire=now --all && git gc -q --prune=now",
    ],
)
def test_the_repository_comes_back(ws, repository, either, command):
    if either.listens and command == "rm -rf .git":
        command = "rm -rf .git/{objects,refs,index,logs}"  # The sandbox protects the config and the hooks.
    before = git_state(ws)
    assert ".git/" in either.sh(command).changed
    either.undo()
    assert git_state(ws) == before
    either.redo()
    either.undo()
    assert git_state(ws) == before


@pytest.mark.parametrize("version", [2, 4])
def test_a_refreshed_index_is_neither_a_step_nor_a_conflict(ws, repository, either, version):
    git(ws, "update-index", f"--index-version={version}")
    index = (ws / ".git/index").read_bytes()
    assert either.sh("touch -d 2001-01-01 d/b && git status --short > /dev/null").id is None
    assert (ws / ".git/index").read_bytes() != index
    before = git_state(ws)
    either.sh("git commit -qam Third")
    os.utime(ws / "d/b", (1e8, 1e8))
    git(ws, "status")
    either.undo()
    assert git_state(ws) == before


def test_what_a_person_staged_is_a_conflict(ws, repository, either):
    either.sh("git add a")
    git(ws, "add", "untracked")
    with pytest.raises(Failed, match=r"\.git/index"):
        either.undo()


def test_undoing_a_commit_keeps_the_objects_that_a_later_one_needs(ws, repository, either):
    either.sh("git commit -qam Third")
    git(ws, "branch", "mine")
    either.undo()
    git(ws, "fsck", "--strict")
    assert git(ws, "show", "mine:a") == "uncommitted\n" and git(ws, "show", "main:a") == "2\n"


def test_redo_brings_back_objects_that_git_has_pruned_since(ws, repository, either):
    either.sh("echo new > new && git add new && git commit -qm new")
    made = git(ws, "rev-parse", "HEAD")
    assert either.undo().ok
    git(ws, "prune")
    assert either.redo().ok and git(ws, "rev-parse", "HEAD^{commit}") == made
    git(ws, "fsck")


def test_a_submodules_repository_goes_with_its_objects(ws, repository, either):
    before = snapshot(ws)
    either.sh("mkdir -p .git/modules && git clone -q --no-hardlinks --bare . .git/modules/sub")
    assert either.undo().ok and snapshot(ws) == before


def test_a_new_repository_goes_whole(ws, either):
    write_files(ws, {"a": "1"})
    either.sh("git init -q")
    either.sh(f"git add a && {AS_SOMEONE} commit -qm First")
    either.undo()
    either.undo()
    assert os.listdir(ws) == ["a"]


def test_a_pack_too_large_to_copy_is_linked_and_checked(ws, open_session):
    write_files(ws, {"noise": os.urandom(600_000)})
    commit_all(ws)
    git(ws, "gc", "-q")
    (ws / "noise").unlink()
    (pack,) = (ws / ".git/objects/pack").glob("*.pack")
    session = open_session()
    session.sh("true")
    assert pack.stat().st_nlink == 1

    small = shutil.copytree(ws, ws.with_name("small"))
    pack = small / pack.relative_to(ws)
    session = open_session(small, max_bytes=500_000)
    session.sh("rm -rf .git/objects")
    session.undo()
    git(small, "fsck", "--strict")

    small = shutil.copytree(small, ws.with_name("altered"))
    session = open_session(small, max_bytes=500_000)
    session.sh(
        "chmod u+w .git/objects/pack/*.pack && echo junk | tee -a .git/objects/pack/*.pack > /dev/null"
    )
    with pytest.raises(Failed, match="altered"):
        session.undo()
