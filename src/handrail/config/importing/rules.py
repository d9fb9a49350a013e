"""Claude Code's permission rules in Handrail's syntax."""

import re

from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from handrail.policy.rules import parse_rule

_PATH_KINDS = {
    **dict.fromkeys(("Read", "Glob", "Grep", "LS"), "read"),
    **dict.fromkeys(("Edit", "Write", "MultiEdit", "NotebookEdit"), "write"),
}
_WHOLE_TOOLS = {
    "Read": ("read",),
    "Glob": ("glob",),
    "Grep": ("grep",),
    "LS": ("ls",),
    "Edit": ("edit", "multi_edit", "apply_patch", "write", "move", "copy", "delete"),
    "Write": ("write",),
    "MultiEdit": ("multi_edit",),
    "WebFetch": ("fetch", "download"),
    "WebSearch": ("web_search",),
    "TodoWrite": ("todo_write",),
    "Skill": ("skill",),
    "Task": ("agent",),
    "Agent": ("agent",),
}
_NAMING_ARGUMENTS = {"Skill": "skill name", "Task": "agent profile", "Agent": "agent profile"}


def translate_rule(verdict: Verdict, text: str) -> list[str]:
    """Our rules for one of theirs. Raises `ValueError`, with the cause, if there are none."""
    form = re.fullmatch(r"(?s)([\w*-]+)(?:\((.*)\))?", text.strip())
    if not form:
        raise ValueError("it is not of the form Tool or Tool(pattern)")
    tool, pattern = form[1], (form[2] or "").strip()
    rules = _translate(verdict, tool, "" if pattern == "*" else pattern)
    if not all(_is_valid(verdict, rule) for rule in rules):
        raise ValueError("Handrail has no pattern that means the same")
    return rules


def _translate(verdict: Verdict, tool: str, pattern: str) -> list[str]:
    if tool == "Bash":
        return [_command_rule(verdict, pattern)]
    if tool.startswith("mcp__") and not pattern:
        server, _, name = tool.removeprefix("mcp__").partition("__")
        return [f"mcp({server}:{name or '*'})"]
    if tool in _PATH_KINDS and (pattern or verdict is Verdict.ALLOW):
        return [f"{_PATH_KINDS[tool]}({_path(pattern or '**')})"]
    if tool not in _WHOLE_TOOLS:
        raise ValueError(f"Handrail has no tool like {tool}")
    if not pattern:
        # A download also writes, which leave to fetch does not cover.
        names = _WHOLE_TOOLS[tool][: 1 if verdict is Verdict.ALLOW else None]
        return [f"tool({name})" for name in names]
    if tool == "WebFetch" and pattern.startswith("domain:"):
        return [f"net({pattern.removeprefix('domain:').strip()})"]
    if tool in _NAMING_ARGUMENTS:
        return [f"tool({_NAMING_ARGUMENTS[tool]}={re.sub('[: ][*]$', '', pattern)})"]
    raise ValueError(f"Handrail does not know this pattern for {tool}")


def _command_rule(verdict: Verdict, pattern: str) -> str:
    words = f"{pattern[:-2].rstrip()} *".lstrip() if pattern.endswith(":*") else pattern or "*"
    if _is_valid(verdict, f"bash({words})"):
        return f"bash({words})"
    if "*" in words:
        raise ValueError("a rule with a wildcard matches one command, not a list, a pipe or a redirect")
    return f"script({words})"


def _path(pattern: str) -> str:
    """There `//` starts at the root of the disk, and `/` at the root of the project."""
    if pattern.startswith("//"):
        return pattern[1:]
    return f".{pattern}" if pattern.startswith("/") else pattern


def _is_valid(verdict: Verdict, rule: str) -> bool:
    try:
        parse_rule(verdict, rule)
    except ConfigError:
        return False
    return True
