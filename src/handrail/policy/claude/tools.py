"""Claude Code's names for our tools and their arguments."""

import re

from handrail.core.settings import DEFAULT_PROFILE

DEFAULT_AGENT = "general-purpose"
TOOLS = {
    "Bash": "bash",
    "Read": "read",
    "Write": "write",
    "Edit": "edit",
    "MultiEdit": "multi_edit",
    "Glob": "glob",
    "Grep": "grep",
    "LS": "ls",
    "WebFetch": "fetch",
    "WebSearch": "web_search",
    "TodoWrite": "todo_write",
    "Agent": "agent",
    "Skill": "skill",
    "BashOutput": "job_output",
    "KillShell": "job_kill",
}
OTHER_NAMES = {"Task": "Agent", "TaskOutput": "BashOutput", "TaskStop": "KillShell", "KillBash": "KillShell"}
RENAMED_ARGUMENTS = {
    "Bash": {"run_in_background": "background"},
    "Grep": {"-i": "ignore_case", "-A": "after", "-B": "before", "-C": "context", "head_limit": "limit"},
    "Agent": {"subagent_type": "profile", "description": "label"},
    "Skill": {"skill": "name"},
    **{tool: {"file_path": "path"} for tool in ("Read", "Write", "Edit", "MultiEdit")},
}
"""Theirs to ours, where only the name differs."""


def our_profile(subagent_type: str) -> str:
    return DEFAULT_PROFILE if subagent_type == DEFAULT_AGENT else subagent_type


def mcp_spelling(name: str) -> str:
    """A server's or a tool's name as it stands in `mcp__SERVER__TOOL`."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def listed_names(matcher: str) -> list[str] | None:
    """The tools that a hook's matcher lists. None if it is a regular expression, or stands for all."""
    if not re.fullmatch(r"[A-Za-z0-9_ ,|-]+", matcher):
        return None
    names = (name.strip() for name in re.split("[,|]", matcher))
    return [OTHER_NAMES.get(name, name) for name in names if name]


def matcher_takes(matcher: str, tool: str) -> bool:
    if (names := listed_names(matcher)) is not None:
        return tool in names
    spellings = (tool, *(other for other, name in OTHER_NAMES.items() if name == tool))
    return matcher in ("", "*") or any(re.search(matcher, name) for name in spellings)
