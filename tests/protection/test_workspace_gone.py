import shutil
from pathlib import Path

import pytest

from handrail import SandboxError, Toolbox
from handrail.history import committing
from support import bash, need_backend, write_files


@pytest.mark.parametrize("take_away", [shutil.rmtree, lambda ws: ws.rename(ws.with_name("old"))])
async def test_commands_follow_a_workspace_that_is_made_again(ws, take_away):
    need_backend()
    write_files(ws, {"note": "the old one"})
    async with Toolbox(ws, mode="accept_edits") as box:
        assert "the old one" in (await bash(box, "cat note")).text
        take_away(ws)
        for result in (await bash(box, "cat note"), await bash(box, "touch new"), await box.call("ls")):
            assert result.status == "failed"
            assert f"The workspace {ws} is gone" in result.text
        write_files(ws, {"note": "the new one", ".env": "a secret"})
        write_files(ws, {"show.sh": "cat note .env; touch made"})
        shown = (await bash(box, "sh show.sh")).text
    assert "the new one" in shown
    assert "a secret" not in shown
    assert (ws / "made").exists()


@pytest.mark.parametrize("tool, more", [("write", {"content": ""}), ("mkdir", {})])
async def test_a_change_does_not_make_a_workspace_that_goes_as_it_lands(ws, monkeypatch, tool, more):
    apply_changes = committing.apply_changes

    def after_the_last_check(*given):
        ws.rmdir()
        return apply_changes(*given)

    monkeypatch.setattr(committing, "apply_changes", after_the_last_check)
    async with Toolbox(ws, mode="accept_edits", sandbox="off") as box:
        result = await box.call(tool, {"path": "deep/new", **more})
    assert f"The workspace {ws} is gone" in result.text and not ws.exists()


async def test_a_state_folder_that_fails_while_opening_gives_a_clear_error(ws, new_session):
    need_backend()
    Path(new_session.folders.outputs, ".sandbox").write_text("a file where a folder is to go")
    with pytest.raises(SandboxError, match="state folder"):
        new_session.runner.start()
