"""One of Claude Code's hooks as a `[[hooks]]` table: all of it, or none."""

import re
from typing import Any

from handrail.config.importing.rules import anchored
from handrail.core.wording import clipped
from handrail.policy.claude.conditions import Condition
from handrail.policy.claude.tools import TOOLS, listed_names

DEFAULT_SECONDS = 600
_CARRIED = ("type", "command", "args", "if", "timeout", "onFailure", "async", "asyncRewake", "shell")
# None of these bears on what runs or on what it decides. `once` counts only in a skill.
_IDLE = ("description", "statusMessage", "once")
_OF_A_PLUGIN = re.compile(r"\$\{?(CLAUDE_PLUGIN_\w+|user_config\.\w+)")


def translate_hook(
    group: dict[str, Any], hook: dict[str, Any], user_folder: str | None
) -> tuple[dict[str, Any], list[str]]:
    """The table without its event, and what differs. Raises `ValueError`, with the cause, for no table."""
    _refuse_the_unmatched(group, hook)
    matcher = "*" if group.get("matcher") in (None, "") else group["matcher"]
    entry = {"match": matcher, "command": hook.get("command", "")}
    if hook.get("args") is not None:
        entry["args"] = hook["args"]
    if hook.get("if") is not None:
        entry["when"] = _condition(hook["if"], user_folder)
    entry["timeout"] = DEFAULT_SECONDS if hook.get("timeout") is None else hook["timeout"]
    if hook.get("onFailure") is not None:
        entry["on_error"] = hook["onFailure"]
    remarks = ["its `statusMessage` is not shown"] if hook.get("statusMessage") else []
    names = listed_names(matcher) if isinstance(matcher, str) else None
    if names is not None and not any(name in TOOLS or name.startswith("mcp__") for name in names):
        raise ValueError(f"Handrail has no tool like {clipped(matcher, 80)}")
    return entry | {"dialect": "claude"}, remarks


def _refuse_the_unmatched(group: dict[str, Any], hook: dict[str, Any]) -> None:
    if hook.get("type", "command") != "command":
        raise ValueError(f"it is of the type {hook['type']}, and only commands are carried over")
    unknown = [key for key in group if key not in ("matcher", "hooks", "description")]
    unknown += [key for key in hook if key not in (*_CARRIED, *_IDLE)]
    if unknown:
        raise ValueError(f"Handrail does not know its `{clipped(unknown[0], 80)}`")
    for key in ("async", "asyncRewake"):
        if hook.get(key):
            raise ValueError(f"it is `{key}`, and here every hook is waited for and can block")
    if hook.get("args") is None and hook.get("shell") not in (None, "bash"):
        raise ValueError(f"its `shell` is {hook['shell']}, and hooks run in bash")
    if variable := _OF_A_PLUGIN.search(f"{hook.get('command')} {hook.get('args')}"):
        raise ValueError(f"only a plugin has its {variable[1]}")


def _condition(text: object, user_folder: str | None) -> str:
    try:
        if not isinstance(text, str):
            raise ValueError("it is not a string")
        Condition(rule := anchored(text, user_folder))
    except ValueError as error:
        raise ValueError(f"its `if`, {clipped(str(text), 200)}, cannot be used, as {error}") from None
    return rule
