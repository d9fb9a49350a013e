"""A hook's `if`: one rule of Claude Code's, which chooses the calls that the hook runs for."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import Any

from handrail.policy.claude.rules import (
    NAMING_PARAMETERS,
    PATH_KINDS,
    command_rule,
    is_valid,
    parse_their_rule,
    path_pattern,
)
from handrail.policy.claude.tools import TOOLS
from handrail.policy.patterns.commands import GAP, CommandPattern
from handrail.policy.patterns.hosts import comparable, parse_host_pattern
from handrail.policy.patterns.paths import PathIndex, parse_path_pattern
from handrail.policy.patterns.wildcard import matches
from handrail.policy.shell import analyse


class Fit(IntEnum):
    NO = 0
    PERHAPS = 1
    """The hook runs, lest a guard be passed by. But its yes may not be meant for this call."""
    YES = 2


class Condition:
    def __init__(self, text: str) -> None:
        """Raises `ValueError`, with the cause, if it could not be judged as Claude Code does."""
        self._rule = tool, pattern = rule = parse_their_rule(text)
        if not (tool in TOOLS or tool.startswith("mcp__") or ("*" in tool and not pattern)):
            raise ValueError(f"Handrail has no tool like {tool}")
        if not pattern:
            return
        if rule.is_command:
            command_rule(pattern, wide=True)
        elif rule.parameter:
            raise ValueError("only deny and ask rules match a parameter")
        elif tool in PATH_KINDS:
            if not is_valid(f"read({path_pattern(pattern, wide=False)})"):
                raise ValueError("Handrail has no pattern that means the same")
        elif tool == "WebFetch":
            if not is_valid(f"net({rule.domain})"):
                raise ValueError("Handrail has no pattern that means the same")
        elif tool not in NAMING_PARAMETERS:
            raise ValueError(f"Handrail does not know this pattern for {tool}")

    def fit(
        self, tool: str, fields: Mapping[str, Any], places: Sequence[str], workspace: str, home: str
    ) -> Fit:
        """`places` are the call's path, as spelled and as its links lead, or the host of its URL."""
        rule = self._rule
        whole_server = rule.tool.startswith("mcp__") and rule.tool.count("__") == 1
        if not (matches(rule.tool, tool) or (whole_server and matches(f"{rule.tool}__*", tool))):
            return Fit.NO
        if not rule.pattern:
            return Fit.YES
        if tool == "Bash":
            return _fit_of_line(rule.pattern, fields["command"])
        if tool in NAMING_PARAMETERS:
            return Fit.YES if matches(rule.name, fields[NAMING_PARAMETERS[tool]]) else Fit.NO
        if tool == "WebFetch":
            hosts = parse_host_pattern(rule.domain)
            found = [hosts.matches(comparable(host), None) for host in places]
        else:
            pattern = parse_path_pattern(path_pattern(rule.pattern, wide=False))
            index = PathIndex([(pattern.absolute_base(workspace, home), pattern, True)])
            found = [bool(index.find(path, "file_path" not in fields)) for path in places]
        if found and all(found):
            return Fit.YES
        return Fit.PERHAPS if any(found) or not found else Fit.NO


def _fit_of_line(pattern: str, line: str) -> Fit:
    """One command that matches is enough, wherever it stands in the line."""
    analysis = analyse(line)
    kind, _, narrow = command_rule(pattern, wide=False)[:-1].partition("(")
    if kind == "script":
        return Fit.YES if line.strip() == narrow else Fit.PERHAPS if narrow in line else Fit.NO
    if analysis.opaque:
        return Fit.PERHAPS
    sure = CommandPattern(narrow)
    if any(sure.matches(GAP.join(command.allow_words)) for command in analysis.commands):
        return Fit.YES
    wide = CommandPattern(command_rule(pattern, wide=True)[:-1].partition("(")[2])
    if any(wide.matches(GAP.join(words)) for command in analysis.commands for words in command.spellings):
        return Fit.PERHAPS
    names_only_a_program = sure.program is not None and narrow.split()[1:] == ["*"]
    is_computed = any(not word.literal for command in analysis.commands for word in command.words)
    return Fit.PERHAPS if is_computed and not names_only_a_program else Fit.NO
