import os

import pytest

from handrail import Toolbox
from handrail.core.changes import Put
from handrail.core.errors import Failed
from handrail.core.settings import Limits
from handrail.files import reads
from handrail.files.view import FileView
from support import Answers, snapshot, write_files


async def edit(box, old, new, path="f", **more):
    return await box.call("edit", {"path": path, "old_string": old, "new_string": new, **more})


async def read(box, path="f", **more):
    result = await box.call("read", {"path": path, **more})
    assert result.ok, result.text


async def test_own_changes_keep_a_read_current(ws, box):
    write_files(ws, {"f": "one\n"})
    assert "have not read" in (await edit(box, "one", "two")).text
    await read(box)
    assert (await edit(box, "one", "two")).text.startswith("Edited f (line 1, matched exactly).")
    assert (await box.call("write", {"path": "f", "content": "three\n"})).ok
    assert (await box.call("apply_patch", {"patch": "--- f\n+++ f\n@@\n-three\n+four\n"})).ok
    assert (await box.call("move", {"source": "f", "destination": "g"})).ok
    assert (await edit(box, "four", "five", path="g")).ok
    assert (ws / "g").read_text() == "five\n"


async def test_a_stale_read_is_judged_by_content_and_shows_the_change(ws, box):
    write_files(ws, {"f": "one\nmine\n"})
    await read(box)
    times = (ws / "f").stat()
    write_files(ws, {"f": "one\nours\n"})
    os.utime(ws / "f", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "-mine\n+ours" in (await edit(box, "one", "two")).text
    write_files(ws, {"f": "one\nmine\n"})
    assert (await edit(box, "one", "two")).ok


async def test_a_check_is_not_a_read(ws, box):
    write_files(ws, {"f": "one\n"})
    await box.check("read", {"path": "f"})
    assert "have not read" in (await edit(box, "one", "two")).text


async def test_a_page_of_a_large_file_counts_until_any_part_changes(ws, box):
    write_files(ws, {"f": "first\n" + "filler\n" * 400_000 + "last\n"})
    await read(box, limit=1)
    assert "line 400002" in (await edit(box, "last", "end")).text
    with open(ws / "f", "a") as file:
        file.write("more\n")
    assert "changed since" in (await edit(box, "first", "start")).text


async def test_an_empty_old_string_only_creates(ws, box):
    assert (await edit(box, "", "new\n", path="deep/f")).ok
    assert (await edit(box, "", "other\n", path="deep/f")).status == "failed"
    assert (ws / "deep/f").read_text() == "new\n"
    assert "Did you mean deep/f?" in (await edit(box, "new", "x", path="deeq/f")).text


async def test_multi_edit_builds_on_each_edit_or_makes_none(ws, box):
    write_files(ws, {"f": b"caf\xe9 a a\r\n"})
    await read(box)
    edits = [
        {"old_string": "café", "new_string": "tea"},
        {"old_string": " a", "new_string": "\nb", "replace_all": True},
        {"old_string": "tea", "new_string": "thé"},
    ]
    refused = await box.call("multi_edit", {"path": "f", "edits": [*edits, edits[0]], "encoding": "cp1252"})
    assert refused.text.startswith("Edit 4 of 4 failed, so none was made.")
    done = await box.call("multi_edit", {"path": "f", "edits": edits, "encoding": "cp1252"})
    assert done.text.startswith("Made 3 edits")
    assert (ws / "f").read_bytes() == b"th\xe9\r\nb\r\nb\r\n"


@pytest.mark.parametrize(
    ("before", "content", "after"),
    [
        ("a\r\n".encode("utf-16"), "é\nb\n", "é\r\nb\r\n".encode("utf-16")),
        (b"\xef\xbb\xbfa\r", "\ufeffb\nc\n", b"\xef\xbb\xbfb\rc\r"),
        (b"a\r\nb\nc\r\n", "new\na\nb\nc\n", b"new\r\na\r\nb\nc\r\n"),
        (b"d\xe9j\xe0\n", "déjà vu\r\n", b"d\xe9j\xe0 vu\n"),
        (b"d\xe9j\xe0\n", "été\n", None),
        (b"a\rb\nc\n", "a\rB\nc\n", b"a\rB\nc\n"),
        (b"", "a\r\nb\n", b"a\r\nb\n"),
        (b"d\xe9j\xe0\n", "😀", None),
        (b"\xc3\xa9 \xff\n", "é \ufffd\nmore\n", None),
    ],
)
async def test_write_keeps_a_files_conventions_or_refuses(ws, box, before, content, after):
    write_files(ws, {"f": before})
    await read(box)
    result = await box.call("write", {"path": "f", "content": content})
    assert (result.ok, (ws / "f").read_bytes()) == (after is not None, after or before)


async def test_what_cannot_be_written_is_named(ws, box):
    write_files(ws, {"blob": b"\0\1\2", "folder/f": ""})
    os.mkfifo(ws / "pipe")
    before = snapshot(ws)
    causes = {"blob": "binary", "folder": "is a folder", "pipe": "FIFO", "new/": "slash", "blob/f": "blob"}
    for path, cause in causes.items():
        result = await box.call("write", {"path": path, "content": "x"})
        assert not result.ok and cause in result.text, result.text
    assert snapshot(ws) == before


async def test_the_size_limit_is_named(ws):
    write_files(ws, {"f": "x" * 2000})
    async with Toolbox(ws, mode="accept_edits", settings={"limits": {"edit_bytes": 1000}}) as box:
        await read(box)
        assert "limits.edit_bytes" in (await edit(box, "x", "y")).text


async def test_a_prompt_shows_the_diff_and_a_hidden_file_gives_no_hint(ws):
    write_files(ws, {"f": "one\n", "key": "token = 123\n"})
    approver = Answers("once")
    async with Toolbox(ws, approver=approver, deny=["read(key)"]) as box:
        await read(box)
        await edit(box, "one", "two")
        refused = await box.call("apply_patch", {"patch": "--- key\n+++ key\n@@\n-token = 12\n+x\n"})
    assert "-one\n+two" in approver.requests[0].diff
    assert refused.status == "denied"
    assert "123" not in refused.text


def test_the_record_of_reads_is_bounded(monkeypatch):
    monkeypatch.setattr(reads, "MOST_FILES", 3)
    monkeypatch.setattr(reads, "ALL_COPIES", 10)
    record = reads.ReadRecord()
    for name in "abcd":
        record.note(name, name.encode() * 5)
    assert record.get("a") is None
    assert [record.get(name).content for name in "bcd"] == [None, b"ccccc", b"ddddd"]
    assert record.holds("b", b"bbbbb")
    assert not record.holds("b", b"bbbbx")


def test_a_sub_agent_has_read_nothing_and_a_formatter_keeps_a_read_current(ws):
    write_files(ws, {"f": "formatted", "stale": "unseen"})
    view = FileView(str(ws), Limits(), lambda path, is_folder: True, lambda path: None)
    target = view.resolve("f")
    stale = view.resolve("stale")
    view.note_read(stale, b"seen")
    view.note_committed((Put(target, b"unformatted", None), Put(stale, b"unseen", b"changed")))
    view.note_reformatted([target, stale])
    view.ensure_current(target, b"formatted")
    with pytest.raises(Failed, match="changed since"):
        view.ensure_current(stale, b"unseen")
    with pytest.raises(Failed, match="have not read"):
        view.fork(view.may_read, lambda path, is_folder: False).ensure_current(target, b"formatted")
