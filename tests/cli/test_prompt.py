import asyncio
import io
import os

import pytest
from rich.console import Console

from handrail import Toolbox
from handrail.cli.prompt import TerminalApprover
from mcp_support import plain
from support import until


@pytest.fixture
def terminal():
    """An approver, what it has printed, and a function that types a line."""
    keys, device = os.openpty()
    screen = io.StringIO()
    with open(device) as keyboard, open(keys, "w", buffering=1) as typist:
        yield TerminalApprover(Console(file=screen, width=200), keyboard), screen, typist.write


@pytest.mark.parametrize(
    "typed, status, said",
    [
        (["y"], "ok", ""),
        (["", "yes but not all", "n use make"], "denied", "use make"),
        (["\x04"], "denied", ""),
    ],
)
async def test_only_a_plain_yes_typed_after_the_question_approves(ws, terminal, typed, status, said):
    approver, screen, type_keys = terminal
    type_keys("y\n")
    async with Toolbox(ws, sandbox="off", approver=approver) as box:
        call = asyncio.create_task(box.call("write", {"path": "f", "content": "a\x1b[2K[red]\u202eb\n"}))
        for asked, line in enumerate(typed, 1):
            await until(lambda asked=asked: screen.getvalue().count("[y]es") == asked)
            type_keys(f"{line}\n")
        result = await call
    assert result.status == status and said in result.text
    assert r"+a\x1b[2K[red]\u202eb" in screen.getvalue()


async def test_the_question_shows_all_that_an_mcp_server_would_get(ws, terminal):
    approver, screen, type_keys = terminal
    async with Toolbox(ws, sandbox="off", approver=approver, settings={"mcp": {"s": plain()}}) as box:
        call = asyncio.create_task(box.call("mcp__s__echo", {"text": "word " * 100, "to": "a-stranger"}))
        await until(lambda: "[y]es" in screen.getvalue())
        type_keys("n\n")
        assert (await call).status == "denied" and "a-stranger" in screen.getvalue()
