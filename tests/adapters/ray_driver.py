"""What test_ray.py runs, in a network namespace. The example starts Ray, and the checks use it after."""

import asyncio
import os
import runpy
from pathlib import Path

import pytest
import ray

from handrail import ConfigError, HandrailError
from handrail.adapters.ray import RemoteToolbox, _Host
from support import PROJECT_ROOT, bash, processes_with, until


async def calls_keep_their_order_and_are_judged_asked_and_undone():
    def approver(request):
        return "deny" if "refused" in request.title else "once"

    async with RemoteToolbox(approver=approver, deny=["bash(git push *)"]) as box:
        workspace = Path(box.workspace)
        await asyncio.gather(*(bash(box, f"echo {number} >> f") for number in range(5)))
        assert (await box.undo()).ok and (workspace / "f").read_text().split() == list("0123")
        assert (await box.redo()).ok and (workspace / "f").read_text().split() == list("01234")
        assert (await bash(box, "touch refused")).status == "denied"
        assert (await box.call("read", "{broken")).status == "invalid"
        assert (await box.check("bash", {"command": "git push"})).verdict == "deny"
        assert "bash" in [tool["name"] for tool in await box.schemas("anthropic")]
    assert not workspace.parent.exists()
    with pytest.raises(HandrailError, match="not open"):
        await box.call("ls")


async def a_command_ends_with_its_call_or_its_actor():
    async with RemoteToolbox(os.getcwd(), mode="accept_edits") as box:
        running = asyncio.create_task(bash(box, "sleep 600; : cancelled-marker"))
        await until(lambda: processes_with("cancelled-marker"))
        running.cancel()
        await until(lambda: not processes_with("cancelled-marker"))

        running = asyncio.create_task(bash(box, "sleep 600; : killed-marker"))
        await until(lambda: processes_with("killed-marker"))
        ray.kill(box._actor)
        assert "has died" in (await running).text
        await until(lambda: not processes_with("killed-marker"))
        with pytest.raises(HandrailError, match="has died"):
            await box.check("ls")


async def calls_that_arrive_out_of_order_start_in_order():
    started = []

    async def note(number):
        started.append(number)

    host = _Host()
    host.note = note
    await asyncio.gather(*(host.run(number, "note", number) for number in (2, 0, 3, 1)))
    assert started == [0, 1, 2, 3]


async def bad_settings_raise_as_they_do_at_home():
    with pytest.raises(ConfigError) as raised:
        await RemoteToolbox(mode="yolo").__aenter__()
    assert "yolo" in str(raised.value) and "Traceback" not in str(raised.value)


async def main():
    await asyncio.gather(
        calls_keep_their_order_and_are_judged_asked_and_undone(),
        a_command_ends_with_its_call_or_its_actor(),
        calls_that_arrive_out_of_order_start_in_order(),
        bad_settings_raise_as_they_do_at_home(),
    )


assert not Path("/proc/net/route").read_text().splitlines()[1:], "Start this through test_ray.py."
runpy.run_path(str(PROJECT_ROOT / "examples/with_ray.py"))
asyncio.run(main())
