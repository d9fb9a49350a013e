import os

import pytest

from handrail import Toolbox
from handrail.core.settings import ProfileSettings
from handrail.tools.search import hits, line_ends
from support import Answers, bash, need, write_files


def lines(result):
    return result.text.split("\n\n")[0].split("\n")


async def test_options(ws, grep):
    write_files(ws, {"b.py": "one\nTwo\n3\n4\n5\ntwo (2)\n", "a/c.txt": "--two\r\n", "a.md": "two two\n"})
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "two")) == ["a/c.txt:1:--two", "a.md:1:two two", "b.py:6:two (2)"]
        assert lines(await grep(box, "--two$")) == ["a/c.txt:1:--two"]
        assert lines(await grep(box, "o (", literal=True)) == ["b.py:6:two (2)"]
        assert lines(await grep(box, r"^[[:upper:]]\w+")) == ["b.py:2:Two"]
        assert lines(await grep(box, "(?<=-)two")) == ["a/c.txt:1:--two"]
        assert lines(await grep(box, "two", output="files", glob="*.{md,txt}")) == ["a/c.txt", "a.md"]
        assert lines(await grep(box, "two", output="count", glob="!a.*", ignore_case=True)) == [
            "a/c.txt:1",
            "b.py:2",
        ]
        assert lines(await grep(box, "two", path="a", glob="a/*.txt")) == ["a/c.txt:1:--two"]
        around = await grep(box, "two", path="b.py", ignore_case=True, context=1)
        assert lines(around) == ["b.py-1-one", "b.py:2:Two", "b.py-3-3", "--", "b.py-5-5", "b.py:6:two (2)"]
        assert "No matches.\n\n[Skipped, if any: binary files" in (await grep(box, "two", glob="*.rs")).text


async def test_bad_input(ws, grep):
    write_files(ws, {"blob": b"\0\1", "source/f": ""})
    os.mkfifo(ws / "pipe")
    async with Toolbox(ws) as box:
        for pattern, more in [
            ("(", {}),
            ("a\nb", {}),
            (r"a\nb", {}),
            ("a", {"glob": "["}),
            ("a", {"limit": 2001}),
        ]:
            assert (await grep(box, pattern, **more)).status == "invalid"
        for path, cause in {"blob": "binary", "pipe": "FIFO", "sorce": "Did you mean source?"}.items():
            assert cause in (await grep(box, "a", path=path)).text


@pytest.mark.parametrize("one_pass_bytes", [100, 100_000])
async def test_the_first_hits_are_shown_in_order(ws, grep, monkeypatch, one_pass_bytes):
    monkeypatch.setattr(hits, "_ONE_PASS_BYTES", one_pass_bytes)
    write_files(ws, {f"d{n % 7}/f{n:02}": "hit\n" * 3 for n in range(60)})
    async with Toolbox(ws) as box:
        result = await grep(box, "hit", limit=4, context=1)
    assert lines(result) == [
        "d0/f00:1:hit",
        "d0/f00:2:hit",
        "d0/f00:3:hit",
        "--",
        "d0/f07:1:hit",
        "d0/f07-2-hit",
    ]
    assert "The first 4 of 180 matching lines" in result.text


async def test_awkward_files(ws, grep, outside):
    write_files(
        ws,
        {
            "blob": b"hit\0",
            "late-nul": b"hit\n" + b"filler\n" * 50_000 + b"\0",
            "long": "é" * 9000 + "hit",
            "new\nline": "hit",
            os.fsdecode(b"raw\xff"): "hit",
            "marked": "\ufeffhit",
            "wide": "x\r\nhit é\r\n".encode("utf-16"),
            "-": "hit",
        },
    )
    write_files(outside, {"f": "hit"})
    (ws / "link").symlink_to("marked")
    (ws / "out").symlink_to(outside)
    os.mkfifo(ws / "pipe")
    async with Toolbox(ws) as box:
        found = lines(await grep(box, "hit"))
        assert len(lines(await grep(box, "hit", output="files"))) == len(found)
        assert lines(await grep(box, "^hit", path="-")) == ["-:1:hit"]
    long = f"long:1:{'é' * 499}…"
    assert found == ["-:1:hit", long, "marked:1:hit", "new\\nline:1:hit", "raw\ufffd:1:hit", "wide:2:hit é"]


async def test_legacy_encodings(ws, grep):
    text = "name = '打开配置文件'\n"
    write_files(ws, {"gbk": text.encode("gbk"), "utf8": text, "latin": b"name = 'd\xe9j\xe0'\n"})
    write_files(ws, {"bare": "name = 1\n".encode("utf-16-be")})
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "配置")) == [f"{name}:1:{text.strip()}" for name in ("gbk", "utf8")]
        assert lines(await grep(box, "DÉJÀ", ignore_case=True)) == ["latin:1:name = 'déjà'"]
        assert lines(await grep(box, "name", glob="latin")) == ["latin:1:name = 'déjà'"]
        assert lines(await grep(box, "name", path="bare")) == ["bare:1:name = 1"]


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_a_hidden_file_is_counted_whether_or_not_it_matches(ws, grep, sandbox):
    write_files(ws, {"vault/a": "secret", "vault/b": "secret", "app/.env": "secret", "open": "public"})
    async with Toolbox(ws, deny=["read(vault/)"], sandbox=sandbox) as box:
        matching, other = await grep(box, "secret"), await grep(box, "unheard-of")
        assert (await grep(box, "secret", path="vault")).status == "denied"
    assert matching.to_dict() == other.to_dict()
    assert "2 entries withheld" in matching.text


async def test_an_approved_folder_outside_is_searched_but_for_its_secrets(ws, grep, outside):
    write_files(outside, {".env": "the agent", ".gitignore": "skipped", "skipped": "the agent"})
    write_files(ws, {".env": "the agent"})
    async with Toolbox(ws, approver=Answers("once")) as box:
        found = await grep(box, "the agent", path=str(outside))
        assert lines(found) == [f"{outside}/private.txt:1:not for the agent"]
        assert "1 entry withheld" in found.text
        assert lines(await grep(box, "agent", path=".env")) == [".env:1:the agent"]
        assert lines(await box.call("ls", {"path": str(outside)})) == [".gitignore", "private.txt"]
    async with Toolbox(ws) as box:
        assert (await grep(box, "agent", path=str(outside))).status == "denied"


async def test_the_private_tmp_is_searched(ws, grep):
    async with Toolbox(ws, mode="accept_edits") as box:
        await bash(box, "mkdir /tmp/logs && echo hit > /tmp/logs/run")
        for path in ("/tmp", "/tmp/logs/run"):
            assert lines(await grep(box, "hit", path=path)) == ["/tmp/logs/run:1:hit"]


@pytest.mark.parametrize("restricted", [True, False])
async def test_nothing_of_the_workspace_is_run_or_obeyed(ws, grep, monkeypatch, restricted):
    trap = "print('trapped'); raise SystemExit"
    write_files(ws, {"bin/rg": "#!/bin/sh\nexit 3", "json.py": trap, "sitecustomize.py": trap, "f": "needle"})
    write_files(ws, {"rgrc": "--invert-match"})
    (ws / "bin/rg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{ws}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(ws / "rgrc"))
    async with Toolbox(ws, settings={"restricted": restricted}) as box:
        assert lines(await grep(box, "needle")) == ["f:1:needle"]


async def test_a_slow_pattern_is_cut_off(ws):
    write_files(ws, {"f": "a" * 60})
    async with Toolbox(ws, settings={"limits": {"search_seconds": 1}}) as box:
        result = await box.call("grep", {"pattern": r"(a+)+\1b"})
    assert result.status == "timed_out"
    assert "limits.search_seconds" in result.text


async def test_a_sub_agents_approved_search_outside_is_as_wide_as_its_parents(ws, grep, outside):
    write_files(outside, {".env": "the agent"})
    async with Toolbox(ws, approver=Answers("once")) as box:
        found = await grep(box.child(ProfileSettings(prompts=True), "child"), "the agent", path=str(outside))
    assert lines(found) == [f"{outside}/private.txt:1:not for the agent"]


@pytest.mark.parametrize(
    ("glob", "found"),
    [
        ("*.py, *.md", ["a.md", "src/b.py"]),
        ("src/", ["src/[id]/c.ts", "src/b.py"]),
        ("!src", ["a.md"]),
        ("!*.md,*.{py,pyi}", ["src/[id]/c.ts"]),
        ("src/[id]/*.ts", ["src/[id]/c.ts"]),
    ],
)
async def test_globs_as_models_write_them(ws, grep, glob, found):
    write_files(ws, dict.fromkeys(["a.md", "src/b.py", "src/[id]/c.ts"], "x\n"))
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "x", glob=glob, output="files")) == found


async def test_what_is_ignored_does_not_depend_on_the_version_of_ripgrep(ws, grep):
    write_files(ws, {".gitignore": "\ufeffmarked\n*.log\nout/\n", "inner/.git/HEAD": ""})
    write_files(ws, dict.fromkeys(["marked", "inner/a.log", "inner/out/deep/a", "inner/kept"], "x\n"))
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "x", output="files")) == ["inner/kept"]


async def test_a_carriage_return_can_be_searched_for(ws, grep):
    write_files(ws, {"dos": "x\r\n", "unix": "x\n"})
    async with Toolbox(ws) as box:
        for pattern in (r"\r", r"x\r$", "x."):
            assert lines(await grep(box, pattern)) == ["dos:1:x"]


async def test_a_named_log_is_searched_past_a_nul(ws, grep):
    write_files(ws, {"log": "line\n" * 50_000 + "\0\0\nerror\n"})
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "error", path="log")) == ["log:50002:error"]
        assert "write `|`" in (await grep(box, r"error\|warning", path="log")).text


@pytest.mark.parametrize("most_looked_at", [0, 200])
async def test_a_lone_carriage_return_ends_a_line_where_read_says_so(ws, grep, monkeypatch, most_looked_at):
    monkeypatch.setattr(line_ends, "_MOST_LOOKED_AT", most_looked_at)
    old = "x" * 3000 + "\rone\rtwo one\r"
    write_files(ws, {"mac": old.encode(), "wide": old.encode("utf-16"), "log": b"1%\rone\nend\n"})
    async with Toolbox(ws) as box:
        assert lines(await grep(box, "^one$")) == ["mac:2:one", "wide:2:one"]
        assert lines(await grep(box, "^one")) == ["mac:2:one", "wide:2:one"]
        assert lines(await grep(box, "two")) == ["mac:3:two one", "wide:3:two one"]
        assert lines(await grep(box, "one", output="count")) == ["log:1", "mac:2", "wide:2"]
        assert lines(await grep(box, "one.*two")) == ["No matches."]
        assert lines(await grep(box, "^two", path="mac", context=1)) == ["mac-2-one", "mac:3:two one"]
        assert lines(await grep(box, r"\r", output="files")) == ["log", "mac", "wide"]


@pytest.mark.parametrize("pattern", [r"^\p{Greek}+$", r"\p{Greek}", r"^[\w&&[^a-z]]+$", r"β(?i)Γ"])
async def test_ripgreps_own_syntax_finds_the_same_whatever_the_line_ends(ws, pattern):
    need("rg")
    text = "one\nαβγ\ntwo\nβγ\n"
    write_files(ws, {"mac/f": text.replace("\n", "\r").encode(), "unix/f": text})
    async with Toolbox(ws) as box:
        for path, more in [("", {"context": 1}), ("", {"output": "count"}), ("/f", {"limit": 1})]:
            calls = ({"pattern": pattern, "path": folder + path, **more} for folder in ("mac", "unix"))
            mac, unix = [await box.call("grep", call) for call in calls]
            assert unix.data["matches"] == 2
            assert mac.text.replace("mac/", "unix/") == unix.text
