import os
import shutil
import time

from handrail import Toolbox
from handrail.files.state import workspace_state
from support import run_cli, until


def worked_in(folder):
    assert run_cli("exec", "--", "touch", "made", cwd=folder).returncode == 0
    return workspace_state(str(folder))


def test_only_the_state_of_a_workspace_that_is_gone_is_removed_and_only_on_a_yes(ws, outside):
    kept, gone = worked_in(ws), worked_in(outside)
    shutil.rmtree(outside)
    shown = run_cli("clean", cwd=ws).stdout
    assert f"{outside} (gone)" in shown and f"iB  {ws}\n" in shown and os.path.isdir(gone)
    assert "Removed" in run_cli("clean", "--yes", cwd=ws).stdout
    assert os.path.isdir(kept) and not os.path.exists(gone)
    assert run_cli("undo", cwd=ws).returncode == 0 and not (ws / "made").exists()


async def test_state_that_a_session_has_open_is_kept(ws, outside):
    async with Toolbox(outside):
        state = workspace_state(str(outside))
        shutil.rmtree(outside)
        assert "Kept" in run_cli("clean", "--yes", cwd=ws).stdout and os.path.isdir(state)


async def test_the_service_removes_it_by_itself_once_its_steps_have_expired(ws, base, outside):
    for name in ("old", "recent"):
        (base / name).mkdir()
    present, old, recent = map(worked_in, (ws, base / "old", base / "recent"))
    run_cli("stop", cwd=ws)
    for state in (present, old):
        for top, _, names in os.walk(state):
            for path in (top, *(f"{top}/{name}" for name in names)):
                os.utime(path, (time.time() - 400 * 86400,) * 2)
    shutil.rmtree(base / "old")
    shutil.rmtree(base / "recent")
    worked_in(outside)
    await until(lambda: not os.path.exists(old))
    run_cli("stop", cwd=ws)
    assert os.path.isdir(present) and os.path.isdir(recent)
