import asyncio
import subprocess
import sys

import pytest

from handrail.session import mcp_servers
from mcp_support import box_with, config_with, mcp_names, plain
from support import HANDRAIL, processes_with, until


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr(mcp_servers, "OPENING_SECONDS", 0)


def test_the_sdk_is_not_imported_without_a_server(ws):
    script = """
import asyncio, sys, handrail
async def main():
    async with handrail.Toolbox(".") as box:
        assert (await box.call("ls")).ok
asyncio.run(main())
print([name for name in ("mcp", "mcp_types") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ws, text=True).strip() == "[]"


async def test_servers_that_fail_or_hang_are_reported_and_block_nothing(base, ws, no_waiting):
    servers = {
        "broken": {"command": ["sh", "-c", "echo no database >&2; exit 4"]},
        "absent": {"command": ["no-such-server"]},
        "unset": {"command": ["sh", "${NOT_SET_ANYWHERE}"]},
        "hung": plain("--wait-for", base / "never", start_timeout=1),
        "a:b": plain(),
        "endless": {"command": ["head", "-c", "70000000", "/dev/zero"]},
        "works": plain(),
    }
    async with box_with(ws, servers) as box:
        told = (await box.call("mcp__works__echo")).text
        assert '"tool": "echo"' in told
        while any(line.endswith("starting") for line in (await box.describe())["mcp_servers"]):
            await asyncio.sleep(0.05)
        assert not processes_with(str(base / "never"))
        told += (await box.call("ls")).text
        for text in (told, (await box.call("info")).text, (await box.call("logs")).text):
            for part in (
                "code 4",
                "no database",
                "no `no-such-server` on PATH",
                "NOT_SET_ANYWHERE",
                "within 1 s",
                "holds a colon",
                "more than 64 MiB",
            ):
                assert part in text
        again = await box.call("mcp__broken__anything")
        assert again.status == "failed" and again.text.count("no database") == 1


async def test_a_call_waits_for_a_server_that_is_starting_and_others_do_not(base, ws, no_waiting):
    changes = []
    async with box_with(ws, {"slow": plain("--wait-for", base / "go")}) as box:
        box.add_catalog_listener(lambda: changes.append(mcp_names(box)))
        call = asyncio.create_task(box.call("mcp__slow__echo"))
        assert (await box.call("ls")).ok and not call.done()
        assert (await box.describe())["mcp_servers"] == ["slow: starting"]
        (base / "go").touch()
        assert (await call).ok and "mcp__slow__echo" in changes[0]
        assert "Echo before you count." in box.instructions()


async def test_a_dead_server_fails_its_call_and_is_restarted_by_the_next(base, ws):
    async with box_with(ws, {"s": plain(base)}) as box:
        await box.call("mcp__s__daemon")
        died = await box.call("mcp__s__die")
        assert died.status == "failed" and "code 3" in died.text and "last words" in died.text
        assert not processes_with(f"{base}\0")
        assert all(
            result.ok for result in await asyncio.gather(*(box.call("mcp__s__echo") for _ in range(3)))
        )
        assert len(processes_with(f"{base}\0")) == 1


async def test_a_call_that_times_out_or_is_cancelled_is_withdrawn(ws):
    async with box_with(ws, {"quick": plain(timeout=1), "s": plain()}) as box:
        assert (await box.call("mcp__quick__hang")).status == "timed_out"
        stopped = await box.call(
            "mcp__s__hang", on_event=lambda event: event.kind == "progress" and box.cancel()
        )
        assert stopped.status == "cancelled"
        assert (await box.call("mcp__s__cancelled")).text == "1"


async def test_closing_leaves_no_process_or_task(base, ws, no_waiting):
    before = asyncio.all_tasks()
    async with box_with(ws, {"s": plain(base), "hung": plain(base, "--wait-for", base / "never")}) as box:
        await box.call("mcp__s__daemon")
        waiting = asyncio.create_task(box.call("mcp__hung__echo"))
        assert (await asyncio.wait([waiting], timeout=0.05))[1]
        await until(lambda: len(processes_with(f"{base}\0")) == 3)
    assert (await waiting).status == "cancelled"
    assert not processes_with(f"{base}\0") and asyncio.all_tasks() == before


async def test_cancelling_the_opening_leaves_no_process(base, ws, monkeypatch):
    monkeypatch.setattr(mcp_servers, "OPENING_SECONDS", 60)
    opening = asyncio.create_task(box_with(ws, {"hung": plain("--wait-for", base / "never")}).__aenter__())
    await until(lambda: processes_with(str(base / "never")))
    opening.cancel()
    await asyncio.wait([opening])
    assert opening.cancelled() and not processes_with(str(base / "never"))


async def test_killing_the_owner_leaves_no_process(base, ws):
    script = f"""
import asyncio, handrail
async def main():
    async with handrail.Toolbox(".", settings={{"mcp": {{"s": {plain(base)!r}}}}}, mode="bypass") as box:
        print((await box.call("mcp__s__daemon")).status, flush=True)
        await asyncio.sleep(100)
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=ws, stdout=subprocess.PIPE, text=True) as owner:
        try:
            assert owner.stdout.readline() == "ok\n"
            await until(lambda: len(processes_with(f"{base}\0")) == 2)
        finally:
            owner.kill()
    await until(lambda: not processes_with(f"{base}\0"))


async def test_a_config_that_lists_handrail_itself_does_not_start_it_without_end(base, ws):
    config = str(base / "c.toml")
    config_with(base, "me", [HANDRAIL, "mcp", "--workspace", str(ws), "--config", config])
    async with box_with(ws, {}, config=config) as box:
        assert "me: did not start: it is the command that" in (await box.call("mcp__me__info")).text
