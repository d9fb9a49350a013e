import pytest

from support import commit_all, git, snapshot, write_files


async def apply(box, *sections):
    return await box.call(
        "apply_patch", {"patch": "\n".join(("*** Begin Patch", *sections, "*** End Patch"))}
    )


def contents(ws):
    return {name: held for name, (_, held) in snapshot(ws).items() if held is not None and name[:4] != ".git"}


async def test_one_patch_adds_updates_moves_and_deletes_without_a_read(ws, box):
    write_files(ws, {"run.sh": "old\n", "keep": "one\r\n", "gone": "x"})
    (ws / "run.sh").chmod(0o750)
    result = await apply(
        box,
        "*** Add File: docs/new\n+text",
        "*** Update File: keep\n-one\n+two",
        "*** Update File: run.sh\n*** Move to: bin/run\n-old\n+new",
        "*** Delete File: gone",
    )
    assert result.text.startswith("Created docs/new.\nUpdated keep.\nMoved run.sh to bin/run.\nDeleted gone.")
    assert contents(ws) == {"docs/new": b"text\n", "keep": b"two\r\n", "bin/run": b"new\n"}
    assert snapshot(ws)["bin/run"][0] == "-rwxr-x---"


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ("*** Update File: b\n-other\n+x", "are not in b"),
        ("*** Update File: c\n-b\n+x", "does not exist"),
        ("*** Add File: b\n+x", "have not read"),
        ("*** Update File: a\n*** Move to: b", "have not read"),
        ("*** Delete File: folder", "is a folder"),
        ("*** Add File: .mcp.json\n+{}", "protected"),
    ],
)
async def test_one_bad_section_stops_them_all(ws, box, section, cause):
    write_files(ws, {"a": "a\n", "b": "b\n", "folder/f": ""})
    before = snapshot(ws)
    result = await apply(box, "*** Add File: new/file\n+x", "*** Update File: a\n-a\n+A", section)
    assert not result.ok
    assert cause in result.text
    assert snapshot(ws) == before


async def test_a_file_that_was_read_may_be_overwritten(ws, box):
    write_files(ws, {"a": "a\n", "b": "b\n", "c": "c\r\n"})
    for name in "bc":
        await box.call("read", {"path": name})
    result = await apply(box, "*** Update File: a\n*** Move to: b\n-a\n+A", "*** Add File: c\n+C")
    assert contents(ws) == {"b": b"A\n", "c": b"C\r\n"}, result.text


async def test_sections_build_on_each_other(ws, box):
    write_files(ws, {"a": "1\n", "b": "b\n"})
    result = await apply(
        box,
        "*** Update File: a\n-1\n+2",
        "*** Update File: a\n*** Move to: c\n-2\n+3",
        "*** Update File: b\n*** Move to: a",
        "*** Add File: d\n+d",
        "*** Delete File: d",
    )
    assert contents(ws) == {"a": b"b\n", "c": b"3\n"}, result.text


async def test_deleting_a_link_spares_its_file(ws, box):
    write_files(ws, {"a": "a\n"})
    (ws / "link").symlink_to("a")
    await apply(box, "*** Delete File: link")
    assert contents(ws) == {"a": b"a\n"}


async def test_a_patch_is_no_read_of_the_whole_file(ws, box):
    write_files(ws, {"a": "seen\nunseen\n"})
    assert (await apply(box, "*** Update File: a\n-seen\n+x")).ok
    assert "have not read" in (await box.call("write", {"path": "a", "content": "x\n"})).text


async def test_a_diff_from_git_applies(ws, box):
    write_files(ws, {"a b": "1\n2\n", "café": "x", "old": "same\n" * 9, "gone": "y\n", "tool": "z\n"})
    commit_all(ws)
    write_files(ws, {"a b": "1\n3\n", "café": "x\ny", "empty": "", "dir/added": "new\n"})
    git(ws, "mv", "old", "renamed")
    (ws / "gone").unlink()
    (ws / "tool").chmod(0o755)
    git(ws, "add", "--all")
    diff, wanted = git(ws, "diff", "--cached"), contents(ws)
    git(ws, "reset", "--hard")

    result = await box.call("apply_patch", {"patch": diff})

    assert contents(ws) == wanted, result.text
    assert snapshot(ws)["tool"][0] == "-rwxr-xr-x"


async def test_a_diff_deletes_only_the_content_that_it_shows(ws, box):
    write_files(ws, {"a": "old\nadded since\n"})
    result = await box.call("apply_patch", {"patch": "--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n"})
    assert "holds more" in result.text
    assert (ws / "a").exists()


@pytest.mark.parametrize(
    ("patch", "content"),
    [
        ("--- a/n\n+++ b/n\n@@ -0,0 +1,2 @@\n+a\n+b\n", b"a\nb\n"),
        ("--- /dev/null\n+++ b/n\n@@ -0,0 +1,2 @@\n+a\r\n+b\r\n", b"a\r\nb\r\n"),
        ("*** Begin Patch\r\n*** Add File: n\r\n+a\r\n*** End Patch\r\n", b"a\n"),
        ("*** Begin Patch\n*** Add File: n\n@@\n+a\n*** End of File\n*** End Patch", b"a\n"),
    ],
)
async def test_a_new_file_however_it_is_spelled(ws, box, patch, content):
    assert (await box.call("apply_patch", {"patch": patch})).ok
    assert contents(ws) == {"n": content}
