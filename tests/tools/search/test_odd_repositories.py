"""A command can put anything in the place of git's index or an ignore file. A search still ends."""

import os
import struct

import pytest

from handrail import Toolbox
from handrail.files import checkouts
from handrail.files.git_index import read_index
from handrail.tools.search import stalling
from support import commit_all, git, need, write_files

SOON = {"limits": {"search_seconds": 5}}


def huge(path):
    with open(path, "wb") as file:
        file.write(b"#" * (1024 * 1024 - 2) + b"\n*.log\n")
        file.truncate(100 * 1024 * 1024)


def index_of(names, mode=0o100644):
    entries = (struct.pack(">24xI32xH", mode, min(len(name), 0xFFF)) + name for name in names)
    padded = (entry + b"\0" * (8 - len(entry) % 8) for entry in entries)
    return b"DIRC" + struct.pack(">II", 2, len(names)) + b"".join(padded)


@pytest.mark.parametrize(
    ("name", "make", "path"),
    [
        (".git/index", os.mkfifo, "."),
        (".git/index", lambda path: path.symlink_to("/dev/zero"), "."),
        (".git/index", huge, "."),
        (".git/info/exclude", os.mkfifo, "."),
        (".gitignore", os.mkfifo, "src"),
        (".gitignore", huge, "."),
        ("src/.ignore", os.mkfifo, "."),
        ("src/.ignore", lambda path: path.symlink_to("/dev/zero"), "."),
    ],
)
async def test_what_is_no_small_file_is_passed_over(ws, monkeypatch, name, make, path):
    need("rg")
    monkeypatch.setattr(stalling, "_PATIENCE", 0.05)
    write_files(ws, {"src/f": "hit", "src/ignored": "hit", ".rgignore": "ignored\n"})
    commit_all(ws)
    (ws / name).unlink(missing_ok=True)
    make(ws / name)
    async with Toolbox(ws, settings=SOON) as box:
        found = await box.call("grep", {"pattern": "hit", "path": path, "output": "files"})
        assert (found.ok, found.text.partition("\n\n")[0]) == (True, "src/f")
        assert (await box.call("glob", {"pattern": "f", "path": path})).data["paths"] == ["src/f"]


def test_an_index_whose_names_would_fill_the_memory_tracks_nothing(ws):
    write_files(ws, {"index": index_of([b"%d/" % number + b"a/" * 2000 + b"f" for number in range(40)])})
    assert not read_index(f"{ws}/index").files


def test_submodules_share_one_limit(ws, monkeypatch):
    write_files(ws, {f"{name}/.git/index": index_of([b"f"]) for name in "abc"})
    write_files(ws, {".git/index": index_of([b"a", b"b", b"c"], 0o160000)})
    monkeypatch.setattr(checkouts, "_MOST_REPOSITORIES", 3)
    assert checkouts.tracked_under(str(ws)).files == {"a/f", "b/f"}
    monkeypatch.setattr(checkouts, "MOST_WEIGHT", 500)
    assert checkouts.tracked_under(str(ws)).files == {"a/f"}


async def test_trying_many_rules_on_many_tracked_files_stops_at_the_time_limit(ws):
    need("rg")
    write_files(ws, {"f": "hit", ".gitignore": "[ab][cd]\n" * 20_000})
    git(ws, "init", "-q")
    write_files(ws, {".git/index": index_of([b"%d" % number for number in range(20_000)])})
    async with Toolbox(ws, settings={"limits": {"search_seconds": 0.5}}) as box:
        assert "limits.search_seconds" in (await box.call("grep", {"pattern": "hit"})).text


def test_an_index_elsewhere_counts_only_if_its_repository_owns_the_tree(ws, outside):
    write_files(outside, {"f": ""})
    commit_all(outside)
    git(outside, "worktree", "add", "-q", str(ws / "linked"))
    write_files(ws, {"forged/.git": f"gitdir: {outside}/.git\n", "link/f": ""})
    write_files(ws, {"copied/.git": (ws / "linked/.git").read_text()})
    (ws / "link/.git").symlink_to(outside / ".git")
    for name in ("linked", "forged", "link", "copied"):
        assert ("f" in checkouts.tracked_under(str(ws / name)).files) == (name == "linked"), name
    git(ws, "init", "-q")
    git(ws, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(outside), "module")
    assert "module/f" in checkouts.tracked_under(str(ws)).files
