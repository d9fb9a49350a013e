"""Servers and clients for the MCP tests."""

import json
import sys
from pathlib import Path

from handrail import Toolbox
from support import PROJECT_ROOT, need, unavailable, write_files

PLAIN_SERVER = Path(__file__).with_name("plain_mcp_server.py")


def plain(*flags, **settings):
    return {"command": [sys.executable, str(PLAIN_SERVER), *map(str, flags)], "start_timeout": 60, **settings}


def box_with(ws, servers, allow=("mcp(*)",), **options):
    return Toolbox(ws, settings={"mcp": servers}, allow=allow, **options)


def config_with(base, name, command):
    write_files(base, {"c.toml": f"[mcp.{name}]\ncommand = {json.dumps(command)}\nstart_timeout = 60\n"})
    return str(base / "c.toml")


def mcp_names(box):
    return [tool.name for tool in box.tools(everything=True) if tool.server]


def node_program(name):
    """The command for a program that tests/node/package.json pins."""
    need("node")
    program = PROJECT_ROOT / "tests/node/node_modules/.bin" / name
    if not program.exists():
        unavailable(f"`{name}`: run `npm install --no-package-lock --prefix tests/node`")
    return ["node", str(program.resolve())]
