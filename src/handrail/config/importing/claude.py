"""Carries over what has a counterpart here, and names everything that has none."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from handrail.config.files import FORMAT_VERSION, decode, read_bytes
from handrail.config.importing.rules import translate_rule
from handrail.config.schema import overlay
from handrail.config.tighten import entries
from handrail.core.decision import Mode, Verdict
from handrail.core.errors import ConfigError
from handrail.core.settings import Settings
from handrail.core.wording import clipped

_MODES = {
    "default": Mode.DEFAULT,
    "manual": Mode.DEFAULT,
    "plan": Mode.PLAN,
    "acceptEdits": Mode.ACCEPT_EDITS,
    "auto": Mode.AUTO,
    "dontAsk": Mode.DONT_ASK,
    "bypassPermissions": Mode.BYPASS,
}
_EVENTS = {"PreToolUse": "pre_tool", "PostToolUse": "post_tool"}
_SANDBOX_LISTS = {
    "network.allowedDomains": (Verdict.ALLOW, "net({})"),
    "network.deniedDomains": (Verdict.DENY, "net({})"),
    "network.allowUnixSockets": (Verdict.ALLOW, "net(unix:{})"),
    "filesystem.allowRead": (Verdict.ALLOW, "read({})"),
    "filesystem.allowWrite": (Verdict.ALLOW, "write({})"),
    "filesystem.denyRead": (Verdict.DENY, "read({})"),
    "filesystem.denyWrite": (Verdict.DENY, "write({})"),
}
_HOOK_SECONDS = 60
_NO_COUNTERPART = "Handrail has no such setting"


@dataclass(frozen=True)
class Imported:
    table: dict[str, Any]
    """Shaped like a config file, and checked to load."""
    left_out: list[str]
    """A line for each thing that was not carried over, with the reason."""


def import_file(path: str) -> Imported:
    try:
        document = json.loads(decode(read_bytes(path), path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid JSON: {error}. Give a settings.json or an .mcp.json."
        ) from None
    return _Importer(path).run(document)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f'"{key}" is given twice, so one would be lost')
        table[key] = value
    return table


class _Importer:
    def __init__(self, path: str) -> None:
        self._path = path
        self._table: dict[str, Any] = {}
        self._left_out: list[str] = []

    def run(self, document: object) -> Imported:
        top = self._expect(dict, document, "the top level")
        if top and all(isinstance(v, dict) and ("command" in v or "url" in v) for v in top.values()):
            top = {"mcpServers": top} if "statusLine" not in top else top
        sections: dict[str, Callable[[dict[str, Any]], None]] = {
            "permissions": self._permissions,
            "hooks": self._hooks,
            "mcpServers": self._servers,
            "sandbox": self._sandbox,
            "env": lambda variables: self._keep("env", {"sandbox": {"env": _as_text(variables)}}),
        }
        for key, value in top.items():
            if key == "hooks" and top.get("disableAllHooks"):
                self._leave(key, "disableAllHooks turns them off")
            elif key in sections:
                sections[key](self._expect(dict, value, key))
            elif key not in ("$schema", "disableAllHooks"):
                self._leave(key, _NO_COUNTERPART)
        return Imported({"version": FORMAT_VERSION, **self._table}, self._left_out)

    def _permissions(self, permissions: dict[str, Any]) -> None:
        mode = _MODES.get(str(permissions.get("defaultMode")))
        for key, value in permissions.items():
            name = f"permissions.{key}"
            if key in tuple(Verdict):
                for text in self._texts(value, name):
                    self._rule(Verdict(key), text)
            elif key == "defaultMode" and mode:
                self._keep(name, {"mode": mode.value})
            elif key == "additionalDirectories":
                kind = "write" if mode in (Mode.ACCEPT_EDITS, Mode.AUTO, Mode.BYPASS) else "read"
                for folder in self._texts(value, name):
                    self._keep(name, {"rules": {"allow": [f"{kind}({folder.rstrip('/')}/**)"]}})
            else:
                self._leave(name, _NO_COUNTERPART)

    def _rule(self, verdict: Verdict, text: str) -> None:
        name = f"the {verdict} rule {clipped(text, 200)}"
        try:
            self._keep(name, {"rules": {verdict.value: translate_rule(verdict, text)}})
        except ValueError as error:
            self._leave(name, str(error))

    def _hooks(self, events: dict[str, Any]) -> None:
        for event, groups in events.items():
            name = f"hooks.{event}"
            if event not in _EVENTS:
                self._leave(name, "only hooks before and after a tool call are carried over")
                continue
            for group in self._expect(list, groups, name):
                for hook in self._expect(list, self._expect(dict, group, name).get("hooks"), f"{name}.hooks"):
                    self._hook(event, group.get("matcher") or "*", self._expect(dict, hook, f"{name}.hooks"))

    def _hook(self, event: str, matcher: object, hook: dict[str, Any]) -> None:
        name = f"a {event} hook"
        if hook.get("type", "command") != "command":
            self._leave(f"{name} of the type {hook['type']}", "only commands are carried over")
            return
        entry = {
            "event": _EVENTS[event],
            "match": matcher,
            "command": hook.get("command", ""),
            "timeout": hook.get("timeout", _HOOK_SECONDS),
            "dialect": "claude",
        }
        self._keep(name, {"hooks": [entry]})
        self._leave_others(hook, ("type", "command", "timeout"), name)

    def _servers(self, servers: dict[str, Any]) -> None:
        for server, value in servers.items():
            name = f"the MCP server {server}"
            given = self._expect(dict, value, name)
            if given.get("disabled"):
                self._leave(name, "it is disabled")
            elif given.get("type", "stdio") not in ("stdio", "http", "streamable-http"):
                self._leave(name, f"Handrail speaks stdio and streamable HTTP, not {given['type']}")
            else:
                self._keep(name, {"mcp": {server: self._server(given, name)}})
                self._leave_others(
                    given, ("type", "command", "args", "url", "env", "headers", "disabled"), name
                )

    def _server(self, given: dict[str, Any], name: str) -> dict[str, Any]:
        entry = {"url": given["url"]} if "url" in given else {}
        if "command" in given:
            entry["command"] = [given["command"], *self._texts(given.get("args", []), f"args of {name}")]
        tables = (key for key in ("env", "headers") if given.get(key))
        return entry | {key: _as_text(self._expect(dict, given[key], f"{key} of {name}")) for key in tables}

    def _sandbox(self, sandbox: dict[str, Any]) -> None:
        for entry in entries(sandbox):
            key, value = entry.name, entry.value
            name = f"sandbox.{key}"
            if key in _SANDBOX_LISTS:
                verdict, form = _SANDBOX_LISTS[key]
                for item in self._texts(value, name):
                    self._keep(name, {"rules": {verdict.value: [form.format(item.replace("//", "/"))]}})
            elif key == "autoAllowBashIfSandboxed":
                if sandbox.get("enabled"):
                    self._keep(name, {"sandbox": {"auto_allow": value}})
            elif (key, value) != ("enabled", True):
                self._leave(name, "the sandbox stays on" if key == "enabled" else _NO_COUNTERPART)

    def _keep(self, name: str, part: dict[str, Any]) -> None:
        try:
            overlay(Settings(), part, "Handrail's terms")
            json.dumps(part, ensure_ascii=False).encode()
        except (ConfigError, UnicodeError) as error:
            self._leave(name, str(error).rstrip("."))
        else:
            _merge(self._table, part)

    def _leave(self, name: str, why: str) -> None:
        self._left_out.append(f"{name}: {why}.")

    def _leave_others(self, given: dict[str, Any], known: tuple[str, ...], name: str) -> None:
        for key in given:
            if key not in known:
                self._leave(f"`{key}` of {name}", _NO_COUNTERPART)

    def _texts(self, value: object, name: str) -> list[str]:
        return [self._expect(str, item, f"each entry of {name}") for item in self._expect(list, value, name)]

    def _expect(self, kind: type, value: object, name: str) -> Any:
        if not isinstance(value, kind):
            noun = {"dict": "an object", "list": "a list", "str": "a string"}[kind.__name__]
            raise ConfigError(
                f"In {self._path}, {name} must be {noun}, not {clipped(json.dumps(value), 60)}."
            )
        return value


def _as_text(table: dict[str, Any]) -> dict[str, str]:
    return {key: value if isinstance(value, str) else json.dumps(value) for key, value in table.items()}


def _merge(table: dict[str, Any], part: dict[str, Any]) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            _merge(table.setdefault(key, {}), value)
        elif isinstance(value, list) and key != "command":
            held = table.setdefault(key, [])
            held += [item for item in value if item not in held]
        else:
            table[key] = value
