"""With the protocol's own inspector as the client."""

import json
import os
import subprocess

from mcp_support import node_program
from support import HANDRAIL, write_files


def test_the_inspector_lists_and_calls_the_tools(base, ws):
    env = {name: os.environ[name] for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "PATH")}
    server = {"command": HANDRAIL, "args": ["mcp", "--workspace", str(ws)], "env": env}
    write_files(
        base, {"client.json": json.dumps({"mcpServers": {"handrail": server}}), "ws/a.txt": "alpha\n"}
    )

    def inspect(*arguments):
        command = [*node_program("mcp-inspector"), "--cli", "--config", "client.json", "--server", "handrail"]
        done = subprocess.run(
            [*command, *arguments],
            cwd=base,
            env=env | {"HOME": str(base)},
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert {"read", "bash", "move"} <= {tool["name"] for tool in inspect("--method", "tools/list")["tools"]}
    called = inspect("--method", "tools/call", "--tool-name", "bash", "--tool-arg", "command=cat a.txt")
    assert "alpha" in called["content"][0]["text"]
