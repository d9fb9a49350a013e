"""What a server proposes reaches the disk whole, through the pipeline, or not at all."""

import asyncio

import pytest

from support import snapshot, until, write_files

RENAME = {"path": "a.x", "line": 1, "symbol": "old", "new_name": "new"}


@pytest.fixture
def make(ws):
    write_files(ws, {"a.x": "old\r\n", "b.x": "old\n", "folder/c.x": "old\n"})

    class Make:
        def edit(self, name, text="new", line=0, version=None):
            span = {"start": {"line": line, "character": 0}, "end": {"line": line, "character": 3}}
            file = {"uri": (ws / name).as_uri(), "version": version}
            return {"textDocument": file, "edits": [{"range": span, "newText": text}]}

        def file(self, kind, name, **options):
            return {"kind": kind, "uri": (ws / name).as_uri(), "options": options}

        def move(self, old, new, **options):
            uris = {"oldUri": (ws / old).as_uri(), "newUri": (ws / new).as_uri()}
            return {"kind": "rename", **uris, "options": options}

    return Make()


def contents(ws):
    return {name: held for name, (_, held) in snapshot(ws).items() if held is not None}


CASES = {
    "create, then fill": (
        lambda make: [make.file("create", "made/d.x"), make.edit("a.x", "1\n2"), make.edit("made/d.x")],
        {"a.x": b"1\r\n2\r\n", "b.x": b"old\n", "folder/c.x": b"old\n", "made/d.x": b"new"},
    ),
    "edit, move, edit": (
        lambda make: [make.edit("b.x", "onetwo"), make.move("b.x", "d.x"), make.edit("d.x")],
        {"a.x": b"old\r\n", "d.x": b"newtwo\n", "folder/c.x": b"old\n"},
    ),
    "move a folder": (
        lambda make: [make.move("folder", "other"), make.edit("other/c.x"), make.file("delete", "b.x")],
        {"a.x": b"old\r\n", "other/c.x": b"new\n"},
    ),
    "overwrite and delete": (
        lambda make: [make.move("a.x", "b.x", overwrite=True), make.file("delete", "folder", recursive=True)],
        {"b.x": b"old\r\n"},
    ),
}


@pytest.mark.parametrize("case", CASES)
async def test_file_operations_land_and_are_undone_as_one(ws, scripted, make, case):
    operations, expected = CASES[case]
    before = snapshot(ws)
    async with scripted(edit={"documentChanges": operations(make)}) as box:
        result = await box.call("rename_symbol", RENAME)
        assert result.ok and contents(ws) == expected, result.text
        await box.undo()
    assert snapshot(ws) == before


REFUSALS = {
    "older version": lambda make: make.edit("a.x", version=999),
    "lies outside": lambda make: make.edit("a.x", line=50),
    "not inside the workspace": lambda make: make.file("create", "/tmp/d.x"),
    "may not read": lambda make: make.edit("private.x"),
    "write(folder/c.x)": lambda make: make.move("folder", "other"),
    "a.x exists": lambda make: make.file("create", "a.x"),
    "breaks the protocol": lambda make: {"kind": "explode"},
}


@pytest.mark.parametrize("said", REFUSALS)
async def test_one_bad_part_stops_the_whole(ws, scripted, make, said):
    write_files(ws, {"private.x": "old\n"})
    before, edit = snapshot(ws), {"documentChanges": [make.edit("b.x"), REFUSALS[said](make)]}
    async with scripted(edit=edit, deny=["read(private.x)", "write(folder/c.x)"]) as box:
        result = await box.call("rename_symbol", RENAME)
    assert not result.ok and said in result.text and "private" not in result.text
    assert snapshot(ws) == before


async def test_an_edit_of_a_file_that_changed_meanwhile_is_refused(ws, scripted, make, caplog):
    caplog.set_level("INFO", "handrail")
    async with scripted(edit={"documentChanges": [make.edit("b.x")]}, rename_after="go") as box:
        renaming = asyncio.create_task(box.call("rename_symbol", RENAME))
        await until(lambda: "thinking" in caplog.text)
        write_files(ws, {"b.x": "a person's line\nold\n", "go": ""})
        assert "older version of b.x" in (await renaming).text


@pytest.mark.parametrize("title", ["Resolved", "Commanded", "Both"])
async def test_an_action_waits_for_the_pipeline(ws, scripted, make, title):
    before, arguments = snapshot(ws), {"path": "a.x", "line": 1, "title": title}
    edit = {"documentChanges": [make.edit("a.x"), make.edit("b.x")]}
    async with scripted(edit=edit, mode="plan") as box:
        assert (await box.call("apply_code_action", arguments)).status == "denied"
    assert snapshot(ws) == before
    async with scripted(edit=edit) as box:
        result = await box.call("apply_code_action", arguments)
    assert result.ok and ("`Tidy`, was not run" in result.text) == (title == "Both")
    assert contents(ws) == {"a.x": b"new\r\n", "b.x": b"new\n", "folder/c.x": b"old\n"}


async def test_an_edit_that_no_one_asked_for_is_not_applied(ws, scripted, make):
    async with scripted(edit={"documentChanges": [make.edit("b.x")]}) as box:
        assert "no problems" in (await box.call("write", {"path": "d.x", "content": "MEDDLE"})).text
    assert (ws / "b.x").read_text() == "old\n"
