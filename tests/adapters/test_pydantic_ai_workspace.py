import asyncio
import os

import pytest

from handrail import BlockingToolbox
from support import Answers, need_backend, need_modules, processes_with, snapshot, until, write_files

need_modules("pydantic_ai")

import anyio  # noqa: E402
from pydantic_ai.workspaces import (  # noqa: E402
    Workspace,
    WorkspaceOutputLimitError,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from handrail.adapters.pydantic_ai import HandrailWorkspace  # noqa: E402

SECRET = "made-up-1f2e3d4c5b"


@pytest.fixture
def open_workspace(open_box):
    async def opened(mode="accept_edits", **options):
        return Workspace(HandrailWorkspace(await open_box(mode=mode, **options)))

    return opened


async def test_a_denial_and_a_refusal_name_their_remedies(open_workspace, ws, outside):
    need_backend()
    write_files(ws, {"kept/a": "a", "b": "b"})
    workspace, before = await open_workspace(deny=["write(kept/**)"]), snapshot(ws)
    for attempt in (
        lambda: workspace.write_text("kept/a", "changed"),
        lambda: workspace.remove("kept/a"),
        lambda: workspace.make_dir("kept/new"),
        lambda: workspace.move("b", "kept/b"),
        lambda: workspace.copy("b", "kept/b"),
        lambda: workspace.read_text(f"{outside}/private.txt"),
        lambda: workspace.list_dir(str(outside)),
    ):
        with pytest.raises(PermissionError, match="To allow it"):
            await attempt()
    done = await workspace.run(["python3", "-c", "open('/usr/made-by-a-test', 'x')"])
    assert done.exit_code == 1 and "[handrail] The sandbox refused a write to /usr/" in done.stderr
    assert snapshot(ws) == before


async def test_a_secret_stays_hidden_and_a_move_keeps_it(open_workspace, ws):
    need_backend()
    write_files(ws, {".env": f"API_KEY={SECRET}\n", "run.sh": f"echo {SECRET}\n"})
    (ws / "run.sh").chmod(0o755)
    workspace = await open_workspace()
    done = await workspace.run("cat .env; ./run.sh", shell=True)
    assert "API_KEY=" in done.stdout and SECRET not in done.stdout + await workspace.read_text("run.sh")
    await workspace.copy("run.sh", "a/copied.sh")
    await workspace.move("run.sh", "a/moved.sh")
    for file in (ws / "a/copied.sh", ws / "a/moved.sh"):
        assert SECRET in file.read_text() and os.access(file, os.X_OK)


async def test_every_change_can_be_undone(box, ws):
    write_files(ws, {"old/a": "a", "b": "b"})
    workspace, before = Workspace(HandrailWorkspace(box)), snapshot(ws)
    await workspace.write_text("b", "changed")
    await workspace.move("b", "new/b")
    await workspace.remove("old")
    await workspace.run(["touch", "made"])
    assert sorted(os.listdir(ws)) == ["made", "new"]
    assert (await box.undo(back_to=0)).ok and snapshot(ws) == before


async def test_looking_asks_no_one_and_names_stay_text(open_workspace, ws):
    names = sorted(["-rf", "a b\nc", "$(touch made)", "x: File exists"])
    write_files(ws, dict.fromkeys(names, "abc"))
    approver = Answers("deny")
    workspace = await open_workspace("default", approver=approver)
    assert [(entry.name, entry.size) for entry in await workspace.list_dir(".")] == [(n, 3) for n in names]
    for name in names:
        assert (await workspace.stat(name)).size == 3 and not await workspace.exists(name + "\nmore")
        assert await workspace.realpath(name) == str(ws / name)
    assert not approver.requests


async def test_the_workspace_is_not_removed_through_a_link(box, ws):
    (ws / "here").symlink_to(".")
    (ws / "up").symlink_to("..")
    workspace = Workspace(HandrailWorkspace(box))
    with pytest.raises((ValueError, PermissionError)):
        await workspace.remove("up/ws")
    await workspace.remove("here")
    assert os.listdir(ws) == ["up"]


async def test_limits_raise_pydantic_ais_errors(open_workspace):
    workspace = await open_workspace(settings={"limits": {"output_bytes": 1000}})
    with pytest.raises(WorkspaceOutputLimitError, match=r"limits\.output_bytes") as raised:
        await workspace.run(["yes"])
    assert raised.value.limit == 1000 and raised.value.stdout.startswith("y\n")
    with pytest.raises(WorkspaceTimeoutError):
        await workspace.run(["sleep", "300"], timeout=0.1)


async def test_a_cancel_scope_ends_a_stubborn_command_and_keeps_its_step(box, ws, nap):
    async with anyio.create_task_group() as group:
        group.start_soon(HandrailWorkspace(box).run, ["bash", "-c", f"trap '' TERM; touch made; {nap}"])
        await until((ws / "made").exists)
        group.cancel_scope.cancel()
    assert not processes_with(nap.split()[1])
    assert (await box.undo()).ok and not os.listdir(ws)


async def test_a_closed_toolbox_is_unavailable_and_a_blocking_one_is_refused(box, ws):
    workspace = HandrailWorkspace(box)
    await box.close()
    calls = (workspace.read_bytes("a"), workspace.write_bytes("a", b""), workspace.exists("a"))
    errors = await asyncio.gather(*calls, return_exceptions=True)
    assert {type(error) for error in errors} == {WorkspaceUnavailableError}
    with pytest.raises(TypeError, match="needs a Toolbox"):
        HandrailWorkspace(BlockingToolbox(ws))


async def test_a_refused_change_to_a_protected_file_raises(open_workspace, ws):
    need_backend()
    write_files(ws, {".mcp.json": "{}", "new.json": "[]"})
    workspace = await open_workspace()
    for operation in (lambda: workspace.remove(".mcp.json"), lambda: workspace.copy("new.json", ".mcp.json")):
        with pytest.raises(PermissionError, match="is protected"):
            await operation()
    assert (ws / ".mcp.json").read_text() == "{}"
