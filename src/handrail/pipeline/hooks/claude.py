"""Claude Code's names for tools and their fields, so that an imported hook works unchanged."""

import os
import re
from collections.abc import Mapping
from typing import Any

from handrail.core.hooks import HookInput

_TOOLS = {
    "bash": "Bash",
    "read": "Read",
    "write": "Write",
    "edit": "Edit",
    "multi_edit": "MultiEdit",
    "apply_patch": "Edit",
    "glob": "Glob",
    "grep": "Grep",
    "ls": "LS",
    "fetch": "WebFetch",
    "web_search": "WebSearch",
    "todo_write": "TodoWrite",
    "agent": "Task",
    "skill": "Skill",
    "job_output": "BashOutput",
    "job_kill": "KillShell",
}
_FIELDS = {
    "bash": {"background": "run_in_background"},
    "agent": {"profile": "subagent_type"},
    "skill": {"name": "skill"},
    **{tool: {"path": "file_path"} for tool in ("read", "write", "edit", "multi_edit")},
}
_MODES = {"accept_edits": "acceptEdits", "dont_ask": "dontAsk", "bypass": "bypassPermissions"}
_PATCHED_FILE = (
    r"(?m)^[ \t]*(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |(?:\+\+\+|---) (?:[ab]/)?)([^\t\r\n]+)"
)


def matches(matcher: str, tool: str) -> bool:
    """Plain names match whole; anything else is a regular expression."""
    names = {_TOOLS.get(tool, tool), *(["Edit"] if tool == "multi_edit" else [])}
    if re.fullmatch(r"[\w|]+", matcher):
        return not names.isdisjoint(matcher.split("|"))
    return matcher in ("", "*") or any(re.search(matcher, name) for name in names)


def payloads(payload: dict[str, Any], given: HookInput) -> list[dict[str, Any]]:
    payload = payload | {
        "tool_name": _TOOLS.get(given.tool, given.tool),
        "permission_mode": _MODES.get(given.mode, given.mode),
        "transcript_path": "",
    }
    if given.result:
        response = {"stdout": given.result.text, "stderr": "", "success": given.result.ok}
        payload["tool_response"] = payload["tool_response"] | response
    return [payload | {"tool_input": fields} for fields in _inputs(given)]


def own_arguments(given: HookInput, updated: Mapping[str, Any]) -> dict[str, Any]:
    """A hook's `updatedInput`, in Handrail's names."""
    own_names = {theirs: ours for ours, theirs in _FIELDS.get(given.tool, {}).items()}
    arguments = {own_names.get(key, key): value for key, value in updated.items() if key != "description"}
    if given.tool == "bash" and arguments.get("timeout"):
        arguments["timeout"] /= 1000
    return dict(given.arguments) | arguments


def _inputs(given: HookInput) -> list[dict[str, Any]]:
    names = _FIELDS.get(given.tool, {})
    fields = {names.get(key, key): value for key, value in given.arguments.items()}
    if given.tool == "bash" and fields.get("timeout"):
        fields["timeout"] = round(fields["timeout"] * 1000)
    inputs = [fields]
    if given.tool == "apply_patch":
        paths = dict.fromkeys(path.strip() for path in re.findall(_PATCHED_FILE, fields["patch"]))
        inputs = [{"file_path": path} for path in paths if path != "/dev/null"] or inputs
    for each in inputs:
        if "file_path" in each:
            each["file_path"] = os.path.normpath(os.path.join(given.workspace, each["file_path"]))
    return inputs
