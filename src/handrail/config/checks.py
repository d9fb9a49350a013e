"""What a setting must be beyond its type."""

import re

from handrail.core.settings.lsp import LspServerSettings
from handrail.core.settings.mcp import McpServerSettings
from handrail.core.settings.pipeline import HookSettings

_LARGEST = 2**63 - 1
_NEVER_ZERO = ("timeout", "_bytes", "max_processes", "max_memory")


def fault_in_value(key: str, value: object) -> str | None:
    """What the value has to be, if it is not. Keys are told apart by name, so new ones are covered too."""
    name = key.rpartition(".")[2].partition("[")[0]
    if isinstance(value, str):
        if "\0" in value:
            return "text without a NUL character"
        is_address = name.endswith("url") and ".env." not in key and ".headers." not in key
        if is_address and not value.lower().startswith(("http://", "https://", "$")):
            return "an address that starts with http:// or https://"
    elif isinstance(value, int | float) and not isinstance(value, bool):
        if name in ("publish", "port"):
            return None if 0 < value < 65536 else "a port from 1 to 65535"
        if key.startswith("limits.") or name.endswith(_NEVER_ZERO):
            return None if 0 < value <= _LARGEST else "a finite number above 0"
        return None if 0 <= value <= _LARGEST else "a finite number, 0 or more"
    return None


def fault_in_entry(entry: object) -> str | None:
    """What is wrong with a hook or a server as a whole."""
    if isinstance(entry, McpServerSettings) and bool(entry.command) == bool(entry.url):
        return "needs either `command` or `url`, and not both."
    if isinstance(entry, LspServerSettings) and getattr(entry, "enabled", True) and not entry.command:
        return "needs a `command` that is not empty."
    if isinstance(entry, HookSettings):
        return _fault_in_hook(entry)
    return None


def _fault_in_hook(hook: HookSettings) -> str | None:
    if not hook.command.strip():
        return "needs a `command` that is not empty."
    if hook.dialect == "claude" and hook.match != "*":
        try:
            re.compile(hook.match)
        except re.error as error:
            return f"has a `match` that is not a regular expression: {error}."
    return None
