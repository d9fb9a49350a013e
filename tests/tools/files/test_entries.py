import pytest

from handrail import Toolbox
from support import snapshot, write_files


async def test_a_folder_is_made_copied_moved_and_deleted_whole(ws, box, outside):
    write_files(ws, {"a/deep/f": "x"})
    (ws / "a/link").symlink_to(outside)
    assert (await box.call("mkdir", {"path": "a/empty/inner"})).ok
    assert "exists already" in (await box.call("mkdir", {"path": "a"})).text
    original = snapshot(ws / "a")

    assert "(with 5 entries)" in (await box.call("copy", {"source": "a", "destination": "b"})).text
    assert (await box.call("move", {"source": "b", "destination": "new/c"})).ok
    assert (await box.call("delete", {"path": "a"})).ok

    assert [path.name for path in ws.iterdir()] == ["new"]
    assert snapshot(ws / "new/c") == original
    assert (outside / "private.txt").exists()


async def test_a_link_is_itself_what_is_moved_and_deleted(ws, box):
    write_files(ws, {"folder/f": "x"})
    (ws / "link").symlink_to("folder")
    assert (await box.call("move", {"source": "link", "destination": "other"})).ok
    assert (await box.call("delete", {"path": "other/"})).ok
    assert sorted(snapshot(ws)) == ["folder", "folder/f"]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("move", {"source": "f", "destination": "folder/g"}, "Delete it first"),
        ("copy", {"source": "f", "destination": "folder"}, "such as folder/f"),
        ("move", {"source": "f", "destination": "new/"}, "such as new/f"),
        ("copy", {"source": "folder", "destination": "folder/again"}, "is inside"),
        ("move", {"source": "foldr", "destination": "x"}, "Did you mean folder?"),
        ("delete", {"path": "."}, "the workspace"),
        ("mkdir", {"path": "f"}, "not a folder"),
    ],
)
async def test_a_refusal_names_the_cause(ws, box, tool, arguments, cause):
    write_files(ws, {"f": "x", "folder/g": "y"})
    before = snapshot(ws)
    result = await box.call(tool, arguments)
    assert result.status == "failed"
    assert cause in result.text
    assert snapshot(ws) == before


async def test_everything_under_a_folder_is_judged(ws):
    write_files(ws, {"conf/deep/key": "secret", "plain/run": "x"})
    before = snapshot(ws)
    async with Toolbox(ws, mode="accept_edits", deny=["read(conf/deep/key)", "write(bin/run)"]) as box:
        results = [
            await box.call("move", {"source": "conf", "destination": "open"}),
            await box.call("copy", {"source": "conf", "destination": "open"}),
            await box.call("delete", {"path": "conf"}),
            await box.call("move", {"source": "plain", "destination": "bin"}),
        ]
    assert [result.status for result in results] == ["denied"] * 4
    assert snapshot(ws) == before
