"""Root passes any mode, so these need an ordinary user, as under `scripts/test_as_user`."""

import os

import pytest

from support import bash, need_backend, snapshot, write_files

pytestmark = pytest.mark.skipif(os.geteuid() == 0, reason="root can enter any folder")


@pytest.fixture
def before(ws):
    need_backend()
    write_files(ws, {"d/one": "old\n"})
    return snapshot(ws)


async def test_a_folder_that_the_sweep_has_opened_is_no_conflict(before, box, ws):
    await bash(box, "echo new > d/one; chmod 0 d; sleep 0.2")
    undone = await box.undo()
    assert undone.ok and snapshot(ws) == before, undone.text


@pytest.mark.parametrize("pause", [0, 0.2])
async def test_undo_says_how_to_get_into_a_folder_and_then_works(before, box, ws, pause):
    await bash(box, f"echo new > d/one; chmod 644 d; sleep {pause}")
    refused = (await box.undo()).text
    assert "d/one: Permission denied" in refused and "chmod u+x" in refused
    (ws / "d").chmod(0o744)
    undone = await box.undo()
    assert undone.ok and snapshot(ws) == before, undone.text
