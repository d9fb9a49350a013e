"""`tool(NAME ARG=GLOB)` and `mcp(SERVER:TOOL)` patterns."""

import json
import re
from collections.abc import Iterable, Mapping

from handrail.policy.patterns.wildcard import matches


class ToolPattern:
    def __init__(self, pattern: str) -> None:
        self.name, *conditions = re.split(r"\s+(?=[\w-]+\s*=)", pattern)
        if "=" in self.name or len(self.name.split()) != 1:
            raise ValueError("Write tool(NAME) or tool(NAME ARGUMENT=GLOB).")
        pairs = (condition.partition("=") for condition in conditions)
        self.conditions = tuple((argument.strip(), _unquoted(glob.strip())) for argument, _, glob in pairs)

    def matches(self, tool: str, arguments: Mapping[str, object]) -> bool:
        return matches(self.name.lower(), tool.lower()) and all(
            arguments.get(name) is not None and matches(glob, _as_text(arguments[name]))
            for name, glob in self.conditions
        )


class McpPattern:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern.strip()
        server, colon, tool = pattern.partition(":")
        self.server, self.tool = server.strip(), tool.strip() if colon else "*"
        if not self.server or not self.tool:
            raise ValueError("Write mcp(SERVER:TOOL), or mcp(SERVER) for all of a server's tools.")

    def matches(self, server: str, tool: str) -> bool:
        if ":" in server and f"{self._pattern}:".startswith(f"{server}:"):  # A name such as `plugin:db`.
            return matches(self._pattern[len(server) + 1 :].strip() or "*", tool)
        return matches(self.server, server) and matches(self.tool, tool)

    def matches_respelled(self, server: str, tool: str) -> bool:
        """Punctuation does not count, nor where a joined `SERVER__TOOL` was split."""
        own = self._pattern.rsplit(":", 1) if ":" in self._pattern else (self._pattern, "*")
        return matches(_respelled(own), _respelled((server, tool)))


def _respelled(names: Iterable[str]) -> str:
    return "__".join(re.sub("[^A-Za-z0-9*]", "_", name.strip()) for name in names)


def _unquoted(glob: str) -> str:
    return glob[1:-1] if len(glob) > 1 and glob[0] == glob[-1] and glob[0] in "'\"" else glob


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
