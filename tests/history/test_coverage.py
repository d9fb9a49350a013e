"""Ignored files, and the repository's own state."""

import os
import shutil
import subprocess

import pytest
from handrail.history.scan.ignoring import IgnoreRules

from handrail.core.errors import Failed
from support import commit_all, git, snapshot, wait_for_file_clock, write_files

AS_SOMEONE = "git -c user.name=T -c user.email=t@example.invalid"


def test_small_ignored_files_are_covered_and_the_rest_is_named(ws, open_session):
    write_files(ws, {".gitignore": "build/\n*.local\n", "build/x": "1", "s.local": "1", "l.local": "1" * 99})
    session = open_session(max_ignored_file_bytes=50)
    step = session.sh("rm build/x s.local l.local")
    assert step.changed == ("s.local",)
    assert step.notes == ("Changed, but not covered by undo: build/ and l.local (git-ignored).",)
    session.undo()
    assert (ws / "s.local").read_text() == "1"


def test_only_the_ignored_folder_that_was_touched_is_named(ws, either):
    write_files(ws, {".gitignore": "one/\ntwo/\n", "one/deep/x": "1", "two/x": "1"})
    wait_for_file_clock()
    assert either.sh("echo 2 > one/deep/x").notes == (
        "Changed, but not covered by undo: one/ (git-ignored).",
    )


@pytest.mark.parametrize(
    "commands",
    [
        ["echo src > .gitignore && rm src/a"],
        ["echo src > .gitignore", "rm src/a"],
        ["echo '*' > src/.gitignore", "echo 2 > src/a"],
        ["echo new > .gitignore && mkdir new && mv src/a new"],
    ],
)
def test_a_command_cannot_ignore_its_way_out(ws, either, commands):
    write_files(ws, {"src/a": "1", ".gitignore": "other\n"})
    before = snapshot(ws)
    for command in commands:
        assert either.sh(command).notes == ()
    either.undo(back_to=0)
    assert snapshot(ws) == before


def test_nor_can_a_file_tool(ws, session):
    session.sh("mkdir src; echo 1 > src/a")
    session.commit(session.put(".gitignore", b"src\n"))
    assert session.sh("rm src/a").changed == ("src/a",)


def test_a_folder_that_is_no_longer_ignored_is_covered_but_not_new(ws, either):
    write_files(ws, {".gitignore": "build\n", "build/deep/x": "1"})
    assert either.sh("rm .gitignore").changed == (".gitignore",)
    assert either.sh("rm build/deep/x").changed == ("build/deep/x",)
    either.undo(back_to=0)
    assert (ws / "build/deep/x").read_text() == "1"


def test_a_person_can_take_a_folder_out_of_the_history(ws, either):
    either.sh("mkdir data; echo 1 > data/x")
    write_files(ws, {".gitignore": "data\n"})
    step = either.sh("rm data/x")
    assert step.changed == () and "data/" in step.notes[0]


def test_a_new_folder_stays_for_the_ignored_folder_in_it(ws, session):
    write_files(ws, {".gitignore": "cache/\n"})
    session.sh("mkdir -p pkg/cache; echo 1 | tee pkg/a > pkg/cache/x")
    assert "Left in place, for holding what undo does not cover: pkg/." in session.undo().text
    assert os.listdir(ws / "pkg") == ["cache"]


@pytest.mark.parametrize(
    "move", ["mv data kept", "mkdir kept; mv data/rows kept", "mkdir kept; mv big.log kept/rows"]
)
def test_undo_leaves_the_only_copy_of_what_was_moved_out_of_an_ignored_place(ws, either, move):
    rows = "row\n" * 300_000
    write_files(ws, {".gitignore": "data/\n*.log", "data/rows": rows, "big.log": rows, "old": "1"})
    wait_for_file_clock()
    step = either.sh(f"{move}; mv old renamed; cp -p kept/rows copy")
    assert step.changed == ("copy", "old", "renamed") and "kept/rows (moved in from there" in step.notes[0]
    either.undo()
    assert (ws / "kept/rows").read_text() == rows
    assert {"old", "renamed", "copy"} & set(os.listdir(ws)) == {"old"}


@pytest.mark.parametrize("ending", ["rm link", "sed -i s/2/3/ link", "mv other link"])
def test_a_write_through_a_link_that_is_gone_again_is_undone(ws, session, ending):
    write_files(ws, {"file": "1", "other": "1"})
    session.sh(f"ln file link; echo 2 >> link; {ending}")
    session.undo()
    assert (ws / "file").read_text() == "1"


def test_a_new_file_costs_no_walk_of_an_ignored_folder(ws, session, monkeypatch):
    write_files(ws, {".gitignore": "deps/", "deps/lib": "1"})
    session.sh("true")
    walked = []
    monkeypatch.setattr("handrail.history.tracker.was_touched", lambda *asked: walked.append(asked))
    assert session.sh("touch new").changed == ("new",) and not walked


CACHE = "mkdir -p c/v; printf '# Made by a tool.\\n*\\n' > c/.gitignore; touch c/CACHEDIR.TAG c/v/x"


def test_a_cache_that_ignores_itself_is_no_step(ws, either):
    either.commit(either.put("edited", b"1"))
    step = either.sh(CACHE)
    assert step.id is None and step.notes == ("Changed, but not covered by undo: c/ (git-ignored).",)
    either.undo()
    assert os.listdir(ws) == ["c"] and (ws / "c/.gitignore").exists()


def test_a_folder_stays_covered_when_a_command_marks_it_as_a_cache(ws, either):
    write_files(ws, {"c/work": "1"})
    either.sh(CACHE)
    either.sh("rm c/work")
    either.undo()
    assert (ws / "c/work").read_text() == "1"


RULES = [
    "build/", "/build", "*.log\n!keep.log", "a/**", "a/*\n!a/b", "**/b", "a/**/x.log", "*\n!*/",
    "b*d\n#x.log", "**/a/**/b", "/", "x.log/",
    "[ab]\n[", "?.log  ", "\\#x", "a/b/\r\nkeep.log\r\n", "**", "/*/b", "{a,build}", "[[:alpha:]]",
]  # fmt: skip
PATHS = ["build/", "a/", "a/b/", "a/build", "a/b/x.log", "a/x.log", "x.log", "keep.log", "#x", "b"]


def test_ignore_rules_agree_with_git(ws):
    write_files(ws, {f"{path}.keep" if path.endswith("/") else path: "" for path in PATHS})
    git(ws, "init", "--quiet")
    keys = [path.rstrip("/") for path in PATHS]
    for text in RULES:
        write_files(ws, {".gitignore": text})
        command = ["git", "-c", "core.excludesFile=", "check-ignore", *keys]
        expected = subprocess.run(command, cwd=ws, text=True, capture_output=True).stdout.split()
        rules, ignored = IgnoreRules(str(ws)), []
        for key in keys:
            if os.path.dirname(key) in ignored or rules.ignores(key, (ws / key).is_dir()):
                ignored.append(key)
        assert ignored == expected, text


def test_a_pattern_full_of_stars_is_quick(ws):
    write_files(ws, {".gitignore": "*a" * 30 + "b\n" + "**/a/" * 30 + "b\n"})
    rules = IgnoreRules(str(ws))
    assert not rules.ignores("a" * 200, True) and not rules.ignores("a/" * 60 + "c", True)


def test_the_repository_around_the_workspace_has_its_say(base, ws):
    write_files(base, {".git/HEAD": "", ".gitignore": "cache/\n"})
    assert IgnoreRules(str(ws)).ignores("cache", True)
    write_files(base, {".gitignore": "*\n"})
    assert not IgnoreRules(str(ws)).ignores("cache", True)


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
def test_the_repository_comes_back(ws, repository, session, command):
    before = git_state(ws)
    assert ".git/" in session.sh(command).changed
    session.undo()
    assert git_state(ws) == before
    session.redo()
    session.undo()
    assert git_state(ws) == before


@pytest.mark.parametrize("version", [2, 4])
def test_a_refreshed_index_is_neither_a_step_nor_a_conflict(ws, repository, session, version):
    git(ws, "update-index", f"--index-version={version}")
    index = (ws / ".git/index").read_bytes()
    assert session.sh("touch -d 2001-01-01 d/b && git status --short > /dev/null").id is None
    assert (ws / ".git/index").read_bytes() != index
    before = git_state(ws)
    session.sh("git commit -qam Third")
    os.utime(ws / "d/b", (1e8, 1e8))
    git(ws, "status")
    session.undo()
    assert git_state(ws) == before


def test_what_a_person_staged_is_a_conflict(ws, repository, session):
    session.sh("git add a")
    git(ws, "add", "untracked")
    with pytest.raises(Failed, match=r"\.git/index"):
        session.undo()


def test_undoing_a_commit_keeps_the_objects_that_a_later_one_needs(ws, repository, session):
    session.sh("git commit -qam Third")
    git(ws, "branch", "mine")
    session.undo()
    git(ws, "fsck", "--strict")
    assert git(ws, "show", "mine:a") == "uncommitted\n" and git(ws, "show", "main:a") == "2\n"


def test_a_new_repository_goes_whole(ws, session):
    write_files(ws, {"a": "1"})
    session.sh("git init -q")
    session.sh(f"git add a && {AS_SOMEONE} commit -qm First")
    session.undo()
    session.undo()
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
