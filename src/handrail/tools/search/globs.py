"""Glob patterns, as ripgrep reads them, so that a search selects the same files with and without it."""

import re
from collections.abc import Callable

from handrail.core.errors import Invalid
from handrail.core.globs import glob_matcher
from handrail.core.wording import clipped

Glob = Callable[[str], object]
"""Whether a relative path matches."""


def compile_glob(pattern: str) -> Glob:
    try:
        matches = glob_matcher(pattern, "ripgrep")
        # Web frameworks name folders like `[id]`, and models copy such a path as it is.
        as_written = (
            glob_matcher(re.sub(r"(?<!\\)\[", r"\\[", pattern), "ripgrep") if "[" in pattern else None
        )
    except ValueError as error:
        raise Invalid(f"The glob {clipped(pattern, 80)!r} cannot be used. {error} Mend it.") from None
    return lambda path: matches(f"/{path}") or (as_written and as_written(f"/{path}"))


def compile_selection(glob: str) -> Glob:
    """For grep: `a,b` is either, a final slash takes all in a folder, and so does `!`, which excludes."""
    excludes = glob.startswith("!")
    globs = []
    for pattern in re.split(r",(?![^{]*\})(?![^[]*\])", glob.removeprefix("!")):
        pattern = pattern.strip().removeprefix("./")
        name = pattern.removesuffix("/")
        if name == pattern:
            globs.append(compile_glob(name))
        if name != pattern or excludes:
            globs.append(compile_glob(f"{name}/**" if "/" in name else f"**/{name}/**"))
    return lambda path: any(matches(path) for matches in globs)


def literal_folders(pattern: str) -> str:
    """The leading folders that have no wildcard, with their slash."""
    plain = re.split(r"[*?\[{\\]", pattern, maxsplit=1)[0]
    return plain[: plain.rfind("/") + 1]


def escaped(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\! #])", r"\\\1", path)
