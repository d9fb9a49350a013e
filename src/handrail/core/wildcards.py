"""The wildcards of path patterns, as regular expressions that cannot blow up."""

import re

_TOKEN = re.compile(r"(?s)\\(.)|(\*+|\?|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\])|(.)")
_ANY_FOLDERS = "(?:/[^/]+)*"
_CHARACTER_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def literal_runs(name: str) -> list[str]:
    """The text between a name's wildcards."""
    if not any(special in name for special in "\\?["):
        return name.split("*")
    runs = [""]
    for escaped, wildcard, plain in _tokens(name):
        if wildcard:
            runs.append("")
        runs[-1] += escaped or plain
    return runs


def _tokens(name: str) -> list[tuple[str, str, str]]:
    tokens = _TOKEN.findall(name)
    for _, _, plain in tokens:
        if plain in ("\\", "["):
            raise ValueError(f"Its `{plain}` is not finished. For the character itself, write \\{plain}.")
    return tokens


def path_expression(names: list[str]) -> str:
    """A regular expression for these names, each after a slash. `**` stands for any number of folders."""
    runs = [""]
    for name in names:
        if name == "**":
            runs.append("")
        else:
            runs[-1] += f"/{_name_expression(name)}"
    if len(runs) == 1:
        return runs[0]
    # As between two stars below: the first chance is taken and kept.
    middle = "".join(f"(?>{_ANY_FOLDERS}?{run}(?=/))" for run in runs[1:-1])
    return f"{runs[0]}{middle}{_ANY_FOLDERS}{runs[-1]}"


def _name_expression(name: str) -> str:
    """A regular expression for one name of a pattern. Raises `ValueError` for an unfinished one."""
    runs = [""]
    for escaped, wildcard, plain in _tokens(name):
        if wildcard.startswith("*"):
            runs.append("")
        elif wildcard:
            runs[-1] += "[^/]" if wildcard == "?" else _set_expression(wildcard[1:-1])
        else:
            runs[-1] += re.escape(escaped or plain)
    if len(runs) == 1:
        return runs[0]
    # Each run between two stars takes its first chance and keeps it, so matching cannot blow up.
    middle = "".join(f"(?>[^/]*?{run})" for run in runs[1:-1])
    return f"(?=[^/]){runs[0]}{middle}[^/]*{runs[-1]}"


def _set_expression(members: str) -> str:
    negated = members[0] in "!^"
    parts = []
    for named, low, high in re.findall(r"(?s)\[:(\w+):\]|(\\.|.)(?:-(\\.|.))?", members[negated:]):
        if named and named not in _CHARACTER_CLASSES:
            raise ValueError(f"The character class [:{named}:] is not known.")
        if named:
            parts.append(_CHARACTER_CLASSES[named])
        elif high and high[-1] < low[-1]:
            raise ValueError(f"The range {low}-{high} runs backwards.")
        else:
            parts.append("-".join(re.escape(end[-1]) for end in (low, high) if end))
    return f"(?!/)[{'^' * negated}{''.join(parts)}]"
