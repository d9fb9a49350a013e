"""Glob patterns, as ripgrep reads them, so that a search selects the same files with and without it."""

import re
from collections.abc import Callable

from handrail.core.errors import Invalid
from handrail.core.wording import clipped
from handrail.policy.patterns.globs import glob_matcher

Glob = Callable[[str], object]
"""Whether a relative path matches."""


def compile_glob(pattern: str) -> Glob:
    try:
        matches = glob_matcher(pattern, "ripgrep")
    except ValueError as error:
        raise Invalid(f"The glob {clipped(pattern, 80)!r} cannot be used. {error} Mend it.") from None
    return lambda path: matches(f"/{path}")


def literal_folders(pattern: str) -> str:
    """The leading folders that have no wildcard, with their slash."""
    plain = re.split(r"[*?\[{\\]", pattern, maxsplit=1)[0]
    return plain[: plain.rfind("/") + 1]


def escaped(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\! #])", r"\\\1", path)
