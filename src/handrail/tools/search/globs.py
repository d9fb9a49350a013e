"""Glob patterns, as ripgrep reads them: `*`, `?`, `[a-z]`, `**` and `{a,b}`.

pathspec and fnmatch know no braces, and a search must select the same files with and without ripgrep.
"""

import re

from handrail.core.errors import Invalid
from handrail.core.wording import clipped

_MOST_ALTERNATIVES = 256
_MOST_RECURSIVE_PARTS = 6
_BRACES = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|\{((?:\\.|[^{}\\])*)\}")
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+[^\]]*\]|\*+|.", re.DOTALL)


def compile_glob(pattern: str) -> re.Pattern[str]:
    """For `fullmatch` on a relative path. A pattern without a slash matches a name at any depth."""
    try:
        choices = [_path(each) for each in _alternatives(pattern)]
        anywhere = "" if "/" in pattern else "(?:.*/)?"
        return re.compile(f"{anywhere}(?:{'|'.join(choices)})", re.DOTALL)
    except (re.error, ValueError) as error:
        raise Invalid(f"The glob {clipped(pattern, 80)!r} cannot be used: {error}. Mend it.") from None


def literal_folders(pattern: str) -> str:
    """The leading folders that have no wildcard, with their slash."""
    plain = re.split(r"[*?\[{\\]", pattern, maxsplit=1)[0]
    return plain[: plain.rfind("/") + 1]


def escaped(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\! #])", r"\\\1", path)


def _alternatives(pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        each = pending.pop()
        braces = next((found for found in _BRACES.finditer(each) if found[1] is not None), None)
        if braces is None:
            done.append(each)
            continue
        pending += [each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")]
        if len(done) + len(pending) > _MOST_ALTERNATIVES:
            raise ValueError("it has too many alternatives")
    return done


def _path(pattern: str) -> str:
    *folders, last = re.sub(r"(?<![^/])(\*\*/)+", "**/", pattern.removeprefix("/")).split("/")
    if folders.count("**") > _MOST_RECURSIVE_PARTS:
        raise ValueError("it has too many `**`")
    leading = "".join("(?:[^/]+/)*" if folder == "**" else _name(folder) + "/" for folder in folders)
    return leading + (".+" if last == "**" else _name(last))


def _name(pattern: str) -> str:
    runs = [""]
    for token in _TOKEN.findall(pattern):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += _character(token)
    if len(runs) == 1:
        return runs[0]
    # Between two stars the first fit is as good as any. Trying others could take exponential time.
    return runs[0] + "".join(f"(?>[^/]*?{run})" for run in runs[1:-1]) + "[^/]*" + runs[-1]


def _character(token: str) -> str:
    if token == "?":
        return "[^/]"
    if token == "[":
        raise ValueError("a `[` is not closed; write `\\[` for the character")
    if token[0] != "[":
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = "".join(c if c == "-" else re.escape(c) for c in token[1 + negated : -1])
    return f"(?!/)[{'^' * negated}{re.sub('-+', '-', members)}]"
