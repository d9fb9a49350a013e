"""Carries over what has a counterpart here, and names everything that has none."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from handrail.config.connecting.earlier import take_back
from handrail.config.files import FORMAT_VERSION, decode, read_bytes
from handrail.config.importing.hooks import translate_hook
from handrail.config.importing.rules import anchored, remark_on, translate_rule
from handrail.config.schema import overlay
from handrail.config.tighten import entries
from handrail.core.decision import Mode, Verdict
from handrail.core.errors import ConfigError
from handrail.core.settings import Settings
from handrail.core.wording import clipped
from handrail.policy.patterns.paths import exact_path_pattern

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
_MODE_SWITCHES = {Mode.BYPASS: "disableBypassPermissionsMode", Mode.AUTO: "disableAutoMode"}
_SERVER_KEYS = ("type", "command", "args", "url", "env", "headers", "disabled", "timeout")
_SERVER_LOGINS = ("headersHelper", "oauth")
_NO_COUNTERPART = "Handrail has no such setting"
_STARTS_AT_HOME = (
    'it starts in your home folder, where the agent cannot plant code. For the project, set cwd = "."'
)
_CONFINED = (
    "they run in the sandbox. Try each, since one that fails there lets the call run, "
    'unless on_error = "block". One that needs more can have sandbox = false'
)
_FOR_EVERY_TOOL = {
    Verdict.ALLOW: "it holds for Handrail's own tools as well as for commands, and lifts no deny rule",
    Verdict.DENY: "it holds for Handrail's own tools as well as for commands",
}


@dataclass(frozen=True)
class Imported:
    table: dict[str, Any]
    """Shaped like a config file, and checked to load."""
    left_out: list[str]
    """A line for each thing that was not carried over, with the reason."""
    differences: list[str]
    """A line for each thing that was, and that works otherwise here."""


def import_file(path: str) -> Imported:
    try:
        document = json.loads(decode(read_bytes(path), path), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{path} is not valid JSON: {error}. Give a settings.json or an .mcp.json."
        ) from None
    return _Importer(path).run(document)


def _user_folder_of(path: str) -> str | None:
    """If these are the user's own settings, the pattern for their folder, where some of their paths start."""
    moved = os.environ.get("CLAUDE_CONFIG_DIR")
    folder = os.path.abspath(os.path.expanduser(moved or "~/.claude"))
    if os.path.realpath(os.path.dirname(os.path.abspath(path))) != os.path.realpath(folder):
        return None
    return exact_path_pattern(folder) if moved else "~/.claude"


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
        self._differences: list[str] = []
        self._user_folder = _user_folder_of(path)

    def run(self, document: object) -> Imported:
        top = self._expect(dict, document, "the top level")
        if take_back("claude", [top]):
            self._leave("What `handrail connect` wrote", "it would switch off Handrail's tools too")
        if top and all(isinstance(v, dict) and ("command" in v or "url" in v) for v in top.values()):
            top = {"mcpServers": top} if "statusLine" not in top else top
        sections: dict[str, Callable[[dict[str, Any]], object]] = {
            "permissions": self._permissions,
            "hooks": self._hooks,
            "mcpServers": self._servers,
            "sandbox": self._sandbox,
            "env": lambda variables: self._keep("env", {"sandbox": {"env": _as_text(variables)}}),
        }
        for key, value in top.items():
            if key == "hooks" and top.get("disableAllHooks"):
                self._leave(key, "disableAllHooks turns them off")
            elif key == "disabledMcpjsonServers":
                for server in self._texts(value, key):
                    self._keep(key, {"rules": {"deny": [f"mcp({server}:*)"]}})
            elif key in sections:
                sections[key](self._expect(dict, value, key))
            elif key not in ("$schema", "disableAllHooks"):
                self._leave(key, _NO_COUNTERPART)
        return Imported({"version": FORMAT_VERSION, **self._table}, self._left_out, self._differences)

    def _permissions(self, permissions: dict[str, Any]) -> None:
        mode = _MODES.get(str(permissions.get("defaultMode")))
        switch = _MODE_SWITCHES.get(mode) if mode else None
        is_barred = switch is not None and permissions.get(switch) == "disable"
        for key, value in permissions.items():
            name = f"permissions.{key}"
            if key in tuple(Verdict):
                for text in self._texts(value, name):
                    self._rule(Verdict(key), text)
            elif key == "defaultMode":
                if mode and not is_barred:
                    self._keep(name, {"mode": mode.value})
                else:
                    self._leave(name, f"{switch} turns it off" if mode else "Handrail has no such mode")
            elif key == "additionalDirectories":
                edits = mode in (Mode.ACCEPT_EDITS, Mode.AUTO, Mode.BYPASS) and not is_barred
                for folder in self._texts(value, name):
                    pattern = exact_path_pattern(folder or ".").rstrip("/")
                    self._keep(name, {"rules": {"allow": [f"{'write' if edits else 'read'}({pattern}/**)"]}})
            else:
                self._leave(name, _NO_COUNTERPART)

    def _rule(self, verdict: Verdict, text: str) -> None:
        name = f"the {verdict} rule {clipped(text, 200)}"
        try:
            rules = translate_rule(verdict, anchored(text, self._user_folder))
        except ValueError as error:
            self._leave(name, str(error))
        else:
            if self._keep(name, {"rules": {verdict.value: rules}}) and (remark := remark_on(text)):
                self._remark(name, remark)

    def _hooks(self, events: dict[str, Any]) -> None:
        for event, groups in events.items():
            name = f"hooks.{event}"
            if event not in _EVENTS:
                self._leave(name, "only hooks before and after a tool call are carried over")
                continue
            for group in self._expect(list, groups, name):
                for hook in self._expect(list, self._expect(dict, group, name).get("hooks"), f"{name}.hooks"):
                    self._hook(event, group, self._expect(dict, hook, f"{name}.hooks"))

    def _hook(self, event: str, group: dict[str, Any], hook: dict[str, Any]) -> None:
        command = hook.get("command")
        name = f"the {event} hook `{clipped(command, 80)}`" if isinstance(command, str) else f"a {event} hook"
        try:
            entry, remarks = translate_hook(group, hook, self._user_folder)
        except ValueError as error:
            self._leave(name, str(error))
            return
        if self._keep(name, {"hooks": [{"event": _EVENTS[event], **entry}]}):
            self._remark("hooks", _CONFINED)
            for remark in remarks:
                self._remark(name, remark)

    def _servers(self, servers: dict[str, Any]) -> None:
        for server, value in servers.items():
            name = f"the MCP server {server}"
            given = self._expect(dict, value, name)
            if given.get("disabled"):
                self._leave(name, "it is disabled")
            elif given.get("type", "stdio") not in ("stdio", "http", "streamable-http"):
                self._leave(name, f"Handrail speaks stdio and streamable HTTP, not {given['type']}")
            elif login := next((key for key in _SERVER_LOGINS if given.get(key)), None):
                self._leave(name, f"Handrail cannot log in by its `{login}`. Give a token in `headers`")
            elif self._keep(name, {"mcp": {server: self._server(given, name)}}):
                self._leave_others(given, _SERVER_KEYS, name)
                if "command" in given:
                    self._remark(name, _STARTS_AT_HOME)

    def _server(self, given: dict[str, Any], name: str) -> dict[str, Any]:
        entry = {"url": given["url"]} if "url" in given else {}
        if "command" in given:
            entry["command"] = [given["command"], *self._texts(given.get("args", []), f"args of {name}")]
        if "timeout" in given:
            milliseconds = given["timeout"]
            entry["timeout"] = milliseconds / 1000 if type(milliseconds) in (int, float) else milliseconds
        tables = (key for key in ("env", "headers") if given.get(key))
        return entry | {key: _as_text(self._expect(dict, given[key], f"{key} of {name}")) for key in tables}

    def _sandbox(self, sandbox: dict[str, Any]) -> None:
        for entry in entries(sandbox):
            key, value = entry.name, entry.value
            name = f"sandbox.{key}"
            if key in _SANDBOX_LISTS:
                verdict, form = _SANDBOX_LISTS[key]
                for item in self._texts(value, name):
                    pattern = self._sandbox_path(item) if key.startswith("filesystem.") else item
                    if self._keep(name, {"rules": {verdict.value: [form.format(pattern)]}}):
                        self._remark(name, _FOR_EVERY_TOOL[verdict])
            elif key == "autoAllowBashIfSandboxed":
                if sandbox.get("enabled"):
                    self._keep(name, {"sandbox": {"auto_allow": value}})
                else:
                    self._leave(name, "this file does not enable the sandbox")
            elif (key, value) != ("enabled", True):
                self._leave(name, "the sandbox stays on" if key == "enabled" else _NO_COUNTERPART)

    def _sandbox_path(self, path: str) -> str:
        """Unlike in a rule, `/` is the root of the disk, and a bare name does not match at any depth."""
        if path.startswith(("/", "~/")) or path in ("~", ""):
            return path.replace("//", "/")
        return f"{self._user_folder or '.'}/{path.removeprefix('./')}"

    def _keep(self, name: str, part: dict[str, Any]) -> bool:
        try:
            overlay(Settings(), part, "Handrail's terms")
            json.dumps(part, ensure_ascii=False).encode()
        except (ConfigError, UnicodeError) as error:
            self._leave(name, str(error).rstrip("."))
            return False
        _merge(self._table, part)
        return True

    def _remark(self, name: str, how: str) -> None:
        if (line := f"{name}: {how}.") not in self._differences:
            self._differences.append(line)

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
