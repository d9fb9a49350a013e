"""The syntax of Claude Code's rules. What has no counterpart raises `ValueError`, with the cause."""

import re
from typing import NamedTuple

from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from handrail.policy.claude.tools import OTHER_NAMES, RENAMED_ARGUMENTS, TOOLS
from handrail.policy.rules import parse_rule

PATH_KINDS = {
    **dict.fromkeys(("Read", "Glob", "Grep", "LS"), "read"),
    **dict.fromkeys(("Edit", "Write", "MultiEdit", "NotebookEdit"), "write"),
}
NAMING_PARAMETERS = {"Skill": "skill", "Agent": "subagent_type"}
"""What the pattern in `Tool(pattern)` is compared with."""
_OTHER_PARAMETERS = {
    "Bash": "command timeout description dangerouslyDisableSandbox",
    "Read": "offset limit pages",
    "Write": "content",
    "Edit": "old_string new_string replace_all",
    "Glob": "pattern path",
    "Grep": "pattern path glob type output_mode context offset multiline -n -o",
    "WebFetch": "url prompt offset",
    "WebSearch": "query mode",
    "Agent": "prompt model isolation run_in_background name team_name mode resume max_turns effort cwd",
    "Skill": "args",
}
_QUOTED = r"""(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*\""""


class TheirRule(NamedTuple):
    tool: str
    pattern: str
    """Empty for the whole tool."""

    @property
    def parameter(self) -> tuple[str, str] | None:
        """The two parts of `Tool(param:value)`. Any other colon belongs to a command, a path or a name."""
        name, colon, value = (part.strip() for part in self.pattern.partition(":"))
        known = (*RENAMED_ARGUMENTS.get(self.tool, ()), *_OTHER_PARAMETERS.get(self.tool, "").split())
        return (name, value) if colon and name in known else None

    @property
    def is_command(self) -> bool:
        """`Bash(timeout:*)` is one, though it is also a rule on a parameter."""
        return self.tool == "Bash" and (not self.parameter or self.pattern in ("timeout:*", "command:*"))

    @property
    def name(self) -> str:
        """The skill or sub-agent that it names, without the wildcard for its arguments."""
        return re.sub("[: ][*]$", "", self.pattern)

    @property
    def domain(self) -> str:
        if not self.pattern.startswith("domain:"):
            raise ValueError("a WebFetch pattern starts with `domain:`")
        return self.pattern.removeprefix("domain:").strip()


def parse_their_rule(text: str) -> TheirRule:
    form = re.fullmatch(r"(?s)([\w*-]+)(?:\((.*)\))?", text.strip())
    if not form:
        raise ValueError("it is not of the form Tool or Tool(pattern)")
    tool, pattern = OTHER_NAMES.get(form[1], form[1]), (form[2] or "").strip()
    if form[2] is not None and tool.startswith("mcp__"):
        raise ValueError("Claude Code skips a rule on an MCP tool that has brackets")
    if re.search(rf"\)[\s|&,]+({'|'.join(TOOLS)})\(", pattern):
        raise ValueError("it holds several rules, which Claude Code does not take apart")
    return TheirRule(tool, "" if pattern == "*" else pattern)


def command_rule(pattern: str, *, wide: bool) -> str:
    """Their patterns match text and ours words. Where that leaves a choice, `wide` takes in more."""
    words = f"{pattern[:-2].rstrip()} *".lstrip() if pattern.endswith(":*") else pattern or "*"
    if "*" not in words:
        return f"bash({words})" if is_valid(f"bash({words})") else f"script({words})"
    if wide:
        words = re.sub(_QUOTED, _with_wildcards_outside, words)
    elif words.endswith(" *") and words.count("*") > 1:
        words += "*"  # There a last ` *` stands for no word only if it is the one wildcard.
    if not is_valid(f"bash({words})"):
        raise ValueError("a rule with a wildcard matches one whole command, not a list, a pipe or a redirect")
    return f"bash({words})"


def path_pattern(pattern: str, *, wide: bool) -> str:
    """There `//` starts at the root of the disk, and `/` at the project. `wide` is for deny and ask rules."""
    if pattern.startswith("!"):
        raise ValueError("Handrail's rules have no `!`, so those before it hold with no exception")
    if pattern.startswith("/"):
        return pattern[1:] if pattern.startswith("//") else f".{pattern}"
    folder = re.fullmatch(r"(?:\./)?([^/]+)/\*\*", pattern)
    return f"**/{folder[1]}/**" if wide and folder and folder[1] not in ("~", ".", "..", "**") else pattern


def is_valid(rule: str) -> bool:
    try:
        parse_rule(Verdict.DENY, rule)
    except ConfigError:
        return False
    return True


def _with_wildcards_outside(quoted: re.Match[str]) -> str:
    """There a `*` is a wildcard within quotes too."""
    text, quote = quoted[0], quoted[0][0]
    return text if quote == "\\" else re.sub(r"(?<!\\)\*", f"{quote}*{quote}", text)
