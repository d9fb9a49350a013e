import os
import random

import pytest

from handrail import Toolbox
from handrail.core.errors import Invalid
from handrail.tools.search.globs import compile_glob
from support import commit_all, write_files


async def paths(box, pattern, **more):
    return (await box.call("glob", {"pattern": pattern, **more})).data["paths"]


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        ("*.py", ["a.py", "x/.b.py"], ["a.pyc", "a.py/b"]),
        ("x/*.py", ["x/a.py"], ["x/y/a.py", "y/x/a.py"]),
        ("/a", ["a"], ["x/a"]),
        ("x/**/a", ["x/a", "x/y/z/a"], ["x/ya"]),
        ("x/**", ["x/a", "x/y/a"], ["x"]),
        ("{x,y/z}/*.{c,h}", ["x/a.c", "y/z/a.h"], ["y/a.c"]),
        ("[!a-c]?", ["d1"], ["a1", "d"]),
        (r"\[id\].tsx", ["[id].tsx"], ["i.tsx"]),
        ("*a" * 30 + "b", ["a" * 30 + "b"], ["a" * 200]),
    ],
)
def test_globs(pattern, matches, misses):
    assert [path for path in matches + misses if compile_glob(pattern)(path)] == matches


@pytest.mark.parametrize("pattern", ["[a", "[z-a]", "{a,b}" * 20])
def test_a_bad_glob_is_invalid(pattern):
    with pytest.raises(Invalid):
        compile_glob(pattern)


def test_a_glob_cannot_blow_up():
    assert not compile_glob("**/a/" * 30 + "*a" * 30 + "b")("a/" * 100 + "a" * 100)


async def test_ls_marks_kinds_and_says_what_it_left_out(ws):
    write_files(ws, {".gitignore": "dist/", "dist/a": "", "src/a": "", ".env": "K=1", ".git/x": ""})
    (ws / "link").symlink_to("src")
    os.mkfifo(ws / "pipe")
    async with Toolbox(ws) as box:
        assert (await box.call("ls", {})).text == (
            ".gitignore\nlink@\npipe|\nsrc/\n\n[1 entry withheld by the policy.]\n"
            "[Skipped as ignored: dist/. Set include_ignored to see them.]"
        )
        assert "dist/" in (await box.call("ls", {"include_ignored": True})).data["entries"]
        assert (await box.call("ls", {"path": "dist"})).text == "a"
        assert "not a folder" in (await box.call("ls", {"path": "src/a"})).text


async def test_glob_finds_in_order_and_within_its_limit(ws, outside):
    write_files(ws, {"b.py": "", "a/z.py": "", "a/b/c.py": "", "key.pem": ""})
    (ws / "out").symlink_to(outside)
    async with Toolbox(ws, deny=["read(*.pem)"]) as box:
        assert await paths(box, "*.py") == ["a/b/c.py", "a/z.py", "b.py"]
        assert await paths(box, "./*.py") == ["b.py"]
        assert await paths(box, f"{ws}/a/*.py") == await paths(box, "a/*.py") == ["a/z.py"]
        assert await paths(box, "**/") == ["a/", "a/b/"]
        assert await paths(box, "*.txt") == []
        assert "The first 1 of 3 paths" in (await box.call("glob", {"pattern": "*.py", "limit": 1})).text
        assert (await box.call("glob", {"pattern": "../outside/*"})).status == "denied"
        right, wrong = [await box.call("glob", {"pattern": guess}) for guess in ("k*", "q*")]
    assert right.text == wrong.text


@pytest.mark.parametrize("repository", [True, False])
async def test_ignore_files_hold_with_and_without_git(ws, grep, repository):
    files = [
        "a.log",
        "keep.log",
        "build/keep.log",
        "src/gen/x",
        "src/b.log",
        "src/lib/gen/x",
        "src/lib/top",
        "top",
    ]
    write_files(ws, dict.fromkeys(files, "hit"))
    write_files(
        ws,
        {".gitignore": "*.log\r\n!keep.log\nbuild/\n/top\nsrc/lib/top\n", "src/.gitignore": "/gen\n!b.log"},
    )
    if repository:
        commit_all(ws)
    visible = ["keep.log", "src/b.log", "src/lib/gen/x"]
    async with Toolbox(ws) as box:

        async def found(**more):
            return (await grep(box, "^hit$", output="files", **more)).text.split("\n\n")[0].split("\n")

        assert await found() == await paths(box, "[!.]*") == visible
        assert await found(glob="*.log") == visible[:2]
        assert await found(path="src/lib") == await paths(box, "*", path="src/lib") == visible[2:]
        assert await found(include_ignored=True) == sorted(files)


async def test_the_walk_agrees_with_ripgrep_on_random_ignore_files(ws, grep):
    chance = random.Random(7)
    rules = [
        "a",
        "b/",
        "/a",
        "a/b",
        "*.x",
        "**/b/f",
        "a/**",
        "*",
        "f",
        "*/",
        "[ab]",
        "b/*",
        "{f,g.x}",
        "g.x  ",
    ]
    folders = ["", "a/", "b/", "a/b/", "a/b/a/", "b/b/"]
    for tree in range(40):
        write_files(ws / f"t{tree}", {folder + name: "hit" for folder in folders for name in ("f", "g.x")})
        for _ in range(4):
            name = chance.choice(folders) + chance.choice([".gitignore", ".gitignore", ".ignore"])
            lines = [chance.choice(["", "", "!"]) + rule for rule in chance.sample(rules, 2)]
            write_files(ws / f"t{tree}", {name: "\n".join(lines)})
    async with Toolbox(ws) as box:
        found = await grep(box, "hit", output="files", limit=2000)
        assert found.text.split("\n\n")[0].split("\n") == await paths(box, "{f,g.x}", limit=2000)
        assert 100 < found.data["files"] < 400
        for tree in range(8):
            await grep(box, "hit", output="files", path=f"t{tree}/a/b")


async def test_ls_names_an_ignored_file_and_glob_only_counts_it(ws):
    write_files(ws, {".gitignore": "*.log\ndist/", "a.log": "", "dist/a": ""})
    async with Toolbox(ws) as box:
        assert "ignored: a.log and dist/." in (await box.call("ls", {})).text
        assert "ignored: dist/; 1 file." in (await box.call("glob", {"pattern": "*"})).text
