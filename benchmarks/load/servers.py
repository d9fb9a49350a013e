"""A language server (ty) and an MCP server are killed while calls wait for them. The session must go on."""

import sys
from pathlib import Path

from benchmarks.load.killing import kill_during
from benchmarks.load.ledger import Ledger
from benchmarks.load.trial import Trial
from handrail import Toolbox

ECHO_SERVER = str(Path(__file__).with_name("echo_server.py"))
SETTINGS = {
    "lsp": {"python": {"command": ["ty", "server"], "extensions": [".py"]}},
    "mcp": {"echo": {"command": [sys.executable, ECHO_SERVER]}},
}
FILES = {"shapes.py": "def area():\n    return 1\n", "app.py": "from shapes import area\n\narea()\n"}
DEFINITION = {"path": "app.py", "line": 3, "symbol": "area"}


async def run(trial: Trial) -> None:
    workspace = trial.folder("ws", FILES)
    ledger = Ledger(trial, workspace, "names.py")
    lsp_kills, mcp_kills = trial.size(40, 4), trial.size(20, 2)

    async def ask_about_code() -> None:
        await ledger.add(box, "edit", "apply_patch")
        await trial.call(box, "definition", DEFINITION)
        await trial.call(box, "diagnostics", {"path": "app.py"})

    async def echo(*, must_work: bool = False) -> None:
        text = trial.unique("echo")
        result = await (trial.succeed if must_work else trial.call)(box, "mcp__echo__echo", {"text": text})
        trial.require(text in result.text or not result.ok, f"{text} got another call's answer: {result!r}")

    async with Toolbox(workspace, mode="accept_edits", allow=["mcp(echo:*)"], settings=SETTINGS) as box:
        for number in range(lsp_kills):
            if number % 2 == 0:
                # After three crashes in a row it would stay off, as it should.
                await trial.succeed(box, "lsp_restart", {})
            # It runs in the sandbox, so it may also die with the supervisor.
            await kill_during(trial, "supervisor" if number % 4 == 3 else "ty server", ask_about_code)
            found = await trial.succeed(box, "definition", DEFINITION)
            trial.require("shapes.py" in found.text, f"The new language server is no good: {found!r}")
        for _ in range(mcp_kills):
            await kill_during(trial, ECHO_SERVER, echo)
            await echo(must_work=True)
    ledger.verify()
    trial.notes.append(f"{lsp_kills} language servers and {mcp_kills} MCP servers killed")
