"""The clients of the service: `exec`, `mcp` and `wrap`. Each can run a command, and be killed."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import STDOUT, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from benchmarks import processes
from benchmarks.load.remote import hang_up, start
from benchmarks.load.trial import PATIENCE, Trial
from benchmarks.speed.service import CLIENT
from handrail import Result
from handrail.client.conversation import OWN_FAILURE
from handrail.core.result import Status
from handrail.service.control import describe_service, stop_services
from handrail.wrapping.run import HOOK

AGENT = f"""#!{sys.executable} -IS
import json, subprocess, sys

def hook(event, **fields):
    sent = json.dumps({{"hook_event_name": event, "tool_use_id": "id", "tool_name": "Bash", **fields}})
    done = subprocess.run({HOOK!r}, shell=True, input=sent, text=True, stdout=subprocess.PIPE, check=True)
    assert "deny" not in done.stdout, done.stdout

hook("SessionStart")
hook("PreToolUse", tool_input={{"command": (command := input())}})
code = subprocess.run(["bash", "-c", command]).returncode
hook("PostToolUse", tool_response="")
sys.exit(code)
"""


class Exec:
    """A process for each command."""

    process: Process

    def __init__(self, trial: Trial, workspace: Path, *flags: str) -> None:
        self._trial, self._workspace, self._flags = trial, workspace, flags

    async def run(self, command: str) -> Result | None:
        """None if the client was killed."""
        await self._start(command)
        text, code = (await hang_up(self.process)).decode(), self.process.returncode or 0
        if code < 0:
            self._trial.judge(command, Result(text, status=Status.CANCELLED))
            return None
        status = Status.FAILED if code == OWN_FAILURE else Status.OK
        return self._trial.judge(command, Result(text, {"exit_code": code}, status))

    async def close(self) -> None:
        pass

    async def _start(self, command: str) -> None:
        self.process = await start(self._workspace, "exec", *self._flags, "-c", command, stderr=STDOUT)


class Wrap(Exec):
    """A script stands in for the agent, and runs its hooks around the command."""

    async def _start(self, command: str) -> None:
        agent = str(self._trial.scratch / "agent/claude")
        self.process = await start(self._workspace, "wrap", *self._flags, "--", agent, stderr=STDOUT)
        assert self.process.stdin
        self.process.stdin.write(f"{command}\n".encode())


class Mcp(Exec):
    """One process, from its first call until it is closed."""

    _sent = 0

    async def run(self, command: str) -> Result | None:
        return await self.call("bash", {"command": command})

    async def call(self, tool: str, arguments: Any) -> Result | None:
        """None if the client has ended."""
        if not self._sent:
            self.process = await start(self._workspace, "mcp", *self._flags, stderr=STDOUT)
            await self._ask("initialize", CLIENT)
            self._send(method="notifications/initialized")
        if not (answer := await self._ask("tools/call", {"name": tool, "arguments": arguments})):
            return None
        data, status = answer["_meta"]["handrail/data"], Status(answer["_meta"]["handrail/status"])
        return self._trial.judge(f"{tool} {arguments}", Result(answer["content"][0]["text"], data, status))

    async def close(self) -> None:
        if self._sent:
            rest = await hang_up(self.process)
            self._trial.require(b'"result"' not in rest, f"A call got a further answer: {rest!r:.300}")

    def _send(self, **message: Any) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _ask(self, method: str, params: Any) -> Any:
        assert self.process.stdout
        self._sent += 1
        self._send(id=self._sent, method=method, params=params)
        while (line := await asyncio.wait_for(self.process.stdout.readline(), PATIENCE)).endswith(b"\n"):
            if line.startswith(b"{") and "id" in (message := json.loads(line)):
                self._trial.require(message["id"] == self._sent, f"An answer out of turn: {line!r:.300}")
                return message["result"]
        return None


@asynccontextmanager
async def service(trial: Trial) -> AsyncIterator[None]:
    """Its first client starts it. The home is a new one, since `wrap` reads an agent's settings there."""
    os.environ.update(HOME=str(trial.folder("home")), ANTHROPIC_API_KEY="made-up-0123456789")
    (trial.folder("agent", {"claude": AGENT}) / "claude").chmod(0o755)
    try:
        yield
    finally:
        stop_services()


def service_pid() -> int:
    found = describe_service()
    assert found and found["pid"] in processes.descendants(), "No service runs."
    return int(found["pid"])
