"""What each MCP client needs in its settings, and where it keeps them."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from handrail.config.connecting.changes import Add, Change, Default, Outrank, Server, Set
from handrail.config.connecting.launch import FOLDER_VARIABLES, Launch

CALL_SECONDS = 3600
"""Handrail has limits of its own, and a call may wait for the person's answer."""

Files = dict[str, Sequence[Change]]
"""By path. The server comes first, so that a client never loses its tools before it has ours."""


@dataclass(frozen=True)
class McpClient:
    title: str
    files: Callable[[Launch], Files]
    placeholder: str = ""
    """Matches what the client would replace in an argument."""
    workspace: str = ""
    """Its word for the open project, if it does not start a server there."""
    by_hand: str = ""


def _claude(launch: Launch) -> Files:
    own_tools = (
        "Bash", "Monitor", "Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep", "WebFetch",
        "EnterWorktree",
    )  # fmt: skip
    return {
        f"{_folder('CLAUDE_CONFIG_DIR', '~')}/.claude.json": [_server("mcpServers", launch, type="stdio")],
        f"{_folder('CLAUDE_CONFIG_DIR', '~/.claude')}/settings.json": [
            Add("permissions.allow", ["mcp__handrail"]),
            Add("permissions.deny", own_tools),
        ],
    }


def _codex(launch: Launch) -> Files:
    prompts = {"sandbox_approval": False, "rules": False, "mcp_elicitations": True}
    return {
        f"{_folder('CODEX_HOME', '~/.codex')}/config.toml": [
            # Unless the server is required, the first call can come before its tools do.
            _server("mcp_servers", launch, required=True),
            Add("mcp_servers.handrail.env_vars", FOLDER_VARIABLES),
            Default("mcp_servers.handrail.default_tools_approval_mode", "approve"),
            Default("mcp_servers.handrail.tool_timeout_sec", CALL_SECONDS),
            Set("features.shell_tool", False),
            Set("features.view_image", False),
            # No setting removes apply_patch, so these make it fail. Handrail's questions still show.
            Set("sandbox_mode", "read-only"),
            Set("default_permissions", ":read-only", only_if_set=True),
            Set("approval_policy", {"granular": prompts}),
        ]
    }


def _gemini(launch: Launch) -> Files:
    # By class, since a name such as `glob` would remove Handrail's tool of that name too.
    own_tools = (
        "ShellTool", "ReadFileTool", "ReadManyFilesTool", "WriteFileTool", "EditTool", "LSTool", "GlobTool",
        "GrepTool", "RipGrepTool", "WebFetchTool",
    )  # fmt: skip
    return {
        f"{_folder('GEMINI_CLI_HOME', '~')}/.gemini/settings.json": [
            _server("mcpServers", launch, type="stdio"),
            Default("mcpServers.handrail.trust", True),
            Add("mcp.allowed", ["handrail"], only_if_set=True),
            Add("tools.core", ["mcp_handrail_*"], only_if_set=True),
            Add("tools.exclude", own_tools),
        ]
    }


def _opencode(launch: Launch) -> Files:
    path = f"{_folder('XDG_CONFIG_HOME', '~/.config')}/opencode/opencode.json"
    entry = {"type": "local", "command": [launch.command, *launch.arguments]}
    own_tools = ("bash", "read", "edit", "glob", "grep", "list", "webfetch")
    return {
        # It reads both, and the one with comments wins.
        f"{path}c" if os.path.exists(f"{path}c") else path: [
            Server("mcp.handrail", entry, launch.variables, "environment"),
            Default("mcp.handrail.timeout", CALL_SECONDS * 1000),
            Outrank("permission", dict.fromkeys(own_tools, "deny") | {"handrail_*": "allow"}),
        ]
    }


def _cursor(launch: Launch) -> Files:
    return {os.path.expanduser("~/.cursor/mcp.json"): [_server("mcpServers", launch, type="stdio")]}


def _vscode(launch: Launch) -> Files:
    folder = _editors_folder(on_macos="~/Library/Application Support")
    return {f"{folder}/Code/User/mcp.json": [_server("servers", launch, type="stdio")]}


def _zed(launch: Launch) -> Files:
    # A profile has only those of Zed's own tools that it lists.
    profile = {"name": "Handrail", "tools": {}, "enable_all_context_servers": True}
    return {
        f"{_editors_folder(on_macos='~/.config')}/zed/settings.json": [
            _server("context_servers", launch),
            Default("agent.profiles.handrail", profile),
            Set("agent.default_profile", "handrail"),
        ]
    }


CLIENTS = {
    "claude": McpClient(
        "Claude Code",
        _claude,
        placeholder=r"\$\{.+?\}",
        by_hand="`handrail import` converts them.",
    ),
    "codex": McpClient(
        "Codex",
        _codex,
        by_hand="Leave Codex's sandbox read-only. Nothing else keeps its own apply_patch from going around "
        "Handrail.",
    ),
    "gemini": McpClient("Gemini CLI", _gemini, placeholder=r"\$\w+|\$\{.+?\}"),
    "opencode": McpClient("opencode", _opencode, placeholder=r"\{(env|file):.+?\}"),
    "cursor": McpClient(
        "Cursor",
        _cursor,
        placeholder=r"\$\{.+?\}",
        workspace="${workspaceFolder}",
        by_hand="This file cannot switch off Cursor's own terminal and edit tools, which go around Handrail. "
        "Make them ask first in Cursor's settings, and tell the agent in a rule to use Handrail's.",
    ),
    "vscode": McpClient(
        "VS Code",
        _vscode,
        placeholder=r"\$\{.+?\}",
        workspace="${workspaceFolder}",
        by_hand="This file cannot switch off VS Code's own tools, which go around Handrail. "
        "Untick them under Configure Tools in the chat view.",
    ),
    "zed": McpClient(
        "Zed",
        _zed,
        by_hand="Keep the profile Handrail chosen in the agent panel. Zed may start a server outside the "
        "project: if the tool `info` shows another workspace, run this again with --workspace.",
    ),
}


def _server(table: str, launch: Launch, **more: object) -> Server:
    entry = {"command": launch.command, "args": launch.arguments, **more}
    return Server(f"{table}.handrail", entry, launch.variables)


def _folder(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.getenv(variable) or default))


def _editors_folder(on_macos: str) -> str:
    is_macos = sys.platform == "darwin"
    return os.path.expanduser(on_macos) if is_macos else _folder("XDG_CONFIG_HOME", "~/.config")
