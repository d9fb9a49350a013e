"""Claude Code's permission rules in Handrail's syntax."""

import re

from handrail.core.decision import Verdict
from handrail.policy.claude.rules import (
    NAMING_PARAMETERS,
    PATH_KINDS,
    TheirRule,
    command_rule,
    is_valid,
    parse_their_rule,
    path_pattern,
)
from handrail.policy.claude.tools import OTHER_NAMES, RENAMED_ARGUMENTS, TOOLS, our_profile
from handrail.policy.patterns.tools import ToolPattern
from handrail.policy.patterns.wildcard import matches

# What else does a tool's job here. A limit holds for these too, but leave to fetch is none to download.
_KIN = {
    "Edit": (
        *("multi_edit", "apply_patch", "write", "mkdir", "move", "copy", "delete"),
        *("download", "rename_symbol", "apply_code_action"),
    ),
    "WebFetch": ("download",),
    "Agent": ("create_thread",),
}
_SAME_ARGUMENTS = {
    "Read": ("offset", "limit"),
    "Write": ("content",),
    "Edit": ("old_string", "new_string", "replace_all"),
    "Glob": ("pattern",),
    "Grep": ("pattern", "glob", "context"),
    "WebFetch": ("offset",),
    "WebSearch": ("query",),
    "Agent": ("prompt",),
}
_CONTENT_PARAMETERS = ("command", "file_path", "path", "url")
_CONSULTED = {"read": "Read", "write": "Edit"}
"""The only tools whose paths Claude Code looks at."""
_THEIR_AGENTS = ("Explore", "Plan")
_MCP = "mcp__"


def translate_rule(verdict: Verdict, text: str) -> list[str]:
    """Our rules for one of theirs. Raises `ValueError`, with the cause, if there are none."""
    rule = parse_their_rule(text)
    rules = _allowing(rule) if verdict is Verdict.ALLOW else _limiting(rule)
    if not all(map(is_valid, rules)):
        raise ValueError("Handrail has no pattern that means the same")
    return list(dict.fromkeys(rules))


def remark_on(text: str) -> str | None:
    """How a rule that was carried over works otherwise here."""
    rule = parse_their_rule(text)
    if rule.pattern and not rule.parameter and rule.tool in PATH_KINDS.keys() - _CONSULTED.values():
        return f"Claude Code ignores it, and here it holds like {_CONSULTED[PATH_KINDS[rule.tool]]}(...)"
    if rule.tool == "Agent" and (rule.parameter or ("", rule.pattern))[1] in _THEIR_AGENTS:
        return "it holds only for a profile of that name, and Handrail's own is called `default`"
    if rule.tool == "Edit" and rule.parameter:
        return "it holds for `edit`, but not for `multi_edit` or `apply_patch`"
    return None


def anchored(text: str, user_folder: str | None) -> str:
    """In the user's own settings, a path with one leading `/` starts in their folder."""
    if user_folder is None:
        return text
    start = f"/{user_folder}" if user_folder.startswith("/") else user_folder
    return re.sub(rf"\A\s*({'|'.join(PATH_KINDS)})\(\s*/(?!/)", lambda found: f"{found[1]}({start}/", text)


def _allowing(rule: TheirRule) -> list[str]:
    tool, pattern = rule
    if "*" in tool and not re.match(r"mcp__[^*]+__", tool):
        raise ValueError("Claude Code skips it, since a wildcard allows only after mcp__SERVER__")
    if tool.startswith(_MCP):
        return [f"mcp({server}:{name})" for server, name in _mcp_readings(tool) if "*" not in server]
    if rule.is_command:
        return [command_rule(pattern, wide=False)]
    if rule.parameter:
        raise ValueError("only deny and ask rules match a parameter")
    if tool in _CONSULTED.values():
        return [f"{PATH_KINDS[tool]}({path_pattern(pattern or '**', wide=False)})"]
    if tool in PATH_KINDS and pattern:
        raise ValueError(f"Claude Code ignores it. There, write {_CONSULTED[PATH_KINDS[tool]]}({pattern})")
    return _on_a_tool(rule, ())


def _limiting(rule: TheirRule) -> list[str]:
    tool, pattern = rule
    if "*" in tool and not pattern:
        return _on_a_glob(tool)
    if tool.startswith(_MCP):
        return [f"mcp({server}:{name})" for server, name in _mcp_readings(tool)]
    if rule.is_command:
        # A line may hold no command at all, as `> file` does.
        whole = {"": ["tool(bash)"], "timeout:*": ["tool(bash timeout=*)"]}.get(pattern, [])
        return [command_rule(pattern, wide=True), *whole]
    if rule.parameter:
        return _on_a_parameter(tool, *rule.parameter)
    if tool in PATH_KINDS and pattern:
        return [f"{PATH_KINDS[tool]}({path_pattern(pattern, wide=True)})"]
    return _on_a_tool(rule, _KIN.get(tool, ()))


def _on_a_tool(rule: TheirRule, kin: tuple[str, ...]) -> list[str]:
    tool, pattern = rule
    if tool not in TOOLS:
        raise ValueError(f"Handrail has no tool like {tool}")
    if not pattern:
        return [f"tool({name})" for name in (TOOLS[tool], *kin)]
    if tool == "WebFetch":
        return [f"net({rule.domain})"]
    if tool in NAMING_PARAMETERS:
        argument = RENAMED_ARGUMENTS[tool][NAMING_PARAMETERS[tool]]
        return [_with_argument(name, argument, rule.name) for name in (TOOLS[tool], *kin)]
    raise ValueError(f"Handrail does not know this pattern for {tool}")


def _on_a_parameter(tool: str, parameter: str, value: str) -> list[str]:
    if parameter in _CONTENT_PARAMETERS:
        raise ValueError(f"Claude Code ignores a rule on `{parameter}`. Write the pattern without that name")
    if (tool, parameter, value) == ("Bash", "dangerouslyDisableSandbox", "true"):
        return [_with_argument("bash", "escalate", '*"unsandboxed": true*')]
    arguments = {name: name for name in _SAME_ARGUMENTS.get(tool, ())} | RENAMED_ARGUMENTS.get(tool, {})
    if parameter not in arguments:
        raise ValueError(f"`{TOOLS[tool]}` has no argument with the values of `{parameter}`")
    names = (TOOLS[tool], *(_KIN[tool] if tool == "Agent" else ()))
    return [_with_argument(name, arguments[parameter], value) for name in names]


def _with_argument(tool: str, argument: str, glob: str) -> str:
    glob = our_profile(glob) if argument == "profile" else glob
    pattern = f"{tool} {argument}={glob}"
    # A value may look like a second condition, or lose its quotes.
    if ToolPattern(pattern).conditions != ((argument, glob),):
        raise ValueError("Handrail has no pattern that means the same")
    return f"tool({pattern})"


def _on_a_glob(glob: str) -> list[str]:
    if not glob.strip("*"):
        return ["tool(*)"]
    names = [name for name in (*TOOLS, *OTHER_NAMES) if matches(glob, name)]
    rules = [rule for name in names for rule in _limiting(parse_their_rule(name))]
    start, _, rest = glob.partition("*")
    if _MCP.startswith(start):
        glob = f"{_MCP}*{rest.removeprefix('__') if start != _MCP else rest}"
    if glob.startswith(_MCP):
        rules += [f"mcp({server}:{name})" for server, name in _mcp_readings(glob)]
        # A wildcard may also reach from the server's name into the tool's.
        server, _, rest = glob.removeprefix(_MCP).partition("*")
        if "__" not in server and rest:
            rules.append(f"mcp({server}*:*{rest})")
    if not rules:
        raise ValueError(f"Handrail has no tool like {glob}")
    return rules


def _mcp_readings(tool: str) -> list[tuple[str, str]]:
    """Each server and tool that the name can stand for, since either may hold a `__` itself."""
    name = tool.removeprefix(_MCP)
    gaps = [gap.start() for gap in re.finditer("(?=__)", name) if gap.start()]
    return [(name[:at], name[at + 2 :] or "*") for at in gaps] or [(name, "*")]
