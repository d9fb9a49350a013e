"""A search sees the files that git does: by the ignore files above its folder, and by the index."""

import random

import pytest

from handrail import Toolbox
from handrail.files.git_index import read_index
from support import commit_all, git, write_files


async def seen(box, grep, **more):
    found = await grep(box, "hit", limit=2000, **more)
    paths = [line.partition(":")[0] for line in found.text.split("\n\n")[0].split("\n") if ":1:hit" in line]
    listed = (await box.call("glob", {"pattern": "[!.]*", "limit": 2000, **more})).data["paths"]
    assert paths == listed
    return paths


async def test_a_subfolder_sees_what_git_sees_there(ws, grep):
    chance = random.Random(3)
    rules = ["f", "*.x", "/f", "gen/", "app/f", "/p/app/gen", "p/*/g.x", "**/gen/f", "p/**/f", "*/app/**/g.x"]
    rules += ["app/gen/", "**/app/gen/*", "other/f", "[a-c]pp/g.?"]
    files = [folder + name for folder in ("", "gen/", "lib/", "lib/gen/") for name in ("f", "g.x")]
    write_files(ws / "p/app", dict.fromkeys(files, "hit"))
    git(ws, "init", "-q")
    outcomes = set()
    async with Toolbox(ws / "p/app") as box:
        for _ in range(8):
            for name in (".gitignore", "p/.gitignore", "p/app/.gitignore", ".git/info/exclude"):
                lines = [chance.choice(["", "", "!"]) + rule for rule in chance.sample(rules, 2)]
                write_files(ws, {name: "\n".join(lines)})
            git(ws, "read-tree", "--empty")
            git(ws / "p/app", "add", "-f", chance.choice(files))
            wanted = git(ws / "p/app", "ls-files", "-co", "--exclude-standard").split()
            wanted = sorted(name for name in wanted if name != ".gitignore")
            assert sorted(await seen(box, grep)) == wanted
            assert sorted(await seen(box, grep, path="lib")) == [
                name for name in wanted if name[:4] == "lib/"
            ]
            outcomes.add(len(wanted))
    assert len(outcomes) > 2


@pytest.mark.parametrize("cause", ["it is ignored there", "it is a repository", "that is the home", "no git"])
async def test_the_files_above_do_not_count_for_a_workspace_that_is_no_part(ws, grep, monkeypatch, cause):
    write_files(ws, {".gitignore": "*\n" if cause == "it is ignored there" else "f\n", "app/f": "hit"})
    for folder in {"no git": [], "it is a repository": [ws, ws / "app"]}.get(cause, [ws]):
        git(folder, "init", "-q")
    if cause == "that is the home":
        monkeypatch.setenv("HOME", str(ws))
    async with Toolbox(ws / "app") as box:
        assert await seen(box, grep) == ["f"]


async def test_what_git_tracks_is_seen_unless_a_search_file_or_a_rule_hides_it(ws, grep, outside):
    tracked = ["a [1].cfg", "dist/deep/kept", "dist/key", "min.cfg", "mod/in.cfg", "out/private.txt"]
    write_files(ws, dict.fromkeys(tracked, "hit") | {"blob.cfg": b"hit\0"})
    commit_all(ws / "mod")
    commit_all(ws)
    write_files(ws, dict.fromkeys(["dist/deep/new", "dist/more/new", "mod/new.cfg"], "hit"))
    write_files(ws, {".gitignore": "*.cfg\ndist/\nout\n", ".ignore": "min.cfg\n"})
    (ws / "out").rename(outside / "moved")
    (ws / "out").symlink_to(outside / "moved")
    async with Toolbox(ws, deny=["read(dist/key)"]) as box:
        found = await grep(box, "hit", output="count")
        assert found.text.startswith("a [1].cfg:1\ndist/deep/kept:1\nmod/in.cfg:1\n\n")
        listing = (await box.call("ls", {"path": "dist/deep"})).text
        assert "dist/" in (await box.call("ls", {})).data["entries"] and "kept" in listing
        git(ws, "rm", "-q", "--cached", "dist/deep/kept")
        assert "kept" not in (await grep(box, "hit")).text


@pytest.mark.parametrize("hashing", ["sha1", "sha256"])
@pytest.mark.parametrize("form", ["--index-version=2", "--index-version=4", "--split-index"])
def test_each_form_of_the_index_is_read(ws, hashing, form):
    write_files(ws, {f"{'long' * 40}/{number}": "" for number in range(200)} | {"é": "", "later": ""})
    git(ws, "init", "-q", f"--object-format={hashing}")
    git(ws, "add", "long*", "é")
    git(ws, "update-index", form)
    git(ws, "rm", "-q", "--cached", "*/7", "*/150")
    git(ws, "add", "--intent-to-add", "later")
    wanted = git(ws, "ls-files", "-z").encode().split(b"\0")[:-1]
    assert sorted(read_index(f"{ws}/.git/index").files) == wanted


def test_a_damaged_index_tracks_nothing_new(ws):
    write_files(ws, {"one": "", "two": ""})
    commit_all(ws)
    whole = (ws / ".git/index").read_bytes()
    for length in range(len(whole)):
        write_files(ws, {f"cut{length}": whole[:length].replace(b"one", b"../")})
        assert set(read_index(f"{ws}/cut{length}").files) <= {b"two"}
