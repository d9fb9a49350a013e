"""Attributes that keep git from printing a hidden file, in any version, and from storing a stand-in."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handrail.core.paths import is_within, shown_from
from handrail.policy.policy import Policy
from handrail.policy.secret_files import DEPENDENCY_FOLDERS, NAMES, TEMPLATE_WORDS
from handrail.protection.gitconfig import Setting

DRIVERS = [
    # The id makes two versions differ, so that a diff still names the file.
    Setting(
        "diff", "handrail", "textconv",
        """f() { echo "[hidden by Handrail]" $(git hash-object --no-filters -- "$1" 2> /dev/null); }; f""",
    ),
    Setting("diff", "handrail", "binary", "true"),
    Setting("filter", "handrail", "clean", "echo Handrail: %f is a stand-in, and is not stored. >&2; false"),
    Setting("filter", "handrail", "smudge", "cat"),
    Setting("filter", "handrail", "required", "true"),
]  # fmt: skip

_BY_NAME = [
    *((f"**/{name}" if "/" in name else name, "diff=handrail") for names in NAMES.values() for name in names),
    ("**/.ssh/**", "diff=handrail"),
    *((f".env*.{word}{rest}", "!diff") for word in TEMPLATE_WORDS for rest in ("", ".*")),
    *((f"**/{folder}/**", "!diff") for folder in DEPENDENCY_FOLDERS),
]


@dataclass(frozen=True)
class TreeFiles:
    """Paths from the top of a working tree."""

    hidden: Iterable[str] = ()
    stood_in_for: Iterable[str] = ()
    harmless: Iterable[str] = ()
    """Their names allow a secret, and they hold none."""


def attributes(files: TreeFiles, ruled: Iterable[str]) -> str:
    """A file that is gone has only its name to be judged by. The last line that matches decides."""
    lines = [*_BY_NAME, *((f"/{literal(name)}", "!diff") for name in files.harmless)]
    hidden = (*ruled, *(f"/{literal(name)}" for name in files.hidden))
    lines += ((pattern + inside, "diff=handrail") for pattern in hidden for inside in ("", "/**"))
    lines += ((f"/{literal(name)}", "filter=handrail") for name in files.stood_in_for)
    return "".join(f'"{_escaped(pattern)}" {setting}\n' for pattern, setting in lines)


def ruled_patterns(policy: Policy, top: str) -> Iterator[str]:
    """The rules against reading, as patterns for the tree with this top."""
    for placed in (each for rules in policy.limiting for each in rules.paths if each.rule.kind == "read"):
        wildcards = placed.pattern.wildcards
        if is_within(placed.base, top) and placed.base != top:
            yield f"/{literal(shown_from(top, placed.base))}/{wildcards}".rstrip("/")
        elif placed.base == top or (is_within(top, placed.base) and (placed.pattern.floats or not wildcards)):
            yield f"/{wildcards or '**'}"


def literal(path: str) -> str:
    """A pattern that matches this path. A line break cannot be written in one."""
    return "".join("?" if char in "\r\n" else f"\\{char}" if char in "\\*?[ " else char for char in path)


def _escaped(pattern: str) -> str:
    return pattern.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "?")
