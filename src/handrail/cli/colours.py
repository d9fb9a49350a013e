"""A diff in colour."""

import click

from handrail.core.wording import visible

_STYLES = (("+++", None), ("---", None), ("+", "green"), ("-", "red"), ("@@", "cyan"))


def diff_for_terminal(diff: str) -> str:
    """With control characters made visible, so that a change cannot redraw the screen to hide itself."""
    lines = visible(diff.replace("\r\n", "\n")).rstrip("\n").split("\n")
    return "".join(f"{_styled(line)}\n" for line in lines)


def _styled(line: str) -> str:
    for start, colour in _STYLES:
        if line.startswith(start):
            return click.style(line, colour, bold=not colour)
    return line
