"""The one systematic difference in indentation between a model's text and the file's."""

from collections.abc import Sequence
from typing import NamedTuple

BLANKS = " \t"
_TAB_WIDTHS = (4, 8, 2, 3)


class Reindent(NamedTuple):
    """Either a shift (`add` or `remove`), or a tab mapping (`width`)."""

    add: str = ""
    remove: str = ""
    width: int = 0
    to_tabs: bool = False

    def indent(self, old: str) -> str | None:
        """None if this indentation has too little to remove."""
        if self.to_tabs:
            tabs, spaces = divmod(len(old.expandtabs(self.width)), self.width)
            return "\t" * tabs + " " * spaces
        if self.width:
            return old.expandtabs(self.width)
        return self.add + old.removeprefix(self.remove) if old.startswith(self.remove) else None

    def line(self, line: str) -> str | None:
        body = line.lstrip(BLANKS)
        if not body:
            return ""
        indent = self.indent(indent_of(line))
        return None if indent is None else indent + body

    def __str__(self) -> str:
        if self.width:
            return f"taking a tab for {self.width} spaces"
        return f"with {'more' if self.add else 'less'} indentation"


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


def fit(given: Sequence[str], actual: Sequence[str]) -> Reindent | None:
    """What turns the indentation of each given line into that of the actual one. Blank lines have none."""
    pairs = {(indent_of(a), indent_of(b)) for a, b in zip(given, actual, strict=True) if a.strip(BLANKS)}
    if all(old == new for old, new in pairs):
        return Reindent()
    old, new = min(pairs, key=lambda pair: len(pair[0]))
    choices = [Reindent(add=new.removesuffix(old)), Reindent(remove=old.removesuffix(new))]
    choices += [Reindent(width=width, to_tabs=to_tabs) for to_tabs in (True, False) for width in _TAB_WIDTHS]
    return next((choice for choice in choices if all(choice.indent(a) == b for a, b in pairs)), None)
