"""What `wrap` tells the user when the agent has ended."""

import re
from collections.abc import Iterable, Iterator, Sequence

from handrail.core.outline import is_in_cache
from handrail.core.wording import count, listed, on_one_line
from handrail.pipeline.steps import changed_paths

MOST_LINES = 15
_OFFERED_RULE = re.compile(r"To allow it, add the (?:allow )?rule (\w+\(.*?\))(?:\.(?: |$)|, or )")
_OF_A_SERVER = re.compile(r"The (MCP server .*?): ")


def on_refusals(remarks: Iterable[str], flags: str) -> Iterator[str]:
    """A rule names what it would allow, so it stands for the whole remark that offers it."""
    rules: dict[str, str] = {}
    others: list[str] = []
    for remark in map(on_one_line, remarks):
        if offered := _OFFERED_RULE.search(remark):
            server = _OF_A_SERVER.match(remark)
            rules[offered[1]] = f"  for the {server[1]}" if server else rules.get(offered[1], "")
        else:
            others.append(remark)
    yield from others[:MOST_LINES]
    if lines := [f"  {rule}{whose}" for rule, whose in rules.items()][:MOST_LINES]:
        yield "\n".join(("These were refused. To allow one, add it with --allow or in the config:", *lines))
    if more := len(others[MOST_LINES:]) + len(rules) - len(lines):
        yield f"And {more:,} more. `handrail audit{flags} --status denied` lists calls and hosts."


def on_changes(program: str, changed: Sequence[str], steps: Sequence[int], flags: str, is_alone: bool) -> str:
    """`flags` let another command find this workspace. `is_alone`: no one else has made a step since."""
    if not steps:
        return f"{program} changed no file."
    names = [name for name in changed if not is_in_cache(name)] or list(changed)
    ways = {f"history{flags} {steps[0]}": "show it", f"undo{flags}": "take it back"}
    if not is_alone:
        ways = {
            f"history{flags}": "list the steps, since others have made some meanwhile",
            f"undo{flags} STEP": f"take back one of its own: {listed(list(map(str, steps[::-1])))}",
        }
    elif steps[1:]:
        ways = {
            f"history{flags}": "list them",
            f"undo{flags}": "take back the last call",
            f"undo{flags} STEP": "take back another",
            f"undo{flags} --to {min(steps) - 1}": "take back the whole run",
        }
    width = max(map(len, ways))
    lines = (f"  handrail {command:{width}}  {does}" for command, does in ways.items())
    return "\n".join((f"In {count(len(steps), 'step')}, {program} changed {changed_paths(names)}.", *lines))
